//! Follows a group's asynchronous copies. All its work-items must make the same ones, in one order, and wait for them.

use super::lanes::{ID, Lanes};

/// The work-items are local linear ids.
pub enum CopyFault {
    Divergence { missing: usize, arrived: usize, expected: usize },
    Different { other: usize },
    Unawaited,
}

/// As the first work-item to make it has it.
struct Copy {
    site: u32,
    arguments: u64,
    item: usize,
    /// One that has made another in its place.
    dissenter: Option<usize>,
}

#[derive(Default)]
pub struct Copies {
    /// Those since the last wait.
    pending: Vec<Copy>,
    /// How many of them each work-item has made.
    made: Vec<usize>,
    /// The accesses that are made now are a copy's.
    pub is_running: bool,
}

impl Copies {
    pub fn start(&mut self, site: u32, lanes: Lanes, items: usize) {
        self.is_running = true;
        self.made.resize(items, 0);
        for lane in lanes.active() {
            let item = lanes.value(ID, lane) as usize;
            let [arguments] = lanes.values(lane);
            match self.pending.get_mut(self.made[item]) {
                None => self.pending.push(Copy { site, arguments, item, dissenter: None }),
                Some(copy) if copy.site == site && copy.arguments == arguments => {}
                Some(copy) => copy.dissenter = copy.dissenter.or(Some(item)),
            }
            self.made[item] += 1;
        }
    }

    /// Forgets the copies. Returns the first that was wrong, with its site and its work-item.
    pub fn end(&mut self, are_awaited: bool) -> Option<(u32, usize, CopyFault)> {
        let fault = |(index, copy): (usize, &Copy)| {
            let has_made = |count: &usize| *count > index;
            let fault = match (self.made.iter().position(|count| !has_made(count)), copy.dissenter) {
                (Some(missing), _) => {
                    let arrived = self.made.iter().filter(|count| has_made(count)).count();
                    CopyFault::Divergence { missing, arrived, expected: self.made.len() }
                }
                (None, Some(other)) => CopyFault::Different { other },
                (None, None) if are_awaited => return None,
                (None, None) => CopyFault::Unawaited,
            };
            Some((copy.site, copy.item, fault))
        };
        let first = self.pending.iter().enumerate().find_map(fault);
        self.pending.clear();
        self.made.clear();
        self.is_running = false;
        first
    }
}
