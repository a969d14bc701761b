//! Linear filtering by the texture units: which launches get it, how long the objects live, and what they give.

use std::{mem, ptr};

use weft_tests::{Buffer, Child, Cl, Owned, Plain, create, sys::*};

use crate::host_side::mocked;

const SOURCE: &str = "
    constant sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    kernel void smooth(global float4 *out, read_only image2d_t in) { *out = read_imagef(in, linear, (*out).xy); }
    kernel void rough(global float4 *out, read_only image2d_t in) { *out = read_imagef(in, nearest, (*out).xy); }
    kernel void given(global float4 *out, read_only image2d_t in, sampler_t sampler, global const float2 *at) {
        out[get_global_id(0)] = read_imagef(in, sampler, at[get_global_id(0)]);
    }";

/// Its pixels are a buffer's bytes.
fn image_over<T: Plain>(cl: &Cl, buffer: &Buffer<T>, order: u32, channel_type: u32, extent: [usize; 2]) -> Owned {
    let format = cl_image_format { image_channel_order: order, image_channel_data_type: channel_type };
    let [image_width, image_height] = extent;
    // SAFETY: zeros are a description's defaults, and the new handle gets one owner.
    unsafe {
        let mut shape = cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width, image_height, ..mem::zeroed() };
        shape.buffer = buffer.raw();
        let image = create(|code| clCreateImage(cl.context(), 0, &format, &shape, ptr::null_mut(), code));
        Owned::new(image.expect("clCreateImage"), clReleaseMemObject)
    }
}

fn sampler(cl: &Cl, is_normalized: bool, addressing: u32, filter: u32) -> Owned {
    let names = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
    let pairs = names.into_iter().zip([is_normalized.into(), addressing, filter]);
    let list: Vec<u64> = pairs.flat_map(|(name, value)| [name, value]).chain([0]).map(u64::from).collect();
    // SAFETY: the list is terminated, and the new handle gets one owner.
    unsafe {
        let sampler = create(|code| clCreateSamplerWithProperties(cl.context(), list.as_ptr(), code));
        Owned::new(sampler.expect("clCreateSamplerWithProperties"), clReleaseSampler)
    }
}

/// Whether the code of each launch samples a texture.
fn samples(output: &str) -> Vec<bool> {
    let lines: Vec<_> = output.lines().collect();
    lines.windows(2).filter(|pair| pair[0].contains(" shared ")).map(|pair| pair[1].contains("tex.2d")).collect()
}

fn showing() -> Child {
    mocked().env("MOCK_SHOW", "tex.2d")
}

#[test]
fn only_a_linear_filter_of_a_suitable_image_uses_the_texture_units() {
    let body = || {
        let cl = Cl::new();
        let program = cl.build(SOURCE);
        let pixels = cl.zeroed::<u8>(4096);
        let out = cl.zeroed::<u8>(4096);
        let plain = image_over(&cl, &pixels, CL_RGBA, CL_UNORM_INT8, [8, 3]);
        let smooth = program.kernel("smooth");
        smooth.run(1, &[&out, &plain]);
        smooth.run(1, &[&out, &image_over(&cl, &pixels, CL_INTENSITY, CL_FLOAT, [8, 3])]);
        for filter in [CL_FILTER_LINEAR, CL_FILTER_NEAREST] {
            program.kernel("given").run(1, &[&out, &plain, &sampler(&cl, true, CL_ADDRESS_REPEAT, filter), &out]);
        }
        program.kernel("rough").run(1, &[&out, &plain]);
        smooth.run(1, &[&out, &image_over(&cl, &pixels, CL_RGBA, CL_UNORM_INT8, [7, 3])]);
        smooth.run(1, &[&out, &image_over(&cl, &pixels, CL_sRGBA, CL_UNORM_INT8, [8, 3])]);
        smooth.run(1, &[&pixels, &plain]);
    };
    showing().stdout(body, |output| assert_eq!(samples(output), [true, true, true, false, false, false, false, false]));
    showing().env("WEFT_DISABLE", "texture-units").stdout(body, |output| assert_eq!(samples(output), [false; 8]));
}

fn launch_and_release() {
    let cl = Cl::new();
    let kernel = cl.build(SOURCE).kernel("smooth");
    let out = cl.zeroed::<f32>(4);
    let image = image_over(&cl, &cl.zeroed::<f32>(64), CL_R, CL_FLOAT, [8, 8]);
    kernel.set(&[&out, &image]);
    for _ in 0..2 {
        kernel.try_enqueue(1).unwrap();
    }
    drop(image);
    cl.finish();
}

