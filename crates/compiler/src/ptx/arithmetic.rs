//! Uses the GPU's quick instructions where OpenCL C's error limits or the build options allow them.

use weft_ir::Flags;
use weft_program::CodeOptions;

use crate::llvm::{Builder, Module, Opcode, Value};

/// The built-in functions of `%x` and `%y` that are one or two instructions, with the count of their parameters.
const NATIVE: &[(&str, usize, &str)] = &[
    ("native_sin", 1, "%r = call float @llvm.nvvm.sin.approx.ftz.f(float %x)"),
    ("native_cos", 1, "%r = call float @llvm.nvvm.cos.approx.ftz.f(float %x)"),
    ("native_exp2", 1, "%r = call float @llvm.nvvm.ex2.approx.ftz.f(float %x)"),
    ("native_exp", 1, "%t = fmul float %x, 0x3FF7154760000000\n%r = call float @llvm.nvvm.ex2.approx.ftz.f(float %t)"),
    ("native_log2", 1, "%r = call float @llvm.nvvm.lg2.approx.ftz.f(float %x)"),
    ("native_log", 1, "%t = call float @llvm.nvvm.lg2.approx.ftz.f(float %x)\n%r = fmul float %t, 0x3FE62E4300000000"),
    ("native_sqrt", 1, "%r = call float @llvm.nvvm.sqrt.approx.ftz.f(float %x)"),
    ("native_recip", 1, "%r = call float @llvm.nvvm.rcp.approx.ftz.f(float %x)"),
    ("native_divide", 2, "%r = call float @llvm.nvvm.div.approx.ftz.f(float %x, float %y)"),
    // Within 2 ulp, subnormal results included.
    ("exp2", 1, "%r = call float @llvm.nvvm.ex2.approx.f(float %x)"),
];

/// Defines the scalar form of each of those that the module calls in any form, since the library's vector forms call it.
pub fn define_native_functions(module: &Module) -> Result<(), String> {
    let called: Vec<_> = module.functions().filter(|function| function.is_declaration()).map(Value::name).collect();
    let mut text = String::new();
    for &(name, count, body) in NATIVE {
        let stem = format!("_Z{}{name}", name.len());
        let symbol = format!("{stem}{}", "f".repeat(count));
        let is_defined = module.function(&symbol).is_some_and(|function| !function.is_declaration());
        if !is_defined && called.iter().any(|called| called.starts_with(&stem)) {
            let parameters = ["float %x", "float %y"][..count].join(", ");
            text +=
                &format!("define spir_func float @{symbol}({parameters}) alwaysinline {{\n{body}\nret float %r\n}}\n");
        }
    }
    if text.is_empty() { Ok(()) } else { module.link(Module::from_text(module.context(), &text)?) }
}

pub fn set_modes(module: &Module, options: CodeOptions) {
    let mode = if options.flush_denormals { "preserve-sign,preserve-sign" } else { "ieee,ieee" };
    for function in module.functions().filter(|function| !function.is_declaration()) {
        function.set_text_attribute("denormal-fp-math-f32", mode);
    }
}

/// Comes after the optimiser, which cannot see into assembly.
pub fn lower(module: &Module, options: CodeOptions) {
    let (context, builder) = (module.context(), Builder::new(module.context()));
    // Within 2 ulp over the whole range.
    let division = if options.flush_denormals { "div.full.ftz.f32" } else { "div.full.f32" };
    for instruction in module.functions().flat_map(Value::instructions).collect::<Vec<_>>() {
        let Some(opcode @ (Opcode::LLVMFDiv | Opcode::LLVMFCmp)) = instruction.opcode() else { continue };
        let (operands, lanes) = ([instruction.operand(0), instruction.operand(1)], instruction.type_of().lanes());
        let element = if lanes.is_some() { operands[0].type_of().element() } else { operands[0].type_of() };
        let may_be_inexact = || instruction.may_be_inexact() || instruction.flags().has(Flags::APPROXIMATE);
        let scalar: &dyn Fn([_; 2]) -> _ = match (opcode, element.float_bits()) {
            (Opcode::LLVMFDiv, Some(32)) if may_be_inexact() => &|operands| builder.float_assembly(division, &operands),
            // LLVM 19 fails on some comparisons of pairs of halves.
            (Opcode::LLVMFCmp, Some(16)) if lanes.is_some() => {
                &|[a, b]| builder.compare_floats(instruction.float_predicate(), a, b)
            }
            _ => continue,
        };
        builder.before(instruction);
        let result = match lanes {
            None => scalar(operands),
            Some(lanes) => (0..lanes).fold(instruction.type_of().poison(), |vector, lane| {
                let lane = context.integer(32).constant(lane.into());
                builder.insert(vector, scalar(operands.map(|operand| builder.extract(operand, lane))), lane)
            }),
        };
        instruction.replace_uses_with(result);
        instruction.erase();
    }
}
