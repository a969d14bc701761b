//! A kernel's arguments, and their places in the argument block.

use weft_llvm::{Module, Value, space};
use weft_program::{Access, Argument, ArgumentKind, ImageType, Qualifiers};

/// Returns the arguments and the size of their block.
pub fn describe<'c>(module: &Module<'c>, kernel: Value<'c>) -> (Vec<Argument>, u32) {
    let [names, types, base_types, accesses, qualifiers] = ["name", "type", "base_type", "access_qual", "type_qual"]
        .map(|what| kernel.metadata(&format!("kernel_arg_{what}")).unwrap_or_default());
    let mut end = 0u32;
    let arguments = kernel.parameters().zip(0..).map(|(parameter, index): (_, u32)| {
        let text = |list: &[Value<'_>]| list.get(index as usize).map(|text| text.metadata_text()).unwrap_or_default();
        let by_value = kernel.by_value_type(index);
        let held = by_value.unwrap_or(parameter.type_of());
        let kind = opaque_kind(&text(&base_types), &text(&accesses)).unwrap_or(match held.space() {
            Some(space::CONSTANT) => ArgumentKind::Constant,
            Some(space::LOCAL) => ArgumentKind::Local,
            Some(_) => ArgumentKind::Global,
            None => ArgumentKind::Value,
        });
        let declared = by_value.and_then(|_| kernel.parameter_attribute(index, "align")).unwrap_or(1) as u32;
        let offset = end.checked_next_multiple_of(module.alignment_of(held).max(declared)).unwrap_or(end);
        let size = module.size_of(held).try_into().unwrap_or(u32::MAX);
        end = offset.saturating_add(size);
        let words = text(&qualifiers);
        let has = |word| words.split(' ').any(|found| found == word);
        let qualifiers =
            Qualifiers { is_const: has("const"), is_restrict: has("restrict"), is_volatile: has("volatile") };
        let is_integer = parameter.type_of().bits().is_some();
        let [name, type_name, base_type_name] = [&names, &types, &base_types].map(|list| text(list));
        Argument { kind, offset, size, is_integer, name, type_name, base_type_name, qualifiers }
    });
    (arguments.collect(), end)
}

fn opaque_kind(base_type: &str, access: &str) -> Option<ArgumentKind> {
    let image = match base_type {
        "sampler_t" => return Some(ArgumentKind::Sampler),
        "image1d_t" => ImageType::Image1d,
        "image1d_array_t" => ImageType::Image1dArray,
        "image1d_buffer_t" => ImageType::Image1dBuffer,
        "image2d_t" | "image2d_depth_t" => ImageType::Image2d,
        "image2d_array_t" | "image2d_array_depth_t" => ImageType::Image2dArray,
        "image3d_t" => ImageType::Image3d,
        _ => return None,
    };
    let access = match access {
        "write_only" => Access::WriteOnly,
        "read_write" => Access::ReadWrite,
        _ => Access::ReadOnly,
    };
    Some(ArgumentKind::Image(image, access))
}
