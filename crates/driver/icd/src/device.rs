//! Sub-devices and timers.

use weft_device::host_time;
use weft_runtime::cl::{self, cl_device_partition_property, cl_int, cl_uint};
use weft_runtime::{Device, Partition, Result, ensure, error, fail, fork};

use crate::entry::call;
use crate::handle::Handle;
use crate::pointer::{In, Out};

fn parse_partition(properties: In<cl_device_partition_property>) -> Result<Partition> {
    let mut words = properties.endless();
    match words.next() {
        Some(cl::CL_DEVICE_PARTITION_EQUALLY) => {
            let each = words.next().and_then(|count| u32::try_from(count).ok());
            each.map(Partition::Equally)
                .ok_or_else(|| error!(CL_INVALID_VALUE, "the count of compute units is out of range"))
        }
        Some(cl::CL_DEVICE_PARTITION_BY_COUNTS) => {
            let counts = words.take_while(|&count| count != cl::CL_DEVICE_PARTITION_BY_COUNTS_LIST_END);
            let out_of_range =
                |count| error!(CL_INVALID_DEVICE_PARTITION_COUNT, "{count} is no count of compute units");
            let counts = counts.map(|count| u32::try_from(count).map_err(|_| out_of_range(count)));
            counts.collect::<Result<_>>().map(Partition::ByCounts)
        }
        other => fail!(CL_INVALID_VALUE, "{:#x} is not a way in which Weft partitions a device", other.unwrap_or(0)),
    }
}

/// The properties that made a sub-device.
pub fn partition_properties(partition: &Partition) -> Vec<cl_device_partition_property> {
    match partition {
        Partition::Equally(each) => vec![cl::CL_DEVICE_PARTITION_EQUALLY, *each as _, 0],
        Partition::ByCounts(counts) => {
            let counts = counts.iter().map(|&count| count as _);
            [cl::CL_DEVICE_PARTITION_BY_COUNTS].into_iter().chain(counts).chain([0, 0]).collect()
        }
    }
}

pub extern "C" fn create_sub_devices(
    device: Handle<Device>,
    properties: In<cl_device_partition_property>,
    room: cl_uint,
    devices: Out<Handle<Device>>,
    count: Out<cl_uint>,
) -> cl_int {
    call("clCreateSubDevices", device, || {
        let (device, partition) = (device.get()?, parse_partition(properties)?);
        fork::check()?;
        let total = device.partition_sizes(&partition)?.len() as cl_uint;
        if !devices.is_null() {
            ensure!(total <= room, CL_INVALID_VALUE, "there are {total} sub-devices, and room for {room}");
            devices
                .write_all(&device.create_sub_devices(&partition)?.into_iter().map(Handle::give).collect::<Vec<_>>());
        }
        count.write(total);
        Ok(())
    })
}

pub extern "C" fn retain(device: Handle<Device>) -> cl_int {
    call("clRetainDevice", device, || if device.get()?.parent.is_some() { device.retain() } else { Ok(()) })
}

pub extern "C" fn release(device: Handle<Device>) -> cl_int {
    call("clReleaseDevice", device, || if device.get()?.parent.is_some() { device.release() } else { Ok(()) })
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
