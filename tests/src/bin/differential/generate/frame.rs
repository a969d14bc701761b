//! The frame of a kernel: its parameters, its ids, its variables and its helper functions.

use std::mem;

use super::{
    Feature, Generator, Scope, Variable,
    statements::Flow,
    types::{Type, UINT},
};
use crate::{case, marks, planting::Fault};

/// The percentage of large kernels that also have so many loops in a row.
const LONG: u32 = 20;
const MANY_LOOPS: u32 = 210;

/// Puts each declaration before `text` if something after it has its name.
fn declare_used(declarations: Vec<(String, String)>, text: &str) -> String {
    let mut declared = String::new();
    for (name, declaration) in declarations.into_iter().rev() {
        let is_separator = |character: char| !character.is_ascii_alphanumeric() && character != '_';
        if declared.split(is_separator).chain(text.split(is_separator)).any(|word| word == name) {
            declared.insert_str(0, &marks::statement(&declaration));
        }
    }
    declared
}

impl Generator<'_> {
    pub fn program(mut self, is_large: bool, fault: Option<Fault>) -> String {
        if self.has(Feature::Calls) {
            (0..self.rng.u32(1..3)).for_each(|_| self.helper());
        }
        let attributes = self.attributes();
        let mut body = self.declarations(is_large);
        let mut statements = self.statements(is_large);
        if let Some(fault) = fault {
            fault.plant(&mut statements, &mut self.rng.clone());
        }
        body += &statements;
        body += &self.checksum();
        body += "rows[gid] = sum;\n";
        let locals: String = self.locals.iter().map(|local| marks::statement(local)).collect();
        let body = declare_used(self.ids(), &body) + &locals + &body;

        let mut parameters: Vec<_> = case::parameters().collect();
        let (_, last) = parameters.pop().expect("a parameter that every kernel has");
        parameters.iter_mut().for_each(|(_, declaration)| declaration.push(','));
        let parameters = declare_used(parameters, &body);
        let definitions: String = self.definitions.iter().map(|definition| marks::statement(definition)).collect();
        let kernel = format!("{attributes}kernel void generated(\n{parameters}{last}) {{\n{body}}}\n");
        let types = vec![
            ("record".into(), self.record.declaration.clone()),
            ("settings".into(), "typedef struct { int n, stride; uint wrap; int key; } settings;".into()),
        ];
        let types = declare_used(types, &kernel);
        let contraction = if self.has(Feature::Float) { "#pragma OPENCL FP_CONTRACT OFF\n" } else { "" };
        format!("{}\n{contraction}{types}{definitions}{kernel}", self.launch)
    }

    fn statements(&mut self, is_large: bool) -> String {
        let is_broad = [Feature::Control, Feature::Vectors, Feature::Goto].contains(&self.subject);
        self.budget = if is_large { self.rng.usize(8..18) } else { self.rng.usize(1..if is_broad { 8 } else { 5 }) };
        self.subject_is_due = true;
        let mut text = String::new();
        let top = if self.has(Feature::Groups) { Flow::together() } else { Flow::apart() };
        let last_statements = if top.together { self.rng.usize(..3).min(self.budget - 1) } else { 0 };
        while self.budget > last_statements {
            text += &self.statement(&top);
        }
        if is_large && self.chance(LONG) {
            text += &self.many_loops();
        }
        if self.subject_is_due {
            text.extend(self.about(self.subject, &top));
        }
        while self.budget > 0 {
            text += &self.statement(&Flow::apart());
        }
        text
    }

    /// So many that the kernel is optimised in pieces and outlined, with the statements around them.
    fn many_loops(&mut self) -> String {
        let name = &self.scope.variables[1].name;
        let one = |step| format!("for (uint i = {name} >> 30; i > 0; i--) {name} = {name} * 69069u + {step}u;\n");
        marks::statement(&(0..MANY_LOOPS).map(one).collect::<String>())
    }

    fn attributes(&mut self) -> String {
        let mut text = String::new();
        if let Some(group) = self.launch.range.group.clone().filter(|_| !self.has(Feature::NonUniform))
            && self.chance(15)
        {
            let [x, y, z] = [0, 1, 2].map(|axis| group.get(axis).copied().unwrap_or(1));
            text += &marks::statement(&format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
        }
        let required = &self.device.sub_group_sizes[1..];
        if self.has(Feature::SubGroups) && !required.is_empty() && self.chance(65) {
            // Large sub-groups compile slowly.
            let small = self.pick(required).min(self.pick(required));
            self.only_shuffles = required.contains(&8) && self.chance(50);
            self.launch.sub_group = if self.only_shuffles { 8 } else { small };
            text += &format!("__attribute__((intel_reqd_sub_group_size({})))\n", self.launch.sub_group);
        }
        text
    }

    /// The declarations of the numbers, and of `gid` and `lid`, which number the work-items of the launch and of a
    /// group, and what goes with them.
    fn ids(&mut self) -> Vec<(String, String)> {
        let index = self.pick(&["int", "int", "uint", "uint", "size_t", "long"]);
        let dimensions = self.launch.range.global.len();
        let mut lines = Vec::new();
        let mut declare =
            |of: &str, name: &str, value: &str| lines.push((name.into(), format!("{of} {name} = {value};")));
        for (of, name, lane) in [("int", "n", 'x'), ("int", "stride", 'y'), ("uint", "wrap", 'z'), ("int", "key", 'w')]
        {
            let value = match self.rng.u32(..8) {
                0..5 => format!("{name}_"),
                5 | 6 => format!("numbers.{lane}"),
                _ => format!("given.{name}"),
            };
            declare(of, name, &value);
        }
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let offset = self.launch.range.offset.as_ref().map(|_| format!(" - get_global_offset({axis})"));
            declare(index, name, &format!("get_global_id({axis}){}", offset.unwrap_or_default()));
        }
        let linear = |ids: [String; 3], size: &str| {
            let terms = (0..dimensions).rev().map(|axis| (axis, ids[axis].clone()));
            let fold = |(_, sum), (axis, id)| (axis, format!("({sum} * ({index}){size}({axis}) + {id})"));
            terms.reduce(fold).map(|(_, sum)| sum).unwrap_or_default()
        };
        let queries = |name: &str| [0, 1, 2].map(|axis| format!("({index}){name}({axis})"));
        let product = |size: &str| queries(size)[..dimensions].join(" * ");
        declare(index, "gid", &linear(["x", "y", "z"].map(String::from), "get_global_size"));
        declare(index, "items", &product("get_global_size"));
        declare(index, "lid", &linear(queries("get_local_id"), "get_local_size"));
        declare(index, "size", &product("get_local_size"));
        declare(index, "group", &linear(queries("get_group_id"), "get_num_groups"));
        declare(index, "groups", &product("get_num_groups"));
        let size = self.launch.group_size();
        lines.push(("tile3".into(), format!("global uint *tile3 = group_tiles + group * {size};")));
        lines.extend(["tile1", "tile2"].map(|tile| (tile.into(), format!("local uint {tile}[{size}];"))));
        lines
    }

    fn declarations(&mut self, is_large: bool) -> String {
        let mut text = String::new();
        let count =
            if is_large || self.subject == Feature::Vectors { self.rng.usize(4..7) } else { self.rng.usize(2..5) };
        for index in 0..count {
            // The first two make sure that every kind of statement has something to assign to.
            let (of, uniform) = if index < 2 { (UINT, index == 0) } else { (self.any_type(), self.chance(15)) };
            let (name, starts_uniform) = (self.name(if uniform { "u" } else { "v" }), uniform || self.chance(25));
            let value = of.bounded(&self.expression(of, starts_uniform, is_large.into()));
            text += &marks::statement(&format!("{of} {name} = {value};"));
            self.scope.variables.push(Variable { name, of, uniform });
        }
        if self.chance(30) {
            let name = self.name("flag");
            text += &marks::statement(&format!("bool {name} = {};", self.pick(&["true", "false"])));
            self.scope.flags.push(name);
        }
        for _ in 0..if self.has(Feature::Arrays) { self.rng.u32(1..3) } else { 0 } {
            let (name, length) = (self.name("a"), self.pick(&[2, 3, 4, 8, 13, 40]));
            let of = if self.chance(50) { UINT } else { self.any_type().element() };
            let value = of.convert(UINT, &format!("({} + 7u * i)", self.expression(UINT, false, 0)));
            text += &marks::statement(&match self.rng.u32(..5) {
                0 => format!("{of} {name}[{length}] = {{0}};"),
                1 => format!("{of} {name}[{length}] = {{3, 1}};"),
                _ => format!("{of} {name}[{length}];\nfor (uint i = 0; i < {length}; i++) {name}[i] = {value};"),
            });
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
        text.extend(self.scope.flags.iter().map(|flag| marks::statement(&add(UINT, flag))));
        for Variable { name, of, .. } in &self.scope.arrays {
            let each = add(*of, &format!("{name}[i]"));
            text += &marks::statement(&format!("for (int i = 0; i < {}; i++) {each}", of.lanes));
        }
        text
    }

    /// An attribute for a function.
    pub fn inlining(&mut self) -> &'static str {
        self.pick(&["", "__attribute__((noinline)) "])
    }

    fn helper(&mut self) {
        let variables = ["p", "q", "(*place)"].map(|name| Variable { name: name.into(), of: UINT, uniform: false });
        let inner = Scope { variables: variables.into(), in_helper: true, ..Scope::default() };
        let outer = mem::replace(&mut self.scope, inner);
        self.budget = self.rng.usize(1..5);
        let mut body = String::new();
        while self.budget > 0 {
            body += &self.statement(&Flow::apart());
        }
        let result = self.expression(UINT, false, 1);
        self.scope = outer;
        self.helpers += 1;
        let attribute = self.inlining();
        self.definitions.push(format!(
            "{attribute}uint helper{}(uint p, uint q, private uint *place, global const uint *in_uint, \
             int gid, int n, int stride, uint wrap, int key) {{\n{body}return {result} ^ p ^ q;\n}}",
            self.helpers
        ));
    }
}
