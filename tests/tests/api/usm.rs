//! Unified shared memory, by Intel's calls and by those of cl_khr_unified_svm.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::thread;

use weft_tests::sys::*;
use weft_tests::{Cl, Code, Kernel, Owned, Usm, check, create, extension_function, query, skip_unless};

use crate::calls::{INCREMENT, enqueue, info, memory, new_queue, set_state, state, user_event};

const DEVICE: u32 = CL_MEM_TYPE_DEVICE_INTEL;

macro_rules! set_up {
    () => {{
        let cl = Cl::new();
        skip_unless!(!Usm::types(&cl).is_empty(), "the device has no unified shared memory");
        (cl, Usm::load())
    }};
}

fn start(queue: cl_command_queue, kernel: &Kernel, waits: &[&Owned]) -> Owned {
    enqueue(waits, |count, list, event| unsafe {
        clEnqueueNDRangeKernel(queue, kernel.raw(), 1, null(), &1, null(), count, list, event)
    })
    .unwrap()
}

#[test]
fn a_kernel_follows_pointers_between_all_types_of_allocation() {
    let (cl, usm) = set_up!();
    usm.follow_pointers(&cl);
}

#[test]
fn the_host_reads_and_writes_host_and_shared_allocations_in_place() {
    let (cl, usm) = set_up!();
    let kernel = cl.kernel(INCREMENT);
    for kind in Usm::types(&cl).into_iter().filter(|&kind| kind != DEVICE) {
        let pointer = usm.allocate(&cl, kind, &[0; 2]);
        unsafe { *pointer.cast() = [4, 8] };
        usm.pass(&kernel, &[pointer]);
        kernel.run(2, &[]);
        assert_eq!(unsafe { *pointer.cast::<[i32; 2]>() }, [5, 9]);
    }
}

#[test]
fn arguments_into_one_allocation_are_known_to_alias() {
    let (cl, usm) = set_up!();
    let kernel = cl.kernel("kernel void k(global int *a, global int *b) { *a = 1; b[0] = 2; b[1] = 3; a[2] = *a; }");
    let [first, second] = [(); 2].map(|()| usm.allocate(&cl, DEVICE, &[0; 4]));
    let middle = first.wrapping_add(4);
    for (pointers, expected) in
        [([first, second], [1, 0, 1, 0]), ([first, first], [2, 3, 2, 0]), ([middle, first], [2, 3, 2, 3])]
    {
        usm.pass(&kernel, &pointers);
        kernel.run(1, &[]);
        assert_eq!(usm.read::<i32>(cl.queue(), first, 4), expected);
    }
}

#[test]
fn a_pointer_is_described_until_its_allocation_is_freed() {
    let (cl, usm) = set_up!();
    for kind in Usm::types(&cl) {
        let flags = [CL_MEM_ALLOC_FLAGS_INTEL, CL_MEM_ALLOC_WRITE_COMBINED_INTEL];
        let start = usm.try_allocate(&cl, kind, &flags, 100, 128).unwrap();
        assert_eq!(start as usize % 128, 0);
        let describe = |offset| {
            let pointer = start.wrapping_add(offset);
            let names =
                [CL_MEM_ALLOC_BASE_PTR_INTEL, CL_MEM_ALLOC_SIZE_INTEL, CL_MEM_ALLOC_DEVICE_INTEL, flags[0] as u32];
            (
                usm.info::<u32>(&cl, pointer, CL_MEM_ALLOC_TYPE_INTEL),
                names.map(|name| usm.info::<u64>(&cl, pointer, name)),
            )
        };
        let device = if kind == CL_MEM_TYPE_HOST_INTEL { 0 } else { cl.device() as u64 };
        let unknown = (CL_MEM_TYPE_UNKNOWN_INTEL, [0; 4]);
        assert_eq!([describe(99), describe(100)], [(kind, [start as u64, 100, device, flags[1]]), unknown]);
        let free = |pointer| unsafe { (usm.free)(cl.context(), pointer) };
        let codes = [start.wrapping_add(1), start, start, null_mut()].map(free);
        assert_eq!(codes, [CL_INVALID_VALUE, CL_SUCCESS, CL_INVALID_VALUE, CL_SUCCESS]);
        assert_eq!(describe(0), unknown);
    }
}

