//! Checks a module's structure: that every use has a definition that dominates it, and that calls form no cycle.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::cfg::{Cfg, Dominators};
use crate::{
    Block, Constant, Function, FunctionId, Module, Op, ScopeData, Space, Terminator, Type, Value, ValueDef, typing,
};

/// Returns a sentence on the first fault found.
pub fn verify(module: &Module) -> Result<(), String> {
    for (global, data) in &module.globals {
        let fits = |offset: u64| offset.checked_add(8).is_some_and(|end| end <= data.bytes.len() as u64);
        if !data.relocations.iter().all(|r| fits(r.offset) && module.globals.is_valid(r.target)) {
            return Err(format!("{global} has a relocation outside its data, or to no global"));
        }
        if !data.align.is_power_of_two() {
            return Err(format!("{global} has an alignment of {}", data.align));
        }
    }
    verify_scopes(module)?;
    let mut callees = SecondaryMap::<FunctionId, Vec<FunctionId>>::new();
    for (id, function) in &module.functions {
        callees[id] =
            verify_function(Some(module), function).map_err(|fault| format!("in {}: {fault}", function.name))?;
    }
    let mut visits = SecondaryMap::new();
    match module.functions.keys().find_map(|id| find_cycle(id, &callees, &mut visits)) {
        Some(id) => Err(format!("{} calls itself", module.functions[id].name)),
        None => Ok(()),
    }
}

fn verify_scopes(module: &Module) -> Result<(), String> {
    for (scope, data) in &module.scopes {
        let outer = match *data {
            ScopeData::Function { inlined_at, .. } => inlined_at.and_then(|call| call.scope),
            ScopeData::Block { parent } => Some(parent),
        };
        if outer.is_some_and(|outer| outer >= scope) {
            return Err(format!("{scope} lies in a scope that does not come before it"));
        }
    }
    for function in module.functions.values() {
        let mut scopes = function.locations().filter_map(|location| location.scope);
        if let Some(scope) = scopes.find(|&scope| !module.scopes.is_valid(scope)) {
            return Err(format!("in {}: there is no {scope}", function.name));
        }
    }
    Ok(())
}

/// The same for one function, apart from what it says of other functions and of globals.
pub fn verify_alone(function: &Function) -> Result<(), String> {
    verify_function(None, function).map(drop)
}

#[derive(Clone, Copy, Default)]
enum Visit {
    #[default]
    New,
    Open,
    Done,
}

fn find_cycle(
    id: FunctionId,
    callees: &SecondaryMap<FunctionId, Vec<FunctionId>>,
    visits: &mut SecondaryMap<FunctionId, Visit>,
) -> Option<FunctionId> {
    match visits[id] {
        Visit::Open => Some(id),
        Visit::Done => None,
        Visit::New => {
            visits[id] = Visit::Open;
            let cycle = callees[id].iter().find_map(|&callee| find_cycle(callee, callees, visits));
            visits[id] = Visit::Done;
            cycle
        }
    }
}

/// Returns the functions that it calls.
fn verify_function(module: Option<&Module>, function: &Function) -> Result<Vec<FunctionId>, String> {
    let is_pointer =
        |at: u32| function.params().get(at as usize).is_some_and(|&v| function.type_of(v).space().is_some());
    if let Some(at) = function.no_alias.iter().find(|&&at| !is_pointer(at)) {
        return Err(format!("parameter {at} is noalias, but no pointer"));
    }
    for (slot, data) in &function.slots {
        if !data.align.is_power_of_two() || !matches!(data.space, Space::Private | Space::Local) {
            return Err(format!("{slot} is {} memory with an alignment of {}", data.space, data.align));
        }
    }
    for (block, data) in &function.blocks {
        let wrong = |target: Block| target == Function::ENTRY || !function.blocks.is_valid(target);
        if let Some(edge) = data.terminator.edges().iter().find(|edge| wrong(edge.block)) {
            return Err(format!("{block} leads to {}, which is the entry or no block", edge.block));
        }
    }

    let cfg = Cfg::new(function);
    let defined_in = vec![None; function.value_count()];
    let mut checker = Checker { module, function, dominators: Dominators::new(&cfg), defined_in };
    let mut callees = Vec::new();
    // In reverse postorder, a definition is met before each use that it dominates.
    for &block in &cfg.order {
        let data = &function.blocks[block];
        checker.define(block, &data.params)?;
        for &inst in &data.insts {
            let inst_data = &function.insts[inst];
            let checked = (checker.check_uses(block, inst_data.args.iter().copied()))
                .and_then(|()| checker.define(block, &inst_data.results))
                .and_then(|()| typing::check(module, function, inst_data));
            checked.map_err(|fault| format!("{block}: `{}`: {fault}", function.display_inst(inst)))?;
            if let Op::Call(callee) = inst_data.op {
                callees.push(callee);
            }
        }
        (checker.check_uses(block, data.terminator.uses()))
            .and_then(|()| checker.check_terminator(&data.terminator))
            .map_err(|fault| format!("{block}: `{}`: {fault}", function.display_terminator(&data.terminator)))?;
    }
    Ok(callees)
}

struct Checker<'a> {
    module: Option<&'a Module>,
    function: &'a Function,
    dominators: Dominators,
    /// The block of each value that has been defined so far.
    defined_in: Vec<Option<Block>>,
}

impl Checker<'_> {
    fn define(&mut self, block: Block, values: &[Value]) -> Result<(), String> {
        match values.iter().find(|value| self.defined_in[value.index()].replace(block).is_some()) {
            Some(value) => Err(format!("{value} is defined twice")),
            None => Ok(()),
        }
    }

    fn check_uses(&self, block: Block, values: impl Iterator<Item = Value>) -> Result<(), String> {
        for value in values {
            let ty = self.function.type_of(value);
            let fault = match self.function.def(value) {
                ValueDef::Constant(Constant::Lanes(lanes)) if lanes.len() != ty.lanes.into() => {
                    "has the wrong number of lanes"
                }
                ValueDef::Constant(Constant::Address(global))
                    if self.module.is_some_and(|module| !module.globals.is_valid(*global)) || ty.space().is_none() =>
                {
                    "is no pointer to a global"
                }
                ValueDef::Constant(_) => continue,
                _ if self.defined_in[value.index()].is_some_and(|home| self.dominators.dominates(home, block)) => {
                    continue;
                }
                _ => "is not defined on every path to here",
            };
            return Err(format!("{} {fault}", self.function.display_value(value)));
        }
        Ok(())
    }

    fn check_terminator(&self, terminator: &Terminator) -> Result<(), String> {
        let types = |values: &[Value]| self.function.types_of(values);
        for edge in terminator.edges() {
            if types(&edge.args) != types(&self.function.blocks[edge.block].params) {
                return Err(format!("the arguments do not match the parameters of {}", edge.block));
            }
        }
        let fault = match terminator {
            Terminator::Branch(condition, _) if self.function.type_of(*condition) != Type::BOOL => {
                "the condition is no i1"
            }
            Terminator::Return(values) if types(values) != self.function.returns => {
                "the values do not match what the function returns"
            }
            Terminator::Switch { value, cases, edges } => {
                let ty = self.function.type_of(*value);
                if !ty.is_int() || ty.is_vector() || edges.len() != cases.len() + 1 {
                    "it needs an integer, and one more edge than cases"
                } else if cases.iter().collect::<rustc_hash::FxHashSet<_>>().len() != cases.len() {
                    "a case is repeated"
                } else {
                    return Ok(());
                }
            }
            _ => return Ok(()),
        };
        Err(fault.into())
    }
}
