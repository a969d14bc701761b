//! The doctor on file trees of machines that are not here, with mock drivers under the vendors' names.

use std::os::unix::fs::chown;

use crate::scene::{NOBODY, Report, Scene};

const NVIDIA: &str = "-DGPU_VENDOR=0x10de";
const AMD: &str = "-DGPU_VENDOR=0x1002";
const NO_PLATFORM: &str = "-DHAS_PLATFORM=0";
/// The text by which the doctor knows a current ocl-icd.
const LOADER: &str = "OCL Icd free software\0OPENCL_1.0\0clCreateBufferWithProperties\0";

struct Machine(Scene);

impl std::ops::Deref for Machine {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.0
    }
}

impl Machine {
    /// A loader, a working driver for the CPU, and a display adapter that computes nothing.
    fn running(system: &str) -> Self {
        let machine = Self(Scene::new());
        machine.file("etc/os-release", format!("NAME=\"Some Linux\"\nID=derived\nID_LIKE=\"{system}\"\n"));
        machine.file("etc/passwd", format!("ada:x:{NOBODY}:{NOBODY}::/:/bin/sh\n"));
        machine.file("etc/group", "video:x:44:\nrender:x:109:\n").file("usr/lib/libOpenCL.so.1", LOADER);
        machine.card("0000:00:01.0", "1a03:2000", "ast").runtime("libcpu.so", &[]);
        machine
    }

    fn card(&self, address: &str, id: &str, driver: &str) -> &Self {
        let (at, (vendor, device)) = (format!("sys/bus/pci/devices/{address}"), id.split_once(':').unwrap());
        self.file(&format!("{at}/class"), "0x030000\n").file(&format!("{at}/vendor"), format!("0x{vendor}\n"));
        self.file(&format!("{at}/device"), format!("0x{device}\n"));
        self.link(&format!("{at}/driver"), format!("../../../bus/pci/drivers/{driver}"));
        self
    }

    /// A card with a render node.
    fn graphics(&self, id: &str, driver: &str) -> &Self {
        self.card("0000:03:00.0", id, driver).node("dri/renderD128", 0o666);
        self.link("sys/class/drm/renderD128/device", "../../../bus/pci/devices/0000:03:00.0");
        self
    }

    fn node(&self, name: &str, mode: u32) -> &Self {
        self.file(&format!("dev/{name}"), "").mode(&format!("dev/{name}"), mode);
        self
    }

    fn guarded_node(&self, name: &str, group: u32) -> &Self {
        chown(self.node(name, 0o660).path(&format!("dev/{name}")), None, Some(group)).unwrap();
        self
    }

    fn runtime(&self, library: &str, flags: &[&str]) -> &Self {
        self.mock(&format!("usr/lib/{library}"), flags);
        self.file(&format!("etc/OpenCL/vendors/{}.icd", &library[3..6]), format!("{library}\n"));
        self
    }

    fn nvidia_card(&self) -> &Self {
        let version = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.120  Fri Sep 13 10:10:01 UTC 2024\n";
        self.card("0000:01:00.0", "10de:2684", "nvidia").file("proc/driver/nvidia/version", version);
        self.node("nvidiactl", 0o666)
    }

    fn board(&self, model: &str, compatible: &str) -> &Self {
        self.file("proc/device-tree/model", format!("{model}\0")).file("proc/device-tree/compatible", compatible);
        self
    }

    /// The command has a driver to offer, which is not registered.
    fn beside_weft(&self) -> &Self {
        self.file("libweft.so", "").file("weft-compiler", "");
        self
    }

    /// The commands are those for a user who is not root.
    fn examine(&self) -> Report {
        Report::of(self.weft_as_user(&["doctor", "--json", "--root", &self.text("")]).env_remove("OCL_ICD_VENDORS"))
    }

    #[track_caller]
    fn assert_advice(&self, ids: &[&str], command: &str) {
        let commands = self.examine().assert_faults(ids);
        assert!(commands.contains(command), "{commands}");
    }
}

