//! The platform, devices, contexts and handles.

use std::ffi::{CStr, c_char, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use weft_tests::sys::*;
use weft_tests::{Child, Cl, Owned, check, create, devices, platform, query_text, skip_unless};

use crate::calls::{INCREMENT, info, new_queue};

#[test(linux_for = "clinfo")]
fn clinfo_prints_its_report_with_no_error() {
    let output = Command::new("clinfo").output().expect("clinfo is installed");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(report.contains("OpenCL 3.1 Weft") && report.contains("multiple (kernel)"), "{report}");
    let errors: Vec<_> =
        report.lines().filter(|line| line.contains(": error") || line.contains("size mismatch")).collect();
    assert_eq!(errors, [""; 0]);
}

#[test]
fn an_answer_too_large_for_its_room_is_refused() {
    let (mut name, mut size) = ([1u8; 8], 0);
    let mut ask =
        |room| unsafe { clGetPlatformInfo(platform(), CL_PLATFORM_NAME, room, name.as_mut_ptr().cast(), &mut size) };
    assert_eq!([ask(4), ask(5)], [CL_INVALID_VALUE, CL_SUCCESS]);
    assert_eq!((&name[..6], size), (&b"Weft\0\x01"[..], 5));
}

#[test]
fn a_handle_of_the_wrong_kind_gets_its_code() {
    let cl = Cl::new();
    let (context, queue) = (cl.context(), cl.queue());
    unsafe {
        assert_eq!(clRetainContext(queue), CL_INVALID_CONTEXT);
        assert_eq!(clFinish(context), CL_INVALID_COMMAND_QUEUE);
        assert_eq!(clReleaseMemObject(context), CL_INVALID_MEM_OBJECT);
        assert_eq!(clReleaseProgram(context), CL_INVALID_PROGRAM);
        assert_eq!(clReleaseKernel(context), CL_INVALID_KERNEL);
        assert_eq!(clReleaseEvent(context), CL_INVALID_EVENT);
        assert_eq!(clReleaseSampler(context), CL_INVALID_SAMPLER);
        assert_eq!(clRetainDevice(context), CL_INVALID_DEVICE);
    }
}

#[test]
fn a_queue_keeps_its_context_usable() {
    let queue = new_queue(&Cl::new(), 0);
    let context: cl_context = info(clGetCommandQueueInfo, queue.raw(), CL_QUEUE_CONTEXT);
    unsafe {
        assert_eq!(clReleaseContext(context), CL_INVALID_CONTEXT, "the application holds no reference to release");
        check(clRetainContext(context));
        check(clReleaseMemObject(create(|code| clCreateBuffer(context, 0, 4, null_mut(), code)).unwrap()));
        check(clReleaseContext(context));
    }
}

#[test]
fn the_context_s_callback_hears_the_reason_for_an_error() {
    static HEARD: Mutex<String> = Mutex::new(String::new());
    extern "C" fn listen(sentence: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
        HEARD.lock().unwrap().push_str(&unsafe { CStr::from_ptr(sentence) }.to_string_lossy());
    }
    unsafe {
        let context = create(|code| clCreateContext(null(), 1, &weft_tests::device(), Some(listen), null_mut(), code));
        let context = Owned::new(context.unwrap(), clReleaseContext);
        assert_eq!(create(|code| clCreateBuffer(context.raw(), 0, 0, null_mut(), code)), Err(CL_INVALID_BUFFER_SIZE));
    }
    let heard = HEARD.lock().unwrap();
    assert!(heard.starts_with("clCreateBuffer: the size 0 is not from 1 to"), "{heard}");
}

#[test]
fn reasons_are_printed_only_under_weft_log() {
    let fail = || assert!(unsafe { Cl::new().try_buffer::<u8>(1 << 40, 1, null_mut()) }.is_err());
    Child::new()
        .env_remove("WEFT_LOG")
        .output(fail, |output| assert!(output.status.success() && output.stderr.is_empty()));
    Child::new().env("WEFT_LOG", "1").output(fail, |output| {
        assert!(String::from_utf8_lossy(&output.stderr).contains("clCreateBuffer: 0x10000000000 are no memory flags"));
    });
}

#[test]
fn the_alias_ends_every_device_s_name() {
    Child::new().env("WEFT_ALIAS", "Intel").run(|| {
        let name = |device| {
            query_text(|size, value, written| unsafe { clGetDeviceInfo(device, CL_DEVICE_NAME, size, value, written) })
        };
        let names: Vec<_> = devices(CL_DEVICE_TYPE_ALL).into_iter().map(|device| name(device).unwrap()).collect();
        assert!(!names.is_empty() && names.iter().all(|name| name.ends_with(" (Intel)")), "{names:?}");
    });
}

#[test]
fn weft_devices_selects_back_ends() {
    for (list, count) in [("cpu", 1), ("CPU, cpu", 1), ("abacus,cpu", 1), ("abacus", 0)] {
        Child::new().env("WEFT_DEVICES", list).run(|| assert_eq!(devices(CL_DEVICE_TYPE_ALL).len(), count));
    }
}

#[test]
fn sub_devices_run_kernels() {
    let whole = Cl::new();
    let units: u32 = whole.device_info(CL_DEVICE_PARTITION_MAX_SUB_DEVICES);
    skip_unless!(units > 1, "the device cannot be partitioned");
    let (mut parts, mut count) = (vec![null_mut(); units as usize], 0);
    let mut partition = |list: &[isize]| unsafe {
        clCreateSubDevices(whole.device(), list.as_ptr(), units, parts.as_mut_ptr(), &mut count)
    };
    assert_eq!(partition(&[CL_DEVICE_PARTITION_BY_COUNTS, units as isize, 1, 0, 0]), CL_INVALID_DEVICE_PARTITION_COUNT);
    check(partition(&[CL_DEVICE_PARTITION_EQUALLY, 1, 0]));
    assert_eq!(count, units);
    for part in parts.into_iter().map(|part| unsafe { Owned::new(part, clReleaseDevice) }) {
        let cl = unsafe { Cl::on(part.raw(), 0) };
        assert_eq!(cl.device_info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS), 1);
        assert_eq!(cl.device_info::<cl_device_id>(CL_DEVICE_PARENT_DEVICE), whole.device());
        let buffer = cl.buffer(&[1; 1000]);
        cl.kernel(INCREMENT).run(1000, &[&buffer]);
        assert_eq!(buffer.read(), [2; 1000]);
    }
}

#[test]
fn absent_features_are_refused() {
    let cl = Cl::new();
    assert_eq!(cl.device_info::<u32>(CL_DEVICE_PIPE_SUPPORT), CL_FALSE);
    assert_eq!(create(|code| unsafe { clCreatePipe(cl.context(), 0, 4, 4, null(), code) }), Err(CL_INVALID_OPERATION));
    let on_device = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0];
    let queue = create(|code| unsafe {
        clCreateCommandQueueWithProperties(cl.context(), cl.device(), on_device.as_ptr(), code)
    });
    assert_eq!(queue, Err(CL_INVALID_QUEUE_PROPERTIES));
}
