//! Builds the function that runs all the lanes of a logical vector at once.
//!
//! A value is kept once for each part that its shape tells apart. Where its lanes differ by known strides alone it is
//! kept as a scalar, that of the part's first lane, and becomes a vector only where one is needed.

mod access;
mod arithmetic;
mod atomic;
mod call;
mod control;
mod division;
mod guess;
mod load;
mod mask;
mod merge;
pub mod pattern;
mod prefetch;
mod route;
mod serial;
mod store;
mod sub_group;
mod values;
mod version;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::Effort;
use weft_ir::{AtomicOp, Block, Builder, Function, FunctionId, Inst, Module, Op, Slot, Type, Value, Values};
pub use {
    guess::{irregular_term, likely_address_stride},
    version::is_predictable,
};

use crate::{
    Machine, Remark, RemarkKind,
    analysis::{Analysis, Schedule, Shape},
    clean::clean,
    lanes::Lanes,
    prepare::Prepared,
    verify::verify,
};

/// What the functions of one kernel share while they are widened.
pub struct Program {
    /// The scalar functions, and then the widened ones.
    pub module: Module,
    pub machine: Machine,
    pub effort: Effort,
    pub remarks: Vec<Remark>,
    variants: FxHashMap<(FunctionId, Vec<Shape>, bool), FunctionId>,
}

impl Program {
    pub fn new(module: Module, machine: Machine, effort: Effort) -> Self {
        Self { module, machine, effort, remarks: Vec::new(), variants: FxHashMap::default() }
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
    Kernel { group: Option<&'a Analysis>, parameters_start_objects: bool },
    Callee,
}

/// One value for each distinct part, or for each part where it is a mask.
type Parts = Values;

struct Widener<'a> {
    program: &'a mut Program,
    source: &'a Function,
    schedule: &'a Schedule,
    analysis: &'a Analysis,
    /// The analysis whose lanes are the steps of a group, where barriers make that matter.
    group: Option<&'a Analysis>,
    lanes: Lanes,
    /// Each pointer parameter is null or the start of its object.
    parameters_start_objects: bool,
    out: Builder,
    values: SecondaryMap<Value, Parts>,
    /// The lanes that run the current block.
    mask: Parts,
    flow: control::Flow,
    /// The source block that is being emitted.
    block: Block,
    /// Instructions of the current block that were emitted along with an earlier one.
    done: FxHashSet<Inst>,
    /// Groups of stores, by their last member.
    deferred: FxHashMap<Inst, pattern::Group>,
    /// The cache lines that the current block has asked for: a source pointer, and lines past it.
    prefetched: FxHashSet<(Value, i64)>,
    /// Where idle lanes load and store.
    sink: Option<Slot>,
    shared: FxHashSet<Value>,
}

pub fn widen(
    program: &mut Program,
    prepared: &Prepared,
    analysis: &Analysis,
    role: Role,
    masked: bool,
) -> Result<Widened, String> {
    let (group, parameters_start_objects) = match role {
        Role::Kernel { group, parameters_start_objects } => (group, parameters_start_objects),
        Role::Callee => (None, false),
    };
    let (source, lanes) = (&prepared.function, prepared.lanes);
    let mut function = Function::new(&source.name);
    function.slots = source.slots.clone();
    let mut this = Widener {
        program,
        source,
        schedule: &prepared.schedule,
        analysis,
        group,
        lanes,
        parameters_start_objects,
        out: Builder::new(function),
        values: SecondaryMap::new(),
        mask: Parts::new(),
        flow: control::Flow::default(),
        block: Function::ENTRY,
        done: FxHashSet::default(),
        deferred: FxHashMap::default(),
        prefetched: FxHashSet::default(),
        sink: None,
        shared: FxHashSet::default(),
    };
    let returns = source.returns.iter().flat_map(|&ty| std::iter::repeat_n(this.wide(ty), lanes.parts() as usize));
    this.out.function.returns = returns.collect();
    let args = source.params().iter().map(|&param| this.add_parameters(Function::ENTRY, param)).collect();
    let mask = if masked { this.add_mask_parameters(Function::ENTRY) } else { this.constant_mask(true) };
    this.emit_function(args, mask)?;
    let mut function = this.out.function;
    verify("widen", &function);
    clean(&mut function);
    Ok(Widened { function, shared: this.shared })
}

impl Widener<'_> {
    fn remark(&mut self, kind: RemarkKind, reason: &str) {
        self.program.remarks.push(Remark { location: self.out.location, kind, reason: reason.into() });
    }

    fn is_tuned(&self) -> bool {
        self.program.effort == Effort::Tuned
    }

    /// The type of one part.
    fn wide(&self, ty: Type) -> Type {
        if self.lanes.vector() == 1 { ty } else { ty.with_lanes(self.lanes.vector()) }
    }

    fn emit_instructions(&mut self, block: Block) -> Result<(), String> {
        let source = self.source;
        let data = &source.blocks[block];
        self.done.clear();
        self.prefetched.clear();
        self.block = block;
        for (index, &inst) in data.insts.iter().enumerate() {
            if self.done.contains(&inst) {
                continue;
            }
            let inst = &source.insts[inst];
            self.out.location = inst.location;
            match inst.op {
                Op::Load(_) | Op::Store(_) => self.access(&data.insts, index),
                Op::Atomic(AtomicOp::Load, _) if self.shape(inst.args[0]).is_uniform() => self.once(inst),
                Op::Atomic(..) => self.atomic(inst),
                Op::Call(callee) => self.call(callee, inst)?,
                Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                    self.each_lane(inst, "a block of memory is copied or filled")
                }
                Op::Barrier | Op::Fence(_) => self.once(inst),
                Op::SubGroup(op) => self.sub_group(op, inst),
                _ if inst.op.is_pure() => self.compute(inst),
                _ => return Err(format!("the vectorizer cannot take {:?} as its input", inst.op)),
            }
        }
        if let Some(group) = self.group.filter(|group| group.is_convergent(block)) {
            let results = data.insts.iter().flat_map(|&inst| &source.insts[inst].results);
            let shared = data.params.iter().chain(results).filter(|&&value| group.shape(source, value).is_uniform());
            self.shared.extend(shared.flat_map(|&value| &self.values[value]));
        }
        Ok(())
    }
}
