//! A word of the host's memory that the GPU writes when it reaches a point in a stream. A thread that watches it learns
//! of the end of a short command a microsecond sooner than CUDA tells.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant},
};

use weft_device::{Allocation, Placement};

use crate::{
    api::{Handle, Status},
    gpu::Gpu,
    memory::Block,
};

/// Only CUDA knows of a fault, after which the word is never written.
const PATIENCE: Duration = Duration::from_micros(50);

pub struct Semaphore(Block);

impl Semaphore {
    /// `None` if the driver is too old.
    pub fn new(gpu: &'static Gpu) -> Option<Self> {
        gpu.enter().ok()?.write_word?;
        let semaphore = Self(Block::new(gpu, size_of::<u32>() as u64, Placement::Host).ok()?);
        semaphore.word().store(0, Ordering::Relaxed);
        Some(semaphore)
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the block is aligned memory of the host, and lives as long as `self`.
        unsafe { AtomicU32::from_ptr(self.0.address() as *mut u32) }
    }

    /// Has the stream show `count` after all that it has been given. Returns whether it will.
    ///
    /// # Safety
    /// The stream is live, and the semaphore is kept until the stream has written it or has failed.
    pub unsafe fn set(&self, gpu: &'static Gpu, stream: Handle, count: u32) -> bool {
        let Ok(cuda) = gpu.enter() else { return false };
        // SAFETY: the caller's promise. With no flags, the write follows a fence.
        cuda.write_word.is_some_and(|write| unsafe { write(stream, self.0.address(), count, 0) } == Status::SUCCESS)
    }

    pub fn shows(&self, count: u32) -> bool {
        self.word().load(Ordering::Acquire) == count
    }

    /// Returns when it shows `count`, or after a short while.
    pub fn watch(&self, count: u32) {
        let start = Instant::now();
        while !self.shows(count) && start.elapsed() < PATIENCE {
            std::hint::spin_loop();
        }
    }
}
