//! Builds the function that runs all the lanes of a logical vector at once.
//!
//! A value is kept once for each part that its shape tells apart. Where its lanes differ by known strides alone it is
//! kept as a scalar, that of the part's first lane, and becomes a vector only where one is needed.
//!
//! In two parts of four lanes:
//!
//! ```text
//! a = offset 4 p, id            a = offset 4 p, first_id
//! x: f32 = load a         =>    x0: f32x4 = load a;  x1: f32x4 = load a + 16
//! y = fmul x, k                 ks = splat k;  y0 = fmul x0, ks;  y1 = fmul x1, ks
//! ```

mod access;
mod arithmetic;
mod atomic;
mod call;
mod callback;
mod components;
mod control;
mod division;
mod guess;
mod known_lanes;
mod load;
mod mask;
mod merge;
mod overread;
pub mod pattern;
mod piece_mask;
mod prefetch;
mod serial;
mod store;
mod sub_group;
pub mod table;
mod transpose;
mod values;
mod version;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::Effort;
use weft_ir::{AtomicOp, Block, Builder, Function, FunctionId, Inst, Module, Op, Slot, Type, Value, Values};
pub use {
    arithmetic::without_poison_flags,
    guess::{irregular_term, likely_address_stride},
    version::is_predictable,
};

use crate::{
    Machine, Remark, RemarkKind,
    analysis::{Analysis, Schedule},
    clean::clean,
    lanes::Lanes,
    pipeline::verify_after,
    prepare::Prepared,
};

/// What the functions of one kernel share while they are widened.
pub struct Context {
    /// The scalar functions, and then the widened ones.
    pub module: Module,
    pub machine: Machine,
    pub effort: Effort,
    pub remarks: Vec<Remark>,
    widened_callees: FxHashMap<call::Signature, FunctionId>,
}

impl Context {
    pub fn new(module: Module, machine: Machine, effort: Effort) -> Self {
        Self { module, machine, effort, remarks: Vec::new(), widened_callees: FxHashMap::default() }
    }
}

/// Takes each source parameter in the form that its shape is kept in, then, if it is masked, a mask for each part.
/// At least one lane must be active. It returns a vector for each part of each result.
pub struct Widened {
    pub function: Function,
    /// Values that are equal in all the steps of a group.
    pub shared: FxHashSet<Value>,
}

/// What is known of a function beyond its own code.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    Kernel { group_analysis: Option<&'a Analysis>, parameters_start_objects: bool, group_id: Option<Value> },
    Callee,
}

/// One value for each distinct part, or for each part where it is a mask.
type Parts = Values;

struct Widener<'a> {
    context: &'a mut Context,
    source: &'a Function,
    schedule: &'a Schedule,
    analysis: &'a Analysis,
    /// The analysis whose lanes are the steps of a group, where barriers make that matter.
    group_analysis: Option<&'a Analysis>,
    lanes: Lanes,
    /// Each pointer parameter is null or the start of its object.
    parameters_start_objects: bool,
    out: Builder,
    /// What is kept for each source value.
    values: SecondaryMap<Value, Parts>,
    /// The lanes that run the current block.
    mask: Parts,
    flow: control::Flow,
    /// The source block that is being emitted.
    block: Block,
    /// Instructions of the current block that were emitted along with an earlier one.
    emitted: FxHashSet<Inst>,
    known_lanes: known_lanes::KnownLanes,
    /// Groups of stores, by their last member.
    deferred: FxHashMap<Inst, pattern::AccessGroup>,
    /// The cache lines that the current block has asked for: a source pointer, a lane that has one of its values, and
    /// lines past that.
    prefetched: FxHashSet<(Value, u32, i64)>,
    /// The values that follow from the group's id in the first dimension.
    from_group_id: FxHashSet<Value>,
    /// Where inactive lanes load and store.
    sink: Option<Slot>,
    /// Where checked code leaves its values for the driver.
    rows: Option<Slot>,
    shared: FxHashSet<Value>,
}

