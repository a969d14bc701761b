//! The processor's name, speed, caches and features.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
};

pub use crate::identity::Identity;

const FIRST_CORE: &str = "/sys/devices/system/cpu/cpu0";

impl Identity {
    pub fn read() -> Self {
        // Only the first core's entry: Linux takes time over each.
        let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
        let entry: Vec<String> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut identity = Self::parse(&entry);
        if let Some(khz) = number("cpufreq/cpuinfo_max_freq") {
            identity.clock_mhz = khz / 1000;
        }
        identity
    }

    fn parse(entry: &[impl AsRef<str>]) -> Self {
        let field = |name: &str| {
            let mut fields = entry.iter().filter_map(|line| line.as_ref().split_once(':'));
            fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
        };
        let (vendor, vendor_id) =
            match field("vendor_id").or_else(|| field("CPU implementer")).or_else(|| field("mvendorid")) {
                Some(name @ "GenuineIntel") => (name, 0x8086),
                Some(name @ "AuthenticAMD") => (name, 0x1022),
                Some("0x41") => ("Arm", 0x13b5),
                Some("0x4e") => ("NVIDIA", 0x10de),
                Some("0x51") => ("Qualcomm", 0x17cb),
                Some("0x61") => ("Apple", 0x106b),
                // RISC-V's are JEDEC's numbers.
                Some("0x5b7") => ("T-Head", 0),
                Some("0x710") => ("SpacemiT", 0),
                Some("0x489") => ("SiFive", 0xf15e),
                Some(name) if !name.starts_with("0x") => (name, 0),
                _ => ("Unknown", 0),
            };
        // Most Arm and RISC-V cores have no name of their own. The maker's stays out, since programs take that for the maker's GPU.
        let name = field("model name").map_or_else(|| format!("{} CPU", std::env::consts::ARCH), String::from);
        let clock_mhz = field("cpu MHz").and_then(|mhz| mhz.parse::<f64>().ok()).unwrap_or_default() as u32;
        Self { name, vendor: vendor.into(), vendor_id, clock_mhz }
    }
}

/// The bytes of the last cache before memory, and of one of its lines.
pub fn cache() -> (u64, u32) {
    let level = |index| {
        let kilobytes = number(&format!("cache/index{index}/size"))?;
        let line_size = number(&format!("cache/index{index}/coherency_line_size"))?;
        Some((u64::from(kilobytes) << 10, line_size))
    };
    (0..4).rev().find_map(level).unwrap_or((1 << 20, 64))
}

/// The processor's features as the system reports them, for an architecture that has no instruction to ask with.
pub fn feature_bits() -> [usize; 2] {
    rustix::param::linux_hwcap().into()
}

/// The length of SVE's registers on this thread, which those that it starts inherit.
#[cfg(target_arch = "aarch64")]
pub fn sve_bits() -> Option<u32> {
    const PR_SVE_GET_VL: i32 = 51;
    const LENGTH_MASK: u32 = 0xffff;
    // SAFETY: it only asks. Without SVE the answer is negative.
    let answer = unsafe { libc::prctl(PR_SVE_GET_VL, 0usize, 0usize, 0usize, 0usize) };
    u32::try_from(answer).ok().map(|answer| (answer & LENGTH_MASK) * u8::BITS)
}

fn number(file: &str) -> Option<u32> {
    fs::read_to_string(format!("{FIRST_CORE}/{file}")).ok()?.trim().trim_end_matches('K').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_x86_entry_gives_name_vendor_and_clock() {
        let entry = ["vendor_id\t: AuthenticAMD", "model\t\t: 17", "model name\t: AMD EPYC", "cpu MHz\t\t: 2596.150"];
        let wanted =
            Identity { name: "AMD EPYC".into(), vendor: "AuthenticAMD".into(), vendor_id: 0x1022, clock_mhz: 2596 };
        assert_eq!(Identity::parse(&entry), wanted);
    }

    #[test]
    fn an_arm_entry_gives_its_implementer() {
        let identity = Identity::parse(&["processor\t: 0", "CPU implementer\t: 0x51", "CPU part\t: 0x001"]);
        assert_eq!((&*identity.vendor, identity.vendor_id), ("Qualcomm", 0x17cb));
        assert!(identity.name.ends_with(" CPU"));
    }
}
