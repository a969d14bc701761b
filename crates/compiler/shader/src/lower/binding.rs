//! Global memory without buffer device addresses. An address's high word names a buffer, and its low word is an offset.
//!
//! ```text
//! x = load (offset a, i)         =>    x = binding0[a.low / 4 + i]
//! x = load (select c, a, b)      =>    if p.high is binding 0's:  x = binding0[p.low / 4]
//!                                      else:                      x = binding1[p.low / 4]
//! ```

use weft_abi::vulkan::{Bindings, Field, Source};
use weft_ir::{BinaryOp, CastOp, Op, Predicate, Type, Value, Values};

use super::{function::Lowerer, pointer::Address};
use crate::provenance::{Origins, Provenance};

/// The most bindings that sources share. An access through them is repeated for each.
const LARGEST_POOL: u32 = 8;

/// The terms of an address that are looked at, so that the work on a long chain of sums stays in proportion.
const DEPTH: u32 = 4;

/// The sources that may be at each binding, and what the driver is told. Those for which no binding is left share
/// one, or else several if the launch is `scattered`.
pub(super) fn assign(provenance: &Provenance, limit: u32, indirect: bool, scattered: bool) -> (Vec<Origins>, Bindings) {
    // The parameters say what is at the shared bindings, so they need their own.
    let parameters = indirect.then_some((Source::Parameters, Origins::PARAMETERS));
    let sources: Vec<_> = parameters.into_iter().chain(provenance.accessed()).collect();
    let wanted = if scattered { LARGEST_POOL.min(limit - u32::from(indirect)) } else { 1 };
    let pool_size = if sources.len() > limit as usize { wanted } else { 0 };
    let (own, pooled) = sources.split_at(sources.len().min((limit - pool_size) as usize));

    let in_pool = pooled.iter().fold(Origins::NONE, |all, &(_, origins)| all.with(origins));
    let mut reach: Vec<_> = own.iter().map(|&(_, origins)| origins).collect();
    reach.extend(std::iter::repeat_n(in_pool, pool_size as usize));
    let [own, pooled] = [own, pooled].map(|list| list.iter().map(|&(source, _)| source).collect());
    (reach, Bindings { own, pooled, pool_size })
}

impl Lowerer<'_, '_> {
    /// Runs `access` on a global address; where that may be at several bindings, once in a branch for each.
    pub(super) fn dispatch_on_binding(
        &mut self,
        pointer: Value,
        origins: Origins,
        results: &[Type],
        mut access: impl FnMut(&mut Self, Address) -> Values,
    ) -> Values {
        if self.features.storage_buffers.is_none() {
            return access(self, Address::Global(pointer, origins));
        }
        let reaching = (0..).zip(&self.context.reach).filter(|(_, reach)| reach.meets(origins));
        let mut tested: Vec<_> = reaching.map(|(binding, _)| binding).collect();
        // A pointer that was not traced may be at none. It then reads zeros and writes nothing.
        let last = tested.pop_if(|_| origins != Origins::UNKNOWN);
        let offset = self.low_word(pointer, DEPTH);
        let mut at = |this: &mut Self, binding: Option<u32>| match binding {
            Some(binding) => access(this, Address::Bound(binding, offset)),
            None => results.iter().map(|&ty| this.builder.int(ty, 0)).collect(),
        };
        if tested.is_empty() {
            return at(self, last);
        }
        let (join, joined) = self.builder.add_block(results);
        let buffer = self.high_word(pointer);
        for binding in tested {
            let start = self.field(Field::Bound(binding));
            let bound = self.high_word(start);
            let is_there = self.builder.compare(Predicate::Eq, buffer, bound);
            self.branch_to(join, is_there, |this| at(this, Some(binding)));
        }
        let values = at(self, last);
        self.builder.jump(join, &values);
        self.builder.block = join;
        joined.into()
    }

    fn high_word(&mut self, pointer: Value) -> Value {
        let high = self.builder.immediate(BinaryOp::LShr, pointer, 32);
        self.builder.resize(high, 32, false)
    }

    /// It stays a sum of products, which [`Self::element_index`] can take apart.
    fn low_word(&mut self, value: Value, depth: u32) -> Value {
        let function = &self.builder.function;
        match function.defining_inst(value).map(|inst| (&inst.op, &inst.args[..])) {
            Some((&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Mul), _), &[a, b])) if depth > 0 => {
                let [a, b] = [a, b].map(|operand| self.low_word(operand, depth - 1));
                self.builder.binary(op, a, b)
            }
            Some((Op::Cast(CastOp::ZExt | CastOp::SExt, _), &[word])) if function.type_of(word) == Type::I32 => word,
            _ => self.builder.resize(value, 32, false),
        }
    }
}
