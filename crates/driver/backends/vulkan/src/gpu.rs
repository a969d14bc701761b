//! The logical device and its queue, which all contexts share. Every call on it is made under an [`ExitGuard`].

use std::sync::OnceLock;

use ash::vk;
use weft_device::{Error, ErrorKind, ExitGuard, Result};
use weft_os::sync::Mutex;

use crate::{memory::Heap, physical::Physical};

pub struct Gpu {
    pub physical: &'static Physical,
    pub raw: ash::Device,
    pub family: u32,
    /// That of every pipeline without bindings: push constants and nothing else.
    pub layout: vk::PipelineLayout,
    pub heap: Heap,
    queue: Mutex<vk::Queue>,
    loss: OnceLock<Error>,
}

/// Names the step that failed, as in "cannot start the device".
pub fn failed(step: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| {
        let (kind, cause) = match code {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY => (ErrorKind::HostMemory, "the host's memory is full".into()),
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => (ErrorKind::Allocation, "the device's memory is full".into()),
            vk::Result::ERROR_DEVICE_LOST => (
                ErrorKind::Resources,
                "the device is lost, as happens when a kernel faults or outlasts the system's time limit".into(),
            ),
            _ => (ErrorKind::Resources, format!("{code:?}")),
        };
        Error::new(kind, format!("Vulkan cannot {step}: {cause}"))
    }
}

/// All have the same push constants.
pub fn pipeline_layout(
    physical: &Physical,
    device: &ash::Device,
    sets: &[vk::DescriptorSetLayout],
) -> Result<vk::PipelineLayout> {
    let size = physical.features(false).push_constants_size;
    let ranges = [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::COMPUTE, offset: 0, size }];
    let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges).set_layouts(sets);
    // SAFETY: the description is valid.
    unsafe { device.create_pipeline_layout(&info, None) }.map_err(failed("make a pipeline layout"))
}

impl Gpu {
    pub fn new(physical: &'static Physical) -> Result<Self> {
        let _guard = ExitGuard::new()?;
        let family = physical.family.map_or(0, |(index, _)| index);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[0.5])];
        let (mut sets, extensions) = physical.enabled();
        let core = sets.core;
        let mut features = sets.chain(physical.version, |name| extensions.contains(&name));
        let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        // Vulkan 1.0 by itself knows no chain of features.
        let info = if features.p_next.is_null() { info.enabled_features(&core) } else { info.push_next(&mut features) };
        // SAFETY: only what the GPU offers is asked for.
        unsafe {
            let raw = physical.instance.create_device(physical.handle, &info, None);
            let raw = raw.map_err(failed("start the device"))?;
            if !physical.is_software() {
                ExitGuard::arm();
            }
            Ok(Self {
                physical,
                family,
                layout: pipeline_layout(physical, &raw, &[])?,
                heap: Heap::new(physical, &raw)?,
                queue: Mutex::new(raw.get_device_queue(family, 0)),
                loss: OnceLock::new(),
                raw,
            })
        }
    }

    /// Fails for ever once the device is lost.
    pub fn check(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    fn outcome(&self, step: &'static str, result: ash::prelude::VkResult<()>) -> Result<()> {
        if result == Err(vk::Result::ERROR_DEVICE_LOST) {
            self.loss.get_or_init(|| failed("run commands")(vk::Result::ERROR_DEVICE_LOST));
        }
        result.map_err(failed(step))
    }

    /// # Safety
    /// The commands are recorded, the fence is unsignalled, and all that they use lives until [`Self::wait`] returns.
    pub unsafe fn submit(&self, commands: vk::CommandBuffer, fence: vk::Fence) -> Result<()> {
        self.check()?;
        let submission = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
        // SAFETY: the caller's promise, and the queue is locked.
        self.outcome("submit commands", unsafe { self.raw.queue_submit(*self.queue.lock(), &[submission], fence) })
    }

    /// Runs `work` while nothing is being submitted.
    pub fn between_submissions<T>(&self, work: impl FnOnce() -> T) -> T {
        let _queue = self.queue.lock();
        work()
    }

    /// Waits for a fence, and resets it.
    ///
    /// # Safety
    /// The fence was submitted, and no other thread uses it.
    pub unsafe fn wait(&self, fence: vk::Fence) -> Result<()> {
        // SAFETY: the caller's promise.
        let result = unsafe {
            self.raw.wait_for_fences(&[fence], true, u64::MAX).and_then(|()| self.raw.reset_fences(&[fence]))
        };
        self.outcome("finish commands", result)
    }
}
