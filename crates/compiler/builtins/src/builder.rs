//! Writes one function as LLVM assembly. Values know their OpenCL type, so signedness picks the instruction.
//!
//! ```text
//! let sum = b.add(x, y);      =>      %v2 = add i32 %v0, %v1
//! b.shr(sum, 1)                       %v3 = ashr i32 %v2, 1        lshr, if x is unsigned
//! ```
//!
//! Methods take `&self`, so that short expressions can nest as they would in C.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display, Write};

use crate::types::{BOOL, INT, Type, ULONG, VOID, space};

#[derive(Clone, Copy, Debug)]
enum Operand {
    Register(u32),
    Integer(i128),
    Float(f64),
    Name(&'static str),
}

/// It displays with its type, as an operand does.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub ty: Type,
    operand: Operand,
}

/// What a function without a result gives.
pub const NO_VALUE: Value = Value { ty: VOID, operand: Operand::Name("") };

impl Type {
    /// A whole number in every lane, of any arithmetic type.
    pub fn constant(self, number: impl Into<i128>) -> Value {
        let number = number.into();
        if self.is_float() {
            self.float_constant(number as f64)
        } else {
            Value { ty: self, operand: Operand::Integer(number) }
        }
    }

    /// A number that this floating-point type holds exactly.
    pub fn float_constant(self, number: f64) -> Value {
        Value { ty: self, operand: Operand::Float(number) }
    }

    /// A keyword such as `poison`, or a variable's name.
    pub fn named(self, name: &'static str) -> Value {
        Value { ty: self, operand: Operand::Name(name) }
    }
}

impl Value {
    pub fn as_unsigned(self) -> Self {
        Self { ty: self.ty.unsigned(), ..self }
    }

    pub fn as_signed(self) -> Self {
        Self { ty: self.ty.signed(), ..self }
    }

    /// Without its type.
    pub fn untyped(self) -> String {
        match self.operand {
            Operand::Register(number) => format!("%v{number}"),
            Operand::Name(name) => name.to_owned(),
            _ if self.ty.lanes > 1 => format!("splat ({})", Self { ty: self.ty.element(), ..self }),
            Operand::Integer(number) => number.to_string(),
            Operand::Float(number) => format!("0x{:016X}", number.to_bits()),
        }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.untyped())
    }
}

/// A second operand: a value, or a number that takes the first operand's type.
pub trait IntoValue: Copy {
    fn into_value(self, ty: Type) -> Value;
}

impl IntoValue for Value {
    fn into_value(self, _: Type) -> Value {
        self
    }
}

impl<T: Into<i128> + Copy> IntoValue for T {
    fn into_value(self, ty: Type) -> Value {
        ty.constant(self)
    }
}

