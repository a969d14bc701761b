//! Windows's registry for the whole machine, and its devices and packages. Linux has none of them.

use std::{io, path::PathBuf};

pub use crate::registry_value::Value;

/// The values of a key under HKEY_LOCAL_MACHINE, by name. A key that is missing has none.
pub fn values(_key: &str) -> Vec<(String, Value)> {
    Vec::new()
}

/// Makes the key if need be.
pub fn set_number(_key: &str, _name: &str, _number: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn remove_value(_key: &str, _name: &str) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The keys of the drivers of the present devices in the class with this GUID.
pub fn driver_keys(_class: u128) -> Vec<String> {
    Vec::new()
}

/// Where this user's package of that family lies.
pub fn package_folder(_family: &str) -> Option<PathBuf> {
    None
}
