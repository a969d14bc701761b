//! The objects that one launch can reach, by the numbers that its code has for them.

use std::cmp::Reverse;

use weft_abi::check::{Check, Extent, Instrumentation, Layout, NULL_OBJECT, Storage, UNKNOWN_OBJECT, Usage};
use weft_device::{Reach, Watch, finding};
use weft_program::{Argument, ArgumentKind, Kernel};

use super::cells::Cells;

/// An address below this is taken for a null pointer and an offset.
const NULL_PAGE: u64 = 4096;

pub struct Object {
    pub description: finding::Object,
    pub extent: Extent,
    /// The index of the region in which its races are looked for, and its offset there.
    pub region: Option<(usize, u64)>,
    usage: Usage,
}

/// Memory with one shadow for races. Objects that overlap share one.
struct Region {
    size: u64,
    usage: Usage,
    is_local: bool,
}

pub struct Objects {
    pub all: Vec<Object>,
    /// With the shadows of the `local` arguments.
    pub layout: Layout,
    regions: Vec<Region>,
    /// The numbers of the objects that have addresses, ascending. One that lies within another is left out.
    by_address: Vec<usize>,
    null: Extent,
    unknown: Extent,
}

fn extent_of(reach: &Reach) -> Extent {
    let size = reach.addresses.end - reach.addresses.start;
    let shadow = reach.written.as_ref().and_then(|(written, start)| written.shadow(*start..start + size));
    Extent {
        start: reach.addresses.start,
        size,
        writable: if reach.is_read_only { 0 } else { size },
        shadow: shadow.unwrap_or(0),
        is_write_only: reach.is_write_only.into(),
        ..Extent::default()
    }
}

fn all_addresses() -> Extent {
    Extent { size: u64::MAX, writable: u64::MAX, object: UNKNOWN_OBJECT, ..Extent::default() }
}

impl Object {
    fn new(storage: Storage, name: &str, extent: Extent, usage: Usage) -> Self {
        let description = finding::Object { storage, argument: None, name: name.into(), size: extent.size };
        Self { description, extent, region: None, usage }
    }

    /// Whether it is a buffer or an SVM allocation.
    fn has_address(&self) -> bool {
        matches!(self.description.storage, Storage::Global | Storage::Constant) && self.extent.start != 0
    }

    pub fn is_unknown(&self) -> bool {
        self.extent.size == u64::MAX
    }

    fn end(&self) -> u64 {
        self.extent.start + self.extent.size
    }

    #[inline(always)]
    pub fn holds(&self, offset: u64, size: u64) -> bool {
        offset.checked_add(size).is_some_and(|end| end <= self.extent.size)
    }

    /// Whether the kernel makes such an access.
    #[inline(always)]
    pub fn allows(&self, offset: u64, size: u64, alignment: u32, writes: bool) -> bool {
        self.holds(offset, size) && offset & u64::from(alignment - 1) == 0 && !(writes && self.extent.writable == 0)
    }
}

impl Objects {
    /// `block` has the arguments.
    pub fn new(kernel: &Kernel, instrumentation: &Instrumentation, watch: &Watch, block: &[u8]) -> Self {
        let mut this = Self {
            all: Vec::new(),
            layout: instrumentation.layout,
            regions: Vec::new(),
            by_address: Vec::new(),
            null: Extent { object: NULL_OBJECT, ..Extent::default() },
            unknown: all_addresses(),
        };
        for ((argument, reach), &usage) in kernel.arguments.iter().zip(&watch.arguments).zip(&instrumentation.arguments)
        {
            this.add_argument(argument, reach.as_ref(), block, usage);
            if argument.kind == ArgumentKind::Local && watch.checks.has(Check::Uninitialized) {
                let extent = &mut this.all.last_mut().expect("it has been added").extent;
                extent.shadow = this.layout.add_shadow(extent.size);
            }
        }
        for variable in &instrumentation.variables {
            let extent = Extent { size: variable.size, writable: variable.size, ..Extent::default() };
            this.all.push(Object::new(variable.storage, &variable.name, extent, variable.usage));
        }
        let others = watch.others.iter().map(extent_of);
        this.all.extend(others.map(|extent| Object::new(Storage::Global, "", extent, Usage::default())));
        this.add_regions(instrumentation.looked_up);
        for (object, number) in this.all.iter_mut().zip(0..) {
            object.extent.object = number;
            object.extent.may_race = object.region.is_some().into();
        }
        this
    }

