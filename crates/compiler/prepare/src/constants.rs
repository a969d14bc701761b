//! Puts in what is known of the device, the build options and the launch.

use weft_abi::{SMALL_LIMIT, Variant, image::Descriptor};
use weft_ir::{Query, Space};
use weft_llvm::{Module, Opcode, Value, space};
use weft_optimizations::Optimization;
use weft_program::ArgumentKind;

use super::{Plan, Prepared, Primitive};

/// No device has larger work-groups.
const GROUP_LIMIT: u64 = 1 << 16;

fn replace_calls(function: Value, bits: u64) {
    for call in function.users().collect::<Vec<_>>() {
        call.replace_uses_with(call.type_of().constant(bits));
        call.erase();
    }
}

fn constants<'c>(prepared: &Prepared<'c>, variant: &Variant) -> Vec<(Value<'c>, ArgumentKind, u64)> {
    let known = variant.constants.iter().filter_map(|&(index, bits)| {
        let argument = prepared.description.arguments.get(index as usize)?;
        Some((prepared.kernel.parameters().nth(index as usize)?, argument.kind, bits))
    });
    known.collect()
}

/// Replaces the integers and samplers whose values are known.
pub fn fix_arguments(prepared: &Prepared, variant: &Variant) {
    for (parameter, kind, bits) in constants(prepared, variant) {
        let optimization = match kind {
            ArgumentKind::Sampler => Optimization::ConstantFormats,
            _ if parameter.type_of().bits().is_some() => Optimization::ConstantArguments,
            _ => continue,
        };
        if optimization.fires() {
            parameter.replace_uses_with(parameter.type_of().with_bits(bits.into()));
        }
    }
    for (argument, at) in prepared.description.arguments.iter().zip(0..) {
        // Nothing writes to either while a kernel runs, so their loads may leave loops.
        if matches!(argument.kind, ArgumentKind::Image(..) | ArgumentKind::Constant) {
            prepared.kernel.put_attribute(Some(at), "noalias", 0);
            prepared.kernel.put_attribute(Some(at), "readonly", 0);
        }
        if matches!(argument.kind, ArgumentKind::Image(..)) {
            prepared.kernel.put_attribute(Some(at), "dereferenceable", size_of::<Descriptor>() as u64);
            prepared.kernel.put_attribute(Some(at), "align", align_of::<Descriptor>() as u64);
        }
    }
}

/// Replaces the loads of each known image format.
pub fn fix_image_formats(prepared: &Prepared, variant: &Variant) {
    for (parameter, kind, bits) in constants(prepared, variant) {
        if matches!(kind, ArgumentKind::Image(..)) {
            let is_format = |address: &Value| {
                address.opcode() == Some(Opcode::LLVMGetElementPtr)
                    && prepared.module.constant_offset(*address) == Some(Descriptor::FORMAT_OFFSET as i64)
            };
            let users = parameter.users().filter(is_format).flat_map(Value::users);
            for load in users.filter(|user| user.opcode() == Some(Opcode::LLVMLoad)).collect::<Vec<_>>() {
                if load.type_of().bits() == Some(32) && Optimization::ConstantFormats.fires() {
                    load.replace_uses_with(load.type_of().constant(bits));
                }
            }
        }
    }
}

/// Replaces the primitives that are constants here, and gives the others their ranges.
pub fn fold_primitives(prepared: &Prepared, plan: Plan) {
    let options = prepared.description.options;
    for function in prepared.module.functions().filter(|function| function.is_declaration()) {
        match function.name().as_str() {
            "__weft_sub_group_size" => replace_calls(function, prepared.sub_group_size.into()),
            "__weft_has_fma" => replace_calls(function, plan.has_fma.into()),
            "__weft_relaxed_math" => replace_calls(function, options.relaxed_math.into()),
            "__weft_flush_denormals" => replace_calls(function, options.flush_denormals.into()),
            name => {
                let Some(Primitive::Query(query)) = Primitive::named(name) else { continue };
                match range(prepared, plan.variant, query) {
                    Some(range) if range.end - range.start == 1 && Optimization::ConstantGroups.fires() => {
                        replace_calls(function, range.start);
                    }
                    Some(range) if !options.opt_disable && Optimization::IdRanges.fires() => {
                        function.set_result_range(range);
                    }
                    _ => {}
                }
            }
        }
    }
}

fn range(prepared: &Prepared, variant: &Variant, query: Query) -> Option<std::ops::Range<u64>> {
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
        _ if variant.large => return None,
        Query::GlobalId(_) | Query::GroupId(_) | Query::GlobalOffset(_) => 0..SMALL_LIMIT,
        Query::GlobalSize(_) | Query::GroupCount(_) => 1..SMALL_LIMIT + 1,
        Query::Printf | Query::Globals => return None,
    })
}

/// Answers `to_global` and its like where the pointer's origin is in sight.
pub fn fold_space_tests(module: &Module) {
    for function in module.functions().filter(|function| function.is_declaration()) {
        let Some(Primitive::Is(asked)) = Primitive::named(&function.name()) else { continue };
        for call in function.users().collect::<Vec<_>>() {
            let pointer = call.operand(0);
            if pointer.opcode().or(pointer.expression()) != Some(Opcode::LLVMAddrSpaceCast) {
                continue;
            }
            let found = match pointer.operand(0).type_of().space() {
                Some(space::PRIVATE) => Space::Private,
                Some(space::LOCAL) => Space::Local,
                _ => Space::Global,
            };
            call.replace_uses_with(call.type_of().constant((found == asked).into()));
            call.erase();
        }
    }
}
