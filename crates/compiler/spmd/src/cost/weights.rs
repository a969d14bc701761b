//! The cost model's numbers. Times are in cycles.
//!
//! None was measured on a processor by itself. Each has one of three sources:
//!
//! - *Skylake*: it equals the figure for the named instruction, on 256-bit registers, in LLVM 19's scheduling model:
//!   `llvm-mca -mcpu=skylake-avx512 -instruction-info`. One set of numbers serves every processor.
//! - *Estimated*: a round guess on that scale. That is every number under such a heading that names no instruction.
//! - *Tuned*: adjusted by trial until the model chose well. It means nothing by itself, so judge a change by
//!   `python3 -m bench`.

/// What an operation costs.
#[derive(Clone, Copy)]
pub struct Timing {
    /// What it adds to the time of many independent ones: its reciprocal throughput.
    pub issue: f64,
    /// The time until its result can be used.
    pub latency: f64,
}

impl Timing {
    pub const fn new(issue: f64, latency: f64) -> Self {
        Self { issue, latency }
    }

    /// That of `count` independent ones.
    pub fn times(self, count: f64) -> Self {
        Self { issue: self.issue * count, ..self }
    }

    pub fn plus(self, issue: f64) -> Self {
        Self { issue: self.issue + issue, ..self }
    }
}

// Estimated: the time to issue one simple operation.

/// Skylake: `vmulps`.
pub const VECTOR_OPERATION: f64 = 0.5;
/// Skylake: `add`.
pub const SCALAR_OPERATION: f64 = 0.25;
/// One of those that [`crate::widen::pattern::choose`] counts, most of which are loads and shuffles.
pub const ACCESS_OPERATION: f64 = 0.7;

// Estimated: arithmetic. Here `issue` counts simple operations, on each register of the widest operand.

pub const FREE: Timing = Timing::new(0.0, 0.0);
/// Skylake: the latency of `vpaddd`.
pub const INTEGER: Timing = Timing::new(1.0, 1.0);
/// Skylake: `vaddps` and `vmulps`.
pub const FLOAT: Timing = Timing::new(1.0, 4.0);
/// Skylake: the throughput of `vpmulld`.
pub const INTEGER_MULTIPLY: Timing = Timing::new(2.0, 4.0);
/// What the high half of a 64-bit factor adds, where vectors only have products of 32 bits.
pub const CROSS_PRODUCT: f64 = 3.5;
/// Skylake: `mulx`, in simple scalar operations.
pub const HIGH_MULTIPLY: Timing = Timing::new(4.0, 4.0);
/// Skylake: the latency of `vpermps`.
pub const SHUFFLE: Timing = Timing::new(1.5, 3.0);
/// An estimate and its refinement.
pub const RECIPROCAL_SQUARE_ROOT: Timing = Timing::new(6.0, 18.0);
/// For [`DIVIDER_BYTES`] of operand. The divider is narrower than the registers, so its time follows the bytes.
/// Skylake: the throughput of `vsqrtps`, and the latency of `vdivpd`.
pub const FLOAT_DIVIDE: Timing = Timing::new(12.0, 14.0);
pub const DIVIDER_BYTES: f64 = 32.0;
/// The least and the most multiples of that which one register is charged.
pub const DIVIDER_SHARES: [f64; 2] = [0.5, 2.0];
/// A multiplication and shifts.
pub const DIVIDE_BY_CONSTANT: Timing = Timing::new(6.0, 10.0);
pub const DIVIDE: Timing = Timing::new(24.0, 25.0);
/// Of 64-bit lanes, with AVX-512's conversions to double and without.
pub const DIVIDE_LONG_AS_DOUBLES: Timing = Timing::new(18.0, 40.0);
pub const DIVIDE_LONG: Timing = Timing::new(40.0, 40.0);

// Estimated: memory, from the first cache unless it says otherwise.

