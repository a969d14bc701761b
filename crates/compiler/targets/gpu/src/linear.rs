//! Addresses as linear forms: a constant, plus multiples of values that are not taken apart further.
//!
//! ```text
//! &a[(int)(4 * (ctaid.x * 256 + tid.x) + 1)]    =>    a + 4096 * ctaid.x + 16 * tid.x + 4
//! ```
//!
//! A form is exact modulo 2^32, whatever wraps or is extended on the way.

use rustc_hash::FxHashMap;
use weft_ir::Flags;
use weft_llvm::{Module, Opcode, Value};

const BITS: u32 = u32::BITS;
/// These keep the work in proportion to the kernel.
const MAX_DEPTH: u32 = 24;
const MAX_TERMS: usize = 12;

/// Each value and its coefficient, which is not 0. Equal sums have equal lists.
pub type Terms<'c> = Vec<(Value<'c>, i32)>;

#[derive(Clone, Default)]
pub struct Form<'c> {
    pub terms: Terms<'c>,
    pub constant: i32,
}

impl<'c> Form<'c> {
    pub fn of_leaf(value: Value<'c>) -> Self {
        Self { terms: vec![(value, 1)], constant: 0 }
    }

    fn of_constant(bits: u64) -> Self {
        Self { terms: Vec::new(), constant: bits as i32 }
    }
}

pub struct Forms<'a, 'c> {
    module: &'a Module<'c>,
    known: FxHashMap<Value<'c>, Form<'c>>,
    /// Orders the terms, the same in every run.
    ranks: FxHashMap<Value<'c>, usize>,
}

impl<'a, 'c> Forms<'a, 'c> {
    pub fn new(module: &'a Module<'c>) -> Self {
        Self { module, known: FxHashMap::default(), ranks: FxHashMap::default() }
    }

    /// Of a pointer, or of an integer of at least 32 bits.
    pub fn of(&mut self, value: Value<'c>) -> Form<'c> {
        self.at_depth(value, 0)
    }

    /// `sum + factor * addend`
    pub fn add(&mut self, mut sum: Form<'c>, factor: i32, addend: &Form<'c>) -> Form<'c> {
        sum.constant = sum.constant.wrapping_add(addend.constant.wrapping_mul(factor));
        for &(value, coefficient) in &addend.terms {
            let product = coefficient.wrapping_mul(factor);
            match sum.terms.iter_mut().find(|(known, _)| *known == value) {
                Some((_, coefficient)) => *coefficient = coefficient.wrapping_add(product),
                None => sum.terms.push((value, product)),
            }
        }
        sum.terms.retain(|&(_, coefficient)| coefficient != 0);
        for &(value, _) in &sum.terms {
            let next = self.ranks.len();
            self.ranks.entry(value).or_insert(next);
        }
        sum.terms.sort_by_key(|(value, _)| self.ranks[value]);
        sum
    }

    fn at_depth(&mut self, value: Value<'c>, depth: u32) -> Form<'c> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let form = (depth < MAX_DEPTH).then(|| self.take_apart(value, depth + 1)).flatten();
        let form = form.filter(|form| form.terms.len() <= MAX_TERMS).unwrap_or_else(|| Form::of_leaf(value));
        self.known.insert(value, form.clone());
        form
    }

    /// The sum of some multiples of values, each of which has at least 32 bits.
    fn sum(&mut self, start: Form<'c>, parts: &[(Value<'c>, i64)], depth: u32) -> Option<Form<'c>> {
        parts.iter().try_fold(start, |sum, &(value, factor)| {
            let ty = value.type_of();
            let is_wide = ty.bits() >= Some(BITS) || ty.space().is_some();
            let addend = is_wide.then(|| self.at_depth(value, depth))?;
            Some(self.add(sum, factor as i32, &addend))
        })
    }

    fn take_apart(&mut self, value: Value<'c>, depth: u32) -> Option<Form<'c>> {
        use Opcode::*;
        if let Some(bits) = value.as_integer() {
            return Some(Form::of_constant(bits));
        }
        let opcode = value.opcode().filter(|_| value.type_of().lanes().is_none())?;
        let constant = || value.operand(1).as_integer();
        let parts = match opcode {
            LLVMGetElementPtr => {
                let (offset, mut parts) = self.module.address_terms(value);
                parts.push((value.operand(0), 1));
                return self.sum(Form::of_constant(offset as u64), &parts, depth);
            }
            LLVMSExt | LLVMZExt | LLVMTrunc => vec![(value.operand(0), 1)],
            LLVMAnd if constant()? as u32 == u32::MAX => vec![(value.operand(0), 1)],
            LLVMOr if !value.flags().has(Flags::DISJOINT) => return None,
            LLVMAdd | LLVMOr => vec![(value.operand(0), 1), (value.operand(1), 1)],
            LLVMSub => vec![(value.operand(0), 1), (value.operand(1), -1)],
            LLVMMul => vec![(value.operand(0), constant()? as i64)],
            LLVMShl => vec![(value.operand(0), 1i64.checked_shl(constant()?.try_into().ok()?)?)],
            _ => return None,
        };
        self.sum(Form::default(), &parts, depth)
    }
}
