//! Contexts.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use opencl_sys::{self as cl, cl_context_properties, cl_int};
use parking_lot::{Mutex, RwLock};
use weft_device::{Command, Urgency};

use crate::event::Source;
use crate::schedule::Schedule;
use crate::svm::SvmAllocations;
use crate::work::Job;
use crate::{Destructors, Device, Event, Header, Memory, Object, Result, ensure, error, fork};

/// The application's callback for errors.
pub type ErrorCallback = Box<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    header: Header,
    pub devices: Vec<Arc<Device>>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub destructors: Destructors,
    pub(crate) error_callback: Option<ErrorCallback>,
    pub(crate) homes: Arc<[Home]>,
    pub(crate) svm: SvmAllocations,
    /// The buffers that have device addresses, by home and address.
    pub(crate) addressed: RwLock<BTreeMap<(usize, u64), Weak<Memory>>>,
}

/// A device where buffers can live. Sub-devices share their ancestor's.
pub(crate) struct Home {
    pub device: Arc<Device>,
    /// Runs the runtime's own commands.
    service: Mutex<Option<Arc<Schedule>>>,
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Context {
    const NAME: &'static str = "context";
    const INVALID: cl_int = cl::CL_INVALID_CONTEXT;

    fn context(&self) -> Option<&Context> {
        Some(self)
    }
}

/// The devices without repeats, in their order.
pub(crate) fn distinct<'a>(devices: impl IntoIterator<Item = &'a Arc<Device>>) -> Vec<Arc<Device>> {
    let mut kept: Vec<Arc<Device>> = Vec::new();
    for device in devices {
        if !kept.iter().any(|other| Arc::ptr_eq(other, device)) {
            kept.push(device.clone());
        }
    }
    kept
}

impl Context {
    pub fn new(
        devices: &[Arc<Device>],
        properties: Vec<cl_context_properties>,
        error_callback: Option<ErrorCallback>,
    ) -> Result<Arc<Self>> {
        fork::check()?;
        fork::watch();
        weft_program::warm_up();
        let homes = distinct(devices.iter().map(Device::ancestor));
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            devices: distinct(devices),
            properties,
            destructors: Destructors::default(),
            error_callback,
            homes: homes.into_iter().map(|device| Home { device, service: Mutex::default() }).collect(),
            svm: SvmAllocations::default(),
            addressed: RwLock::default(),
        }))
    }

    /// Tells the application's callback, if it gave one, of an error.
    pub fn notify(&self, sentence: &str) {
        if let Some(error_callback) = &self.error_callback {
            error_callback(sentence);
        }
    }

    pub(crate) fn check_device(&self, device: &Arc<Device>) -> Result<()> {
        let is_member = self.devices.iter().any(|member| Arc::ptr_eq(member, device));
        ensure!(is_member, CL_INVALID_DEVICE, "{} is not in the context", device.name());
        Ok(())
    }

    /// The index of a device's home.
    pub(crate) fn home_of(&self, device: &Arc<Device>) -> Result<usize> {
        self.check_device(device)?;
        let home = self.homes.iter().position(|home| Arc::ptr_eq(&home.device, device.ancestor()));
        home.ok_or_else(|| error!(CL_INVALID_DEVICE, "{} has no memory in the context", device.name()))
    }

    /// Checks that an object belongs here.
    pub(crate) fn check_owns<T: Object>(&self, object: &T) -> Result<()> {
        let is_ours = object.context().is_some_and(|owner| std::ptr::eq(owner, self));
        ensure!(is_ours, CL_INVALID_CONTEXT, "the {} belongs to another context", T::NAME);
        Ok(())
    }

    pub fn check_images(&self) -> Result<()> {
        let has_images = self.devices.iter().any(|device| device.has_images());
        ensure!(has_images, CL_INVALID_OPERATION, "no device in the context has images");
        Ok(())
    }

    /// The largest allocation that some device takes.
    pub(crate) fn max_allocation_size(&self) -> u64 {
        self.homes.iter().map(|home| home.device.capabilities().max_allocation_size).max().unwrap_or(0)
    }

    /// The buffer that holds a device address.
    pub(crate) fn buffer_at(&self, home: usize, address: u64) -> Option<Arc<Memory>> {
        let (start, buffer) = {
            let addressed = self.addressed.read();
            let (&(_, start), buffer) = addressed.range((home, 0)..=(home, address)).next_back()?;
            (start, buffer.upgrade()?)
        };
        (address - start <= buffer.size).then_some(buffer)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.destructors.run();
    }
}

impl Home {
    /// Starts a job of the runtime's own, after some events.
    pub fn start(&self, mut job: Job, waits: &[Arc<Event>], awaited: bool) -> Result<Arc<Event>> {
        let mut service = self.service.lock();
        let schedule = match &*service {
            Some(schedule) => schedule.clone(),
            None => service.insert(Arc::new(Schedule::new(self.device.back_end.create_stream()?))).clone(),
        };
        drop(service);
        let urgency = Urgency { watched: true, awaited, timed: false };
        Ok(schedule.add(Source::Service(schedule.clone()), &mut job, waits, urgency))
    }

    /// Runs commands of the runtime's own to their end.
    pub fn run(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        let mut job = Job::new(cl::CL_COMMAND_MARKER);
        job.commands.extend(commands);
        self.start(job, &[], true)?.wait()
    }
}
