//! The memory model: barriers, atomics, acquire and release, and the order of commands. Every wait is bounded.

use anyhow::{Result, ensure};

use super::{
    Check,
    needs::Need::{AcquireRelease, Extension, Longs, Version},
    rig::{Rig, compare, sum},
};
use crate::opencl::Argument;

pub const CHECKS: &[Check] = &[
    Check { name: "barriers in local memory", needs: &[], run: |rig| rotation(rig, IN_LOCAL_MEMORY) },
    Check { name: "barriers in global memory", needs: &[], run: |rig| rotation(rig, IN_GLOBAL_MEMORY) },
    Check { name: "a reduction in a tree", needs: &[], run: tree },
    Check { name: "most of local memory", needs: &[], run: large_local },
    Check { name: "local atomics", needs: &[Version(1, 1)], run: local_atomics },
    Check { name: "global atomics", needs: &[Version(1, 1)], run: global_atomics },
    Check { name: "compare and exchange", needs: &[Version(1, 1)], run: compare_exchange },
    Check { name: "64-bit atomics", needs: &[Longs, Extension("cl_khr_int64_base_atomics")], run: long_atomics },
    Check { name: "a message between groups", needs: &[AcquireRelease], run: message_passing },
    Check { name: "the last group sees all", needs: &[AcquireRelease], run: last_group },
    Check { name: "each launch sees the one before", needs: &[], run: chain },
];

const IN_LOCAL_MEMORY: &str = "#define RING local uint ring[SLOTS]\n#define FENCE CLK_LOCAL_MEM_FENCE";
const IN_GLOBAL_MEMORY: &str =
    "#define RING global uint *ring = in + get_group_id(0) * size\n#define FENCE CLK_GLOBAL_MEM_FENCE";

/// Words go round the group in long strides, so that a cache which holds an older round shows.
fn rotation(rig: &mut Rig, definitions: &str) -> Result<()> {
    const ROUNDS: usize = 24;
    let source = format!(
        "{definitions}
        kernel void check(global uint *out, global uint *in) {{
            uint me = get_local_id(0), size = get_local_size(0), x = in[get_global_id(0)];
            RING;
            for (int round = 0; round < {ROUNDS}; round++) {{
                ring[me] = x;
                barrier(FENCE);
                x = ring[(me + size / 2 + 1) % size] + 1;
                barrier(FENCE);
            }}
            out[get_global_id(0)] = x;
        }}"
    );
    let launched = rig.launch(&source, 1)?;
    let size = launched.group;
    launched
        .expect(|item| [launched.group_of(item)[(item + ROUNDS * (size / 2 + 1)) % size].wrapping_add(ROUNDS as u32)])
}

fn tree(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uint *out, global const uint *in) {
            local uint sums[SLOTS];
            uint me = get_local_id(0);
            sums[me] = in[get_global_id(0)];
            for (uint left = get_local_size(0); left > 1; left = (left + 1) / 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (me < left / 2) sums[me] += sums[me + (left + 1) / 2];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = sums[0];
        }";
    let launched = rig.launch(source, 1)?;
    let sums: Vec<_> = launched.input.chunks(launched.group).map(sum).collect();
    launched.expect(|item| [sums[item / launched.group]])
}

fn large_local(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "kernel void check(global uint *out, global const uint *in, local uint *all, uint words) {
            uint me = get_local_id(0), size = get_local_size(0), seed = in[get_group_id(0)], total = 0;
            for (uint at = me; at < words; at += size) all[at] = at * seed;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint at = me; at < words; at += size) total += all[words - 1 - at];
            out[get_global_id(0)] = total;
        }",
    )?;
    // A driver may keep some for itself. The cap keeps the loops of a lone work-item short.
    let words = (rig.properties.number("CL_DEVICE_LOCAL_MEM_SIZE") as usize / 4 * 7 / 8).clamp(1, 1 << 14);
    let group = rig.group(&kernel)?;
    let launched = rig.launch_in(&kernel, group, 1, &[Argument::Local(words * 4), Argument::Int(words as i32)])?;
    launched.expect(|item| {
        let places: usize = (item % group..words).step_by(group).map(|at| words - 1 - at).sum();
        [launched.input[item / group].wrapping_mul(places as u32)]
    })
}

/// What the kernels' four atomic operations make of these words.
fn combined(words: &[u32]) -> [u32; 4] {
    let largest = words.iter().copied().fold(0, u32::max);
    let parity = words.iter().fold(0, |all, word| all ^ word);
    [sum(words), largest, parity, words.len() as u32]
}

fn local_atomics(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uint4 *out, global const uint *in) {
            local uint all[4];
            uint x = in[get_global_id(0)];
            if (get_local_id(0) == 0) all[0] = all[1] = all[2] = all[3] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_add(&all[0], x), atomic_max(&all[1], x), atomic_xor(&all[2], x), atomic_inc(&all[3]);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = vload4(0, all);
        }";
    let launched = rig.launch(source, 4)?;
    let groups: Vec<_> = launched.input.chunks(launched.group).map(combined).collect();
    launched.expect(|item| groups[item / launched.group])
}

