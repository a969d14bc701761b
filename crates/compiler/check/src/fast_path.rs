//! Gives each run of checked accesses a copy without guards, for the steps in which no work-item fails a test.
//!
//! The branch is uniform, so the accesses of that copy are widened just as in unchecked code. The other copy is cold.
//! Its loads still choose between two addresses, since a divergent branch would hide which lanes get the same value.
//!
//! ```text
//! if bad1: tell the driver           if any_lane(bad1 or bad2):
//! x = load (bad1 ? zeros : p)            as before
//! if bad2: tell the driver      =>   else:
//! store (bad2 ? waste : q), x            x = load p; store q, x
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use weft_abi::check::{Instrumentation, Purpose};
use weft_ir::{
    BinaryOp, Block, Builder, CastOp, Edge, Function, InstData, Op, Query, Space, Terminator, Type, Value, Values,
    cfg::Cfg,
};

/// The most tests in one run, and the most instructions. Its addresses are all computed before its first access.
const MOST_TESTS: usize = 32;
const LONGEST_RUN: usize = 256;

/// A callback's arguments before its values.
const CALLBACK_HEADER: usize = 3;

/// A value, and the outcome at which a check fails.
type Failure = (Value, bool);

/// An address that is a sink where a check fails.
#[derive(Clone, Copy)]
struct Guard {
    /// Its place among the instruction's arguments.
    argument: usize,
    failure: Failure,
    sink: Value,
    pointer: Value,
    /// What is added to the one that is chosen.
    bytes: i64,
}

/// Instructions of the source that wait to be emitted twice.
#[derive(Default)]
struct Run<'a> {
    insts: Vec<&'a InstData>,
    /// How many of them lead up to the last that has a check.
    length: usize,
    failures: Vec<Failure>,
    results: FxHashSet<Value>,
}

struct Lowering<'a> {
    source: &'a Function,
    instrumentation: &'a Instrumentation,
    out: Builder,
    copies: SecondaryMap<Value, Option<Value>>,
}

/// Also gives each call of the driver the id of its work-item.
pub fn lower(kernel: &mut Function, instrumentation: &Instrumentation) {
    let source = kernel.clone();
    let out = Builder::new(std::mem::replace(kernel, Function::new("")));
    let mut lowering = Lowering { source: &source, instrumentation, out, copies: SecondaryMap::new() };
    for block in Cfg::new(&source).order {
        lowering.lower_block(block);
    }
    *kernel = lowering.out.function;
}

impl<'a> Lowering<'a> {
    fn lower_block(&mut self, block: Block) {
        self.out.block = block;
        self.out.function.blocks[block].insts.clear();
        let source = self.source;
        let mut run = Run::default();
        for inst in source.insts_in(block) {
            if inst.op == Op::Callback && inst.results.is_empty() && source.bits_of(inst.args[0]) == Some(0) {
                continue;
            }
            let failures = self.failures(inst);
            let is_late = failures.iter().any(|(value, _)| run.results.contains(value));
            let is_full = run.failures.len() >= MOST_TESTS || run.insts.len() >= LONGEST_RUN;
            if is_late || is_full || !self.can_be_copied(inst) {
                self.emit_run(std::mem::take(&mut run));
            }
            let is_independent = inst.op.is_pure() && !inst.args.iter().any(|arg| run.results.contains(arg));
            if failures.is_empty() && (run.insts.is_empty() || is_independent) {
                self.emit(inst, self.arguments(inst));
                continue;
            }
            run.insts.push(inst);
            run.results.extend(&inst.results);
            for failure in failures {
                run.length = run.insts.len();
                if !run.failures.contains(&failure) {
                    run.failures.push(failure);
                }
            }
        }
        self.emit_run(run);
        let mut terminator = source.blocks[block].terminator.clone();
        terminator.map_uses(|value| self.copy_of(value));
        self.out.location = source.blocks[block].terminator_location;
        self.out.terminate(terminator);
    }

