//! Code generation: what the language allows, on every instruction set, and faults that other drivers have had.

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod barrier_loops;
mod dot_products;
mod growth;
mod instruction_sets;
mod language;
mod mixing;
mod peer_bugs;
mod targets;
mod threads;
mod tiers;
mod waiting;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use weft_tests::{Child, Cl, Kernel, sys::CL_KERNEL_WORK_GROUP_SIZE};

/// Runs `check` on the kernel as it is optimised, and as it is without optimisation.
fn both_ways(source: &str, options: &str, check: impl Fn(&Cl, &Kernel)) {
    let cl = Cl::new();
    for more in ["", "-cl-opt-disable"] {
        let options = format!("{options} {more}");
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&cl, &cl.kernel_with(source, &options))));
        outcome.unwrap_or_else(|payload| {
            eprintln!("that was with the options {options:?}");
            resume_unwind(payload)
        });
    }
}

/// Gives `check` the build options for unoptimised, quick and tuned code in turn, each in a process of its own.
fn in_each_tier(check: impl Fn(&Cl, &str)) {
    for (effort, more) in [("quick", "-cl-opt-disable"), ("quick", ""), ("tuned", "")] {
        Child::new()
            .env("WEFT_CPU_EFFORT", effort)
            .env("WEFT_CUDA_EFFORT", effort)
            .env("WEFT_VULKAN_EFFORT", effort)
            .run(|| check(&Cl::new(), &format!("-cl-std=CL3.0 {more}")));
    }
}

/// Those of these group sizes that the kernel takes.
fn allowed(kernel: &Kernel, sizes: &[usize]) -> Vec<usize> {
    let limit: usize = kernel.group_info(CL_KERNEL_WORK_GROUP_SIZE);
    sizes.iter().copied().filter(|&size| size <= limit).collect()
}

/// Below, at and off a multiple of every vector width.
const GROUP_SIZES: [usize; 5] = [2, 7, 16, 64, 70];
