//! DLLs.

use std::{
    env,
    ffi::OsStr,
    io,
    mem::ManuallyDrop,
    path::{Path, PathBuf},
    process::Command,
    ptr::null_mut,
};

use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};
use windows_sys::Win32::{
    Foundation::HMODULE,
    System::{
        LibraryLoader::*, ProcessStatus::K32EnumProcessModules, SystemInformation::GetSystemDirectoryW,
        Threading::GetCurrentProcess,
    },
};

use super::handle::{check, wide, written_path};

pub type Error = io::Error;

/// Loaders free their drivers, but threads, exit handlers and the application's objects outlive that. This is all that
/// runs when the library is loaded.
#[used]
#[unsafe(link_section = ".CRT$XCU")]
static STAY_LOADED: extern "C" fn() = {
    extern "C" fn pin_own_library() {
        pin(pin_own_library as *const () as usize);
    }
    pin_own_library
};

/// The folder is this process's too from now on, since only by inheritance does it come before the system's.
pub fn search_first(command: &mut Command, folder: &Path) -> io::Result<()> {
    // SAFETY: the text has its terminator.
    check(unsafe { SetDllDirectoryW(wide(folder).as_ptr()) })?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = [folder.into()].into_iter().chain(env::split_paths(&inherited));
    command.env("PATH", env::join_paths(folders).map_err(io::Error::other)?);
    Ok(())
}

pub struct Library(ManuallyDrop<windows::Library>);

/// libloading's own text names only the call that failed.
fn explain(subject: &OsStr, error: &libloading::Error) -> Error {
    let cause = std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    io::Error::other(format!("{}: {cause}", subject.display()))
}

impl Library {
    /// One that is named by its path finds the libraries that it needs beside itself.
    ///
    /// # Safety
    /// The library's initialisers run, so it must be trusted.
    pub unsafe fn open(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        let name = Path::new(name.as_ref());
        let (path, flags) = match name.components().count() {
            1 => (name.into(), 0),
            _ => (std::path::absolute(name)?, LOAD_WITH_ALTERED_SEARCH_PATH),
        };
        // SAFETY: the caller trusts the library.
        let library = unsafe { windows::Library::load_with_flags(path, flags) };
        Ok(Self(ManuallyDrop::new(library.map_err(|error| explain(name.as_ref(), &error))?)))
    }

    /// # Safety
    /// As for [`Self::open`], which does the same here.
    pub unsafe fn open_resolved(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(name) }
    }

    /// # Safety
    /// As for [`Self::open`], which does the same here.
    pub unsafe fn open_global(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(name) }
    }

    /// # Safety
    /// `F` must be the type of a pointer to that function.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        // SAFETY: the caller knows the type, and the library is never unloaded.
        Ok(*unsafe { self.0.get::<F>(name.as_bytes()) }.map_err(|error| explain(name.as_ref(), &error))?)
    }
}

pub fn system_folder() -> PathBuf {
    // SAFETY: the buffer has that capacity.
    written_path(|units, capacity| unsafe { GetSystemDirectoryW(units, capacity) }).unwrap_or_default()
}

fn module_at(address: usize, flags: u32) -> Option<HMODULE> {
    let mut module = null_mut();
    let flags = flags | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: any address may be asked about.
    check(unsafe { GetModuleHandleExW(flags, address as *const u16, &mut module) }).ok().map(|()| module)
}

fn file_of(module: HMODULE) -> Option<PathBuf> {
    // SAFETY: the buffer has that capacity, and a module that has gone only makes the call fail.
    written_path(|units, capacity| unsafe { GetModuleFileNameW(module, units, capacity) })
}

pub fn own_file() -> Option<PathBuf> {
    holding(own_file as *const () as usize).map(|(file, _)| file)
}

pub fn holding(address: usize) -> Option<(PathBuf, usize)> {
    let module = module_at(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT)?;
    Some((file_of(module)?, address - module.addr()))
}

pub fn loaded() -> Vec<PathBuf> {
    const MOST: usize = 4096;
    let mut modules = vec![null_mut(); MOST];
    let mut used = 0;
    // SAFETY: the list has that size.
    unsafe {
        K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), size_of_val(&*modules) as u32, &mut used)
    };
    modules.into_iter().take(used as usize / size_of::<HMODULE>()).filter_map(file_of).collect()
}

pub fn pin(address: usize) {
    module_at(address, GET_MODULE_HANDLE_EX_FLAG_PIN);
}
