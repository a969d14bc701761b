//! Vectors at addresses that are not aligned as their type says. Other vendors' devices take them, so programs have
//! them, and NVIDIA's GPUs fault. They come from offsets and strides among the arguments, which the host can check,
//! and from constant offsets.
//!
//! ```text
//! x = *(float4 *)(p + n);    =>    the same, if the host finds that n is a multiple of 4
//! y = *(float4 *)(p + 1);          y = *(float4 aligned(4) *)(p + 1);
//! ```

use rustc_hash::FxHashMap;
use weft_abi::Multiple;
use weft_llvm::{Module, Opcode, Value};

use crate::{GpuKernel, buffers::is_in_buffer};

/// The bytes in the GPU's widest access.
const WIDEST: u32 = 16;
/// An address is followed through so many operations, as a sum of so many products of so many arguments.
const MAX_DEPTH: u32 = 48;
const MAX_TERMS: usize = 32;
const MAX_FACTORS: usize = 4;

/// A part of a sum: a power of two, times some arguments, times anything.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    shift: u32,
    arguments: Vec<u32>,
}

struct Sums<'a, 'c> {
    module: &'a Module<'c>,
    known: FxHashMap<Value<'c>, Vec<Term>>,
}

impl<'c> Sums<'_, 'c> {
    /// Leaves out the terms that are aligned for any access, and those that are too hard to follow.
    fn terms(&mut self, value: Value<'c>, depth: u32) -> Vec<Term> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        // A counter adds nothing to itself.
        self.known.insert(value, Vec::new());
        let module = self.module;
        let power = |shift| [Term { shift, arguments: Vec::new() }];
        let mut of = |operand| self.terms(operand, depth + 1);
        let mut terms = match value.opcode().filter(|_| depth < MAX_DEPTH) {
            Some(Opcode::LLVMGetElementPtr) => {
                let mut terms = of(value.operand(0));
                for (index, scale) in module.address_terms(value).1 {
                    terms.extend(product(&of(index), &power(scale.trailing_zeros())));
                }
                terms
            }
            Some(Opcode::LLVMMul) => product(&of(value.operand(0)), &of(value.operand(1))),
            Some(Opcode::LLVMShl) => {
                let shift = value.operand(1).as_integer().map_or(0, |by| by.min(64) as u32);
                product(&of(value.operand(0)), &power(shift))
            }
            Some(Opcode::LLVMSelect) => value.operands().skip(1).flat_map(of).collect(),
            Some(Opcode::LLVMAdd | Opcode::LLVMSub | Opcode::LLVMOr | Opcode::LLVMPHI)
            | Some(Opcode::LLVMSExt | Opcode::LLVMZExt | Opcode::LLVMTrunc | Opcode::LLVMFreeze) => {
                value.operands().flat_map(of).collect()
            }
            _ => power(value.as_integer().map_or(0, u64::trailing_zeros)).into(),
        };
        terms.retain(|term| term.shift < WIDEST.ilog2() && term.arguments.len() <= MAX_FACTORS);
        terms.sort_unstable();
        terms.dedup();
        terms.truncate(MAX_TERMS);
        self.known.insert(value, terms.clone());
        terms
    }
}

fn product(left: &[Term], right: &[Term]) -> Vec<Term> {
    let times =
        |a: &Term, b: &Term| Term { shift: a.shift + b.shift, arguments: [&a.arguments[..], &b.arguments].concat() };
    left.iter().flat_map(|a| right.iter().map(move |b| times(a, b))).collect()
}

/// The address and the element's size of a load or a store in a buffer, if it claims more alignment than that size.
fn overaligned_access<'c>(module: &Module<'c>, access: Value<'c>) -> Option<(Value<'c>, u32)> {
    let address = access.accessed_address()?;
    let ty = if access.is(Opcode::LLVMStore) { access.operand(0).type_of() } else { access.type_of() };
    let natural = module.alignment_of(ty.element());
    (is_in_buffer(address) && access.alignment() > natural).then_some((address, natural))
}

/// Finds what the kernel's integer arguments must meet, if they are not to misalign an access.
pub fn find_conditions(GpuKernel { module, function: kernel, .. }: GpuKernel) -> Vec<Multiple> {
    let mut aligned_if = Vec::new();
    let integers = kernel.parameters().zip(0..).filter(|(parameter, _)| parameter.type_of().bits().is_some());
    let known = integers.map(|(parameter, at)| (parameter, vec![Term { shift: 0, arguments: vec![at] }])).collect();
    let mut sums = Sums { module, known };
    for access in kernel.instructions() {
        let Some((address, _)) = overaligned_access(module, access) else { continue };
        let needed = access.alignment().min(WIDEST).ilog2();
        for Term { shift, arguments } in sums.terms(address, 0) {
            let condition = Multiple { arguments, zero_bits: needed.saturating_sub(shift) };
            if condition.zero_bits > 0 && !condition.arguments.is_empty() && !aligned_if.contains(&condition) {
                aligned_if.push(condition);
            }
        }
    }
    aligned_if
}

pub fn limit(GpuKernel { module, variant, .. }: GpuKernel) {
    if variant.misaligned {
        assume_only_elements(module);
    }
    heed_constant_offsets(module);
}

/// The optimiser makes wide again those accesses that it can prove aligned.
fn assume_only_elements(module: &Module) {
    for access in module.instructions() {
        if let Some((_, natural)) = overaligned_access(module, access) {
            access.aligned(natural);
        }
    }
}

/// Lets an access claim no more alignment than the constant part of its address has.
fn heed_constant_offsets(module: &Module) {
    for access in module.instructions() {
        let Some((mut address, natural)) = overaligned_access(module, access) else { continue };
        let mut offset = 0i64;
        while address.is(Opcode::LLVMGetElementPtr) {
            offset = offset.wrapping_add(module.address_terms(address).0);
            address = address.operand(0);
        }
        let zero_bits = offset.trailing_zeros().min(access.alignment().ilog2());
        access.aligned(natural.max(1 << zero_bits));
    }
}

/// Programs read local and private arrays of scalars as vectors.
pub fn align_arrays(GpuKernel { module, .. }: GpuKernel) {
    let variables = module.variables().filter(|variable| !variable.is_declaration());
    let slots = module.instructions().filter(|slot| slot.is(Opcode::LLVMAlloca));
    for array in variables.chain(slots) {
        let ty = if array.is_variable() { array.value_type() } else { array.allocated_type() };
        if module.size_of(ty) >= WIDEST.into() {
            array.aligned(array.alignment().max(module.alignment_of(ty)).max(WIDEST));
        }
    }
}
