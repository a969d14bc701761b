//! Summarizes what a function does, itself or through all that it reaches, from the bottom of the call graph up.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::image::sampler::FILTER_LINEAR;
use weft_llvm::{AtomicOrdering, Module, Opcode, TypeKind, Value, space};
use weft_program::Uses;

/// Each function, variable and piece of assembly that a function's body or a variable's initializer names, with the
/// first instruction to name it, or the variable.
pub fn references<'c>(definition: Value<'c>) -> Vec<(Value<'c>, Value<'c>)> {
    let mut seen = FxHashSet::default();
    let mut found = Vec::new();
    let mut pending = Vec::new();
    let mut scan = |user: Value<'c>| {
        pending.extend(user.operands());
        while let Some(operand) = pending.pop() {
            if operand.is_function() || operand.is_variable() || operand.is_inline_assembly() {
                if seen.insert(operand) {
                    found.push((user, operand));
                }
            } else if operand.is_constant() && operand.operands().next().is_some() && seen.insert(operand) {
                pending.extend(operand.operands());
            }
        }
    };
    if definition.is_function() {
        definition.instructions().for_each(scan)
    } else {
        scan(definition)
    }
    found
}

#[derive(Default)]
pub struct Summary<'c> {
    pub uses: Uses,
    /// Variables in local memory.
    pub locals: Vec<Value<'c>>,
    pub private_size: u64,
}

/// The summaries that have been made so far.
pub struct Summaries<'m, 'c> {
    module: &'m Module<'c>,
    known: FxHashMap<Value<'c>, Rc<Summary<'c>>>,
    /// Of those that are known.
    pub functions_with_assembly: usize,
}

impl<'m, 'c> Summaries<'m, 'c> {
    pub fn new(module: &'m Module<'c>) -> Self {
        Self { module, known: FxHashMap::default(), functions_with_assembly: 0 }
    }

    /// Of a function or a variable.
    pub fn of(&mut self, value: Value<'c>) -> Rc<Summary<'c>> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        // A variable may hold its own address.
        self.known.insert(value, Rc::default());
        let mut summary = self.without_callees(value);
        self.functions_with_assembly += usize::from(summary.uses.assembly);
        let mut deepest = 0;
        for (_, used) in references(value).into_iter().filter(|(_, used)| !used.is_inline_assembly()) {
            let inner = self.of(used);
            summary.uses = union(summary.uses, inner.uses);
            deepest = deepest.max(inner.private_size);
            let fresh: Vec<_> = inner.locals.iter().filter(|local| !summary.locals.contains(local)).collect();
            summary.locals.extend(fresh);
        }
        summary.private_size = summary.private_size.saturating_add(deepest);
        let summary = Rc::new(summary);
        self.known.insert(value, summary.clone());
        summary
    }

    fn without_callees(&self, value: Value<'c>) -> Summary<'c> {
        let mut summary = Summary::default();
        if value.is_variable() {
            summary.uses.globals = value.type_of().space() == Some(space::GLOBAL);
            summary.locals.extend((value.type_of().space() == Some(space::LOCAL)).then_some(value));
        } else if let Some(entry) = value.blocks().next() {
            let allocas = entry.instructions().filter(|instruction| instruction.opcode() == Some(Opcode::LLVMAlloca));
            let sizes = allocas.map(|alloca| self.module.size_of(alloca.allocated_type()));
            summary.private_size = sizes.fold(0, u64::saturating_add);
            summary.uses = value.instructions().map(instruction_uses).fold(summary.uses, union);
        } else if value.is_declaration() {
            summary.uses = builtin_uses(&value.name());
        }
        summary
    }
}

/// What one instruction does, and the types that it computes with, of those that some GPUs lack.
fn instruction_uses(instruction: Value) -> Uses {
    let mut uses = Uses::default();
    let mut is_long = false;
    for ty in instruction.operands().chain([instruction]).map(|value| value.type_of().element()) {
        uses.doubles |= ty.kind() == TypeKind::LLVMDoubleTypeKind;
        uses.wide_integers |= ty.bits() > Some(64);
        is_long |= ty.bits() == Some(64);
    }
    uses.long_atomics = (is_long || uses.doubles) && is_atomic(instruction);
    uses.indirect_pointers = makes_pointer(instruction);
    uses.observes_order = observes_order(instruction);
    uses.assembly = instruction.calls_assembly();
    uses.linear_samplers = instruction.operands().any(is_linear_sampler);
    uses
}

/// A literal sampler is its bits, as a pointer.
fn is_linear_sampler(value: Value) -> bool {
    let is_literal = value.type_of().space() == Some(space::CONSTANT) && value.is_constant() && !value.is_variable();
    let bits = is_literal.then(|| value.operands().next()?.as_integer()).flatten();
    bits.is_some_and(|bits| bits & u64::from(FILTER_LINEAR) != 0)
}

/// Whether it gives a pointer that need not come from an argument.
fn makes_pointer(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMIntToPtr) => true,
        Some(Opcode::LLVMLoad) if instruction.type_of().may_hold_pointer() => {
            let place = instruction.operand(0);
            let is_variable = place.opcode() == Some(Opcode::LLVMAlloca) && place.allocated_type().space().is_some();
            !is_variable
        }
        _ => false,
    }
}

/// Whether its outcome can depend on the order in which work-items run.
fn observes_order(instruction: Value) -> bool {
    let is_users_function = instruction.callee().is_some_and(|callee| !callee.is_declaration());
    if is_atomic(instruction) && !is_users_function {
        return instruction.users().next().is_some() || instruction.type_of().float_bits().is_some();
    }
    instruction.opcode() == Some(Opcode::LLVMLoad)
        && instruction.operand(0).type_of().space() != Some(space::PRIVATE)
        && (instruction.is_volatile() || instruction.ordering() != AtomicOrdering::LLVMAtomicOrderingNotAtomic)
}

fn is_atomic(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => true,
        Some(Opcode::LLVMCall) => instruction.callee().is_some_and(|callee| callee.name().contains("atom")),
        _ => false,
    }
}

fn builtin_uses(mangled: &str) -> Uses {
    let name = super::unmangled(mangled);
    // The library builds these from sub-group operations.
    let collective = name.starts_with("work_group_") && name != "work_group_barrier";
    Uses {
        barriers: name.contains("work_group_") || matches!(name, "barrier" | "wait_group_events"),
        sub_groups: collective || name.contains("sub_group"),
        intel_shuffles: name.starts_with("intel_sub_group_shuffle"),
        observes_order: name.starts_with("clock_read_"),
        printf: name == "printf",
        images: mangled.contains("ocl_image"),
        ..Uses::default()
    }
}

fn union(a: Uses, b: Uses) -> Uses {
    Uses {
        barriers: a.barriers | b.barriers,
        sub_groups: a.sub_groups | b.sub_groups,
        intel_shuffles: a.intel_shuffles | b.intel_shuffles,
        printf: a.printf | b.printf,
        images: a.images | b.images,
        linear_samplers: a.linear_samplers | b.linear_samplers,
        globals: a.globals | b.globals,
        doubles: a.doubles | b.doubles,
        long_atomics: a.long_atomics | b.long_atomics,
        wide_integers: a.wide_integers | b.wide_integers,
        indirect_pointers: a.indirect_pointers | b.indirect_pointers,
        observes_order: a.observes_order | b.observes_order,
        assembly: a.assembly | b.assembly,
    }
}
