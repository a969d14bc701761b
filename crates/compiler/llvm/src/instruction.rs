//! The details of instructions, and attributes that calls and parameters carry.

use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex, LLVMCallConv, core::*, debuginfo::*, prelude::*};
use weft_ir::Flags;

use super::function::attribute_kind;
use super::{AtomicOperation, AtomicOrdering, Block, Context, IntPredicate, Opcode, RealPredicate, Type, Value};

/// Weft's fast-math flags are LLVM's, shifted by this.
const FAST_MATH_SHIFT: u16 = 8;

type Getter = unsafe extern "C" fn(LLVMValueRef) -> LLVMBool;
type Setter = unsafe extern "C" fn(LLVMValueRef, LLVMBool);

/// The flags that an operation may have, apart from those of fast math.
fn integer_flags(opcode: Opcode) -> &'static [(Flags, Getter, Setter)] {
    use Opcode::*;
    match opcode {
        LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMTrunc => {
            &[(Flags::NO_SIGNED_WRAP, LLVMGetNSW, LLVMSetNSW), (Flags::NO_UNSIGNED_WRAP, LLVMGetNUW, LLVMSetNUW)]
        }
        LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr => &[(Flags::EXACT, LLVMGetExact, LLVMSetExact)],
        LLVMOr => &[(Flags::DISJOINT, LLVMGetIsDisjoint, LLVMSetIsDisjoint)],
        LLVMZExt | LLVMUIToFP => &[(Flags::NON_NEGATIVE, LLVMGetNNeg, LLVMSetNNeg)],
        _ => &[],
    }
}

impl<'c> Block<'c> {
    pub fn terminator(self) -> Value<'c> {
        ffi!(Value::from_raw(LLVMGetBasicBlockTerminator(self.raw())))
    }

    /// One for each edge. A switch's default comes first.
    pub fn successors(self) -> impl Iterator<Item = Self> {
        let end = self.terminator().raw();
        (0..ffi!(LLVMGetNumSuccessors(end))).map(move |index| ffi!(Self::from_raw(LLVMGetSuccessor(end, index))))
    }

    /// Once for each edge.
    pub fn predecessors(self) -> impl Iterator<Item = Self> {
        ffi!(Value::from_raw(LLVMBasicBlockAsValue(self.raw()))).users().map(Value::block)
    }

    pub fn set_successor(self, index: u32, successor: Self) {
        ffi!(LLVMSetSuccessor(self.terminator().raw(), index, successor.raw()));
    }
}

impl Context {
    fn metadata_kind(&self, name: &str) -> u32 {
        ffi!(LLVMGetMDKindIDInContext(self.raw(), name.as_ptr().cast(), name.len() as u32))
    }

    /// A node of a word and some 32-bit numbers.
    fn tagged_node(&self, word: &str, numbers: &[u64]) -> LLVMMetadataRef {
        let mut parts = vec![ffi!(LLVMMDStringInContext2(self.raw(), word.as_ptr().cast(), word.len()))];
        parts.extend(numbers.iter().map(|&number| ffi!(LLVMValueAsMetadata(self.integer(32).constant(number).raw()))));
        ffi!(LLVMMDNodeInContext2(self.raw(), parts.as_mut_ptr(), parts.len()))
    }

    fn attach(&self, instruction: Value, name: &str, node: LLVMMetadataRef) {
        ffi!(LLVMSetMetadata(instruction.raw(), self.metadata_kind(name), LLVMMetadataAsValue(self.raw(), node)));
    }

    /// Says that nothing writes what a load reads.
    pub fn mark_invariant(&self, load: Value) {
        self.attach(load, "invariant.load", ffi!(LLVMMDNodeInContext2(self.raw(), std::ptr::null_mut(), 0)));
    }

    pub fn is_invariant(&self, load: Value) -> bool {
        !ffi!(LLVMGetMetadata(load.raw(), self.metadata_kind("invariant.load"))).is_null()
    }

