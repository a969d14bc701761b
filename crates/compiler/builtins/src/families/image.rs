//! The image functions. Each overload brings its coordinates and colour to one form, for `library/image/`.
//!
//! ```text
//! read_imagef(image, (int2)(x, y))   =>   as_float4(__weft_image_load(image, 2, x, y, 0, 0))
//! ```

use std::mem::offset_of;

use weft_abi::image::{CONSTANT_BASE, Descriptor};

use super::convert::{Rounding, to_integer};
use crate::builder::{Builder, Value};
use crate::signature::Signature;
use crate::types::{FLOAT, HALF, INT, Type, UCHAR, UINT, ULONG, VOID};

/// A colour's bits: four floats or four integers, as the format decides.
const COLOR: Type = UINT.with_lanes(4);

struct Image<'b> {
    b: &'b Builder,
    descriptor: Value,
    dimensions: u32,
    layered: bool,
}

impl Image<'_> {
    fn field(&self, offset: usize) -> Value {
        let address = self.b.element_address(self.descriptor, UCHAR, 1, offset as u64);
        self.b.load(INT, address)
    }

    fn extent(&self, axis: u32) -> Value {
        self.field(offset_of!(Descriptor, extent) + 4 * axis as usize)
    }

    fn format_constant(&self, byte: u32) -> Value {
        let b = self.b;
        let format = self.field(Descriptor::FORMAT_OFFSET);
        let low_byte = b.and(b.shr(format, 8 * byte), 0xff);
        b.or(low_byte, CONSTANT_BASE)
    }

    /// The arguments that the library's functions start with: the image, its dimensions, x, y, z and the layer.
    fn leading_arguments(&self, coordinates: Value) -> Vec<Value> {
        let b = self.b;
        let along = |axis| {
            if axis < self.dimensions {
                b.extract_lane(coordinates, axis)
            } else {
                coordinates.ty.element().constant(0)
            }
        };
        let layer = match self.layered.then(|| b.extract_lane(coordinates, self.dimensions)) {
            Some(layer) if layer.ty.is_float() => to_integer(b, layer, INT, Rounding::Even, true),
            layer => layer.unwrap_or(INT.constant(0)),
        };
        vec![self.descriptor, INT.constant(self.dimensions), along(0), along(1), along(2), layer]
    }

    fn call(&self, result: Type, symbol: &str, coordinates: Value, last: Option<Value>) -> Value {
        let mut arguments = self.leading_arguments(coordinates);
        arguments.extend(last);
        self.b.call(result, symbol, &arguments)
    }
}

/// From the end of a name such as `read_imageui`.
fn channel_type(suffix: &str) -> Option<Type> {
    match suffix {
        "f" => Some(FLOAT),
        "h" => Some(HALF),
        "i" => Some(INT),
        "ui" => Some(UINT),
        _ => None,
    }
}

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (image_type, _access) = signature.parameters.first()?.name.strip_prefix("ocl_image")?.rsplit_once('_')?;
    // The colour of a depth image is one float.
    let is_depth = image_type.ends_with("_depth");
    let (dimensions, layered) = match image_type {
        "1d" | "1d_buffer" => (1, false),
        "1d_array" => (1, true),
        "2d" | "2d_depth" => (2, false),
        "2d_array" | "2d_array_depth" => (2, true),
        "3d" => (3, false),
        _ => return None,
    };
    let image = Image { b, descriptor: arguments[0], dimensions, layered };
    if let Some(suffix) = signature.name.strip_prefix("read_image") {
        let element = channel_type(suffix)?;
        let bits = match arguments[1..] {
            [at] if at.ty.is_integer() => image.call(COLOR, "__weft_image_load", at, None),
            [sampler, at] if sampler.ty.space().is_some() => {
                let symbol = if at.ty.is_float() { "__weft_image_sample" } else { "__weft_image_sample_whole" };
                image.call(COLOR, symbol, at, Some(b.cast(sampler, UINT)))
            }
            _ => return None,
        };
        let color = b.bitcast(bits, COLOR.with_element(element.with_bits(32)));
        return Some(if is_depth { b.extract_lane(color, 0) } else { b.cast(color, element) });
    }
    Some(match (signature.name, &arguments[1..]) {
        (name, &[at, color]) => {
            let element = channel_type(name.strip_prefix("write_image")?)?;
            let color = if is_depth { b.build_vector(4, |_| color) } else { b.cast(color, element.with_bits(32)) };
            let bits = b.bitcast(color, COLOR);
            image.call(VOID, "__weft_image_store", at, Some(bits))
        }
        ("get_image_width", []) => image.extent(0),
        ("get_image_height", []) => image.extent(1),
        ("get_image_depth", []) => image.extent(2),
        ("get_image_array_size", []) => b.cast(image.extent(2), ULONG),
        ("get_image_dim", []) => {
            b.build_vector(
                dimensions.next_power_of_two(),
                |axis| if axis < 3 { image.extent(axis) } else { INT.constant(0) },
            )
        }
        ("get_image_channel_order", []) => image.format_constant(0),
        ("get_image_channel_data_type", []) => image.format_constant(1),
        _ => return None,
    })
}
