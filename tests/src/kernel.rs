//! Kernels, their arguments and their launches.

use std::{
    ffi::{CString, c_void},
    ptr,
};

use opencl_sys::*;

use crate::{Buffer, Cl, Code, Owned, Plain, Program, check, create, query, status};

/// What `clSetKernelArg` takes.
pub trait Argument {
    /// Calls `set` with the argument's size and address.
    fn pass(&self, set: &dyn Fn(usize, *const c_void) -> Code) -> Code;
}

/// A `local` pointer to this many bytes.
#[derive(Clone, Copy, Debug)]
pub struct Local(pub usize);

impl<T: Plain> Argument for T {
    fn pass(&self, set: &dyn Fn(usize, *const c_void) -> Code) -> Code {
        set(size_of::<T>(), ptr::from_ref(self).cast())
    }
}

impl<T: Plain> Argument for Buffer<T> {
    fn pass(&self, set: &dyn Fn(usize, *const c_void) -> Code) -> Code {
        self.raw().pass(set)
    }
}

/// An image, a sampler or any other object.
impl Argument for Owned {
    fn pass(&self, set: &dyn Fn(usize, *const c_void) -> Code) -> Code {
        self.raw().pass(set)
    }
}

impl Argument for Local {
    fn pass(&self, set: &dyn Fn(usize, *const c_void) -> Code) -> Code {
        set(self.0, ptr::null())
    }
}

/// The work-items of a launch: `64`, `[8, 8]` or `Range::new([64]).group([16]).offset([3])`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub global: Vec<usize>,
    pub group: Option<Vec<usize>>,
    pub offset: Option<Vec<usize>>,
}

impl Range {
    pub fn new(global: impl Into<Vec<usize>>) -> Self {
        Self { global: global.into(), group: None, offset: None }
    }

    pub fn group(self, group: impl Into<Vec<usize>>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    pub fn offset(self, offset: impl Into<Vec<usize>>) -> Self {
        Self { offset: Some(offset.into()), ..self }
    }
}

impl From<usize> for Range {
    fn from(count: usize) -> Self {
        Self::new([count])
    }
}

impl<const N: usize> From<[usize; N]> for Range {
    fn from(global: [usize; N]) -> Self {
        Self::new(global)
    }
}

#[derive(Debug)]
pub struct Kernel {
    kernel: Owned,
    cl: Cl,
}

impl Cl {
    /// The only kernel of a source.
    #[track_caller]
    pub fn kernel(&self, source: &str) -> Kernel {
        self.build(source).only_kernel()
    }

    #[track_caller]
    pub fn kernel_with(&self, source: &str, options: &str) -> Kernel {
        self.build_with(source, options).only_kernel()
    }
}

impl Program {
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        self.try_kernel(name).expect("clCreateKernel")
    }

    pub fn try_kernel(&self, name: &str) -> Result<Kernel, Code> {
        let name = CString::new(name).expect("a name without a NUL");
        // SAFETY: the name is terminated; the new handle gets one owner.
        let kernel =
            unsafe { Owned::new(create(|code| clCreateKernel(self.raw(), name.as_ptr(), code))?, clReleaseKernel) };
        Ok(Kernel { kernel, cl: self.cl.clone() })
    }

    #[track_caller]
    pub fn only_kernel(&self) -> Kernel {
        let mut raw = ptr::null_mut();
        // SAFETY: there is room for one handle, which gets one owner.
        let kernel = unsafe {
            check(clCreateKernelsInProgram(self.raw(), 1, &mut raw, ptr::null_mut()));
            Owned::new(raw, clReleaseKernel)
        };
        Kernel { kernel, cl: self.cl.clone() }
    }
}

impl Kernel {
    pub fn raw(&self) -> cl_kernel {
        self.kernel.raw()
    }

    pub fn try_set(&self, index: u32, argument: &dyn Argument) -> Result<(), Code> {
        // SAFETY: an argument passes the size of the value at that address.
        status(argument.pass(&|size, value| unsafe { clSetKernelArg(self.raw(), index, size, value) }))
    }

    /// Sets the first arguments.
    #[track_caller]
    pub fn set(&self, arguments: &[&dyn Argument]) {
        for (index, &argument) in (0..).zip(arguments) {
            if let Err(code) = self.try_set(index, argument) {
                panic!("argument {index} was refused with {code}");
            }
        }
    }

    /// Enqueues a launch with the arguments as they stand, and returns its event.
    pub fn try_enqueue(&self, range: impl Into<Range>) -> Result<Owned, Code> {
        let Range { global, group, offset } = range.into();
        let list = |sizes: &Option<Vec<usize>>| {
            sizes.as_ref().map_or(ptr::null(), |sizes| {
                assert_eq!(sizes.len(), global.len(), "a range's sizes differ in their dimensions");
                sizes.as_ptr()
            })
        };
        let mut event = ptr::null_mut();
        // SAFETY: each list has one entry a dimension; the new handle gets one owner.
        unsafe {
            status(clEnqueueNDRangeKernel(
                self.cl.queue(),
                self.raw(),
                global.len() as u32,
                list(&offset),
                global.as_ptr(),
                list(&group),
                0,
                ptr::null(),
                &mut event,
            ))?;
            Ok(Owned::new(event, clReleaseEvent))
        }
    }

    /// Sets the arguments, launches and waits.
    #[track_caller]
    pub fn run(&self, range: impl Into<Range>, arguments: &[&dyn Argument]) {
        self.try_run(range, arguments).expect("the launch");
    }

    /// Gives the code of a refused launch, or the status of one that failed later.
    #[track_caller]
    pub fn try_run(&self, range: impl Into<Range>, arguments: &[&dyn Argument]) -> Result<(), Code> {
        self.set(arguments);
        let event = self.try_enqueue(range)?;
        // SAFETY: the list is one live event, and `query` passes a matching size and place.
        unsafe {
            let waited = clWaitForEvents(1, &event.raw());
            status(query(|size, value, written| {
                clGetEventInfo(event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS, size, value, written)
            })?)?;
            status(waited)
        }
    }

    #[track_caller]
    pub fn group_info<T: Plain>(&self, name: cl_kernel_work_group_info) -> T {
        // SAFETY: `query` passes a matching size and place.
        query(|size, value, written| unsafe {
            clGetKernelWorkGroupInfo(self.raw(), self.cl.device(), name, size, value, written)
        })
        .expect("clGetKernelWorkGroupInfo")
    }
}
