//! Kernels: the code for each part of a launch, and the ranges that the device is asked to run.
//!
//! Code is tuned from the first launch on. A device that is worth a plug-in is seldom given only a moment's work.

use std::sync::{Arc, OnceLock};

use weft_abi::cpu::{self, Geometry, Range};
use weft_abi::{Effort, Variant};
use weft_device::{
    Code, Error, ErrorKind, Grid, HostMemory, Kernel, KernelLimits, Launch, Program, Result, Specialization,
};
use weft_program::CpuTarget;
use weft_tiering::{Cache, GroupChoice, Source};

use crate::{calls::Calls, description::Description, header};

/// For a kernel that requires none. The compiler assumes the same.
pub const SUB_GROUP_SIZE: u32 = 32;
/// The most variants that a kernel keeps loaded.
const KEPT: usize = 32;
/// The most work-items in a tile, along x and y.
const MAX_TILE: [u64; 2] = [256, 16];
/// Where tiles would be narrower, quick code does better: it fills its lanes, and masks the end of a row.
const NARROWEST_TILE: u32 = 16;
/// Code without groups that takes any box.
const ANY_BOX: Geometry = Geometry::Items { tile: [1; 2], whole_tiles: false };

pub struct PluginProgram {
    pub device: Arc<Description>,
    pub program: weft_program::Program,
}

impl Program for PluginProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(PluginKernel {
            device: self.device.clone(),
            source: Source::new(&self.program, description),
            ignores_groups: OnceLock::new(),
            variants: Cache::default(),
        }))
    }
}

struct PluginKernel {
    device: Arc<Description>,
    source: Arc<Source>,
    ignores_groups: OnceLock<bool>,
    variants: Cache<Loaded, KEPT>,
}

/// One variant on the device, or a built-in kernel.
struct Loaded {
    device: Arc<Description>,
    variant: Variant,
    handle: u64,
    geometry: Geometry,
    stack_size: u64,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: each launch that uses the code holds it. A built-in kernel's device has nothing to unload.
        unsafe { self.device.calls.unload(self.handle) }
    }
}

/// A box of work-items whose groups have one size.
#[derive(Clone, Copy)]
struct Part {
    items: Range,
    group: [u32; 3],
}

impl Part {
    fn whole(grid: &Grid) -> Self {
        Self { items: Range { start: [0; 3], end: grid.global }, group: grid.group }
    }

    /// The whole groups, and each edge and corner where groups are smaller.
    fn all(grid: &Grid) -> impl Iterator<Item = Self> {
        grid.dispatches([u32::MAX; 3]).map(|runs| {
            let start = [0, 1, 2].map(|axis| runs[axis].first * u64::from(grid.group[axis]));
            let end = [0, 1, 2].map(|axis| start[axis] + u64::from(runs[axis].count) * u64::from(runs[axis].size));
            Self { items: Range { start, end }, group: runs.map(|run| run.size) }
        })
    }

    /// The largest tile that it is made of.
    fn tile(&self) -> [u32; 2] {
        [0, 1].map(|axis| 1 << (self.items.start[axis] | self.items.end[axis] | MAX_TILE[axis]).trailing_zeros())
    }

    fn suits(&self, geometry: Geometry) -> bool {
        let Geometry::Items { tile: [width, height], whole_tiles: true } = geometry else { return true };
        let [most_width, most_height] = self.tile();
        width <= most_width && height <= most_height
    }
}

/// What [`Kernel::prepare`] settles.
struct Plan {
    source: Arc<Source>,
    parts: Vec<(Part, Arc<Loaded>)>,
}

impl Kernel for PluginKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let capabilities = &self.device.capabilities;
        let description = &self.source.description;
        let sub_group_size = description.sub_group_size(SUB_GROUP_SIZE);
        Ok(KernelLimits {
            max_group_size: capabilities.max_group_size,
            preferred_group_multiple: capabilities.preferred_group_multiple,
            private_size: description.private_size,
            sub_group_size: if capabilities.sub_group_sizes.is_empty() { 0 } else { sub_group_size },
        })
    }

    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        let capabilities = &self.device.capabilities;
        let choice = GroupChoice {
            max_size: capabilities.max_group_size,
            max_extent: capabilities.max_group_extent,
            fewest_groups: capabilities.compute_units.into(),
            prefers_tiles: false,
        };
        choice.choose(global)
    }

    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<Code> {
        let parts = match &self.device.target {
            Some(target) => self.compile(target, grid, specialization)?,
            None => vec![(Part::whole(grid), self.built_in()?)],
        };
        Ok(Arc::new(Plan { source: self.source.clone(), parts }))
    }
}

