//! Lets a block run several groups, where [`weft_target_gpu::coarsen`] finds that sound. The shader's group id then
//! counts blocks.
//!
//! ```text
//! body(group_id, global_id)    =>    for step in 0..4 {
//!                                        group = 4 * group_id + step;
//!                                        body(group, group * local_size + local_id); barrier;
//!                                    }
//! ```

use weft_import::Primitive;
use weft_ir::{Flags, Query};
use weft_llvm::{Builder, IntPredicate, Module, Opcode, Value};
use weft_target_gpu::coarsen::{groups_per_block, has_local_memory};

use crate::{Lowered, local_id, query};

pub fn repeat_body(lowered: &mut Lowered) {
    let Some([width, ..]) = lowered.variant.group.filter(|_| !lowered.variant.large) else { return };
    let count = groups_per_block(lowered.view());
    if count == 1 {
        return;
    }
    lowered.groups_per_block = count;
    let Lowered { module, kernel, .. } = &*lowered;
    let builder = Builder::new(module.context());
    let asks_for_id = |call: &Value| {
        matches!(Primitive::called_by(*call), Some(Primitive::Query(Query::GroupId(0) | Query::GlobalId(0))))
    };
    let ids: Vec<_> = kernel.instructions().filter(asks_for_id).collect();
    let step = make_loop(module, &builder, *kernel, count, has_local_memory(lowered.view()));

    let int = step.type_of();
    let no_wrap = Flags::NO_UNSIGNED_WRAP.with(Flags::NO_SIGNED_WRAP);
    let multiply_add = |factor, by: u32, addend| {
        let product = builder.binary(Opcode::LLVMMul, factor, int.constant(by.into())).with_flags(no_wrap);
        builder.binary(Opcode::LLVMAdd, product, addend).with_flags(no_wrap)
    };
    for call in ids {
        builder.before(call);
        let group = multiply_add(query(module, &builder, Query::GroupId(0), "group_id_x"), count, step);
        let is_global = Primitive::Query(Query::GlobalId(0)).is_called_by(call);
        let id = if is_global { multiply_add(group, width, local_id(module, &builder, 0)) } else { group };
        call.replace_with(builder.cast(Opcode::LLVMZExt, id, call.type_of()));
    }
}

/// Puts all but the kernel's variables in a loop that is to be unrolled, and returns its counter.
fn make_loop<'c>(module: &Module<'c>, builder: &Builder<'c>, kernel: Value<'c>, count: u32, meets: bool) -> Value<'c> {
    let context = module.context();
    let int = context.integer(32);
    let variables: Vec<_> = kernel.instructions().filter(|it| it.is(Opcode::LLVMAlloca)).collect();
    let returns: Vec<_> = kernel.instructions().filter(|it| it.is(Opcode::LLVMRet)).collect();
    let first = kernel.instructions().next().expect("a kernel has a body");
    let entry = first.block();
    first.split_block();
    let header = first.block();
    builder.before(first);
    let step = builder.phi(int);
    builder.before(entry.terminator());
    variables.into_iter().for_each(|variable| builder.move_here(variable));

    let [latch, again, exit] = [(); 3].map(|()| builder.add_block(kernel));
    for end in returns {
        builder.before(end);
        builder.jump(latch);
        end.erase();
    }
    builder.at_end(latch);
    let next = builder.binary(Opcode::LLVMAdd, step, int.constant(1));
    builder.branch(builder.compare(IntPredicate::LLVMIntULT, next, int.constant(count.into())), again, exit);
    builder.at_end(again);
    if meets {
        builder.call(Primitive::Barrier.declare(module, "__weft_barrier", context.void().function(&[])), &[]);
    }
    context.set_loop_hint(&[builder.jump(header)], "llvm.loop.unroll.full", &[]);
    builder.at_end(exit);
    builder.ret(None);
    step.add_incoming(int.zero(), entry);
    step.add_incoming(next, again);
    step
}
