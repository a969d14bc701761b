//! Image reads, writes and queries inside kernels.

use std::ptr;

use weft_tests::{Cl, Owned, Plain, create, skip_unless, sys::*};

fn has_images(cl: &Cl) -> bool {
    cl.device_info::<u32>(CL_DEVICE_IMAGE_SUPPORT) != 0
}

/// `extent` is the width, the height, and the depth or the layers.
pub fn image<T: Plain>(cl: &Cl, kind: u32, (order, channel_type): (u32, u32), extent: [usize; 3], data: &[T]) -> Owned {
    let format = cl_image_format { image_channel_order: order, image_channel_data_type: channel_type };
    // SAFETY: a description is plain numbers; `data` covers the image; the new handle gets one owner.
    unsafe {
        let description = cl_image_desc {
            image_type: kind,
            image_width: extent[0],
            image_height: extent[1],
            image_depth: extent[2],
            image_array_size: extent[2],
            ..std::mem::zeroed()
        };
        let host = data.as_ptr().cast_mut().cast();
        let raw = create(|code| clCreateImage(cl.context(), CL_MEM_COPY_HOST_PTR, &format, &description, host, code));
        Owned::new(raw.expect("clCreateImage"), clReleaseMemObject)
    }
}

fn sampler(cl: &Cl, normalized: bool, addressing: u32, filter: u32) -> Owned {
    let list = [
        CL_SAMPLER_NORMALIZED_COORDS,
        normalized.into(),
        CL_SAMPLER_ADDRESSING_MODE,
        addressing,
        CL_SAMPLER_FILTER_MODE,
        filter,
        0,
    ]
    .map(u64::from);
    // SAFETY: the list ends in 0; the new handle gets one owner.
    unsafe {
        let raw = create(|code| clCreateSamplerWithProperties(cl.context(), ptr::from_ref(&list).cast(), code));
        Owned::new(raw.expect("clCreateSamplerWithProperties"), clReleaseSampler)
    }
}

#[test]
fn a_written_colour_is_read_back_in_each_format_s_order_and_range() {
    let cl = Cl::new();
    skip_unless!(has_images(&cl), "no images");
    let program = cl.build(
        "#define PAIR(kind, type) \\
            kernel void write_##kind(write_only image2d_t image, float4 color) { \\
                write_image##kind(image, (int2)(get_global_id(0), 1), convert_##type(color)); } \\
            kernel void read_##kind(read_only image2d_t image, global float4 *out) { \\
                *out = convert_float4(read_image##kind(image, (int2)(2, 1))); }
        PAIR(f, float4) PAIR(i, int4) PAIR(ui, uint4)",
    );
    let color = [0.2f32, -3.0, 1.0, 0.6];
    let whole = [5.0f32, 70000.0, 200.0, 9.0];
    for (order, channel_type, kind, written, expected) in [
        (CL_RGBA, CL_UNORM_INT8, "f", color, [0.2, 0.0, 1.0, 0.6]),
        (CL_BGRA, CL_UNORM_INT8, "f", color, [0.2, 0.0, 1.0, 0.6]),
        (CL_ARGB, CL_SNORM_INT8, "f", color, [25.0 / 127.0, -1.0, 1.0, 76.0 / 127.0]),
        (CL_RGBA, CL_UNORM_INT16, "f", color, [0.2, 0.0, 1.0, 0.6]),
        (CL_RG, CL_HALF_FLOAT, "f", color, [0.199_951_17, -3.0, 0.0, 1.0]),
        (CL_RGBA, CL_FLOAT, "f", color, color),
        (CL_A, CL_FLOAT, "f", color, [0.0, 0.0, 0.0, 0.6]),
        (CL_INTENSITY, CL_UNORM_INT8, "f", color, [0.2; 4]),
        (CL_LUMINANCE, CL_FLOAT, "f", color, [0.2, 0.2, 0.2, 1.0]),
        (CL_RGB, CL_UNORM_SHORT_565, "f", color, [6.0 / 31.0, 0.0, 1.0, 1.0]),
        (CL_RGBA, CL_SIGNED_INT8, "i", [5.0, -300.0, 200.0, -9.0], [5.0, -128.0, 127.0, -9.0]),
        (CL_RGBA, CL_UNSIGNED_INT16, "ui", whole, [5.0, 65535.0, 200.0, 9.0]),
        (CL_RG, CL_UNSIGNED_INT32, "ui", whole, [5.0, 70000.0, 0.0, 1.0]),
    ] {
        let image = image(&cl, CL_MEM_OBJECT_IMAGE2D, (order, channel_type), [3, 2, 1], &[0u8; 96]);
        // The writes past the row's end are dropped.
        program.kernel(&format!("write_{kind}")).run(1000, &[&image, &written]);
        let out = cl.zeroed::<f32>(4);
        program.kernel(&format!("read_{kind}")).run(1, &[&image, &out]);
        let found = out.read();
        let close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 2e-7);
        assert!(close, "{order:x} {channel_type:x} gave {found:?}");
    }
}

