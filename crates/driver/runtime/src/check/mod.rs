//! Writes a checked launch's findings to stderr.

use std::sync::Arc;

use weft_device::finding::{Finding, Observer};

use crate::Kernel;

struct Printer;

impl Observer for Printer {
    fn met(&self, _: &Finding) {}

    fn ended(&self, findings: Vec<Finding>) {
        findings.iter().for_each(|finding| weft_os::stdio::print_error(&format!("weft: {finding:?}\n")));
    }
}

pub(crate) fn observer(_: &Kernel) -> Arc<dyn Observer> {
    Arc::new(Printer)
}
