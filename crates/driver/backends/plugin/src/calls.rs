//! Calls a device's functions, one at a time, and turns what they report into errors.

use std::ffi::{CString, c_void};

use weft_abi::cpu::{ALIGNMENT, Image};
use weft_device::{Error, ErrorKind, ExitGuard, Result};
use weft_os::{float::in_default_environment, sync::Mutex};

use crate::header::{self, Text};

pub struct Calls {
    device_name: String,
    /// The address that each function takes first. It is locked for the length of a call.
    this: Mutex<usize>,
    allocate: header::Allocate,
    free: header::Release,
    write: header::Write,
    read: header::Read,
    /// `None` for built-in kernels.
    loader: Option<(header::Load, header::Release)>,
    run: header::RunRange,
}

fn required<F>(function: Option<F>, name: &str) -> std::result::Result<F, String> {
    function.ok_or_else(|| format!("has no function `{name}`"))
}

impl Calls {
    pub fn new(raw: &header::Device, device_name: &str) -> std::result::Result<Self, String> {
        let loader = match raw.takes {
            header::BUILT_IN_KERNELS => None,
            _ => Some((required(raw.load, "load")?, required(raw.unload, "unload")?)),
        };
        Ok(Self {
            device_name: device_name.into(),
            this: Mutex::new(raw.this.expose_provenance()),
            allocate: required(raw.allocate, "allocate")?,
            free: required(raw.free, "free")?,
            write: required(raw.write, "write")?,
            read: required(raw.read, "read")?,
            loader,
            run: required(raw.run, "run")?,
        })
    }

    fn failure(&self, kind: ErrorKind, action: &str, reason: &str) -> Error {
        Error::new(kind, format!("{} could not {action}: {reason}", self.device_name))
    }

    /// `function` returns null or a string, which is then the reason for which `action` failed.
    fn call(
        &self,
        kind: ErrorKind,
        action: impl FnOnce() -> String,
        function: impl FnOnce(*mut c_void) -> Text,
    ) -> Result<()> {
        let this = self.this.lock();
        let _guard = ExitGuard::new()?;
        let answer = in_default_environment(|| function(std::ptr::with_exposed_provenance_mut(*this)));
        // SAFETY: the string lasts until the next call, which the lock holds back.
        let reason = unsafe { header::text(answer) };
        reason.map_or(Ok(()), |reason| Err(self.failure(kind, &action(), &reason)))
    }

    /// # Safety
    /// The object is the function's to release, and is not used again.
    unsafe fn release(&self, function: header::Release, object: u64) {
        // It fails only while the process exits.
        _ = self.call(ErrorKind::Resources, String::new, |this| {
            // SAFETY: the caller's promise.
            unsafe { function(this, object) };
            std::ptr::null()
        });
    }

    pub fn allocate(&self, size: u64) -> Result<u64> {
        let action = || format!("allocate {size} bytes");
        let mut address = 0;
        // SAFETY: the address can be written.
        self.call(ErrorKind::Allocation, action, |this| unsafe { (self.allocate)(this, size, &mut address) })?;
        if address == 0 || !address.is_multiple_of(ALIGNMENT as u64) {
            // SAFETY: it has just been allocated.
            unsafe { self.free(address) };
            let reason = format!("it gave the address {address:#x}, where a multiple of {ALIGNMENT} above 0 is needed");
            return Err(self.failure(ErrorKind::Allocation, &action(), &reason));
        }
        Ok(address)
    }

    /// # Safety
    /// The address is from [`Self::allocate`], and is not used again.
    pub unsafe fn free(&self, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.release(self.free, address) }
    }

    /// # Safety
    /// There are `size` bytes at each address.
    pub unsafe fn write(&self, address: u64, from: *const u8, size: u64) -> Result<()> {
        let action = || format!("write {size} bytes");
        // SAFETY: the caller's promise.
        self.call(ErrorKind::Resources, action, |this| unsafe { (self.write)(this, address, from, size) })
    }

    /// # Safety
    /// As for [`Self::write`].
    pub unsafe fn read(&self, address: u64, to: *mut u8, size: u64) -> Result<()> {
        let action = || format!("read {size} bytes");
        // SAFETY: the caller's promise.
        self.call(ErrorKind::Resources, action, |this| unsafe { (self.read)(this, address, to, size) })
    }

    pub fn load(&self, kernel: &str, image: &Image) -> Result<u64> {
        let action = || format!("load the kernel '{kernel}'");
        let refusal = || self.failure(ErrorKind::Compilation, &action(), "it runs only its built-in kernels");
        let (load, _) = self.loader.ok_or_else(refusal)?;
        let name = CString::new(kernel).unwrap_or_default();
        let code = header::Code {
            name: name.as_ptr(),
            bytes: image.bytes.as_ptr(),
            size: image.bytes.len() as u64,
            entry: image.entry,
            relocations: image.relocations.as_ptr(),
            relocation_count: image.relocations.len() as u64,
        };
        let mut handle = 0;
        // SAFETY: all that the code points to outlives the call, and the handle can be written.
        self.call(ErrorKind::Compilation, action, |this| unsafe { load(this, &code, &mut handle) })?;
        Ok(handle)
    }

    /// # Safety
    /// The handle is from [`Self::load`], and is not used again.
    pub unsafe fn unload(&self, handle: u64) {
        if let Some((_, unload)) = self.loader {
            // SAFETY: the caller's promise.
            unsafe { self.release(unload, handle) }
        }
    }

    /// # Safety
    /// The code is loaded and suits the range, and all memory that the kernel reaches is valid.
    pub unsafe fn run(&self, kernel: &str, run: &header::Run) -> Result<()> {
        let action = || format!("run the kernel '{kernel}'");
        // SAFETY: the caller's promise.
        self.call(ErrorKind::Resources, action, |this| unsafe { (self.run)(this, run) })
    }
}
