//! The back end for the devices of the libraries in WEFT_PLUGINS. include/weft_plugin.h is their contract.

mod calls;
mod description;
mod device;
mod header;
mod kernel;
mod transfer;

use std::{path::Path, ptr::null, sync::Arc};

use weft_device::{Device, ExitGuard, Note, NoteState};
use weft_os::library::Library;

use crate::{description::Description, device::Plugged};

/// More than this is taken for a count that was never set.
const MAX_DEVICES: u32 = 1024;

/// The devices of every library that loads. Each library leaves a note, as does each device that is left out.
pub fn devices() -> Vec<Arc<dyn Device>> {
    let mut devices = Vec::new();
    let mut opened = Vec::new();
    for path in &weft_settings::get().plugins {
        let subject = path.display().to_string();
        let listed = match open(path) {
            Ok(list) if opened.contains(&(list as usize)) => continue,
            Ok(list) => {
                opened.push(list as usize);
                ask(list)
            }
            Err(reason) => Err(reason),
        };
        let Ok(listed) = listed.inspect_err(|reason| leave_out(&subject, reason)) else { continue };
        for (index, raw) in listed.iter().enumerate() {
            // SAFETY: the library is trusted to fill in the header's fields as it says.
            match unsafe { Description::read(raw, &format!("{subject} {index}")) } {
                Ok(description) => {
                    note(&subject, NoteState::Present, description.summary());
                    devices.push(Plugged::create(description));
                }
                Err(reason) => leave_out(&subject, &format!("its device {index} {reason}")),
            }
        }
    }
    devices
}

fn note(subject: &str, state: NoteState, text: String) {
    weft_device::note(Note { back_end: "plugin".into(), subject: subject.into(), state, text, remedy: None });
}

fn leave_out(subject: &str, reason: &str) {
    tracing::warn!("the plug-in {subject} cannot be used: {reason}");
    note(subject, NoteState::Failed, reason.into());
}

fn open(path: &Path) -> Result<header::ListDevices, String> {
    // SAFETY: whoever sets the variable could as well preload the library, and a privileged program reads none.
    let library = unsafe { Library::open_resolved(path) }.map_err(|error| format!("it does not load: {error}"))?;
    // SAFETY: the header gives the function this type.
    let list = unsafe { library.function(header::LIST_DEVICES) };
    list.map_err(|_| format!("it is no plug-in, since it does not export {}", header::LIST_DEVICES))
}

fn ask(list: header::ListDevices) -> Result<&'static [header::Device], String> {
    let mut first = null();
    let mut count = 0;
    // SAFETY: both places can be written, and the answer is null or a string.
    let failure = unsafe { header::text(list(&mut first, &mut count)) };
    ExitGuard::arm();
    if let Some(reason) = failure {
        return Err(format!("it reports: {reason}"));
    }
    if first.is_null() || !(1..=MAX_DEVICES).contains(&count) {
        let count = if first.is_null() { 0 } else { count };
        return Err(format!("it lists {count} devices, where 1 to {MAX_DEVICES} are expected"));
    }
    // SAFETY: a description starts with its version, whatever that is.
    let version = unsafe { first.cast::<u32>().read() };
    if version != header::VERSION {
        let known = header::VERSION;
        return Err(format!("it was built with version {version} of weft_plugin.h, and this Weft has version {known}"));
    }
    // SAFETY: the version gives the layout, and the array lasts as long as the process.
    Ok(unsafe { std::slice::from_raw_parts(first, count as usize) })
}
