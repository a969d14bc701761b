//! Finds what a target cannot take. The lists here say what an executable's portable IR may hold.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_llvm::{AtomicOperation, Location, Module, Opcode, Type, TypeKind, Value, space};
use weft_portable::builtins::is_provided;
use weft_portable::describe::{self, references};

use super::ptx;
use crate::executable::source_name;

/// Those that every target takes, without `llvm.`.
const INTRINSICS: &str = "abs annotation assume bitreverse bswap ceil copysign ctlz ctpop cttz dbg.declare dbg.label \
    dbg.value debugtrap donothing expect expect.with.probability experimental.noalias.scope.decl fabs floor fma fmuladd \
    fptosi.sat fptoui.sat fshl fshr invariant.end invariant.start is.constant is.fpclass lifetime.end lifetime.start \
    maximum maxnum memcpy memcpy.inline memmove memset memset.inline minimum minnum nearbyint objectsize prefetch \
    ptr.annotation ptrmask rint round roundeven sadd.sat sadd.with.overflow sideeffect smax smin smul.with.overflow sqrt \
    ssub.sat ssub.with.overflow trap trunc uadd.sat uadd.with.overflow umax umin umul.with.overflow usub.sat \
    usub.with.overflow var.annotation vector.reduce.add vector.reduce.and vector.reduce.fadd vector.reduce.fmax \
    vector.reduce.fmin vector.reduce.fmul vector.reduce.mul vector.reduce.or vector.reduce.smax vector.reduce.smin \
    vector.reduce.umax vector.reduce.umin vector.reduce.xor";

const MAX_INTEGER_BITS: u32 = 128;
/// LLVM's code generator for PTX takes minutes over a few operations on thousands of lanes.
const MAX_LANES: u32 = 256;
const MAX_ATOMIC_BITS: u32 = 64;

pub struct Fault<'c> {
    /// An instruction, a variable, or a function whose address is taken. No two faults share one.
    pub site: Value<'c>,
    pub sentence: String,
}

impl<'c> Fault<'c> {
    /// The instructions that must go for the fault to go.
    pub fn instructions(&self) -> Vec<Value<'c>> {
        if self.site.opcode().is_some() { vec![self.site] } else { instructions_using(self.site) }
    }

    pub fn location(&self) -> Option<Location> {
        let locations = self.instructions().into_iter().filter_map(Value::location);
        locations.min_by_key(|location| (location.line, location.column))
    }
}

/// Those that use a constant, themselves or through other constants and variables.
fn instructions_using(constant: Value<'_>) -> Vec<Value<'_>> {
    let mut seen = FxHashSet::default();
    let mut pending = vec![constant];
    let mut found = Vec::new();
    while let Some(used) = pending.pop() {
        for user in used.users().filter(|&user| seen.insert(user)) {
            if user.opcode().is_some() { found.push(user) } else { pending.push(user) }
        }
    }
    found
}

pub fn faults<'c>(module: &Module<'c>, takes_ptx: bool) -> Vec<Fault<'c>> {
    let mut faults = linkage_faults(module, takes_ptx);
    let mut checker = Checker { takes_ptx, ..Checker::default() };
    let mut check =
        |site, outcome: Result<(), String>| faults.extend(outcome.err().map(|sentence| Fault { site, sentence }));
    module.instructions().for_each(|instruction| check(instruction, checker.instruction(instruction)));
    module.variables().for_each(|variable| check(variable, checker.variable(variable)));
    module.functions().for_each(|function| check(function, only_called(function)));
    let mut sites = FxHashSet::default();
    faults.retain(|fault| sites.insert(fault.site));
    faults
}

