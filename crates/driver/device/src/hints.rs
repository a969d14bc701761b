//! What an application would like of a queue. A back end follows them as far as it can, and no result depends on them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hints {
    /// Whose commands go first, where streams compete.
    pub priority: Level,
    /// At [`Level::Low`], energy matters more than time.
    pub throttle: Level,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Low,
    #[default]
    Medium,
    High,
}