#[test]
fn sound_machines_raise_no_alarm() {
    Machine::running("debian").examine().assert_sound();
    let workstation = Machine::running("ubuntu");
    workstation.nvidia_card().node("nvidia-uvm", 0o666).runtime("libnvidia-opencl.so.1", &[NVIDIA]);
    workstation.graphics("1002:744c", "amdgpu").runtime("libamdocl64.so", &[AMD]);
    workstation.runtime("libRusticlOpenCL.so.1", &["-DHAS_DEVICE=0"]).card("0000:09:00.0", "8086:56a0", "vfio-pci");
    workstation.examine().assert_sound();
}

#[test]
fn a_bare_machine_needs_a_loader_and_a_driver() {
    let machine = Machine(Scene::new());
    machine.file("etc/os-release", "ID=fedora\n");
    machine.assert_advice(&["no-loader", "no-driver"], "sudo dnf install ocl-icd");
}

#[test]
fn a_loader_older_than_the_platform_shadows_a_newer_one() {
    let machine = Machine::running("debian");
    machine.file("etc/ld.so.conf.d/cuda.conf", "/usr/local/cuda/lib64\n");
    machine.file("usr/local/cuda/lib64/libOpenCL.so.1", "Khronos\0clLinkProgram\0");
    machine.assert_advice(&["loader-too-old"], "usr/lib/libOpenCL.so.1");
    machine.examine().assert_evidence("functions of OpenCL 1.2");
}

#[test]
fn a_loader_of_an_environment_misses_the_systems_drivers() {
    let machine = Machine::running("debian");
    machine.file("conda/conda-meta/history", "");
    machine.file("usr/lib/libOpenCL.so.1", format!("{LOADER}{}\0", machine.text("conda/etc/OpenCL/vendors")));
    machine.assert_advice(&["private-loader"], "-c conda-forge ocl-icd-system");
}

#[test]
fn a_variable_that_this_loader_ignores() {
    let machine = Machine::running("debian");
    let mut doctor = machine.weft(&["doctor", "--json", "--root", &machine.text("")]);
    let report = Report::of(doctor.env_remove("OCL_ICD_VENDORS").env("OCL_ICD_FILENAMES", "/opt/libextra.so"));
    assert!(report.assert_faults(&["variable-ignored"]).contains("vendors/extra.icd"));
}

#[test]
fn a_registration_left_behind_by_an_upgrade() {
    let machine = Machine::running("ubuntu");
    machine.file("etc/OpenCL/vendors/amd.icd", "/opt/rocm-5.0/lib/libamdocl64.so\n");
    machine.graphics("1002:744c", "amdgpu").mock("opt/rocm-6.4/lib/libamdocl64.so", &[AMD]);
    machine.assert_advice(&["library-missing"], "opt/rocm-6.4/lib/libamdocl64.so");
}

#[test]
fn an_amd_card_with_no_runtime_gets_its_distributions_package() {
    let commands = [
        ("debian", "apt install rocm-opencl-icd"),
        ("fedora", "dnf install rocm-opencl"),
        ("arch", "pacman -S rocm-opencl-runtime"),
    ];
    for (system, command) in commands {
        let machine = Machine::running(system);
        machine
            .graphics("1002:744c", "amdgpu")
            .file("sys/class/kfd/kfd/topology/nodes/1/properties", "simd_count 192\n");
        assert_eq!(machine.examine().assert_faults(&["amd-no-runtime"]), format!("sudo {command}"));
    }
}

#[test]
fn an_amd_card_that_rocm_refuses() {
    let machine = Machine::running("debian");
    machine.graphics("1002:67df", "amdgpu").runtime("libamdocl64.so", &["-DHAS_DEVICE=0"]);
    machine.assert_advice(&["rocm-unsupported"], "apt install mesa-opencl-icd");
}

#[test]
fn rusticl_is_not_enabled() {
    let machine = Machine::running("arch");
    machine
        .graphics("1002:67df", "amdgpu")
        .runtime("libRusticlOpenCL.so.1", &[AMD, "-DHAS_DEVICE=getenv(\"RUSTICL_ENABLE\")"]);
    machine.assert_advice(&["rusticl-not-enabled"], "export RUSTICL_ENABLE=radeonsi");
}

