//! The notes that back ends leave during discovery.

use weft_abi::note::Note;
use weft_os::sync::Mutex;

static NOTES: Mutex<Vec<Note>> = Mutex::new(Vec::new());

/// Records why a device is absent, or a remark on one, for `weft doctor` and `weft info`.
pub fn note(note: Note) {
    NOTES.lock().push(note);
}

/// Every note so far, a line each.
pub fn notes() -> String {
    NOTES.lock().iter().map(Note::to_line).collect()
}
