//! Finds interleaved groups of accesses, and chooses how a vector of them reaches memory.
//!
//! ```text
//! x = in[3 * id]; y = in[3 * id + 1]; z = in[3 * id + 2]    =>    one group, with offsets 0, 1 and 2
//!                                                                 for 4 lanes, three pieces of 4 elements
//! ```

use weft_ir::{Function, Inst, Op, Slot, Space, Type, Value};
use weft_optimizations::Optimization;

use super::{mask::SINK_SIZE, piece_mask::owners};
use crate::{Machine, analysis::Shape, lanes::Lanes, prepare::address::split_constant, rewrite::accessed};

/// Loads, or stores, at constant distances from one address.
#[derive(Clone, Debug)]
pub struct AccessGroup {
    pub members: Vec<Inst>,
    pub base: Value,
    /// The bytes from the base to the lowest member.
    pub first: i64,
    /// Each member's distance from the lowest, in elements.
    pub offsets: Vec<i64>,
    pub element: Type,
    /// The alignment of the lowest member.
    pub align: u32,
    pub volatile: bool,
    pub stores: bool,
    /// What is stored at each offset: a value, and the bits to add to the index of the part that it is taken from.
    pub stored: Vec<(Value, u32)>,
}

/// How many instructions ahead an access looks for its neighbours.
const WINDOW: usize = 600;

/// Members are less than this many bytes from the first, so that all of an inactive lane's fit the sink.
const NEAR: u64 = SINK_SIZE / 4 + 64;

/// The bytes within which most of x86's shuffles stay.
const SEGMENT: u32 = 16;

// Estimates, in simple operations such as a load or a shuffle.
/// To put in a byte or a short.
const NARROW_INSERTION: u32 = 2;
const SHUFFLE_ACROSS_SEGMENTS: u32 = 3;
const SCATTER_PER_LANE: u32 = 3;
const SCATTER_SETUP: u32 = 2;
const GATHER_SETUP: u32 = 4;
/// To gather the words that hold bytes or shorts, and take those out.
const GATHER_UNPACKING: u32 = 6;
/// To compute a vector of addresses, beside taking out each one.
const ADDRESS_SETUP: u32 = 2;
/// To give inactive lanes the sink's address.
const MASKING: u32 = 2;
/// To make a piece's mask from the lanes', for each work-item that shares an element.
const MASK_SHUFFLE: u32 = 2;
/// What a masked store adds where masks have no registers of their own.
const SLOW_MASKED_STORE: u32 = 6;

/// A load or a store, at `bytes` past `base`.
struct Member {
    inst: Inst,
    base: Value,
    bytes: i64,
    ty: Type,
    access: weft_ir::Access,
    stores: bool,
}

impl Member {
    fn of(function: &Function, inst: Inst) -> Option<Self> {
        let data = &function.insts[inst];
        let (ty, access) = accessed(function, data)?;
        let (base, bytes) = split_constant(function, data.args[0]);
        Some(Self { inst, base, bytes, ty, access, stores: matches!(data.op, Op::Store(_)) })
    }

    /// Whether the other moves a like element the same way, at a whole number of elements nearby.
    fn is_neighbour(&self, other: &Self) -> bool {
        let are_numbers = self.ty.space().is_none() && other.ty.space().is_none();
        let is_alike = self.ty == other.ty || are_numbers && self.ty.size() == other.ty.size();
        let is_near =
            self.bytes.abs_diff(other.bytes) < NEAR && (other.bytes - self.bytes) % i64::from(self.ty.size()) == 0;
        self.stores == other.stores && self.base == other.base && is_alike && is_near
    }
}

impl AccessGroup {
    /// The first of `insts`, which is a load or a store, with those of the rest that can move up to it, or, for
    /// stores, that it can move down to.
    pub fn starting(function: &Function, insts: &[Inst]) -> Option<Self> {
        let mut members = vec![Member::of(function, insts[0])?];
        for &inst in insts[1..].iter().take(WINDOW).filter(|&&inst| !function.insts[inst].op.is_pure()) {
            let leader = &members[0];
            let Some(other) = Member::of(function, inst) else { break };
            if leader.access.volatile || other.access.volatile {
                break;
            }
            if leader.is_neighbour(&other) && members.iter().all(|member| member.bytes != other.bytes) {
                members.push(other);
            } else if (leader.stores || other.stores) && may_alias(function, leader.base, other.base) {
                break;
            }
        }
        let leader = &members[0];
        let lowest = members.iter().min_by_key(|member| member.bytes)?;
        let size = i64::from(leader.ty.size());
        let stored_values = members.iter().filter_map(|member| function.insts[member.inst].args.get(1));
        Some(Self {
            members: members.iter().map(|member| member.inst).collect(),
            base: leader.base,
            first: lowest.bytes,
            offsets: members.iter().map(|member| (member.bytes - lowest.bytes) / size).collect(),
            element: leader.ty,
            align: lowest.access.align,
            volatile: leader.access.volatile,
            stores: leader.stores,
            stored: stored_values.map(|&value| (value, 0)).collect(),
        })
    }

    pub fn size(&self) -> i64 {
        self.element.size().into()
    }

