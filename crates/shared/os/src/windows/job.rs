//! Jobs: groups of processes that end together, and the limits of the one that this process is in.

use std::{
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr::{null, null_mut},
};

use windows_sys::Win32::System::JobObjects::*;

use super::handle::{check, owned};

pub struct Job(OwnedHandle);

impl Job {
    pub fn new() -> io::Result<Self> {
        // SAFETY: it has no name and no attributes, and its handle is new.
        unsafe { owned(CreateJobObjectW(null(), null())) }.map(Self)
    }

    /// Its processes end when it is dropped, or this process ends.
    pub fn ending_with_its_owner() -> io::Result<Self> {
        let job = Self::new()?;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (start, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: the structure is that class's.
        check(unsafe {
            SetInformationJobObject(job.0.as_raw_handle(), JobObjectExtendedLimitInformation, start, size)
        })?;
        Ok(job)
    }

    /// What the process starts from now on is in the job too.
    pub fn add(&self, process: &impl AsRawHandle) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process.as_raw_handle()) })
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

/// # Safety
/// `T` is the class's structure.
unsafe fn own_limits<T: Default>(class: JOBOBJECTINFOCLASS) -> T {
    let mut limits = T::default();
    // SAFETY: the caller's promise. Outside a job the call fails, and there are no limits.
    unsafe {
        QueryInformationJobObject(null_mut(), class, (&raw mut limits).cast(), size_of::<T>() as u32, null_mut())
    };
    limits
}

pub fn memory_limit() -> Option<u64> {
    // SAFETY: it is that class's structure.
    let limits: JOBOBJECT_EXTENDED_LIMIT_INFORMATION = unsafe { own_limits(JobObjectExtendedLimitInformation) };
    let flags = limits.BasicLimitInformation.LimitFlags;
    let both = [
        (JOB_OBJECT_LIMIT_PROCESS_MEMORY, limits.ProcessMemoryLimit),
        (JOB_OBJECT_LIMIT_JOB_MEMORY, limits.JobMemoryLimit),
    ];
    both.into_iter().filter(|(flag, _)| flags & flag != 0).map(|(_, bytes)| bytes as u64).min()
}

/// How many of the machine's cores the job may keep busy. A container's `--cpus` sets it.
pub fn core_limit(machine_cores: usize) -> Option<usize> {
    const WHOLE: usize = 10_000;
    // SAFETY: it is that class's structure.
    let control: JOBOBJECT_CPU_RATE_CONTROL_INFORMATION = unsafe { own_limits(JobObjectCpuRateControlInformation) };
    // SAFETY: every member of the union is plain numbers.
    let (rate, highest) = unsafe { (control.Anonymous.CpuRate, control.Anonymous.Anonymous.MaxRate) };
    let rate = match control.ControlFlags {
        flags if flags & JOB_OBJECT_CPU_RATE_CONTROL_MIN_MAX_RATE != 0 => highest.into(),
        flags if flags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP != 0 => rate,
        _ => return None,
    };
    Some((rate as usize * machine_cores).div_ceil(WHOLE).max(1))
}
