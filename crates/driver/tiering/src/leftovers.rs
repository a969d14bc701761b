//! The versions that this process has earned and will not make. At its exit a compiler takes them, for the next run.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use weft_os::{fork::PerProcess, sync::Mutex};

use crate::history::{History, Note};

/// Each holds its program's portable IR.
const KEPT: usize = 32;

pub struct Leftover {
    pub history: Arc<History>,
    pub note: Note,
    /// What the kernel's launches took for want of it.
    pub time: Duration,
}

/// The costliest is first.
fn leftovers() -> &'static Mutex<Vec<Leftover>> {
    static LEFTOVERS: PerProcess<Mutex<Vec<Leftover>>> = PerProcess::new();
    LEFTOVERS.get_or_init(Mutex::default)
}

pub fn add(leftover: Leftover) {
    let mut leftovers = leftovers().lock();
    leftovers.push(leftover);
    leftovers.sort_by_key(|leftover| Reverse(leftover.time));
    leftovers.truncate(KEPT);
}

pub fn hand_over() {
    let Some(mut leftovers) = leftovers().try_lock().map(|mut leftovers| std::mem::take(&mut *leftovers)) else {
        return;
    };
    leftovers.retain(|leftover| leftover.history.overrun.is_none());
    leftovers.iter().for_each(|leftover| leftover.history.save(leftover.note.clone()));
    weft_program::finish_after_exit(
        leftovers.iter().map(|leftover| (&leftover.history.kernel, leftover.note.variant())),
    );
}