#[test]
fn textures_are_made_once_and_last_until_the_launches_have_ended() {
    let counts = |output: &str| output.lines().filter_map(|line| line.strip_prefix("textures ")).collect::<String>();
    showing().env("MOCK_TEXTURES", "100").stdout(launch_and_release, |output| {
        assert_eq!(counts(output), "123210");
        assert_eq!(samples(output), [true; 2]);
    });
    showing().env("MOCK_TEXTURES", "2").stdout(launch_and_release, |output| {
        assert_eq!(counts(output), "1210");
        assert_eq!(samples(output), [false; 2]);
    });
}

#[test]
fn reference_code_filters_as_the_launch_did() {
    showing().env("WEFT_COMPARE", "1").stdout(launch_and_release, |output| assert_eq!(samples(output), [true; 4]));
}

/// Software filters a nearest read, so four of those give what a linear one should.
#[test]
fn every_format_and_addressing_mode_is_filtered_within_the_weights_precision() {
    const EXTENT: [usize; 2] = [32, 5];
    const COUNT: usize = 500;
    /// Each of two weights has 8 bits, and neighbours differ by up to 2.
    const TOLERANCE: f32 = 0.017;
    let cl = Cl::new();
    let kernel = cl.build(SOURCE).kernel("given");
    let mut random = fastrand::Rng::with_seed(4);
    let places: Vec<_> = (0..COUNT).map(|_| EXTENT.map(|size| (3.0 * random.f32() - 1.0) * size as f32)).collect();
    let formats = [CL_R, CL_A, CL_RG, CL_RGBA, CL_LUMINANCE].into_iter().flat_map(|order| {
        [CL_UNORM_INT8, CL_SNORM_INT8, CL_UNORM_INT16, CL_SNORM_INT16, CL_HALF_FLOAT, CL_FLOAT].map(|ty| (order, ty))
    });
    for (order, channel_type) in formats.chain([(CL_BGRA, CL_UNORM_INT8), (CL_ARGB, CL_SNORM_INT8)]) {
        let word = |_| match channel_type {
            CL_FLOAT => random.f32().to_bits(),
            // Two halves under 1.
            CL_HALF_FLOAT => random.u32(..) & 0x3bff_3bff,
            _ => random.u32(..),
        };
        let pixels = cl.buffer(&(0..4 * EXTENT[0] * EXTENT[1]).map(word).collect::<Vec<_>>());
        let image = image_over(&cl, &pixels, order, channel_type, EXTENT);
        for addressing in [CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT] {
            let is_normalized = addressing != CL_ADDRESS_CLAMP_TO_EDGE;
            let read = |filter, places: &[[f32; 2]]| {
                let scale = EXTENT.map(|size| if is_normalized { size as f32 } else { 1.0 });
                let scaled: Vec<_> = places.iter().map(|[x, y]| [x / scale[0], y / scale[1]]).collect();
                let out = cl.zeroed::<[f32; 4]>(places.len());
                let sampler = sampler(&cl, is_normalized, addressing, filter);
                kernel.run(places.len(), &[&out, &image, &sampler, &cl.buffer(&scaled)]);
                out.read()
            };
            let centres = |place: &[f32; 2]| {
                let [x, y] = place.map(|at| (at - 0.5).floor() + 0.5);
                [[x, y], [x + 1.0, y], [x, y + 1.0], [x + 1.0, y + 1.0]]
            };
            let corners = read(CL_FILTER_NEAREST, &places.iter().flat_map(centres).collect::<Vec<_>>());
            for ((place, corners), found) in places.iter().zip(corners.chunks(4)).zip(read(CL_FILTER_LINEAR, &places)) {
                let weights = centres(place).map(|[x, y]| (1.0 - (x - place[0]).abs()) * (1.0 - (y - place[1]).abs()));
                let blend = |channel: usize| corners.iter().zip(weights).map(|(it, weight)| it[channel] * weight).sum();
                let expected: [f32; 4] = std::array::from_fn(blend);
                let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < TOLERANCE);
                assert!(is_close, "{order:x} {channel_type:x} {addressing:x} at {place:?}: {found:?} for {expected:?}");
            }
        }
    }
}

/// The launches repeat, and a new image's descriptor may get the old one's address.
#[test]
fn each_launch_sees_its_own_image_and_the_latest_pixels() {
    let cl = Cl::new();
    let kernel = cl.kernel(
        "kernel void sum(global float *total, read_only image2d_t in) {
            *total += read_imagef(in, CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR, (float2)(2, 2)).x;
        }",
    );
    let total = cl.zeroed::<f32>(1);
    for round in 0..20 {
        let pixels = cl.zeroed::<f32>(64);
        let image = image_over(&cl, &pixels, CL_R, CL_FLOAT, [8, 8]);
        kernel.set(&[&total, &image]);
        for value in [round as f32, 1.0] {
            pixels.write(&[value; 64]);
            (0..200).for_each(|_| crate::graphs::launch_without_event(&cl, &kernel));
        }
    }
    assert_eq!(total.read(), [200.0 * (190.0 + 20.0)]);
}
