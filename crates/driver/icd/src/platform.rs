//! The platform.

use std::ffi::{CString, c_char};
use std::sync::{Arc, OnceLock};

use weft_runtime::cl::{self, cl_device_type, cl_int, cl_uint};
use weft_runtime::{Device, Header, Platform, Result, ensure};

use crate::answer::{Answer, unknown, version};
use crate::entry::call;
use crate::handle::{Handle, handles_of};
use crate::pointer::Out;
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
    platform.get_optional().map(|_| the_platform)
}

fn check_room<T: Copy>(room: cl_uint, list: Out<T>, count: Out<cl_uint>) -> Result<()> {
    ensure!(list.is_null() || room != 0, CL_INVALID_VALUE, "there is a list, but no room in it");
    ensure!(!list.is_null() || !count.is_null(), CL_INVALID_VALUE, "both the list and its count are null");
    Ok(())
}

pub extern "C" fn list(room: cl_uint, platforms: Out<Handle<Platform>>, count: Out<cl_uint>) -> cl_int {
    call("clGetPlatformIDs", Handle::<Platform>::NULL, || {
        check_room(room, platforms, count)?;
        platforms.write_some(room, &[Handle::of(the_platform())], count);
        Ok(())
    })
}

pub extern "C" fn info(
    platform: Handle<Platform>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetPlatformInfo", platform, || {
        resolve(platform)?;
        let answer = Answer::new(room, value, size);
        match name {
            cl::CL_PLATFORM_PROFILE => answer.text("FULL_PROFILE"),
            cl::CL_PLATFORM_VERSION => answer.text(concat!("OpenCL 3.1 Weft ", env!("CARGO_PKG_VERSION"))),
            cl::CL_PLATFORM_NUMERIC_VERSION => answer.uint(version(3, 1, 0)),
            cl::CL_PLATFORM_NAME | cl::CL_PLATFORM_VENDOR => answer.text("Weft"),
            cl::CL_PLATFORM_EXTENSIONS => answer.names(extensions::of_platform()),
            cl::CL_PLATFORM_EXTENSIONS_WITH_VERSION => answer.versioned_names(extensions::of_platform()),
            cl::CL_PLATFORM_HOST_TIMER_RESOLUTION => answer.ulong(1),
            cl::CL_PLATFORM_ICD_SUFFIX_KHR => answer.text("WEFT"),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn list_devices(
    platform: Handle<Platform>,
    types: cl_device_type,
    room: cl_uint,
    devices: Out<Handle<Device>>,
    count: Out<cl_uint>,
) -> cl_int {
    let find = || {
        let platform = resolve(platform)?;
        check_room(room, devices, count)?;
        count.write(0);
        devices.write_some(room, &handles_of(&platform.devices_of_type(types)?), count);
        Ok(())
    };
    // Loaders and applications ask for every type in turn, so finding none is not worth a line in the log.
    let mut code = cl::CL_SUCCESS;
    let quietly = |error: weft_runtime::Error| match error.code() {
        cl::CL_DEVICE_NOT_FOUND => {
            code = error.code();
            Ok(())
        }
        _ => Err(error),
    };
    call("clGetDeviceIDs", platform, || find().or_else(quietly)).min(code)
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
