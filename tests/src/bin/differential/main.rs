//! Generates race-free kernels from seeds, and compares their results under two configurations of a driver.

mod case;
mod collectives;
mod configuration;
mod expressions;
mod generator;
mod loads;
mod marks;
mod statements;
mod types;
mod worker;

use std::{
    fs,
    ops::Range,
    path::PathBuf,
    process::ExitCode,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use clap::Parser;

use crate::{
    configuration::Configuration,
    generator::Feature,
    worker::{Outcome, Worker},
};

/// So many seeds are sorted by configuration at a time, so that one worker process takes several.
const ROUND: u64 = 1000;

/// Compares generated kernels under each width, instruction set and effort with `-cl-opt-disable` at width 1.
///
/// A configuration is words: NAME=VALUE sets a variable, and any other is a build option.
#[derive(Parser)]
struct Arguments {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many kernels
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// A configuration to test, in place of the built-in list. Seeds take turns among several
    #[arg(long, allow_hyphen_values = true)]
    under: Vec<Configuration>,
    /// The configuration that is taken to be right
    #[arg(long, allow_hyphen_values = true, default_value = configuration::REFERENCE)]
    reference: Configuration,
    /// Runs each kernel under every configuration
    #[arg(long)]
    every: bool,
    /// What the kernels must not use
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    /// The size that every kernel with sub-groups requires, for a device that has only one
    #[arg(long)]
    sub_group_size: Option<u32>,
    /// Runs this kernel, as an earlier run printed it or edited since, in place of generated ones
    #[arg(long)]
    file: Option<PathBuf>,
    /// Cuts a failing kernel down for as long as it fails in the same way
    #[arg(long)]
    shrink: bool,
    /// Stops after this many failures
    #[arg(long, default_value_t = 1)]
    failures: u64,
    /// Saves failing kernels in this folder, in place of printing them
    #[arg(long)]
    save: Option<PathBuf>,
    /// Prints the kernels, and runs nothing
    #[arg(long)]
    print: bool,
    /// Kernels to run at once
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    worker: Option<String>,
}

impl Arguments {
    fn seeds(&self) -> Range<u64> {
        self.seed..self.seed + self.count
    }

    /// With its marks.
    fn kernel(&self, seed: u64) -> String {
        match &self.file {
            Some(path) => fs::read_to_string(path).expect("the kernel's file"),
            None => generator::generate(seed, &self.without, self.sub_group_size),
        }
    }
}

#[derive(Default)]
struct Tally {
    compared: AtomicU64,
    failed: AtomicU64,
}

/// The kind of a failure, which shrinking must keep, and its details.
type Failure = (&'static str, String);

fn compare(source: &str, reference: &mut Worker, subject: &mut Worker) -> Option<Failure> {
    let Outcome::Results(wanted) = reference.run(source) else {
        return Some(("the reference failed", reference.run(source).to_string()));
    };
    match subject.run(source) {
        Outcome::Results(got) => case::difference(source, &wanted, &got).map(|details| ("results differ", details)),
        Outcome::Refused(reason) => Some(("it was refused", reason)),
        Outcome::Died(status) => Some(("the process died", status)),
    }
}

fn check(seed: u64, arguments: &Arguments, reference: &mut Worker, subject: &mut Worker) -> bool {
    let mut kernel = arguments.kernel(seed);
    let Some((kind, mut details)) = compare(&marks::strip(&kernel), reference, subject) else { return true };
    if arguments.shrink {
        kernel = marks::shrink(kernel, |source| match compare(source, reference, subject) {
            // A cut can leave a name undeclared.
            Some((new_kind, new_details)) if new_kind == kind && !new_details.contains("undeclared") => {
                details = new_details;
                true
            }
            _ => false,
        });
    }
    let (source, under) = (marks::strip(&kernel), &subject.configuration);
    let verdict = format!("--seed {seed} --under '{under}': {kind}: {details}");
    if let Some(folder) = &arguments.save {
        let path = folder.join(format!("{seed}.cl"));
        let saved = format!("{source}// {}\n", verdict.replace('\n', "\n// "));
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, saved)).expect("the kernel is saved");
        println!("{verdict}\n    {}", path.display());
    } else {
        println!("{source}\n{verdict}");
    }
    false
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let Some(options) = &arguments.worker {
        worker::serve(options);
        return ExitCode::SUCCESS;
    }
    if arguments.print {
        arguments.seeds().for_each(|seed| println!("{}", marks::strip(&arguments.kernel(seed))));
        return ExitCode::SUCCESS;
    }
    let turns = if arguments.under.is_empty() { Configuration::all() } else { arguments.under.clone() };
    let mut configurations = turns.clone();
    configurations.dedup();
    let Range { start, end } = arguments.seeds();
    let rounds = (start..end).step_by(ROUND as usize).map(|first| first..end.min(first + ROUND));
    let batches = Mutex::new(rounds.flat_map(|round| configurations.iter().map(move |under| (round.clone(), under))));
    let tally = Tally::default();
    let job = || {
        let mut reference = Worker::new(arguments.reference.clone());
        while let Some((round, under)) = { batches.lock().expect("no job has panicked").next() } {
            let mut subject = Worker::new(under.clone());
            for seed in round.filter(|seed| arguments.every || turns[(seed % turns.len() as u64) as usize] == *under) {
                if tally.failed.load(Relaxed) >= arguments.failures {
                    return;
                }
                let agrees = check(seed, &arguments, &mut reference, &mut subject);
                tally.failed.fetch_add((!agrees).into(), Relaxed);
                let compared = tally.compared.fetch_add(1, Relaxed) + 1;
                if compared % 250 == 0 {
                    eprintln!("{compared} compared");
                }
            }
        }
    };
    thread::scope(|scope| (0..arguments.jobs).for_each(|_| _ = scope.spawn(job)));
    let (compared, failed) = (tally.compared.into_inner(), tally.failed.into_inner());
    println!("{compared} compared, {failed} failed");
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
