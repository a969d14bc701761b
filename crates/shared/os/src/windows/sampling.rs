//! Samples where the programs that this process starts are running, by stopping each of their threads for a moment.

use std::{
    collections::{HashMap, HashSet},
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use windows_sys::Win32::{
    Foundation::FALSE,
    System::{
        Diagnostics::{Debug::*, ToolHelp::*},
        Threading::*,
    },
};

use super::handle::owned;
use crate::sync::Mutex;

/// A stop costs its thread some tens of microseconds.
const SHORTEST_PERIOD: Duration = Duration::from_millis(1);
/// New threads are looked for this often.
const LISTING_INTERVAL: Duration = Duration::from_millis(100);

pub type Samples = HashMap<(u32, u64), u64>;

/// Its thread ends with it.
pub struct Sampler(Arc<Mutex<Samples>>);

impl Sampler {
    /// A thread that waits gives samples too, but none in a kernel's code.
    pub fn start(period: Duration) -> io::Result<Self> {
        let samples = Arc::default();
        let shared = Arc::downgrade(&samples);
        thread::Builder::new().spawn(move || sample(&shared, period.max(SHORTEST_PERIOD)))?;
        Ok(Self(samples))
    }

    pub fn drain(&mut self, samples: &mut Samples) {
        self.0.lock().drain().for_each(|(place, count)| *samples.entry(place).or_default() += count);
    }
}

fn sample(samples: &Weak<Mutex<Samples>>, period: Duration) {
    let (mut threads, mut listed) = (Vec::new(), Instant::now());
    while let Some(samples) = samples.upgrade() {
        if listed.elapsed() >= LISTING_INTERVAL {
            (threads, listed) = (threads_of_descendants().unwrap_or_default(), Instant::now());
        }
        for (process, thread) in &threads {
            if let Some(address) = address_of(thread) {
                *samples.lock().entry((*process, address)).or_default() += 1;
            }
        }
        thread::sleep(period);
    }
}

/// Each with the id of its process.
fn threads_of_descendants() -> io::Result<Vec<(u32, OwnedHandle)>> {
    let mut process = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..PROCESSENTRY32W::default() };
    let mut thread = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..THREADENTRY32::default() };
    let own = std::process::id();
    let mut family = HashSet::from([own]);
    let mut threads = Vec::new();
    // SAFETY: each structure has its size, and each handle is new.
    unsafe {
        let snapshot = owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS | TH32CS_SNAPTHREAD, 0))?;
        let snapshot = snapshot.as_raw_handle();
        // They are listed oldest first, so one whose parent's id has been used again is not taken for a child.
        let mut has_next = Process32FirstW(snapshot, &mut process);
        let mut has_passed_own = false;
        while has_next != 0 {
            if has_passed_own && family.contains(&process.th32ParentProcessID) {
                family.insert(process.th32ProcessID);
            }
            has_passed_own |= process.th32ProcessID == own;
            has_next = Process32NextW(snapshot, &mut process);
        }
        family.remove(&own);
        has_next = Thread32First(snapshot, &mut thread);
        while has_next != 0 {
            if family.contains(&thread.th32OwnerProcessID) {
                let opened = owned(OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT, FALSE, thread.th32ThreadID));
                threads.extend(opened.map(|opened| (thread.th32OwnerProcessID, opened)));
            }
            has_next = Thread32Next(snapshot, &mut thread);
        }
    }
    Ok(threads)
}

fn address_of(thread: &OwnedHandle) -> Option<u64> {
    #[repr(align(16))]
    struct Aligned(CONTEXT);
    #[cfg(target_arch = "x86_64")]
    let (flags, address) = (CONTEXT_CONTROL_AMD64, |context: &CONTEXT| context.Rip);
    #[cfg(target_arch = "aarch64")]
    let (flags, address) = (CONTEXT_CONTROL_ARM64, |context: &CONTEXT| context.Pc);
    let mut context = Aligned(CONTEXT { ContextFlags: flags, ..CONTEXT::default() });
    // SAFETY: the handle is open, and the thread is another process's, so it holds no lock of this one.
    unsafe {
        (SuspendThread(thread.as_raw_handle()) != u32::MAX).then_some(())?;
        let is_read = GetThreadContext(thread.as_raw_handle(), &mut context.0) != 0;
        ResumeThread(thread.as_raw_handle());
        is_read.then(|| address(&context.0))
    }
}
