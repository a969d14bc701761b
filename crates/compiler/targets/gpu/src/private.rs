//! Moves to shared memory the private arrays that are indexed at run time, and so cannot be registers.
//!
//! The stack is interleaved by thread, so lanes with different indices touch different cache lines, and each store goes
//! through to the second-level cache. Shared memory has a bank for each lane, whatever the indices.
//!
//! ```text
//! int votes[16]; votes[label]++;    =>    shared int votes[16][threads]; votes[min(label, 15)][thread]++;
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weft_llvm::{Builder, Module, Opcode, Value, space};
use weft_optimizations::Optimization;
use weft_program::ArgumentKind;

use crate::GpuKernel;

const WORD: u64 = 4;
const BANKS: u32 = 32;

/// `budget` gives the bytes of shared memory that a group of so many threads may have in all, and `local_id` a thread's
/// id along an axis, in 32 bits.
pub fn move_arrays<'c>(
    GpuKernel { module, function, description, variant }: GpuKernel<'_, 'c>,
    budget: impl Fn(u64) -> u64,
    local_id: impl Fn(&Builder<'c>, u8) -> Value<'c>,
) -> Result<(), String> {
    // The size of a `local` argument is not known here.
    let has_local_arguments = description.arguments.iter().any(|it| it.kind == ArgumentKind::Local);
    let Some(group) = variant.group.filter(|_| !has_local_arguments) else { return Ok(()) };
    let threads = padded_threads(group);
    let variables = module.variables().filter(|variable| variable.type_of().space() == Some(space::LOCAL));
    let taken: u64 = variables.map(|it| module.size_of(it.value_type()) + u64::from(it.alignment())).sum();
    let mut room = budget(threads).saturating_sub(taken) / threads;
    let mut has_moved = false;
    let builder = Builder::new(module.context());
    for array in function.instructions().filter(|it| it.is(Opcode::LLVMAlloca)).collect::<Vec<_>>() {
        let size = module.size_of(array.allocated_type()).next_multiple_of(WORD);
        if !(1..=room).contains(&size) {
            continue;
        }
        expand_bulk_accesses(module, &builder, array, size);
        if let Some(uses) = Uses::of(module, array, size)
            && Optimization::SharedArrays.fires()
        {
            room -= size;
            has_moved = true;
            builder.at_entry(function);
            let thread = linear_id(module, &builder, group, &local_id);
            Mover::new(module, &builder, thread, threads, size).move_array(array, &uses);
        }
    }
    if has_moved {
        module.run_passes("function(scalarizer,early-cse,instcombine<no-verify-fixpoint>)", None)?;
    }
    Ok(())
}

fn padded_threads(group: [u32; 3]) -> u64 {
    group.iter().product::<u32>().next_multiple_of(BANKS).into()
}

fn linear_id<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    group: [u32; 3],
    local_id: impl Fn(&Builder<'c>, u8) -> Value<'c>,
) -> Value<'c> {
    let int = module.context().integer(32);
    (0..3).rev().filter(|&axis| group[axis] > 1).fold(int.zero(), |outer, axis| {
        let row = builder.binary(Opcode::LLVMMul, outer, int.constant(group[axis].into()));
        builder.binary(Opcode::LLVMAdd, row, local_id(builder, axis as u8))
    })
}

/// All that is done with an array.
struct Uses<'c> {
    /// The pointers into it.
    pointers: Vec<Value<'c>>,
    /// Loads, stores and the marks of its lifetime.
    accesses: Vec<Value<'c>>,
}

impl<'c> Uses<'c> {
    /// `None` if a pointer into it may escape or be mixed with another, or an access may straddle words.
    fn of(module: &Module<'c>, array: Value<'c>, size: u64) -> Option<Self> {
        use Opcode::*;
        let mut uses = Self { pointers: vec![array], accesses: Vec::new() };
        let mut seen = FxHashSet::from_iter([array]);
        let mut pending = vec![array];
        while let Some(pointer) = pending.pop() {
            for user in pointer.users() {
                let is_pointer = matches!(user.opcode()?, LLVMGetElementPtr | LLVMPHI | LLVMSelect);
                if is_pointer && user.type_of().lanes().is_some() || !is_pointer && !is_simple(module, user, size) {
                    return None;
                }
                if seen.insert(user) {
                    if is_pointer { &mut uses.pointers } else { &mut uses.accesses }.push(user);
                    pending.extend(is_pointer.then_some(user));
                }
            }
        }
        let mut sources = uses.pointers.iter().flat_map(|pointer| pointer.operands());
        sources.all(|source| source.type_of().space().is_none() || seen.contains(&source)).then_some(uses)
    }
}