#[test]
fn bad_allocations_get_their_codes() {
    let (cl, usm) = set_up!();
    let placements = CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    let cases: [(&[u64], _, _, _); 8] = [
        (&[], 0, 0, CL_INVALID_BUFFER_SIZE),
        (&[], usize::MAX, 0, CL_INVALID_BUFFER_SIZE),
        (&[], 8, 3, CL_INVALID_VALUE),
        (&[], 8, 256, CL_INVALID_VALUE),
        (&[1, 1], 8, 0, CL_INVALID_PROPERTY),
        (&[CL_MEM_ALLOC_FLAGS_INTEL, 1 << 20], 8, 0, CL_INVALID_PROPERTY),
        (&[CL_MEM_ALLOC_FLAGS_INTEL, placements], 8, 0, CL_INVALID_PROPERTY),
        (&[CL_MEM_ALLOC_FLAGS_INTEL, 0, CL_MEM_ALLOC_FLAGS_INTEL, 0], 8, 0, CL_INVALID_PROPERTY),
    ];
    for kind in Usm::types(&cl) {
        for (properties, size, alignment, code) in cases {
            assert_eq!(usm.try_allocate(&cl, kind, properties, size, alignment), Err(code), "{properties:x?} {size}");
        }
    }
    let without_device = create(|code| unsafe { (usm.device_alloc)(cl.context(), null_mut(), null(), 8, 0, code) });
    assert_eq!(without_device, Err(CL_INVALID_DEVICE));
}

#[test]
fn fills_copies_and_hints_stay_within_their_allocation() {
    let (cl, usm) = set_up!();
    let queue = cl.queue();
    for kind in Usm::types(&cl) {
        let start = usm.allocate(&cl, kind, &[0u16; 8]);
        let at = |offset| start.wrapping_add(offset);
        let mut pattern = [1u16, 2, 3];
        let pattern = pattern.as_mut_ptr().cast();
        let fill = |target, pattern, pattern_size, size| {
            enqueue(&[], |count, list, event| unsafe {
                (usm.fill)(queue, target, pattern, pattern_size, size, count, list, event)
            })
        };
        let filled = fill(at(4), pattern, 4, 8).unwrap();
        assert_eq!(info::<u32>(clGetEventInfo, filled.raw(), CL_EVENT_COMMAND_TYPE), CL_COMMAND_MEMFILL_INTEL);
        usm.copy(queue, at(12), at(6), 4).unwrap();
        let refused = [
            fill(at(4), pattern, 4, 16).err(),
            fill(at(2), pattern, 4, 4).err(),
            fill(start, pattern, 6, 12).err(),
            fill(start, null_mut(), 4, 4).err(),
            fill(null_mut(), pattern, 4, 4).err(),
            usm.copy(queue, at(12), pattern, 6).err(),
            usm.copy(queue, pattern, at(12), 6).err(),
            usm.copy(queue, start, null_mut(), 4).err(),
            Some(unsafe { (usm.migrate)(queue, start, 17, 0, 0, null(), null_mut()) }),
            Some(unsafe { (usm.migrate)(queue, start, 16, 1 << 9, 0, null(), null_mut()) }),
            Some(unsafe { (usm.advise)(queue, start, 16, 1, 0, null(), null_mut()) }),
        ];
        assert_eq!(refused, [Some(CL_INVALID_VALUE); 11]);
        assert_eq!(usm.copy(queue, start, at(2), 4), Err(CL_MEM_COPY_OVERLAP));
        check(unsafe { (usm.migrate)(queue, start, 16, CL_MIGRATE_MEM_OBJECT_HOST, 0, null(), null_mut()) });
        assert_eq!(usm.read::<u16>(queue, start, 8), [0, 0, 1, 2, 1, 2, 2, 1]);
    }
}

#[test]
fn a_buffer_is_written_from_a_device_allocation_and_read_into_one() {
    let (cl, usm) = set_up!();
    let pointer = usm.allocate(&cl, DEVICE, &[1, 2, 0, 0]);
    let buffer = cl.zeroed::<i32>(2);
    unsafe {
        check(clEnqueueWriteBuffer(cl.queue(), buffer.raw(), CL_FALSE, 0, 8, pointer, 0, null(), null_mut()));
        check(clEnqueueReadBuffer(cl.queue(), buffer.raw(), CL_FALSE, 0, 8, pointer.add(8), 0, null(), null_mut()));
    }
    assert_eq!(usm.read::<i32>(cl.queue(), pointer, 4), [1, 2, 1, 2]);
    let over_it = memory(|code| unsafe { clCreateBuffer(cl.context(), CL_MEM_USE_HOST_PTR, 17, pointer, code) });
    assert!(matches!(over_it, Err(CL_INVALID_HOST_PTR | CL_INVALID_BUFFER_SIZE)));
}

