//! The nodes of a machine, and its processor groups.
//!
//! A thread runs within one group of at most 64 cores, and before Windows 11 all of a process's threads start in the
//! same. So a node that spans groups counts as several, to each of which workers are bound.

use std::{ops::Range, ptr::null_mut};

use windows_sys::Win32::System::{Kernel::PROCESSOR_NUMBER, SystemInformation::GROUP_AFFINITY, Threading::*};

/// A core's number is its group's times this, plus its own there.
const GROUP_SIZE: usize = usize::BITS as usize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: usize,
    pub cores: Vec<usize>,
}

/// An affinity mask that leaves out a core also keeps the process in one group.
pub(super) fn permitted() -> Vec<usize> {
    let (mut own, mut whole, mut affinity) = (0, 0, GROUP_AFFINITY::default());
    // SAFETY: they only write their answers.
    unsafe {
        GetProcessAffinityMask(GetCurrentProcess(), &mut own, &mut whole);
        if own != whole && GetThreadGroupAffinity(GetCurrentThread(), &mut affinity) != 0 {
            let first = usize::from(affinity.Group) * GROUP_SIZE;
            return (0..GROUP_SIZE).filter(|core| own >> core & 1 == 1).map(|core| first + core).collect();
        }
        let cores_of = |group| (usize::from(group) * GROUP_SIZE..).take(GetActiveProcessorCount(group) as usize);
        (0..GetActiveProcessorGroupCount()).flat_map(cores_of).collect()
    }
}

pub fn nodes() -> Vec<Node> {
    let node_of = |core: usize| {
        let number =
            PROCESSOR_NUMBER { Group: (core / GROUP_SIZE) as u16, Number: (core % GROUP_SIZE) as u8, Reserved: 0 };
        let mut id = 0;
        // SAFETY: it reads the number and writes the id.
        let is_known = unsafe { GetNumaProcessorNodeEx(&number, &mut id) } != 0;
        if is_known { id.into() } else { 0 }
    };
    sort_into_nodes(permitted(), node_of)
}

fn sort_into_nodes(mut cores: Vec<usize>, node_of: impl Fn(usize) -> usize) -> Vec<Node> {
    let place = |&core: &usize| (node_of(core), core / GROUP_SIZE);
    cores.sort_by_cached_key(place);
    let nodes = cores.chunk_by(|first, second| place(first) == place(second));
    nodes.map(|cores| Node { id: node_of(cores[0]), cores: cores.into() }).collect()
}

pub fn current_core() -> usize {
    let mut number = PROCESSOR_NUMBER::default();
    // SAFETY: it only writes the number.
    unsafe { GetCurrentProcessorNumberEx(&mut number) };
    usize::from(number.Group) * GROUP_SIZE + usize::from(number.Number)
}

impl Node {
    pub fn bind_this_thread(&self) {
        let Some(first) = self.cores.first() else { return };
        let mask = self.cores.iter().fold(0, |mask, core| mask | 1 << (core % GROUP_SIZE));
        let affinity = GROUP_AFFINITY { Mask: mask, Group: (first / GROUP_SIZE) as u16, ..GROUP_AFFINITY::default() };
        // SAFETY: it only reads the affinity.
        unsafe { SetThreadGroupAffinity(GetCurrentThread(), &affinity, null_mut()) };
    }

    /// Only a whole allocation can prefer a node here, so a page lies with the thread that first touches it.
    pub fn prefer_for(&self, _pages: Range<usize>) {}
}

pub fn has_memory_policy() -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_node_spans_two_groups() {
        let nodes = sort_into_nodes(vec![0, 1, 2, 64, 65, 128], |core| usize::from(core == 1 || core == 128));
        let found: Vec<_> = nodes.iter().map(|node| (node.id, &*node.cores)).collect();
        assert_eq!(found, [(0, &[0, 2][..]), (0, &[64, 65]), (1, &[1]), (1, &[128])]);
    }
}
