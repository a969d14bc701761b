//! The scheduler on simulated machines of up to 256 cores. docs/cpu.md has the figures, which `--nocapture` prints.
//!
//! The scheduler's own files are built here. Every time is the simulation's, and follows from the seed.
#![expect(dead_code, reason = "the scheduler is built here without its users")]

#[path = "../../src/scheduler/board.rs"]
mod board;
#[path = "../../src/scheduler/job.rs"]
mod job;
mod machine;
#[path = "../../src/scheduler/pool.rs"]
mod pool;
#[path = "../../src/scheduler/roster.rs"]
mod roster;
#[path = "../../src/scheduler/stream.rs"]
mod stream;
mod sync;
#[path = "../../src/scheduler/team.rs"]
mod team;
#[path = "../../src/scheduler/topology.rs"]
mod topology;
#[path = "../../src/workspace.rs"]
mod workspace;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use weft_device::{Command, Completion, Level, Result, Stream, Submission, Ticket, Times, Urgency};

use crate::{
    job::Work,
    machine::Machine,
    pool::Pool,
    stream::{CpuStream, Execute},
    team::{Task, Team},
    topology::Topology,
    workspace::Workspace,
};

const MICROSECOND: u64 = 1000;
const SECOND: u64 = 1_000_000_000;
const CELLS_PER_CORE: u64 = 256;

const ONE_SOCKET: Machine = Machine { nodes: 1, cores: 64, slow_cores: 0 };
const TWO_SOCKETS: Machine = Machine { nodes: 2, cores: 128, slow_cores: 0 };
const FOUR_NODES: Machine = Machine { nodes: 4, cores: 256, slow_cores: 0 };
const UNEQUAL: Machine = Machine { nodes: 1, cores: 24, slow_cores: 16 };

struct Calls;

impl Execute for Calls {
    fn nanoseconds(_: &Command) -> Option<u64> {
        None
    }

    unsafe fn execute(&mut self, command: Command) -> Result<()> {
        let Command::Call(function) = command else { unreachable!("only calls are submitted") };
        function();
        Ok(())
    }
}

struct Unheard;

impl Completion for Unheard {
    fn started(&self) {}

    fn finished(&self, _: Result<Times>) {}
}

/// With an event, as PyOpenCL's commands have.
fn submit(stream: &CpuStream<Calls>, function: impl FnOnce() + Send + 'static) -> Ticket {
    let command = Command::Call(Box::new(function));
    let urgency = Urgency { watched: true, ..Urgency::default() };
    // SAFETY: a call names no memory.
    unsafe { stream.submit(Submission { command, urgency, completion: Arc::new(Unheard) }) }
}

fn whole_team(machine: Machine) -> Team {
    let pool = Arc::new(Pool::new(Topology::new(machine.cores, machine.describe()), machine.cores));
    pool.start().unwrap();
    Team { pool, size: machine.cores as u64, is_throttled: false }
}

#[derive(Clone, Copy)]
struct Launches {
    /// What each takes if nothing is lost.
    ideal: u64,
    /// The cost of a cell rises from nothing to twice the mean.
    is_uneven: bool,
    /// The application's time between two.
    pause: u64,
}

const fn even(ideal: u64) -> Launches {
    Launches { ideal, is_uneven: false, pause: MICROSECOND }
}

struct Outcome {
    /// The mean from a submission to the end of its wait.
    microseconds: f64,
    /// The part of the cells that ran on the node with their memory.
    near_share: f64,
}

/// Submits and waits for launches, and leaves out the first ones, which start the workers.
fn measure(machine: Machine, launches: Launches) -> Outcome {
    const UNCOUNTED: u64 = 8;
    const COUNTED: u64 = 8;
    let cells = CELLS_PER_CORE * machine.cores as u64;
    let total = (launches.ideal as f64 * machine.power()) as u64;
    let cost_below =
        move |cell| if launches.is_uneven { total * cell / cells * cell / cells } else { total * cell / cells };
    machine.run(1, SECOND, move || {
        let team = whole_team(machine);
        let stream = CpuStream::new(team.pool.clone(), Calls, Level::Medium);
        let launch = |total: Option<u64>, near: &Arc<AtomicU64>| {
            let team = team.clone();
            let near = near.clone();
            let start = machine::now();
            stream.wait(submit(&stream, move || {
                let work: Work = &|run, _, _| {
                    let here = machine.node_of(machine::current_core());
                    let local = team.pool.topology.spread(cells as usize, 1).nth(here);
                    let local = local.map_or(0..cells, |(_, part)| part.start as u64..part.end as u64);
                    near.fetch_add(run.end.min(local.end).saturating_sub(run.start.max(local.start)), Relaxed);
                    let cost = cost_below(run.end) - cost_below(run.start);
                    machine::compute(if total.is_some() { cost } else { 4 * MICROSECOND * (run.end - run.start) });
                    Ok(())
                };
                let cells = if total.is_some() { cells } else { cells / 4 };
                let task = Task { cells, nanoseconds: total, max_threads: u64::MAX, work };
                team.run(task, &mut Workspace::default()).unwrap();
            }));
            let time = machine::now() - start;
            machine::pass(launches.pause);
            time
        };
        launch(None, &Arc::default());
        (0..UNCOUNTED).for_each(|_| _ = launch(Some(total), &Arc::default()));
        let near = Arc::default();
        let time: u64 = (0..COUNTED).map(|_| launch(Some(total), &near)).sum();
        let microseconds = time as f64 / (COUNTED * MICROSECOND) as f64;
        Outcome { microseconds, near_share: near.load(Relaxed) as f64 / (COUNTED * cells) as f64 }
    })
}

