//! Runs commands on threads. It knows nothing of kernels.
//!
//! Each layer uses only those before it:
//!
//! 1. A [`job`] is a parallel loop with work stealing.
//! 2. The [`board`] lists the jobs that want helpers.
//! 3. The [`pool`]'s workers take jobs from the board, and streams from its run queue.
//! 4. A [`team`] decides how many threads a loop is worth, and a [`stream`] which thread runs its commands.
//!
//! They take every lock, atomic, thread and clock from [`sync`]. tests/loom builds them on another such module, and
//! explores their interleavings under the C++ memory model.

mod board;
mod job;
mod pool;
mod stream;
mod sync;
mod team;
#[cfg(test)]
mod tests;

pub use job::Work;
pub use pool::{MAX_THREADS, Pool};
pub use stream::{CpuStream, Execute};
pub use team::{Task, Team};
