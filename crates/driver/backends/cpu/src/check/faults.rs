//! Turns what a kernel has told, in numbers, into findings.

use weft_abi::check::{NULL_OBJECT, Operation, Purpose, Storage};
use weft_abi::image::Descriptor;
use weft_device::finding::{self, Action, Fault, Finding, Target, WorkItem};

use super::Checker;
use super::copies::CopyFault;
use super::group::Divergence;
use super::lanes::{ID, Lanes};
use super::log::{Key, Tally};
use super::races::Race;

/// Why an access is bad, in the order in which that is asked.
#[derive(Clone, Copy)]
enum Badness {
    Outside,
    Misaligned,
    ReadOnly,
    WriteOnly,
}

/// The ids that a linear one stands for.
fn split(linear: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [linear % width, linear / width % height, linear / width / height]
}

pub fn linear([x, y, z]: [u64; 3], [width, height, _]: [u64; 3]) -> u64 {
    z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x)
}

impl Checker<'_> {
    /// From a global linear id that includes the offset.
    pub fn item_at(&self, id: u64) -> WorkItem {
        let grid = &self.grid;
        let ids = split(id.wrapping_sub(linear(grid.offset, grid.global)), grid.global);
        let size = grid.group.map(u64::from);
        self.work_item(
            std::array::from_fn(|axis| ids[axis] / size[axis]),
            std::array::from_fn(|axis| ids[axis] % size[axis]),
        )
    }

    /// The size of a group, which is smaller at a non-uniform edge.
    pub fn size_of(&self, group: [u64; 3]) -> [u64; 3] {
        let size = self.grid.group.map(u64::from);
        std::array::from_fn(|axis| self.grid.global[axis].saturating_sub(group[axis] * size[axis]).clamp(1, size[axis]))
    }

    /// From linear ids.
    fn item_in(&self, group: u64, item: usize) -> WorkItem {
        let group = split(group, self.grid.group_count());
        self.work_item(group, split(item as u64, self.size_of(group)))
    }

    fn work_item(&self, group: [u64; 3], local: [u64; 3]) -> WorkItem {
        let grid = &self.grid;
        let global =
            std::array::from_fn(|axis| grid.offset[axis] + group[axis] * u64::from(grid.group[axis]) + local[axis]);
        WorkItem { dimensions: grid.dimensions, global, local, group }
    }

    fn action(&self, site: u32, size: u64, item: WorkItem) -> Action {
        let site = &self.instrumentation.sites[site as usize];
        Action { operation: site.operation, size, frames: site.frames.clone(), item }
    }

    fn target(&self, number: u64, offset: u64) -> Option<Target> {
        let null = || finding::Object { storage: Storage::Global, argument: None, name: String::new(), size: 0 };
        let known = self.objects.get(number).filter(|object| !object.is_unknown());
        let object = known.map(|object| object.description.clone()).or_else(|| (number == NULL_OBJECT).then(null))?;
        Some(Target { object, offset: offset as i64 })
    }

    fn report(&self, tally: &mut Tally, key: Key, describe: impl FnOnce() -> (Fault, Action, Option<Target>)) {
        self.log.add(tally, &*self.watch.observer, key, || {
            let (fault, action, target) = describe();
            Finding { kernel: self.kernel.name.clone(), fault, action, target, count: 1 }
        });
    }

    /// For a site that only a faulty kernel calls.
    pub fn report_fault(&self, tally: &mut Tally, site: u32, lanes: Lanes, lane: usize) {
        let description = &self.instrumentation.sites[site as usize];
        let writes = matches!(description.operation, Operation::Write | Operation::AtomicWrite);
        let key = Key { site, other: site, kind: 0 };
        let action = |size| self.action(site, size, self.item_at(lanes.value(ID, lane)));
        match description.purpose {
            Purpose::BadAccess { alignment } => {
                let [offset, number, size] = lanes.values(lane);
                let object = self.objects.get(number);
                let badness = match object {
                    _ if number == NULL_OBJECT || object.is_some_and(|object| !object.holds(offset, size)) => {
                        Badness::Outside
                    }
                    _ if offset % u64::from(alignment) != 0 => Badness::Misaligned,
                    _ if writes => Badness::ReadOnly,
                    _ => Badness::WriteOnly,
                };
                let neighbour = || Some(self.objects.neighbour(object?, offset)?.description.clone());
                let fault = || match badness {
                    Badness::Outside => Fault::OutOfBounds { lands_in: neighbour() },
                    Badness::Misaligned => Fault::Misaligned { alignment },
                    Badness::ReadOnly => Fault::WriteToReadOnly,
                    Badness::WriteOnly => Fault::ReadOfWriteOnly,
                };
                self.report(tally, Key { kind: badness as u8, ..key }, || {
                    (fault(), action(size), self.target(number, offset))
                });
            }
            Purpose::Uninitialized { alignment } => {
                let [offset, number, size] = lanes.values(lane);
                if self.objects.get(number).is_some_and(|object| object.allows(offset, size, alignment, writes)) {
                    self.report(tally, key, || (Fault::Uninitialized, action(size), self.target(number, offset)));
                }
            }
            Purpose::OutsideArray { length } => {
                let [index] = lanes.values(lane);
                self.report(tally, key, || (Fault::OutsideArray { index: index as i64, length }, action(0), None));
            }
            Purpose::OutsideImage => {
                let [x, y, z, number] = lanes.values(lane);
                self.report(tally, key, || (self.outside_image([x, y, z], number), action(0), self.target(number, 0)));
            }
            _ => self.report(tally, key, || (Fault::DivisionByZero, action(0), None)),
        }
    }

    fn outside_image(&self, coordinates: [u64; 3], number: u64) -> Fault {
        let image = self.objects.get(number).filter(|object| object.description.storage == Storage::Image);
        // SAFETY: an image argument is the address of its descriptor, which lasts as long as the launch.
        let descriptor = image.map(|image| unsafe { (image.extent.start as *const Descriptor).read() });
        let extent = descriptor.map_or([1; 3], |descriptor| descriptor.extent.map(u64::from));
        Fault::OutsideImage { coordinates: coordinates.map(|coordinate| coordinate as i64), extent }
    }

    pub fn report_divergence(&self, tally: &mut Tally, group: u64, divergence: Divergence) {
        let Divergence { site, item, missing, arrived, expected } = divergence;
        self.report(tally, Key { site, other: site, kind: 0 }, || {
            let missing = self.item_in(group, missing);
            let fault = Fault::Divergence { arrived: arrived as u32, expected: expected as u32, missing };
            (fault, self.action(site, 0, self.item_in(group, item)), None)
        });
    }

    pub fn report_copy(&self, tally: &mut Tally, group: u64, site: u32, item: usize, fault: CopyFault) {
        let (kind, fault) = match fault {
            CopyFault::Divergence { missing, arrived, expected } => {
                return self.report_divergence(tally, group, Divergence { site, item, missing, arrived, expected });
            }
            CopyFault::Different { other } => (1, Fault::DifferentCopies { other: self.item_in(group, other) }),
            CopyFault::Unawaited => (2, Fault::UnawaitedCopy),
        };
        self.report(tally, Key { site, other: site, kind }, || {
            (fault, self.action(site, 0, self.item_in(group, item)), None)
        });
    }

    /// Either side may come first, so the report is made the same for both orders.
    pub fn report_race(&self, tally: &mut Tally, group: u64, site: u32, lanes: Lanes, race: Race) {
        let Race { lane, earlier, same_value } = race;
        // Racing increments often write the same value, which is no news beside their race.
        if same_value && tally.has(false.into(), site) {
            return;
        }
        let other = self.encoding.site(earlier);
        let key = Key { site: site.min(other), other: site.max(other), kind: same_value.into() };
        self.report(tally, key, || {
            let [offset, number, detail] = lanes.values(lane);
            let size = |site: u32| match &self.instrumentation.sites[site as usize].purpose {
                Purpose::Access(access) => access.size,
                _ => None,
            };
            let own =
                self.action(site, size(site).unwrap_or(detail), self.item_in(group, lanes.value(ID, lane) as usize));
            let their_item = self.item_in(self.encoding.group(earlier), self.encoding.item(earlier));
            let theirs = self.action(other, size(other).unwrap_or(0), their_item);
            // Accesses are lowered from the last to the first.
            let (action, other) = if site <= other { (own, theirs) } else { (theirs, own) };
            (Fault::Race { other, same_value }, action, self.target(number, offset))
        });
    }
}
