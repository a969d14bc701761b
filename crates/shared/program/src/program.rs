//! A compiled program.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Description;

/// As CL_PROGRAM_BINARY_TYPE has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Object,
    Library,
    Executable,
}

/// Portable IR, with the description of its kernels. A clone shares both.
#[derive(Clone, Debug)]
pub struct Program(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    kind: Kind,
    bitcode: Vec<u8>,
    digest: [u8; 32],
    description: Description,
}

impl Program {
    pub(crate) fn new(kind: Kind, bitcode: Vec<u8>, description: Description) -> Self {
        Self(Arc::new(Parts { kind, digest: blake3::hash(&bitcode).into(), bitcode, description }))
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// LLVM 19 bitcode for spir64.
    pub fn bitcode(&self) -> &[u8] {
        &self.0.bitcode
    }

    /// A hash of the bitcode.
    pub fn digest(&self) -> &[u8; 32] {
        &self.0.digest
    }

    /// Empty unless this is an executable that [`crate::build`] or [`crate::link`] returned.
    pub fn description(&self) -> &Description {
        &self.0.description
    }
}
