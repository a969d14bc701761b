//! Uses the GPU's quick instructions where OpenCL C's error limits or the build options allow them.

use weft_ir::Flags;
use weft_program::{CodeOptions, Kernel};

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
    // These two are within 2 ulp, subnormal numbers included.
    ("exp2", 1, "%r = call float @llvm.nvvm.ex2.approx.f(float %x)"),
    ("sqrt", 1, "%r = call float @llvm.nvvm.sqrt.approx.f(float %x)"),
];

/// Defines the scalar form of each of those that the module calls in any form, since the library's vector forms call it.
pub fn define_native_functions(module: &Module, kernel: &Kernel) -> Result<(), String> {
    let called: Vec<_> = module.functions().filter(|function| function.is_declaration()).map(Value::name).collect();
    let mut text = String::new();
    for &(name, count, body) in NATIVE.iter().filter(|(name, ..)| *name != "sqrt" || !kernel.options.correctly_rounded)
    {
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

/// Comes after the optimiser, which cannot see into assembly, and after vectors are split.
pub fn relax_divisions(module: &Module, options: CodeOptions) {
    let builder = Builder::new(module.context());
    // Within 2 ulp over the whole range.
    let mnemonic = if options.flush_denormals { "div.full.ftz.f32" } else { "div.full.f32" };
    let is_relaxed = |instruction: &Value| {
        instruction.opcode() == Some(Opcode::LLVMFDiv)
            && instruction.type_of() == module.context().float(32)
            && (instruction.may_be_inexact() && !options.correctly_rounded
                || instruction.flags().has(Flags::APPROXIMATE))
    };
    for division in module.functions().flat_map(Value::instructions).filter(is_relaxed).collect::<Vec<_>>() {
        builder.before(division);
        division.replace_uses_with(builder.assembly(mnemonic, &[division.operand(0), division.operand(1)]));
        division.erase();
    }
}
