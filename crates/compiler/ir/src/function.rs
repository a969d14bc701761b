//! A function: its blocks, instructions, values and memory slots.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Global, Location, Op, Scalar, Space, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inst(u32);
entity_impl!(Inst, "i");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "s");

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// The same bits, zero-extended, in every lane: an integer, a float or an address.
    Bits(u128),
    /// The bits of each lane, which are not all equal.
    Lanes(Box<[u64]>),
    /// An arbitrary value: LLVM's `undef`.
    Undefined,
    Address(Global),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueDef {
    /// Belongs to no block, and may be used anywhere in the function.
    Constant(Constant),
    Parameter(Block),
    Result(Inst),
}

#[derive(Clone, Debug)]
pub struct InstData {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    pub location: Location,
}

/// A transfer of control, with a value for each parameter of its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    pub args: Vec<Value>,
}

impl Edge {
    /// An edge to a block without parameters.
    pub fn to(block: Block) -> Self {
        Self { block, args: Vec::new() }
    }
}

/// Several edges of one terminator may share a target, with different arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge when the condition holds.
    Branch(Value, [Edge; 2]),
    /// Takes the edge at the position of the matching case, or else the last: there is one more edge than cases.
    Switch {
        value: Value,
        cases: Vec<u64>,
        edges: Vec<Edge>,
    },
    Return(Values),
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch { edges, .. } => edges,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch { edges, .. } => edges,
            Self::Return(_) | Self::Unreachable => &mut [],
        }
    }

    /// Leads the edges to one block to another, which has the same parameters.
    pub fn retarget(&mut self, from: Block, to: Block) {
        self.edges_mut().iter_mut().filter(|edge| edge.block == from).for_each(|edge| edge.block = to);
    }

    /// The values that it reads itself, apart from its edges' arguments.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Branch(value, _) | Self::Switch { value, .. } => std::slice::from_ref(value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    /// Its operands, then its edges' arguments.
    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    /// Replaces each of its [`Self::uses`].
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Self::Branch(value, _) | Self::Switch { value, .. } => *value = map(*value),
            Self::Return(values) => values.iter_mut().for_each(|value| *value = map(*value)),
            Self::Jump(_) | Self::Unreachable => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(|value| *value = map(*value));
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    pub terminator_location: Location,
    /// Rarely reached: worth no registers, and placed out of line.
    pub cold: bool,
}

/// Memory that lasts for one call: a work-item's own, or, in a kernel and in [`Space::Local`], its group's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub space: Space,
    pub size: u64,
    pub align: u32,
}

/// Blocks that the entry cannot reach, and instructions in no block, are no part of the function.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub returns: Vec<Type>,
    /// Positions of the pointer parameters whose memory is reached through nothing else during the call.
    pub no_alias: Vec<u32>,
    /// Rarely called.
    pub cold: bool,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub insts: PrimaryMap<Inst, InstData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    values: PrimaryMap<Value, (Type, ValueDef)>,
    constants: FxHashMap<(Type, Constant), Value>,
}

impl Function {
    /// The first block. Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: Block = Block(0);

    /// A function with an empty entry block.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            returns: Vec::new(),
            no_alias: Vec::new(),
            cold: false,
            blocks: [BlockData::default()].into_iter().collect(),
            insts: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            values: PrimaryMap::new(),
            constants: FxHashMap::default(),
        }
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[Self::ENTRY].params
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.values[value].0
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }

    /// The instructions of a block, in order.
    pub fn insts_in(&self, block: Block) -> impl DoubleEndedIterator<Item = &InstData> + Clone {
        self.blocks[block].insts.iter().map(|&inst| &self.insts[inst])
    }

    /// The values that a block defines: its parameters, and then its instructions' results.
    pub fn defined_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let results = self.insts_in(block).flat_map(|inst| &inst.results);
        self.blocks[block].params.iter().chain(results).copied()
    }

    /// The values that a block's instructions and its terminator read.
    pub fn used_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let args = self.insts_in(block).flat_map(|inst| &inst.args).copied();
        args.chain(self.blocks[block].terminator.uses())
    }

    /// Those of the instructions and the terminators, block by block.
    pub fn locations(&self) -> impl Iterator<Item = Location> {
        let of_block = |(block, data): (Block, &BlockData)| {
            self.insts_in(block).map(|inst| inst.location).chain([data.terminator_location])
        };
        self.blocks.iter().flat_map(of_block)
    }

    pub fn has_op(&self, block: Block, op: &Op) -> bool {
        self.insts_in(block).any(|inst| inst.op == *op)
    }

    pub fn def(&self, value: Value) -> &ValueDef {
        &self.values[value].1
    }

    /// The instruction that gives this value, if one does.
    pub fn defining_inst(&self, value: Value) -> Option<&InstData> {
        match self.def(value) {
            ValueDef::Result(inst) => Some(&self.insts[*inst]),
            _ => None,
        }
    }

    pub fn is_constant(&self, value: Value) -> bool {
        matches!(self.def(value), ValueDef::Constant(_))
    }

    /// The bits of a constant whose lanes are all equal.
    pub fn bits_of(&self, value: Value) -> Option<u128> {
        match self.def(value) {
            ValueDef::Constant(Constant::Bits(bits)) => Some(*bits),
            _ => None,
        }
    }

    /// [`Self::bits_of`], sign-extended, for lanes of at most 64 bits.
    pub fn signed_of(&self, value: Value) -> Option<i64> {
        let unused = 64u32.checked_sub(self.type_of(value).lane_bits())?;
        self.bits_of(value).map(|bits| (bits as i64) << unused >> unused)
    }

    /// Puts the slots of one address space, and all pointers into it, in another.
    pub fn move_space(&mut self, from: Space, to: Space) {
        let types = self.values.values_mut().map(|value| &mut value.0).chain(&mut self.returns);
        types.filter(|ty| ty.space() == Some(from)).for_each(|ty| ty.scalar = Scalar::Pointer(to));
        self.slots.values_mut().filter(|slot| slot.space == from).for_each(|slot| slot.space = to);
        self.constants.retain(|(ty, _), _| ty.space() != Some(from));
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.values.push((ty, ValueDef::Parameter(block)));
        self.blocks[block].params.push(value);
        value
    }

    /// Adds an instruction at the end of a block, and returns its results.
    pub fn append(&mut self, block: Block, op: Op, args: &[Value], results: &[Type], location: Location) -> Values {
        let inst = self.insts.next_key();
        let results: Values = results.iter().map(|&ty| self.values.push((ty, ValueDef::Result(inst)))).collect();
        self.insts.push(InstData { op, args: args.into(), results: results.clone(), location });
        self.blocks[block].insts.push(inst);
        results
    }

    /// The one value that stands for this constant. Bits beyond the lane's are dropped.
    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        let kept = u128::MAX >> (128 - ty.lane_bits());
        let constant = match constant {
            Constant::Bits(bits) => Constant::Bits(bits & kept),
            Constant::Lanes(mut lanes) => {
                lanes.iter_mut().for_each(|lane| *lane &= kept as u64);
                let all_equal = lanes.iter().all(|&lane| lane == lanes[0]);
                if all_equal { Constant::Bits(lanes[0].into()) } else { Constant::Lanes(lanes) }
            }
            other => other,
        };
        let values = &mut self.values;
        let new = |(ty, constant): &(Type, Constant)| values.push((*ty, ValueDef::Constant(constant.clone())));
        *self.constants.entry((ty, constant)).or_insert_with_key(new)
    }

    /// A constant with these bits, sign-extended, in every lane.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(ty, Constant::Bits(i128::from(value) as u128))
    }
}
