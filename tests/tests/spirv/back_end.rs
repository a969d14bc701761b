//! What LLVM's SPIR-V back end makes of a kernel does the same as its source.

use std::ptr;

use weft_tests::{Cl, Owned, Program, Range, create, skip_unless, sys::*};

use crate::tools::{CLANG, build, clang, has_clang};

pub const KERNELS: &str = include_str!("back_end.cl");

pub const IMAGES: &str = "
    constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    kernel void fill(write_only image2d_t image) {
        write_imageui(image, (int2)(get_global_id(0), get_global_id(1)), (uint4)(200 + get_global_id(0), get_global_id(1), 0, 999));
    }
    kernel void look(read_only image2d_t image, global uint4 *out) {
        out[0] = read_imageui(image, edge, (float2)(9, 1));
        out[1] = read_imageui(image, (int2)(1, 0)) + (uint4)(0, get_image_width(image), get_image_height(image), 0);
    }";

#[test]
fn kernels_agree_with_their_source() {
    skip_unless!(has_clang(), "{CLANG} is not installed");
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_subgroup_ballot"), "the device has no sub-groups");
    let run = |program: &Program, name| {
        let out = cl.zeroed::<[i32; 4]>(64);
        program.kernel(name).run(Range::new([64]).group([32]), &[&out]);
        out.read()
    };
    let source = cl.build_with(KERNELS, "-cl-std=CL3.0");
    for level in ["-O0", "-O2"] {
        let translated = build(&cl, &clang(KERNELS, level));
        for name in ["structs", "control", "integers", "floats", "groups", "sub_groups", "copies"] {
            assert_eq!(run(&translated, name), run(&source, name), "{name} at {level}");
        }
    }
}

#[test]
fn unsigned_texels_keep_their_values() {
    skip_unless!(has_clang(), "{CLANG} is not installed");
    let cl = Cl::new();
    let program = build(&cl, &clang(IMAGES, "-O2"));
    let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT8 };
    // SAFETY: zeros describe no image until the fields are set, and the new handle gets one owner.
    let image = unsafe {
        let shape =
            cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width: 3, image_height: 2, ..std::mem::zeroed() };
        let raw = create(|code| clCreateImage(cl.context(), CL_MEM_READ_WRITE, &format, &shape, ptr::null_mut(), code));
        Owned::new(raw.unwrap(), clReleaseMemObject)
    };
    let out = cl.zeroed::<[u32; 4]>(2);
    program.kernel("fill").run([3, 2], &[&image]);
    program.kernel("look").run(1, &[&image, &out]);
    assert_eq!(out.read(), [[202, 1, 0, 255], [201, 3, 2, 255]]);
}
