//! Chooses how a vector of accesses reaches memory.

use weft_ir::{Function, Inst, Op, Slot, Type, Value};
use weft_optimizations::Optimization;

use super::mask::SINK_SIZE;
use crate::{Machine, analysis::Shape, lanes::Lanes, prepare::address::split_constant};

/// Loads, or stores, at constant distances from one address.
#[derive(Clone, Debug)]
pub struct Group {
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

/// How far ahead an access looks for its neighbours.
const WINDOW: usize = 600;

fn moved(function: &Function, inst: Inst) -> Option<(Type, weft_ir::Access, bool)> {
    let inst = &function.insts[inst];
    match inst.op {
        Op::Load(access) => Some((function.type_of(inst.results[0]), access, false)),
        Op::Store(access) => Some((function.type_of(inst.args[1]), access, true)),
        _ => None,
    }
}

impl Group {
    /// The first of `insts`, which is a load or a store, with those of the rest that can move up to it, or, for
    /// stores, that it can move down to.
    pub fn starting(function: &Function, insts: &[Inst]) -> Option<Self> {
        let (element, access, stores) = moved(function, insts[0])?;
        let place = |inst: Inst| split_constant(function, function.insts[inst].args[0]);
        let ((base, origin), size) = (place(insts[0]), i64::from(element.size()));
        let mut found = vec![(insts[0], origin, access.align)];
        for &inst in insts[1..].iter().take(WINDOW).filter(|&&inst| !function.insts[inst].op.is_pure()) {
            let Some((ty, other, other_stores)) = moved(function, inst) else { break };
            let (other_base, at) = place(inst);
            let alike = ty == element || ty.size() == element.size() && ty.space().or(element.space()).is_none();
            let near = at.abs_diff(origin) < SINK_SIZE / 4 + 64 && (at - origin) % size == 0;
            let fresh = found.iter().all(|member| member.1 != at);
            if other.volatile || access.volatile {
                break;
            } else if other_stores == stores && other_base == base && alike && near && fresh {
                found.push((inst, at, other.align));
            } else if (stores || other_stores) && may_overlap(function, base, other_base) {
                break;
            }
        }
        let &(_, first, align) = found.iter().min_by_key(|member| member.1)?;
        Some(Self {
            members: found.iter().map(|member| member.0).collect(),
            offsets: found.iter().map(|member| (member.1 - first) / size).collect(),
            stored: found.iter().filter_map(|member| Some((*function.insts[member.0].args.get(1)?, 0))).collect(),
            volatile: access.volatile,
            base,
            first,
            element,
            align,
            stores,
        })
    }

    pub fn size(&self) -> i64 {
        self.element.size().into()
    }

    /// Whether its elements can be lanes of a vector in memory.
    pub fn is_regular(&self) -> bool {
        matches!(self.element.lane_bits(), 8 | 16 | 32 | 64)
    }

    pub fn is_contiguous(&self, shape: Shape, lanes: Lanes) -> bool {
        let follows = |bit: u32| shape.displacement(1 << bit) == self.size() << bit;
        shape.unknown & lanes.inner() == 0 && (0..lanes.vector_bits).all(follows)
    }

    pub fn can_mask(&self, machine: &Machine) -> bool {
        machine.masked_access_bits.is_some_and(|bits| bits <= self.element.lane_bits())
    }
}

fn may_overlap(function: &Function, a: Value, b: Value) -> bool {
    let spaces = [a, b].map(|pointer| function.type_of(pointer).space());
    let [a, b] = [a, b].map(|pointer| object_of(function, pointer));
    (spaces[0] == spaces[1] || spaces.contains(&Some(weft_ir::Space::Generic))) && a.zip(b).is_none_or(|(a, b)| a == b)
}

/// The variable or the `restrict` parameter that a pointer is an offset from.
fn object_of(function: &Function, mut pointer: Value) -> Option<Result<Slot, u32>> {
    while let Some(inst) = function.source(pointer) {
        match inst.op {
            Op::Offset { .. } => pointer = inst.args[0],
            Op::Slot(slot) => return Some(Ok(slot)),
            _ => return None,
        }
    }
    function.no_alias.iter().find(|&&at| function.params()[at as usize] == pointer).map(|&at| Err(at))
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
}

#[derive(Clone, Debug)]
pub enum Method {
    Pieces(Pieces),
    /// A gather or a scatter for each member.
    Indexed,
}

/// The cheapest method, and a rough count of its operations. Under a mask, a run must be a single lane.
pub fn choose(group: &Group, shape: Shape, lanes: Lanes, machine: &Machine, masked: bool) -> (Method, u32) {
    let (count, vector) = (group.offsets.len() as u32, lanes.vector());
    let known = |bit: u32| shape.unknown >> bit & 1 == 0 && shape.displacement(1 << bit) % group.size() == 0;
    let longest = if masked { 0 } else { (0..lanes.vector_bits).take_while(|&bit| known(bit)).count() as u32 };
    let addressing = u32::from(masked || shape.unknown & lanes.inner() != 0);
    let widest = if Optimization::TransposeAccesses.is_enabled() { lanes.vector_bits } else { 0 };
    let mut options = Vec::new();
    for run_bits in [longest, 0] {
        let places =
            |lane: u32| group.offsets.iter().map(move |offset| shape.displacement(lane) / group.size() + offset);
        let mut needed: Vec<i64> = (0..1 << run_bits).flat_map(places).collect();
        needed.sort_unstable();
        needed.dedup();
        for length in (0..=widest).rev().map(|bits| 1u32 << bits) {
            let Some(starts) = cover(group, &needed, length, run_bits == 0) else { continue };
            let gaps = starts.iter().any(|&start| (start..start + i64::from(length)).any(|at| !needed.contains(&at)));
            if gaps && group.stores && !(group.can_mask(machine) && machine.mask_registers) {
                continue;
            }
            let runs = vector >> run_bits;
            let accesses = runs * starts.len() as u32;
            let registers = (accesses * length).div_ceil(vector);
            let direct = run_bits == 0 && length == 1;
            let shuffles = if direct { 0 } else { registers.max(count) * registers.min(count).ilog2().max(1) };
            let cost = (2 + u32::from(gaps && group.stores)) * accesses - registers
                + shuffles
                + (runs + 2) * addressing
                + 2 * u32::from(masked);
            options.push((Method::Pieces(Pieces { run_bits, length, starts }), cost));
        }
    }
    let in_one_word =
        group.size() >= 4 || i64::from(group.align) >= group.size() && Optimization::GatherWords.is_enabled();
    if group.stores && machine.scatter && group.size() >= 4 {
        options.push((Method::Indexed, count * (vector * 3 + 2)));
    } else if let Some(each) = machine.gather.filter(|_| !group.stores && in_one_word) {
        options.push((Method::Indexed, count * (vector * each + 4 + if group.size() < 4 { 6 } else { 0 })));
    }
    options.into_iter().min_by_key(|option| option.1).expect("single elements cover any access")
}

/// The starts of pieces that cover the needed elements, and stay between the first and the last of them.
fn cover(group: &Group, needed: &[i64], length: u32, one_lane: bool) -> Option<Vec<i64>> {
    let (length, low, mut high) = (i64::from(length), needed[0], needed[needed.len() - 1] + 1);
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
