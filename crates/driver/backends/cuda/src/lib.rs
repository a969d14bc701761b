//! NVIDIA's GPUs, through libcuda and nothing else of CUDA. docs/cuda.md describes the design.

mod api;
mod assembler;
mod clock;
mod code;
mod device;
mod events;
mod gpu;
mod graph;
mod kernel;
mod launch;
mod memory;
mod plan;
mod program;
mod recording;
mod repeats;
mod round;
mod semaphore;
mod stream;
mod texture;
mod transfer;

use std::sync::Arc;

use weft_device::{Device, Note, NoteState};

use crate::{
    api::{Api, Status},
    device::Cuda,
    gpu::Gpu,
};

/// Loads libcuda only where there may be a GPU, or WEFT_DEVICES names this back end.
pub fn devices() -> Vec<Arc<dyn Device>> {
    let is_named = weft_settings::get().devices.iter().flatten().any(|name| name == "cuda");
    let has_driver = weft_os::gpu::has_nvidia_driver();
    let is_wsl = !has_driver && weft_os::gpu::has_wsl_node();
    if !has_driver && !is_wsl && !is_named {
        return Vec::new();
    }
    let api: &'static Api = match Api::load() {
        Ok(api) => Box::leak(Box::new(api)),
        Err(error) => {
            // Under WSL, any vendor's GPU has that node.
            let state = if is_wsl { NoteState::Skipped } else { NoteState::Failed };
            let remedy = "install the libcuda that matches NVIDIA's kernel driver, of CUDA 10.0 or later";
            return absent("libcuda", state, format!("it does not load: {error}"), Some(remedy));
        }
    };
    // SAFETY: the flags must be 0.
    let started = unsafe { (api.init)(0) };
    // SAFETY: the answer's place is valid.
    let count =
        api.check(started, "start").and_then(|()| api.get("count GPUs", |count| unsafe { (api.device_count)(count) }));
    let count = match count {
        Ok(count) => count,
        Err(error) if started == Status::NO_DEVICE => return absent("libcuda", NoteState::Skipped, error.reason, None),
        Err(error) => return absent("libcuda", NoteState::Failed, error.reason, Some(remedy(started))),
    };
    let open = |ordinal| match Gpu::open(api, ordinal) {
        Ok(gpu) => vec![Arc::new(Cuda(Box::leak(Box::new(gpu)))) as Arc<dyn Device>],
        Err(error) => absent(&format!("GPU {ordinal}"), NoteState::Skipped, error.reason, None),
    };
    (0..count).flat_map(open).collect()
}

/// For a libcuda that does not start.
fn remedy(status: Status) -> &'static str {
    // That is how JetPack 6's says that it may not open the render node.
    if status == Status::NOT_SUPPORTED {
        return "sudo usermod -aG video,render \"$USER\"  # on a Jetson; then log in again";
    }
    "run nvidia-smi; after an upgrade of the driver, reboot"
}

fn absent(subject: &str, state: NoteState, text: String, remedy: Option<&str>) -> Vec<Arc<dyn Device>> {
    weft_device::note(Note {
        back_end: "cuda".into(),
        subject: subject.into(),
        state,
        text,
        remedy: remedy.map(String::from),
    });
    Vec::new()
}
