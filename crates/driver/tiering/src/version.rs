//! One tuned version of a plan, and the rival layouts that the compiler offers for it.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{
            AtomicBool, AtomicU8, AtomicU32,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    time::{Duration, Instant},
};

use weft_os::sync::Mutex;

use crate::{
    history::Note,
    trial::{Side, Trial},
};

const MAX_RIVALS: u8 = 3;
/// A version runs this long before a rival is made, so that a short run keeps its cores.
const RIVAL_TIME: Duration = Duration::from_secs(1);
const NO_CHALLENGER: u8 = u8::MAX;

/// Tuned code, for the launches whose integer arguments have the values that it takes for granted.
pub struct Version<Code> {
    pub(crate) note: Note,
    /// By their numbers as rivals. None is removed, since a launch may be running it.
    layouts: [OnceLock<Code>; 1 + MAX_RIVALS as usize],
    holder: AtomicU8,
    challenger: AtomicU8,
    turns: AtomicU32,
    /// No better code is sought, so its launches need no timing.
    is_settled: AtomicBool,
    /// A launch never waits for it, and goes uncounted instead: many cores would queue, and a forked child for good.
    contest: Mutex<Contest>,
    made: Instant,
}

struct Contest {
    untried: Range<u8>,
    /// What its launches have taken.
    time: Duration,
    /// The first of `untried` has been asked for.
    is_pending: bool,
    trial: Trial,
}

impl<Code> Version<Code> {
    /// `rivals` is the compiler's count, which holds unless the note has a standing.
    pub(crate) fn new(note: Note, code: Code, rivals: u8) -> Self {
        let (holder, untried) = note.standing.clone().unwrap_or((0, 1..1 + rivals.min(MAX_RIVALS)));
        // What comes after a provisional version is one with more constants.
        let untried = if note.is_provisional { 0..0 } else { untried };
        let layouts: [OnceLock<Code>; _] = Default::default();
        _ = layouts[usize::from(holder)].set(code);
        Self {
            layouts,
            holder: holder.into(),
            challenger: NO_CHALLENGER.into(),
            turns: 0.into(),
            is_settled: (untried.is_empty() && !note.is_provisional).into(),
            contest: Mutex::new(Contest { untried, time: Duration::ZERO, is_pending: false, trial: Trial::default() }),
            made: Instant::now(),
            note,
        }
    }

    /// The fastest layout so far.
    #[inline]
    pub fn code(&self) -> &Code {
        self.layouts[usize::from(self.holder.load(Acquire))].get().expect("the holder has code")
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        self.is_settled.load(Relaxed)
    }

    /// The rival that is on trial, by its number.
    #[inline]
    pub fn challenger(&self) -> Option<(u8, &Code)> {
        let rival = self.challenger.load(Acquire);
        Some((rival, self.layouts.get(usize::from(rival))?.get()?))
    }

    /// The side that is to run the next piece of a trial.
    pub fn next_side(&self) -> Side {
        Side::of_turn(self.turns.fetch_add(1, Relaxed))
    }

    pub(crate) fn time(&self) -> Option<Duration> {
        Some(self.contest.try_lock()?.time)
    }

    pub(crate) fn age(&self) -> Duration {
        self.made.elapsed()
    }

    /// Adds to the time of its launches. Gives the rival that is now to be made, if any.
    pub(crate) fn charge(&self, time: Duration) -> Option<u8> {
        let mut contest = self.contest.try_lock()?;
        contest.time += time;
        let is_due = contest.time >= RIVAL_TIME && !contest.is_pending && !contest.untried.is_empty();
        contest.is_pending |= is_due;
        is_due.then_some(contest.untried.start)
    }

    pub(crate) fn begin_trial(&self, rival: u8, code: Code) {
        _ = self.layouts[usize::from(rival)].set(code);
        self.challenger.store(rival, Release);
    }

    /// Notes a piece of the trial of that rival. Gives the new standing if this ends it.
    pub(crate) fn record(&self, rival: u8, side: Side, items: u64, time: Duration) -> Option<Note> {
        let mut contest = self.contest.try_lock()?;
        if self.challenger.load(Relaxed) != rival {
            return None;
        }
        if contest.trial.record(side, items, time)? == Side::Challenger {
            self.holder.store(rival, Release);
        }
        Some(self.end_trial(&mut contest))
    }

    /// Passes over the pending rival, which has no code that can be used.
    pub(crate) fn forfeit(&self) -> Note {
        self.end_trial(&mut self.contest.lock())
    }

    fn end_trial(&self, contest: &mut Contest) -> Note {
        self.challenger.store(NO_CHALLENGER, Relaxed);
        contest.untried.start += 1;
        contest.is_pending = false;
        contest.trial = Trial::default();
        self.is_settled.store(contest.untried.is_empty(), Relaxed);
        Note { standing: Some((self.holder.load(Relaxed), contest.untried.clone())), ..self.note.clone() }
    }
}

#[cfg(test)]
mod tests {
    use weft_abi::Variant;

    use super::*;

    /// Each layout's code is the microseconds that it takes for a piece.
    #[test]
    fn each_rival_meets_the_holder_once_and_the_fastest_stays() {
        let speeds = [100, 60, 80, 50];
        let note = Note { plan: Variant::default(), constants: Vec::new(), is_provisional: false, standing: None };
        let version = Version::new(note, speeds[0], 7);
        assert_eq!(version.charge(RIVAL_TIME / 2), None);
        let mut standings = Vec::new();
        while let Some(rival) = version.charge(RIVAL_TIME / 2) {
            assert!(!version.is_settled() && version.charge(RIVAL_TIME).is_none());
            version.begin_trial(rival, speeds[usize::from(rival)]);
            while let Some((rival, challenger)) = version.challenger() {
                let side = version.next_side();
                let speed = if side == Side::Holder { version.code() } else { challenger };
                standings.extend(version.record(rival, side, 10, Duration::from_micros(*speed)));
            }
        }
        assert_eq!(Vec::from_iter(standings.iter().map(|note| note.variant().rival)), [1, 1, 3]);
        assert!(version.is_settled() && *version.code() == 50);

        let resumed = Version::new(standings.remove(0), 60, 0);
        assert_eq!((*resumed.code(), resumed.charge(RIVAL_TIME)), (60, Some(2)));
    }
}
