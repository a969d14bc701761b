//! One diagnosis: the cause, the evidence and the remedy.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something is broken.
    Fault,
    /// Some programs, or a second GPU, will not work.
    Warning,
    /// Worth knowing, and no sign of trouble.
    Note,
}

#[derive(Serialize)]
pub struct Finding {
    /// A name that stays the same between releases.
    pub id: &'static str,
    pub severity: Severity,
    pub cause: String,
    pub evidence: Vec<String>,
    /// Shell commands, in order.
    pub commands: Vec<String>,
    /// What the commands cannot do.
    pub advice: Option<String>,
}

impl Finding {
    pub fn new(id: &'static str, severity: Severity, cause: impl Display) -> Self {
        Self { id, severity, cause: cause.to_string(), evidence: Vec::new(), commands: Vec::new(), advice: None }
    }

    /// Adds each line of the text.
    pub fn evidence(&mut self, text: impl Display) -> &mut Self {
        self.evidence.extend(text.to_string().lines().filter(|line| !line.trim().is_empty()).map(String::from));
        self
    }

    pub fn command(&mut self, command: impl Display) -> &mut Self {
        self.commands.push(command.to_string());
        self
    }

    pub fn advice(&mut self, advice: impl Display) -> &mut Self {
        self.advice = Some(self.advice.take().map_or(advice.to_string(), |earlier| format!("{earlier} {advice}")));
        self
    }
}
