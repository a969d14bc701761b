//! A run over many seeds: which kernel gets which configuration, the jobs that share them, and the report.

use std::{fs, sync::Mutex, thread};

use crate::{
    Arguments,
    capabilities::Capabilities,
    case::Case,
    configuration::Configuration,
    coverage::Coverage,
    generate::{self, Feature},
    marks,
    oracle::{Care, Oracle},
    trial::{Failure, Kind, Trial},
    worker::Worker,
};

/// The seeds in a row that have one configuration, so that its processes serve several.
const TURN: u64 = 5;
/// The kernels that the oracle builds together.
const BATCH: usize = 20;

#[derive(Default)]
struct Tally {
    compared: u64,
    /// The kernels whose planted fault had to be found, and was.
    found: u64,
    /// The seeds.
    failed: Vec<u64>,
    coverage: Coverage,
}

pub struct Campaign<'a> {
    arguments: &'a Arguments,
    turns: Vec<Configuration>,
    device: Capabilities,
    tally: Mutex<Tally>,
}

impl<'a> Campaign<'a> {
    pub fn new(arguments: &'a Arguments) -> Self {
        let mut turns = if arguments.under.is_empty() { Configuration::turns() } else { arguments.under.clone() };
        if arguments.plant.is_some() {
            turns = turns.iter().map(Configuration::checked).collect();
        }
        let device = Worker::new(turns[0].clone(), arguments.limits).capabilities();
        Self { arguments, turns, device, tally: Mutex::default() }
    }

    /// Each seed with its marked kernel.
    fn kernels(&self) -> impl Iterator<Item = (u64, String)> {
        let Arguments { seed: first, count, file, without, about, plant, .. } = self.arguments;
        (*first..first + count).filter_map(move |seed| {
            if let Some(path) = file {
                return Some((seed, fs::read_to_string(path).expect("the kernel's file")));
            }
            let (subject, kernel) = generate::kernel(seed, &self.device, without, *plant);
            (about.is_empty() || about.contains(&subject)).then_some((seed, kernel))
        })
    }

    pub fn print(&self) {
        self.kernels().for_each(|(_, kernel)| println!("{}", marks::strip(&kernel)));
    }

    /// Returns whether all is well.
    pub fn run(&self) -> bool {
        let oracle = Oracle::new();
        let kernels = Mutex::new(self.kernels());
        let next_batch = || kernels.lock().expect("no job has panicked").by_ref().take(BATCH).collect::<Vec<_>>();
        let job = || {
            let mut trials = Vec::new();
            while self.run_batch(&next_batch(), &oracle, &mut trials) {}
        };
        thread::scope(|scope| (0..self.arguments.jobs).for_each(|_| _ = scope.spawn(job)));

        let tally = self.tally();
        if self.arguments.statistics {
            tally.coverage.print(&self.device);
        }
        let threshold = self.arguments.fired.max(self.arguments.statistics.into());
        let rare = tally.coverage.under(threshold, &self.device);
        if !rare.is_empty() {
            println!("fired in fewer than {threshold} kernels: {}", rare.join(", "));
        }
        if let Some(seed) = tally.failed.iter().min() {
            println!("the first failure took {} seeds", seed - self.arguments.seed + 1);
        }
        if self.arguments.plant.is_some() {
            println!("{} planted faults found", tally.found);
        }
        println!("{} compared, {} failed", tally.compared, tally.failed.len());
        tally.failed.is_empty() && (rare.is_empty() || self.arguments.fired == 0)
    }

    fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.tally.lock().expect("no job has panicked")
    }

    /// Earlier seeds than a failure's still run, so that the first failure does not depend on the jobs.
    fn is_past_the_end(&self, seed: u64) -> bool {
        self.tally().failed.iter().filter(|&&failed| failed <= seed).count() >= self.arguments.failures
    }

    fn configurations(&self, seed: u64) -> Vec<&Configuration> {
        let Arguments { under, without, every, .. } = self.arguments;
        // The cost model seldom finds that a rewrite pays in so short a kernel, so half of those about one insist.
        let subject = || generate::kernel(seed, &self.device, without, None).0;
        let is_about_rewrites =
            || matches!(subject(), Feature::OwnLoops | Feature::Vectors | Feature::Arrays | Feature::SubGroups);
        if !every && under.is_empty() && seed % 2 == 1 && is_about_rewrites() {
            let insisting: Vec<_> = self.turns.iter().filter(|turn| turn.insists_on_rewrites()).collect();
            // Only the processor's widest registers, which come first, hold several sub-groups.
            let turn = if subject() == Feature::SubGroups { 0 } else { seed as usize / 2 % insisting.len() };
            return vec![insisting[turn]];
        }
        if !every {
            return vec![&self.turns[(seed / TURN) as usize % self.turns.len()]];
        }
        let firsts = self.turns.iter().enumerate().filter(|&(at, turn)| !self.turns[..at].contains(turn));
        firsts.map(|(_, turn)| turn).collect()
    }

    /// Returns whether to go on. `trials` keeps the processes of the first configuration and of the latest.
    fn run_batch(&self, kernels: &[(u64, String)], oracle: &Oracle, trials: &mut Vec<Trial>) -> bool {
        if kernels.first().is_none_or(|(seed, _)| self.is_past_the_end(*seed)) {
            return false;
        }
        let cases: Vec<_> = kernels.iter().map(|(_, kernel)| Case::parse(marks::strip(kernel))).collect();
        let batch = oracle.build(&cases, if self.arguments.validate { Care::Doubting } else { Care::Trusting });
        for (number, ((seed, kernel), case)) in kernels.iter().zip(&cases).enumerate() {
            let wanted = batch.as_ref().map_or_else(|_| oracle.doubt(case), |batch| batch.run(number, case));
            for configuration in self.configurations(*seed) {
                if self.is_past_the_end(*seed) {
                    return false;
                }
                if trials.iter().all(|trial| trial.configuration != *configuration) {
                    // An emulator is slow to start a process, and its machine has few configurations.
                    trials.retain(|trial| trial.configuration == self.turns[0] || weft_tests::is_emulated());
                    trials.push(Trial::new(configuration, &self.device, self.arguments.limits));
                }
                let trial = trials.iter_mut().find(|trial| trial.configuration == *configuration).expect("its trial");
                let verdict = match &wanted {
                    Err(reason) => Err(Failure::invalid(reason.clone())),
                    Ok(_) if self.arguments.validate => Ok(()),
                    Ok(wanted) => trial.judge(case, wanted),
                };
                self.count(*seed, trial, verdict.is_ok());
                if let Err(failure) = verdict {
                    self.report(*seed, kernel, failure, trial, oracle);
                }
            }
        }
        true
    }

    fn count(&self, seed: u64, trial: &Trial, is_right: bool) {
        let mut tally = self.tally();
        tally.compared += 1;
        if is_right {
            tally.coverage.add_kernel(&trial.fired);
            tally.found += u64::from(trial.has_found);
        } else {
            tally.failed.push(seed);
        }
        if tally.compared.is_multiple_of(500) {
            eprintln!("{} compared, {} failed", tally.compared, tally.failed.len());
        }
    }

    fn report(&self, seed: u64, kernel: &str, mut failure: Failure, trial: &mut Trial, oracle: &Oracle) {
        let mut case = Case::parse(marks::strip(kernel));
        if let Err(reason) = oracle.doubt(&case) {
            failure = Failure::invalid(reason);
        }
        if self.arguments.shrink && failure.kind != Kind::Invalid {
            case = Case::parse(marks::strip(&trial.shrink(kernel.into(), &mut failure, oracle)));
        }
        let mut verdict = format!("--seed {seed} --under '{}': {failure}", trial.configuration);
        if self.arguments.blame
            && let Ok(wanted) = oracle.doubt(&case)
        {
            verdict += &match &trial.blame(&case, &wanted, &self.device, self.arguments.limits)[..] {
                [] => "\nno optimisation's switch mends it".into(),
                names => format!("\nit is right with WEFT_DISABLE={}", names.join(" or ")),
            };
        }
        let Some(folder) = &self.arguments.save else { return println!("{}\n{verdict}", case.source) };
        let path = folder.join(format!("{seed}.cl"));
        let saved = format!("{}// {}\n", case.source, verdict.replace('\n', "\n// "));
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, saved)).expect("the kernel is saved");
        println!("{verdict}\n    {}", path.display());
    }
}
