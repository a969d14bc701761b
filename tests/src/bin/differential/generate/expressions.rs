//! Expressions without side effects. One that is asked to be uniform has the same value in a whole group.

use super::{
    Feature, Generator, Variable,
    types::{Class, INT, Type, UINT},
};
use crate::marks;

/// C leaves a shift by too many bits undefined.
fn shift_count(of: Type, count: &str) -> String {
    format!("(({of})({count} & ({of})({})))", of.bits - 1)
}

impl Generator<'_> {
    pub fn expression(&mut self, of: Type, uniform: bool, depth: u32) -> String {
        let uniform = uniform || self.chance(8);
        let text = if depth == 0 { self.leaf(of, uniform) } else { self.operation(of, uniform, depth - 1) };
        marks::expression(of, &text)
    }

    fn leaf(&mut self, of: Type, uniform: bool) -> String {
        let usable = |variable: &&Variable| variable.uniform || !uniform;
        let variables: Vec<_> = self.scope.variables.iter().filter(usable).cloned().collect();
        match self.rng.u32(..10) {
            0..=3 if !variables.is_empty() => {
                let exact: Vec<_> = variables.iter().filter(|variable| variable.of == of).cloned().collect();
                let variable =
                    if exact.is_empty() || self.chance(25) { self.pick(&variables) } else { self.pick(&exact) };
                self.reshape(&variable.name, variable.of, of)
            }
            4 if !uniform && !self.scope.arrays.is_empty() => {
                let (element, from) = self.array_element();
                self.reshape(&element, from, of)
            }
            4..=6 => {
                let (value, from) = self.load(of, uniform);
                self.reshape(&value, from, of)
            }
            7 | 8 => {
                let number = self.small_number(uniform);
                if of.lanes == 1 && !of.is_float() {
                    format!("(({of}){number})")
                } else {
                    self.reshape(&format!("((int){number})"), INT, of)
                }
            }
            _ => self.constant(of),
        }
    }

    fn constant(&mut self, of: Type) -> String {
        let mut lane = || match self.rng.u32(..4) {
            _ if of.is_float() => format!("{:?}f", f32::from(self.rng.i8(..)) / 4.0),
            0 => format!("{:#x}ul", self.rng.u64(..) >> (64 - of.bits)),
            _ => self.rng.i32(-2..12).to_string(),
        };
        format!("(({of})({}))", (0..of.lanes).map(|_| lane()).collect::<Vec<_>>().join(", "))
    }

    /// Any value as any type, through a swizzle or a broadcast.
    pub fn reshape(&mut self, value: &str, from: Type, to: Type) -> String {
        if from.lanes == 1 && to.lanes > 1 {
            return format!("(({to})({}))", to.element().convert(from, value));
        }
        if from.lanes == to.lanes && (from.lanes == 1 || self.chance(75)) {
            return to.convert(from, value);
        }
        let lanes: String = (0..to.lanes).map(|_| format!("{:x}", self.rng.usize(..from.lanes))).collect();
        to.convert(from.with_lanes(to.lanes), &format!("({value}).s{lanes}"))
    }

    fn operation(&mut self, of: Type, uniform: bool, depth: u32) -> String {
        let operand = |this: &mut Self, of| {
            let depth = this.rng.u32(..=depth);
            this.expression(of, uniform, depth)
        };
        match self.rng.u32(..12) {
            0 => {
                let from = self.any_type();
                let value = operand(self, from);
                return self.reshape(&value, from, of);
            }
            1 | 2 if of.lanes > 1 && of.lanes <= 4 => {
                let lanes: Vec<_> = (0..of.lanes).map(|_| self.expression(of.element(), uniform, 0)).collect();
                return format!("(({of})({}))", lanes.join(", "));
            }
            _ => {}
        }
        let (a, b) = (operand(self, of), operand(self, of));
        match self.rng.u32(..12) {
            0 => format!("(({of})({} ? {a} : {b}))", self.condition(uniform)),
            1 if of.lanes > 1 => format!("select({}, {b}, {a} < {})", operand(self, of), self.constant(of)),
            2 | 3 if of.is_float() => format!("{}({a}, {b})", self.pick(&["fmin", "fmax"])),
            _ if of.is_float() => format!("({a} {} {b})", self.pick(&["+", "-", "*"])),
            2 | 3 if self.has(Feature::Builtins) => {
                let functions = ["min", "max", "rotate", "mul_hi", "add_sat", "sub_sat", "hadd", "abs_diff"];
                // The last gives an unsigned type.
                let functions = &functions[..functions.len() - usize::from(of.class != Class::Unsigned)];
                let b = match self.rng.u32(..5) {
                    0 => format!("{}({b})", self.pick(&["popcount", "clz"])),
                    _ => b,
                };
                format!("{}({a}, {b})", self.pick(functions))
            }
            4 => self.division(of, &a, &b),
            5 => format!("(({of})({a} >> {}))", shift_count(of, &b)),
            _ => {
                let operator = self.pick(&["+", "+", "+", "-", "*", "*", "^", "^", "&", "|", "<<"]);
                let b = if operator == "<<" { shift_count(of, &b) } else { b };
                if of.lanes > 1 {
                    let unsigned = of.unsigned();
                    format!("as_{of}(as_{unsigned}({a}) {operator} as_{unsigned}({b}))")
                } else if of.class == Class::Unsigned && of.bits >= 32 {
                    format!("({a} {operator} {b})")
                } else {
                    let wide = Type { bits: of.bits.max(32), ..UINT };
                    format!("(({of})(({wide}){a} {operator} ({wide}){b}))")
                }
            }
        }
    }

    fn division(&mut self, of: Type, a: &str, b: &str) -> String {
        let operator = self.pick(&["/", "%"]);
        let quotient = match self.rng.u32(..4) {
            0 => format!("{a} {operator} ({of})({})", self.pick(&[2, 3, 7, 10, 16])),
            1 if of.bits >= 16 => format!("{a} {operator} ({of})(({})n)", of.element()),
            // The lanes that do not divide hold zero.
            2 if of.lanes == 1 => {
                let divisor = marks::strip(b).trim_end().to_owned();
                format!("({divisor} & 3) > 0 ? {a} {operator} ({divisor} & 3) : 5")
            }
            _ => format!("{a} {operator} (({b} & ({of})(63)) + ({of})(1))"),
        };
        format!("(({of})({quotient}))")
    }

    pub fn condition(&mut self, uniform: bool) -> String {
        let uniform = uniform || self.chance(15);
        let comparison = self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
        let text = match self.rng.u32(..13) {
            _ if !uniform && !self.scope.flags.is_empty() && self.chance(25) => {
                format!("{}{}", self.pick(&["", "!"]), self.pick(&self.scope.flags.clone()))
            }
            0 | 1 => format!("({} {} {})", self.condition(uniform), self.pick(&["&&", "||"]), self.condition(uniform)),
            2 | 3 if !uniform => format!("({} {} n)", self.id(), self.pick(&["<", "<", ">="])),
            4 if !uniform => format!("({} {comparison} {})", self.id(), self.rng.u32(..40)),
            // True or false in whole vectors.
            5 if !uniform => format!("(gid / {} % 2 == 0)", self.pick(&[4, 16, 64])),
            6 => format!("((int){} {comparison} (int){})", self.small_number(uniform), self.small_number(true)),
            7 | 8 => {
                let of = self.any_type();
                let (a, b) = (self.expression(of, uniform, 0), self.expression(of, uniform, 0));
                match (of.lanes, self.pick(&["any", "all"])) {
                    (1, _) => format!("({a} {comparison} {b})"),
                    // The oracle's vectors have a fourth lane.
                    (3, function) => format!("{function}(({a} {comparison} {b}).s0122)"),
                    (_, function) => format!("{function}({a} {comparison} {b})"),
                }
            }
            _ => format!("({} % {}u {comparison} 1u)", self.expression(UINT, uniform, 0), self.pick(&[3, 4, 16])),
        };
        marks::expression(INT, &text)
    }
}
