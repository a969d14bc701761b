//! Writes one function as LLVM assembly. Values know their OpenCL type, so signedness picks the instruction.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display, Write};

use crate::types::{BOOL, INT, Type, ULONG, VOID, space};

#[derive(Clone, Copy, Debug)]
enum Operand {
    Register(u32),
    Integer(i128),
    Real(f64),
    Word(&'static str),
}

/// It displays with its type, as an operand does.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub of: Type,
    operand: Operand,
}

/// What a function without a result gives.
pub const NOTHING: Value = Value { of: VOID, operand: Operand::Word("") };

impl Type {
    /// A whole number in every lane, of any arithmetic type.
    pub fn number(self, number: impl Into<i128>) -> Value {
        let number = number.into();
        if self.is_float() { self.real(number as f64) } else { Value { of: self, operand: Operand::Integer(number) } }
    }

    /// A number that this floating-point type holds exactly.
    pub fn real(self, number: f64) -> Value {
        Value { of: self, operand: Operand::Real(number) }
    }

    /// A keyword such as `poison`, or a variable's name.
    pub fn word(self, word: &'static str) -> Value {
        Value { of: self, operand: Operand::Word(word) }
    }
}

impl Value {
    pub fn as_unsigned(self) -> Self {
        Self { of: self.of.unsigned(), ..self }
    }

    pub fn as_signed(self) -> Self {
        Self { of: self.of.signed(), ..self }
    }

    /// Without its type.
    pub fn bare(self) -> String {
        match self.operand {
            Operand::Register(number) => format!("%v{number}"),
            Operand::Word(word) => word.to_owned(),
            _ if self.of.lanes > 1 => format!("splat ({})", Self { of: self.of.element(), ..self }),
            Operand::Integer(number) => number.to_string(),
            Operand::Real(number) => format!("0x{:016X}", number.to_bits()),
        }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.of, self.bare())
    }
}

/// A second operand: a value, or a number that takes the first operand's type.
pub trait Like: Copy {
    fn like(self, of: Type) -> Value;
}

impl Like for Value {
    fn like(self, _: Type) -> Value {
        self
    }
}

