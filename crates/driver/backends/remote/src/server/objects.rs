//! What the client has made on the server, and the requests that make and use it.

use std::io;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use weft_device::{
    Allocation, Arguments, Device, Error, ErrorKind, Launch, Placement, Result, Specialization, host_time,
};
use weft_os::sync::Mutex;
use weft_program::protocol::FRAME_LIMIT;
use weft_program::{Input, Options};

use super::output::Output;
use super::recording::{Recording, SentStep};
use super::stream::{Received, ServedStream};
use crate::protocol::{Answer, Id, LaunchRequest, Question, Reply, Request, Step, malformed};

/// Work that may take long, and so is not done while reading.
pub type Job = Box<dyn FnOnce() + Send>;

pub struct Objects {
    devices: Vec<Arc<dyn Device>>,
    output: Arc<Output>,
    table: FxHashMap<Id, Object>,
}

enum Object {
    /// Empty until its job has run, and if that failed.
    Allocation(#[expect(dead_code, reason = "it is held to be dropped")] Arc<Mutex<Option<Box<dyn Allocation>>>>),
    Parts(Vec<u8>),
    Program(Arc<Program>),
    Kernel(Arc<Kernel>),
    Recording(Arc<Recording>),
    Stream(Arc<ServedStream>),
}

struct Program {
    device: Arc<dyn Device>,
    binary: Vec<u8>,
    loaded: OnceLock<Result<(weft_program::Program, Box<dyn weft_device::Program>)>>,
}

pub struct Kernel {
    program: Arc<Program>,
    name: String,
    found: OnceLock<Result<Box<dyn weft_device::Kernel>>>,
}

fn uncompiled(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Compilation, format!("on the server: {reason}"))
}

impl Program {
    fn load(&self) -> Result<(weft_program::Program, Box<dyn weft_device::Program>)> {
        let portable = weft_program::Program::from_binary(&self.binary).map_err(uncompiled)?;
        let language = &self.device.capabilities().language;
        let built = weft_program::build(Input::Binary(&portable), &Options::default(), language).map_err(uncompiled)?;
        let loaded = self.device.load(&built.program)?;
        Ok((built.program, loaded))
    }
}

impl Kernel {
    fn get(&self) -> Result<&dyn weft_device::Kernel> {
        let find = || {
            let (program, loaded) =
                self.program.loaded.get_or_init(|| self.program.load()).as_ref().map_err(Error::clone)?;
            let missing = || uncompiled(format_args!("the program has no kernel '{}'", self.name));
            loaded.kernel(program.description().kernel(&self.name).ok_or_else(missing)?)
        };
        self.found.get_or_init(find).as_deref().map_err(Error::clone)
    }

    pub fn launch(&self, request: &LaunchRequest, arguments: &[u8]) -> Result<Launch> {
        let &LaunchRequest { grid, large, disjoint, local_size, printf, globals, .. } = request;
        let specialization = Specialization { large, disjoint, constants: &request.constants, arguments, local_size };
        let code = self.get()?.prepare(&grid, &specialization)?;
        Ok(Launch { code, grid, arguments: Arguments::from_slice(arguments), local_size, printf, globals })
    }
}

fn unknown(what: &str, id: impl std::fmt::Display) -> io::Error {
    malformed(format_args!("a frame is malformed: there is no {what} {id}"))
}

impl Objects {
    pub fn new(devices: Vec<Arc<dyn Device>>, output: Arc<Output>) -> Self {
        Self { devices, output, table: FxHashMap::default() }
    }

    fn device(&self, number: u32) -> io::Result<Arc<dyn Device>> {
        self.devices.get(number as usize).cloned().ok_or_else(|| unknown("device", number))
    }

    fn kernel(&self, id: Id) -> io::Result<Arc<Kernel>> {
        if let Some(Object::Kernel(kernel)) = self.table.get(&id) {
            Ok(kernel.clone())
        } else {
            Err(unknown("kernel", id))
        }
    }

    fn kernel_of(&self, step: &Step) -> io::Result<Option<Arc<Kernel>>> {
        if let Step::Launch(request) = step { self.kernel(request.kernel).map(Some) } else { Ok(None) }
    }

