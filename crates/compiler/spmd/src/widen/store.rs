//! The ways to store one part: as a vector, as a scatter, or transposed and in pieces.

use weft_ir::{BinaryOp, CastOp, Op, Type, Value};

use super::{
    Widener,
    access::{Addresses, PartAccess},
    pattern::{AccessGroup, Method, Pieces},
    transpose::{Keys, Register, transpose},
};
use crate::analysis::Shape;

impl Widener<'_> {
    /// Without a method, the lanes are contiguous.
    pub fn store(&mut self, group: &AccessGroup, shape: Shape, method: Option<&Method>, part: PartAccess) {
        let ty = self.part_type(group.element);
        let access = self.element_access(group);
        let value = |&(value, from): &(Value, u32)| {
            let value = self.vector(value, part.index | from);
            self.out.cast(CastOp::Bitcast, value, ty)
        };
        let values: Vec<Value> = group.stored.iter().map(value).collect();
        if let Some(Method::Pieces(pieces)) = method {
            return self.store_pieces(group, shape, pieces, part, &values);
        }
        for (offset, value) in group.offsets.iter().zip(values) {
            if let (None, Addresses::Strided(first)) = (method, part.addresses) {
                let address = self.out.offset_by(first, offset * group.size());
                self.store_under(group, address, value, part.mask);
            } else {
                let pointers = self.pointers(part.addresses, shape, offset * group.size());
                self.out.emit(Op::Scatter(access), &[pointers, value, part.mask], &[]);
            }
        }
    }

    fn store_under(&mut self, group: &AccessGroup, address: Value, value: Value, mask: Value) {
        let access = self.element_access(group);
        match self.out.is_ones(mask) {
            true => self.out.emit(Op::Store(access), &[address, value], &[]),
            false => self.out.emit(Op::MaskedStore(access), &[address, value, mask], &[]),
        };
    }

    fn store_pieces(&mut self, group: &AccessGroup, shape: Shape, pieces: &Pieces, part: PartAccess, values: &[Value]) {
        let addresses = self.run_addresses(group, part, shape, pieces);
        let members = values.iter().zip(self.member_keys(group, shape, pieces));
        let sources: Vec<Register> = members.map(|(&value, keys)| Register { value, keys }).collect();
        let (held, mut targets): (Vec<_>, Vec<Keys>) = self.piece_registers(pieces).into_iter().unzip();
        for key in targets.iter_mut().flatten() {
            *key = key.filter(|_| sources.iter().any(|source| source.keys.contains(key)));
        }
        let registers = transpose(&mut self.out, &sources, &targets);
        for ((held, keys), register) in held.iter().zip(&targets).zip(registers) {
            let firsts = (0..).step_by(pieces.length as usize);
            for ((&piece, keys), first) in held.iter().zip(keys.chunks(pieces.length as usize).cycle()).zip(firsts) {
                let Some((run, start)) = piece else { continue };
                let address = self.out.offset_by(addresses[run as usize], start * group.size());
                let piece = self.out.swizzle(register, first..first + pieces.length as i32);
                let filled = self.out.lanes(Type::BOOL, keys.iter().map(|key| key.is_some().into()));
                let active = self.piece_mask(group, shape, pieces, start, part.mask);
                let mask = self.out.binary(BinaryOp::And, filled, active);
                self.store_under(group, address, piece, mask);
            }
        }
    }
}