    /// Whether its elements can be lanes of a vector in memory.
    pub fn is_vectorizable(&self) -> bool {
        matches!(self.element.lane_bits(), 8 | 16 | 32 | 64)
    }

    pub fn is_contiguous(&self, shape: Shape, lanes: Lanes) -> bool {
        let follows = |bit: u32| shape.displacement(1 << bit) == self.size() << bit;
        shape.is_affine(lanes) && (0..lanes.vector_bits).all(follows)
    }

    /// Whether two members store to one place through different lanes of a work-item, so that their order matters.
    pub fn overwrites_itself(&self, shape: Shape, lanes: Lanes) -> bool {
        let is_misplaced = |&offset: &i64| offset & i64::from(lanes.components()) != 0;
        self.stores && shape.varies() & lanes.components() != 0 && self.offsets.iter().any(is_misplaced)
    }

    pub fn can_mask(&self, machine: &Machine) -> bool {
        machine.masked_access_bits.is_some_and(|bits| bits <= self.element.lane_bits())
    }
}

pub fn may_alias(function: &Function, a: Value, b: Value) -> bool {
    let spaces = [a, b].map(|pointer| function.type_of(pointer).space());
    let spaces_overlap = spaces[0] == spaces[1] || spaces.contains(&Some(Space::Generic));
    let objects = underlying_object(function, a).zip(underlying_object(function, b));
    spaces_overlap && objects.is_none_or(|(a, b)| a == b)
}

/// Memory that nothing else of these kinds overlaps.
#[derive(PartialEq)]
enum Object {
    Variable(Slot),
    RestrictParameter(u32),
}

/// What a pointer is an offset from.
fn underlying_object(function: &Function, mut pointer: Value) -> Option<Object> {
    while let Some(inst) = function.defining_inst(pointer) {
        match inst.op {
            Op::Offset { .. } => pointer = inst.args[0],
            Op::Slot(slot) => return Some(Object::Variable(slot)),
            _ => return None,
        }
    }
    let position = function.no_alias.iter().find(|&&at| function.params()[at as usize] == pointer)?;
    Some(Object::RestrictParameter(*position))
}

/// Short vector accesses that cover what the lanes need. The lanes form runs, within which their distances are known.
#[derive(Clone, Debug)]
pub struct Pieces {
    /// A run has `2^run_bits` lanes.
    pub run_bits: u32,
    /// Elements in a piece.
    pub length: u32,
    /// Where each of a run's pieces starts, in elements from its first lane's address.
    pub starts: Vec<i64>,
    /// There is one run, and each piece has a mask that follows from the lanes'.
    pub are_masked: bool,
    /// A register is taken as so many short ones side by side, each with its own runs, since shuffles that stay
    /// within those are cheaper.
    pub segments: u32,
}

#[derive(Clone, Debug)]
pub enum Method {
    Pieces(Pieces),
    /// A gather or a scatter for each member.
    Indexed,
}

/// The cheapest method, and a rough count of its operations. Under a mask, a run is a single work-item,
/// or else its pieces are masked.
pub fn choose(group: &AccessGroup, shape: Shape, lanes: Lanes, machine: &Machine, masked: bool) -> (Method, u32) {
    let is_known = |&bit: &u32| shape.unknown >> bit & 1 == 0 && shape.displacement(1 << bit) % group.size() == 0;
    let usable_bits = if masked { lanes.component_bits() } else { lanes.vector_bits };
    let most_run_bits = (0..usable_bits).take_while(is_known).count() as u32;
    let most_length_bits = if Optimization::TransposeAccesses.is_enabled() { lanes.vector_bits } else { 0 };
    let can_mask_gaps = group.can_mask(machine) && machine.mask_registers;
    let mut options = Vec::new();
    let segments = if has_segments(machine) { (lanes.vector() * group.size() as u32 / SEGMENT).max(1) } else { 1 };
    let segment_bits = lanes.vector_bits - segments.ilog2();
    for run_bits in [most_run_bits, most_run_bits.min(segment_bits), 0] {
        let needed = needed_elements(group, shape, run_bits);
        let mut addressing = if masked { MASKING } else { 0 };
        if masked || !shape.is_affine(lanes) {
            addressing += ADDRESS_SETUP + (lanes.vector() >> run_bits);
        }
        for length in (0..=most_length_bits).rev().map(|bits| 1u32 << bits) {
            let Some(starts) = cover(group, &needed, length, run_bits == 0) else { continue };
            let mut covered = starts.iter().flat_map(|&start| start..start + i64::from(length));
            let stores_gaps = group.stores && covered.any(|element| !needed.contains(&element));
            if stores_gaps && !can_mask_gaps {
                continue;
            }
            let fits_segment = run_bits <= segment_bits && (2..=1 << segment_bits).contains(&length);
            let pieces = Pieces {
                run_bits,
                length,
                starts,
                are_masked: false,
                segments: if fits_segment { segments } else { 1 },
            };
            let cost = addressing + pieces_cost(group, &pieces, lanes, machine, stores_gaps);
            options.push((Method::Pieces(pieces), cost));
        }
    }
    let is_one_run = (0..lanes.vector_bits).all(|bit| is_known(&bit));
    if masked && is_one_run && group.can_mask(machine) && Optimization::MaskPieces.is_enabled() {
        let lengths = (1..=most_length_bits).map(|bits| 1 << bits);
        options.extend(lengths.filter_map(|length| masked_pieces(group, shape, lanes, machine, length)));
    }
    if let Some(cost) = indexed_cost(group, lanes, machine) {
        options.push((Method::Indexed, cost));
    }
    options.into_iter().min_by_key(|&(_, cost)| cost).expect("single elements cover any access")
}

