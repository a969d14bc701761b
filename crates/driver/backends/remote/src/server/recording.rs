//! The steps of a client's command buffer.

use std::io;
use std::sync::{Arc, OnceLock};

use weft_device::{Device, Fill, Result, Side, Step, Transfer};
use weft_os::sync::Mutex;

use super::objects::Kernel;
use crate::protocol::{self, LaunchRequest, malformed};

pub struct Recording {
    device: Arc<dyn Device>,
    sent: Vec<Arc<SentStep>>,
    /// Made by the first replay, since a launch may wait for the compiler.
    prepared: OnceLock<Result<Prepared>>,
    /// What the device last made of this recording, or of one that it takes the place of.
    latest: Arc<Mutex<Option<weft_device::Recording>>>,
}

pub enum SentStep {
    Copy(Transfer),
    Fill { target: Side, extent: [u64; 3], pattern: Vec<u8> },
    Launch { kernel: Arc<Kernel>, request: LaunchRequest, arguments: Vec<u8> },
}

pub struct Prepared {
    pub steps: Arc<[Step]>,
    /// `None` if the device takes the steps one by one.
    pub recording: Option<weft_device::Recording>,
}

impl SentStep {
    /// `kernel` is that of a launch.
    pub fn new(step: protocol::Step, payload: Vec<u8>, kernel: Option<Arc<Kernel>>) -> io::Result<Self> {
        let fits = step.fits_payload(payload.len());
        match (step, kernel) {
            (protocol::Step::Copy(transfer), _) => Ok(Self::Copy(transfer)),
            (protocol::Step::Fill { target, extent }, _) if fits => Ok(Self::Fill { target, extent, pattern: payload }),
            (protocol::Step::Launch(request), Some(kernel)) => Ok(Self::Launch { kernel, request, arguments: payload }),
            _ => Err(malformed("a frame is malformed: its step cannot be recorded")),
        }
    }

    fn prepare(&self) -> Result<Step> {
        Ok(match self {
            Self::Copy(transfer) => Step::Transfer(*transfer),
            Self::Fill { target, extent, pattern } => Step::Fill(Fill::new(*target, *extent, pattern)),
            Self::Launch { kernel, request, arguments } => Step::Launch(kernel.launch(request, arguments)?),
        })
    }
}

impl Recording {
    pub fn new(device: Arc<dyn Device>, previous: Option<&Self>) -> Self {
        let sent = previous.map(|previous| previous.sent.clone()).unwrap_or_default();
        let latest = previous.map(|previous| previous.latest.clone()).unwrap_or_default();
        Self { device, sent, prepared: OnceLock::new(), latest }
    }

    pub fn set(&mut self, index: usize, step: SentStep) -> io::Result<()> {
        if index > self.sent.len() || self.prepared.get().is_some() {
            return Err(malformed(format_args!("a frame is malformed: the recording has no place for a step {index}")));
        }
        match self.sent.get_mut(index) {
            Some(place) => *place = Arc::new(step),
            None => self.sent.push(Arc::new(step)),
        }
        Ok(())
    }

    pub fn prepared(&self) -> Result<&Prepared> {
        let prepare = || {
            let steps = self.sent.iter().map(|step| step.prepare()).collect::<Result<_>>()?;
            let mut latest = self.latest.lock();
            *latest = self.device.record(&steps, latest.as_ref());
            Ok(Prepared { steps, recording: latest.clone() })
        };
        self.prepared.get_or_init(prepare).as_ref().map_err(Clone::clone)
    }
}
