//! A shader as text that `spirv-as` takes, and a function's statements as an outline.

use rspirv::binary::Disassemble;
use rspirv::dr::{Instruction, Operand, load_words};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use weft_abi::vulkan::Shader;

use crate::structure::Statement;

pub fn outline(statements: &[Statement], indent: &str) -> String {
    let nested = |heading: String, body| format!("{indent}{heading}\n{}", outline(body, &format!("{indent}    ")));
    let lines = statements.iter().map(|statement| match statement {
        Statement::Run(block) => format!("{indent}run {block}\n"),
        Statement::HeadFor(Some(block)) => format!("{indent}head for {block}\n"),
        Statement::HeadFor(None) => format!("{indent}head out\n"),
        Statement::If(_, [then, otherwise]) => nested("if".into(), then) + &nested("else".into(), otherwise),
        Statement::Guard(block, body) => nested(format!("if heading for {block}"), body),
        Statement::Loop { header, body, test: None } => nested(format!("loop while heading for {header}"), body),
        Statement::Loop { body, test: Some((_, truth)), .. } => {
            nested(format!("loop while the last test is {truth}"), body)
        }
    });
    lines.collect()
}

pub fn disassemble(shader: &Shader) -> Result<String, String> {
    let module = load_words(&shader.words).map_err(|error| error.to_string())?;
    let declarations = || module.types_global_values.iter();
    let floats: FxHashMap<_, _> = declarations()
        .filter(|ty| ty.class.opcode == Op::TypeFloat)
        .map(|ty| (ty.result_id, ty.operands[0].unwrap_literal_bit32()))
        .collect();
    // The assembler has no words for infinity and NaN, and rspirv none for a half, so those are given as their bits.
    let as_bits = |constant: &Instruction| {
        let bits = match (floats.get(&constant.result_type)?, constant.operands.first()?) {
            (32, &Operand::LiteralBit32(bits)) if f32::from_bits(bits).is_finite() => return None,
            (_, &Operand::LiteralBit32(bits)) => format!("!{bits:#x}"),
            (_, &Operand::LiteralBit64(bits)) if !f64::from_bits(bits).is_finite() => {
                format!("!{:#x} !{:#x}", bits as u32, bits >> 32)
            }
            _ => return None,
        };
        Some((format!("%{}", constant.result_id?), format!("OpConstant %{} {bits}", constant.result_type?)))
    };
    let replaced: FxHashMap<_, _> = declarations().filter_map(as_bits).collect();
    let line = |line: &str| match line.split_once(" = ").and_then(|(id, _)| replaced.get_key_value(id)) {
        Some((id, constant)) => format!("{id} = {constant}\n"),
        None => format!("{line}\n"),
    };
    Ok(module.disassemble().lines().map(line).collect())
}
