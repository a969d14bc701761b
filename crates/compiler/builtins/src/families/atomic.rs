//! The atomic functions of OpenCL 1.x and of C11, for integers and floating point. Every scope is the widest.

use crate::body::{Body, NOTHING, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT, Type, VOID};

/// Values of `memory_order`.
const RELAXED: i32 = 0;
const SEQUENTIAL: i32 = 5;
/// `memory_scope_work_item`.
const WORK_ITEM: i32 = 0;

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let name = signature.name.strip_prefix("atomic_").or(signature.name.strip_prefix("atom_"))?;
    if let ("work_item_fence", &[_, order, scope]) = (name, arguments) {
        b.when(b.and(b.ne(order, RELAXED), b.ne(scope, WORK_ITEM)), || {
            let fence = |ordering| b.emit(VOID, format_args!("fence {ordering}"));
            b.either(b.eq(order, SEQUENTIAL), || fence("seq_cst"), || fence("acq_rel"))
        });
        return Some(NOTHING);
    }
    let parameters = signature.parameters.iter();
    let operands = parameters.take_while(|parameter| parameter.name != "memory_order").count();
    let (&pointer, operands, orders) = (arguments.first()?, arguments.get(1..operands)?, &arguments[operands..]);
    let object = Object { b, pointer, of: signature.pointee().filter(|of| of.lanes == 1 && of.space().is_none())? };
    object.legacy(name, operands).or_else(|| {
        let order = orders.first().copied().unwrap_or(INT.number(SEQUENTIAL));
        object.ordered(name.strip_suffix("_explicit").unwrap_or(name), operands, order)
    })
}

struct Object<'b> {
    b: &'b Body,
    pointer: Value,
    of: Type,
}

impl Object<'_> {
    /// LLVM's name for a read-modify-write operation.
    fn operation<'n>(&self, name: &'n str) -> Option<&'n str> {
        Some(match name {
            "add" => self.of.choose(name, name, "fadd"),
            "sub" => self.of.choose(name, name, "fsub"),
            "min" => self.of.choose(name, "umin", "fmin"),
            "max" => self.of.choose(name, "umax", "fmax"),
            "and" | "or" | "xor" if self.of.is_integer() => name,
            _ => return None,
        })
    }

    fn modify(&self, operation: &str, operand: Value, ordering: &str) -> Value {
        self.b.emit(self.of, format_args!("atomicrmw {operation} {}, {operand} {ordering}", self.pointer))
    }

    fn to_bits(&self, value: Value) -> Value {
        self.b.reinterpret(value, self.of.unsigned())
    }

    fn exchange(&self, value: Value, ordering: &str) -> Value {
        let bits = Self { of: self.of.unsigned(), ..*self }.modify("xchg", self.to_bits(value), ordering);
        self.b.reinterpret(bits, self.of)
    }

    /// Compares bits, and gives those that it found.
    fn compare_exchange(&self, expected: Value, desired: Value, ordering: &str) -> Value {
        let failure = if ordering == "acq_rel" { "acquire" } else { ordering };
        let (Self { b, pointer, .. }, of) = (self, expected.of);
        let pair = b.emit(of, format_args!("cmpxchg {pointer}, {expected}, {desired} {ordering} {failure}"));
        b.emit(of, format_args!("extractvalue {{ {of}, i1 }} {}, 0", pair.bare()))
    }

    fn legacy(&self, name: &str, operands: &[Value]) -> Option<Value> {
        Some(match (name, operands) {
            ("inc", []) => self.modify("add", self.of.number(1), "monotonic"),
            ("dec", []) => self.modify("sub", self.of.number(1), "monotonic"),
            ("xchg", &[value]) => self.exchange(value, "monotonic"),
            ("cmpxchg", &[expected, desired]) => self.compare_exchange(expected, desired, "monotonic"),
            (_, &[operand]) => self.modify(self.operation(name)?, operand, "monotonic"),
            _ => return None,
        })
    }

    /// Does an access in the ordering that `order` names. `middle` serves acquire, release and both.
    fn in_order(&self, order: Value, middle: &str, access: impl Fn(&str) -> Value) -> Value {
        let b = self.b;
        let stronger = || b.either(b.eq(order, SEQUENTIAL), || access("seq_cst"), || access(middle));
        b.either(b.eq(order, RELAXED), || access("monotonic"), stronger)
    }

    fn store(&self, value: Value, order: Value) -> Value {
        let (bits, pointer, align) = (self.to_bits(value), self.pointer, self.of.bytes());
        self.in_order(order, "release", |ordering| {
            self.b.emit(VOID, format_args!("store atomic {bits}, {pointer} {ordering}, align {align}"))
        })
    }

    fn ordered(&self, name: &str, operands: &[Value], order: Value) -> Option<Value> {
        let &Self { b, pointer, of } = self;
        let exchange = |value| self.in_order(order, "acq_rel", |ordering| self.exchange(value, ordering));
        Some(match (name, operands) {
            ("init", &[value]) => b.store(pointer, value),
            ("store", &[value]) => self.store(value, order),
            ("flag_clear", []) => self.store(of.number(0), order),
            ("exchange", &[value]) => exchange(value),
            ("flag_test_and_set", []) => b.ne(exchange(of.number(1)), 0),
            ("load", []) => {
                let (bits, align) = (of.unsigned(), of.bytes());
                let load = |ordering: &str| {
                    b.emit(bits, format_args!("load atomic {bits}, {pointer} {ordering}, align {align}"))
                };
                b.reinterpret(self.in_order(order, "acquire", load), of)
            }
            ("compare_exchange_strong" | "compare_exchange_weak", &[place, desired]) => {
                let (expected, desired) = (b.load(of.unsigned(), place), self.to_bits(desired));
                let found =
                    self.in_order(order, "acq_rel", |ordering| self.compare_exchange(expected, desired, ordering));
                b.either(
                    b.eq(found, expected),
                    || BOOL.number(1),
                    || {
                        b.store(place, found);
                        BOOL.number(0)
                    },
                )
            }
            (_, &[operand]) => {
                let (operation, operand) = (self.operation(name.strip_prefix("fetch_")?)?, b.cast(operand, of));
                self.in_order(order, "acq_rel", |ordering| self.modify(operation, operand, ordering))
            }
            _ => return None,
        })
    }
}
