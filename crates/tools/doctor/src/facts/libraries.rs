//! Where shared libraries are, on the dynamic linker's path and off it.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::{
    Loader, Program, Sysroot,
    sysroot::{list, name_of},
};

/// Where vendors put libraries without telling the dynamic linker.
const OFF_PATH: [&str; 9] = [
    "/opt/rocm*/lib",
    "/opt/rocm*/opencl/lib",
    "/opt/amdgpu-pro/lib/*",
    "/opt/intel/oneapi/*/latest/lib",
    "/usr/local/lib",
    "/usr/local/lib/*",
    "/usr/local/nvidia/lib64",
    "/usr/lib/*/intel-opencl",
    "/usr/lib/*/mali",
];

pub struct Libraries {
    /// In the dynamic linker's order.
    on_path: Vec<PathBuf>,
    off_path: Vec<PathBuf>,
}

impl Libraries {
    pub fn read(sysroot: &Sysroot, program: Option<&Program>) -> Self {
        let mut on_path = program.map(|program| program.run_paths.clone()).unwrap_or_default();
        if weft_os::IS_WINDOWS {
            on_path.push(weft_os::library::system_folder());
            on_path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
            return Self { on_path, off_path: Vec::new() };
        }
        if sysroot.is_live() {
            on_path.extend(env::split_paths(&env::var_os("LD_LIBRARY_PATH").unwrap_or_default()));
        }
        for file in sysroot.glob("/etc/ld.so.conf.d/*.conf").into_iter().chain([sysroot.path("/etc/ld.so.conf")]) {
            on_path.extend(
                sysroot
                    .text(file)
                    .lines()
                    .map(str::trim)
                    .filter(|line| line.starts_with('/'))
                    .map(|line| sysroot.path(line)),
            );
        }
        let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        on_path.extend([multiarch.as_str(), "/usr/lib64", "/usr/lib"].map(|folder| sysroot.path(folder)));
        on_path.retain(|folder| folder.is_dir() && !folder.to_string_lossy().contains("i386"));
        Self { on_path, off_path: OFF_PATH.iter().flat_map(|pattern| sysroot.glob(pattern)).collect() }
    }

    /// Every file of this name on the path, first to last.
    pub fn all(&self, name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
        self.on_path.iter().map(move |folder| folder.join(&name)).filter(|path| path.exists())
    }

    pub fn find(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.all(name).next()
    }

    /// A library whose name starts so, on the path or off it.
    pub fn anywhere(&self, start: &str) -> Option<PathBuf> {
        let mut files = self.on_path.iter().chain(&self.off_path).flat_map(|folder| list(folder));
        files.find(|path| name_of(path).starts_with(start) && path.is_file())
    }

    /// What a probe must open to get the library that `loader` would get for `name`.
    pub fn resolve(&self, sysroot: &Sysroot, name: &Path, loader: Option<&Loader>) -> PathBuf {
        let origin = loader.and_then(|loader| loader.path.parent());
        let found = match (name.strip_prefix("$ORIGIN"), origin) {
            (Ok(rest), Some(origin)) => Some(origin.join(rest)),
            _ if name.is_absolute() => Some(sysroot.path(name)),
            // A loader that comes with an environment looks beside itself first.
            (_, Some(origin)) if loader.is_some_and(Loader::is_private) => Some(origin.join(name)),
            _ if sysroot.is_live() => None,
            _ => self.find(name),
        };
        found.filter(|path| path.exists()).unwrap_or_else(|| name.into())
    }
}

pub fn contains(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
