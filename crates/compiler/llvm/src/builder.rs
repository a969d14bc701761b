//! Makes instructions. Each method may fold its arguments, and then gives a constant.

use llvm_sys::{core::*, prelude::*};

use super::{
    AtomicOperation, AtomicOrdering, Block, Context, IntPredicate, Module, Opcode, RealPredicate, Type, Value,
};

pub struct Builder<'c> {
    raw: LLVMBuilderRef,
    context: &'c Context,
}

const NAMELESS: *const std::ffi::c_char = c"".as_ptr();

/// Calls an `LLVMBuild` function that takes a name last.
macro_rules! build {
    ($builder:ident, $function:ident($($argument:expr),*)) => {{
        let raw = ffi!($function($builder.raw, $($argument,)* NAMELESS));
        ffi!(Value::from_raw(raw))
    }};
}

/// Handles are transparent, so a slice of them is the array that LLVM takes.
fn as_array<T, Raw>(handles: &[T]) -> *mut Raw {
    handles.as_ptr().cast_mut().cast()
}

impl<'c> Builder<'c> {
    pub fn new(context: &'c Context) -> Self {
        Self { raw: ffi!(LLVMCreateBuilderInContext(context.raw())), context }
    }

    pub fn raw(&self) -> LLVMBuilderRef {
        self.raw
    }

    pub fn add_block(&self, function: Value<'c>) -> Block<'c> {
        ffi!(Block::from_raw(LLVMAppendBasicBlockInContext(self.context.raw(), function.raw(), NAMELESS)))
    }

    pub fn at_end(&self, block: Block<'c>) {
        ffi!(LLVMPositionBuilderAtEnd(self.raw, block.raw()));
    }

    pub fn before(&self, instruction: Value<'c>) {
        ffi!(LLVMPositionBuilderBefore(self.raw, instruction.raw()));
    }

    /// After an instruction that is neither a phi nor a terminator.
    pub fn after(&self, instruction: Value<'c>) {
        let next = ffi!(LLVMGetNextInstruction(instruction.raw()));
        ffi!(LLVMPositionBuilderBefore(self.raw, next));
    }

    /// Before the first instruction of a function that has a body.
    pub fn at_entry(&self, function: Value<'c>) {
        self.before(function.instructions().next().expect("the function has a body"));
    }

    pub fn block(&self) -> Block<'c> {
        ffi!(Block::from_raw(LLVMGetInsertBlock(self.raw)))
    }

    pub fn move_here(&self, instruction: Value<'c>) {
        ffi!(LLVMInstructionRemoveFromParent(instruction.raw()));
        ffi!(LLVMInsertIntoBuilder(self.raw, instruction.raw()));
    }

    /// A copy of an instruction, with the same operands.
    pub fn duplicate(&self, instruction: Value<'c>) -> Value<'c> {
        let copy = ffi!(Value::from_raw(LLVMInstructionClone(instruction.raw())));
        ffi!(LLVMInsertIntoBuilder(self.raw, copy.raw()));
        copy
    }

    /// Puts a block on the only edge from `from` to `to`, and stands before its jump.
    pub fn split_edge(&self, from: Block<'c>, to: Block<'c>) -> Block<'c> {
        let between = self.add_block(from.function());
        for phi in to.instructions().take_while(|it| it.is(Opcode::LLVMPHI)).collect::<Vec<_>>() {
            self.before(phi);
            let new = self.phi(phi.type_of());
            phi.incoming()
                .for_each(|(value, block)| new.add_incoming(value, if block == from { between } else { block }));
            phi.replace_with(new);
        }
        let index = from.successors().position(|next| next == to).expect("there is an edge");
        from.set_successor(index as u32, between);
        self.at_end(between);
        self.before(self.jump(to));
        between
    }

