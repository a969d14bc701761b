//! Commands that are given once and run many times.

use std::{any::Any, sync::Arc};

use crate::{Command, Fill, Launch, Place, Side, Transfer};

/// Whatever [`crate::Device::record`] wants handed back with each replay.
pub type Recording = Arc<dyn Any + Send + Sync>;

/// A command that can be run again.
#[derive(Clone, PartialEq)]
pub enum Step {
    Transfer(Transfer),
    Fill(Fill),
    Launch(Launch),
}

impl Step {
    /// `None` for a command that cannot be run again.
    pub fn of(command: Command) -> Option<Self> {
        match command {
            Command::Transfer(transfer) => Some(Self::Transfer(transfer)),
            Command::Fill(fill) => Some(Self::Fill(fill)),
            Command::Launch(launch) => Some(Self::Launch(launch)),
            Command::Marker | Command::Call(_) | Command::Replay(_) => None,
        }
    }

    /// Whether it copies or fills memory that is a [`Place::Host`].
    pub fn names_host_memory(&self) -> bool {
        let is_host = |side: Side| matches!(side.start, Place::Host(_));
        match self {
            Self::Transfer(transfer) => is_host(transfer.source) || is_host(transfer.target),
            Self::Fill(fill) => is_host(fill.target),
            Self::Launch(_) => false,
        }
    }
}

impl From<Step> for Command {
    fn from(step: Step) -> Self {
        match step {
            Step::Transfer(transfer) => Self::Transfer(transfer),
            Step::Fill(fill) => Self::Fill(fill),
            Step::Launch(launch) => Self::Launch(launch),
        }
    }
}
