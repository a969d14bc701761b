//! What earlier processes have learnt of one kernel: its tuned versions, and the traits of its quick code.
//!
//! It is one entry of the disk cache. Of processes that write it at once the last wins, and the others' code is found
//! again when it is hot.

use std::{ops::Range, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use weft_abi::Variant;
use weft_os::sync::Mutex;
use weft_program::TargetKernel;

use crate::profile::{Constant, MAX_VERSIONS};

/// The most versions, and the most variants of quick code, that are noted for a kernel.
const MAX_NOTES: usize = 64;

/// A tuned version that has been asked for. Its code may not have reached the cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// What all versions of its plan assume.
    pub plan: Variant,
    pub constants: Vec<Constant>,
    /// It leaves out arguments that are steady in a run, but differ between runs.
    pub is_provisional: bool,
    /// The fastest layout so far, and the rivals that it has yet to meet. `None` before any trial.
    pub standing: Option<(u8, Range<u8>)>,
}

impl Note {
    pub fn variant(&self) -> Variant {
        let mut variant = self.plan.clone();
        variant.constants.extend(self.constants.iter().map(|constant| (constant.index, constant.value)));
        variant.constants.sort_unstable();
        variant.rival = self.standing.as_ref().map_or(0, |(best, _)| *best);
        variant
    }
}

/// A variant of quick code, and its encoded traits.
type QuickNote = (Variant, Vec<u8>);

/// Each list ends with the latest.
#[derive(Default, Serialize, Deserialize)]
struct Notes {
    versions: Vec<Note>,
    quick: Vec<QuickNote>,
}

impl Notes {
    fn add_version(&mut self, note: Note) {
        self.versions.retain(|old| old.plan != note.plan || old.constants != note.constants);
        let of_plan = |old: &Note| old.plan == note.plan;
        if self.versions.iter().filter(|old| of_plan(old)).count() >= MAX_VERSIONS {
            // A provisional version serves the runs that no other does.
            let oldest = self.versions.iter().position(|old| of_plan(old) && !old.is_provisional);
            self.versions.remove(oldest.or_else(|| self.versions.iter().position(of_plan)).unwrap_or_default());
        }
        push_bounded(&mut self.versions, note);
    }
}

fn add_quick(notes: &mut Vec<QuickNote>, note: QuickNote) {
    notes.retain(|(old, _)| *old != note.0);
    push_bounded(notes, note);
}

fn push_bounded<T>(list: &mut Vec<T>, latest: T) {
    if list.len() >= MAX_NOTES {
        list.remove(0);
    }
    list.push(latest);
}

pub struct History {
    pub(crate) kernel: TargetKernel,
    /// As the process found them.
    versions: Vec<Note>,
    /// Those that it found, and its own. Nobody waits for the lock, which a tuner may have held at a fork.
    quick: Mutex<Vec<QuickNote>>,
    /// How long tuning had gone on, in a run that was too short for it.
    pub(crate) overrun: Option<Duration>,
}

fn read(kernel: &TargetKernel) -> Notes {
    kernel.history().and_then(|bytes| postcard::from_bytes(&bytes).ok()).unwrap_or_default()
}

impl History {
    pub(crate) fn new(kernel: TargetKernel) -> Self {
        let Notes { versions, quick } = read(&kernel);
        let overrun = if versions.is_empty() { None } else { kernel.overrun() };
        Self { kernel, versions, quick: Mutex::new(quick), overrun }
    }

    /// What a back end must know of this quick code to do without it.
    pub fn quick_traits<T: DeserializeOwned>(&self, variant: &Variant) -> Option<T> {
        let notes = self.quick.try_lock()?;
        let (_, traits) = notes.iter().find(|(noted, _)| noted == variant)?;
        postcard::from_bytes(traits).ok()
    }

    /// They are saved with the next version.
    pub fn note_quick_traits(&self, variant: &Variant, traits: &impl Serialize) {
        if let Ok(traits) = postcard::to_stdvec(traits)
            && let Some(mut notes) = self.quick.try_lock()
        {
            add_quick(&mut notes, (variant.clone(), traits));
        }
    }

    pub(crate) fn versions_of(&self, plan: &Variant) -> Vec<Note> {
        self.versions.iter().filter(|note| note.plan == *plan).cloned().collect()
    }

    pub(crate) fn save(&self, note: Note) {
        let mut saved = read(&self.kernel);
        let own = self.quick.try_lock().map(|notes| notes.clone());
        own.into_iter().flatten().for_each(|note| add_quick(&mut saved.quick, note));
        saved.add_version(note);
        if let Ok(bytes) = postcard::to_stdvec(&saved) {
            self.kernel.keep_history(&bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_keeps_its_latest_versions_and_its_provisional_one() {
        let note = |value| Note {
            plan: Variant::default(),
            constants: vec![Constant::byte(0, value)],
            is_provisional: value == 0,
            standing: None,
        };
        let mut notes = Notes::default();
        (0..10).chain([7]).for_each(|value| notes.add_version(note(value)));
        assert_eq!(notes.versions, [0, 5, 6, 8, 9, 7].map(note));
    }
}