/// Skylake: `vmovups`.
pub const LOAD_ISSUE: f64 = 0.5;
/// Skylake: `vmovups`.
pub const STORE_ISSUE: f64 = 1.0;
/// Skylake: `mov`.
pub const SCALAR_ACCESS_LATENCY: f64 = 5.0;
/// Skylake: `vmovups`.
pub const VECTOR_ACCESS_LATENCY: f64 = 7.0;
/// A vector of unknown alignment often lies in two cache lines.
pub const UNALIGNED_FACTOR: f64 = 1.5;
/// A gather, or short vectors and their transposition. Skylake: `vgatherdps`.
pub const SCATTERED_ACCESS_LATENCY: f64 = 22.0;
/// A permutation of a table in registers, and the choice among several.
pub const TABLE_LATENCY: f64 = 7.0;
/// A load whose work was counted with the first of its group.
pub const MERGED_ACCESS: Timing = Timing::new(0.0, 12.0);
/// For each lane, where the size is no power of two.
pub const SERIAL_ACCESS: Timing = Timing::new(4.0, 20.0);
/// Testing a part's mask, and choosing the sink's address if it is empty.
pub const MASKED_ADDRESS: f64 = 0.75;
/// Comparing a part's addresses with a guessed stride.
pub const STRIDE_TEST: f64 = 3.5;
/// The bytes that a cycle brings from a far cache.
pub const FAR_BYTES_PER_CYCLE: f64 = 12.0;

// Estimated: operations with effects, and control flow.

/// Going on to the next step, in a group that has several.
pub const BARRIER: Timing = Timing::new(3.0, 0.0);
pub const SUB_GROUP_OPERATION: Timing = Timing::new(8.0, 12.0);
/// Taking out a lane that is known.
pub const EXTRACT_LANE: Timing = Timing::new(0.4, 3.0);
/// The same for each sub-group of a register. Zen 5, from tiled matrix products: LLVM takes two shuffles, and spills the results.
pub const BROADCAST_IN_SUB_GROUPS: Timing = Timing::new(4.5, 4.0);
/// Estimates for checked code: a test of all lanes, a call of the driver, and the driver's work for each lane.
pub const ANY_LANE: Timing = Timing::new(1.0, 1.0);
pub const CALLBACK: Timing = Timing::new(40.0, 0.0);
pub const CALLBACK_LANE: f64 = 2.0;
/// One locked instruction. An operation that runs lane by lane is charged this for each lane.
pub const ATOMIC: Timing = Timing::new(10.0, 20.0);
/// For each lane, a plain load and store.
pub const LOCAL_ATOMIC: Timing = Timing::new(1.5, 6.0);
/// For each lane, where the operands for one address are combined first.
pub const COMBINING_A_LANE: f64 = 0.125;
pub const BLEND_LATENCY: f64 = 1.0;
pub const CALL: f64 = 4.0;
/// The loop around the step.
pub const STEP_OVERHEAD: f64 = 1.0;
pub const UNIFORM_BRANCH: f64 = 0.2;
/// Testing whether any lane is active, after the masks are made.
pub const DIVERGENT_BRANCH: f64 = 1.0;
/// The operations that make one part's masks at a divergent branch.
pub const MASK_OPERATIONS: f64 = 2.0;
/// The masks and conditions of this many parts fill the mask registers. With more, each part costs as follows.
pub const PARTS_IN_MASK_REGISTERS: u32 = 4;
pub const SPILLED_MASK_OPERATIONS: f64 = 5.0;

// Estimated: what is known only when the kernel runs.

pub const ASSUMED_TRIP_COUNT: f64 = 32.0;
/// That of a loop over a work-item's share, in a program that gives each group one work-item, as one does for a CPU.
pub const LONG_TRIP_COUNT: f64 = 512.0;
/// The iterations that a vectorized loop leaves to its scalar epilogue.
pub const EPILOGUE_ITERATIONS: f64 = 3.0;
/// How often a cold block runs, relative to the code around it.
pub const COLD_FREQUENCY: f64 = 0.02;

// Tuned: how the processor overlaps work.

