//! One launch with its saved memory, and the runs of reference code that judge it.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use weft_abi::{image::Descriptor, printf};
use weft_device::{
    Allocation, Arguments, Command, Grid, HostMemory, Launch, Place, Placement, Specialization, Svm, Transfer,
};
use weft_program::ArgumentKind;

use super::difference::Difference;
use super::footprint::{Footprint, Subject, View};
use super::not_comparable;
use super::reference::Order;
use super::relocation::{Copies, readable_memory, words};
use super::report::{Finding, Outcome, Verdict};
use crate::kernel::Instance;
use crate::texture::TexturedDescriptor;
use crate::{Context, Device, Queue, Result};

/// Bytes on the host, which a transfer fills before they are read.
struct Snapshot {
    memory: HostMemory,
    size: usize,
}

/// By region, for those that the kernel may write.
type Results = Vec<Option<Snapshot>>;

pub struct Comparison {
    /// Among all launches of the process, from 1.
    pub number: u64,
    context: Arc<Context>,
    domain: usize,
    instance: Instance,
    pub grid: Grid,
    pub arguments: Arguments,
    constants: Vec<(u32, u64)>,
    local_size: u64,
    globals: u64,
    footprint: Footprint,
    /// By region.
    inputs: Vec<Snapshot>,
    /// What the application's launch left.
    actual: Results,
}

impl Snapshot {
    fn new(region: &Range<u64>) -> Result<Self> {
        let size = region.end - region.start;
        Ok(Self { memory: HostMemory::new(size)?, size: size as usize })
    }

    fn download(&self, source: u64) -> Transfer {
        Transfer::linear(Place::Device(source), Place::Host(self.memory.address()), self.size as u64)
    }
}

impl Deref for Snapshot {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the memory has that size, and is read only after the transfer that fills it has ended.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr(), self.size) }
    }
}

impl DerefMut for Snapshot {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and the memory has no other owner.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_ptr(), self.size) }
    }
}

fn room_for_results(footprint: &Footprint) -> Result<Results> {
    let room = |region| footprint.is_written(region).then(|| Snapshot::new(region)).transpose();
    footprint.regions.iter().map(room).collect()
}

impl Comparison {
    pub fn new(
        number: u64,
        queue: &Queue,
        instance: &Instance,
        launch: &Launch,
        constants: &[(u32, u64)],
        footprint: Footprint,
    ) -> Result<Self> {
        Ok(Self {
            number,
            context: queue.context.clone(),
            domain: queue.domain,
            instance: instance.clone(),
            grid: launch.grid,
            arguments: launch.arguments.clone(),
            constants: constants.to_vec(),
            local_size: launch.local_size,
            globals: launch.globals,
            inputs: footprint.regions.iter().map(Snapshot::new).collect::<Result<_>>()?,
            actual: room_for_results(&footprint)?,
            footprint,
        })
    }

    pub fn description(&self) -> &weft_program::Kernel {
        self.instance.description()
    }

    pub fn device(&self) -> &Device {
        &self.context.domains[self.domain].device
    }

    /// The bytes that it keeps on the host.
    pub fn size(&self) -> usize {
        self.inputs.iter().chain(self.actual.iter().flatten()).map(|snapshot| snapshot.size).sum()
    }

    /// To run just before the application's launch.
    pub fn saves_before(&self) -> impl Iterator<Item = Transfer> {
        self.footprint.regions.iter().zip(&self.inputs).map(|(region, input)| input.download(region.start))
    }

    /// To run just after it.
    pub fn saves_after(&self) -> impl Iterator<Item = Transfer> {
        let results = self.footprint.regions.iter().zip(&self.actual);
        results.filter_map(|(region, result)| Some(result.as_ref()?.download(region.start)))
    }

