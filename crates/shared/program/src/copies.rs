//! Files for gdb and perf to read: copies of sources, and of machine code.
//!
//! Each lies under its own name in a folder that its hash names. That folder is an entry of the cache, and is removed
//! like any other. Where the cache is turned off, it is in memory.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::cache::{Cache, Key};

/// The most that the copies take where the cache is turned off.
const VOLATILE_LIMIT: u64 = 64 << 20;

fn store() -> Option<Cache> {
    let volatile = || Some(Cache::new(weft_os::path::private_volatile_folder("weft").ok()?, VOLATILE_LIMIT));
    Cache::shared().cloned().or_else(volatile)
}

fn key(name: &str, contents: &[u8]) -> Key {
    blake3::Hasher::new_derive_key("Weft copy").update(name.as_bytes()).update(&[0]).update(contents).finalize()
}

/// Where this process's copies go.
pub fn root() -> Option<PathBuf> {
    store().map(|store| store.folder)
}

pub fn folder(root: &Path, name: &str, contents: &[u8]) -> PathBuf {
    root.join(key(name, contents).to_hex().as_str())
}

/// The name under which a copy lies. Windows allows no `<source>`.
pub fn file_name(name: &str) -> String {
    name.replace(|letter| weft_os::IS_WINDOWS && r#"<>:"|?*"#.contains(letter), "_")
}

/// Writes the copy, unless it is there, and returns its path.
pub fn keep(name: &str, contents: &[u8]) -> io::Result<PathBuf> {
    let store = store().ok_or_else(|| io::Error::other("there is no folder for it"))?;
    weft_os::signal::without_write_signals(|| store.store_named(&key(name, contents), &file_name(name), contents))
}
