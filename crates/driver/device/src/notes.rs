//! The notes that back ends leave during discovery.

use std::sync::{Mutex, PoisonError};

use weft_abi::note::Note;

static NOTES: Mutex<Vec<Note>> = Mutex::new(Vec::new());

/// Records why a device is absent, or a remark on one, for `weft doctor` and `weft info`.
pub fn note(note: Note) {
    NOTES.lock().unwrap_or_else(PoisonError::into_inner).push(note);
}

/// Every note so far, a line each.
pub fn notes() -> String {
    NOTES.lock().unwrap_or_else(PoisonError::into_inner).iter().map(Note::to_line).collect()
}