    pub fn binary(&self, opcode: Opcode, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildBinOp(opcode, a.raw(), b.raw()))
    }

    pub fn negate_float(&self, value: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildFNeg(value.raw()))
    }

    pub fn compare(&self, predicate: IntPredicate, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildICmp(predicate, a.raw(), b.raw()))
    }

    pub fn compare_floats(&self, predicate: RealPredicate, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildFCmp(predicate, a.raw(), b.raw()))
    }

    /// Gives the value itself if it has that type.
    pub fn cast(&self, opcode: Opcode, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        build!(self, LLVMBuildCast(opcode, value.raw(), to.raw()))
    }

    pub fn select(&self, condition: Value<'c>, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildSelect(condition.raw(), a.raw(), b.raw()))
    }

    pub fn freeze(&self, value: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildFreeze(value.raw()))
    }

    pub fn extract(&self, vector: Value<'c>, index: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildExtractElement(vector.raw(), index.raw()))
    }

    pub fn insert(&self, vector: Value<'c>, scalar: Value<'c>, index: Value<'c>) -> Value<'c> {
        build!(self, LLVMBuildInsertElement(vector.raw(), scalar.raw(), index.raw()))
    }

    /// A negative lane is poison.
    pub fn shuffle(&self, a: Value<'c>, b: Value<'c>, lanes: impl IntoIterator<Item = i32>) -> Value<'c> {
        let index = self.context.integer(32);
        let lane = |lane| u64::try_from(lane).map_or_else(|_| index.poison(), |lane| index.constant(lane));
        let mask = Value::vector(&lanes.into_iter().map(lane).collect::<Vec<_>>());
        build!(self, LLVMBuildShuffleVector(a.raw(), b.raw(), mask.raw()))
    }

    pub fn splat(&self, scalar: Value<'c>, lanes: u32) -> Value<'c> {
        let poison = scalar.type_of().vector(lanes).poison();
        let first_lane = self.insert(poison, scalar, self.context.integer(64).zero());
        self.shuffle(first_lane, poison, (0..lanes).map(|_| 0))
    }

    pub fn extract_field(&self, aggregate: Value<'c>, field: u32) -> Value<'c> {
        build!(self, LLVMBuildExtractValue(aggregate.raw(), field))
    }

    pub fn insert_field(&self, aggregate: Value<'c>, value: Value<'c>, field: u32) -> Value<'c> {
        build!(self, LLVMBuildInsertValue(aggregate.raw(), value.raw(), field))
    }

    /// `getelementptr`
    pub fn element_pointer(
        &self,
        element: Type<'c>,
        base: Value<'c>,
        indices: &[Value<'c>],
        in_bounds: bool,
    ) -> Value<'c> {
        let count = indices.len() as u32;
        if in_bounds {
            build!(self, LLVMBuildInBoundsGEP2(element.raw(), base.raw(), as_array(indices), count))
        } else {
            build!(self, LLVMBuildGEP2(element.raw(), base.raw(), as_array(indices), count))
        }
    }

    /// A place within the same object.
    pub fn offset(&self, base: Value<'c>, bytes: u64) -> Value<'c> {
        self.element_pointer(self.context.integer(8), base, &[self.context.integer(64).constant(bytes)], true)
    }

    pub fn allocate(&self, of: Type<'c>, align: u32) -> Value<'c> {
        build!(self, LLVMBuildAlloca(of.raw())).aligned(align)
    }

    pub fn load(&self, of: Type<'c>, address: Value<'c>, align: u32) -> Value<'c> {
        build!(self, LLVMBuildLoad2(of.raw(), address.raw())).aligned(align)
    }

    pub fn store(&self, address: Value<'c>, value: Value<'c>, align: u32) -> Value<'c> {
        ffi!(Value::from_raw(LLVMBuildStore(self.raw, value.raw(), address.raw()))).aligned(align)
    }

    pub fn copy(&self, to: Value<'c>, from: Value<'c>, size: Value<'c>, align: u32) -> Value<'c> {
        ffi!(Value::from_raw(LLVMBuildMemCpy(self.raw, to.raw(), align, from.raw(), align, size.raw())))
    }

    pub fn fill(&self, to: Value<'c>, byte: Value<'c>, size: Value<'c>, align: u32) -> Value<'c> {
        ffi!(Value::from_raw(LLVMBuildMemSet(self.raw, to.raw(), byte.raw(), size.raw(), align)))
    }

    pub fn atomic(
        &self,
        op: AtomicOperation,
        address: Value<'c>,
        value: Value<'c>,
        order: AtomicOrdering,
    ) -> Value<'c> {
        ffi!(Value::from_raw(LLVMBuildAtomicRMW(self.raw, op, address.raw(), value.raw(), order, 0)))
    }

    /// Takes the expected and the new value, and the orderings for success and for failure.
    pub fn compare_exchange(
        &self,
        address: Value<'c>,
        values: [Value<'c>; 2],
        orders: [AtomicOrdering; 2],
    ) -> Value<'c> {
        let [expected, new] = values.map(Value::raw);
        let [success, failure] = orders;
        ffi!(Value::from_raw(LLVMBuildAtomicCmpXchg(self.raw, address.raw(), expected, new, success, failure, 0)))
    }

    pub fn fence(&self, order: AtomicOrdering) -> Value<'c> {
        build!(self, LLVMBuildFence(order, 0))
    }

    /// A fence that binds the optimiser, and is no instruction.
    pub fn compiler_fence(&self) -> Value<'c> {
        build!(self, LLVMBuildFence(AtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent, 1))
    }

    /// With the function's calling convention.
    pub fn call(&self, function: Value<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let signature = function.value_type().raw();
        let count = arguments.len() as u32;
        let call = build!(self, LLVMBuildCall2(signature, function.raw(), as_array(arguments), count));
        ffi!(LLVMSetInstructionCallConv(call.raw(), LLVMGetFunctionCallConv(function.raw())));
        call
    }

    /// Calls the C function at an address. It returns nothing.
    pub fn call_address(&self, address: Value<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.type_of()).collect();
        let signature = self.context.void().function(&types).raw();
        build!(self, LLVMBuildCall2(signature, address.raw(), as_array(arguments), arguments.len() as u32))
    }

    /// Calls an intrinsic, such as `llvm.fma`, with the types that choose among its overloads.
    pub fn intrinsic(&self, module: &Module<'c>, name: &str, types: &[Type<'c>], arguments: &[Value<'c>]) -> Value<'c> {
        let id = ffi!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert_ne!(id, 0, "LLVM has no {name}");
        let function = ffi!(LLVMGetIntrinsicDeclaration(module.raw(), id, as_array(types), types.len()));
        self.call(ffi!(Value::from_raw(function)), arguments)
    }

    pub fn phi(&self, of: Type<'c>) -> Value<'c> {
        build!(self, LLVMBuildPhi(of.raw()))
    }

    pub fn jump(&self, to: Block<'c>) -> Value<'c> {
        ffi!(Value::from_raw(LLVMBuildBr(self.raw, to.raw())))
    }

    pub fn branch(&self, condition: Value<'c>, then: Block<'c>, otherwise: Block<'c>) -> Value<'c> {
        ffi!(Value::from_raw(LLVMBuildCondBr(self.raw, condition.raw(), then.raw(), otherwise.raw())))
    }

    pub fn switch(&self, value: Value<'c>, cases: &[(u64, Block<'c>)], otherwise: Block<'c>) -> Value<'c> {
        let switch = ffi!(LLVMBuildSwitch(self.raw, value.raw(), otherwise.raw(), cases.len() as u32));
        for &(case, block) in cases {
            ffi!(LLVMAddCase(switch, value.type_of().constant(case).raw(), block.raw()));
        }
        ffi!(Value::from_raw(switch))
    }

    pub fn ret(&self, value: Option<Value<'c>>) {
        match value {
            Some(value) => ffi!(LLVMBuildRet(self.raw, value.raw())),
            None => ffi!(LLVMBuildRetVoid(self.raw)),
        };
    }

    pub fn unreachable(&self) {
        ffi!(LLVMBuildUnreachable(self.raw));
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw));
    }
}
