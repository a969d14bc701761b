//! Dissolves groups of one work-item, so that a step can hold several of them.
//!
//! Such a work-item has nobody to wait for, and its local memory is as good as private.
//!
//! ```text
//! i = local_id; g = group_id          i = 0; g = global_id
//! local[i] = in[g]              =>    private[i] = in[g]
//! barrier
//! ```

use weft_ir::{Function, InstData, Op, Query, Space, Type, Values};
use weft_optimizations::Optimization;

use crate::{
    Request,
    layout::KernelUses,
    pipeline::Functions,
    rewrite::{instructions, one, rewrite},
};

/// Whether it could be part of a lock between groups, which lanes in lockstep would never release.
fn may_synchronize(function: &Function, inst: &InstData) -> bool {
    let is_shared = || !matches!(function.type_of(inst.args[0]).space(), Some(Space::Local | Space::Private));
    match inst.op {
        Op::Atomic(..) => is_shared(),
        Op::Load(access) => access.volatile && is_shared(),
        _ => false,
    }
}

fn is_sound(functions: &Functions, request: &Request) -> bool {
    if request.variant.group != Some([1; 3]) || !request.variant.regular || request.has_local_arguments() {
        return false;
    }
    // The driver follows the groups of checked code one at a time.
    if !request.variant.checks.is_empty() {
        return false;
    }
    let uses = KernelUses::of(&functions[request.kernel], false);
    let synchronizes = |function: &Function| instructions(function).any(|inst| may_synchronize(function, inst));
    uses.groups && !uses.sub_groups && !functions.values().any(synchronizes)
}

pub fn dissolve(functions: &mut Functions, request: &Request) {
    if !is_sound(functions, request) || !Optimization::DissolveGroups.fires() {
        return;
    }
    functions.values_mut().for_each(|function| function.move_space(Space::Local, Space::Private));
    rewrite(&mut functions[request.kernel], |out, inst| match inst.op {
        Op::Barrier => Some(Values::new()),
        Op::Query(Query::LocalId(_)) => one(out.int(Type::I64, 0)),
        Op::Query(Query::LocalSize(_)) => one(out.int(Type::I64, 1)),
        Op::Query(Query::GroupId(axis)) => one(out.value(Op::Query(Query::GlobalId(axis)), &[], Type::I64)),
        _ => None,
    });
}
