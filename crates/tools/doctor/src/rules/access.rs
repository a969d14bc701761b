//! GPUs that this process is kept from: by permissions, by a sandbox or by a variable.

use super::{Diagnosis, Rule};
use crate::{
    facts::{Facts, Family, Gpu, Node, Sandbox, Vendor, variable},
    finding::Severity,
    remedy::{quote, unset},
};

pub const RULES: &[Rule] = &[denied, not_passed_in, masked];

const READ_AND_WRITE: u32 = 0o6;

const MASKS: [(&str, Family); 6] = [
    ("CUDA_VISIBLE_DEVICES", Family::Nvidia),
    ("GPU_DEVICE_ORDINAL", Family::Rocm),
    ("ROCR_VISIBLE_DEVICES", Family::Rocm),
    ("ZE_AFFINITY_MASK", Family::IntelGpu),
    ("POCL_DEVICES", Family::Pocl),
    ("WEFT_DEVICES", Family::Weft),
];

fn denied(facts: &Facts, diagnosis: &mut Diagnosis) {
    for gpu in diagnosis.unexplained_gpus(facts) {
        let is_denied = |node: &&Node| {
            node.error.as_ref().is_some_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
        };
        let mut nodes: Vec<_> =
            facts.hardware.nodes.iter().filter(|node| node.vendor == gpu.vendor).filter(is_denied).collect();
        nodes.sort_by_key(|node| node.ownership.group);
        for alike in nodes.chunk_by(|a, b| a.ownership.group == b.ownership.group) {
            explain_denial(facts, diagnosis, gpu, alike);
        }
        // The missing runtime would be the next thing to meet, so it is told in the same run.
        let has_runtime = facts.trials.iter().any(|trial| {
            trial.family.vendor() == Some(gpu.vendor) || matches!(trial.family, Family::Rusticl | Family::Weft)
        });
        if !has_runtime {
            diagnosis.explained_vendors.retain(|&vendor| vendor != gpu.vendor);
        }
    }
}

/// `nodes` belong to one group.
fn explain_denial(facts: &Facts, diagnosis: &mut Diagnosis, gpu: &Gpu, nodes: &[&Node]) {
    let user = &facts.machine.user;
    let file = &nodes[0].ownership;
    let account = facts.sysroot.account("/etc/group", file.group);
    let group = account.as_ref().map_or(file.group.to_string(), |fields| fields[0].clone());
    let is_member = account.as_ref().is_some_and(|fields| fields[3].split(',').any(|name| name == user.name));
    // Where the mode has this user's three bits.
    let shift = match (file.user == user.id, user.groups.contains(&file.group)) {
        (true, _) => 6,
        (false, true) => 3,
        (false, false) => 0,
    };
    let only_sudo = "This user may not open the GPU, so it works only under sudo.";
    let finding = if user.id == 0 || file.mode >> shift & READ_AND_WRITE == READ_AND_WRITE {
        let finding =
            diagnosis.gpu_fault(facts, gpu, "device-blocked", "A security policy keeps this process from the GPU.");
        if facts.sysroot.text("/sys/fs/selinux/enforce") == "1" {
            finding.evidence(format!(
                "SELinux is enforcing, in the context {}",
                facts.sysroot.text("/proc/self/attr/current").replace('\0', "")
            ));
            finding
                .command(facts.sudo("ausearch -m avc -ts recent"))
                .advice("Allow that context the nodes in the policy.")
        } else {
            finding
                .advice("Give a container each node with --device; in a service, see DeviceAllow= and PrivateDevices=.")
        }
    } else if file.group == 0 || file.mode >> 3 & READ_AND_WRITE != READ_AND_WRITE {
        let finding = diagnosis.gpu_fault(facts, gpu, "device-root-only", only_sudo);
        for name in nodes.iter().filter_map(|node| node.path.file_name()).map(|name| name.display()) {
            let rule = format!("KERNEL==\"{name}\", GROUP=\"video\", MODE=\"0660\"");
            finding
                .command(facts.write_line(&facts.sysroot.path(format!("/etc/udev/rules.d/70-gpu-{name}.rules")), rule));
        }
        finding
            .command(facts.sudo("udevadm trigger"))
            .command(facts.sudo(format!("usermod -aG video {}", quote(&user.name))));
        finding.advice("Then log in again.")
    } else if facts.machine.sandbox == Some(Sandbox::Container) {
        diagnosis
            .gpu_fault(facts, gpu, "device-permission", only_sudo)
            .command(format!("docker run --group-add {} ...", file.group))
            .advice("Start the container so; Podman takes --group-add keep-groups.")
    } else if is_member {
        let cause = format!("{} is in the group {group}, but this process is not.", user.name);
        diagnosis
            .gpu_fault(facts, gpu, "stale-session", cause)
            .command(format!("newgrp {}", quote(&group)))
            .advice(format!("Or log in again. A service needs a restart, or SupplementaryGroups={group}."))
    } else {
        diagnosis
            .gpu_fault(facts, gpu, "device-permission", only_sudo)
            .evidence(format!("{} is not in the group {group}", user.name))
            .command(facts.sudo(format!("usermod -aG {} {}", quote(&group), quote(&user.name))))
            .advice("Then log in again.")
    };
    for Node { path, ownership, error, .. } in nodes {
        let error = error.as_ref().map(ToString::to_string).unwrap_or_default();
        finding.evidence(format!("{} (group {group}, mode {:o}): {error}", path.display(), ownership.mode & 0o777));
    }
}