    /// Refuses a launch whose reference code could follow a pointer out of the copies, into the application's memory.
    pub fn check_pointers(&self) -> Result<()> {
        if !self.description().uses.indirect_pointers {
            return Ok(());
        }
        let has_system_svm = self.device().capabilities().svm == Svm::System;
        let readable = if has_system_svm { readable_memory()? } else { Vec::new() };
        let is_memory = |address: u64| {
            if has_system_svm {
                let first_beyond = readable.partition_point(|range| range.end <= address);
                return readable.get(first_beyond).is_some_and(|range| range.contains(&address));
            }
            self.context.svm.find(address).is_some() || self.context.buffer_at(self.domain, address).is_some()
        };
        let in_values = self.value_arguments().flat_map(|bytes| words(bytes.start as u64, &self.arguments[bytes]));
        let regions = self.footprint.regions.iter().zip(&self.inputs);
        let mut candidates = in_values.chain(regions.flat_map(|(region, input)| words(region.start, input)));
        if candidates.any(|word| self.footprint.region_at(word).is_none() && is_memory(word)) {
            return Err(not_comparable("it may follow a pointer to memory that clSetKernelExecInfo did not declare"));
        }
        Ok(())
    }

    /// The places in the argument block of the scalars, vectors and structs.
    fn value_arguments(&self) -> impl Iterator<Item = Range<usize>> {
        let values = self.description().arguments.iter().filter(|argument| argument.kind == ArgumentKind::Value);
        values.map(|argument| argument.offset as usize..(argument.offset + argument.size) as usize)
    }

    pub fn judge(&self) -> Result<Outcome> {
        let reference = self.run(Order::Usual, &self.actual)?;
        let differ = |view, first, second| {
            let first = self.bytes_of(view, first)?;
            let second = self.bytes_of(view, second)?;
            Difference::find(view, first, second)
        };
        let written = self.footprint.views.iter().filter(|view| view.writes);
        let differences: Vec<_> =
            written.filter_map(|view| Some((view, differ(view, &self.actual, &reference)?))).collect();
        let found = |verdict, (view, difference): &(&View, Difference)| {
            Ok(Outcome::Differs(Finding::new(verdict, self, view, difference)))
        };
        let Some(first) = differences.first() else { return Ok(Outcome::Agrees) };

        // Such a kernel may wait for an earlier work-item, so it must not run in reverse.
        let uses = self.description().uses;
        if uses.observes_order {
            return found(Verdict::MayDependOnOrder, first);
        }
        let order = if uses.sub_groups { Order::GroupsReversed } else { Order::Reversed };
        let Ok(reversed) = self.run(order, &reference) else { return found(Verdict::Unexplained, first) };
        match differences.iter().find(|(view, _)| differ(view, &reference, &reversed).is_none()) {
            Some(unexplained) => found(Verdict::Unexplained, unexplained),
            None => found(Verdict::DependsOnOrder, first),
        }
    }

