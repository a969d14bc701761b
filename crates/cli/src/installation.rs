//! Where the rest of this copy of Weft is.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// The driver, which lies beside this program.
pub fn driver() -> Result<PathBuf> {
    let path = std::env::current_exe().context("this program's own path is unknown")?.with_file_name("libweft.so");
    ensure!(path.is_file(), "the driver {} is missing: it belongs beside this program", path.display());
    Ok(path)
}
pub const DRIVER: &str = "libweft.so";
