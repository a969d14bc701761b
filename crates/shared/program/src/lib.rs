//! Compile requests, program binaries, the cache and the compiler's client.
//!
//! [`build`], [`compile`] and [`link`] make a [`Program`], which holds portable IR and serves every device.
//! [`generate`] makes one kernel's machine code from it. Each looks in the disk cache first, and otherwise asks a
//! `weft-compiler` process. They block, and any number of threads may call them at once.

mod artifact;
mod binary;
mod cache;
mod capabilities;
mod client;
pub mod copies;
mod description;
mod options;
mod program;
pub mod protocol;
mod steps;
mod target;
mod tuning;

pub use artifact::{keep_artifact, recall_artifact};
pub use binary::InvalidBinary;
pub use capabilities::{Capabilities, Feature};
pub use client::{COMPILER, DRIVER};
pub use description::{
    Access, Argument, ArgumentKind, CONSTRUCTOR, DESTRUCTOR, Description, Globals, INITIALIZER, ImageType, Kernel,
    Qualifiers, Uses, Variable,
};
pub use options::{CodeOptions, InvalidOptions, NvidiaOptions, Options, Stage};
pub use program::{Kind, Program};
pub use protocol::{Code, Emit, Failure, Generated, Header, Remark, Report, SpecializationConstant};
pub use steps::{Built, Input, build, compile, generate, generate_as, generated_earlier, inspect_il, link, warm_up};
pub use target::{AnyTarget, Architecture, CpuIsa, CpuModel, CpuTarget, CudaTarget, Target};
pub use tuning::{TargetKernel, finish_after_exit};
