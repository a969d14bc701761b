//! Command queues.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::{self as cl, cl_command_queue_properties, cl_command_type, cl_int};
use weft_device::{Allocation, Hints, Level, Urgency};
use weft_os::sync::Mutex;

use crate::event::Source;
use crate::host_writes::HostWrites;
use crate::job::{Job, Order};
use crate::scheduler::Scheduler;
use crate::{CommandBuilder, Context, Device, Error, Event, Header, Object, Result, ensure, error, headroom};

/// The system is asked whether a backlog fits each time that it has grown by this many commands.
const BACKLOG_CHECK_INTERVAL: usize = 1024;

#[repr(C)]
pub struct Queue {
    header: Header,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    /// As the application gave them to clCreateCommandQueueWithProperties.
    pub property_list: Vec<u64>,
    flags: AtomicU64,
    /// The index of the device's domain in the context.
    pub(crate) domain: usize,
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) host_writes: Mutex<HostWrites>,
    /// The first failure of the device since the last clFinish.
    fault: Mutex<Option<Error>>,
    /// Once a kernel has needed it.
    pub(crate) printf_buffer: OnceLock<Box<dyn Allocation>>,
}

/// What the application says of every command.
#[derive(Clone, Copy)]
pub struct Enqueue<'a> {
    pub command_type: cl_command_type,
    pub waits: &'a [Arc<Event>],
    pub wants_event: bool,
    pub blocking: bool,
}

impl Enqueue<'_> {
    /// In an out-of-order queue only markers and barriers have a place. With no wait list, they follow all the others.
    fn order_among_unordered(&self) -> Order {
        match self.command_type {
            cl::CL_COMMAND_MARKER => Order::OutOfOrder { after_all: self.waits.is_empty(), before_all: false },
            cl::CL_COMMAND_BARRIER => Order::OutOfOrder { after_all: self.waits.is_empty(), before_all: true },
            _ => Order::ANY,
        }
    }
}

