//! Program binaries: this release's, and those that earlier ones saved.

use std::ptr;

use weft_tests::{Cl, Local, Owned, Plain, Program, Range, check, create, skip_unless, sys::*};

use crate::{stored, storing};

fn load(cl: &Cl, binary: &[u8]) -> Program {
    let program = cl.program_from_binary(binary).unwrap();
    program.try_build("").unwrap();
    program
}

#[test]
fn a_binary_gives_the_same_program_and_the_same_binary() {
    let cl = Cl::new();
    let binary = cl.build_with(&storing("VALUE"), "-DVALUE=17").binary();
    let loaded = load(&cl, &binary);
    assert_eq!(stored(&cl, &loaded), 17);
    assert_eq!(loaded.binary(), binary);
}

#[test]
fn every_truncation_and_every_changed_byte_is_refused() {
    let cl = Cl::new();
    let binary = cl.build(&storing(1)).binary();
    for place in 1..binary.len() {
        assert_eq!(cl.program_from_binary(&binary[..place]).err(), Some(CL_INVALID_BINARY), "cut at {place}");
    }
    for place in 0..binary.len() {
        let mut changed = binary.clone();
        changed[place] ^= 1 << (place % 8);
        assert_eq!(cl.program_from_binary(&changed).err(), Some(CL_INVALID_BINARY), "changed at {place}");
    }
    assert_eq!(cl.program_from_binary(&[&binary[..], b"\n"].concat()).err(), Some(CL_INVALID_BINARY));
    assert_eq!(cl.program_from_binary(storing(1).as_bytes()).err(), Some(CL_INVALID_BINARY));
}

/// The kernel's struct, with its padding spelt out.
fn settings(tag: u8, weights: [f32; 3], offset: u64) -> [u64; 6] {
    let [x, y, z] = weights.map(|weight| u64::from(weight.to_bits()));
    [tag.into(), 0, x | y << 32, z, offset, 0]
}

#[test]
fn a_binary_of_format_1_still_runs() {
    let cl = Cl::new();
    let program = load(&cl, include_bytes!("saved/format-1.bin"));

    let (reverse, out) = (program.kernel("reverse"), cl.zeroed::<i64>(4));
    assert_eq!(reverse.group_info::<[usize; 3]>(CL_KERNEL_COMPILE_WORK_GROUP_SIZE), [4, 1, 1]);
    reverse.run(Range::new([4]).group([4]), &[&out, &Local(16), &settings(1, [1.0, 2.0, 7.0], 1000)]);
    assert_eq!(out.read(), [1071, 1051, 1031, 1021]);

    assert_eq!([stored(&cl, &program), stored(&cl, &program)], [42, 43]);

    skip_unless!(cl.device_info::<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != 0, "the device has no images");
    let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT8 };
    let mut texels = [5u8, 0, 0, 0, 6, 0, 0, 0];
    let (flags, out, pick) = (CL_MEM_COPY_HOST_PTR, cl.buffer(&[u32::zeroed()]), program.kernel("pick"));
    // SAFETY: the texels fill the image, and its handle gets one owner.
    unsafe {
        let shape =
            cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width: 2, image_height: 1, ..std::mem::zeroed() };
        let raw = create(|code| clCreateImage(cl.context(), flags, &format, &shape, texels.as_mut_ptr().cast(), code));
        let image = Owned::new(raw.unwrap(), clReleaseMemObject);
        check(clSetKernelArg(pick.raw(), 0, size_of::<cl_mem>(), ptr::from_ref(&image.raw()).cast()));
        pick.try_set(1, &out).unwrap();
        pick.try_enqueue(1).unwrap();
        assert_eq!(out.read(), [6]);
    }
}

#[test]
fn a_binary_of_format_1_still_constructs_and_destroys_its_objects() {
    let run = || {
        let cl = Cl::new();
        assert_eq!(stored(&cl, &load(&cl, include_bytes!("saved/format-1-cxx.bin"))), 42);
    };
    weft_tests::Child::new().stdout(run, |text| assert_eq!(text, "43"));
}

#[test]
fn an_executable_still_loads_with_a_kernel_that_no_build_would_now_accept() {
    let cl = Cl::new();
    let program = load(&cl, include_bytes!("saved/format-1-unlaunchable.bin"));
    assert_eq!(stored(&cl, &program), 42);
    assert!(cl.try_build(include_str!("saved/format-1-unlaunchable.cl"), "").is_err());
}
