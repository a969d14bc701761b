//! Names, for the report, the strides that keep neighbouring work-items apart, whichever layout was chosen for them.
//!
//! ```text
//! in[get_global_id(0) * n + x]    =>    a stride of n: neighbouring work-items are 4 * n bytes apart
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{BinaryOp, CastOp, Function, InstData, Op, Query, Space, Value, cfg::Cfg};

use crate::{
    Parameter, Remark, RemarkKind, Request,
    rewrite::{accessed, instructions},
};

/// The reason for a gather or a scatter of which no more is known.
pub const IRREGULAR: &str = "the address differs between work-items in a way that only the run tells";

/// How deep an address is searched.
const DEPTH: u32 = 12;
/// Neighbours that are no further apart than this, or than an element, share cache lines.
const NEAR: u64 = 64;

/// A remark for each access of the scalar kernel that has a far stride.
pub fn find(kernel: &Function, request: &Request) -> Vec<Remark> {
    let finder = Finder { kernel, request, varies: varying_values(kernel) };
    let remark = |inst: &InstData| {
        Some(Remark { location: inst.location, kind: RemarkKind::Stride, reason: finder.describe(inst)? })
    };
    instructions(kernel).filter_map(remark).collect()
}

/// Puts those in place of [`IRREGULAR`], and on the lines that have no remark.
pub fn merge(found: Vec<Remark>, remarks: &mut Vec<Remark>) {
    let line = |remark: &Remark| (remark.location.file, remark.location.line);
    let mut remarked: FxHashSet<_> = remarks.iter().map(line).collect();
    let mut reasons = FxHashMap::default();
    for stride in found {
        if remarked.insert(line(&stride)) {
            remarks.push(stride);
        } else {
            reasons.insert(stride.location, stride.reason);
        }
    }
    for remark in remarks.iter_mut().filter(|remark| remark.reason == IRREGULAR) {
        if let Some(reason) = reasons.get(&remark.location) {
            remark.reason.clone_from(reason);
        }
    }
}

fn is_column(op: &Op) -> bool {
    matches!(op, Op::Query(Query::GlobalId(0) | Query::LocalId(0)))
}

fn only_resizes(op: &Op) -> bool {
    matches!(op, Op::Freeze | Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc | CastOp::Space, _))
}

/// Those that are computed from the id in x, or from something else of a work-item's own.
fn varying_values(kernel: &Function) -> SecondaryMap<Value, bool> {
    let mut users = SecondaryMap::<Value, Vec<Value>>::new();
    let mut pending = Vec::new();
    for block in Cfg::new(kernel).order {
        for inst in kernel.insts_in(block) {
            inst.args.iter().for_each(|&arg| users[arg].extend(&inst.results));
            let is_own = matches!(inst.op, Op::Slot(_) | Op::Atomic(..) | Op::Query(Query::SubGroupLocalId));
            if is_own || is_column(&inst.op) {
                pending.extend(&inst.results);
            }
        }
        for edge in kernel.blocks[block].terminator.edges() {
            edge.args.iter().zip(&kernel.blocks[edge.block].params).for_each(|(&arg, &param)| users[arg].push(param));
        }
    }
    let mut varies = SecondaryMap::new();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut varies[value], true) {
            pending.extend(&users[value]);
        }
    }
    varies
}

/// A constant times values that neighbours share.
struct Stride {
    constant: i64,
    factors: Vec<Value>,
}

impl Stride {
    fn scaled(self, by: i64) -> Option<Self> {
        Some(Self { constant: self.constant.checked_mul(by)?, ..self })
    }

    fn plus(self, other: Self) -> Option<Self> {
        match (self.constant, other.constant) {
            (0, _) => Some(other),
            (_, 0) => Some(self),
            (a, b) => Some(Self { constant: a.checked_add(b)?, ..self }).filter(|sum| sum.factors == other.factors),
        }
    }
}

struct Finder<'a> {
    kernel: &'a Function,
    request: &'a Request<'a>,
    varies: SecondaryMap<Value, bool>,
}