fn not_passed_in(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(sandbox) = facts.machine.sandbox else { return };
    for gpu in diagnosis.unexplained_gpus(facts).into_iter().filter(|gpu| gpu.pci.is_some()) {
        let lacks_kfd =
            gpu.vendor == Vendor::Amd && facts.driver(Family::Rocm).is_some() && facts.hardware.node("kfd").is_none();
        if !lacks_kfd && facts.hardware.nodes.iter().any(|node| node.vendor == gpu.vendor) {
            continue;
        }
        diagnosis.explained_vendors.push(gpu.vendor);
        // A sandbox sees all the host's GPUs in sysfs, also those that were never meant for it.
        let is_wanted = facts.trials.iter().any(|trial| trial.family.vendor() == Some(gpu.vendor));
        let severity =
            if is_wanted || facts.working_devices().next().is_none() { Severity::Fault } else { Severity::Note };
        let cause = format!("The host's {} GPU was not passed into this sandbox.", gpu.vendor);
        diagnosis
            .add("device-not-passed-in", severity, cause)
            .evidence(format!("{gpu} is in sysfs, and its nodes are not in /dev"))
            .command(match (sandbox, gpu.vendor) {
                (Sandbox::Flatpak, _) => "flatpak override --user --device=all \"$FLATPAK_ID\"",
                (Sandbox::Snap, _) => "snap connect \"$SNAP_NAME\":opengl",
                (Sandbox::Container, Vendor::Nvidia) => {
                    "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility ..."
                }
                (Sandbox::Container, Vendor::Amd) => "docker run --device /dev/kfd --device /dev/dri ...",
                (Sandbox::Container, _) => "docker run --device /dev/dri ...",
            })
            .advice("Run that on the host. The sandbox also needs the vendor's OpenCL runtime inside it.");
    }
}

/// A mask is blamed only if the driver lists devices without it.
pub fn masked(facts: &Facts, diagnosis: &mut Diagnosis) {
    for trial in diagnosis.unexplained_drivers(facts).into_iter().filter(|trial| trial.is_empty()) {
        let set = MASKS.iter().filter(|(_, family)| *family == trial.family);
        let set: Vec<_> = set.filter_map(|&(name, _)| Some((name, variable(name)?))).collect();
        if set.is_empty() {
            continue;
        }
        let unmasked =
            facts.prober.retry(trial, |probe| set.iter().fold(probe, |probe, (name, _)| probe.without(name)));
        if let Some(device) = unmasked.devices().next() {
            let cause = format!("A variable hides the devices of {}.", trial.name());
            let finding = diagnosis.driver_fault(trial, "devices-masked", cause);
            for (name, value) in &set {
                finding.evidence(format!("{name}={value}")).command(unset(name));
            }
            finding.evidence(format!("without that, the driver lists {}", device.properties.name()));
            finding.advice("Under a batch scheduler the mask is deliberate: ask it for a GPU instead.");
        }
    }
}
