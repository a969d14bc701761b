//! When a kernel has earned tuned code, and which of its integer arguments that code may take for constants.

use std::time::Duration;

use weft_program::{Argument, Kernel};

/// The tuned versions of one plan. The last has no constants, so it serves all later launches.
pub const MAX_VERSIONS: usize = 6;
/// Quick code is hot once it has run for this long, or this often.
const HOT_TIME: Duration = Duration::from_millis(1);
const HOT_LAUNCHES: u32 = 48;
/// Tuning takes a core from the launches. So each byte of quick code beyond the first few must be earned, with about a
/// tenth of the time that it adds to the compiler's work.
const FREE_SIZE: usize = 4 << 10;
const TIME_PER_BYTE: Duration = Duration::from_micros(8);
/// An argument that changes within this many launches is never a constant again.
const STEADY_LAUNCHES: u64 = 16;
/// Quick code of more bytes than this takes so long to compile that its kernel gets only one tuned version.
const COSTLY_SIZE: usize = 64 << 10;

/// An integer argument and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    pub index: u32,
    offset: u32,
    size: u32,
    /// Extended with zeros.
    pub value: u64,
}

/// The low 64 bits of an integer in an argument block, extended with zeros.
pub fn integer_value(argument: &Argument, arguments: &[u8]) -> u64 {
    read(arguments, argument.offset, argument.size)
}

#[inline]
fn read(arguments: &[u8], offset: u32, size: u32) -> u64 {
    let bytes = &arguments[offset as usize..][..size as usize];
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl Constant {
    #[inline]
    fn read(&self, arguments: &[u8]) -> u64 {
        read(arguments, self.offset, self.size)
    }

    #[inline]
    pub fn holds(&self, arguments: &[u8]) -> bool {
        self.read(arguments) == self.value
    }
}

/// What the launches that found no tuned code have shown.
#[derive(Debug, Default)]
pub struct Profile {
    /// The arguments that may still become constants, each with the launch at which it took its value.
    steady: Vec<(Constant, Option<u64>)>,
    time: Duration,
    /// What the size of the quick code adds to the time that makes it hot.
    surcharge: Duration,
    launches: u32,
    versions: usize,
    pending: bool,
}

impl Profile {
    pub fn new(kernel: &Kernel, quick_size: usize) -> Self {
        // A variant's constants have 64 bits.
        let integers = (0..).zip(&kernel.arguments).filter(|(_, argument)| argument.is_integer && argument.size <= 8);
        let steady = integers.filter(|_| quick_size <= COSTLY_SIZE).map(|(index, argument)| {
            (Constant { index, offset: argument.offset, size: argument.size, value: 0 }, None)
        });
        let surcharge = TIME_PER_BYTE * (quick_size.min(COSTLY_SIZE).saturating_sub(FREE_SIZE) as u32);
        Self { steady: steady.collect(), surcharge, ..Self::default() }
    }

    /// Notes the arguments of the launch with that number.
    pub fn observe(&mut self, arguments: &[u8], launch: u64) {
        self.launches = self.launches.saturating_add(1);
        self.steady.retain_mut(|(constant, since)| {
            if since.is_some() && constant.holds(arguments) {
                return true;
            }
            constant.value = constant.read(arguments);
            since.replace(launch).is_none_or(|since| launch >= since + STEADY_LAUNCHES)
        });
    }

    pub fn add_time(&mut self, time: Duration) {
        self.time += time;
    }

    pub fn time(&self) -> Duration {
        self.time
    }

    /// The time that the quick code must still run for its size.
    pub fn owed(&self) -> Duration {
        self.surcharge.saturating_sub(self.time)
    }

    pub fn is_hot(&self) -> bool {
        !self.pending && (self.time >= HOT_TIME + self.surcharge || self.launches >= HOT_LAUNCHES)
    }

    /// The constants of the next version, unless one is being made.
    pub fn begin_version(&mut self, arguments: &[u8]) -> Option<Vec<Constant>> {
        if self.pending || self.versions == MAX_VERSIONS {
            return None;
        }
        self.pending = true;
        self.versions += 1;
        if self.versions == MAX_VERSIONS {
            self.steady.clear();
        }
        Some(self.constants(arguments))
    }

    /// The steady arguments, with their values in this launch.
    pub fn constants(&self, arguments: &[u8]) -> Vec<Constant> {
        self.steady.iter().map(|&(constant, _)| Constant { value: constant.read(arguments), ..constant }).collect()
    }

    /// The next version must be earned anew.
    pub fn end_version(&mut self) {
        self.pending = false;
        self.time = Duration::ZERO;
        self.launches = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The profile of a kernel whose arguments are two bytes.
    fn profile() -> Profile {
        let byte = |index| (Constant { index, offset: index, size: 1, value: 0 }, None);
        Profile { steady: vec![byte(0), byte(1)], ..Profile::default() }
    }

    fn next_version(profile: &mut Profile, arguments: &[u8]) -> Vec<(u32, u64)> {
        let constants = profile.begin_version(arguments).unwrap();
        assert_eq!(profile.begin_version(arguments), None);
        profile.end_version();
        constants.iter().map(|constant| (constant.index, constant.value)).collect()
    }

    #[test]
    fn a_counter_is_no_constant() {
        let mut profile = profile();
        for launch in 0..HOT_LAUNCHES {
            assert!(!profile.is_hot());
            profile.observe(&[7, launch as u8], launch.into());
        }
        assert!(profile.is_hot());
        assert_eq!(next_version(&mut profile, &[7, 99]), [(0, 7)]);
        assert!(!profile.is_hot());
    }

    #[test]
    fn large_code_runs_longer_before_it_is_hot() {
        let mut small = profile();
        let mut large = Profile { surcharge: 50 * HOT_TIME, ..profile() };
        small.add_time(HOT_TIME);
        large.add_time(HOT_TIME);
        assert_eq!((small.is_hot(), large.is_hot(), large.owed()), (true, false, 49 * HOT_TIME));
        large.add_time(50 * HOT_TIME);
        assert_eq!((large.is_hot(), large.owed()), (true, Duration::ZERO));
    }

    #[test]
    fn a_size_that_changes_rarely_is_followed_up_to_the_bound() {
        let mut profile = profile();
        for size in 1..=MAX_VERSIONS as u64 {
            profile.observe(&[7, size as u8], size * 100);
            let wanted = if size < MAX_VERSIONS as u64 { vec![(0, 7), (1, size)] } else { vec![] };
            assert_eq!(next_version(&mut profile, &[7, size as u8]), wanted);
        }
        assert_eq!(profile.begin_version(&[7, 0]), None);
    }
}
