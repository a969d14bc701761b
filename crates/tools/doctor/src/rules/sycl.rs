//! Why Intel's SYCL runtime does not show a device that works.

use std::path::Path;

use super::{Diagnosis, Rule};
use crate::{
    facts::{Facts, Family, Trial, variable},
    finding::Severity,
};

pub const RULES: &[Rule] = &[allow_list, selector];

const ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";
const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";

/// The runtime that the named program loads.
fn runtime(facts: &Facts) -> Option<&Path> {
    let is_runtime =
        |path: &&Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libsycl."));
    facts.program.as_ref()?.libraries.iter().map(|path| path.as_path()).find(is_runtime)
}

fn works(trial: &&Trial) -> bool {
    trial.outcome.devices().any(|device| device.works())
}

fn allow_list(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(runtime) = runtime(facts) else { return };
    let Some(weft) = facts.driver(Family::Weft).filter(works) else { return };
    let (cause, evidence) = match variable(ALLOW_LIST) {
        None => (
            "Some builds of Intel's SYCL runtime hide Weft, as they do every platform that is not Intel's.",
            format!("{ALLOW_LIST} is not set"),
        ),
        Some(list) if list.is_empty() || list.contains("Weft") => return,
        Some(list) => (
            "The SYCL runtime shows only the devices on its allow list, which does not name Weft.",
            format!("{ALLOW_LIST}={list}"),
        ),
    };
    diagnosis
        .add("sycl-allow-list", Severity::Warning, cause)
        .evidence(format!("the program loads {}", runtime.display()))
        .evidence(evidence)
        .evidence(format!("{} ran a kernel", weft.name()))
        .command(format!("export {ALLOW_LIST}="))
        .advice("An empty list allows every device. `weft run -- PROGRAM` gives one where none is set.");
}

/// Whether a value such as `opencl:gpu,cpu;!level_zero:*` may let an OpenCL device of some type through.
fn may_select(selector: &str, device_type: &str) -> bool {
    let (refusals, choices): (Vec<_>, Vec<_>) = selector.split(';').partition(|term| term.starts_with('!'));
    let names = |term: &str, takes_numbers: bool| {
        let (back_end, devices) = term.trim_start_matches('!').split_once(':').unwrap_or_default();
        let mut devices = devices.split(',').filter_map(|device| device.split('.').next());
        let fits = |device: &str| {
            device == "*" || device.eq_ignore_ascii_case(device_type) || takes_numbers && device.parse::<u32>().is_ok()
        };
        (back_end == "*" || back_end.eq_ignore_ascii_case("opencl")) && devices.any(fits)
    };
    let is_chosen = choices.is_empty() || choices.iter().any(|term| names(term, true));
    is_chosen && !refusals.iter().any(|term| names(term, false))
}

fn selector(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(value) = variable(SELECTOR).filter(|_| runtime(facts).is_some()) else { return };
    let mut types: Vec<_> = facts.working_devices().map(|device| device.properties.device_type()).collect();
    types.sort_unstable();
    types.dedup();
    if !types.is_empty() && !types.iter().any(|device_type| may_select(&value, device_type)) {
        diagnosis
            .add("sycl-selector", Severity::Warning, format!("{SELECTOR} hides every OpenCL device from SYCL."))
            .evidence(format!("{SELECTOR}={value}"))
            .evidence(format!("the back end `opencl` has devices of these types: {}", types.join(", ")))
            .command(format!("unset {SELECTOR}"));
    }
}
