//! What machine code is made for.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use weft_settings::CpuIsa;

/// A kind of machine code. A value says what the compiler must know of the machine.
///
/// A back end that needs a new kind implements this in a crate that it shares with its code generator, which takes a
/// row in the compiler's table of targets. Nothing between the two looks inside a target or its code.
pub trait Target: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Code: Serialize + DeserializeOwned;
}

/// A [`Target`] of any type, as a request carries it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnyTarget {
    name: String,
    #[serde(with = "serde_bytes")]
    encoded: Vec<u8>,
}

impl AnyTarget {
    pub fn new<T: Target>(target: &T) -> Self {
        Self { name: T::NAME.into(), encoded: postcard::to_stdvec(target).expect("a target is plain data") }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is<T: Target>(&self) -> bool {
        self.name == T::NAME
    }

    pub fn downcast<T: Target>(&self) -> Option<T> {
        self.is::<T>().then(|| postcard::from_bytes(&self.encoded).ok())?
    }
}

impl Target for CpuTarget {
    const NAME: &'static str = "cpu";
    type Code = weft_abi::cpu::Image;
}

impl Target for CudaTarget {
    const NAME: &'static str = "ptx";
    type Code = weft_abi::cuda::Ptx;
}

impl Target for weft_abi::vulkan::Features {
    const NAME: &'static str = "vulkan";
    type Code = weft_abi::vulkan::Shader;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuTarget {
    pub architecture: Architecture,
    pub model: CpuModel,
    /// The length of SVE's or RISC-V's vector registers, a power of two, or 0 for the least.
    pub vector_bits: u32,
    /// The code is [`weft_abi::cpu::Image::of_bitcode`].
    pub stops_at_llvm: bool,
    /// Takes away the x86 features that are newer than this.
    pub isa_cap: Option<CpuIsa>,
    /// Code gets line tables even without `-g`.
    pub line_tables: bool,
    /// Where line tables are to look for [`crate::copies`] of the source.
    pub copies_folder: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Architecture {
    X86_64,
    Aarch64,
    Riscv64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CpuModel {
    /// The processor that the compiler runs on.
    Host,
    /// In LLVM's words, such as `x86-64-v3` and `+avx512f`.
    Named { cpu: String, features: Vec<String> },
}

impl Architecture {
    #[cfg(target_arch = "x86_64")]
    pub const HOST: Self = Self::X86_64;
    #[cfg(target_arch = "aarch64")]
    pub const HOST: Self = Self::Aarch64;
    #[cfg(target_arch = "riscv64")]
    pub const HOST: Self = Self::Riscv64;
}

impl CpuTarget {
    pub fn new(architecture: Architecture, model: CpuModel) -> Self {
        Self {
            architecture,
            model,
            vector_bits: 0,
            stops_at_llvm: false,
            isa_cap: None,
            line_tables: false,
            copies_folder: None,
        }
    }

    /// The plainest processor of an architecture, with some features.
    pub fn with_features<'a>(architecture: Architecture, features: impl IntoIterator<Item = &'a str>) -> Self {
        let cpu = if architecture == Architecture::Riscv64 { "generic-rv64" } else { "generic" };
        let features = features.into_iter().map(String::from).collect();
        Self::new(architecture, CpuModel::Named { cpu: cpu.into(), features })
    }

    /// Scalar LLVM IR for any 64-bit little-endian processor. RISC-V without vectors needs no intrinsic of its own.
    pub fn llvm() -> Self {
        Self { stops_at_llvm: true, ..Self::with_features(Architecture::Riscv64, []) }
    }

    /// This machine, under WEFT_CPU_ISA.
    pub fn host() -> Self {
        Self { isa_cap: weft_settings::get().cpu_isa, ..host_processor() }
    }

    /// Whether its vectors have instructions for dot products of bytes.
    pub fn has_dot(&self) -> bool {
        match (&self.model, self.architecture) {
            (_, Architecture::X86_64) => true,
            (CpuModel::Named { features, .. }, _) => features.iter().any(|feature| feature == "+dotprod"),
            (CpuModel::Host, _) => false,
        }
    }

    /// This machine, for code whose lines a debugger or a profiler will show.
    pub fn host_with_lines() -> Self {
        let copies_folder = crate::copies::root().and_then(|root| root.into_os_string().into_string().ok());
        Self { line_tables: true, copies_folder, ..Self::host() }
    }
}

/// One of NVIDIA's architectures. Its PTX also runs on every later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CudaTarget {
    /// As in `sm_53`.
    pub sm: u32,
    /// The oldest that has this architecture and all that Weft uses: 63 is 6.3.
    pub ptx_version: u32,
    /// The newest that both the driver and LLVM know, which inline PTX may need.
    pub newest_ptx_version: u32,
    pub registers_per_block: u32,
}

impl CudaTarget {
    /// Those that LLVM knows, each with its PTX and the version of CUDA that brought that, as libcuda gives it.
    const KNOWN: [(u32, u32, u32); 12] = [
        (53, 63, 10_000),
        (60, 63, 10_000),
        (61, 63, 10_000),
        (62, 63, 10_000),
        (70, 63, 10_000),
        (72, 63, 10_000),
        (75, 63, 10_000),
        (80, 70, 11_000),
        (86, 71, 11_010),
        (87, 74, 11_040),
        (89, 78, 11_080),
        (90, 78, 11_080),
    ];

