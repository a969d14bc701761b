//! The back end for other machines' devices, and the server that answers it.
//!
//! Running a kernel is running code, so there is no port and no security of Weft's own: the two sides speak over the
//! standard input and output of a command, such as ssh. docs/remote.md describes the protocol.

mod address;
mod chunk;
mod clock;
mod connection;
mod device;
mod input;
mod outbox;
mod process;
mod protocol;
mod recording;
mod server;
mod stream;

use std::sync::Arc;
use std::thread;

pub use server::serve;
use weft_device::{Device, Note, NoteState};

use crate::address::Address;
use crate::connection::Connection;
use crate::device::Remote;

/// The devices of every server in WEFT_REMOTES that answers in time. Each server leaves a note.
pub fn devices() -> Vec<Arc<dyn Device>> {
    let list = weft_settings::get().remotes.as_deref().unwrap_or_default();
    let entries: Vec<_> = list.split(';').map(str::trim).filter(|entry| !entry.is_empty()).collect();
    // Side by side, so that many silent servers cost one time limit.
    let outcomes: Vec<_> = thread::scope(|scope| {
        let start = |(index, &entry)| thread::Builder::new().spawn_scoped(scope, move || reach(index, entry));
        let threads: Vec<_> = entries.iter().enumerate().map(start).collect();
        let joined = threads.into_iter().map(|thread| thread.ok()?.join().ok());
        joined.map(|outcome| outcome.unwrap_or_else(|| Err("no thread could be run to reach it".into()))).collect()
    });

    let mut devices = Vec::new();
    for (entry, outcome) in entries.into_iter().zip(outcomes) {
        let (state, text) = match outcome {
            Ok((found, remark)) => {
                tracing::debug!("{entry}: {remark}");
                devices.extend(found);
                (NoteState::Present, remark)
            }
            Err(reason) => {
                tracing::warn!("{entry} is left out: {reason}");
                (NoteState::Failed, reason)
            }
        };
        weft_device::note(Note { back_end: "remote".into(), subject: entry.into(), state, text, remedy: None });
    }
    devices
}

/// One server's devices with a remark on them, or why it is left out.
fn reach(index: usize, entry: &str) -> Result<(Vec<Arc<dyn Device>>, String), String> {
    let address = Address::parse(entry)?;
    let connection = Connection::open(&address)?;
    let (described, round_trip) = connection.discover().map_err(|error| error.reason)?;
    let count = described.len();
    if count == 0 {
        connection.disconnect("it has no device");
        return Err("the server has no device".into());
    }
    let salt = format!("{index} {entry}");
    let remote = |(number, capabilities)| Remote::create(&connection, number, capabilities, &address.label, &salt);
    let remark = format!("{count} device{}, round trip {round_trip:.1?}", if count == 1 { "" } else { "s" });
    Ok(((0..).zip(described).map(remote).collect(), remark))
}
