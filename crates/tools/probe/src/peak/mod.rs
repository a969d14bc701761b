//! The measurements of `weft peak`, which the probe's process takes.

mod measure;
mod test;

pub(crate) use measure::{Benchmark, measure};
use serde::{Deserialize, Serialize};
pub use test::{Section, Test};

/// What a probe is to measure.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The device's index among its driver's.
    pub device: usize,
    pub sections: Vec<Section>,
    pub quick: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Measurement {
    Value(f64),
    Unsupported,
    Failed(String),
}

impl Measurement {
    pub fn value(&self) -> Option<f64> {
        if let Self::Value(value) = self { Some(*value) } else { None }
    }

    pub fn failure(&self) -> Option<&str> {
        if let Self::Failed(reason) = self { Some(reason) } else { None }
    }
}
