//! Commands with no event start although the application never flushes.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use weft_tests::sys::*;
use weft_tests::{Cl, Kernel, check};

use crate::calls::INCREMENT;

/// Only a test that fails waits for so long.
const PATIENCE: Duration = Duration::from_secs(120);

fn launch(cl: &Cl, kernel: &Kernel) {
    check(unsafe { clEnqueueNDRangeKernel(cl.queue(), kernel.raw(), 1, null(), &1, null(), 0, null(), null_mut()) });
}

/// Launches the kernel on a buffer that is released at once. The receiver hears when that buffer is freed.
fn launch_on_released_buffer(cl: &Cl, kernel: &Kernel) -> mpsc::Receiver<()> {
    unsafe extern "C" fn freed(_: cl_mem, sender: *mut c_void) {
        _ = unsafe { Box::from_raw(sender.cast::<Sender<()>>()) }.send(());
    }
    let buffer = cl.buffer(&[0]);
    let (sender, receiver) = mpsc::channel::<()>();
    check(unsafe {
        clSetMemObjectDestructorCallback(buffer.raw(), Some(freed), Box::into_raw(Box::new(sender)).cast())
    });
    kernel.set(&[&buffer]);
    launch(cl, kernel);
    receiver
}

#[test]
fn a_short_launch_runs_and_lets_its_buffer_go() {
    let cl = Cl::new();
    let kernel = cl.kernel(INCREMENT);
    // The first launches teach the device that the kernel is short. The longest pause outlasts the driver's timer.
    for pause in [0, 0, 0, 1, 3, 10, 200, 0] {
        launch_on_released_buffer(&cl, &kernel).recv_timeout(PATIENCE).unwrap();
        thread::sleep(Duration::from_millis(pause));
    }
}
