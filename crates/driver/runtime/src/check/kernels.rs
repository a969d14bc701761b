//! Hears what a checked launch finds, and tells its places apart.

use std::{collections::HashMap, sync::Arc};

use weft_device::finding::{Fault, Finding, Observer};
use weft_os::{fork::PerProcess, sync::Mutex};
use weft_reports::Report;

use super::{Sources, outlet, wording};
use crate::Kernel;

/// The most places whose numbers are remembered. Without one, the source is searched again.
const MAX_REMEMBERED: usize = 1 << 16;

struct Reporter {
    sources: Sources,
    program: [u8; 32],
}

pub fn observer(kernel: &Kernel) -> Arc<dyn Observer> {
    outlet::record_launch(&kernel.description().name);
    Arc::new(Reporter { sources: kernel.program().sources(), program: *kernel.digest() })
}

impl Observer for Reporter {
    fn met(&self, finding: &Finding) {
        self.record(finding, 1);
    }

    fn ended(&self, findings: Vec<Finding>) {
        for finding in findings.iter().filter(|finding| finding.count > 1) {
            self.record(finding, finding.count - 1);
        }
    }
}

impl Reporter {
    fn record(&self, finding: &Finding, count: u64) {
        static PLACES: PerProcess<Mutex<HashMap<u64, u64>>> = PerProcess::new();
        let other = if let Fault::Race { other, .. } = &finding.fault { Some(&other.frames) } else { None };
        let action = &finding.action;
        let kind = wording::kind(&finding.fault);
        let key = outlet::place((self.program, &finding.kernel, kind, action.operation, &action.frames, other));
        let report = || wording::report(finding, &self.sources);
        let mut places = PLACES.get_or_init(Mutex::default).lock();
        if places.len() == MAX_REMEMBERED {
            places.clear();
        }
        let place = *places.entry(key).or_insert_with(|| place_of(&report(), finding));
        drop(places);
        outlet::record(place, count, report);
    }
}

/// A source that is built with other options has the same places, and another source with the same names has not. The
/// two sides of a race may come in either order.
fn place_of(report: &Report, finding: &Finding) -> u64 {
    let mut sides: Vec<_> = report.sides.iter().map(|side| outlet::place(&side.frames)).collect();
    sides.sort_unstable();
    let operation = (sides.len() == 1).then_some(finding.action.operation);
    // Without lines, the object is all that tells two faults of one kernel apart.
    let object = finding.target.as_ref().filter(|_| finding.action.frames.is_empty());
    let object = object.map(|target| (target.object.argument, &target.object.name));
    outlet::place((report.kind, &report.kernel, sides, operation, object))
}
