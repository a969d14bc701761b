//! A kernel's arguments, and their places in the argument block.

use weft_llvm::{Module, Type, Value, space};
use weft_program::{Access, Argument, ArgumentKind, ImageType, Qualifiers};

/// Returns the arguments and the size of their block.
pub fn describe<'c>(module: &Module<'c>, kernel: Value<'c>) -> (Vec<Argument>, u32) {
    let [names, type_names, base_type_names, accesses, qualifiers] =
        ["name", "type", "base_type", "access_qual", "type_qual"]
            .map(|what| kernel.metadata(&format!("kernel_arg_{what}")).unwrap_or_default());
    let mut arguments = Vec::new();
    let mut end = 0u32;
    for (parameter, index) in kernel.parameters().zip(0u32..) {
        let text = |list: &[Value<'_>]| list.get(index as usize).map(|text| text.metadata_text()).unwrap_or_default();
        let by_value = kernel.by_value_type(index);
        let ty = by_value.unwrap_or(parameter.type_of());
        let declared_alignment = by_value.and_then(|_| kernel.parameter_attribute(index, "align")).unwrap_or(1);
        let alignment = module.alignment_of(ty).max(declared_alignment as u32);
        let offset = end.checked_next_multiple_of(alignment).unwrap_or(end);
        let size = module.size_of(ty).try_into().unwrap_or(u32::MAX);
        end = offset.saturating_add(size);

        let base_type_name = text(&base_type_names);
        arguments.push(Argument {
            kind: opaque_kind(&base_type_name, &text(&accesses)).unwrap_or(plain_kind(ty)),
            offset,
            size,
            is_integer: parameter.type_of().bits().is_some(),
            name: text(&names),
            type_name: text(&type_names),
            base_type_name,
            qualifiers: parse_qualifiers(&text(&qualifiers)),
        });
    }
    (arguments, end)
}

fn parse_qualifiers(words: &str) -> Qualifiers {
    let has = |word| words.split(' ').any(|found| found == word);
    Qualifiers { is_const: has("const"), is_restrict: has("restrict"), is_volatile: has("volatile") }
}

fn plain_kind(ty: Type<'_>) -> ArgumentKind {
    match ty.space() {
        Some(space::CONSTANT) => ArgumentKind::Constant,
        Some(space::LOCAL) => ArgumentKind::Local,
        Some(_) => ArgumentKind::Global,
        None => ArgumentKind::Value,
    }
}

/// Images and samplers are pointers, so only the name of their type tells them.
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
