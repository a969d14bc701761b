//! The application's floating-point flags, traps and rounding are its own.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, TOWARD_ZERO, check, skip_unless};

use crate::images::{description, image, read};

/// Every bit that stands for an exception, on any of the processors.
const ALL_EXCEPTIONS: c_int = 0x3f;

#[link(name = "m")]
unsafe extern "C" {
    safe fn feclearexcept(exceptions: c_int) -> c_int;
    safe fn fetestexcept(exceptions: c_int) -> c_int;
    safe fn fegetround() -> c_int;
    fn fesetround(mode: c_int) -> c_int;
}

#[track_caller]
fn raising_no_flag<T>(calls: impl FnOnce() -> T) -> T {
    feclearexcept(ALL_EXCEPTIONS);
    let result = calls();
    assert_eq!(fetestexcept(ALL_EXCEPTIONS), 0);
    result
}

#[test]
fn setting_up_building_and_querying_raise_no_flag() {
    Child::new().run(|| {
        let cl = raising_no_flag(Cl::new);
        let kernel = raising_no_flag(|| cl.kernel("kernel void third(global float *a) { *a /= 3; }"));
        raising_no_flag(|| kernel.group_info::<usize>(CL_KERNEL_WORK_GROUP_SIZE));
        raising_no_flag(|| cl.zeroed::<u8>(3 << 20));
    });
}

#[test]
fn a_colour_is_converted_in_the_default_environment() {
    Child::new().run(|| {
        let cl = Cl::new();
        skip_unless!(cl.device_info::<u32>(CL_DEVICE_IMAGE_SUPPORT) != 0, "the device has no images");
        let one_pixel = description(CL_MEM_OBJECT_IMAGE2D, [1; 3]);
        let image = image(&cl, 0, [CL_RGBA, CL_UNORM_INT8], one_pixel, null_mut()).unwrap();
        let color = [0.999f32, f32::NAN, f32::MAX, 0.2];
        let (color, origin, region) = (color.as_ptr().cast(), [0; 3], [1; 3]);
        // Behind an event, so that only the conversion runs on this thread.
        let gate = crate::calls::user_event(&cl);
        unsafe {
            fesetround(TOWARD_ZERO);
            let (origin, region) = (origin.as_ptr(), region.as_ptr());
            raising_no_flag(|| {
                check(clEnqueueFillImage(cl.queue(), image.raw(), color, origin, region, 1, &gate.raw(), null_mut()));
            });
            assert_eq!(fegetround(), TOWARD_ZERO);
            fesetround(0);
            check(clSetUserEventStatus(gate.raw(), CL_COMPLETE));
            check(clEnqueueBarrierWithWaitList(cl.queue(), 0, null(), null_mut()));
        }
        assert_eq!(read(&cl, &image, origin, region).unwrap(), [i32::from_le_bytes([255, 0, 255, 51])]);
    });
}

#[test]
fn launches_transfers_and_waits_raise_no_flag() {
    Child::new().run(|| {
        let cl = Cl::with_queue(CL_QUEUE_PROFILING_ENABLE);
        let kernel = cl.kernel("kernel void third(global float *a) { a[get_global_id(0)] /= 3; }");
        let values = vec![1f32; 300_001];
        let buffer = cl.buffer(&values);
        // Enough for tuned code, with launches that are run alone and launches that are shared.
        for items in [1, 63, values.len()].repeat(40) {
            raising_no_flag(|| kernel.run(items, &[&buffer]));
        }
        raising_no_flag(|| buffer.write(&values));
        assert_eq!(raising_no_flag(|| buffer.read()), values);
    });
}
