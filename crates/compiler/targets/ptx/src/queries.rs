//! The work-item queries, from the special registers and the hidden parameter.
//!
//! ```text
//! get_global_id(0)    =>    (ctaid.x + hidden.first_group.x) * hidden.local_size.x + tid.x + hidden.global_offset.x
//! ```

use std::mem::offset_of;

use weft_abi::{Variant, cuda::Hidden};
use weft_import::Primitive;
use weft_ir::{Flags, Query};
use weft_llvm::{Builder, Module, Opcode, Type, Value};

use crate::Lowered;

/// The word of the hidden parameter that, in a regular launch, says which of its block's groups the body runs.
pub const STEP: u32 = word(offset_of!(Hidden, first_group));

const fn word(offset: usize) -> u32 {
    (offset / size_of::<u64>()) as u32
}

/// Reads a special register, such as `tid`, along an axis.
pub fn register<'c>(module: &Module<'c>, builder: &Builder<'c>, name: &str, axis: u8) -> Value<'c> {
    let name = format!("llvm.nvvm.read.ptx.sreg.{name}.{}", char::from(b'x' + axis));
    builder.intrinsic(module, &name, &[], &[])
}

struct Answers<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
    variant: &'a Variant,
    hidden: Value<'c>,
    /// A GPU's registers have 32 bits. Unless the launch is [`Variant::large`], every id and size along an axis is under
    /// 2^31, and so is each sum and product on the way to one. Linear ids are made from these in 64 bits.
    index: Type<'c>,
    sub_group_size: u32,
    groups_per_block: u32,
}

pub fn lower(&mut Lowered { ref module, kernel, variant, sub_group_size, groups_per_block, .. }: &mut Lowered) {
    let hidden = kernel.parameters().last().expect("move-to-nvptx has added the hidden parameter");
    let context = module.context();
    let builder = Builder::new(context);
    let index = context.integer(if variant.large { 64 } else { 32 });
    let answers = Answers { module, builder, variant, hidden, index, sub_group_size, groups_per_block };
    for function in module.functions().collect::<Vec<_>>() {
        let Some(Primitive::Query(query)) = Primitive::named(&function.name()) else { continue };
        for call in function.users().collect::<Vec<_>>() {
            answers.builder.before(call);
            let widen = if call.type_of().space().is_some() { Opcode::LLVMIntToPtr } else { Opcode::LLVMZExt };
            let answer = answers.answer(query);
            call.replace_with(answers.builder.cast(widen, answer, call.type_of()));
        }
    }
}

impl<'c> Answers<'_, 'c> {
    fn answer(&self, query: Query) -> Value<'c> {
        let regular = self.variant.regular;
        let times_groups = |blocks| self.multiply(blocks, self.index.constant(self.groups_per_block.into()));
        match query {
            Query::LocalId(axis) => self.register("tid", axis),
            Query::LocalSize(axis) => match self.variant.group {
                Some(group) => self.index.constant(group[usize::from(axis)].into()),
                None => self.register("ntid", axis),
            },
            Query::GlobalId(axis) => {
                let start =
                    self.multiply(self.answer(Query::GroupId(axis)), self.answer(Query::EnqueuedLocalSize(axis)));
                let without_offset = self.add(start, self.answer(Query::LocalId(axis)));
                self.add(without_offset, self.answer(Query::GlobalOffset(axis)))
            }
            Query::GroupId(0) if self.groups_per_block > 1 => {
                self.add(times_groups(self.register("ctaid", 0)), self.field(offset_of!(Hidden, first_group), 0))
            }
            Query::GroupId(axis) if regular => self.register("ctaid", axis),
            Query::GroupId(axis) => {
                self.add(self.register("ctaid", axis), self.field(offset_of!(Hidden, first_group), axis))
            }
            Query::GroupCount(0) if regular => times_groups(self.register("nctaid", 0)),
            Query::GroupCount(axis) if regular => self.register("nctaid", axis),
            Query::GroupCount(axis) => self.field(offset_of!(Hidden, group_count), axis),
            Query::GlobalSize(axis) if regular => {
                self.multiply(self.answer(Query::GroupCount(axis)), self.answer(Query::LocalSize(axis)))
            }
            Query::GlobalSize(axis) => self.field(offset_of!(Hidden, global_size), axis),
            Query::EnqueuedLocalSize(axis) if regular => self.answer(Query::LocalSize(axis)),
            Query::EnqueuedLocalSize(axis) => self.field(offset_of!(Hidden, enqueued_local_size), axis),
            Query::GlobalOffset(_) if regular => self.index.zero(),
            Query::GlobalOffset(axis) => self.field(offset_of!(Hidden, global_offset), axis),
            Query::Dimensions => self.field(offset_of!(Hidden, dimensions), 0),
            Query::Printf => self.builder.extract_field(self.hidden, word(offset_of!(Hidden, printf))),
            Query::Globals => self.builder.extract_field(self.hidden, word(offset_of!(Hidden, globals))),
            Query::Checker => unreachable!("only CPU code is checked"),
            Query::SubGroupId | Query::SubGroupLocalId => {
                let linear = (0..3).rev().fold(self.index.zero(), |outer, axis| {
                    let start = self.multiply(outer, self.answer(Query::LocalSize(axis)));
                    self.add(start, self.answer(Query::LocalId(axis)))
                });
                let operation = if query == Query::SubGroupId { Opcode::LLVMUDiv } else { Opcode::LLVMURem };
                self.builder.binary(operation, linear, self.index.constant(self.sub_group_size.into()))
            }
        }
    }

    fn register(&self, name: &str, axis: u8) -> Value<'c> {
        self.builder.cast(Opcode::LLVMZExt, register(self.module, &self.builder, name, axis), self.index)
    }

    fn field(&self, offset: usize, axis: u8) -> Value<'c> {
        let whole = self.builder.extract_field(self.hidden, word(offset) + u32::from(axis));
        self.builder.cast(Opcode::LLVMTrunc, whole, self.index)
    }

    fn add(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.builder.binary(Opcode::LLVMAdd, a, b).with_flags(self.no_wrap())
    }

    fn multiply(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.builder.binary(Opcode::LLVMMul, a, b).with_flags(self.no_wrap())
    }

    fn no_wrap(&self) -> Flags {
        Flags::NO_UNSIGNED_WRAP.with(if self.variant.large { Flags::NONE } else { Flags::NO_SIGNED_WRAP })
    }
}