    /// A view's part of some results.
    fn bytes_of<'a>(&self, view: &View, results: &'a Results) -> Option<&'a [u8]> {
        let index = self.footprint.region_at(view.bytes.start)?;
        let start = self.footprint.regions[index].start;
        Some(&results[index].as_ref()?[(view.bytes.start - start) as usize..(view.bytes.end - start) as usize])
    }

    /// Runs reference code on copies. A pointer in its results that agrees with `baseline` gets the same bits.
    fn run(&self, order: Order, baseline: &Results) -> Result<Results> {
        let copies = Copies::allocate(self.device(), &self.footprint)?;
        self.upload_inputs(&copies)?;
        self.launch(order, &copies)?;

        let mut results = room_for_results(&self.footprint)?;
        let places = results.iter().zip(&copies.starts);
        let downloads = places.filter_map(|(result, &start)| Some(result.as_ref()?.download(start)));
        // SAFETY: each copy and its result have their region's size, and outlive the transfer.
        unsafe { self.context.domains[self.domain].run(downloads.map(Command::Transfer)) }?;
        for ((result, baseline), region) in results.iter_mut().zip(baseline).zip(&self.footprint.regions) {
            if let (Some(result), Some(baseline)) = (result, baseline)
                && result[..] != baseline[..]
            {
                copies.restore_all(region.start, result, baseline);
            }
        }
        Ok(results)
    }

    fn upload_inputs(&self, copies: &Copies) -> Result<()> {
        for (input, &start) in self.inputs.iter().zip(&copies.starts) {
            let mut bytes = Cow::from(&input[..]);
            if self.description().uses.indirect_pointers {
                copies.relocate_all(start, bytes.to_mut());
            }
            // SAFETY: an input and its copy both have their region's size.
            unsafe { self.upload(&bytes, start) }?;
        }
        Ok(())
    }

    /// # Safety
    /// The device must have room for the bytes at `target`.
    unsafe fn upload(&self, bytes: &[u8], target: u64) -> Result<()> {
        let transfer = Transfer::linear(Place::Host(bytes.as_ptr() as u64), Place::Device(target), bytes.len() as u64);
        // SAFETY: the bytes outlive the transfer, and the caller vouches for the target.
        unsafe { self.context.domains[self.domain].run([Command::Transfer(transfer)]) }
    }

    /// Whether the texture units filtered an image argument. They must then do so for the reference code too.
    fn has_textures(&self, image: usize) -> bool {
        self.constants.iter().any(|&(index, bits)| index as usize == image && Descriptor::has_textures(bits))
    }

    fn launch(&self, order: Order, copies: &Copies) -> Result<()> {
        let device = self.device();
        let description = self.description();
        let mut kept = Vec::new();
        let mut kept_textures = Vec::new();
        let mut place_on_device = |bytes: &[u8], size: u64| -> Result<u64> {
            let allocation = device.back_end.allocate(size.max(bytes.len() as u64), Placement::Device)?;
            let address = allocation.address();
            kept.push(allocation);
            // SAFETY: the allocation is large enough, and is kept.
            unsafe { self.upload(bytes, address) }?;
            Ok(address)
        };

        let mut arguments = self.arguments.clone();
        if description.uses.indirect_pointers {
            self.value_arguments().for_each(|bytes| copies.relocate_all(bytes.start as u64, &mut arguments[bytes]));
        }
        // The addresses of the images' pixels, where the device needs them.
        let end = description.arguments_size as usize;
        copies.relocate_all(end as u64, &mut arguments[end..]);
        for view in &self.footprint.views {
            let Subject::Argument(index) = view.subject else { continue };
            let mut address = copies.relocate(view.bytes.start) + (view.origin - view.bytes.start);
            if let Some(mut descriptor) = view.image {
                descriptor.data = address;
                if self.has_textures(index) {
                    let textured = TexturedDescriptor::new(&self.context.domains[self.domain], &descriptor)?;
                    let textured = textured.ok_or_else(|| not_comparable("an image's copy gets no textures"))?;
                    address = textured.address();
                    kept_textures.push(textured);
                } else {
                    let bytes = descriptor.to_bytes();
                    address = place_on_device(&bytes, bytes.len() as u64)?;
                }
            }
            arguments[description.arguments[index].offset as usize..][..size_of::<u64>()]
                .copy_from_slice(&address.to_ne_bytes());
        }
        // What the reference code prints is never read.
        let printf_size = device.printf_buffer_size();
        let printf = if description.uses.printf {
            place_on_device(&printf::header(printf_size as u32), printf_size)?
        } else {
            0
        };

        let grid = self.grid;
        let local_size = self.local_size;
        let constants = &self.constants;
        let specialization =
            Specialization { large: true, disjoint: false, constants, arguments: &arguments, local_size };
        let kernel = self.instance.executable.reference(device, &description.name, order)?;
        let code = kernel.back_end.prepare(&grid, &specialization)?;
        let launch = Launch { code, grid, arguments, local_size, printf, globals: copies.relocate(self.globals) };
        // SAFETY: it reaches what the application's launch did, but in copies that outlive it. `check_pointers` has
        // refused one that could find its way out of them.
        unsafe { self.context.domains[self.domain].run([Command::Launch(launch)]) }
    }
}
