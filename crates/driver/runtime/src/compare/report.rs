//! What is written to stderr: each kernel's first difference at once, and a summary at exit.

use std::collections::BTreeMap;

use weft_os::fork::PerProcess;
use weft_os::sync::{Mutex, MutexGuard};
use weft_program::{Argument, ArgumentKind};

use super::comparison::Comparison;
use super::difference::Difference;
use super::element::{Element, Number, bits_of};
use super::footprint::{Subject, View};
use crate::Error;

/// A forked child counts its own launches.
fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: PerProcess<Mutex<Tally>> = PerProcess::new();
    TALLY.get_or_init(Mutex::default).lock()
}

pub enum Outcome {
    Agrees,
    Differs(Finding),
    /// With the reason.
    NotCompared(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unexplained,
    MayDependOnOrder,
    DependsOnOrder,
}

pub struct Finding {
    verdict: Verdict,
    text: String,
}

/// Counts of launches.
#[derive(Default)]
struct Tally {
    launches: u64,
    agreeing: u64,
    /// By verdict and kernel.
    differing: BTreeMap<(Verdict, String), u64>,
    /// By kernel and reason.
    left_out: BTreeMap<(String, String), u64>,
}

impl Outcome {
    pub fn not_compared(error: &Error) -> Self {
        Self::NotCompared(error.reason().into())
    }
}

impl Verdict {
    fn label(self) -> &'static str {
        match self {
            Self::Unexplained => "DIFFERS",
            Self::MayDependOnOrder => "may depend on order",
            Self::DependsOnOrder => "depends on order or on uninitialised variables",
        }
    }

    fn explanation(self) -> &'static str {
        match self {
            Self::Unexplained => {
                "Neither order nor uninitialised variables explain it. Unless the kernel has undefined behaviour, Weft is at fault"
            }
            Self::MayDependOnOrder => {
                "It reads atomics or volatile memory, or has floating-point atomics, so both results may be right"
            }
            Self::DependsOnOrder => {
                "The reference code itself gives another result in reverse order, with other bytes in its variables"
            }
        }
    }
}

impl Finding {
    pub fn new(verdict: Verdict, comparison: &Comparison, view: &View, difference: &Difference) -> Self {
        let kernel = comparison.description();
        let subject = match view.subject {
            Subject::Argument(index) => {
                let Argument { name, type_name, .. } = &kernel.arguments[index];
                format!("argument {index} ({})", format!("{type_name} {name}").trim())
            }
            Subject::Declared(index) => format!("pointer {index} of clSetKernelExecInfo"),
            Subject::Globals => "the program-scope variables".into(),
        };
        let [actual, reference] = difference.values.map(|bits| view.element.show(bits));
        let grid = &comparison.grid;
        let axes = comparison.grid.dimensions as usize;
        let global = &grid.global[..axes];
        let group = &grid.group[..axes];
        let offset = &grid.offset[..axes];
        let lines = [
            format!(
                "kernel '{}' {} in launch {}, on {}",
                kernel.name,
                verdict.label(),
                comparison.number,
                comparison.device().name()
            ),
            format!("  {subject}, {}: {actual}, but {reference} in the reference", difference.place(view)),
            format!("  elements of it that differ: {}", difference.count),
            format!("  global size {global:?}, local size {group:?}, offset {offset:?}{}", scalars(comparison)),
            format!("  {}", verdict.explanation()),
        ];
        Self { verdict, text: lines.join("\n") }
    }
}

/// The values of the scalar arguments, for which tuned code may have been made.
fn scalars(comparison: &Comparison) -> String {
    let show = |(index, argument): (usize, &Argument)| {
        let element = Element::of_argument(argument);
        let is_scalar = element.number != Number::Unknown && element.size == argument.size.into();
        (argument.kind == ArgumentKind::Value && is_scalar).then(|| {
            let bits = bits_of(&comparison.arguments[argument.offset as usize..][..argument.size as usize]);
            let name = if argument.name.is_empty() { format!("argument {index}") } else { argument.name.clone() };
            format!(", {name} = {}", element.show(bits))
        })
    };
    comparison.description().arguments.iter().enumerate().filter_map(show).collect()
}

/// Returns the launch's number. The first call sees to the summary.
pub fn count_launch() -> u64 {
    let mut tally = tally();
    if tally.launches == 0 {
        weft_os::process::at_exit(summarize);
    }
    tally.launches += 1;
    tally.launches
}

pub fn record(kernel: &str, outcome: Outcome) {
    let mut tally = tally();
    match outcome {
        Outcome::Agrees => tally.agreeing += 1,
        Outcome::NotCompared(reason) => *tally.left_out.entry((kernel.into(), reason)).or_default() += 1,
        Outcome::Differs(Finding { verdict, text }) => {
            let count = tally.differing.entry((verdict, kernel.into())).or_default();
            *count += 1;
            if *count == 1 {
                print_lines(&text);
            }
        }
    }
}

extern "C" fn summarize() {
    // A forked child also inherits its parent's handler.
    let tally = std::mem::take(&mut *tally());
    let launches = tally.launches;
    if launches == 0 {
        return;
    }
    let differing: u64 = tally.differing.values().sum();
    let of_faults = tally.differing.iter().filter(|((verdict, _), _)| *verdict == Verdict::Unexplained);
    let unexplained: u64 = of_faults.map(|(_, count)| count).sum();
    let compared = tally.agreeing + differing;
    let mut lines = vec![format!(
        "compared {compared} of {launches} launches: {} agree, {unexplained} differ, {} are not determined",
        tally.agreeing,
        differing - unexplained,
    )];
    for ((verdict, kernel), count) in &tally.differing {
        lines.push(format!("  {count} of '{kernel}': {}", verdict.label()));
    }
    for ((kernel, reason), count) in &tally.left_out {
        lines.push(format!("  {count} of '{kernel}': not compared, since {reason}"));
    }
    let unfinished = launches - compared - tally.left_out.values().sum::<u64>();
    if unfinished > 0 {
        lines.push(format!("  {unfinished}: not compared, since they failed or had not ended"));
    }
    print_lines(&lines.join("\n"));
}

fn print_lines(text: &str) {
    let text: String = text.lines().map(|line| format!("weft: {line}\n")).collect();
    // A closed stderr must not harm the application.
    weft_os::stdio::print_error(&text);
}