impl<T: Into<i128> + Copy> Like for T {
    fn like(self, of: Type) -> Value {
        of.number(self)
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub struct Function {
    pub definition: String,
    /// A line for each function and variable that it names.
    pub declarations: Vec<String>,
}

#[derive(Default)]
pub struct Body {
    names: Cell<u32>,
    slots: RefCell<String>,
    code: RefCell<String>,
    declarations: RefCell<Vec<String>>,
    cold: Cell<bool>,
}

/// Defines methods for binary instructions, from their names for signed, unsigned and floating-point operands.
macro_rules! binary {
    ($($method:ident: $signed:literal $unsigned:literal $float:literal -> $result:expr;)*) => {$(
        pub fn $method(&self, a: Value, b: impl Like) -> Value {
            let name = a.of.choose($signed, $unsigned, $float);
            self.emit(a.of.holding($result.unwrap_or(a.of)), format_args!("{name} {a}, {}", b.like(a.of).bare()))
        }
    )*};
}

const SAME: Option<Type> = None;

impl Body {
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

    fn fresh(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    /// A new name, for a parameter or a result.
    pub fn register(&self, of: Type) -> Value {
        Value { of, operand: Operand::Register(self.fresh()) }
    }

    /// Appends any instruction.
    pub fn emit(&self, of: Type, instruction: fmt::Arguments) -> Value {
        let result = if of == VOID { NOTHING } else { self.register(of) };
        let assignment = if of == VOID { String::new() } else { result.bare() + " = " };
        let _ = writeln!(self.code.borrow_mut(), "{assignment}{instruction}");
        result
    }

    pub fn declare(&self, line: String) {
        self.declarations.borrow_mut().push(line + "\n");
    }

    /// Calls a primitive, an intrinsic or a compiled function.
    pub fn call(&self, result: Type, symbol: &str, arguments: &[Value]) -> Value {
        let convention = if symbol.starts_with("llvm.") { "" } else { "spir_func" };
        let types = list(arguments.iter().map(|argument| argument.of));
        self.declare(format!("declare {convention} {result} @{symbol}({types})"));
        self.emit(result, format_args!("call {convention} {result} @{symbol}({})", list(arguments)))
    }

    /// Calls an intrinsic that has its first argument's type.
    pub fn intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        self.call(arguments[0].of, &format!("llvm.{name}.{}", arguments[0].of.suffix()), arguments)
    }

    /// Counts bits with `ctlz` or `cttz`, or takes `abs`, for every input.
    pub fn total(&self, name: &str, x: Value) -> Value {
        self.intrinsic(name, &[x, BOOL.number(0)])
    }

    pub fn min(&self, a: Value, b: impl Like) -> Value {
        self.intrinsic(a.of.choose("smin", "umin", "minnum"), &[a, b.like(a.of)])
    }

    pub fn max(&self, a: Value, b: impl Like) -> Value {
        self.intrinsic(a.of.choose("smax", "umax", "maxnum"), &[a, b.like(a.of)])
    }

    pub fn not(&self, x: Value) -> Value {
        self.xor(x, -1)
    }

    pub fn select(&self, condition: Value, a: Value, b: impl Like) -> Value {
        self.emit(a.of, format_args!("select {condition}, {a}, {}", b.like(a.of)))
    }

    /// Converts each lane as a C cast does.
    pub fn cast(&self, x: Value, element: Type) -> Value {
        let (from, to) = (x.of, x.of.holding(element));
        let name = match (from.is_float(), to.is_float()) {
            _ if from.space().is_some() => to.space().map_or("ptrtoint", |_| "addrspacecast"),
            (true, false) => to.choose("fptosi", "fptoui", ""),
            (false, true) => from.choose("sitofp", "uitofp", ""),
            _ if to.bits() < from.bits() => from.choose("trunc", "trunc", "fptrunc"),
            _ if to.bits() > from.bits() => from.choose("sext", "zext", "fpext"),
            _ => return Value { of: to, ..x },
        };
        self.emit(to, format_args!("{name} {x} to {to}"))
    }

    pub fn reinterpret(&self, x: Value, to: Type) -> Value {
        self.emit(to, format_args!("bitcast {x} to {to}"))
    }

    /// A lane of a vector. A scalar is its own every lane.
    pub fn lane(&self, x: Value, index: impl Like) -> Value {
        if x.of.lanes == 1 {
            x
        } else {
            self.emit(x.of.element(), format_args!("extractelement {x}, {}", index.like(INT)))
        }
    }

    /// A vector, or for one lane a scalar, from its lanes.
    pub fn assemble(&self, lanes: u32, mut lane: impl FnMut(u32) -> Value) -> Value {
        let first = lane(0);
        let of = first.of.with_lanes(lanes);
        if lanes == 1 {
            return first;
        }
        (0..lanes).fold(of.word("poison"), |vector, index| {
            let value = if index == 0 { first } else { lane(index) };
            self.emit(of, format_args!("insertelement {vector}, {value}, i32 {index}"))
        })
    }

    /// Gives a scalar as many lanes as a type has.
    pub fn spread(&self, x: Value, like: Type) -> Value {
        if x.of.lanes > 1 || like.lanes == 1 {
            return x;
        }
        let of = like.holding(x.of);
        let first = self.emit(of, format_args!("insertelement {of} poison, {x}, i32 0"));
        self.emit(of, format_args!("shufflevector {first}, {of} poison, {} zeroinitializer", like.holding(INT)))
    }

    /// The address `index` steps of `count` elements further on.
    pub fn offset(&self, pointer: Value, element: Type, count: u32, index: impl Like) -> Value {
        let index = self.cast(index.like(ULONG), ULONG);
        let step = if count == 1 { element.to_string() } else { format!("[{count} x {element}]") };
        self.emit(pointer.of, format_args!("getelementptr inbounds {step}, {pointer}, {index}"))
    }

    /// It is aligned for one lane.
    pub fn load(&self, of: Type, pointer: Value) -> Value {
        self.load_aligned(of, pointer, of.bytes())
    }

    pub fn load_aligned(&self, of: Type, pointer: Value, align: u32) -> Value {
        self.emit(of, format_args!("load {of}, {pointer}, align {align}"))
    }

    /// It is aligned for one lane.
    pub fn store(&self, pointer: Value, x: Value) -> Value {
        self.store_aligned(pointer, x, x.of.bytes())
    }

    pub fn store_aligned(&self, pointer: Value, x: Value, align: u32) -> Value {
        self.emit(VOID, format_args!("store {x}, {pointer}, align {align}"))
    }

    /// The address of a private variable.
    pub fn variable(&self, of: Type) -> Value {
        let slot = self.register(Type::pointer(space::PRIVATE));
        let _ = writeln!(self.slots.borrow_mut(), "{} = alloca {of}", slot.bare());
        slot
    }

    /// Runs one of two pieces of code, and gives its result.
    pub fn either(&self, condition: Value, then: impl FnOnce() -> Value, otherwise: impl FnOnce() -> Value) -> Value {
        let id = self.fresh();
        self.emit(VOID, format_args!("br {condition}, label %then{id}, label %else{id}\nthen{id}:"));
        let a = then();
        self.emit(VOID, format_args!("br label %a{id}\na{id}:\nbr label %join{id}\nelse{id}:"));
        let b = otherwise();
        self.emit(VOID, format_args!("br label %b{id}\nb{id}:\nbr label %join{id}\njoin{id}:"));
        if a.of == VOID {
            return NOTHING;
        }
        self.emit(a.of, format_args!("phi {} [{}, %a{id}], [{}, %b{id}]", a.of, a.bare(), b.bare()))
    }

    pub fn when(&self, condition: Value, then: impl FnOnce() -> Value) {
        self.either(condition, || Value { of: VOID, ..then() }, || NOTHING);
    }

    /// Runs `step` for each index from `start` while it is under `end`. `step` gives the next index.
    pub fn repeat(&self, start: Value, end: Value, step: impl FnOnce(Value) -> Value) {
        let (id, counter) = (self.fresh(), self.variable(start.of));
        self.store(counter, start);
        self.emit(VOID, format_args!("br label %test{id}\ntest{id}:"));
        let index = self.load(start.of, counter);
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
        let head = format!("define spir_func {} @\"{symbol}\"({}) nounwind {attributes}", result.of, list(parameters));
        let definition = format!("{head} {{\n{}{}ret {result}\n}}\n", self.slots.take(), self.code.take());
        Function { definition, declarations: self.declarations.take() }
    }
}