fn global_atomics(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "kernel void check(global uint *out, global const uint *in, global uint *all) {
            uint x = in[get_global_id(0)];
            atomic_add(&all[0], x), atomic_max(&all[1], x), atomic_xor(&all[2], x);
            out[get_global_id(0)] = atomic_inc(&all[3]);
        }",
    )?;
    let all = rig.zeros(4)?;
    let group = rig.group(&kernel)?;
    let mut launched = rig.launch_in(&kernel, group, 1, &[Argument::Buffer(&all)])?;
    let expected = combined(&launched.input);
    compare("counter", &rig.download(&all, 4)?, |index| expected[index])?;
    launched.output.sort_unstable();
    compare("sorted ticket", &launched.output, |index| index as u32)
}

/// An exchange fails only when another has succeeded, so the rivals for a word bound the tries.
fn compare_exchange(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(volatile global uint *out, global const uint *in) {
            uint words = get_global_size(0) / 16, seen = 0;
            volatile global uint *word = out + get_global_id(0) % words;
            for (int tries = 0; tries < 64; tries++) {
                uint old = atomic_cmpxchg(word, seen, seen + in[get_global_id(0)]);
                if (old == seen) break;
                seen = old;
            }
        }";
    let launched = rig.launch(source, 1)?;
    let words = launched.input.len() / 16;
    let rivals = |word| launched.input[word..].iter().step_by(words).copied().collect::<Vec<_>>();
    compare("word", &launched.output[..words], |word| sum(&rivals(word)))
}

fn long_atomics(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global ulong *out, global const uint *in) {
            atom_add(out, (ulong)in[get_global_id(0)] << 8);
        }";
    let launched = rig.launch(source, 1)?;
    let total: u64 = launched.input.iter().map(|&word| u64::from(word) << 8).sum();
    compare("half", &launched.output[..2], |half| (total >> (32 * half)) as u32)
}

/// A reader need not ever see the flag, since groups may run in any order. One that does must see the message.
fn message_passing(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "kernel void check(global uint2 *out, global const uint *in, global uint *messages, global atomic_uint *flags) {
            size_t me = get_global_id(0), other = (me + get_global_size(0) - get_local_size(0)) % get_global_size(0);
            messages[me] = in[me];
            atomic_store_explicit(&flags[me], 1, memory_order_release, memory_scope_device);
            for (int tries = 0; tries < 200; tries++) {
                if (atomic_load_explicit(&flags[other], memory_order_acquire, memory_scope_device)) {
                    out[me] = (uint2)(1, messages[other]);
                    break;
                }
            }
        }",
    )?;
    let group = rig.group(&kernel)?;
    let items = group * rig.groups();
    let buffers = [rig.zeros(items)?, rig.zeros(items)?];
    let launched = rig.launch_in(&kernel, group, 2, &buffers.each_ref().map(Argument::Buffer))?;
    let has_seen = |item: usize| launched.output[2 * item] != 0;
    launched
        .expect(|item| if has_seen(item) { [1, launched.input[(item + items - group) % items]] } else { [0, 0] })?;
    ensure!((0..items).any(has_seen), "no work-item saw the flag of another group");
    Ok(())
}

fn last_group(rig: &mut Rig) -> Result<()> {
    let kernel = rig.kernel(
        "kernel void check(global uint *out, global const uint *in, global uint *parts, global atomic_uint *finished) {
            if (get_local_id(0) != 0) return;
            parts[get_group_id(0)] = in[get_group_id(0)];
            if (atomic_fetch_add_explicit(finished, 1, memory_order_acq_rel, memory_scope_device) == get_num_groups(0) - 1)
                for (uint group = 0; group < get_num_groups(0); group++) out[group] = parts[group];
        }",
    )?;
    let group = rig.group(&kernel)?;
    let groups = rig.groups();
    let buffers = [rig.zeros(groups)?, rig.zeros(1)?];
    let launched = rig.launch_in(&kernel, group, 1, &buffers.each_ref().map(Argument::Buffer))?;
    compare("group", &launched.output[..groups], |group| launched.input[group])
}

/// Launches and copies take turns, and nothing is waited for until the end.
fn chain(rig: &mut Rig) -> Result<()> {
    const ITEMS: usize = 1 << 12;
    const LINKS: usize = 101;
    let kernel = rig.kernel(
        "kernel void check(global uint *out, global const uint *in, uint link) {
            out[get_global_id(0)] = in[get_global_size(0) - 1 - get_global_id(0)] + link;
        }",
    )?;
    let input: Vec<u32> = rig.random(ITEMS);
    let mut from = rig.upload(&input)?;
    let mut to = rig.zeros(ITEMS)?;
    for link in 1..=LINKS {
        rig.session
            .set_arguments(&kernel, &[Argument::Buffer(&to), Argument::Buffer(&from), Argument::Int(link as i32)])?;
        rig.session.launch(&kernel, ITEMS, None)?;
        if link % 3 == 0 {
            rig.session.copy((&to, 0), (&from, 0), ITEMS * 4)?;
        } else {
            std::mem::swap(&mut from, &mut to);
        }
    }
    let added = (LINKS * (LINKS + 1) / 2) as u32;
    compare("word", &rig.download(&from, ITEMS)?, |index| input[ITEMS - 1 - index].wrapping_add(added))
}
