//! The text form: `Display` prints it and `FromStr` reads it.
//!
//! ```text
//! file "saxpy.cl"
//! scope0 = function "scale" @0:1
//! scope1 = block in scope0
//! scope2 = function "twice" @0:9 inlined @0:3:12 in scope1
//! global g0 "table" constant align 4 "0100000002000000"
//!
//! function f0 "scale" noalias 0 {
//!     s0 = private 64 align 4
//! b0(v0: *global, v1: f32):
//!     v2: i64 = query global_id 0 @0:2:16 in scope0
//!     v3: *global = offset 4 inbounds v0, v2 @0:3:5 in scope1
//!     v4: f32 = fmul contract v1, f32 2.0 @0:10:14 in scope2
//!     store align 4 v3, v4 @0:3:10 in scope1
//!     return
//! }
//! ```
//!
//! Constants stand where they are used, after their type. `@file:line:column in scope` is a place in the source, which
//! may lack its column and its scope. `;` begins a comment.

mod operation;
mod parse;
mod print;
mod tokens;

pub use tokens::ParseError;

use std::fmt;

use crate::{Scalar, Space, Type};

const SPACES: [(Space, &str); 5] = [
    (Space::Private, "private"),
    (Space::Global, "global"),
    (Space::Constant, "constant"),
    (Space::Local, "local"),
    (Space::Generic, "generic"),
];

fn space_named(word: &str) -> Option<Space> {
    SPACES.iter().find(|(_, name)| *name == word).map(|&(space, _)| space)
}

fn type_named(word: &str) -> Option<Type> {
    let (scalar, lanes) = match word.split_once('x') {
        Some((scalar, lanes)) => (scalar, lanes.parse().ok().filter(|&lanes| lanes > 1)?),
        None => (word, 1),
    };
    let scalar = match scalar.split_at_checked(1)? {
        ("i", bits) => Scalar::Int(bits.parse().ok().filter(|bits| (1..=128).contains(bits))?),
        ("f", bits @ ("16" | "32" | "64")) => Scalar::Float(bits.parse().ok()?),
        ("*", space) => Scalar::Pointer(space_named(space)?),
        _ => return None,
    };
    Some(Type { scalar, lanes })
}

impl fmt::Display for Space {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(SPACES[*self as usize].1)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.scalar {
            Scalar::Int(bits) => write!(out, "i{bits}")?,
            Scalar::Float(bits) => write!(out, "f{bits}")?,
            Scalar::Pointer(space) => write!(out, "*{space}")?,
        }
        if self.is_vector() { write!(out, "x{}", self.lanes) } else { Ok(()) }
    }
}
