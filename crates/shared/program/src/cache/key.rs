//! All that a reply depends on, apart from included files, as one hash.

use weft_os::fork::PerProcess;

use crate::protocol::{RELEASE, Request};

pub type Key = blake3::Hash;

pub fn key(compiler: &[u8; 32], request: &Request<'_>, encoded: &[u8]) -> Key {
    static PROCESSOR: PerProcess<Vec<u8>> = PerProcess::new();
    let mut hasher = blake3::Hasher::new_keyed(compiler);
    hasher.update(RELEASE.as_bytes());
    // Unlike machines may share one home folder.
    if matches!(request, Request::Generate(_)) {
        hasher.update(PROCESSOR.get_or_init(processor));
    }
    hasher.update(encoded).finalize()
}

/// The model, the features, and the registers that the system has enabled.
#[cfg(target_arch = "x86_64")]
fn processor() -> Vec<u8> {
    use std::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};

    const SYSTEM_SAVES_REGISTERS: u32 = 1 << 27;
    let basic = __cpuid(1);
    let extended = __cpuid_count(7, 0);
    let more = __cpuid_count(7, 1);
    let vendor = __cpuid(0x8000_0001);
    // SAFETY: the bit says that the instruction may be used.
    let enabled = if basic.ecx & SYSTEM_SAVES_REGISTERS == 0 { 0 } else { (unsafe { _xgetbv(0) }) as u32 };
    let words = [basic.eax, basic.ecx, basic.edx, extended.ebx, extended.ecx, extended.edx, more.eax, vendor.ecx];
    words.into_iter().chain([enabled]).flat_map(u32::to_le_bytes).collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn processor() -> Vec<u8> {
    weft_os::processor::feature_bits().into_iter().flat_map(usize::to_le_bytes).collect()
}