    /// The operands of an instruction's node of this name.
    fn attached(&self, instruction: Value, name: &str) -> Vec<Value<'_>> {
        let node = ffi!(Value::from_nullable(LLVMGetMetadata(instruction.raw(), self.metadata_kind(name))));
        node.map(Value::node_operands).unwrap_or_default()
    }

    /// How likely each of a terminator's edges is; none where it does not say.
    pub fn branch_weights(&self, terminator: Value) -> Vec<u64> {
        self.attached(terminator, "prof").into_iter().filter_map(Value::as_integer).collect()
    }

    pub fn set_branch_weights(&self, terminator: Value, weights: &[u64]) {
        self.attach(terminator, "prof", self.tagged_node("branch_weights", weights));
    }

    /// The names of the hints, such as `llvm.loop.unroll.enable`, on the terminator of a loop's latch.
    pub fn loop_hints(&self, latch: Value) -> Vec<String> {
        let hints = self.attached(latch, "llvm.loop").into_iter().skip(1);
        let names = hints.filter_map(|hint| Some(hint.node_operands().first()?.metadata_text()));
        names.filter(|name| !name.is_empty()).collect()
    }

    /// Makes this the one hint of the loop whose latches end so.
    pub fn set_loop_hint(&self, latches: &[Value], hint: &str, numbers: &[u64]) {
        let itself = ffi!(LLVMTemporaryMDNode(self.raw(), std::ptr::null_mut(), 0));
        let node = ffi!(LLVMMDNodeInContext2(self.raw(), [itself, self.tagged_node(hint, numbers)].as_mut_ptr(), 2));
        ffi!(LLVMMetadataReplaceAllUsesWith(itself, node));
        latches.iter().for_each(|&latch| self.attach(latch, "llvm.loop", node));
    }
}

impl<'c> Value<'c> {
    fn node_operands(self) -> Vec<Self> {
        let mut operands = vec![std::ptr::null_mut(); ffi!(LLVMGetMDNodeNumOperands(self.raw())) as usize];
        ffi!(LLVMGetMDNodeOperands(self.raw(), operands.as_mut_ptr()));
        operands.into_iter().filter_map(|operand| ffi!(Self::from_nullable(operand))).collect()
    }

    /// None for a constant.
    pub fn flags(self) -> Flags {
        let Some(opcode) = self.opcode() else { return Flags::NONE };
        if ffi!(LLVMCanValueUseFastMathFlags(self.raw())) != 0 {
            return Flags((ffi!(LLVMGetFastMathFlags(self.raw())) as u16) << FAST_MATH_SHIFT);
        }
        let present = integer_flags(opcode).iter().filter(|(_, get, _)| ffi!(get(self.raw())) != 0);
        present.fold(Flags::NONE, |flags, (flag, ..)| flags.with(*flag))
    }

    /// Gives a new instruction those of the flags that it can have. A constant stays as it is.
    pub fn with_flags(self, flags: Flags) -> Self {
        let Some(opcode) = self.opcode().filter(|_| flags != Flags::NONE) else { return self };
        if ffi!(LLVMCanValueUseFastMathFlags(self.raw())) != 0 {
            ffi!(LLVMSetFastMathFlags(self.raw(), (flags.0 >> FAST_MATH_SHIFT).into()));
        }
        for (_, _, set) in integer_flags(opcode).iter().filter(|(flag, ..)| flags.has(*flag)) {
            ffi!(set(self.raw(), 1));
        }
        self
    }

    pub fn aligned(self, align: u32) -> Self {
        ffi!(LLVMSetAlignment(self.raw(), align));
        self
    }

    /// Of a load or a store, as are the three below.
    pub fn is_volatile(self) -> bool {
        ffi!(LLVMGetVolatile(self.raw())) != 0
    }

    pub fn with_volatile(self, volatile: bool) -> Self {
        ffi!(LLVMSetVolatile(self.raw(), volatile.into()));
        self
    }

    pub fn with_ordering(self, ordering: AtomicOrdering) -> Self {
        ffi!(LLVMSetOrdering(self.raw(), ordering));
        self
    }

    /// Also of a fence and of an atomic operation.
    pub fn ordering(self) -> AtomicOrdering {
        match self.opcode() {
            Some(Opcode::LLVMAtomicCmpXchg) => ffi!(LLVMGetCmpXchgSuccessOrdering(self.raw())),
            _ => ffi!(LLVMGetOrdering(self.raw())),
        }
    }

    pub fn atomic_operation(self) -> AtomicOperation {
        ffi!(LLVMGetAtomicRMWBinOp(self.raw()))
    }

    pub fn integer_predicate(self) -> IntPredicate {
        ffi!(LLVMGetICmpPredicate(self.raw()))
    }

    pub fn float_predicate(self) -> RealPredicate {
        ffi!(LLVMGetFCmpPredicate(self.raw()))
    }

