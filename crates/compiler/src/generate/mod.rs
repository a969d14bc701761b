//! Makes one kernel's machine code from portable IR.

use weft_program::{Failure, Generated, protocol::Generate};

pub fn generate(request: &Generate<'_>) -> Result<Generated, Failure> {
    Err(Failure::new(format!("this compiler has no code generator for '{}'", request.kernel)))
}
