//! Programs, and their building, compiling and linking.

use std::collections::BTreeMap;
use std::sync::Arc;

use opencl_sys::{self as cl, cl_build_status, cl_int};
use weft_os::float::in_default_environment;
use weft_os::sync::Mutex;
use weft_program::{Built, Capabilities, Failure, Input, Kind, Options, SpecializationConstant, Stage};

use crate::check::Sources;
use crate::context::distinct;
use crate::executable::Executable;
use crate::{Context, Device, Error, Header, Object, Result, ensure, error, fail, headroom};

#[repr(C)]
pub struct Program {
    header: Header,
    pub context: Arc<Context>,
    pub devices: Vec<Arc<Device>>,
    pub origin: Origin,
    state: Mutex<State>,
}

/// What a program was made from.
pub enum Origin {
    Source(Vec<u8>),
    Il {
        module: Vec<u8>,
        constants: Vec<SpecializationConstant>,
    },
    /// One for each device.
    Binaries(Vec<weft_program::Program>),
    Link,
    BuiltInKernels,
}

struct State {
    /// One for each device.
    builds: Vec<Build>,
    specializations: BTreeMap<u32, u64>,
    /// Kernel objects that exist.
    kernels: usize,
    sources: Sources,
}

/// The outcome of the last build, compile or link for one device.
#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub binary: Option<weft_program::Program>,
    executable: Option<Arc<Executable>>,
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Program {
    const NAME: &'static str = "program";
    const INVALID: cl_int = cl::CL_INVALID_PROGRAM;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let builds = std::mem::take(&mut self.state.lock().builds);
        builds.into_iter().filter_map(|build| build.executable).for_each(Executable::finish);
    }
}

impl Build {
    fn new(status: cl_build_status, options: &[u8], log: String, binary: Option<weft_program::Program>) -> Self {
        Self { status, options: options.to_vec(), log, binary, executable: None }
    }

    fn from_outcome(device: &Device, options: &[u8], outcome: std::result::Result<Built, Failure>) -> Self {
        let Built { program, log } = match outcome {
            Ok(built) => built,
            Err(failure) => return Self::new(cl::CL_BUILD_ERROR, options, failure.log, None),
        };
        match (program.kind() == Kind::Executable).then(|| Executable::load(device, &program)).transpose() {
            Ok(executable) => {
                let log = log + executable.as_ref().map_or("", |executable| executable.log());
                Self { executable, ..Self::new(cl::CL_BUILD_SUCCESS, options, log, Some(program)) }
            }
            Err(error) => Self::new(cl::CL_BUILD_ERROR, options, log + &Failure::new(error.reason()).log, None),
        }
    }
}

/// The codes for bad options and for a failure.
fn codes(stage: Stage) -> (cl_int, cl_int) {
    match stage {
        Stage::Build => (cl::CL_INVALID_BUILD_OPTIONS, cl::CL_BUILD_PROGRAM_FAILURE),
        Stage::Compile => (cl::CL_INVALID_COMPILER_OPTIONS, cl::CL_COMPILE_PROGRAM_FAILURE),
        Stage::Link => (cl::CL_INVALID_LINKER_OPTIONS, cl::CL_LINK_PROGRAM_FAILURE),
    }
}

impl Program {
    fn new(context: &Arc<Context>, devices: Vec<Arc<Device>>, origin: Origin) -> Arc<Self> {
        let binary = |index: usize| if let Origin::Binaries(all) = &origin { Some(all[index].clone()) } else { None };
        let builds = (0..devices.len()).map(|index| Build::new(cl::CL_BUILD_NONE, &[], String::new(), binary(index)));
        let mut sources = Sources::default();
        if let Origin::Source(text) = &origin {
            sources.add(Sources::UNNAMED.as_bytes(), text);
        }
        let state =
            Mutex::new(State { builds: builds.collect(), specializations: BTreeMap::new(), kernels: 0, sources });
        Arc::new(Self { header: Header::new::<Self>(), context: context.clone(), devices, origin, state })
    }

    pub fn from_source(context: &Arc<Context>, source: Vec<u8>) -> Arc<Self> {
        Self::new(context, context.devices.clone(), Origin::Source(source))
    }

