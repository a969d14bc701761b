//! The probe's own process: `weft probe REQUEST`.

use std::{convert::Infallible, fs::File, io::Write, path::Path};

use anyhow::Result;
use weft_os::library::{self, Library};
use weft_vendors::{Driver, OpenError};

use crate::{
    Event, Failure, Request, Stage, Target, Task,
    opencl::{self, Api, Argument, Device, Platform, Session},
    peak, selftest,
};

const SOURCE: &str = "kernel void square(global uint *out) { uint i = get_global_id(0); out[i] = i * i + 1; }";
const ITEMS: u32 = 256;

struct Channel(File);

impl Channel {
    fn send(&self, event: Event) {
        let line = serde_json::to_string(&event).unwrap_or_default() + "\n";
        // The parent has gone only if it no longer wants the answer.
        let _ = (&self.0).write_all(line.as_bytes());
    }
}

/// Carries out the request and ends the process, unless it cannot start.
pub fn serve(request: &str) -> Result<Infallible> {
    let request: Request = serde_json::from_str(request)?;
    let channel = Channel(weft_os::stdio::take_output()?);
    weft_os::process::become_expendable();
    if let Err(error) = carry_out(&request, &channel) {
        channel.send(Event::Refused(error));
    }
    channel.send(Event::Done);
    // Some drivers' destructors hang.
    weft_os::process::exit_at_once(0)
}

fn carry_out(request: &Request, channel: &Channel) -> Result<(), OpenError> {
    for library in &request.preload {
        // SAFETY: the program under examination loads the same library. One that only loads there is left out.
        _ = unsafe { Library::open_global(library) };
    }
    let broken = |error: &dyn std::fmt::Display| OpenError::Load(error.to_string());
    let mut drivers = Vec::new();
    let mut loader = None;
    match &request.target {
        Target::Drivers(paths) => {
            for path in paths {
                // SAFETY: this process exists to take the consequences.
                drivers.push(unsafe { Driver::open(Path::new(path)) }?);
            }
        }
        // SAFETY: as above.
        Target::Loader(path) => loader = Some(unsafe { Library::open(path) }.map_err(|error| broken(&error))?),
    }
    channel.send(Event::Mapped(mapped_libraries()));
    if matches!(request.task, Task::Load) {
        return Ok(());
    }

    channel.send(Event::Stage(Stage::Listing));
    let mut platforms =
        loader.as_ref().map_or(Ok(Vec::new()), Api::platforms_of_loader).map_err(|error| broken(&error))?;
    for driver in &drivers {
        for platform in driver.platforms()? {
            platforms.push(Platform::of_driver(&platform).map_err(|error| broken(&error))?);
        }
    }
    let mut devices = Vec::new();
    for platform in platforms {
        channel.send(Event::Platform(platform.properties()));
        let found = platform.devices().inspect_err(|error| eprintln!("{error}")).unwrap_or_default();
        for device in found {
            channel.send(Event::Device(device.properties(matches!(request.task, Task::ListEverything))));
            devices.push(device);
        }
    }
    drivers.iter().flat_map(opencl::notes).for_each(|note| channel.send(Event::Note(note)));

    match &request.task {
        Task::Exercise => {
            for (index, device) in devices.iter().enumerate() {
                channel.send(Event::Kernel(index, exercise(device, channel)));
            }
            channel.send(Event::Mapped(mapped_libraries()));
        }
        Task::Measure(plan) => {
            channel.send(Event::Stage(Stage::Running));
            peak::measure(plan, &devices, |measurement| channel.send(Event::Measurement(measurement)))
                .map_err(|error| broken(&error))?;
        }
        Task::Selftest(plan) => {
            selftest::run(plan, &devices, &|event| channel.send(event)).map_err(|error| broken(&error))?;
        }
        Task::Load | Task::List | Task::ListEverything => {}
    }
    Ok(())
}

fn exercise(device: &Device, channel: &Channel) -> Result<(), Failure> {
    let mut stage = Stage::Opening;
    let mut enter = |next| {
        stage = next;
        channel.send(Event::Stage(next));
    };
    let mut attempt = || -> Result<()> {
        enter(Stage::Opening);
        let session = Session::new(device)?;
        if device.properties(false).is_fixed_function() {
            return Ok(());
        }
        enter(Stage::Building);
        let kernel = session.build(SOURCE, "square")?;
        enter(Stage::Running);
        let mut words = [0; ITEMS as usize];
        let buffer = session.buffer(size_of_val(&words))?;
        session.set_arguments(&kernel, &[Argument::Buffer(&buffer)])?;
        session.launch(&kernel, words.len(), None)?;
        session.read(&buffer, &mut words)?;
        match (0..ITEMS).zip(words).find(|&(item, word)| word != item * item + 1) {
            Some((item, word)) => anyhow::bail!("work-item {item} wrote {word}, and not {}", item * item + 1),
            None => Ok(()),
        }
    };
    let result = attempt();
    result.map_err(|error| Failure { stage, reason: error.to_string() })
}

fn mapped_libraries() -> Vec<String> {
    library::loaded().iter().map(|path| path.to_string_lossy().into_owned()).collect()
}
