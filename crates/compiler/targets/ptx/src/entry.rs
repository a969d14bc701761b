//! The function that CUDA launches: it makes the kernel's arguments, and runs its body for each of the block's groups.
//!
//! ```text
//! kernel k(global int *a, local int *t)    =>    entry weft_k(a, offset, hidden) {
//!                                                    k(a, shared + offset, hidden with step 0); ...
//!                                                }
//! ```

use weft_abi::Occupancy;
use weft_llvm::{Builder, Linkage, Module, Opcode, Value, space};
use weft_optimizations::Optimization;
use weft_prepare::streams_wide_vectors;
use weft_program::{ArgumentKind, Kernel};
use weft_target_gpu::buffers::{self, ALIGNMENT};
use weft_target_gpu::coarsen;

use crate::{Lowered, WARP_SIZE, null, queries::STEP, vectors::is_two_bytes};

/// The most static shared memory that a kernel may have.
pub const STATIC_LIMIT: u64 = 48 << 10;
/// Left alone, the assembler saves registers by parting the loads of a wide vector, and its cache line is fetched
/// again. Given a limit, it uses them all. This one fits any body of up to so many instructions.
const REGISTERS: u32 = 64;
const SHORT_STREAM: usize = 128;
/// The most that a thread can name. With them the assembler issues all of a block's loads before it uses the first.
const ALL_REGISTERS: u32 = 255;
const MAX_THREADS: u32 = 1024;

/// Every offset into shared memory is below this.
const SHARED_LIMIT: u64 = 1 << 24;

pub fn wrap(lowered: &mut Lowered) -> Result<(), String> {
    let Lowered { ref module, kernel: body, groups_per_block, .. } = *lowered;
    let context = module.context();
    let long = context.integer(64);
    body.set_name("");
    body.use_plain_convention();
    body.remove_attribute("noinline");
    body.add_attribute("alwaysinline");
    buffers::mark_separate(lowered.view())?;
    body.set_linkage(Linkage::LLVMInternalLinkage);

    let has_local_memory = coarsen::has_local_memory(lowered.view());
    let entry = declare_entry(lowered);
    let builder = Builder::new(context);
    builder.at_end(builder.add_block(entry));
    let dynamic = lowered.module.add_external_bytes(space::LOCAL, ALIGNMENT);
    let dynamic_local_size = move_local_variables(&lowered.module, &builder, dynamic);
    let mut arguments = Vec::new();
    for (index, (parameter, wanted)) in entry.parameters().zip(body.parameters()).enumerate() {
        if is_local_argument(&lowered.description, index) {
            // The mask tells the optimiser of the alignment, and that 32 bits will do.
            let offset = builder.binary(Opcode::LLVMAnd, parameter, long.constant(SHARED_LIMIT - u64::from(ALIGNMENT)));
            let start = builder.offset(dynamic, dynamic_local_size);
            arguments.push(builder.element_pointer(context.integer(8), start, &[offset], true));
        } else {
            entry.take_parameter_attributes(body, index as u32);
            arguments.push(builder.cast(Opcode::LLVMBitCast, parameter, wanted.type_of()));
        }
    }
    let hidden = arguments.len() - 1;
    for step in 0..groups_per_block {
        if groups_per_block > 1 {
            arguments[hidden] = builder.insert_field(arguments[hidden], long.constant(step.into()), STEP);
        }
        if step > 0 && has_local_memory {
            builder.intrinsic(module, "llvm.nvvm.barrier0", &[], &[]);
        }
        builder.call(body, &arguments);
    }
    builder.ret(None);
    lowered.kernel = entry;
    lowered.dynamic_local_size = dynamic_local_size.try_into().map_err(|_| "the local variables take over 4 GiB")?;
    Ok(())
}

fn is_local_argument(description: &Kernel, index: usize) -> bool {
    description.arguments.get(index).is_some_and(|argument| argument.kind == ArgumentKind::Local)
}

/// It takes an offset for each `local` argument.
fn declare_entry<'c>(Lowered { module, kernel: body, description, variant, target, .. }: &Lowered<'c>) -> Value<'c> {
    let context = module.context();
    let passed_type = |(index, parameter): (usize, Value<'c>)| match parameter.type_of() {
        _ if is_local_argument(description, index) => context.integer(64),
        ty if is_two_bytes(ty) => context.integer(16),
        ty => ty,
    };
    let types: Vec<_> = body.parameters().enumerate().map(passed_type).collect();
    let name = crate::identifier(&format!("weft_{}", description.name));
    if let Some(namesake) = module.function(&name) {
        namesake.set_name("");
    }
    let entry = module.declare_function(&name, context.void().function(&types));
    entry.add_attribute("convergent");
    entry.add_attribute("nounwind");
    let mut properties = Vec::new();
    if let Some([x, y, z]) = variant.group {
        properties.extend([("reqntidx", x), ("reqntidy", y), ("reqntidz", z)]);
    }
    // This limit would override the lower one that a group may need. Warps get their registers four at a time.
    let threads = variant.group.map_or(MAX_THREADS, |group| group.iter().product());
    let may_have = |registers: u32| {
        let fits_block = registers * threads.next_multiple_of(4 * WARP_SIZE) <= target.registers_per_block;
        fits_block && description.options.nvidia.max_registers.is_none()
    };
    if variant.occupancy == Occupancy::Lowest && may_have(ALL_REGISTERS) && Optimization::SpendRegisters.fires() {
        properties.push(("maxnreg", ALL_REGISTERS));
    } else if may_have(REGISTERS)
        && body.instructions().count() <= SHORT_STREAM
        && streams_wide_vectors(module, body.instructions())
    {
        properties.push(("maxnreg", REGISTERS));
    }
    module.annotate_kernel(entry, &properties);
    entry
}

/// Puts the `local` variables in dynamic shared memory if they are too large for the static kind, or must keep clear of
/// the null pointer. Returns their bytes.
fn move_local_variables<'c>(module: &Module<'c>, builder: &Builder<'c>, dynamic: Value<'c>) -> u64 {
    let is_local = |variable: &Value| variable.type_of().space() == Some(space::LOCAL) && !variable.is_declaration();
    let start = if null::is_mentioned(module) { u64::from(ALIGNMENT) } else { 0 };
    let mut places = Vec::new();
    let mut size = start;
    for variable in module.variables().filter(is_local) {
        let alignment = variable.alignment().max(module.alignment_of(variable.value_type()));
        let offset = size.next_multiple_of(alignment.into());
        size = offset + module.size_of(variable.value_type());
        places.push((variable, offset));
    }
    if start == 0 && size + u64::from(ALIGNMENT) <= STATIC_LIMIT {
        return 0;
    }
    for (variable, offset) in places {
        variable.replace_uses_with(builder.offset(dynamic, offset));
    }
    size.next_multiple_of(ALIGNMENT.into())
}
