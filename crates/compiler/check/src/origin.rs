//! Traces a pointer to the objects that it may have come from.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_llvm::{Opcode, Value, space};
use weft_program::ArgumentKind;

use crate::Request;

/// How deep integer arithmetic is searched for the pointer that it started from.
const INTEGER_DEPTH: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin<'c> {
    /// A buffer, a pointer into shared virtual memory, or an image.
    Argument(u32),
    LocalArgument(u32),
    /// In global, constant or local memory.
    Variable(Value<'c>),
    Private(Value<'c>),
    Null,
    /// This pointer came from memory or from an integer. The driver finds its object by its address.
    LookedUp(Value<'c>),
    /// The same in a space where the driver knows no addresses.
    Unknown(Value<'c>),
}

/// How a pointer is made.
pub enum Derivation<'c> {
    /// By a `getelementptr` from this one.
    Offset(Value<'c>),
    Cast(Value<'c>),
    /// By integer arithmetic on this one's address.
    Arithmetic(Value<'c>),
    /// By a phi or a select.
    Choice,
    Root(Origin<'c>),
}

pub struct Origins<'a, 'c> {
    request: Request<'a, 'c>,
    known: FxHashMap<Value<'c>, Rc<[Origin<'c>]>>,
}

impl<'a, 'c> Origins<'a, 'c> {
    pub fn new(request: Request<'a, 'c>) -> Self {
        Self { request, known: FxHashMap::default() }
    }

    pub fn derivation(&self, pointer: Value<'c>) -> Derivation<'c> {
        use Opcode::*;
        let has_addresses = !matches!(pointer.type_of().space(), Some(space::PRIVATE | space::LOCAL));
        let untraced =
            Derivation::Root(if has_addresses { Origin::LookedUp(pointer) } else { Origin::Unknown(pointer) });
        match pointer.operator() {
            // An index from null spells an address.
            Some(LLVMGetElementPtr) if pointer.operand(0).is_zero() && !pointer.is_constant() => untraced,
            Some(LLVMGetElementPtr) => Derivation::Offset(pointer.operand(0)),
            Some(LLVMAddrSpaceCast | LLVMBitCast | LLVMFreeze) => Derivation::Cast(pointer.operand(0)),
            Some(LLVMIntToPtr) => {
                pointer_behind(pointer.operand(0), INTEGER_DEPTH).map_or(untraced, Derivation::Arithmetic)
            }
            Some(LLVMPHI | LLVMSelect) => Derivation::Choice,
            Some(LLVMAlloca) if pointer.operand(0).as_integer().is_some() => Derivation::Root(Origin::Private(pointer)),
            Some(_) => untraced,
            None if pointer.is_variable() => Derivation::Root(Origin::Variable(pointer)),
            None if pointer.is_constant() => Derivation::Root(Origin::Null),
            None => self.parameter(pointer).map_or(untraced, Derivation::Root),
        }
    }

    fn parameter(&self, pointer: Value<'c>) -> Option<Origin<'c>> {
        let index = self.request.kernel.parameters().position(|parameter| parameter == pointer)?;
        match self.request.arguments[index].kind {
            ArgumentKind::Global | ArgumentKind::Constant => Some(Origin::Argument(index as u32)),
            ArgumentKind::Local => Some(Origin::LocalArgument(index as u32)),
            // An image's descriptor, or a struct that the kernel copies.
            _ => Some(Origin::Unknown(pointer)),
        }
    }

    /// The choice or the root that a pointer is derived from.
    pub fn source(&self, mut pointer: Value<'c>) -> Value<'c> {
        while let Derivation::Offset(base) | Derivation::Cast(base) | Derivation::Arithmetic(base) =
            self.derivation(pointer)
        {
            pointer = base;
        }
        pointer
    }

    pub fn of(&mut self, pointer: Value<'c>) -> Rc<[Origin<'c>]> {
        let source = self.source(pointer);
        if let Some(known) = self.known.get(&source) {
            return known.clone();
        }
        let mut origins = Vec::new();
        let mut seen = FxHashSet::from_iter([source]);
        let mut pending = vec![source];
        while let Some(pointer) = pending.pop() {
            if let Some(known) = self.known.get(&pointer) {
                origins.extend(known.iter());
            } else if let Derivation::Root(origin) = self.derivation(pointer) {
                origins.push(origin);
            } else {
                let choices = pointer.operands().skip(pointer.is(Opcode::LLVMSelect).into());
                pending.extend(choices.map(|choice| self.source(choice)).filter(|&choice| seen.insert(choice)));
            }
        }
        let mut distinct = FxHashSet::default();
        origins.retain(|&origin| distinct.insert(origin));
        self.known.entry(source).or_insert(origins.into()).clone()
    }
}

/// The one pointer whose address an integer is, with something added, subtracted or masked off.
fn pointer_behind(integer: Value, depth: u32) -> Option<Value> {
    use Opcode::*;
    let inner = depth.checked_sub(1)?;
    let through = |side: u32| {
        let is_alone = !mentions_pointer(integer.operand(1 - side), inner);
        pointer_behind(integer.operand(side), inner).filter(|_| is_alone)
    };
    match integer.operator().filter(|_| integer.type_of().bits() == Some(64))? {
        LLVMPtrToInt => Some(integer.operand(0)),
        LLVMAdd => through(0).or_else(|| through(1)),
        LLVMSub | LLVMAnd => through(0),
        _ => None,
    }
}

fn mentions_pointer(integer: Value, depth: u32) -> bool {
    match integer.operator() {
        Some(Opcode::LLVMPtrToInt) => true,
        None | Some(Opcode::LLVMLoad | Opcode::LLVMCall) => false,
        Some(_) => depth > 0 && integer.operands().any(|operand| mentions_pointer(operand, depth - 1)),
    }
}
