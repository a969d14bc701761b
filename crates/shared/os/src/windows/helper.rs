//! Processes that the driver starts inside someone else's program.
//!
//! The standard library would let one inherit every handle that the application has, and so keep its pipes open.

use std::{
    env, io,
    mem::size_of_val,
    os::windows::{
        io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle},
        process::ExitStatusExt,
    },
    process::{Command, ExitStatus},
    ptr::{null, null_mut},
    time::Duration,
};

use windows_sys::Win32::{
    Foundation::{CloseHandle, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation, TRUE, WAIT_OBJECT_0},
    System::{
        Console::{STD_ERROR_HANDLE, SetStdHandle},
        ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS},
        Threading::*,
    },
};

use super::{
    child::CapturedOutput,
    command_line,
    handle::{check, milliseconds, owned, wide},
    job::Job,
    socket::Socket,
};

pub struct Helper {
    process: OwnedHandle,
    /// With what it starts.
    job: Option<Job>,
}

pub struct Usage {
    pub resident_bytes: u64,
    pub is_stopped: bool,
}

impl Helper {
    /// It gets a console without a window, so that the programs which it starts open none either.
    pub fn spawn(command: Command, errors: &CapturedOutput) -> io::Result<(Self, Socket)> {
        let (socket, [input, output]) = Socket::to_standard_streams()?;
        let streams = [input.as_handle(), output.as_handle(), errors.handle()];
        Ok((Self::start(&command, streams, CREATE_NO_WINDOW)?, socket))
    }

    /// It gets no console.
    pub fn spawn_detached(
        command: Command,
        output: &CapturedOutput,
        errors: Option<&CapturedOutput>,
    ) -> io::Result<(Self, Socket)> {
        let (socket, theirs) = Socket::to_helper()?;
        let own_errors = io::stderr();
        // A program with windows has no standard error.
        let own_errors = Some(own_errors.as_handle()).filter(|handle| !handle.as_raw_handle().is_null());
        let errors = errors.map(CapturedOutput::handle).or(own_errors).unwrap_or(output.handle());
        Ok((Self::start(&command, [theirs.as_handle(), output.handle(), errors], DETACHED_PROCESS)?, socket))
    }

    fn start(command: &Command, streams: [BorrowedHandle<'_>; 3], console: u32) -> io::Result<Self> {
        let program = wide(command_line::program(command)?);
        let mut words = command_line::words(command);
        let environment = command_line::environment(command);
        let copies = streams.into_iter().map(inheritable).collect::<io::Result<Vec<_>>>()?;
        let handles = [0, 1, 2].map(|stream| copies[stream].as_raw_handle());
        let mut inherited = InheritedHandles::new(&handles)?;
        let startup = STARTUPINFOEXW {
            StartupInfo: STARTUPINFOW {
                cb: size_of::<STARTUPINFOEXW>() as u32,
                dwFlags: STARTF_USESTDHANDLES | STARTF_FORCEOFFFEEDBACK,
                hStdInput: handles[0],
                hStdOutput: handles[1],
                hStdError: handles[2],
                ..STARTUPINFOW::default()
            },
            lpAttributeList: inherited.list(),
        };
        let flags = console | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
        let mut started = PROCESS_INFORMATION::default();
        // SAFETY: each text has its terminator, and the two handles that come back are new.
        let (process, thread) = unsafe {
            let (program, words, environment) = (program.as_ptr(), words.as_mut_ptr(), environment.as_ptr().cast());
            let startup = (&raw const startup).cast();
            check(CreateProcessW(
                program,
                words,
                null(),
                null(),
                TRUE,
                flags,
                environment,
                null(),
                startup,
                &mut started,
            ))?;
            (owned(started.hProcess)?, owned(started.hThread)?)
        };
        let job = Job::new().ok().filter(|job| job.add(&process).is_ok());
        // SAFETY: the handle is open.
        unsafe { ResumeThread(thread.as_raw_handle()) };
        Ok(Self { process, job })
    }

    pub fn kill(&self) {
        self.job.iter().for_each(Job::kill);
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.process.as_raw_handle(), 1) };
    }

    pub fn wait(&self, limit: Duration) -> io::Result<Option<ExitStatus>> {
        let mut code = 0;
        // SAFETY: the handle is open.
        unsafe {
            if WaitForSingleObject(self.process.as_raw_handle(), milliseconds(Some(limit))) != WAIT_OBJECT_0 {
                return Err(io::ErrorKind::TimedOut.into());
            }
            check(GetExitCodeProcess(self.process.as_raw_handle(), &mut code))?;
        }
        Ok(Some(ExitStatus::from_raw(code)))
    }

    pub fn usage(&self) -> Option<Usage> {
        usage(self.process.as_raw_handle())
    }
}

fn inheritable(handle: BorrowedHandle<'_>) -> io::Result<OwnedHandle> {
    let copy = handle.try_clone_to_owned()?;
    // SAFETY: the handle is open.
    check(unsafe { SetHandleInformation(copy.as_raw_handle(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) })?;
    Ok(copy)
}

/// The attribute that lets a new process inherit these handles and no other.
struct InheritedHandles<'a> {
    list: Vec<usize>,
    _handles: &'a [HANDLE],
}

impl<'a> InheritedHandles<'a> {
    fn new(handles: &'a [HANDLE]) -> io::Result<Self> {
        let mut size = 0;
        // SAFETY: the first call gives the size for the second, and the list borrows the handles.
        unsafe {
            InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut size);
            let mut list = vec![0; size.div_ceil(size_of::<usize>())];
            check(InitializeProcThreadAttributeList(list.as_mut_ptr().cast(), 1, 0, &mut size))?;
            let mut own = Self { list, _handles: handles };
            let (name, value) = (PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize, handles.as_ptr().cast());
            check(UpdateProcThreadAttribute(own.list(), 0, name, value, size_of_val(handles), null_mut(), null()))?;
            Ok(own)
        }
    }

    fn list(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        self.list.as_mut_ptr().cast()
    }
}

impl Drop for InheritedHandles<'_> {
    fn drop(&mut self) {
        // SAFETY: the list has been initialised.
        unsafe { DeleteProcThreadAttributeList(self.list()) };
    }
}

fn usage(process: HANDLE) -> Option<Usage> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the structure has that size.
    check(unsafe { K32GetProcessMemoryInfo(process, &mut counters, size_of_val(&counters) as u32) }).ok()?;
    Some(Usage { resident_bytes: counters.WorkingSetSize as u64, is_stopped: false })
}

pub fn own_usage() -> Option<Usage> {
    // SAFETY: it only returns a constant.
    usage(unsafe { GetCurrentProcess() })
}

pub fn withdraw() {
    let errors = io::stderr().as_raw_handle();
    // SAFETY: the standard error is replaced before it is closed, and the standard library keeps no copy of it.
    unsafe {
        SetPriorityClass(GetCurrentProcess(), BELOW_NORMAL_PRIORITY_CLASS);
        SetStdHandle(STD_ERROR_HANDLE, io::stdout().as_raw_handle());
        CloseHandle(errors);
    }
    _ = env::set_current_dir("/");
}

/// The status tells of a crash here. It only must not wait for somebody to close a window.
pub fn announce_crashes() {
    super::process::crash_silently();
}

pub fn take_crash(_output: &mut String) -> Option<ExitStatus> {
    None
}
