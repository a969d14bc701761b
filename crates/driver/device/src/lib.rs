//! The traits that a back end fills, and the commands that it receives.
//!
//! # The contract
//!
//! **Everything arrives validated.** Ranges lie inside their allocations, groups fit the kernel's limits, and no size
//! is zero. A command names memory by its address, so [`Stream::submit`] is `unsafe`: its caller keeps that memory.
//!
//! **A launch is prepared once** and may then be submitted any number of times, to any of its device's streams.
//!
//! **A back end knows only bytes and addresses.** Images are linear memory, so their copies and fills are boxes. The
//! runtime builds image descriptors, printf buffers and program-scope variables out of ordinary allocations and
//! commands, and it moves buffers between devices. A GPU may offer [`Textures`] over that same memory.
//!
//! **A [`Stream`] runs its commands in order**, each seeing the effects of those before it, and reports each exactly
//! once, in order, even after a failure. Streams are independent of each other: the runtime holds a command back until
//! what it needs from other streams, and from user events, has been reported, unless the stream can [`Stream::follow`].
//!
//! **Reports come from outside all locks.** A [`Completion`] may submit to any stream and drop any object, the
//! reporting stream included. It never waits and never runs the application's event callbacks. It is not called from
//! inside [`Stream::submit`], [`Stream::follow`] or [`Stream::flush`], which the runtime calls with a lock held. Every method may be
//! called from any thread.
//!
//! **Discovery is quick.** A back end exports `fn devices() -> Vec<Arc<dyn Device>>`, which starts no thread or
//! process unless a setting asks for it; the first stream may.
//!
//! **Nothing is torn down at exit.** A library that tears itself down is entered under an [`ExitGuard`].
//!
//! **A forked child uses none of its parent's streams, programs or allocations**, and only the devices that say
//! [`Device::survives_fork`].
//!
//! **The calling thread's floating-point flags and traps are the application's.** A back end computes in integers, or
//! within `weft_os::float::in_default_environment`.

mod capabilities;
mod command;
mod error;
mod exit;
pub mod finding;
mod hints;
mod host;
mod launch;
mod mapping;
mod notes;
mod recording;
mod thread_stream;
mod watch;

use std::{any::Any, sync::Arc};

use weft_abi::image;

pub use capabilities::{
    BuiltInKernel, Capabilities, Kind, MemoryModel, NvidiaAttributes, PciAddress, Svm, Usm, VectorWidths,
};
pub use command::{Command, Completion, Fill, Place, Side, Submission, Ticket, Times, Transfer, Urgency};
pub use error::{Error, ErrorKind, Result};
pub use exit::ExitGuard;
pub use hints::{Hints, Level};
pub use host::HostMemory;
pub use launch::{Arguments, Code, Grid, KernelLimits, Launch, Run, Specialization};
pub use mapping::HUGE_PAGE;
pub use notes::{note, notes};
pub use recording::{Recording, Step};
pub use thread_stream::ThreadStream;
pub use watch::{Reach, Watch, Written};
pub use weft_abi::note::{Note, NoteState};
pub use weft_os::clock::host_time;

/// One compute device.
pub trait Device: Send + Sync {
    fn capabilities(&self) -> &Capabilities;

    /// Allocates `size` bytes, aligned to at least 128, with unspecified contents.
    fn allocate(&self, size: u64, placement: Placement) -> Result<Box<dyn Allocation>>;

    /// Takes a linked program. It should be cheap: machine code is made when a kernel is first needed. An error fails the build.
    fn load(&self, program: &weft_program::Program) -> Result<Box<dyn Program>>;

    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// The same, on a device that can act on some hints.
    fn create_hinted_stream(&self, _hints: Hints) -> Result<Box<dyn Stream>> {
        self.create_stream()
    }

    /// Takes some steps of a command buffer, if the device can run them more cheaply together. Any of its streams may
    /// then be given them as a [`Command::Replay`], any number of times, and several streams at once. After `None` they
    /// arrive as ordinary commands. It must not wait for a command.
    ///
    /// `previous` is what it answered for the same steps before some launches were updated. That may still be replayed.
    fn record(&self, _steps: &Arc<[Step]>, _previous: Option<&Recording>) -> Option<Recording> {
        None
    }

    /// Lets the texture units filter a 2D image whose pixels are in one of this device's allocations. After `None` it
    /// is filtered in software.
    fn create_textures(&self, _image: &image::Descriptor) -> Option<Box<dyn Textures>> {
        None
    }

