//! Memory maps, and how much memory this process may have.

use std::{
    ffi::c_void,
    fs,
    io::{self, Write},
    ops::Range,
    path::Path,
    ptr::{NonNull, null},
};

use memmap2::MmapMut;
use windows_sys::Win32::System::{
    Diagnostics::Debug::FlushInstructionCache,
    Memory::*,
    SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX},
    Threading::GetCurrentProcess,
};

use super::handle::check;

/// Addresses are handed out in steps of this, on every processor.
pub fn page_size() -> usize {
    64 << 10
}

/// At any address, if it is 0.
fn allocate(address: usize, length: usize, kind: u32, protection: u32) -> io::Result<NonNull<c_void>> {
    // SAFETY: a reservation never replaces another.
    let start = unsafe { VirtualAlloc(address as *const c_void, length, MEM_RESERVE | kind, protection) };
    NonNull::new(start).ok_or_else(io::Error::last_os_error)
}

/// # Safety
/// It came from [`allocate`], and nothing uses it.
unsafe fn release(start: usize) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(start as *mut c_void, 0, MEM_RELEASE) };
}

#[derive(Debug)]
pub struct Mapping {
    start: usize,
    length: usize,
    /// The offset of the room for the table by which Windows unwinds its code.
    #[cfg(target_arch = "x86_64")]
    unwind_table: Option<u32>,
}

impl Mapping {
    pub fn new(length: usize) -> io::Result<Self> {
        let length = length.max(1);
        let start = allocate(0, length, MEM_COMMIT, PAGE_READWRITE)?.as_ptr() as usize;
        Ok(Self {
            start,
            length,
            #[cfg(target_arch = "x86_64")]
            unwind_table: None,
        })
    }

    #[cfg(target_arch = "x86_64")]
    pub fn for_code(length: usize) -> io::Result<Self> {
        use windows_sys::Win32::System::Diagnostics::Debug::RtlAddFunctionTable;

        use super::code::UnwindTable;

        let offset = u32::try_from(length.next_multiple_of(align_of::<UnwindTable>())).map_err(io::Error::other)?;
        let mut pages = Self::new(offset as usize + size_of::<UnwindTable>())?;
        // SAFETY: the table lies in the pages, past the code, and is taken back before they go.
        unsafe {
            let table = pages.start().add(offset as usize).cast::<UnwindTable>();
            table.write(UnwindTable::at(offset));
            pages.unwind_table = RtlAddFunctionTable(table.cast(), 1, pages.start as u64).then_some(offset);
        }
        Ok(pages)
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn for_code(length: usize) -> io::Result<Self> {
        Self::new(length)
    }

    /// No profiler here would read the file.
    pub fn of_code_file(_: &Path, length: usize) -> io::Result<Self> {
        Self::for_code(length)
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start as *mut u8
    }

    pub fn guard(&mut self) -> io::Result<()> {
        self.protect(page_size(), PAGE_NOACCESS)
    }

    pub fn seal(&mut self) -> io::Result<()> {
        self.protect(self.length, PAGE_EXECUTE_READ)?;
        // SAFETY: the range is this mapping.
        check(unsafe { FlushInstructionCache(GetCurrentProcess(), self.start().cast(), self.length) })
    }

    fn protect(&mut self, length: usize, protection: u32) -> io::Result<()> {
        let mut before = 0;
        // SAFETY: the pages are ours, and nothing borrows them.
        check(unsafe { VirtualProtect(self.start().cast(), length.min(self.length), protection, &mut before) })
    }

    /// They need a privilege that users do not have.
    pub fn prefer_huge_pages(&self, _: Range<usize>) {}

    pub fn discard(&mut self, range: Range<usize>) -> io::Result<()> {
        assert!(range.end <= self.length);
        // SAFETY: the range lies in the mapping, and nothing borrows the pages.
        let start =
            unsafe { VirtualAlloc(self.start().add(range.start).cast(), range.len(), MEM_RESET, PAGE_READWRITE) };
        check((!start.is_null()).into())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and the table is the one that was added.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if let Some(offset) = self.unwind_table {
                let table = self.start().add(offset as usize).cast();
                windows_sys::Win32::System::Diagnostics::Debug::RtlDeleteFunctionTable(table);
            }
            release(self.start);
        }
    }
}

/// # Safety
/// The pages are none, or came from here, and nothing reads or writes them.
pub(crate) unsafe fn resize_untouched(pages: Range<usize>, size: usize) -> Range<usize> {
    if (1..pages.len()).contains(&size) {
        // SAFETY: the caller's promise.
        unsafe { VirtualFree((pages.start + size) as *mut c_void, pages.len() - size, MEM_DECOMMIT) };
        return pages.start..pages.start + size;
    }
    if !pages.is_empty() {
        // SAFETY: the caller's promise.
        unsafe { release(pages.start) };
    }
    let attempt = |size| {
        let start = allocate(0, size, MEM_COMMIT, PAGE_READWRITE).ok()?.as_ptr() as usize;
        Some(start..start + size)
    };
    attempt(size).or_else(|| attempt(size.min(pages.len()))).unwrap_or(0..0)
}

/// The start of the reservation, if one was needed.
#[derive(Debug)]
pub struct ReservedPages(Option<usize>);

impl ReservedPages {
    pub fn at(pages: Range<u64>) -> Option<Self> {
        let start = pages.start as usize;
        if pages.is_empty() || start < page_size() || region_at(start).is_none() {
            return Some(Self(None));
        }
        allocate(start, (pages.end - pages.start) as usize, 0, PAGE_NOACCESS).ok().map(|_| Self(Some(start)))
    }
}

impl Drop for ReservedPages {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and nothing can use them.
        self.0.inspect(|&start| unsafe { release(start) });
    }
}

#[derive(Debug)]
pub struct MappedFile(MmapMut);

impl MappedFile {
    pub fn create(path: &Path, length: usize) -> io::Result<Self> {
        let mut file = fs::File::create_new(path)?;
        file.write_all(&vec![0; length])?;
        // SAFETY: the file is new, and others only read it.
        Ok(Self(unsafe { MmapMut::map_mut(&file) }?))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

pub fn address_space_limit() -> u64 {
    super::job::memory_limit().unwrap_or(u64::MAX)
}

pub fn permitted() -> u64 {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..MEMORYSTATUSEX::default() };
    // SAFETY: the structure has its size.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys.min(address_space_limit())
}

/// `None` past the last address that a process can have.
fn region_at(address: usize) -> Option<MEMORY_BASIC_INFORMATION> {
    let mut region = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: any address may be asked about.
    let size = unsafe { VirtualQuery(null::<c_void>().with_addr(address), &mut region, size_of_val(&region)) };
    (size > 0).then_some(region)
}

pub fn readable() -> io::Result<Vec<Range<u64>>> {
    let end = |region: &MEMORY_BASIC_INFORMATION| region.BaseAddress.addr() + region.RegionSize;
    let regions = std::iter::successors(region_at(0), |region| region_at(end(region)));
    let readable =
        regions.filter(|region| region.State == MEM_COMMIT && region.Protect & (PAGE_NOACCESS | PAGE_GUARD) == 0);
    Ok(readable.map(|region| region.BaseAddress.addr() as u64..end(&region) as u64).collect())
}
