//! Maps and unmaps. A mapping is always of the host's copy, so a device that uses that copy moves nothing.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_map_flags};
use weft_device::Place;

use crate::memory::Mapping;
use crate::region::Region;
use crate::storage::Location;
use crate::{CommandBuilder, Direction, Memory, Result, check, ensure, fail};

pub(super) fn check_map_flags(flags: cl_map_flags) -> Result<()> {
    let are_valid = flags == cl::CL_MAP_WRITE_INVALIDATE_REGION || flags & !(cl::CL_MAP_READ | cl::CL_MAP_WRITE) == 0;
    ensure!(are_valid, CL_INVALID_VALUE, "{flags:#x} are not valid map flags");
    Ok(())
}

impl CommandBuilder<'_> {
    pub fn map_buffer(&mut self, buffer: &Arc<Memory>, flags: cl_map_flags, offset: u64, size: u64) -> Result<u64> {
        let region = self.range(buffer, offset, size)?;
        ensure!(size != 0, CL_INVALID_VALUE, "a mapping cannot be empty");
        self.map(buffer, flags, region)
    }

    pub fn map_image(
        &mut self,
        memory: &Arc<Memory>,
        flags: cl_map_flags,
        origin: [u64; 3],
        extent: [u64; 3],
    ) -> Result<u64> {
        let region = self.image(memory)?.region(origin, extent)?;
        self.map(memory, flags, region)
    }

    fn map(&mut self, memory: &Arc<Memory>, flags: cl_map_flags, region: Region) -> Result<u64> {
        check_map_flags(flags)?;
        if flags & cl::CL_MAP_READ != 0 {
            memory.check_host_access(Direction::Read)?;
        }
        if flags & !cl::CL_MAP_READ != 0 {
            memory.check_host_access(Direction::Write)?;
            self.note_written(memory, &region);
        }
        let host = region.side(host_copy(memory)?);
        let was_clean = memory.storage.expose(&region.moved(memory.offset))?;
        if !self.has_own_copy(memory) {
            self.use_region(memory, &region, Direction::Read)?;
        } else if flags != cl::CL_MAP_WRITE_INVALIDATE_REGION {
            let source = self.use_region(memory, &region, Direction::Read)?;
            // SAFETY: the region lies in both copies of the object, which the command keeps.
            unsafe { self.transfer(source, host, region.extent) };
        } else if !was_clean {
            self.retain(memory.clone());
            // SAFETY: the region lies in the host's copy, which is kept, and which is not yet the application's to use.
            let clear_row = move |row: u64| unsafe { (row as *mut u8).write_bytes(0, region.extent[0] as usize) };
            self.job.cleanup.epilogue = Some(Box::new(move || host.rows(region.extent).for_each(clear_row)));
        }
        let address = host.start.address();
        memory.mappings.lock().push(Mapping { address, region, writes: flags != cl::CL_MAP_READ });
        if check::watches_host() {
            check::note_map(memory);
        }
        Ok(address)
    }

    pub fn unmap(&mut self, memory: &Arc<Memory>, address: u64) -> Result<()> {
        self.queue.context.check_owns(&**memory)?;
        let mut mappings = memory.mappings.lock();
        let Some(index) = mappings.iter().rposition(|mapping| mapping.address == address) else {
            fail!(CL_INVALID_VALUE, "{address:#x} is not a mapping of the memory object");
        };
        let Mapping { region, writes, .. } = mappings[index];
        if writes {
            let target = self.use_region(memory, &region, Direction::Write)?;
            if self.has_own_copy(memory) {
                let host = region.side(host_copy(memory)?);
                // SAFETY: the region lies in both copies of the object, which the command keeps.
                unsafe { self.transfer(host, target, region.extent) };
            }
        }
        mappings.remove(index);
        Ok(())
    }

    fn has_own_copy(&self, memory: &Memory) -> bool {
        memory.storage.location(self.queue.domain) != Location::Host
    }
}

fn host_copy(memory: &Memory) -> Result<Place> {
    Ok(memory.storage.place(Location::Host)?.offset(memory.offset))
}
