//! The command that reaches a server.

use std::io;
use std::process::{Child, Command};
use std::time::Duration;

use weft_os::child::{self, CapturedOutput};
use weft_os::socket::Socket;

/// How much of the command's last output a message quotes.
const QUOTED: u64 = 400;

pub struct Process {
    child: Child,
    /// Its standard error, which is not the application's: the driver prints nothing unasked.
    complaints: CapturedOutput,
}

impl Process {
    /// Starts the command, with one end of the returned socket as its standard input and output.
    pub fn start(words: &[String]) -> io::Result<(Self, Socket)> {
        let (ours, theirs) = Socket::pair()?;
        ours.widen();
        theirs.widen();
        let complaints = CapturedOutput::new()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(theirs.try_clone()?).stdout(theirs).stderr(complaints.as_stdio()?);
        // These choose this process's devices, and a launcher may pass the environment on.
        command.env_remove("WEFT_DEVICES").env_remove("WEFT_REMOTES");
        let child = child::spawn_group(&mut command)?;
        Ok((Self { child, complaints }, ours))
    }

    /// Ends the command, whose socket has been shut. Returns what it has to say for itself, as clauses to append.
    pub fn end(mut self) -> String {
        // A moment to leave by itself, so that its own status is told.
        let mut moments = (0..20).map(|_| {
            std::thread::sleep(Duration::from_millis(5));
            self.child.try_wait().transpose()
        });
        let mut clauses = match moments.find_map(|ended| ended) {
            Some(Ok(status)) if !status.success() => format!("; the command ended with {status}"),
            // An application that ignores SIGCHLD has no statuses.
            Some(_) => String::new(),
            None => {
                child::kill_group(&self.child);
                _ = self.child.wait();
                String::new()
            }
        };
        let tail = self.complaints.tail(QUOTED);
        if !tail.trim_ascii().is_empty() {
            clauses += &format!("; it said {:?}", tail.trim_ascii());
        }
        clauses
    }
}
