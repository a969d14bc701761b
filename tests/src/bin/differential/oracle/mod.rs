//! The right results of a kernel, from code that shares nothing with Weft: the same text as C, built by GCC.

mod translate;

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
};

use tempfile::TempDir;
pub use translate::LANES_MEET;

use crate::{
    case::{Argument, Case},
    memory::{IMAGE_SIDE, INPUTS, Memory, PIXELS},
};

/// How much a build doubts the kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Trusting,
    /// Undefined behaviour traps, and the work-items run in both orders.
    Doubting,
}

/// A folder with the header, the runtime and the inputs.
pub struct Oracle {
    folder: TempDir,
}

/// An executable with several kernels, as starting the compiler and the linker costs more than a small kernel.
pub struct Batch<'a> {
    oracle: &'a Oracle,
    folder: TempDir,
    care: Care,
}

fn gcc(folder: &Path) -> Command {
    let mut command = Command::new("gcc");
    command.current_dir(folder).args(["-std=gnu11", "-w", "-Wno-psabi", "-pipe", "-fsigned-char", "-ffp-contract=off"]);
    // Coroutines change stacks behind the back of these checks.
    command.args(["-fno-strict-aliasing", "-fno-stack-protector", "-fcf-protection=none"]);
    command
}

fn stdout_of(output: Output) -> Result<Vec<u8>, String> {
    let complaint: String = String::from_utf8_lossy(&output.stderr).chars().take(2000).collect();
    if output.status.success() { Ok(output.stdout) } else { Err(format!("{}: {complaint}", output.status)) }
}

impl Oracle {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let header =
            format!("#define IMAGE_SIDE {IMAGE_SIDE}\n{}{}", include_str!("opencl.h"), translate::collectives());
        let inputs: Vec<u8> = INPUTS.iter().flat_map(|input| input.contents(input.input_size())).collect();
        let files = [
            ("opencl.h", header.as_bytes()),
            ("runtime.h", include_bytes!("runtime.h")),
            ("runtime.c", include_bytes!("runtime.c")),
            ("inputs", &inputs),
        ];
        for (name, contents) in files {
            fs::write(folder.path().join(name), contents).expect("the oracle's files are written");
        }
        let built = gcc(folder.path()).args(["-O1", "-c", "runtime.c"]).output().expect("gcc is installed");
        stdout_of(built).expect("the oracle's runtime builds");
        Self { folder }
    }

    pub fn build(&self, cases: &[Case], care: Care) -> Result<Batch<'_>, String> {
        let folder = tempfile::tempdir_in(&self.folder).expect("a temporary folder");
        let mut text = String::from("#include \"../opencl.h\"\n");
        text.extend(cases.iter().enumerate().map(|(number, case)| program(number, case)));
        let names: String = (0..cases.len()).map(|number| format!("program{number}, ")).collect();
        text += &format!("void (*programs[])(void) = {{{names}}};\n");
        fs::write(folder.path().join("batch.c"), text).expect("the batch is written");

        let mut command = gcc(folder.path());
        command.args(["-O0", "-ftrack-macro-expansion=0", "-fno-asynchronous-unwind-tables"]);
        if care == Care::Doubting {
            command.args(["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]);
            // GCC aligns no vector to more than the processor's registers.
            command.arg("-fno-sanitize=alignment");
        }
        command.args(["batch.c", "../runtime.o", "-lm", "-o", "batch"]);
        stdout_of(command.output().expect("gcc starts"))?;
        Ok(Batch { oracle: self, folder, care })
    }

    /// The results of one kernel that may be invalid.
    pub fn doubt(&self, case: &Case) -> Result<Vec<u8>, String> {
        self.build(std::slice::from_ref(case), Care::Doubting)?.run(0, case)
    }
}

/// A function that runs one work-item. The kernel and its helpers are nested in it, which keeps their names apart.
fn program(number: usize, case: &Case) -> String {
    let address = |memory: &Memory| match case.outputs().find(|(output, _)| *output == memory) {
        Some((_, range)) => format!("outputs + {}", range.start),
        None => {
            let earlier = INPUTS.iter().take_while(|input| *input != memory);
            format!("inputs + {}", earlier.map(Memory::input_size).sum::<usize>())
        }
    };
    let value = |argument: &Argument| match argument {
        Argument::Buffer(memory) => format!("(void *)({})", address(memory)),
        Argument::Pointer(memory, bytes) => format!("(void *)({} + {bytes})", address(memory)),
        Argument::Address(memory) => format!("(ulong)({})", address(memory)),
        Argument::Image | Argument::Colors => format!("(void *)({})", address(PIXELS)),
        Argument::Sampler => "0".into(),
        Argument::Local(bytes) => format!("({{ static ulong room[{bytes} / 8 + 1]; (void *)room; }})"),
        Argument::Value(of, words) => {
            let words: Vec<_> = words.iter().map(|word| format!("{word}u")).collect();
            format!("((union {{ uint words[{}]; {of} value; }}){{{{{}}}}}).value", words.len(), words.join(", "))
        }
    };
    let arguments: Vec<_> = case.arguments.iter().map(value).collect();
    let source = translate::to_c(&case.source);
    format!("void program{number}(void) {{\n{source}\ngenerated({});\n}}\n", arguments.join(", "))
}

impl Batch<'_> {
    /// The outputs after the launch of the batch's kernel with this number.
    pub fn run(&self, number: usize, case: &Case) -> Result<Vec<u8>, String> {
        let results = self.run_in_order(number, case, false)?;
        if self.care == Care::Doubting
            && let Some(difference) = case.difference(&results, &self.run_in_order(number, case, true)?)
        {
            return Err(format!("the order of the work-items matters: {difference}"));
        }
        Ok(results)
    }

    fn run_in_order(&self, number: usize, case: &Case, backwards: bool) -> Result<Vec<u8>, String> {
        let range = &case.launch.range;
        let mut numbers = vec![number, backwards.into()];
        for (sizes, otherwise) in [(Some(&range.global), 1), (range.group.as_ref(), 1), (range.offset.as_ref(), 0)] {
            numbers.extend((0..3).map(|axis| sizes.and_then(|sizes| sizes.get(axis)).unwrap_or(&otherwise)));
        }
        numbers.push(case.launch.sub_group);
        let mut command = Command::new(self.folder.path().join("batch"));
        command.arg(self.oracle.folder.path().join("inputs")).args(numbers.iter().map(usize::to_string));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().expect("the batch starts");
        process.stdin.take().expect("its pipe").write_all(&case.first_contents()).expect("the batch reads");
        stdout_of(process.wait_with_output().expect("the batch ends"))
    }
}
