//! Intel's block reads and writes, of buffers, local memory and images.

use weft_tests::{Cl, Range, skip_unless, sys::*};

use crate::image::image;

/// Each suffix of the functions' names, with its type, the bytes of an element, and the rows.
const FORMS: [(&str, &str, usize, usize); 7] = [
    ("", "uint", 4, 1),
    ("4", "uint4", 4, 4),
    ("_ui2", "uint2", 4, 2),
    ("_uc16", "uchar16", 1, 16),
    ("_us", "ushort", 2, 1),
    ("_us8", "ushort8", 2, 8),
    ("_ul2", "ulong2", 8, 2),
];

/// Two sub-groups of this size make a group.
const SIZE: usize = 8;

/// Defines `READ`, `WRITE`, their type `DATA` and its `ELEMENT`.
fn source(suffix: &str, data: &str, kernel: &str) -> String {
    let element = data.trim_end_matches(char::is_numeric);
    format!(
        "#define READ intel_sub_group_block_read{suffix}
        #define WRITE intel_sub_group_block_write{suffix}
        typedef {data} DATA;
        typedef {element} ELEMENT;
        __attribute__((intel_reqd_sub_group_size({SIZE}))) {kernel}"
    )
}

fn random_bytes(count: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(21);
    (0..count).map(|_| random.u8(..)).collect()
}

#[test]
fn a_broadcast_reads_what_an_idle_work_item_loaded_before_the_branch() {
    let cl = Cl::new();
    skip_unless!(cl.is_cpu(), "the device is no CPU");
    let kernel = "kernel void test(global ulong *restrict out, global const uint *restrict in) {
        ulong from_block = READ(in);
        uint loaded = in[2 * get_global_id(0)];
        if (get_global_id(0) >= 4)
            out[get_global_id(0)] = sub_group_broadcast(from_block, 1) + sub_group_broadcast(loaded + 1, 3);
    }";
    let out = cl.zeroed::<u64>(SIZE);
    let tens: Vec<u32> = (0..2 * SIZE as u32).map(|index| 10 * index).collect();
    cl.kernel(&source("", "uint", kernel)).run(Range::new([SIZE]).group([SIZE]), &[&out, &cl.buffer(&tens)]);
    assert_eq!(out.read(), [0, 0, 0, 0, 71, 71, 71, 71]);
}

/// As in GROMACS, each half of a sub-group passes over the entries of a list that it does not want.
#[test]
fn a_broadcast_in_a_loop_reads_the_same_iteration_of_those_that_skip_it() {
    let cl = Cl::new();
    skip_unless!(cl.is_cpu(), "the device is no CPU");
    let kernel = "kernel void test(global uint *out, global const uint *list, global const uint *wanted, int count) {
        uint sum = 0;
        for (int at = 0; at < count; at++) {
            uint entry = READ(list + 8 * at);
            if (wanted[2 * at + get_global_id(0) / 4]) sum += sub_group_broadcast(entry, 1);
        }
        out[get_global_id(0)] = sum;
    }";
    let out = cl.zeroed::<u32>(SIZE);
    let list = cl.buffer(&[[1u32; SIZE], [10; SIZE], [100; SIZE]].concat());
    let wanted = cl.buffer(&[0u32, 1, 1, 0, 1, 1]);
    cl.kernel(&source("", "uint", kernel)).run(Range::new([SIZE]).group([SIZE]), &[&out, &list, &wanted, &3]);
    assert_eq!(out.read(), [110, 110, 110, 110, 101, 101, 101, 101]);
}

#[test]
fn a_block_s_rows_are_a_sub_group_apart() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_intel_subgroups"), "no cl_intel_subgroups");
    let kernel = "kernel void test(global DATA *items, global ELEMENT *copy, global const ELEMENT *in) {
        local ELEMENT staged[16 * 16];
        size_t rows = sizeof(DATA) / sizeof(ELEMENT);
        size_t start = (get_global_id(0) - get_sub_group_local_id()) * rows;
        local ELEMENT *own = staged + get_sub_group_id() * get_max_sub_group_size() * rows;
        items[get_global_id(0)] = READ(in + start);
        WRITE(own, READ(in + start));
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        WRITE(copy + start, READ(own));
    }";
    for (suffix, data, bytes, rows) in FORMS {
        let input = random_bytes(4 * SIZE * rows * bytes);
        let items = cl.zeroed::<u8>(input.len());
        let copy = cl.zeroed::<u8>(input.len());
        let range = Range::new([4 * SIZE]).group([2 * SIZE]);
        cl.kernel(&source(suffix, data, kernel)).run(range, &[&items, &copy, &cl.buffer(&input)]);
        assert_eq!(copy.read(), input, "{data}");
        for (index, found) in items.read().chunks(bytes).enumerate() {
            let item = index / rows;
            let from = (item / SIZE * rows + index % rows) * SIZE + item % SIZE;
            assert_eq!(found, &input[from * bytes..][..bytes], "{data}, element {index}");
        }
    }
}