#[test]
fn a_blocking_free_waits_for_the_commands_that_may_use_the_allocation_and_no_others() {
    let (cl, usm) = set_up!();
    let direct = cl.kernel(INCREMENT);
    let indirect = cl.kernel("kernel void k(ulong address) { *(global int *)address += 1; }");
    let name = CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL;
    check(unsafe { clSetKernelExecInfo(indirect.raw(), name, 4, [CL_TRUE].as_ptr().cast()) });
    let queue = new_queue(&cl, 0);
    for is_direct in [true, false] {
        let [used, unused] = [(); 2].map(|()| usm.allocate(&cl, DEVICE, &[0]));
        usm.pass(&direct, &[used]);
        check(unsafe { clSetKernelArg(indirect.raw(), 0, 8, (&raw const used).cast()) });
        let gate = user_event(&cl);
        let launch = start(queue.raw(), if is_direct { &direct } else { &indirect }, &[&gate]);
        if is_direct {
            check(unsafe { (usm.blocking_free)(cl.context(), unused) });
        }
        let used = used as usize;
        thread::scope(|scope| {
            scope.spawn(|| {
                // The allocation is unknown once the free has begun.
                while usm.info::<u32>(&cl, used as *mut c_void, CL_MEM_ALLOC_TYPE_INTEL) == DEVICE {}
                set_state(&gate, CL_COMPLETE);
            });
            check(unsafe { (usm.blocking_free)(cl.context(), used as *mut c_void) });
            assert_eq!(state(&launch), CL_COMPLETE);
        });
    }
}

#[test]
fn the_khronos_calls_reach_the_same_allocations() {
    const ASSOCIATED_DEVICE: u64 = 0x2078;
    const DEVICE_OWNED: u64 = 1 << 2;
    const INFO_TYPE_INDEX: u32 = 0x2088;
    type Suggest = unsafe extern "C" fn(cl_context, u64, u64, *const u64, usize, *mut u32) -> Code;
    type Allocate = unsafe extern "C" fn(cl_context, *const u64, u32, usize, *mut Code) -> *mut c_void;
    type Describe =
        unsafe extern "C" fn(cl_context, cl_device_id, *mut c_void, u32, usize, *mut c_void, *mut usize) -> Code;
    let (cl, usm) = set_up!();
    skip_unless!(cl.has_extension("cl_khr_unified_svm"), "the device has no SVM");
    let properties = [ASSOCIATED_DEVICE, cl.device() as u64, 0];
    let mut index = u32::MAX;
    unsafe {
        let suggest: Suggest = extension_function(c"clGetSVMSuggestedTypeIndexKHR");
        let allocate: Allocate = extension_function(c"clSVMAllocWithPropertiesKHR");
        let describe: Describe = extension_function(c"clGetSVMPointerInfoKHR");
        check(suggest(cl.context(), DEVICE_OWNED, 0, properties.as_ptr(), 8, &mut index));
        assert_eq!(create(|code| allocate(cl.context(), null(), index, 8, code)), Err(CL_INVALID_PROPERTY));
        assert_eq!(create(|code| allocate(cl.context(), properties.as_ptr(), 99, 8, code)), Err(CL_INVALID_VALUE));
        let pointer = create(|code| allocate(cl.context(), properties.as_ptr(), index, 8, code)).unwrap();
        let ask =
            |size, value, written| describe(cl.context(), null_mut(), pointer, INFO_TYPE_INDEX, size, value, written);
        assert_eq!(query(ask), Ok(index));
        assert_eq!(usm.info::<u32>(&cl, pointer, CL_MEM_ALLOC_TYPE_INTEL), DEVICE);
        check(clEnqueueSVMMemFill(cl.queue(), pointer, [7].as_ptr().cast(), 4, 8, 0, null(), null_mut()));
        assert_eq!(usm.read::<i32>(cl.queue(), pointer, 2), [7, 7]);
    }
}
