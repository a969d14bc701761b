//! A function's statements and values.
//!
//! Block parameters, and values that are used outside the statement that defines them, pass through variables. Every
//! driver turns those back into registers.

use cranelift_entity::SecondaryMap;
use rspirv::spirv::{FunctionControl, LoopControl, Op, SelectionControl, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Block, Constant, Function, FunctionId, Inst, Query, Slot, Space, Terminator, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use super::writer::{Id, Section};
use super::{Emitter, barriers};
use crate::structure::Statement;

/// A loop that loads this many bytes in an iteration gains nothing from unrolling, and loses if the driver then separates the
/// loads that share a cache line.
const ENOUGH_IN_FLIGHT: u32 = 128;

/// What a variable of the function holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Local {
    /// The block that control is heading for.
    Destination,
    /// The argument for a block's parameter.
    Argument(Value),
    /// A value that is used outside the scope of its definition.
    Escaping(Value),
    Result(usize),
    Array(Slot),
}

pub(super) struct Body<'e, 'a> {
    pub emitter: &'e mut Emitter<'a>,
    pub function: &'a Function,
    code: Section,
    variables: Section,
    locals: FxHashMap<Local, Id>,
    values: SecondaryMap<Value, Id>,
    scopes: Scopes,
    global_barriers: FxHashSet<Inst>,
}

/// Which values can be named where. A scope is a branch of a statement; a loop's body always runs, so it is none
/// unless it has a dummy exit.
#[derive(Default)]
struct Scopes {
    has_dummy_exits: bool,
    open: Vec<u32>,
    count: u32,
    of: SecondaryMap<Value, u32>,
    /// The values that are used outside the scopes of their definitions.
    escapes: SecondaryMap<Value, bool>,
}

impl Scopes {
    fn enter(&mut self) {
        self.count += 1;
        self.open.push(self.count);
    }

    fn define(&mut self, value: Value) {
        self.of[value] = self.open.last().copied().unwrap_or(0);
    }

    fn is_in_scope(&self, value: Value) -> bool {
        self.of[value] == 0 || self.open.binary_search(&self.of[value]).is_ok()
    }

    /// All work-items leave a loop with a barrier at once, and lavapipe miscompiles one that has a dummy exit.
    fn needs_dummy_exit(&self, function: &Function, body: &[Statement]) -> bool {
        let holds_barrier = |statement: &Statement| {
            let Statement::Run(block) = statement else { return false };
            function.has_op(*block, &weft_ir::Op::Barrier)
        };
        self.has_dummy_exits && !body.iter().any(holds_barrier)
    }

    fn find_escaping(&mut self, function: &Function, statements: &[Statement]) {
        for statement in statements {
            let branches = match statement {
                Statement::Run(block) => {
                    function.defined_in(*block).for_each(|value| self.define(value));
                    for value in function.used_in(*block) {
                        self.escapes[value] |= !self.is_in_scope(value);
                    }
                    continue;
                }
                Statement::HeadFor(_) => continue,
                Statement::Loop { body, .. } if self.needs_dummy_exit(function, body) => std::slice::from_ref(body),
                Statement::Loop { body, .. } => {
                    self.find_escaping(function, body);
                    continue;
                }
                Statement::If(_, arms) => &arms[..],
                Statement::Guard(_, guarded) => std::slice::from_ref(guarded),
            };
            for branch in branches {
                self.enter();
                self.find_escaping(function, branch);
                self.open.pop();
            }
        }
    }
}

pub(super) fn emit(emitter: &mut Emitter, id: FunctionId) {
    let function = &emitter.lowered.module.functions[id];
    let statements = &emitter.lowered.statements[id];
    let mut scopes = Scopes { has_dummy_exits: !emitter.request.features.keeps_loop_values, ..Scopes::default() };
    scopes.find_escaping(function, statements);
    scopes.count = 0;

    let global_barriers = barriers::global_barriers(function, emitter.request);
    let mut body = Body {
        emitter,
        function,
        code: Section::default(),
        variables: Section::default(),
        locals: FxHashMap::default(),
        values: SecondaryMap::new(),
        scopes,
        global_barriers,
    };

    let result = body.result_type(&function.returns);
    let mut signature = vec![result];
    signature.extend(function.params().iter().map(|&param| body.ty(function.type_of(param))));
    let signature_id = body.emitter.writer.shared_type(Op::TypeFunction, &signature);
    let name = body.emitter.functions[id.as_u32() as usize];
    let mut start = Section::default();
    start.put(Op::Function, &[result, name, FunctionControl::NONE.bits(), signature_id]);
    for (&param, &ty) in function.params().iter().zip(&signature[1..]) {
        body.values[param] = body.emitter.writer.id();
        start.put(Op::FunctionParameter, &[ty, body.values[param]]);
    }
    start.put(Op::Label, &[body.emitter.writer.id()]);

    body.statements(statements);
    let results: Vec<_> =
        function.returns.iter().enumerate().map(|(at, &ty)| body.read(Local::Result(at), ty)).collect();
    match results[..] {
        [] => body.put(Op::Return, &[]),
        [only] => body.put(Op::ReturnValue, &[only]),
        _ => {
            let all = body.typed(Op::CompositeConstruct, result, &results);
            body.put(Op::ReturnValue, &[all]);
        }
    }
    body.put(Op::FunctionEnd, &[]);
    for section in [start, body.variables, body.code] {
        emitter.writer.functions.append(section);
    }
}

