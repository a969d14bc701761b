//! Reading, writing and querying images.

use std::rc::Rc;

use spirv::{ImageOperands, Op};

use super::{Body, Definition, Translate};
use crate::{
    binary::Operands,
    error::{Result, refuse},
    mangle::Argument,
    types::{Image, Kind, Type},
    value::{Known, Value},
};

/// The first of OpenCL's channel orders and of its channel types, which SPIR-V counts from 0.
const CL_R: u32 = 0x10B0;
const CL_SNORM_INT8: u32 = 0x10D0;

pub fn translator(op: Op) -> Option<Translate> {
    Some(match op {
        Op::SampledImage => |body, Definition { ty, operands, .. }| {
            let image = body.next(operands)?;
            let sampler = body.next_as(operands, &Type::new(Kind::Sampler))?;
            let image = Value { known: Known::AtRunTime, ..image };
            Ok(Value::new(&ty, "undef", Known::SampledImage(Rc::new((image, sampler)))))
        },
        Op::Image => |body, Definition { operands, .. }| Ok(body.sampled_image(operands)?.0),
        Op::ImageRead | Op::ImageFetch | Op::ImageSampleExplicitLod => read,
        Op::ImageQueryFormat | Op::ImageQueryOrder | Op::ImageQuerySize | Op::ImageQuerySizeLod => query,
        _ => return None,
    })
}

fn image_type(image: &Value) -> Result<Image> {
    match image.ty.kind() {
        Kind::Image(kind) => Ok(*kind),
        _ => refuse!("{} is not an image", image.ty),
    }
}

/// As in `read_imageui`. The library converts integers by the image's format, so an operand that says neither
/// SignExtend nor ZeroExtend may take either function.
fn texel_suffix(texel: &Type, operands: &mut Operands<'_>) -> Result<&'static str> {
    let mask = ImageOperands::from_bits_truncate(operands.optional().unwrap_or(0));
    match (texel.is_float(), texel.bits(), texel.lanes()) {
        (true, 32, 4) => Ok("f"),
        (true, 16, 4) => Ok("h"),
        (false, 32, 4) if mask.contains(ImageOperands::ZERO_EXTEND) => Ok("ui"),
        (false, 32, 4) => Ok("i"),
        _ => refuse!("a texel cannot have type {texel}"),
    }
}

fn read(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let mut arguments = match op {
        Op::ImageSampleExplicitLod => <[Value; 2]>::from(body.sampled_image(operands)?).to_vec(),
        _ => vec![body.next(operands)?],
    };
    arguments.push(body.coordinates(&arguments[0], operands)?);
    let is_depth = image_type(&arguments[0])?.is_depth;
    let arguments: Vec<_> = arguments.into_iter().map(Argument::plain).collect();
    if !is_depth {
        return body.call(&format!("read_image{}", texel_suffix(&ty, operands)?), &ty, &arguments);
    }
    check_depth(&ty)?;
    let depth = body.call("read_imagef", ty.scalar(), &arguments)?;
    if ty.lanes() == 1 { Ok(depth) } else { body.construct(&ty, vec![depth; 4]) }
}

/// A depth is one float. Vulkan's rules want four from a sampler, so translators also ask for that, and keep the first.
fn check_depth(texel: &Type) -> Result {
    if !(texel.is_float() && texel.bits() == 32 && matches!(texel.lanes(), 1 | 4)) {
        refuse!("a depth cannot have type {texel}");
    }
    Ok(())
}

fn query(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let image = body.next(operands)?;
    let kind = image_type(&image)?;
    // Calls `get_image_*`, and counts its answer from `first`.
    let mut ask = |what: &str, bits: u32, first: u32| {
        let answer = body.call(&format!("get_image_{what}"), &Type::int(bits), &[Argument::plain(image.clone())])?;
        let answer = body.binary("sub", &answer, &Value::int(bits, first));
        body.resize(answer, ty.scalar(), false)
    };
    match op {
        Op::ImageQueryFormat => return ask("channel_data_type", 32, CL_SNORM_INT8),
        Op::ImageQueryOrder => return ask("channel_order", 32, CL_R),
        _ => {}
    }
    let sides = &["width", "height", "depth"][..kind.dimensions() as usize];
    let mut sizes = sides.iter().map(|side| ask(side, 32, 0)).collect::<Result<Vec<_>>>()?;
    if kind.arrayed {
        sizes.push(ask("array_size", 64, 0)?);
    }
    sizes.resize(ty.lanes() as usize, Value::zero(ty.scalar()));
    body.construct(&ty, sizes)
}

impl Body<'_, '_> {
    pub(super) fn write_image(&mut self, operands: &mut Operands<'_>) -> Result {
        let image = self.next(operands)?;
        let coordinates = self.coordinates(&image, operands)?;
        let texel = self.next(operands)?;
        let (texel, suffix) = if image_type(&image)?.is_depth {
            check_depth(&texel.ty)?;
            (self.lanes(&texel)?.swap_remove(0), "f")
        } else {
            let suffix = texel_suffix(&texel.ty, operands)?;
            (texel, suffix)
        };
        let arguments = [Argument::plain(image), Argument::plain(coordinates), Argument::new(texel, suffix != "ui")];
        self.call(&format!("write_image{suffix}"), &Type::void(), &arguments).map(drop)
    }

    fn sampled_image(&mut self, operands: &mut Operands<'_>) -> Result<(Value, Value)> {
        match self.any_value(operands.word()?)?.known {
            Known::SampledImage(pair) => Ok((*pair).clone()),
            _ => refuse!("its operand is not the result of an OpSampledImage"),
        }
    }

    /// With as many lanes as OpenCL C takes for this image: 1, 2 or 4.
    fn coordinates(&mut self, image: &Value, operands: &mut Operands<'_>) -> Result<Value> {
        let kind = image_type(image)?;
        let given = self.next(operands)?;
        let needed = kind.dimensions() + u32::from(kind.arrayed);
        if given.ty.lanes() < needed || given.ty.bits() != 32 {
            refuse!("the coordinates of an {}_t cannot have type {}", kind.name(), given.ty);
        }
        let mut lanes = self.lanes(&given)?;
        let ty = given.ty.scalar().clone().with_lanes(needed.next_power_of_two());
        lanes.resize(ty.lanes() as usize, Value::zero(ty.scalar()));
        self.construct(&ty, lanes)
    }
}