/// The pixel that an index stands for, or `None` for the border.
fn address(index: i32, count: i32, addressing: u32) -> Option<i32> {
    match addressing {
        CL_ADDRESS_CLAMP => (0..count).contains(&index).then_some(index),
        CL_ADDRESS_REPEAT => Some(index.rem_euclid(count)),
        CL_ADDRESS_MIRRORED_REPEAT => Some(index.rem_euclid(2 * count).min((-1 - index).rem_euclid(2 * count))),
        _ => Some(index.clamp(0, count - 1)),
    }
}

#[test]
fn every_sampler_mode_addresses_and_filters_a_volume() {
    const EXTENT: [i32; 3] = [5, 3, 4];
    let cl = Cl::new();
    skip_unless!(has_images(&cl), "no images");
    let kernel = cl.kernel(
        "kernel void test(global float *out, read_only image3d_t image, sampler_t sampler, global const float4 *at) {
            out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]).x;
        }",
    );
    let mut random = fastrand::Rng::with_seed(9);
    let pixels: Vec<_> = (0..60).map(|_| random.f32()).collect();
    let image = image(&cl, CL_MEM_OBJECT_IMAGE3D, (CL_R, CL_FLOAT), EXTENT.map(|count| count as usize), &pixels);
    // In pixels, and never on a boundary.
    let places: Vec<_> =
        (0..500).map(|_| EXTENT.map(|count| (random.i32(-8 * count..16 * count) as f32 + 0.5) / 8.0)).collect();
    let modes = [CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT];
    for (addressing, filter) in modes.into_iter().flat_map(|mode| [(mode, CL_FILTER_NEAREST), (mode, CL_FILTER_LINEAR)])
    {
        let normalized = addressing != CL_ADDRESS_CLAMP;
        let scale = |place: &[f32; 3]| {
            [0, 1, 2, 0].map(|axis| place[axis] / if normalized { EXTENT[axis] as f32 } else { 1.0 })
        };
        let (out, at) = (cl.zeroed::<f32>(places.len()), cl.buffer(&places.iter().map(scale).collect::<Vec<_>>()));
        kernel.run(places.len(), &[&out, &image, &sampler(&cl, normalized, addressing, filter), &at]);
        for (place, found) in places.iter().zip(out.read()) {
            let corner = |corner: usize| {
                let (index, weight) = (0..3).try_rfold((0, 1.0), |(index, weight), axis| {
                    let at = if filter == CL_FILTER_LINEAR { place[axis] - 0.5 } else { place[axis].floor() };
                    let pixel = at.floor() + (corner >> axis & 1) as f32;
                    let along = address(pixel as i32, EXTENT[axis], addressing)?;
                    Some((index * EXTENT[axis] + along, weight * (1.0 - (pixel - at).abs())))
                })?;
                Some(pixels[index as usize] * weight)
            };
            let expected: f32 = (0..8).filter_map(corner).sum();
            assert!((found - expected).abs() < 1e-5, "{addressing:x} {filter:x} at {place:?}: {found} for {expected}");
        }
    }
}

