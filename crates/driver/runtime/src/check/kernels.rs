//! Hears what a checked launch finds.

use std::{mem::discriminant, sync::Arc};

use weft_device::finding::{Fault, Finding, Observer};

use super::{Sources, outlet, wording};
use crate::Kernel;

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
        let Finding { kernel, fault, action, target, .. } = finding;
        let other = if let Fault::Race { other, .. } = fault { Some(&other.frames) } else { None };
        let site = (self.program, kernel, wording::kind(fault), &action.frames, other);
        // One place may read and write, and which side of a race comes first is chance.
        let operation = other.is_none().then_some(action.operation);
        // Without lines, the object is all that tells two faults of one kernel apart.
        let object = target.as_ref().filter(|_| action.frames.is_empty());
        let object = object.map(|target| (target.object.argument, &target.object.name));
        let detail = (discriminant(fault), operation, object);
        outlet::record(site, detail, count, || wording::report(finding, &self.sources));
    }
}
