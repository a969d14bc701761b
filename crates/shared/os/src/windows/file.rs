//! Files and folders, where systems differ. A file takes its rights from its folder, so there are no modes.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::windows::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
    time::SystemTime,
};

use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, FILE_WRITE_ATTRIBUTES};

pub use crate::ownership::Ownership;

/// No opening waits here.
pub fn open_nonblocking(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

pub fn fingerprint(file: &Metadata) -> [i64; 5] {
    [file.len() as i64, file.creation_time() as i64, file.last_write_time() as i64, 0, 0]
}

pub fn touch(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    options.access_mode(FILE_WRITE_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    options.open(path)?.set_modified(SystemTime::now())
}

impl Ownership {
    pub fn of(_: &Metadata) -> Self {
        Self { user: super::user::id(), group: 0, mode: 0o700 }
    }
}

/// The user's own folders are closed to others.
pub fn is_own(_: &Metadata) -> bool {
    true
}

pub fn is_executable(file: &Metadata) -> bool {
    file.is_file()
}

pub fn set_mode(_: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn make_new_files_public() {}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn may_create_in(folder: &Path) -> bool {
    tempfile::tempfile_in(folder).is_ok()
}

/// A copy that is up to date is left alone, since a running program may have it loaded.
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    let bytes = fs::read(target)?;
    let is_current = || fs::read(link).is_ok_and(|old| old == bytes);
    if is_current() {
        return Ok(());
    }
    let copy = tempfile::NamedTempFile::new_in(link.with_file_name(""))?.into_temp_path();
    fs::write(&copy, &bytes)?;
    copy.persist(link).or_else(|failure| if is_current() { Ok(()) } else { Err(failure.error) })
}
