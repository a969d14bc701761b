//! Plants a fault in a kernel, and judges what the checker makes of any kernel.
//!
//! Each work-item counts how often it reaches the fault. The oracle runs the kernel without the fault itself, so its
//! counts say what the checker must report.

use std::collections::BTreeSet;

use fastrand::Rng;
use weft_reports::{Kind, Report};

use crate::{case::Case, launch::Launch, marks, memory::WITNESSES};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Fault {
    Overrun,
    Race,
}

impl Fault {
    /// It ends the fault's line.
    fn comment(self) -> &'static str {
        match self {
            Self::Overrun => "// the planted overrun",
            Self::Race => "// the planted race",
        }
    }

    /// Puts it before any statement, within whatever loops and branches that has.
    pub fn plant(self, statements: &mut String, rng: &mut Rng) {
        // The victim has four words for each work-item. Each overrun is one access.
        let choices = match self {
            Self::Overrun => &[
                "victim[4 * items + gid] = 1;",
                "victim[4 * gid] = victim[-1 - (int)gid];",
                "victim[4 * items + gid * 100003 % 1000003] = gid;",
                "vstore4((uint4)(1), 0, victim + 4 * items - 1 - gid % 3);",
            ][..],
            Self::Race => &["victim[0] = gid + 1;", "victim[1] += gid + 1;", "vstore2((uint2)(gid + 1), 1, victim);"],
        };
        let fault = choices[rng.usize(..choices.len())];
        // The oracle counts no visits to code that only the device has.
        let mut starts = marks::statement_starts(statements);
        starts.retain(|&start| statements[..start].rfind("#ifdef") <= statements[..start].rfind("#endif"));
        let start = rng.choice(starts).unwrap_or(0);
        let text = format!("{WITNESSES}[gid]++;\n#ifdef __OPENCL_VERSION__\n{fault} {}\n#endif\n", self.comment());
        statements.insert_str(start, &text);
    }

    fn of_line(line: &str) -> Option<Self> {
        [Self::Overrun, Self::Race].into_iter().find(|fault| line.ends_with(fault.comment()))
    }
}

/// Fails on a report that is false or missing. Otherwise says whether there had to be one.
pub fn judge(case: &Case, wanted: &[u8], reports: &[Report]) -> Result<bool, String> {
    let planted = (1..).zip(case.source.lines()).find_map(|(number, line)| Some((number, Fault::of_line(line)?)));
    let is_planted = |report: &Report| {
        let kinds = match planted {
            Some((_, Fault::Overrun)) => &[Kind::OutOfBounds][..],
            Some((_, Fault::Race)) => &[Kind::Race, Kind::SameValueRace],
            None => &[],
        };
        let mut lines = report.sides.iter().map(|side| side.frames.first().map(|frame| frame.line));
        kinds.contains(&report.kind) && lines.all(|line| line == planted.map(|(number, _)| number))
    };
    if !reports.iter().all(is_planted) {
        return Err("it reports what was not planted".into());
    }
    let Some((_, fault)) = planted else { return Ok(false) };
    let (_, range) = case.outputs().find(|(output, _)| output.name == WITNESSES).expect("the witnesses");
    let visits: Vec<_> = wanted[range].as_chunks().0.iter().map(|&word| u64::from(u32::from_le_bytes(word))).collect();
    match fault {
        Fault::Overrun => {
            let made: u64 = visits.iter().sum();
            let counted: u64 = reports.iter().map(|report| report.count).sum();
            if counted == made { Ok(made > 0) } else { Err(format!("it counts {counted} of {made} overruns")) }
        }
        Fault::Race => judge_race(case, &visits, !reports.is_empty()),
    }
}

/// Work-items race unless something orders them. Where the kernel has anything that could, either answer stands.
fn judge_race(case: &Case, visits: &[u64], is_reported: bool) -> Result<bool, String> {
    let has = |words: &[&str]| words.iter().any(|word| case.source.contains(word));
    let visitors: Vec<_> = (0..visits.len()).filter(|&item| visits[item] > 0).collect();
    let groups: BTreeSet<_> = visitors.iter().map(|&item| group_of(item, &case.launch)).collect();
    let may_be_ordered = has(&["atom"]) || groups.len() == 1 && has(&["barrier", "work_group_", "sub_group_"]);
    let is_certain = visitors.len() > 1 && !may_be_ordered;
    match is_reported {
        true if visitors.len() < 2 => Err("it reports a race of one work-item".into()),
        false if is_certain => Err(format!("it misses the race of {} work-items", visitors.len())),
        _ => Ok(is_certain),
    }
}

fn group_of(mut item: usize, launch: &Launch) -> Vec<usize> {
    let sizes = launch.range.group.as_ref().unwrap_or(&launch.range.global);
    let along = |(&items, &size): (&usize, &usize)| {
        let id = item % items;
        item /= items;
        id / size
    };
    launch.range.global.iter().zip(sizes).map(along).collect()
}
