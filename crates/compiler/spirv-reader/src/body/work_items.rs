//! The built-in variables, which hold the results of OpenCL C's work-item functions.

use spirv::BuiltIn;

use super::Body;
use crate::{
    error::{Result, refuse},
    mangle::Argument,
    types::{Kind, Space, Type},
    value::Value,
};

enum Returns {
    /// A `size_t` for each dimension.
    Dimensions,
    Size,
    Uint,
    Mask,
}

impl Body<'_, '_> {
    /// A private variable with the built-in one's value. The optimiser removes it, and the calls that are not used.
    pub(super) fn built_in_variable(&mut self, built_in: BuiltIn, pointer: &Type) -> Result<Value> {
        let (name, returns) = match built_in {
            BuiltIn::GlobalInvocationId => ("get_global_id", Returns::Dimensions),
            BuiltIn::LocalInvocationId => ("get_local_id", Returns::Dimensions),
            BuiltIn::WorkgroupId => ("get_group_id", Returns::Dimensions),
            BuiltIn::GlobalSize => ("get_global_size", Returns::Dimensions),
            BuiltIn::WorkgroupSize => ("get_local_size", Returns::Dimensions),
            BuiltIn::EnqueuedWorkgroupSize => ("get_enqueued_local_size", Returns::Dimensions),
            BuiltIn::NumWorkgroups => ("get_num_groups", Returns::Dimensions),
            BuiltIn::GlobalOffset => ("get_global_offset", Returns::Dimensions),
            BuiltIn::GlobalLinearId => ("get_global_linear_id", Returns::Size),
            BuiltIn::LocalInvocationIndex => ("get_local_linear_id", Returns::Size),
            BuiltIn::WorkDim => ("get_work_dim", Returns::Uint),
            BuiltIn::SubgroupSize => ("get_sub_group_size", Returns::Uint),
            BuiltIn::SubgroupMaxSize => ("get_max_sub_group_size", Returns::Uint),
            BuiltIn::NumSubgroups => ("get_num_sub_groups", Returns::Uint),
            BuiltIn::NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", Returns::Uint),
            BuiltIn::SubgroupId => ("get_sub_group_id", Returns::Uint),
            BuiltIn::SubgroupLocalInvocationId => ("get_sub_group_local_id", Returns::Uint),
            BuiltIn::SubgroupEqMask => ("get_sub_group_eq_mask", Returns::Mask),
            BuiltIn::SubgroupGeMask => ("get_sub_group_ge_mask", Returns::Mask),
            BuiltIn::SubgroupGtMask => ("get_sub_group_gt_mask", Returns::Mask),
            BuiltIn::SubgroupLeMask => ("get_sub_group_le_mask", Returns::Mask),
            BuiltIn::SubgroupLtMask => ("get_sub_group_lt_mask", Returns::Mask),
            _ => refuse!("the built-in variable {built_in:?} is not supported"),
        };
        let value = match returns {
            Returns::Dimensions => {
                let query =
                    |dimension: u32| self.call(name, &Type::int(64), &[Argument::unsigned(Value::int(32, dimension))]);
                let sizes = (0..3).map(query).collect::<Result<_>>()?;
                self.construct(&Type::int(64).with_lanes(3), sizes)?
            }
            Returns::Size => self.call(name, &Type::int(64), &[])?,
            Returns::Uint => self.call(name, &Type::int(32), &[])?,
            Returns::Mask => self.call(name, &Type::int(32).with_lanes(4), &[])?,
        };
        let Kind::Pointer { pointee, .. } = *pointer.kind() else { refuse!("{pointer} is not a pointer") };
        let value = self.resize(value, &self.module.ty(pointee)?, false)?;
        Ok(Value { ty: Type::new(Kind::Pointer { space: Space::Private, pointee }), ..self.spill(&value)? })
    }
}
