//! The request loop.

use std::{
    io::{self, IsTerminal},
    os::{fd::AsFd, unix::net::UnixStream},
    process::ExitCode,
};

use weft_program::protocol::{Reply, Request, read_frame, write_frame};

/// Clang recurses once for each operand of a long expression.
const STACK_SIZE: usize = 256 << 20;

pub fn answer(request: &Request<'_>) -> Reply {
    let reply = match request {
        Request::Translate(request) => crate::translate::translate(request).map(Reply::Translated),
        Request::Generate(request) => crate::generate::generate(request).map(Reply::Generated),
        Request::Inspect(module) => crate::spirv::inspect(module).map(Reply::Inspected),
    };
    reply.unwrap_or_else(Reply::Failed)
}

fn serve() -> anyhow::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    loop {
        let request = match read_frame(&mut socket) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            frame => frame?,
        };
        let reply = answer(&postcard::from_bytes(&request)?);
        write_frame(&mut socket, &postcard::to_stdvec(&reply)?)?;
    }
}

pub fn main() -> ExitCode {
    if io::stdin().is_terminal() {
        eprintln!("weft-compiler is started by the Weft driver. To compile a file, use `weft compile`.");
        return ExitCode::from(2);
    }
    weft_settings::get();
    match std::thread::Builder::new().stack_size(STACK_SIZE).spawn(serve).map(|thread| thread.join()) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
