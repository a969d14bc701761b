//! Judges one kernel under one configuration, and finds out more about a failure.

use std::{collections::BTreeSet, fmt};

use weft_optimizations::Optimization;

use crate::{
    capabilities::{Capabilities, Capability},
    case::Case,
    configuration::Configuration,
    marks,
    oracle::Oracle,
    planting,
    worker::{Limits, Outcome, Worker},
};

/// Shrinking keeps the kind of a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Wrong,
    Unsteady,
    Refused,
    Hung,
    Died,
    /// The checker missed a planted fault, or reported anything else.
    Checker,
    /// A fault of the generator or the oracle.
    Invalid,
}

pub struct Failure {
    pub kind: Kind,
    pub details: String,
    /// The worker that showed it.
    tier: usize,
}

impl Failure {
    pub fn invalid(details: String) -> Self {
        Self { kind: Kind::Invalid, details, tier: 0 }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            Kind::Wrong => "results differ",
            Kind::Unsteady => "inexact results change",
            Kind::Refused => "it was refused",
            Kind::Hung => "it does not end",
            Kind::Died => "the process died",
            Kind::Checker => "the checker is wrong",
            Kind::Invalid => "the oracle rejects the kernel",
        };
        write!(formatter, "{kind}: {}", self.details)
    }
}

/// A worker for each tier of a configuration.
pub struct Trial {
    pub configuration: Configuration,
    workers: Vec<Worker>,
    /// The optimisations that fired in the last kernel.
    pub fired: BTreeSet<Optimization>,
    /// Whether the checker had to find a fault in it.
    pub has_found: bool,
}

impl Trial {
    pub fn new(configuration: &Configuration, device: &Capabilities, limits: Limits) -> Self {
        let tiers = match limits.launches {
            _ if device.has(Capability::Cpu) => configuration.tiers("WEFT_CPU_EFFORT"),
            1 if device.has(Capability::Cuda) => configuration.tiers("WEFT_CUDA_EFFORT"),
            1 if device.has(Capability::Vulkan) => configuration.tiers("WEFT_VULKAN_EFFORT"),
            _ => vec![configuration.clone()],
        };
        let workers = tiers.into_iter().map(|tier| Worker::new(tier, limits)).collect();
        Self { configuration: configuration.clone(), workers, fired: BTreeSet::new(), has_found: false }
    }

    pub fn judge(&mut self, case: &Case, wanted: &[u8]) -> Result<(), Failure> {
        self.fired.clear();
        let mut first: Option<Vec<u8>> = None;
        for (tier, worker) in self.workers.iter_mut().enumerate() {
            let outcome = worker.run(&case.source);
            self.fired.extend(worker.fired());
            let effort = worker.configuration.variables().find(|(name, _)| name.ends_with("_EFFORT"));
            let code = effort.map_or("its code".into(), |(_, effort)| format!("{effort} code"));
            let fail = |kind, details: String| Err(Failure { kind, details: format!("in {code}, {details}"), tier });
            let results = match outcome {
                Outcome::Results(results) => results,
                Outcome::Refused(reason) => return fail(Kind::Refused, reason),
                Outcome::Hung => return fail(Kind::Hung, "within the time limit".into()),
                Outcome::Died(status) => return fail(Kind::Died, status),
            };
            if worker.configuration.is_checked() {
                let (ledger, text) = worker.ledger();
                match planting::judge(case, wanted, &ledger.findings) {
                    Ok(has_found) => self.has_found = has_found,
                    Err(details) => return fail(Kind::Checker, format!("{details}\n{text}")),
                }
            }
            for got in results.chunks(wanted.len()) {
                if let Some(details) = case.difference(wanted, got) {
                    return fail(Kind::Wrong, details);
                }
                if let Some(details) = case.inexact_difference(first.get_or_insert_with(|| got.into()), got) {
                    return fail(Kind::Unsteady, details);
                }
            }
        }
        Ok(())
    }

    /// Cuts a marked kernel down for as long as it stays valid and fails in the same way.
    pub fn shrink(&mut self, marked: String, failure: &mut Failure, oracle: &Oracle) -> String {
        marks::shrink(marked, |source| {
            let case = Case::parse(source.into());
            let Ok(wanted) = oracle.doubt(&case) else { return false };
            let Err(new) = self.judge(&case, &wanted) else { return false };
            let is_same = new.kind == failure.kind && new.tier == failure.tier && !new.details.contains("undeclared");
            if is_same {
                *failure = new;
            }
            is_same
        })
    }

    /// The optimisations that mend a failing kernel when they are turned off, each alone.
    pub fn blame(&mut self, case: &Case, wanted: &[u8], device: &Capabilities, limits: Limits) -> Vec<&str> {
        // A compiler that fails reports no counts.
        let is_refused = self.judge(case, wanted).is_err_and(|failure| failure.kind == Kind::Refused);
        let suspects = Optimization::ALL.iter().filter(|suspect| is_refused || self.fired.contains(suspect));
        let mends = |&&suspect: &&Optimization| {
            Self::new(&self.configuration.without(suspect), device, limits).judge(case, wanted).is_ok()
        };
        suspects.filter(mends).map(|suspect| suspect.name()).collect()
    }
}
