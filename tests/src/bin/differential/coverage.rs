//! In how many kernels each optimisation fired. One that the generator does not reach is not tested.

use std::collections::{BTreeMap, BTreeSet};

use weft_optimizations::{Optimization, Scope};

use crate::{
    capabilities::{Capabilities, Capability},
    configuration::instruction_sets,
};

/// Only kernels that gave the right results count.
#[derive(Default)]
pub struct Coverage(BTreeMap<Optimization, u64>);

fn can_fire(optimization: Optimization, device: &Capabilities) -> bool {
    let is_cpu = device.has(Capability::Cpu);
    let has = |wanted| is_cpu && instruction_sets().iter().any(|set| set.name == wanted && set.is_present);
    match optimization.scope() {
        Scope::All => true,
        Scope::Cpu => is_cpu,
        Scope::VectorMasks => is_cpu && !cfg!(target_arch = "riscv64"),
        Scope::Avx2 => has("avx2"),
        Scope::Avx512 => has("avx512"),
        Scope::Gpu => device.has(Capability::Cuda) || device.has(Capability::Vulkan),
        Scope::Cuda => device.has(Capability::Cuda),
        Scope::Vulkan => device.has(Capability::Vulkan),
    }
}

impl Coverage {
    pub fn add_kernel(&mut self, fired: &BTreeSet<Optimization>) {
        fired.iter().for_each(|&optimization| *self.0.entry(optimization).or_default() += 1);
    }

    fn kernels(&self, optimization: Optimization) -> u64 {
        self.0.get(&optimization).copied().unwrap_or(0)
    }

    pub fn print(&self, device: &Capabilities) {
        for &optimization in Optimization::ALL {
            let remark = if can_fire(optimization, device) { "" } else { " (not for this device)" };
            println!("{:>7} {}{remark}", self.kernels(optimization), optimization.name());
        }
    }

    /// The names of those that could fire on the device, and did so in fewer kernels than this.
    pub fn under(&self, threshold: u64, device: &Capabilities) -> Vec<&'static str> {
        let possible = Optimization::ALL.iter().filter(|&&optimization| can_fire(optimization, device));
        possible.filter(|&&optimization| self.kernels(optimization) < threshold).map(|rare| rare.name()).collect()
    }
}
