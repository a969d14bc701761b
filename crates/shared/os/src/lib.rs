//! Every call of the operating system, beyond the portable part of the standard library.
//!
//! The folders `linux` and `windows` have the same modules, and no signature there names a type of one system. The
//! Linux side says what each function is for. tests/boundary.rs checks that no other crate goes round this one.

pub mod allocator;
pub mod float;
pub mod fork;
mod identity;
#[cfg(target_os = "linux")]
mod linux;
mod ownership;
mod registry_value;
mod stopwatch;
pub mod sync;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(windows)]
pub use windows::*;

/// For what users see differently: the names of files, where drivers are registered, and the shell.
pub const IS_WINDOWS: bool = cfg!(windows);

#[cfg(test)]
mod tests {
    use crate::numa::{current_core, nodes};

    #[test]
    fn a_bound_thread_runs_on_its_node() {
        let mut node = nodes().pop().unwrap();
        node.cores.drain(..node.cores.len() - 1);
        node.bind_this_thread();
        assert_eq!([current_core()], *node.cores);
    }
}
