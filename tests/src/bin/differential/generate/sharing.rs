//! Memory that work-items share. Each statement gets words of its own, so no two kinds of operation meet on one.

use super::Generator;
use crate::{
    capabilities::Capability,
    memory::{COUNTERS, GROUP_WORDS},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Local,
    Global,
}

impl Space {
    pub fn name(self) -> &'static str {
        if self == Self::Local { "local" } else { "global" }
    }

    pub fn fence(self) -> &'static str {
        if self == Self::Local { "CLK_LOCAL_MEM_FENCE" } else { "CLK_GLOBAL_MEM_FENCE" }
    }

    pub fn barrier(self) -> String {
        format!("barrier({});", self.fence())
    }
}

/// An array with a `uint` for each work-item of the group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tile {
    pub name: &'static str,
    pub space: Space,
}

const TILES: [Tile; 4] = [
    Tile { name: "tile0", space: Space::Local },
    Tile { name: "tile1", space: Space::Local },
    Tile { name: "tile2", space: Space::Local },
    Tile { name: "tile3", space: Space::Global },
];

/// A shared `uint`.
#[derive(Clone)]
pub struct Word {
    /// As it may be assigned to.
    pub place: String,
    pub space: Space,
    /// Only one group touches it.
    pub is_groups_own: bool,
}

impl Word {
    /// Its address, as a pointer to a volatile value of this type.
    pub fn address(&self, of: &str) -> String {
        format!("(volatile {} {of} *)&{}", self.space.name(), self.place)
    }

    pub fn scope(&self) -> &'static str {
        if self.is_groups_own { "memory_scope_work_group" } else { "memory_scope_device" }
    }
}

/// Gives a group's words their first values, whatever ran before.
pub fn reset(words: &[(&Word, &str)]) -> String {
    let barrier = words[0].0.space.barrier();
    let stores: Vec<_> = words.iter().map(|(word, value)| format!("{} = {value}", word.place)).collect();
    format!("{barrier}\nif (lid == 0) {};\n{barrier}\n", stores.join(", "))
}

impl Generator<'_> {
    pub fn free_tile(&mut self) -> Option<Tile> {
        let free: Vec<_> = TILES.into_iter().filter(|tile| !self.scope.busy_tiles.contains(tile)).collect();
        (!free.is_empty()).then(|| self.pick(&free))
    }

    /// Writes code during which the tile keeps its contents, and so may be read.
    pub fn reading(&mut self, tile: Tile, write: impl FnOnce(&mut Self) -> String) -> String {
        self.scope.readable_tiles.push(tile);
        let text = self.holding(tile, write);
        self.scope.readable_tiles.pop();
        text
    }

    /// Writes code that leaves the tile alone.
    pub fn holding(&mut self, tile: Tile, write: impl FnOnce(&mut Self) -> String) -> String {
        self.scope.busy_tiles.push(tile);
        let text = write(self);
        self.scope.busy_tiles.pop();
        text
    }

    /// The index of the first of so many new elements of `counters`, which start as 0.
    pub fn reserve_counters(&mut self, count: usize) -> usize {
        self.counters += count;
        assert!(self.counters <= COUNTERS, "a kernel has too many statements");
        self.counters - count
    }

    /// A new word for the whole launch.
    pub fn counter(&mut self) -> Word {
        Word { place: format!("counters[{}]", self.reserve_counters(1)), space: Space::Global, is_groups_own: false }
    }

    /// New words for each group, all in one space.
    pub fn group_words<const N: usize>(&mut self) -> [Word; N] {
        let space = if self.group_words + N <= GROUP_WORDS && self.chance(35) { Space::Global } else { Space::Local };
        [(); N].map(|()| {
            let place = if space == Space::Global {
                self.group_words += 1;
                format!("group_words[group * {GROUP_WORDS} + {}]", self.group_words - 1)
            } else {
                let name = self.name("word");
                self.locals.push(format!("local uint {name};"));
                name
            };
            Word { place, space, is_groups_own: true }
        })
    }

    /// A relaxed atomic read.
    pub fn atomic_load(&self, word: &Word) -> String {
        if word.is_groups_own || self.device.has(Capability::OrderedAtomics) {
            format!("atomic_load_explicit({}, memory_order_relaxed, {})", word.address("atomic_uint"), word.scope())
        } else {
            format!("atomic_or({}, 0u)", word.address("uint"))
        }
    }
}
