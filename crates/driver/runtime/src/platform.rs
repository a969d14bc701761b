//! The platform and its devices.

use std::sync::{Arc, OnceLock};

use opencl_sys::{self as cl, cl_device_type, cl_int};
use weft_device::MemoryModel;

use crate::{Context, Device, Header, Object, Result, ensure, fork};

/// Finds the back ends' devices.
type Discover = fn() -> Vec<Arc<dyn weft_device::Device>>;

#[repr(C)]
pub struct Platform {
    header: Header,
    discover: Discover,
    devices: OnceLock<Vec<Arc<Device>>>,
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Platform {
    const NAME: &'static str = "platform";
    const INVALID: cl_int = cl::CL_INVALID_PLATFORM;

    fn context(&self) -> Option<&Context> {
        None
    }
}

impl Platform {
    /// `discover` is called when devices are first asked for.
    pub fn new(discover: Discover) -> Arc<Self> {
        Arc::new(Self { header: Header::new::<Self>(), discover, devices: OnceLock::new() })
    }

    pub fn devices(&self) -> &[Arc<Device>] {
        self.devices.get_or_init(|| {
            let found = weft_os::float::in_default_environment(self.discover);
            if found.iter().any(|device| device.capabilities().memory_model != MemoryModel::Host) {
                fork::watch();
            }
            found.into_iter().map(Device::new_root).collect()
        })
    }

    /// At least one device. The default device is the first.
    pub fn devices_of_type(&self, types: cl_device_type) -> Result<Vec<Arc<Device>>> {
        const KNOWN: cl_device_type = (cl::CL_DEVICE_TYPE_CUSTOM << 1) - 1;
        let is_valid = types != 0 && (types & !KNOWN == 0 || types & cl::CL_DEVICE_TYPE_ALL == cl::CL_DEVICE_TYPE_ALL);
        ensure!(is_valid, CL_INVALID_DEVICE_TYPE, "{types:#x} is no device type");
        let wants_default = types & cl::CL_DEVICE_TYPE_DEFAULT != 0;
        let matching = (self.devices().iter().enumerate())
            .filter(|(index, device)| device.device_type() & types != 0 || (wants_default && *index == 0));
        let devices: Vec<_> = matching.map(|(_, device)| device.clone()).collect();
        ensure!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of type {types:#x}");
        Ok(devices)
    }
}
