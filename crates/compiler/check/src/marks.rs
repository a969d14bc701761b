//! Marks what only the source shows: divisions, barriers and collectives, and which functions are the program's own.
//!
//! A mark is a call, so it is inlined along with what it stands for, and gets that one's chain of calls.
//!
//! ```text
//! q = sdiv a, b         divisor(b == 0); q = sdiv a, b
//! barrier(flags)   =>   arrival(BARRIER, flags); barrier(flags)
//! ```

use weft_abi::check::{AWAITS_COPIES, Check, Checks, GLOBAL_FENCE, LOCAL_FENCE, Operation, Purpose};
use weft_llvm::{Builder, IntPredicate, Module, Opcode, Value};
use weft_portable::describe::unmangled;

use crate::{copies, emitter::Emitter};

/// What every mark's name starts with.
pub const PREFIX: &str = "weft.check.";
const DIVISOR: &str = "weft.check.divisor";
const ARRIVAL: &str = "weft.check.arrival";

/// An arrival's mark names its operation by its place here.
const MEETINGS: [Operation; 4] =
    [Operation::Barrier, Operation::GroupCollective, Operation::SubGroupBarrier, Operation::SubGroupCollective];

/// Calls a function that LLVM knows nothing of, and so leaves alone.
pub fn call<'c>(module: &Module<'c>, builder: &Builder<'c>, name: &str, arguments: &[Value<'c>]) {
    let types: Vec<_> = arguments.iter().map(|argument| argument.type_of()).collect();
    let function = module.declare_function(name, module.context().void().function(&types));
    builder.call(function, arguments);
}

/// The kernel's calls of the functions whose names start so, in order.
pub fn calls<'c>(kernel: Value<'c>, prefix: &str) -> Vec<Value<'c>> {
    kernel.instructions().filter(|&instruction| is_call(instruction, prefix)).collect()
}

pub fn is_call(value: Value, prefix: &str) -> bool {
    value.callee().is_some_and(|callee| callee.name().starts_with(prefix))
}

/// It must precede the pass that makes division safe.
pub fn mark_divisions(module: &Module) {
    use Opcode::*;
    let builder = Builder::new(module.context());
    let divides = |value: &Value| matches!(value.opcode(), Some(LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem));
    for division in module.instructions().filter(divides).collect::<Vec<_>>() {
        let divisor = division.operand(1);
        builder.before(division);
        let mut is_zero = builder.compare(IntPredicate::LLVMIntEQ, divisor, divisor.type_of().zero());
        if is_zero.is_zero() {
            continue;
        }
        if divisor.type_of().lanes().is_some() {
            is_zero = builder.intrinsic(module, "llvm.vector.reduce.or", &[is_zero.type_of()], &[is_zero]);
        }
        call(module, &builder, DIVISOR, &[is_zero]);
    }
}

pub fn lower_divisions(emitter: &mut Emitter) {
    for mark in calls(emitter.request.kernel, DIVISOR) {
        emitter.builder.before(mark);
        emitter.call_driver(mark, Purpose::DivisionByZero, Operation::Division, mark.operand(0), &[]);
        mark.erase();
    }
}

/// To be called before the built-ins are linked.
pub fn mark_program<'c>(module: &Module<'c>, kernel: Value<'c>, checks: Checks) {
    for function in module.definitions().filter(|&function| function != kernel) {
        crate::inline::mark_as_own(function);
    }
    if !checks.has(Check::Races) && !checks.has(Check::Barriers) {
        return;
    }
    let builder = Builder::new(module.context());
    let long = module.context().integer(64);
    for function in module.declarations().collect::<Vec<_>>() {
        let symbol = function.name();
        let name = unmangled(&symbol);
        if name.starts_with("async_work_group_") {
            function.users().collect::<Vec<_>>().into_iter().for_each(|copy| copies::mark(module, &builder, copy));
        }
        let Some(operation) = meeting(name) else { continue };
        let number = MEETINGS.iter().position(|&known| known == operation).expect("it is a meeting");
        for meeting in function.users().collect::<Vec<_>>() {
            builder.before(meeting);
            let flags = match operation {
                _ if name == "wait_group_events" => long.constant(LOCAL_FENCE | GLOBAL_FENCE | AWAITS_COPIES),
                // The specification promises no order there, but every implementation has a barrier inside.
                Operation::GroupCollective => long.constant(LOCAL_FENCE | GLOBAL_FENCE),
                Operation::SubGroupCollective => long.zero(),
                _ => builder.cast(Opcode::LLVMZExt, meeting.operand(0), long),
            };
            call(module, &builder, ARRIVAL, &[long.constant(number as u64), flags]);
        }
    }
}

/// What a built-in is, if all of a group or of a sub-group must reach it.
fn meeting(name: &str) -> Option<Operation> {
    let is_uniform = |function: &str| {
        matches!(function, "all" | "any" | "broadcast")
            || ["reduce_", "scan_", "block_"].iter().any(|start| function.starts_with(start))
    };
    let name = name.trim_start_matches("intel_");
    match name {
        "barrier" | "work_group_barrier" => Some(Operation::Barrier),
        "sub_group_barrier" => Some(Operation::SubGroupBarrier),
        "wait_group_events" => Some(Operation::GroupCollective),
        _ if name.strip_prefix("work_group_").is_some_and(is_uniform) => Some(Operation::GroupCollective),
        _ if name.strip_prefix("sub_group_").is_some_and(is_uniform) => Some(Operation::SubGroupCollective),
        _ => None,
    }
}

/// The mark before a barrier or a collective.
#[derive(Clone, Copy)]
pub struct Arrival<'c> {
    pub operation: Operation,
    pub flags: Value<'c>,
}

impl<'c> Arrival<'c> {
    pub fn of(instruction: Value<'c>) -> Option<Self> {
        let number = is_call(instruction, ARRIVAL).then(|| instruction.operand(0).as_integer())??;
        Some(Self { operation: MEETINGS[number as usize], flags: instruction.operand(1) })
    }

    /// Whether it is known to order the local accesses of a whole group.
    pub fn orders_local_memory(self) -> bool {
        let is_of_group = matches!(self.operation, Operation::Barrier | Operation::GroupCollective);
        is_of_group && self.flags.as_integer().is_some_and(|flags| flags & LOCAL_FENCE != 0)
    }
}
