//! The request loop.

use std::{io, process::ExitCode, time::Duration};

use weft_os::{process::exit_at_once, socket::Socket};
use weft_program::{
    Failure,
    protocol::{Deferred, FRAME_LIMIT, Generate, RELEASE, Reply, Request, read_frame, write_frame},
};

use crate::lingering::{self, building};

/// Clang recurses once for each operand of a long expression.
const STACK_SIZE: usize = 256 << 20;

/// An idle compiler prepares for the next build after this long, by when most first launches have no more need of its core.
const SETTLED: Duration = Duration::from_millis(30);
/// An idle compiler ends after this long, which returns its memory.
const IDLE_LIMIT: Duration = Duration::from_secs(20);

fn generate(request: &Generate<'_>) -> Reply {
    crate::generate::generate(request).map_or_else(Reply::Failed, Reply::Generated)
}

fn encode(reply: &Reply) -> postcard::Result<Vec<u8>> {
    let bytes = postcard::to_stdvec(reply)?;
    if bytes.len() <= FRAME_LIMIT {
        return Ok(bytes);
    }
    let failure = Failure::new(format!("the compiled program passes the limit of {FRAME_LIMIT} bytes"));
    postcard::to_stdvec(&Reply::Failed(failure))
}

/// Sends the code to the driver if there is one, and otherwise to the cache.
fn tune(request: &Deferred<'_>, driver: Option<&Socket>) -> anyhow::Result<()> {
    let reply = lingering::tuning(request, || generate(&request.generate));
    let bytes = encode(&reply)?;
    std::env::set_current_dir("/")?;
    let is_sent = driver.is_some_and(|mut socket| write_frame(&mut socket, &bytes).is_ok());
    if !is_sent && reply.is_cacheable() {
        lingering::keep(request, &bytes);
    }
    Ok(())
}

fn answer(request: &Request<'_>, mut socket: &Socket) -> anyhow::Result<()> {
    let reply = match request {
        Request::Translate(request) => {
            building(|| weft_frontend::translate(request)).map_or_else(Reply::Failed, Reply::Translated)
        }
        Request::Generate(request) => building(|| generate(request)),
        Request::Inspect(module) => {
            building(|| weft_frontend::inspect(module)).map_or_else(Reply::Failed, Reply::Inspected)
        }
        Request::Tune(request) => return tune(request, Some(socket)),
        Request::Finish(requests) => {
            return requests.iter().filter(|request| request.is_wanted()).try_for_each(|request| tune(request, None));
        }
    };
    // The application may go on to remove its folder, which Windows refuses while a process is in it.
    std::env::set_current_dir("/")?;
    Ok(write_frame(&mut socket, &encode(&reply)?)?)
}

fn serve(mut socket: &Socket) -> anyhow::Result<()> {
    socket.set_read_timeout(IDLE_LIMIT)?;
    loop {
        if !socket.is_readable_within(SETTLED) {
            weft_frontend::anticipate();
        }
        let directory = read_frame(&mut socket)?;
        let request = read_frame(&mut socket)?;
        if std::env::set_current_dir(weft_os::path::from_bytes(&directory)).is_err() {
            std::env::set_current_dir("/")?;
        }
        answer(&postcard::from_bytes(&request)?, socket)?;
    }
}

pub fn main() -> ExitCode {
    // SAFETY: nothing here owns a descriptor yet. These are the application's, and must not be held open.
    unsafe { weft_os::process::close_inherited_files() };
    let Some(socket) = Socket::from_standard_input() else {
        eprintln!("weft-compiler is started by the Weft driver. To compile a file, use `weft compile`.");
        return ExitCode::from(2);
    };
    if let Some(driver) = std::env::args().nth(1).filter(|release| release != RELEASE) {
        eprintln!("the driver is of release {driver} and the compiler of {RELEASE}: restart the application");
        return ExitCode::from(2);
    }
    weft_os::helper::announce_crashes();
    weft_os::signal::unblock_for_helper();
    weft_settings::get();
    let socket: &'static Socket = Box::leak(Box::new(socket));
    let work = move || match std::panic::catch_unwind(|| serve(socket)) {
        Ok(Err(error)) if !error.is::<io::Error>() => {
            eprintln!("a request cannot be read ({error}): the driver and the compiler must be of one release");
            exit_at_once(1)
        }
        Ok(_) => exit_at_once(0),
        Err(_) => exit_at_once(101),
    };
    // Under `ulimit -v`, most of the address space is for the heap.
    let stack_size = STACK_SIZE.min((weft_os::memory::address_space_limit() / 16) as usize);
    if let Err(error) = std::thread::Builder::new().stack_size(stack_size).spawn(work) {
        eprintln!("no thread can be started: {error}");
        return ExitCode::FAILURE;
    }
    socket.wait_for_hang_up(None);
    lingering::enforce_limits()
}
