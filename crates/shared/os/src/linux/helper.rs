//! Processes that the driver starts inside someone else's program. None is ever left as a zombie.

use std::{
    ffi::{c_int, c_void},
    fs,
    io::{self, Read, Write},
    mem,
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus},
    ptr,
    sync::{
        OnceLock,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};

use super::{
    child::{CapturedOutput, spawn_group},
    memory::{Mapping, page_size},
    signal::{Blocked, FAULTS},
    socket::Socket,
    thread,
};

/// For a reaper thread, and for the launcher of a detached helper.
const STACK_SIZE: usize = 256 << 10;
/// Begins the last line of a helper that has crashed. The signal's number follows.
const CRASH_MARK: &str = "\nended by signal ";

/// The leader of a process group, where a Ctrl-C that the application survives does not reach it.
pub struct Helper {
    id: Pid,
    /// From the thread that reaps it, which hangs up if the status goes to somebody else.
    status: Receiver<ExitStatus>,
}

/// How a helper stands.
pub struct Usage {
    pub resident_bytes: u64,
    pub is_stopped: bool,
}

impl Helper {
    /// Starts it as a child of this process, with the other end of the socket as its standard input and output.
    pub fn spawn(mut command: Command, errors: &CapturedOutput) -> io::Result<(Self, Socket)> {
        let (socket, theirs) = Socket::pair()?;
        socket.widen();
        theirs.widen();
        command.stdin(theirs.try_clone()?).stdout(theirs).stderr(errors.as_stdio()?);
        // Its captured output counts as a file, for which `ulimit -f` would end it.
        let blocked = Blocked::only(&[libc::SIGXFSZ]);
        let mut child = spawn_group(&mut command)?;
        drop(blocked);
        let id = Pid::from_child(&child);
        let (sender, status) = mpsc::channel();
        thread::spawn("weft-reaper", STACK_SIZE, move || reap(id, &sender)).inspect_err(|_| {
            _ = child.kill();
            _ = child.wait();
        })?;
        Ok((Self { id, status }, socket))
    }

    /// Starts it as an orphan, which the application's `wait` does not see and whose end raises no SIGCHLD there.
    /// It starts with its signals blocked. Its status is known only where this process adopts orphans.
    ///
    /// It finds the other end with [`Socket::from_standard_input`]. Without `errors` it shares this process's.
    pub fn spawn_detached(
        mut command: Command,
        output: &CapturedOutput,
        errors: Option<&CapturedOutput>,
    ) -> io::Result<(Self, Socket)> {
        let (socket, theirs) = Socket::pair()?;
        command.stdin(theirs).stdout(output.as_stdio()?);
        if let Some(errors) = errors {
            command.stderr(errors.as_stdio()?);
        }
        let (id_sender, id) = mpsc::channel();
        let (sender, status) = mpsc::channel();
        // A thread of its own has its signals blocked, and can spare the ids that an old glibc's `clone` overwrites.
        thread::spawn("weft-reaper", STACK_SIZE, move || {
            let launched = launch(&mut command);
            drop(command);
            let started = launched.as_ref().ok().copied();
            _ = id_sender.send(launched);
            if let Some(id) = started {
                reap(id, &sender);
            }
        })?;
        Ok((Self { id: id.recv().map_err(io::Error::other)??, status }, socket))
    }

    /// Ends its whole group. The caller must have reason to think that it lives, since its id is free after that.
    pub fn kill(&self) {
        _ = kill_process_group(self.id, Signal::KILL);
    }

    /// Waits up to `limit` for its status. The result is `Ok(None)` if that goes to somebody else.
    pub fn wait(&self, limit: Duration) -> io::Result<Option<ExitStatus>> {
        match self.status.recv_timeout(limit) {
            Ok(status) => Ok(Some(status)),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => Err(io::ErrorKind::TimedOut.into()),
        }
    }

    pub fn usage(&self) -> Option<Usage> {
        usage(self.id)
    }
}

fn usage(id: Pid) -> Option<Usage> {
    let text = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    // proc_pid_stat(5): the state is the third field, after a name that may hold anything, and `rss` the 24th.
    let mut fields = text.rsplit_once(") ")?.1.split(' ');
    let is_stopped = matches!(fields.next()?, "T" | "t");
    let pages: u64 = fields.nth(20)?.parse().ok()?;
    Some(Usage { resident_bytes: pages * page_size() as u64, is_stopped })
}

/// For a helper that no driver watches any more.
pub fn own_usage() -> Option<Usage> {
    usage(rustix::process::getpid())
}

