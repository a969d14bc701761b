//! Sub-devices and timers.

use weft_device::host_time;
use weft_runtime::cl::{self, cl_device_partition_property, cl_int, cl_uint};
use weft_runtime::{Device, Partition, Result, ensure, error, fail};

use crate::entry::call;
use crate::handle::{Handle, RawHandle};
use crate::pointer::{InArray, Listing, Out, OutArray};

/// # Safety
/// Unless it is null, `properties` must hold a way to partition, and the values that the specification gives that way.
unsafe fn parse_partition(properties: InArray<cl_device_partition_property>) -> Result<Partition> {
    // SAFETY: each word is read only once those before it have said that it exists.
    let word = |index| unsafe { properties.get(index) }.unwrap_or(0);
    match word(0) {
        cl::CL_DEVICE_PARTITION_EQUALLY => match u32::try_from(word(1)) {
            Ok(each) => Ok(Partition::Equally(each)),
            Err(_) => fail!(CL_INVALID_VALUE, "the count of compute units is out of range"),
        },
        cl::CL_DEVICE_PARTITION_BY_COUNTS => {
            let counts = (1..).map(word).take_while(|&count| count != cl::CL_DEVICE_PARTITION_BY_COUNTS_LIST_END);
            let out_of_range =
                |count| error!(CL_INVALID_DEVICE_PARTITION_COUNT, "{count} is no count of compute units");
            let counts = counts.map(|count| u32::try_from(count).map_err(|_| out_of_range(count)));
            counts.collect::<Result<_>>().map(Partition::ByCounts)
        }
        other => fail!(CL_INVALID_VALUE, "{other:#x} is not a way in which Weft partitions a device"),
    }
}

/// The properties that made a sub-device.
pub fn partition_properties(partition: &Partition) -> Vec<cl_device_partition_property> {
    match partition {
        Partition::Equally(each) => vec![cl::CL_DEVICE_PARTITION_EQUALLY, *each as _, 0],
        Partition::ByCounts(counts) => {
            let mut properties = vec![cl::CL_DEVICE_PARTITION_BY_COUNTS];
            properties.extend(counts.iter().map(|&count| count as cl_device_partition_property));
            properties.extend([cl::CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0]);
            properties
        }
    }
}

pub unsafe extern "C" fn create_sub_devices(
    device: Handle<Device>,
    properties: InArray<cl_device_partition_property>,
    capacity: cl_uint,
    devices: OutArray<RawHandle<Device>>,
    count: Out<cl_uint>,
) -> cl_int {
    call("clCreateSubDevices", device, || {
        let device = device.get()?;
        // SAFETY: the application passes a whole list.
        let partition = unsafe { parse_partition(properties) }?;
        let total = device.partition_sizes(&partition)?.len();
        // SAFETY: and has room for `capacity` devices.
        let listing = unsafe { Listing::new(capacity, devices, count) };
        listing.write_all(total, "sub-devices", || {
            let sub_devices = device.create_sub_devices(&partition)?;
            Ok(sub_devices.into_iter().map(RawHandle::retained).collect())
        })
    })
}

/// Only sub-devices count their references.
fn is_sub_device(device: Handle<Device>) -> Result<bool> {
    Ok(device.get()?.parent.is_some())
}

pub extern "C" fn retain(device: Handle<Device>) -> cl_int {
    call("clRetainDevice", device, || if is_sub_device(device)? { device.retain() } else { Ok(()) })
}

pub unsafe extern "C" fn release(device: Handle<Device>) -> cl_int {
    // SAFETY: nothing is borrowed, and `call` uses the handle again only after an error.
    call("clReleaseDevice", device, || if is_sub_device(device)? { unsafe { device.release() } } else { Ok(()) })
}

/// Every back end places its times on the host's clock, so the two timers are one.
pub extern "C" fn both_timers(device: Handle<Device>, on_device: Out<u64>, on_host: Out<u64>) -> cl_int {
    call("clGetDeviceAndHostTimer", device, || {
        device.get()?;
        ensure!(!on_device.is_null() && !on_host.is_null(), CL_INVALID_VALUE, "a timestamp's pointer is null");
        let now = host_time();
        on_device.write(now);
        on_host.write(now);
        Ok(())
    })
}

pub extern "C" fn host_timer(device: Handle<Device>, on_host: Out<u64>) -> cl_int {
    call("clGetHostTimer", device, || {
        device.get()?;
        ensure!(!on_host.is_null(), CL_INVALID_VALUE, "the timestamp's pointer is null");
        on_host.write(host_time());
        Ok(())
    })
}