fn is_simple<'c>(module: &Module<'c>, access: Value<'c>, array_size: u64) -> bool {
    let is_word_wise = |value: Value<'c>| {
        let ty = value.type_of();
        let size = module.size_of(ty);
        let is_number = ty.bits().or(ty.float_bits()).is_some_and(|bits| u64::from(bits) == 8 * size);
        is_number && size <= array_size && u64::from(access.alignment()) >= size.min(WORD)
    };
    match access.opcode() {
        Some(Opcode::LLVMLoad) => is_word_wise(access),
        Some(Opcode::LLVMStore) => is_word_wise(access.operand(0)),
        _ => matches!(access.called_intrinsic().as_deref(), Some("llvm.lifetime.start" | "llvm.lifetime.end")),
    }
}

/// Makes each fill and copy of whole words in an array into loads and stores.
fn expand_bulk_accesses<'c>(module: &Module<'c>, builder: &Builder<'c>, array: Value<'c>, size: u64) {
    let int = module.context().integer(32);
    let direct = array.users().filter(|user| user.is(Opcode::LLVMGetElementPtr)).chain([array]);
    let mut seen = FxHashSet::default();
    for call in direct.flat_map(Value::users).filter(|&user| seen.insert(user)).collect::<Vec<_>>() {
        let is_copy = match call.called_intrinsic().as_deref() {
            Some("llvm.memcpy") => true,
            Some("llvm.memset") => false,
            _ => continue,
        };
        let [target, source] = [0, 1].map(|at| u64::from(call.argument_alignment(at)));
        let length = call.operand(2).as_integer().filter(|&length| length <= size && length.is_multiple_of(WORD));
        let Some(length) = length.filter(|_| target >= WORD && (!is_copy || source >= WORD)) else { continue };
        builder.before(call);
        for offset in (0..length).step_by(WORD as usize) {
            let align = |start: u64| 1 << (start | offset).trailing_zeros();
            let word = if is_copy {
                builder.load(int, builder.offset(call.operand(1), offset), align(source))
            } else {
                let byte = builder.cast(Opcode::LLVMZExt, call.operand(1), int);
                builder.binary(Opcode::LLVMMul, byte, int.constant(0x0101_0101))
            };
            builder.store(builder.offset(call.operand(0), offset), word, align(target));
        }
        call.erase();
    }
}

struct Mover<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder<'c>,
    size: u64,
    threads: u64,
    /// The thread's first word.
    start: Value<'c>,
    /// The offset in bytes that each pointer has in the array.
    offsets: FxHashMap<Value<'c>, Value<'c>>,
}

impl<'a, 'c> Mover<'a, 'c> {
    fn new(module: &'a Module<'c>, builder: &'a Builder<'c>, thread: Value<'c>, threads: u64, size: u64) -> Self {
        let int = module.context().integer(32);
        let ty = int.array(size / WORD * threads);
        let variable = module.add_variable(ty, space::LOCAL, WORD as u32);
        variable.set_name("_private");
        variable.set_initializer(ty.undefined());
        let start = builder.element_pointer(int, variable, &[thread], true);
        Self { module, builder, size, threads, start, offsets: FxHashMap::default() }
    }

