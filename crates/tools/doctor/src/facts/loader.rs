//! Which libOpenCL programs get, and how that one behaves.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use weft_os::IS_WINDOWS;
use weft_probe::{Target, Task};
use weft_vendors::{SYSTEM_DIRECTORY, Search};

use super::{Libraries, Machine, Prober, Program, Sysroot, contains, sysroot::name_of};

const NAME: &str = if IS_WINDOWS { "OpenCL.dll" } else { "libOpenCL.so.1" };

/// A function that each version added, newest first.
const VERSIONS: [((u32, u32), &str); 7] = [
    ((3, 1), "clGetKernelSuggestedLocalWorkSize\0"),
    ((3, 0), "clCreateBufferWithProperties\0"),
    ((2, 2), "clSetProgramSpecializationConstant\0"),
    ((2, 1), "clCloneKernel\0"),
    ((2, 0), "clSVMAlloc\0"),
    ((1, 2), "clLinkProgram\0"),
    ((1, 1), "clCreateSubBuffer\0"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum LoaderKind {
    OclIcd,
    Khronos,
    Weft,
    /// A vendor's own, which may read no .icd file at all.
    Other,
}

impl fmt::Display for LoaderKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::OclIcd => "ocl-icd",
            Self::Khronos => "Khronos",
            Self::Weft => "Weft",
            Self::Other => "a vendor's own",
        })
    }
}

pub struct Loader {
    pub path: PathBuf,
    pub kind: LoaderKind,
    /// The newest OpenCL whose functions it has.
    pub version: (u32, u32),
    pub has_symbol_versions: bool,
    reads_filenames: bool,
    /// Where it was built to look, if that is not the system's folder.
    pub directory: Option<PathBuf>,
    /// The loader in PyOpenCL's wheel also reads its own folder.
    pub bundled_directory: Option<PathBuf>,
}

impl Loader {
    pub fn find(
        sysroot: &Sysroot,
        libraries: &Libraries,
        program: Option<&Program>,
        prober: &Prober,
    ) -> Result<Option<Self>> {
        let is_loader = |path: &&PathBuf| {
            let name = name_of(path).to_lowercase();
            ["opencl.", "opencl-", "weft_loader."].iter().any(|start| name.trim_start_matches("lib").starts_with(start))
        };
        let own = program.and_then(|program| {
            let beside = program.run_paths.iter().map(|folder| folder.join(NAME)).find(|path| path.exists());
            program.libraries.iter().find(is_loader).cloned().or(beside)
        });
        let path = match own {
            Some(path) => Some(path),
            // Only the dynamic linker knows what its cache prefers.
            None if sysroot.is_live() => {
                prober.probe(Target::Loader(NAME.into()), Task::Load).run()?.mapped.iter().find(is_loader).cloned()
            }
            None => libraries.find(NAME),
        };
        Ok(path.and_then(|path| Self::read(&path)))
    }

    /// Tells a loader by the text in it, which needs nothing to be run.
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let has = |text| contains(&bytes, text);
        let marks = [
            ("Weft ICD Loader", LoaderKind::Weft),
            ("OCL Icd free software", LoaderKind::OclIcd),
            ("OCL_ICD_ENABLE_TRACE", LoaderKind::Khronos),
            ("Khronos", LoaderKind::Khronos),
        ];
        let kind = marks.into_iter().find(|(mark, _)| has(mark)).map_or(LoaderKind::Other, |(_, kind)| kind);
        let directory = bytes.split(|&byte| byte == 0).map(weft_os::path::from_bytes);
        let directory = directory.filter(|path| path.is_absolute()).find(|path| path.ends_with("etc/OpenCL/vendors"));
        Some(Self {
            path: path.into(),
            kind,
            version: VERSIONS.into_iter().find(|(_, function)| has(function)).map_or((1, 0), |(version, _)| version),
            has_symbol_versions: has("OPENCL_1.0\0"),
            reads_filenames: has("OCL_ICD_FILENAMES"),
            directory: directory.filter(|path| kind != LoaderKind::Weft && path != SYSTEM_DIRECTORY),
            bundled_directory: path.parent().filter(|_| has("PYOPENCL_HOME")).map(Into::into),
        })
    }

    /// Whether it belongs to an environment rather than to the system.
    pub fn is_private(&self) -> bool {
        self.directory.is_some() || self.bundled_directory.is_some()
    }

    /// Takes out of a search what this loader would ignore.
    pub fn restrict(&self, search: &mut Search, machine: &Machine) {
        if IS_WINDOWS && self.kind != LoaderKind::Weft {
            search.vendors = None;
            search.directory = SYSTEM_DIRECTORY.into();
            search.filenames.retain(|_| machine.user.id != 0);
        }
        if !self.reads_filenames {
            search.filenames.clear();
        }
        // The Khronos loader takes any value for a folder, which a closing slash says to the search.
        if let Some(vendors) = search.vendors.as_mut().filter(|_| self.kind == LoaderKind::Khronos) {
            vendors.push("");
        }
    }
}
