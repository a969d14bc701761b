//! Reads, writes, copies, fills and migrations of buffers.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_mem_migration_flags};
use weft_device::{Command, Fill, Side};

use crate::region::Region;
use crate::residency::Access;
use crate::work::host_place;
use crate::{Memory, Result, Work, ensure, error};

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
    let is_valid = length.is_power_of_two() && length <= 128;
    ensure!(is_valid, CL_INVALID_VALUE, "the pattern's size {length} is not a power of two up to 128");
    let is_whole = offset.is_multiple_of(length) && size.is_multiple_of(length);
    ensure!(is_whole, CL_INVALID_VALUE, "{size} bytes at {offset} are not whole patterns of {length} bytes");
    Ok(())
}

pub(super) fn check_migration_flags(flags: cl_mem_migration_flags) -> Result<()> {
    let known = cl::CL_MIGRATE_MEM_OBJECT_HOST | cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} are not migration flags");
    Ok(())
}

impl Work<'_> {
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

    pub fn read_buffer(&mut self, buffer: &Arc<Memory>, offset: u64, size: u64, host: u64) -> Result<()> {
        self.download(buffer, &self.range(buffer, offset, size)?, Side::linear(host_place(host)?, size))
    }

    pub fn write_buffer(&mut self, buffer: &Arc<Memory>, offset: u64, size: u64, host: u64) -> Result<()> {
        self.upload(buffer, &self.range(buffer, offset, size)?, Side::linear(host_place(host)?, size))
    }

    pub fn copy_buffer(&mut self, source: (&Arc<Memory>, u64), target: (&Arc<Memory>, u64), size: u64) -> Result<()> {
        let (from, to) = (self.range(source.0, source.1, size)?, self.range(target.0, target.1, size)?);
        self.copy((source.0, from), (target.0, to))
    }

    /// Reads or writes, as `writes` says.
    pub fn transfer_rectangle(
        &mut self,
        (buffer, inside): (&Arc<Memory>, Rectangle),
        (host, outside): (u64, Rectangle),
        extent: [u64; 3],
        writes: bool,
    ) -> Result<()> {
        let region = self.rectangle(buffer, inside, extent)?;
        let host = outside.region(extent)?.side(host_place(host)?);
        if writes { self.upload(buffer, &region, host) } else { self.download(buffer, &region, host) }
    }

    pub fn copy_rectangle(
        &mut self,
        source: (&Arc<Memory>, Rectangle),
        target: (&Arc<Memory>, Rectangle),
        extent: [u64; 3],
    ) -> Result<()> {
        let (from, to) = (self.rectangle(source.0, source.1, extent)?, self.rectangle(target.0, target.1, extent)?);
        let pitches_agree = from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch;
        let is_allowed = pitches_agree || !Arc::ptr_eq(source.0, target.0);
        ensure!(is_allowed, CL_INVALID_VALUE, "a copy within one buffer cannot change both pitches");
        self.copy((source.0, from), (target.0, to))
    }

    pub fn fill_buffer(&mut self, buffer: &Arc<Memory>, pattern: &[u8], offset: u64, size: u64) -> Result<()> {
        let region = self.range(buffer, offset, size)?;
        check_pattern(pattern, offset, size)?;
        let target = self.side(buffer, &region, true)?;
        self.fill(target, region.extent, pattern);
        Ok(())
    }

    pub(super) fn fill(&mut self, target: Side, extent: [u64; 3], pattern: &[u8]) {
        if !extent.contains(&0) {
            self.job.commands.push(Command::Fill(Fill::new(target, extent, pattern)));
        }
    }

    /// A migration to the host moves nothing: contents go there when they are mapped or read.
    pub fn migrate(&mut self, objects: &[Arc<Memory>], flags: cl_mem_migration_flags) -> Result<()> {
        objects.iter().try_for_each(|object| self.queue.context.check_owns(&**object))?;
        check_migration_flags(flags)?;
        if flags & cl::CL_MIGRATE_MEM_OBJECT_HOST == 0 {
            let access = if flags == 0 { Access::Read } else { Access::Overwrite };
            for object in objects {
                self.touch(object.clone(), 0..object.size, access)?;
            }
        }
        Ok(())
    }
}
