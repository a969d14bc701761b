//! Does arithmetic on bytes and shorts in words, where the lanes of those would fit one register anyway.
//!
//! The optimiser computes in the narrowest type that it can, and undoes any other form, so this runs after it. Lanes
//! that start as words and end as words are otherwise packed and unpacked again, by shuffles that cost more than the
//! arithmetic.
//!
//! ```text
//! b = and (trunc w to <8 x i8>), 15
//! x = zext b to <8 x i32>              =>    x = and w, 15
//! ```

use rustc_hash::FxHashMap;
use weft_ir::Flags;
use weft_llvm::{Builder, IntPredicate, Opcode, Type, Value};
use weft_optimizations::Optimization;

use super::Exported;

/// How many operations are searched for a truncation.
const DEPTH: u32 = 12;

struct Promoter<'c> {
    builder: Builder<'c>,
    /// A register of words.
    words: Type<'c>,
    masks_are_words: bool,
    /// For a narrow value: words that have it in their low bits, if it follows from words.
    promoted: FxHashMap<Value<'c>, Option<Value<'c>>>,
}

pub fn promote(Exported { module, processor, .. }: &mut Exported) -> Result<(), String> {
    let words = module.context().integer(32).vector(processor.vectors.register_bits / 32);
    let mut promoter = Promoter {
        builder: Builder::new(module.context()),
        words,
        masks_are_words: !processor.vectors.mask_registers,
        promoted: FxHashMap::default(),
    };
    for instruction in module.instructions().collect::<Vec<_>>() {
        promoter.replace(instruction);
    }
    if promoter.promoted.is_empty() { Ok(()) } else { module.run_passes("function(early-cse,adce)", None) }
}

impl<'c> Promoter<'c> {
    /// Gives an instruction that widens or compares narrow lanes their words in place of them.
    fn replace(&mut self, instruction: Value<'c>) {
        use {IntPredicate::*, Opcode::*};
        let is_signed = match instruction.opcode() {
            Some(LLVMZExt | LLVMUIToFP) => false,
            Some(LLVMSExt | LLVMSIToFP) => true,
            Some(LLVMICmp) => {
                matches!(instruction.integer_predicate(), LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE)
            }
            _ => return,
        };
        let narrow = instruction.operand(0).type_of();
        let result = instruction.type_of();
        let is_narrow = |ty: Type| ty.lanes() == self.words.lanes() && matches!(ty.element().bits(), Some(8 | 16));
        if !is_narrow(narrow) || matches!(result.element().bits(), Some(2..32)) {
            return;
        }
        let operands: Vec<Value> = instruction.operands().collect();
        let from_words = operands.iter().filter_map(|&operand| self.low_bits(operand, DEPTH)).count() > 0;
        let makes_mask = instruction.is(LLVMICmp) && self.masks_are_words;
        if !from_words && !makes_mask || !Optimization::WordArithmetic.fires() {
            return;
        }
        self.builder.before(instruction);
        let wide: Vec<Value> = operands.iter().map(|&operand| self.extended(operand, is_signed)).collect();
        let replacement = match instruction.opcode() {
            Some(LLVMICmp) => self.builder.compare(instruction.integer_predicate(), wide[0], wide[1]),
            Some(LLVMUIToFP | LLVMSIToFP) => self.builder.cast(LLVMSIToFP, wide[0], result),
            _ if result == self.words => wide[0],
            _ => self.builder.cast(LLVMSExt, wide[0], result),
        };
        // It is not erased, so that no address in the table is used again.
        instruction.replace_uses_with(replacement);
    }

    fn low_bits(&mut self, value: Value<'c>, depth: u32) -> Option<Value<'c>> {
        if let Some(&known) = self.promoted.get(&value) {
            return known;
        }
        let words = self.build(value, depth.checked_sub(1)?);
        self.promoted.insert(value, words);
        words
    }

    fn build(&mut self, value: Value<'c>, depth: u32) -> Option<Value<'c>> {
        use Opcode::*;
        let opcode = value.opcode()?;
        let is_narrow = |operand: &Value| matches!(operand.type_of().element().bits(), Some(8 | 16));
        match opcode {
            LLVMTrunc if value.operand(0).type_of() == self.words => return Some(value.operand(0)),
            LLVMTrunc | LLVMZExt | LLVMSExt | LLVMSelect => {}
            LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor | LLVMShl | LLVMLShr | LLVMAShr => {}
            _ => return None,
        }
        let operands: Vec<Value> = value.operands().filter(is_narrow).collect();
        if operands.iter().filter_map(|&operand| self.low_bits(operand, depth)).count() == 0 {
            return None;
        }
        self.builder.before(value);
        let [a, b] = [operands[0], operands[operands.len() - 1]];
        let builder = &self.builder;
        Some(match opcode {
            LLVMTrunc => self.as_words(a),
            LLVMZExt | LLVMSExt => self.extended(a, opcode == LLVMSExt),
            LLVMSelect => builder.select(value.operand(0), self.as_words(a), self.as_words(b)),
            LLVMShl => builder.binary(opcode, self.as_words(a), self.extended(b, false)),
            LLVMLShr | LLVMAShr => {
                builder.binary(opcode, self.extended(a, opcode == LLVMAShr), self.extended(b, false))
            }
            _ => builder.binary(opcode, self.as_words(a), self.as_words(b)),
        })
    }

    /// Words that have a narrow value in their low bits.
    fn as_words(&self, value: Value<'c>) -> Value<'c> {
        self.promoted
            .get(&value)
            .copied()
            .flatten()
            .unwrap_or_else(|| self.builder.cast(Opcode::LLVMZExt, value, self.words))
    }

    /// Words that equal a narrow value. The code generator drops what the known bits make needless.
    fn extended(&self, value: Value<'c>, is_signed: bool) -> Value<'c> {
        let builder = &self.builder;
        let Some(words) = self.promoted.get(&value).copied().flatten() else {
            return builder.cast(if is_signed { Opcode::LLVMSExt } else { Opcode::LLVMZExt }, value, self.words);
        };
        let promise = if is_signed { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
        if let Some(opcode @ (Opcode::LLVMAdd | Opcode::LLVMSub)) = value.opcode()
            && value.flags().has(promise)
            && value.operand(1).is_constant()
        {
            let [a, b] = [0, 1].map(|at| self.extended(value.operand(at), is_signed));
            return builder.binary(opcode, a, b);
        }
        let bits = value.type_of().element().bits().expect("it is an integer");
        if !is_signed {
            return builder.binary(Opcode::LLVMAnd, words, self.words.with_bits((1 << bits) - 1));
        }
        let unused = self.words.with_bits((32 - bits).into());
        builder.binary(Opcode::LLVMAShr, builder.binary(Opcode::LLVMShl, words, unused), unused)
    }
}
