//! Divides the workers into clusters, and a job's threads among them.
//!
//! Threads that write one cache line take turns at it. So a worker writes only the lines of its own cluster, and only
//! the owner of a job goes through all the clusters. No cluster spans two of the machine's nodes.

use std::ops::Range;

use smallvec::SmallVec;
use weft_os::numa::Node;

/// A cluster has about the root of all threads, which balances the turns at its lines against the owner's round.
const SMALLEST_LIMIT: usize = 8;
pub const MAX_CLUSTER_SIZE: usize = 16;

pub struct Topology {
    nodes: Vec<Node>,
    /// Those of a node are neighbours.
    clusters: Vec<Cluster>,
    /// The cluster of each core, by the system's number.
    homes: Vec<usize>,
}

struct Cluster {
    size: usize,
    node: usize,
    /// All the clusters of that node.
    siblings: Range<usize>,
}

/// The part of a job that goes to one cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub cluster: usize,
    pub node: usize,
    /// The numbers of its threads among the job's.
    pub threads: Range<usize>,
}

pub type Sections = SmallVec<[Section; 1]>;

/// The sizes of so many parts of a total, which differ by one at most.
fn split(total: usize, parts: usize) -> impl Iterator<Item = usize> {
    (0..parts).map(move |part| total / parts + usize::from(part < total % parts))
}

impl Topology {
    /// The nodes count only where there is a thread for each core. Otherwise the system knows better which are free.
    pub fn new(threads: usize, mut nodes: Vec<Node>) -> Self {
        let cores: Vec<usize> = nodes.iter().flat_map(|node| node.cores.clone()).collect();
        let is_spread = cores.len() == threads && nodes.len() > 1;
        if !is_spread {
            nodes.clear();
        }
        let node_sizes = if is_spread { nodes.iter().map(|node| node.cores.len()).collect() } else { vec![threads] };
        let limit = threads.isqrt().clamp(SMALLEST_LIMIT, MAX_CLUSTER_SIZE);
        let mut clusters = Vec::new();
        for (node, size) in node_sizes.into_iter().enumerate() {
            let siblings = clusters.len()..clusters.len() + size.div_ceil(limit);
            clusters.extend(split(size, siblings.len()).map(|size| Cluster { size, node, siblings: siblings.clone() }));
        }
        let of_threads = clusters.iter().enumerate().flat_map(|(index, cluster)| [index].repeat(cluster.size));
        let mut homes = vec![0; cores.iter().max().map_or(0, |last| last + 1)];
        cores.into_iter().zip(of_threads.cycle()).for_each(|(core, cluster)| homes[core] = cluster);
        Self { nodes, clusters, homes }
    }

    /// Those over which threads and memory are spread, in the order of a job's cells. Empty where nothing is.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn cluster_sizes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.clusters.iter().map(|cluster| cluster.size)
    }

    /// The node that a cluster's workers keep to.
    pub fn node_of(&self, cluster: usize) -> Option<&Node> {
        self.nodes.get(self.clusters[cluster].node)
    }

    /// The cluster in which a thread on this core takes a worker's place.
    pub fn cluster_of(&self, core: usize) -> usize {
        self.homes.get(core).copied().unwrap_or_default()
    }

    /// All the clusters: this one, then the rest of its node, then the others.
    pub fn nearest_first(&self, home: usize) -> impl Iterator<Item = usize> + Clone {
        let Range { start, end } = self.clusters[home].siblings;
        (home..end).chain(start..home).chain(end..self.clusters.len()).chain(0..start)
    }

    /// Spreads a job's threads evenly over the nearest clusters that have `reach` workers together. So a short job stays
    /// close to its owner, and a long one with few threads has the caches and the memory of the whole machine.
    pub fn divide(&self, home: usize, threads: usize, reach: usize) -> Sections {
        let reached = self.nearest_first(home).scan(0, |workers, cluster| {
            let before = *workers;
            *workers += self.clusters[cluster].size;
            (before < reach).then_some((cluster, before..*workers))
        });
        let total = reached.clone().last().map_or(1, |(_, workers)| workers.end);
        // Rounding up leaves the owner a place at home.
        let scale = |workers: usize| (workers * threads).div_ceil(total);
        let section = |(cluster, workers): (usize, Range<usize>)| {
            let threads = scale(workers.start)..scale(workers.end);
            (!threads.is_empty()).then(|| Section { cluster, node: self.clusters[cluster].node, threads })
        };
        let mut sections: Sections = reached.filter_map(section).collect();
        // Whoever owns the job, each cluster gets the same cells.
        sections.sort_unstable_by_key(|section| section.cluster);
        let mut next = 0;
        for section in &mut sections {
            section.threads = next..next + section.threads.len();
            next = section.threads.end;
        }
        sections
    }

    /// The bytes of a buffer that each node's threads meet, in a job for all whose cells go through it in order.
    pub fn spread(&self, size: usize, granule: usize) -> impl Iterator<Item = (&Node, Range<usize>)> {
        let threads: usize = self.cluster_sizes().sum();
        let granules = size.div_ceil(granule);
        let border = move |before: usize| ((granules * before + threads / 2) / threads * granule).min(size);
        self.nodes.iter().scan(0, move |before, node| {
            let start = border(*before);
            *before += node.cores.len();
            Some((node, start..border(*before)))
        })
    }
}
