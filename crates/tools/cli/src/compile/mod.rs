//! `weft compile`: builds a file without an application or a device.

mod report;
mod target;

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, IsTerminal, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use weft_abi::{Effort, Variant};
use weft_program::{
    AnyTarget, Built, Capabilities, Code, CpuTarget, CudaTarget, Emit, Failure, Feature, Input, InvalidBinary, Kernel,
    Options, Program, Stage, protocol::FRAME_LIMIT,
};

use crate::terminal;

const SPIRV_MAGIC: u32 = 0x0723_0203;

/// Compile OpenCL C, SPIR-V or a program binary, and show the code or how it was vectorized
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft compile blur.cl --report
  weft compile blur.cl --target avx2 --emit asm
  weft compile blur.cl -D RADIUS=3 --options '-cl-std=CL3.0 -cl-fast-relaxed-math' --emit binary -o blur.bin")]
pub struct Arguments {
    /// The file, or - for standard input
    file: PathBuf,
    #[arg(long, default_value = "host", value_parser = target::parse, help = target::HELP)]
    target: AnyTarget,
    /// What to write [default: asm, or nothing with --report]
    #[arg(long, value_enum)]
    emit: Option<Form>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Give each kernel's vector width, and the lines that became gathers or stayed scalar, with the reasons
    #[arg(long)]
    report: bool,
    /// Give the report as JSON
    #[arg(long)]
    json: bool,
    /// Take only this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<OsString>,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<OsString>,
    /// Build options, as clBuildProgram takes them
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    options: Option<OsString>,
    /// Make code for this work-group size alone
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_group)]
    group: Option<[u32; 3]>,
    /// Put this many work-items in one vector
    #[arg(long, value_parser = parse_width)]
    width: Option<u32>,
    /// Make the code of a first launch, not that of a hot kernel
    #[arg(long)]
    quick: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Form {
    /// The target's assembly language
    Asm,
    /// The LLVM IR that goes to the code generator
    Llvm,
    /// Weft's own IR
    Ir,
    /// A program binary, which clCreateProgramWithBinary takes on any device
    Binary,
}

fn parse_group(text: &str) -> Result<[u32; 3], &'static str> {
    let sizes: Option<Vec<u32>> = text.split([',', 'x']).map(|size| size.trim().parse().ok()).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= 3 && sizes.iter().all(|size| (1..=1 << 16).contains(size)));
    let sizes = sizes.ok_or("expected one to three sizes from 1 to 65536, such as 16,16")?;
    Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

fn parse_width(text: &str) -> Result<u32, &'static str> {
    let width = text.parse::<u32>().ok().filter(|width| width.is_power_of_two() && *width <= 64);
    width.ok_or("expected 1, 2, 4, 8, 16, 32 or 64")
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let file: Box<dyn Read> = if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    file.take(FRAME_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= FRAME_LIMIT, "it passes the limit of {FRAME_LIMIT} bytes");
    Ok(bytes)
}

impl Arguments {
    fn build_options(&self) -> Result<Options> {
        let mut options = Options::parse(self.options.clone().unwrap_or_default().into_encoded_bytes(), Stage::Build)?;
        for (letter, values) in [(b'D', &self.define), (b'I', &self.include)] {
            for value in values {
                options.add_preprocessor_option(letter, value.clone().into_encoded_bytes())?;
            }
        }
        if options.standard.is_none() && self.file.extension() == Some("clcpp".as_ref()) {
            options.standard = Some(300);
            options.is_cxx = true;
        }
        Ok(options)
    }

    fn build(&self) -> Result<Built> {
        let options = self.build_options()?;
        let name = if self.file == Path::new("-") { "<source>".into() } else { self.file.to_string_lossy() };
        let bytes = read(&self.file).with_context(|| format!("{name} cannot be read"))?;
        let binary = Program::from_binary(&bytes);
        let is_spirv =
            [SPIRV_MAGIC.to_le_bytes(), SPIRV_MAGIC.to_be_bytes()].iter().any(|magic| bytes.starts_with(magic));
        let input = match &binary {
            Ok(program) => Input::Binary(program),
            Err(InvalidBinary::Foreign) if is_spirv => Input::Il { module: &bytes, specializations: &[] },
            Err(InvalidBinary::Foreign) => Input::File { name: &name, text: &bytes },
            Err(fault) => bail!("{name}: {fault}"),
        };
        let extra = self.target.is::<CudaTarget>().then_some(Feature::Nvidia);
        Ok(weft_program::build(input, &options, &Capabilities::full_with(extra.as_slice()))?)
    }