/// What is undefined, recursion, and PTX in a binary that was made for another device.
pub fn linkage_faults<'c>(module: &Module<'c>, takes_ptx: bool) -> Vec<Fault<'c>> {
    let mut walk = CallWalk::default();
    describe::kernels(module).for_each(|kernel| walk.visit(kernel));
    let mut faults = walk.cycles;
    for function in module.declarations().filter(|function| !is_provided(&function.name())) {
        let sentence = format!("the function '{}' is used but not defined", source_name(function));
        let calls = function.users().filter(|user| user.opcode().is_some());
        faults.extend(calls.map(|site| Fault { site, sentence: sentence.clone() }));
    }
    for site in module.variables().filter(|variable| variable.is_declaration()) {
        faults.push(Fault { site, sentence: format!("the variable '{}' is used but not defined", source_name(site)) });
    }
    if !takes_ptx {
        let sites = module.instructions().filter(|site| site.assembly().is_some_and(|it| ptx::is_adopted(&it)));
        faults.extend(sites.map(|site| Fault { site, sentence: "inline PTX runs only on a CUDA device".into() }));
    }
    faults
}

/// A depth-first walk of the call graph, which finds the calls that close a cycle.
#[derive(Default)]
struct CallWalk<'c> {
    visited: FxHashSet<Value<'c>>,
    /// The calls that lead to the current function, and each one's place in that stack.
    stack: Vec<Value<'c>>,
    depths: FxHashMap<Value<'c>, usize>,
    cycles: Vec<Fault<'c>>,
}

impl<'c> CallWalk<'c> {
    fn visit(&mut self, function: Value<'c>) {
        if !self.visited.insert(function) {
            return;
        }
        self.depths.insert(function, self.stack.len());
        self.stack.push(function);
        for site in function.instructions() {
            let Some(callee) = site.callee().filter(|callee| callee.is_function()) else { continue };
            let Some(&depth) = self.depths.get(&callee) else {
                self.visit(callee);
                continue;
            };
            let cycle: Vec<_> = self.stack[depth..].iter().chain([&callee]).copied().map(source_name).collect();
            let sentence = format!("OpenCL C does not allow recursion: {}", cycle.join(" calls "));
            self.cycles.push(Fault { site, sentence });
        }
        self.stack.pop();
        self.depths.remove(&function);
    }
}

/// A constant outlives the instructions and variables that it was part of.
fn is_live(user: Value<'_>) -> bool {
    user.opcode().is_some() || user.is_variable() || user.users().any(is_live)
}

fn only_called(function: Value<'_>) -> Result<(), String> {
    if !function.users().any(|user| user.callee() != Some(function) && is_live(user)) {
        return Ok(());
    }
    Err(format!("the address of '{}', or of a label in it, cannot be taken", source_name(function)))
}

/// Whether a call has the arguments and the result that its function has.
pub fn matches_signature<'c>(call: Value<'c>, callee: Value<'c>) -> bool {
    let given = [call].into_iter().chain(call.arguments()).map(Value::type_of);
    given.eq(callee.value_type().parts())
}

/// Remembers what has passed, since a program has few types and callees.
#[derive(Default)]
struct Checker<'c> {
    takes_ptx: bool,
    types: FxHashSet<Type<'c>>,
    intrinsics: FxHashSet<Value<'c>>,
}

impl<'c> Checker<'c> {
    fn instruction(&mut self, instruction: Value<'c>) -> Result<(), String> {
        use Opcode::*;
        self.ty(instruction.type_of())?;
        let refuse = |sentence: &str| Err(sentence.to_owned());
        match instruction.opcode().expect("it is an instruction") {
            LLVMCall => self.call(instruction),
            LLVMAlloca if instruction.operand(0).as_integer() != Some(1) => {
                refuse("alloca needs a constant size, and cannot be in a loop")
            }
            LLVMAlloca => self.ty(instruction.allocated_type()),
            LLVMLoad => access(instruction, instruction.type_of()),
            LLVMStore => {
                let stored = instruction.operand(0).type_of();
                self.ty(stored)?;
                access(instruction, stored)
            }
            LLVMAtomicRMW if instruction.atomic_operation() == AtomicOperation::LLVMAtomicRMWBinOpNand => {
                refuse("this atomic operation is not supported")
            }
            LLVMAtomicRMW | LLVMAtomicCmpXchg => access(instruction, instruction.operand(1).type_of()),
            LLVMIndirectBr => refuse("a computed goto is not supported"),
            LLVMCallBr => refuse("inline assembly is not supported"),
            LLVMVAArg => refuse("OpenCL C does not allow variadic functions"),
            LLVMFRem => refuse("the remainder of these floats is not supported"),
            _ => Ok(()),
        }
    }