fn comma_separated(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub struct Function {
    pub definition: String,
    /// A line for each function and variable that it names.
    pub declarations: Vec<String>,
}

#[derive(Default)]
pub struct Builder {
    next_name: Cell<u32>,
    /// These go first, in the entry block.
    allocas: RefCell<String>,
    code: RefCell<String>,
    declarations: RefCell<Vec<String>>,
    cold: Cell<bool>,
}

/// Defines methods for binary instructions, from their names for signed, unsigned and floating-point operands.
macro_rules! binary {
    ($($method:ident: $signed:literal $unsigned:literal $float:literal -> $result:expr;)*) => {$(
        pub fn $method(&self, a: Value, b: impl IntoValue) -> Value {
            let name = a.ty.by_kind($signed, $unsigned, $float);
            let result = a.ty.with_element($result.unwrap_or(a.ty));
            let b = b.into_value(a.ty).untyped();
            self.emit(result, format_args!("{name} {a}, {b}"))
        }
    )*};
}

/// The result has the operands' type.
const SAME: Option<Type> = None;

impl Builder {
    binary! {
        add: "add" "add" "fadd" -> SAME;
        sub: "sub" "sub" "fsub" -> SAME;
        mul: "mul" "mul" "fmul" -> SAME;
        div: "sdiv" "udiv" "fdiv" -> SAME;
        and: "and" "and" "and" -> SAME;
        or: "or" "or" "or" -> SAME;
        xor: "xor" "xor" "xor" -> SAME;
        shl: "shl" "shl" "shl" -> SAME;
        shr: "ashr" "lshr" "lshr" -> SAME;
        eq: "icmp eq" "icmp eq" "fcmp oeq" -> Some(BOOL);
        ne: "icmp ne" "icmp ne" "fcmp une" -> Some(BOOL);
        lt: "icmp slt" "icmp ult" "fcmp olt" -> Some(BOOL);
        le: "icmp sle" "icmp ule" "fcmp ole" -> Some(BOOL);
        gt: "icmp sgt" "icmp ugt" "fcmp ogt" -> Some(BOOL);
        ge: "icmp sge" "icmp uge" "fcmp oge" -> Some(BOOL);
    }

    fn fresh_name(&self) -> u32 {
        self.next_name.replace(self.next_name.get() + 1)
    }

    /// A new name, for a parameter or a result.
    pub fn register(&self, ty: Type) -> Value {
        Value { ty, operand: Operand::Register(self.fresh_name()) }
    }

    /// Appends any instruction.
    pub fn emit(&self, ty: Type, instruction: fmt::Arguments) -> Value {
        let result = if ty == VOID { NO_VALUE } else { self.register(ty) };
        let assignment = if ty == VOID { String::new() } else { result.untyped() + " = " };
        let _ = writeln!(self.code.borrow_mut(), "{assignment}{instruction}");
        result
    }

    pub fn declare(&self, line: String) {
        self.declarations.borrow_mut().push(line + "\n");
    }

    /// Calls a primitive, an intrinsic or a compiled function.
    pub fn call(&self, result: Type, symbol: &str, arguments: &[Value]) -> Value {
        let convention = if symbol.starts_with("llvm.") { "" } else { "spir_func" };
        let types = comma_separated(arguments.iter().map(|argument| argument.ty));
        self.declare(format!("declare {convention} {result} @{symbol}({types})"));
        self.emit(result, format_args!("call {convention} {result} @{symbol}({})", comma_separated(arguments)))
    }

    /// Calls an intrinsic that has its first argument's type.
    pub fn intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        let ty = arguments[0].ty;
        self.call(ty, &format!("llvm.{name}.{}", ty.suffix()), arguments)
    }

    /// Calls `ctlz`, `cttz` or `abs` with the flag that defines it for every input.
    pub fn intrinsic_without_poison(&self, name: &str, x: Value) -> Value {
        self.intrinsic(name, &[x, BOOL.constant(0)])
    }

    pub fn min(&self, a: Value, b: impl IntoValue) -> Value {
        self.intrinsic(a.ty.by_kind("smin", "umin", "minnum"), &[a, b.into_value(a.ty)])
    }

    pub fn max(&self, a: Value, b: impl IntoValue) -> Value {
        self.intrinsic(a.ty.by_kind("smax", "umax", "maxnum"), &[a, b.into_value(a.ty)])
    }

    pub fn not(&self, x: Value) -> Value {
        self.xor(x, -1)
    }

    pub fn select(&self, condition: Value, a: Value, b: impl IntoValue) -> Value {
        self.emit(a.ty, format_args!("select {condition}, {a}, {}", b.into_value(a.ty)))
    }

    /// Converts each lane as a C cast does.
    pub fn cast(&self, x: Value, element: Type) -> Value {
        let from = x.ty;
        let to = from.with_element(element);
        let name = match (from.is_float(), to.is_float()) {
            _ if from.space().is_some() => to.space().map_or("ptrtoint", |_| "addrspacecast"),
            (true, false) => to.by_kind("fptosi", "fptoui", ""),
            (false, true) => from.by_kind("sitofp", "uitofp", ""),
            _ if to.bits() < from.bits() => from.by_kind("trunc", "trunc", "fptrunc"),
            _ if to.bits() > from.bits() => from.by_kind("sext", "zext", "fpext"),
            _ => return Value { ty: to, ..x },
        };
        self.emit(to, format_args!("{name} {x} to {to}"))
    }

    pub fn bitcast(&self, x: Value, to: Type) -> Value {
        self.emit(to, format_args!("bitcast {x} to {to}"))
    }

    /// A lane of a vector. A scalar is its own every lane.
    pub fn extract_lane(&self, x: Value, index: impl IntoValue) -> Value {
        if x.ty.lanes == 1 {
            x
        } else {
            self.emit(x.ty.element(), format_args!("extractelement {x}, {}", index.into_value(INT)))
        }
    }

    /// A vector, or for one lane a scalar, from its lanes.
    pub fn build_vector(&self, lanes: u32, mut lane: impl FnMut(u32) -> Value) -> Value {
        let first = lane(0);
        let ty = first.ty.with_lanes(lanes);
        if lanes == 1 {
            return first;
        }
        (0..lanes).fold(ty.named("poison"), |vector, index| {
            let value = if index == 0 { first } else { lane(index) };
            self.emit(ty, format_args!("insertelement {vector}, {value}, i32 {index}"))
        })
    }

    /// Gives a scalar as many lanes as a type has.
    pub fn splat(&self, x: Value, like: Type) -> Value {
        if x.ty.lanes > 1 || like.lanes == 1 {
            return x;
        }
        let ty = like.with_element(x.ty);
        let first = self.emit(ty, format_args!("insertelement {ty} poison, {x}, i32 0"));
        self.emit(ty, format_args!("shufflevector {first}, {ty} poison, {} zeroinitializer", like.with_element(INT)))
    }

    /// The address `index` steps of `count` elements further on.
    pub fn element_address(&self, pointer: Value, element: Type, count: u32, index: impl IntoValue) -> Value {
        let index = self.cast(index.into_value(ULONG), ULONG);
        let step = if count == 1 { element.to_string() } else { format!("[{count} x {element}]") };
        self.emit(pointer.ty, format_args!("getelementptr inbounds {step}, {pointer}, {index}"))
    }

    /// It is aligned for one lane.
    pub fn load(&self, ty: Type, pointer: Value) -> Value {
        self.load_aligned(ty, pointer, ty.bytes())
    }

    pub fn load_aligned(&self, ty: Type, pointer: Value, align: u32) -> Value {
        self.emit(ty, format_args!("load {ty}, {pointer}, align {align}"))
    }

    /// It is aligned for one lane.
    pub fn store(&self, pointer: Value, x: Value) -> Value {
        self.store_aligned(pointer, x, x.ty.bytes())
    }

    pub fn store_aligned(&self, pointer: Value, x: Value, align: u32) -> Value {
        self.emit(VOID, format_args!("store {x}, {pointer}, align {align}"))
    }

    /// The address of a private variable.
    pub fn alloca(&self, ty: Type) -> Value {
        let slot = self.register(Type::pointer(space::PRIVATE));
        let _ = writeln!(self.allocas.borrow_mut(), "{} = alloca {ty}", slot.untyped());
        slot
    }

    /// Runs one of two pieces of code, and gives its result.
    pub fn if_else(&self, condition: Value, then: impl FnOnce() -> Value, otherwise: impl FnOnce() -> Value) -> Value {
        let id = self.fresh_name();
        self.emit(VOID, format_args!("br {condition}, label %then{id}, label %else{id}\nthen{id}:"));
        let a = then();
        self.emit(VOID, format_args!("br label %a{id}\na{id}:\nbr label %join{id}\nelse{id}:"));
        let b = otherwise();
        self.emit(VOID, format_args!("br label %b{id}\nb{id}:\nbr label %join{id}\njoin{id}:"));
        if a.ty == VOID {
            return NO_VALUE;
        }
        self.emit(a.ty, format_args!("phi {} [{}, %a{id}], [{}, %b{id}]", a.ty, a.untyped(), b.untyped()))
    }

    pub fn if_then(&self, condition: Value, then: impl FnOnce() -> Value) {
        self.if_else(condition, || Value { ty: VOID, ..then() }, || NO_VALUE);
    }

    /// Runs `step` for each index from `start` while it is under `end`. `step` gives the next index.
    pub fn for_loop(&self, start: Value, end: Value, step: impl FnOnce(Value) -> Value) {
        let id = self.fresh_name();
        let counter = self.alloca(start.ty);
        self.store(counter, start);
        self.emit(VOID, format_args!("br label %test{id}\ntest{id}:"));
        let index = self.load(start.ty, counter);
        let more = self.lt(index, end);
        self.emit(VOID, format_args!("br {more}, label %step{id}, label %done{id}\nstep{id}:"));
        self.store(counter, step(index));
        self.emit(VOID, format_args!("br label %test{id}\ndone{id}:"));
    }

    /// Keeps the function a call, which runs one work-item at a time. Otherwise it is always inlined.
    pub fn make_cold(&self) {
        self.cold.set(true);
    }

    pub fn finish(self, symbol: &str, parameters: &[Value], result: Value) -> Function {
        let attributes = if self.cold.get() { "noinline cold" } else { "alwaysinline" };
        let parameters = comma_separated(parameters);
        let head = format!("define spir_func {} @\"{symbol}\"({parameters}) nounwind {attributes}", result.ty);
        let definition = format!("{head} {{\n{}{}ret {result}\n}}\n", self.allocas.take(), self.code.take());
        Function { definition, declarations: self.declarations.take() }
    }
}
