//! The OpenCL.std instructions, most of which are OpenCL C's built-in functions under another name.

use spirv::{FPRoundingMode, Op, OpenclStd100Op as Std};

use super::{Body, Definition, Translate, conversions::rounding_suffix, emit};
use crate::{
    binary::Operands,
    error::{Result, refuse},
    mangle::Argument,
    types::Type,
    value::{Value, list},
};

pub fn translator(op: Op) -> Option<Translate> {
    (op == Op::ExtInst).then_some(|body, Definition { ty, operands, .. }| {
        let set = operands.word()?;
        if !body.module.instruction_sets.contains_key(&set) {
            refuse!("%{set} is not an instruction set");
        }
        let instruction = operands.enumerant(Std::from_u32)?;
        body.extended(instruction, &ty, operands).map_err(|clause| format!("{instruction:?}: {clause}"))
    })
}

impl Body<'_, '_> {
    fn extended(&mut self, instruction: Std, ty: &Type, operands: &mut Operands<'_>) -> Result<Value> {
        let mnemonic = format!("{instruction:?}");
        let name = match instruction {
            Std::prefetch => return Ok(Value::undefined(ty)),
            Std::printf => return self.printf(operands),
            _ if mnemonic.starts_with("vload") || mnemonic.starts_with("vstore") => {
                return self.vector_access(&mnemonic, ty, operands);
            }
            Std::fclamp => "clamp",
            Std::fmax_common => "max",
            Std::fmin_common => "min",
            _ => mnemonic.trim_start_matches("s_").trim_start_matches("u_"),
        };
        let values = self.remaining(operands)?;
        let last = values.len().checked_sub(1).ok_or("an operand is missing")?;
        let mut arguments = Vec::new();
        for (index, value) in values.into_iter().enumerate() {
            arguments.push(match instruction {
                _ if index < last => Argument::new(value, !mnemonic.starts_with("u_")),
                Std::fract | Std::modf | Std::sincos => Argument::pointer(value, ty, false),
                Std::frexp | Std::lgamma_r | Std::remquo => Argument::pointer(value, &ty.as_ints(32), false),
                Std::ldexp | Std::pown | Std::rootn => {
                    let ints = value.ty.as_ints(32);
                    Argument::plain(self.resize(value, &ints, true)?)
                }
                Std::nan | Std::shuffle | Std::shuffle2 | Std::s_upsample => Argument::unsigned(value),
                _ => Argument::new(value, !mnemonic.starts_with("u_")),
            });
        }
        self.call(name, ty, &arguments)
    }

    /// The loads and stores of vectors and of halves. `mnemonic` is such as `vstorea_halfn_r`.
    fn vector_access(&mut self, mnemonic: &str, ty: &Type, operands: &mut Operands<'_>) -> Result<Value> {
        let data = if mnemonic.starts_with("vstore") { Some(self.next(operands)?) } else { None };
        let data_type = data.as_ref().map_or(ty, |data| &data.ty).clone();
        let element = if mnemonic.contains("half") { Type::float(16) } else { data_type.scalar().clone() };
        let offset = Argument::unsigned(self.next_unsigned(operands, 64)?);
        let pointer = Argument::pointer(self.next(operands)?, &element, data.is_none());
        let rounding =
            if mnemonic.ends_with("_r") { rounding_suffix(operands.enumerant(FPRoundingMode::from_u32)?) } else { "" };
        let stem = mnemonic.trim_end_matches("_r").trim_end_matches('n');
        let mut name = format!("{stem}{}{rounding}", data_type.lanes_suffix());
        if data_type.lanes() == 1 {
            name = name.replace("a_half", "_half");
        }
        let arguments: Vec<_> = data.map(Argument::plain).into_iter().chain([offset, pointer]).collect();
        self.call(&name, ty, &arguments)
    }

    fn printf(&mut self, operands: &mut Operands<'_>) -> Result<Value> {
        // SPV_EXT_relaxed_printf_string_address_space lets the format lie anywhere.
        let format = self.next(operands)?;
        let pointer = Type::pointer(format.ty.space()?);
        let mut arguments = vec![format];
        for value in self.remaining(operands)? {
            arguments.push(match value.ty.bits() {
                _ if value.ty.is_aggregate() => refuse!("it cannot print a {}", value.ty),
                1..32 if value.ty.lanes() == 1 && value.ty.is_int() => self.resize(value, &Type::int(32), false)?,
                16 if value.ty.lanes() == 1 => emit!(self, &Type::float(32), "fpext {value} to float"),
                _ => value,
            });
        }
        self.module.declare("@\"printf\"", || "declare spir_func i32 @printf(ptr addrspace(2), ...)".into());
        Ok(emit!(self, &Type::int(32), "call spir_func i32 ({pointer}, ...) @printf({})", list(arguments)))
    }
}
