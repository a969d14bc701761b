//! Puts in what is known of the device, the build options and the launch.
//!
//! ```text
//! kernel k(int n), hot with n = 64 in groups of 16:
//! i = get_local_size(0) * n;    =>    i = 16 * 64;
//! j = get_local_id(0);                j = get_local_id(0);    // in 0..16
//! ```

use std::ops::Range;

use weft_abi::{SMALL_LIMIT, image::Descriptor};
use weft_import::Primitive;
use weft_ir::Query;
use weft_llvm::{Opcode, Value};
use weft_optimizations::Optimization;
use weft_program::ArgumentKind;

use crate::{Assumptions, Fma, Prepared};

/// No device has larger work-groups.
const GROUP_LIMIT: u64 = 1 << 16;

fn replace_calls(function: Value, bits: u64) {
    for call in function.users().collect::<Vec<_>>() {
        call.replace_with(call.type_of().constant(bits));
    }
}

/// Each parameter whose value or image format the variant fixes, with its kind and those bits.
fn known_arguments<'c>(prepared: &Prepared<'c>) -> Vec<(Value<'c>, ArgumentKind, u64)> {
    let known = prepared.assumptions.variant.constants.iter().filter_map(|&(index, bits)| {
        let argument = prepared.description.arguments.get(index as usize)?;
        let parameter = prepared.kernel.parameters().nth(index as usize)?;
        Some((parameter, argument.kind, bits))
    });
    known.collect()
}

/// Replaces the integers and samplers whose values are known, and marks the memory that no kernel writes.
pub fn arguments(prepared: &mut Prepared) {
    for (parameter, kind, bits) in known_arguments(prepared) {
        let optimization = match kind {
            ArgumentKind::Sampler => Optimization::ConstantFormats,
            _ if parameter.type_of().bits().is_some() => Optimization::ConstantArguments,
            _ => continue,
        };
        if optimization.fires() {
            parameter.replace_uses_with(parameter.type_of().with_bits(bits.into()));
        }
    }
    for (index, argument) in (0..).zip(&prepared.description.arguments) {
        // Nothing writes to either while a kernel runs, so their loads may leave loops.
        if matches!(argument.kind, ArgumentKind::Image(..) | ArgumentKind::Constant) {
            prepared.kernel.put_attribute(Some(index), "noalias", 0);
            prepared.kernel.put_attribute(Some(index), "readonly", 0);
        }
        if matches!(argument.kind, ArgumentKind::Image(..)) {
            prepared.kernel.put_attribute(Some(index), "dereferenceable", size_of::<Descriptor>() as u64);
            prepared.kernel.put_attribute(Some(index), "align", align_of::<Descriptor>() as u64);
        }
    }
}

/// Replaces the loads of each known image format. The image functions must have been inlined.
pub fn image_formats(prepared: &mut Prepared) {
    let is_format = |address: &Value| {
        address.is(Opcode::LLVMGetElementPtr)
            && prepared.module.constant_offset(*address) == Some(Descriptor::FORMAT_OFFSET as i64)
    };
    for (parameter, kind, bits) in known_arguments(prepared) {
        if !matches!(kind, ArgumentKind::Image(..)) {
            continue;
        }
        let users = parameter.users().filter(is_format).flat_map(Value::users);
        for load in users.filter(|user| user.is(Opcode::LLVMLoad)).collect::<Vec<_>>() {
            if load.type_of().bits() == Some(32) && Optimization::ConstantFormats.fires() {
                load.replace_uses_with(load.type_of().constant(bits));
            }
        }
    }
}

/// Replaces the primitives that are constants here, and gives the others their ranges.
pub fn queries(prepared: &mut Prepared) {
    let options = prepared.description.options;
    let Assumptions { floats, has_dot, is_gpu, .. } = prepared.assumptions;
    let fma_is_mad = is_gpu && floats.fma != Fma::Fast && (options.mad_enable || options.relaxed_math);
    for function in prepared.module.declarations() {
        match function.name().as_str() {
            "__weft_sub_group_size" => replace_calls(function, prepared.sub_group_size.into()),
            "__weft_has_fma" => replace_calls(function, (floats.fma != Fma::Emulated).into()),
            "__weft_has_dot" => replace_calls(function, has_dot.into()),
            "__weft_is_gpu" => replace_calls(function, is_gpu.into()),
            "__weft_has_textures" => replace_calls(function, uses_textures(prepared).into()),
            "__weft_fma_is_mad" => replace_calls(function, fma_is_mad.into()),
            "__weft_relaxed_math" => replace_calls(function, options.relaxed_math.into()),
            "__weft_flush_denormals" => {
                replace_calls(function, (options.flush_denormals || floats.flushes_floats).into())
            }
            name => {
                let Some(Primitive::Query(query)) = Primitive::named(name) else { continue };
                let Some(range) = range(prepared, query) else { continue };
                if range.end - range.start == 1 && Optimization::ConstantGroups.fires() {
                    replace_calls(function, range.start);
                } else if !options.opt_disable && Optimization::IdRanges.fires() {
                    function.set_result_range(range);
                }
            }
        }
    }
}

fn uses_textures(prepared: &Prepared) -> bool {
    let mut known = known_arguments(prepared).into_iter();
    known.any(|(_, kind, bits)| matches!(kind, ArgumentKind::Image(..)) && Descriptor::has_textures(bits))
        && Optimization::TextureUnits.fires()
}

/// The values that a query can give.
fn range(prepared: &Prepared, query: Query) -> Option<Range<u64>> {
    let variant = prepared.assumptions.variant;
    let kernel = &prepared.description;
    let local = variant.group.or(kernel.required_group_size.filter(|_| kernel.uniform_groups));
    let enqueued = kernel.required_group_size.or(variant.group.filter(|_| kernel.uniform_groups));
    let along = |size: Option<[u32; 3]>, axis: u8| size.map(|size| u64::from(size[usize::from(axis)]));
    let largest = |axis| along(local.or(enqueued), axis).unwrap_or(GROUP_LIMIT);
    let exactly = |size: u64| size..size + 1;
    let sub_group = u64::from(prepared.sub_group_size);
    Some(match query {
        Query::LocalId(axis) => 0..largest(axis),
        Query::LocalSize(axis) => along(local, axis).map_or(1..largest(axis) + 1, exactly),
        Query::EnqueuedLocalSize(axis) => along(enqueued, axis).map_or(1..GROUP_LIMIT + 1, exactly),
        Query::Dimensions => 1..4,
        Query::SubGroupLocalId => 0..sub_group,
        Query::SubGroupId => 0..(largest(0) * largest(1) * largest(2)).min(GROUP_LIMIT).div_ceil(sub_group),
        Query::GlobalSize(0) if variant.columns.is_some() => exactly(variant.columns?.into()),
        Query::GroupCount(0) if variant.columns.is_some() && variant.regular && local.is_some() => {
            exactly(u64::from(variant.columns?) / along(local, 0)?)
        }
        _ if variant.large => return None,
        Query::GlobalId(_) | Query::GroupId(_) | Query::GlobalOffset(_) => 0..SMALL_LIMIT,
        Query::GlobalSize(_) | Query::GroupCount(_) => 1..SMALL_LIMIT + 1,
        Query::Printf | Query::Globals | Query::Checker => return None,
    })
}
