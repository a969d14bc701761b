//! Reads of memory, with the patterns of index that a vectorizer must tell apart.
//!
//! An input ends at an inaccessible page, so a guarded read that an idle lane carries out is a crash.

use super::{
    Feature, Generator,
    types::{Class, FLOAT, Type, UINT},
};
use crate::{
    launch::{KEY_LIMIT, MAX_ITEMS},
    memory::INPUT_LENGTH,
};

/// The elements after any index that are still within an input.
const WINDOW: usize = 64;
const _: () = assert!(MAX_ITEMS * (8 + 2) + KEY_LIMIT + WINDOW <= INPUT_LENGTH);

impl Generator<'_> {
    /// A varying number under [`MAX_ITEMS`].
    pub fn id(&mut self) -> &'static str {
        match (self.scope.in_helper, self.has_groups()) {
            (true, _) => "gid",
            (_, true) => self.pick(&["gid", "gid", "lid", "lid", "x", "y", "get_local_id(0)", "(size - 1 - lid)"]),
            _ => self.pick(&["gid", "gid", "gid", "x", "x", "y", "(items - 1 - gid)"]),
        }
    }

    /// A number from 0 to [`MAX_ITEMS`].
    pub fn small_number(&mut self, uniform: bool) -> String {
        let counters: Vec<_> = self.scope.counters.iter().filter(|it| it.uniform || !uniform).cloned().collect();
        match self.rng.u32(..8) {
            0..=2 if !counters.is_empty() => self.pick(&counters).name,
            0..=6 if !uniform => self.id().into(),
            3 | 4 if self.has_groups() => {
                let queries = ["get_group_id", "get_group_id", "get_local_size", "get_num_groups"];
                format!("(int){}({})", self.pick(&queries), self.pick(&[0, 0, 1]))
            }
            5 | 6 => self.pick(&["n", "stride"]).into(),
            _ => self.rng.u32(..20).to_string(),
        }
    }

    fn affine(&mut self, uniform: bool) -> String {
        let (base, shift) = (self.small_number(uniform), self.small_number(true));
        let scale = self.pick(&["", "", "", "", " * 2", " * 3", " * 4", " * 8", " * stride", " / 2", " / 3", " % 5"]);
        match self.rng.u32(..5) {
            0 => format!("{base}{scale}"),
            1 => format!("{base}{scale} + {}", self.small_number(uniform)),
            _ => format!("{base}{scale} + {shift}"),
        }
    }

    /// An index that is in range in every work-item.
    pub fn index(&mut self, uniform: bool) -> String {
        let affine = if uniform || self.chance(65) { self.affine(uniform) } else { self.id().into() };
        let step = self.rng.u32(1..20);
        let index = match self.rng.u32(..21) {
            0 => format!("min(max((int)({affine}) - {step}, 0), n - 1)"),
            1 => format!("({affine}) % n"),
            2 => format!("({affine}) & {}", self.pick(&[7, 31, 255])),
            3 => format!("({affine}) ^ {}", self.pick(&[1, 4, 16])),
            // These wrap around within a vector.
            4 => format!("(uchar)({affine} + 250)"),
            5 => format!("(char)({affine} + 120) + 128"),
            6 => format!("((uint)({affine}) + wrap) {}", self.pick(&["% n", ">> 19", "& 1023"])),
            7 | 8 => format!("{} % 1000u", self.expression(UINT, uniform, 0)),
            9 | 10 => format!("({affine}) ^ {}", self.key()),
            11 => format!("in_uint[{affine}] % {}u", self.pick(&[16, 1000, 4096])),
            12 => format!("({affine}) / n * 8 + ({affine}) % n"),
            // A stride from memory, as an array's descriptor has it.
            13 if !uniform => format!("{} * (in_uint[{}] % 3u)", self.id(), self.small_number(true)),
            _ => affine,
        };
        format!("({index})")
    }

    /// A number under [`KEY_LIMIT`] that is the same for all work-items, and no constant in the source.
    pub fn key(&mut self) -> String {
        match self.scope.counters.iter().rfind(|counter| counter.uniform).cloned() {
            Some(counter) if self.chance(50) => format!("(1 << {} % 7)", counter.name),
            _ => self.pick(&["key", "key", "key", "stride"]).into(),
        }
    }

    /// Several reads around one address, as of a record's fields or a filter's taps.
    pub fn window(&mut self) -> String {
        let index = if self.chance(50) { format!("(in_uint[{}] % 4000u)", self.id()) } else { self.index(false) };
        let (start, sign) = match self.rng.u32(..6) {
            0..3 if self.has(Feature::Svm) => (format!("in_uint_last - {WINDOW} - {index}"), ""),
            3 if self.has(Feature::Svm) => (format!("in_uint_middle + ((int){index} % 8000 - 4000)"), "-"),
            0 | 4 => (format!("in_uint + {WINDOW} + {index}"), "-"),
            1 => (format!("in_uint + {} - {index}", INPUT_LENGTH - WINDOW), ""),
            _ => (format!("in_uint + {index}"), ""),
        };
        let mut taps = Vec::new();
        for _ in 0..self.rng.u32(1..4) {
            let first = if taps.is_empty() { 0 } else { self.rng.usize(..WINDOW - 4) };
            taps.extend((first..first + self.rng.usize(1..5)).map(|at| format!("p[{sign}{at}] * {}u", at + 1)));
        }
        let target = self.target();
        let work = self.work(&target);
        self.guarded(&format!("global const uint *p = {start};\n{target} += {};\n{work}", taps.join(" + ")))
    }

    /// A read of a type close to `wanted`, and that type.
    pub fn load(&mut self, wanted: Type, uniform: bool) -> (String, Type) {
        if !self.scope.readable_tiles.is_empty() && self.chance(60) {
            let tile = self.pick(&self.scope.readable_tiles.clone()).name;
            return (format!("{tile}[{}]", self.neighbour(uniform)), UINT);
        }
        let of = match self.rng.u32(..6) {
            _ if self.scope.in_helper => UINT,
            _ if wanted.is_float() => FLOAT,
            0 if self.has(Feature::Narrow) => Type { bits: 8, ..UINT },
            1 if self.has(Feature::Narrow) => Type { class: Class::Signed, bits: 16, lanes: 1 },
            2 if self.has(Feature::Long) => Type { bits: 64, ..UINT },
            _ => UINT,
        };
        let input = format!("in_{of}");
        if wanted.lanes > 1 && self.chance(70) {
            let (vector, lanes) = (of.with_lanes(wanted.lanes), wanted.lanes);
            let number = format!("{}{}", self.small_number(uniform), if lanes == 16 { " / 2" } else { "" });
            let read = match self.rng.u32(..3) {
                0 => format!("vload{lanes}(0, {input} + {})", self.index(uniform)),
                1 => format!("vload{lanes}({number}, {input})"),
                _ => format!("((global const {vector} *){input})[{number}]"),
            };
            return (read, vector);
        }
        let (id, step) = (self.id(), self.rng.u32(1..20));
        let guarded = |condition: String, index: String| format!("({condition} ? {input}[{index}] : ({of})3)");
        let read = match if uniform { u32::MAX } else { self.rng.u32(..14) } {
            0 => guarded(format!("{id} < n"), format!("{INPUT_LENGTH} - n + {id}")),
            1 => guarded(format!("{id} >= {step}"), format!("{id} - {step}")),
            2 => guarded(format!("{id} >= -wrap"), format!("(uint){id} + wrap")),
            3 => guarded(format!("{id} < n"), format!("{INPUT_LENGTH} - 1 - (n - 1 - (int){id}) * {}", step % 4 + 1)),
            // No lane takes this one.
            4 => guarded(format!("{id} > n + {MAX_ITEMS}"), INPUT_LENGTH.to_string()),
            5 => format!("({} ? {input} + n : {input})[{id}]", self.condition(false)),
            6 | 7 if of == UINT && self.has(Feature::Svm) && !self.scope.in_helper => {
                format!("in_uint_last[-(int){}]", self.index(uniform))
            }
            _ => format!("{input}[{}]", self.index(uniform)),
        };
        (if of.bits < 32 { format!("(({of}){read})") } else { read }, of)
    }

    /// The number of a work-item in the group.
    pub fn neighbour(&mut self, uniform: bool) -> String {
        let step = self.rng.u32(1..20);
        match self.rng.u32(..9) {
            _ if uniform => format!("{} % size", self.small_number(true)),
            0 => "lid".into(),
            1 => "size - 1 - lid".into(),
            2 => format!("(lid + {}) % size", self.small_number(true)),
            3 => format!("(lid >= {step} ? lid - {step} : lid)"),
            4 => format!("min((int)lid + {step}, (int)size - 1)"),
            5 => format!("(lid ^ {step}) % size"),
            6 | 7 if self.launch.group_size().is_power_of_two() && !self.has(Feature::NonUniform) => {
                format!("lid ^ ({} & {})", self.key(), self.launch.group_size() - 1)
            }
            _ => format!("{} % (uint)size", self.expression(UINT, false, 0)),
        }
    }

    /// An element of a private array, and its type.
    pub fn array_element(&mut self) -> (String, Type) {
        let array = self.pick(&self.scope.arrays.clone());
        let (length, uniform) = (array.of.lanes, self.chance(50));
        let index = match self.rng.u32(..4) {
            0 => self.rng.usize(..length).to_string(),
            1 => format!("{} % {length}u", self.expression(UINT, uniform, 0)),
            _ => format!("{} % {length}", self.small_number(uniform)),
        };
        (format!("{}[{index}]", array.name), array.of.element())
    }
}
