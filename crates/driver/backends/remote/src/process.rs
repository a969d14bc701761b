//! The command that reaches a server.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use crate::os;

/// How much of the command's last output a message quotes.
const QUOTED: u64 = 400;

pub struct Process {
    child: Child,
    /// Its standard error, which is not the application's: the driver prints nothing unasked.
    complaints: File,
}

impl Process {
    /// Starts the command, with one end of the returned socket as its standard input and output.
    pub fn start(words: &[String]) -> io::Result<(Self, UnixStream)> {
        let ((ours, theirs), complaints) = (UnixStream::pair()?, os::memory_file()?);
        [&ours, &theirs].into_iter().for_each(os::widen);
        let child = Command::new(&words[0])
            .args(&words[1..])
            // These choose this process's devices, and a launcher may pass the environment on.
            .env_remove("WEFT_DEVICES")
            .env_remove("WEFT_REMOTES")
            // Out of the terminal's reach, since the application may outlive a Ctrl-C.
            .process_group(0)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(complaints.try_clone()?)
            .spawn()?;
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
                os::kill_group(&self.child);
                _ = self.child.wait();
                String::new()
            }
        };
        let length = self.complaints.metadata().map_or(0, |metadata| metadata.len());
        let mut tail = vec![0; length.min(QUOTED) as usize];
        if self.complaints.read_exact_at(&mut tail, length.saturating_sub(QUOTED)).is_ok()
            && !tail.trim_ascii().is_empty()
        {
            clauses += &format!("; it said {:?}", String::from_utf8_lossy(tail.trim_ascii()));
        }
        clauses
    }
}
