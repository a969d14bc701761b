//! When a kernel has earned tuned code, and which of its integer arguments that code may take for constants.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weft_program::{Argument, Kernel};

use crate::history::Note;

/// The tuned versions of one plan. The last has no constants, so it serves all later launches.
pub const MAX_VERSIONS: usize = 6;
/// Quick code is hot once it has run for this long, or this often.
const HOT_TIME: Duration = Duration::from_millis(1);
const HOT_LAUNCHES: u32 = 48;
/// The compiler is expected to take this for a small kernel, and so much more for each further byte of quick code.
const LEAST_COST: Duration = Duration::from_millis(40);
const SMALL_SIZE: usize = 4 << 10;
const COST_PER_BYTE: Duration = Duration::from_micros(80);
/// Quick code must have run for one part in so many of what its size adds to that.
const EARNED_PARTS: u32 = 10;
/// A version is left to be made after the exit if its want has cost one part in so many of that.
const LEFTOVER_PARTS: u32 = 100;
/// An argument that changes within this many launches, or has had this many values in versions, is no longer a constant.
const STEADY_LAUNCHES: u64 = 16;
const MAX_VALUES: u32 = 3;
/// Quick code of more bytes than this takes so long to compile that its kernel gets only one tuned version.
const COSTLY_SIZE: usize = 64 << 10;

/// An integer argument and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    match (bytes.first_chunk(), bytes.try_into()) {
        (Some(&long), _) => u64::from_le_bytes(long),
        (_, Ok(int)) => u32::from_le_bytes(int).into(),
        _ => bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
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

/// An argument that may still become a constant.
#[derive(Debug)]
struct Candidate {
    /// With its latest value.
    constant: Constant,
    /// The launch at which it took that value.
    since: Option<u64>,
    /// Its value in the last version, and how many it has had in all of them.
    tuned_for: Option<u64>,
    values: u32,
}

/// Where the next version is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Unearned,
    Requested,
    Making,
}

/// What the launches that found no tuned code, or only a provisional version, have shown since the last version came.
#[derive(Debug)]
pub struct Profile {
    steady: Vec<Candidate>,
    /// `None` where tuning takes no time from the launches.
    quick_size: Option<usize>,
    first_launch: Option<Instant>,
    time: Duration,
    launches: u32,
    /// The latest of them ran a provisional version.
    has_stopgap: bool,
    versions: usize,
    stage: Stage,
}

impl Profile {
    pub fn new(kernel: &Kernel, quick_size: Option<usize>) -> Self {
        // A variant's constants have 64 bits.
        let integers = (0..).zip(&kernel.arguments).filter(|(_, argument)| argument.is_integer && argument.size <= 8);
        let constants =
            integers.map(|(index, &Argument { offset, size, .. })| Constant { index, offset, size, value: 0 });
        Self::with(constants.filter(|_| quick_size <= Some(COSTLY_SIZE)), quick_size)
    }

    fn with(constants: impl Iterator<Item = Constant>, quick_size: Option<usize>) -> Self {
        Self {
            steady: constants.map(|constant| Candidate { constant, since: None, tuned_for: None, values: 0 }).collect(),
            quick_size,
            first_launch: None,
            time: Duration::ZERO,
            launches: 0,
            has_stopgap: false,
            versions: 0,
            stage: Stage::Unearned,
        }
    }

