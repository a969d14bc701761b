//! Device allocations on servers, whose addresses are not this process's.

use std::ffi::c_void;
use std::ptr::null;

use weft_tests::sys::*;
use weft_tests::{Cl, Usm, check, create, devices};

use crate::cluster::{Cluster, serve_command, with_servers, with_sound_servers};

#[test(linux_for = "random addresses")]
fn a_kernel_on_a_server_follows_pointers() {
    with_sound_servers(1).run(|| Usm::load().follow_pointers(&Cl::new()));
}

/// Without random addresses, two servers give out the same ones.
#[test(linux_for = "setarch")]
fn any_queue_copies_between_any_two_devices() {
    let server = format!("exec:setarch -R {}", serve_command());
    with_servers(&[&server, &server]).run(|| {
        let (cluster, usm) = (Cluster::new(), Usm::load());
        let context = cluster.context.raw();
        let allocate =
            |device| create(|code| unsafe { (usm.device_alloc)(context, device, null(), 4, 0, code) }).unwrap();
        let pointers: Vec<_> = devices(CL_DEVICE_TYPE_ALL).into_iter().map(allocate).collect();
        assert_ne!(pointers[0], pointers[1]);
        for (mut value, queue) in (1..).zip(&cluster.queues) {
            let mut source = (&raw mut value).cast::<c_void>();
            for &target in &pointers {
                usm.copy(queue.raw(), target, source, 4).unwrap();
                source = target;
            }
            for (pointer, own) in pointers.iter().zip(&cluster.queues) {
                assert_eq!(usm.read::<i32>(own.raw(), *pointer, 1), [value]);
            }
        }
        pointers.into_iter().for_each(|pointer| check(unsafe { (usm.blocking_free)(context, pointer) }));
    });
}
