//! Follows one work-group through its barriers and collectives.
//!
//! The group has a clock, which each of those advances, and an access is stamped with it. A *floor* is the clock after
//! the last barrier: whatever has a lower stamp happened before all that the group, or the sub-group, does now.

use weft_abi::check::{GLOBAL_FENCE, LOCAL_FENCE, Operation, Site};

const RUNNING: u32 = u32::MAX;

/// The floors for global and for local memory.
#[derive(Clone, Copy, Default)]
pub struct Floors([u64; 2]);

impl Floors {
    #[inline(always)]
    pub fn of(self, is_local: bool) -> u64 {
        self.0[usize::from(is_local)]
    }
}

/// The group or a sub-group, as those who meet.
#[derive(Clone, Default)]
pub struct Party {
    pub floors: Floors,
    /// The clock after its last barrier, whatever that one's flags.
    pub last_barrier: u64,
    arrived: usize,
}

/// A meeting that only some of a party have come to. The work-items are local linear ids.
pub struct Divergence {
    pub site: u32,
    pub item: usize,
    pub missing: usize,
    pub arrived: usize,
    pub expected: usize,
}

#[derive(Default)]
pub struct Group {
    /// Its linear id.
    pub number: u64,
    pub clock: u64,
    pub whole: Party,
    pub sub_groups: Vec<Party>,
    pub sub_group_bits: u32,
    /// For each work-item, the site at which it waits for the others, or [`RUNNING`].
    waiting: Vec<u32>,
    /// How many do.
    waiting_count: usize,
    /// Its work-items have been let through a meeting without each other. Nothing that follows from that is reported.
    pub has_diverged: bool,
}

fn is_of_sub_group(site: &Site) -> bool {
    matches!(site.operation, Operation::SubGroupBarrier | Operation::SubGroupCollective)
}

impl Group {
    pub fn begin(&mut self, number: u64, items: usize, sub_group_size: u32) {
        self.number = number;
        self.clock = 0;
        self.whole = Party::default();
        self.sub_groups.clear();
        self.sub_groups.resize(items.div_ceil(sub_group_size as usize), Party::default());
        self.sub_group_bits = sub_group_size.ilog2();
        self.waiting.clear();
        self.waiting.resize(items, RUNNING);
        self.waiting_count = 0;
        self.has_diverged = false;
    }

    pub fn items(&self) -> usize {
        self.waiting.len()
    }

    fn members(&self, site: &Site, item: usize) -> std::ops::Range<usize> {
        if !is_of_sub_group(site) {
            return 0..self.items();
        }
        let first = item >> self.sub_group_bits << self.sub_group_bits;
        first..self.items().min(first + (1 << self.sub_group_bits))
    }

    /// Notes that some work-items, of one sub-group if that is who meets, have reached a site. Returns whether they
    /// were the last.
    pub fn arrive(
        &mut self,
        sites: &[Site],
        site: u32,
        flags: u64,
        items: impl Iterator<Item = usize>,
    ) -> Result<bool, Divergence> {
        let mut count = 0;
        let mut last = 0;
        for item in items {
            let waiting = &mut self.waiting[item];
            if *waiting != RUNNING {
                return Err(self.diverge(sites, item));
            }
            *waiting = site;
            count += 1;
            last = item;
        }
        let description = &sites[site as usize];
        let members = self.members(description, last);
        let sub_group = &mut self.sub_groups[last >> self.sub_group_bits];
        let party = if is_of_sub_group(description) { sub_group } else { &mut self.whole };
        party.arrived += count;
        self.waiting_count += count;
        if party.arrived < members.len() {
            return Ok(false);
        }
        party.arrived = 0;
        if description.operation != Operation::SubGroupCollective {
            self.clock += 1;
            party.last_barrier = self.clock;
            for (floor, flag) in party.floors.0.iter_mut().zip([GLOBAL_FENCE, LOCAL_FENCE]) {
                *floor = if flags & flag == 0 { *floor } else { self.clock };
            }
        }
        if self.waiting[members.clone()].iter().fold(0, |differences, &other| differences | other ^ site) != 0 {
            return Err(self.diverge(sites, last));
        }
        self.waiting_count -= members.len();
        self.waiting[members].fill(RUNNING);
        Ok(true)
    }

    /// Finds out whether one of these work-items, which are running or have ended, should still be waiting.
    #[inline]
    pub fn check_running(&mut self, sites: &[Site], mut items: impl Iterator<Item = usize>) -> Result<(), Divergence> {
        if self.waiting_count == 0 {
            return Ok(());
        }
        let early = items.find(|&item| self.waiting[item] != RUNNING);
        early.map_or(Ok(()), |item| Err(self.diverge(sites, item)))
    }

    /// Of the sites at which the party of a work-item waits, the first in the text is the one that some have passed over.
    #[cold]
    fn diverge(&mut self, sites: &[Site], item: usize) -> Divergence {
        self.has_diverged = true;
        let own = self.waiting[item];
        let waiting = self.members(&sites[own as usize], item).map(|member| (self.waiting[member], member));
        let (site, item) = waiting.min().unwrap_or((own, item));
        let members = self.members(&sites[site as usize], item);
        let has_arrived = |member: &usize| self.waiting[*member] == site;
        Divergence {
            site,
            item,
            missing: members.clone().find(|member| !has_arrived(member)).unwrap_or(item),
            arrived: members.clone().filter(has_arrived).count(),
            expected: members.len(),
        }
    }
}
