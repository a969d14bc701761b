//! `weft serve`: lends this machine's devices to one client.

use std::process::ExitCode;

use anyhow::{Context, Result};

/// Serve this machine's devices to the Weft that started this command
#[derive(clap::Args)]
#[command(after_help = "\
The client runs this command itself, for each entry of WEFT_REMOTES. Examples, on the client:
  WEFT_REMOTES=ssh://me@server weft run -- clinfo -l
  WEFT_REMOTES='exec:srun --unbuffered --gpus 1 weft serve --stdio' weft run -- ./program

It opens no port, and ends when the client goes.")]
pub struct Arguments {
    /// Speak over the standard input and output
    #[arg(long, required = true)]
    stdio: bool,
}

pub fn run(_: Arguments) -> Result<ExitCode> {
    // A server that had servers of its own could be its own client, without end.
    let devices = || weft_discovery::discover_where(|back_end| back_end != "remote");
    weft_remote::serve(devices).context("cannot go on serving")?;
    Ok(ExitCode::SUCCESS)
}
