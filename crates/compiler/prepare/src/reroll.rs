//! Rolls the attempts of a compare-and-exchange that were written out by hand back into the loop that follows them.
//!
//! ```text
//! b = cmpxchg(p, a, f(a)); if (b == a) goto end;
//! c = cmpxchg(p, b, f(b)); if (c == b) goto end;            =>    c = a;
//! do { x = c; c = cmpxchg(p, x, f(x)); } while (c != x);          do { x = c; ... } while (c != x);
//! ```
//!
//! That saves a GPU a few branches. Here each attempt is code for every lane, under a mask of its own.

use weft_llvm::{Block, Builder, Opcode, Value};
use weft_optimizations::Optimization;

use crate::{
    Prepared,
    exchange::{Attempt, OLD_VALUE, incoming_from, is_arithmetic, is_pure, without_casts},
};

/// How deep two expressions are compared.
const DEPTH: u32 = 6;

fn phis<'c>(block: Block<'c>) -> impl Iterator<Item = Value<'c>> {
    block.instructions().take_while(|it| it.is(Opcode::LLVMPHI))
}

/// A loop of one block, which carries only the value that its exchange expects.
struct Retry<'c> {
    round: Attempt<'c>,
    carried: Value<'c>,
}

impl<'c> Retry<'c> {
    fn of(block: Block<'c>) -> Option<Self> {
        let round = Attempt::ending(block).filter(|round| round.on_failure == block)?;
        let [carried] = *Vec::from_iter(phis(block)) else { return None };
        let is_retry = round.expected() == carried
            && round.yields(incoming_from(carried, block)?)
            && round.before_exchange().skip(1).all(is_pure);
        is_retry.then_some(Self { round, carried })
    }

    /// Whether a value of the attempt is what that of the loop would be in a round that expects the same.
    fn is_alike(&self, attempt: Attempt<'c>, own: Value<'c>, looped: Value<'c>, depth: u32) -> bool {
        if own.type_of() != looped.type_of() || depth == 0 {
            return false;
        }
        let [own, looped] = [own, looped].map(without_casts);
        if looped == self.carried {
            own == attempt.expected()
        } else if self.round.yields(looped) {
            attempt.yields(own)
        } else if looped.opcode().is_none() || looped.block() != self.round.block {
            own == looped
        } else {
            is_arithmetic(looped)
                && (own.opcode(), own.type_of()) == (looped.opcode(), looped.type_of())
                && own.flags() == looped.flags()
                && own.operands().zip(looped.operands()).all(|(a, b)| self.is_alike(attempt, a, b, depth - 1))
        }
    }

    fn begins_with(&self, attempt: Attempt<'c>) -> bool {
        let round = self.round;
        let is_alike = |own, looped| self.is_alike(attempt, own, looped, DEPTH);
        let leaves_alike = |phi| {
            incoming_from(phi, attempt.block).zip(incoming_from(phi, round.block)).is_some_and(|(a, b)| is_alike(a, b))
        };
        attempt.on_success == round.on_success
            && attempt.exchange.ordering() == round.exchange.ordering()
            && attempt.exchange.operands().zip(round.exchange.operands()).all(|(a, b)| is_alike(a, b))
            && phis(round.on_success).all(leaves_alike)
    }

    /// The attempts that are the loop's first rounds, from the last to the first.
    fn unrolled_attempts(&self) -> Vec<Attempt<'c>> {
        let mut chain = vec![self.round];
        loop {
            let next = chain[chain.len() - 1];
            let [block] = *Vec::from_iter(next.block.predecessors().filter(|&from| from != next.block)) else { break };
            let expected = if chain.len() == 1 { incoming_from(self.carried, block) } else { Some(next.expected()) };
            let is_in_chain =
                |user: Value<'c>| user.block() == block || chain.iter().any(|it| it.block == user.block());
            let is_read_on_success = |value: Value<'c>, user: Value<'c>| {
                user.is(Opcode::LLVMPHI) && user.incoming().all(|(passed, from)| passed != value || from == block)
            };
            let stays_inside =
                |value: Value<'c>| value.users().all(|it| is_in_chain(it) || is_read_on_success(value, it));
            let attempt = Attempt::ending(block).filter(|&attempt| {
                (chain.len() == 1 || next.before_exchange().all(is_pure))
                    && attempt.on_failure == next.block
                    && expected.is_some_and(|expected| attempt.yields(expected))
                    && attempt.after_exchange().chain([attempt.exchange]).all(stays_inside)
                    && self.begins_with(attempt)
            });
            let Some(attempt) = attempt else { break };
            chain.push(attempt);
        }
        chain.split_off(1)
    }
}

pub fn reroll(Prepared { module, .. }: &mut Prepared) -> Result<(), String> {
    let exchanges = module.instructions().filter(|it| it.is(Opcode::LLVMAtomicCmpXchg));
    let retries: Vec<_> = exchanges.filter_map(|exchange| Retry::of(exchange.block())).collect();
    let builder = Builder::new(module.context());
    let mut has_changed = false;
    for attempt in retries.iter().flat_map(Retry::unrolled_attempts) {
        if !Optimization::RerollRetries.fires() {
            return Ok(());
        }
        // It now fails without a try, and hands on what it expected.
        let Attempt { block, exchange, succeeds_if, .. } = attempt;
        builder.before(exchange);
        let failed = builder.insert_field(exchange.type_of().zero(), exchange.operand(1), OLD_VALUE);
        exchange.replace_with(failed);
        block.terminator().set_operand(0, module.context().integer(1).constant(u64::from(!succeeds_if)));
        has_changed = true;
    }
    if has_changed { module.run_passes("function(simplifycfg,early-cse,adce)", None) } else { Ok(()) }
}
