//! Paths as bytes, and the user's folders.

use std::{
    ffi::OsStr,
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::PathBuf,
};

/// The path that a file or a message spells with these bytes.
pub fn from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Where the user's programs keep what they can make again.
pub fn cache_home() -> Option<PathBuf> {
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

/// Where the user's programs keep what must stay.
pub fn data_home() -> Option<PathBuf> {
    absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")))
}

/// A folder of this user's alone, for a user with no home to write in. It lies in memory, and lasts until a reboot.
pub fn private_volatile_folder(name: &str) -> io::Result<PathBuf> {
    let folder = PathBuf::from(format!("/dev/shm/{name}-{}", super::user::id()));
    super::file::create_private_folder(&folder)?;
    // Anybody could have made it first.
    let metadata = folder.symlink_metadata()?;
    let is_private = metadata.is_dir() && super::file::is_own(&metadata) && metadata.mode() & 0o077 == 0;
    if is_private { Ok(folder) } else { Err(io::Error::other(format!("{} is open to another user", folder.display()))) }
}

fn absolute(variable: &str) -> Option<PathBuf> {
    super::process::variable(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