    fn purpose(&self, inst: &InstData) -> Option<&'a Purpose> {
        let site = (inst.op == Op::Callback).then(|| self.source.bits_of(inst.args[2]))?;
        Some(&self.instrumentation.sites[site.expect("a site is a constant") as usize].purpose)
    }

    fn reports_fault(&self, inst: &InstData) -> bool {
        self.purpose(inst).is_some_and(Purpose::is_fault)
    }

    fn can_be_copied(&self, inst: &InstData) -> bool {
        inst.op.is_pure() || inst.op.access().is_some() || matches!(inst.op, Op::Atomic(..)) || self.reports_fault(inst)
    }

    /// The pointer that another is a constant offset from.
    fn split_constant(&self, mut pointer: Value) -> (Value, i64) {
        let mut bytes = 0i64;
        while let Some(inst) = self.source.defining_inst(pointer) {
            match (&inst.op, inst.args.get(1).and_then(|&index| self.source.signed_of(index))) {
                (&Op::Offset { scale, .. }, Some(index)) => bytes = bytes.wrapping_add(index.wrapping_mul(scale)),
                (Op::Cast(CastOp::Space, _), _) => {}
                _ => break,
            }
            pointer = inst.args[0];
        }
        (pointer, bytes)
    }

    fn is_sink(&self, pointer: Value) -> bool {
        let (base, bytes) = self.split_constant(pointer);
        let layout = self.instrumentation.layout;
        let is_context = self.source.defining_inst(base).is_some_and(|inst| inst.op == Op::Query(Query::Checker));
        is_context && (layout.zeros..layout.local_shadow).contains(&(bytes as u64))
    }

    /// A guard that LLVM has put in another form is not found. It then works as it is.
    fn guards(&self, inst: &InstData) -> Vec<Guard> {
        let addresses = match inst.op {
            Op::Copy(_) | Op::Move(_) => 2,
            Op::Load(_) | Op::Store(_) | Op::Fill(_) | Op::Atomic(..) => 1,
            _ => 0,
        };
        let guard = |argument: usize| {
            let (chosen, bytes) = self.split_constant(inst.args[argument]);
            let select = self.source.defining_inst(chosen).filter(|select| select.op == Op::Select)?;
            let side = [1, 2].into_iter().find(|&side| self.is_sink(select.args[side]))?;
            let failure = (select.args[0], side == 1);
            Some(Guard { argument, failure, sink: select.args[side], pointer: select.args[3 - side], bytes })
        };
        (0..addresses).filter_map(guard).collect()
    }

    /// The simple conditions of which each makes a check of the instruction fail.
    fn failures(&self, inst: &InstData) -> Vec<Failure> {
        let mut pending: Vec<Failure> = self.guards(inst).iter().map(|guard| guard.failure).collect();
        pending.extend(self.reports_fault(inst).then(|| (inst.args[0], true)));
        let mut failures = Vec::new();
        while let Some((value, outcome)) = pending.pop() {
            let inst = self.source.defining_inst(value);
            match (inst.map(|inst| (&inst.op, &inst.args[..])), outcome) {
                (Some((Op::Binary(BinaryOp::Or, _), args)), true)
                | (Some((Op::Binary(BinaryOp::And, _), args)), false) => {
                    pending.extend(args.iter().map(|&arg| (arg, outcome)));
                }
                (Some((Op::Binary(BinaryOp::Xor, _), &[inner, ones])), _) if self.source.bits_of(ones) == Some(1) => {
                    pending.push((inner, !outcome));
                }
                _ => failures.push((value, outcome)),
            }
        }
        failures
    }

    fn copy_of(&self, value: Value) -> Value {
        self.copies[value].unwrap_or(value)
    }

    fn arguments(&self, inst: &InstData) -> Values {
        inst.args.iter().map(|&arg| self.copy_of(arg)).collect()
    }

    fn emit(&mut self, inst: &InstData, mut args: Values) {
        self.out.location = inst.location;
        if let Some(purpose) = self.purpose(inst) {
            // Whatever LLVM has made of the context, it is uniform.
            args[1] = self.out.value(Op::Query(Query::Checker), &[], Type::pointer(Space::Global));
            args.insert(CALLBACK_HEADER, self.linear_id(purpose.follows_group()));
        }
        let results = self.out.emit_like(self.source, inst, &args);
        self.define(&inst.results, &results);
    }

    fn define(&mut self, values: &[Value], copies: &[Value]) {
        values.iter().zip(copies).for_each(|(&value, &copy)| self.copies[value] = Some(copy));
    }

    fn linear_id(&mut self, is_local: bool) -> Value {
        let out = &mut self.out;
        (0..3).rev().fold(out.int(Type::I64, 0), |outer, axis| {
            let queries = match is_local {
                true => [Query::LocalId(axis), Query::LocalSize(axis)],
                false => [Query::GlobalId(axis), Query::GlobalSize(axis)],
            };
            let [id, size] = queries.map(|query| out.value(Op::Query(query), &[], Type::I64));
            let start = out.binary(BinaryOp::Mul, outer, size);
            out.binary(BinaryOp::Add, start, id)
        })
    }

    /// A comparison stays one, so that the vectorizer can answer it from two lanes.
    fn has_failed(&mut self, (value, outcome): Failure) -> Value {
        let value = self.copy_of(value);
        match self.out.function.defining_inst(value).cloned() {
            _ if outcome => value,
            Some(InstData { op: Op::Compare(predicate, _), args, .. }) if !predicate.is_float() => {
                self.out.compare(predicate.inverse().expect("it compares integers"), args[0], args[1])
            }
            _ => self.out.not(value),
        }
    }

    fn any_has_failed(&mut self, failures: impl Iterator<Item = Failure>) -> Value {
        failures.fold(self.out.int(Type::BOOL, 0), |any, failure| {
            let has_failed = self.has_failed(failure);
            self.out.binary(BinaryOp::Or, any, has_failed)
        })
    }

    fn emit_run(&mut self, run: Run) {
        let (checked, rest) = run.insts.split_at(run.length);
        if let Some(first) = checked.first() {
            self.out.location = first.location;
            let has_failed = self.any_has_failed(run.failures.into_iter());
            let any_lane = self.out.value(Op::AnyLane, &[has_failed], Type::BOOL);
            let results: Vec<Value> = checked.iter().flat_map(|inst| &inst.results).copied().collect();
            let slow = self.out.function.add_block();
            let fast = self.out.function.add_block();
            let (join, joined) = self.out.add_block(&self.source.types_of(&results));
            let is_cold = self.out.function.blocks[self.out.block].cold;
            [fast, join].into_iter().for_each(|block| self.out.function.blocks[block].cold = is_cold);
            self.out.function.blocks[slow].cold = true;
            self.out.branch(any_lane, slow, fast);
            for (block, emit) in [(fast, Self::emit_unguarded as fn(&mut Self, &InstData)), (slow, Self::emit_guarded)]
            {
                self.out.block = block;
                checked.iter().for_each(|inst| emit(self, inst));
                let passed: Vec<Value> = results.iter().map(|&result| self.copy_of(result)).collect();
                self.out.jump(join, &passed);
            }
            self.out.block = join;
            self.define(&results, &joined);
        }
        rest.iter().for_each(|inst| self.emit(inst, self.arguments(inst)));
    }

    /// The address that a guard gives for one of its two pointers.
    fn address(&mut self, inst: &InstData, guard: Guard, pointer: Value) -> Value {
        let address = self.out.offset_by(self.copy_of(pointer), guard.bytes);
        self.out.cast(CastOp::Space, address, self.source.type_of(inst.args[guard.argument]))
    }

    fn emit_unguarded(&mut self, inst: &InstData) {
        if self.reports_fault(inst) {
            return;
        }
        self.out.location = inst.location;
        let mut args = self.arguments(inst);
        for guard in self.guards(inst) {
            args[guard.argument] = self.address(inst, guard, guard.pointer);
        }
        self.emit(inst, args);
    }

    fn emit_guarded(&mut self, inst: &InstData) {
        let guards = self.guards(inst);
        let Some(&guard) = guards.first() else { return self.emit(inst, self.arguments(inst)) };
        self.out.location = inst.location;
        let is_bad = self.any_has_failed(guards.iter().map(|guard| guard.failure));
        let ty = self.source.type_of(inst.args[0]);
        if matches!(inst.op, Op::Load(_)) && ty.space() != Some(Space::Private) {
            // As integers, so that nothing that is known of the pointer's object is lost to the sink.
            let [sink, address] = [guard.sink, guard.pointer].map(|pointer| {
                let address = self.address(inst, guard, pointer);
                self.out.cast(CastOp::PtrToInt, address, Type::I64)
            });
            let chosen = self.out.select(is_bad, sink, address);
            let chosen = self.out.cast(CastOp::IntToPtr, chosen, ty);
            return self.emit(inst, Values::from_elem(chosen, 1));
        }
        let types = self.source.types_of(&inst.results);
        let zeros = types.iter().map(|&ty| self.out.int(ty, 0)).collect();
        let good = self.out.function.add_block();
        let (join, joined) = self.out.add_block(&types);
        [good, join].into_iter().for_each(|block| self.out.function.blocks[block].cold = true);
        self.out.terminate(Terminator::Branch(is_bad, [Edge { block: join, args: zeros }, Edge::to(good)]));
        self.out.block = good;
        self.emit_unguarded(inst);
        let passed: Vec<Value> = inst.results.iter().map(|&result| self.copy_of(result)).collect();
        self.out.jump(join, &passed);
        self.out.block = join;
        self.define(&inst.results, &joined);
    }
}
