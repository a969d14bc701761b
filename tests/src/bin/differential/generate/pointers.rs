//! Pointers whose origin is hard to see: made from integers, chosen, kept in memory, or passed in twice.

use super::{Feature, Generator, statements::Flow, types::UINT};
use crate::{capabilities::Capability, marks};

impl Generator<'_> {
    pub fn pointers(&mut self, flow: &Flow) -> String {
        let (target, value) = (self.target(), self.expression(UINT, false, 0));
        let lines = match self.rng.u32(..if flow.together { 20 } else { 12 }) {
            19 => return self.aligned_variable(),
            0..5 | 12.. => return self.private_room(flow),
            5 | 6 if flow.together => {
                let Some(tile) = self.free_tile() else { return self.private_room(flow) };
                let (space, barrier) = (tile.space.name(), tile.space.barrier());
                let own = self.through_integer(space, tile.name, "lid");
                let neighbour = format!("({})", self.neighbour(false));
                let other = self.through_integer(space, tile.name, &neighbour);
                return format!("{barrier}\n*{own} = {value};\n{barrier}\n{target} += *{other};");
            }
            5 => {
                let own = self.through_integer("global", "quads", "(gid * 4 + 1)");
                format!("quads[gid * 4 + 1] += 3;\n*{own} ^= {value};\n{target} += quads[gid * 4 + 1];")
            }
            6 | 7 => {
                let index = self.index(false);
                format!("{target} += *{};", self.through_integer("global const", "in_uint", &index))
            }
            8 => format!(
                "global const uint *table[3] = {{in_uint + n, in_uint, in_uint + gid}};\n\
                 {target} += table[{} % 3][{}];",
                self.small_number(false),
                self.id()
            ),
            9 => format!(
                "global const uint *p = in_uint + {}, *end = p + {} % 6;\n\
                 while (p < end) {target} = {target} * 3u + *p++;",
                self.index(false),
                self.small_number(false)
            ),
            _ if self.device.has(Capability::GenericPointers) => return self.generic(flow),
            _ => return self.private_room(flow),
        };
        self.guarded(&lines)
    }

    /// The address of an element, by way of an integer.
    fn through_integer(&mut self, space: &str, array: &str, index: &str) -> String {
        let address = match self.rng.u32(..4) {
            0 => format!("((uintptr_t)({array} + {index}) | gid % 4) & ~(uintptr_t)3"),
            1 => format!("((uintptr_t)({array} + {index}) + key) - key_"),
            _ => format!("(uintptr_t){array} + 4 * (uintptr_t){index}"),
        };
        format!("(({space} uint *)({address}))")
    }

    /// A part of a private array, at an address that went through an integer. What is read from it may cross a barrier.
    pub fn private_room(&mut self, flow: &Flow) -> String {
        let (room, kept) = (self.name("room"), self.name("kept"));
        let alignment = self.pick(&[8, 16, 64]);
        let start = match self.rng.u32(..7) {
            0 => format!("(private uint *)(((uintptr_t){room} + {alignment} - 1) & ~(uintptr_t)({alignment} - 1))"),
            1 | 3 => format!("(private uint *)((uintptr_t){room} / {alignment} * {alignment} + {alignment})"),
            2 | 4 => format!("(private uint *)(((uintptr_t){room} & -(uintptr_t){alignment}) + {alignment})"),
            _ => {
                let index = self.pick(&["stride", "(gid % 8)", "3"]);
                self.through_integer("private", &room, index)
            }
        };
        let (count, which) = (self.pick(&["stride + 1", "n % 8 + 1", "6"]), self.pick(&["n", "key", "key", "gid"]));
        let (value, target) = (self.expression(UINT, false, 0), self.target());
        let between = self.filler(&flow.inside(true));
        let barrier = if flow.together { marks::statement("barrier(CLK_LOCAL_MEM_FENCE);") } else { String::new() };
        let again = marks::statement(&format!("{target} ^= {room}_start[0];"));
        format!(
            "{{\nuint {room}[32];\nprivate uint *{room}_start = {start};\n\
             for (int j = 0; j < {count}; j++) {room}_start[j] = {value} + (uint)gid * j + (uint)gid;\n\
             uint {kept} = {room}_start[{which} % ({count})];\n{between}{barrier}{target} += {kept};\n{}}}",
            if self.chance(30) { &again } else { "" }
        )
    }

    /// A private array that asks for a large alignment, and lives across a barrier.
    fn aligned_variable(&mut self) -> String {
        let (alignment, target) = (self.pick(&[128, 256, 1024, 4096]), self.target());
        // The compiler would fold the remainder of an address that it can see.
        format!(
            "{{\nuint wide[8] __attribute__((aligned({alignment})));\nvolatile uintptr_t address = (uintptr_t)wide;\n\
             wide[key % 8] = gid;\nbarrier(CLK_LOCAL_MEM_FENCE);\n\
             {target} += wide[key_ % 8] + (uint)(address % {alignment});\n}}"
        )
    }

    /// One pointer to words in different spaces.
    fn generic(&mut self, flow: &Flow) -> String {
        let (target, value) = (self.target(), self.expression(UINT, false, 0));
        let tile = self.free_tile().filter(|_| flow.together);
        let (setup, third) = match tile {
            Some(tile) => {
                (format!("{}\n{}[lid] = 5;\n", tile.space.barrier(), tile.name), format!("{}[lid]", tile.name))
            }
            None => (String::new(), "triples[gid * 3]".into()),
        };
        let (name, attribute) = (self.name("bump"), self.inlining());
        self.definitions.push(format!("{attribute}uint {name}(uint *p, uint by) {{\nreturn *p += by;\n}}"));
        let (first, second) = (self.condition(false), self.condition(false));
        format!(
            "{{\n{setup}uint own = 3;\n\
             uint *p = {first} ? (uint *)&own : {second} ? (uint *)&quads[gid * 4] : (uint *)&{third};\n\
             {target} ^= {name}(p, {value});\n{target} += own + {third};\n}}"
        )
    }

    /// Accesses to one word by several ways, none of which may pass another.
    pub fn aliases(&mut self) -> String {
        let (target, value) = (self.target(), self.expression(UINT, false, 0));
        let is_system = self.device.has(Capability::SystemSvm);
        let (first, second) = match self.rng.u32(..8) {
            0..3 if is_system => ("mirror[items - 1 - gid]", "((global uint *)mirror_address)[items - 1 - gid]"),
            3 if is_system => ("mirror[items - 1 - gid]", "*(global uint *)(mirror_address + 4 * (items - 1 - gid))"),
            4 | 5 if is_system && self.has(Feature::Svm) => ("mirror[items - 1 - gid]", "mirror_last[-(int)gid]"),
            6 => {
                let slot = self.rng.u32(..4);
                return self.guarded(&format!(
                    "{target} ^= quads_again[gid * 4 + {slot}];\nquads[gid * 4 + {slot}] = {value};\n\
                     {target} += quads_again[gid * 4 + {slot}] * 3u;"
                ));
            }
            _ => ("mirror[items - 1 - gid]", "mirror_again[items - 1 - gid]"),
        };
        let (first, second) = if self.chance(70) { (first, second) } else { (second, first) };
        let lines = match self.rng.u32(..4) {
            0 => format!("{target} ^= {first};\n{second} = {value};\n{target} += {first} * 3u;"),
            1 => format!("for (int j = 0; j <= stride; j++) {{\n{second} += j;\n{target} += {first};\n}}"),
            _ => format!("{first} = {value};\n{second} += 2;\n{target} += {first};"),
        };
        self.guarded(&lines)
    }
}
