//! Keeps masks as vectors of integers, on processors that hold them in ordinary vector registers.
//!
//! LLVM's code generator packs a vector of booleans into 128 bits at the end of each block and unpacks it for each use.
//! The optimiser undoes any other form, so this runs after it.
//!
//! ```text
//! m = phi <8 x i1> ...                 m = phi <8 x i32> ...
//! x = select m, a, b           =>      x = select (m < 0), a, b
//! ```

use rustc_hash::FxHashMap;
use weft_llvm::{Builder, Context, IntPredicate, Opcode, Type, Value};
use weft_optimizations::Optimization;

use super::Exported;

/// More booleans than this do not fit in 128 bits.
const MOST_LANES: u32 = 16;

struct Masks<'c> {
    context: &'c Context,
    builder: Builder<'c>,
    register_bits: u32,
    wide: FxHashMap<Value<'c>, Value<'c>>,
}

fn is_mask(value: Value) -> bool {
    let ty = value.type_of();
    ty.lanes().is_some_and(|lanes| lanes.is_power_of_two() && lanes <= MOST_LANES) && ty.element().bits() == Some(1)
}

/// Whether it makes a mask from masks, or from one boolean.
fn is_logic(value: Value) -> bool {
    use Opcode::*;
    is_mask(value)
        && match value.opcode() {
            Some(LLVMAnd | LLVMOr | LLVMXor | LLVMPHI | LLVMSelect | LLVMFreeze) => true,
            Some(LLVMShuffleVector) => broadcast_of(value).is_some() || value.operand(0).type_of() == value.type_of(),
            _ => false,
        }
}

/// The scalar that a shuffle puts in every lane.
fn broadcast_of(shuffle: Value) -> Option<Value> {
    let first = Some(shuffle.operand(0)).filter(|first| first.is(Opcode::LLVMInsertElement))?;
    (first.operand(2).as_integer() == Some(0) && shuffle.shuffle_lanes().all(|lane| lane == 0))
        .then(|| first.operand(1))
}

pub fn widen(Exported { module, processor, .. }: &mut Exported) -> Result<(), String> {
    if processor.vectors.mask_registers {
        return Ok(());
    }
    let context = module.context();
    let register_bits = processor.vectors.register_bits;
    let mut masks = Masks { context, builder: Builder::new(context), register_bits, wide: FxHashMap::default() };
    let instructions: Vec<Value> = module.instructions().collect();
    if !instructions.iter().any(|&instruction| is_mask(instruction)) || !Optimization::WidenMasks.fires() {
        return Ok(());
    }
    let phis: Vec<Value> = instructions.iter().copied().filter(|&it| is_mask(it) && it.is(Opcode::LLVMPHI)).collect();
    for &phi in &phis {
        masks.builder.before(phi);
        masks.wide.insert(phi, masks.builder.phi(masks.wide_type(phi)));
    }
    for function in module.definitions() {
        for parameter in function.parameters().filter(|&parameter| is_mask(parameter)) {
            masks.builder.at_entry(function);
            masks.wide(parameter);
        }
    }
    // In this order the operands mostly exist already, which keeps the recursion shallow.
    instructions.iter().filter(|&&it| is_logic(it)).for_each(|&logic| _ = masks.wide(logic));
    for &phi in &phis {
        let wide = masks.wide(phi);
        phi.incoming().for_each(|(value, from)| wide.add_incoming(masks.wide(value), from));
    }
    for &user in instructions.iter().filter(|&&user| !is_logic(user)) {
        for (index, used) in (0..).zip(user.operands().collect::<Vec<_>>()) {
            if used.opcode().is_some() && is_mask(used) && (is_logic(used) || used.block() != user.block()) {
                let wide = masks.wide(used);
                masks.builder.before(user);
                let narrow = masks.builder.compare(IntPredicate::LLVMIntSLT, wide, wide.type_of().zero());
                user.set_operand(index, narrow);
            }
        }
    }
    if masks.wide.is_empty() { Ok(()) } else { module.run_passes("function(adce)", None) }
}

impl<'c> Masks<'c> {
    /// The vector of integers that holds a mask, in one register.
    fn wide_type(&self, mask: Value<'c>) -> Type<'c> {
        let lanes = mask.type_of().lanes().unwrap_or(1);
        self.context.integer((self.register_bits / lanes).clamp(8, 64)).vector(lanes)
    }

    /// The mask with all bits set in each of its true lanes.
    fn wide(&mut self, mask: Value<'c>) -> Value<'c> {
        if let Some(&wide) = self.wide.get(&mask) {
            return wide;
        }
        let ty = self.wide_type(mask);
        let wide = match mask.opcode() {
            Some(opcode) if is_logic(mask) => self.logic(mask, opcode, ty),
            Some(_) => {
                self.builder.after(mask);
                self.builder.cast(Opcode::LLVMSExt, mask, ty)
            }
            None => self.builder.cast(Opcode::LLVMSExt, mask, ty),
        };
        self.wide.insert(mask, wide);
        wide
    }

    fn logic(&mut self, mask: Value<'c>, opcode: Opcode, ty: Type<'c>) -> Value<'c> {
        let is_shuffle = opcode == Opcode::LLVMShuffleVector;
        if is_shuffle && let Some(scalar) = broadcast_of(mask) {
            self.builder.before(mask);
            let lane = self.builder.cast(Opcode::LLVMSExt, scalar, ty.element());
            return self.builder.splat(lane, ty.lanes().unwrap_or(1));
        }
        let operands: Vec<Value> = mask.operands().map(|it| if is_mask(it) { self.wide(it) } else { it }).collect();
        let builder = &self.builder;
        builder.before(mask);
        match operands[..] {
            [only] => builder.freeze(only),
            [a, b] if is_shuffle => builder.shuffle(a, b, mask.shuffle_lanes()),
            [a, b] => builder.binary(opcode, a, b),
            [condition, a, b] if condition.type_of() != ty => builder.select(condition, a, b),
            // Nothing after this point makes use of poison, so the side that is not chosen does no harm.
            [condition, a, b] if b.is_zero() => builder.binary(Opcode::LLVMAnd, condition, a),
            [condition, a, b] => {
                let differing = builder.binary(Opcode::LLVMXor, a, b);
                let to_flip = builder.binary(Opcode::LLVMAnd, condition, differing);
                builder.binary(Opcode::LLVMXor, to_flip, b)
            }
            _ => unreachable!("logic has one to three operands"),
        }
    }
}
