//! One command buffer, with all that it needs until the GPU has run it.

use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;
use weft_device::{Code, ExitGuard, Result, Transfer, host_time};

use crate::bindings::{Layout, Sets};
use crate::gpu::{Gpu, failed};
use crate::memory::{ALIGNMENT, Buffer, Spot};
use crate::recording::Captured;

/// The commands in a batch. More would keep the GPU waiting for its first.
pub const MAX_COMMANDS: usize = 64;

/// Staging memory starts small, and grows once for large transfers.
const SMALL_STAGING: u64 = 256 << 10;
pub const MAX_STAGING: u64 = 4 << 20;

/// Part of a batch's staging buffer.
#[derive(Clone, Copy)]
pub struct Room {
    pub host: u64,
    pub address: u64,
}

pub struct Batch {
    gpu: &'static Gpu,
    level: vk::CommandBufferLevel,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    queries: vk::QueryPool,
    stamps: u32,
    staging: Option<(Buffer, u64)>,
    staged: u64,
    /// The next operation belongs to a new command.
    needs_barrier: bool,
    bound: vk::Pipeline,
    sets: Sets,
    /// The owners of the pipelines and the secondary buffers that it names.
    code: Vec<Code>,
    /// Copies out of the staging buffer, for the host to make afterwards.
    pub downloads: Vec<Transfer>,
    pub submitted_at: u64,
}

impl Batch {
    /// A secondary one is never submitted, but executed by others, any number of times.
    pub fn new(gpu: &'static Gpu, level: vk::CommandBufferLevel) -> Result<Self> {
        let mut batch = Self {
            gpu,
            level,
            pool: vk::CommandPool::null(),
            commands: vk::CommandBuffer::null(),
            fence: vk::Fence::null(),
            queries: vk::QueryPool::null(),
            stamps: 0,
            staging: None,
            staged: 0,
            needs_barrier: true,
            bound: vk::Pipeline::null(),
            sets: Sets::new(gpu),
            code: Vec::new(),
            downloads: Vec::new(),
            submitted_at: 0,
        };
        let failed = failed("make a command buffer");
        let is_primary = level == vk::CommandBufferLevel::PRIMARY;
        let flags = if is_primary { vk::CommandPoolCreateFlags::TRANSIENT } else { Default::default() };
        let pool = vk::CommandPoolCreateInfo::default().flags(flags);
        let queries = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        // SAFETY: the descriptions are valid.
        unsafe {
            batch.pool = gpu.raw.create_command_pool(&pool.queue_family_index(gpu.family), None).map_err(&failed)?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(batch.pool).command_buffer_count(1);
            batch.commands = gpu.raw.allocate_command_buffers(&one.level(level)).map_err(&failed)?[0];
            if !is_primary {
                return Ok(batch);
            }
            batch.fence = gpu.raw.create_fence(&vk::FenceCreateInfo::default(), None).map_err(&failed)?;
            let queries = queries.query_count(2 * MAX_COMMANDS as u32);
            batch.queries = gpu.raw.create_query_pool(&queries, None).map_err(&failed)?;
        }
        Ok(batch)
    }