#[test]
fn a_device_that_works_only_under_sudo() {
    skip_unless!(crate::scene::is_root(), "it needs root");
    let machine = Machine::running("ubuntu");
    machine.graphics("1002:744c", "amdgpu").guarded_node("kfd", 109);
    machine.runtime("libamdocl64.so", &[AMD, "-DHAS_DEVICE=!geteuid()"]);
    machine.assert_advice(&["device-permission"], "sudo usermod -aG render ada");
    Report::of(machine.weft(&["doctor", "--json", "--root", &machine.text("")]).env_remove("OCL_ICD_VENDORS"))
        .assert_sound();

    machine.file("etc/group", "render:x:109:bob,ada\n");
    machine.assert_advice(&["stale-session"], "newgrp render");
    machine.file(".dockerenv", "");
    machine.assert_advice(&["device-permission"], "--group-add 109");
    machine.guarded_node("kfd", 0);
    machine.assert_advice(&["device-root-only"], "70-gpu-kfd.rules");
}

#[test]
fn a_jetson_needs_weft_and_the_video_group() {
    let machine = Machine::running("ubuntu");
    machine.board("NVIDIA Jetson Nano Developer Kit", "nvidia,jetson-nano\0nvidia,tegra210\0").node("nvmap", 0o666);
    machine.assert_advice(&["jetson-no-opencl"], " install");
    skip_unless!(crate::scene::is_root(), "it needs root");
    machine.guarded_node("nvmap", 44).guarded_node("nvhost-ctrl-gpu", 44);
    machine.assert_advice(&["device-permission", "jetson-no-opencl"], "sudo usermod -aG video ada");
}

#[test]
fn jetpack_6_needs_the_render_group_too() {
    skip_unless!(crate::scene::is_root(), "it needs root");
    let machine = Machine::running("ubuntu");
    machine.board("NVIDIA Jetson Orin Nano Developer Kit", "nvidia,p3768-0000+p3767-0005\0nvidia,tegra234\0");
    machine.node("nvmap", 0o666).node("nvgpu/igpu0/ctrl", 0o666).guarded_node("dri/renderD128", 109);
    machine.link("sys/class/drm/renderD128/device/driver", "../../../../bus/host1x/drivers/drm");
    machine.assert_advice(&["device-permission", "jetson-no-opencl"], "sudo usermod -aG render ada");
}

#[test]
fn wsl_has_cuda_and_no_opencl() {
    let machine = Machine::running("ubuntu");
    machine
        .file("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n")
        .file("usr/lib/wsl/lib/libcuda.so.1", "");
    machine.assert_advice(&["wsl-no-opencl"], " install");
}

#[test]
fn an_adreno_board_without_qualcomms_package() {
    let machine = Machine::running("ubuntu");
    machine.board("Radxa Dragon Q6A", "radxa,dragon-q6a\0qcom,qcm6490\0");
    machine.assert_advice(&["adreno-not-started"], "dmesg");
    machine.node("kgsl-3d0", 0o666).assert_advice(&["adreno-no-runtime"], "sudo apt install qcom-adreno-cl1");
}

#[test]
fn a_mali_library_without_registration_or_with_the_open_kernel_driver() {
    let machine = Machine::running("debian");
    machine.file("usr/lib/libmali-valhall-g610.so", "").link("sys/class/drm/renderD128/device/driver", "../panthor");
    machine.assert_advice(&["mali-wrong-kernel-driver"], "RUSTICL_ENABLE=panfrost");
    machine.node("mali0", 0o666).assert_advice(&["mali-unregistered"], "vendors/mali.icd");
}

#[test]
fn each_gpu_that_weft_would_serve_through_vulkan_gets_its_package() {
    let cards = [("1002:67df", "amdgpu", "vulkan-radeon"), ("8086:0412", "i915", "vulkan-intel")];
    let chips = [("", "msm", "vulkan-freedreno"), ("", "panthor", "vulkan-panfrost"), ("", "v3d", "vulkan-broadcom")];
    for (id, driver, package) in cards.into_iter().chain(chips) {
        let machine = Machine::running("arch");
        if id.is_empty() {
            machine.link("sys/class/drm/renderD128/device/driver", format!("../{driver}"));
        } else {
            machine.graphics(id, driver);
        }
        let report = machine.beside_weft().examine();
        let findings = report.json["findings"].as_array().unwrap();
        let note = findings.iter().find(|finding| finding["id"] == "vulkan-missing").unwrap();
        assert!(note["severity"] == "note" && note["commands"].to_string().contains(package), "{note}");
        let commands = machine.runtime("libweft.so", &[]).examine().assert_faults(&["vulkan-missing"]);
        assert_eq!(commands, format!("sudo pacman -S vulkan-icd-loader\nsudo pacman -S {package}"));
    }
}

