//! Verifies what each pass leaves, under WEFT_VERIFY.

use weft_ir::Function;

/// A fault here is the compiler's own, and ends its process like any other.
pub fn verify(pass: &str, function: &Function) {
    if weft_settings::get().verify
        && let Err(fault) = weft_ir::verify_alone(function)
    {
        panic!("the IR of {} is wrong after {pass}: {fault}", function.name);
    }
}