    /// Notes the arguments of the launch with that number.
    pub fn observe(&mut self, arguments: &[u8], launch: u64, has_stopgap: bool) {
        self.first_launch.get_or_insert_with(Instant::now);
        self.launches = self.launches.saturating_add(1);
        self.has_stopgap = has_stopgap;
        self.steady.retain_mut(|Candidate { constant, since, .. }| {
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

    pub fn age(&self) -> Duration {
        self.first_launch.map_or(Duration::ZERO, |first| first.elapsed())
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    fn cost_of_size(&self) -> Duration {
        COST_PER_BYTE * self.quick_size.unwrap_or(0).min(COSTLY_SIZE).saturating_sub(SMALL_SIZE) as u32
    }

    /// The time that a version is expected to take from the launches.
    pub fn cost(&self) -> Duration {
        self.quick_size.map_or(Duration::ZERO, |_| LEAST_COST + self.cost_of_size())
    }

    /// A provisional version is nearly as good as the next, so it must have run for as long as that takes to make.
    pub fn is_hot(&self) -> bool {
        if self.has_stopgap {
            self.time >= LEAST_COST + self.cost_of_size()
        } else {
            self.time >= HOT_TIME || self.launches >= HOT_LAUNCHES
        }
    }

    pub fn has_earned_tuning(&self) -> bool {
        self.launches >= HOT_LAUNCHES || self.time >= self.cost_of_size() / EARNED_PARTS
    }

    pub fn is_worth_leaving(&self) -> bool {
        self.time >= HOT_TIME.max(self.cost() / LEFTOVER_PARTS)
    }

    /// Whether that version makes the next one needless: it came after the launches that asked for one.
    pub fn is_served_by(&self, note: &Note) -> bool {
        let is_steady = |constant| self.steady.iter().any(|candidate| candidate.constant == constant);
        (!note.is_provisional || note.constants.len() == self.steady.len())
            && note.constants.iter().copied().all(is_steady)
    }

    /// Says whether a version is now to be asked for: none is on its way, and there is room.
    pub fn request(&mut self) -> bool {
        let is_open = self.stage == Stage::Unearned && self.versions < MAX_VERSIONS;
        if is_open {
            self.stage = Stage::Requested;
        }
        is_open
    }

    /// The constants of the version that was requested.
    pub fn begin_version(&mut self) -> Vec<Constant> {
        self.stage = Stage::Making;
        self.versions += 1;
        let is_last = self.versions >= MAX_VERSIONS;
        self.steady.retain_mut(|Candidate { constant, tuned_for, values, .. }| {
            *values += u32::from(tuned_for.replace(constant.value) != Some(constant.value));
            *values <= MAX_VALUES && !is_last
        });
        self.steady.iter().map(|candidate| candidate.constant).collect()
    }

    /// Counts a version of an earlier process, if that leaves room for one without constants.
    pub fn adopt_version(&mut self, constants: &[Constant]) -> bool {
        let has_room = self.versions + usize::from(!constants.is_empty()) < MAX_VERSIONS;
        self.versions += usize::from(has_room);
        has_room
    }

    /// The next version must be earned anew.
    pub fn end_version(&mut self) {
        self.stage = Stage::Unearned;
        self.first_launch = None;
        self.time = Duration::ZERO;
        self.launches = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Constant {
        /// In a kernel whose arguments are all bytes.
        pub fn byte(index: u32, value: u64) -> Self {
            Self { index, offset: index, size: 1, value }
        }
    }

    fn profile(quick_size: usize) -> Profile {
        Profile::with((0..3).map(|index| Constant::byte(index, 0)), Some(quick_size))
    }

    fn next_version(profile: &mut Profile) -> Vec<(u32, u64)> {
        assert!(profile.request() && !profile.request());
        let constants = profile.begin_version();
        profile.end_version();
        constants.iter().map(|constant| (constant.index, constant.value)).collect()
    }

    #[test]
    fn a_counter_is_no_constant() {
        let mut profile = profile(0);
        for launch in 0..HOT_LAUNCHES {
            assert!(!profile.is_hot());
            profile.observe(&[7, launch as u8, 9], launch.into(), false);
        }
        assert!(profile.is_hot());
        assert_eq!(next_version(&mut profile), [(0, 7), (2, 9)]);
        assert!(!profile.is_hot());
    }

    #[test]
    fn large_code_runs_longer_before_it_is_tuned() {
        let mut profiles = [SMALL_SIZE, SMALL_SIZE + 5000].map(profile);
        profiles.iter_mut().for_each(|profile| profile.add_time(39 * HOT_TIME));
        assert_eq!(profiles.each_ref().map(Profile::has_earned_tuning), [true, false]);
        profiles[1].add_time(HOT_TIME);
        assert!(profiles[1].has_earned_tuning());
    }

    #[test]
    fn sizes_that_change_rarely_are_followed_up_to_the_bounds() {
        let mut profile = profile(0);
        let phases: [_; MAX_VERSIONS] = [
            ([7, 1, 1], vec![(0, 7), (1, 1), (2, 1)]),
            ([7, 2, 1], vec![(0, 7), (1, 2), (2, 1)]),
            ([7, 3, 1], vec![(0, 7), (1, 3), (2, 1)]),
            ([7, 4, 1], vec![(0, 7), (2, 1)]),
            ([7, 5, 2], vec![(0, 7), (2, 2)]),
            ([7, 5, 3], vec![]),
        ];
        for (phase, (arguments, wanted)) in (0..).zip(phases) {
            profile.observe(&arguments, phase * 100, false);
            assert_eq!(next_version(&mut profile), wanted);
        }
        profile.observe(&[0; 3], 1000, false);
        assert!(!profile.request());
    }
}
