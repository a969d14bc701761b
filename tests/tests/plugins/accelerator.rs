//! The example RISC-V accelerator, which also runs Weft's code for RISC-V in every `make test`.

use std::{env, process::Command};

use weft_tests::sys::*;
use weft_tests::{Cl, CommandBuffer, Range, devices, skip_unless};

use crate::libraries::{example, has_new_qemu, output_of, self_test, weft, with_plugins};

#[test(linux_for = "qemu-user")]
fn clinfo_lists_both_examples_without_an_error() {
    let both = env::join_paths([example("fixed_function"), example("riscv_accelerator")]).unwrap();
    let listing = output_of(Command::new("clinfo").env("WEFT_PLUGINS", both).env("WEFT_DEVICES", "plugin"));
    assert!(listing.contains("Example fixed-function device") && listing.contains("Example RISC-V accelerator"));
    assert!(!listing.contains(": error ") && !listing.contains("size mismatch"), "{listing}");
}

#[test(linux_for = "qemu-user")]
fn it_passes_the_self_test_with_vectors_and_without() {
    skip_unless!(has_new_qemu(), "qemu is older than 8, and crashes at some vector instructions");
    for (bits, sections) in [("256", "transfers,kernels,collectives"), ("0", "kernels")] {
        self_test(weft(example("riscv_accelerator")).env("ACCELERATOR_VECTOR_BITS", bits), "RISC-V", sections);
    }
}

#[test(linux_for = "qemu-user")]
fn uneven_groups_tables_of_pointers_variables_and_printf_work() {
    const SOURCE: &str = r#"
        constant char *constant words[] = {"zero", "one"};
        global int bias = 1000;
        kernel void k(global int *out) {
            size_t at = (get_global_id(1) - 2) * 37 + get_global_id(0) - 5;
            out[at] = bias + 100 * get_local_size(1) + get_local_size(0) + words[at & 1][0];
            if (at == 0) printf("%d items\n", (int)get_global_size(0));
        }"#;
    let body = || {
        let cl = Cl::new();
        let out = cl.zeroed::<i32>(37 * 3);
        cl.kernel_with(SOURCE, "-cl-std=CL3.0").run(Range::new([37, 3]).group([16, 2]).offset([5, 2]), &[&out]);
        let want = |at: i32| {
            let (width, height) = (if at % 37 < 32 { 16 } else { 5 }, if at / 37 < 2 { 2 } else { 1 });
            1000 + 100 * height + width + i32::from(b"zo"[at as usize & 1])
        };
        assert_eq!(out.read(), (0..37 * 3).map(want).collect::<Vec<_>>());
    };
    with_plugins(example("riscv_accelerator")).stdout(body, |printed| assert_eq!(printed, "37 items\n"));
}

#[test(linux_for = "qemu-user")]
fn bytes_that_are_shuffled_across_32_lanes_are_right() {
    const SOURCE: &str = "
        kernel void k(global uint *out, global const uchar *in) {
            uint id = (uint)get_global_id(1) * (uint)get_global_size(0) + (uint)get_global_id(0);
            ushort most = 0;
            for (size_t at = 0; at < 46; at++) most = max(most, (ushort)in[id * 8 + at]);
            out[id] = most;
        }";
    const ITEMS: usize = 16 * 96;
    skip_unless!(has_new_qemu(), "qemu is older than 8, and crashes at some vector instructions");
    with_plugins(example("riscv_accelerator")).run(|| {
        let cl = Cl::new();
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..ITEMS * 8 + 46).map(|_| random.u8(..)).collect();
        let out = cl.zeroed::<u32>(ITEMS);
        cl.kernel(SOURCE).run(Range::new([16, 96]).group([16, 16]), &[&out, &cl.buffer(&bytes)]);
        let most = |id: usize| bytes[id * 8..][..46].iter().copied().max().unwrap().into();
        assert_eq!(out.read(), (0..ITEMS).map(most).collect::<Vec<u32>>());
    });
}

#[test(linux_for = "qemu-user")]
fn a_command_buffer_runs_dot_products_with_a_constructed_variable() {
    const SOURCE: &str = "
        struct Weights { char4 of; Weights() { of = (char4)(1, -2, 3, -4); } };
        global Weights weights;
        kernel void k(global int *sums) { sums[get_global_id(0)] += dot((uchar4)(get_global_id(0)), weights.of); }";
    skip_unless!(has_new_qemu(), "qemu is older than 8, and crashes at some vector instructions");
    with_plugins(example("riscv_accelerator")).run(|| {
        let cl = Cl::new();
        let sums = cl.zeroed::<i32>(256);
        let kernel = cl.kernel_with(SOURCE, "-cl-std=CLC++2021");
        kernel.set(&[&sums]);
        let recorded = CommandBuffer::new(cl.queue(), 0);
        recorded.launch(kernel.raw(), 256);
        recorded.launch(kernel.raw(), 256);
        recorded.finalize();
        recorded.enqueue();
        assert_eq!(sums.read(), (0..256).map(|id| -4 * id).collect::<Vec<_>>());
    });
}

#[test(linux_for = "qemu-user")]
fn a_kernel_that_stops_the_board_fails_and_the_cpu_goes_on() {
    with_plugins(example("riscv_accelerator")).run(|| {
        let cl = Cl::new();
        let kernel = cl.kernel("kernel void k(ulong address) { *(global int *)address = 1; }");
        assert!(kernel.try_run(1, &[&8u64]).is_err());
        assert!(kernel.try_run(1, &[&8u64]).is_err());
        assert_eq!(devices(CL_DEVICE_TYPE_CPU).len(), 1);
    });
}
