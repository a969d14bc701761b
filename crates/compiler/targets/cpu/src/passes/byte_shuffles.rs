//! Shuffles bytes and masks as shorts, where LLVM 19 would get their indices wrong on RISC-V.
//!
//! It gathers from each source by a vector of indices, which are as wide as the lanes. Where the few indices that matter
//! lie on a line whose slope is a fraction, it computes them as `lane * numerator >> shift`, and in bytes that product
//! overflows.
//!
//! ```text
//! shuffle <32 x i8> a, [lane 15: 0, lane 31: 15]    =>    trunc (shuffle (zext a to <32 x i16>), the same)
//! ```

use weft_llvm::{Builder, Opcode, Value};

use super::Exported;

/// With no more lanes than this, a numerator is below 16, and so every product is below 256.
const SAFE_LANES: u32 = 16;

pub fn widen(Exported { module, .. }: &mut Exported) -> Result<(), String> {
    let builder = Builder::new(module.context());
    let short = module.context().integer(16);
    let shuffles: Vec<Value> = module.instructions().filter(|&instruction| may_overflow(instruction)).collect();
    for shuffle in shuffles {
        builder.before(shuffle);
        let shorts = short.with_lanes_of(shuffle.operand(0).type_of());
        let [a, b] = [0, 1].map(|at| builder.cast(Opcode::LLVMZExt, shuffle.operand(at), shorts));
        let wide = builder.shuffle(a, b, shuffle.shuffle_lanes());
        shuffle.replace_uses_with(builder.cast(Opcode::LLVMTrunc, wide, shuffle.type_of()));
        shuffle.erase();
    }
    Ok(())
}

fn may_overflow(instruction: Value) -> bool {
    if !instruction.is(Opcode::LLVMShuffleVector) {
        return false;
    }
    let source = instruction.operand(0).type_of();
    let length = source.lanes().unwrap_or(1) as i32;
    let has_fraction = |first: i32| {
        let lanes = (0..).zip(instruction.shuffle_lanes());
        has_fractional_slope(lanes.filter(|(_, index)| (first..first + length).contains(index)).collect())
    };
    let is_narrow = matches!(source.element().bits(), Some(1 | 8));
    is_narrow && instruction.type_of().lanes() > Some(SAFE_LANES) && (has_fraction(0) || has_fraction(length))
}

/// Whether the index always changes by more than one, and by less than the lane does. Each point is a lane and its index.
fn has_fractional_slope(mut points: Vec<(i32, i32)>) -> bool {
    points.dedup_by_key(|&mut (_, index)| index);
    let is_fraction = |pair: &[(i32, i32)]| (2..pair[1].0 - pair[0].0).contains(&(pair[1].1 - pair[0].1).abs());
    points.len() > 1 && points.windows(2).all(is_fraction)
}
