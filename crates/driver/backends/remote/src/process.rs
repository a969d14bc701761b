//! The command that reaches a server.

use std::io;
use std::process::Command;
use std::time::Duration;

use weft_os::child::CapturedOutput;
use weft_os::helper::Helper;
use weft_os::socket::Socket;

/// How much of the command's last output a message quotes.
const OUTPUT_LIMIT: u64 = 400;
/// How long the command has to end by itself, so that its own status is told.
const GRACE_PERIOD: Duration = Duration::from_millis(100);
/// How long it may take to go once it has been killed.
const EXIT_LIMIT: Duration = Duration::from_secs(2);

pub struct Process {
    helper: Helper,
    /// Its standard error, which is not the application's: the driver prints nothing unasked.
    errors: CapturedOutput,
}

impl Process {
    /// Starts the command, with one end of the returned socket as its standard input and output.
    pub fn start(words: &[String]) -> io::Result<(Self, Socket)> {
        let errors = CapturedOutput::new()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        // These choose this process's devices, and a launcher may pass the environment on.
        command.env_remove("WEFT_DEVICES").env_remove("WEFT_REMOTES");
        let (helper, socket) = Helper::spawn(command, &errors)?;
        Ok((Self { helper, errors }, socket))
    }

    /// Ends the command, whose socket has been shut. Returns what it has to say for itself, as clauses to append.
    pub fn end(self) -> String {
        let mut clauses = match self.helper.wait(GRACE_PERIOD) {
            Ok(Some(status)) if !status.success() => format!("; the command ended with {status}"),
            // An application that ignores SIGCHLD has no statuses.
            Ok(_) => String::new(),
            Err(_) => {
                self.helper.kill();
                _ = self.helper.wait(EXIT_LIMIT);
                String::new()
            }
        };
        let tail = self.errors.tail(OUTPUT_LIMIT);
        if !tail.trim_ascii().is_empty() {
            clauses += &format!("; it said {:?}", tail.trim_ascii());
        }
        clauses
    }
}
