//! Structs and vectors in memory, whole and by fields, behind every pattern of index.

use fastrand::Rng;

use super::{
    Feature, Generator,
    statements::Flow,
    types::{FLOAT, Type, UINT},
};
use crate::{launch::Launch, marks};

const BYTE: Type = Type { bits: 8, ..UINT };
const SHORT: Type = Type { bits: 16, ..UINT };
const LONG: Type = Type { bits: 64, ..UINT };

/// None has padding, whose bytes a copy need not keep.
const STRUCTS: [&[Type]; 11] = [
    &[UINT; 2],
    &[UINT; 2],
    &[UINT; 3],
    &[UINT; 4],
    &[UINT; 5],
    &[UINT; 8],
    &[FLOAT, UINT],
    &[BYTE; 3],
    &[UINT, SHORT, BYTE, BYTE],
    &[LONG, UINT, FLOAT],
    &[SHORT; 6],
];
const PACKED: [&[Type]; 2] = [&[BYTE, UINT], &[SHORT, LONG, BYTE]];
const VECTORS: [(Type, usize); 13] = [
    (UINT, 2),
    (UINT, 2),
    (UINT, 2),
    (UINT, 4),
    (UINT, 4),
    (UINT, 8),
    (FLOAT, 2),
    (FLOAT, 4),
    (BYTE, 4),
    (BYTE, 16),
    (SHORT, 2),
    (SHORT, 4),
    (LONG, 2),
];

/// The kernel's type `record`, and which elements of `records` a work-item owns.
pub struct Record {
    pub declaration: String,
    /// How each is selected, and its type.
    fields: Vec<(String, Type)>,
    /// A different index in each work-item. Without one, the lower of `gid` and `gid ^ key` owns both.
    own: Option<&'static str>,
}

impl Record {
    pub fn draw(rng: &mut Rng, features: &[Feature], launch: &Launch) -> Self {
        // Random bits may be a NaN, which relaxed math rules out.
        let allowed = |of: Type| if of == FLOAT && features.contains(&Feature::Relaxed) { UINT } else { of };
        let (declaration, fields) = if rng.bool() {
            let (element, lanes) = VECTORS[rng.usize(..VECTORS.len())];
            let element = allowed(element);
            let fields = (0..lanes).map(|lane| (format!("s{lane:x}"), element)).collect();
            (format!("typedef {} record;", element.with_lanes(lanes)), fields)
        } else {
            let (types, attribute) = match rng.u32(..8) {
                0 => (PACKED[rng.usize(..PACKED.len())], "__attribute__((packed)) "),
                _ => (STRUCTS[rng.usize(..STRUCTS.len())], ""),
            };
            let fields: Vec<_> = types.iter().enumerate().map(|(at, &of)| (format!("f{at}"), allowed(of))).collect();
            let members: String = fields.iter().map(|(name, of)| format!("{of} {name}; ")).collect();
            (format!("typedef struct {attribute}{{ {members}}} record;"), fields)
        };
        let own = match rng.u32(..12) {
            0..3 => None,
            3 | 4 => Some("gid ^ key"),
            5 => Some("items - 1 - gid"),
            6 => Some("(gid + n) % items"),
            7 => Some("gid * 2 + in_uint[gid] % 2"),
            8 => Some("gid ^ in_uint[gid / 128] % 128"),
            9 if launch.range.global.len() == 2 => Some("x * get_global_size(1) + y"),
            9 => Some("gid * 2"),
            _ => Some("gid"),
        };
        Self { declaration, fields, own }
    }
}

