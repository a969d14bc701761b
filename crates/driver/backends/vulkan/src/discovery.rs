//! Finds the GPUs, without loading Vulkan on a machine that has none for it.

use std::{sync::Arc, sync::OnceLock};

use ash::vk;
use weft_device::{Device, Note, NoteState, note};
use weft_os::gpu;

use crate::{device::Vulkan, physical::Physical};

/// `served` has the UUIDs of the GPUs that a better back end offers. They are left out, as are software devices,
/// unless WEFT_DEVICES names this back end.
pub fn devices(served: &[[u8; 16]]) -> Vec<Arc<dyn Device>> {
    let named = weft_settings::get().devices.is_some();
    if !named && !has_device_node(!served.is_empty()) {
        return Vec::new();
    }
    let found = instance().as_ref().map_err(String::clone).and_then(|(_, instance)| {
        // SAFETY: the instance lives for ever.
        let handles = unsafe { instance.enumerate_physical_devices() };
        Ok((instance, handles.map_err(|code| format!("Vulkan cannot list its devices ({code:?})"))?))
    });
    let (instance, handles) = match found {
        Ok(found) => found,
        Err(text) => {
            let remedy = "install the GPU's Vulkan driver (on Debian and Ubuntu, mesa-vulkan-drivers)";
            tell("Vulkan".into(), if named { NoteState::Failed } else { NoteState::Skipped }, text, Some(remedy));
            return Vec::new();
        }
    };
    let admit = |physical: Physical| {
        let is_optional = physical.is_software() || served.contains(&physical.uuid());
        let (text, remedy) = if let Some(feature) = physical.missing_feature() {
            (format!("it lacks {feature}"), "a newer Vulkan driver may have it")
        } else if is_optional && !named {
            let text = if physical.is_software() { "it runs in software" } else { "another back end serves it" };
            (text.into(), "set WEFT_DEVICES=vulkan to use it")
        } else {
            return Some(Arc::new(Vulkan::new(physical)) as Arc<dyn Device>);
        };
        tell(physical.name(), NoteState::Skipped, text, Some(remedy));
        None
    };
    handles.into_iter().map(|handle| Physical::read(instance, handle)).filter_map(admit).collect()
}

fn tell(subject: String, state: NoteState, text: String, remedy: Option<&str>) {
    note(Note { back_end: "vulkan".into(), subject, state, text, remedy: remedy.map(Into::into) });
}

fn has_device_node(nvidia_is_served: bool) -> bool {
    let is_served = |driver: &str| nvidia_is_served && driver == "nvidia";
    gpu::render_node_drivers().iter().any(|driver| !is_served(driver))
        || gpu::has_mobile_node()
        || gpu::has_wsl_node()
        || !nvidia_is_served && gpu::has_nvidia_node()
}

fn instance() -> &'static Result<(ash::Entry, ash::Instance), String> {
    static INSTANCE: OnceLock<Result<(ash::Entry, ash::Instance), String>> = OnceLock::new();
    INSTANCE.get_or_init(|| {
        // SAFETY: the system's loader is trusted, and stays loaded.
        let entry = unsafe { ash::Entry::load() }.map_err(|error| format!("its loader cannot be had: {error}"))?;
        let application = vk::ApplicationInfo::default().engine_name(c"Weft").api_version(vk::API_VERSION_1_2);
        // SAFETY: the description outlives the call.
        let instance =
            unsafe { entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None) };
        Ok((entry, instance.map_err(|code| format!("no driver would start ({code:?})"))?))
    })
}
