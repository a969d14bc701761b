//! Keeps a GPU's approximate operations from being computed at compile time, where they would be exact. One version of
//! a kernel may know an operand that another does not, and all must give the same bits.
//!
//! ```text
//! q = fdiv x, y        q = fdiv x, (opaque y)
//! r = fdiv x, 3   =>   r = fdiv (opaque x), 3
//! ```

use weft_import::Primitive;
use weft_ir::{Flags, Intrinsic};
use weft_llvm::{Builder, Opcode, Value};

use crate::Prepared;

pub const OPAQUE: Primitive = Primitive::Math(Intrinsic::Opaque);

/// Whether a shader may round this otherwise than IEEE 754 does.
pub fn is_approximate(instruction: &Value) -> bool {
    use Intrinsic::{RecipEstimate, Rsqrt, RsqrtEstimate};
    let Some(bits) = instruction.type_of().element().float_bits() else { return false };
    match instruction.callee().filter(|callee| callee.is_function()) {
        Some(callee) if callee.intrinsic_name().as_deref() == Some("llvm.sqrt") => bits <= 32,
        Some(callee) => {
            matches!(Primitive::named(&callee.name()), Some(Primitive::Math(Rsqrt | RsqrtEstimate | RecipEstimate)))
        }
        None => instruction.is(Opcode::LLVMFDiv) && (bits <= 32 || instruction.flags().has(Flags::APPROXIMATE)),
    }
}

/// Hides the last operand that is no literal. It runs on the program and on the library, before either has met a
/// constant of the launch.
pub fn hide_operands(Prepared { module, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    // These divide by what follows from an image's format, which every version knows.
    let functions = module.definitions().filter(|function| !function.name().starts_with("__weft_image_"));
    for operation in functions.flat_map(Value::instructions).filter(is_approximate).collect::<Vec<_>>() {
        let count = if operation.is(Opcode::LLVMFDiv) { 2 } else { 1 };
        let Some(at) = (0..count).rfind(|&at| !operation.operand(at).is_constant()) else { continue };
        let operand = operation.operand(at);
        if OPAQUE.is_called_by(operand) {
            continue;
        }
        let ty = operand.type_of();
        let symbol = format!("__weft_opaque_{}x{}", module.size_of(ty.element()), ty.lanes().unwrap_or(0));
        builder.before(operation);
        operation.set_operand(at, builder.call(OPAQUE.declare(module, &symbol, ty.function(&[ty])), &[operand]));
    }
}
