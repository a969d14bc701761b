//! The steps of a command buffer, which the server is given once. Each replay is then one message.

use std::sync::Arc;

use weft_device::{Fill, Launch};

use crate::connection::Connection;
use crate::device::{Object, Prepared};
use crate::protocol::{Request, Step};

pub struct Recording {
    pub object: Object,
    steps: Arc<[weft_device::Step]>,
}

/// With the payload.
pub fn encode_fill(fill: &Fill) -> (Step, &[u8]) {
    (Step::Fill { target: fill.target, extent: fill.extent }, &fill.pattern)
}

/// With the payload.
pub fn encode_launch(launch: &Launch) -> (Step, &[u8]) {
    let prepared = launch.code.downcast_ref::<Prepared>().expect("a launch has its own device's code");
    (Step::Launch(prepared.request(launch)), &launch.arguments)
}

impl Recording {
    /// Sends only the steps that differ from the previous ones. `None` if some step names this machine's memory.
    pub fn new(
        connection: &Arc<Connection>,
        device: u32,
        steps: &Arc<[weft_device::Step]>,
        previous: Option<&Self>,
    ) -> Option<Self> {
        if steps.iter().any(weft_device::Step::names_host_memory) {
            return None;
        }
        let object = Object::new(connection);
        let recording = object.id;
        let previous = previous.filter(|previous| previous.steps.len() <= steps.len());
        let known = previous.map_or(&[][..], |previous| &previous.steps);
        let previous = previous.map(|previous| previous.object.id);
        connection.tell(&Request::Recording { recording, device, previous }, &[]);
        for (index, step) in steps.iter().enumerate().filter(|&(index, step)| known.get(index) != Some(step)) {
            let (step, payload) = match step {
                weft_device::Step::Transfer(transfer) => (Step::Copy(*transfer), &[][..]),
                weft_device::Step::Fill(fill) => encode_fill(fill),
                weft_device::Step::Launch(launch) => encode_launch(launch),
            };
            connection.tell(&Request::Record { recording, index, step }, payload);
        }
        Some(Self { object, steps: steps.clone() })
    }
}
