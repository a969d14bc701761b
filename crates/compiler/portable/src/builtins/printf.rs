//! Replaces each variadic call of printf by a call of the library's function for its arguments' types.
//!
//! ```text
//! printf("%d", n)   =>   __weft_printf.s2x1.i32x1(__weft_printf_buffer(), "%d", n)
//! ```

use weft_builtins::{Printed, Scalar, printf_symbol};
use weft_llvm::{Builder, Module, Opcode, Value, space};

pub fn lower(module: &Module) -> Result<(), String> {
    let Some(printf) = module.function("printf").filter(|printf| printf.is_declaration()) else { return Ok(()) };
    let context = module.context();
    let builder = Builder::new(context);
    let buffer = module.declare_function("__weft_printf_buffer", context.pointer(space::GLOBAL).function(&[]));
    for call in printf.users().filter(|user| user.callee() == Some(printf)).collect::<Vec<_>>() {
        builder.before(call);
        for (argument, index) in call.arguments().zip(0..) {
            call.set_operand(index, with_printable_width(module, &builder, argument));
        }
        let strings = call.arguments().next().and_then(literal).map(weft_abi::printf::string_arguments);
        let printed = call.arguments().enumerate().map(|(at, argument)| {
            let is_text = match &strings {
                _ if at == 0 => true,
                Some(strings) => strings.get(at - 1) == Some(&true),
                // The standard allows `%s` only for literals.
                None => argument.type_of().space() == Some(space::CONSTANT),
            };
            describe(argument, is_text).ok_or("printf takes only numbers, vectors and pointers")
        });
        let symbol = printf_symbol(&printed.collect::<Result<Vec<_>, _>>()?);

        let arguments: Vec<_> = [builder.call(buffer, &[])].into_iter().chain(call.arguments()).collect();
        let types: Vec<_> = arguments.iter().map(|argument| argument.type_of()).collect();
        let function = module.declare_function(&symbol, context.integer(32).function(&types));
        let result = builder.call(function, &arguments);
        if call.type_of() == result.type_of() {
            call.replace_uses_with(result);
        }
        call.erase();
    }
    Ok(())
}

/// In OpenCL C a `long long` has 128 bits, and so has any expression with a literal such as `1ULL`. Formats take 64.
fn with_printable_width<'c>(module: &Module<'c>, builder: &Builder<'c>, argument: Value<'c>) -> Value<'c> {
    let long = module.context().integer(64).with_lanes_of(argument.type_of());
    match argument.type_of().element().bits() {
        None | Some(8 | 16 | 32 | 64) => argument,
        Some(65..) => builder.cast(Opcode::LLVMTrunc, argument, long),
        Some(_) => builder.cast(Opcode::LLVMZExt, argument, long),
    }
}

fn literal<'c>(pointer: Value<'c>) -> Option<&'c [u8]> {
    if pointer.opcode().or(pointer.expression()) == Some(Opcode::LLVMAddrSpaceCast) {
        return literal(pointer.operand(0));
    }
    if !pointer.is_variable() {
        return None;
    }
    pointer.initializer()?.as_bytes()
}

fn describe(argument: Value, is_text: bool) -> Option<Printed> {
    let ty = argument.type_of();
    if let Some(space) = ty.space() {
        return Some(if is_text { Printed::Text(space) } else { Printed::Number(Scalar::Pointer(space), 1) });
    }
    let lane = if ty.lanes().is_some() { ty.element() } else { ty };
    let scalar = lane.float_bits().map(Scalar::Float).or(lane.bits().map(Scalar::Unsigned))?;
    Some(Printed::Number(scalar, ty.lanes().unwrap_or(1)))
}
