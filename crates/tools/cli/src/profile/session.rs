//! One profiled run, put together from the journal's records.

use std::{
    collections::{HashMap, HashSet},
    io,
    ops::Range,
    path::Path,
    rc::Rc,
};

use weft_abi::Effort;
use weft_journal::{DeviceTimes, Record, Span, Work};

pub type Name = Rc<str>;

#[derive(Default)]
pub struct Session {
    /// On the host's clock.
    pub time: Range<u64>,
    pub queues: Vec<Queue>,
    pub commands: Vec<Command>,
    pub builds: Vec<Call>,
    /// With the calls that enqueue a command and block.
    pub waits: Vec<Call>,
    /// The making of machine code in Weft's back ends, named by its kernel.
    pub generations: Vec<Call>,
    /// How many of a kernel's launches began with each tier of Weft's code.
    pub tiers: HashMap<(Name, Effort), u64>,
    pub codes: Vec<Code>,
}

/// One version of a kernel's code for Weft's CPU device.
pub struct Code {
    pub process: u32,
    pub kernel: Name,
    pub effort: Effort,
    pub width: u32,
    pub address: u64,
    /// An ELF file, whose addresses are offsets from there.
    pub image: Vec<u8>,
    pub remarks: Vec<Remark>,
}

pub struct Remark {
    pub file: String,
    pub line: u32,
    pub text: String,
}

pub struct Queue {
    pub process: u32,
    /// With its platform's name.
    pub device: Name,
    pub is_weft: bool,
    /// What turns the device's times into the host's.
    pub clock_offset: Option<i64>,
}

pub struct Command {
    /// An index of [`Session::queues`].
    pub queue: usize,
    pub call: Call,
    pub kind: Kind,
    /// `None` if it failed, or had not been seen to end when its process did.
    pub times: Option<DeviceTimes>,
}

pub enum Kind {
    /// `build` is an index of [`Session::builds`].
    Launch {
        kernel: Name,
        build: Option<usize>,
        global: [u64; 3],
        group: [u64; 3],
    },
    Transfer {
        bytes: u64,
    },
}

#[derive(Clone)]
pub struct Call {
    pub process: u32,
    pub name: Name,
    pub span: Span,
}

impl Command {
    pub fn nanoseconds(&self) -> Option<u64> {
        self.times.map(|times| times.end.saturating_sub(times.start))
    }

    /// The kernel's, or the function's without its `clEnqueue` or `clCommand`.
    pub fn name(&self) -> &str {
        match &self.kind {
            Kind::Launch { kernel, .. } => kernel,
            Kind::Transfer { .. } => {
                self.call.name.trim_start_matches("clEnqueue").trim_start_matches("clCommand").trim_end_matches("KHR")
            }
        }
    }
}

impl Session {
    pub fn read(journal: &Path, time: Range<u64>) -> io::Result<Self> {
        let mut reader = Reader { session: Self { time, ..Self::default() }, ..Reader::default() };
        weft_journal::read(journal, |process, record| reader.take(process, record))?;
        Ok(reader.session)
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.builds.is_empty()
    }
}

/// For each process and handle, the index of what the handle stands for at present.
type Handles = HashMap<(u32, u64), usize>;

#[derive(Default)]
struct Reader {
    session: Session,
    names: HashSet<Name>,
    queues: Handles,
    programs: Handles,
    events: Handles,
}

impl Reader {
    fn take(&mut self, process: u32, record: Record<'_>) {
        match record {
            Record::Queue { queue, device, platform } => _ = self.add_queue(process, queue, device, platform),
            Record::Built { program, function, call } => {
                self.programs.insert((process, program), self.session.builds.len());
                let call = self.call(process, function, call);
                self.session.builds.push(call);
            }
            Record::Enqueued { queue, event, function, work, call, blocks } => {
                // An extension's function can make a queue without the layer's knowledge.
                let known = self.queues.get(&(process, queue)).copied();
                let queue = known.unwrap_or_else(|| self.add_queue(process, queue, "A device", "unknown"));
                let call = self.call(process, function, call);
                let kind = self.kind(process, work);
                self.session.waits.extend(blocks.then(|| call.clone()));
                self.events.insert((process, event), self.session.commands.len());
                self.session.commands.push(Command { queue, call, kind, times: None });
            }
            Record::Ended { event, times } => {
                if let Some((command, times)) = self.events.remove(&(process, event)).zip(times) {
                    self.end(command, times);
                }
            }
            Record::Waited { function, call } => {
                let call = self.call(process, function, call);
                self.session.waits.push(call);
            }
            Record::Generated { kernel, span } => {
                let call = self.call(process, kernel, span);
                self.session.generations.push(call);
            }
            Record::Started { kernel, effort } => {
                let kernel = self.name(kernel);
                *self.session.tiers.entry((kernel, effort)).or_default() += 1;
            }
            Record::Loaded { kernel, effort, width, address, image, remarks } => {
                let kernel = self.name(kernel);
                let remarks = remarks.into_iter().map(|weft_journal::Remark { file, line, kind, reason }| Remark {
                    file: file.into(),
                    line,
                    text: format!("{kind}: {reason}"),
                });
                let remarks = remarks.collect();
                self.session.codes.push(Code { process, kernel, effort, width, address, image: image.into(), remarks });
            }
        }
    }

    fn name(&mut self, text: &str) -> Name {
        self.names.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.names.insert(name.clone());
            name
        })
    }

    fn call(&mut self, process: u32, name: &str, span: Span) -> Call {
        Call { process, name: self.name(name), span }
    }

    fn kind(&mut self, process: u32, work: Work<'_>) -> Kind {
        match work {
            Work::Launch { kernel, program, global, group } => {
                let build = self.programs.get(&(process, program)).copied();
                Kind::Launch { kernel: self.name(kernel), build, global, group }
            }
            Work::Transfer { bytes } => Kind::Transfer { bytes },
        }
    }

    fn add_queue(&mut self, process: u32, handle: u64, device: &str, platform: &str) -> usize {
        let index = self.session.queues.len();
        let device = self.name(&format!("{device} ({platform})"));
        self.session.queues.push(Queue { process, device, is_weft: platform == "Weft", clock_offset: None });
        self.queues.insert((process, handle), index);
        index
    }

    /// No command is queued before its call begins. So each gives a lower bound on the offset between the clocks,
    /// and the greatest is within a call's length of the truth.
    fn end(&mut self, command: usize, times: DeviceTimes) {
        let command = &mut self.session.commands[command];
        command.times = Some(times);
        let earliest = if (1..times.start).contains(&times.queued) { times.queued } else { times.start };
        let bound = command.call.span.start.wrapping_sub(earliest) as i64;
        let offset = &mut self.session.queues[command.queue].clock_offset;
        *offset = Some(bound).max(*offset);
    }
}
