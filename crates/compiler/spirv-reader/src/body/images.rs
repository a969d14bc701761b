//! Reading, writing and querying images.

use std::rc::Rc;

use spirv::{ImageOperands, Op};

use super::{Body, Definition, Translate};
use crate::{
    binary::Operands,
    error::{Step, refuse},
    mangle::Argument,
    types::{Image, Kind, Type},
    value::{Known, Value},
};

/// The first of OpenCL's channel orders and of its channel types, which SPIR-V counts from 0.
const CL_R: u32 = 0x10B0;
const CL_SNORM_INT8: u32 = 0x10D0;

pub fn family(op: Op) -> Option<Translate> {
    Some(match op {
        Op::SampledImage => |body, Definition { ty, operands, .. }| {
            let (image, sampler) = (body.next(operands)?, body.next_as(operands, &Type::new(Kind::Sampler))?);
            Ok(Value::new(
                &ty,
                "undef",
                Known::SampledImage(Rc::new((Value { known: Known::AtRunTime, ..image }, sampler))),
            ))
        },
        Op::Image => |body, Definition { operands, .. }| Ok(body.sampled_image(operands)?.0),
        Op::ImageRead | Op::ImageFetch | Op::ImageSampleExplicitLod => read,
        Op::ImageQueryFormat | Op::ImageQueryOrder | Op::ImageQuerySize | Op::ImageQuerySizeLod => query,
        _ => return None,
    })
}

fn shape(image: &Value) -> Step<Image> {
    match image.ty.kind() {
        Kind::Image(shape) => Ok(*shape),
        _ => refuse!("{} is not an image", image.ty),
    }
}

/// As in `read_imageui`. The library converts integers by the image's format, so an operand that says neither
/// SignExtend nor ZeroExtend may take either function.
fn texel_suffix(texel: &Type, operands: &mut Operands<'_>) -> Step<&'static str> {
    let mask = ImageOperands::from_bits_truncate(operands.optional().unwrap_or(0));
    match (texel.is_float(), texel.bits(), texel.lanes()) {
        (true, 32, 4) => Ok("f"),
        (true, 16, 4) => Ok("h"),
        (false, 32, 4) if mask.contains(ImageOperands::ZERO_EXTEND) => Ok("ui"),
        (false, 32, 4) => Ok("i"),
        _ => refuse!("a texel cannot have type {texel}"),
    }
}

fn read(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let mut arguments = match op {
        Op::ImageSampleExplicitLod => <[Value; 2]>::from(body.sampled_image(operands)?).to_vec(),
        _ => vec![body.next(operands)?],
    };
    arguments.push(body.coordinates(&arguments[0], operands)?);
    let name = format!("read_image{}", texel_suffix(&ty, operands)?);
    body.call(&name, &ty, &arguments.into_iter().map(Argument::plain).collect::<Vec<_>>())
}

fn query(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let image = body.next(operands)?;
    let shape = shape(&image)?;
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
    let sides = &["width", "height", "depth"][..shape.dimensions() as usize];
    let mut sizes = sides.iter().map(|side| ask(side, 32, 0)).collect::<Step<Vec<_>>>()?;
    if shape.arrayed {
        sizes.push(ask("array_size", 64, 0)?);
    }
    sizes.resize(ty.lanes() as usize, Value::zero(ty.scalar()));
    body.construct(&ty, sizes)
}

impl Body<'_, '_> {
    pub(super) fn write_image(&mut self, operands: &mut Operands<'_>) -> Step {
        let image = self.next(operands)?;
        let (coordinates, texel) = (self.coordinates(&image, operands)?, self.next(operands)?);
        let suffix = texel_suffix(&texel.ty, operands)?;
        let arguments = [Argument::plain(image), Argument::plain(coordinates), Argument::new(texel, suffix != "ui")];
        self.call(&format!("write_image{suffix}"), &Type::void(), &arguments).map(drop)
    }

    fn sampled_image(&mut self, operands: &mut Operands<'_>) -> Step<(Value, Value)> {
        match self.any_value(operands.word()?)?.known {
            Known::SampledImage(pair) => Ok((*pair).clone()),
            _ => refuse!("its operand is not the result of an OpSampledImage"),
        }
    }

    /// With as many lanes as OpenCL C takes for this image: 1, 2 or 4.
    fn coordinates(&mut self, image: &Value, operands: &mut Operands<'_>) -> Step<Value> {
        let (shape, given) = (shape(image)?, self.next(operands)?);
        let needed = shape.dimensions() + u32::from(shape.arrayed);
        if given.ty.lanes() < needed || given.ty.bits() != 32 {
            refuse!("the coordinates of an {}_t cannot have type {}", shape.stem(), given.ty);
        }
        let (mut lanes, ty) = (self.lanes(&given)?, given.ty.scalar().clone().times(needed.next_power_of_two()));
        lanes.resize(ty.lanes() as usize, Value::zero(ty.scalar()));
        self.construct(&ty, lanes)
    }
}
