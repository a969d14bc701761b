//! The frame of a generated kernel: its launch, its ids, its variables and its helper functions.
//!
//! Results are defined by construction. Signed arithmetic is done in unsigned types unless its range is known, floats
//! stay finite and exactly rounded, every loop is bounded, and a work-item writes only what it owns.

use std::mem;

use fastrand::Rng;
use weft_tests::Range;

use crate::{
    case::{self, Launch, MAX_GROUP, MAX_ITEMS},
    collectives::PASS_ON,
    marks,
    statements::Flow,
    types::{Class, Type, UINT},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Feature {
    /// Local ids, local memory and barriers
    Groups,
    SubGroups,
    NonUniform,
    Atomics,
    Vectors,
    /// 8 and 16 bits
    Narrow,
    Long,
    Float,
    Double,
    /// Integer built-ins
    Builtins,
    Arrays,
    Calls,
    Goto,
}

/// Each feature, with the share of the kernels that have it, in percent.
const FEATURES: [(Feature, u32); 13] = [
    (Feature::Groups, 55),
    (Feature::SubGroups, 20),
    (Feature::NonUniform, 15),
    (Feature::Atomics, 30),
    (Feature::Vectors, 40),
    (Feature::Narrow, 50),
    (Feature::Long, 40),
    (Feature::Float, 40),
    (Feature::Double, 30),
    (Feature::Builtins, 30),
    (Feature::Arrays, 40),
    (Feature::Calls, 25),
    (Feature::Goto, 25),
];

const GROUPS: [&[usize]; 26] = [
    &[1],
    &[2],
    &[3],
    &[7],
    &[8],
    &[16],
    &[17],
    &[31],
    &[32],
    &[33],
    &[64],
    &[65],
    &[100],
    &[128],
    &[256],
    &[4, 4],
    &[8, 8],
    &[16, 4],
    &[16, 16],
    &[3, 5],
    &[1, 7],
    &[32, 2],
    &[20, 3],
    &[4, 2, 3],
    &[8, 4, 2],
    &[5, 1, 3],
];

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub of: Type,
    /// It has one value in a whole group.
    pub uniform: bool,
}

/// What the code that is being written can name.
#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    /// Of enclosing loops: from 0 to 16, and never assigned.
    pub counters: Vec<Variable>,
    /// Private arrays, each with its length as a variable's lanes.
    pub arrays: Vec<Variable>,
    /// Local arrays with an element for each work-item, which nobody writes before the next barrier.
    pub tiles: Vec<String>,
    /// A helper has only `in_uint`, `gid` and the numbers.
    pub in_helper: bool,
}

pub struct Generator {
    pub rng: Rng,
    features: Vec<Feature>,
    sub_group_size: Option<u32>,
    pub launch: Launch,
    pub scope: Scope,
    pub helpers: usize,
    /// Statements still to be written.
    pub budget: usize,
    names: usize,
}

/// The kernel of a seed, with its marks.
pub fn generate(seed: u64, without: &[Feature], sub_group_size: Option<u32>) -> String {
    let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let drawn = FEATURES.into_iter().filter(|&(_, share)| rng.u32(..100) < share);
    let features: Vec<_> = drawn.map(|(feature, _)| feature).filter(|feature| !without.contains(feature)).collect();
    let launch = draw_launch(&mut rng, &features);
    let scope = Scope::default();
    Generator { rng, features, sub_group_size, launch, scope, helpers: 0, budget: 0, names: 0 }.program()
}

fn draw_launch(rng: &mut Rng, features: &[Feature]) -> Launch {
    let group = GROUPS[rng.usize(..GROUPS.len())];
    let mut room = MAX_ITEMS / group.iter().product::<usize>();
    let mut global = Vec::new();
    for &size in group {
        let count = rng.usize(1..=room.min(if group.len() == 1 { 512 / size + 2 } else { 8 }));
        room /= count;
        global.push(count * size - if features.contains(&Feature::NonUniform) { rng.usize(..size) } else { 0 });
    }
    let offset = (rng.u32(..5) == 0).then(|| group.iter().map(|_| rng.usize(..40)).collect());
    let is_left_open = !features.contains(&Feature::Groups) && rng.bool();
    let items: usize = global.iter().product();
    let n = if rng.bool() { items - rng.usize(..items.min(5)) } else { rng.usize(1..=items) };
    let range = Range { global, group: (!is_left_open).then(|| group.to_vec()), offset };
    Launch { range, n, stride: [0, 1, 1, 2, 3, 7][rng.usize(..6)], shortfall: rng.usize(1..40) }
}

