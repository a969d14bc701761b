//! The exported functions, and the loader's own dispatch table beneath them.

use std::mem::{offset_of, transmute};

use opencl_sys::{
    CL_INVALID_COMMAND_QUEUE, CL_INVALID_CONTEXT, CL_INVALID_DEVICE, CL_INVALID_EVENT, CL_INVALID_KERNEL,
    CL_INVALID_MEM_OBJECT, CL_INVALID_OPERATION, CL_INVALID_PLATFORM, CL_INVALID_PROGRAM, CL_INVALID_SAMPLER,
    cl_icd::cl_icd_dispatch,
};

use crate::{Ptr, layers, registry, routing};

pub const SLOTS: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

/// Functions' addresses, laid out as `cl_icd_dispatch`.
pub type Table = [usize; SLOTS];

/// An argument on its way to a driver.
pub trait Argument: Copy {
    /// Told of an error that the loader itself found.
    fn report(self, _code: i32) {}
}

impl Argument for Ptr {}
impl Argument for i32 {}
impl Argument for u32 {}
impl Argument for u64 {}
impl Argument for usize {}

/// An `errcode_ret` argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Status(*mut i32);

impl Argument for Status {
    fn report(self, code: i32) {
        // SAFETY: the application passes null or a place for the code.
        if let Some(place) = unsafe { self.0.as_mut() } {
            *place = code;
        }
    }
}

/// What a function returns when the loader refuses the call.
pub trait Refusal {
    fn of(code: i32) -> Self;
}

impl Refusal for i32 {
    fn of(code: i32) -> Self {
        code
    }
}

impl Refusal for Ptr {
    fn of(_: i32) -> Self {
        std::ptr::null_mut()
    }
}

impl Refusal for () {
    fn of(_: i32) {}
}

/// The argument that chooses the driver, with the error for a null one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle<const INVALID: i32>(pub Ptr);

impl<const INVALID: i32> Argument for Handle<INVALID> {}

pub type Platform = Handle<CL_INVALID_PLATFORM>;
pub type Device = Handle<CL_INVALID_DEVICE>;
pub type Event = Handle<CL_INVALID_EVENT>;
type Context = Handle<CL_INVALID_CONTEXT>;
type Queue = Handle<CL_INVALID_COMMAND_QUEUE>;
type Memory = Handle<CL_INVALID_MEM_OBJECT>;
type Sampler = Handle<CL_INVALID_SAMPLER>;
type Program = Handle<CL_INVALID_PROGRAM>;
type Kernel = Handle<CL_INVALID_KERNEL>;

impl<const INVALID: i32> Handle<INVALID> {
    /// A null platform stands for the default one.
    pub fn or_default(self) -> Self {
        if INVALID == CL_INVALID_PLATFORM && self.0.is_null() { Self(registry::get().default_platform()) } else { self }
    }

    /// The address that the handle's driver has in `slot`, for a function that came with OpenCL `since`.
    ///
    /// # Safety
    /// The handle is null or a live object of a driver.
    pub unsafe fn function(self, slot: usize, since: (u32, u32)) -> Result<usize, i32> {
        if self.0.is_null() {
            return Err(INVALID);
        }
        // SAFETY: the caller's promise.
        let table = unsafe { weft_vendors::dispatch_of(self.0) };
        if table.is_null() {
            return Err(INVALID);
        }
        // The table of an older driver ends before the slot. Many 1.2 drivers fill 2.x slots, so those are tried.
        if since >= (3, 0) && registry::get().version_of(table).is_some_and(|version| version < since) {
            return Err(CL_INVALID_OPERATION);
        }
        // SAFETY: the table reaches the slot.
        match unsafe { *table.cast::<usize>().add(slot) } {
            0 => Err(CL_INVALID_OPERATION),
            address => Ok(address),
        }
    }
}

macro_rules! slot {
    ($name:ident) => {
        std::mem::offset_of!(opencl_sys::cl_icd::cl_icd_dispatch, $name) / size_of::<usize>()
    };
}

/// Calls the function of the driver that owns `$handle`, or refuses the call.
macro_rules! forward {
    ($handle:expr, $since:expr, $name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {
        match $handle.function($crate::dispatch::slot!($name), $since) {
            Ok(address) => {
                std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(address)($($argument),*)
            }
            Err(code) => {
                $($crate::dispatch::Argument::report($argument, code);)*
                <$result as $crate::dispatch::Refusal>::of(code)
            }
        }
    };
}

pub(crate) use {forward, slot};

/// The address of the function that routes a call to its driver.
macro_rules! router {
    ($since:expr, $name:ident($($argument:ident: $type:ty),*) -> $result:ty, own) => {
        routing::$name as unsafe extern "C" fn($($type),*) -> $result as usize
    };
    ($since:expr, $name:ident($first:ident: $handle:ty $(, $argument:ident: $type:ty)*) -> $result:ty,) => {{
        unsafe extern "C" fn route($first: $handle $(, $argument: $type)*) -> $result {
            let $first = $first.or_default();
            // SAFETY: the application passes a live handle, and the slot's function has this signature.
            unsafe { forward!($first, $since, $name($first: $handle $(, $argument: $type)*) -> $result) }
        }
        route as *const () as usize
    }};
}

#[cfg(all(symbol_versions, target_arch = "x86_64"))]
macro_rules! jump {
    () => {
        "endbr64; jmp {target}"
    };
}

#[cfg(all(symbol_versions, target_arch = "aarch64"))]
macro_rules! jump {
    () => {
        "hint 34; b {target}"
    };
}

#[cfg(all(symbol_versions, target_arch = "riscv64"))]
macro_rules! jump {
    () => {
        "tail {target}"
    };
}

macro_rules! functions {
    ($(($major:literal, $minor:literal) {
        $($name:ident($($argument:ident: $type:ty),*) -> $result:ty $(= $own:ident)?;)*
    })*) => {
        /// The table beneath all layers.
        pub fn routers() -> Table {
            let mut table = [0; SLOTS];
            $($(table[slot!($name)] = router!(($major, $minor), $name($($argument: $type),*) -> $result, $($own)?);)*)*
            table
        }

        /// The address of an exported function.
        pub fn exported(name: &str) -> Option<usize> {
            match name {
                $($(stringify!($name) => Some($name as *const () as usize),)*)*
                _ => None,
            }
        }

        $($(
            #[cfg_attr(not(symbol_versions), unsafe(no_mangle))]
            unsafe extern "C" fn $name($($argument: $type),*) -> $result {
                let address = layers::top()[offset_of!(cl_icd_dispatch, $name) / size_of::<usize>()];
                // SAFETY: the slot holds a router or a layer's function, with this signature.
                unsafe { transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(address)($($argument),*) }
            }

            // rustc would export a `no_mangle` function without a version.
            #[cfg(symbol_versions)]
            std::arch::global_asm!(
                concat!(".globl ", stringify!($name), "; .type ", stringify!($name), ", %function; .p2align 2"),
                concat!(stringify!($name), ":"),
                jump!(),
                concat!(".size ", stringify!($name), ", . - ", stringify!($name)),
                target = sym $name,
            );
        )*)*
    };
}

include!("functions.rs");
