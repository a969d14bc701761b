//! How a kernel runs as a Vulkan compute shader.
//!
//! A shader has one entry point, [`ENTRY_POINT`]. Every allocation is padded to whole 16-byte units. A launch's
//! *parameters* are its argument block and then, from [`Shader::fields_offset`], one `u64` for each of
//! [`Shader::fields`].
//!
//! Global and constant pointers are buffer device addresses, and there are no descriptors. On a GPU without those
//! addresses, a pointer's high word names a Vulkan buffer of under 2 GiB, which may hold many allocations, and its low
//! word is an offset in it. [`Shader::bindings`] says which buffers a launch binds, each of them whole.
//!
//! A grid may be run as several dispatches: when it passes the device's limit, when it takes long, and for the smaller
//! groups at its edges. So a group's id is [`Field::FirstGroup`] plus `WorkgroupId`, and a global id is the offset,
//! plus that id times the enqueued size, plus `LocalInvocationId`.

use serde::{Deserialize, Serialize};

use crate::Multiple;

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

/// What a GPU has beyond Vulkan 1.0. Whatever is set here is enabled on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Features {
    /// The minor version of SPIR-V: 0 under Vulkan 1.0, 3 under 1.1, and otherwise 5.
    pub spirv_minor: u8,
    /// Without `bufferDeviceAddress`, the storage buffers that a shader may bind: at least 4.
    pub storage_buffers: Option<u32>,
    /// `scalarBlockLayout`
    pub scalar_layout: bool,
    /// This and the next are unset too where such arithmetic is slower than that on words.
    pub int8: bool,
    pub int16: bool,
    pub int64: bool,
    /// At least 128 bytes.
    pub push_constants_size: u32,
    /// The bytes of shared memory that a group may have.
    pub local_memory_size: u32,
    /// It has many registers for each thread, and shared memory that is as fast as a cache.
    pub is_large: bool,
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
    /// The size of every subgroup, given votes, ballots, shuffles and arithmetic. Otherwise 0.
    pub sub_group_size: u32,
    /// Those work on halves and on integers of every width, which the GPU has.
    pub sub_group_extended_types: bool,
    pub reconvergence: Reconvergence,
    /// `shaderIntegerDotProduct`
    pub dot_product: bool,
    /// `shaderSubgroupClock`
    pub sub_group_clock: bool,
    /// `shaderDeviceClock`, which also serves a work-group.
    pub device_clock: bool,
    /// `vulkanMemoryModel` and `vulkanMemoryModelDeviceScope`
    pub memory_model: bool,
    /// Memory accesses and the work-items of a subgroup keep their order unasked, and must not be asked to: lavapipe
    /// may take any barrier for one of the whole group.
    pub implicit_order: bool,
    /// The instructions that round to an integer hold for every double. Without AVX-512, lavapipe's stop at 2^24.
    pub rounds_doubles: bool,
    /// An unsigned word is rounded once on its way to a float. SwiftShader rounds its lower 31 bits, and then the sum.
    pub rounds_unsigned: bool,
    /// A work-item that has left a loop keeps what it computed there. lavapipe overwrites that while others go on,
    /// unless it depends on the way out.
    pub keeps_loop_values: bool,
    /// The driver is wrong about some idioms with integers, unless their operands are hidden from it.
    pub misfolds_idioms: bool,
    /// The driver crashes once it has peeled a loop for a 64-bit variable that starts as a constant.
    pub mispeels_longs: bool,
    /// An access to a buffer device address is cheapest as a base that all threads share and a 32-bit offset.
    pub adds_word_offsets: bool,
    /// A barrier orders global memory for its group, even if it names only local memory.
    pub barriers_order_all: bool,
    /// An integer of 8 or 16 bits takes several times as long to convert as to add.
    pub converts_bytes_slowly: bool,
    /// Nested branches limit the size of a group that has a barrier: see [`Shader::nesting`].
    pub has_branch_stack: bool,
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
        spirv_minor: 5,
        storage_buffers: None,
        scalar_layout: true,
        int8: true,
        int16: true,
        int64: true,
        push_constants_size: 128,
        local_memory_size: 32 << 10,
        is_large: true,
        storage8: true,
        storage16: true,
        float16: true,
        float64: true,
        atomics64: true,
        atomic_float_add: true,
        explicit_shared_layout: true,
        sub_group_size: 32,
        sub_group_extended_types: true,
        reconvergence: Reconvergence::OfSubGroups,
        dot_product: true,
        sub_group_clock: true,
        device_clock: true,
        memory_model: true,
        implicit_order: false,
        rounds_doubles: true,
        rounds_unsigned: true,
        keeps_loop_values: true,
        misfolds_idioms: false,
        mispeels_longs: false,
        adds_word_offsets: true,
        barriers_order_all: false,
        converts_bytes_slowly: false,
        has_branch_stack: false,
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

    pub fn has_clock(&self, is_of_sub_group: bool) -> bool {
        if is_of_sub_group { self.sub_group_clock } else { self.device_clock }
    }

    pub fn flushes_halves(&self) -> bool {
        self.has_native_half() && !self.preserves_denormals[0]
    }

    /// Vulkan 1.0 with nothing optional, and the least limits that it allows.
    pub const LEAST: Self = Self {
        spirv_minor: 0,
        storage_buffers: Some(4),
        local_memory_size: 16 << 10,
        is_large: false,
        adds_word_offsets: false,
        scalar_layout: false,
        int8: false,
        int16: false,
        int64: false,
        storage8: false,
        storage16: false,
        float16: false,
        float64: false,
        atomics64: false,
        atomic_float_add: false,
        explicit_shared_layout: false,
        sub_group_size: 0,
        sub_group_extended_types: false,
        reconvergence: Reconvergence::OfGroups,
        dot_product: false,
        sub_group_clock: false,
        device_clock: false,
        memory_model: false,
        fused_multiply_add: false,
        preserves_specials: [false; 3],
        preserves_denormals: [false; 3],
        rounds_to_even: [false; 3],
        ..Self::TYPICAL
    };

    /// That of a kernel which requires none, or 0. The library's ballots have 64 bits, so a subgroup of 128 holds two.
    pub fn default_sub_group_size(&self) -> u32 {
        self.sub_group_size.min(64)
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
    /// Any address in the buffer at this binding, or one in no buffer.
    Bound(u32),
}

