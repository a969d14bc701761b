//! Gives each component of the source's vectors a lane, for a layout of [`Inner::Components`]. A register then holds
//! the vectors of several work-items side by side, as memory does, and nothing is transposed.
//!
//! ```text
//! v: f32x4 = load p                v = load p + 4 * inner_lane
//! w = fmul v, (splat k)      =>    w = fmul v, k
//! x = extract w, 2                 x = components [2, 2, 2, 2] w
//! ```
//!
//! Scalars are computed alike in all the lanes of a work-item. Where the source builds a vector from like operations on
//! components, as `c.x += a.x * b; c.y += a.y * b; ...` does, those become one. Vectors of other lengths are left to
//! `scalarize`.
//!
//! [`Inner::Components`]: crate::lanes::Inner::Components

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_ir::{Access, Block, Builder, CastOp, Function, InstData, Op, SubGroupOp, Type, Value, Values, cfg::Cfg};

use crate::rewrite::{accessed, instructions, one, rewrite};

/// How many operations deep the components of a vector are compared.
const DEPTH: u32 = 64;

/// The length of the vectors that a kernel mostly moves and computes with, if lanes can stand for their components:
/// it does nothing that must happen only once for a work-item.
pub fn usual_length(kernel: &Function) -> Option<u32> {
    let mut counts = [0; 4];
    for inst in instructions(kernel) {
        let ty = match accessed(kernel, inst) {
            Some((ty, access)) if !access.volatile => ty,
            None if is_lane_wise(kernel, inst) => kernel.type_of(inst.results[0]),
            None if inst.op.is_pure() || matches!(inst.op, Op::Barrier | Op::Fence(_)) => continue,
            None if matches!(inst.op, Op::SubGroup(SubGroupOp::Barrier | SubGroupOp::Shuffle)) => continue,
            _ => return None,
        };
        if matches!(ty.lanes(), 2 | 4 | 8) {
            counts[ty.lanes().ilog2() as usize] += ty.lanes();
        }
    }
    let (bits, &count) = counts.iter().enumerate().max_by_key(|&(_, count)| count)?;
    (count > 0).then_some(1 << bits)
}

fn is_lane_wise(function: &Function, inst: &InstData) -> bool {
    match inst.op {
        Op::Cast(CastOp::Bitcast, _) => function.type_of(inst.args[0]).lanes == function.type_of(inst.results[0]).lanes,
        Op::Binary(..) | Op::Compare(..) | Op::Cast(..) | Op::Intrinsic(..) | Op::Select | Op::Freeze => true,
        _ => false,
    }
}

/// Where a component comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Undefined,
    /// All the work-item's lanes hold it.
    Scalar(Value),
    /// One lane of a packed value holds it.
    Lane(Value, i32),
}

struct Packer {
    length: u32,
    /// The packed value for each list of origins, in the block where it was built.
    built: FxHashMap<(Block, Vec<Origin>), Value>,
}

/// Each packed value is also spelt as the vector that it stands for, which is dead unless something else needs it.
pub fn pack(function: &mut Function, length: u32) {
    let mut packer = Packer { length, built: FxHashMap::default() };
    let order = Cfg::new(function).order;
    let packed_params = packer.add_parameters(function, &order[1..]);
    rewrite(function, |out, inst| packer.replacement(out, inst));

    let mut out = Builder::new(std::mem::replace(function, Function::new("")));
    for block in order {
        out.block = block;
        out.location = out.function.blocks[block].terminator_location;
        let mut terminator = out.function.blocks[block].terminator.clone();
        for edge in terminator.edges_mut() {
            for &index in &packed_params[edge.block] {
                let packed = packer.packed(&mut out, edge.args[index]);
                edge.args.extend(packed);
            }
        }
        out.terminate(terminator);
    }
    *function = out.function;
}

impl Packer {
    fn is_packed(&self, ty: Type) -> bool {
        ty.lanes().is_multiple_of(self.length)
    }

