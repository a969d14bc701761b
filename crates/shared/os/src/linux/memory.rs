//! Memory maps, and how much memory this process may have.

use std::{
    fs,
    io::{self, Write},
    ops::Range,
    path::Path,
    ptr::null_mut,
};

use memmap2::{Advice, MmapMut, MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::{
    io::Errno,
    mm::{MapFlags, MprotectFlags, MremapFlags, ProtFlags, mmap_anonymous, mprotect, mremap, munmap},
    process::{Resource, getrlimit},
};

pub fn page_size() -> usize {
    rustix::param::page_size()
}

/// Private pages that start readable and writable, and zero unless they are of a file. Only their address is handed out.
#[derive(Debug)]
pub struct Mapping(MmapRaw);

impl Mapping {
    pub fn new(length: usize) -> io::Result<Self> {
        Ok(Self(MmapMut::map_anon(length)?.into()))
    }

    /// Pages that are to be sealed.
    pub fn for_code(length: usize) -> io::Result<Self> {
        Self::new(length)
    }

    /// Pages that start with the bytes of a file, and may be sealed. Writes do not reach the file.
    pub fn of_code_file(path: &Path, length: usize) -> io::Result<Self> {
        let file = fs::File::open(path)?;
        if rustix::fs::fstatvfs(&file)?.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC) {
            return Err(io::Error::other(format!("{} is on a file system that runs no code", path.display())));
        }
        // SAFETY: only the pages' address is handed out.
        Ok(Self(unsafe { MmapOptions::new().len(length).map_copy(&file) }?.into()))
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    /// Makes the first page inaccessible.
    pub fn guard(&mut self) -> io::Result<()> {
        self.protect(page_size(), MprotectFlags::empty())
    }

    /// Makes the pages executable, and no longer writable.
    pub fn seal(&mut self) -> io::Result<()> {
        #[cfg(target_arch = "riscv64")]
        super::riscv::flush_instruction_caches(self.0.as_ptr()..self.0.as_ptr().wrapping_add(self.0.len()))?;
        #[cfg(target_arch = "aarch64")]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *mut u8, end: *mut u8);
            }
            // SAFETY: the range is this mapping.
            unsafe { __clear_cache(self.start(), self.start().add(self.0.len())) };
        }
        self.protect(self.0.len(), MprotectFlags::READ | MprotectFlags::EXEC)
    }

    fn protect(&mut self, length: usize, protection: MprotectFlags) -> io::Result<()> {
        // SAFETY: the pages are ours, and nothing borrows them.
        Ok(unsafe { mprotect(self.start().cast(), length.min(self.0.len()), protection) }?)
    }

    /// Asks for huge pages at these offsets. A refusal only costs speed.
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        _ = self.0.advise_range(Advice::HugePage, range.start, range.len());
    }

    /// Lets the system take back the pages at these offsets. Until it is next written, each keeps its bytes or
    /// becomes zero.
    pub fn discard(&mut self, range: Range<usize>) -> io::Result<()> {
        assert!(range.end <= self.0.len());
        // SAFETY: the range lies in the mapping, and nothing borrows the pages.
        unsafe { self.0.unchecked_advise_range(UncheckedAdvice::Free, range.start, range.len()) }
    }
}

/// Gives pages that count against the limits on memory another size, and returns what there is of them afterwards.
///
/// # Safety
/// The pages are none, or came from here, and nothing reads or writes them.
pub(crate) unsafe fn resize_untouched(pages: Range<usize>, size: usize) -> Range<usize> {
    let start = pages.start as *mut std::ffi::c_void;
    // Writable, so that they also count under `ulimit -d` and where the system does not overcommit.
    let protection = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the caller's promise.
    let moved = unsafe {
        match pages.len() {
            0 => mmap_anonymous(null_mut(), size, protection, MapFlags::PRIVATE | MapFlags::NORESERVE),
            old if size == 0 => munmap(start, old).map(|()| null_mut()),
            old => mremap(start, old, size, MremapFlags::MAYMOVE),
        }
    };
    moved.map_or(pages, |start| start as usize..start as usize + size)
}

/// Addresses at which nothing else will be mapped. They have no memory behind them.
#[derive(Debug)]
pub struct ReservedPages(Range<u64>);

impl ReservedPages {
    /// `None` if something is mapped there. Addresses that no mapping can have need no reserving.
    pub fn at(pages: Range<u64>) -> Option<Self> {
        let wanted = pages.start as *mut std::ffi::c_void;
        let length = pages.end.saturating_sub(pages.start) as usize;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::FIXED_NOREPLACE;
        // SAFETY: under these flags no mapping is replaced.
        match unsafe { mmap_anonymous(wanted, length, ProtFlags::empty(), flags) } {
            // Before 4.17, Linux takes the address for a hint.
            Ok(start) => Some(Self(start as u64..start as u64 + length as u64)).filter(|_| start == wanted),
            Err(Errno::EXIST) => None,
            Err(_) => Some(Self(0..0)),
        }
    }
}

impl Drop for ReservedPages {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // SAFETY: the pages are ours, and nothing can use them.
            _ = unsafe { munmap(self.0.start as *mut _, (self.0.end - self.0.start) as usize) };
        }
    }
}

/// A new file of zeros, to be written as memory.
#[derive(Debug)]
pub struct MappedFile(MmapMut);

impl MappedFile {
    pub fn create(path: &Path, length: usize) -> io::Result<Self> {
        let mut file = fs::File::create_new(path)?;
        // On a full disk, a write to a hole would raise a signal.
        super::signal::without_write_signals(|| file.write_all(&vec![0; length]))?;
        // SAFETY: the file is new, and others only read it.
        Ok(Self(unsafe { MmapMut::map_mut(&file) }?))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// The lower of `ulimit -v` and `ulimit -d`.
pub fn address_space_limit() -> u64 {
    [Resource::As, Resource::Data].into_iter().filter_map(|limit| getrlimit(limit).current).min().unwrap_or(u64::MAX)
}

/// The bytes of physical memory, or the least limit on this process and on the cgroups that hold it.
pub fn permitted() -> u64 {
    let system = rustix::system::sysinfo();
    let physical = system.totalram * u64::from(system.mem_unit);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    groups.lines().filter_map(cgroup_limit).fold(physical.min(address_space_limit()), u64::min)
}

/// The least limit from the group on a line of /proc/self/cgroup up to the root.
fn cgroup_limit(line: &str) -> Option<u64> {
    let (_, membership) = line.split_once(':')?;
    let (controller, group) = membership.split_once(":/")?;
    let (root, file) = match controller {
        "" => ("/sys/fs/cgroup", "memory.max"),
        "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let limit = |group: &Path| fs::read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(group).ancestors().filter_map(limit).min()
}

/// The addresses of this process that can be read, ascending.
pub fn readable() -> io::Result<Vec<Range<u64>>> {
    let maps = fs::read(MAPS)?;
    Ok(regions(&maps).filter(|region| region.is_readable).map(|region| region.addresses).collect())
}

pub(super) const MAPS: &str = "/proc/self/maps";

/// One line of [`MAPS`].
pub(super) struct Region<'a> {
    pub addresses: Range<u64>,
    pub is_readable: bool,
    pub file: Option<&'a [u8]>,
}

impl<'a> Region<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let file_start = line.iter().position(|&byte| byte == b'/');
        let mut fields = line.split(|&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let is_readable = fields.next()?.starts_with(b"r");
        Some(Self { addresses, is_readable, file: file_start.map(|start| &line[start..]) })
    }
}

fn regions(maps: &[u8]) -> impl Iterator<Item = Region<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(Region::parse)
}
