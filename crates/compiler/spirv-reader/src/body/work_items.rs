//! The built-in variables, which hold the results of OpenCL C's work-item functions.

use spirv::BuiltIn;

use super::Body;
use crate::{
    error::{Step, refuse},
    mangle::Argument,
    types::{Kind, Space, Type},
    value::Value,
};

enum Shape {
    /// A `size_t` for each dimension.
    Dimensions,
    Size,
    Uint,
    Mask,
}

impl Body<'_, '_> {
    /// A private variable with the built-in one's value. The optimiser removes it, and the calls that are not used.
    pub(super) fn built_in_variable(&mut self, built_in: BuiltIn, pointer: &Type) -> Step<Value> {
        let (name, shape) = match built_in {
            BuiltIn::GlobalInvocationId => ("get_global_id", Shape::Dimensions),
            BuiltIn::LocalInvocationId => ("get_local_id", Shape::Dimensions),
            BuiltIn::WorkgroupId => ("get_group_id", Shape::Dimensions),
            BuiltIn::GlobalSize => ("get_global_size", Shape::Dimensions),
            BuiltIn::WorkgroupSize => ("get_local_size", Shape::Dimensions),
            BuiltIn::EnqueuedWorkgroupSize => ("get_enqueued_local_size", Shape::Dimensions),
            BuiltIn::NumWorkgroups => ("get_num_groups", Shape::Dimensions),
            BuiltIn::GlobalOffset => ("get_global_offset", Shape::Dimensions),
            BuiltIn::GlobalLinearId => ("get_global_linear_id", Shape::Size),
            BuiltIn::LocalInvocationIndex => ("get_local_linear_id", Shape::Size),
            BuiltIn::WorkDim => ("get_work_dim", Shape::Uint),
            BuiltIn::SubgroupSize => ("get_sub_group_size", Shape::Uint),
            BuiltIn::SubgroupMaxSize => ("get_max_sub_group_size", Shape::Uint),
            BuiltIn::NumSubgroups => ("get_num_sub_groups", Shape::Uint),
            BuiltIn::NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", Shape::Uint),
            BuiltIn::SubgroupId => ("get_sub_group_id", Shape::Uint),
            BuiltIn::SubgroupLocalInvocationId => ("get_sub_group_local_id", Shape::Uint),
            BuiltIn::SubgroupEqMask => ("get_sub_group_eq_mask", Shape::Mask),
            BuiltIn::SubgroupGeMask => ("get_sub_group_ge_mask", Shape::Mask),
            BuiltIn::SubgroupGtMask => ("get_sub_group_gt_mask", Shape::Mask),
            BuiltIn::SubgroupLeMask => ("get_sub_group_le_mask", Shape::Mask),
            BuiltIn::SubgroupLtMask => ("get_sub_group_lt_mask", Shape::Mask),
            _ => refuse!("the built-in variable {built_in:?} is not supported"),
        };
        let value = match shape {
            Shape::Dimensions => {
                let query =
                    |dimension: u32| self.call(name, &Type::int(64), &[Argument::unsigned(Value::int(32, dimension))]);
                let sizes = (0..3).map(query).collect::<Step<_>>()?;
                self.construct(&Type::int(64).times(3), sizes)?
            }
            Shape::Size => self.call(name, &Type::int(64), &[])?,
            Shape::Uint => self.call(name, &Type::int(32), &[])?,
            Shape::Mask => self.call(name, &Type::int(32).times(4), &[])?,
        };
        let Kind::Pointer { pointee, .. } = *pointer.kind() else { refuse!("{pointer} is not a pointer") };
        let value = self.resize(value, &self.module.ty(pointee)?, false)?;
        Ok(Value { ty: Type::new(Kind::Pointer { space: Space::Private, pointee }), ..self.spill(&value)? })
    }
}
