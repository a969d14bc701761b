//! Splits a kernel at its suspension points.
//!
//! A work-item is suspended before each barrier and sub-group operation, and on the back edge of a loop that waits or
//! that holds a suspension point. What comes before the first waiting loop or meeting stays as it is.
//!
//! ```text
//! before();                 before(); state = A; goto start;
//! while (!*flag);     =>    resume A: while (!*flag) if (++spins == 4) { state = A; goto suspended; }
//! barrier();                          state = B; goto suspended;
//! after();                  resume B: after(); state = END; goto suspended;
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weft_import::Primitive;
use weft_ir::cfg::Loop;
use weft_llvm::{Block, Builder, IntPredicate, Module, Opcode, Value};

use crate::ControlFlow;

/// What a suspended work-item waits for, from the weakest on. It is the low bits of its state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// The rest of its sub-group, as far as that is in lower states.
    Reconverge,
    /// All others to have run.
    Yield,
    Barrier,
    End,
}

const REASON_BITS: u32 = 2;
pub const REASON_MASK: u64 = (1 << REASON_BITS) - 1;

/// The state of a work-item that has returned.
pub const END: u64 = u32::MAX as u64;

/// In a state that all of a sub-group must reach, so that it is the lowest only when nobody else can run.
const AFTER_ALL_OTHERS: u64 = 1 << 30;

/// The rounds that a work-item makes before it yields. Most loops that only seem to wait, such as those that probe a
/// hash table, have ended by then.
const SPINS: u64 = 4;

/// Of the 32-bit variables here and in the scheduler.
pub const WORD_ALIGNMENT: u32 = 4;

/// A kernel whose values are all in private variables, and whose scheduler is missing.
pub struct Coroutine<'c> {
    /// Each state, and the block that it resumes at.
    pub resume_points: Vec<(u64, Block<'c>)>,
    /// The variable with a work-item's state.
    pub state: Value<'c>,
    /// The variable with the rounds that it has made since it was resumed.
    pub spins: Value<'c>,
    /// An empty block, where the code that stays as it is ends.
    pub start: Block<'c>,
    /// An empty block, where each suspension leads.
    pub suspended: Block<'c>,
    /// Some state's reason is [`Reason::Reconverge`].
    pub reconverges: bool,
}

/// What makes a loop's back edge a suspension point.
#[derive(Clone, Copy, Default)]
struct LoopContents {
    waits: bool,
    reconverges: bool,
    /// Another resume point, which the scheduler jumps to. The loop can then be no loop of its own.
    has_resume_points: bool,
}

enum SuspensionPoint<'c> {
    Call(Value<'c>, Reason),
    BackEdge(Loop),
}

fn reason_to_suspend(instruction: Value) -> Option<Reason> {
    match Primitive::called_by(instruction)? {
        Primitive::Barrier => Some(Reason::Barrier),
        Primitive::SubGroup(_) | Primitive::Meet => Some(Reason::Reconverge),
        _ => None,
    }
}

/// Splits all that can follow these loops' headers and these calls.
pub fn split<'c>(
    module: &Module<'c>,
    kernel: Value<'c>,
    waiting_loops: &[Block<'c>],
    meetings: &[Value<'c>],
) -> Result<Coroutine<'c>, String> {
    let mut calls: Vec<_> = kernel.instructions().filter_map(|call| Some((call, reason_to_suspend(call)?))).collect();
    calls.iter().for_each(|(call, _)| call.split_block());
    module.run_passes("function(reg2mem)", None)?;
    let flow = ControlFlow::of(kernel);
    let roots = waiting_loops.iter().copied().chain(meetings.iter().map(|call| call.block()));
    let scheduled = reachable(roots);
    calls.retain(|(call, _)| scheduled.contains(&call.block()));
    let is_done_by_scheduler = |&call: &Value| !matches!(Primitive::called_by(call), Some(Primitive::SubGroup(_)));
    let needless: Vec<_> = calls.iter().map(|&(call, _)| call).filter(is_done_by_scheduler).collect();
    // Lanes that miss no meeting need not wait for one, and a program that leaves some out keeps its lock-step.
    if meetings.is_empty() {
        calls.retain(|&(call, _)| !Primitive::Meet.is_called_by(call));
    }
    let contents = loop_contents(&flow, waiting_loops, &calls);

    let reconverges = calls.iter().any(|&(_, reason)| reason == Reason::Reconverge);
    let mut splitter = Splitter::new(module, kernel, reconverges);
    for point in in_order(&flow, &calls, &contents) {
        match point {
            SuspensionPoint::Call(call, reason) => splitter.suspend_before(call, reason),
            SuspensionPoint::BackEdge(id) => {
                let detour = splitter.back_edge(flow.block(flow.header(id)), contents[&id]);
                splitter.back_edges.insert(id, detour);
            }
        }
    }
    splitter.redirect_edges(&flow, &scheduled);
    needless.into_iter().for_each(Value::erase);
    Ok(splitter.coroutine)
}

