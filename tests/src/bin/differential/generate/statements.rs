//! Assignments, stores and control flow.

use super::{
    Feature, Generator, Variable,
    types::{INT, Type, UINT},
};
use crate::marks;

const MAX_DEPTH: u32 = 4;

/// Where a statement stands.
#[derive(Clone, Default)]
pub struct Flow {
    /// Every work-item of the group is here, so barriers and assignments to uniform variables are allowed.
    pub together: bool,
    /// Ways out that any work-item may take.
    exits: Vec<String>,
    /// Ways out that a group must take as a whole.
    common_exits: Vec<String>,
    pub depth: u32,
}

impl Flow {
    /// The top level, while barriers may still follow.
    pub fn together() -> Self {
        Self { together: true, common_exits: vec!["return".into()], ..Self::default() }
    }

    /// The top level after the last barrier.
    pub fn apart() -> Self {
        Self { exits: vec!["return".into()], ..Self::default() }
    }

    pub fn inside(&self, together: bool) -> Self {
        Self { together: self.together && together, depth: self.depth + 1, ..self.clone() }
    }

    /// Inside a construct that no jump may leave.
    pub fn sealed(&self, together: bool) -> Self {
        Self { exits: Vec::new(), common_exits: Vec::new(), ..self.inside(together) }
    }

    /// Makes these jumps leave a new construct, for whichever work-items can reach it.
    fn with_exits(mut self, jumps: &[&str]) -> Self {
        for exits in [&mut self.exits, &mut self.common_exits] {
            exits.retain(|exit| !jumps.contains(&exit.as_str()));
        }
        let exits = if self.together { &mut self.common_exits } else { &mut self.exits };
        exits.extend(jumps.iter().map(|&jump| jump.to_owned()));
        self
    }
}