const ROW_BYTES: i32 = 100;
const HEIGHT: i32 = 20;
/// Inside, at an odd byte, and across each edge.
const CORNERS: [[i32; 2]; 6] = [[8, 1], [3, 2], [-8, -1], [96, 19], [36, 0], [1 << 30, -(1 << 30)]];

#[test]
fn an_image_s_block_is_unconverted_bytes_and_stays_inside() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_intel_subgroups"), "no cl_intel_subgroups");
    let kernels = "kernel void read(global DATA *out, read_only image2d_t image, int2 corner) {
            out[get_global_id(0)] = READ(image, corner);
        }
        __attribute__((intel_reqd_sub_group_size(8)))
        kernel void write(global const DATA *in, write_only image2d_t image, int2 corner) {
            WRITE(image, corner, in[get_global_id(0)]);
        }";
    let pixels = random_bytes((ROW_BYTES * HEIGHT) as usize);
    let formats = [(CL_RGBA, 4), (CL_R, 1)].into_iter().cycle();
    for ((suffix, data, bytes, rows), (order, pixel)) in FORMS.into_iter().zip(formats) {
        let program = cl.build(&source(suffix, data, kernels));
        let extent = [ROW_BYTES / pixel, HEIGHT, 1].map(|side| side as usize);
        let range = || Range::new([SIZE]).group([SIZE]);
        for corner in CORNERS {
            let image = image(&cl, CL_MEM_OBJECT_IMAGE2D, (order, CL_UNORM_INT8), extent, &pixels);
            // The column and the row of each byte of the work-items' data.
            let place = |index: usize| {
                let x = index / (bytes * rows) * bytes + index % bytes;
                [corner[0] + x as i32, corner[1] + (index / bytes % rows) as i32]
            };
            let places: Vec<_> = (0..SIZE * rows * bytes).map(place).collect();
            let clamped = |&[x, y]: &[i32; 2]| {
                let column = x.div_euclid(pixel).clamp(0, ROW_BYTES / pixel - 1) * pixel + x.rem_euclid(pixel);
                (y.clamp(0, HEIGHT - 1) * ROW_BYTES + column) as usize
            };
            let items = cl.zeroed::<u8>(places.len());
            program.kernel("read").run(range(), &[&items, &image, &corner]);
            let expected: Vec<_> = places.iter().map(|place| pixels[clamped(place)]).collect();
            assert_eq!(items.read(), expected, "{data} read at {corner:?}");

            let written: Vec<_> = expected.iter().map(|byte| !byte).collect();
            program.kernel("write").run(range(), &[&cl.buffer(&written), &image, &corner]);
            let mut expected = pixels.clone();
            for place in places.iter().filter(|[x, y]| (0..ROW_BYTES).contains(x) && (0..HEIGHT).contains(y)) {
                expected[clamped(place)] ^= 0xff;
            }
            assert_eq!(read_image(&cl, image.raw(), extent, pixels.len()), expected, "{data} written at {corner:?}");
        }
    }
}

fn read_image(cl: &Cl, image: cl_mem, extent: [usize; 3], size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    let origin = [0; 3];
    // SAFETY: `bytes` holds the whole image, and the read blocks.
    let code = unsafe {
        let to = bytes.as_mut_ptr().cast();
        let no_events = std::ptr::null_mut();
        clEnqueueReadImage(
            cl.queue(),
            image,
            CL_TRUE,
            origin.as_ptr(),
            extent.as_ptr(),
            0,
            0,
            to,
            0,
            no_events,
            no_events,
        )
    };
    assert_eq!(code, CL_SUCCESS);
    bytes
}
