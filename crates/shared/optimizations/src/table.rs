//! Every optimisation, with the condition that makes it sound.

/// Where an optimisation can fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// On every device.
    All,
    Cpu,
    /// On x86 processors with AVX2 or later.
    Avx2,
    Avx512,
    /// On processors whose masks lie in ordinary vector registers: all but those with AVX-512.
    VectorMasks,
    /// Through CUDA and through Vulkan.
    Gpu,
    Cuda,
    Vulkan,
}

macro_rules! table {
    ($($(#[doc = $condition:literal])+ $variant:ident = $name:literal in $scope:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Optimization {
            $($(#[doc = $condition])+ $variant,)*
        }

        impl Optimization {
            /// In the order of the compiler's stages.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// As `WEFT_DISABLE` takes it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn scope(self) -> Scope {
                match self { $(Self::$variant => Scope::$scope,)* }
            }
        }
    };
}

impl Optimization {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|optimization| optimization.name() == name)
    }
}

table! {
    // On LLVM's IR, for every target.

    /// Fuses a product into the sum that is its only use. The source must allow contraction, and it is decided before
    /// anything is known of the launch, so that every version of a kernel rounds alike.
    ContractProducts = "contract-products" in All,
    /// Divides by a literal by multiplying with its reciprocal. The source must allow that, and it is decided as early.
    ReciprocalDivisors = "reciprocal-divisors" in All,
    /// Replaces an integer argument by its value. The driver runs this code only where the argument has that value.
    ConstantArguments = "constant-arguments" in All,
    /// Replaces an image's format or a sampler by its value, on the same condition.
    ConstantFormats = "constant-formats" in All,
    /// Replaces the size of a group or of a tiny launch, or an id that can only be 0, by a constant. Every launch that the
    /// code runs has that size.
    ConstantGroups = "constant-groups" in All,
    /// Tells LLVM the range of an id or a size. Global ones are bounded only in a small launch.
    IdRanges = "id-ranges" in All,
    /// Inlines a function that need not be inlined. Always sound.
    Inline = "inline" in All,
    /// Takes `volatile` from a private integer. It is stored once, and its address goes nowhere else.
    PlainIntegers = "plain-integers" in Cpu,
    /// Keeps the high half of a 64-bit product as one operation, for layouts without lanes. Always sound.
    WholeProducts = "whole-products" in Cpu,
    /// Gives a generic pointer the address space of its origin, where all its origins have the same.
    InferAddressSpaces = "infer-address-spaces" in All,
    /// Takes buffers as `restrict`. They do not overlap, the kernel has no other way to reach memory, and its work-items
    /// do not talk to each other.
    RestrictBuffers = "restrict-buffers" in All,
    /// Unrolls a loop whose counter indexes a small private array. LLVM proves the count.
    UnrollPrivateLoops = "unroll-private-loops" in All,
    /// Runs LLVM's scalar passes. No flag is left that would let them change a float, and loops whose shape matters
    /// carry convergence marks.
    ScalarPasses = "scalar-passes" in All,
    /// Outlines the regions of a function with very many loops while LLVM's passes run. Each has one entry, and is called
    /// as if it held a barrier.
    OptimizeInPieces = "optimize-in-pieces" in All,
    /// Numbers values across blocks and through memory. No integer may result that the Weft IR has no type for.
    GlobalValueNumbering = "global-value-numbering" in All,
    /// Lets a loop around a compare-and-exchange run without yielding. It goes round only when the exchange fails,
    /// and expects what it has just read, so each failure is another work-item's success.
    LockFreeRetry = "lock-free-retry" in All,
    /// Lets a loop over volatile or atomic memory run without yielding. Each round reads other places than all before it.
    ScansDoNotWait = "scans-do-not-wait" in All,
    /// Drops an attempt of a compare-and-exchange ahead of a loop of such. It is that loop's first round in all but its
    /// place: the same address, order and new value, and the same way on.
    RerollRetries = "reroll-retries" in Cpu,
    /// Makes an atomic addition of a loop around a compare-and-exchange. Each round expects the latest value of one
    /// address, adds the same float to it, and does nothing else.
    FloatRetries = "float-retries" in Cpu,

    // The vectorizer's scalar passes.

    /// Runs several groups of one work-item in one step. There is no offset, no local argument, and nothing by which
    /// groups could wait for each other.
    DissolveGroups = "dissolve-groups" in Cpu,
    /// Computes in 16 bits what comes from bytes and shorts. Only the low bits are used, or the range is known to fit.
    ShortArithmetic = "short-arithmetic" in Cpu,
    /// Runs tiles of the launch without regard to groups. The kernel has no barrier, local memory or query of its group.
    IgnoreGroups = "ignore-groups" in Cpu,
    /// Puts several rows into one step. The tile divides the group, or the launch has none to respect.
    TileRows = "tile-rows" in Cpu,
    /// Keeps each value in several registers. Always sound.
    SeveralRegisters = "several-registers" in Cpu,
    /// Gives each component of a vector a lane. The kernel has no call, atomic, volatile access or collective but
    /// shuffles, so the lanes of a work-item can all do its scalar work.
    PackVectors = "pack-vectors" in Cpu,
    /// Fills a register with several small sub-groups. They have no collective but shuffles, and no atomic or volatile
    /// load by which one could wait for another.
    JoinSubGroups = "join-sub-groups" in Avx512,
    /// Gives each iteration of a work-item's loop a lane. Its count is known at its start, no iteration touches what
    /// another writes, and floats are still accumulated in order.
    SpreadIterations = "spread-iterations" in Cpu,
    /// Leaves out those two, `select-elements`, `unroll-rows` and `split-loops` where the cost model finds them dearer.
    /// Without it they are taken where they are sound.
    WeighRewrites = "weigh-rewrites" in Cpu,
    /// Splits an array of records into one for each field. Its address is only ever offset, by whole records and
    /// constants, and each access is to one whole field.
    SplitRecords = "split-records" in Cpu,
    /// Rewrites arithmetic on an id as that of a number under 2^31. The launch is small, or the id is a local one.
    IdArithmetic = "id-arithmetic" in Cpu,
    /// Gives inner tiles a copy without border tests. One test of the tile's first and last ids implies all of those.
    InteriorTiles = "interior-tiles" in Cpu,
    /// Turns a copy or a fill of known size into loads and stores. Its ranges are equal or disjoint.
    ExpandCopies = "expand-copies" in Cpu,
    /// Computes an offset in 32 bits. It is in bounds of an object under 2 GiB, traced to a variable or an argument.
    NarrowOffsets = "narrow-offsets" in Cpu,
    /// Interleaves the lanes' copies of a private variable. All its accesses are aligned and of one size, and its
    /// address neither escapes nor becomes an integer.
    InterleavePrivate = "interleave-private" in Cpu,
    /// Reaches an element of a short private array by choices among all. No other work-item sees that the others are
    /// stored again.
    SelectElements = "select-elements" in Cpu,
    /// Unrolls a counted loop along a row. The unrolled body runs only where all the tests that it skips would pass.
    UnrollRows = "unroll-rows" in Cpu,
    /// Runs a loop several times, each for some of its sums. It only reads memory, and its count follows from none.
    SplitLoops = "split-loops" in Cpu,
    /// Makes a long divergent switch into a binary search. Always sound.
    SplitSwitches = "split-switches" in Cpu,
    /// Follows strides through masks, shifts and comparisons. The low bits are known, and no lane carries out of them.
    LowBitShapes = "low-bit-shapes" in Cpu,

    // Widening.

    /// Does accesses at constant distances together. None is volatile, and none passes an access that may overlap it.
    MergeAccesses = "merge-accesses" in Cpu,
    /// Loads neighbouring bytes and shorts as words. The words lie between the first and the last byte that is needed.
    LoadWords = "load-words" in Cpu,
    /// Accesses the neighbouring addresses of several registers together. All lanes are active.
    MergeRegisters = "merge-registers" in Cpu,
    /// Accesses short vectors and transposes them. A load covers only bytes between two that it needs, or the rest of
    /// an aligned block, and a store masks its gaps.
    TransposeAccesses = "transpose-accesses" in Cpu,
    /// Does the same where only some lanes are active. Each element is masked unless an active lane accesses it, and
    /// no two work-items store to one.
    MaskPieces = "mask-pieces" in Avx2,
    /// Gathers the aligned words that hold bytes or shorts. Each element is aligned, and so within one word.
    GatherWords = "gather-words" in Avx2,
    /// Looks up a small table in registers. It lies in one variable, or in one page with an entry that a lane reads.
    PermuteTables = "permute-tables" in Avx2,
    /// Addresses lanes by a base and 32-bit indices. Every term is a narrowed offset.
    IndexedAddresses = "indexed-addresses" in Cpu,
    /// Lets idle lanes load from the start of the object. The pointer is known to be that start, and an active lane
    /// loads as much from the same object.
    IdleLanesLoadStart = "idle-lanes-load-start" in Cpu,
    /// Accesses memory at a guessed stride. All active lanes are tested against it first.
    GuessStride = "guess-stride" in Cpu,
    /// The same for a stride that is read from memory: it is tested for 1, and in a load then for 0.
    GuessDescriptor = "guess-descriptor" in Cpu,
    /// The same for a clamped index. It rises, so a test of its first and last lanes suffices.
    GuessClamp = "guess-clamp" in Cpu,
    /// Loads at `id ^ key` as a vector and a permutation. The first id is tested for alignment, and the mask is permuted
    /// too.
    GuessExchange = "guess-exchange" in Avx2,
    /// Gives an access a second form without a mask, after a test that all lanes are active.
    UnmaskedAccess = "unmasked-access" in Cpu,
    /// Takes that form for a load with idle lanes too. Their addresses are tested to be in an active lane's page.
    OverreadInPage = "overread-in-page" in Cpu,
    /// Gives a region a second form without masks. It has no barrier, since all steps must meet at the same one.
    UnmaskedRegion = "unmasked-region" in Cpu,
    /// Runs a short block even if no lane is active. It touches no memory and cannot trap.
    SpeculateBlocks = "speculate-blocks" in Cpu,
    /// Prefetches for a loop that leaps. A prefetch never faults.
    Prefetch = "prefetch" in Cpu,
    /// Prefetches for later groups, in a loop along a group's own rows. The same holds.
    PrefetchGroups = "prefetch-groups" in Cpu,
    /// Compares an id with a 64-bit bound in 32 bits. The id is under 2^31 - 1, and the bound is clamped.
    NarrowComparisons = "narrow-comparisons" in Cpu,
    /// Divides integers as doubles. They have at most 32 bits, by their type or by a test.
    DivideAsDoubles = "divide-as-doubles" in Cpu,
    /// Divides 64-bit integers by two estimates that are never too high, and one correction.
    DivideLong = "divide-long" in Avx512,
    /// Does the lanes' atomic operations as one. They are on one address, and on integers.
    CombineAtomics = "combine-atomics" in Cpu,
    /// Does an atomic operation on local or private memory without a lock. A group runs on one thread.
    PlainLocalAtomics = "plain-local-atomics" in Cpu,
    /// Widens a function for the shapes of its arguments, in place of calling it for each lane. Always sound.
    WidenCalls = "widen-calls" in Cpu,
    /// Shuffles a sub-group's values in registers. The index is taken modulo the size.
    PermuteShuffles = "permute-shuffles" in Avx2,
    /// Stores a value of which shuffles read many known lanes, and loads each. No barrier lies between the store and a load.
    LoadKnownLanes = "load-known-lanes" in Avx2,

    // Barriers.

    /// Drops the barriers of a group that is one step. All its lanes reach each one together.
    DropBarriers = "drop-barriers" in Cpu,
    /// Lets the last step name the next region for all. Every barrier is reached by the whole group or by nobody.
    UniformBarriers = "uniform-barriers" in Cpu,
    /// Keeps a value once for the group across a barrier. It follows from arguments, the group's id and plain loads
    /// of shared memory, in blocks that the whole group runs.
    ShareValues = "share-values" in Cpu,
    /// Computes a value again after a barrier. It follows from ids and arguments alone.
    Rematerialize = "rematerialize" in Cpu,
    /// Gives a variable the scratch memory of another. No region's start has both live.
    ReuseScratch = "reuse-scratch" in Cpu,
    /// Adds a barrier at a join, to end the copying of regions. The whole group comes together there.
    BarriersAtJoins = "barriers-at-joins" in Cpu,

    // On the vector code.

    /// Makes the regions of a very large function into functions. Each has one entry, and the caller keeps the slots.
    OutlineRegions = "outline-regions" in Cpu,
    /// Runs LLVM's vectorizers within one work-item. They keep the order of float operations.
    VectorizeLoops = "vectorize-loops" in Cpu,
    /// Computes on bytes and shorts in words. Their high bits are put right wherever they matter.
    WordArithmetic = "word-arithmetic" in Cpu,
    /// Regroups sums and exclusive ors of integers. They carry no promise against overflow.
    ShortenChains = "shorten-chains" in Cpu,
    /// Does a bitwise function of three vectors in one instruction. Always sound.
    TernaryLogic = "ternary-logic" in Avx512,
    /// Keeps masks as vectors of integers. No later pass makes use of poison.
    WidenMasks = "widen-masks" in VectorMasks,

    // For all GPUs.

    /// Lets a block run several groups, one work-item of each in a thread. They share nothing of the block's, none can
    /// wait, and the driver runs this code only on a multiple of that many groups.
    GroupsPerBlock = "groups-per-block" in Gpu,
    /// Does the same where there are barriers. Every work-item passes each, and another stands between the groups.
    GroupsWithBarriers = "groups-with-barriers" in Gpu,
    /// Takes a buffer as aligned for any access. Each pointer argument starts one.
    AlignedBuffers = "aligned-buffers" in Gpu,
    /// Reads a buffer as read-only. The kernel never writes it, and nothing else can reach it.
    ReadOnlyCache = "read-only-cache" in Gpu,
    /// Does not hide the operand of an approximate instruction from the GPU's compiler. It cannot become a constant.
    UnknownOperands = "unknown-operands" in Gpu,
    /// Keeps a private array in shared memory. Its address is only ever offset and accessed, by aligned words or less.
    SharedArrays = "shared-arrays" in Gpu,
    /// Finds an address by a constant from that of an earlier access. Both are in one allocation of under 2 GiB.
    ShareAddresses = "share-addresses" in Gpu,
    /// Takes the larger less the smaller of two integers as one operation. They have at most 32 bits.
    AbsoluteDifferences = "absolute-differences" in Gpu,

    // For NVIDIA's GPUs.

    /// Has the texture units filter an image. OpenCL leaves a linear filter's precision open, the launch does not write
    /// the pixels, and it is decided by the launch's arguments alone, so that every version of a kernel filters alike.
    TextureUnits = "texture-units" in Cuda,
    /// Takes addresses and offsets among the arguments for multiples of 16. The driver runs this code only where they are.
    RoundArguments = "round-arguments" in Cuda,
    /// Takes no vote at a branch around a sub-group operation. Its condition is the same in the whole sub-group.
    UniformVotes = "uniform-votes" in Cuda,
    /// Runs LLVM's full optimiser. Sub-group operations have their masks by then, and loops their convergence marks.
    PtxPasses = "ptx-passes" in Cuda,
    /// Stores to each of the private scalars that a store chooses among, the others their own values. Always sound.
    SelectStores = "select-stores" in Cuda,
    /// Prefetches for a loop's later round. A prefetch never faults.
    PrefetchRounds = "prefetch-rounds" in Cuda,
    /// Prefetches for a loop's first rounds before it begins, in a launch of few warps. The copy of its arithmetic reads no
    /// memory, and ends no later than the loop would.
    RunAhead = "run-ahead" in Cuda,
    /// Lets a thread have all the registers that it can name. The launch's threads still all fit on the GPU at once.
    SpendRegisters = "spend-registers" in Cuda,
    /// Lets a launch start while the one before it in a graph runs. Each thread waits for that one's end before it touches
    /// memory or ends, and no load is of a kind that the assembler may move ahead of the wait.
    OverlapLaunches = "overlap-launches" in Cuda,
    /// Makes a sum the accumulator of a dot product of bytes that only it uses. Both wrap alike.
    AccumulateDots = "accumulate-dots" in Cuda,
    /// Converts an integer to a float by two additions. It has at most 16 bits, so both are exact.
    ConvertByBias = "convert-by-bias" in Cuda,
    /// Tests a loop's counter after its increment. It starts under the bound, and the loop ends there.
    CompareAfterIncrement = "compare-after-increment" in Cuda,
    /// Adds words by a multiply-add whose factor is 1. Both wrap alike.
    BalancePipes = "balance-pipes" in Cuda,

    // For shaders.

    /// Computes both sides of a short branch, and chooses. LLVM moves only what cannot trap and has no effect.
    FlattenBranches = "flatten-branches" in Vulkan,
    /// Unrolls loops, wholly or in part. One that holds a barrier or a collective gets no loop for its remainder.
    UnrollShaderLoops = "unroll-shader-loops" in Vulkan,
    /// Makes one access of neighbouring ones. None is volatile, none passes one that may overlap it, and the whole is aligned.
    WideAccesses = "wide-accesses" in Vulkan,
    /// Tells the driver that nothing writes what a load reads. It is constant memory, or a buffer that is read-only.
    InvariantLoads = "invariant-loads" in Vulkan,
    /// Computes an offset from an argument in 32 bits. It is only accessed, and the allocation is under 2 GiB.
    BiasedOffsets = "biased-offsets" in Vulkan,
    /// Gives a private variable an array of its own. Its address is only ever offset and accessed.
    OwnArrays = "own-arrays" in Vulkan,
    /// Divides each term of a local or private address by the element's size. The terms are multiples of that size.
    SplitIndices = "split-indices" in Vulkan,
    /// Lets a barrier order only local memory. No barrier of the kernel names more, and no global write precedes it
    /// or the GPU orders those anyway.
    LocalBarriers = "local-barriers" in Vulkan,
    /// Asks for no coherence of plain global accesses. The kernel has no fence, ordered atomic or global barrier.
    PrivateAccesses = "private-accesses" in Vulkan,
}
