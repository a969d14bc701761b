//! What the back end needs from Linux: mappings, threads and the process's limits.

use std::{fs, io, mem, path::Path, ptr, sync::OnceLock, thread};

/// Native kernels run on our threads, and expect what the main thread usually has.
const THREAD_STACK: usize = 8 << 20;

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Private pages that start readable, writable and zero.
#[derive(Debug)]
pub struct Mapping {
    start: *mut u8,
    length: usize,
}

// SAFETY: the pages are owned, and only their address is handed out.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(length: usize) -> io::Result<Self> {
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { start: start.cast(), length })
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// Makes the first page inaccessible.
    pub fn guard(&mut self) -> io::Result<()> {
        self.protect(page_size(), libc::PROT_NONE)
    }

    /// Makes the pages executable, and no longer writable.
    pub fn seal(&mut self) -> io::Result<()> {
        #[cfg(not(target_arch = "x86_64"))]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *mut u8, end: *mut u8);
            }
            // SAFETY: the range is this mapping.
            unsafe { __clear_cache(self.start, self.start.add(self.length)) };
        }
        self.protect(self.length, libc::PROT_READ | libc::PROT_EXEC)
    }

    fn protect(&mut self, length: usize, protection: libc::c_int) -> io::Result<()> {
        // SAFETY: the pages are ours, and nothing borrows them.
        let failed = unsafe { libc::mprotect(self.start.cast(), length.min(self.length), protection) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours.
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}

/// The affinity mask at discovery. A thread inherits its creator's, which OpenMP may since have cut to one core.
static AFFINITY: OnceLock<libc::cpu_set_t> = OnceLock::new();

/// The cores that the affinity mask and the cgroup's quota permit. Later threads get this thread's present mask.
pub fn permitted_cores() -> usize {
    // SAFETY: zeros are an empty set, and the call writes no more than the size given.
    unsafe {
        let mut mask = mem::zeroed();
        if libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut mask) == 0 {
            let _ = AFFINITY.set(mask);
        }
    }
    thread::available_parallelism().map_or(1, usize::from)
}

/// The bytes of physical memory, or the least limit of the cgroups that hold this process.
pub fn permitted_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * page_size() as u64;
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| {
        let (controller, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controller {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| fs::read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit).min()
    });
    limits.fold(physical, u64::min)
}

/// Starts a detached thread on the permitted cores.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let start = move || {
        if let Some(mask) = AFFINITY.get() {
            // SAFETY: the mask has the size given. After a refusal the thread keeps the one that it inherited.
            unsafe { libc::sched_setaffinity(0, size_of_val(mask), mask) };
        }
        body();
    };
    weft_device::spawn(name, THREAD_STACK, start)
}

/// Tells `perf` the name of some code.
pub fn name_for_perf(start: *const u8, length: usize, name: &str) -> io::Result<()> {
    use std::{io::Write, os::unix::fs::OpenOptionsExt};
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let mut file = fs::File::options().append(true).create(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
    file.write_all(format!("{:x} {length:x} {name}\n", start.addr()).as_bytes())
}