    /// Whether it has `dp4a`.
    pub fn has_dot(&self) -> bool {
        self.sm >= 61
    }

    /// The newest target for a GPU of this compute capability, under this version of CUDA's driver.
    pub fn fitting(capability: u32, driver: u32) -> Option<Self> {
        let fitting = Self::KNOWN.into_iter().rfind(|&(sm, _, needed)| sm <= capability && needed <= driver);
        // Jetson Nano and TX2 have half of the others'.
        let registers_per_block = if matches!(capability, 53 | 62) { 32 << 10 } else { 64 << 10 };
        let (major, minor) = (driver / 1000, driver % 1000 / 10);
        let newest_ptx_version = match major {
            ..=10 => 63 + minor,
            11 => 70 + minor,
            12 => 80 + minor.min(5),
            _ => 85,
        };
        fitting.map(|(sm, ptx_version, _)| Self { sm, ptx_version, newest_ptx_version, registers_per_block })
    }
}

#[cfg(target_arch = "x86_64")]
fn host_processor() -> CpuTarget {
    CpuTarget::new(Architecture::HOST, CpuModel::Host)
}

/// By its feature bits and not by name: a board mixes cores, and LLVM knows only some of them.
#[cfg(target_arch = "aarch64")]
fn host_processor() -> CpuTarget {
    use std::arch::is_aarch64_feature_detected as has;
    const NEON_BITS: u32 = 128;
    // At NEON's length, SVE would gain little. Some early processors allow lengths such as 384 bits.
    let vector_bits = weft_os::processor::sve_bits().filter(|&bits| bits > NEON_BITS && bits.is_power_of_two());
    let features = [
        ("+neon", true),
        ("+fullfp16", has!("fp16")),
        ("+fp16fml", has!("fhm")),
        ("+dotprod", has!("dotprod")),
        ("+i8mm", has!("i8mm")),
        ("+rdm", has!("rdm")),
        ("+lse", has!("lse")),
        ("+rcpc", has!("rcpc")),
        ("+sve", vector_bits.is_some()),
        ("+sve2", vector_bits.is_some() && has!("sve2")),
    ];
    let present = features.into_iter().filter_map(|(name, is_present)| is_present.then_some(name));
    CpuTarget { vector_bits: vector_bits.unwrap_or(0), ..CpuTarget::with_features(Architecture::HOST, present) }
}

/// LLVM 19 knows no board's features, and not the length of its vectors.
#[cfg(target_arch = "riscv64")]
fn host_processor() -> CpuTarget {
    use weft_os::riscv::{Extension, Extensions};
    let found = Extensions::of_every_core();
    let vector_bits = found.vector_bits();
    let has_vectors = vector_bits.is_some();
    let features = [
        ("+c", true),
        ("+zba", found.has(Extension::Zba)),
        ("+zbb", found.has(Extension::Zbb)),
        ("+zbs", found.has(Extension::Zbs)),
        ("+zicond", found.has(Extension::Zicond)),
        ("+zfhmin", found.has(Extension::Zfhmin)),
        ("+zfh", found.has(Extension::Zfh)),
        ("+v", has_vectors),
        ("+zvbb", has_vectors && found.has(Extension::Zvbb)),
        ("+zvfh", has_vectors && found.has(Extension::Zvfh) && found.has(Extension::Zfh)),
    ];
    let present = features.into_iter().filter_map(|(name, is_present)| is_present.then_some(name));
    CpuTarget { vector_bits: vector_bits.unwrap_or(0), ..CpuTarget::with_features(Architecture::HOST, present) }
}
