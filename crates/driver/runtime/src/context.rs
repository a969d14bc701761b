//! Contexts.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use opencl_sys::{self as cl, cl_context_properties, cl_int};
use weft_os::sync::RwLock;

use crate::domain::MemoryDomain;
use crate::svm::SvmAllocations;
use crate::{Destructors, Device, Header, Memory, Object, Result, ensure, error};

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
    pub(crate) domains: Arc<[MemoryDomain]>,
    pub(crate) svm: SvmAllocations,
    /// The buffers that have device addresses, by domain and address.
    pub(crate) by_device_address: RwLock<BTreeMap<(usize, u64), Weak<Memory>>>,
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
        devices.iter().try_for_each(|device| device.check_available())?;
        weft_program::warm_up();
        let domains = distinct(devices.iter().map(Device::root));
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            devices: distinct(devices),
            properties,
            destructors: Destructors::default(),
            error_callback,
            domains: domains.into_iter().map(MemoryDomain::new).collect(),
            svm: SvmAllocations::default(),
            by_device_address: RwLock::default(),
        }))
    }

    /// Tells the application's callback, if it gave one, of an error.
    pub fn notify(&self, sentence: &str) {
        if let Some(error_callback) = &self.error_callback {
            error_callback(sentence);
        }
    }

    pub fn check_device(&self, device: &Arc<Device>) -> Result<()> {
        let is_member = self.devices.iter().any(|member| Arc::ptr_eq(member, device));
        ensure!(is_member, CL_INVALID_DEVICE, "{} is not in the context", device.name());
        Ok(())
    }

    /// The index of a device's domain.
    pub(crate) fn domain_of(&self, device: &Arc<Device>) -> Result<usize> {
        self.check_device(device)?;
        let domain = self.domains.iter().position(|domain| Arc::ptr_eq(&domain.device, device.root()));
        domain.ok_or_else(|| error!(CL_INVALID_DEVICE, "{} has no memory in the context", device.name()))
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

    pub fn check_addresses(&self) -> Result<()> {
        let has_addresses = self.devices.iter().any(|device| device.has_addresses());
        ensure!(has_addresses, CL_INVALID_OPERATION, "no device in the context has cl_ext_buffer_device_address");
        Ok(())
    }

    /// The largest allocation that some device takes.
    pub(crate) fn max_allocation_size(&self) -> u64 {
        self.domains.iter().map(|domain| domain.device.capabilities().max_allocation_size).max().unwrap_or(0)
    }

    /// The buffer that holds a device address.
    pub(crate) fn buffer_at(&self, domain: usize, address: u64) -> Option<Arc<Memory>> {
        let (start, buffer) = {
            let buffers = self.by_device_address.read();
            let (&(_, start), buffer) = buffers.range((domain, 0)..=(domain, address)).next_back()?;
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
