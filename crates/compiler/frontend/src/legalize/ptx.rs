//! Gives inline PTX the one form that the portable IR has for it: each operand has the type of its register, and the
//! text begins with a comment that says where it was written.
//!
//! ```text
//! i8 x = asm("cvt.u8.f32 $0, $1;", "=hr,f", double y)    =>    x = trunc asm("// PTX at k.cl:3:5 ...", "=h,f", fptrunc y)
//! ```

use weft_abi::cuda::PTX_MARK;
use weft_llvm::{Assembly, Builder, Module, Opcode, Type, TypeKind, Value};

pub fn is_adopted(assembly: &Assembly) -> bool {
    assembly.text.starts_with(PTX_MARK)
}

/// `None` means that some operand has no register, and nothing has changed.
pub fn adopt<'c>(module: &Module<'c>, builder: &Builder<'c>, call: Value<'c>) -> Option<()> {
    let written = call.assembly()?;
    let constraints: Vec<_> = written.constraints.split(',').filter(|it| !it.is_empty()).map(without_extra_r).collect();
    let outputs: Vec<_> =
        constraints.iter().filter_map(|it| Some(it.strip_prefix('=')?.trim_start_matches('&'))).collect();
    let inputs = constraints.iter().filter(|constraint| !constraint.starts_with(['=', '~']));
    // An input that is a number shares the register of that output.
    let inputs =
        inputs.map(|&input| input.parse().ok().and_then(|tied: usize| outputs.get(tied).copied()).unwrap_or(input));

    let result = call.type_of();
    let is_struct = result.kind() == TypeKind::LLVMStructTypeKind;
    let wanted = if is_struct { result.parts() } else { vec![result; outputs.len()] };
    let register_of = |(letter, ty)| register(module, letter, ty);
    let output_types: Vec<_> = outputs.iter().copied().zip(wanted.clone()).map(register_of).collect::<Option<_>>()?;
    let input_types: Vec<_> =
        inputs.zip(call.arguments().map(Value::type_of)).map(register_of).collect::<Option<_>>()?;

    let place = call.location().map(|location| location.to_string()).unwrap_or_default();
    // The assembler takes only ASCII, and LLVM takes `$` for an operand.
    let place = place.escape_default().to_string().replace('$', "$$");
    let assembly = Assembly {
        text: format!("{PTX_MARK}{place}\n\t{}", written.text.replace("%%", "%")),
        constraints: constraints.join(","),
        // Programs often leave out `volatile` and the clobber where an instruction has an address.
        has_effects: written.has_effects || written.text.contains('[') || written.constraints.contains("~{memory}"),
        is_convergent: true,
    };
    let operands: Vec<_> =
        call.arguments().zip(input_types).map(|(value, ty)| convert(module, builder, value, ty)).collect();
    let returned = if is_struct {
        module.context().structure(&output_types, false)
    } else {
        *output_types.first().unwrap_or(&result)
    };
    let made = builder.call_assembly(&assembly, returned, &operands);
    if outputs.is_empty() {
        call.erase();
    } else if is_struct {
        let fields = (0..).zip(wanted).fold(result.poison(), |fields, (at, ty)| {
            let field = convert(module, builder, builder.extract_field(made, at), ty);
            builder.insert_field(fields, field, at)
        });
        call.replace_with(fields);
    } else {
        call.replace_with(convert(module, builder, made, result));
    }
    Some(())
}

/// shim/ptx.h adds it to every output.
fn without_extra_r(constraint: &str) -> &str {
    let plain = constraint.strip_suffix('r').filter(|plain| plain.starts_with('=') && !plain.ends_with(['=', '&']));
    plain.unwrap_or(constraint)
}

/// The type in which a value of this type passes through the register of this letter.
fn register<'c>(module: &Module<'c>, letter: &str, given: Type<'c>) -> Option<Type<'c>> {
    let context = module.context();
    let is_pointer = given.space().is_some();
    let is_number = given.element().bits().or(given.element().float_bits()).is_some();
    if !is_pointer && !is_number || module.size_of(given) > size_of::<u64>() as u64 || given.lanes() == Some(3) {
        return None;
    }
    Some(match letter {
        "l" if is_pointer => given,
        "n" | "i" if given.bits().is_some() => given,
        "b" => context.integer(1),
        "c" | "h" => context.integer(16),
        "r" => context.integer(32),
        "l" => context.integer(64),
        "f" => context.float(32),
        "d" => context.float(64),
        _ => return None,
    })
}

/// A float keeps its value in another float. All else keeps its low bits.
fn convert<'c>(module: &Module<'c>, builder: &Builder<'c>, value: Value<'c>, to: Type<'c>) -> Value<'c> {
    use Opcode::*;
    let from = value.type_of();
    if from == to {
        return value;
    }
    if let Some((old, new)) = from.float_bits().zip(to.float_bits()) {
        return builder.cast(if old < new { LLVMFPExt } else { LLVMFPTrunc }, value, to);
    }
    let as_integer = |ty: Type<'c>| module.context().integer(ty.bits().unwrap_or(u8::BITS * module.size_of(ty) as u32));
    let bits = builder.cast(if from.space().is_some() { LLVMPtrToInt } else { LLVMBitCast }, value, as_integer(from));
    let resize = if bits.type_of().bits() < as_integer(to).bits() { LLVMZExt } else { LLVMTrunc };
    let resized = builder.cast(resize, bits, as_integer(to));
    builder.cast(if to.space().is_some() { LLVMIntToPtr } else { LLVMBitCast }, resized, to)
}
