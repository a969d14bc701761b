//! Uses the GPU's approximate instructions where OpenCL C's error limits or the build options allow them.
//!
//! Every variant of a kernel must give the same bits. So these instructions are chosen before any optimisation, and
//! neither LLVM nor NVIDIA's assembler may compute one from constants, which both do exactly. All other arithmetic is
//! rounded as IEEE 754 says and keeps subnormal numbers, so that folding it changes nothing.
//!
//! ```text
//! a / b                    div.full.f32 a, b
//! native_sin(0.5f)    =>   sin.approx.ftz.f32 (0.5f ^ zero that only the GPU can read)
//! ```

use weft_ir::Flags;
use weft_llvm::{Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;
use weft_prepare::Prepared;
use weft_program::{CodeOptions, Kernel};
use weft_target_gpu::unknown::{exact_reciprocal, unknown_values};

use crate::Lowered;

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

/// Stands for `div.full.f32`, which is within 2 ulp over the whole range, and which LLVM 19 has no name for.
const DIVIDE: &str = "llvm.nvvm.div.approx.f";

/// Comes before the library is linked, and before anything is known of the launch.
pub fn choose_approximations(Prepared { module, description, .. }: &mut Prepared) -> Result<(), String> {
    keep_subnormals(module);
    relax_divisions(module, description.options)?;
    define_native_functions(module, description)
}

/// Defines the scalar form of each of those that the module calls in any form, since the library's vector forms call it.
fn define_native_functions(module: &Module, kernel: &Kernel) -> Result<(), String> {
    let called: Vec<_> = module.declarations().map(Value::name).collect();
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

/// `-cl-denorms-are-zero` is a hint, and subnormal numbers cost this GPU nothing.
pub fn keep_subnormals(module: &Module) {
    for function in module.definitions() {
        function.set_text_attribute("denormal-fp-math", "ieee,ieee");
        function.set_text_attribute("denormal-fp-math-f32", "ieee,ieee");
    }
}

fn relax_divisions(module: &Module, options: CodeOptions) -> Result<(), String> {
    let context = module.context();
    let builder = Builder::new(context);
    let is_relaxed = |instruction: &Value| {
        instruction.is(Opcode::LLVMFDiv)
            && instruction.type_of().element() == context.float(32)
            && (instruction.may_be_inexact() && !options.correctly_rounded
                || instruction.flags().has(Flags::APPROXIMATE))
    };
    let divisions = || module.instructions().filter(is_relaxed);
    if divisions().next().is_none() {
        return Ok(());
    }
    // This shows the divisors that are variables in name only.
    module.run_passes("function(mem2reg)", None)?;
    for division in divisions().collect::<Vec<_>>() {
        builder.before(division);
        let operands = [division.operand(0), division.operand(1)];
        let divide_lane = |quotients, lane: u32| {
            let index = context.integer(32).constant(lane.into());
            let scalars = operands.map(|vector| builder.extract(vector, index));
            let quotient = divide(module, &builder, scalars, division.flags());
            builder.insert(quotients, quotient, index)
        };
        let quotient = match division.type_of().lanes() {
            Some(lanes) => (0..lanes).fold(division.type_of().poison(), divide_lane),
            None => divide(module, &builder, operands, division.flags()),
        };
        division.replace_with(quotient);
    }
    Ok(())
}

fn divide<'c>(module: &Module<'c>, builder: &Builder<'c>, [x, y]: [Value<'c>; 2], flags: Flags) -> Value<'c> {
    let Some(divisor) = y.as_bits().map(|bits| f32::from_bits(bits as u32)) else {
        return builder.intrinsic(module, DIVIDE, &[], &[x, y]);
    };
    // Within 1.5 ulp, if the reciprocal has all its bits.
    if divisor.recip().is_normal() && !x.is_constant() && Optimization::ReciprocalDivisors.fires() {
        builder.binary(Opcode::LLVMFMul, x, y.type_of().real(divisor.recip().into())).with_flags(flags)
    } else {
        builder.binary(Opcode::LLVMFDiv, x, y)
    }
}

/// A divisor may have become a constant since.
fn divide_exactly<'c>(builder: &Builder<'c>, call: Value<'c>) -> Option<()> {
    call.callee().filter(|callee| callee.name() == DIVIDE)?;
    let reciprocal = exact_reciprocal(call.operand(1))?;
    if Optimization::ReciprocalDivisors.fires() {
        builder.before(call);
        call.replace_with(builder.binary(Opcode::LLVMFMul, call.operand(0), reciprocal));
    }
    Some(())
}

fn is_approximate(instruction: &Value) -> bool {
    let name = instruction.callee().map(Value::name);
    name.is_some_and(|name| name.starts_with("llvm.nvvm.") && name.contains(".approx."))
}

/// Mixes a zero that only the GPU can read into each operand of an approximate instruction that the assembler might
/// know. A dividend needs none. Comes after the optimiser, which cannot see into assembly.
pub fn finish_approximations(Lowered { module, kernel, description, .. }: &mut Lowered) {
    let builder = Builder::new(module.context());
    let word = module.context().integer(32);
    let mnemonic = if description.options.flush_denormals { "div.full.ftz.f32" } else { "div.full.f32" };
    for function in module.functions().collect::<Vec<_>>() {
        if !description.options.flush_denormals {
            function.instructions().collect::<Vec<_>>().into_iter().for_each(|it| _ = divide_exactly(&builder, it));
        }
        let calls: Vec<_> = function.instructions().filter(is_approximate).collect();
        if calls.is_empty() {
            continue;
        }
        let unknown = unknown_values(function, function == *kernel, is_approximate);
        for &call in &calls {
            let last = call.arguments().count() as u32 - 1;
            let operand = call.operand(last);
            if !(unknown.contains(&operand) && Optimization::UnknownOperands.fires()) {
                builder.before(call);
                let zero = builder.load(word, module.opaque_zero(), 4);
                let bits = builder.cast(Opcode::LLVMBitCast, operand, word);
                let hidden = builder.binary(Opcode::LLVMXor, bits, zero);
                call.set_operand(last, builder.cast(Opcode::LLVMBitCast, hidden, operand.type_of()));
            }
        }
        for call in calls.into_iter().filter(|call| call.callee().is_some_and(|callee| callee.name() == DIVIDE)) {
            builder.before(call);
            call.replace_with(builder.assembly(mnemonic, &[call.operand(0), call.operand(1)]));
        }
    }
}

/// An `and` or an `xor` of a float's bits, in assembly, since LLVM's code generator would make arithmetic of it again.
pub fn apply_mask<'c>(builder: &Builder<'c>, opcode: Opcode, bits: Value<'c>, mask: Value<'c>) -> Value<'c> {
    let Some(width) = bits.type_of().bits() else { return builder.binary(opcode, bits, mask) };
    let operation = if opcode == Opcode::LLVMAnd { "and" } else { "xor" };
    builder.assembly(&format!("{operation}.b{width}"), &[bits, mask])
}
