//! What the two sides say.
//!
//! Each begins with a line of text. After that come frames: two little-endian 32-bit lengths, a message in postcard's
//! encoding, and a payload. The client chooses every id, so it need not wait for the server to use one.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weft_device::{Capabilities, Grid, Hints, KernelLimits, Result, Side, Times};

/// Rises with every change to a message, or to a type in one, or to the layouts of images and printf buffers.
const VERSION: u32 = 4;
const NAME: &str = "weft-remote ";
/// The most bytes in a message.
const MESSAGE_LIMIT: usize = 1 << 20;
/// The most bytes in a payload. It fits a core's cache, on its way through.
pub const PAYLOAD_LIMIT: usize = 256 << 10;

/// Flow control, for each stream: the client sends a command or a chunk only while those that it has had no
/// [`Reply::Credit`] for cost less than this. So the server can always read on, however long one stream is held up.
pub const WINDOW: usize = 8 << 20;

/// What a [`Request::Submit`] counts for in the window: about the bytes that the server holds for it.
pub fn cost(payload: usize) -> usize {
    256 + payload
}

pub type Id = u64;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The server is to send something at least this often.
    Heartbeat(Duration),
    /// Answered with [`Reply::Answer`] and the same id.
    Ask(Id, Question),
    /// The payload is the next bytes of a program binary.
    ProgramPart(Id),
    /// The parts so far are the whole program.
    Load {
        program: Id,
        device: u32,
    },
    Kernel {
        kernel: Id,
        program: Id,
        name: String,
    },
    Stream {
        stream: Id,
        device: u32,
        hints: Hints,
    },
    /// Begins the steps of a command buffer: with none, or with those of the recording that it takes the place of.
    Recording {
        recording: Id,
        device: u32,
        previous: Option<Id>,
    },
    /// Replaces or appends a copy, a fill or a launch, in a recording that has not been replayed.
    Record {
        recording: Id,
        index: usize,
        step: Step,
    },
    /// Drops an allocation, a program, a kernel, a recording or a stream.
    Release(Id),
    Submit {
        stream: Id,
        watched: bool,
        timed: bool,
        step: Step,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    Devices,
    Time,
    /// The question's id becomes the allocation's.
    Allocate {
        device: u32,
        size: u64,
    },
    Limits {
        kernel: Id,
    },
    /// Makes the code for a launch, to learn whether it can be made. The payload is the argument block.
    Prepare(LaunchRequest),
}

/// A launch, without its argument block.
#[derive(Debug, Serialize, Deserialize)]
pub struct LaunchRequest {
    pub kernel: Id,
    pub grid: Grid,
    pub large: bool,
    pub disjoint: bool,
    pub constants: Vec<(u32, u64)>,
    pub local_size: u64,
    pub printf: u64,
    pub globals: u64,
}

/// A command, or a part of one.
#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    Marker,
    Copy(weft_device::Transfer),
    /// The payload is the pattern.
    Fill {
        target: Side,
        extent: [u64; 3],
    },
    /// The payload is the argument block.
    Launch(LaunchRequest),
    /// Runs a recording.
    Replay(Id),
    /// One chunk of a transfer to the device. The payload is its bytes, without gaps.
    Upload {
        target: Side,
        extent: [u64; 3],
        is_last: bool,
    },
    /// Answered with a [`Reply::Chunk`] for each chunk.
    Download {
        source: Side,
        extent: [u64; 3],
    },
}

