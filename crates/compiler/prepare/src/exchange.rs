//! Finds a compare-and-exchange from its results, and the blocks that branch on one.

use weft_llvm::{Block, IntPredicate, Opcode, Value};

/// The fields of what a compare-and-exchange returns.
pub const OLD_VALUE: u32 = 0;
pub const SUCCESS: u32 = 1;

pub fn without_casts(mut value: Value) -> Value {
    while matches!(value.opcode(), Some(Opcode::LLVMBitCast | Opcode::LLVMAddrSpaceCast)) {
        value = value.operand(0);
    }
    value
}

/// The compare-and-exchange of which this is that field.
pub fn exchange_of(value: Value, field: u32) -> Option<Value> {
    let value = without_casts(value);
    let is_field = value.is(Opcode::LLVMExtractValue) && value.field_path() == [field];
    is_field.then(|| value.operand(0)).filter(|whole| whole.is(Opcode::LLVMAtomicCmpXchg))
}

/// A block that ends by testing whether its compare-and-exchange succeeded.
#[derive(Clone, Copy)]
pub struct Attempt<'c> {
    pub block: Block<'c>,
    pub exchange: Value<'c>,
    /// The outcome of the block's condition that means success.
    pub succeeds_if: bool,
    pub on_success: Block<'c>,
    pub on_failure: Block<'c>,
}

impl<'c> Attempt<'c> {
    pub fn ending(block: Block<'c>) -> Option<Self> {
        let [first, second] = *Vec::from_iter(block.successors()) else { return None };
        let branch = Some(block.terminator()).filter(|end| end.is(Opcode::LLVMBr))?;
        let (exchange, succeeds_if) = tested_exchange(branch.operand(0))?;
        let (on_success, on_failure) = if succeeds_if { (first, second) } else { (second, first) };
        let attempt = Self { block, exchange, succeeds_if, on_success, on_failure };
        (exchange.block() == block && first != second && attempt.after_exchange().all(is_pure)).then_some(attempt)
    }

    pub fn expected(self) -> Value<'c> {
        without_casts(self.exchange.operand(1))
    }

    /// Without the branch.
    pub fn after_exchange(self) -> impl Iterator<Item = Value<'c>> {
        std::iter::successors(self.exchange.next(), |it| it.next()).filter(move |&it| it != self.block.terminator())
    }

    pub fn before_exchange(self) -> impl Iterator<Item = Value<'c>> {
        self.block.instructions().take_while(move |&it| it != self.exchange)
    }

    /// Whether this is the exchange's old value.
    pub fn yields(self, value: Value) -> bool {
        exchange_of(value, OLD_VALUE) == Some(self.exchange)
    }
}

/// The compare-and-exchange that succeeded exactly when the condition has the outcome given with it.
fn tested_exchange(condition: Value) -> Option<(Value, bool)> {
    if !condition.is(Opcode::LLVMICmp) {
        return exchange_of(condition, SUCCESS).map(|exchange| (exchange, true));
    }
    let succeeds_if = match condition.integer_predicate() {
        IntPredicate::LLVMIntEQ => true,
        IntPredicate::LLVMIntNE => false,
        _ => return None,
    };
    (0..2).find_map(|side| {
        let exchange = exchange_of(condition.operand(side), OLD_VALUE)?;
        let is_expected = without_casts(condition.operand(1 - side)) == without_casts(exchange.operand(1));
        is_expected.then_some((exchange, succeeds_if))
    })
}

/// Whether its result follows from its opcode, its type and its operands.
pub fn is_arithmetic(value: Value) -> bool {
    use Opcode::*;
    let is_integer = |opcode| matches!(opcode, LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor);
    let is_float = |opcode| matches!(opcode, LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFPExt | LLVMFPTrunc);
    value.opcode().is_some_and(|opcode| is_integer(opcode) || is_float(opcode))
}

pub fn is_pure(value: Value) -> bool {
    use Opcode::*;
    is_arithmetic(value) || matches!(value.opcode(), Some(LLVMBitCast | LLVMExtractValue | LLVMICmp))
}

pub fn incoming_from<'c>(phi: Value<'c>, block: Block<'c>) -> Option<Value<'c>> {
    phi.incoming().find(|&(_, from)| from == block).map(|(value, _)| value)
}
