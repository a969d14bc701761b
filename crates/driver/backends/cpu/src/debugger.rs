//! Tells a debugger of machine code, through gdb's JIT interface, which LLDB reads too.
//!
//! The debugger keeps a breakpoint in one function, and reads a list of ELF files when it is hit. Without a debugger,
//! that costs a call. gdb looks for the two symbols in each library, so another JIT in the process has its own list:
//! the driver is linked to use only its own, and loaders keep it out of the global scope.

use std::{arch::asm, ptr::NonNull};

use weft_os::{fork::PerProcess, sync::Mutex};

type Link = Option<NonNull<Entry>>;

#[repr(C)]
struct Entry {
    next: Link,
    previous: Link,
    file: *const u8,
    size: u64,
}

#[repr(u32)]
enum Action {
    None,
    Register,
    Unregister,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    subject: Link,
    first: Link,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor = Descriptor { version: 1, action: Action::None, subject: None, first: None };

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn notify_debugger() {
    // SAFETY: it does nothing, but the optimiser must take it to read the descriptor.
    unsafe { asm!("/* {} */", in(reg) &raw const DESCRIPTOR, options(nostack, preserves_flags)) };
}

/// Changes the list under its lock, and tells the debugger.
fn announce(action: Action, entry: NonNull<Entry>, change: impl FnOnce(&mut Link)) {
    static LOCK: PerProcess<Mutex<()>> = PerProcess::new();
    let _held = LOCK.get_or_init(Mutex::default).lock();
    let descriptor = &raw mut DESCRIPTOR;
    // SAFETY: only this function touches the descriptor, under the lock.
    unsafe {
        change(&mut (*descriptor).first);
        (*descriptor).subject = Some(entry);
        (*descriptor).action = action;
        notify_debugger();
        (*descriptor).action = Action::None;
    }
}

/// An ELF file that the debugger knows until this is dropped.
#[derive(Debug)]
pub struct Registration(NonNull<Entry>);

// SAFETY: the entry is touched only under the list's lock.
unsafe impl Send for Registration {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Registration {}

impl Registration {
    /// Only the debugger reads the file, which should outlive the registration.
    pub fn new(file: *const u8, size: usize) -> Self {
        let mut entry =
            NonNull::from(Box::leak(Box::new(Entry { next: None, previous: None, file, size: size as u64 })));
        // SAFETY: an entry lives while it is in the list, whose lock is held.
        announce(Action::Register, entry, |first| unsafe {
            entry.as_mut().next = *first;
            if let Some(mut next) = first.replace(entry) {
                next.as_mut().previous = Some(entry);
            }
        });
        Self(entry)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: an entry lives while it is in the list, whose lock is held.
        announce(Action::Unregister, self.0, |first| unsafe {
            let &Entry { next, previous, .. } = self.0.as_ref();
            *previous.map_or(first, |mut previous| &mut previous.as_mut().next) = next;
            if let Some(mut next) = next {
                next.as_mut().previous = previous;
            }
        });
        // SAFETY: it came from a box, and has left the list.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
