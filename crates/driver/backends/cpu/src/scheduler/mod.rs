//! Runs commands on threads. It knows nothing of kernels.
//!
//! Each layer uses only those before it:
//!
//! 1. The [`topology`] divides the workers into clusters, each with a [`roster`] of who is awake.
//! 2. A [`job`] is a parallel loop with work stealing.
//! 3. The [`board`] lists the jobs that want helpers.
//! 4. The [`pool`]'s workers take jobs from the board, and streams from its run queue.
//! 5. A [`team`] decides how many threads a loop is worth, and a [`stream`] which thread runs its commands.
//!
//! They take every lock, atomic, thread and clock from [`sync`], and two tests build them on other such modules.
//! tests/loom explores their interleavings under the C++ memory model, and tests/model runs them on simulated machines.

mod board;
mod job;
mod pool;
mod roster;
mod stream;
mod sync;
mod team;
#[cfg(test)]
mod tests;
mod topology;

pub use job::Work;
pub use pool::{MAX_THREADS, Pool};
pub use stream::{CpuStream, Execute};
pub use team::{Task, Team};
pub use topology::Topology;
