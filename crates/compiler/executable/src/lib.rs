//! The compiler: [`translate`] turns source, SPIR-V and binaries into portable IR, and [`generate`] turns one of its
//! kernels into machine code. [`serve`] answers the driver's requests with them.

pub mod builtins;
pub mod describe;
pub mod export;
pub mod generate;
pub mod image;
pub mod import;
pub mod llvm;
pub mod operations;
pub mod prepare;
pub mod processor;
pub mod ptx;
pub mod serve;
pub mod spirv;
pub mod translate;