/// The priority or the throttle that a list of properties asks for. The two have the same values.
fn hinted_level(property_list: &[u64], hint: u64) -> Result<Level> {
    let Some(&[_, value]) = property_list.as_chunks().0.iter().find(|[name, _]| *name == hint) else {
        return Ok(Level::Medium);
    };
    match value.try_into() {
        Ok(cl::CL_QUEUE_PRIORITY_HIGH_KHR) => Ok(Level::High),
        Ok(cl::CL_QUEUE_PRIORITY_MED_KHR) => Ok(Level::Medium),
        Ok(cl::CL_QUEUE_PRIORITY_LOW_KHR) => Ok(Level::Low),
        _ => Err(error!(CL_INVALID_VALUE, "{value:#x} is not high, medium or low, for the hint {hint:#x}")),
    }
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Queue {
    const NAME: &'static str = "command queue";
    const INVALID: cl_int = cl::CL_INVALID_COMMAND_QUEUE;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl Queue {
    /// The properties that every device offers.
    pub const PROPERTIES: cl_command_queue_properties =
        cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | cl::CL_QUEUE_PROFILING_ENABLE;

    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        flags: cl_command_queue_properties,
        property_list: Vec<u64>,
    ) -> Result<Arc<Self>> {
        let domain = context.domain_of(device)?;
        let known = Self::PROPERTIES | cl::CL_QUEUE_ON_DEVICE | cl::CL_QUEUE_ON_DEVICE_DEFAULT;
        ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} has bits that are no queue properties");
        let priority = hinted_level(&property_list, cl::CL_QUEUE_PRIORITY_KHR)?;
        let hints = Hints { priority, throttle: hinted_level(&property_list, cl::CL_QUEUE_THROTTLE_KHR)? };
        ensure!(flags & !Self::PROPERTIES == 0, CL_INVALID_QUEUE_PROPERTIES, "Weft has no queues on the device");
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            context: context.clone(),
            device: device.clone(),
            property_list,
            flags: flags.into(),
            domain,
            scheduler: Scheduler::new(device, device.max_concurrent_commands(), hints)?,
            host_writes: Mutex::default(),
            fault: Mutex::default(),
            printf_buffer: OnceLock::new(),
        }))
    }

    pub fn flags(&self) -> cl_command_queue_properties {
        self.flags.load(Ordering::Relaxed)
    }

    /// OpenCL 1.0's clSetCommandQueueProperty. Returns the properties as they were.
    pub fn set_flags(&self, flags: cl_command_queue_properties, enable: bool) -> Result<cl_command_queue_properties> {
        ensure!(flags & !Self::PROPERTIES == 0, CL_INVALID_VALUE, "{flags:#x} has bits that are no queue properties");
        // The order of commands may change, and those enqueued so far keep theirs.
        self.scheduler.finish();
        let old = self.flags();
        self.flags.store(if enable { old | flags } else { old & !flags }, Ordering::Relaxed);
        Ok(old)
    }

    /// Checks the wait list, has `describe` say what the command does, and enqueues it. So a command that has been
    /// described is sure to be enqueued.
    #[inline]
    pub fn enqueue<T>(
        self: &Arc<Self>,
        request: Enqueue<'_>,
        describe: impl FnOnce(&mut CommandBuilder<'_>) -> Result<T>,
    ) -> Result<(Arc<Event>, T)> {
        self.admit(&request)?;
        let mut builder = CommandBuilder::new(self, request);
        let answer = describe(&mut builder)?;
        let urgency = self.settle(&request, &mut builder);
        let source = Source::Queue(self.clone());
        // SAFETY: each of the builder's methods has the job keep what its steps name, or has its own caller's promise.
        let event = unsafe { self.scheduler.add(source, &mut builder.job, request.waits, urgency) };
        self.context.svm.in_flight.add(&event, builder.svm_use);
        if let Some(gate) = builder.gate {
            self.add_marker(event.gate.get_or_init(|| gate).clone(), builder.job.order);
        }
        if request.blocking {
            self.scheduler.flush_all_but(event.stream_index());
            event.wait()?;
        } else {
            self.scheduler.stream(event.stream_index()).make_room();
        }
        Ok((event, answer))
    }

    /// Makes the checks that every command needs.
    #[inline]
    pub(crate) fn admit(self: &Arc<Self>, request: &Enqueue<'_>) -> Result<()> {
        request.waits.iter().try_for_each(|wait| self.context.check_owns(&**wait))?;
        headroom::check_for_new_work()?;
        // Every event holds its queue, so this counts commands without a lock.
        if Arc::strong_count(self).is_multiple_of(BACKLOG_CHECK_INTERVAL) {
            headroom::check_for_backlog(self.scheduler.held_count())?;
        }
        Ok(())
    }

    /// Notes what a command that has been described may write, and settles its order and its urgency.
    #[inline(always)]
    pub(crate) fn settle(&self, request: &Enqueue<'_>, builder: &mut CommandBuilder<'_>) -> Urgency {
        if !builder.host_writes.is_empty() && !request.blocking {
            let writer = self.host_writes.lock().add(builder.host_writes.clone());
            builder.retain(writer);
        }
        let flags = self.flags();
        let is_in_order = flags & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        builder.job.order = if is_in_order { Order::InOrder } else { request.order_among_unordered() };
        Urgency {
            watched: request.wants_event || builder.gate.is_some(),
            awaited: request.blocking,
            timed: request.wants_event && flags & cl::CL_QUEUE_PROFILING_ENABLE != 0,
        }
    }

    #[cold]
    fn add_marker(self: &Arc<Self>, wait: Arc<Event>, order: Order) {
        let mut job = Job { order, ..Job::new(cl::CL_COMMAND_MARKER) };
        let urgency = Urgency { watched: true, ..Urgency::default() };
        // SAFETY: it has no steps.
        unsafe { self.scheduler.add(Source::Queue(self.clone()), &mut job, &[wait], urgency) };
    }

    pub fn flush(&self) {
        self.scheduler.flush();
    }

    /// Fails if the device failed a command since the last call, as the application may hold no event to learn it by.
    pub fn finish(&self) -> Result<()> {
        self.scheduler.finish();
        let fault = self.fault.lock().take();
        fault.map_or(Ok(()), |fault| Err(error!(CL_OUT_OF_RESOURCES, "a command failed: {}", fault.reason())))
    }

    pub(crate) fn note_fault(&self, error: &Error) {
        self.fault.lock().get_or_insert_with(|| error.clone());
    }
}