    fn recording(&self, id: Id) -> io::Result<Arc<Recording>> {
        let Some(Object::Recording(recording)) = self.table.get(&id) else { return Err(unknown("recording", id)) };
        Ok(recording.clone())
    }

    pub fn handle(&mut self, request: Request, payload: Vec<u8>) -> io::Result<Option<Job>> {
        match request {
            Request::Heartbeat(interval) => self.output.start_heartbeat(interval)?,
            Request::Ask(id, question) => {
                let answer = self.prepare_answer(id, question, payload)?;
                let output = self.output.clone();
                return Ok(Some(Box::new(move || output.send(&mut Vec::new(), &Reply::Answer(id, answer()), &[]))));
            }
            Request::ProgramPart(id) => match self.table.entry(id).or_insert(Object::Parts(Vec::new())) {
                Object::Parts(parts) if parts.len() < FRAME_LIMIT => parts.extend(payload),
                _ => return Err(unknown("room in the program", id)),
            },
            Request::Load { program, device } => {
                let Some(Object::Parts(binary)) = self.table.remove(&program) else {
                    return Err(unknown("binary", program));
                };
                let loading = Program { device: self.device(device)?, binary, loaded: OnceLock::new() };
                self.table.insert(program, Object::Program(Arc::new(loading)));
            }
            Request::Kernel { kernel, program: id, name } => {
                let Some(Object::Program(program)) = self.table.get(&id) else { return Err(unknown("program", id)) };
                let finding = Kernel { program: program.clone(), name, found: OnceLock::new() };
                self.table.insert(kernel, Object::Kernel(Arc::new(finding)));
            }
            Request::Stream { stream, device, hints } => {
                let made = self.device(device)?.create_hinted_stream(hints);
                let served = ServedStream::new(stream, made, self.output.clone());
                self.table.insert(stream, Object::Stream(Arc::new(served)));
            }
            Request::Recording { recording, device, previous } => {
                let previous = previous.map(|id| self.recording(id)).transpose()?;
                let begun = Recording::new(self.device(device)?, previous.as_deref());
                self.table.insert(recording, Object::Recording(Arc::new(begun)));
            }
            Request::Record { recording: id, index, step } => {
                let kernel = self.kernel_of(&step)?;
                let open = match self.table.get_mut(&id) {
                    Some(Object::Recording(recording)) => Arc::get_mut(recording),
                    _ => None,
                };
                open.ok_or_else(|| unknown("open recording", id))?.set(index, SentStep::new(step, payload, kernel)?)?;
            }
            Request::Release(id) => drop(self.table.remove(&id)),
            Request::Submit { stream, watched, timed, step } => {
                let Some(Object::Stream(served)) = self.table.get(&stream) else {
                    return Err(unknown("stream", stream));
                };
                let kernel = self.kernel_of(&step)?;
                let recording = if let Step::Replay(id) = step { Some(self.recording(id)?) } else { None };
                if served.push(Received { step, payload, kernel, recording, watched, timed })? {
                    let served = served.clone();
                    return Ok(Some(Box::new(move || served.run())));
                }
            }
        }
        Ok(None)
    }

    fn prepare_answer(
        &mut self,
        id: Id,
        question: Question,
        payload: Vec<u8>,
    ) -> io::Result<Box<dyn FnOnce() -> Result<Answer> + Send>> {
        Ok(match question {
            Question::Devices => {
                let described = self.devices.iter().map(|device| device.capabilities().clone()).collect();
                Box::new(|| Ok(Answer::Devices(described)))
            }
            Question::Time => Box::new(|| Ok(Answer::Time(host_time()))),
            Question::Allocate { device, size } => {
                let device = self.device(device)?;
                let slot = Arc::new(Mutex::new(None));
                self.table.insert(id, Object::Allocation(slot.clone()));
                Box::new(move || {
                    let allocation = device.allocate(size, Placement::Device)?;
                    Ok(Answer::Address(slot.lock().insert(allocation).address()))
                })
            }
            Question::Limits { kernel } => {
                let kernel = self.kernel(kernel)?;
                Box::new(move || kernel.get()?.limits().map(Answer::Limits))
            }
            Question::Prepare(request) => {
                let kernel = self.kernel(request.kernel)?;
                Box::new(move || kernel.launch(&request, &payload).map(|_| Answer::Prepared))
            }
        })
    }
}