fn reachable<'c>(from: impl Iterator<Item = Block<'c>>) -> FxHashSet<Block<'c>> {
    let mut pending: Vec<_> = from.collect();
    let mut reached = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            pending.extend(block.successors());
        }
    }
    reached
}

/// Of each loop whose back edge is a suspension point.
fn loop_contents<'c>(
    flow: &ControlFlow<'c>,
    waiting_loops: &[Block<'c>],
    calls: &[(Value<'c>, Reason)],
) -> FxHashMap<Loop, LoopContents> {
    let mut loops = FxHashMap::<Loop, LoopContents>::default();
    for &header in waiting_loops {
        for (depth, around) in flow.loops.around(flow.id(header)).enumerate() {
            let contents = loops.entry(around).or_default();
            contents.waits = true;
            contents.has_resume_points |= depth > 0;
        }
    }
    for &(call, reason) in calls {
        for around in flow.loops.around(flow.block_of(call)) {
            let contents = loops.entry(around).or_default();
            contents.reconverges |= reason == Reason::Reconverge;
            contents.has_resume_points = true;
        }
    }
    loops
}

/// An order that rises along every edge but a back edge. A loop's points are consecutive, with its back edge last, so
/// that work-items which have left the loop or ended their round wait for the rest.
fn in_order<'c>(
    flow: &ControlFlow<'c>,
    calls: &[(Value<'c>, Reason)],
    loops: &FxHashMap<Loop, LoopContents>,
) -> Vec<SuspensionPoint<'c>> {
    let calls = calls.iter().map(|&(call, reason)| SuspensionPoint::Call(call, reason));
    let back_edges = loops.keys().map(|&id| SuspensionPoint::BackEdge(id));
    let mut points: Vec<_> = calls.chain(back_edges).collect();
    // The key has the positions of the headers around the point, from the outermost in, and then its own.
    points.sort_by_cached_key(|point| {
        let (block, position) = match *point {
            SuspensionPoint::Call(call, _) => (flow.block_of(call), flow.cfg.position(flow.block_of(call))),
            SuspensionPoint::BackEdge(id) => (flow.header(id), u32::MAX),
        };
        let headers = flow.loops.around(block).map(|around| flow.cfg.position(flow.header(around)));
        let mut path: Vec<_> = [position].into_iter().chain(headers).collect();
        path.reverse();
        path
    });
    points
}

struct Splitter<'c> {
    builder: Builder<'c>,
    kernel: Value<'c>,
    coroutine: Coroutine<'c>,
    /// Where the edges into a block are to lead instead.
    entries: FxHashMap<Block<'c>, Block<'c>>,
    /// The same for a loop's back edges.
    back_edges: FxHashMap<Loop, Block<'c>>,
}

impl<'c> Splitter<'c> {
    fn new(module: &Module<'c>, kernel: Value<'c>, reconverges: bool) -> Self {
        let builder = Builder::new(module.context());
        let word = module.context().integer(32);
        builder.at_entry(kernel);
        let coroutine = Coroutine {
            resume_points: Vec::new(),
            state: builder.allocate(word, WORD_ALIGNMENT),
            spins: builder.allocate(word, WORD_ALIGNMENT),
            start: builder.add_block(kernel),
            suspended: builder.add_block(kernel),
            reconverges,
        };
        Self { builder, kernel, coroutine, entries: FxHashMap::default(), back_edges: FxHashMap::default() }
    }

    /// Ends a block by setting the state and jumping to the scheduler.
    fn set_state(&self, block: Block<'c>, state: u64, scheduler: Block<'c>) {
        let variable = self.coroutine.state;
        self.builder.at_end(block);
        self.builder.store(variable, variable.allocated_type().constant(state), WORD_ALIGNMENT);
        self.builder.jump(scheduler);
    }

    /// Adds a state with these bits in its number, which resumes at `resume`. Returns a block that enters that state.
    fn add_state(&mut self, bits: u64, resume: Block<'c>, scheduler: Block<'c>) -> Block<'c> {
        let state = (self.coroutine.resume_points.len() as u64) << REASON_BITS | bits;
        self.coroutine.resume_points.push((state, resume));
        let block = self.builder.add_block(self.kernel);
        self.set_state(block, state, scheduler);
        block
    }

    fn suspend(&mut self, reason: Reason, resume: Block<'c>) -> Block<'c> {
        self.add_state(reason as u64, resume, self.coroutine.suspended)
    }

    /// The call is the first of its block.
    fn suspend_before(&mut self, call: Value<'c>, reason: Reason) {
        let priority = if Primitive::Meet.is_called_by(call) { AFTER_ALL_OTHERS } else { 0 };
        let detour = self.add_state(priority | reason as u64, call.block(), self.coroutine.suspended);
        self.entries.insert(call.block(), detour);
    }

    /// The block that a loop's latches go to in place of its header.
    fn back_edge(&mut self, header: Block<'c>, contents: LoopContents) -> Block<'c> {
        if contents.reconverges && !contents.waits {
            return self.suspend(Reason::Reconverge, header);
        }
        let yielding = self.suspend(Reason::Yield, header);
        if contents.reconverges {
            return self.suspend(Reason::Reconverge, yielding);
        }
        if contents.has_resume_points { yielding } else { self.count_round(header, yielding) }
    }

    /// A block that goes round again, until it has done so [`SPINS`] times.
    fn count_round(&self, header: Block<'c>, yielding: Block<'c>) -> Block<'c> {
        let builder = &self.builder;
        let spins = self.coroutine.spins;
        let word = spins.allocated_type();
        let block = builder.add_block(self.kernel);
        builder.at_end(block);
        let earlier_rounds = builder.load(word, spins, WORD_ALIGNMENT);
        let rounds = builder.binary(Opcode::LLVMAdd, earlier_rounds, word.constant(1));
        builder.store(spins, rounds, WORD_ALIGNMENT);
        let goes_on = builder.compare(IntPredicate::LLVMIntULT, rounds, word.constant(SPINS));
        builder.branch(goes_on, header, yielding);
        block
    }

    /// Leads edges through their suspension points, and makes each return a change to the last state.
    fn redirect_edges(&mut self, flow: &ControlFlow<'c>, scheduled: &FxHashSet<Block<'c>>) {
        let Coroutine { start, suspended, .. } = self.coroutine;
        let mut first_states = FxHashMap::default();
        for &id in &flow.cfg.order {
            let block = flow.block(id);
            let is_scheduled = scheduled.contains(&block);
            for (edge, successor) in (0..).zip(block.successors()) {
                if !scheduled.contains(&successor) {
                    continue;
                }
                let headed = flow.loops.headed_by(flow.id(successor));
                let closed_loop = headed.filter(|&headed| flow.loops.contains(headed, id));
                let back_edge = closed_loop.and_then(|closed| self.back_edges.get(&closed));
                let mut target = back_edge.or(self.entries.get(&successor)).copied().unwrap_or(successor);
                if !is_scheduled {
                    let enter = || self.add_state(Reason::Yield as u64, target, start);
                    target = *first_states.entry(target).or_insert_with(enter);
                }
                block.set_successor(edge, target);
            }
            if matches!(block.terminator().opcode(), Some(Opcode::LLVMRet | Opcode::LLVMUnreachable)) {
                block.terminator().erase();
                self.set_state(block, END, if is_scheduled { suspended } else { start });
            }
        }
    }
}
