//! The processor's name, speed, caches and features.

use windows_sys::Win32::System::{
    SystemInformation::{GetLogicalProcessorInformation, RelationCache, SYSTEM_LOGICAL_PROCESSOR_INFORMATION},
    Threading::IsProcessorFeaturePresent,
};

use super::registry::{self, Value};
pub use crate::identity::Identity;

impl Identity {
    pub fn read() -> Self {
        let values = registry::values(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0");
        let value = |name: &str| values.iter().find(|(other, _)| other == name).map(|(_, value)| value);
        let text = |name| value(name)?.texts().first().map(|text| text.trim().to_owned());
        let vendor = text("VendorIdentifier").unwrap_or("Unknown".into());
        let vendor_id = match vendor.as_str() {
            "GenuineIntel" => 0x8086,
            "AuthenticAMD" => 0x1022,
            name if name.starts_with("Qualcomm") => 0x17cb,
            _ => 0,
        };
        // An Arm core's name has its maker's, which programs take for the maker's GPU.
        let name = text("ProcessorNameString").filter(|_| cfg!(target_arch = "x86_64"));
        let name = name.unwrap_or_else(|| format!("{} CPU", std::env::consts::ARCH));
        let clock_mhz = if let Some(&Value::Number(mhz)) = value("~MHz") { mhz } else { 0 };
        Self { name, vendor, vendor_id, clock_mhz }
    }
}

pub fn cache() -> (u64, u32) {
    // A group has 64 cores, with a few entries for each.
    let mut entries = vec![SYSTEM_LOGICAL_PROCESSOR_INFORMATION::default(); 512];
    let mut size = size_of_val(&*entries) as u32;
    // SAFETY: the list has that size. An entry that is not written is no cache's.
    unsafe { GetLogicalProcessorInformation(entries.as_mut_ptr(), &mut size) };
    let caches = entries.iter().filter(|entry| entry.Relationship == RelationCache);
    // SAFETY: that is the member of a cache's entry.
    let last = caches.map(|entry| unsafe { entry.Anonymous.Cache }).max_by_key(|cache| cache.Level);
    last.map_or((1 << 20, 64), |cache| (cache.Size.into(), cache.LineSize.into()))
}

pub fn feature_bits() -> [usize; 2] {
    // SAFETY: any number may be asked about.
    let has = |feature| usize::from(unsafe { IsProcessorFeaturePresent(feature) } != 0);
    [0, usize::BITS].map(|first| (0..usize::BITS).map(|bit| has(first + bit) << bit).sum())
}

/// No machine that runs Windows has SVE that is wider than NEON.
#[cfg(target_arch = "aarch64")]
pub fn sve_bits() -> Option<u32> {
    None
}