#[test]
fn mesa_is_too_old_for_the_gpu_or_lacks_dzn() {
    let machine = Machine::running("debian");
    machine.graphics("1002:7550", "amdgpu").runtime("libweft.so", &[]).file("usr/lib/libvulkan.so.1", "");
    machine.file("usr/share/vulkan/icd.d/radeon_icd.x86_64.json", "");
    machine.assert_advice(&["vulkan-lists-no-gpu"], "sudo apt install mesa-vulkan-drivers");
    let wsl = Machine::running("arch");
    assert!(
        wsl.node("dxg", 0o666).beside_weft().examine().json["findings"].to_string().contains("pacman -S vulkan-dzn")
    );
}

#[test]
fn nvidia_modprobe_is_missing() {
    let machine = Machine::running("debian");
    machine.nvidia_card().runtime("libnvidia-opencl.so.1", &[NO_PLATFORM]);
    machine.assert_advice(&["nvidia-no-uvm"], "sudo apt install nvidia-modprobe");
}

#[test]
fn nvidias_library_is_absent_and_then_unregistered() {
    let machine = Machine::running("ubuntu");
    machine.nvidia_card().node("nvidia-uvm", 0o666);
    machine.assert_advice(&["nvidia-no-runtime"], "sudo apt install libnvidia-compute-550");
    machine.file(".dockerenv", "").mock("usr/lib/libnvidia-opencl.so.1", &[NVIDIA]);
    machine.assert_advice(&["nvidia-unregistered"], "printf '%s\\n' libnvidia-opencl.so.1 | ");
}

#[test]
fn nvidias_module_is_of_another_version_or_stuck_or_absent() {
    let machine = Machine::running("fedora");
    machine.nvidia_card().node("nvidia-uvm", 0o666).runtime("libnvidia-opencl.so.560.35.03", &[NO_PLATFORM]);
    machine.file("sys/power/suspend_stats/success", "2\n");
    machine.assert_advice(&["nvidia-after-suspend"], "rmmod nvidia_uvm");
    machine.link("usr/lib/libnvidia-opencl.so.1", "libnvidia-opencl.so.560.35.03");
    machine.assert_advice(&["nvidia-version-mismatch"], "reboot");
    let laptop = Machine::running("fedora");
    laptop.graphics("10de:25a0", "nouveau").assert_advice(&["nvidia-no-module"], "dnf install akmod-nvidia");
}

#[test]
fn a_container_without_the_device_nodes() {
    let machine = Machine::running("debian");
    machine.card("0000:03:00.0", "1002:744c", "amdgpu").file(".dockerenv", "");
    machine.examine().assert_sound();
    machine
        .runtime("libamdocl64.so", &["-DHAS_DEVICE=0"])
        .assert_advice(&["device-not-passed-in"], "--device /dev/kfd");
}

#[test]
fn an_intel_gpu_without_a_runtime_for_its_generation() {
    let machine = Machine::running("arch");
    machine.graphics("8086:3e92", "i915").assert_advice(&["intel-no-runtime"], "pacman -S intel-compute-runtime");
    machine.runtime("libigdrcl.so", &[NO_PLATFORM]).assert_advice(&["intel-other-generation"], "RUSTICL_ENABLE=iris");
    machine.runtime("libigdrcl.so", &["-DHAS_PLATFORM=getenv(\"OverrideGpuAddressSpace\")"]);
    machine.assert_advice(&["intel-kernel-mismatch"], "OverrideGpuAddressSpace=48");
    machine
        .runtime("libigdrcl.so", &["-DON_LOAD=abort()"])
        .assert_advice(&["intel-no-compiler"], "intel-graphics-compiler");
}
