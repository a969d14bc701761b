//! What a back end tells `weft doctor` and `weft info` about a device, above all why it is absent.

use std::ffi::CStr;

use serde::{Deserialize, Serialize};

/// The platform's extension function `const char *(void)`: every note, as [`Note::to_line`] writes it. The text lives
/// as long as the process.
pub const FUNCTION: &CStr = c"clGetPlatformNotesWEFT";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// Its name in `WEFT_DEVICES`.
    pub back_end: String,
    /// The device, library or server.
    pub subject: String,
    pub state: NoteState,
    pub text: String,
    /// A command that would mend it.
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteState {
    /// The device is listed, and the note is a remark on it.
    Present,
    /// It is left out by design, or lacks a feature.
    Skipped,
    /// It should work and does not.
    Failed,
}

impl NoteState {
    fn word(self) -> &'static str {
        match self {
            Self::Present => "present",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }
}

impl Note {
    /// Five fields with tabs between, so that a command and a driver of different releases understand each other.
    pub fn to_line(&self) -> String {
        let remedy = self.remedy.as_deref().unwrap_or_default();
        let fields = [&self.back_end, &self.subject, self.state.word(), &self.text, remedy];
        fields.map(|field| field.replace(char::is_control, " ")).join("\t") + "\n"
    }

    pub fn from_line(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.trim_end_matches('\n').split('\t').collect();
        let &[back_end, subject, state, text, remedy, ..] = fields.as_slice() else { return None };
        let states = [NoteState::Present, NoteState::Skipped, NoteState::Failed];
        Some(Self {
            back_end: back_end.into(),
            subject: subject.into(),
            state: states.into_iter().find(|known| known.word() == state)?,
            text: text.into(),
            remedy: (!remedy.is_empty()).then(|| remedy.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_stays_one_line_whatever_its_text_holds() {
        let note = |text: &str| Note {
            back_end: "remote".into(),
            subject: "ssh://host".into(),
            state: NoteState::Failed,
            text: text.into(),
            remedy: None,
        };
        assert_eq!(Note::from_line(&note("a\tb\nc\0").to_line()), Some(note("a b c ")));
    }
}
