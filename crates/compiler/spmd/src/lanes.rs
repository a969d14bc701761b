//! How a logical vector is cut into registers.

/// A logical vector has `2^(vector_bits + part_bits)` lanes. The low bits of a lane's index give its place in a
/// machine vector, and the high bits name the part, which is one machine vector.
///
/// A set of index bits is a bit mask. With 2 vector bits and 1 part bit, lane `0b101` is lane 1 of part 1, and a value
/// that depends on the index bits `0b100` alone is the same throughout each part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lanes {
    pub vector_bits: u32,
    pub part_bits: u32,
    pub inner: Inner,
    /// The number of high index bits that tell sub-groups apart, where one machine vector holds several.
    pub sub_group_bits: u32,
}

/// What the lanes of one work-item stand for. They are neighbours, so the lowest bits of the index tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Inner {
    /// It has one lane.
    None,
    /// The components of its vectors, which have this many bits of the index. These lanes are active together.
    Components(u32),
    /// The iterations of its loops. It has all the lanes.
    Iterations,
}

impl Lanes {
    /// The most bits in a lane's index.
    pub const MAX_BITS: u32 = 8;
    pub const ONE: Self = Self::new(0, 0);

    /// With a work-item in each.
    pub const fn new(vector_bits: u32, part_bits: u32) -> Self {
        Self { vector_bits, part_bits, inner: Inner::None, sub_group_bits: 0 }
    }

    /// The number of index bits that tell the lanes of one work-item apart.
    pub const fn inner_bits(self) -> u32 {
        match self.inner {
            Inner::Iterations => self.bits(),
            _ => self.component_bits(),
        }
    }

    pub const fn component_bits(self) -> u32 {
        if let Inner::Components(bits) = self.inner { bits } else { 0 }
    }

    /// The set of those index bits.
    pub const fn components(self) -> u32 {
        (1 << self.component_bits()) - 1
    }

    /// The work-items in all the lanes.
    pub const fn items(self) -> u32 {
        self.width() >> self.inner_bits()
    }

    /// The work-items of a sub-group, in a kernel that uses them.
    pub const fn sub_group_size(self) -> u32 {
        self.items() >> self.sub_group_bits
    }

    /// The set of the index bits that vary inside a sub-group.
    pub const fn within_sub_group(self) -> u32 {
        self.all() >> self.sub_group_bits
    }

    pub const fn bits(self) -> u32 {
        self.vector_bits + self.part_bits
    }

    /// Lanes in a machine vector.
    pub const fn vector(self) -> u32 {
        1 << self.vector_bits
    }

    pub const fn parts(self) -> u32 {
        1 << self.part_bits
    }

    pub const fn width(self) -> u32 {
        1 << self.bits()
    }

    /// The set of all index bits.
    pub const fn all(self) -> u32 {
        self.width() - 1
    }

    /// The set of the index bits that vary inside a machine vector.
    pub const fn within_part(self) -> u32 {
        self.vector() - 1
    }

    /// The parts that stand for all the others, for a value that depends on these index bits alone.
    pub fn distinct_parts(self, bits: u32) -> impl Iterator<Item = u32> + Clone + use<> {
        (0..self.parts()).filter(move |part| part & !(bits >> self.vector_bits) == 0)
    }

    /// The parts that `part` stands for.
    pub fn parts_like(self, part: u32, bits: u32) -> impl Iterator<Item = u32> + Clone + use<> {
        (0..self.parts()).filter(move |other| (other ^ part) & (bits >> self.vector_bits) == 0)
    }

    /// The position, among the [`Self::distinct_parts`], of the one that stands for `part`.
    pub fn rank(self, part: u32, bits: u32) -> usize {
        let kept = (0..self.part_bits).filter(|bit| bits >> self.vector_bits >> bit & 1 == 1);
        kept.enumerate().map(|(at, bit)| (part as usize >> bit & 1) << at).sum()
    }
}
