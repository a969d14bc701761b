//! Hot kernels move to tuned code, and their results stay the same. The perf map shows what code there is.

use std::{env, fs, path::PathBuf, process};

use weft_tests::{Child, Cl, CommandBuffer, Range};

use crate::{child, eventually};

const MIX: &str = "
    kernel void mix_in(global uint *a, uint factor, uint turn, int count) {
        int i = get_global_id(0);
        if (i < count) a[i] = a[i] * factor + turn / (i % 7 + 1);
    }";

fn mapped_child() -> Child {
    child().env("WEFT_PERF_MAP", "1").env("WEFT_CACHE_SIZE", "0")
}

/// This process's perf map, which is removed on drop.
struct PerfMap(PathBuf);

impl PerfMap {
    fn new() -> Self {
        let folder = if cfg!(windows) { env::temp_dir() } else { "/tmp".into() };
        let path = folder.join(format!("perf-{}.map", process::id()));
        fs::write(&path, "").unwrap();
        Self(path)
    }

    fn count(&self, name: &str) -> usize {
        fs::read_to_string(&self.0).unwrap().lines().filter(|line| line.ends_with(name)).count()
    }
}

impl Drop for PerfMap {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
    }
}

#[test]
fn results_hold_while_arguments_change_under_tuned_code() {
    mapped_child().run(|| {
        let (map, cl) = (PerfMap::new(), Cl::new());
        let (kernel, a, mut wanted) = (cl.kernel(MIX), cl.zeroed::<u32>(1003), vec![0u32; 1003]);
        let mut turn = 0u32;
        let mut launch = |factor: u32| {
            turn += 1;
            kernel.run(1003, &[&a, &factor, &turn, &1000]);
            for (i, value) in (0..1000).zip(&mut wanted) {
                *value = value.wrapping_mul(factor).wrapping_add(turn / (i % 7 + 1));
            }
        };
        for factor in 1..=3 {
            eventually(|| {
                (0..20).for_each(|_| launch(2 * factor + 1));
                map.count("mix_in [Tuned]") >= factor as usize
            });
        }
        (0..3000).for_each(|index| launch(index / 60 * 2 + 1));
        assert!(a.read() == wanted);
        assert_eq!(map.count("mix_in [Quick]"), 1);
        assert!(map.count("mix_in [Tuned]") <= 6);
    });
}

#[test]
fn a_long_first_launch_gets_tuned_code_while_it_runs() {
    mapped_child().run(|| {
        let (map, cl) = (PerfMap::new(), Cl::new());
        let kernel = cl.kernel(
            "kernel void churn(global uint *a, uint rounds) {
                uint x = get_global_id(0);
                for (uint i = 0; i < rounds; i++) x = (x ^ x >> 7) * 2654435761u + i;
                a[get_global_id(0)] += x;
            }",
        );
        let (items, rounds) = (100_003, if weft_tests::is_emulated() { 500 } else { 20_000u32 });
        let a = cl.zeroed::<u32>(items);
        kernel.run(Range::new([items]), &[&a, &rounds]);
        eventually(|| map.count("churn [Tuned]") == 1);
        let churn = |x: u32| (0..rounds).fold(x, |x, i| (x ^ x >> 7).wrapping_mul(2654435761).wrapping_add(i));
        for (item, got) in (0..).zip(a.read()).step_by(331) {
            assert_eq!(got, churn(item));
        }
    });
}

#[test]
fn a_later_process_starts_on_the_tuned_code() {
    let cache = tempfile::tempdir().unwrap();
    for is_first in [true, false] {
        mapped_child().env("WEFT_CACHE_SIZE", "1G").env("XDG_CACHE_HOME", cache.path()).run(|| {
            let (map, cl) = (PerfMap::new(), Cl::new());
            let (kernel, a) = (cl.kernel(MIX), cl.zeroed::<u32>(64));
            let launch = || kernel.run(64, &[&a, &3, &4, &64]);
            launch();
            assert_eq!(map.count("mix_in [Tuned]"), usize::from(!is_first));
            eventually(|| {
                launch();
                map.count("mix_in [Tuned]") == 1
            });
        });
    }
}

#[test]
fn a_kernel_with_arguments_is_compiled_while_another_launch_waits() {
    mapped_child().env("WEFT_CPU_THREADS", "2").env("WEFT_CPU_EFFORT", "quick").run(|| {
        let (map, cl) = (PerfMap::new(), Cl::new());
        let program = cl.build(
            "kernel void first(global int *a) { *a += 1; }
             kernel void unused(global int *a) { *a = 0; }
             kernel __attribute__((reqd_work_group_size(1, 1, 1))) void second(global int *a, int b) { *a *= b; }",
        );
        let ([first, _unused, second], a) = (["first", "unused", "second"].map(|it| program.kernel(it)), cl.zeroed(1));
        second.try_set(0, &a).unwrap();
        first.run(1, &[&a]);
        eventually(|| map.count("second [Quick]") == 1);
        second.run(1, &[&a, &7]);
        assert_eq!(a.read() as Vec<i32>, [7]);
        assert_eq!(["first", "unused", "second"].map(|name| map.count(&format!("{name} [Quick]"))), [1, 0, 1]);
    });
}

#[test]
fn an_infinity_that_a_constant_argument_reveals_survives_finite_math() {
    child().env("WEFT_CPU_EFFORT", "tuned").run(|| {
        let source = "kernel void cap(global float *a, int count) {
                int i = get_global_id(0);
                a[i] = min(a[i] + 4, floor(a[i] / count));
            }";
        let cl = Cl::new();
        let a = cl.buffer(&[3.0f32; 64]);
        cl.kernel_with(source, "-cl-finite-math-only").run(64, &[&a, &0]);
        assert_eq!(a.read(), [7.0; 64]);
    });
}

#[test]
fn recorded_launches_get_tuned_code_and_stay_right_with_it() {
    mapped_child().run(|| {
        let (map, cl) = (PerfMap::new(), Cl::new());
        let (kernel, a, mut wanted) = (cl.kernel(MIX), cl.zeroed::<u32>(67), vec![0u32; 67]);
        let recorded = CommandBuffer::new(cl.queue(), 0);
        for turn in 0..40u32 {
            kernel.set(&[&a, &3u32, &turn, &65]);
            recorded.launch(kernel.raw(), 67);
        }
        recorded.finalize();
        let mut replay = || {
            recorded.enqueue();
            cl.finish();
            for (turn, i) in (0..40).flat_map(|turn| (0..65).map(move |i| (turn, i))) {
                wanted[i as usize] = wanted[i as usize].wrapping_mul(3).wrapping_add(turn / (i % 7 + 1));
            }
        };
        eventually(|| {
            replay();
            map.count("mix_in [Tuned]") > 0
        });
        (0..200).for_each(|_| replay());
        assert_eq!(a.read(), wanted);
    });
}