impl Body<'_, '_> {
    pub fn ty(&mut self, ty: Type) -> Id {
        self.emitter.writer.ty(ty)
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.emitter.writer.word(value)
    }

    /// Several results make a struct.
    pub fn result_type(&mut self, types: &[Type]) -> Id {
        match types.iter().map(|&ty| self.ty(ty)).collect::<Vec<_>>()[..] {
            [] => self.emitter.writer.shared_type(Op::TypeVoid, &[]),
            [only] => only,
            ref several => self.emitter.writer.shared_type(Op::TypeStruct, several),
        }
    }

    pub fn put(&mut self, op: Op, operands: &[u32]) {
        self.code.put(op, operands);
    }

    /// An instruction with a result.
    pub fn typed(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.emitter.writer.id();
        self.put(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn compute(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let ty = self.ty(ty);
        self.typed(op, ty, operands)
    }

    pub fn local(&mut self, local: Local, ty: Id) -> Id {
        *self.locals.entry(local).or_insert_with(|| {
            let writer = &mut self.emitter.writer;
            let pointer = writer.pointer(StorageClass::Function, ty);
            let id = writer.id();
            self.variables.put(Op::Variable, &[pointer, id, StorageClass::Function as u32]);
            id
        })
    }

    fn read(&mut self, local: Local, ty: Type) -> Id {
        let ty = self.ty(ty);
        let variable = self.local(local, ty);
        self.typed(Op::Load, ty, &[variable])
    }

    fn write(&mut self, local: Local, ty: Type, value: Id) {
        let ty = self.ty(ty);
        let variable = self.local(local, ty);
        self.put(Op::Store, &[variable, value]);
    }

    pub fn value(&mut self, value: Value) -> Id {
        let ty = self.function.type_of(value);
        match self.function.def(value) {
            ValueDef::Constant(Constant::Bits(bits)) => self.emitter.writer.constant(ty, *bits as u64),
            ValueDef::Constant(_) => self.emitter.writer.undefined(ty),
            _ if self.scopes.is_in_scope(value) => self.values[value],
            _ => self.read(Local::Escaping(value), ty),
        }
    }

    pub fn define(&mut self, value: Value, id: Id) {
        self.values[value] = id;
        if self.scopes.escapes[value] {
            self.write(Local::Escaping(value), self.function.type_of(value), id);
        }
    }

    fn destination(&mut self, block: Option<Block>) -> Id {
        // No edge leads to the entry, so its number can stand for leaving.
        self.word(block.unwrap_or(Function::ENTRY).as_u32())
    }

    fn is_heading_for(&mut self, block: Block) -> Id {
        let destination = self.read(Local::Destination, Type::I32);
        let this_block = self.destination(Some(block));
        self.compute(Op::IEqual, Type::BOOL, &[destination, this_block])
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Run(block) => self.run(*block),
                Statement::HeadFor(block) => {
                    let destination = self.destination(*block);
                    self.write(Local::Destination, Type::I32, destination);
                }
                Statement::If(condition, arms) => {
                    let condition = self.value(*condition);
                    self.selection(condition, arms);
                }
                Statement::Guard(block, guarded) => {
                    let condition = self.is_heading_for(*block);
                    self.selection(condition, std::slice::from_ref(guarded));
                }
                Statement::Loop { header, body, test } => self.emit_loop(*header, body, *test),
            }
        }
    }

