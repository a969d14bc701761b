//! The commands that mend faults, for each distribution. On Windows they are for PowerShell.

use std::{ffi::OsStr, path::Path};

use weft_os::IS_WINDOWS;

use crate::{
    facts::{Distribution, Facts},
    finding::Finding,
};

#[derive(Clone, Copy)]
pub enum Package {
    Loader,
    LoaderLink,
    NvidiaDriver,
    NvidiaOpenCl,
    NvidiaModprobe,
    NvidiaCompiler,
    Rocm,
    Rusticl,
    IntelGpu,
    IntelCompiler,
    Pocl,
    CLibraryFiles,
    VulkanLoader,
    VulkanAmd,
    VulkanIntel,
    VulkanAdreno,
    VulkanMali,
    VulkanVideoCore,
    VulkanWsl,
}

impl Package {
    /// Its name on Debian, Ubuntu, Fedora and Arch. NNN stands for the branch of NVIDIA's driver.
    fn names(self) -> [&'static str; 4] {
        let in_mesa = |arch| ["mesa-vulkan-drivers", "mesa-vulkan-drivers", "mesa-vulkan-drivers", arch];
        match self {
            Self::Loader => ["ocl-icd-libopencl1", "ocl-icd-libopencl1", "ocl-icd", "ocl-icd"],
            Self::LoaderLink => ["ocl-icd-opencl-dev", "ocl-icd-opencl-dev", "ocl-icd-devel", "ocl-icd"],
            Self::NvidiaDriver => ["nvidia-driver", "nvidia-driver-NNN", "akmod-nvidia", "nvidia-open"],
            Self::NvidiaOpenCl => {
                ["nvidia-opencl-icd", "libnvidia-compute-NNN", "xorg-x11-drv-nvidia-cuda", "opencl-nvidia"]
            }
            Self::NvidiaModprobe => ["nvidia-modprobe", "nvidia-modprobe", "xorg-x11-drv-nvidia-cuda", "nvidia-utils"],
            Self::NvidiaCompiler => {
                ["libnvidia-nvvm4", "libnvidia-compute-NNN", "xorg-x11-drv-nvidia-cuda-libs", "nvidia-utils"]
            }
            Self::Rocm => ["rocm-opencl-icd", "rocm-opencl-icd", "rocm-opencl", "rocm-opencl-runtime"],
            Self::Rusticl => ["mesa-opencl-icd", "mesa-opencl-icd", "mesa-libOpenCL", "opencl-mesa"],
            Self::IntelGpu => {
                ["intel-opencl-icd", "intel-opencl-icd", "intel-compute-runtime", "intel-compute-runtime"]
            }
            Self::IntelCompiler => ["intel-opencl-icd", "intel-opencl-icd", "intel-igc", "intel-graphics-compiler"],
            Self::Pocl => ["pocl-opencl-icd", "pocl-opencl-icd", "pocl", "pocl"],
            Self::CLibraryFiles => ["binutils libc6-dev", "binutils libc6-dev", "binutils glibc-devel", "binutils"],
            Self::VulkanLoader => ["libvulkan1", "libvulkan1", "vulkan-loader", "vulkan-icd-loader"],
            Self::VulkanAmd => in_mesa("vulkan-radeon"),
            Self::VulkanIntel => in_mesa("vulkan-intel"),
            Self::VulkanAdreno => in_mesa("vulkan-freedreno"),
            Self::VulkanMali => in_mesa("vulkan-panfrost"),
            Self::VulkanVideoCore => in_mesa("vulkan-broadcom"),
            Self::VulkanWsl => in_mesa("vulkan-dzn"),
        }
    }
}

/// A word for the shell, whatever it holds.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    if IS_WINDOWS {
        // PowerShell takes each of these for a single quote.
        let doubled = |text: String, mark| text.replace(mark, &format!("{mark}{mark}"));
        return format!("'{}'", "'‘’‚‛".chars().fold(word.into_owned(), doubled));
    }
    shlex::try_quote(&word).map(String::from).unwrap_or_default()
}

pub fn unset(variable: &str) -> String {
    if IS_WINDOWS { format!("Remove-Item Env:{variable}") } else { format!("unset {variable}") }
}

impl Facts {
    /// `command` as root.
    pub fn sudo(&self, command: impl std::fmt::Display) -> String {
        match self.machine.user.id {
            0 => command.to_string(),
            _ if IS_WINDOWS => format!("{command}  # as administrator"),
            _ => format!("sudo {command}"),
        }
    }

