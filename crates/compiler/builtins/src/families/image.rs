//! The image functions. Each overload brings its coordinates and colour to one form, for `library/image/`.

use std::mem::offset_of;

use weft_abi::image::Descriptor;

use super::convert::{Rounding, to_integer};
use crate::body::{Body, Value};
use crate::signature::Signature;
use crate::types::{FLOAT, HALF, INT, Type, UCHAR, UINT, ULONG, VOID};

/// A colour's bits: four floats or four integers, as the format decides.
const COLOR: Type = UINT.with_lanes(4);
/// What the CL constants of a format have above the byte that the descriptor keeps.
const CONSTANT_BASE: u32 = 0x1000;

struct Image<'b> {
    b: &'b Body,
    descriptor: Value,
    dimensions: u32,
    layered: bool,
}

impl Image<'_> {
    fn field(&self, offset: usize) -> Value {
        self.b.load(INT, self.b.offset(self.descriptor, UCHAR, 1, offset as u64))
    }

    fn extent(&self, axis: u32) -> Value {
        self.field(offset_of!(Descriptor, extent) + 4 * axis as usize)
    }

    fn format_constant(&self, byte: u32) -> Value {
        let b = self.b;
        b.or(b.and(b.shr(self.field(Descriptor::FORMAT_OFFSET), 8 * byte), 0xff), CONSTANT_BASE)
    }

    /// The arguments that the library's functions start with: the image, its dimensions, x, y, z and the layer.
    fn place(&self, coordinates: Value) -> Vec<Value> {
        let b = self.b;
        let along =
            |axis| if axis < self.dimensions { b.lane(coordinates, axis) } else { coordinates.of.element().number(0) };
        let layer = match self.layered.then(|| b.lane(coordinates, self.dimensions)) {
            Some(layer) if layer.of.is_float() => to_integer(b, layer, INT, Rounding::Even, true),
            layer => layer.unwrap_or(INT.number(0)),
        };
        vec![self.descriptor, INT.number(self.dimensions), along(0), along(1), along(2), layer]
    }

    fn call(&self, result: Type, symbol: &str, coordinates: Value, last: Option<Value>) -> Value {
        let mut arguments = self.place(coordinates);
        arguments.extend(last);
        self.b.call(result, symbol, &arguments)
    }
}

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (shape, _access) = signature.parameters.first()?.name.strip_prefix("ocl_image")?.rsplit_once('_')?;
    let (dimensions, layered) = match shape {
        "1d" | "1d_buffer" => (1, false),
        "1d_array" => (1, true),
        "2d" => (2, false),
        "2d_array" => (2, true),
        "3d" => (3, false),
        _ => return None,
    };
    let image = Image { b, descriptor: arguments[0], dimensions, layered };
    let element =
        |suffix| [("f", FLOAT), ("h", HALF), ("i", INT), ("ui", UINT)].into_iter().find(|kind| kind.0 == suffix);
    if let Some(suffix) = signature.name.strip_prefix("read_image") {
        let (_, element) = element(suffix)?;
        let bits = match arguments[1..] {
            [at] if at.of.is_integer() => image.call(COLOR, "__weft_image_load", at, None),
            [sampler, at] if sampler.of.space().is_some() => {
                let symbol = if at.of.is_float() { "__weft_image_sample" } else { "__weft_image_sample_whole" };
                image.call(COLOR, symbol, at, Some(b.cast(sampler, UINT)))
            }
            _ => return None,
        };
        return Some(b.cast(b.reinterpret(bits, COLOR.holding(element.with_bits(32))), element));
    }
    Some(match (signature.name, &arguments[1..]) {
        (name, &[at, color]) => {
            let (_, element) = element(name.strip_prefix("write_image")?)?;
            image.call(VOID, "__weft_image_store", at, Some(b.reinterpret(b.cast(color, element.with_bits(32)), COLOR)))
        }
        ("get_image_width", []) => image.extent(0),
        ("get_image_height", []) => image.extent(1),
        ("get_image_depth", []) => image.extent(2),
        ("get_image_array_size", []) => b.cast(image.extent(2), ULONG),
        ("get_image_dim", []) => {
            b.assemble(dimensions.next_power_of_two(), |axis| if axis < 3 { image.extent(axis) } else { INT.number(0) })
        }
        ("get_image_channel_order", []) => image.format_constant(0),
        ("get_image_channel_data_type", []) => image.format_constant(1),
        _ => return None,
    })
}
