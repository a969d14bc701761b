//! The atomic functions of OpenCL 1.x and of C11, for integers and floating point.
//!
//! LLVM fixes an ordering and a scope in the instruction, where OpenCL C passes them as arguments. So each function has
//! a branch for each, and all but one fold away when it is inlined.
//!
//! ```text
//! atomic_load_explicit(p, order)   =>   order == relaxed ? load monotonic
//!                                       : order == seq_cst ? load seq_cst : load acquire
//! ```

use super::work_item::{is_wide, names_global_memory, with_scope};
use crate::builder::{Builder, NO_VALUE, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT, Type, VOID};

/// Values of `memory_order`.
const RELAXED: i32 = 0;
const SEQ_CST: i32 = 5;
/// `memory_scope_work_item`.
const WORK_ITEM: i32 = 0;

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let name = signature.name.strip_prefix("atomic_").or(signature.name.strip_prefix("atom_"))?;
    if name == "work_item_fence" {
        let &[flags, order, scope] = arguments else { return None };
        let has_effect = b.and(b.ne(order, RELAXED), b.ne(scope, WORK_ITEM));
        b.if_then(has_effect, || {
            let is_wide = b.and(is_wide(b, scope), names_global_memory(b, flags));
            let fence = |ordering| with_scope(b, is_wide, ordering, |it| b.emit(VOID, format_args!("fence {it}")));
            b.if_else(b.eq(order, SEQ_CST), || fence("seq_cst"), || fence("acq_rel"))
        });
        return Some(NO_VALUE);
    }
    let parameters = signature.parameters.iter();
    let first_order = parameters.take_while(|parameter| parameter.name != "memory_order").count();
    let (accessed, orders) = arguments.split_at(first_order);
    let (&pointer, operands) = accessed.split_first()?;
    let ty = signature.pointee().filter(|ty| ty.lanes == 1 && ty.space().is_none())?;
    let has_scope = signature.parameters.last()?.name == "memory_scope";
    let is_wide = if has_scope { is_wide(b, *arguments.last()?) } else { BOOL.constant(1) };
    let object = AtomicObject { b, pointer, ty, is_wide };
    object.legacy(name, operands).or_else(|| {
        let order = orders.first().copied().unwrap_or(INT.constant(SEQ_CST));
        object.c11(name.strip_suffix("_explicit").unwrap_or(name), operands, order)
    })
}

struct AtomicObject<'b> {
    b: &'b Builder,
    pointer: Value,
    ty: Type,
    /// The operation's scope reaches beyond the work-group.
    is_wide: Value,
}

impl AtomicObject<'_> {
    /// LLVM's name for a read-modify-write operation.
    fn operation<'n>(&self, name: &'n str) -> Option<&'n str> {
        Some(match name {
            "add" => self.ty.by_kind(name, name, "fadd"),
            "sub" => self.ty.by_kind(name, name, "fsub"),
            "min" => self.ty.by_kind(name, "umin", "fmin"),
            "max" => self.ty.by_kind(name, "umax", "fmax"),
            "and" | "or" | "xor" if self.ty.is_integer() => name,
            _ => return None,
        })
    }

    fn modify(&self, operation: &str, operand: Value, ordering: &str) -> Value {
        self.b.emit(self.ty, format_args!("atomicrmw {operation} {}, {operand} {ordering}", self.pointer))
    }

    fn to_bits(&self, value: Value) -> Value {
        self.b.bitcast(value, self.ty.unsigned())
    }

    fn exchange(&self, value: Value, ordering: &str) -> Value {
        let as_integer = Self { ty: self.ty.unsigned(), ..*self };
        let bits = as_integer.modify("xchg", self.to_bits(value), ordering);
        self.b.bitcast(bits, self.ty)
    }

    /// Compares bits, and gives those that it found.
    fn compare_exchange(&self, expected: Value, desired: Value, ordering: &str) -> Value {
        let success = ordering.rsplit(' ').next().unwrap_or(ordering);
        let failure = if success == "acq_rel" { "acquire" } else { success };
        let Self { b, pointer, .. } = self;
        let ty = expected.ty;
        let pair = b.emit(ty, format_args!("cmpxchg {pointer}, {expected}, {desired} {ordering} {failure}"));
        b.emit(ty, format_args!("extractvalue {{ {ty}, i1 }} {}, 0", pair.untyped()))
    }

    /// The functions of OpenCL 1.x, which are relaxed.
    fn legacy(&self, name: &str, operands: &[Value]) -> Option<Value> {
        Some(match (name, operands) {
            ("inc", []) => self.modify("add", self.ty.constant(1), "monotonic"),
            ("dec", []) => self.modify("sub", self.ty.constant(1), "monotonic"),
            ("xchg", &[value]) => self.exchange(value, "monotonic"),
            ("cmpxchg", &[expected, desired]) => self.compare_exchange(expected, desired, "monotonic"),
            (_, &[operand]) => self.modify(self.operation(name)?, operand, "monotonic"),
            _ => return None,
        })
    }

    /// Does an access in the ordering that `order` names. `middle` serves acquire, release and both.
    fn with_ordering(&self, order: Value, middle: &str, access: impl Fn(&str) -> Value) -> Value {
        let b = self.b;
        let scoped = |ordering| with_scope(b, self.is_wide, ordering, &access);
        let stronger = || b.if_else(b.eq(order, SEQ_CST), || scoped("seq_cst"), || scoped(middle));
        b.if_else(b.eq(order, RELAXED), || scoped("monotonic"), stronger)
    }

    fn store(&self, value: Value, order: Value) -> Value {
        let bits = self.to_bits(value);
        let pointer = self.pointer;
        let align = self.ty.bytes();
        self.with_ordering(order, "release", |ordering| {
            self.b.emit(VOID, format_args!("store atomic {bits}, {pointer} {ordering}, align {align}"))
        })
    }

    /// The functions of C11.
    fn c11(&self, name: &str, operands: &[Value], order: Value) -> Option<Value> {
        let &Self { b, pointer, ty, .. } = self;
        let exchange = |value| self.with_ordering(order, "acq_rel", |ordering| self.exchange(value, ordering));
        Some(match (name, operands) {
            ("init", &[value]) => b.store(pointer, value),
            ("store", &[value]) => self.store(value, order),
            ("flag_clear", []) => self.store(ty.constant(0), order),
            ("exchange", &[value]) => exchange(value),
            ("flag_test_and_set", []) => b.ne(exchange(ty.constant(1)), 0),
            ("load", []) => {
                let bits = ty.unsigned();
                let align = ty.bytes();
                let load = |ordering: &str| {
                    b.emit(bits, format_args!("load atomic {bits}, {pointer} {ordering}, align {align}"))
                };
                b.bitcast(self.with_ordering(order, "acquire", load), ty)
            }
            ("compare_exchange_strong" | "compare_exchange_weak", &[place, desired]) => {
                let expected = b.load(ty.unsigned(), place);
                let desired = self.to_bits(desired);
                let found =
                    self.with_ordering(order, "acq_rel", |ordering| self.compare_exchange(expected, desired, ordering));
                b.if_else(
                    b.eq(found, expected),
                    || BOOL.constant(1),
                    || {
                        b.store(place, found);
                        BOOL.constant(0)
                    },
                )
            }
            (_, &[operand]) => {
                let operation = self.operation(name.strip_prefix("fetch_")?)?;
                let operand = b.cast(operand, ty);
                self.with_ordering(order, "acq_rel", |ordering| self.modify(operation, operand, ordering))
            }
            _ => return None,
        })
    }
}
