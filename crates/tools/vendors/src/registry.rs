//! Where Windows has its drivers: in a key of the registry, with each display adapter, and in a package of Microsoft's.

use std::path::PathBuf;

use weft_os::registry::{self, Value};

/// Each value is named by a driver's path, and is 0 unless the driver is turned off.
pub const VENDORS_KEY: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
/// The same, as 32-bit programs see it.
pub const VENDORS_KEY_32: &str = r"SOFTWARE\WOW6432Node\Khronos\OpenCL\Vendors";

const DISPLAY_ADAPTERS: u128 = 0x4d36e968_e325_11ce_bfc1_08002be10318;
/// Some vendors bring OpenCL as a component beside the adapter.
const SOFTWARE_COMPONENTS: u128 = 0x5c4c3332_344d_483c_8739_259e934c9cc8;

const MAPPING_LAYERS: &str = "Microsoft.D3DMappingLayers_8wekyb3d8bbwe";

/// A display adapter, or a component of its driver.
pub struct Adapter {
    pub name: String,
    pub key: String,
    /// Its vendor's id on PCI or its name in ACPI, in capitals.
    pub vendor: String,
    pub libraries: Vec<PathBuf>,
    pub libraries_32: Vec<PathBuf>,
}

impl Adapter {
    fn read(key: String) -> Self {
        let values = registry::values(&key);
        let texts = |name: &str| {
            let found = values.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
            found.map_or(&[][..], |(_, value)| value.texts())
        };
        let id = texts("MatchingDeviceId").concat().to_uppercase();
        Self {
            name: texts("DriverDesc").concat(),
            vendor: id.split_once("VEN_").map_or(String::new(), |(_, rest)| rest.chars().take(4).collect()),
            libraries: texts("OpenCLDriverName").iter().map(PathBuf::from).collect(),
            libraries_32: texts("OpenCLDriverNameWow").iter().map(PathBuf::from).collect(),
            key,
        }
    }
}

pub fn adapters() -> Vec<Adapter> {
    let components = registry::driver_keys(SOFTWARE_COMPONENTS).into_iter().map(Adapter::read);
    let adapters = registry::driver_keys(DISPLAY_ADAPTERS).into_iter().map(Adapter::read);
    adapters.chain(components.filter(|component| !component.libraries.is_empty())).collect()
}

/// The libraries in one of the two keys, each with whether it is turned on.
pub fn listed(key: &str) -> Vec<(PathBuf, bool)> {
    let values = registry::values(key).into_iter().filter(|(name, _)| !name.is_empty());
    values.map(|(name, value)| (name.into(), value == Value::Number(0))).collect()
}

/// OpenCLOn12, which runs OpenCL on any GPU's Direct3D driver.
pub fn mapping_layer() -> Option<PathBuf> {
    let machine = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    Some(registry::package_folder(MAPPING_LAYERS)?.join(machine).join("OpenCLOn12.dll"))
}

/// In the order of Khronos's loader, and each once.
pub(crate) fn libraries() -> Vec<PathBuf> {
    let of_adapters = adapters().into_iter().flat_map(|adapter| adapter.libraries);
    let turned_on = listed(VENDORS_KEY).into_iter().filter_map(|(library, is_on)| is_on.then_some(library));
    let mut libraries: Vec<PathBuf> = Vec::new();
    for library in of_adapters.chain(turned_on).chain(mapping_layer()) {
        if !libraries.iter().any(|earlier| earlier.as_os_str().eq_ignore_ascii_case(&library)) {
            libraries.push(library);
        }
    }
    libraries
}
