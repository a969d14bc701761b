//! How a kernel runs as a Vulkan compute shader.
//!
//! A shader is SPIR-V 1.5 with one entry point, [`ENTRY_POINT`], and no descriptors. Global and constant pointers are
//! buffer device addresses, and every allocation is padded to whole 16-byte units. A launch's *parameters* are its
//! argument block and then, from [`Shader::fields_offset`], one `u64` for each of [`Shader::fields`].
//!
//! A grid may be run as several dispatches: when it passes the device's limit, when it takes long, and for the smaller
//! groups at its edges. So a group's id is [`Field::FirstGroup`] plus `WorkgroupId`, and a global id is the offset,
//! plus that id times the enqueued size, plus `LocalInvocationId`.

use serde::{Deserialize, Serialize};

pub const ENTRY_POINT: &std::ffi::CStr = c"main";

/// The ids of the specialization constants, all 32-bit. A shader need not declare those that it does not use.
pub mod constant {
    /// Three ids: the size of this dispatch's groups.
    pub const GROUP_SIZE: u32 = 0;
    /// Three ids: the enqueued group size.
    pub const ENQUEUED_SIZE: u32 = 3;
    /// Bytes that the `local` arguments cover: a multiple of 16, and not 0 if the kernel has one.
    pub const LOCAL_ARGUMENTS_SIZE: u32 = 6;
    pub const COUNT: usize = 7;
}

/// What a GPU has beyond what all need: Vulkan 1.2, buffer device addresses, 8-, 16- and 64-bit integers and scalar
/// block layout. Whatever is set here is enabled on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Features {
    /// At least 128 bytes.
    pub push_constants_size: u32,
    /// `storageBuffer8BitAccess`
    pub storage8: bool,
    /// `storageBuffer16BitAccess`
    pub storage16: bool,
    pub float16: bool,
    pub float64: bool,
    /// In buffers and in shared memory.
    pub atomics64: bool,
    /// `OpAtomicFAddEXT` on 32 bits, in buffers and in shared memory.
    pub atomic_float_add: bool,
    /// `SPV_KHR_workgroup_memory_explicit_layout`, with 8- and 16-bit access and scalar layout.
    pub explicit_shared_layout: bool,
    /// The size of every subgroup, given votes, ballots, shuffles and arithmetic on all types. Otherwise 0.
    pub sub_group_size: u32,
    pub reconvergence: Reconvergence,
    /// `vulkanMemoryModel` and `vulkanMemoryModelDeviceScope`
    pub memory_model: bool,
    /// Memory accesses and the work-items of a subgroup keep their order unasked, and must not be asked to: lavapipe
    /// may take any barrier for one of the whole group.
    pub implicit_order: bool,
    /// The instructions that round to an integer hold for every double. Without AVX-512, lavapipe's stop at 2^24.
    pub rounds_doubles: bool,
    /// A work-item that has left a loop keeps what it computed there. lavapipe overwrites that while others go on,
    /// unless it depends on the way out.
    pub keeps_loop_values: bool,
    /// The driver is wrong about some idioms with integers, unless their operands are hidden from it.
    pub misfolds_idioms: bool,
    /// Division and square root of doubles are correctly rounded.
    pub divides_doubles: bool,
    /// `Fma` rounds once.
    pub fused_multiply_add: bool,
    /// `OpFmaKHR`, which always does, for 16, 32 and 64 bits.
    pub exact_fma: [bool; 3],
    /// The execution mode `SignedZeroInfNanPreserve`, for 16, 32 and 64 bits.
    pub preserves_specials: [bool; 3],
    /// The execution mode `DenormPreserve`, likewise.
    pub preserves_denormals: [bool; 3],
    /// The execution mode `RoundingModeRTE`, likewise.
    pub rounds_to_even: [bool; 3],
}

/// Which work-items a GPU promises to bring together again at the end of a statement, if they began it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reconvergence {
    /// A whole group.
    OfGroups,
    /// A whole sub-group: `VK_KHR_shader_subgroup_uniform_control_flow`.
    OfSubGroups,
    /// Any: `VK_KHR_shader_maximal_reconvergence`.
    Maximal,
}

impl Features {
    /// A current desktop GPU. Offline compilation assumes it.
    pub const TYPICAL: Self = Self {
        push_constants_size: 128,
        storage8: true,
        storage16: true,
        float16: true,
        float64: true,
        atomics64: true,
        atomic_float_add: true,
        explicit_shared_layout: true,
        sub_group_size: 32,
        reconvergence: Reconvergence::OfSubGroups,
        memory_model: true,
        implicit_order: false,
        rounds_doubles: true,
        keeps_loop_values: true,
        misfolds_idioms: false,
        divides_doubles: false,
        fused_multiply_add: true,
        exact_fma: [false; 3],
        preserves_specials: [true; 3],
        preserves_denormals: [true; 3],
        rounds_to_even: [true; 3],
    };

    /// Whether its arithmetic on halves is as OpenCL asks, which need not keep subnormal ones.
    pub fn has_native_half(&self) -> bool {
        self.float16 && self.rounds_to_even[0] && self.preserves_specials[0]
    }

    pub fn flushes_halves(&self) -> bool {
        self.has_native_half() && !self.preserves_denormals[0]
    }
}

/// A fact about the launch. A number names the dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Field {
    GlobalOffset(u8),
    GlobalSize(u8),
    /// Of the whole launch.
    GroupCount(u8),
    /// The id of this dispatch's first group.
    FirstGroup(u8),
    Dimensions,
    Printf,
    Globals,
    /// The address of [`Shader::constants`].
    Constants,
}

/// A number in the argument block that the kernel's running time may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopBound {
    pub offset: u32,
    /// At most 8 bytes.
    pub size: u8,
    pub is_float: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shader {
    pub words: Vec<u32>,
    /// A multiple of 8, no less than the size of the argument block.
    pub fields_offset: u32,
    pub fields: Vec<Field>,
    /// The parameters lie in a buffer, aligned to 128, and the push constants hold only its address. Otherwise the push
    /// constants are the parameters.
    pub indirect: bool,
    /// Data that the device keeps in a buffer aligned to 128. The shader writes only a word of its own, for fences.
    pub constants: Vec<u8>,
    /// Offsets in `constants` of each `u64` to which that buffer's address must be added.
    pub relocations: Vec<u64>,
    /// Bytes of shared memory, without the `local` arguments.
    pub local_size: u64,
    /// Bytes of private memory for each work-item.
    pub private_size: u64,
    pub loop_bounds: Vec<LoopBound>,
    /// It has a loop in which a work-item may wait for another.
    pub waits: bool,
    /// If it has a barrier: the most places at which the work-items of a sub-group may be waiting to meet again.
    pub nesting: Option<u32>,
}

impl Shader {
    pub fn parameters_size(&self) -> u32 {
        self.fields_offset + 8 * self.fields.len() as u32
    }
}
