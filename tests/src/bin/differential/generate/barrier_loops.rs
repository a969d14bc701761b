//! Loops with barriers, whose state is in shared memory and in flags that differ between work-items.
//!
//! A round has three phases, each ended by a barrier: one is private, one reads the tile, and one writes it. The shapes
//! differ in how the loop is spelled, where it is left, and what depends on the flag.

use super::{Feature, Generator, sharing::Word, statements::Flow, types::UINT};
use crate::{capabilities::Capability, marks};

/// How the group agrees that there is another round.
struct Agreement {
    setup: String,
    /// For the phase that reads, and for the work-items that change the tile.
    on_reading: String,
    on_change: String,
    /// The same in the whole group, from the end of a round to the next round's first barrier.
    condition: String,
}

impl Generator<'_> {
    pub fn barrier_loop(&mut self, flow: &Flow) -> Option<String> {
        let held = self.free_tile()?;
        let (tile, flag) = (held.name, self.name("changed"));
        // LLVM threads edges through the top of a loop only if no other variable is carried round it.
        let is_in_memory = self.chance(55);
        let target = if is_in_memory { "triples[gid * 3 + 1]".into() } else { self.target() };
        let [more] = self.group_words();
        let barrier = match more.space == held.space {
            true => held.space.barrier(),
            false => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into(),
        };
        let agreement = self.agreement(&more, &flag);
        let first = self.expression(UINT, false, 0);
        let first_flag =
            if self.chance(80) { self.pick(&["true", "true", "false"]).into() } else { self.condition(false) };
        let is_settled = self.chance(50);
        let setup = format!(
            "{barrier}\n{tile}[lid] = {first} % 6u;\n{}\n{}\nbool {flag} = {first_flag};\n",
            agreement.setup,
            if is_settled { &barrier } else { "" }
        );

        let (apart, together) = (flow.sealed(false), flow.sealed(true));
        let filler = |this: &mut Self, flow| if is_in_memory { String::new() } else { this.filler(flow) };
        let mut private = self.on_flag(&flag, &format!("{tile}[lid]"), &target);
        private += &self.holding(held, |this| filler(this, &together));
        let seen = self.name("seen");
        let reading = self.reading(held, |this| {
            let read = format!("{seen} = {tile}[{}];\n{}\n", this.neighbour(false), agreement.on_reading);
            read + &marks::statement(&format!("{target} = {target} * 5u + {seen};")) + &filler(this, &apart)
        });
        // Elements only fall, so the tile comes to rest within six rounds.
        let floor = self.pick(&["0", "(lid & 1)", "lid % 3"]);
        let writing = format!(
            "{flag} = {tile}[lid] > {floor};\nif ({flag}) {{\n\
             {tile}[lid] -= 1 + ({seen} & 1 && {tile}[lid] > 1);\n{}\n}}\n",
            agreement.on_change
        );
        let round = format!("{private}{barrier}\n{reading}{barrier}\n{writing}{barrier}\n");
        let tail = match self.rng.u32(..5) {
            0 => self.on_flag(&flag, &seen, &target),
            1 => marks::statement(&format!("if ({flag}) continue;\n{target} += 9;")),
            _ => String::new(),
        };

        let condition = &agreement.condition;
        let looped = match self.rng.u32(..9) {
            // Work-items reach the barriers in different rounds. OpenCL leaves that undefined, and Weft's CPU does not.
            5 if self.device.has(Capability::Cpu) => format!(
                "for (uint turn = gid;; turn++) {{\nif (turn % 3 == 1) continue;\n{round}if (!({condition})) break;\n}}"
            ),
            0 => format!("do {{\n{round}{tail}}} while ({condition});"),
            1 => format!("for (bool again = true; again; again = {condition}) {{\n{round}{tail}}}"),
            2 => format!("for (int turn = 0; turn <= stride; turn++) {{\n{round}if (!({condition})) break;\n{tail}}}"),
            3 => format!("for (;;) {{\n{round}if ({condition}) continue;\nbreak;\n}}"),
            4 if self.has(Feature::Goto) => {
                let label = self.name("again");
                format!("{label}: {{\n{round}}}\nif ({condition}) goto {label};")
            }
            _ => format!("for (;;) {{\n{round}if (!({condition})) break;\n{tail}}}"),
        };
        let after = marks::statement(&format!("{target} += {tile}[lid];"));
        Some(format!("{{\n{setup}uint {seen} = 0;\n{looped}\n{after}}}"))
    }

    /// Work that depends on a flag, or none. `own` is a value that the work-item may read.
    fn on_flag(&mut self, flag: &str, own: &str, target: &str) -> String {
        marks::statement(&match self.rng.u32(..8) {
            0 => return String::new(),
            1 => format!("if ({flag}) {target} += {own};"),
            2 => format!("if (!{flag}) quads[gid * 4] += {own};"),
            3 => format!("if ({flag}) quads[gid * 4] ^= {own};\nelse triples[gid * 3] += 3;"),
            4 => format!("for (; {flag}; {flag} = false) quads[gid * 4 + 1] += {own};"),
            _ => format!("if ({flag}) mirror[items - 1 - gid] {} {own};", self.pick(&["=", "+="])),
        })
    }

    fn agreement(&mut self, more: &Word, flag: &str) -> Agreement {
        let none = String::new;
        let (place, rounds) = (&more.place, self.pick(&["3", "stride + 2", "n % 4 + 1"]));
        match self.rng.u32(..8) {
            0 => {
                let left = self.name("left");
                let (setup, condition) = (format!("int {left} = {rounds};"), format!("--{left} > 0"));
                Agreement { setup, on_reading: none(), on_change: none(), condition }
            }
            1 if self.device.has(Capability::WorkGroupFunctions) => {
                let condition = format!("work_group_any({flag})");
                Agreement { setup: none(), on_reading: none(), on_change: none(), condition }
            }
            2..5 => Agreement {
                setup: format!("if (lid == 0) {place} = {rounds};"),
                on_reading: format!("if (lid == {}) {place} -= 1;", self.pick(&["0", "size - 1"])),
                on_change: none(),
                condition: place.clone(),
            },
            _ => Agreement {
                setup: none(),
                on_reading: format!("if (lid == 0) {place} = 0;"),
                on_change: format!("atomic_{}(&{place}, 1u);", self.pick(&["or", "add", "xchg"])),
                condition: place.clone(),
            },
        }
    }
}
