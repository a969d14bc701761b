//! Gives a kernel the checks that its variant asks for. They go in before anything is optimised or specialised.

use weft_abi::check::Check;
use weft_check::Request;
use weft_portable::builtins;

use crate::{Prepared, floats, normalize};

pub fn mark_divisions(Prepared { module, assumptions, .. }: &mut Prepared) {
    if assumptions.variant.checks.has(Check::Division) {
        weft_check::mark_divisions(module);
    }
}

/// The library is linked early, since its functions make accesses on the program's behalf.
pub fn instrument(prepared: &mut Prepared) -> Result<(), String> {
    let variant = prepared.assumptions.variant;
    weft_check::mark_program(&prepared.module, prepared.kernel, variant.checks);
    builtins::link(&prepared.module)?;
    normalize::reset_attributes(prepared);
    floats::pin(prepared);
    let request = Request {
        module: &prepared.module,
        kernel: prepared.kernel,
        arguments: &prepared.description.arguments,
        checks: variant.checks,
        separate_buffers: variant.separate_buffers,
    };
    prepared.instrumentation = Some(weft_check::instrument(request)?);
    Ok(())
}
