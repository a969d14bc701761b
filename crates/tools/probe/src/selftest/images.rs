//! Images in the formats that every device with images has: reads, writes, filters and borders.

use anyhow::{Result, bail};
use half::f16;
use opencl_sys::{
    CL_FLOAT, CL_HALF_FLOAT, CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D,
    CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, CL_SIGNED_INT16, CL_UNORM_INT8, CL_UNSIGNED_INT8, CL_UNSIGNED_INT32,
};

use super::{
    Check,
    needs::Need::{self, Images, Version},
    rig::{Rig, compare},
};
use crate::opencl::{Argument, ImageShape, Plain, Range};

const NEEDS: &[Need] = &[Images, Version(1, 2)];

pub const CHECKS: &[Check] = &[
    Check { name: "normalized bytes", needs: NEEDS, run: |rig| mirror(rig, CL_UNORM_INT8, "f", |bits| bits as u8) },
    Check { name: "unsigned bytes", needs: NEEDS, run: |rig| mirror(rig, CL_UNSIGNED_INT8, "ui", |bits| bits as u8) },
    Check { name: "signed shorts", needs: NEEDS, run: |rig| mirror(rig, CL_SIGNED_INT16, "i", |bits| bits as u16) },
    Check { name: "unsigned words", needs: NEEDS, run: |rig| mirror(rig, CL_UNSIGNED_INT32, "ui", |bits| bits) },
    Check {
        name: "halves",
        needs: NEEDS,
        run: |rig| mirror(rig, CL_HALF_FLOAT, "f", |bits| f16::from(bits as i8).to_bits()),
    },
    Check {
        name: "floats",
        needs: NEEDS,
        run: |rig| mirror(rig, CL_FLOAT, "f", |bits| (bits as i32 as f32).to_bits()),
    },
    Check { name: "borders", needs: NEEDS, run: borders },
    Check { name: "linear filtering", needs: NEEDS, run: filtering },
    Check { name: "arrays", needs: NEEDS, run: |rig| layers(rig, CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t") },
    Check { name: "three dimensions", needs: NEEDS, run: |rig| layers(rig, CL_MEM_OBJECT_IMAGE3D, "image3d_t") },
];

const WIDTH: usize = 67;
const HEIGHT: usize = 35;
const PIXELS: usize = WIDTH * HEIGHT;
/// Hardware filters with weights of eight bits, and the specification sets no bound.
const FILTER_TOLERANCE: f32 = 0.02;
const CONVERSION_TOLERANCE: f32 = 1e-3;

/// Copies an image from right to left. `channel` makes a channel of the format from random bits.
fn mirror<T: Plain + PartialEq + std::fmt::Debug>(
    rig: &mut Rig,
    channel_type: u32,
    suffix: &str,
    channel: fn(u32) -> T,
) -> Result<()> {
    let kernel = rig.kernel(&format!(
        "constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
        kernel void check(write_only image2d_t out, read_only image2d_t in) {{
            int x = get_global_id(0), y = get_global_id(1);
            write_image{suffix}(out, (int2)(x, y), read_image{suffix}(in, nearest, (int2)(get_image_width(in) - 1 - x, y)).wzyx);
        }}"
    ))?;
    let shape = ImageShape { kind: CL_MEM_OBJECT_IMAGE2D, channel_type, size: [WIDTH, HEIGHT, 1] };
    let channels: Vec<T> = rig.random(PIXELS * 4).into_iter().map(channel).collect();
    // SAFETY: the table above gives each format a type of its channels' size.
    let found = unsafe {
        let input = rig.session.image(shape, CL_MEM_READ_ONLY, &channels)?;
        let output = rig.session.image(shape, CL_MEM_WRITE_ONLY, &channels)?;
        rig.session.set_arguments(&kernel, &[&output, &input].map(Argument::Buffer))?;
        rig.session.launch_range(&kernel, Range { offset: None, items: [WIDTH, HEIGHT], group: None })?;
        rig.session.read_image::<T>(&output, shape)?
    };
    let row = WIDTH * 4;
    compare("channel", &found, |index| channels[index / row * row + row - 1 - index % row])
}

/// An image of normalized bytes, and what a kernel read from it.
struct Sampled {
    channels: Vec<u8>,
    found: Vec<[f32; 4]>,
}

impl Sampled {
    /// Runs `check(global float4 *out, read_only IMAGE image, global const float4 *places)`.
    fn new(rig: &mut Rig, source: &str, kind: u32, depth: usize, places: &[[f32; 4]]) -> Result<Self> {
        let kernel = rig.kernel(source)?;
        let shape = ImageShape { kind, channel_type: CL_UNORM_INT8, size: [WIDTH, HEIGHT, depth] };
        let channels: Vec<u8> = rig.random(PIXELS * depth * 4);
        // SAFETY: a channel is a byte.
        let image = unsafe { rig.session.image(shape, CL_MEM_READ_ONLY, &channels) }?;
        let buffer = rig.upload(places)?;
        let found = rig.compute(&kernel, places.len(), None, places.len(), &[&image, &buffer].map(Argument::Buffer))?;
        Ok(Self { channels, found })
    }

    fn pixel(&self, x: usize, y: usize, z: usize) -> [f32; 4] {
        self.channels.as_chunks::<4>().0[z * PIXELS + y * WIDTH + x].map(|channel| f32::from(channel) / 255.0)
    }

    fn expect(&self, places: &[[f32; 4]], tolerance: f32, expected: impl Fn([f32; 4]) -> [f32; 4]) -> Result<()> {
        for (&place, found) in places.iter().zip(&self.found) {
            let expected = expected(place);
            if !found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance) {
                bail!("the colour at {place:?} is {found:?}, and not {expected:?}");
            }
        }
        Ok(())
    }
}

/// The last coordinate chooses the sampler. The others are the middles of pixels, within and around the image.
fn borders(rig: &mut Rig) -> Result<()> {
    let source = "
        constant sampler_t border = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        constant sampler_t repeat = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
        constant sampler_t mirror = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;
        kernel void check(global float4 *out, read_only image2d_t image, global const float4 *places) {
            float4 place = places[get_global_id(0)], colour;
            float2 normalized = place.xy / convert_float2(get_image_dim(image));
            if (place.w == 0) colour = read_imagef(image, border, place.xy);
            else if (place.w == 1) colour = read_imagef(image, edge, place.xy);
            else if (place.w == 2) colour = read_imagef(image, repeat, normalized);
            else colour = read_imagef(image, mirror, normalized);
            out[get_global_id(0)] = colour;
        }";
    let mut around = |size: usize| rig.random.i32(-(size as i32)..2 * size as i32) as f32 + 0.5;
    let places: Vec<_> = (0..PIXELS).map(|index| [around(WIDTH), around(HEIGHT), 0.0, (index % 4) as f32]).collect();
    let sampled = Sampled::new(rig, source, CL_MEM_OBJECT_IMAGE2D, 1, &places)?;
    sampled.expect(&places, CONVERSION_TOLERANCE, |[x, y, _, mode]| {
        let address = |coordinate: f32, size: usize| {
            let size = size as i32;
            let index = coordinate.floor() as i32;
            let folded = index.rem_euclid(2 * size);
            let index = match mode as u32 {
                0 => index,
                1 => index.clamp(0, size - 1),
                2 => index.rem_euclid(size),
                _ => folded.min(2 * size - 1 - folded),
            };
            (0..size).contains(&index).then_some(index as usize)
        };
        address(x, WIDTH).zip(address(y, HEIGHT)).map_or([0.0; 4], |(x, y)| sampled.pixel(x, y, 0))
    })
}

fn filtering(rig: &mut Rig) -> Result<()> {
    let source = "
        constant sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
        kernel void check(global float4 *out, read_only image2d_t image, global const float4 *places) {
            out[get_global_id(0)] = read_imagef(image, linear, places[get_global_id(0)].xy);
        }";
    let mut within = |size: usize| rig.random.f32() * size as f32;
    let places: Vec<_> = (0..PIXELS).map(|_| [within(WIDTH), within(HEIGHT), 0.0, 0.0]).collect();
    let sampled = Sampled::new(rig, source, CL_MEM_OBJECT_IMAGE2D, 1, &places)?;
    let neighbours = |coordinate: f32, size: usize| {
        let first = (coordinate - 0.5).floor();
        let weight = coordinate - 0.5 - first;
        [(first, 1.0 - weight), (first + 1.0, weight)].map(|(index, weight)| ((index as usize).min(size - 1), weight))
    };
    sampled.expect(&places, FILTER_TOLERANCE, |[x, y, ..]| {
        let mut colour = [0.0; 4];
        for (x, across) in neighbours(x, WIDTH) {
            for (y, down) in neighbours(y, HEIGHT) {
                colour.iter_mut().zip(sampled.pixel(x, y, 0)).for_each(|(sum, value)| *sum += across * down * value);
            }
        }
        colour
    })
}

fn layers(rig: &mut Rig, kind: u32, type_name: &str) -> Result<()> {
    const DEPTH: usize = 5;
    let source = format!(
        "kernel void check(global float4 *out, read_only {type_name} image, global const float4 *places) {{
            out[get_global_id(0)] = read_imagef(image, convert_int4(places[get_global_id(0)]));
        }}"
    );
    let places: Vec<_> =
        (0..PIXELS).map(|_| [WIDTH, HEIGHT, DEPTH, 1].map(|size| rig.random.usize(..size) as f32)).collect();
    let sampled = Sampled::new(rig, &source, kind, DEPTH, &places)?;
    sampled.expect(&places, CONVERSION_TOLERANCE, |[x, y, z, _]| sampled.pixel(x as usize, y as usize, z as usize))
}
