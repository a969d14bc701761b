//! A work-item's own loop over a stretch of memory, as programs for CPUs write it. Most of its parts let the
//! iterations run side by side, and a few must prevent that.

use super::{Feature, Generator};
use crate::{marks, memory::INPUT_LENGTH};

/// No counter reaches this.
const LONGEST: usize = 48;
/// The elements of `stretches` that a work-item owns.
const OWNED: usize = 16;

/// One thing that a loop does. Its step has the counter `j`, its bound `length` and the `element` that was read.
#[derive(Default)]
struct Part {
    before: String,
    step: String,
    after: String,
}

impl Generator<'_> {
    pub fn own_loop(&mut self) -> String {
        let (target, reader) = (self.target(), self.reader());
        let limit = self.pick(&[OWNED, LONGEST, LONGEST]);
        let length = match self.rng.u32(..6) {
            0 => self.pick(&[8, 13, OWNED, limit - 1, limit]).to_string(),
            1 => format!("in_uint[gid] % {limit}u"),
            2 => format!("n % {limit}"),
            _ => format!("{limit} - key % 5"),
        };
        let start = self.pick(&["gid * 8".into(), "gid".into(), "key".into(), format!("{INPUT_LENGTH} - length")]);
        let index = format!("{start} + j");
        let parts: Vec<Part> = match self.chance(25) {
            true => vec![self.many_sums(&target)],
            false => (0..self.rng.u32(1..4)).map(|_| self.part(&target, &index, limit)).collect(),
        };
        let before: String = parts.iter().map(|part| marks::statement(&part.before)).collect();
        let steps: String = parts.iter().map(|part| marks::statement(&part.step)).collect();
        let after: String = parts.iter().map(|part| marks::statement(&part.after)).collect();
        let (counting, element) = (self.counting(), reader.replace("{}", &index));
        format!(
            "{{\nint length = {length};\n{before}for ({counting}) {{\nuint element = {element};\n{steps}}}\n{after}}}"
        )
    }

    fn counting(&mut self) -> String {
        let of = self.pick(&["int", "int", "uint", "size_t", "long"]);
        match self.rng.u32(..12) {
            0 => format!("{of} j = stride; j < length; j += {}", self.rng.u32(2..5)),
            1 => format!("{of} j = 0; j != length; j++"),
            2 => "int j = 1; j <= length - 1; j++".into(),
            3 => format!("int j = length - 1; j >= 0; j -= {}", self.rng.u32(1..3)),
            _ => format!("{of} j = 0; j < length; j++"),
        }
    }

    fn part(&mut self, target: &str, index: &str, limit: usize) -> Part {
        let name = self.name("s");
        let summing = |step: String| Part {
            before: format!("uint {name} = {target};"),
            step,
            after: format!("{target} = {target} * 3u + {name};"),
        };
        match self.rng.u32(..20) {
            0..3 | 16 if self.has(Feature::Float) => self.float_sum(&name, target, index),
            3..8 => self.records_in_turn(&name, target),
            8..10 if limit == OWNED => Part { step: self.owned_store(), ..Part::default() },
            10 => Part {
                before: format!("uint {name} = 0; {} bits{name} = in_uint[gid];", self.pick(&["uint", "ulong"])),
                ..summing(format!("if (bits{name} & 1) {name} += element; bits{name} >>= {};", self.rng.u32(1..4)))
            },
            11 => summing(format!("{name} = element ^ j;")),
            12 => summing(format!("for (uint k = 0; k < element % 4u; k++) {name} += in_uint[k * 64 + j];")),
            // An idle lane would divide by zero.
            13 => summing(format!("{name} += element / (uint)(length - j);")),
            14 => {
                let attribute = self.inlining();
                let body = "for (uint k = x % 3u; k > 0; k--) x = x * 77u ^ k; return x;";
                self.definitions.push(format!("{attribute}uint mix{name}(uint x) {{ {body} }}"));
                summing(format!("{name} ^= mix{name}(element);"))
            }
            // Each iteration needs the one before.
            15 => summing(match self.rng.u32(..4) {
                0 => format!("{name} = {name} * 3u + element;"),
                1 => format!("if (element % 5u == 0) {name} = j;"),
                2 => format!("{name} += element; {name} ^= j;"),
                _ => format!("{name} += element; if (element % 23u == 1) break;"),
            }),
            _ => self.integer_sum(&name, target),
        }
    }

    /// A test that lets only some iterations do a step, or none.
    fn sometimes(&mut self) -> &'static str {
        self.pick(&["", "", "", "if (element % 3u != 0) ", "if (j > stride) ", "if (element == 7) "])
    }

    fn integer_sum(&mut self, name: &str, target: &str) -> Part {
        let of = self.pick(&["uint", "uint", "uint", "int", "ulong", "uchar", "ushort"]);
        let update = match self.rng.u32(..8) {
            0 | 1 => format!("{name} = {}({name}, ({of})element);", self.pick(&["min", "max"])),
            _ if of == "int" => format!("{name} += (int)(element % 1000u) - 500;"),
            2 => format!("{name} *= element | 1u;"),
            _ => format!("{name} {} element;", self.pick(&["+=", "+=", "-=", "^=", "|=", "&="])),
        };
        Part {
            before: format!("{of} {name} = ({of})({target} >> 2);"),
            step: format!("{}{update}", self.sometimes()),
            after: format!("{target} = {target} * 3u + (uint){name} + (uint)((ulong){name} >> 32);"),
        }
    }

    /// Its bits depend on the order, and it stays far from both ends of the floats' range.
    fn float_sum(&mut self, name: &str, target: &str, index: &str) -> Part {
        let term = format!("in_float[{index}] * 0.37f");
        let mut step = String::new();
        for _ in 0..self.rng.u32(1..4) {
            step += self.sometimes();
            step += &match self.rng.u32(..6) {
                0 => format!("{name} -= {term}; "),
                1 => format!("{name} *= 1.0f + {term} * 0.001f; "),
                2 => format!("{name} = {term} - {name}; "),
                _ => format!("{name} += {term}; "),
            };
        }
        Part {
            before: format!("float {name} = {};", self.pick(&["0.1f", "-0.0f", "0.0f"])),
            step,
            after: format!("{target} = {target} * 3u + as_uint({name});"),
        }
    }

    fn owned_store(&mut self) -> String {
        let place = |index: &str| format!("stretches[gid * {OWNED} + {index}]");
        match self.rng.u32(..6) {
            0 => format!("if (j > 0) {} += {} ^ element;", place("j"), place("j - 1")),
            1 => format!("{} += element;", place("j / 2")),
            2 => format!("{} ^= element;", place(&format!("{OWNED} - 1 - j"))),
            _ => format!("{}{} += element;", self.sometimes(), place("j")),
        }
    }

    /// A private array of records, of which each iteration changes one.
    fn records_in_turn(&mut self, name: &str, target: &str) -> Part {
        let second = self.pick(&["uint", "uint", "ushort", "ulong"]);
        let each = format!("for (int k = 0; k < {LONGEST} - stride / 8; k++)");
        let source = self.pick(&["j", "j", "j", "j / 2", "element % 8u"]);
        Part {
            before: format!(
                "struct {{ uint a; {second} b, c; }} {name}[{LONGEST}];\n\
                 {each} {{ {name}[k].a = {target} + k; {name}[k].b = k; {name}[k].c = key; }}"
            ),
            step: format!("{}{{ {name}[j].b += {name}[{source}].a; {name}[j].a ^= element; }}", self.sometimes()),
            after: format!("{each} {target} += ({name}[k].a ^ {name}[k].b) * (k + {name}[k].c);"),
        }
    }

    /// More sums than there are registers, as in a tile of a matrix product.
    fn many_sums(&mut self, target: &str) -> Part {
        let sums = 0..self.rng.u32(30..50);
        let shared = self.pick(&["", "", "", " t0 ^= t29;"]);
        let factor = self.pick(&["", " * 3u", " * 3u"]);
        let step = |sum| format!("t{sum} = t{sum}{factor} + in_uint[j * 64 + gid] * in_uint[j * 50 + {sum}];");
        Part {
            before: format!("uint {};", sums.clone().map(|sum| format!("t{sum} = 0")).collect::<Vec<_>>().join(", ")),
            step: sums.clone().map(step).collect::<String>() + shared,
            after: sums.map(|sum| format!("{target} = {target} * 3u + t{sum};")).collect(),
        }
    }
}
