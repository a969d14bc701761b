//! Programs, from source and from binaries.

use std::{
    ffi::CString,
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::PathBuf,
    ptr,
};

use opencl_sys::*;

use crate::{Cl, Code, Owned, check, create, query_list, query_text, status};

#[derive(Debug)]
pub struct Program {
    program: Owned,
    pub(crate) cl: Cl,
}

#[derive(Debug)]
pub struct BuildFailure {
    pub code: Code,
    pub log: String,
}

impl Cl {
    #[track_caller]
    pub fn build(&self, source: &str) -> Program {
        self.build_with(source, "")
    }

    #[track_caller]
    pub fn build_with(&self, source: &str, options: &str) -> Program {
        match self.try_build(source, options) {
            Ok(program) => program,
            Err(BuildFailure { code, log }) => panic!("the build failed with {code}:\n{log}"),
        }
    }

    pub fn try_build(&self, source: impl AsRef<[u8]>, options: &str) -> Result<Program, BuildFailure> {
        let program = self.program_from_source(source);
        program.try_build(options).map(|()| program)
    }

    /// A program that is not yet built.
    #[track_caller]
    pub fn program_from_source(&self, source: impl AsRef<[u8]>) -> Program {
        // A length of 0 asks the driver to look for a terminator.
        let text = [source.as_ref(), &[0]].concat();
        let (start, length) = (text.as_ptr().cast(), text.len() - 1);
        // SAFETY: one string of that length; the new handle gets one owner.
        unsafe {
            let raw = create(|code| clCreateProgramWithSource(self.context(), 1, &start, &length, code));
            self.adopt_program(raw.expect("clCreateProgramWithSource"))
        }
    }

    /// A program that is not yet built.
    pub fn program_from_binary(&self, binary: &[u8]) -> Result<Program, Code> {
        let (device, start, length) = (self.device(), binary.as_ptr(), binary.len());
        // SAFETY: one binary of that length; the new handle gets one owner.
        unsafe {
            create(|code| clCreateProgramWithBinary(self.context(), 1, &device, &length, &start, ptr::null_mut(), code))
                .map(|raw| self.adopt_program(raw))
        }
    }

    /// A program that is not yet built.
    pub fn program_from_built_in_kernels(&self, names: &str) -> Result<Program, Code> {
        let names = CString::new(names).expect("names without a NUL");
        // SAFETY: there is one device, and a string.
        let raw = create(|code| unsafe {
            clCreateProgramWithBuiltInKernels(self.context(), 1, &self.device(), names.as_ptr(), code)
        })?;
        // SAFETY: the new handle gets one owner.
        Ok(unsafe { self.adopt_program(raw) })
    }

    pub fn program_from_il(&self, il: &[u8]) -> Result<Program, Code> {
        // SAFETY: the bytes have that length; the new handle gets one owner.
        unsafe {
            create(|code| clCreateProgramWithIL(self.context(), il.as_ptr().cast(), il.len(), code))
                .map(|raw| self.adopt_program(raw))
        }
    }

    /// # Safety
    /// The caller gives up one reference to a program of this context.
    pub unsafe fn adopt_program(&self, raw: cl_program) -> Program {
        // SAFETY: the caller's promise.
        Program { program: unsafe { Owned::new(raw, clReleaseProgram) }, cl: self.clone() }
    }
}

impl Program {
    pub fn raw(&self) -> cl_program {
        self.program.raw()
    }

    pub fn try_build(&self, options: &str) -> Result<(), BuildFailure> {
        let options = CString::new(options).expect("options without a NUL");
        // SAFETY: the program is live and the options are terminated.
        status(unsafe { clBuildProgram(self.raw(), 0, ptr::null(), options.as_ptr(), None, ptr::null_mut()) })
            .map_err(|code| BuildFailure { code, log: self.log() })
            .inspect(|()| self.keep())
    }

    /// Saves the binary, for the check that every test kernel also becomes valid PTX.
    fn keep(&self) {
        let Some(folder) = std::env::var_os("OPENCL_TEST_KEEP").map(PathBuf::from) else { return };
        let binary = self.binary();
        let name = format!("{:016x}.bin", BuildHasherDefault::<DefaultHasher>::new().hash_one(&binary));
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), binary)).expect("OPENCL_TEST_KEEP");
    }

    pub fn log(&self) -> String {
        // SAFETY: `query_text` passes a matching size and place.
        query_text(|size, value, written| unsafe {
            clGetProgramBuildInfo(self.raw(), self.cl.device(), CL_PROGRAM_BUILD_LOG, size, value, written)
        })
        .expect("clGetProgramBuildInfo")
    }

    pub fn binary(&self) -> Vec<u8> {
        // SAFETY: `query_list` passes a matching size and place.
        let sizes = query_list::<usize>(|size, value, written| unsafe {
            clGetProgramInfo(self.raw(), CL_PROGRAM_BINARY_SIZES, size, value, written)
        });
        let mut binary = vec![0u8; sizes.expect("clGetProgramInfo")[0]];
        let mut places = [binary.as_mut_ptr()];
        let size = size_of_val(&places);
        // SAFETY: the context has one device, and its binary has the room that the driver asked for.
        check(unsafe {
            clGetProgramInfo(self.raw(), CL_PROGRAM_BINARIES, size, places.as_mut_ptr().cast(), ptr::null_mut())
        });
        binary
    }
}
