//! Finds the memory that each pointer may point into, for a GPU that reaches a buffer only through a binding.
//!
//! ```text
//! p = offset a, i        the argument a
//! q = select c, a, b     a or b
//! r = load *global p     anything that the launch names
//! ```

use cranelift_entity::SecondaryMap;
use weft_abi::vulkan::Source;
use weft_ir::cfg::Cfg;
use weft_ir::{
    Block, CastOp, Constant, Function, FunctionId, InstData, Module, Op, Ordering, Query, Space, Terminator, Value,
    ValueDef,
};

use crate::{Parameter, Translation};

/// The first of every kernel's sources. Its arguments follow, each image with its pixels after it. The driver
/// learns of the first four too late to choose a variant by them, and so they come first for bindings of their own.
const COMMON: [Source; 5] =
    [Source::Parameters, Source::Printf, Source::Globals, Source::InitialConstants, Source::Constants];

/// A set of a kernel's sources, by their positions. The last bit stands for all that have none of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origins(u128);

impl Origins {
    pub const NONE: Self = Self(0);
    pub const PARAMETERS: Self = Self::only(0);
    const PRINTF: Self = Self::only(1);
    const GLOBALS: Self = Self::only(2);
    const INITIAL_CONSTANTS: Self = Self::only(3);
    pub const CONSTANTS: Self = Self::only(4);
    /// Those of a pointer that cannot be traced.
    pub const UNKNOWN: Self = Self(!Self::PARAMETERS.0);

    const LAST: usize = u128::BITS as usize - 1;

    const fn only(position: usize) -> Self {
        Self(1 << if position < Self::LAST { position } else { Self::LAST })
    }

    pub const fn with(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }

    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Default)]
pub struct Provenance {
    sources: Vec<Source>,
    /// Those that some access may reach.
    accessed: Origins,
    of: SecondaryMap<FunctionId, SecondaryMap<Value, Origins>>,
}

impl Provenance {
    pub fn of(&self, id: FunctionId, function: &Function, pointer: Value) -> Origins {
        match function.def(pointer) {
            ValueDef::Constant(Constant::Address(_)) => Origins::CONSTANTS,
            ValueDef::Constant(Constant::Bits(0) | Constant::Undefined) => Origins::NONE,
            ValueDef::Constant(_) => Origins::UNKNOWN,
            _ => self.of[id][pointer],
        }
    }

    /// The sources that need a binding, each with the set that it stands in.
    pub fn accessed(&self) -> impl Iterator<Item = (Source, Origins)> {
        let all = self.sources.iter().enumerate().map(|(position, &source)| (source, Origins::only(position)));
        all.filter(|&(_, own)| self.accessed.meets(own))
    }
}

pub fn trace(translation: &mut Translation) {
    let module = &*translation.module;
    let mut tracer = Tracer {
        module,
        found: Provenance { sources: COMMON.into(), ..Provenance::default() },
        images: Origins::NONE,
        absent: Origins::PRINTF.with(Origins::GLOBALS),
        returned: SecondaryMap::new(),
        changed: true,
    };
    tracer.add_arguments(translation.kernel, translation.request.parameters);
    // Callers come first.
    let orders: Vec<_> = module.functions.iter().rev().map(|(id, function)| (id, Cfg::new(function).order)).collect();
    while std::mem::take(&mut tracer.changed) {
        for (id, order) in &orders {
            order.iter().for_each(|&block| tracer.visit(*id, block));
        }
    }
    if module.globals.is_empty() && !has_total_fence(module) {
        tracer.absent = tracer.absent.with(Origins::CONSTANTS);
    }
    if tracer.absent.meets(Origins::GLOBALS) {
        tracer.absent = tracer.absent.with(Origins::INITIAL_CONSTANTS);
    }
    tracer.found.accessed.0 &= !tracer.absent.0;
    translation.provenance = tracer.found;
}

/// Such a fence writes a word among the constants.
fn is_total_fence(inst: &InstData) -> bool {
    inst.op == Op::Fence(Ordering::SeqCst)
}

fn has_total_fence(module: &Module) -> bool {
    module.functions.values().flat_map(|function| function.insts.values()).any(is_total_fence)
}

fn may_be_global(function: &Function, value: Value) -> bool {
    matches!(function.type_of(value).space(), Some(Space::Global | Space::Constant | Space::Generic))
}