    fn selection(&mut self, condition: Id, arms: &[Vec<Statement>]) {
        let labels: Vec<_> = (0..=arms.len()).map(|_| self.emitter.writer.id()).collect();
        let merge = labels[arms.len()];
        self.put(Op::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.put(Op::BranchConditional, &[condition, labels[0], labels[1]]);
        for (arm, &label) in arms.iter().zip(&labels) {
            self.put(Op::Label, &[label]);
            self.scopes.enter();
            self.statements(arm);
            self.scopes.open.pop();
            self.put(Op::Branch, &[merge]);
        }
        self.put(Op::Label, &[merge]);
    }

    /// The bytes that these statements always take from buffers with the widest loads.
    fn widely_loaded(&self, statements: &[Statement]) -> u32 {
        let function = self.function;
        let insts = statements.iter().flat_map(|statement| match statement {
            Statement::Run(block) => &function.blocks[*block].insts[..],
            _ => &[],
        });
        let loads = insts.map(|&inst| &function.insts[inst]).filter(|inst| {
            matches!(inst.op, weft_ir::Op::Load(_)) && function.type_of(inst.args[0]).space() == Some(Space::Global)
        });
        loads.map(|load| function.type_of(load.results[0]).size()).filter(|&size| size == 16).sum()
    }

    fn emit_loop(&mut self, header: Block, body: &[Statement], test: Option<(Value, bool)>) {
        let [top, start, latch, merge] = [(); 4].map(|()| self.emitter.writer.id());
        self.put(Op::Branch, &[top]);
        self.put(Op::Label, &[top]);
        let stays_rolled = self.emitter.keeps_loops_rolled || self.widely_loaded(body) >= ENOUGH_IN_FLIGHT;
        let control = if stays_rolled { LoopControl::DONT_UNROLL } else { LoopControl::NONE };
        self.put(Op::LoopMerge, &[merge, latch, control.bits()]);
        self.put(Op::Branch, &[start]);
        self.put(Op::Label, &[start]);
        let has_dummy_exit = self.scopes.needs_dummy_exit(self.function, body);
        if has_dummy_exit {
            self.dummy_exit(merge);
            self.scopes.enter();
        }
        self.statements(body);
        let (condition, goes_on) = match test {
            Some((value, goes_on)) => (self.value(value), goes_on),
            None => (self.is_heading_for(header), true),
        };
        if has_dummy_exit {
            self.scopes.open.pop();
        }
        let [if_true, if_false] = if goes_on { [latch, merge] } else { [merge, latch] };
        self.put(Op::BranchConditional, &[condition, if_true, if_false]);
        self.put(Op::Label, &[latch]);
        self.put(Op::Branch, &[top]);
        self.put(Op::Label, &[merge]);
    }

    /// A second way out of a loop, which nobody takes. With it, whatever outlives the loop must be in a variable.
    fn dummy_exit(&mut self, merge: Id) {
        let operands = [self.query(Query::GroupId(2)), self.word(u32::MAX)];
        let never = self.compute(Op::IEqual, Type::BOOL, &operands);
        let rest = self.emitter.writer.id();
        self.put(Op::BranchConditional, &[never, merge, rest]);
        self.put(Op::Label, &[rest]);
    }

    fn run(&mut self, block: Block) {
        let function = self.function;
        let data = &self.function.blocks[block];
        for &param in data.params.iter().filter(|_| block != Function::ENTRY) {
            let argument = self.read(Local::Argument(param), function.type_of(param));
            self.define(param, argument);
        }
        for &inst in &data.insts {
            match function.insts[inst].op {
                weft_ir::Op::Barrier
                    if !self.global_barriers.contains(&inst) && Optimization::LocalBarriers.fires() =>
                {
                    self.local_barrier()
                }
                _ => self.instruction(&function.insts[inst]),
            }
        }
        if let Terminator::Return(values) = &data.terminator {
            for (at, &value) in values.iter().enumerate() {
                let result = self.value(value);
                self.write(Local::Result(at), function.type_of(value), result);
            }
        }
        self.pass_arguments(&data.terminator);
    }

    /// Arguments are read only at the start of their block, so those of an edge that is not taken do no harm, unless
    /// another edge leads to the same block.
    fn pass_arguments(&mut self, terminator: &Terminator) {
        let edges = terminator.edges();
        let mut passed: Vec<(Local, Type, Id)> = Vec::new();
        for (at, edge) in edges.iter().enumerate().rev() {
            let params = &self.function.blocks[edge.block].params;
            let mut values: Vec<_> = params
                .iter()
                .zip(&edge.args)
                .map(|(&param, &arg)| (Local::Argument(param), self.function.type_of(param), self.value(arg)))
                .collect();
            let taken = match terminator {
                Terminator::Branch(condition, _) if at == 0 => Some(self.value(*condition)),
                Terminator::Switch { value, cases, .. } => {
                    values.push((Local::Destination, Type::I32, self.destination(Some(edge.block))));
                    let ty = self.function.type_of(*value);
                    cases.get(at).map(|&case| {
                        let operands = [self.value(*value), self.emitter.writer.constant(ty, case)];
                        self.compute(if ty.is_bool() { Op::LogicalEqual } else { Op::IEqual }, Type::BOOL, &operands)
                    })
                }
                _ => None,
            };
            for (local, ty, value) in values {
                match passed.iter_mut().find(|(known, ..)| *known == local).zip(taken) {
                    Some(((_, _, later), taken)) => *later = self.compute(Op::Select, ty, &[taken, value, *later]),
                    None => passed.push((local, ty, value)),
                }
            }
        }
        passed.into_iter().for_each(|(local, ty, value)| self.write(local, ty, value));
    }
}
