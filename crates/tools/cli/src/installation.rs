//! Where the rest of this copy of Weft is.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
pub use weft_program::{COMPILER, DRIVER};

pub const LOADER: &str = if weft_os::IS_WINDOWS { "weft_loader.dll" } else { "libweft_loader.so" };

/// `cargo install` keeps only this executable, so in such a build it carries the other files. build.rs writes
/// `BUNDLE`: a name for this build, and each file's name and bytes.
mod bundle {
    include!(concat!(env!("OUT_DIR"), "/bundle.rs"));
}

fn own_folder() -> Result<PathBuf> {
    Ok(weft_os::process::executable().context("this program's own path is unknown")?.with_file_name(""))
}

/// Whether this program has a driver to offer.
pub fn is_complete() -> bool {
    bundle::BUNDLE.is_some() || own_folder().is_ok_and(|folder| folder.join(DRIVER).is_file())
}

/// The folder of the driver, the compiler and the loader: this program's own, unless it carries them.
pub fn folder() -> Result<PathBuf> {
    let Some((build, files)) = bundle::BUNDLE else { return own_folder() };
    let data = weft_os::path::data_home();
    let folder = data.context("neither XDG_DATA_HOME nor HOME names a folder for the driver")?.join("weft").join(build);
    for (name, mut bytes) in files.into_iter().filter(|(name, _)| !folder.join(name).exists()) {
        write_whole(&folder.join(name), &mut bytes, 0o755)?;
    }
    Ok(folder)
}

pub fn driver() -> Result<PathBuf> {
    let path = folder()?.join(DRIVER);
    ensure!(path.is_file(), "the driver {} is missing: it belongs beside this program", path.display());
    Ok(path)
}

/// Replaces a file in one step, so that no process sees half of it and one that has it mapped keeps the old one.
pub fn write_whole(path: &Path, contents: &mut impl std::io::Read, mode: u32) -> Result<()> {
    let folder = path.parent().context("a file is in a folder")?;
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        std::io::copy(contents, file.as_file_mut())?;
        weft_os::file::set_mode(file.as_file(), mode)?;
        file.into_temp_path().persist(path).map_err(|error| error.error)
    };
    weft_os::signal::without_write_signals(write).with_context(|| format!("{} cannot be written", path.display()))
}
