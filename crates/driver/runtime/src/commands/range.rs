//! The range of a launch, and its checks against the kernel and the device.

use weft_device::Grid;

use crate::kernel::Instance;
use crate::{Device, Result, ensure};

/// A launch's sizes as the application gave them. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

impl NdRange {
    #[inline]
    pub(super) fn grid(&self, instance: &Instance, device: &Device) -> Result<Grid> {
        let Self { dimensions, offset, global, local } = *self;
        let items = global.iter().try_fold(1u64, |items, &size| items.checked_mul(size));
        ensure!(items.is_some(), CL_INVALID_GLOBAL_WORK_SIZE, "the global size {global:?} has over 2^64 work-items");
        let ends_fit = (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some());
        ensure!(ends_fit, CL_INVALID_GLOBAL_OFFSET, "the offset {offset:?} and the size {global:?} pass 2^64");

        let description = instance.description();
        let required = description.required_group_size.map(|size| size.map(u64::from));
        let Some(group) = local.or(required) else {
            let group = instance.code.choose_group(global.map(|size| size.max(1)));
            return Ok(Grid { dimensions, offset, global, group });
        };
        if let Some(required) = required {
            ensure!(
                group == required,
                CL_INVALID_WORK_GROUP_SIZE,
                "the kernel requires groups of {required:?}, not {group:?}"
            );
        }
        let extent = device.capabilities().max_group_extent;
        let fits = (0..3).all(|axis| group[axis] <= extent[axis].into());
        ensure!(fits, CL_INVALID_WORK_ITEM_SIZE, "the group size {group:?} passes the device's limits of {extent:?}");
        let limit = instance.code.limits()?.max_group_size;
        let fits = (1..=limit.into()).contains(&group.iter().product::<u64>()) || global.contains(&0);
        ensure!(fits, CL_INVALID_WORK_GROUP_SIZE, "a group of {group:?} does not have from 1 to {limit} work-items");
        let grid = Grid { dimensions, offset, global, group: group.map(|size| size.max(1) as u32) };
        ensure!(
            !description.uniform_groups || global.contains(&0) || grid.is_uniform(),
            CL_INVALID_WORK_GROUP_SIZE,
            "the group size {group:?} does not divide the global size {global:?}, which needs -cl-std=CL2.0 or later"
        );
        Ok(grid)
    }
}
