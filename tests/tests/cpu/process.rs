//! What running kernels takes from the application's process, and leaves as it was.

use std::{fs, hint::black_box};

use weft_tests::{Cl, TOWARD_ZERO, skip_unless};

use crate::child;

#[link(name = "m")]
unsafe extern "C" {
    safe fn fesetround(mode: i32) -> i32;
}

#[test]
fn kernels_have_their_own_floating_point_mode() {
    child().env("WEFT_CPU_THREADS", "1").run(|| {
        const DIVIDE: &str = "kernel void divide(global float *a, global float *b) { a[0] /= b[0]; a[1] *= b[1]; }";
        let cl = Cl::new();
        let divide = |options| {
            let a = cl.buffer(&[1.0, f32::MIN_POSITIVE]);
            cl.kernel_with(DIVIDE, options).run(1, &[&a, &cl.buffer(&[3.0f32, 0.5])]);
            a.read().into_iter().map(f32::to_bits).collect::<Vec<_>>()
        };
        assert_eq!(fesetround(TOWARD_ZERO), 0);
        assert_eq!(divide("-cl-fp32-correctly-rounded-divide-sqrt"), [0x3eaa_aaab, 0x0040_0000]);
        // RISC-V has no mode that flushes.
        assert_eq!(divide("-cl-denorms-are-zero")[1], if cfg!(target_arch = "riscv64") { 0x0040_0000 } else { 0 });
        assert_eq!((black_box(1.0f32) / black_box(3.0)).to_bits(), 0x3eaa_aaaa);
        assert_eq!((black_box(f32::MIN_POSITIVE) * black_box(0.5)).to_bits(), 0x0040_0000);
    });
}

#[test(linux_for = "/proc")]
fn one_small_kernel_takes_under_40_megabytes_and_no_writable_code() {
    skip_unless!(!weft_tests::is_emulated(), "an emulator's memory counts as the process's");
    child().env("WEFT_CACHE_SIZE", "0").run(|| {
        let cl = Cl::new();
        let (kernel, a) =
            (cl.kernel("kernel void bump(global int *a) { a[get_global_id(0)]++; }"), cl.zeroed::<i32>(256));
        kernel.run(256, &[&a]);
        assert_eq!(a.read(), [1; 256]);
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        assert!(peak.trim().parse::<u32>().unwrap() < 40_000, "the peak is {peak} kB");
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains(" rwx"), "{maps}");
    });
}
