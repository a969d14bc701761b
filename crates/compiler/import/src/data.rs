//! Constant variables, as bytes.

use weft_ir::{Global, GlobalData, Relocation, Space};
use weft_llvm::{Opcode, TypeKind, Value};

use super::{Importer, simple_type};

impl<'c> Importer<'_, 'c> {
    pub(super) fn global(&mut self, variable: Value<'c>) -> Result<Global, String> {
        if let Some(&known) = self.globals.get(&variable) {
            return Ok(known);
        }
        let name = variable.name();
        let Some(initializer) = variable.initializer() else {
            return Err(format!("constant data cannot hold the address of the variable '{name}'"));
        };
        let ty = variable.value_type();
        let mut data = GlobalData {
            name,
            space: simple_type(variable.type_of())?.space().unwrap_or(Space::Constant),
            align: variable.alignment().max(self.source.alignment_of(ty)),
            bytes: Vec::new(),
            relocations: Vec::new(),
        };
        // It may hold its own address.
        let global = self.module.globals.push(data.clone());
        self.globals.insert(variable, global);
        data.bytes = vec![0; self.source.size_of(ty) as usize];
        self.write(initializer, 0, &mut data)?;
        self.module.globals[global] = data;
        Ok(global)
    }

    fn write(&mut self, value: Value<'c>, offset: u64, data: &mut GlobalData) -> Result<(), String> {
        let ty = value.type_of();
        let mut put = |bytes: &[u8]| data.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        if value.is_zero() || value.is_undefined() {
            return Ok(());
        }
        if let Some(bytes) = value.as_bytes() {
            put(bytes);
        } else if let Some(bits) = value.as_bits() {
            put(&bits.to_le_bytes()[..simple_type(ty)?.size() as usize]);
        } else if value.is_variable() || value.expression().is_some() {
            match self.address(value)? {
                (Some(target), addend) => data.relocations.push(Relocation { offset, target, addend }),
                (None, bits) => put(&bits.to_le_bytes()),
            }
        } else {
            for (part, at) in value.operands().zip(0..) {
                let inner = match ty.kind() {
                    TypeKind::LLVMStructTypeKind => self.source.offset_of(ty, at),
                    _ => self.source.size_of(ty.element()) * u64::from(at),
                };
                self.write(part, offset + inner, data)?;
            }
        }
        Ok(())
    }

    /// A 64-bit constant, as a global's address and a number to add.
    fn address(&mut self, value: Value<'c>) -> Result<(Option<Global>, i64), String> {
        let unsupported = || format!("the initial value {value:?} is not supported");
        if simple_type(value.type_of())?.lane_bits() != 64 && value.as_bits().is_none() {
            return Err(unsupported());
        }
        let added = match value.expression() {
            _ if value.is_variable() => return Ok((Some(self.global(value)?), 0)),
            _ if value.is_zero() => return Ok((None, 0)),
            None => return value.as_integer().map(|bits| (None, bits as i64)).ok_or_else(unsupported),
            Some(Opcode::LLVMGetElementPtr) => self.source.constant_offset(value),
            Some(Opcode::LLVMAdd) => value.operand(1).as_integer().map(|bits| bits as i64),
            Some(Opcode::LLVMAddrSpaceCast | Opcode::LLVMPtrToInt | Opcode::LLVMIntToPtr) => Some(0),
            Some(_) => None,
        };
        let (global, addend) = self.address(value.operand(0))?;
        Ok((global, addend.wrapping_add(added.ok_or_else(unsupported)?)))
    }
}
