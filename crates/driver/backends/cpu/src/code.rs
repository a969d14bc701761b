//! A kernel's machine code, from the compiler to executable pages.

use std::{io, mem, slice, sync::Arc};

use serde::{Deserialize, Serialize};
use weft_abi::{
    Variant,
    check::Instrumentation,
    cpu::{Entry, Geometry, Image, SourceFile},
};
use weft_device::{Error, ErrorKind, Result};
use weft_os::memory::Mapping;
use weft_program::{CpuTarget, Generated};
use weft_tiering::{History, Source};

use crate::{debugger::Registration, profilers, workspace::Needs};

/// What decides how a launch is cut up and provided for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Traits {
    pub geometry: Geometry,
    pub size: usize,
    pub waits: bool,
    stack_size: u64,
}

impl Traits {
    /// What one thread needs to run groups of this size. A need that overflows is one that cannot be met.
    pub fn needs(&self, group: [u64; 3], local: u64) -> Needs {
        Needs { stack: self.stack_size, scratch: self.geometry.scratch_size(group).unwrap_or(u64::MAX), local }
    }

    /// Whether the code ignores where groups begin and end.
    pub fn is_groupless(&self) -> bool {
        matches!(self.geometry, Geometry::Items { .. })
    }
}

/// One variant, ready to call.
#[derive(Debug)]
pub struct Code {
    pub variant: Variant,
    pub entry: Entry,
    pub traits: Traits,
    pub rivals: u8,
    pub instrumentation: Option<Instrumentation>,
    /// Before the pages, as it must be dropped first.
    _registration: Registration,
    _pages: Option<Mapping>,
}

fn target(source: &Source) -> CpuTarget {
    let has_lines = source.description.options.debug || weft_settings::get().wants_lines();
    if has_lines { CpuTarget::host_with_lines() } else { CpuTarget::host() }
}

pub fn history(source: &Source) -> &Arc<History> {
    source.history(&target(source))
}

impl Code {
    pub fn generate(source: &Source, variant: &Variant) -> Result<Self> {
        Self::load(source, source.generate(&target(source), variant)?, variant)
    }

    /// The variant's code, if it is in the disk cache.
    pub fn recall(source: &Source, variant: &Variant) -> Option<Self> {
        Self::load(source, source.recall(&target(source), variant)?, variant).ok()
    }

    fn load(source: &Source, generated: Generated<Image>, variant: &Variant) -> Result<Self> {
        let name = &source.description.name;
        let width = generated.report.width;
        let size = generated.code.code_size;
        tracing::debug!("'{name}' has {size} bytes of {variant}, and runs {width} work-items at once");
        for SourceFile { name, text } in &generated.code.sources {
            if let Err(error) = weft_program::copies::keep(name, text.as_bytes()) {
                tracing::warn!("debuggers will not find the text of {name}, since no copy can be written: {error}");
            }
        }
        Self::map(&generated, name, variant).map_err(|error| {
            Error::new(ErrorKind::Resources, format!("the code of the kernel '{name}' could not be mapped: {error}"))
        })
    }

    fn map(generated: &Generated<Image>, name: &str, variant: &Variant) -> io::Result<Self> {
        let image = &generated.code;
        let size = image.bytes.len();
        let mut pages = profilers::pages_for_perf(image, name, variant).map_or_else(|| Mapping::for_code(size), Ok)?;
        let start = pages.start();
        // SAFETY: the mapping is new, writable and that long.
        let bytes = unsafe { slice::from_raw_parts_mut(start, size) };
        image.copy_to(bytes, start as u64)?;
        pages.seal()?;
        // SAFETY: the image has a function of this type at that offset.
        let entry = unsafe { mem::transmute::<*mut u8, Entry>(start.add(image.entry as usize)) };
        let mut pages = Some(pages);
        if weft_settings::get().wants_lines() {
            profilers::announce(generated, start, name, variant);
            // A profile has no notion of time, so an address must not be used twice.
            mem::forget(pages.take());
        }
        Ok(Self {
            variant: variant.clone(),
            entry,
            traits: Traits {
                geometry: image.geometry,
                size: image.code_size as usize,
                waits: image.waits,
                stack_size: image.stack_size,
            },
            rivals: image.rivals,
            instrumentation: image.instrumentation.clone(),
            _registration: Registration::new(start, size),
            _pages: pages,
        })
    }
}
