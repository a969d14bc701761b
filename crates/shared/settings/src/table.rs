//! Every variable, with its default and its parser.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use tracing::Level;
use weft_abi::{Effort, check::Checks};
use weft_optimizations::OptimizationSet;

use crate::{
    Variable,
    values::{self, CpuIsa},
};

macro_rules! table {
    ($(#[doc = $meaning:literal] $name:ident => $field:ident: $type:ty = $default:expr, $parse:expr;)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $(#[doc = $meaning] pub $field: $type,)*
        }

        pub const VARIABLES: &[Variable] = &[$(Variable { name: stringify!($name), meaning: $meaning.trim_ascii() },)*];

        impl Settings {
            /// Reads each variable through `lookup`; an empty one counts as unset. Also returns a sentence for each
            /// value that was ignored.
            pub fn read(lookup: impl Fn(&str) -> Option<OsString>) -> (Self, Vec<String>) {
                let mut settings = Self { $($field: $default,)* };
                let mut warnings = Vec::new();
                $(if let Some(value) = lookup(stringify!($name)).filter(|value| !value.is_empty()) {
                    match $parse(value.as_os_str()) {
                        Ok(parsed) => settings.$field = parsed.into(),
                        Err(expected) => warnings
                            .push(format!("{}={value:?} is ignored: expected {expected}", stringify!($name))),
                    }
                })*
                (settings, warnings)
            }
        }
    };
}

table! {
    /// Writes the reason for every error to stderr; `debug` and `trace` add what the driver does.
    WEFT_LOG => log: Option<Level> = None, values::level;
    /// Runs each launch again as reference code, and writes the differences to stderr.
    WEFT_COMPARE => compare: bool = false, values::switch;
    /// Checks the program as `weft check` does: 1, or some of bounds, races, barriers, uninitialized, division and host.
    WEFT_CHECK => checks: Checks = Checks::default(), values::checks;
    /// The kernels to check, with commas between, in place of all.
    WEFT_CHECK_KERNELS => checked_kernels: Option<Vec<String>> = None, values::names;
    /// Stops in the debugger, if there is one, at the first error that a check finds.
    WEFT_CHECK_STOP => check_stop: bool = false, values::switch;
    /// The file through which a program under `weft check` hands its findings to the command.
    WEFT_CHECK_LOG => check_log: Option<PathBuf> = None, values::path;
    /// The path of weft-compiler, where it is not beside the library.
    WEFT_COMPILER => compiler: Option<PathBuf> = None, values::path;
    /// The most bytes that the build cache keeps; 0 turns it off.
    WEFT_CACHE_SIZE => cache_size: u64 = 1 << 30, values::bytes;
    /// The seconds that one step of a build may take.
    WEFT_BUILD_TIME_LIMIT => build_time_limit: Duration = Duration::from_secs(600), values::seconds;
    /// The bytes of memory that one compiler process may use.
    WEFT_BUILD_MEMORY_LIMIT => build_memory_limit: u64 = 8 << 30, values::bytes;
    /// The optimisations to turn off, with commas between.
    WEFT_DISABLE => disabled: OptimizationSet = OptimizationSet::default(), values::optimizations;
    /// A file to which the compiler adds the name and the count of each optimisation that it uses in a kernel.
    WEFT_STATISTICS => statistics: Option<PathBuf> = None, values::path;
    /// Verifies the IR after every pass of the compiler.
    WEFT_VERIFY => verify: bool = cfg!(debug_assertions), values::switch;
    /// The newest x86 instruction set that kernels may use: sse2, sse4, avx2 or avx512.
    WEFT_CPU_ISA => cpu_isa: Option<CpuIsa> = None, values::word::<CpuIsa>;
    /// The work-items in one vector, a power of two up to 64, in place of the compiler's choice.
    WEFT_CPU_WIDTH => cpu_width: Option<u32> = None, values::width;
    /// Runs only `quick` or only `tuned` code, made before the launch starts.
    WEFT_CPU_EFFORT => cpu_effort: Option<Effort> = None, values::effort;
    /// The same for NVIDIA's GPUs through CUDA.
    WEFT_CUDA_EFFORT => cuda_effort: Option<Effort> = None, values::effort;
    /// The same for GPUs through Vulkan.
    WEFT_VULKAN_EFFORT => vulkan_effort: Option<Effort> = None, values::effort;
    /// The threads that run kernels, in place of one for each permitted core.
    WEFT_CPU_THREADS => cpu_threads: Option<usize> = None, values::count;
    /// The most bytes that the CPU device offers as its global memory.
    WEFT_CPU_MEMORY => cpu_memory: Option<u64> = None, values::device_memory;
    /// Shows perf the names, the machine code and the lines of kernels.
    WEFT_PERF_MAP => perf_map: bool = false, values::switch;
    /// The folder in which a program under `weft profile` records what it does.
    WEFT_PROFILE => profile: Option<PathBuf> = None, values::path;
    /// Text added to every device's name, for programs that choose devices by name.
    WEFT_ALIAS => alias: Option<String> = None, values::text;
    /// Reports every CPU device as a GPU, for programs that pass over a CPU.
    WEFT_AS_GPU => as_gpu: bool = false, values::switch;
    /// Shows two traits of Intel's GPU driver, without which oneMKL refuses a GPU.
    WEFT_AS_INTEL => as_intel: bool = false, values::switch;
    /// The back ends to use, in order and with commas between.
    WEFT_DEVICES => devices: Option<Vec<String>> = None, values::list;
    /// The libraries whose devices join the platform, with colons between.
    WEFT_PLUGINS => plugins: Vec<PathBuf> = Vec::new(), values::paths;
    /// The servers whose devices join the platform, with semicolons between.
    WEFT_REMOTES => remotes: Option<String> = None, values::text;
    /// The seconds that a server may be silent, at the start or later, before it is given up.
    WEFT_REMOTE_TIME_LIMIT => remote_time_limit: Duration = Duration::from_secs(10), values::seconds;
}
