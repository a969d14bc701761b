//! What tests ask of the system, on Linux and on Windows.

#[cfg(unix)]
mod linux;
#[cfg(windows)]
mod mathematics;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use linux::*;
#[cfg(windows)]
pub use windows::*;
