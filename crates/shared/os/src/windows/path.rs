//! Paths as bytes, and the user's folders.

use std::{env, fs, io, path::PathBuf};

use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar};

/// Bytes that are not UTF-8 are in the system's code page, in which C programs get their paths.
pub fn from_bytes(bytes: &[u8]) -> PathBuf {
    let in_code_page = || {
        // SAFETY: both buffers have those sizes.
        super::handle::written_path(|units, capacity| unsafe {
            MultiByteToWideChar(CP_ACP, 0, bytes.as_ptr(), bytes.len() as i32, units, capacity as i32) as u32
        })
    };
    str::from_utf8(bytes).map(PathBuf::from).ok().or_else(in_code_page).unwrap_or_default()
}

pub fn cache_home() -> Option<PathBuf> {
    absolute("XDG_CACHE_HOME").or_else(|| absolute("LOCALAPPDATA"))
}

pub fn data_home() -> Option<PathBuf> {
    absolute("XDG_DATA_HOME").or_else(|| Some(absolute("LOCALAPPDATA")?.join("Programs")))
}

/// Each user has a temporary folder of their own.
pub fn private_volatile_folder(name: &str) -> io::Result<PathBuf> {
    let folder = env::temp_dir().join(name);
    fs::create_dir_all(&folder).map(|()| folder)
}

fn absolute(variable: &str) -> Option<PathBuf> {
    super::process::variable(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
