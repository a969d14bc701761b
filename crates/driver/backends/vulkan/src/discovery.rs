//! Finds the GPUs, without loading Vulkan on a machine that has none for it.

use std::sync::Arc;

use weft_device::{Device, Note, NoteState, note};
use weft_os::{IS_WINDOWS, gpu};

use crate::{device::Vulkan, instance::Instance, physical::Physical};

const PACKAGE: &str = if IS_WINDOWS { "" } else { " (on Debian and Ubuntu, mesa-vulkan-drivers)" };

/// `served` has the UUIDs of the GPUs that a better back end offers. They are left out, as are software devices,
/// unless WEFT_DEVICES names this back end.
pub fn devices(served: &[[u8; 16]]) -> Vec<Arc<dyn Device>> {
    let named = weft_settings::get().devices.is_some();
    if !named && !gpu::may_have_vulkan(!served.is_empty()) {
        return Vec::new();
    }
    let found = Instance::get().and_then(|instance| {
        // SAFETY: the instance lives for ever.
        let handles = unsafe { instance.raw.enumerate_physical_devices() };
        Ok((instance, handles.map_err(|code| format!("Vulkan cannot list its devices ({code:?})"))?))
    });
    let (instance, handles) = match found {
        Ok(found) => found,
        Err(text) => {
            let remedy = format!("install the GPU's Vulkan driver{PACKAGE}");
            tell("Vulkan".into(), if named { NoteState::Failed } else { NoteState::Skipped }, text, remedy);
            return Vec::new();
        }
    };
    let admit = |physical: Physical| {
        let is_optional = physical.is_software() || served.contains(&physical.uuid());
        let (text, remedy) = if let Some(feature) = physical.missing_feature() {
            (format!("it lacks {feature}"), format!("update the GPU's Vulkan driver{PACKAGE}"))
        } else if is_optional && !named {
            let text = if physical.is_software() { "it runs in software" } else { "another back end serves it" };
            (text.into(), "set WEFT_DEVICES=vulkan to use it".into())
        } else {
            return Some(Arc::new(Vulkan::new(physical)) as Arc<dyn Device>);
        };
        tell(physical.name(), NoteState::Skipped, text, remedy);
        None
    };
    handles.into_iter().map(|handle| Physical::read(instance, handle)).filter_map(admit).collect()
}

fn tell(subject: String, state: NoteState, text: String, remedy: String) {
    note(Note { back_end: "vulkan".into(), subject, state, text, remedy: Some(remedy) });
}
