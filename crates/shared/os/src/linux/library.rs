//! Shared libraries.

use std::{
    env,
    ffi::{CStr, OsStr, c_int, c_void},
    fs::{self, File},
    io::{self, BufRead, BufReader},
    mem::ManuallyDrop,
    path::{Path, PathBuf},
    process::Command,
};

pub use libloading::Error;
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};

use super::{
    memory::{MAPS, Region},
    path,
};

/// Has a program that is started by the command look for its libraries in this folder before the system's.
pub fn search_first(command: &mut Command, folder: &Path) -> io::Result<()> {
    let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let folders = [folder.into()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
    command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(io::Error::other)?);
    Ok(())
}

/// A library that stays loaded for good, since drivers start threads that outlive their objects.
pub struct Library(ManuallyDrop<unix::Library>);

impl Library {
    /// # Safety
    /// The library's initialisers run, so it must be trusted.
    pub unsafe fn open(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        // SAFETY: the caller trusts the library.
        let library = unsafe { unix::Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL) }?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// Fails if the library needs a function that nothing defines, which would else end the process at its first call.
    ///
    /// # Safety
    /// As for [`Self::open`].
    pub unsafe fn open_resolved(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        // SAFETY: the caller trusts the library.
        let library = unsafe { unix::Library::open(Some(name), RTLD_NOW | RTLD_LOCAL) }?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// Opens it as if the program had been linked with it: later libraries see its symbols.
    ///
    /// # Safety
    /// As for [`Self::open`].
    pub unsafe fn open_global(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        // SAFETY: the caller trusts the library.
        let library = unsafe { unix::Library::open(Some(name), RTLD_LAZY | RTLD_GLOBAL) }?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// # Safety
    /// `F` must be the type of a pointer to that function.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        // SAFETY: the caller knows the type, and the library is never unloaded.
        Ok(*unsafe { self.0.get::<F>(name.as_bytes()) }?)
    }
}

/// Where the system has its own libraries.
pub fn system_folder() -> PathBuf {
    "/usr/lib".into()
}

/// The library or the program that holds this code. Unlike `dladdr`'s, this path is absolute and free of links.
pub fn own_file() -> Option<PathBuf> {
    let address = own_file as *const () as u64;
    let maps = BufReader::new(File::open(MAPS).ok()?);
    maps.split(b'\n').map_while(Result::ok).find_map(|line| {
        let region = Region::parse(&line).filter(|region| region.addresses.contains(&address))?;
        region.file.map(path::from_bytes)
    })
}

/// The library or the program that an address lies in, as the dynamic linker names it, and the offset there.
pub fn holding(address: usize) -> Option<(PathBuf, usize)> {
    // SAFETY: zeros are a valid answer, any address may be asked about, and the name lasts while its library does.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address as *const c_void, &mut found) != 0 && !found.dli_fname.is_null();
        is_known
            .then(|| (path::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()), address - found.dli_fbase.addr()))
    }
}

/// The files of the libraries in this process.
pub fn loaded() -> Vec<PathBuf> {
    unsafe extern "C" fn add(library: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a library with a name.
        let name = unsafe { CStr::from_ptr((*library).dlpi_name) };
        // SAFETY: it passes on the list from below.
        let paths = unsafe { &mut *paths.cast::<Vec<PathBuf>>() };
        paths.extend(fs::canonicalize(path::from_bytes(name.to_bytes())));
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: the list outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}

/// Keeps the library that holds this address loaded for good.
pub fn pin(address: usize) {
    // SAFETY: `dladdr` fills in the record, with a name that lasts while the library does. Nothing new is loaded.
    unsafe {
        let mut holder = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut holder) != 0 {
            libc::dlopen(holder.dli_fname, RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}
