//! Reads, writes, copies, fills and migrations of buffers.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_mem_migration_flags};
use weft_device::{Command, Fill, Side};

use crate::builder::host_place;
use crate::limits::PATTERN_SIZE;
use crate::region::Region;
use crate::residency::Access;
use crate::{CommandBuilder, Memory, Result, ensure, error};

/// What a command does to a memory object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// One side of a rectangular command. A pitch of 0 leaves no gap.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    pub origin: [u64; 3],
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Rectangle {
    fn region(self, extent: [u64; 3]) -> Result<Region> {
        ensure!(!extent.contains(&0), CL_INVALID_VALUE, "the region {extent:?} is empty");
        let row_pitch = if self.row_pitch == 0 { extent[0] } else { self.row_pitch };
        ensure!(row_pitch >= extent[0], CL_INVALID_VALUE, "the row pitch {row_pitch} is under the width {}", extent[0]);
        let slice = row_pitch.saturating_mul(extent[1]);
        let slice_pitch = if self.slice_pitch == 0 { slice } else { self.slice_pitch };
        ensure!(
            slice_pitch >= slice && slice_pitch.is_multiple_of(row_pitch),
            CL_INVALID_VALUE,
            "the slice pitch {slice_pitch} is under {slice}, or no multiple of the row pitch {row_pitch}"
        );
        let region = Region::at(self.origin, extent, row_pitch, slice_pitch);
        region.ok_or_else(|| error!(CL_INVALID_VALUE, "the region {extent:?} at {:?} is out of bounds", self.origin))
    }
}

pub(super) fn check_pattern(pattern: &[u8], offset: u64, size: u64) -> Result<()> {
    let length = pattern.len() as u64;
    let is_valid = length.is_power_of_two() && length <= PATTERN_SIZE;
    ensure!(is_valid, CL_INVALID_VALUE, "the pattern's size {length} is not a power of two up to {PATTERN_SIZE}");
    let is_whole = offset.is_multiple_of(length) && size.is_multiple_of(length);
    ensure!(is_whole, CL_INVALID_VALUE, "{size} bytes at {offset} are not whole patterns of {length} bytes");
    Ok(())
}

pub(super) fn check_migration_flags(flags: cl_mem_migration_flags) -> Result<()> {
    let known = cl::CL_MIGRATE_MEM_OBJECT_HOST | cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} are not migration flags");
    Ok(())
}

impl CommandBuilder<'_> {
    pub(super) fn range(&self, buffer: &Memory, offset: u64, size: u64) -> Result<Region> {
        self.queue.context.check_owns(buffer)?;
        buffer.check_buffer()?;
        buffer.range(offset, size)
    }

    fn rectangle(&self, buffer: &Memory, rectangle: Rectangle, extent: [u64; 3]) -> Result<Region> {
        let region = rectangle.region(extent)?;
        self.range(buffer, region.offset, region.bytes().end - region.offset)?;
        Ok(region)
    }

    /// # Safety
    /// Unless `host` is null, the command must be free to use `size` bytes there until it ends.
    pub unsafe fn transfer_buffer(
        &mut self,
        direction: Direction,
        buffer: &Arc<Memory>,
        offset: u64,
        size: u64,
        host: u64,
    ) -> Result<()> {
        let region = self.range(buffer, offset, size)?;
        let host = Side::linear(host_place(host)?, size);
        // SAFETY: the caller vouches for as many bytes as the region has.
        unsafe { self.transfer_region(direction, buffer, &region, host) }
    }

    /// # Safety
    /// Unless `host` is null, the command must be free to use the box that `on_host` places there until it ends.
    pub unsafe fn transfer_rectangle(
        &mut self,
        direction: Direction,
        buffer: &Arc<Memory>,
        in_buffer: Rectangle,
        host: u64,
        on_host: Rectangle,
        extent: [u64; 3],
    ) -> Result<()> {
        let region = self.rectangle(buffer, in_buffer, extent)?;
        let host_region = on_host.region(extent)?;
        let host = host_region.side(host_place(host)?);
        // SAFETY: the caller vouches for that box, which has the region's extent.
        unsafe { self.transfer_region(direction, buffer, &region, host) }
    }

    pub fn copy_buffer(
        &mut self,
        source: &Arc<Memory>,
        source_offset: u64,
        target: &Arc<Memory>,
        target_offset: u64,
        size: u64,
    ) -> Result<()> {
        let from = self.range(source, source_offset, size)?;
        let to = self.range(target, target_offset, size)?;
        self.copy(source, from, target, to)
    }

    pub fn copy_rectangle(
        &mut self,
        source: &Arc<Memory>,
        in_source: Rectangle,
        target: &Arc<Memory>,
        in_target: Rectangle,
        extent: [u64; 3],
    ) -> Result<()> {
        let from = self.rectangle(source, in_source, extent)?;
        let to = self.rectangle(target, in_target, extent)?;
        let pitches_agree = from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch;
        let is_allowed = pitches_agree || !Arc::ptr_eq(source, target);
        ensure!(is_allowed, CL_INVALID_VALUE, "a copy within one buffer cannot change both pitches");
        self.copy(source, from, target, to)
    }

    pub fn fill_buffer(&mut self, buffer: &Arc<Memory>, pattern: &[u8], offset: u64, size: u64) -> Result<()> {
        let region = self.range(buffer, offset, size)?;
        check_pattern(pattern, offset, size)?;
        let target = self.use_region(buffer, &region, Direction::Write)?;
        // SAFETY: the command keeps the buffer.
        unsafe { self.fill(target, region.extent, pattern) };
        Ok(())
    }

    /// # Safety
    /// The command must be free to write the box until it ends.
    pub(super) unsafe fn fill(&mut self, target: Side, extent: [u64; 3], pattern: &[u8]) {
        if !extent.contains(&0) {
            self.job.steps.push(Command::Fill(Fill::new(target, extent, pattern)));
        }
    }

    /// A migration to the host moves nothing: contents go there when they are mapped or read.
    pub fn migrate(&mut self, objects: &[Arc<Memory>], flags: cl_mem_migration_flags) -> Result<()> {
        objects.iter().try_for_each(|object| self.queue.context.check_owns(&**object))?;
        check_migration_flags(flags)?;
        if flags & cl::CL_MIGRATE_MEM_OBJECT_HOST == 0 {
            let access = if flags == 0 { Access::Read } else { Access::Discard };
            for object in objects {
                self.use_object(object.clone(), access)?;
            }
        }
        Ok(())
    }
}