    pub fn from_il(context: &Arc<Context>, module: &[u8]) -> Result<Arc<Self>> {
        headroom::check_for_copy(module.len())?;
        let constants = weft_program::inspect_il(module).map_err(|failure| error!(CL_INVALID_VALUE, "{failure}"))?;
        Ok(Self::new(context, context.devices.clone(), Origin::Il { module: module.to_vec(), constants }))
    }

    /// clCreateProgramWithBuiltInKernels. Each device gets an executable that declares those of the kernels that it has.
    pub fn from_built_in_kernels(context: &Arc<Context>, devices: &[Arc<Device>], names: &str) -> Result<Arc<Self>> {
        devices.iter().try_for_each(|device| context.check_device(device))?;
        let names: Vec<&str> = names.split(';').map(str::trim).filter(|name| !name.is_empty()).collect();
        ensure!(!names.is_empty(), CL_INVALID_VALUE, "the list of kernels' names is null or empty");
        let offered = || devices.iter().flat_map(|device| &device.capabilities().built_in_kernels);
        if let Some(name) = names.iter().find(|&name| offered().all(|kernel| kernel.name != *name)) {
            fail!(CL_INVALID_VALUE, "none of the devices has a built-in kernel named '{name}'");
        }
        let program = Self::new(context, distinct(devices), Origin::BuiltInKernels);
        let declarations = |device: &Arc<Device>| {
            let kernels = device.capabilities().built_in_kernels.iter();
            let named = kernels.filter(|kernel| names.contains(&kernel.name.as_str()));
            named.map(|kernel| format!("kernel void {}({}) {{}}\n", kernel.name, kernel.parameters)).collect::<String>()
        };
        let sources = program.devices.iter().map(declarations).enumerate();
        let inputs = sources.filter(|(_, source)| !source.is_empty()).collect();
        let outcome = program.translate(Stage::Build, b"", inputs, |source, options, language| {
            weft_program::build(Input::File { name: "<built-in kernels>", text: source.as_bytes() }, options, language)
        });
        outcome.map_err(|error| error.with_code(cl::CL_OUT_OF_RESOURCES))?;
        program.state.lock().builds.iter_mut().for_each(|build| build.binary = None);
        Ok(program)
    }

    /// Checks one device's binary.
    pub fn load_binary(binary: &[u8]) -> Result<weft_program::Program> {
        ensure!(!binary.is_empty(), CL_INVALID_VALUE, "a binary is null or empty");
        headroom::check_for_copy(binary.len())?;
        weft_program::Program::from_binary(binary).map_err(|invalid| error!(CL_INVALID_BINARY, "{invalid}"))
    }

