//! Finds the devices of every back end.
#![forbid(unsafe_code)]

use std::sync::Arc;

use weft_device::{Device, Kind};

type Devices = Vec<Arc<dyn Device>>;

/// A name in WEFT_DEVICES, and what finds that back end's devices, given those found before.
type BackEnd = (&'static str, fn(&Devices) -> Devices);

/// In the default order.
const BACK_ENDS: &[BackEnd] = &[
    ("cpu", |_| weft_cpu::devices()),
    ("cuda", |_| weft_cuda::devices()),
    ("vulkan", vulkan),
    ("plugin", |_| weft_plugin::devices()),
    ("remote", |_| weft_remote::devices()),
];

fn vulkan(earlier: &Devices) -> Devices {
    let gpus = earlier.iter().map(|device| device.capabilities()).filter(|device| device.kind == Kind::Gpu);
    weft_vulkan::devices(&gpus.map(|gpu| gpu.uuid).collect::<Vec<_>>())
}

/// The devices of the back ends that WEFT_DEVICES names, in its order. Without it, those of all, with GPUs first, or
/// the CPU alone while kernels are checked.
pub fn discover() -> Devices {
    let settings = weft_settings::get();
    let is_for_checks = settings.devices.is_none() && !settings.checks.in_kernels().is_empty();
    discover_where(|name| name == "cpu" || !is_for_checks)
}

/// As [`discover`], but only among the back ends whose names are `wanted`.
pub fn discover_where(wanted: impl Fn(&str) -> bool) -> Devices {
    let add = |devices: &mut Devices, (name, find): &BackEnd| {
        if wanted(name) {
            devices.extend(find(devices));
        }
    };
    let mut devices = Vec::new();
    let Some(names) = &weft_settings::get().devices else {
        BACK_ENDS.iter().for_each(|back_end| add(&mut devices, back_end));
        devices.sort_by_key(|device| device.capabilities().kind != Kind::Gpu);
        return devices;
    };
    for (index, name) in names.iter().enumerate() {
        match BACK_ENDS.iter().find(|(known, _)| known == name) {
            Some(_) if names[..index].contains(name) => {}
            Some(back_end) => add(&mut devices, back_end),
            None => {
                let known: Vec<_> = BACK_ENDS.iter().map(|(known, _)| *known).collect();
                tracing::warn!("WEFT_DEVICES names '{name}', but the back ends are {}", known.join(", "));
            }
        }
    }
    devices
}
