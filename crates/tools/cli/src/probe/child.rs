//! The probe's own process: `weft probe REQUEST`.

use std::{
    ffi::{CStr, OsStr, c_int, c_void},
    fs::File,
    io::{self, Write},
    os::{fd::AsFd, unix::ffi::OsStrExt},
    path::Path,
    process::ExitCode,
};

use anyhow::Result;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use weft_vendors::{Driver, OpenError};

use super::{Event, Failure, Request, Stage, Target, Task};
use crate::{
    opencl::{self, Api, Argument, Device, Platform, Session},
    peak,
};

const SOURCE: &str = "kernel void square(global uint *out) { uint i = get_global_id(0); out[i] = i * i + 1; }";
const ITEMS: u32 = 256;

#[derive(clap::Args)]
pub struct Arguments {
    request: String,
}

struct Channel(File);

impl Channel {
    fn send(&self, event: Event) {
        let line = serde_json::to_string(&event).unwrap_or_default() + "\n";
        // The parent has gone only if it no longer wants the answer.
        let _ = (&self.0).write_all(line.as_bytes());
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let request: Request = serde_json::from_str(&arguments.request)?;
    let channel = Channel(io::stdout().as_fd().try_clone_to_owned()?.into());
    // SAFETY: these calls take plain numbers, and one struct that outlives them.
    unsafe {
        // What a driver prints stays out of the events, a crash leaves no core file, and a hang ends with the parent.
        libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        // Rust's own handlers would let a driver live through a signal that ends a C program.
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::signal(libc::SIGBUS, libc::SIG_DFL);
    }
    if let Err(error) = serve(&request, &channel) {
        channel.send(Event::Refused(error));
    }
    channel.send(Event::Done);
    // SAFETY: it only skips the drivers' destructors, some of which hang.
    unsafe { libc::_exit(0) }
}

fn serve(request: &Request, channel: &Channel) -> Result<(), OpenError> {
    for library in &request.preload {
        // SAFETY: the program under examination loads the same library. One that only loads there is left out.
        std::mem::forget(unsafe { Library::open(Some(library), RTLD_LAZY | RTLD_GLOBAL) });
    }
    let broken = |error: &dyn std::fmt::Display| OpenError::Load(error.to_string());
    let (mut drivers, mut loader) = (Vec::new(), None);
    // SAFETY: this process exists to take the consequences.
    unsafe {
        match &request.target {
            Target::Drivers(paths) => {
                drivers = paths.iter().map(|path| Driver::open(Path::new(path))).collect::<Result<_, _>>()?;
            }
            Target::Loader(path) => {
                loader = Some(&*Box::leak(Box::new(libloading::Library::new(path).map_err(|error| broken(&error))?)));
            }
        }
    }
    channel.send(Event::Mapped(mapped_libraries()));
    if matches!(request.task, Task::Load) {
        return Ok(());
    }

    channel.send(Event::Stage(Stage::Listing));
    let mut platforms = loader.map_or(Ok(Vec::new()), Api::platforms_of_loader).map_err(|error| broken(&error))?;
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
        Task::Measure(order) => {
            channel.send(Event::Stage(Stage::Running));
            peak::measure(order, &devices, |figure| channel.send(Event::Figure(figure)))
                .map_err(|error| broken(&error))?;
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
    unsafe extern "C" fn add(library: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a library with a name, and the list from below.
        let (name, paths) = unsafe { (CStr::from_ptr((*library).dlpi_name), &mut *paths.cast::<Vec<String>>()) };
        let path = std::fs::canonicalize(OsStr::from_bytes(name.to_bytes()));
        paths.extend(path.map(|path| path.to_string_lossy().into_owned()));
        0
    }
    let mut paths = Vec::<String>::new();
    // SAFETY: the list outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}