    fn add_argument(&mut self, argument: &Argument, reach: Option<&Reach>, block: &[u8], usage: Usage) {
        let bytes = block.get(argument.offset as usize..).and_then(<[u8]>::first_chunk);
        let address = bytes.copied().map_or(0, u64::from_ne_bytes);
        let storage = match argument.kind {
            ArgumentKind::Global => Storage::Global,
            ArgumentKind::Constant => Storage::Constant,
            ArgumentKind::Local => Storage::Local,
            ArgumentKind::Image(..) => Storage::Image,
            ArgumentKind::Sampler | ArgumentKind::Value => Storage::Private,
        };
        let mut extent = match (reach, storage) {
            (Some(reach), _) => extent_of(reach),
            // Its descriptor's.
            (None, Storage::Image) => Extent { start: address, ..Extent::default() },
            (None, Storage::Global | Storage::Constant) if address != 0 => all_addresses(),
            (None, _) => Extent::default(),
        };
        extent.offset = address.wrapping_sub(extent.start);
        let mut object = Object::new(storage, &argument.name, extent, usage);
        object.description.argument = Some(self.all.len() as u32);
        self.all.push(object);
    }

    fn add_regions(&mut self, looked_up: Usage) {
        let (mut placed, alone): (Vec<usize>, _) = (0..self.all.len()).partition(|&at| self.all[at].has_address());
        for number in alone {
            if !self.all[number].is_unknown() {
                self.add_region(&[number], Usage::default());
            }
        }
        placed.sort_by_key(|&number| (self.all[number].extent.start, Reverse(self.all[number].extent.size)));
        let mut first = 0;
        let mut end = 0;
        for (position, &number) in placed.iter().enumerate() {
            if position > 0 && self.all[number].extent.start >= end {
                self.add_region(&placed[first..position], looked_up);
                first = position;
            }
            if self.all[number].end() > end {
                self.by_address.push(number);
                end = self.all[number].end();
            }
        }
        self.add_region(&placed[first..], looked_up);
    }

    /// Gives a region to objects that overlap, if the kernel writes any. They ascend.
    fn add_region(&mut self, members: &[usize], mut usage: Usage) {
        let Some(start) = members.first().map(|&first| self.all[first].extent.start) else { return };
        let mut size = 0;
        let mut offsets = 0;
        for object in members.iter().map(|&member| &self.all[member]) {
            usage = usage.union(object.usage);
            size = size.max(object.end() - start);
            offsets |= object.extent.start - start;
        }
        let Some(granule) = usage.granule.filter(|_| usage.is_written) else { return };
        usage.granule = Some(1 << (offsets | u64::from(granule)).trailing_zeros());
        for &member in members {
            self.all[member].region = Some((self.regions.len(), self.all[member].extent.start - start));
        }
        self.regions.push(Region { size, usage, is_local: self.all[members[0]].description.storage == Storage::Local });
    }

    /// A shadow for each region in local memory, or for each of the others.
    pub fn cells(&self, is_local: bool) -> Vec<Option<Cells>> {
        let cells =
            |region: &Region| Cells::new(region.size, region.usage.granule.unwrap_or(1), region.usage.is_shared);
        self.regions.iter().map(|region| (region.is_local == is_local).then(|| cells(region))).collect()
    }

    #[inline(always)]
    pub fn get(&self, number: u64) -> Option<&Object> {
        self.all.get(number as usize)
    }

    /// The last object that starts at or before an address.
    fn before(&self, address: u64) -> Option<&Object> {
        let count = self.by_address.partition_point(|&number| self.all[number].extent.start <= address);
        Some(&self.all[self.by_address[count.checked_sub(1)?]])
    }

    /// What a pointer points into. It may rest just past the end.
    pub fn look_up(&self, address: u64) -> &Extent {
        match self.before(address).filter(|object| address <= object.end()) {
            Some(object) => &object.extent,
            None if address < NULL_PAGE => &self.null,
            None => &self.unknown,
        }
    }

    /// The other object that a stray access would have touched.
    pub fn neighbour(&self, object: &Object, offset: u64) -> Option<&Object> {
        let address = object.has_address().then(|| object.extent.start.wrapping_add(offset))?;
        let holds = |other: &&Object| other.has_address() && (other.extent.start..other.end()).contains(&address);
        self.all.iter().filter(|other| !std::ptr::eq(*other, object)).find(holds)
    }
}