    /// Starts recording. Only a new or a finished batch may begin.
    pub fn begin(&mut self) -> Result<()> {
        self.stamps = 0;
        self.staged = 0;
        self.needs_barrier = true;
        self.bound = vk::Pipeline::null();
        let nothing = vk::CommandBufferInheritanceInfo::default();
        let usage = vk::CommandBufferBeginInfo::default();
        let usage = match self.level {
            vk::CommandBufferLevel::PRIMARY => usage.flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT),
            _ => usage.flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE).inheritance_info(&nothing),
        };
        // SAFETY: the GPU is not using the pools.
        let begun = unsafe {
            self.sets.reset()?;
            let reset = self.gpu.raw.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty());
            reset.and_then(|()| self.gpu.raw.begin_command_buffer(self.commands, &usage))
        };
        begun.map_err(failed("record commands"))
    }

    /// `None` if there is no room until the batch has run.
    pub fn room(&mut self, size: u64) -> Result<Option<Room>> {
        let end = self.staged + size;
        if self.staging.as_ref().is_none_or(|&(_, capacity)| end > capacity) {
            if self.staged > 0 {
                return Ok(None);
            }
            let capacity = if size > SMALL_STAGING { MAX_STAGING } else { SMALL_STAGING };
            self.staging = Some((Buffer::new(self.gpu, capacity, MemoryLocation::GpuToCpu)?, capacity));
        }
        let at = std::mem::replace(&mut self.staged, end.next_multiple_of(ALIGNMENT));
        Ok(self.staging.as_ref().map(|(buffer, _)| Room { host: buffer.host + at, address: buffer.address + at }))
    }

    /// What is recorded next sees the effects of all before it.
    pub fn next_command(&mut self) {
        self.needs_barrier = true;
    }

    fn barrier(&self, stages: vk::PipelineStageFlags, access: vk::AccessFlags) {
        let written = vk::AccessFlags::SHADER_WRITE | vk::AccessFlags::TRANSFER_WRITE;
        let barrier = vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(access);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the buffer is recording.
        unsafe { self.gpu.raw.cmd_pipeline_barrier(self.commands, STAGES, stages, flags, &[barrier], &[], &[]) };
    }

    fn ordered(&mut self) -> vk::CommandBuffer {
        use vk::AccessFlags as Access;
        if std::mem::take(&mut self.needs_barrier) {
            self.barrier(
                STAGES,
                Access::SHADER_READ | Access::SHADER_WRITE | Access::TRANSFER_READ | Access::TRANSFER_WRITE,
            );
        }
        self.commands
    }

    pub fn copy(&mut self, source: vk::Buffer, target: vk::Buffer, regions: &[vk::BufferCopy]) {
        // SAFETY: the runtime has checked the ranges, and keeps the buffers.
        unsafe { self.gpu.raw.cmd_copy_buffer(self.ordered(), source, target, regions) };
    }

    /// The offset and the size are multiples of 4.
    pub fn fill(&mut self, target: Spot, size: u64, word: u32) {
        // SAFETY: as for `copy`.
        unsafe { self.gpu.raw.cmd_fill_buffer(self.ordered(), target.buffer, target.offset, size, word) };
    }

    /// For the next dispatch, whose code owns the layout.
    pub fn bind_buffers(&mut self, layout: &Layout, bound: &[u64]) -> Result<()> {
        let sets = [self.sets.make(layout, bound)?];
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: the buffer is recording, and the set has this layout.
        unsafe { self.gpu.raw.cmd_bind_descriptor_sets(self.commands, point, layout.pipeline, 0, &sets, &[]) };
        Ok(())
    }

    /// `code` owns the pipeline.
    pub fn dispatch(&mut self, code: &Code, pipeline: vk::Pipeline, pushed: &[u8], [x, y, z]: [u32; 3]) {
        let device = &self.gpu.raw;
        let commands = self.ordered();
        // SAFETY: the batch keeps the code, and the compiler has fitted the push constants to the layout.
        unsafe {
            if std::mem::replace(&mut self.bound, pipeline) != pipeline {
                self.code.push(code.clone());
                device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            }
            if !pushed.is_empty() {
                device.cmd_push_constants(commands, self.gpu.layout, vk::ShaderStageFlags::COMPUTE, 0, pushed);
            }
            device.cmd_dispatch(commands, x, y, z);
        }
    }

    /// The captured batch has its own barriers, before its first command too.
    pub fn execute(&mut self, captured: &Arc<Captured>) {
        self.code.push(captured.clone());
        // Vulkan forgets what was bound.
        self.bound = vk::Pipeline::null();
        self.needs_barrier = true;
        // SAFETY: the buffer is recording, and keeps the other, which has ended its own recording.
        unsafe { self.gpu.raw.cmd_execute_commands(self.commands, &[captured.batch.commands]) };
    }

    /// Notes when all that came before has ended, at most twice for each command. Returns the stamp's index.
    pub fn stamp(&mut self) -> usize {
        let device = &self.gpu.raw;
        let commands = self.ordered();
        // SAFETY: the pool has room, and each query is reset before its use.
        unsafe {
            if self.stamps == 0 {
                device.cmd_reset_query_pool(commands, self.queries, 0, 2 * MAX_COMMANDS as u32);
            }
            device.cmd_write_timestamp(commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, self.queries, self.stamps);
        }
        self.stamps += 1;
        self.stamps as usize - 1
    }

    pub fn end(&mut self) -> Result<()> {
        // SAFETY: the buffer is recording.
        unsafe { self.gpu.raw.end_command_buffer(self.commands) }.map_err(failed("record commands"))
    }

    pub fn submit(&mut self) -> Result<()> {
        self.barrier(vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ | vk::AccessFlags::HOST_WRITE);
        self.submitted_at = host_time();
        self.end()?;
        // SAFETY: the executor keeps a submitted batch until `finish` has returned.
        unsafe { self.gpu.submit(self.commands, self.fence) }
    }

    /// Whether the GPU has yet to end a submitted batch.
    pub fn is_running(&self) -> bool {
        // SAFETY: the fence is this batch's alone.
        unsafe { self.gpu.raw.get_fence_status(self.fence) == Ok(false) }
    }

    /// Waits for a submitted batch and completes its downloads. Returns the nanoseconds from its first stamp to each.
    pub fn finish(&mut self) -> Result<Vec<u64>> {
        let mut ticks = vec![0u64; self.stamps as usize];
        // SAFETY: it was submitted, and the runtime keeps the downloads' targets until they are reported.
        unsafe {
            self.gpu.wait(self.fence)?;
            self.downloads.drain(..).for_each(|download| download.run_on_host());
            if !ticks.is_empty() {
                let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
                self.gpu
                    .raw
                    .get_query_pool_results(self.queries, 0, &mut ticks, flags)
                    .map_err(failed("read times"))?;
            }
        }
        self.code.clear();
        let physical = self.gpu.physical;
        let valid = u64::MAX.unbounded_shr(64 - physical.family.map_or(0, |(_, family)| family.timestamp_valid_bits));
        let period = f64::from(physical.properties.limits.timestamp_period);
        Ok(ticks.iter().map(|tick| ((tick.wrapping_sub(ticks[0]) & valid) as f64 * period) as u64).collect())
    }
}

const STAGES: vk::PipelineStageFlags = vk::PipelineStageFlags::from_raw(
    vk::PipelineStageFlags::COMPUTE_SHADER.as_raw() | vk::PipelineStageFlags::TRANSFER.as_raw(),
);

impl Drop for Batch {
    fn drop(&mut self) {
        let Some(_guard) = ExitGuard::unless_exiting() else { return };
        // SAFETY: the GPU is not running it, and null handles are ignored.
        unsafe {
            self.gpu.raw.destroy_command_pool(self.pool, None);
            self.gpu.raw.destroy_fence(self.fence, None);
            self.gpu.raw.destroy_query_pool(self.queries, None);
        }
    }
}