    /// Whether a forked child can make streams, programs and allocations of its own on it.
    fn survives_fork(&self) -> bool {
        false
    }

    /// A device made of `count` of this one's compute units, from `first` on. Only asked of a device whose
    /// capabilities say `partitions`. It shares this one's memory, and runs the code of its programs.
    fn partition(&self, _first: u32, _count: u32) -> Result<Arc<dyn Device>> {
        Err(Error::new(ErrorKind::Resources, "this device cannot be partitioned"))
    }
}

/// Where an allocation should lie. A [`MemoryModel::Host`] device answers each with [`HostMemory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Placement {
    /// Where kernels reach it fastest. Its address is a [`Place::Device`].
    Device,
    /// In this process, where transfers reach it fastest. Its address is a [`Place::Host`].
    Host,
    /// Where both the host and kernels can use it. Only asked of a device whose [`MemoryModel`] is shared, or with
    /// [`Svm`] or [`Usm::Unified`], and then its two addresses must be the same.
    Shared,
    /// The same, but it stays in the host's memory. Only asked of a device with [`Usm::Unified`].
    Pinned,
}

/// Memory that is freed on drop.
///
/// # Safety
/// Until then, the addresses stay the same, and reach as many bytes as were asked for, which nothing else owns.
pub unsafe trait Allocation: Send + Sync {
    fn address(&self) -> u64;

    /// Where the host sees a [`Placement::Shared`] or [`Placement::Host`] allocation.
    fn host_address(&self) -> u64;

    /// Whether every byte was zero at first. Otherwise the runtime clears what the application could read unwritten.
    fn is_zeroed(&self) -> bool {
        false
    }
}

/// Views of an image for the texture units. They are dropped only after the launches that use them have been reported.
pub trait Textures: Send + Sync {
    fn handles(&self) -> image::Textures;
}

/// A linked program on one device.
pub trait Program: Send + Sync {
    /// One of the kernels in the program's description, or its hidden initializer. It should be cheap too. The
    /// runtime asks once for each and keeps the answer.
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>>;

    /// What loading it adds to the build log.
    fn log(&self) -> &str {
        ""
    }
}

/// A kernel on one device. Its methods are called with no lock held, and may wait for the compiler.
pub trait Kernel: Send + Sync {
    /// Asked once.
    fn limits(&self) -> Result<KernelLimits>;

    /// The group size for a launch that names none. It must divide `global` and fit the limits.
    fn choose_group(&self, global: [u64; 3]) -> [u32; 3];

    /// A hint that the application has begun to set the kernel's arguments. It must not wait.
    fn expect_launch(&self) {}

    /// Finds or makes the code for a launch. It is called at every enqueue, so a hit must be cheap. Whatever can be
    /// known to fail, such as private memory that cannot be had, should fail here, where the application sees it.
    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<Code>;

    /// The same with checks compiled in. `None` where the device has no checker.
    fn prepare_checked(&self, _grid: &Grid, _specialization: &Specialization, _watch: Watch) -> Option<Result<Code>> {
        None
    }
}

/// An in-order queue of commands. It is dropped only when all its commands have been, or are being, reported.
///
/// # Safety
/// A stream touches the memory that a command names only between the command's submission and its report.
pub unsafe trait Stream: Any + Send + Sync {
    /// Appends a command and returns without running it. Calls for one stream never overlap. A command that cannot
    /// be started is reported as failed, in its turn.
    ///
    /// # Safety
    /// All memory that the command names, or that its kernel reaches, stays valid for that use until the command is
    /// reported. A launch's code comes from [`Kernel::prepare`], for that grid and those arguments.
    unsafe fn submit(&self, submission: Submission) -> Ticket;

    /// Has the next command wait for one that another stream has been given, if the device can see to that. It then
    /// starts after that one has ended, and is reported after it. Calls never overlap with [`Self::submit`].
    fn follow(&self, _leader: &dyn Stream, _ticket: Ticket) -> bool {
        false
    }

    /// Called after an enqueue that does not block, with no lock held. A stream that has kept many short commands back
    /// may run and report them on this thread.
    fn make_room(&self) {}

    /// Sees to it that every command submitted so far runs and is reported with no further call.
    fn flush(&self);

    /// The last command that needs no flush: it has been reported, or will be with no further call.
    fn due(&self) -> Ticket;

    /// Returns once the report of that command has returned. The calling thread may do the work, and the reporting.
    /// Several threads may wait at once.
    fn wait(&self, ticket: Ticket);
}