/// The waiting operations among which it finds independent work.
pub const SCHEDULING_WINDOW: f64 = 48.0;
/// Throughput, recurrence and critical path never overlap perfectly, so these shares of them are added to the largest.
pub const EXPOSED_SHARES: [f64; 3] = [0.1; 3];
/// The same with at most [`FEW_REGISTERS`], which hold too few chains to fill the machine.
pub const EXPOSED_SHARES_WITH_FEW_REGISTERS: [f64; 3] = [0.3, 0.3, 0.6];
/// What each further row of a tile adds to the time of far memory, as prefetchers follow only so many at once.
pub const SLOWDOWN_PER_ROW: f64 = 0.03;
/// What each doubling of a tile's diameter adds to a loop whose lanes have trip counts of their own.
pub const IMBALANCE_PER_DOUBLING: f64 = 0.13;

// Tuned: register pressure. A slowdown is a share of the throughput bound, for each share of the values that spills.

/// Those that the code generator needs for temporaries.
pub const RESERVED_REGISTERS: u32 = 2;
/// An integer takes a general register. This many of them count as the whole file of vector registers.
pub const INTEGERS_PER_REGISTER_FILE: f64 = 48.0;
/// A value that lives for fewer instructions than this is a temporary.
pub const TEMPORARY_LIFETIME: usize = 12;
/// The code generator finishes some parts before it starts others, so a temporary is live in only this many.
pub const PARTS_OF_A_TEMPORARY: f64 = 2.0;
/// Where operands can be in memory, this share of the loop invariants takes registers, up to the number that follows.
pub const INVARIANTS_IN_REGISTERS: f64 = 0.25;
pub const MOST_INVARIANT_REGISTERS: f64 = 6.0;
pub const SPILL_SLOWDOWN: f64 = 2.0;
/// The least that spills cost: these cycles for each register that a loop carries beyond those which it has, once
/// this many have gone to the operands of its sums.
pub const SPILLED_SUM: f64 = 1.5;
pub const OPERAND_REGISTERS: f64 = 5.0;
/// A loop is split into runs whose sums take at most this share of the registers.
pub const SHARE_FOR_SUMS: f64 = 0.75;
/// The first share of the values to spill costs this much more.
pub const FIRST_SPILLS: f64 = 0.1;
pub const FIRST_SPILLS_SLOWDOWN: f64 = 3.0;
pub const FEW_REGISTERS: u32 = 16;
/// With so few, some spills cost less than the waiting that they avoid, so this is for the square of the share.
pub const SPILL_SLOWDOWN_WITH_FEW_REGISTERS: f64 = 1.5;
/// Without operands in memory, each use of a spilled value takes an instruction of its own.
pub const RELOAD_FACTOR: f64 = 3.0;

// Tuned: the choice among layouts.

/// A step of this many instructions must promise to be twice as fast as a tiny one: it overflows the processor's cache
/// of decoded instructions, and takes long to compile.
pub const COSTLY_STEP_SIZE: f64 = 8_000.0;
/// A larger step must promise at most this share of the time: its code is longer and its edges are more ragged.
pub const LARGER_STEP_THRESHOLD: f64 = 0.96;
/// The same for unrolled rows, whose estimate has the copies overlap more than they do.
pub const UNROLLING_THRESHOLD: f64 = 0.75;
/// The same for choices among the elements of private arrays.
pub const SELECTING_THRESHOLD: f64 = 1.0;
/// The same for a loop that is split into several runs.
pub const FISSION_THRESHOLD: f64 = 0.9;
/// The same for a loop whose iterations are spread over the lanes.
pub const SPREADING_THRESHOLD: f64 = 0.8;
/// A layout is worth a timed trial at up to so many times the least cost: if its lanes stand for the same as the
/// winner's, and if not. The model compares gathers, branches and scalar code far less well than two widths.
pub const LIKE_RIVAL_MARGIN: f64 = 1.25;
pub const UNLIKE_RIVAL_MARGIN: f64 = 2.0;
/// The time that a launch's border tiles add, as a share of the rest, for each column and each row of a tile.
pub const BORDER_SHARE_PER_LINE: f64 = 1.0 / 256.0;