struct Tracer<'a> {
    module: &'a Module,
    found: Provenance,
    /// The descriptors, whose one pointer is to the next source.
    images: Origins,
    /// What the kernel never names.
    absent: Origins,
    /// Of any pointer that a function returns.
    returned: SecondaryMap<FunctionId, Origins>,
    changed: bool,
}

impl Tracer<'_> {
    fn add_arguments(&mut self, kernel: FunctionId, parameters: &[Parameter]) {
        let function = &self.module.functions[kernel];
        let mut images = 0..;
        for (&value, &parameter) in function.params().iter().zip(parameters) {
            let sources = &mut self.found.sources;
            let own = Origins::only(sources.len());
            match parameter {
                Parameter::Value { offset } if may_be_global(function, value) => {
                    sources.push(Source::Argument { offset })
                }
                Parameter::Image { offset } => {
                    sources.push(Source::Argument { offset });
                    sources.extend(images.next().map(|image| Source::Pixels { image }));
                    if sources.len() <= Origins::LAST {
                        self.images = self.images.with(own);
                    }
                }
                _ => continue,
            }
            self.add(kernel, value, own);
        }
    }

    fn add(&mut self, id: FunctionId, value: Value, more: Origins) {
        if may_be_global(&self.module.functions[id], value) {
            let known = &mut self.found.of[id][value];
            self.changed |= known.with(more) != *known;
            *known = known.with(more);
        }
    }

    /// The origins of all the pointers among these values.
    fn union(&self, id: FunctionId, values: &[Value]) -> Origins {
        let function = &self.module.functions[id];
        let pointers = values.iter().filter(|&&value| may_be_global(function, value));
        pointers.fold(Origins::NONE, |all, &pointer| all.with(self.found.of(id, function, pointer)))
    }

    /// From arguments in the function `id`, to the parameters of a block or a callee.
    fn pass(&mut self, id: FunctionId, args: &[Value], owner: FunctionId, params: &[Value]) {
        for (&arg, &param) in args.iter().zip(params) {
            self.add(owner, param, self.union(id, &[arg]));
        }
    }

    fn visit(&mut self, id: FunctionId, block: Block) {
        let function = &self.module.functions[id];
        for inst in function.insts_in(block) {
            self.note_accesses(id, inst);
            let origins = self.origins_of_results(id, inst);
            inst.results.iter().for_each(|&result| self.add(id, result, origins));
        }
        let terminator = &function.blocks[block].terminator;
        for edge in terminator.edges() {
            self.pass(id, &edge.args, id, &function.blocks[edge.block].params);
        }
        if let Terminator::Return(values) = terminator {
            let all = self.returned[id].with(self.union(id, values));
            self.changed |= std::mem::replace(&mut self.returned[id], all) != all;
        }
    }

    fn note_accesses(&mut self, id: FunctionId, inst: &InstData) {
        let reached = match inst.op {
            Op::Load(_) | Op::Store(_) | Op::Fill(_) | Op::Atomic(..) => self.union(id, &inst.args[..1]),
            Op::Copy(_) | Op::Move(_) => self.union(id, &inst.args[..2]),
            _ if is_total_fence(inst) => Origins::CONSTANTS,
            _ => return,
        };
        self.found.accessed = self.found.accessed.with(reached);
    }

    fn origins_of_results(&mut self, id: FunctionId, inst: &InstData) -> Origins {
        match inst.op {
            Op::Query(query @ (Query::Printf | Query::Globals)) => {
                let own = if query == Query::Printf { Origins::PRINTF } else { Origins::GLOBALS };
                self.absent.0 &= !own.0;
                own
            }
            Op::Call(callee) => {
                self.pass(id, &inst.args, callee, self.module.functions[callee].params());
                self.returned[callee]
            }
            Op::Load(_) => self.origins_of_stored(id, inst.args[0]),
            Op::Cast(CastOp::IntToPtr, _) => Origins::UNKNOWN,
            _ if inst.op.is_pure() => self.union(id, &inst.args),
            _ => Origins::UNKNOWN,
        }
    }

    /// Of a pointer that is read from this address. Those among the constants point to other constants.
    fn origins_of_stored(&self, id: FunctionId, address: Value) -> Origins {
        let space = self.module.functions[id].type_of(address).space();
        let Origins(place) = self.union(id, &[address]);
        let is_known = matches!(space, Some(Space::Global | Space::Constant))
            && place & !self.images.with(Origins::CONSTANTS).0 == 0;
        if is_known { Origins((place & self.images.0) << 1 | place & Origins::CONSTANTS.0) } else { Origins::UNKNOWN }
    }
}