impl Generator {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether the code that is being written may look at its group.
    pub fn has_groups(&self) -> bool {
        self.has(Feature::Groups) && !self.scope.in_helper
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn any_type(&mut self) -> Type {
        let class = self.pick(&[Class::Signed, Class::Unsigned]);
        let lanes =
            if self.has(Feature::Vectors) && self.chance(35) { self.pick(&[2, 2, 3, 4, 4, 4, 8, 16]) } else { 1 };
        let (class, bits) = match self.rng.u32(..10) {
            0 | 1 if self.has(Feature::Narrow) => (class, self.pick(&[8, 16])),
            2 | 3 if self.has(Feature::Long) => (class, 64),
            4 if self.has(Feature::Float) && self.has(Feature::Double) => (Class::Float, 64),
            4..=6 if self.has(Feature::Float) => (Class::Float, 32),
            _ => (class, 32),
        };
        Type { class, bits, lanes }
    }

    fn program(mut self) -> String {
        let mut text = format!("{}\n#pragma OPENCL FP_CONTRACT OFF\n", self.launch);
        if self.has(Feature::Calls) {
            (0..self.rng.u32(1..3)).for_each(|_| text += &self.helper());
        }
        let (head, mut text) = (text, self.attributes());
        text += &format!("kernel void generated({}) {{\n{}", case::parameters(), self.ids());
        text += &self.declarations();
        self.budget = self.rng.usize(3..18);
        let last_statements = if self.has(Feature::Groups) { self.rng.usize(..3) } else { self.budget };
        while self.budget > last_statements {
            text += &self.statement(&Flow::together());
        }
        while self.budget > 0 {
            text += &self.statement(&Flow::apart());
        }
        let pass_on = if text.contains("pass_on") { marks::statement(PASS_ON) } else { String::new() };
        format!("{head}{pass_on}{text}{}rows[gid] = sum;\n}}\n", self.checksum())
    }

    fn attributes(&mut self) -> String {
        let mut text = String::new();
        if let Some(group) = self.launch.range.group.clone().filter(|_| !self.has(Feature::NonUniform))
            && self.chance(15)
        {
            let [x, y, z] = [0, 1, 2].map(|axis| group.get(axis).copied().unwrap_or(1));
            text += &marks::statement(&format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
        }
        if self.has(Feature::Groups) && self.has(Feature::SubGroups) {
            let required = |size| format!("__attribute__((intel_reqd_sub_group_size({size})))");
            let drawn = self.chance(60).then(|| marks::statement(&required(self.pick(&[8, 16, 32, 64]))));
            // Shrinking must not cut a size that was asked for.
            text.extend(self.sub_group_size.map(|size| required(size) + "\n").or(drawn));
        }
        text
    }

    /// Declares `gid` and `lid`, which number the work-items of the launch and of a group, and what goes with them.
    fn ids(&mut self) -> String {
        let index = self.pick(&["int", "int", "uint", "uint", "size_t", "long"]);
        let dimensions = self.launch.range.global.len();
        let mut lines = vec![
            format!("int n = {};", self.pick(&["n_", "numbers.x"])),
            format!("int stride = {};", self.pick(&["stride_", "numbers.y"])),
            format!("uint wrap = {};", self.pick(&["wrap_", "numbers.z"])),
        ];
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate().take(dimensions.max(2)) {
            let offset = self.launch.range.offset.as_ref().map(|_| format!(" - get_global_offset({axis})"));
            lines.push(format!("{index} {name} = get_global_id({axis}){};", offset.unwrap_or_default()));
        }
        let linear = |ids: [String; 3], size: &str| {
            let terms = (0..dimensions).rev().map(|axis| (axis, ids[axis].clone()));
            let fold = |(_, sum), (axis, id)| (axis, format!("({sum} * ({index}){size}({axis}) + {id})"));
            terms.reduce(fold).map(|(_, sum)| sum).unwrap_or_default()
        };
        let product =
            |size: &str| (0..dimensions).map(|axis| format!("{size}({axis})")).collect::<Vec<_>>().join(" * ");
        lines.push(format!("{index} gid = {};", linear(["x", "y", "z"].map(String::from), "get_global_size")));
        lines.push(format!("{index} items = {};", product("get_global_size")));
        if self.has(Feature::Groups) {
            let ids = [0, 1, 2].map(|axis| format!("({index})get_local_id({axis})"));
            lines.push(format!("{index} lid = {};", linear(ids, "get_local_size")));
            lines.push(format!("{index} size = {};", product("get_local_size")));
            lines.push(format!("local uint tile1[{MAX_GROUP}], tile2[{MAX_GROUP}], bins[8], cell;"));
        }
        lines.iter().map(|line| marks::statement(line)).collect()
    }

    fn declarations(&mut self) -> String {
        let mut text = String::new();
        for index in 0..self.rng.usize(3..7) {
            // The first two make sure that every kind of statement has something to assign to.
            let (of, uniform) = if index < 2 { (UINT, index == 0) } else { (self.any_type(), self.chance(15)) };
            let (name, starts_uniform) = (self.name(if uniform { "u" } else { "v" }), uniform || self.chance(25));
            let value = of.bounded(&self.expression(of, starts_uniform, 1));
            text += &marks::statement(&format!("{of} {name} = {value};"));
            self.scope.variables.push(Variable { name, of, uniform });
        }
        for _ in 0..if self.has(Feature::Arrays) { self.rng.u32(1..3) } else { 0 } {
            let (name, length) = (self.name("a"), self.pick(&[2, 3, 4, 8, 13, 40]));
            let of = if self.chance(50) { UINT } else { self.any_type().element() };
            let value = of.convert(UINT, &format!("({} + 7u * i)", self.expression(UINT, false, 0)));
            text += &marks::statement(&format!(
                "{of} {name}[{length}];\nfor (uint i = 0; i < {length}; i++) {name}[i] = {value};"
            ));
            self.scope.arrays.push(Variable { name, of: of.with_lanes(length), uniform: false });
        }
        text
    }

    /// Declares `sum`, which depends on every variable.
    fn checksum(&mut self) -> String {
        let add = |of: Type, value: &str| {
            let value = if of.is_float() { format!("({value} * 16)") } else { value.into() };
            let high =
                if of.bits == 64 && !of.is_float() { format!(" + (uint)({value} >> 32)") } else { String::new() };
            format!("sum = sum * 31u + (uint)(int){value}{high};")
        };
        let mut text = String::from("uint sum = 0;\n");
        for Variable { name, of, .. } in &self.scope.variables {
            for lane in (0..of.lanes).filter(|&lane| lane < 3 || lane == of.lanes - 1) {
                let value = if of.lanes == 1 { name.clone() } else { format!("{name}.s{lane:x}") };
                text += &marks::statement(&add(*of, &value));
            }
        }
        for Variable { name, of, .. } in &self.scope.arrays {
            text += &marks::statement(&format!(
                "for (int i = 0; i < {}; i++) {}",
                of.lanes,
                add(*of, &format!("{name}[i]"))
            ));
        }
        text
    }

    fn helper(&mut self) -> String {
        let attribute = self.pick(&["", "__attribute__((noinline)) "]);
        let variables = ["p", "q", "(*place)"].map(|name| Variable { name: name.into(), of: UINT, uniform: false });
        let outer =
            mem::replace(&mut self.scope, Scope { variables: variables.into(), in_helper: true, ..Scope::default() });
        self.budget = self.rng.usize(1..5);
        let mut body = String::new();
        while self.budget > 0 {
            body += &self.statement(&Flow::apart());
        }
        let result = self.expression(UINT, false, 1);
        (self.scope, self.helpers) = (outer, self.helpers + 1);
        marks::statement(&format!(
            "{attribute}uint helper{}(uint p, uint q, private uint *place, global const uint *in_uint, \
             int gid, int n, int stride, uint wrap) {{\n{body}return {result} ^ p ^ q;\n}}",
            self.helpers
        ))
    }
}
