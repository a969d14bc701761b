//! Atomic operations for one block. LLVM 19 gives every `atom` the GPU's scope, so these are written as PTX.
//!
//! ```text
//! old = atomicrmw add global p, x syncscope("workgroup")    =>    atom.cta.global.add.u32 old, [p], x
//! ```
//!
//! It follows the optimiser, which knows nothing of such text. Any other operation keeps the wider scope.

use weft_llvm::{Assembly, AtomicOperation, Builder, IntPredicate, Module, Opcode, Type, Value, space};

use crate::Lowered;

/// Pascal brought scopes.
const FIRST_WITH_SCOPES: u32 = 60;
/// As `move-to-nvptx` numbers it.
const GENERIC: u32 = 0;

pub fn narrow(Lowered { module, target, .. }: &mut Lowered) {
    if target.sm < FIRST_WITH_SCOPES {
        return;
    }
    let is_atomic = |it: &Value| it.is(Opcode::LLVMAtomicRMW) || it.is(Opcode::LLVMAtomicCmpXchg);
    for atomic in module.instructions().filter(is_atomic).filter(|it| !it.has_widest_scope()).collect::<Vec<_>>() {
        if let Some(result) = write_for_block(module, atomic) {
            atomic.replace_with(result);
        }
    }
}

fn write_for_block<'c>(module: &Module<'c>, atomic: Value<'c>) -> Option<Value<'c>> {
    let mut operands: Vec<_> = atomic.operands().collect();
    // Only the block can see local memory.
    let state_space = match operands[0].type_of().space()? {
        space::GLOBAL => ".global",
        GENERIC => "",
        _ => return None,
    };
    let ty = operands[1].type_of();
    let (bits, register) = register(ty)?;
    let operation = atomic.is(Opcode::LLVMAtomicRMW).then(|| atomic.atomic_operation());
    let name = operation.map_or(Some("cas.b"), operation_name)?;

    let builder = Builder::new(module.context());
    builder.before(atomic);
    if operation == Some(AtomicOperation::LLVMAtomicRMWBinOpSub) {
        operands[1] = builder.binary(Opcode::LLVMSub, ty.zero(), operands[1]);
    }
    let values: String = (2..=operands.len()).map(|at| format!(", ${at}")).collect();
    let inputs = format!(",{register}").repeat(operands.len() - 1);
    let assembly = Assembly {
        text: format!("atom.cta{state_space}.{name}{bits} $0, [$1]{values};"),
        constraints: format!("={register},l{inputs},~{{memory}}"),
        has_effects: true,
        is_convergent: false,
    };
    let found = builder.call_assembly(&assembly, ty, &operands);
    if operation.is_some() {
        return Some(found);
    }
    let is_exchanged = builder.compare(IntPredicate::LLVMIntEQ, found, operands[1]);
    let pair = builder.insert_field(atomic.type_of().zero(), found, 0);
    Some(builder.insert_field(pair, is_exchanged, 1))
}

/// A type's bits, and the constraint of its registers.
fn register(ty: Type) -> Option<(u32, char)> {
    match (ty.bits(), ty.float_bits()) {
        (Some(32), _) => Some((32, 'r')),
        (Some(64), _) => Some((64, 'l')),
        (_, Some(32)) => Some((32, 'f')),
        (_, Some(64)) => Some((64, 'd')),
        _ => None,
    }
}

/// PTX's name, up to the bits of its type.
fn operation_name(operation: AtomicOperation) -> Option<&'static str> {
    use AtomicOperation::*;
    Some(match operation {
        LLVMAtomicRMWBinOpXchg => "exch.b",
        LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => "add.u",
        LLVMAtomicRMWBinOpAnd => "and.b",
        LLVMAtomicRMWBinOpOr => "or.b",
        LLVMAtomicRMWBinOpXor => "xor.b",
        LLVMAtomicRMWBinOpMin => "min.s",
        LLVMAtomicRMWBinOpMax => "max.s",
        LLVMAtomicRMWBinOpUMin => "min.u",
        LLVMAtomicRMWBinOpUMax => "max.u",
        LLVMAtomicRMWBinOpFAdd => "add.f",
        _ => return None,
    })
}
