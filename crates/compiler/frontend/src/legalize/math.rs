//! Turns the math of the C library, as clang's `__builtin_` functions emit it, into OpenCL's built-ins.
//!
//! ```text
//! llvm.sin.f32(x)           sin(x)
//! atan2f(y, x)        =>    atan2(y, x)
//! frem x, y                 fmod(x, y)
//! ```

use weft_llvm::{Builder, Module, Opcode, Type, TypeKind, Value, space};
use weft_portable::builtins::is_provided;

/// The functions that C and OpenCL C share.
const SHARED: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 \
    fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma log log10 log1p log2 logb modf nextafter pow \
    remainder remquo rint round sin sinh sqrt tan tanh tgamma trunc";

/// OpenCL's name for a function of C's, without the suffix of its type.
fn opencl_name(name: &str) -> Option<&'static str> {
    match name {
        "powi" => Some("pown"),
        "scalbn" => Some("ldexp"),
        "nearbyint" => Some("rint"),
        _ => SHARED.split(' ').find(|&shared| shared == name),
    }
}

fn builtin_for(site: Value<'_>) -> Option<&'static str> {
    if site.is(Opcode::LLVMFRem) {
        return Some("fmod");
    }
    let callee = site.callee().filter(|callee| callee.is_function() && callee.is_declaration())?;
    if let Some(intrinsic) = callee.intrinsic_name() {
        return opencl_name(intrinsic.strip_prefix("llvm.")?);
    }
    let name = callee.name();
    opencl_name(&name).or_else(|| opencl_name(name.strip_suffix(['f', 'l'])?))
}

/// Replaces an instruction by a call of the scalar built-in for each lane.
pub fn call_builtin<'c>(module: &Module<'c>, builder: &Builder<'c>, site: Value<'c>) -> Option<()> {
    let context = module.context();
    let name = builtin_for(site)?;
    let mut arguments: Vec<_> =
        if site.callee().is_some() { site.arguments().collect() } else { site.operands().collect() };
    let mut parameters: Vec<_> = arguments.iter().map(|argument| argument.type_of().element()).collect();
    let float = *parameters.first()?;
    let int = context.integer(32);
    let result_type = if name == "ilogb" { int } else { float };

    // LLVM's `frexp` returns the exponent beside the fraction.
    let returns_pair = name == "frexp" && site.type_of() == context.structure(&[float, int], false);
    if returns_pair {
        parameters.push(context.pointer(space::PRIVATE));
    } else if site.type_of().element() != result_type {
        return None;
    }
    let pointee = if name == "modf" { float } else { int };
    let symbol = mangle(name, &parameters, pointee).filter(|symbol| is_provided(symbol))?;
    let builtin = declare(module, &symbol, result_type.function(&parameters));

    let result = if returns_pair {
        builder.at_entry(site.block().function());
        let exponent = builder.allocate(int, 4);
        builder.before(site);
        arguments.push(exponent);
        let fraction = builder.call(builtin, &arguments);
        let with_fraction = builder.insert_field(site.type_of().poison(), fraction, 0);
        builder.insert_field(with_fraction, builder.load(int, exponent, 4), 1)
    } else if let Some(lanes) = site.type_of().lanes() {
        (0..lanes).fold(site.type_of().poison(), |vector, lane| {
            let index = int.constant(lane.into());
            let of_lane = |&argument: &Value<'c>| match argument.type_of().lanes() {
                Some(_) => builder.extract(argument, index),
                None => argument,
            };
            let scalars: Vec<_> = arguments.iter().map(of_lane).collect();
            builder.insert(vector, builder.call(builtin, &scalars), index)
        })
    } else {
        builder.call(builtin, &arguments)
    };
    site.replace_with(result);
    Some(())
}

/// The program's own overload may have the symbol, and be the very function that calls clang's built-in.
fn declare<'c>(module: &Module<'c>, symbol: &str, signature: Type<'c>) -> Value<'c> {
    if let Some(own) = module.function(symbol).filter(|function| !function.is_declaration()) {
        own.set_name(&format!("{symbol}.own"));
    }
    module.declare_function(symbol, signature)
}

/// As clang mangles it. `pointee` is what a pointer among the parameters points to.
fn mangle(name: &str, parameters: &[Type<'_>], pointee: Type<'_>) -> Option<String> {
    let mut symbol = format!("_Z{}{name}", name.len());
    for &parameter in parameters {
        match parameter.space() {
            Some(space::PRIVATE) => symbol.push('P'),
            Some(space) => symbol += &format!("PU3AS{space}"),
            None => {}
        }
        let number = if parameter.space().is_some() { pointee } else { parameter };
        symbol += match number.kind() {
            TypeKind::LLVMHalfTypeKind => "Dh",
            TypeKind::LLVMFloatTypeKind => "f",
            TypeKind::LLVMDoubleTypeKind => "d",
            _ if number.bits() == Some(32) => "i",
            _ => return None,
        };
    }
    Some(symbol)
}
