//! The device under test, with a context and a queue.

use std::{env, ptr, sync::Arc};

use opencl_sys::*;

use crate::{Owned, Plain, check, create, driver, query, query_list, query_text};

/// The platform of the driver under test.
pub fn platform() -> cl_platform_id {
    // Some loaders are not safe to start from two threads at once.
    static FIRST_CALL: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let mut platform = ptr::null_mut();
    let guard = FIRST_CALL.lock();
    // SAFETY: there is room for one handle.
    let code = unsafe { clGetPlatformIDs(1, &mut platform, ptr::null_mut()) };
    drop(guard);
    assert_eq!(code, CL_SUCCESS, "no platform in {}: run `cargo build` with this profile first", driver().display());
    platform
}

/// The platform's devices of a type.
pub fn devices(kind: cl_device_type) -> Vec<cl_device_id> {
    let (mut found, mut count) = (vec![ptr::null_mut(); 64], 0);
    // SAFETY: there is room for 64 handles.
    let code = unsafe { clGetDeviceIDs(platform(), kind, 64, found.as_mut_ptr(), &mut count) };
    if code == CL_DEVICE_NOT_FOUND {
        return Vec::new();
    }
    check(code);
    found.truncate(count as usize);
    found
}

/// The device under test.
pub fn device() -> cl_device_id {
    let wanted = env::var("OPENCL_TEST_DEVICE").unwrap_or_default();
    let preferred = if env::var_os("WEFT_DEVICES").is_some() { CL_DEVICE_TYPE_ALL } else { CL_DEVICE_TYPE_CPU };
    [preferred, CL_DEVICE_TYPE_ALL]
        .into_iter()
        .flat_map(devices)
        .find(|&device| text_of(device, CL_DEVICE_NAME).contains(&wanted))
        .unwrap_or_else(|| panic!("no device has {wanted:?} in its name"))
}

#[track_caller]
fn text_of(device: cl_device_id, name: cl_device_info) -> String {
    // SAFETY: `query_text` passes a matching size and place.
    query_text(|size, value, written| unsafe { clGetDeviceInfo(device, name, size, value, written) })
        .expect("clGetDeviceInfo")
}

/// A context and a queue on one device. Clones share them.
#[derive(Clone, Debug)]
pub struct Cl(Arc<Objects>);

#[derive(Debug)]
struct Objects {
    queue: Owned,
    context: Owned,
    device: usize,
}

impl Default for Cl {
    fn default() -> Self {
        Self::new()
    }
}

impl Cl {
    /// A new context on the device under test, with an in-order queue.
    pub fn new() -> Self {
        Self::with_queue(0)
    }

    /// The same, with the queue's properties.
    pub fn with_queue(properties: cl_command_queue_properties) -> Self {
        // SAFETY: the device is the platform's own.
        unsafe { Self::on(device(), properties) }
    }

    /// A new context on another device.
    ///
    /// # Safety
    /// `device` is a live handle.
    pub unsafe fn on(device: cl_device_id, properties: cl_command_queue_properties) -> Self {
        let list = [CL_QUEUE_PROPERTIES.into(), properties, 0];
        // SAFETY: the lists are as long as stated, and each new handle gets one owner.
        unsafe {
            let context = create(|code| clCreateContext(ptr::null(), 1, &device, None, ptr::null_mut(), code));
            let context = Owned::new(context.expect("clCreateContext"), clReleaseContext);
            let queue = create(|code| clCreateCommandQueueWithProperties(context.raw(), device, list.as_ptr(), code));
            let queue = Owned::new(queue.expect("clCreateCommandQueueWithProperties"), clReleaseCommandQueue);
            Self(Arc::new(Objects { queue, context, device: device as usize }))
        }
    }

    pub fn device(&self) -> cl_device_id {
        self.0.device as cl_device_id
    }

    pub fn context(&self) -> cl_context {
        self.0.context.raw()
    }

    pub fn queue(&self) -> cl_command_queue {
        self.0.queue.raw()
    }

    #[track_caller]
    pub fn finish(&self) {
        // SAFETY: the queue is live.
        check(unsafe { clFinish(self.queue()) });
    }

    #[track_caller]
    pub fn device_info<T: Plain>(&self, name: cl_device_info) -> T {
        // SAFETY: `query` passes a matching size and place.
        query(|size, value, written| unsafe { clGetDeviceInfo(self.device(), name, size, value, written) })
            .expect("clGetDeviceInfo")
    }

    #[track_caller]
    pub fn device_text(&self, name: cl_device_info) -> String {
        text_of(self.device(), name)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.device_text(CL_DEVICE_EXTENSIONS).split(' ').any(|listed| listed == name)
    }

    /// Whether a kernel may require sub-groups of that size.
    pub fn has_sub_groups_of(&self, items: usize) -> bool {
        const CL_DEVICE_SUB_GROUP_SIZES_INTEL: cl_device_info = 0x4108;
        // SAFETY: `query_list` passes a matching size and place.
        let ask = |size, value, written| unsafe {
            clGetDeviceInfo(self.device(), CL_DEVICE_SUB_GROUP_SIZES_INTEL, size, value, written)
        };
        self.has_extension("cl_intel_required_subgroup_size") && query_list(ask).unwrap().contains(&items)
    }

    pub fn is_cuda(&self) -> bool {
        self.has_extension("cl_nv_device_attribute_query")
    }

    /// Not a software GPU, although that has the same type.
    pub fn is_cpu(&self) -> bool {
        self.device_info::<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU != 0
            && !self.device_text(CL_DEVICE_NAME).contains("Vulkan")
    }
}
