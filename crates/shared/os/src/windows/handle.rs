//! What the system's calls take and give: handles, flags of success, and wide text.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::windows::{
        ffi::{OsStrExt, OsStringExt},
        io::{FromRawHandle, OwnedHandle},
    },
    path::PathBuf,
    time::Duration,
};

use windows_sys::{
    Win32::{
        Foundation::{HANDLE, INVALID_HANDLE_VALUE},
        System::Threading::INFINITE,
    },
    core::BOOL,
};

pub fn check(is_done: BOOL) -> io::Result<()> {
    if is_done == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// The handle is what the last call returned, and is the caller's to close.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub fn milliseconds(limit: Option<Duration>) -> u32 {
    limit.map_or(INFINITE, |limit| limit.as_micros().div_ceil(1000).min((INFINITE - 1).into()) as u32)
}

/// With its terminator.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The path that a call writes to a buffer of the given capacity. It returns the length, or 0.
pub fn written_path(write: impl FnOnce(*mut u16, u32) -> u32) -> Option<PathBuf> {
    const LONGEST: usize = 32 << 10;
    let mut units = vec![0; LONGEST];
    let length = write(units.as_mut_ptr(), LONGEST as u32) as usize;
    (1..LONGEST).contains(&length).then(|| OsString::from_wide(&units[..length]).into())
}
