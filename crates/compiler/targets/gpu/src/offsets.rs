//! Lets accesses that are a constant apart share one address, so that the constant goes into the instruction.
//!
//! ```text
//! x = a[zext(i - 1)];          p = &a[zext(i - 1)]; x = p[0];
//! y = a[zext(i + 1)];    =>    y = p[2];
//! ```
//!
//! LLVM must allow for an index that wraps between the two. But both accesses are made, and from one argument, whose
//! allocation is under 2 GiB. So their distance is what it is modulo 2^32.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_llvm::{Builder, ControlFlow, Opcode, Value};
use weft_optimizations::Optimization;

use crate::linear::{Forms, Terms};
use crate::{GpuKernel, buffers::is_in_buffer};

/// The earlier accesses with the same terms that are tried, the latest first.
const MAX_CANDIDATES: usize = 4;

#[derive(Clone, Copy)]
struct Anchor<'c> {
    access: Value<'c>,
    address: Value<'c>,
    constant: i32,
}

pub fn share_addresses(GpuKernel { module, function: kernel, variant, .. }: GpuKernel) -> Result<(), String> {
    if variant.large {
        return Ok(());
    }
    let flow = ControlFlow::of(kernel);
    let builder = Builder::new(module.context());
    let parameters: FxHashSet<_> = kernel.parameters().collect();
    let mut forms = Forms::new(module);
    let mut anchors = FxHashMap::<Terms, Vec<Anchor>>::default();
    for access in kernel.instructions().collect::<Vec<_>>() {
        let Some(address) = access.accessed_address() else { continue };
        if !is_in_buffer(address) || !parameters.contains(&address.base_pointer()) {
            continue;
        }
        let form = forms.of(address);
        let candidates = anchors.entry(form.terms).or_default();
        let comes_first =
            |anchor: &&Anchor| flow.dominators.dominates(flow.block_of(anchor.access), flow.block_of(access));
        match candidates.iter().rev().take(MAX_CANDIDATES).find(comes_first) {
            Some(anchor) if anchor.address == address => {}
            Some(anchor) if Optimization::ShareAddresses.fires() => {
                let distance = i64::from(form.constant.wrapping_sub(anchor.constant));
                builder.before(access);
                let operand = access.is(Opcode::LLVMStore).into();
                access.set_operand(operand, builder.offset(anchor.address, distance as u64));
            }
            _ => candidates.push(Anchor { access, address, constant: form.constant }),
        }
    }
    module.run_passes("function(dce)", None)
}