    /// Gives the blocks packed parameters in place of their vectors. Returns the positions of those vectors.
    fn add_parameters(&self, function: &mut Function, blocks: &[Block]) -> SecondaryMap<Block, Vec<usize>> {
        let mut out = Builder::new(std::mem::replace(function, Function::new("")));
        let mut positions = SecondaryMap::<Block, Vec<usize>>::new();
        let mut renamed = SecondaryMap::<Value, Option<Value>>::new();
        for &block in blocks {
            out.block = block;
            let insts = std::mem::take(&mut out.function.blocks[block].insts);
            for (index, param) in out.function.blocks[block].params.clone().into_iter().enumerate() {
                let ty = out.type_of(param);
                if self.is_packed(ty) {
                    let count = ty.lanes() / self.length;
                    let packed: Values = (0..count).map(|_| out.function.add_param(block, ty.element())).collect();
                    renamed[param] = Some(self.unpacked(&mut out, &packed));
                    positions[block].push(index);
                }
            }
            out.function.blocks[block].insts.extend(insts);
        }
        *function = out.function;
        let rename = |value: Value| renamed[value].unwrap_or(value);
        function.insts.values_mut().flat_map(|inst| &mut inst.args).for_each(|arg| *arg = rename(*arg));
        function.blocks.values_mut().for_each(|block| block.terminator.map_uses(rename));
        positions
    }

    fn replacement(&mut self, out: &mut Builder, inst: &InstData) -> Option<Values> {
        if let Some((ty, access)) = accessed(&out.function, inst) {
            return (self.is_packed(ty) && ty.lane_bits() % 8 == 0).then(|| self.access(out, inst, ty, access));
        }
        let ty = out.type_of(*inst.results.first()?);
        if !self.is_packed(ty) || !is_lane_wise(&out.function, inst) {
            return None;
        }
        let count = (ty.lanes() / self.length) as usize;
        let operand = |&arg: &Value| match out.type_of(arg).is_vector() {
            true => self.packed(out, arg),
            false => Values::from_elem(arg, count),
        };
        let operands: Vec<Values> = inst.args.iter().map(operand).collect();
        let compute = |at: usize| {
            let args: Values = operands.iter().map(|operand| operand[at]).collect();
            out.value(inst.op.clone(), &args, ty.element())
        };
        let results: Values = (0..count).map(compute).collect();
        one(self.unpacked(out, &results))
    }

    fn access(&mut self, out: &mut Builder, inst: &InstData, ty: Type, access: Access) -> Values {
        let size = ty.element().size();
        let align = access.align.min(size);
        let stored = inst.args.get(1).map(|&vector| self.packed(out, vector));
        let lane = out.value(Op::InnerLane, &[], Type::I32);
        let lane = out.resize(lane, 64, true);
        let first = out.offset(inst.args[0], lane, size.into());
        let mut loaded = Values::new();
        for at in 0..ty.lanes() / self.length {
            let address = out.offset_by(first, (at * self.length * size).into());
            match &stored {
                Some(values) => out.store(address, values[at as usize], align),
                None => loaded.push(out.load(ty.element(), address, align)),
            }
        }
        if stored.is_some() { Values::new() } else { Values::from_elem(self.unpacked(out, &loaded), 1) }
    }

    fn unpacked(&self, out: &mut Builder, packed: &[Value]) -> Value {
        let lanes = packed.iter().flat_map(|&value| (0..self.length as i32).map(move |lane| (value, lane)));
        let component = |(value, lane)| {
            let everywhere = Op::Components(vec![lane; self.length as usize].into());
            out.value(everywhere, &[value, value], out.type_of(value))
        };
        let components: Vec<Value> = lanes.map(component).collect();
        out.build_vector(&components)
    }

    fn packed(&mut self, out: &mut Builder, vector: Value) -> Values {
        let ty = out.type_of(vector);
        let origins: Vec<Origin> = (0..ty.lanes()).map(|lane| component_origin(out, vector, lane)).collect();
        origins.chunks(self.length as usize).map(|origins| self.bundle(out, origins, ty.element(), DEPTH)).collect()
    }

    /// A value that has these in the lanes of a work-item.
    fn bundle(&mut self, out: &mut Builder, origins: &[Origin], ty: Type, depth: u32) -> Value {
        let key = (out.block, origins.to_vec());
        if let Some(&known) = self.built.get(&key).filter(|&&known| out.type_of(known) == ty) {
            return known;
        }
        let value = match like_instructions(&out.function, origins).filter(|_| depth > 0) {
            Some(insts) => {
                let operand = |at: usize| {
                    let origins: Vec<Origin> = insts.iter().map(|inst| scalar_origin(out, inst.args[at])).collect();
                    self.bundle(out, &origins, out.type_of(insts[0].args[at]), depth - 1)
                };
                let args: Values = (0..insts[0].args.len()).map(operand).collect();
                out.value(insts[0].op.clone(), &args, ty)
            }
            None => blend(out, origins, ty),
        };
        self.built.insert(key, value);
        value
    }
}

