//! What the driver and the compiler say to each other. Both come from one build, so this may change freely.
//!
//! The driver sends two frames, its working directory and a [`Request`], and gets one, a [`Reply`].

use std::{
    fmt,
    io::{self, Read, Write},
};

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use weft_abi::Variant;
use weft_optimizations::OptimizationSet;

use crate::{AnyTarget, Capabilities, Description, Kind, Options};

/// The compiler's first argument. It serves no driver of another release.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The most bytes in one request or reply, and so in a program with its headers.
pub const FRAME_LIMIT: usize = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Answered with [`Reply::Translated`].
    Translate(#[serde(borrow)] Translate<'a>),
    /// Answered with [`Reply::Generated`].
    Generate(#[serde(borrow)] Generate<'a>),
    /// As [`Self::Generate`], but the code goes into the cache if the driver has gone when it is ready.
    Tune(#[serde(borrow)] Deferred<'a>),
    /// The last word of a driver whose process is exiting. The code goes into the cache, and there is no answer.
    Finish(#[serde(borrow)] Vec<Deferred<'a>>),
    /// Checks a SPIR-V module. Answered with [`Reply::Inspected`].
    Inspect(#[serde(borrow)] &'a Bytes),
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Translate(request) => formatter.write_str(match request.output {
                Kind::Object => "an object",
                Kind::Library => "a library",
                Kind::Executable => "a program",
            }),
            Self::Generate(request) | Self::Tune(Deferred { generate: request, .. }) => {
                write!(formatter, "the kernel '{}', as {},", request.kernel, request.variant)
            }
            Self::Finish(requests) => write!(formatter, "the tuned code of {} kernels", requests.len()),
            Self::Inspect(_) => formatter.write_str("a SPIR-V module"),
        }
    }
}

/// Turns each unit into portable IR and links them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Translate<'a> {
    #[serde(borrow)]
    pub units: Vec<Unit<'a>>,
    pub options: Options,
    pub capabilities: Capabilities,
    /// An executable is also checked and described.
    pub output: Kind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Unit<'a> {
    Source {
        name: &'a str,
        text: &'a Bytes,
        headers: Vec<Header<'a>>,
    },
    Spirv {
        module: &'a Bytes,
        specializations: Vec<(u32, u64)>,
    },
    Bitcode(&'a Bytes),
    /// The bitcode of an executable that is to be described as it is.
    Executable(&'a Bytes),
}

/// One of clCompileProgram's embedded headers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Header<'a> {
    #[serde(with = "serde_bytes")]
    pub name: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub text: &'a [u8],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generate<'a> {
    /// An executable's portable IR.
    #[serde(with = "serde_bytes")]
    pub bitcode: &'a [u8],
    pub kernel: &'a str,
    pub target: AnyTarget,
    pub variant: Variant,
    pub disabled: OptimizationSet,
    pub emit: Emit,
}

/// Code that a later process can use, and its place in the cache.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deferred<'a> {
    #[serde(borrow)]
    pub generate: Generate<'a>,
    #[serde(with = "serde_bytes")]
    pub(crate) cache_folder: &'a [u8],
    pub(crate) cache_limit: u64,
    pub(crate) key: [u8; 32],
    /// Of the entry that says when the compiler gave up.
    pub(crate) overrun_key: [u8; 32],
}

/// The stage at which generation stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Emit {
    /// What the device runs.
    Code,
    Assembly,
    /// The LLVM IR that goes to the code generator.
    Llvm,
    /// The Weft IR.
    Ir,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Translated(Translated),
    /// Machine code is the encoding of a [`crate::Target::Code`].
    Generated(Generated<Code<ByteBuf>>),
    Inspected(Vec<SpecializationConstant>),
    Failed(Failure),
}

impl Reply {
    /// Whether the same request and the same files would give it again.
    pub fn is_cacheable(&self) -> bool {
        !matches!(self, Self::Failed(_) | Self::Translated(Translated { volatile: true, .. }))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Translated {
    #[serde(with = "serde_bytes")]
    pub bitcode: Vec<u8>,
    pub description: Description,
    /// The warnings.
    pub log: String,
    /// Every file that the preprocessor read or looked for.
    pub files: Vec<FileState>,
    /// The source used the date or the time, so it must not be cached.
    pub volatile: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    /// Absolute, or from the application's working directory.
    #[serde(with = "serde_bytes")]
    pub path: Vec<u8>,
    /// The BLAKE3 hash of its contents, or `None` if there was no such file.
    pub digest: Option<[u8; 32]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generated<C> {
    pub code: C,
    pub report: Report,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code<M> {
    Machine(M),
    /// For every [`Emit`] but [`Emit::Code`].
    Text(String),
}

/// How a kernel was vectorized.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Work-items in one logical vector.
    pub width: u32,
    /// Why that width, as a clause.
    pub width_reason: String,
    pub remarks: Vec<Remark>,
}

/// A place where the code is slower than plain vector code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// Empty where unknown, and then the line and the column are 0.
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// `gather`, `scatter` or `scalar`.
    pub kind: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpecializationConstant {
    pub id: u32,
    /// In bytes; 1 for a Boolean.
    pub size: u32,
}

/// Why a step failed: a fault in the program, or a compiler that is missing, crashed or passed a limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", log.trim_end())]
pub struct Failure {
    /// The build log.
    pub log: String,
}

impl Failure {
    /// A log of one error that has no place in the source.
    pub fn new(sentence: impl std::fmt::Display) -> Self {
        Self { log: format!("error: {sentence}\n") }
    }
}

/// Writes the length, then the bytes.
pub fn write_frame(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&(bytes.len() as u64).to_le_bytes())?;
    stream.write_all(bytes)
}

pub fn read_frame(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > FRAME_LIMIT as u64 {
        return Err(io::Error::new(io::ErrorKind::InvalidData, format!("a message claims {length} bytes")));
    }
    // Decoding will copy it.
    if !weft_os::allocator::has_room_for(2 * length as usize) {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
