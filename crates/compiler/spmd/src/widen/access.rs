//! Loads and stores: finds the addresses of each part, and the way to reach them.
//!
//! ```text
//! x = in[id]                           x = load in + first_id
//! x = in[2 * id]; y = in[2 * id + 1]   a = load in + 2 * first_id; b = the vector after it; x, y = shuffles of a and b
//! x = in[index[id]]                    x = gather in, (load index + first_id)
//! ```

use weft_ir::{Access, BinaryOp, CastOp, Constant, Function, Inst, InstData, Intrinsic, Op, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use super::{
    Widener,
    pattern::{self, AccessGroup, Method, Pieces},
    transpose::Keys,
};
use crate::{
    Machine, RemarkKind,
    analysis::{Shape, extends_without_wrap},
    prepare::address::{gcd, split_constant},
    strides,
};

/// The addresses of a group's lowest member in the lanes of one part.
#[derive(Clone, Copy)]
pub enum Addresses {
    /// The first lane's, from which the strides give the others.
    Strided(Value),
    /// A scalar base, a vector of 32-bit indices, and their scale.
    Indexed(Value, Value, i64),
    Pointers(Value),
}

#[derive(Clone, Copy)]
pub struct PartAccess {
    pub index: u32,
    pub mask: Value,
    pub addresses: Addresses,
    /// The lanes are permuted, so only `addresses` says where they point, and not the group's own address.
    pub permuted: bool,
}

/// Whether an offset is within a small object, rather than a small id times any scale. Only `narrow` leaves those.
fn is_narrowed(offset: &InstData) -> bool {
    matches!(offset.op, Op::Offset { in_bounds: true, .. })
}

impl Widener<'_> {
    /// Emits the load or the store at `index`, with its neighbours where that pays.
    pub fn access(&mut self, insts: &[Inst], index: usize) {
        let Some(mut group) = AccessGroup::starting(self.source, &insts[index..=index]) else { return };
        let inst = &self.source.insts[insts[index]];
        let shape = self.shape(group.base);
        if self.is_uniform_in_part(group.base) {
            return self.access_scalars(insts[index]);
        } else if !group.is_vectorizable() {
            return self.each_lane(inst, "the size of the access is no power of two");
        } else if let Some(deferred) = self.deferred.remove(&insts[index]) {
            group = deferred;
        } else if self.is_tuned() && !group.is_contiguous(shape, self.lanes) {
            let merged = AccessGroup::starting(self.source, &insts[index..]);
            group = merged
                .filter(|merged| !merged.overwrites_itself(shape, self.lanes))
                .filter(|merged| merged.members.len() > 1 && Optimization::MergeAccesses.fires())
                .unwrap_or(group);
            if let [earlier @ .., last] = &group.members[..]
                && group.stores
                && !earlier.is_empty()
            {
                // Stores go together at the last of them, where all their values exist.
                self.emitted.extend(earlier);
                self.deferred.insert(*last, group);
                return;
            }
            self.emitted.extend(&group.members);
        }
        if self.is_tuned() && !group.stores && self.is_affine(shape) {
            self.prefetch(inst.args[0], group.is_contiguous(shape, self.lanes));
        }
        let operands = group.members.iter().flat_map(|&member| &self.source.insts[member].args);
        let bits = operands.fold(0, |bits, &operand| bits | self.shape(operand).varies());
        let loaded = self.access_merged(&group, bits);
        for (at, &member) in group.members.iter().enumerate().filter(|_| !group.stores) {
            let result = self.source.insts[member].results[0];
            let ty = self.kept_type(result);
            self.values[result] = loaded.iter().map(|part| self.out.cast(CastOp::Bitcast, part[at], ty)).collect();
        }
    }

    /// An access at one address for each part.
    fn access_scalars(&mut self, inst: Inst) {
        let inst = &self.source.insts[inst];
        let bits = inst.args.iter().fold(0, |bits, &arg| bits | self.shape(arg).varies());
        let parts = self.lanes.distinct_parts(bits);
        let is_one_part = parts.clone().count() == 1;
        let types = self.result_types(inst);
        let emit = |part: u32| {
            let mask = self.mask_for(part, bits);
            let mut args = vec![self.scalar(inst.args[0], part)];
            // The block runs only if some lane is active, but that may be in another part.
            if !is_one_part {
                let any = self.any(&[mask]);
                args[0] = self.or_sink(any, args[0]);
            }
            args.extend(inst.args.get(1).map(|&value| self.last_active(value, part, mask)));
            self.out.emit(inst.op.clone(), &args, &types)
        };
        let values = parts.flat_map(emit).collect();
        if let Some(&result) = inst.results.first() {
            self.values[result] = values;
        }
    }

    /// The value in the last active lane of a part, or in any if none is active.
    fn last_active(&mut self, value: Value, part: u32, mask: Value) -> Value {
        if self.is_uniform_in_part(value) {
            return self.scalar(value, part);
        }
        let vector = self.vector(value, part);
        let bits = self.mask_bits(&[mask]);
        let bits = self.out.immediate(BinaryOp::Or, bits, 1);
        let zeros = self.out.intrinsic(Intrinsic::Ctlz, &[bits]);
        let lane = self.out.immediate(BinaryOp::Xor, zeros, 63);
        let lane = self.out.resize(lane, 32, false);
        self.out.value(Op::Extract, &[vector, lane], self.source.type_of(value))
    }

    pub fn part(&mut self, group: &AccessGroup, index: u32, bits: u32) -> PartAccess {
        PartAccess {
            index,
            mask: self.mask_for(index, bits),
            addresses: self.addresses(group.base, group.first, index),
            permuted: false,
        }
    }

    /// Where the lanes of a part point, `bytes` past a source pointer.
    pub fn addresses(&mut self, pointer: Value, bytes: i64, part: u32) -> Addresses {
        if self.is_affine(self.shape(pointer)) {
            let first = self.scalar(pointer, part);
            return Addresses::Strided(self.out.offset_by(first, bytes));
        }
        match self.index_from(pointer, bytes, part, |this, base| this.is_uniform_in_part(base)) {
            Some(indexed) if Optimization::IndexedAddresses.fires() => indexed,
            _ => {
                let pointers = self.vector(pointer, part);
                Addresses::Pointers(self.out.offset_by(pointers, bytes))
            }
        }
    }

    /// The addresses of a group of loads as indices from the start of its object, where that is known.
    fn addresses_from_root(&mut self, group: &AccessGroup, part: PartAccess) -> Option<Addresses> {
        if part.permuted {
            return None;
        }
        let is_root = |this: &Self, base: Value| match this.source.def(base) {
            ValueDef::Parameter(block) => *block == Function::ENTRY && this.parameters_start_objects,
            ValueDef::Constant(constant) => matches!(constant, Constant::Address(_)),
            ValueDef::Result(inst) => {
                matches!(this.source.insts[*inst].op, Op::Slot(_)) && this.is_uniform_in_part(base)
            }
        };
        let Some(Addresses::Indexed(base, index, scale)) =
            self.index_from(group.base, group.first, part.index, is_root)
        else {
            return None;
        };
        let (root, bytes) = split_constant(&self.out.function, base);
        let is_whole_index = bytes % scale == 0 && scale % i64::from(group.align.min(8)) == 0;
        if group.stores || !is_whole_index || !Optimization::IdleLanesLoadStart.fires() {
            return None;
        }
        let index = self.out.immediate(BinaryOp::Add, index, bytes / scale);
        Some(Addresses::Indexed(root, index, scale))
    }

    /// Follows narrowed offsets down to a base that `is_base` accepts, or to a private variable.
    fn index_from(
        &mut self,
        pointer: Value,
        bytes: i64,
        part: u32,
        is_base: fn(&Self, Value) -> bool,
    ) -> Option<Addresses> {
        let mut base = pointer;
        let mut terms = Vec::new();
        let mut fixed = bytes;
        while !is_base(self, base) {
            let inst = self.source.defining_inst(base)?;
            let Op::Offset { scale, .. } = inst.op else {
                if !matches!(inst.op, Op::Slot(_)) {
                    return None;
                }
                // The copies of a private variable: the index is that of the lane's work-item.
                terms.push((None, self.shape(base).displacement(self.lanes.components() + 1)));
                break;
            };
            match (self.source.signed_of(inst.args[1]), self.source.defining_inst(inst.args[1])) {
                (Some(constant), _) => fixed = fixed.wrapping_add(constant.wrapping_mul(scale)),
                (_, Some(index)) if is_narrowed(inst) && extends_without_wrap(&index.op) => {
                    terms.push((Some(index.args[0]), scale));
                }
                _ => return None,
            }
            base = inst.args[0];
        }
        // x86 addresses scale by at most 8; a larger factor is cheaper in 32 bits.
        let unit = terms.iter().fold(8, |unit, (_, scale)| gcd(unit, scale.unsigned_abs())) as i64;
        let mut sum = self.out.int(self.part_type(Type::I32), 0);
        for (index, scale) in terms {
            let index = match index {
                Some(index) => self.vector(index, part),
                None => {
                    let items = (0..self.lanes.vector()).map(|lane| i64::from(lane / (self.lanes.components() + 1)));
                    self.out.lanes(Type::I32, items)
                }
            };
            let index = self.out.immediate(BinaryOp::Mul, index, scale / unit);
            sum = self.out.binary(BinaryOp::Add, sum, index);
        }
        let base = self.scalar(base, part);
        Some(Addresses::Indexed(self.out.offset_by(base, fixed), sum, unit))
    }

    /// The address of each lane, as a vector.
    pub fn pointers(&mut self, addresses: Addresses, shape: Shape, bytes: i64) -> Value {
        match addresses {
            Addresses::Strided(first) => {
                let steps = (0..self.lanes.vector()).map(|lane| shape.displacement(lane));
                let steps = self.out.lanes(if shape.spread() < 1 << 31 { Type::I32 } else { Type::I64 }, steps);
                let first = self.out.offset_by(first, bytes);
                self.out.offset(first, steps, 1)
            }
            Addresses::Indexed(base, index, scale) => {
                let base = self.out.offset_by(base, bytes);
                self.out.offset(base, index, scale)
            }
            Addresses::Pointers(pointers) => self.out.offset_by(pointers, bytes),
        }
    }

    /// The address of the first lane of each run. Unless the pieces are masked, an inactive one points where it does
    /// no harm.
    pub fn run_addresses(
        &mut self,
        group: &AccessGroup,
        part: PartAccess,
        shape: Shape,
        pieces: &Pieces,
    ) -> Vec<Value> {
        let mut addresses = part.addresses;
        if !self.out.is_ones(part.mask) && !pieces.are_masked {
            addresses = match self.addresses_from_root(group, part) {
                // Some lane reads the group from this object, so it is large enough to be read at its start.
                Some(Addresses::Indexed(root, index, scale)) => {
                    let start = self.out.int(self.part_type(Type::I32), 0);
                    Addresses::Indexed(root, self.out.select(part.mask, index, start), scale)
                }
                _ => {
                    let pointers = self.pointers(addresses, shape, 0);
                    Addresses::Pointers(self.or_sink(part.mask, pointers))
                }
            };
        }
        let lanes = (0..self.lanes.vector()).step_by(1 << pieces.run_bits);
        match addresses {
            Addresses::Strided(first) => {
                lanes.map(|lane| self.out.offset_by(first, shape.displacement(lane))).collect()
            }
            Addresses::Indexed(base, index, scale) => {
                let address = |lane: u32| {
                    let index = self.out.extract(index, lane);
                    self.out.offset(base, index, scale)
                };
                lanes.map(address).collect()
            }
            Addresses::Pointers(pointers) => lanes.map(|lane| self.out.extract(pointers, lane)).collect(),
        }
    }

    /// Returns what each member loads, part by part.
    pub fn access_parts(&mut self, group: &AccessGroup, shape: Shape, parts: &[PartAccess]) -> Vec<Value> {
        let machine = self.context.machine;
        let masks = parts.iter().map(|part| part.mask).collect::<Vec<_>>();
        let full = self.is_full(&masks);
        let contiguous = group.is_contiguous(shape, self.lanes);
        let is_rare = self.source.blocks[self.block].cold && !self.is_affine(shape);
        let is_hot = self.is_tuned() && !is_rare;
        let (method, cost) = match is_hot {
            true => pattern::choose(group, shape, self.lanes, &machine, !full),
            // One instruction is quicker to compile than a load for each lane.
            false => {
                let machine = Machine { gather: machine.gather.map(|_| 0), ..machine };
                pattern::choose(group, Shape::varying(self.lanes.all()), self.lanes, &machine, true)
            }
        };
        // One plain or masked instruction does it.
        let direct = contiguous && (full || group.can_mask(&machine));
        let emit = |this: &mut Self| {
            if !direct {
                this.remark_on(group, shape, &method);
                if matches!(&method, Method::Pieces(pieces) if pieces.length > 1) {
                    Optimization::TransposeAccesses.record();
                }
            }
            let emit_part = |&part: &PartAccess| match (group.stores, &method) {
                (false, _) if direct => this.load_contiguous(group, part),
                (false, Method::Indexed) => this.gather(group, shape, part),
                (false, Method::Pieces(pieces)) => this.load_pieces(group, shape, pieces, part),
                (true, method) => {
                    this.store(group, shape, (!direct).then_some(method), part);
                    Vec::new()
                }
            };
            parts.iter().flat_map(emit_part).collect()
        };
        let unmasked_is_better = if contiguous {
            !direct || group.stores && !machine.mask_registers
        } else if is_hot {
            let (_, unmasked_cost) = pattern::choose(group, shape, self.lanes, &machine, false);
            2 * unmasked_cost <= cost
        } else {
            false
        };
        if full || !unmasked_is_better || !Optimization::UnmaskedAccess.fires() {
            return emit(self);
        }
        let mut can_omit_masks = self.all(&masks);
        let in_one_page = if is_hot { self.lies_in_one_page(group, shape, parts) } else { None };
        if let Some(in_one_page) = in_one_page {
            can_omit_masks = self.out.binary(BinaryOp::Or, can_omit_masks, in_one_page);
        }
        let mask = self.constant_mask(true)[0];
        let unmasked: Vec<PartAccess> = parts.iter().map(|&part| PartAccess { mask, ..part }).collect();
        let without_masks = |this: &mut Self| {
            let loaded = this.access_parts(group, shape, &unmasked);
            if in_one_page.is_some() { this.clear_idle_floats(loaded, &masks) } else { loaded }
        };
        self.if_likely(can_omit_masks, without_masks, |this| this.without_remarks(emit))
    }

    /// Builds a rare path, which earns no remarks.
    pub fn without_remarks<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let count = self.context.remarks.len();
        let result = build(self);
        self.context.remarks.truncate(count);
        result
    }

    fn remark_on(&mut self, group: &AccessGroup, shape: Shape, method: &Method) {
        let kind = if group.stores { RemarkKind::Scatter } else { RemarkKind::Gather };
        match method {
            Method::Pieces(pieces) if pieces.run_bits > 0 => {}
            _ if self.is_affine(shape) => {
                self.remark(kind, &format!("neighbouring work-items are {} bytes apart", shape.displacement(1)));
            }
            _ => self.remark(kind, strides::IRREGULAR),
        }
    }

    /// The access for a vector of a group's elements.
    pub fn element_access(&self, group: &AccessGroup) -> Access {
        Access { volatile: group.volatile, ..Access::aligned(group.align.min(group.element.size())) }
    }

    /// The elements that each member needs, by lane of the first segment.
    pub fn member_keys(&self, group: &AccessGroup, shape: Shape, pieces: &Pieces) -> Vec<Keys> {
        let lanes = self.lanes.vector() / pieces.segments;
        let key = |lane: u32, offset: i64| {
            let in_run = lane & ((1 << pieces.run_bits) - 1);
            Some((lane >> pieces.run_bits, shape.displacement(in_run) / group.size() + offset))
        };
        group.offsets.iter().map(|&offset| (0..lanes).map(|lane| key(lane, offset)).collect()).collect()
    }

    /// The pieces that share each register, as runs and starts, with the elements that its first segment then holds.
    pub fn piece_registers(&self, pieces: &Pieces) -> Vec<(Keys, Keys)> {
        let vector = self.lanes.vector() / pieces.segments;
        let runs = |&start: &i64| (0..vector >> pieces.run_bits).map(move |run| (run, start));
        let all: Vec<(u32, i64)> = pieces.starts.iter().flat_map(runs).collect();
        let elements =
            |&(run, start): &(u32, i64)| (start..start + i64::from(pieces.length)).map(move |at| Some((run, at)));
        let register = |chunk: &[(u32, i64)]| {
            let keys = chunk.iter().flat_map(elements).chain(std::iter::repeat(None));
            let in_segment = |segment: u32| {
                let own =
                    chunk.iter().map(move |&(run, start)| Some((run + segment * (vector >> pieces.run_bits), start)));
                own.chain(std::iter::repeat(None)).take((vector / pieces.length) as usize)
            };
            ((0..pieces.segments).flat_map(in_segment).collect(), keys.take(vector as usize).collect())
        };
        all.chunks((vector / pieces.length) as usize).map(register).collect()
    }
}
