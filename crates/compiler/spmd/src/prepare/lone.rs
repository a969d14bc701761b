//! Dissolves groups of one work-item, so that a step can hold several of them.
//!
//! Such a work-item has nobody to wait for, and its local memory is as good as private.

use weft_ir::{Function, InstData, Module, Op, Query, Space, Type, Values};
use weft_optimizations::Optimization;

use crate::{
    Parameter, Request,
    layout::Traits,
    rewrite::{instructions, one, rewrite},
};

/// Whether it could be part of a lock between groups, which lanes in lockstep would never release.
fn may_signal(function: &Function, inst: &InstData) -> bool {
    let is_shared = || !matches!(function.type_of(inst.args[0]).space(), Some(Space::Local | Space::Private));
    match inst.op {
        Op::Atomic(..) => is_shared(),
        Op::Load(access) => access.volatile && is_shared(),
        _ => false,
    }
}

pub fn dissolve(module: &mut Module, request: &Request) {
    if request.variant.group != Some([1; 3]) || !request.variant.regular {
        return;
    }
    let traits = Traits::of(&module.functions[request.kernel], false);
    let signals = |function: &Function| instructions(function).any(|inst| may_signal(function, inst));
    let has_local_arguments = request.parameters.iter().any(|parameter| matches!(parameter, Parameter::Local(_)));
    if !traits.groups || traits.sub_groups || has_local_arguments || module.functions.values().any(signals) {
        return;
    }
    if !Optimization::DissolveGroups.fires() {
        return;
    }
    module.functions.values_mut().for_each(|function| function.move_space(Space::Local, Space::Private));
    module.functions[request.kernel] = rewrite(module.functions[request.kernel].clone(), |out, inst| match inst.op {
        Op::Barrier => Some(Values::new()),
        Op::Query(Query::LocalId(_)) => one(out.int(Type::I64, 0)),
        Op::Query(Query::LocalSize(_)) => one(out.int(Type::I64, 1)),
        Op::Query(Query::GroupId(axis)) => one(out.value(Op::Query(Query::GlobalId(axis)), &[], Type::I64)),
        _ => None,
    });
}
