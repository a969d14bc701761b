//! Keeps the high half of a product of two `ulong`s as one operation. A CPU has that for scalars, while the library
//! builds it from the 32-bit products that vector units have, and the layout is not chosen yet.

use weft_import::Primitive;
use weft_ir::Intrinsic;
use weft_llvm::Builder;
use weft_optimizations::Optimization;

use crate::Prepared;

/// `mul_hi(ulong, ulong)`
const SYMBOL: &str = "_Z6mul_himm";

pub fn keep_whole(Prepared { module, .. }: &mut Prepared) {
    let Some(function) = module.function(SYMBOL).filter(|function| function.is_declaration()) else { return };
    let long = module.context().integer(64);
    let builder = Builder::new(module.context());
    for call in function.users().filter(|_| Optimization::WholeProducts.fires()).collect::<Vec<_>>() {
        let primitive =
            Primitive::Math(Intrinsic::UMulHigh).declare(module, "__weft_umul_high", long.function(&[long; 2]));
        builder.before(call);
        call.replace_with(builder.call(primitive, &[call.operand(0), call.operand(1)]));
    }
}
