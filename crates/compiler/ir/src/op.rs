//! The operations. Each one's documentation lists its arguments, and its results after an arrow.

use crate::{FunctionId, Slot};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `a, b -> result`
    Binary(BinaryOp, Flags),
    /// `a, b -> bool`, lane by lane.
    Compare(Predicate, Flags),
    /// `a -> result`
    Cast(CastOp, Flags),
    /// `condition, a, b -> result`. A scalar condition may choose between vectors.
    Select,
    /// `a -> a`, with a fixed value in place of poison.
    Freeze,
    /// A function of each lane. All its arguments have one type.
    Intrinsic(Intrinsic, Flags),
    /// `vector, index -> scalar`
    Extract,
    /// `vector, scalar, index -> vector`
    Insert,
    /// `a, b -> vector` of the named lanes of `a` followed by `b`. A negative index gives poison.
    Shuffle(Box<[i32]>),
    /// `scalar -> vector` with it in every lane.
    Splat,
    /// `table, indices -> vector` whose lane `i` is `table[indices[i] % lanes]`. The table has a power of two of
    /// lanes, and the indices are `i32`.
    Permute,
    /// `vector -> scalar`, combining lanes in any order.
    Reduce(ReduceOp),
    /// `base, index -> base + index * scale`, with the index sign-extended. Either argument may be a vector.
    Offset {
        scale: i64,
        in_bounds: bool,
    },
    /// `-> address`
    Slot(Slot),
    /// `address -> value`
    Load(Access),
    /// `address, value`
    Store(Access),
    /// `address, mask -> vector`. Unselected lanes are not read, and give zero.
    MaskedLoad(Access),
    /// `address, vector, mask`
    MaskedStore(Access),
    /// `addresses, mask -> vector`. Unselected lanes are not read, and give zero.
    Gather(Access),
    /// `addresses, vector, mask`, from the first lane to the last.
    Scatter(Access),
    /// `address, operand -> old value`, but see the operations that differ.
    Atomic(AtomicOp, Ordering),
    Fence(Ordering),
    /// One that both acquires and releases, for the work-group alone. Only a shader has it.
    GroupFence,
    /// `-> i64`, a count that never falls among the work-items of a scope.
    Clock(ClockScope),
    /// `address`, which need not be valid. It hints that the memory will be read soon.
    Prefetch,
    /// `to, from, i64 size`, for ranges that are equal or disjoint. The alignment holds for both.
    Copy(Access),
    /// `to, from, i64 size`, for ranges that may overlap.
    Move(Access),
    /// `to, i8 byte, i64 size`
    Fill(Access),
    /// `arguments -> results`
    Call(FunctionId),
    /// `-> i64`, or a global pointer where the query says so.
    Query(Query),
    /// Waits for the work-group, and orders all its memory accesses.
    Barrier,
    SubGroup(SubGroupOp),
    /// Does nothing, but marks a point where the whole sub-group must reconverge, as for a uniform collective.
    Meet,
    /// `bool -> bool`, which is the same for the work-items that run together, and true if it is for any of them. Only
    /// checked code has this and the next two.
    AnyLane,
    /// `bool, context, i32 site, i64 values`, and perhaps `-> i64`. Calls the driver's checker
    /// where the condition holds.
    Callback,
    /// `-> i32`, the index of a lane among those of one work-item. Only the vectorizer has this and the next.
    InnerLane,
    /// `a, b -> value`. Each lane of a work-item takes the named one of its lanes in `a` followed by those in `b`.
    Components(Box<[i32]>),
    /// `address, arguments`: calls a C function that returns nothing.
    CallAddress,
}

impl Op {
    /// Whether the results depend on the arguments alone, and nothing else changes. Division may still trap.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Binary(..)
                | Compare(..)
                | Cast(..)
                | Select
                | Freeze
                | Intrinsic(..)
                | Extract
                | Insert
                | Shuffle(_)
                | Splat
                | Permute
                | Reduce(_)
                | Offset { .. }
                | Slot(_)
                | Query(_)
                | InnerLane
                | Components(_)
        )
    }

    /// Whether it must stay even when its results are unused.
    pub fn has_effect(&self) -> bool {
        match self {
            Op::Load(access) | Op::MaskedLoad(access) | Op::Gather(access) => access.volatile,
            _ => !self.is_pure(),
        }
    }
}

/// LLVM's poison-generating and fast-math flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(pub u16);

impl Flags {
    pub const NONE: Self = Self(0);
    pub const NO_SIGNED_WRAP: Self = Self(1);
    pub const NO_UNSIGNED_WRAP: Self = Self(1 << 1);
    pub const EXACT: Self = Self(1 << 2);
    pub const DISJOINT: Self = Self(1 << 3);
    pub const NON_NEGATIVE: Self = Self(1 << 4);
    pub const REASSOCIATE: Self = Self(1 << 8);
    pub const NO_NANS: Self = Self(1 << 9);
    pub const NO_INFINITIES: Self = Self(1 << 10);
    pub const NO_SIGNED_ZEROS: Self = Self(1 << 11);
    pub const RECIPROCAL: Self = Self(1 << 12);
    pub const CONTRACT: Self = Self(1 << 13);
    pub const APPROXIMATE: Self = Self(1 << 14);

    pub const fn has(self, flags: Self) -> bool {
        self.0 & flags.0 == flags.0
    }

    pub const fn with(self, flags: Self) -> Self {
        Self(self.0 | flags.0)
    }

    /// Only the flags that never make poison.
    pub const fn without_poison(self) -> Self {
        Self(self.0 & 0xff00 & !(Self::NO_NANS.0 | Self::NO_INFINITIES.0))
    }
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// In bytes, a power of two.
    pub align: u32,
    pub volatile: bool,
    /// Nothing writes this memory during the launch.
    pub invariant: bool,
}

