//! The GPUs, and whether their device nodes open.

use std::{
    fmt,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use weft_os::file::{Ownership, open_nonblocking};
use weft_probe::Properties;

use super::{Machine, Sysroot, sysroot::name_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
    Adreno,
    Mali,
    VideoCore,
}

impl fmt::Display for Vendor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
            Self::Intel => "Intel",
            Self::Adreno => "Adreno",
            Self::Mali => "Mali",
            Self::VideoCore => "VideoCore",
        })
    }
}

impl Vendor {
    fn of_id(id: u32) -> Option<Self> {
        match id {
            0x10de => Some(Self::Nvidia),
            0x1002 => Some(Self::Amd),
            0x8086 => Some(Self::Intel),
            0x5143 => Some(Self::Adreno),
            0x13b5 => Some(Self::Mali),
            0x14e4 => Some(Self::VideoCore),
            _ => None,
        }
    }

    /// The maker of a GPU that is part of a system on a chip.
    fn of_kernel_driver(driver: &str) -> Option<Self> {
        match driver {
            "msm" | "msm_dpu" | "msm_mdp" | "adreno" | "kgsl-3d" => Some(Self::Adreno),
            "panfrost" | "panthor" => Some(Self::Mali),
            "v3d" => Some(Self::VideoCore),
            _ => None,
        }
    }

    /// Whether an OpenCL device is one of this vendor's GPUs. Drivers for boards often give no PCI vendor.
    pub fn made(self, device: &Properties) -> bool {
        let names = format!("{} {}", device.name(), device.text("CL_DEVICE_VERSION"));
        let by_name = names.contains(&self.to_string()) || (self == Self::Adreno && names.starts_with("FD"));
        let by_id = Self::of_id(device.number("CL_DEVICE_VENDOR_ID") as u32) == Some(self);
        device.device_type() == "GPU" && (by_id || by_name)
    }
}

pub struct Gpu {
    pub vendor: Vendor,
    /// Its folder in sysfs and its device id, if it is on PCI.
    pub pci: Option<(PathBuf, u32)>,
    /// The kernel driver that is bound to it.
    pub driver: Option<String>,
}

impl Gpu {
    pub fn driven_by(&self, drivers: &[&str]) -> bool {
        self.driver.as_deref().is_some_and(|driver| drivers.contains(&driver))
    }

    pub fn id(&self) -> u32 {
        self.pci.as_ref().map_or(0, |(_, id)| *id)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} GPU", self.vendor)?;
        if let Some((folder, id)) = &self.pci {
            write!(out, " {id:04x} at {}", name_of(folder))?;
        }
        match &self.driver {
            Some(adapter) if weft_os::IS_WINDOWS => write!(out, ", {adapter}"),
            Some(driver) => write!(out, ", kernel driver {driver}"),
            None => write!(out, ", no kernel driver"),
        }
    }
}

pub struct Node {
    pub path: PathBuf,
    pub vendor: Vendor,
    pub ownership: Ownership,
    /// Why it does not open for reading and writing. Mode bits alone would miss ACLs, cgroups and SELinux.
    pub error: Option<io::Error>,
}

pub struct Hardware {
    pub gpus: Vec<Gpu>,
    pub nodes: Vec<Node>,
    pub is_jetson: bool,
    /// The version of NVIDIA's kernel module.
    pub nvidia_version: Option<String>,
}

const NODES: [(&str, Vendor); 9] = [
    ("/dev/nvidiactl", Vendor::Nvidia),
    ("/dev/nvidia-uvm", Vendor::Nvidia),
    ("/dev/nvmap", Vendor::Nvidia),
    ("/dev/nvhost-ctrl-gpu", Vendor::Nvidia),
    ("/dev/nvgpu/igpu0/ctrl", Vendor::Nvidia),
    ("/dev/kfd", Vendor::Amd),
    ("/dev/mali0", Vendor::Mali),
    ("/dev/kgsl-3d0", Vendor::Adreno),
    ("/dev/dma_heap/system", Vendor::Adreno),
];

