//! A simulated machine: threads as coroutines with clocks of their own, and the cost of moving cache lines among cores.
//!
//! The thread whose clock is furthest behind runs next. Each has a core to itself. A run follows from its seed alone.

use std::{
    cell::RefCell,
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, VecDeque},
    mem,
};

use generator::{Generator, Gn};
use rustc_hash::FxHashMap;
use weft_os::numa::Node;

// Nanoseconds. They are assumptions, of the size that servers with several dies have.
const CACHED_READ: u64 = 1;
const CACHED_UPDATE: u64 = 6;
const WITHIN_CACHE: u64 = 30;
const WITHIN_NODE: u64 = 90;
const BETWEEN_NODES: u64 = 180;
/// A line can be read by one more core after this, and written only when the last transfer has ended.
const READ_TURN: u64 = 8;
/// What a wake-up costs the waker, and how long the sleeper takes to run. Starting a thread is the same.
const WAKE_CALL: u64 = 2000;
const WAKE_DELAY: u64 = 40_000;

/// A round of a spinning loop. One that would read nothing new is left out, up to the second time.
const SPIN: u64 = 50;
const LONGEST_SPIN: u64 = 2000;

const CORES_PER_CACHE: usize = 8;
const LINE_SIZE: usize = 64;
const STACK_WORDS: usize = 32 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub nodes: usize,
    pub cores: usize,
    /// The last so many cores have half the speed.
    pub slow_cores: usize,
}

impl Machine {
    pub fn node_of(self, core: usize) -> usize {
        core * self.nodes / self.cores
    }

    pub fn describe(self) -> Vec<Node> {
        let node = |id| Node { id, cores: (0..self.cores).filter(|&core| self.node_of(core) == id).collect() };
        (0..self.nodes).map(node).collect()
    }

    /// In fast cores.
    pub fn power(self) -> f64 {
        self.cores as f64 - self.slow_cores as f64 / 2.0
    }

    fn is_slow(self, core: usize) -> bool {
        core >= self.cores - self.slow_cores
    }

    fn distance(self, from: usize, to: usize) -> u64 {
        match () {
            () if self.node_of(from) != self.node_of(to) => BETWEEN_NODES,
            () if from / CORES_PER_CACHE != to / CORES_PER_CACHE => WITHIN_NODE,
            () => WITHIN_CACHE,
        }
    }

    /// Runs `main` on some core until it returns. It fails if every thread sleeps, or at the deadline.
    pub fn run<T: Send + 'static>(self, seed: u64, deadline: u64, main: impl FnOnce() -> T + Send + 'static) -> T {
        let random = fastrand::Rng::with_seed(seed);
        let (sender, result) = std::sync::mpsc::channel();
        WORLD.set(Some(World { machine: self, random, state: State::default() }));
        spawn(None, None, move || sender.send(main()).unwrap());
        let mut bodies = Vec::new();
        let result = loop {
            bodies.extend(with(|world| mem::take(&mut world.state.started)));
            let (time, thread) = with(World::next).unwrap_or_else(|| panic!("all threads sleep, with the seed {seed}"));
            assert!(time < deadline, "the deadline has passed, with the seed {seed}");
            bodies[thread].resume();
            if let Ok(result) = result.try_recv() {
                break result;
            }
        };
        // Workers never end.
        mem::forget((bodies, WORLD.take()));
        result
    }
}

struct World {
    machine: Machine,
    random: fastrand::Rng,
    state: State,
}

#[derive(Default)]
struct State {
    threads: Vec<Thread>,
    current: usize,
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    started: Vec<Generator<'static, (), ()>>,
    lines: FxHashMap<usize, Line>,
    /// By the address that they wait on.
    sleepers: FxHashMap<usize, VecDeque<usize>>,
}

#[derive(Default)]
struct Thread {
    time: u64,
    core: usize,
    cluster: Option<usize>,
    /// The time of its one entry in `ready` that counts.
    due: Option<u64>,
    is_spinning: bool,
    /// A line has been taken from it since it last spun.
    is_disturbed: bool,
}

/// The threads that have it.
#[derive(Default)]
struct Line {
    writer: usize,
    readers: BTreeSet<usize>,
    busy_until: u64,
}

thread_local! {
    static WORLD: RefCell<Option<World>> = RefCell::default();
}

fn with<T>(body: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| body(world.as_mut().expect("a machine is running")))
}

impl World {
    fn thread(&mut self) -> &mut Thread {
        &mut self.state.threads[self.state.current]
    }

    fn make_ready(&mut self, thread: usize, time: u64) {
        self.state.threads[thread].due = Some(time);
        self.state.ready.push(Reverse((time, thread)));
    }

    fn next(&mut self) -> Option<(u64, usize)> {
        let State { threads, ready, current, .. } = &mut self.state;
        let mut entries = std::iter::from_fn(|| ready.pop()).map(|entry| entry.0);
        let (time, thread) = entries.find(|&(time, thread)| threads[thread].due == Some(time))?;
        threads[thread] = Thread { time, due: None, is_spinning: false, ..threads[thread] };
        *current = thread;
        Some((time, thread))
    }

