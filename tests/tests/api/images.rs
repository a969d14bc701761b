//! Images on the host's side: making them, and the commands on them.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Cl, Code, Owned, check, create, skip_unless};

use crate::calls::{info, memory, unmap};

pub const ONE_INT: [u32; 2] = [CL_R, CL_SIGNED_INT32];

/// `size` has the width, the height, and the depth or layers.
pub fn description(image_type: cl_mem_object_type, [image_width, image_height, last]: [usize; 3]) -> cl_image_desc {
    let empty = unsafe { std::mem::zeroed() };
    cl_image_desc { image_type, image_width, image_height, image_depth: last, image_array_size: last, ..empty }
}

pub fn image(
    cl: &Cl,
    flags: cl_mem_flags,
    format: [u32; 2],
    description: cl_image_desc,
    host: *mut c_void,
) -> Result<Owned, Code> {
    memory(|code| unsafe { clCreateImage(cl.context(), flags, format.as_ptr().cast(), &description, host, code) })
}

/// Pixels of four bytes.
pub fn read(cl: &Cl, image: &Owned, origin: [usize; 3], region: [usize; 3]) -> Result<Vec<i32>, Code> {
    let mut pixels = vec![0; region.iter().product()];
    let (origin, region, place) = (origin.as_ptr(), region.as_ptr(), pixels.as_mut_ptr().cast());
    weft_tests::status(unsafe {
        clEnqueueReadImage(cl.queue(), image.raw(), CL_TRUE, origin, region, 0, 0, place, 0, null(), null_mut())
    })
    .map(|()| pixels)
}

macro_rules! with_images {
    ($cl:ident) => {
        let $cl = Cl::new();
        skip_unless!($cl.device_info::<u32>(CL_DEVICE_IMAGE_SUPPORT) != 0, "the device has no images");
    };
}

#[test]
fn bad_images_are_refused() {
    with_images!(cl);
    let plain = description(CL_MEM_OBJECT_IMAGE2D, [4, 4, 0]);
    for (format, description, code) in [
        ([CL_RGB, CL_FLOAT], plain, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        ([CL_DEPTH, CL_FLOAT], description(CL_MEM_OBJECT_IMAGE1D, [4, 0, 0]), CL_IMAGE_FORMAT_NOT_SUPPORTED),
        (ONE_INT, cl_image_desc { image_width: 0, ..plain }, CL_INVALID_IMAGE_SIZE),
        (ONE_INT, cl_image_desc { image_height: usize::MAX, ..plain }, CL_INVALID_IMAGE_SIZE),
        (ONE_INT, cl_image_desc { image_row_pitch: 16, ..plain }, CL_INVALID_IMAGE_DESCRIPTOR),
        (ONE_INT, cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE1D_BUFFER, ..plain }, CL_INVALID_IMAGE_DESCRIPTOR),
    ] {
        assert_eq!(image(&cl, 0, format, description, null_mut()).err(), Some(code), "{description:?}");
    }
    let good = image(&cl, 0, ONE_INT, plain, null_mut()).unwrap();
    assert_eq!(read(&cl, &good, [1, 0, 0], [4, 1, 1]), Err(CL_INVALID_VALUE));
    assert_eq!(read(&cl, &good, [0, 0, 1], [1, 1, 1]), Err(CL_INVALID_VALUE));
}

#[test]
fn the_host_s_pitches_are_followed_for_every_type_with_slices() {
    with_images!(cl);
    let mut host: Vec<i32> = (0..100).collect();
    for flags in [CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR] {
        for (kind, origin, region, expected) in [
            (CL_MEM_OBJECT_IMAGE3D, [1, 1, 1], [1, 2, 2], &[26, 31, 46, 51][..]),
            (CL_MEM_OBJECT_IMAGE2D_ARRAY, [0, 2, 2], [2, 1, 1], &[50, 51]),
            (CL_MEM_OBJECT_IMAGE1D_ARRAY, [2, 1, 0], [1, 2, 1], &[22, 42]),
        ] {
            let pitched = cl_image_desc { image_row_pitch: 20, image_slice_pitch: 80, ..description(kind, [3; 3]) };
            let image = image(&cl, flags, ONE_INT, pitched, host.as_mut_ptr().cast()).unwrap();
            assert_eq!(read(&cl, &image, origin, region).unwrap(), expected, "type {kind:#x}");
        }
    }
}

#[test]
fn a_fill_converts_its_colour_and_a_copy_moves_it() {
    with_images!(cl);
    let mut zeros = [0i32; 9];
    let [first, second] = [CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE1D_ARRAY].map(|kind| {
        image(&cl, CL_MEM_COPY_HOST_PTR, [CL_BGRA, CL_UNORM_INT8], description(kind, [3; 3]), zeros.as_mut_ptr().cast())
            .unwrap()
    });
    let (color, corner, centre, region) = ([1.0f32, 0.0, 0.2, 0.0], [0; 3], [1, 1, 0], [2, 2, 1]);
    let (queue, corner, centre, region) = (cl.queue(), corner.as_ptr(), centre.as_ptr(), region.as_ptr());
    check(unsafe {
        clEnqueueFillImage(queue, first.raw(), color.as_ptr().cast(), corner, region, 0, null(), null_mut())
    });
    let copy = |target: &Owned| unsafe {
        clEnqueueCopyImage(queue, first.raw(), target.raw(), corner, centre, region, 0, null(), null_mut())
    };
    assert_eq!([copy(&first), copy(&second)], [CL_MEM_COPY_OVERLAP, CL_SUCCESS]);
    let pixel = 0x00ff_0033;
    assert_eq!(read(&cl, &second, [0; 3], [3, 3, 1]).unwrap(), [0, 0, 0, 0, pixel, pixel, 0, pixel, pixel]);
}

#[test]
fn an_image_over_a_buffer_shares_its_bytes_with_maps_and_kernels() {
    with_images!(cl);
    let buffer = cl.buffer(&[0, 1, 2, 3, 4, 5, 6, 7]);
    let over =
        cl_image_desc { buffer: buffer.raw(), image_row_pitch: 16, ..description(CL_MEM_OBJECT_IMAGE2D, [3, 2, 0]) };
    let image = image(&cl, 0, ONE_INT, over, null_mut()).unwrap();
    assert_eq!(info::<cl_mem>(clGetMemObjectInfo, image.raw(), CL_MEM_ASSOCIATED_MEMOBJECT), buffer.raw());

    let (origin, region, mut pitch) = ([2, 0, 0], [1, 2, 1], 0);
    let (queue, origin, region) = (cl.queue(), origin.as_ptr(), region.as_ptr());
    let column = create(|code| unsafe {
        clEnqueueMapImage(
            queue,
            image.raw(),
            CL_TRUE,
            CL_MAP_WRITE,
            origin,
            region,
            &mut pitch,
            null_mut(),
            0,
            null(),
            null_mut(),
            code,
        )
    });
    let column = column.unwrap().cast::<i32>();
    unsafe { *column.byte_add(pitch) *= 10 };
    unmap(&cl, image.raw(), column).unwrap();

    let result = cl.zeroed::<i32>(1);
    let source = "kernel void last(read_only image2d_t i, global int *a) { *a = read_imagei(i, (int2)(2, 1)).x; }";
    cl.kernel(source).run(1, &[&image, &result]);
    assert_eq!((result.read(), buffer.read()), (vec![60], vec![0, 1, 2, 3, 4, 5, 60, 7]));
}
