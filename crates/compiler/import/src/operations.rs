//! The Weft IR's operations beside LLVM's, for import and export alike.

use weft_ir::{AtomicOp, BinaryOp, CastOp, Intrinsic, Ordering, Predicate, ReduceOp};
use weft_llvm::{AtomicOperation, AtomicOrdering, IntPredicate, Opcode, RealPredicate};

pub fn from_llvm<Weft: Copy, Llvm: PartialEq>(table: &[(Weft, Llvm)], wanted: Llvm) -> Option<Weft> {
    table.iter().find(|(_, llvm)| *llvm == wanted).map(|&(weft, _)| weft)
}

pub fn to_llvm<Weft: PartialEq, Llvm: Copy>(table: &[(Weft, Llvm)], wanted: Weft) -> Option<Llvm> {
    table.iter().find(|(weft, _)| *weft == wanted).map(|&(_, llvm)| llvm)
}

/// Defines a table of pairs of variants.
macro_rules! pairs {
    ($name:ident: $weft:ident, $llvm:ident { $($left:ident = $right:ident,)* }) => {
        pub const $name: &[($weft, $llvm)] = &[$(($weft::$left, $llvm::$right),)*];
    };
    ($name:ident: $weft:ident { $($left:ident = $right:literal,)* }) => {
        pub const $name: &[($weft, &str)] = &[$(($weft::$left, $right),)*];
    };
}

pairs!(BINARY: BinaryOp, Opcode {
    Add = LLVMAdd, Sub = LLVMSub, Mul = LLVMMul, UDiv = LLVMUDiv, SDiv = LLVMSDiv, URem = LLVMURem, SRem = LLVMSRem,
    Shl = LLVMShl, LShr = LLVMLShr, AShr = LLVMAShr, And = LLVMAnd, Or = LLVMOr, Xor = LLVMXor,
    FAdd = LLVMFAdd, FSub = LLVMFSub, FMul = LLVMFMul, FDiv = LLVMFDiv,
});

pairs!(CASTS: CastOp, Opcode {
    Trunc = LLVMTrunc, ZExt = LLVMZExt, SExt = LLVMSExt, FpTrunc = LLVMFPTrunc, FpExt = LLVMFPExt,
    FpToUi = LLVMFPToUI, FpToSi = LLVMFPToSI, UiToFp = LLVMUIToFP, SiToFp = LLVMSIToFP,
    PtrToInt = LLVMPtrToInt, IntToPtr = LLVMIntToPtr, Bitcast = LLVMBitCast, Space = LLVMAddrSpaceCast,
});

pairs!(INTEGER_PREDICATES: Predicate, IntPredicate {
    Eq = LLVMIntEQ, Ne = LLVMIntNE, Ult = LLVMIntULT, Ule = LLVMIntULE, Ugt = LLVMIntUGT, Uge = LLVMIntUGE,
    Slt = LLVMIntSLT, Sle = LLVMIntSLE, Sgt = LLVMIntSGT, Sge = LLVMIntSGE,
});

pairs!(FLOAT_PREDICATES: Predicate, RealPredicate {
    FOeq = LLVMRealOEQ, FOne = LLVMRealONE, FOlt = LLVMRealOLT, FOle = LLVMRealOLE, FOgt = LLVMRealOGT,
    FOge = LLVMRealOGE, FOrd = LLVMRealORD, FUeq = LLVMRealUEQ, FUne = LLVMRealUNE, FUlt = LLVMRealULT,
    FUle = LLVMRealULE, FUgt = LLVMRealUGT, FUge = LLVMRealUGE, FUno = LLVMRealUNO,
});

pairs!(ATOMICS: AtomicOp, AtomicOperation {
    Exchange = LLVMAtomicRMWBinOpXchg, Add = LLVMAtomicRMWBinOpAdd, Sub = LLVMAtomicRMWBinOpSub,
    And = LLVMAtomicRMWBinOpAnd, Or = LLVMAtomicRMWBinOpOr, Xor = LLVMAtomicRMWBinOpXor,
    SMin = LLVMAtomicRMWBinOpMin, SMax = LLVMAtomicRMWBinOpMax,
    UMin = LLVMAtomicRMWBinOpUMin, UMax = LLVMAtomicRMWBinOpUMax,
    FAdd = LLVMAtomicRMWBinOpFAdd, FSub = LLVMAtomicRMWBinOpFSub,
    FMin = LLVMAtomicRMWBinOpFMin, FMax = LLVMAtomicRMWBinOpFMax,
});

pairs!(ORDERINGS: Ordering, AtomicOrdering {
    Relaxed = LLVMAtomicOrderingMonotonic, Acquire = LLVMAtomicOrderingAcquire, Release = LLVMAtomicOrderingRelease,
    AcqRel = LLVMAtomicOrderingAcquireRelease, SeqCst = LLVMAtomicOrderingSequentiallyConsistent,
});

pairs!(INTRINSICS: Intrinsic {
    FMulAdd = "fmuladd", Fma = "fma", FAbs = "fabs", CopySign = "copysign", Sqrt = "sqrt",
    Floor = "floor", Ceil = "ceil", FTrunc = "trunc", RoundEven = "roundeven", Round = "round",
    MinNum = "minnum", MaxNum = "maxnum",
    Abs = "abs", SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
    Ctlz = "ctlz", Cttz = "cttz", Ctpop = "ctpop", Bswap = "bswap", BitReverse = "bitreverse",
    Fshl = "fshl", Fshr = "fshr",
    SAddSat = "sadd.sat", UAddSat = "uadd.sat", SSubSat = "ssub.sat", USubSat = "usub.sat",
});

pairs!(REDUCTIONS: ReduceOp {
    Add = "add", Mul = "mul", And = "and", Or = "or", Xor = "xor",
    SMin = "smin", SMax = "smax", UMin = "umin", UMax = "umax",
    FAdd = "fadd", FMul = "fmul", FMin = "fmin", FMax = "fmax",
});