    pub fn set_in_registry(&self, key: &str, library: &Path, number: u32) -> String {
        self.sudo(format!(r"reg add HKLM\{key} /v {} /t REG_DWORD /d {number} /f", quote(library)))
    }

    pub fn remove_from_registry(&self, key: &str, library: &Path) -> String {
        self.sudo(format!(r"reg delete HKLM\{key} /v {} /f", quote(library)))
    }

    /// `command` with the rights that changing `file` takes.
    pub fn with_rights_for(&self, file: &Path, command: impl std::fmt::Display) -> String {
        let owner = file.ancestors().find_map(|path| path.symlink_metadata().ok());
        let is_own = owner.is_some_and(|owner| weft_os::file::Ownership::of(&owner).user == self.machine.user.id);
        if is_own { command.to_string() } else { self.sudo(command) }
    }

    pub fn write_line(&self, file: &Path, line: impl AsRef<OsStr>) -> String {
        let write =
            format!("printf '%s\\n' {} | {}", quote(line), self.with_rights_for(file, format!("tee {}", quote(file))));
        match file.parent().filter(|folder| !folder.exists()) {
            Some(folder) => {
                format!("{} && {write}", self.with_rights_for(folder, format!("mkdir -p {}", quote(folder))))
            }
            None => write,
        }
    }

    /// Registers `library` where this loader looks.
    pub fn register(&self, name: &str, library: impl AsRef<OsStr>) -> String {
        self.write_line(&self.default_directory().join(format!("{name}.icd")), library)
    }

    /// Takes a registration out of use, in a way that can be undone.
    pub fn disable(&self, file: &Path) -> String {
        self.with_rights_for(file, format!("mv {} {}", quote(file), quote(file.with_extension("icd.off"))))
    }

    /// Registers this copy of Weft, where the program's loader will see it.
    pub fn install_weft(&self) -> String {
        let weft = weft_os::process::executable().map_or("weft".into(), quote);
        match self.program.as_ref().and_then(|program| program.environment.as_ref()) {
            Some(prefix) => format!("{weft} install --prefix {}", quote(prefix)),
            None if IS_WINDOWS => self.sudo(format!("& {weft} install")),
            None => self.sudo(format!("{weft} install")),
        }
    }

    /// Finds the package that has a missing library, and installs it where one command can.
    pub fn install_library(&self, name: &str) -> Option<String> {
        let known = [("libtinfo.so.5", "libtinfo5"), ("libtbb.so.12", "libtbb12"), ("libnuma.so.1", "libnuma1")];
        let debian = known.iter().find(|(library, _)| *library == name).map(|(_, package)| package);
        Some(match (self.machine.distribution?, debian) {
            (Distribution::Debian | Distribution::Ubuntu, Some(package)) => self.sudo(format!("apt install {package}")),
            (Distribution::Debian | Distribution::Ubuntu, None) => format!("apt-file search {}", quote(name)),
            (Distribution::Fedora, _) => self.sudo(format!("dnf install {}", quote(format!("{name}()(64bit)")))),
            (Distribution::Arch, _) => format!("pacman -F {}", quote(name)),
        })
    }
}

impl Finding {
    /// Installs the package, or its newest version.
    pub fn install(&mut self, facts: &Facts, package: Package) -> &mut Self {
        let [debian, ubuntu, fedora, arch] = package.names();
        let branch = facts.hardware.nvidia_version.as_ref().and_then(|version| version.split('.').next());
        let command = match (facts.machine.distribution, branch) {
            (Some(Distribution::Debian), _) => format!("apt install {debian}"),
            (Some(Distribution::Ubuntu), None) if ubuntu.contains("NNN") => "ubuntu-drivers install".into(),
            (Some(Distribution::Ubuntu), branch) => {
                format!("apt install {}", ubuntu.replace("NNN", branch.unwrap_or("")))
            }
            (Some(Distribution::Fedora), _) => format!("dnf install {fedora}"),
            (Some(Distribution::Arch), _) => format!("pacman -S {arch}"),
            (None, _) if IS_WINDOWS => return self,
            (None, _) => return self.advice(format!("Install what Debian calls {debian}, and Fedora {fedora}.")),
        };
        self.command(facts.sudo(command))
    }
}
