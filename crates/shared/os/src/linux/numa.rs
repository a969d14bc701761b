//! The nodes of a machine whose memory is nearer to some cores than to others.

use std::{ffi::c_ulong, fs, ops::Range, ptr::null_mut};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use super::thread::AFFINITY;

const NODES: &str = "/sys/devices/system/node";
/// From set_mempolicy(2).
const MPOL_DEFAULT: i32 = 0;
const MPOL_PREFERRED: c_ulong = 1;

/// Cores that are equally near to some memory, by the system's numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: usize,
    pub cores: Vec<usize>,
}

/// The nodes of the cores that [`permitted_cores`](super::thread::permitted_cores) first counted. There is at least one.
pub fn nodes() -> Vec<Node> {
    let mask = AFFINITY.get().copied().or_else(|| sched_getaffinity(None).ok()).unwrap_or_default();
    let permitted: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect();
    let listed = |file: &str| parse_list(&fs::read_to_string(format!("{NODES}/{file}")).unwrap_or_default());
    let node = |id| {
        let mut cores = listed(&format!("node{id}/cpulist"));
        cores.retain(|core| permitted.binary_search(core).is_ok());
        (!cores.is_empty()).then_some(Node { id, cores })
    };
    let nodes: Vec<Node> = listed("has_cpu").into_iter().filter_map(node).collect();
    if nodes.is_empty() { vec![Node { id: 0, cores: permitted }] } else { nodes }
}

/// The numbers in a list such as `0-3,8`.
fn parse_list(text: &str) -> Vec<usize> {
    let run = |run: &str| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    text.trim().split(',').filter_map(run).flatten().collect()
}

/// The core that this thread is on. It may be on another by the time that this returns.
pub fn current_core() -> usize {
    sched_getcpu()
}

impl Node {
    /// Keeps this thread on the node's cores. A refusal only costs speed.
    pub fn bind_this_thread(&self) {
        let mut mask = CpuSet::new();
        self.cores.iter().for_each(|&core| mask.set(core));
        _ = sched_setaffinity(None, &mask);
    }

    /// Has the untouched pages at these addresses come from this node, while it has any. A refusal only costs speed.
    pub fn prefer_for(&self, pages: Range<usize>) {
        let word_bits = c_ulong::BITS as usize;
        let mut mask: Vec<c_ulong> = vec![0; self.id / word_bits + 1];
        mask[self.id / word_bits] = 1 << (self.id % word_bits);
        // Linux reads one bit fewer than it is told.
        let bits = mask.len() * word_bits + 1;
        // SAFETY: it reads only the mask, and changes no page's contents.
        unsafe {
            libc::syscall(libc::SYS_mbind, pages.start, pages.len(), MPOL_PREFERRED, mask.as_ptr(), bits, 0usize)
        };
    }
}

/// Whether this thread has been told where its memory is to lie, as by `numactl`.
pub fn has_memory_policy() -> bool {
    let mut mode = MPOL_DEFAULT;
    // SAFETY: it writes only the mode.
    unsafe { libc::syscall(libc::SYS_get_mempolicy, &raw mut mode, null_mut::<c_ulong>(), 0usize, 0usize, 0usize) };
    mode != MPOL_DEFAULT
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{Mapping, page_size};

    #[test]
    fn a_list_has_runs_and_single_numbers() {
        assert_eq!(parse_list("0-2,8,64-65\n"), [0, 1, 2, 8, 64, 65]);
        assert_eq!(parse_list("\n"), []);
    }

    #[test]
    fn pages_that_prefer_a_node_say_so() {
        let pages = Mapping::new(3 * page_size()).unwrap();
        let middle = pages.start() as usize + page_size();
        let node = nodes().remove(0);
        node.prefer_for(middle..middle + page_size());
        // SAFETY: without a mode or a mask it writes nothing.
        if unsafe { libc::syscall(libc::SYS_get_mempolicy, 0usize, 0usize, 0usize, 0usize, 0usize) } != 0 {
            return eprintln!("skipped: this system has no memory policies, or forbids them");
        }
        let maps = fs::read_to_string("/proc/self/numa_maps").unwrap();
        assert!(maps.contains(&format!("{middle:x} prefer:{}", node.id)), "{maps}");
    }
}
