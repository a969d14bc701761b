//! The ways to load one part: as a vector, as a gather, or in pieces that are then transposed.

use weft_ir::{Access, BinaryOp, CastOp, Op, Type, Value};
use weft_optimizations::Optimization;

use super::{
    Widener,
    access::{Addresses, PartAccess},
    pattern::{AccessGroup, Pieces},
    transpose::{Register, transpose},
};
use crate::analysis::Shape;

impl Widener<'_> {
    pub fn load_contiguous(&mut self, group: &AccessGroup, part: PartAccess) -> Vec<Value> {
        let Addresses::Strided(first) = part.addresses else { unreachable!("contiguous lanes have a scalar address") };
        let ty = self.part_type(group.element);
        let access = self.element_access(group);
        let load = |offset: &i64| {
            let address = self.out.offset_by(first, offset * group.size());
            self.load_under(access, ty, address, part.mask)
        };
        group.offsets.iter().map(load).collect()
    }

    fn load_under(&mut self, access: Access, ty: Type, address: Value, mask: Value) -> Value {
        match self.out.is_ones(mask) {
            true => self.out.value(Op::Load(access), &[address], ty),
            false => self.out.value(Op::MaskedLoad(access), &[address, mask], ty),
        }
    }

    pub fn gather(&mut self, group: &AccessGroup, shape: Shape, part: PartAccess) -> Vec<Value> {
        let ty = self.part_type(group.element);
        let access = self.element_access(group);
        let gather = |offset: &i64| {
            if group.size() < 4 {
                return self.gather_narrow(group, shape, part, offset * group.size());
            }
            let pointers = self.pointers(part.addresses, shape, offset * group.size());
            self.out.value(Op::Gather(access), &[pointers, part.mask], ty)
        };
        group.offsets.iter().map(gather).collect()
    }

    /// Gathers the aligned words that hold bytes or shorts. Such a word lies in the same page as its element.
    fn gather_narrow(&mut self, group: &AccessGroup, shape: Shape, part: PartAccess, bytes: i64) -> Value {
        Optimization::GatherWords.record();
        let words = self.part_type(Type::I32);
        let (pointers, within) = if let Addresses::Indexed(base, index, scale) = part.addresses {
            let base = self.out.offset_by(base, bytes);
            let misalignment = self.out.cast(CastOp::PtrToInt, base, Type::I64);
            let misalignment = self.out.immediate(BinaryOp::And, misalignment, 3);
            let aligned = self.out.offset(base, misalignment, -1);
            let misalignment = self.out.resize(misalignment, 32, false);
            let misalignment = self.out.splat(misalignment, words.lanes());
            let index = self.out.immediate(BinaryOp::Mul, index, scale);
            let distance = self.out.binary(BinaryOp::Add, index, misalignment);
            let word = self.out.immediate(BinaryOp::AShr, distance, 2);
            (self.out.offset(aligned, word, 4), self.out.immediate(BinaryOp::And, distance, 3))
        } else {
            let pointers = self.pointers(part.addresses, shape, bytes);
            let addresses = self.out.cast(CastOp::PtrToInt, pointers, self.part_type(Type::I64));
            let within = self.out.immediate(BinaryOp::And, addresses, 3);
            (self.out.offset(pointers, within, -1), self.out.resize(within, 32, false))
        };
        let access = Access { volatile: group.volatile, ..Access::aligned(4) };
        let loaded = self.out.value(Op::Gather(access), &[pointers, part.mask], words);
        let shift = self.out.immediate(BinaryOp::Shl, within, 3);
        let shifted = self.out.binary(BinaryOp::LShr, loaded, shift);
        let narrow = self.out.resize(shifted, group.element.lane_bits(), false);
        self.out.cast(CastOp::Bitcast, narrow, self.part_type(group.element))
    }

    pub fn load_pieces(&mut self, group: &AccessGroup, shape: Shape, pieces: &Pieces, part: PartAccess) -> Vec<Value> {
        let addresses = self.run_addresses(group, part, shape, pieces);
        let ty = group.element.with_lanes(pieces.length);
        let access = self.element_access(group);
        let mut registers = Vec::new();
        for (held, keys) in self.piece_registers(pieces) {
            let load = |&piece: &Option<(u32, i64)>| {
                let Some((run, start)) = piece else { return self.out.undefined(ty) };
                let address = self.out.offset_by(addresses[run as usize], start * group.size());
                let mask = self.piece_mask(group, shape, pieces, start, part.mask);
                self.load_under(access, ty, address, mask)
            };
            let loaded: Vec<Value> = held.iter().map(load).collect();
            registers.push(Register { value: self.concatenate(&loaded), keys });
        }
        let targets = self.member_keys(group, shape, pieces);
        transpose(&mut self.out, &registers, &targets)
    }

    /// Joins a power of two of scalars, or of vectors of one type.
    pub fn concatenate(&mut self, pieces: &[Value]) -> Value {
        let ty = self.out.type_of(pieces[0]);
        match pieces {
            [only] => *only,
            // Short chains of insertions fill one 128-bit register each, side by side.
            _ if !ty.is_vector() && ty.size() as usize * pieces.len() <= 16 => self.out.build_vector(pieces),
            _ => {
                let (low, high) = pieces.split_at(pieces.len() / 2);
                let low = self.concatenate(low);
                let high = self.concatenate(high);
                self.out.shuffle(low, high, 0..(ty.lanes() as usize * pieces.len()) as i32)
            }
        }
    }
}
