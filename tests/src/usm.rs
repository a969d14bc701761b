//! The calls of cl_intel_unified_shared_memory, which the loader does not export.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use opencl_sys::*;

use crate::{Cl, Code, Kernel, Plain, check, create, platform, query, status};

type Pointer = *mut c_void;
type Waits = *const cl_event;

/// Each field is the call of that name in the extension.
pub struct Usm {
    pub host_alloc: unsafe extern "C" fn(cl_context, *const u64, usize, u32, *mut Code) -> Pointer,
    pub device_alloc: unsafe extern "C" fn(cl_context, cl_device_id, *const u64, usize, u32, *mut Code) -> Pointer,
    pub shared_alloc: unsafe extern "C" fn(cl_context, cl_device_id, *const u64, usize, u32, *mut Code) -> Pointer,
    pub free: unsafe extern "C" fn(cl_context, Pointer) -> Code,
    pub blocking_free: unsafe extern "C" fn(cl_context, Pointer) -> Code,
    pub alloc_info: unsafe extern "C" fn(cl_context, Pointer, u32, usize, Pointer, *mut usize) -> Code,
    pub set_argument: unsafe extern "C" fn(cl_kernel, u32, Pointer) -> Code,
    pub fill: unsafe extern "C" fn(cl_command_queue, Pointer, Pointer, usize, usize, u32, Waits, *mut cl_event) -> Code,
    pub memcpy: unsafe extern "C" fn(cl_command_queue, u32, Pointer, Pointer, usize, u32, Waits, *mut cl_event) -> Code,
    pub migrate: unsafe extern "C" fn(cl_command_queue, Pointer, usize, u64, u32, Waits, *mut cl_event) -> Code,
    pub advise: unsafe extern "C" fn(cl_command_queue, Pointer, usize, u32, u32, Waits, *mut cl_event) -> Code,
}

/// An extension's function.
///
/// # Safety
/// `F` is the type of a pointer to it.
pub unsafe fn extension_function<F>(name: &CStr) -> F {
    // SAFETY: the name ends with a NUL.
    let address = unsafe { clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()) };
    assert!(!address.is_null(), "the platform has no {name:?}");
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}

#[allow(clippy::not_unsafe_ptr_arg_deref, reason = "the driver checks the pointers, or a test wants it to")]
impl Usm {
    pub fn load() -> Self {
        // SAFETY: the fields have the specification's types.
        unsafe {
            Self {
                host_alloc: extension_function(c"clHostMemAllocINTEL"),
                device_alloc: extension_function(c"clDeviceMemAllocINTEL"),
                shared_alloc: extension_function(c"clSharedMemAllocINTEL"),
                free: extension_function(c"clMemFreeINTEL"),
                blocking_free: extension_function(c"clMemBlockingFreeINTEL"),
                alloc_info: extension_function(c"clGetMemAllocInfoINTEL"),
                set_argument: extension_function(c"clSetKernelArgMemPointerINTEL"),
                fill: extension_function(c"clEnqueueMemFillINTEL"),
                memcpy: extension_function(c"clEnqueueMemcpyINTEL"),
                migrate: extension_function(c"clEnqueueMigrateMemINTEL"),
                advise: extension_function(c"clEnqueueMemAdviseINTEL"),
            }
        }
    }

    /// The `CL_MEM_TYPE_*_INTEL` of which the device has allocations.
    pub fn types(cl: &Cl) -> Vec<u32> {
        let all = [
            (CL_MEM_TYPE_DEVICE_INTEL, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL),
            (CL_MEM_TYPE_HOST_INTEL, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
            (CL_MEM_TYPE_SHARED_INTEL, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
        ];
        let has_extension = cl.has_extension("cl_intel_unified_shared_memory");
        let offered = all.into_iter().filter(|&(_, query)| has_extension && cl.device_info::<u64>(query) != 0);
        offered.map(|(kind, _)| kind).collect()
    }

    pub fn try_allocate(
        &self,
        cl: &Cl,
        kind: u32,
        properties: &[u64],
        size: usize,
        alignment: u32,
    ) -> Result<Pointer, Code> {
        let list = [properties, &[0]].concat();
        let list = list.as_ptr();
        // SAFETY: the handles are live, and the list has its end.
        create(|code| unsafe {
            match kind {
                CL_MEM_TYPE_HOST_INTEL => (self.host_alloc)(cl.context(), list, size, alignment, code),
                CL_MEM_TYPE_DEVICE_INTEL => (self.device_alloc)(cl.context(), cl.device(), list, size, alignment, code),
                _ => (self.shared_alloc)(cl.context(), cl.device(), list, size, alignment, code),
            }
        })
    }

    /// An allocation with these contents.
    #[track_caller]
    pub fn allocate<T: Plain>(&self, cl: &Cl, kind: u32, values: &[T]) -> Pointer {
        let pointer = self.try_allocate(cl, kind, &[], size_of_val(values), 0).unwrap();
        self.copy(cl.queue(), pointer, values.as_ptr().cast_mut().cast(), size_of_val(values)).unwrap();
        pointer
    }

    /// It blocks.
    pub fn copy(&self, queue: cl_command_queue, target: Pointer, source: Pointer, size: usize) -> Result<(), Code> {
        // SAFETY: the test owns both sides.
        status(unsafe { (self.memcpy)(queue, CL_TRUE, target, source, size, 0, null(), null_mut()) })
    }

    #[track_caller]
    pub fn read<T: Plain>(&self, queue: cl_command_queue, pointer: Pointer, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        self.copy(queue, values.as_mut_ptr().cast(), pointer, count * size_of::<T>()).unwrap();
        values
    }

    #[track_caller]
    pub fn info<T: Plain>(&self, cl: &Cl, pointer: Pointer, name: u32) -> T {
        // SAFETY: `query` passes a matching size and place.
        query(|size, value, written| unsafe { (self.alloc_info)(cl.context(), pointer, name, size, value, written) })
            .unwrap()
    }

    /// Sets a kernel's first arguments.
    #[track_caller]
    pub fn pass(&self, kernel: &Kernel, pointers: &[Pointer]) {
        for (index, &pointer) in (0..).zip(pointers) {
            // SAFETY: the kernel is live.
            check(unsafe { (self.set_argument)(kernel.raw(), index, pointer) });
        }
    }

    /// A kernel follows a pointer in each type of allocation to each other type.
    pub fn follow_pointers(&self, cl: &Cl) {
        let source = "typedef struct { global int *target; } Link;
            kernel void follow(global Link *link) { link->target[get_global_id(0)] += 1; }";
        let kernel = cl.kernel_with(source, "-cl-std=CL3.0");
        let types = Self::types(cl);
        assert!(!types.is_empty());
        for (&outer, &inner) in types.iter().flat_map(|outer| types.iter().map(move |inner| (outer, inner))) {
            let target = self.allocate(cl, inner, &[10, 20, 30]);
            let link = self.allocate(cl, outer, &[target as u64 + 4]);
            self.pass(&kernel, &[link]);
            let name = CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL;
            // SAFETY: the value is one pointer.
            check(unsafe { clSetKernelExecInfo(kernel.raw(), name, 8, (&raw const target).cast()) });
            kernel.run(2, &[]);
            assert_eq!(self.read::<i32>(cl.queue(), target, 3), [10, 21, 31], "{outer:#x} to {inner:#x}");
            // SAFETY: nothing uses them.
            [link, target].into_iter().for_each(|pointer| check(unsafe { (self.free)(cl.context(), pointer) }));
        }
    }
}