/// Whether it has registers of several segments, and no shuffle of two of them that crosses segments.
fn has_segments(machine: &Machine) -> bool {
    machine.permuted_registers == 1 && machine.register_bits > 8 * SEGMENT
}

fn masked_pieces(
    group: &AccessGroup,
    shape: Shape,
    lanes: Lanes,
    machine: &Machine,
    length: u32,
) -> Option<(Method, u32)> {
    let needed = needed_elements(group, shape, lanes.vector_bits);
    let starts = cover(group, &needed, length, false)?;
    let most_owners = |&start: &i64| owners(group, shape, lanes, start, length).iter().map(Vec::len).max();
    let shuffles: u32 = starts.iter().filter_map(most_owners).map(|count| count as u32).sum();
    let count = starts.len() as u32;
    if group.stores && shuffles > count {
        return None;
    }
    let slow_stores = if group.stores && !machine.mask_registers { count * SLOW_MASKED_STORE } else { 0 };
    let pieces = Pieces { run_bits: lanes.vector_bits, length, starts, are_masked: true, segments: 1 };
    let cost = pieces_cost(group, &pieces, lanes, machine, false) + shuffles * MASK_SHUFFLE + slow_stores;
    Some((Method::Pieces(pieces), cost))
}

/// The elements that the lanes of one run access, ascending, counted from its first lane's address.
fn needed_elements(group: &AccessGroup, shape: Shape, run_bits: u32) -> Vec<i64> {
    let of_lane = |lane: u32| group.offsets.iter().map(move |offset| shape.displacement(lane) / group.size() + offset);
    let mut needed: Vec<i64> = (0..1 << run_bits).flat_map(of_lane).collect();
    needed.sort_unstable();
    needed.dedup();
    needed
}

fn pieces_cost(group: &AccessGroup, pieces: &Pieces, lanes: Lanes, machine: &Machine, stores_gaps: bool) -> u32 {
    let members = group.offsets.len() as u32;
    let runs = lanes.vector() >> pieces.run_bits;
    let accesses = runs * pieces.starts.len() as u32;
    let registers = (accesses * pieces.length).div_ceil(lanes.vector());
    // Every piece but a register's first is inserted into it, or extracted.
    let is_narrow = i64::from(pieces.length) * group.size() < 4;
    let insertions = (accesses - registers) * if is_narrow { NARROW_INSERTION } else { 1 };
    let masks = if stores_gaps { accesses } else { 0 };
    // A transposition takes a shuffle for each register in each of its stages.
    let is_in_order = pieces.run_bits == 0 && pieces.length == 1;
    let stages = if is_in_order { 0 } else { registers.min(members).ilog2().max(1) };
    let is_long = lanes.vector() / pieces.segments * group.size() as u32 > SEGMENT;
    let shuffle = if has_segments(machine) && is_long && registers > 1 { SHUFFLE_ACROSS_SEGMENTS } else { 1 };
    accesses + insertions + masks + shuffle * stages * registers.max(members)
}

/// That of gathers or scatters, if the machine has them for these elements.
fn indexed_cost(group: &AccessGroup, lanes: Lanes, machine: &Machine) -> Option<u32> {
    let is_narrow = group.size() < 4;
    let is_in_one_word = i64::from(group.align) >= group.size() && Optimization::GatherWords.is_enabled();
    let one_member = match (group.stores, is_narrow) {
        (true, false) if machine.scatter => lanes.vector() * SCATTER_PER_LANE + SCATTER_SETUP,
        (false, false) => lanes.vector() * machine.gather? + GATHER_SETUP,
        (false, true) if is_in_one_word => lanes.vector() * machine.gather? + GATHER_SETUP + GATHER_UNPACKING,
        _ => return None,
    };
    Some(group.offsets.len() as u32 * one_member)
}

/// The starts of pieces that cover the needed elements, and stay between the first and the last of them.
fn cover(group: &AccessGroup, needed: &[i64], length: u32, one_lane: bool) -> Option<Vec<i64>> {
    let length = i64::from(length);
    let low = needed[0];
    let mut high = needed[needed.len() - 1] + 1;
    // An aligned block that holds a needed element can be read whole.
    if one_lane && !group.stores && i64::from(group.align) >= length * group.size() {
        high = (high + length - 1) / length * length;
    }
    let mut starts: Vec<i64> = Vec::new();
    for &at in needed {
        if starts.last().is_none_or(|start| at >= start + length) {
            starts.push(at.min(high - length));
        }
    }
    (high - low >= length).then_some(starts)
}