    pub fn from_binaries(
        context: &Arc<Context>,
        devices: Vec<Arc<Device>>,
        binaries: Vec<Result<weft_program::Program>>,
    ) -> Result<Arc<Self>> {
        devices.iter().try_for_each(|device| context.check_device(device))?;
        if let Some(custom) = devices.iter().find(|device| !device.has_compiler()) {
            fail!(CL_INVALID_BINARY, "{} runs only its built-in kernels", custom.name());
        }
        Ok(Self::new(context, devices, Origin::Binaries(binaries.into_iter().collect::<Result<_>>()?)))
    }

    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let Origin::Il { constants, .. } = &self.origin else {
            fail!(CL_INVALID_PROGRAM, "the program was not made from SPIR-V");
        };
        let Some(constant) = constants.iter().find(|constant| constant.id == id) else {
            fail!(CL_INVALID_SPEC_ID, "the module has no specialization constant {id}");
        };
        let size = constant.size as usize;
        let given = value.len();
        ensure!(size == given, CL_INVALID_VALUE, "constant {id} has {size} bytes, and {given} were given");
        let bits = value.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        self.state.lock().specializations.insert(id, bits);
        Ok(())
    }

    pub(crate) fn index_of(&self, device: &Arc<Device>) -> Result<usize> {
        let index = self.devices.iter().position(|ours| Arc::ptr_eq(ours, device));
        index.ok_or_else(|| error!(CL_INVALID_DEVICE, "{} is not one of the program's devices", device.name()))
    }

    pub fn build_for(&self, device: &Arc<Device>) -> Result<Build> {
        let index = self.index_of(device)?;
        Ok(self.state.lock().builds[index].clone())
    }

    /// One for each device.
    pub fn binaries(&self) -> Vec<Option<weft_program::Program>> {
        self.state.lock().builds.iter().map(|build| build.binary.clone()).collect()
    }

    /// The first executable, whose description speaks for all.
    pub fn linked(&self) -> Result<weft_program::Program> {
        let first = self.state.lock().builds.iter().find_map(|build| build.executable.clone());
        first.map(|executable| executable.program.clone()).ok_or_else(not_built)
    }

    /// What was built for a parent device also serves its sub-devices.
    pub(crate) fn executable_for(&self, device: &Arc<Device>) -> Result<Arc<Executable>> {
        let state = self.state.lock();
        let built_for = |device| state.builds[self.index_of(device).ok()?].executable.clone();
        device.ancestors().find_map(built_for).ok_or_else(not_built)
    }

    pub(crate) fn sources(&self) -> Sources {
        self.state.lock().sources.clone()
    }

    /// Counts a new kernel object, which keeps the program from being rebuilt. Returns each device's executable.
    pub(crate) fn attach_kernel(&self) -> Vec<Option<Arc<Executable>>> {
        let mut state = self.state.lock();
        state.kernels += 1;
        state.builds.iter().map(|build| build.executable.clone()).collect()
    }

    pub(crate) fn detach_kernel(&self) {
        self.state.lock().kernels -= 1;
    }

    /// The indices of some devices and of their sub-devices, or of all if none is given.
    fn select(&self, devices: &[Arc<Device>]) -> Result<Vec<usize>> {
        devices.iter().try_for_each(|device| self.index_of(device).map(drop))?;
        let is_named = |ancestor| devices.iter().any(|device| Arc::ptr_eq(device, ancestor));
        Ok((0..self.devices.len())
            .filter(|&index| devices.is_empty() || self.devices[index].ancestors().any(is_named))
            .collect())
    }

    fn specializations(&self) -> Vec<(u32, u64)> {
        self.state.lock().specializations.iter().map(|(&id, &bits)| (id, bits)).collect()
    }

    fn input<'a>(&'a self, device: usize, specializations: &'a [(u32, u64)]) -> Option<Input<'a>> {
        match &self.origin {
            Origin::Source(source) => Some(Input::Source(source)),
            Origin::Il { module, .. } => Some(Input::Il { module, specializations }),
            Origin::Binaries(binaries) => Some(Input::Binary(&binaries[device])),
            Origin::Link | Origin::BuiltInKernels => None,
        }
    }

    /// clBuildProgram.
    pub fn build(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<()> {
        let selected = self.select(devices)?;
        let specializations = self.specializations();
        let inputs = selected.iter().map(|&index| Some((index, self.input(index, &specializations)?)));
        let Some(inputs) = inputs.collect::<Option<Vec<_>>>() else {
            // Programs build whatever they are given, and other drivers let a linked executable stay as it is.
            let state = self.state.lock();
            let is_built = selected.iter().all(|&index| state.builds[index].executable.is_some());
            let is_built = is_built || matches!(self.origin, Origin::BuiltInKernels);
            ensure!(is_built, CL_INVALID_OPERATION, "the program is from clLinkProgram, and is no executable");
            return Ok(());
        };
        self.translate(Stage::Build, options, inputs, weft_program::build)
    }

    /// clCompileProgram, with each embedded header's name and program.
    pub fn compile(&self, devices: &[Arc<Device>], options: &[u8], headers: &[(&[u8], Arc<Self>)]) -> Result<()> {
        let selected = self.select(devices)?;
        let specializations = self.specializations();
        headers.iter().try_for_each(|(_, header)| self.context.check_owns(&**header))?;
        let Some(input @ (Input::Source(_) | Input::Il { .. })) = self.input(0, &specializations) else {
            fail!(CL_INVALID_OPERATION, "the program has neither source nor SPIR-V to compile");
        };
        let headers = headers.iter().map(|(name, program)| match &program.origin {
            Origin::Source(text) => Ok(weft_program::Header { name, text }),
            _ => fail!(CL_INVALID_OPERATION, "the header '{}' has no source", String::from_utf8_lossy(name)),
        });
        let headers = headers.collect::<Result<Vec<_>>>()?;
        headers.iter().for_each(|header| self.state.lock().sources.add(header.name, header.text));
        let inputs = selected.into_iter().map(|index| (index, input)).collect();
        self.translate(Stage::Compile, options, inputs, |input, options, language| {
            weft_program::compile(input, &headers, options, language)
        })
    }

    /// clLinkProgram. A link that fails still makes a program, which holds the log.
    pub fn link(
        context: &Arc<Context>,
        devices: &[Arc<Device>],
        options: &[u8],
        programs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        programs.iter().try_for_each(|program| context.check_owns(&**program))?;
        devices.iter().try_for_each(|device| context.check_device(device))?;
        Options::parse(options, Stage::Link).map_err(|invalid| error!(CL_INVALID_LINKER_OPTIONS, "{invalid}"))?;
        let devices = if devices.is_empty() { context.devices.clone() } else { distinct(devices) };
        ensure!(devices.iter().any(|device| device.has_compiler()), CL_LINKER_NOT_AVAILABLE, "no device has a linker");
        let mut inputs = Vec::new();
        for (index, device) in devices.iter().enumerate() {
            let binaries = programs.iter().filter_map(|program| program.build_for(device).ok()?.binary);
            let binaries: Vec<_> = binaries.filter(|binary| binary.kind() != Kind::Executable).collect();
            if binaries.len() == programs.len() {
                inputs.push((index, binaries));
            } else {
                let name = device.name();
                ensure!(binaries.is_empty(), CL_INVALID_OPERATION, "only some of the programs are compiled for {name}");
            }
        }
        ensure!(!inputs.is_empty(), CL_INVALID_OPERATION, "none of the programs is a compiled object or a library");
        let program = Self::new(context, devices, Origin::Link);
        programs.iter().for_each(|unit| program.state.lock().sources.extend(unit.sources()));
        let outcome = program.translate(Stage::Link, options, inputs, |binaries, options, language| {
            weft_program::link(&binaries, options, language)
        });
        Ok((program, outcome))
    }

    /// Runs one stage for some devices, each given by its index and with its input.
    fn translate<I>(
        &self,
        stage: Stage,
        text: &[u8],
        inputs: Vec<(usize, I)>,
        step: impl Fn(I, &Options, &Capabilities) -> std::result::Result<Built, Failure>,
    ) -> Result<()> {
        headroom::check_for_copy(inputs.len() * text.len())?;
        let mut state = self.state.lock();
        ensure!(state.kernels == 0, CL_INVALID_OPERATION, "{} kernel objects still use the program", state.kernels);
        let is_busy = inputs.iter().any(|(index, _)| state.builds[*index].status == cl::CL_BUILD_IN_PROGRESS);
        ensure!(!is_busy, CL_INVALID_OPERATION, "another thread is building the program");
        inputs.iter().for_each(|(index, _)| state.builds[*index].status = cl::CL_BUILD_IN_PROGRESS);
        drop(state);

        let options = Options::parse(text, stage);
        let mut first_error = None;
        for (index, input) in inputs {
            let device = &self.devices[index];
            if !device.has_compiler() && !matches!(self.origin, Origin::BuiltInKernels) {
                let reason = format!("{} has no compiler, and runs only its built-in kernels", device.name());
                self.state.lock().builds[index] = Build::new(cl::CL_BUILD_ERROR, text, Failure::new(&reason).log, None);
                first_error.get_or_insert(Error::new(cl::CL_COMPILER_NOT_AVAILABLE, reason));
                continue;
            }
            let outcome = match &options {
                Ok(options) => in_default_environment(|| step(input, options, &device.capabilities().language)),
                Err(invalid) => Err(Failure::new(invalid)),
            };
            let build = in_default_environment(|| Build::from_outcome(device, text, outcome));
            if build.status == cl::CL_BUILD_ERROR {
                let (for_bad_options, for_failure) = codes(stage);
                let code = if options.is_ok() { for_failure } else { for_bad_options };
                first_error.get_or_insert_with(|| Error::new(code, build.log.trim_end()));
            }
            self.state.lock().builds[index] = build;
        }
        first_error.map_or(Ok(()), Err)
    }
}

pub(crate) fn not_built() -> Error {
    error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built into an executable")
}
