//! Intel's block reads and writes, in which a sub-group moves consecutive elements of a buffer or rows of an image.
//!
//! ```text
//! intel_sub_group_block_read2(p)   =>   (uint2)(p[sub-group local id], p[sub-group local id + sub-group size])
//! ```

use super::sub_group::{local_id, max_size, shuffle};
use crate::builder::{Builder, NO_VALUE, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT, Type, UINT, ULONG, VOID, lanes_named};

/// What each work-item moves, from the end of a name such as `intel_sub_group_block_read_us4`.
fn data_type(suffix: &str) -> Option<Type> {
    let widths = [("_uc", 8), ("_us", 16), ("_ui", 32), ("_ul", 64), ("", 32)];
    let (lanes, bits) = widths.into_iter().find_map(|(start, bits)| Some((suffix.strip_prefix(start)?, bits)))?;
    Some(UINT.with_bits(bits).with_lanes(lanes_named(lanes)?))
}

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let name = signature.name.strip_prefix("intel_sub_group_block_")?;
    let is_image = signature.parameters.first()?.name.starts_with("ocl_image2d_");
    arguments[0].ty.space()?;
    if let Some(suffix) = name.strip_prefix("read") {
        let ty = data_type(suffix)?;
        return Some(match *arguments {
            [pointer] => b.build_vector(ty.lanes, |row| b.load(ty.element(), own_address(b, pointer, ty, row))),
            [image, corner] if is_image => {
                let place = rows_of(b, image, corner, ty);
                b.build_vector(ty.lanes, |row| b.cast(b.call(ULONG, "__weft_image_block_read", &place(row)), ty))
            }
            _ => return None,
        });
    }
    let ty = data_type(name.strip_prefix("write")?)?;
    match *arguments {
        [pointer, data] if data.ty == ty => {
            for row in 0..ty.lanes {
                b.store(own_address(b, pointer, ty, row), b.extract_lane(data, row));
            }
        }
        [image, corner, data] if is_image && data.ty == ty => {
            let place = rows_of(b, image, corner, ty);
            for row in 0..ty.lanes {
                let bits = b.cast(b.extract_lane(data, row), ULONG);
                b.call(VOID, "__weft_image_block_write", &[&place(row)[..], &[bits]].concat());
            }
        }
        _ => return None,
    }
    Some(NO_VALUE)
}

fn own_address(b: &Builder, pointer: Value, ty: Type, row: u32) -> Value {
    let first = b.element_address(pointer, ty.element(), 1, b.mul(max_size(b), row));
    b.element_address(first, ty.element(), 1, local_id(b))
}

/// Gives the library's arguments for each row: the image, an element's bytes, x and y.
fn rows_of(b: &Builder, image: Value, corner: Value, ty: Type) -> impl Fn(u32) -> [Value; 4] {
    // All of a sub-group pass the same corner. The vectorizer knows that only of what comes from one work-item.
    let is_gpu = b.call(BOOL, "__weft_is_gpu", &[]);
    let corner = b.if_else(is_gpu, || corner, || shuffle(b, corner, UINT.constant(0)));
    let x = b.extract_lane(corner, 0);
    let y = b.extract_lane(corner, 1);
    move |row| [image, INT.constant(ty.bytes()), x, b.add(y, row)]
}