impl Step {
    pub fn fits_payload(&self, size: usize) -> bool {
        match self {
            Self::Upload { extent, .. } => extent.iter().copied().try_fold(1, u64::checked_mul) == Some(size as u64),
            Self::Fill { .. } => size.is_power_of_two() && size <= 128,
            _ => true,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Heartbeat,
    Answer(Id, Result<Answer>),
    /// The payload is the next chunk of the stream's oldest command.
    Chunk {
        stream: Id,
    },
    /// The server has let go of this much of the stream's [`WINDOW`].
    Credit {
        stream: Id,
        cost: usize,
    },
    /// The stream's oldest commands have succeeded.
    Done {
        stream: Id,
        count: u32,
    },
    /// The stream's oldest command was timed, or has failed. The times are on the server's clock, as is `now`.
    Ended {
        stream: Id,
        outcome: Result<Times>,
        now: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Devices(Vec<Capabilities>),
    Time(u64),
    Address(u64),
    Limits(KernelLimits),
    Prepared,
}

pub fn malformed(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.to_string())
}

fn own_version() -> String {
    format!("{VERSION} (Weft {})", env!("CARGO_PKG_VERSION"))
}

pub fn greeting() -> String {
    format!("{NAME}{}\n", own_version())
}

/// Reads the other side's greeting. The error says what is wrong with it.
pub fn check_greeting(input: &mut impl BufRead) -> io::Result<()> {
    let mut line = Vec::new();
    let mut start = input.take(200);
    // A banner may open with empty lines, and its first words say more.
    while line.trim_ascii().is_empty() && start.read_until(b'\n', &mut line)? != 0 {}
    let text = String::from_utf8_lossy(&line);
    match text.strip_prefix(NAME) {
        _ if line.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
        _ if text == greeting() => Ok(()),
        Some(theirs) if theirs.trim_end() == own_version() => {
            Err(malformed("the stream passes through a terminal, which changes its bytes: ask the launcher for none"))
        }
        Some(theirs) => Err(malformed(format_args!(
            "version mismatch: the other side has protocol {}, and this side has {}",
            theirs.trim_end(),
            own_version()
        ))),
        None => Err(malformed(format_args!(
            "a login banner or other text came before Weft's greeting: {:?}; a shell's start-up files must print \
             nothing when it runs a command",
            text.trim()
        ))),
    }
}

/// Appends the start of a frame. Its `payload` bytes must follow.
pub fn begin_frame(output: &mut Vec<u8>, message: &impl Serialize, payload: usize) {
    let start = output.len();
    output.extend([0; 8]);
    // Neither writing to a vector nor encoding these types can fail.
    _ = postcard::to_io(message, &mut *output);
    let length = (output.len() - start - 8) as u64;
    output[start..start + 8].copy_from_slice(&(length | (payload as u64) << 32).to_le_bytes());
}

pub fn put_frame(output: &mut Vec<u8>, message: &impl Serialize, payload: &[u8]) {
    begin_frame(output, message, payload.len());
    output.extend_from_slice(payload);
}

/// Writes a frame's start and its payload, in one call where the system takes them.
pub fn write_both(output: &mut impl io::Write, start: &[u8], payload: &[u8]) -> io::Result<()> {
    let written = output.write_vectored(&[io::IoSlice::new(start), io::IoSlice::new(payload)]).unwrap_or(0);
    output.write_all(&start[written.min(start.len())..])?;
    output.write_all(&payload[written.saturating_sub(start.len())..])
}

/// Reads a frame's message and the length of its payload, which the caller must read next.
pub fn read_message<T: DeserializeOwned>(input: &mut impl Read, scratch: &mut Vec<u8>) -> io::Result<(T, usize)> {
    let mut lengths = [0; 8];
    input.read_exact(&mut lengths)?;
    let lengths = u64::from_le_bytes(lengths);
    let message = lengths as u32 as usize;
    let payload = (lengths >> 32) as usize;
    if message > MESSAGE_LIMIT || payload > PAYLOAD_LIMIT {
        return Err(malformed(format_args!(
            "an oversized frame claims {message} and {payload} bytes, where the limits are {MESSAGE_LIMIT} and {PAYLOAD_LIMIT}"
        )));
    }
    scratch.resize(message, 0);
    input.read_exact(scratch)?;
    match postcard::take_from_bytes(scratch) {
        Ok((message, [])) => Ok((message, payload)),
        Ok(_) => Err(malformed("a frame is malformed: it has bytes beyond its message")),
        Err(error) => Err(malformed(format_args!("a frame is malformed: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_frame_is_read_or_refused_within_the_limits() {
        let mut frame = Vec::new();
        put_frame(&mut frame, &Request::Kernel { kernel: 300, program: 2, name: "scale".into() }, &[]);
        assert!(matches!(read_message(&mut &frame[..], &mut Vec::new()), Ok((Request::Kernel { kernel: 300, .. }, 0))));
        for (index, byte) in (0..frame.len()).flat_map(|index| (0..=255).map(move |byte| (index, byte))) {
            let mut damaged = frame.clone();
            let mut scratch = Vec::new();
            damaged[index] = byte;
            let payload = read_message::<Request>(&mut &damaged[..], &mut scratch).map_or(0, |(_, payload)| payload);
            assert!(scratch.len() <= MESSAGE_LIMIT && payload <= PAYLOAD_LIMIT);
        }
    }
}