/// The instructions that give these scalars, if they are different ones of one operation.
fn like_instructions(function: &Function, origins: &[Origin]) -> Option<Vec<InstData>> {
    let defining = |origin: &Origin| match *origin {
        Origin::Scalar(value) => function.defining_inst(value).filter(|inst| is_lane_wise(function, inst)).cloned(),
        _ => None,
    };
    let insts: Vec<InstData> = origins.iter().map(defining).collect::<Option<_>>()?;
    let first = &insts[0];
    let is_like =
        |inst: &InstData| inst.op == first.op && function.types_of(&inst.args) == function.types_of(&first.args);
    (insts.iter().all(is_like) && origins.iter().any(|&origin| origin != origins[0])).then_some(insts)
}

/// Puts the components in their lanes, with a shuffle for each value that they come from, after the first.
fn blend(out: &mut Builder, origins: &[Origin], ty: Type) -> Value {
    let length = origins.len() as i32;
    let place = |(own, origin): (i32, &Origin)| match *origin {
        Origin::Undefined => None,
        Origin::Scalar(value) => Some((value, own)),
        Origin::Lane(value, lane) => Some((value, lane)),
    };
    let mut places: Vec<Option<(Value, i32)>> = (0..).zip(origins).map(place).collect();
    let Some(&(mut blended, _)) = places.iter().flatten().next() else { return out.undefined(ty) };
    loop {
        let other = places.iter().flatten().map(|place| place.0).find(|&value| value != blended);
        let index = |(own, place): (i32, &Option<(Value, i32)>)| match *place {
            Some((value, lane)) if value == blended => lane,
            Some((value, lane)) if Some(value) == other => length + lane,
            _ => own,
        };
        let indices: Box<[i32]> = (0..).zip(&places).map(index).collect();
        if indices.iter().copied().eq(0..length) {
            return blended;
        }
        let taken = [blended, other.unwrap_or(blended)];
        blended = out.value(Op::Components(indices), &taken, ty);
        for (own, place) in (0..).zip(&mut places).filter(|(_, it)| it.is_some_and(|it| taken.contains(&it.0))) {
            *place = Some((blended, own));
        }
    }
}

/// Follows a component back through insertions and shuffles.
fn component_origin(out: &mut Builder, mut vector: Value, mut lane: u32) -> Origin {
    while let Some(InstData { op, args, .. }) = out.function.defining_inst(vector) {
        let length = out.type_of(*args.first().unwrap_or(&vector)).lanes();
        match (op, args.get(2).and_then(|&index| out.function.bits_of(index))) {
            (Op::Insert, Some(index)) if index == lane.into() => return scalar_origin(out, args[1]),
            (Op::Insert, Some(_)) => vector = args[0],
            (Op::Splat, _) => return scalar_origin(out, args[0]),
            (Op::Shuffle(indices), _) => {
                let Ok(index) = u32::try_from(indices[lane as usize]) else { return Origin::Undefined };
                vector = args[(index / length) as usize];
                lane = index % length;
            }
            _ => break,
        }
    }
    if out.is_undefined(vector) { Origin::Undefined } else { Origin::Scalar(out.extract(vector, lane)) }
}

fn scalar_origin(out: &mut Builder, scalar: Value) -> Origin {
    let Some(InstData { op, args, .. }) = out.function.defining_inst(scalar) else { return Origin::Scalar(scalar) };
    let lane = args.get(1).and_then(|&index| out.function.bits_of(index));
    match (op, lane) {
        (Op::Components(indices), _) if args[0] == args[1] && indices.iter().all(|&it| it == indices[0]) => {
            Origin::Lane(args[0], indices[0])
        }
        (Op::Extract, Some(lane)) if lane < out.type_of(args[0]).lanes().into() => {
            let is_built = |inst: &InstData| matches!(inst.op, Op::Insert | Op::Shuffle(_) | Op::Splat);
            match out.function.defining_inst(args[0]).is_some_and(is_built) {
                true => component_origin(out, args[0], lane as u32),
                false => Origin::Scalar(scalar),
            }
        }
        _ => Origin::Scalar(scalar),
    }
}