    /// The system takes any idle core, and a fast one first.
    fn choose_core(&mut self, node: Option<Node>) -> usize {
        let mut cores = node.map_or_else(|| (0..self.machine.cores).collect(), |node| node.cores);
        self.random.shuffle(&mut cores);
        let busy: BTreeSet<usize> = self.state.threads.iter().map(|thread| thread.core).collect();
        cores.into_iter().min_by_key(|&core| (busy.contains(&core), self.machine.is_slow(core))).unwrap()
    }

    /// Charges the access if the line is in this core's cache, and says whether it is.
    fn hits(&mut self, address: usize, writes: bool) -> bool {
        let own = self.state.current;
        let has = |line: &Line| match writes {
            true => line.writer == own && line.readers.is_empty(),
            false => line.writer == own || line.readers.contains(&own),
        };
        let hits = self.state.lines.get(&(address / LINE_SIZE)).is_some_and(has);
        self.thread().time += u64::from(hits) * if writes { CACHED_UPDATE } else { CACHED_READ };
        hits
    }

    /// A read copies the last writer's line, and a write takes it from all who have it. A new line lies with the
    /// first thread, which makes most of them.
    fn transfer(&mut self, address: usize, writes: bool) {
        let State { threads, lines, current, .. } = &mut self.state;
        let line = lines.entry(address / LINE_SIZE).or_default();
        let distance = |holder: usize| self.machine.distance(threads[holder].core, threads[*current].core);
        let start = threads[*current].time.max(line.busy_until);
        if !writes {
            line.readers.insert(*current);
            line.busy_until = start + READ_TURN;
            self.thread().time = start + distance(line.writer);
            return;
        }
        let mut holders = mem::take(&mut line.readers);
        holders.insert(mem::replace(&mut line.writer, *current));
        let end = start + holders.iter().map(|&holder| distance(holder)).max().unwrap();
        line.busy_until = end;
        self.thread().time = end;
        for holder in holders {
            let thread = &mut self.state.threads[holder];
            thread.is_disturbed = true;
            if mem::take(&mut thread.is_spinning) {
                let time = thread.time.max(end);
                self.make_ready(holder, time);
            }
        }
    }
}

#[expect(deprecated, reason = "the newer form needs a handle, which the scheduler's calls cannot carry")]
fn suspend() {
    generator::yield_with(());
}

/// Takes this long, and lets the threads that are then behind catch up.
pub fn pass(nanoseconds: u64) {
    let is_first = with(|world| {
        world.thread().time += nanoseconds;
        let own = (world.thread().time, world.state.current);
        // A thread that is alone yields too, so that the deadline is seen.
        let is_first = world.state.ready.peek().is_some_and(|Reverse(other)| own < *other);
        if !is_first {
            world.make_ready(own.1, own.0);
        }
        is_first
    });
    if !is_first {
        suspend();
    }
}

/// One round of a loop that waits for a line to change, or for the clock.
pub fn spin() {
    with(|world| {
        let thread = world.thread();
        thread.time += SPIN;
        thread.is_spinning = !mem::take(&mut thread.is_disturbed);
        let time = thread.time + if thread.is_spinning { LONGEST_SPIN } else { 0 };
        world.make_ready(world.state.current, time);
    });
    suspend();
}

/// Takes this long, with nothing done that another thread could see.
pub fn advance(nanoseconds: u64) {
    with(|world| world.thread().time += nanoseconds);
}

/// Does what takes a fast core this long.
pub fn compute(nanoseconds: u64) {
    let is_slow = with(|world| world.machine.is_slow(world.state.threads[world.state.current].core));
    pass(nanoseconds << u32::from(is_slow));
}

/// To be called just before an access to that address.
pub fn access(address: usize, writes: bool) {
    if !with(|world| world.hits(address, writes)) {
        pass(0);
        with(|world| world.transfer(address, writes));
    }
}

/// The memory is free, and whatever comes to lie there is a new line.
pub fn forget(address: usize) {
    WORLD.with_borrow_mut(|world| world.as_mut().map(|world| world.state.lines.remove(&(address / LINE_SIZE))));
}

pub fn now() -> u64 {
    with(|world| world.thread().time)
}

pub fn current_core() -> usize {
    with(|world| world.thread().core)
}

pub fn own_cluster() -> Option<usize> {
    with(|world| world.thread().cluster)
}

pub fn spawn(cluster: Option<usize>, node: Option<Node>, body: impl FnOnce() + Send + 'static) {
    with(|world| {
        let time = world.state.threads.get(world.state.current).map_or(0, |parent| parent.time + WAKE_DELAY);
        let core = world.choose_core(node);
        world.state.threads.push(Thread { core, cluster, ..Thread::default() });
        world.make_ready(world.state.threads.len() - 1, time);
        world.state.started.push(Gn::new_opt(STACK_WORDS, body));
    });
}

/// Sleeps until [`wake`] is called with the address, if the condition still holds, as a futex does.
pub fn sleep_if(address: usize, condition: impl FnOnce() -> bool) {
    pass(0);
    if condition() {
        with(|world| world.state.sleepers.entry(address).or_default().push_back(world.state.current));
        suspend();
    }
}

pub fn wake(address: usize, most: usize) {
    with(|world| {
        let time = world.thread().time;
        let sleepers = world.state.sleepers.entry(address).or_default();
        for sleeper in Vec::from_iter(sleepers.drain(..most.min(sleepers.len()))) {
            world.make_ready(sleeper, world.state.threads[sleeper].time.max(time) + WAKE_DELAY);
        }
    });
    pass(WAKE_CALL);
}
