//! The language's basics: ids, control flow, arguments, and each address space and size of access.

use std::array::from_fn;

use anyhow::Result;
use zerocopy::IntoBytes;

use super::{
    Check,
    needs::Need::Version,
    rig::{Rig, compare, sum},
};
use crate::opencl::{Argument, Range};

pub const CHECKS: &[Check] = &[
    Check { name: "ids in three dimensions", needs: &[Version(1, 1)], run: ids },
    Check { name: "branches and loops", needs: &[], run: control_flow },
    Check { name: "arguments", needs: &[], run: arguments },
    Check { name: "private arrays", needs: &[], run: private_arrays },
    Check { name: "constant memory", needs: &[], run: constants },
    Check { name: "bytes side by side", needs: &[Version(1, 1)], run: narrow_stores },
    Check { name: "records and vectors", needs: &[Version(1, 1)], run: records },
    Check { name: "a pointer chosen at run time", needs: &[], run: chosen_pointer },
    Check { name: "many registers in the largest group", needs: &[], run: registers },
];

fn ids(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "#define ALL(f) (f(0) | f(1) << 8 | f(2) << 16)
        #define INDEX(d) (get_global_id(d) - get_global_offset(d))
        kernel void check(global uint4 *out) {
            size_t item = (INDEX(2) * get_global_size(1) + INDEX(1)) * get_global_size(0) + INDEX(0);
            out[item] = (uint4)(ALL(get_global_id), ALL(get_local_id), ALL(get_group_id), ALL(get_num_groups));
        }",
    )?;
    let mut group = from_fn(|dimension| [5, 3, 2][dimension].min(rig.extent_limit(dimension)));
    if group.iter().product::<usize>() > rig.session.largest_group(&kernel)? {
        group = [1; 3];
    }
    let groups = [(); 3].map(|()| rig.random.usize(2..9));
    let offset = [(); 3].map(|()| rig.random.usize(..100));
    let items = from_fn(|dimension| group[dimension] * groups[dimension]);
    let count = items.iter().product();
    let out = rig.zeros(count * 4)?;
    rig.session.set_arguments(&kernel, &[Argument::Buffer(&out)])?;
    rig.session.launch_range(&kernel, Range { offset: Some(offset), items, group: Some(group) })?;
    compare("work-item", &rig.download::<[u32; 4]>(&out, count)?, |item| {
        let id = [item % items[0], item / items[0] % items[1], item / items[0] / items[1]];
        let all = |of: &dyn Fn(usize) -> usize| (of(0) | of(1) << 8 | of(2) << 16) as u32;
        [all(&|d| id[d] + offset[d]), all(&|d| id[d] % group[d]), all(&|d| id[d] / group[d]), all(&|d| groups[d])]
    })
}

fn control_flow(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uint *out, global const uint *in) {
            uint x = in[get_global_id(0)], steps = 0;
            if (x % 11 == 0) return;
            for (uint i = x & 31; i > 0; i--) {
                switch (x >> 29) {
                case 0: x = x * 3 + 1; continue;
                case 1: x ^= x << 7;
                case 2: x = ~x; break;
                default: while (x >> 31) x <<= 1, steps++;
                }
                if (x % 13 == 0) break;
                x = x * 5 + i;
            }
            out[get_global_id(0)] = x + steps;
        }";
    let launched = rig.launch(source, 1)?;
    launched.expect(|item| {
        let mut x = launched.input[item];
        let mut steps = 0;
        if x % 11 == 0 {
            return [0];
        }
        for i in (1..=x & 31).rev() {
            match x >> 29 {
                0 => {
                    x = x * 3 + 1;
                    continue;
                }
                1 => x = !(x ^ x << 7),
                2 => x = !x,
                _ => {
                    steps += x.leading_ones();
                    x = x.unbounded_shl(x.leading_ones());
                }
            }
            if x % 13 == 0 {
                break;
            }
            x = x.wrapping_mul(5).wrapping_add(i);
        }
        [x.wrapping_add(steps)]
    })
}

fn arguments(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "typedef struct { uint first; ushort second[2]; uint third; } Record;
        kernel void check(global uint *out, char a, uint4 b, ushort c, Record d, uchar4 e, float f) {
            out[0] = a, out[1] = b.x, out[2] = b.w, out[3] = c;
            out[4] = d.first, out[5] = d.second[1], out[6] = d.third, out[7] = e.z, out[8] = (uint)f;
        }",
    )?;
    let a = rig.random.i8(..);
    let b: Vec<u32> = rig.random(4);
    let c = rig.random.u16(..);
    let d: Vec<u32> = rig.random(3);
    let e: Vec<u8> = rig.random(4);
    let f = f32::from(rig.random.u16(..));
    let values = [a.as_bytes(), b.as_bytes(), c.as_bytes(), d.as_bytes(), e.as_bytes(), f.as_bytes()];
    let expected = [a as u32, b[0], b[3], c.into(), d[0], d[1] >> 16, d[2], e[2].into(), f as u32];
    let found = rig.compute(&kernel, 1, None, expected.len(), &values.map(Argument::Bytes))?;
    compare("word", &found, |index| expected[index])
}

fn private_arrays(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uint *out, global const uint *in) {
            uint x = in[get_global_id(0)], sorted[24];
            for (int count = 0; count < 24; count++) {
                x = x * 69069 + 1;
                int at = count;
                for (; at > 0 && sorted[at - 1] > x; at--) sorted[at] = sorted[at - 1];
                sorted[at] = x;
            }
            out[get_global_id(0)] = sorted[x % 24];
        }";
    let launched = rig.launch(source, 1)?;
    launched.expect(|item| {
        let mut x = launched.input[item];
        let mut sorted = [(); 24].map(|()| {
            x = x.wrapping_mul(69069).wrapping_add(1);
            x
        });
        sorted.sort_unstable();
        [sorted[x as usize % 24]]
    })
}