    /// Of a `getelementptr`, as is the next.
    pub fn indexed_type(self) -> Type<'c> {
        ffi!(Type::from_raw(LLVMGetGEPSourceElementType(self.raw())))
    }

    pub fn is_in_bounds(self) -> bool {
        ffi!(LLVMIsInBounds(self.raw())) != 0
    }

    /// The address of a load or a store; `None` for any other value.
    pub fn accessed_address(self) -> Option<Self> {
        match self.opcode()? {
            Opcode::LLVMLoad => Some(self.operand(0)),
            Opcode::LLVMStore => Some(self.operand(1)),
            _ => None,
        }
    }

    /// The pointer that this one is an offset from.
    pub fn base_pointer(mut self) -> Self {
        while self.operator() == Some(Opcode::LLVMGetElementPtr) {
            self = self.operand(0);
        }
        self
    }

    /// The path of an `extractvalue` or an `insertvalue`.
    pub fn field_path(self) -> Vec<u32> {
        let start = ffi!(LLVMGetIndices(self.raw()));
        let count = ffi!(LLVMGetNumIndices(self.raw()));
        // SAFETY: the instruction holds that many indices, and at least one.
        unsafe { std::slice::from_raw_parts(start, count as usize) }.to_vec()
    }

    /// A shuffle's lanes, with -1 for poison.
    pub fn shuffle_lanes(self) -> impl Iterator<Item = i32> {
        (0..ffi!(LLVMGetNumMaskElements(self.raw()))).map(move |lane| ffi!(LLVMGetMaskValue(self.raw(), lane)))
    }

    /// Of a phi node, as is the next.
    pub fn incoming(self) -> impl Iterator<Item = (Self, Block<'c>)> {
        let block = move |index| ffi!(Block::from_raw(LLVMGetIncomingBlock(self.raw(), index)));
        self.operands().zip((0..ffi!(LLVMCountIncoming(self.raw()))).map(block))
    }

    pub fn add_incoming(self, value: Self, from: Block<'c>) {
        ffi!(LLVMAddIncoming(self.raw(), &mut value.raw(), &mut from.raw(), 1));
    }

    /// The alignment that a call promises for a pointer argument.
    pub fn argument_alignment(self, argument: u32) -> u32 {
        let attribute = ffi!(LLVMGetCallSiteEnumAttribute(self.raw(), argument + 1, attribute_kind("align")));
        if attribute.is_null() { 1 } else { ffi!(LLVMGetEnumAttributeValue(attribute)) as u32 }
    }

    pub(super) fn call_has_attribute(self, name: &str) -> bool {
        !ffi!(LLVMGetCallSiteEnumAttribute(self.raw(), LLVMAttributeFunctionIndex, attribute_kind(name))).is_null()
    }

    /// The name of a function that is an intrinsic, without the types of its overload.
    pub fn intrinsic_name(self) -> Option<String> {
        let id = Some(ffi!(LLVMGetIntrinsicID(self.raw()))).filter(|&id| id != 0)?;
        let mut length = 0;
        let start = ffi!(LLVMIntrinsicGetName(id, &mut length));
        // SAFETY: LLVM has just given this text and its length.
        Some(unsafe { super::borrowed_text(start, length) })
    }

    /// The same for the intrinsic that this calls, if it is such a call.
    pub fn called_intrinsic(self) -> Option<String> {
        self.callee().filter(|callee| callee.is_function())?.intrinsic_name()
    }

    pub fn make_kernel(self) {
        ffi!(LLVMSetFunctionCallConv(self.raw(), LLVMCallConv::LLVMSPIRKERNELCallConv as u32));
    }

    /// Of a function or a call, as are the three below.
    pub fn use_plain_convention(self) {
        let set = if self.is_function() { LLVMSetFunctionCallConv } else { LLVMSetInstructionCallConv };
        ffi!(set(self.raw(), LLVMCallConv::LLVMCCallConv as u32));
    }

    /// `parameter` is `None` for an attribute of the whole.
    pub fn drop_attribute(self, parameter: Option<u32>, name: &str) {
        let remove = if self.is_function() { LLVMRemoveEnumAttributeAtIndex } else { LLVMRemoveCallSiteEnumAttribute };
        ffi!(remove(self.raw(), parameter.map_or(LLVMAttributeFunctionIndex, |at| at + 1), attribute_kind(name)));
    }

    /// `number` is 0 for an attribute that has none.
    pub fn put_attribute(self, parameter: Option<u32>, name: &str, number: u64) {
        let attribute = ffi!(LLVMCreateEnumAttribute(self.raw_context(), attribute_kind(name), number));
        self.put_raw_attribute(parameter.map_or(LLVMAttributeFunctionIndex, |at| at + 1), attribute);
    }

    /// Promises that a 64-bit result lies in this range.
    pub fn set_result_range(self, range: std::ops::Range<u64>) {
        let context = self.raw_context();
        let kind = attribute_kind("range");
        let attribute = ffi!(LLVMCreateConstantRangeAttribute(context, kind, 64, &range.start, &range.end));
        self.put_raw_attribute(LLVMAttributeReturnIndex, attribute);
    }

    fn put_raw_attribute(self, index: u32, attribute: LLVMAttributeRef) {
        let add = if self.is_function() { LLVMAddAttributeAtIndex } else { LLVMAddCallSiteAttribute };
        ffi!(add(self.raw(), index, attribute));
    }
}
