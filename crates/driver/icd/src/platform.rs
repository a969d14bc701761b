//! The platform.

use std::ffi::{CString, c_char};
use std::sync::{Arc, OnceLock};

use weft_runtime::cl::{self, cl_device_type, cl_int, cl_uint};
use weft_runtime::{Device, Header, Platform, Result};

use crate::answer::{Answer, query, unknown, version};
use crate::entry::{call, run};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Listing, Out, OutArray};
use crate::unified_svm;
use crate::{dispatch, extensions};

/// The one platform. The first call sets the library up.
pub fn the_platform() -> &'static Arc<Platform> {
    static PLATFORM: OnceLock<Arc<Platform>> = OnceLock::new();
    PLATFORM.get_or_init(|| {
        weft_settings::get();
        // The hook is that of this library's own copy of Rust's standard library, not the application's.
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Header::set_dispatch_table(dispatch::table_address());
        Platform::new(weft_discovery::discover)
    })
}

/// Null stands for the platform too.
pub fn resolve(platform: Handle<Platform>) -> Result<&'static Arc<Platform>> {
    let the_platform = the_platform();
    platform.get_optional()?;
    Ok(the_platform)
}

pub unsafe extern "C" fn list(
    capacity: cl_uint,
    platforms: OutArray<RawHandle<Platform>>,
    count: Out<cl_uint>,
) -> cl_int {
    // SAFETY: the application has room for `capacity` platforms.
    let listing = unsafe { Listing::new(capacity, platforms, count) };
    call("clGetPlatformIDs", Handle::<Platform>::NULL, || {
        listing.check_capacity()?;
        listing.check_wanted()?;
        listing.write_some(&[RawHandle::of(the_platform())]);
        Ok(())
    })
}

query!("clGetPlatformInfo", info = answer_info(platform: Handle<Platform>, name: cl_uint));

fn answer_info(platform: Handle<Platform>, name: cl_uint, answer: Answer) -> Result<()> {
    resolve(platform)?;
    match name {
        cl::CL_PLATFORM_PROFILE => answer.text("FULL_PROFILE"),
        cl::CL_PLATFORM_VERSION => answer.text(concat!("OpenCL 3.1 Weft ", env!("CARGO_PKG_VERSION"))),
        cl::CL_PLATFORM_NUMERIC_VERSION => answer.uint(version(3, 1, 0)),
        cl::CL_PLATFORM_NAME | cl::CL_PLATFORM_VENDOR => answer.text("Weft"),
        cl::CL_PLATFORM_EXTENSIONS => answer.names(extensions::of_platform()),
        cl::CL_PLATFORM_EXTENSIONS_WITH_VERSION => answer.versioned_names(extensions::of_platform()),
        unified_svm::PLATFORM_TYPE_CAPABILITIES => unified_svm::answer_types(the_platform().devices(), answer),
        cl::CL_PLATFORM_HOST_TIMER_RESOLUTION => answer.ulong(weft_os::clock::resolution()),
        cl::CL_PLATFORM_ICD_SUFFIX_KHR => answer.text("WEFT"),
        _ => Err(unknown(name)),
    }
}

pub unsafe extern "C" fn list_devices(
    platform: Handle<Platform>,
    types: cl_device_type,
    capacity: cl_uint,
    devices: OutArray<RawHandle<Device>>,
    count: Out<cl_uint>,
) -> cl_int {
    // SAFETY: the application has room for `capacity` devices.
    let listing = unsafe { Listing::new(capacity, devices, count) };
    let outcome = run("clGetDeviceIDs", platform, || {
        let platform = resolve(platform)?;
        listing.check_capacity()?;
        listing.check_wanted()?;
        count.write(0);
        match platform.devices_of_type(types) {
            Ok(devices) => {
                listing.write_some(&RawHandle::of_all(&devices));
                Ok(cl::CL_SUCCESS)
            }
            // Loaders and applications ask for every type in turn, so finding none is not worth a line in the log.
            Err(error) if error.code() == cl::CL_DEVICE_NOT_FOUND => Ok(error.code()),
            Err(error) => Err(error),
        }
    });
    let (Ok(code) | Err(code)) = outcome;
    code
}

/// What the back ends noted during discovery, for `weft doctor` and `weft info`.
pub extern "C" fn notes() -> *const c_char {
    static NOTES: OnceLock<CString> = OnceLock::new();
    let gather = || {
        call("clGetPlatformNotesWEFT", Handle::<Platform>::NULL, || {
            the_platform().devices();
            Ok(())
        });
        CString::new(weft_device::notes()).unwrap_or_default()
    };
    NOTES.get_or_init(gather).as_ptr()
}

/// The compiler is a process of its own, so there is nothing to unload here.
pub extern "C" fn unload_compiler(platform: Handle<Platform>) -> cl_int {
    call("clUnloadPlatformCompiler", platform, || platform.get().map(drop))
}

pub extern "C" fn unload_any_compiler() -> cl_int {
    cl::CL_SUCCESS
}
