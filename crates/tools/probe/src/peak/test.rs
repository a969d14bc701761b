//! The list of things that `weft peak` measures.

use serde::{Deserialize, Serialize};

const WIDTHS: [usize; 5] = [1, 2, 4, 8, 16];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Bandwidth,
    Float,
    Double,
    Half,
    Int,
    Transfer,
    Latency,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Test {
    Read { width: usize },
    Arithmetic { scalar: &'static str, width: usize },
    Upload,
    Download,
    Copy,
    RoundTrip,
    Batched,
    Build,
}

impl Section {
    pub fn tests(self) -> Vec<Test> {
        let arithmetic = |scalar| WIDTHS.map(|width| Test::Arithmetic { scalar, width }).into();
        match self {
            Self::Bandwidth => WIDTHS.map(|width| Test::Read { width }).into(),
            Self::Float => arithmetic("float"),
            Self::Double => arithmetic("double"),
            Self::Half => arithmetic("half"),
            Self::Int => arithmetic("uint"),
            Self::Transfer => vec![Test::Upload, Test::Download, Test::Copy],
            Self::Latency => vec![Test::RoundTrip, Test::Batched, Test::Build],
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Bandwidth => "Memory reads, GB/s",
            Self::Float => "Single precision, GFLOP/s",
            Self::Double => "Double precision, GFLOP/s",
            Self::Half => "Half precision, GFLOP/s",
            Self::Int => "32-bit integers, GOP/s",
            Self::Transfer => "Transfers, GB/s",
            Self::Latency => "Latency (shorter is better)",
        }
    }
}

pub fn type_name(scalar: &str, width: usize) -> String {
    if width == 1 { scalar.into() } else { format!("{scalar}{width}") }
}

impl Test {
    pub fn name(self) -> String {
        match self {
            Self::Read { width } => type_name("float", width),
            Self::Arithmetic { scalar, width } => type_name(scalar, width),
            Self::Upload => "host to device".into(),
            Self::Download => "device to host".into(),
            Self::Copy => "device to device".into(),
            Self::RoundTrip => "launch and wait".into(),
            Self::Batched => "launch in a batch".into(),
            Self::Build => "build and first run".into(),
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Read { .. } | Self::Upload | Self::Download | Self::Copy => "GB/s",
            Self::Arithmetic { scalar: "uint", .. } => "GOP/s",
            Self::Arithmetic { .. } => "GFLOP/s",
            Self::RoundTrip | Self::Batched => "us",
            Self::Build => "ms",
        }
    }
}
