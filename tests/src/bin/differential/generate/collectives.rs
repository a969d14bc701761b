//! Statements that a whole group carries out: barriers, shared tiles, and work-group and sub-group functions.
//!
//! Each use of a tile starts with a barrier, so it is free of races whatever ran before it.

use super::{
    Feature, Generator,
    sharing::Space,
    statements::Flow,
    types::{Class, INT, Type, UINT},
};
use crate::{capabilities::Capability, oracle::LANES_MEET};

impl Generator<'_> {
    pub fn collective(&mut self, flow: &Flow) -> String {
        let (target, value) = (self.target(), self.expression(UINT, false, 1));
        let Some(held) = self.free_tile() else { return Space::Local.barrier() };
        let (tile, barrier) = (held.name, held.space.barrier());
        let fill = format!("{barrier}\n{tile}[lid] = {value};\n{barrier}\n");
        match self.rng.u32(..14) {
            0 => barrier,
            9 | 10 if self.has(Feature::Atomics) => self.snapshot(flow),
            8 if self.has(Feature::Arrays) || self.has(Feature::Pointers) => self.private_room(flow),
            1 => {
                let (name, attribute, space) = (self.name("pass_on"), self.inlining(), held.space.name());
                self.definitions.push(format!(
                    "{attribute}uint {name}({space} uint *tile, uint value, uint lid, uint size) {{\n\
                     {barrier}\ntile[lid] = value;\n{barrier}\nreturn tile[(lid + 1) % size];\n}}"
                ));
                format!("{target} = {name}({tile}, {value}, lid, size);")
            }
            2 => format!(
                "{fill}for (int step = {}; step > 0; step >>= 1) {{\n\
                 if (lid < step && lid + step < size) {tile}[lid] += {tile}[lid + step];\n{barrier}\n}}\n\
                 {target} ^= {tile}[0];",
                self.launch.group_size().next_power_of_two() / 2
            ),
            3 => format!(
                "{fill}for (uint step = 1; step < size; step *= 2) {{\n\
                 uint before = lid >= step ? {tile}[lid - step] : 0;\n{barrier}\n\
                 {tile}[lid] += before;\n{barrier}\n}}\n{target} ^= {tile}[lid];"
            ),
            4 => {
                let [cell] = self.group_words();
                let (barrier, cell) = (cell.space.barrier(), cell.place);
                let (leader, uniform) = (self.neighbour(true), self.scope.variables[0].name.clone());
                format!("{barrier}\nif (lid == {leader}) {cell} = {value};\n{barrier}\n{uniform} += {cell};")
            }
            5 if self.device.has(Capability::WorkGroupFunctions) => self.work_group_function(),
            // Barriers in a row, each under a condition of its own.
            6 | 7 => {
                let round = |_| format!("if ({}) {barrier}\n{target} = {target} * 3u + 1u;\n", self.condition(true));
                (0..5).map(round).collect()
            }
            _ => {
                let reads = self.reading(held, |this| {
                    format!("{target} += {tile}[{}];\n{}", this.neighbour(false), this.filler(&flow.inside(true)))
                });
                fill + &reads
            }
        }
    }

    /// A function of the sub-group or the group, if the kernel may have one.
    pub fn group_function(&mut self) -> String {
        match self.has(Feature::SubGroups) && self.chance(70) {
            true => self.sub_group(),
            false if self.device.has(Capability::WorkGroupFunctions) => self.work_group_function(),
            false => Space::Local.barrier(),
        }
    }

    /// A reduction or a scan, as a `uint`.
    fn combination(&mut self, prefix: &str) -> String {
        let operation = self.pick(&["add", "add", "min", "max"]);
        let kind = self.pick(&["reduce", "reduce", "scan_inclusive", "scan_exclusive"]);
        let class = if operation == "add" { Class::Unsigned } else { self.pick(&[Class::Signed, Class::Unsigned]) };
        let of = Type { class, bits: if self.has(Feature::Long) { self.pick(&[32, 64]) } else { 32 }, ..INT };
        let call = format!("{prefix}_{kind}_{operation}({})", self.expression(of, false, 1));
        if of.bits == 64 { format!("(uint)({call} >> 16)") } else { format!("(uint){call}") }
    }

    fn work_group_function(&mut self) -> String {
        let result = match self.rng.u32(..6) {
            0 => format!("work_group_{}({}) != 0", self.pick(&["any", "all"]), self.condition(false)),
            1 if self.launch.range.global.len() == 1 => {
                format!("work_group_broadcast({}, {})", self.expression(UINT, false, 1), self.neighbour(true))
            }
            _ => self.combination("work_group"),
        };
        format!("{} += {result};", self.target())
    }

    fn has_whole_sub_groups(&self) -> bool {
        self.launch.group_size().is_multiple_of(self.launch.sub_group) && !self.has(Feature::NonUniform)
    }

    /// Reads eight lanes of one value in turn, at times with a barrier between.
    fn known_lanes(&mut self, target: &str, value: &str) -> String {
        let name = self.name("held");
        let add = |lane| {
            let barrier =
                if self.has_whole_sub_groups() && self.chance(8) { Space::Local.barrier() } else { String::new() };
            format!("{barrier}\n{target} = {target} * 3u + ({name} ^ sub_group_shuffle({name}, {lane}));")
        };
        let reads: String = (0..8).map(add).collect();
        format!("if (get_sub_group_size() >= 8) {{\nuint {name} = {value} + lid * lid;{reads}\n}}")
    }

    /// From a lane that is known, the same in the group or the sub-group, or each work-item's own choice.
    fn shuffle(&mut self, target: &str, value: &str) -> String {
        let lane = match self.rng.u32(..5) {
            0 => format!("{} % get_sub_group_size()", self.expression(UINT, true, 0)),
            1 => "get_sub_group_id() % get_sub_group_size()".into(),
            2 => format!("{} % get_sub_group_size()", self.expression(UINT, false, 0)),
            _ => self.rng.usize(..if self.has_whole_sub_groups() { self.launch.sub_group } else { 1 }).to_string(),
        };
        let around = self.pick(&[
            "",
            "",
            "if (get_sub_group_id() % 2) ",
            "for (uint left = get_sub_group_id() % 3; left > 0; left--) ",
        ]);
        format!("{around}{target} += sub_group_shuffle({value}, {lane}) + get_sub_group_local_id();")
    }

    pub fn sub_group(&mut self) -> String {
        let (target, value) = (self.target(), self.expression(UINT, false, 1));
        if self.launch.sub_group >= 8 && self.chance(25) {
            return self.known_lanes(&target, &value);
        }
        if self.only_shuffles {
            return if self.chance(85) {
                self.shuffle(&target, &value)
            } else {
                self.sub_group_exchange(&target, &value)
            };
        }
        let result = match self.rng.u32(..13) {
            0..3 => self.combination("sub_group"),
            3 => format!("sub_group_broadcast({value}, {} % get_sub_group_size())", self.expression(UINT, true, 0)),
            4 => format!("sub_group_shuffle({value}, {} % get_sub_group_size())", self.expression(UINT, false, 0)),
            5 => format!("sub_group_{}({}) != 0", self.pick(&["any", "all"]), self.condition(false)),
            6 => "get_sub_group_id() * 100 + get_sub_group_local_id() + get_num_sub_groups() * 10000".into(),
            7 => return self.sub_group_exchange(&target, &value),
            // A branch that whole sub-groups take.
            8 => return format!("if (get_sub_group_id() % 2) {target} += {};", self.combination("sub_group")),
            // Lanes reach it in different rounds. OpenCL leaves that undefined, and Weft's CPU does not.
            12 if self.device.has(Capability::Cpu) => {
                return format!(
                    "for (uint turn = gid, left = stride + 1; left > 0; turn++) {{\nif (turn % 3 == 1) continue;\n\
                     {target} += {};\nleft--;\n}}",
                    self.combination("sub_group")
                );
            }
            choice => {
                let function = match choice {
                    9 => format!("sub_group_ballot({value} & 1).x"),
                    _ => self.combination("sub_group_non_uniform"),
                };
                return format!("if ({}) {target} += {function};\n{LANES_MEET}", self.condition(false));
            }
        };
        format!("{target} += {result};")
    }

    /// A sub-group's work-items use local memory with no barrier of the whole group.
    fn sub_group_exchange(&mut self, target: &str, value: &str) -> String {
        let (pairs, barrier) = (self.name("pairs"), "sub_group_barrier(CLK_LOCAL_MEM_FENCE);");
        self.locals.push(format!("local uint {pairs}[{}];", 2 * self.launch.group_size()));
        format!(
            "{barrier}\n{pairs}[2 * lid] = 1;\n{pairs}[2 * lid + 1] = {value};\n\
             for (int j = 0; j <= stride; j++) {pairs}[2 * lid + j % 2] += {pairs}[2 * lid + (j + 1) % 2];\n{barrier}\n\
             {target} += {pairs}[2 * (lid - get_sub_group_local_id() + (lid + 1) % get_sub_group_size())];"
        )
    }
}