    fn kernels<'a>(&self, program: &'a Program) -> Result<Vec<&'a Kernel>> {
        let all = &program.description().kernels;
        let Some(wanted) = &self.kernel else { return Ok(all.iter().collect()) };
        let found = all.iter().find(|kernel| kernel.name == *wanted).with_context(|| {
            let names: Vec<_> = all.iter().map(|kernel| kernel.name.as_str()).collect();
            format!("there is no kernel '{wanted}' among: {}", names.join(", "))
        })?;
        Ok(vec![found])
    }

    fn variant(&self, kernel: &Kernel) -> Variant {
        let effort = if self.quick { Effort::Quick } else { Effort::Tuned };
        // The usual launch has code of its own.
        let regular = self.target.is::<CudaTarget>() || effort == Effort::Tuned;
        let group = self.group.or(kernel.required_group_size);
        let checks =
            if self.target.is::<CpuTarget>() { weft_settings::get().checks.in_kernels() } else { Default::default() };
        Variant { effort, group, regular, separate_buffers: regular, width: self.width, checks, ..Variant::default() }
    }

    fn compile(&self) -> Result<()> {
        let reports_wanted = self.report || self.json;
        let form = self.emit.or((!reports_wanted).then_some(Form::Asm));
        if form == Some(Form::Binary) && self.output.is_none() && io::stdout().is_terminal() {
            bail!("a binary is not for a terminal: name a file with -o");
        }
        let Built { program, log } = self.build()?;
        terminal::print_error(&log);
        if program.description().kernels.is_empty() {
            terminal::warn(format_args!("{} has no kernel", self.file.display()));
        }
        let emit = match form {
            Some(Form::Asm) => Emit::Assembly,
            Some(Form::Llvm) => Emit::Llvm,
            Some(Form::Ir) => Emit::Ir,
            Some(Form::Binary) | None => Emit::Code,
        };
        let mut written = if form == Some(Form::Binary) { program.to_binary() } else { Vec::new() };
        let mut reports = Vec::new();
        let needs_code = reports_wanted || form != Some(Form::Binary);
        for kernel in self.kernels(&program)?.into_iter().filter(|_| needs_code) {
            let generated =
                weft_program::generate_as(&program, &kernel.name, &self.target, &self.variant(kernel), emit)?;
            if let Code::Text(text) = generated.code {
                writeln!(written, "{}", text.trim_end())?;
            }
            reports.push((kernel.name.as_str(), generated.report));
        }
        let mut report = String::new();
        if reports_wanted {
            report = if self.json { report::json(&reports) } else { report::text(&reports) };
        }
        if form.is_none() {
            written = std::mem::take(&mut report).into_bytes();
        }
        // The report makes way for code on standard output.
        match &self.output {
            Some(path) => {
                fs::write(path, written).with_context(|| format!("{} cannot be written", path.display()))?;
                io::stdout().write_all(report.as_bytes())?;
            }
            None => {
                terminal::print_error(&report);
                io::stdout().write_all(&written)?;
            }
        }
        Ok(io::stdout().flush()?)
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let real = |path: &Path| fs::canonicalize(path).ok();
    if arguments.output.as_deref().and_then(real).is_some_and(|output| Some(output) == real(&arguments.file)) {
        bail!("the output would replace {}", arguments.file.display());
    }
    match arguments.compile().map_err(anyhow::Error::downcast::<Failure>) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(Ok(failure)) => {
            terminal::print_error(format_args!("{failure}\n"));
            Ok(ExitCode::FAILURE)
        }
        Err(Err(other)) => Err(other),
    }
}