impl Generator<'_> {
    pub fn block(&mut self, flow: &Flow) -> String {
        let mut text = self.statement(flow);
        while self.budget > 0 && self.chance(55) {
            text += &self.statement(flow);
        }
        text
    }

    pub fn statement(&mut self, flow: &Flow) -> String {
        self.budget = self.budget.saturating_sub(1);
        let may_nest = self.may_nest(flow);
        // A subject that is put off comes inside a branch or a loop, or after another statement.
        let feature = match self.rng.u32(..100) {
            0..55 if self.subject_is_due => self.subject,
            0..20 => self.subject,
            75.. => self.pick(&self.features.clone()),
            _ => Feature::Control,
        };
        if let Some(text) = self.about(feature, flow) {
            return text;
        }
        let choice = if self.subject_is_due && self.chance(50) { self.rng.u32(..9) } else { self.rng.u32(..24) };
        let text = match choice {
            0..=4 if may_nest => return marks::control(&self.branch(flow)),
            5..=8 if may_nest => return marks::control(&self.repeat(flow)),
            9 if may_nest => self.switch(flow),
            10 | 11 if may_nest && self.has(Feature::Goto) => self.jumps(flow),
            12..=14 if flow.depth > 0 || self.chance(25) => self.exit(flow),
            15 | 16 if !self.scope.in_helper => self.store(),
            17 | 18 if flow.together => self.collective(flow),
            19 | 20 if !self.scope.flags.is_empty() => {
                format!("{} = {};", self.pick(&self.scope.flags.clone()), self.condition(false))
            }
            _ => self.assignment(flow),
        };
        marks::statement(&text)
    }

    /// A statement that is about a feature, if it has any that may stand here.
    pub fn about(&mut self, feature: Feature, flow: &Flow) -> Option<String> {
        let was_due = self.subject_is_due;
        self.subject_is_due &= feature != self.subject;
        let text = match feature {
            Feature::Calls if self.helpers > 0 => Some(self.call()),
            _ if self.scope.in_helper => None,
            Feature::Goto if self.may_nest(flow) => Some(self.jumps(flow)),
            Feature::Arrays if !self.scope.arrays.is_empty() => {
                let (element, of) = self.array_element();
                let operator = if of == UINT && self.chance(50) { "+=" } else { "=" };
                Some(format!("{element} {operator} {};", of.bounded(&self.expression(of, false, 1))))
            }
            Feature::Groups if flow.together => Some(self.collective(flow)),
            Feature::BarrierLoops if flow.together => self.barrier_loop(flow),
            Feature::SubGroups if flow.together => Some(self.sub_group()),
            Feature::Waiting if flow.together => self.wait(),
            Feature::Atomics => Some(self.atomic(flow)),
            Feature::Locks => Some(self.lock(flow)),
            Feature::Records => Some(self.records(flow)),
            Feature::Windows => Some(self.window()),
            Feature::Pointers => Some(self.pointers(flow)),
            Feature::Aliases => Some(self.aliases()),
            Feature::Streams => Some(self.stream()),
            Feature::OwnLoops => Some(self.own_loop()),
            Feature::Vectors if self.subject == feature => Some(self.components()),
            Feature::Stencils => Some(self.stencil()),
            Feature::Images => Some(self.image()),
            Feature::Arithmetic => Some(self.arithmetic()),
            Feature::Relaxed => Some(self.relaxed()),
            _ => None,
        };
        self.subject_is_due |= was_due && text.is_none();
        text.map(|text| marks::statement(&text))
    }

    fn may_nest(&self, flow: &Flow) -> bool {
        flow.depth < MAX_DEPTH && self.budget > 0
    }

    /// Some statements, or none.
    pub fn filler(&mut self, flow: &Flow) -> String {
        if self.may_nest(flow) && self.chance(45) { self.block(flow) } else { String::new() }
    }

    /// A block that only some work-items may run.
    pub fn guarded(&mut self, lines: &str) -> String {
        let condition = match self.rng.u32(..10) {
            0..3 => return format!("{{\n{lines}\n}}"),
            3..6 => format!("in_uint[gid] % {}u != 0", self.pick(&[2, 3, 8])),
            _ => self.condition(false),
        };
        format!("if ({condition}) {{\n{lines}\n}}")
    }

    /// Arithmetic, or none. It makes vectors pay in a kernel whose accesses do not.
    pub fn work(&mut self, target: &str) -> String {
        let rounds = self.rng.u32(8..24);
        let text = format!("for (int j = 0; j < {rounds}; j++) {target} = ({target} ^ {target} >> 7) * 77u;");
        if self.chance(50) { marks::statement(&text) } else { String::new() }
    }

    /// A varying `uint` that may be assigned.
    pub fn target(&mut self) -> String {
        let fit = self.scope.variables.iter().filter(|variable| variable.of == UINT && !variable.uniform);
        let names: Vec<_> = fit.map(|variable| variable.name.clone()).collect();
        self.pick(&names)
    }

    fn assignment(&mut self, flow: &Flow) -> String {
        let fit: Vec<_> = self.scope.variables.iter().filter(|it| flow.together || !it.uniform).cloned().collect();
        let Variable { mut name, mut of, uniform } = self.pick(&fit);
        if of.lanes > 1 && self.chance(30) {
            (name, of) = (format!("{name}.s{:x}", self.rng.usize(..of.lanes)), of.element());
        }
        // A uniform value, assigned where work-items have parted, is uniform no more.
        let (uniform, depth) = (uniform || self.chance(20), self.rng.u32(..3));
        let value = self.expression(of, uniform, depth);
        match self.rng.u32(..4) {
            0 => format!("{name} = {};", of.bounded(&value)),
            _ if of.is_float() => format!("{name} = {};", of.bounded(&format!("({name} + {value})"))),
            _ if of == of.unsigned() => format!("{name} {} {value};", self.pick(&["+=", "+=", "-=", "^="])),
            _ => format!("{name} ^= {value};"),
        }
    }

    fn store(&mut self) -> String {
        let slot = self.rng.u32(..3);
        let (place, of) = match self.rng.u32(..10) {
            0 | 1 => (format!("quads[gid * 4 + {slot}]"), UINT),
            2 => (format!("triples[gid * 3 + {slot}]"), UINT),
            3 => ("mirror[items - 1 - gid]".into(), UINT),
            4 if self.has(Feature::Narrow) => ("bytes[gid]".into(), Type { bits: 8, ..UINT }),
            5 if self.has(Feature::Narrow) => ("shorts[gid]".into(), Type { bits: 16, ..UINT }),
            6 if self.has(Feature::Long) => ("longs[gid]".into(), Type { bits: 64, ..UINT }),
            7 if self.has(Feature::Vectors) => ("((global uint4 *)quads)[gid]".into(), UINT.with_lanes(4)),
            8 if self.has(Feature::Vectors) => {
                return format!("vstore3({}, gid, triples);", self.expression(UINT.with_lanes(3), false, 1));
            }
            4 | 7 => (format!("quads[gid * 4 + {} % 4u]", self.expression(UINT, false, 0)), UINT),
            _ => (format!("rows[{} * items + gid]", slot + 1), UINT),
        };
        format!("{place} {} {};", self.pick(&["=", "=", "+=", "^="]), self.expression(of, false, 1))
    }

    fn call(&mut self) -> String {
        let (helper, target) = (self.rng.usize(1..=self.helpers), self.target());
        let (p, q) = (self.expression(UINT, false, 0), self.expression(UINT, false, 0));
        let element = (!self.scope.arrays.is_empty()).then(|| self.array_element()).filter(|&(_, of)| of == UINT);
        let place = element.map_or_else(|| self.target(), |(element, _)| element);
        format!(
            "{{\nuint result = helper{helper}({p}, {q}, &{place}, in_uint, gid, n, stride, wrap, key);\n\
             {target} += result;\n}}"
        )
    }

    fn exit(&mut self, flow: &Flow) -> String {
        let as_group = flow.together && flow.exits.is_empty();
        let exits = if as_group { &flow.common_exits } else { &flow.exits };
        // Inner constructs come last, and leaving them wastes less of the kernel.
        let Some(exit) = exits.get(self.rng.usize(..=exits.len() * 2).min(exits.len().saturating_sub(1))) else {
            return self.assignment(flow);
        };
        let exit =
            if exit == "continue" && self.chance(50) && exits.iter().any(|it| it == "break") { "break" } else { exit };
        let (condition, target) = (self.condition(as_group), self.target());
        match exit {
            "return" if self.scope.in_helper => format!("if ({condition}) return {target};"),
            "return" => {
                format!("if ({condition} && {}) {{\nrows[gid] = {target};\nreturn;\n}}", self.condition(as_group))
            }
            _ => format!("if ({condition}) {exit};"),
        }
    }

    fn branch(&mut self, flow: &Flow) -> String {
        let inner = flow.inside(self.chance(55));
        let (condition, then) = (self.condition(inner.together), self.block(&inner));
        let otherwise = if self.chance(40) { format!(" else {{\n{}}}", self.block(&inner)) } else { String::new() };
        format!("if ({condition}) {{\n{then}}}{otherwise}")
    }

    fn repeat(&mut self, flow: &Flow) -> String {
        let inner = flow.inside(self.chance(55)).with_exits(&["break", "continue"]);
        let (i, of, uniform) =
            (self.name("i"), self.pick(&["int", "int", "uint", "size_t"]), inner.together || self.chance(40));
        let bound = match self.rng.u32(..3) {
            0 if uniform => self.rng.u32(1..6).to_string(),
            _ => format!("({of})({} % {}u)", self.expression(UINT, uniform, 0), self.pick(&[3, 5, 6])),
        };
        let (start, go_on) = (self.small_number(uniform), self.condition(uniform));
        self.scope.counters.push(Variable { name: i.clone(), of: INT, uniform });
        let body = self.block(&inner);
        self.scope.counters.pop();
        match self.rng.u32(..7) {
            0 => format!("for ({of} {i} = {bound}; {i} > 0; {i}--) {{\n{body}}}"),
            1 => format!("for ({of} {i} = {start} % 4; {i} < 9; {i} += 3) {{\n{body}}}"),
            2 => format!("for ({of} {i} = 0; {i} < 5 && {go_on}; {i}++) {{\n{body}}}"),
            3 => format!("{{\n{of} {i} = 0;\ndo {{\n{body}}} while (++{i} < {bound});\n}}"),
            // The counter's last value outlives the loop.
            4 => format!("{{\n{of} {i} = 0;\nfor (; {i} < {bound}; {i}++) {{\n{body}}}\n{} += {i};\n}}", self.target()),
            _ => format!("for ({of} {i} = 0; {i} < {bound}; {i}++) {{\n{body}}}"),
        }
    }

    fn switch(&mut self, flow: &Flow) -> String {
        let inner = flow.inside(self.chance(40)).with_exits(&["break"]);
        let values = if self.chance(25) { 5 } else { 257 };
        let mut text = format!("switch ({} % {values}u) {{\n", self.expression(UINT, inner.together, 0));
        let cases = |remainders: &[u32]| {
            let chosen = (0..values).filter(|value| remainders.contains(&(value % 5)));
            chosen.map(|value| format!("case {value}")).collect::<Vec<_>>().join(": ")
        };
        for label in [cases(&[0]), cases(&[1, 3]), "default".into()] {
            text += &format!("{label}: {{\n{}}}{}\n", self.statement(&inner), self.pick(&[" break;", " break;", ""]));
        }
        text + "}"
    }

    fn jumps(&mut self, flow: &Flow) -> String {
        let (inner, label) = (flow.inside(self.chance(30)), self.name("label"));
        if self.chance(50) {
            let inner = inner.with_exits(&[&format!("goto {label}")]);
            let (first, leave, second) = (self.block(&inner), self.exit(&inner), self.statement(&inner));
            return format!("{{\n{first}{}{second}}}\n{label}:;", marks::statement(&leave));
        }
        // A loop with two entries.
        let [enter, again] = [(); 2].map(|()| self.condition(inner.together));
        let (first, second, turns) = (self.statement(&inner), self.block(&inner), self.name("turns"));
        format!(
            "{{\nint {turns} = 0;\nif ({enter}) goto {label};\n{label}_top: {{\n{first}}}\n{label}: {{\n{second}}}\n\
             if (++{turns} < 3 && {again}) goto {label}_top;\n}}"
        )
    }
}
