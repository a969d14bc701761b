//! Programs and kernels: the group size to choose, and the code for each launch.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use weft_abi::Variant;
use weft_device::{Error, ErrorKind, Grid, Kernel, KernelLimits, Program, Result, Specialization};
use weft_program::ArgumentKind;

use crate::{
    code::{Code, Source},
    gpu::{Gpu, WARP_SIZE},
    launch,
    tiers::Tiers,
};

/// The most variants of quick code, and the most shapes of launch, that a kernel keeps.
const KEPT: usize = 32;
/// CUDA's limit for one thread.
const MAX_PRIVATE_SIZE: u64 = 512 << 10;

pub struct CudaProgram {
    pub gpu: &'static Gpu,
    pub program: weft_program::Program,
}

impl Program for CudaProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        let source = Source { gpu: self.gpu, program: self.program.clone(), description: description.clone() };
        Ok(Box::new(CudaKernel { source: Arc::new(source), shapes: Mutex::default(), quick: Mutex::default() }))
    }
}

struct CudaKernel {
    source: Arc<Source>,
    /// The latest used is first.
    shapes: Mutex<Vec<Tiers>>,
    /// Locked while the compiler works, so that each variant is made once.
    quick: Mutex<Vec<(Variant, Arc<Code>)>>,
}

impl Kernel for CudaKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let Source { gpu, description, .. } = &*self.source;
        Ok(KernelLimits {
            max_group_size: gpu.capabilities.max_group_size,
            preferred_group_multiple: WARP_SIZE,
            private_size: description.private_size,
            sub_group_size: description.required_sub_group_size.unwrap_or(WARP_SIZE),
        })
    }

    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        choose_group(global, self.source.gpu.capabilities.compute_units.into())
    }

    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<weft_device::Code> {
        let variant = Variant {
            large: specialization.large,
            regular: launch::is_regular(grid),
            separate_buffers: self.has_separate_buffers(specialization),
            constants: specialization.constants.to_vec(),
            ..Variant::default()
        };
        Ok(self.code(variant, grid, specialization.arguments)?)
    }
}

impl CudaKernel {
    fn code(&self, variant: Variant, grid: &Grid, block: &[u8]) -> Result<Arc<Code>> {
        let mut shapes = self.shapes.lock();
        let index = match shapes.iter().position(|shape| shape.serves(&variant, grid.group)) {
            Some(index) => index,
            None => {
                drop(shapes);
                let quick = self.quick_code(&variant, grid.group.iter().product())?;
                shapes = self.shapes.lock();
                shapes.truncate(KEPT - 1);
                shapes.push(Tiers::new(variant, grid.group, quick));
                shapes.len() - 1
            }
        };
        shapes[..=index].rotate_right(1);
        if !shapes[0].quick.suits(block) {
            let variant = Variant { misaligned: true, ..shapes[0].variant.clone() };
            drop(shapes);
            return self.code(variant, grid, block);
        }
        shapes[0].choose(grid, block)
    }

    fn has_separate_buffers(&self, specialization: &Specialization) -> bool {
        let block = specialization.arguments;
        let pointers = self.source.description.arguments.iter();
        let pointers =
            pointers.filter(|argument| matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant));
        let addresses = pointers.filter_map(|argument| block[argument.offset as usize..].first_chunk());
        let addresses: SmallVec<[u64; 16]> =
            addresses.map(|&bytes| u64::from_ne_bytes(bytes)).filter(|&address| address != 0).collect();
        self.source.gpu.blocks.are_separate(&addresses, specialization.disjoint)
    }

    #[cold]
    fn quick_code(&self, variant: &Variant, threads: u32) -> Result<Arc<Code>> {
        let mut known = self.quick.lock();
        // Code that assumes less will do, and saves a compilation.
        let serves = |made: &Variant| {
            made.constants == variant.constants
                && made.misaligned == variant.misaligned
                && made.large >= variant.large
                && made.regular <= variant.regular
                && made.separate_buffers <= variant.separate_buffers
        };
        if let Some((_, code)) = known.iter().find(|(made, code)| serves(made) && code.max_threads >= threads) {
            return Ok(code.clone());
        }
        let ptx = self.source.generate(variant)?;
        let code = Code::new(&self.source, &ptx, variant, threads).map_err(|error| self.explain(error))?;
        if known.len() == KEPT {
            known.remove(0);
        }
        let code = Arc::new(code);
        known.push((variant.clone(), code.clone()));
        Ok(code)
    }

    /// The optimiser may remove private arrays, so their size counts only once the code is refused.
    fn explain(&self, error: Error) -> Error {
        let weft_program::Kernel { name, private_size, .. } = &self.source.description;
        if *private_size <= MAX_PRIVATE_SIZE {
            return error;
        }
        let reason = format!("the kernel '{name}' needs {private_size} bytes of private memory, of {MAX_PRIVATE_SIZE}");
        Error::new(ErrorKind::Resources, reason)
    }
}

/// Rows of whole warps, in groups of up to 256 work-items, as far as that leaves some for every multiprocessor.
fn choose_group(global: [u64; 3], multiprocessors: u64) -> [u32; 3] {
    let items = global.iter().fold(1u64, |items, &size| items.saturating_mul(size));
    let mut room = 1 << (items / (2 * multiprocessors).max(1)).clamp(64, 256).ilog2();
    let mut group = [1; 3];
    for axis in (0..3).filter(|&axis| global[axis] > 1) {
        let limit = if axis == 2 { room.min(64) } else { room };
        let mut divisors = (1..=limit).rev().filter(|&divisor| global[axis].is_multiple_of(divisor));
        let largest = divisors.clone().next().unwrap_or(1);
        let chosen = divisors
            .find(|divisor| divisor.is_multiple_of(WARP_SIZE.into()) && 4 * divisor > largest)
            .unwrap_or(largest);
        room /= chosen;
        group[axis] = chosen as u32;
    }
    group
}

#[cfg(test)]
mod tests {
    use super::choose_group;

    #[test]
    fn a_chosen_group_divides_the_range_and_fills_warps() {
        assert_eq!(choose_group([1 << 20, 1, 1], 132), [256, 1, 1]);
        assert_eq!(choose_group([256, 1, 1], 132), [64, 1, 1]);
        assert_eq!(choose_group([1920, 1080, 1], 132), [192, 1, 1]);
        assert_eq!(choose_group([1, 1, 1 << 20], 132), [1, 1, 64]);
        assert_eq!(choose_group([1_000_003, 1, 1], 132), [1, 1, 1]);
    }
}
