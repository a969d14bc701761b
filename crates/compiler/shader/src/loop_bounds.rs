//! Finds the arguments that a kernel's running time may depend on, so that the driver can tell its launches apart.
//!
//! In a kernel with a loop, they are those from which some branch's condition is computed. Nothing is known of what lies in
//! buffers.

use rustc_hash::FxHashSet;
use weft_abi::vulkan::LoopBound;
use weft_ir::cfg::Cfg;
use weft_ir::{BinaryOp, Function, InstData, Op, Space, Terminator, Type, Value, ValueDef};

use crate::{Parameter, Request};

/// A larger struct is more likely a table than a list of sizes.
const LARGEST_STRUCT: u32 = 128;

pub fn find(request: &Request) -> Vec<LoopBound> {
    if !request.module.functions.values().any(has_loop) {
        return Vec::new();
    }
    let kernel = &request.module.functions[request.kernel];
    let steering = steering_values(kernel);
    // Any argument may have come through private memory.
    let is_all = steering.iter().any(|&value| is_loaded_from_private_memory(kernel, value));
    let parameters = kernel.params().iter().zip(request.parameters);
    let bounds = parameters.filter(|(value, _)| is_all || steering.contains(value));
    bounds.flat_map(|(&value, &parameter)| scalars(kernel.type_of(value), parameter)).collect()
}

fn has_loop(function: &Function) -> bool {
    let cfg = Cfg::new(function);
    cfg.order.iter().any(|&block| cfg.successors[block].iter().any(|&next| cfg.position(next) <= cfg.position(block)))
}

fn is_loaded_from_private_memory(function: &Function, value: Value) -> bool {
    let load = function.defining_inst(value).filter(|inst| matches!(inst.op, Op::Load(_)));
    load.is_some_and(|load| function.type_of(load.args[0]).space() == Some(Space::Private))
}

/// A seed is no bound, and would make every launch unlike the last. It is known by the `xor` that stirs it.
fn grows_with_operands(function: &Function, inst: &InstData) -> bool {
    match inst.op {
        Op::Load(_) | Op::Atomic(..) => false,
        Op::Binary(BinaryOp::Xor, _) => {
            function.type_of(inst.args[0]).is_bool() || function.signed_of(inst.args[1]) == Some(-1)
        }
        _ => true,
    }
}

/// The conditions of branches, the arguments of calls, and all that they are computed from.
fn steering_values(function: &Function) -> FxHashSet<Value> {
    let mut incoming = cranelift_entity::SecondaryMap::<Value, Vec<Value>>::new();
    let mut pending = Vec::new();
    for (block, data) in &function.blocks {
        for edge in data.terminator.edges() {
            let pairs = function.blocks[edge.block].params.iter().zip(&edge.args);
            pairs.for_each(|(&param, &argument)| incoming[param].push(argument));
        }
        if let Terminator::Branch(value, _) | Terminator::Switch { value, .. } = data.terminator {
            pending.push(value);
        }
        let calls = function.insts_in(block).filter(|inst| matches!(inst.op, Op::Call(_)));
        pending.extend(calls.flat_map(|call| &call.args));
    }
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !found.insert(value) {
            continue;
        }
        match *function.def(value) {
            ValueDef::Result(inst) if grows_with_operands(function, &function.insts[inst]) => {
                pending.extend(&function.insts[inst].args)
            }
            _ => pending.extend(&incoming[value]),
        }
    }
    found
}

fn scalars(ty: Type, parameter: Parameter) -> Vec<LoopBound> {
    let (offset, count, element) = match parameter {
        Parameter::Value { offset } if ty.space().is_none() && ty.lane_bits() <= 64 => {
            (offset, ty.lanes(), ty.element())
        }
        Parameter::Copy { offset, size, .. } if size <= LARGEST_STRUCT => (offset, size / 4, Type::I32),
        _ => return Vec::new(),
    };
    let size = element.size();
    (0..count)
        .map(|at| LoopBound { offset: offset + at * size, size: size as u8, is_float: element.is_float() })
        .collect()
}
