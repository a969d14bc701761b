//! The memory that a launch is declared to reach.

use std::ops::Range;

use weft_abi::image::Descriptor;
use weft_device::Launch;

use super::element::Element;
use super::not_comparable;
use crate::commands::only_reads;
use crate::kernel::{Binding, Instance};
use crate::{Kernel, Memory, Queue, Result};

/// One way into memory. Several may share bytes.
pub struct View {
    pub subject: Subject,
    /// Device addresses.
    pub bytes: Range<u64>,
    /// The address of element 0, which for a pointer into SVM need not be the first.
    pub origin: u64,
    pub element: Element,
    pub writes: bool,
    pub image: Option<Descriptor>,
}

#[derive(Clone, Copy)]
pub enum Subject {
    Argument(usize),
    /// By its place in a list given to clSetKernelExecInfo.
    Declared(usize),
    Globals,
}

pub struct Footprint {
    pub views: Vec<View>,
    /// The bytes of the views, ascending, and joined where they overlap. So copies alias as the originals do.
    pub regions: Vec<Range<u64>>,
}

impl View {
    fn untyped(subject: Subject, bytes: Range<u64>, origin: u64) -> Self {
        Self { subject, bytes, origin, element: Element::UNKNOWN, writes: true, image: None }
    }

    fn of_memory(queue: &Queue, subject: Subject, memory: &Memory) -> Result<Self> {
        let start = memory.device_address(queue.domain)?;
        let image = memory.image.as_ref().map(|image| image.describe(start));
        Ok(Self { image, ..Self::untyped(subject, start..start + memory.size, start) })
    }

    fn of_svm(queue: &Queue, subject: Subject, address: u64) -> Result<Self> {
        let owner = queue.context.svm.find_pointee(address);
        let owner = owner.ok_or_else(|| not_comparable("it has a pointer into system memory, of unknown extent"))?;
        Ok(Self::untyped(subject, owner.bounds.clone(), address))
    }

    fn of_device_pointer(queue: &Queue, subject: Subject, address: u64) -> Result<Self> {
        let buffer = queue.context.buffer_at(queue.domain, address);
        let buffer = buffer.ok_or_else(|| not_comparable("it has a device address that lies in no buffer"))?;
        Ok(Self { origin: address, ..Self::of_memory(queue, subject, &buffer)? })
    }
}

impl Footprint {
    pub fn of(queue: &Queue, kernel: &Kernel, instance: &Instance, launch: &Launch) -> Result<Self> {
        let bound = kernel.bound.lock().clone();
        let mut views = Vec::new();
        for (index, (binding, argument)) in bound.bindings.iter().zip(&instance.description().arguments).enumerate() {
            let subject = Subject::Argument(index);
            let mut element = Element::of_argument(argument);
            let view = match binding {
                Binding::Memory(memory) => {
                    let memory = memory.upgrade().ok_or_else(|| not_comparable("an argument has been released"))?;
                    if let Some(image) = &memory.image {
                        element = Element::of_pixel(image.format);
                    }
                    View { writes: !only_reads(&memory, argument), ..View::of_memory(queue, subject, &memory)? }
                }
                &Binding::SvmPointer(address) => View::of_svm(queue, subject, address)?,
                &Binding::DevicePointer(address) => View::of_device_pointer(queue, subject, address)?,
                Binding::Unset | Binding::Plain | Binding::Local(_) | Binding::Sampler(_) => continue,
            };
            views.push(View { element, ..view });
        }
        for (index, &address) in
            bound.svm_pointers.iter().chain(&bound.usm_pointers).enumerate().filter(|(_, address)| **address != 0)
        {
            views.push(View::of_svm(queue, Subject::Declared(index), address)?);
        }
        for (index, &address) in bound.device_pointers.iter().enumerate().filter(|(_, address)| **address != 0) {
            views.push(View::of_device_pointer(queue, Subject::Declared(index), address)?);
        }
        // On a copy, a kernel that waits for the host would wait for ever.
        if views.iter().any(|view| queue.context.svm.has_atomics(view.bytes.start)) {
            return Err(not_comparable("it shares SVM with atomics, which the host may change while it runs"));
        }
        if let Some(globals) = instance.executable.program.description().globals.as_ref()
            && launch.globals != 0
        {
            let start = launch.globals;
            views.push(View::untyped(Subject::Globals, start..start + globals.size.max(1), start));
        }
        Ok(Self { regions: join(&views), views })
    }

    /// The index of the region that holds an address or, failing that, ends at it.
    pub fn region_at(&self, address: u64) -> Option<usize> {
        let index = self.regions.partition_point(|region| region.start <= address).checked_sub(1)?;
        (address <= self.regions[index].end).then_some(index)
    }

    pub fn is_written(&self, region: &Range<u64>) -> bool {
        self.views.iter().any(|view| view.writes && region.contains(&view.bytes.start))
    }
}

fn join(views: &[View]) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = views.iter().map(|view| view.bytes.clone()).collect();
    ranges.sort_by_key(|range| range.start);
    let mut regions: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match regions.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => regions.push(range),
        }
    }
    regions
}