/// For a helper that outlives its application: it gives way to other work, and lets go of the application's folder and
/// standard error, whose reader waits for the last writer.
pub fn withdraw() {
    const NICENESS: i32 = 10;
    let niceness = rustix::process::getpriority_process(None).unwrap_or_default().max(NICENESS);
    // This reaches every thread, and does nothing unless the helper leads a group.
    _ = rustix::process::setpriority_pgrp(Some(rustix::process::getpid()), niceness);
    _ = rustix::stdio::dup2_stderr(rustix::stdio::stdout());
    _ = std::env::set_current_dir("/");
}

/// Returns at once if the process is not this one's child.
fn reap(id: Pid, sender: &Sender<ExitStatus>) {
    if let Ok(Some((_, status))) = rustix::io::retry_on_intr(|| waitpid(Some(id), WaitOptions::empty())) {
        _ = sender.send(ExitStatus::from_raw(status.as_raw()));
    }
}

/// Starts the command from a launcher process that ends at once.
///
/// `wait` passes over a child that has no exit signal, but `exec` gives every process one. So only the launcher, which
/// runs no program, can be such a child.
fn launch(command: &mut Command) -> io::Result<Pid> {
    unsafe extern "C" {
        /// glibc's other name for `clone`. Sanitizers take a call by the first for a `fork`.
        fn __clone(body: extern "C" fn(*mut c_void) -> c_int, stack: *mut u8, flags: c_int, data: *mut c_void)
        -> c_int;
    }
    /// Sends the helper's id, or the negated error, by a socket: under Valgrind the two processes share no memory.
    extern "C" fn launcher(data: *mut c_void) -> c_int {
        // SAFETY: this is the pair from below, whose thread stands still meanwhile.
        let (command, report) = unsafe { &mut *data.cast::<(&mut Command, &Socket)>() };
        let outcome = match spawn_group(command) {
            Ok(child) => child.id() as i32,
            Err(error) => -error.raw_os_error().unwrap_or(libc::EINVAL),
        };
        c_int::from(report.write_all(&outcome.to_ne_bytes()).is_err())
    }

    let (mut outcomes, report) = Socket::pair()?;
    let mut stack = Mapping::new(STACK_SIZE)?;
    stack.guard()?;
    let top = stack.start().wrapping_add(STACK_SIZE);
    let mut data = (&mut *command, &report);
    // SAFETY: with CLONE_VFORK this thread stands still until the launcher has ended, so the launcher may use the
    // thread's local data and the heap just as the thread could. No handler runs there: signals are blocked.
    let launcher = unsafe { __clone(launcher, top, libc::CLONE_VM | libc::CLONE_VFORK, (&raw mut data).cast()) };
    if launcher < 0 {
        // qemu-user refuses a child with no exit signal. A lack of resources will be met again here.
        return spawn_group(command).map(|child| Pid::from_child(&child));
    }
    let any_kind_of_child = WaitOptions::from_bits_retain(libc::__WALL as u32);
    _ = rustix::io::retry_on_intr(|| waitpid(Pid::from_raw(launcher), any_kind_of_child));
    report.shut_down();
    let mut bytes = [0; 4];
    outcomes.read_exact(&mut bytes)?;
    let outcome = i32::from_ne_bytes(bytes);
    Pid::from_raw(outcome.max(0)).ok_or_else(|| io::Error::from_raw_os_error(-outcome))
}

/// For a detached helper, whose status nobody gets: a crash ends its standard output with a line for [`take_crash`].
pub fn announce_crashes() {
    /// The standard library's handler, which tells of a stack overflow and then aborts.
    static ON_SEGV: OnceLock<libc::sigaction> = OnceLock::new();
    extern "C" fn announce(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
        if let Some(action) = ON_SEGV.get().filter(|action| action.sa_flags & libc::SA_SIGINFO != 0)
            && signal == libc::SIGSEGV
        {
            // SAFETY: the flag says that the handler has this type.
            let handler = unsafe { mem::transmute::<usize, Handler>(action.sa_sigaction) };
            handler(signal, info, context);
        }
        let digits = [b'0' + signal as u8 / 10, b'0' + signal as u8 % 10];
        for part in [CRASH_MARK.as_bytes(), &digits] {
            _ = rustix::io::write(rustix::stdio::stdout(), part);
        }
        // SAFETY: a handler may call it. The action is the default again, and is taken when this returns.
        unsafe { libc::raise(signal) };
    }
    // SAFETY: zeros are a valid action, and the handler makes only calls that a handler may.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
        _ = ON_SEGV.set(action);
        action.sa_sigaction = announce as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in FAULTS.into_iter().chain([libc::SIGABRT, libc::SIGXCPU, libc::SIGTERM]) {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// Takes the line of [`announce_crashes`] off the end of a helper's output, and returns the status that it stands for.
pub fn take_crash(output: &mut String) -> Option<ExitStatus> {
    let (rest, signal) = output.rsplit_once(CRASH_MARK)?;
    let status = ExitStatus::from_raw(signal.parse().ok()?);
    output.truncate(rest.len());
    Some(status)
}
