//! Generates kernels from seeds, and compares a device's results with those of the same text built as C.

mod bench;
mod campaign;
mod capabilities;
mod case;
mod configuration;
mod coverage;
mod generate;
mod launch;
mod marks;
mod memory;
mod oracle;
mod planting;
mod trial;
mod worker;

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;

use crate::{campaign::Campaign, configuration::Configuration, generate::Feature, planting::Fault, worker::Limits};

/// Compares generated kernels on a device with the same kernels built by GCC.
///
/// A configuration is words: NAME=VALUE sets a variable, and any other is a build option. On the CPU device each kernel
/// runs as quick and as tuned code.
#[derive(Parser)]
struct Arguments {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many kernels
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// A configuration, in place of the CPU's turns. Seeds take turns among several, which must name one device
    #[arg(long, allow_hyphen_values = true)]
    under: Vec<Configuration>,
    /// Runs each kernel under every configuration
    #[arg(long)]
    every: bool,
    /// What the kernels must not use
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    /// Leaves out the seeds whose kernels are not about one of these
    #[arg(long, value_delimiter = ',')]
    about: Vec<Feature>,
    /// Plants a fault at a random statement of each kernel, which the checker must find if it is reached
    #[arg(long)]
    plant: Option<Fault>,
    /// Runs this kernel, as an earlier run printed it or edited since, in place of generated ones
    #[arg(long)]
    file: Option<PathBuf>,
    /// Cuts a failing kernel down for as long as it fails in the same way
    #[arg(long)]
    shrink: bool,
    /// Names the optimisations that mend a failing kernel when they are turned off
    #[arg(long)]
    blame: bool,
    /// Stops after this many failures, and says how many seeds the first one took
    #[arg(long, default_value_t = 1)]
    failures: usize,
    /// Prints in how many kernels each optimisation fired
    #[arg(long)]
    statistics: bool,
    /// Fails unless every optimisation of the device fires in at least this many kernels
    #[arg(long, default_value_t = 0)]
    fired: u64,
    /// Saves failing kernels in this folder, in place of printing them
    #[arg(long)]
    save: Option<PathBuf>,
    /// Prints the kernels, and runs nothing
    #[arg(long)]
    print: bool,
    /// Only has the oracle look for undefined behaviour and races in the kernels
    #[arg(long)]
    validate: bool,
    /// Kernels to run at once
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    #[command(flatten)]
    limits: Limits,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    worker: Option<String>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let Some(options) = &arguments.worker {
        worker::serve(options, arguments.limits);
        return ExitCode::SUCCESS;
    }
    let campaign = Campaign::new(&arguments);
    if arguments.print {
        campaign.print();
        return ExitCode::SUCCESS;
    }
    if campaign.run() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