impl Hardware {
    /// Windows's display adapters. Each has its name in place of a kernel driver's.
    pub fn of_adapters() -> Self {
        let gpu = |adapter: weft_vendors::registry::Adapter| {
            let by_id = u32::from_str_radix(&adapter.vendor, 16).ok().and_then(Vendor::of_id);
            let vendor = by_id.or((adapter.vendor == "QCOM").then_some(Vendor::Adreno))?;
            Some(Gpu { vendor, pci: None, driver: Some(adapter.name) })
        };
        let gpus = weft_vendors::registry::adapters().into_iter().filter_map(gpu).collect();
        Self { gpus, nodes: Vec::new(), is_jetson: false, nvidia_version: None }
    }

    pub fn read(sysroot: &Sysroot, machine: &Machine) -> Self {
        let is_jetson = sysroot.exists("/etc/nv_tegra_release") || machine.compatible.contains("nvidia,tegra");
        let mut gpus: Vec<_> =
            sysroot.glob("/sys/bus/pci/devices/*").into_iter().filter_map(|at| pci_gpu(sysroot, at)).collect();
        let mut nodes: Vec<_> = NODES.iter().map(|&(path, vendor)| (sysroot.path(path), vendor)).collect();
        let mut on_chip = vec![
            (is_jetson, Vendor::Nvidia, Some("nvgpu".to_string())),
            (machine.is_wsl && sysroot.exists("/usr/lib/wsl/lib/libcuda.so.1"), Vendor::Nvidia, Some("dxg".into())),
            (sysroot.exists("/dev/kgsl-3d0"), Vendor::Adreno, Some("kgsl".into())),
            (sysroot.exists("/dev/mali0"), Vendor::Mali, Some("mali".into())),
        ];
        for folder in sysroot.glob("/sys/class/drm/renderD*") {
            let driver = sysroot.link_name(folder.join("device/driver"));
            let chip = driver.as_deref().and_then(Vendor::of_kernel_driver);
            // NVIDIA's own driver computes through other nodes.
            let card = sysroot.hex(folder.join("device/vendor")).and_then(Vendor::of_id);
            let card = card.filter(|_| driver.as_deref() != Some("nvidia"));
            // From JetPack 6 on, CUDA opens the chip's render node too.
            let vendor = chip.or(card).or(is_jetson.then_some(Vendor::Nvidia));
            nodes.extend(vendor.map(|vendor| (sysroot.path("/dev/dri").join(name_of(&folder)), vendor)));
            on_chip.extend(chip.map(|vendor| (true, vendor, driver)));
        }
        on_chip.push((machine.compatible.contains("qcom,"), Vendor::Adreno, None));
        for (is_present, vendor, driver) in on_chip {
            if is_present && gpus.iter().all(|gpu| gpu.vendor != vendor) {
                gpus.push(Gpu { vendor, pci: None, driver });
            }
        }
        nodes.retain(|(_, vendor)| gpus.iter().any(|gpu| gpu.vendor == *vendor));
        let is_version = |word: &&str| word.contains('.') && word.chars().all(|c| c.is_ascii_digit() || c == '.');
        Self {
            nodes: nodes.into_iter().filter_map(|(path, vendor)| open(&path, vendor)).collect(),
            nvidia_version: sysroot
                .text("/proc/driver/nvidia/version")
                .split_whitespace()
                .find(is_version)
                .map(String::from),
            gpus,
            is_jetson,
        }
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.path.ends_with(name))
    }
}

// PCI base classes.
const DISPLAY_CONTROLLER: u32 = 0x03;
const ACCELERATOR: u32 = 0x12;

/// A display controller or a processing accelerator. One that is passed through to a virtual machine is not ours.
fn pci_gpu(sysroot: &Sysroot, folder: PathBuf) -> Option<Gpu> {
    let vendor = Vendor::of_id(sysroot.hex(folder.join("vendor"))?)?;
    // The top byte is the base class.
    let class = sysroot.hex(folder.join("class"))? >> 16;
    let driver = sysroot.link_name(folder.join("driver"));
    // Intel's accelerators are NPUs, which have no OpenCL.
    let computes = class == DISPLAY_CONTROLLER || (class == ACCELERATOR && vendor != Vendor::Intel);
    let id = sysroot.hex(folder.join("device"))?;
    (computes && driver.as_deref() != Some("vfio-pci")).then_some(Gpu { vendor, pci: Some((folder, id)), driver })
}

fn open(path: &Path, vendor: Vendor) -> Option<Node> {
    let ownership = Ownership::of(&path.metadata().ok()?);
    let error = open_nonblocking(File::options().read(true).write(true), path).err();
    Some(Node { path: path.into(), vendor, ownership, error })
}