    fn call(&mut self, call: Value<'c>) -> Result<(), String> {
        let callee = call.callee().expect("it is a call");
        match call.assembly() {
            Some(assembly) if ptx::is_adopted(&assembly) => return Ok(()),
            Some(_) if self.takes_ptx => {
                return Err("an operand of inline PTX is a scalar with the constraint b, c, h, r, l, f, d or n".into());
            }
            Some(_) => return Err("inline assembly is not supported".into()),
            None => {}
        }
        if !callee.is_function() {
            return Err("OpenCL C does not allow a call through a pointer".into());
        }
        if callee.is_declaration() && !self.intrinsics.contains(&callee) {
            let name = callee.name();
            if name == "printf" {
                return call.arguments().try_for_each(|argument| self.ty(argument.type_of()));
            }
            if name.starts_with("llvm.") {
                intrinsic(callee)?;
                self.intrinsics.insert(callee);
            }
        }
        if !matches_signature(call, callee) {
            return Err(format!("'{}' is called with other types than it is defined with", source_name(callee)));
        }
        Ok(())
    }

    fn variable(&mut self, variable: Value<'c>) -> Result<(), String> {
        self.ty(variable.type_of())?;
        self.ty(variable.value_type())?;
        if holds_global_address(variable) {
            return Err(format!("the constant '{}' cannot hold the address of a variable", variable.name()));
        }
        Ok(())
    }

    fn ty(&mut self, ty: Type<'c>) -> Result<(), String> {
        use TypeKind::*;
        if self.types.contains(&ty) {
            return Ok(());
        }
        match ty.kind() {
            LLVMIntegerTypeKind if ty.bits() > Some(MAX_INTEGER_BITS) => {
                return Err(format!("this needs an integer of more than {MAX_INTEGER_BITS} bits"));
            }
            LLVMVectorTypeKind if ty.lanes() > Some(MAX_LANES) => {
                return Err(format!("a vector may have at most {MAX_LANES} elements"));
            }
            LLVMPointerTypeKind if ty.space() > Some(space::GENERIC) => {
                return Err("this address space is not one of OpenCL's".into());
            }
            LLVMStructTypeKind | LLVMArrayTypeKind | LLVMVectorTypeKind => {
                ty.parts().into_iter().try_for_each(|part| self.ty(part))?;
            }
            LLVMVoidTypeKind | LLVMIntegerTypeKind | LLVMPointerTypeKind => {}
            LLVMHalfTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind => {}
            _ => return Err(format!("the type {ty:?} is not supported")),
        }
        self.types.insert(ty);
        Ok(())
    }
}

/// Constant data is fixed when code is made, before the program-scope variables have a place.
pub fn holds_global_address(variable: Value<'_>) -> bool {
    let is_in = |value: Value<'_>, space| value.is_variable() && value.type_of().space() == Some(space);
    is_in(variable, space::CONSTANT)
        && variable.initializer().is_some_and(|value| value.operands().next().is_some() || value.is_variable())
        && references(variable).into_iter().any(|(_, used)| is_in(used, space::GLOBAL))
}

fn access(instruction: Value<'_>, ty: Type<'_>) -> Result<(), String> {
    let is_atomic = || instruction.ordering() != weft_llvm::AtomicOrdering::LLVMAtomicOrderingNotAtomic;
    if ty.bits() > Some(MAX_ATOMIC_BITS) && is_atomic() {
        return Err(format!("an atomic operation may have at most {MAX_ATOMIC_BITS} bits"));
    }
    Ok(())
}

fn intrinsic(function: Value<'_>) -> Result<(), String> {
    let name = function.intrinsic_name().unwrap_or_default();
    let is_listed = name.strip_prefix("llvm.").is_some_and(|name| INTRINSICS.split(' ').any(|known| known == name));
    // Targets find the overflow of a product in one of twice the width.
    let is_too_wide = name.ends_with("mul.with.overflow")
        && function.parameters().any(|factor| factor.type_of().bits() > Some(MAX_INTEGER_BITS / 2));
    if is_listed && !is_too_wide {
        Ok(())
    } else {
        Err(format!("this needs {}, which is not supported", function.name()))
    }
}
