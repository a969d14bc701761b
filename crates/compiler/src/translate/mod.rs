//! Turns source, SPIR-V and binaries into portable IR, and links them.

use weft_program::{
    Failure,
    protocol::{Translate, Translated},
};

pub fn translate(_request: &Translate<'_>) -> Result<Translated, Failure> {
    Err(Failure::new("this compiler has no front end"))
}
