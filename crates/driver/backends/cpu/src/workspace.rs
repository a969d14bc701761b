//! The memory that one thread needs to run a kernel: a stack, scratch memory for barriers, and local memory.

use std::{io, ptr};

use weft_abi::cpu::ALIGNMENT;
use weft_device::{Error, ErrorKind, Result};

use weft_os::memory::{Mapping, page_size};

/// A kernel that needs no more stack than this runs on its thread's own, where debuggers and collectors expect it.
const SHALLOW: u64 = weft_os::code::OWN_STACK_LIMIT;
/// Room under a kernel's frames for the application's signal handlers.
const SIGNAL_ROOM: u64 = 256 << 10;
/// Needs above this are checked when a launch is enqueued, and their memory is returned after use.
pub const LARGE: u64 = 32 << 20;

/// Sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub stack: u64,
    pub scratch: u64,
    pub local: u64,
}

impl Needs {
    pub fn total(self) -> u64 {
        self.stack.saturating_add(self.scratch).saturating_add(self.local)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Places {
    /// Null for the thread's own stack.
    pub stack_top: *mut u8,
    pub scratch: *mut u8,
    pub local: *mut u8,
}

/// One mapping, kept from launch to launch: a guard page, the stack, the scratch memory and the local memory.
#[derive(Debug, Default)]
pub struct Workspace {
    pages: Option<Mapping>,
    /// The offset of the end of the stack, which is the start of the rest.
    middle: u64,
    stack_size: u64,
    data_size: u64,
}

impl Workspace {
    pub fn provide(&mut self, needs: Needs) -> Result<Places> {
        let refused = |error: io::Error| {
            let reason = format!("the system refused {} bytes for a kernel's private memory: {error}", needs.total());
            Error::new(ErrorKind::Resources, reason)
        };
        if needs.total() > isize::MAX as u64 / 2 {
            return Err(refused(io::ErrorKind::OutOfMemory.into()));
        }
        let stack_size = if needs.stack > SHALLOW { needs.stack + SIGNAL_ROOM } else { 0 };
        let local_offset = needs.scratch.next_multiple_of(ALIGNMENT as u64);
        let data_size = local_offset + needs.local;
        if stack_size > self.stack_size || data_size > self.data_size {
            self.grow(stack_size, data_size).map_err(refused)?;
        }
        let start = self.pages.as_ref().map_or(ptr::null_mut(), Mapping::start);
        let middle = start.wrapping_add(self.middle as usize);
        Ok(Places {
            stack_top: if stack_size > 0 { middle } else { ptr::null_mut() },
            scratch: middle,
            local: middle.wrapping_add(local_offset as usize),
        })
    }

    #[cold]
    fn grow(&mut self, stack_size: u64, data_size: u64) -> io::Result<()> {
        let page = page_size() as u64;
        let stack_size = stack_size.max(self.stack_size).next_multiple_of(page);
        // Untouched pages cost nothing, and a floor saves most later growth.
        let data_size = data_size.max(self.data_size).max(1 << 20).next_multiple_of(page);
        *self = Self::default();
        let mut pages = Mapping::new((page + stack_size + data_size) as usize)?;
        pages.guard()?;
        *self = Self { pages: Some(pages), middle: page + stack_size, stack_size, data_size };
        Ok(())
    }

    /// Returns the memory to the system if there is much of it.
    pub fn trim(&mut self) {
        if self.stack_size + self.data_size > LARGE {
            *self = Self::default();
        }
    }
}
