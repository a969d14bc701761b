//! Files and folders, where systems differ.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::{
        fd::OwnedFd,
        unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    },
    path::Path,
    time::SystemTime,
};

use rustix::fs::{Access, Mode};

pub use crate::ownership::Ownership;

/// Opens a file, and does not wait if it turns out to be a pipe or a device.
pub fn open_nonblocking(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(libc::O_NONBLOCK).open(path)
}

/// Numbers that change whenever the file does, or another takes its place.
pub fn fingerprint(file: &Metadata) -> [i64; 5] {
    [file.ino() as i64, file.len() as i64, file.mtime(), file.ctime(), file.ctime_nsec()]
}

/// Makes now the time at which a file or a folder was last changed.
pub fn touch(path: &Path) -> io::Result<()> {
    open_nonblocking(File::options().read(true), path)?.set_modified(SystemTime::now())
}

impl Ownership {
    pub fn of(file: &Metadata) -> Self {
        Self { user: file.uid(), group: file.gid(), mode: file.mode() }
    }
}

pub fn is_own(file: &Metadata) -> bool {
    file.uid() == super::user::id()
}

pub fn is_executable(file: &Metadata) -> bool {
    file.is_file() && file.mode() & 0o111 != 0
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Lets every user read the files and folders that this process makes from now on.
pub fn make_new_files_public() {
    rustix::process::umask(Mode::WGRP | Mode::WOTH);
}

/// Makes a folder, and those above it, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn may_create_in(folder: &Path) -> bool {
    rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

/// Gives a file a second name. Windows lets few users make links, so there it is a copy.
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Moves a descriptor clear of 0, 1 and 2, which the application may have closed and yet write to.
pub(super) fn above_standard_streams(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    descriptor.try_clone()
}
