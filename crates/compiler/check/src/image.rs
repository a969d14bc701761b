//! Tests the coordinates of image reads and writes. The library itself touches nothing outside an image.
//!
//! A read may lie outside if its sampler has an addressing mode, which says what it then gives.

use std::mem::offset_of;

use weft_abi::check::{Operation, Purpose, UNKNOWN_OBJECT};
use weft_abi::image::Descriptor;
use weft_llvm::{IntPredicate, Opcode, RealPredicate, Value};

use crate::emitter::Emitter;
use crate::marks;

/// The bits of a sampler.
const NORMALIZED: u64 = 1;
const ADDRESSING: u64 = 0xe;
const LINEAR: u64 = 0x20;

/// The operands of the library's functions.
const DIMENSIONS: u32 = 1;
const COORDINATES: u32 = 2;
const LAYER: u32 = 5;
const SAMPLER: u32 = 6;

pub fn check_all(emitter: &mut Emitter) {
    for call in marks::calls(emitter.request.kernel, "__weft_image_") {
        let (operation, has_sampler) = match call.callee().map(Value::name).as_deref() {
            Some("__weft_image_store") => (Operation::Write, false),
            Some("__weft_image_load") => (Operation::Read, false),
            Some("__weft_image_sample" | "__weft_image_sample_whole") => (Operation::Read, true),
            _ => continue,
        };
        emitter.builder.before(call);
        check(emitter, call, operation, has_sampler);
    }
}

fn check<'c>(emitter: &mut Emitter<'_, 'c>, call: Value<'c>, operation: Operation, has_sampler: bool) {
    let dimensions = call.operand(DIMENSIONS).as_integer().unwrap_or(0) as u32;
    let mut values = vec![emitter.number(0); 3];
    let mut is_outside = emitter.truth(false);
    let mut axes: Vec<_> = (0..dimensions).map(|axis| (axis, call.operand(COORDINATES + axis))).collect();
    // A read's layer is clamped.
    if operation == Operation::Write && dimensions < 3 {
        axes.push((2, call.operand(LAYER)));
    }
    for (axis, mut coordinate) in axes {
        let field = emitter.number((offset_of!(Descriptor, extent) + size_of::<u32>() * axis as usize) as u64);
        let int = emitter.request.module.context().integer(32);
        let extent = emitter.builder.load(int, emitter.advance(call.operand(0), field), size_of::<u32>() as u32);
        if coordinate.type_of().float_bits().is_some() {
            coordinate = pixel_at(emitter, coordinate, extent, call.operand(SAMPLER));
        }
        is_outside = emitter.or(emitter.builder.compare(IntPredicate::LLVMIntUGE, coordinate, extent), is_outside);
        values[axis as usize] = emitter.builder.cast(Opcode::LLVMSExt, coordinate, emitter.long);
    }
    if has_sampler {
        let has_addressing = has_bits(emitter, call.operand(SAMPLER), ADDRESSING);
        is_outside = emitter.builder.select(has_addressing, emitter.truth(false), is_outside);
    }
    let argument = emitter.request.kernel.parameters().position(|parameter| parameter == call.operand(0));
    values.push(emitter.number(argument.map_or(UNKNOWN_OBJECT, |index| index as u64)));
    emitter.call_driver(call, Purpose::OutsideImage, operation, is_outside, &values);
}

fn has_bits<'c>(emitter: &Emitter<'_, 'c>, sampler: Value<'c>, bits: u64) -> Value<'c> {
    emitter.is_not_zero(emitter.builder.binary(Opcode::LLVMAnd, sampler, sampler.type_of().constant(bits)))
}

/// The pixel that a coordinate lies in. For a linear filter, the far edge belongs to the last one.
fn pixel_at<'c>(emitter: &Emitter<'_, 'c>, coordinate: Value<'c>, extent: Value<'c>, sampler: Value<'c>) -> Value<'c> {
    let builder = &emitter.builder;
    let module = emitter.request.module;
    let float = coordinate.type_of();
    let size = builder.cast(Opcode::LLVMSIToFP, extent, float);
    let scaled = builder.binary(Opcode::LLVMFMul, coordinate, size);
    let position = builder.select(has_bits(emitter, sampler, NORMALIZED), scaled, coordinate);
    let is_at_edge = builder.compare_floats(RealPredicate::LLVMRealOEQ, position, size);
    let is_last = builder.binary(Opcode::LLVMAnd, is_at_edge, has_bits(emitter, sampler, LINEAR));
    let whole = builder.intrinsic(module, "llvm.floor", &[float], &[position]);
    let pixel = builder.intrinsic(module, "llvm.fptosi.sat", &[extent.type_of(), float], &[whole]);
    builder.binary(Opcode::LLVMSub, pixel, builder.cast(Opcode::LLVMZExt, is_last, extent.type_of()))
}