/// An allocation that a launch names. It may be absent, as for a null argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// The one that the address at this place in the argument block points into.
    Argument {
        offset: u32,
    },
    /// Those of one of the image arguments, counted from 0.
    Pixels {
        image: u32,
    },
    Printf,
    Globals,
    /// The constants of the kernel that gave the program-scope variables their values, which may point there.
    InitialConstants,
    Constants,
    /// See [`Shader::indirect`].
    Parameters,
}

/// The storage buffers in descriptor set 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bindings {
    /// The first bindings, each of which has the buffer that holds its source.
    pub own: Vec<Source>,
    /// The sources for which no binding is left. Their buffers are at those of the pool, in any order.
    pub pooled: Vec<Source>,
    /// The bindings that follow the first.
    pub pool_size: u32,
}

impl Bindings {
    pub fn count(&self) -> u32 {
        self.own.len() as u32 + self.pool_size
    }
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
    pub bindings: Bindings,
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
    /// Each of Vulkan's groups runs so many along x, one after another. [`Field::FirstGroup`] then counts Vulkan's.
    pub groups_per_block: u32,
    /// What the arguments must meet, or else the launch needs [`crate::Variant::misaligned`].
    pub aligned_if: Vec<Multiple>,
    /// If it has a barrier, and the GPU a branch stack: the most places at which the work-items of a sub-group may be waiting to meet again.
    pub nesting: Option<u32>,
}

impl Shader {
    pub fn parameters_size(&self) -> u32 {
        self.fields_offset + 8 * self.fields.len() as u32
    }
}