impl Generator<'_> {
    pub fn records(&mut self, flow: &Flow) -> String {
        let (target, index) = (self.target(), self.record_index());
        let source = format!("in_records[{index}]");
        let lines = match (self.rng.u32(..12), self.record.own) {
            (0..3, _) => format!("record r = {source};\n{target} += {};", self.digest("r")),
            (3, _) => format!("global const record *p = &{source};\n{target} += {};", self.digest("(*p)")),
            (4, _) => {
                let (change, which) = (self.change("pair[gid % 2]"), self.small_number(false));
                let digest = self.digest(&format!("pair[{which} % 2]"));
                format!(
                    "record pair[2];\npair[0] = {source};\npair[1] = in_records[gid];\n{change}{target} += {digest};"
                )
            }
            (5 | 6, _) if flow.together => return self.shelf(&source),
            (5, _) => {
                let (name, attribute, change) =
                    (self.name("altered"), self.inlining(), self.record.fields[0].0.clone());
                let last = &self.record.fields[self.record.fields.len() - 1].0;
                let body = format!("r.{change} = 7;\nif (which) r.{last} = 9;\nreturn r;");
                self.definitions.push(format!("{attribute}record {name}(record r, int which) {{\n{body}\n}}"));
                format!("record r = {name}({source}, gid % 3);\n{target} += {};", self.digest("r"))
            }
            (_, None) => {
                let (a, b) = (self.digest("a"), self.digest("b"));
                format!(
                    "uint partner = gid ^ key;\nif (partner > gid) {{\nrecord a = records[gid], b = records[partner];\n\
                     if ({a} > {b}) {{\nrecords[gid] = b;\nrecords[partner] = a;\n}}\n}}"
                )
            }
            (6 | 7, Some(own)) => format!("records[{own}] = {source};"),
            (8 | 9, Some(own)) => format!("record r = records[{own}];\n{}records[{own}] = r;", self.change("r")),
            (_, Some(own)) => self.change(&format!("records[{own}]")),
        };
        let work = self.work(&target);
        self.guarded(&format!("{lines}\n{work}"))
    }

    fn record_index(&mut self) -> String {
        match self.rng.u32(..8) {
            0 | 1 => format!("{} ^ {}", self.pick(&["gid", "x"]), self.key()),
            2 => "gid".into(),
            _ => self.index(false),
        }
    }

    /// Most of a record's fields, in order.
    fn some_fields(&mut self) -> Vec<(String, Type)> {
        let share = self.pick(&[100, 100, 60]);
        let mut fields = self.record.fields.clone();
        let kept = self.rng.usize(..fields.len());
        let mut at = 0..;
        fields.retain(|_| at.next() == Some(kept) || self.chance(share));
        fields
    }

    /// A `uint` that depends on some of a record's fields.
    fn digest(&mut self, record: &str) -> String {
        let term = |((field, of), factor): ((String, Type), u32)| match of {
            FLOAT => format!("as_uint({record}.{field}) * {factor}u"),
            LONG => format!("(uint)({record}.{field} >> 16) * {factor}u"),
            _ => format!("{record}.{field} * {factor}u"),
        };
        let terms: Vec<_> = self.some_fields().into_iter().zip((1..).step_by(2)).map(term).collect();
        terms.join(" + ")
    }

    /// Assignments to some of a record's fields.
    fn change(&mut self, record: &str) -> String {
        let value = self.expression(UINT, false, 0);
        let assign = |((field, of), step): ((String, Type), u32)| {
            let (operator, value) =
                (if of == FLOAT { "=" } else { "^=" }, of.convert(UINT, &format!("(fresh + {step}u)")));
            marks::statement(&format!("{record}.{field} {operator} {value};"))
        };
        let assignments: String = self.some_fields().into_iter().zip(0..).map(assign).collect();
        format!("uint fresh = {value};\n{assignments}")
    }

    /// Records pass through local memory.
    fn shelf(&mut self, source: &str) -> String {
        let (shelf, barrier) = (self.name("shelf"), "barrier(CLK_LOCAL_MEM_FENCE);");
        self.locals.push(format!("local record {shelf}[{}];", self.launch.group_size()));
        let (neighbour, target, digest) = (self.neighbour(false), self.target(), self.digest("r"));
        let read = self.guarded(&format!("record r = {shelf}[{neighbour}];\n{target} += {digest};"));
        format!("{barrier}\n{shelf}[lid] = {source};\n{barrier}\n{read}")
    }
}
