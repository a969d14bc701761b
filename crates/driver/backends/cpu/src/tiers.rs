//! When a kernel has earned tuned code, and which of its integer arguments that code may take for constants.

use std::time::Duration;

use weft_program::Kernel;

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

impl Constant {
    fn read(&self, arguments: &[u8]) -> u64 {
        let bytes = &arguments[self.offset as usize..][..self.size as usize];
        bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub fn holds(&self, arguments: &[u8]) -> bool {
        self.read(arguments) == self.value
    }
}

/// What the launches that found no tuned code have shown.
#[derive(Debug, Default)]
pub struct History {
    /// The arguments that may still become constants, each with the launch at which it took its value.
    steady: Vec<(Constant, Option<u64>)>,
    time: Duration,
    /// What the size of the quick code adds to the time that makes it hot.
    stake: Duration,
    launches: u32,
    versions: usize,
    pending: bool,
}

impl History {
    pub fn new(kernel: &Kernel, quick_size: usize) -> Self {
        let integers = (0..).zip(&kernel.arguments).filter(|(_, argument)| argument.is_integer);
        let steady = integers.filter(|_| quick_size <= COSTLY_SIZE).map(|(index, argument)| {
            (Constant { index, offset: argument.offset, size: argument.size, value: 0 }, None)
        });
        let stake = TIME_PER_BYTE * (quick_size.min(COSTLY_SIZE).saturating_sub(FREE_SIZE) as u32);
        Self { steady: steady.collect(), stake, ..Self::default() }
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
        self.stake.saturating_sub(self.time)
    }

    pub fn is_hot(&self) -> bool {
        !self.pending && (self.time >= HOT_TIME + self.stake || self.launches >= HOT_LAUNCHES)
    }

    /// The constants of the next version, unless one is being made.
    pub fn begin_version(&mut self, arguments: &[u8]) -> Option<Vec<Constant>> {
        if self.pending || self.versions == MAX_VERSIONS {
            return None;
        }
        (self.pending, self.versions) = (true, self.versions + 1);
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
        (self.pending, self.time, self.launches) = (false, Duration::ZERO, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The history of a kernel whose arguments are two bytes.
    fn history() -> History {
        let byte = |index| (Constant { index, offset: index, size: 1, value: 0 }, None);
        History { steady: vec![byte(0), byte(1)], ..History::default() }
    }

    fn next_version(history: &mut History, arguments: &[u8]) -> Vec<(u32, u64)> {
        let constants = history.begin_version(arguments).unwrap();
        assert_eq!(history.begin_version(arguments), None);
        history.end_version();
        constants.iter().map(|constant| (constant.index, constant.value)).collect()
    }

    #[test]
    fn a_counter_is_no_constant() {
        let mut history = history();
        for launch in 0..HOT_LAUNCHES {
            assert!(!history.is_hot());
            history.observe(&[7, launch as u8], launch.into());
        }
        assert!(history.is_hot());
        assert_eq!(next_version(&mut history, &[7, 99]), [(0, 7)]);
        assert!(!history.is_hot());
    }

    #[test]
    fn large_code_runs_longer_before_it_is_hot() {
        let (mut small, mut large) = (history(), History { stake: 50 * HOT_TIME, ..history() });
        small.add_time(HOT_TIME);
        large.add_time(HOT_TIME);
        assert_eq!((small.is_hot(), large.is_hot(), large.owed()), (true, false, 49 * HOT_TIME));
        large.add_time(50 * HOT_TIME);
        assert_eq!((large.is_hot(), large.owed()), (true, Duration::ZERO));
    }

    #[test]
    fn a_size_that_changes_rarely_is_followed_up_to_the_bound() {
        let mut history = history();
        for size in 1..=MAX_VERSIONS as u64 {
            history.observe(&[7, size as u8], size * 100);
            let wanted = if size < MAX_VERSIONS as u64 { vec![(0, 7), (1, size)] } else { vec![] };
            assert_eq!(next_version(&mut history, &[7, size as u8]), wanted);
        }
        assert_eq!(history.begin_version(&[7, 0]), None);
    }
}