pub fn widen(
    context: &mut Context,
    prepared: &Prepared,
    analysis: &Analysis,
    role: Role,
    masked: bool,
) -> Result<Widened, String> {
    let (group_analysis, parameters_start_objects, group_id) = match role {
        Role::Kernel { group_analysis, parameters_start_objects, group_id } => {
            (group_analysis, parameters_start_objects, group_id)
        }
        Role::Callee => (None, false, None),
    };
    let source = &prepared.function;
    let lanes = prepared.lanes;
    let mut function = Function::new(&source.name);
    function.slots = source.slots.clone();
    let mut this = Widener {
        context,
        source,
        schedule: &prepared.schedule,
        analysis,
        group_analysis,
        lanes,
        parameters_start_objects,
        out: Builder::new(function),
        values: SecondaryMap::new(),
        mask: Parts::new(),
        flow: control::Flow::default(),
        block: Function::ENTRY,
        emitted: FxHashSet::default(),
        known_lanes: known_lanes::KnownLanes::default(),
        deferred: FxHashMap::default(),
        prefetched: FxHashSet::default(),
        from_group_id: group_id.map(|id| prefetch::followers(prepared, id)).unwrap_or_default(),
        sink: None,
        rows: None,
        shared: FxHashSet::default(),
    };
    let returns = source.returns.iter().flat_map(|&ty| std::iter::repeat_n(this.part_type(ty), lanes.parts() as usize));
    this.out.function.returns = returns.collect();
    let args = source.params().iter().map(|&param| this.add_parameters(Function::ENTRY, param)).collect();
    let mask = if masked { this.add_mask_parameters(Function::ENTRY) } else { this.constant_mask(true) };
    this.emit_function(args, mask)?;
    let mut function = this.out.function;
    verify_after("widen", &function);
    clean(&mut function);
    verify_after("clean", &function);
    Ok(Widened { function, shared: this.shared })
}

impl Widener<'_> {
    fn remark(&mut self, kind: RemarkKind, reason: &str) {
        self.context.remarks.push(Remark { location: self.out.location, kind, reason: reason.into() });
    }

    fn is_tuned(&self) -> bool {
        self.context.effort == Effort::Tuned
    }

    /// The type of one part.
    fn part_type(&self, ty: Type) -> Type {
        if self.lanes.vector() == 1 { ty } else { ty.with_lanes(self.lanes.vector()) }
    }

    fn emit_instructions(&mut self, block: Block) -> Result<(), String> {
        let source = self.source;
        let data = &source.blocks[block];
        self.emitted.clear();
        self.prefetched.clear();
        self.known_lanes = self.find_known_lanes(block);
        self.block = block;
        for (index, &inst) in data.insts.iter().enumerate() {
            if self.emitted.contains(&inst) {
                continue;
            }
            let inst = &source.insts[inst];
            self.out.location = inst.location;
            match inst.op {
                Op::Load(_) | Op::Store(_) => self.access(&data.insts, index),
                Op::Atomic(AtomicOp::Load, _) if self.shape(inst.args[0]).is_uniform() => self.emit_once(inst),
                Op::Atomic(..) => self.atomic(inst),
                Op::Call(callee) => self.call(callee, inst)?,
                Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                    self.each_lane(inst, "a block of memory is copied or filled")
                }
                Op::Barrier => {
                    // The group's other steps use the same memory meanwhile.
                    self.known_lanes.stored.clear();
                    self.emit_once(inst);
                }
                Op::Fence(_) | Op::Clock(_) => self.emit_once(inst),
                Op::SubGroup(op) => self.sub_group(op, inst),
                Op::InnerLane => self.inner_lane(inst),
                Op::Components(ref indices) => self.components(indices, inst),
                Op::AnyLane => self.any_lane(inst),
                Op::Callback => self.callback(inst),
                _ if inst.op.is_pure() => self.compute(inst),
                _ => return Err(format!("the vectorizer cannot take {:?} as its input", inst.op)),
            }
        }
        if let Some(in_group) = self.group_analysis.filter(|analysis| analysis.is_convergent(block)) {
            let shared = source.defined_in(block).filter(|&value| in_group.shape(source, value).is_uniform());
            self.shared.extend(shared.flat_map(|value| &self.values[value]));
        }
        Ok(())
    }
}