impl Finder<'_> {
    /// `None` unless it is an access of a buffer, with a stride that is far or unknown.
    fn describe(&self, inst: &InstData) -> Option<String> {
        let size = u64::from(accessed(self.kernel, inst)?.0.size());
        let is_buffer = matches!(self.kernel.type_of(inst.args[0]).space(), Some(Space::Global | Space::Constant));
        let Stride { constant, factors } = is_buffer.then(|| self.stride(inst.args[0], DEPTH))??;
        if constant == 0 || factors.is_empty() && constant.unsigned_abs() <= NEAR.max(size) {
            return None;
        }
        let Some(names) = factors.iter().map(|&factor| self.spell(factor, DEPTH)).collect::<Option<Vec<_>>>() else {
            return Some("a stride that only the run tells lies between neighbouring work-items".into());
        };
        let times = |count: i64| {
            let count = (count != 1 || names.is_empty()).then(|| count.to_string());
            count.iter().chain(&names).cloned().collect::<Vec<_>>().join(" * ")
        };
        let distance = format!("neighbouring work-items are {} bytes apart", times(constant));
        let is_whole = constant.unsigned_abs().is_multiple_of(size);
        Some(if is_whole { format!("a stride of {}: {distance}", times(constant / size as i64)) } else { distance })
    }

    /// What the value gains from one work-item to the next in x.
    fn stride(&self, value: Value, depth: u32) -> Option<Stride> {
        if !self.varies[value] {
            return Some(Stride { constant: 0, factors: Vec::new() });
        }
        let inst = self.kernel.defining_inst(value).filter(|_| depth > 0)?;
        let of = |index: usize| self.stride(inst.args[index], depth - 1);
        match inst.op {
            ref op if is_column(op) => Some(Stride { constant: 1, factors: Vec::new() }),
            ref op if only_resizes(op) => of(0),
            Op::Offset { scale, .. } => of(0)?.plus(of(1)?.scaled(scale)?),
            Op::Binary(BinaryOp::Add, _) => of(0)?.plus(of(1)?),
            Op::Binary(BinaryOp::Sub, _) => of(0)?.plus(of(1)?.scaled(-1)?),
            Op::Binary(BinaryOp::Shl, _) => of(0)?.scaled(self.power_of_two(inst.args[1])?),
            // LLVM extends the low half of a number with two shifts, or with a mask.
            Op::Binary(BinaryOp::AShr, _) => {
                let divisor = self.power_of_two(inst.args[1])?;
                let stride = of(0).filter(|stride| stride.constant % divisor == 0)?;
                Some(Stride { constant: stride.constant / divisor, ..stride })
            }
            Op::Binary(BinaryOp::And, _) if self.kernel.bits_of(inst.args[1]) == Some(u32::MAX.into()) => of(0),
            Op::Binary(BinaryOp::Mul, _) => {
                let shared = inst.args.iter().rposition(|&arg| !self.varies[arg])?;
                let mut stride = of(1 - shared)?;
                let constant = self.kernel.signed_of(inst.args[shared]);
                stride.factors.extend(constant.is_none().then_some(inst.args[shared]));
                stride.scaled(constant.unwrap_or(1))
            }
            _ => None,
        }
    }

    /// A shared value in the source's terms, if it follows from the kernel's arguments and sizes.
    fn spell(&self, value: Value, depth: u32) -> Option<String> {
        if let Some(constant) = self.kernel.signed_of(value) {
            return Some(constant.to_string());
        }
        let Some(inst) = self.kernel.defining_inst(value).filter(|_| depth > 0) else {
            let parameter = self.request.parameters[self.kernel.params().iter().position(|&param| param == value)?];
            let named = self.request.scalar_names.iter().find(|&&(offset, _)| parameter == Parameter::Value(offset));
            return named.map(|&(_, name)| name.into());
        };
        let of = |index: usize| self.spell(inst.args[index], depth / 2);
        match inst.op {
            ref op if only_resizes(op) => self.spell(inst.args[0], depth - 1),
            Op::Query(Query::GlobalSize(dimension)) => Some(format!("get_global_size({dimension})")),
            Op::Query(Query::LocalSize(dimension)) => Some(format!("get_local_size({dimension})")),
            Op::Query(Query::GroupCount(dimension)) => Some(format!("get_num_groups({dimension})")),
            Op::Binary(BinaryOp::Add, _) => Some(format!("({} + {})", of(0)?, of(1)?).replace("+ -", "- ")),
            Op::Binary(BinaryOp::Sub, _) => Some(format!("({} - {})", of(0)?, of(1)?)),
            Op::Binary(BinaryOp::Mul, _) => Some(format!("{} * {}", of(0)?, of(1)?)),
            Op::Binary(BinaryOp::Shl, _) => Some(format!("{} * {}", self.power_of_two(inst.args[1])?, of(0)?)),
            _ => None,
        }
    }

    fn power_of_two(&self, exponent: Value) -> Option<i64> {
        2i64.checked_pow(self.kernel.signed_of(exponent)?.try_into().ok()?)
    }
}
