//! The kernels under `faults`. Each has one fault, which `WRONG(fault, mended)` plants or leaves out.
//!
//! `//~ KIND` marks a line that must be reported, and `//~ KIND KERNEL` one in a helper. No other may be.

use std::collections::BTreeSet;

use weft_tests::skip_unless;

use crate::runs::{Checked, Folder, lines_of, succeed};

const DEFINITIONS: &str = "-DID=((int)get_global_id(0)) -DLOCAL_ID=((int)get_local_id(0))";
const PLANTED: &str = "-DWRONG(fault,mended)=fault";
const MENDED: &str = "-DWRONG(fault,mended)=mended";
/// A paragraph with this is left out of the modules that clang makes.
const NOT_FOR_SPIRV: &str = "// Not for SPIR-V";
const CLANG: &str = "clang-22";

/// A kernel, a kind and a line.
type Mark = (String, String, u64);

struct Faults {
    source: String,
    language: &'static str,
    /// As launch.c takes them.
    launches: Vec<String>,
    marks: BTreeSet<Mark>,
}

impl Faults {
    fn new(source: &str, language: &'static str) -> Self {
        let mut launches = Vec::new();
        let mut marks = BTreeSet::new();
        let mut kernel = "";
        for (number, line) in (1..).zip(source.lines()) {
            if let Some((name, parameters)) = line.strip_prefix("kernel void ").and_then(|rest| rest.split_once('(')) {
                let parameters = parameters.trim_end_matches(") {").split(',');
                let names: Vec<_> = parameters.filter_map(|parameter| parameter.rsplit([' ', '*']).next()).collect();
                launches.push(format!("{name}:{}", names.join(",")));
                kernel = name;
            }
            if let Some((_, mark)) = line.split_once("//~ ") {
                let (kind, kernel) = mark.split_once(' ').unwrap_or((mark, kernel));
                marks.insert((kernel.into(), kind.into(), number));
            }
        }
        let marked: BTreeSet<_> = marks.iter().map(|(kernel, ..)| kernel).collect();
        assert_eq!(marked.len(), launches.len(), "every kernel has a fault");
        Self { source: source.into(), language, launches, marks }
    }

    fn check(&self, folder: &Folder, file: &str, options: &str) -> Checked {
        let launches = self.launches.iter().map(String::as_str);
        let checked = folder.check(&["./launch", file, options].into_iter().chain(launches).collect::<Vec<_>>());
        let checked_kernels = checked.json["kernels"].as_array().unwrap().len();
        assert!(checked.json["status"] == 0 && checked_kernels == self.launches.len(), "{}", checked.text);
        checked
    }

    fn as_source(&self) {
        let folder = Folder::with_launcher();
        folder.write("faults.cl", &self.source);
        let check = |twin| self.check(&folder, "faults.cl", &format!("-cl-std={} {DEFINITIONS} {twin}", self.language));
        assert_found(&check(PLANTED), &self.marks);
        check(MENDED).assert_clean();
    }

    /// Clang's SPIR-V has no lines.
    fn as_spirv(&self) {
        let folder = Folder::with_launcher();
        skip_unless!(folder.command(CLANG).arg("--version").output().is_ok(), "{CLANG} is not installed");
        folder.write("faults.cl", &self.source);
        let check = |twin| {
            let mut clang = folder.command(CLANG);
            clang.args(["--target=spirv64", "-O0", "-c", "faults.cl", "-o", "faults.spv", twin]);
            succeed(clang.arg(format!("-cl-std={}", self.language)).args(DEFINITIONS.split(' ')));
            self.check(&folder, "faults.spv", "")
        };
        assert_found(
            &check(PLANTED),
            &self.marks.iter().map(|(kernel, kind, _)| (kernel.clone(), kind.clone(), 0)).collect(),
        );
        check(MENDED).assert_clean();
    }
}

#[track_caller]
fn assert_found(checked: &Checked, marks: &BTreeSet<Mark>) {
    let mut found = BTreeSet::new();
    for finding in checked.findings() {
        let [kernel, kind] = ["kernel", "kind"].map(|field| finding[field].as_str().unwrap_or_default());
        found.extend(lines_of(finding).map(|line| (kernel.into(), kind.into(), line)));
    }
    let missed: Vec<_> = marks.difference(&found).collect();
    // Two groups that lose an update write the same value, if they happen to run at once.
    let is_of_a_race = |(kernel, kind, line): &Mark| {
        kind == "same-value-race" && marks.contains(&(kernel.clone(), "race".into(), *line))
    };
    let unmarked: Vec<_> = found.difference(marks).filter(|mark| !is_of_a_race(mark)).collect();
    assert!(missed.is_empty() && unmarked.is_empty(), "{}\nmissed: {missed:?}\nunmarked: {unmarked:?}", checked.text);
}

macro_rules! faults {
    ($($file:ident: $language:literal,)*) => {$(
        mod $file {
            use super::{Faults, NOT_FOR_SPIRV};

            const SOURCE: &str = include_str!(concat!("faults/", stringify!($file), ".cl"));

            #[test]
            fn are_found_at_their_lines() {
                Faults::new(SOURCE, $language).as_source();
            }

            #[test]
            fn are_found_in_spirv() {
                let paragraphs = SOURCE.split_inclusive("\n\n").filter(|text| !text.contains(NOT_FOR_SPIRV));
                Faults::new(&paragraphs.collect::<String>(), $language).as_spirv();
            }
        }
    )*};
}

faults! {
    accesses: "CL1.2",
    barriers: "CL1.2",
    bounds: "CL1.2",
    hand_overs: "CL2.0",
    images: "CL1.2",
    newer: "CL2.0",
    pointers: "CL2.0",
    races: "CL1.2",
    uninitialized: "CL1.2",
}