fn constants(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "constant ushort primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};
        kernel void check(global uint *out, global const uint *in, constant uint *table) {
            uint x = in[get_global_id(0)];
            out[get_global_id(0)] = table[x % 200] * primes[x % 11] + table[7];
        }",
    )?;
    let primes = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31];
    let table: Vec<u32> = rig.random(200);
    let buffer = rig.upload(&table)?;
    let group = rig.group(&kernel)?;
    let launched = rig.launch_in(&kernel, group, 1, &[Argument::Buffer(&buffer)])?;
    launched.expect(|item| {
        let x = launched.input[item] as usize;
        [table[x % 200].wrapping_mul(primes[x % 11]).wrapping_add(table[7])]
    })
}

/// Neighbours write the parts of one word, which a device without narrow stores must not lose.
fn narrow_stores(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uchar *out, global const uint *in) {
            local uchar shared[SLOTS];
            size_t item = get_global_id(0), items = get_global_size(0);
            shared[get_local_id(0)] = in[item] >> 24;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[item] = in[item];
            out[items + item] = shared[get_local_size(0) - 1 - get_local_id(0)];
            ((global ushort *)out)[items + item] = in[item] >> 8;
        }";
    let launched = rig.launch(source, 1)?;
    let items = launched.input.len();
    let bytes_of = |item: usize| launched.input[item].to_le_bytes();
    compare("byte", launched.output.as_bytes(), |index| {
        let item = index % items;
        match index / items {
            0 => bytes_of(item)[0],
            1 => (launched.group_of(item)[launched.group - 1 - item % launched.group] >> 24) as u8,
            _ => bytes_of(index / 2 - items)[1 + index % 2],
        }
    })
}

fn records(rig: &mut Rig) -> Result<()> {
    let source = "
        typedef struct { uchar2 pair; short narrow; uint three[3]; uint4 four; } Record;
        kernel void check(global Record *out, global const uint *in) {
            uint x = in[get_global_id(0)];
            Record record;
            record.pair = as_uchar4(x).wy;
            record.narrow = x >> 4;
            vstore3((uint3)(x) >> (uint3)(1, 2, 3), 0, record.three);
            record.four = select(convert_uint4(as_uchar4(x)).wzyx, (uint4)(x), as_int4((uint4)(x) << (uint4)(0, 1, 2, 3)));
            out[get_global_id(0)] = record;
        }";
    let launched = rig.launch(source, 8)?;
    launched.expect(|item| {
        let x = launched.input[item];
        let lane = |index: u32| if (x << index) >> 31 == 1 { x } else { x >> (24 - 8 * index) & 0xff };
        [x >> 24 | x & 0xff00 | (x >> 4) << 16, x >> 1, x >> 2, x >> 3, lane(0), lane(1), lane(2), lane(3)]
    })
}

/// A device without addresses must follow such a pointer to one of its bindings.
fn chosen_pointer(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "kernel void check(global uint *out, global const uint *in, global const uint *a, global const uint *b) {
            uint x = in[get_global_id(0)], total = 0;
            global const uint *this_one = x & 8 ? a + 3 : b, *other = x & 8 ? b : a + 3;
            for (uint i = x & 7; i > 0; i--) {
                global const uint *next = other;
                total += *this_one;
                other = this_one + 1;
                this_one = next;
            }
            out[get_global_id(0)] = total;
        }",
    )?;
    let [a, b] = [(); 2].map(|()| rig.random::<u32>(8));
    let buffers = [rig.upload(&a)?, rig.upload(&b)?];
    let group = rig.group(&kernel)?;
    let launched = rig.launch_in(&kernel, group, 1, &buffers.each_ref().map(Argument::Buffer))?;
    launched.expect(|item| {
        let x = launched.input[item] as usize;
        let [first, second] = if x & 8 != 0 { [&a[3..], &b] } else { [&b, &a[3..]] };
        let steps = x & 7;
        [sum(&first[..steps.div_ceil(2)]).wrapping_add(sum(&second[..steps / 2]))]
    })
}

/// The driver must be able to launch the size of group that it reports for a kernel.
fn registers(rig: &mut Rig) -> Result<()> {
    const LIVE: usize = 72;
    let each = |line: &dyn Fn(usize) -> String| (0..LIVE).map(line).collect::<String>();
    let kernel = rig.kernel(&format!(
        "kernel void check(global uint *out, global const uint *in) {{
            uint x = in[get_global_id(0)];
            {}
            for (uint round = 0; round < 2 + in[0] % 3; round++) {{
                {}
                barrier(CLK_LOCAL_MEM_FENCE);
            }}
            out[get_global_id(0)] = 0 {};
        }}",
        each(&|index| format!("uint v{index} = x + {index};")),
        each(&|index| format!("v{index} = v{index} * v{} + x;", (index + 1) % LIVE)),
        each(&|index| format!("+ v{index}")),
    ))?;
    let group = rig.largest_group(&kernel)?;
    let launched = rig.launch_in(&kernel, group, 1, &[])?;
    launched.expect(|item| {
        let x = launched.input[item];
        let mut values: [u32; LIVE] = from_fn(|index| x.wrapping_add(index as u32));
        for index in (0..2 + launched.input[0] % 3).flat_map(|_| 0..LIVE) {
            values[index] = values[index].wrapping_mul(values[(index + 1) % LIVE]).wrapping_add(x);
        }
        [sum(&values)]
    })
}
