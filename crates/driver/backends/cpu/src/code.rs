//! A kernel's machine code, from the compiler to executable pages.

use std::{io, mem, slice};

use weft_abi::{
    Variant,
    cpu::{Entry, Geometry, Image},
};
use weft_device::{Error, ErrorKind, Result};
use weft_os::memory::Mapping;
use weft_program::{CpuTarget, Generated};

use crate::workspace::Needs;

/// A kernel, as the compiler is asked for it.
pub struct Source {
    pub program: weft_program::Program,
    pub description: weft_program::Kernel,
}

/// One variant, ready to call.
#[derive(Debug)]
pub struct Code {
    pub entry: Entry,
    pub geometry: Geometry,
    pub size: usize,
    pub waits: bool,
    stack_size: u64,
    _pages: Option<Mapping>,
}

impl Source {
    pub fn generate(&self, variant: &Variant) -> Result<Code> {
        let generated = weft_program::generate(&self.program, &self.description.name, &CpuTarget::host(), variant);
        self.load(generated.map_err(|failure| self.failure(&failure.to_string()))?, variant)
    }

    /// The variant's code, if it is in the disk cache.
    pub fn recall(&self, variant: &Variant) -> Option<Code> {
        let target = CpuTarget::host();
        let generated = weft_program::generated_earlier(&self.program, &self.description.name, &target, variant)?;
        self.load(generated, variant).ok()
    }

    fn failure(&self, reason: &str) -> Error {
        let name = &self.description.name;
        Error::new(ErrorKind::Compilation, format!("no code could be made for the kernel '{name}': {reason}"))
    }

    fn load(&self, generated: Generated<Image>, variant: &Variant) -> Result<Code> {
        let name = &self.description.name;
        let image = generated.code;
        let (width, size) = (generated.report.width, image.bytes.len());
        tracing::debug!("'{name}' has code of width {width} for {variant:?}: {:?}, in {size} bytes", image.geometry);
        Code::map(&image, || format!("{name} [{:?}]", variant.effort)).map_err(|error| {
            Error::new(ErrorKind::Resources, format!("the code of the kernel '{name}' could not be mapped: {error}"))
        })
    }
}

impl Code {
    fn map(image: &Image, name: impl FnOnce() -> String) -> io::Result<Self> {
        let size = image.bytes.len();
        let mut pages = Mapping::new(size)?;
        let start = pages.start();
        // SAFETY: the mapping is new, writable and that long.
        let bytes = unsafe { slice::from_raw_parts_mut(start, size) };
        bytes.copy_from_slice(&image.bytes);
        for &offset in &image.relocations {
            let word = bytes.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut);
            let word = word.ok_or(io::ErrorKind::InvalidData)?;
            *word = u64::from_ne_bytes(*word).wrapping_add(start as u64).to_ne_bytes();
        }
        pages.seal()?;
        // SAFETY: the image has a function of this type at that offset.
        let entry = unsafe { mem::transmute::<*mut u8, Entry>(start.add(image.entry as usize)) };
        let mut pages = Some(pages);
        if weft_settings::get().perf_map {
            if let Err(error) = weft_os::process::name_code(start, size, &name()) {
                tracing::warn!("the perf map could not be written: {error}");
            }
            // The map has no notion of time, so an address must not be used twice.
            mem::forget(pages.take());
        }
        Ok(Self {
            entry,
            geometry: image.geometry,
            size,
            waits: image.waits,
            stack_size: image.stack_size,
            _pages: pages,
        })
    }

    /// What one thread needs to run groups of this size. A need that overflows is one that cannot be met.
    pub fn needs(&self, group: [u64; 3], local: u64) -> Needs {
        Needs { stack: self.stack_size, scratch: self.geometry.scratch_size(group).unwrap_or(u64::MAX), local }
    }

    /// Whether the code ignores where groups begin and end.
    pub fn is_groupless(&self) -> bool {
        matches!(self.geometry, Geometry::Items { .. })
    }
}
