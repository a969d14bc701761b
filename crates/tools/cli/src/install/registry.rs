//! The same on Windows, where the registry lists the drivers.

use std::{
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use weft_os::{library::system_folder, registry};
use weft_vendors::{SYSTEM_DIRECTORY, registry::VENDORS_KEY};

use crate::{
    installation::{self, COMPILER, DRIVER, LOADER},
    run::LOADER_NAMES,
    terminal::print_progress,
};

fn folder() -> Result<PathBuf> {
    Ok(Path::new(&env::var_os("ProgramFiles").context("the variable ProgramFiles is not set")?).join("Weft"))
}

fn system_loader() -> PathBuf {
    system_folder().join(LOADER_NAMES[0])
}

fn copy(name: &str, to: &Path) -> Result<()> {
    let source = installation::folder()?.join(name);
    let mut file = fs::File::open(&source).with_context(|| format!("{} is missing", source.display()))?;
    installation::write_whole(to, &mut file, 0o755).map_err(suggest_rights)
}

pub fn install() -> Result<()> {
    let folder = folder()?;
    [COMPILER, DRIVER].into_iter().try_for_each(|name| copy(name, &folder.join(name)))?;
    let driver = folder.join(DRIVER).display().to_string();
    let registered = registry::set_number(VENDORS_KEY, &driver, 0);
    registered.with_context(|| format!("{SYSTEM_DIRECTORY} cannot be written")).map_err(suggest_rights)?;
    print_progress(format_args!("Registered {driver} in {SYSTEM_DIRECTORY}"));
    // It comes with a GPU's driver, and without it no program looks into the registry.
    if !system_loader().exists() {
        copy(LOADER, &system_loader())?;
        print_progress(format_args!("Added {}, which this system lacked", system_loader().display()));
    }
    Ok(())
}

pub fn uninstall() -> Result<()> {
    let folder = folder()?;
    let driver = folder.join(DRIVER);
    let is_registered = weft_vendors::registry::listed(VENDORS_KEY).iter().any(|(library, _)| *library == driver);
    if is_registered {
        let removed = registry::remove_value(VENDORS_KEY, &driver.display().to_string());
        removed.with_context(|| format!("{SYSTEM_DIRECTORY} cannot be written")).map_err(suggest_rights)?;
        print_progress(format_args!("Removed {} from {SYSTEM_DIRECTORY}", driver.display()));
    }
    let is_wefts =
        |path: &PathBuf| fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, b"Weft ICD").is_some());
    let copies = [driver, folder.join(COMPILER)].into_iter().filter(|file| file.exists());
    let files: Vec<_> = copies.chain(Some(system_loader()).filter(is_wefts)).collect();
    if files.is_empty() && !is_registered {
        print_progress(format_args!("Weft is not installed."));
    }
    for file in files {
        fs::remove_file(&file)
            .with_context(|| format!("{} cannot be removed", file.display()))
            .map_err(suggest_rights)?;
        print_progress(format_args!("Removed {}", file.display()));
    }
    // It goes only if it is empty.
    _ = fs::remove_dir(folder);
    Ok(())
}

/// A file that a program has loaded is refused in the same words.
fn suggest_rights(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
        Some(ErrorKind::PermissionDenied) if weft_os::user::id() == 0 => {
            anyhow!("{error:#}. Close the programs that use OpenCL")
        }
        Some(ErrorKind::PermissionDenied) => {
            anyhow!("{error:#}. Run the terminal as administrator; `weft run` needs no installing")
        }
        _ => error,
    }
}