impl Access {
    pub const fn aligned(align: u32) -> Self {
        Self { align, volatile: false, invariant: false }
    }
}

/// Defines an enumeration with the word that stands for each variant in the text form.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($word => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

named!(BinaryOp {
    Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
    Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor",
    FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv",
});

named!(Predicate {
    Eq = "eq", Ne = "ne", Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
    Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
    FOeq = "foeq", FOne = "fone", FOlt = "folt", FOle = "fole", FOgt = "fogt", FOge = "foge", FOrd = "ford",
    FUeq = "fueq", FUne = "fune", FUlt = "fult", FUle = "fule", FUgt = "fugt", FUge = "fuge", FUno = "funo",
});

impl Predicate {
    /// For integers: the predicate that gives the same answer with its sides swapped.
    pub const fn swapped(self) -> Option<Self> {
        use Predicate::*;
        Some(match self {
            Eq | Ne => self,
            Ult => Ugt,
            Ule => Uge,
            Ugt => Ult,
            Uge => Ule,
            Slt => Sgt,
            Sle => Sge,
            Sgt => Slt,
            Sge => Sle,
            _ => return None,
        })
    }

    /// For integers: the predicate that gives the opposite answer.
    pub const fn inverse(self) -> Option<Self> {
        use Predicate::*;
        Some(match self {
            Eq => Ne,
            Ne => Eq,
            Ult => Uge,
            Ule => Ugt,
            Ugt => Ule,
            Uge => Ult,
            Slt => Sge,
            Sle => Sgt,
            Sgt => Sle,
            Sge => Slt,
            _ => return None,
        })
    }
}

named!(CastOp {
    Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
    FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
    FpToUiSat = "fptoui_sat", FpToSiSat = "fptosi_sat",
    PtrToInt = "ptrtoint", IntToPtr = "inttoptr",
    /// The only cast that may change the number of lanes.
    Bitcast = "bitcast",
    Space = "spacecast",
});

named!(
    /// `Abs`, `Ctlz` and `Cttz` are defined for every input.
    Intrinsic {
        FNeg = "fneg", FAbs = "fabs", CopySign = "copysign", Sqrt = "sqrt", Fma = "fma", FMulAdd = "fmuladd",
        Floor = "floor", Ceil = "ceil", FTrunc = "ftrunc", RoundEven = "roundeven", Round = "round",
        MinNum = "minnum", MaxNum = "maxnum",
        /// The same float, of which a GPU's driver must know nothing. Only a shader has it.
        Opaque = "opaque",
        /// `1 / sqrt(x)` for `f32`, within 2 ulp and right for every special value.
        Rsqrt = "rsqrt",
        /// `1 / sqrt(x)` for a normal `f32`, with a relative error under 2^-11.
        RsqrtEstimate = "rsqrt_estimate",
        /// `1 / x` for a normal `f32`, with a relative error under 2^-11.
        RecipEstimate = "recip_estimate",
        Abs = "abs", SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
        Ctlz = "ctlz", Cttz = "cttz", Ctpop = "ctpop", Bswap = "bswap", BitReverse = "bitreverse",
        Fshl = "fshl", Fshr = "fshr",
        SAddSat = "sadd_sat", UAddSat = "uadd_sat", SSubSat = "ssub_sat", USubSat = "usub_sat",
        /// The dot product of the four bytes in two `i32`, which are all signed.
        SDot = "sdot",
        /// The same, where all are unsigned.
        UDot = "udot",
        /// The same, where only the first one's are signed.
        SUDot = "sudot",
        /// The high half of the product of two unsigned scalars of 64 bits. Only a CPU's code has it.
        UMulHigh = "umul_high",
    }
);

named!(ReduceOp {
    Add = "add", Mul = "mul", And = "and", Or = "or", Xor = "xor",
    SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
    FAdd = "fadd", FMul = "fmul", FMin = "fmin", FMax = "fmax",
});

named!(AtomicOp {
    /// `address -> value`
    Load = "load",
    /// `address, value`
    Store = "store",
    /// `address, expected, new -> old value, bool`. It never fails spuriously.
    CompareExchange = "cmpxchg",
    Exchange = "xchg", Add = "add", Sub = "sub", And = "and", Or = "or", Xor = "xor",
    SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
    FAdd = "fadd", FSub = "fsub", FMin = "fmin", FMax = "fmax",
});

named!(Ordering {
    Relaxed = "relaxed", Acquire = "acquire", Release = "release", AcqRel = "acq_rel", SeqCst = "seq_cst",
});

named!(ClockScope { Device = "device", WorkGroup = "work_group", SubGroup = "sub_group", });

/// A fact about the work-item or its launch. A number names the dimension, 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    GlobalId(u8),
    LocalId(u8),
    GroupId(u8),
    GlobalSize(u8),
    LocalSize(u8),
    EnqueuedLocalSize(u8),
    GroupCount(u8),
    GlobalOffset(u8),
    Dimensions,
    SubGroupLocalId,
    SubGroupId,
    /// A global pointer to the printf buffer.
    Printf,
    /// A global pointer to the program-scope variables.
    Globals,
    /// A global pointer to the context of checked code.
    Checker,
}

/// Operations among the active work-items of a sub-group. Values are scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubGroupOp {
    /// Waits for the sub-group, and orders all its memory accesses.
    Barrier,
    /// `bool -> i64` with a bit for each active work-item that passed true.
    Ballot,
    /// `value, i32 index -> value` of the work-item with that index, modulo the sub-group size.
    Shuffle,
    /// `value -> value`
    Reduce(ReduceOp),
}
