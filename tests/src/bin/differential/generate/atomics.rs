//! Atomic operations, with checks of their results that hold in any order of the work-items.
//!
//! Most add `hash(new) - hash(old)` to a sum. If every operation got the value that the one before it left, the terms
//! cancel, and the sum depends only on the first and the last value.

use super::{
    Generator,
    sharing::{Word, reset},
    statements::Flow,
    types::{Type, UINT},
};
use crate::{capabilities::Capability, marks};

pub fn hash(value: &str) -> String {
    format!("((uint)({value}) * (uint)({value}) * 0x9e3779b1u ^ (uint)(({value}) >> 3))")
}

/// Each function, the type that it works on, and what it leaves.
const OPERATIONS: [(&str, &str, &str); 10] = [
    ("add", "uint", "old + amount"),
    ("add", "uint", "old + amount"),
    ("add", "uint", "old + amount"),
    ("sub", "uint", "old - amount"),
    ("xor", "uint", "old ^ amount"),
    ("or", "uint", "old | amount"),
    ("and", "uint", "old & amount"),
    ("max", "uint", "max(old, amount)"),
    ("max", "int", "max(old, amount)"),
    ("min", "int", "min(old, amount)"),
];

impl Generator<'_> {
    pub fn atomic(&mut self, flow: &Flow) -> String {
        match self.rng.u32(..if flow.together { 21 } else { 7 }) {
            0 | 1 => {
                let (word, (function, of, _)) = (self.some_counter(), self.pick(&OPERATIONS));
                format!("atomic_{function}({}, ({of}){});", word.address(of), self.amount())
            }
            2 if self.device.has(Capability::LongAtomics) => self.long_update(),
            2..4 => {
                let (word, sum) = (self.some_counter(), self.counter());
                self.update(&word, &sum)
            }
            4..8 => self.retry(flow),
            8 | 9 => {
                let [word, sum] = self.group_words();
                let (first, update) = (self.expression(UINT, true, 0), self.update(&word, &sum));
                let (setup, barrier) = (reset(&[(&word, &first), (&sum, "0")]), word.space.barrier());
                format!("{setup}{update}\n{barrier}\n{} += {} * 3u + {};", self.target(), word.place, sum.place)
            }
            10 => self.histogram(flow),
            11 => self.compaction(),
            12..15 => self.share_out(),
            _ => self.snapshot(flow),
        }
    }

    fn amount(&mut self) -> String {
        let uniform = self.chance(30);
        if self.chance(20) { "1u".into() } else { self.expression(UINT, uniform, 0) }
    }

    /// One new counter, or one of several.
    fn some_counter(&mut self) -> Word {
        if self.chance(40) {
            return self.counter();
        }
        let (first, uniform) = (self.reserve_counters(3), self.chance(30));
        let place = format!("counters[{first} + {} % 4u]", self.expression(UINT, uniform, 0));
        Word { place, ..self.counter() }
    }

    fn update(&mut self, word: &Word, sum: &Word) -> String {
        let (function, of, new) = self.pick(&OPERATIONS);
        let call = match self.rng.u32(..3) {
            0 if word.is_groups_own || self.device.has(Capability::OrderedAtomics) => {
                let (address, scope) = (word.address(&format!("atomic_{of}")), word.scope());
                format!("atomic_fetch_{function}_explicit({address}, amount, memory_order_relaxed, {scope})")
            }
            _ => format!("atomic_{function}({}, amount)", word.address(of)),
        };
        let (amount, after, before) = (self.amount(), hash("next"), hash("old"));
        self.guarded(&format!(
            "{of} amount = {amount};\n{of} old = {call};\n{of} next = {new};\natomic_add(&{}, {after} - {before});",
            sum.place
        ))
    }

    fn long_update(&mut self) -> String {
        let (function, _, new) = self.pick(&OPERATIONS[..8]);
        let (at, amount) = (self.reserve_counters(2), self.expression(Type { bits: 64, ..UINT }, false, 0));
        self.guarded(&format!(
            "ulong amount = {amount};\nulong old = atom_{function}(&long_counters[{at}], amount);\n\
             ulong next = {new};\n\
             atom_add(&long_counters[{at} + 1], next * next - old * old);"
        ))
    }

    /// A loop around a compare-and-swap. Work-items leave it at different times, and then call a function together.
    fn retry(&mut self, flow: &Flow) -> String {
        let (word, sum, amount) = (self.some_counter(), self.counter(), self.amount());
        // Sums of small whole numbers are exact in any order.
        let float_sum = "as_uint(as_float(old) + (float)(amount & 3u))";
        let new = self.pick(&["old + amount", float_sum, float_sum, float_sum, "max(old, amount)", "old ^ amount"]);
        let attempts = match self.rng.u32(..6) {
            0 if self.device.has(Capability::OrderedAtomics) => format!(
                "uint old = 0;\nwhile (!atomic_compare_exchange_{}_explicit((volatile global atomic_uint *)at, \
                 &old, {new}, \
                 memory_order_relaxed, memory_order_relaxed, memory_scope_device)) {{}}",
                self.pick(&["weak", "strong"])
            ),
            1 => format!("uint old;\ndo old = atomic_add(at, 0u);\nwhile (atomic_cmpxchg(at, old, {new}) != old);"),
            2 => format!(
                "uint old = 0;\nfor (;;) {{\nuint found = atomic_cmpxchg(at, old, {new});\n\
                 if (found == old) break;\nold = found;\n}}"
            ),
            _ => {
                let attempt = format!("old = found;\nfound = atomic_cmpxchg(at, old, {new});\n");
                let unrolled = format!("{attempt}if (found == old) goto done;\n").repeat(self.rng.usize(..4));
                format!("uint old, found = *at;\n{unrolled}do {{\n{attempt}}} while (found != old);\ndone:;")
            }
        };
        let (name, attribute) = (self.name("retry"), self.inlining());
        self.definitions.push(format!(
            "{attribute}uint {name}(volatile global uint *at, uint amount) {{\n{attempts}\nuint next = {new};\n\
             return {} - {};\n}}",
            hash("next"),
            hash("old")
        ));
        let call = format!("{name}(&{}, {amount})", word.place);
        let call = if self.chance(50) { format!("atomic_add(&{}, {call});", sum.place) } else { call + ";" };
        let after = if flow.together { marks::statement(&self.group_function()) } else { String::new() };
        format!("{}\n{after}", self.guarded(&call))
    }

    fn histogram(&mut self, flow: &Flow) -> String {
        let (bins, barrier) = (self.name("bins"), "barrier(CLK_LOCAL_MEM_FENCE);");
        self.locals.push(format!("local uint {bins}[8];"));
        let function = self.pick(&["add", "add", "xor", "max", "or"]);
        let (index, amount) = (self.expression(UINT, false, 0), self.amount());
        let count = self.guarded(&format!("atomic_{function}(&{bins}[{index} % 8u], {amount});"));
        let between = self.filler(&flow.inside(true));
        format!(
            "{barrier}\nfor (int i = lid; i < 8; i += size) {bins}[i] = 0;\n{barrier}\n{count}\n{between}{barrier}\n\
             {} += {bins}[lid % 8];",
            self.target()
        )
    }

    /// Some work-items append to a list, whose sum is the same in any order.
    fn compaction(&mut self) -> String {
        let (list, [length]) = (self.name("list"), self.group_words());
        self.locals.push(format!("local uint {list}[{}];", self.launch.group_size()));
        let barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";
        let (length, value, target) = (length.place, self.expression(UINT, false, 0), self.target());
        let append = self.guarded(&format!("{list}[atomic_inc(&{length})] = {value};"));
        format!(
            "{barrier}\nif (lid == 0) {length} = 0;\n{barrier}\n{append}\n{barrier}\n\
             if (lid == 0) for (uint j = 0; j < {length}; j++) {target} += {};",
            hash(&format!("{list}[j]"))
        )
    }

    /// Work-items count their rounds of a loop that ends on an atomic. Together they made as many as it shows.
    fn share_out(&mut self) -> String {
        let ([word, sum], rounds) = (self.group_words(), self.name("rounds"));
        let (clear, barrier) = (reset(&[(&word, "0"), (&sum, "0")]), word.space.barrier());
        let (load, limit, target) = (self.atomic_load(&word), self.pick(&["100", "size * 3", "key"]), self.target());
        let (word, sum) = (word.place, sum.place);
        format!(
            "{{\n{clear}uint {rounds} = 0;\nfor (; {load} < {limit}; {rounds}++) atomic_inc(&{word});\n{barrier}\n\
             atomic_add(&{sum}, {rounds});\n{barrier}\n{target} += {sum} - {word};\n{clear}}}"
        )
    }

    /// Each work-item reads a word that others change, and must still have that value after a barrier.
    pub fn snapshot(&mut self, flow: &Flow) -> String {
        let (word, setup) = if self.chance(50) {
            (self.counter(), String::new())
        } else {
            let [word] = self.group_words();
            let setup = reset(&[(&word, "0")]);
            (word, setup)
        };
        let (seen, balance) = (self.name("seen"), self.counter().place);
        let read = match self.rng.u32(..6) {
            0 => format!("atomic_add(&{}, 0u)", word.place),
            1 => format!("*{}", word.address("uint")),
            _ => self.atomic_load(&word),
        };
        let kept = self.pick(&["", "", " * 3u + 1u", " % 7u > 2u"]);
        let between = self.filler(&flow.sealed(true));
        let meeting = if self.chance(20) { self.group_function() } else { word.space.barrier() };
        format!(
            "{{\n{setup}uint {seen} = {read}{kept};\natomic_add(&{balance}, {seen});\natomic_inc(&{});\n\
             {between}{meeting}\natomic_sub(&{balance}, {seen});\n}}",
            word.place
        )
    }
}