#[test]
fn layers_are_rounded_and_clamped_and_no_coordinate_leaves_the_image() {
    let cl = Cl::new();
    skip_unless!(has_images(&cl), "no images");
    let kernel = cl.kernel(
        "constant sampler_t plain = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
        int at(read_only image1d_array_t image, float x, float layer) {
            return read_imagei(image, plain, (float2)(x, layer)).x;
        }
        kernel void test(global int8 *out, read_only image1d_array_t image) {
            *out = (int8)(at(image, 1, 1.5f), at(image, 0, 0.5f), at(image, 1e30f, 99), at(image, NAN, -INFINITY),
                          read_imagei(image, (int2)(-1 << 30, 0)).x, get_image_width(image),
                          get_image_array_size(image), get_image_channel_data_type(image));
        }",
    );
    let image = image(&cl, CL_MEM_OBJECT_IMAGE1D_ARRAY, (CL_R, CL_SIGNED_INT16), [2, 1, 3], &[1i16, 2, 3, 4, 5, 6]);
    let out = cl.zeroed::<i32>(8);
    kernel.run(1, &[&out, &image]);
    assert_eq!(out.read(), [6, 1, 6, 1, 0, 2, 3, CL_SIGNED_INT16 as i32]);
}

#[test]
fn a_depth_is_one_float_in_kernels_and_in_fills() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_depth_images"), "no images");
    let program = cl.build(
        "kernel void write(write_only image2d_array_depth_t image) { write_imagef(image, (int4)(1, 0, 1, 0), 0.8f); }
        kernel void read(read_only image2d_array_depth_t image, sampler_t linear, global float *out) {
            out[0] = read_imagef(image, (int4)(1, 0, 1, 0));
            out[1] = read_imagef(image, linear, (float4)(1, 0.5f, 1, 0));
            out[2] = read_imagef(image, linear, (float4)(2, 0.5f, 1, 0));
            out[3] = get_image_array_size(image) * (get_image_channel_order(image) == CLK_DEPTH);
        }",
    );
    let linear = sampler(&cl, false, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR);
    for channel_type in [CL_UNORM_INT16, CL_FLOAT] {
        let depths = image(&cl, CL_MEM_OBJECT_IMAGE2D_ARRAY, (CL_DEPTH, channel_type), [2, 1, 3], &[0u32; 6]);
        let fill = [0.4f32];
        let (origin, extent) = ([0; 3], [2, 1, 3]);
        // SAFETY: the lists have three entries, and the colour of a depth image is one float.
        weft_tests::check(unsafe {
            let (queue, color) = (cl.queue(), fill.as_ptr().cast());
            clEnqueueFillImage(
                queue,
                depths.raw(),
                color,
                origin.as_ptr(),
                extent.as_ptr(),
                0,
                ptr::null(),
                ptr::null_mut(),
            )
        });
        let out = cl.zeroed::<f32>(4);
        program.kernel("write").run(1, &[&depths]);
        program.kernel("read").run(1, &[&depths, &linear, &out]);
        let found = out.read();
        assert!(
            found.iter().zip([0.8, 0.6, 0.4, 3.0]).all(|(found, wanted)| (found - wanted).abs() < 1e-6),
            "{found:?}"
        );
    }
    let red = image(&cl, CL_MEM_OBJECT_IMAGE2D_ARRAY, (CL_R, CL_FLOAT), [1, 1, 1], &[0u32]);
    assert_eq!(program.kernel("write").try_set(0, &red), Err(CL_INVALID_MEM_OBJECT));
}