impl PluginKernel {
    fn built_in(&self) -> Result<Arc<Loaded>> {
        let kernels = &self.device.capabilities.built_in_kernels;
        let index = kernels.iter().position(|kernel| kernel.name == self.source.description.name);
        let handle = index.ok_or_else(|| self.source.failure("the device has no such built-in kernel"))? as u64;
        let device = self.device.clone();
        Ok(Arc::new(Loaded { device, variant: Variant::default(), handle, geometry: ANY_BOX, stack_size: 0 }))
    }

    fn compile(&self, target: &CpuTarget, grid: &Grid, facts: &Specialization) -> Result<Vec<(Part, Arc<Loaded>)>> {
        let ignores_groups = self.ignores_groups(target)?;
        let parts = if ignores_groups { vec![Part::whole(grid)] } else { Part::all(grid).collect() };
        let with_code = |part: Part| {
            let quick = Variant {
                group: (!ignores_groups).then_some(part.group),
                large: facts.large,
                constants: facts.constants.to_vec(),
                ..Variant::default()
            };
            let tuned = Variant {
                effort: Effort::Tuned,
                regular: grid.offset == [0; 3] && grid.is_uniform(),
                separate_buffers: facts.disjoint,
                tile_limit: part.tile(),
                ..quick.clone()
            };
            let is_ragged = ignores_groups && part.tile()[0] < NARROWEST_TILE;
            let code = self.load(target, if is_ragged { &quick } else { &tuned })?;
            Ok((part, if part.suits(code.geometry) { code } else { self.load(target, &quick)? }))
        };
        parts.into_iter().map(with_code).collect()
    }

    /// Whether one variant serves every size of group. Only the compiler can tell, by making the plainest.
    fn ignores_groups(&self, target: &CpuTarget) -> Result<bool> {
        if let Some(&known) = self.ignores_groups.get() {
            return Ok(known);
        }
        let description = &self.source.description;
        let uses = description.uses;
        let answer = !(uses.barriers || uses.sub_groups || description.required_group_size.is_some())
            && matches!(self.source.generate(target, &Variant::default())?.code.geometry, Geometry::Items { .. });
        Ok(*self.ignores_groups.get_or_init(|| answer))
    }

    fn load(&self, target: &CpuTarget, variant: &Variant) -> Result<Arc<Loaded>> {
        let make = || {
            let image = self.source.generate(target, variant)?.code;
            Ok(Loaded {
                handle: self.device.calls.load(&self.source.description.name, &image)?,
                device: self.device.clone(),
                variant: variant.clone(),
                geometry: image.geometry,
                stack_size: image.stack_size,
            })
        };
        self.variants.find_or_make(|loaded| loaded.variant == *variant, make)
    }
}

/// # Safety
/// As for [`weft_device::Stream::submit`].
pub unsafe fn launch(calls: &Calls, launch: &Launch) -> Result<()> {
    let foreign = || Error::new(ErrorKind::Resources, "the launch was prepared for another device");
    let plan: &Plan = launch.code.downcast_ref().ok_or_else(foreign)?;
    let grid = &launch.grid;
    let arguments = HostMemory::new(launch.arguments.len() as u64)?;
    // SAFETY: the memory is new, and that long.
    unsafe { arguments.as_ptr().copy_from(launch.arguments.as_ptr(), launch.arguments.len()) };
    let enqueued = grid.group.map(u64::from);
    for (part, code) in &plan.parts {
        let group = part.group.map(u64::from);
        let facts = cpu::Launch {
            dimensions: grid.dimensions.into(),
            global_offset: grid.offset,
            global_size: grid.global,
            local_size: group,
            enqueued_local_size: enqueued,
            group_count: grid.group_count(),
            printf: launch.printf,
            globals: launch.globals,
            ..cpu::Launch::default()
        };
        let (range, step) = match code.geometry {
            Geometry::Items { tile: [width, height], .. } => (part.items, [width.into(), height.into(), 1]),
            Geometry::Groups { .. } => {
                let in_groups = |items: [u64; 3]| [0, 1, 2].map(|axis| items[axis].div_ceil(enqueued[axis]));
                (Range { start: in_groups(part.items.start), end: in_groups(part.items.end) }, [1; 3])
            }
        };
        let too_large = || Error::new(ErrorKind::Resources, "a group's private memory passes 2^64 bytes");
        let run = header::Run {
            code: code.handle,
            arguments: arguments.as_ptr(),
            arguments_size: launch.arguments.len() as u64,
            launch: header::Launch { facts, ..header::Launch::default() },
            range,
            step,
            scratch_size: code.geometry.scratch_size(group).ok_or_else(too_large)?,
            local_size: launch.local_size,
            stack_size: code.stack_size,
        };
        // SAFETY: the code was made for this part, and the caller vouches for what the kernel reaches.
        unsafe { calls.run(&plan.source.description.name, &run) }?;
    }
    Ok(())
}