/// Checks the simulated microseconds on each machine against a bound.
fn check(what: &str, launches: Launches, bounds: [f64; 4]) {
    let machines = [ONE_SOCKET, TWO_SOCKETS, FOUR_NODES, UNEQUAL];
    let times = machines.map(|machine| measure(machine, launches).microseconds);
    println!("{what}: {times:.0?}");
    assert!(times.iter().zip(bounds).all(|(time, bound)| *time <= bound), "{times:.1?} against {bounds:?}");
}

#[test]
fn a_brief_launch_is_not_held_up_by_its_many_threads() {
    check("10 µs", even(10 * MICROSECOND), [21.0, 28.0, 62.0, 20.0]);
}

#[test]
fn a_longer_launch_keeps_every_core_busy() {
    check("200 µs", even(200 * MICROSECOND), [215.0, 225.0, 240.0, 235.0]);
}

#[test]
fn uneven_work_is_shared_out() {
    check("200 µs, uneven", Launches { is_uneven: true, ..even(200 * MICROSECOND) }, [245.0, 260.0, 270.0, 265.0]);
}

#[test]
fn sleeping_workers_wake_each_other() {
    check(
        "200 µs, after a pause",
        Launches { pause: 400 * MICROSECOND, ..even(200 * MICROSECOND) },
        [350.0, 375.0, 430.0, 335.0],
    );
}

#[test]
fn cells_run_on_the_node_that_has_their_memory() {
    let shares = [TWO_SOCKETS, FOUR_NODES].map(|machine| measure(machine, even(200 * MICROSECOND)).near_share);
    println!("cells near their memory: {shares:.3?}");
    assert!(shares.iter().all(|&share| share >= 0.97), "{shares:?}");
}

/// Runs a job with a cell for each thread. Each cell waits until the whole machine has come.
fn meet(team: &Team, threads: u64, nanoseconds: Option<u64>, arrived: &AtomicU64) {
    let work: Work = &|run, _, _| {
        arrived.fetch_add(run.end - run.start, Relaxed);
        while arrived.load(Relaxed) < team.size {
            machine::pass(2 * MICROSECOND);
        }
        Ok(())
    };
    team.run(Task { cells: threads, nanoseconds, max_threads: threads, work }, &mut Workspace::default()).unwrap();
}

/// The owners of the jobs are workers, and their jobs often ask for the same clusters. Together they need every worker.
#[test]
fn jobs_that_fit_the_machine_together_all_get_their_threads() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = random.usize(1..4);
        let machine = Machine { nodes, cores: random.usize(6..20), slow_cores: 0 };
        machine.run(seed, SECOND / 10, move || {
            let team = whole_team(machine);
            let streams = [(); 3].map(|()| CpuStream::new(team.pool.clone(), Calls, Level::Medium));
            for _ in 0..6 {
                let mut left = machine.cores as u64;
                let ended = Arc::new(AtomicU64::new(0));
                let arrived = Arc::new(AtomicU64::new(0));
                for (later, stream) in (0..3).rev().zip(&streams) {
                    let threads = if later == 0 { left } else { random.u64(1..=left - later) };
                    left -= threads;
                    let nanoseconds = random.bool().then_some(threads.max(2) * 4 * MICROSECOND);
                    let delay = random.u64(..5 * MICROSECOND);
                    let team = team.clone();
                    let [ended, arrived] = [&ended, &arrived].map(Arc::clone);
                    submit(stream, move || {
                        machine::pass(delay);
                        meet(&team, threads, nanoseconds, &arrived);
                        ended.fetch_add(1, Relaxed);
                    });
                    machine::pass(random.u64(..20 * MICROSECOND));
                }
                while ended.load(Relaxed) < 3 {
                    machine::pass(MICROSECOND);
                }
                machine::pass(random.u64(..200 * MICROSECOND));
            }
        });
    }
}
