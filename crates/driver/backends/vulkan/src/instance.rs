//! The one Vulkan instance, of the newest version that both Weft and the loader know.

use std::sync::OnceLock;

use ash::khr::get_physical_device_properties2 as extended;
use ash::vk;

pub struct Instance {
    pub raw: ash::Instance,
    pub version: u32,
    /// How a GPU with Vulkan 1.0 tells of its extensions' features and properties.
    pub extended: Option<extended::Instance>,
    _loader: ash::Entry,
}

impl Instance {
    /// An error is a sentence on why there is none.
    pub fn get() -> Result<&'static Self, String> {
        static INSTANCE: OnceLock<Result<Instance, String>> = OnceLock::new();
        INSTANCE.get_or_init(Self::new).as_ref().map_err(String::clone)
    }

    fn new() -> Result<Self, String> {
        // SAFETY: the system's loader is trusted, and stays loaded.
        let loader = unsafe { ash::Entry::load() }.map_err(|error| format!("its loader cannot be had: {error}"))?;
        // SAFETY: as above.
        let newest = unsafe { loader.try_enumerate_instance_version() }.ok().flatten();
        let version = newest.unwrap_or(vk::API_VERSION_1_0).min(vk::API_VERSION_1_2);
        let application = vk::ApplicationInfo::default().engine_name(c"Weft").api_version(version);
        let create = |extensions| {
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            // SAFETY: the description outlives the call.
            unsafe { loader.create_instance(&info.enabled_extension_names(extensions), None) }
        };
        // To ask for the list of extensions first would load every driver twice.
        let wanted = [extended::NAME.as_ptr()];
        let (raw, has_extension) = match create(&wanted) {
            Err(vk::Result::ERROR_EXTENSION_NOT_PRESENT) => (create(&[]), false),
            outcome => (outcome, true),
        };
        let raw = raw.map_err(|code| format!("no driver would start ({code:?})"))?;
        let extended = has_extension.then(|| extended::Instance::new(&loader, &raw));
        Ok(Self { raw, version, extended, _loader: loader })
    }
}
