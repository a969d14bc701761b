//! Statements that a whole group carries out: barriers, local memory and sub-group functions.
//!
//! Each use of local memory starts with a barrier, so it is free of races whatever ran before it.

use crate::{
    generator::{Feature, Generator},
    statements::Flow,
    types::UINT,
};

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE);";

/// A function with barriers in it.
pub const PASS_ON: &str = "uint pass_on(local uint *tile, uint value, uint lid, uint size) {
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[lid] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return tile[(lid + 1) % size];
}";

impl Generator {
    pub fn collective(&mut self, flow: &Flow, may_nest: bool) -> String {
        let (target, value) = (self.target(), self.expression(UINT, false, 1));
        if self.has(Feature::SubGroups) && self.chance(60) {
            return self.sub_group(&target, &value);
        }
        let free = ["tile0", "tile1", "tile2"].into_iter().filter(|&tile| self.scope.tiles.iter().all(|it| it != tile));
        let free: Vec<_> = free.collect();
        if free.is_empty() {
            return BARRIER.into();
        }
        let tile = self.pick(&free);
        let fill = format!("{BARRIER}\n{tile}[lid] = {value};\n{BARRIER}\n");
        match self.rng.u32(..10) {
            0 => BARRIER.into(),
            1 => format!("{target} = pass_on({tile}, {value}, lid, size);"),
            2 => format!(
                "{fill}for (int step = 128; step > 0; step >>= 1) {{\n\
                 if (lid < step && lid + step < size) {tile}[lid] += {tile}[lid + step];\n{BARRIER}\n}}\n\
                 {target} ^= {tile}[0];"
            ),
            3 => format!(
                "{fill}for (uint step = 1; step < size; step *= 2) {{\n\
                 uint before = lid >= step ? {tile}[lid - step] : 0;\n{BARRIER}\n{tile}[lid] += before;\n{BARRIER}\n}}\n\
                 {target} ^= {tile}[lid];"
            ),
            4 => {
                let (leader, uniform) = (self.neighbour(true), self.scope.variables[0].name.clone());
                format!("{BARRIER}\nif (lid == {leader}) cell = {value};\n{BARRIER}\n{uniform} += cell;")
            }
            5 | 6 if self.has(Feature::Atomics) && flow.bins.is_none() => {
                let mut inner = flow.inside(true);
                let function = *inner.bins.insert(self.pick(&["add", "add", "xor", "max", "or"]));
                let (index, body) =
                    (self.expression(UINT, false, 0), if may_nest { self.block(&inner) } else { String::new() });
                format!(
                    "{BARRIER}\nfor (int i = lid; i < 8; i += size) bins[i] = 0;\n{BARRIER}\n\
                     atomic_{function}(&bins[{index} % 8u], {value});\n{body}{BARRIER}\n{target} += bins[lid % 8];"
                )
            }
            _ => {
                self.scope.tiles.push(tile.into());
                let read = format!("{target} += {tile}[{}];", self.neighbour(false));
                let body = if may_nest && self.chance(60) { self.block(&flow.inside(true)) } else { String::new() };
                self.scope.tiles.pop();
                format!("{fill}{read}\n{body}")
            }
        }
    }

    fn sub_group(&mut self, target: &str, value: &str) -> String {
        let operation = self.pick(&["add", "add", "min", "max"]);
        let result = match self.rng.u32(..9) {
            0 | 1 => format!("sub_group_reduce_{operation}({value})"),
            2 => format!("sub_group_scan_{}_{operation}({value})", self.pick(&["inclusive", "exclusive"])),
            3 => format!("sub_group_broadcast({value}, {} % get_sub_group_size())", self.expression(UINT, true, 0)),
            4 => format!("sub_group_shuffle({value}, {} % get_sub_group_size())", self.expression(UINT, false, 0)),
            5 => format!("sub_group_{}({}) != 0", self.pick(&["any", "all"]), self.condition(false)),
            6 => "get_sub_group_id() * 100 + get_sub_group_local_id() + get_num_sub_groups() * 10000".into(),
            choice => {
                let function = match choice {
                    7 => format!("sub_group_non_uniform_reduce_{operation}({value})"),
                    _ => format!("sub_group_ballot({value} & 1).x"),
                };
                return format!("if ({}) {target} += {function};", self.condition(false));
            }
        };
        format!("{target} += {result};")
    }
}