    fn int(&self, value: u64) -> Value<'c> {
        self.module.context().integer(32).constant(value)
    }

    fn move_array(mut self, array: Value<'c>, uses: &Uses<'c>) {
        self.offsets.insert(array, self.int(0));
        let phis: Vec<_> = uses.pointers.iter().copied().filter(|it| it.is(Opcode::LLVMPHI)).collect();
        for &phi in &phis {
            self.builder.before(phi);
            self.offsets.insert(phi, self.builder.phi(self.int(0).type_of()));
        }
        for &phi in &phis {
            for (value, from) in phi.incoming() {
                let offset = self.offset(value);
                self.offsets[&phi].add_incoming(offset, from);
            }
        }
        uses.accesses.iter().for_each(|&access| self.rewrite(access));
        uses.pointers.iter().for_each(|pointer| pointer.replace_uses_with(pointer.type_of().poison()));
        uses.pointers.iter().for_each(|pointer| pointer.erase());
    }

    fn offset(&mut self, pointer: Value<'c>) -> Value<'c> {
        if let Some(&known) = self.offsets.get(&pointer) {
            return known;
        }
        let builder = self.builder;
        let offset = if pointer.is(Opcode::LLVMSelect) {
            let [first, second] = [1, 2].map(|at| self.offset(pointer.operand(at)));
            builder.before(pointer);
            builder.select(pointer.operand(0), first, second)
        } else {
            let base = self.offset(pointer.operand(0));
            let (constant, terms) = self.module.address_terms(pointer);
            builder.before(pointer);
            terms.into_iter().fold(
                builder.binary(Opcode::LLVMAdd, base, self.int(constant as u64)),
                |sum, (index, scale)| {
                    let resize = if index.type_of().bits() < Some(32) { Opcode::LLVMSExt } else { Opcode::LLVMTrunc };
                    let index = builder.cast(resize, index, base.type_of());
                    builder.binary(Opcode::LLVMAdd, sum, builder.binary(Opcode::LLVMMul, index, self.int(scale as u64)))
                },
            )
        };
        self.offsets.insert(pointer, offset);
        offset
    }

    /// The address of each word of an access. An index beyond the array stays within it, since the GPU would fault.
    fn addresses(&mut self, access: Value<'c>, pointer: Value<'c>, size: u64) -> Vec<Value<'c>> {
        let offset = self.offset(pointer);
        let builder = self.builder;
        builder.before(access);
        let offset =
            builder.intrinsic(self.module, "llvm.umin", &[offset.type_of()], &[offset, self.int(self.size - size)]);
        let within_word = builder.binary(Opcode::LLVMAnd, offset, self.int(if size < WORD { WORD - 1 } else { 0 }));
        let whole_words = builder.binary(Opcode::LLVMSub, offset, within_word);
        let row = builder.binary(Opcode::LLVMMul, whole_words, self.int(self.threads));
        let bytes = builder.binary(Opcode::LLVMAdd, row, within_word);
        let first = builder.element_pointer(self.module.context().integer(8), self.start, &[bytes], true);
        (0..size.div_ceil(WORD)).map(|word| builder.offset(first, word * WORD * self.threads)).collect()
    }

    fn rewrite(&mut self, access: Value<'c>) {
        let Self { module, builder, .. } = *self;
        let int = module.context().integer(32);
        // What is stored in each of the access's words, and all of them together.
        let types = |size: u64| {
            let part = module.context().integer(8 * size.min(WORD) as u32);
            (part, part.vector(size.div_ceil(WORD) as u32), size.min(WORD) as u32)
        };
        if access.is(Opcode::LLVMLoad) {
            let size = module.size_of(access.type_of());
            let (part, whole, align) = types(size);
            let addresses = self.addresses(access, access.operand(0), size);
            let parts = (0..).zip(addresses).fold(whole.poison(), |parts, (at, address)| {
                builder.insert(parts, builder.load(part, address, align), int.constant(at))
            });
            access.replace_uses_with(builder.cast(Opcode::LLVMBitCast, parts, access.type_of()));
        } else if access.is(Opcode::LLVMStore) {
            let size = module.size_of(access.operand(0).type_of());
            let (_, whole, align) = types(size);
            let addresses = self.addresses(access, access.operand(1), size);
            let parts = builder.cast(Opcode::LLVMBitCast, access.operand(0), whole);
            for (at, address) in (0..).zip(addresses) {
                builder.store(address, builder.extract(parts, int.constant(at)), align);
            }
        }
        access.erase();
    }
}
