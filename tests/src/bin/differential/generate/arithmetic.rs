//! Arithmetic as particular fields write it: on pixels, in hashes, through tables, and at the end of a search.

use super::{
    Generator,
    types::{INT, Type, UINT},
};
use crate::{capabilities::Capability, marks, memory::INPUT_LENGTH};

impl Generator<'_> {
    pub fn arithmetic(&mut self) -> String {
        let target = self.target();
        match self.rng.u32(..30) {
            24 | 25 => {
                let (lanes, offset) = self.pick(&[(2, 2), (4, 4), (4, 2)]);
                format!(
                    "{{\nuint at = (in_uint[gid] & 255) << 3;\nuint2 near = vload2(0, in_uint + (at + {offset}));\n\
                     uint{lanes} far = vload{lanes}(at, in_uint);\n{target} += near.x * 3 + near.y * 5 + far.x * 7 + far.y;\n}}"
                )
            }
            22 | 23 => self.smallest_few(&target),
            21 | 26 | 27 => format!(
                "{{\nuint at = {} & 7u;\nwhile (at < 24 && ((volatile global const uint *)in_uint)[at] % 5u) at++;\n{target} += at;\n}}",
                self.id()
            ),
            13 | 14 => self.buffer_table(&target),
            15 | 19 | 28 | 29 => {
                let long = Type { bits: 64, ..UINT };
                let (a, b) = (self.expression(long, false, 1), self.pick(&["in_ulong[gid]", "in_ulong[key]"]));
                format!("{target} += (uint)(mul_hi((ulong){a}, {b}) >> {});", self.pick(&[0, 17, 32]))
            }
            16 | 20 => format!("{{\nvolatile int own = {};\n{target} += in_uint[own + 3] * own;\n}}", self.id()),
            10 if self.rng.bool() => {
                let function = self.pick(&["ss_int", "su_int", "us_int", "uu_uint"]);
                let factor = self.expression(UINT, false, 1);
                format!("{target} += (uint)dot_4x8packed_{function}(in_uint[gid], {factor});")
            }
            10 | 11 | 18 => {
                let (channels, index) = (self.pick(&[4, 4, 8]), self.pick(&["gid", "in_uchar[gid]"]));
                let channel = |at| {
                    let field = self.pick(&["{}", "({} >> 4)", "(({} & 15) - 8)", "((char){} >> 3)", "({} > 99)"]);
                    let byte = format!("in_uchar[{index} * {channels} + {at}]");
                    format!("{} * {}u", field.replace("{}", &byte), 3 + 2 * at)
                };
                format!("{target} += {};", (0..channels).map(channel).collect::<Vec<_>>().join(" + "))
            }
            0..4 | 12 => {
                let start = self.pick(&["gid", "gid", "gid * 2", "gid * 4", "gid * 8"]);
                let value = self.pixel(start, 3);
                match self.rng.u32(..4) {
                    0 => format!("bytes[gid] = convert_uchar_sat({value});"),
                    1 => format!("shorts[gid] = {value};"),
                    2 => format!("bytes[gid] = {value} > {} ? 255 : 0;", self.pixel(start, 1)),
                    _ => format!("bytes[gid] = {value};"),
                }
            }
            4..7 => self.hash_rounds(&target),
            7 | 17 => {
                let spaces = if self.device.has(Capability::ProgramVariables) { 2 } else { 1 };
                let (name, space) = (self.name("table"), self.pick(&["constant", "global"][..spaces]));
                let (of, length) = (self.pick(&["uint", "uint", "uchar", "short"]), self.pick(&[4, 13, 16, 64, 256]));
                let values: Vec<_> = (0..length).map(|_| format!("({of}){}u", self.rng.u32(..))).collect();
                self.definitions.push(format!("{space} {of} {name}[{length}] = {{{}}};", values.join(", ")));
                format!("{target} += {name}[{} % {length}u];", self.expression(UINT, false, 0))
            }
            8 => {
                let of = Type { bits: self.pick(&[32, 64]), ..UINT };
                let (number, divisor) = (self.expression(of, false, 1), self.expression(of, false, 0));
                let divisor = self.pick(&[format!("({divisor} | 1)"), "n".into(), "(gid + 1)".into()]);
                format!("{target} += (uint)({number} {} {divisor}) + gid / n;", self.pick(&["/", "%"]))
            }
            // Few work-items find a match.
            _ => {
                let found = self.expression(UINT, false, 1);
                format!(
                    "if (in_uint[gid] == in_uint[key] && in_uint[gid + 1] == in_uint[key + 1]) \
                     quads[gid * 4] = in_uint[{found} % 1000u];"
                )
            }
        }
    }

    /// A look-up in a few elements of an input. The index's range may go past the input's end where no index does.
    fn buffer_table(&mut self, target: &str) -> String {
        let (reader, length) = (self.reader(), self.pick(&[8, 16, 32, 64]));
        let entry = format!("({} & {})", self.expression(UINT, false, 0), length - 1);
        let (start, condition) = match self.rng.u32(..4) {
            0 => (format!("{INPUT_LENGTH} - 5 - stride"), format!("{entry} < 5")),
            1 => ("key".into(), "true".into()),
            _ => ("0".into(), "true".into()),
        };
        let read = reader.replace("[{}]", &format!("[{start} + (size_t){entry}]"));
        format!("if ({condition}) {target} += {read};\n{}", self.work(target))
    }

    /// An `int` that comes from bytes and shorts. A level multiplies its range by at most 16, so none overflows.
    fn pixel(&mut self, start: &str, depth: u32) -> String {
        if depth == 0 {
            let index = format!("{start} + {}", self.rng.u32(..4));
            return match self.rng.u32(..8) {
                0 => format!("(int)in_short[{index}]"),
                1 => format!("(int)(char)in_uchar[{index}]"),
                2 => self.pick(&["key", "128", "3"]).into(),
                _ => format!("(int)in_uchar[{index}]"),
            };
        }
        let shallower = self.rng.u32(..depth);
        let (a, b) = (self.pixel(start, depth - 1), self.pixel(start, shallower));
        let text = match self.rng.u32(..10) {
            0 | 1 => format!("({a} * {} + {b})", self.rng.u32(2..16)),
            2 => format!("({a} + {b} >> {})", self.rng.u32(1..9)),
            3 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            4 => format!("(int)abs({a} - {b})"),
            5 => format!("({a} > {} ? {b} : 7)", self.rng.i32(-20..300)),
            6 => {
                let (of, unsigned) = self.pick(&[("uchar", "uchar"), ("char", "uchar"), ("short", "ushort")]);
                format!("(int)({unsigned})(max(({of}){a}, ({of}){b}) - min(({of}){a}, ({of}){b}))")
            }
            _ => format!("({a} {} {b})", self.pick(&["+", "+", "-", "&", "^"])),
        };
        marks::expression(INT, &text)
    }

    /// Insertions into a short sorted array, as in a search for the nearest neighbours.
    fn smallest_few(&mut self, target: &str) -> String {
        let (length, rounds) = (self.pick(&[3, 4, 8]), self.pick(&["12", "stride"]));
        let salt = self.expression(UINT, false, 0);
        format!(
            "{{\nuint least[{length}];\nfor (int k = 0; k < {length}; k++) least[k] = ~0u;\n\
             for (int j = 0; j < {rounds}; j++) {{\nuint found = in_uint[gid + j] ^ {salt};\n\
             if (found >= least[{length} - 1]) continue;\nint k = {length} - 1;\n\
             for (; k > 0 && least[k - 1] > found; k--) least[k] = least[k - 1];\nleast[k] = found;\n}}\n\
             for (int k = 0; k < {length}; k++) {target} = {target} * 31u + least[k];\n}}"
        )
    }

    fn hash_rounds(&mut self, target: &str) -> String {
        let mut names = ["a", "b", "c", "d"];
        let mut rounds = String::new();
        for _ in 0..self.rng.u32(2..10) {
            let [a, b, c, d] = names;
            let mixed = match self.rng.u32(..5) {
                0 => format!("({b} & {c} | {b} & {d} | {c} & {d})"),
                1 => format!("({b} & {c} | ~{b} & {d})"),
                2 => format!("({c} ^ ({b} | ~{d}))"),
                3 => format!("bitselect({b}, {c}, {d})"),
                _ => format!("({b} ^ {c} ^ {d})"),
            };
            let (constant, word, turn) = (self.rng.u32(..), self.rng.u32(..8), self.rng.u32(1..32));
            let round = format!("{a} = {b} + rotate({a} + {mixed} + {constant}u + in_uint[{word}], {turn}u);");
            rounds += &marks::statement(&round);
            names.rotate_right(1);
        }
        if self.chance(50) {
            rounds = format!("for (int j = 0; j < {}; j++) {{\n{rounds}}}\n", self.pick(&["4", "stride"]));
        }
        let first = self.expression(UINT, false, 0);
        format!("{{\nuint a = {first}, b = gid, c = {target}, d = ~b * 5u;\n{rounds}{target} = a ^ b ^ c ^ d;\n}}")
    }
}
