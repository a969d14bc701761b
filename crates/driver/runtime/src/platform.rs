//! The platform and its devices.

use std::sync::{Arc, OnceLock};

use opencl_sys::{self as cl, cl_device_type, cl_int};
use weft_os::{fork::PerProcess, sync::Mutex};

use crate::{Context, Device, Header, Object, Result, ensure};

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
        self.devices.get().unwrap_or_else(|| {
            // The cell's own lock would stay held in a child that was forked during discovery.
            static DISCOVERING: PerProcess<Mutex<()>> = PerProcess::new();
            let _discovering = DISCOVERING.get_or_init(Mutex::default).lock();
            self.devices.get().unwrap_or_else(|| {
                let found = weft_os::float::in_default_environment(self.discover);
                self.devices.get_or_init(|| found.into_iter().map(Device::new_root).collect())
            })
        })
    }

    /// At least one available device. The default device is the first that has a compiler, if any has.
    pub fn devices_of_type(&self, types: cl_device_type) -> Result<Vec<Arc<Device>>> {
        const KNOWN: cl_device_type = (cl::CL_DEVICE_TYPE_CUSTOM << 1) - 1;
        let is_valid = types != 0 && (types & !KNOWN == 0 || types & cl::CL_DEVICE_TYPE_ALL == cl::CL_DEVICE_TYPE_ALL);
        ensure!(is_valid, CL_INVALID_DEVICE_TYPE, "{types:#x} is no device type");
        let (available, lost): (Vec<_>, Vec<_>) = self.devices().iter().partition(|device| device.is_available());
        let is_of_type = |device: &Arc<Device>| device.device_type() & types != 0;
        let wants_default = types & cl::CL_DEVICE_TYPE_DEFAULT != 0;
        let default = available.iter().position(|device| device.has_compiler()).unwrap_or(0);
        let matching = available
            .into_iter()
            .enumerate()
            .filter(|&(index, device)| is_of_type(device) || (wants_default && index == default));
        let devices: Vec<_> = matching.map(|(_, device)| device.clone()).collect();
        for device in lost.into_iter().filter(|device| is_of_type(device) || wants_default) {
            match device.check_available() {
                Err(reason) if devices.is_empty() => return Err(reason.with_code(cl::CL_DEVICE_NOT_FOUND)),
                Err(reason) => tracing::warn!("{}", reason.reason()),
                Ok(()) => {}
            }
        }
        ensure!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of type {types:#x}");
        Ok(devices)
    }
}
