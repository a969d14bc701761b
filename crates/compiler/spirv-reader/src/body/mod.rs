//! The body of one function. No instruction makes a block of its own, so SPIR-V's blocks are LLVM's.

mod arithmetic;
mod atomics;
mod calls;
mod composites;
mod control;
mod conversions;
mod extended;
mod groups;
mod images;
mod intel_sub_groups;
mod memory;
mod work_items;

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use spirv::Op;

use crate::{
    annotations::Decorations,
    binary::{Instruction, Operands},
    error::{Error, Result, refuse},
    lines::Place,
    module::Module,
    signature::{Parameter, Signature},
    types::{Kind, Space, Type},
    value::{Known, Value},
};

/// Adds an instruction that has a result of the given type, and evaluates to that result.
macro_rules! emit {
    ($body:expr, $ty:expr, $($text:tt)*) => { $body.emit($ty, format_args!($($text)*)) };
}
use emit;

pub struct Body<'a, 'm> {
    module: &'a mut Module<'m>,
    signature: &'a Signature,
    values: FxHashMap<u32, Value>,
    /// The first is the prologue, which SPIR-V does not have.
    blocks: Vec<control::Block>,
    current: usize,
    phis: Vec<control::Phi<'a>>,
    /// Bytes of text that the module has not counted yet.
    written: usize,
    /// Where the source defines the function, if it says.
    definition: Option<Place>,
    /// What ends each instruction: its debug location, if the function has any.
    location_suffix: String,
}

/// An instruction that has a result, with the operands that follow its id.
struct Definition<'d, 'w> {
    op: Op,
    ty: Type,
    decorations: &'d Decorations,
    operands: &'d mut Operands<'w>,
}

impl<'a, 'm> Body<'a, 'm> {
    /// Gives the text between the function's braces.
    pub fn translate(
        module: &'a mut Module<'m>,
        signature: &'a Signature,
        definition: Option<Place>,
        instructions: &'a [Instruction<'a>],
    ) -> Result<String, Error> {
        let value_of =
            |Parameter { id, ty, .. }: &Parameter| (*id, Value::new(ty, format!("%p{id}"), Known::AtRunTime));
        let values = signature.parameters.iter().map(value_of).collect();
        let mut body = Self {
            module,
            signature,
            values,
            blocks: vec![Default::default()],
            current: 0,
            phis: Vec::new(),
            written: 0,
            definition,
            location_suffix: String::new(),
        };
        instructions[0].read(|_| body.set_place(None))?;
        for instruction in &instructions[1..] {
            instruction.read(|operands| {
                body.instruction(instruction, operands)?;
                body.module.count_text(std::mem::take(&mut body.written))
            })?;
        }
        body.finish(&instructions[0])
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>, operands: &mut Operands<'a>) -> Result {
        use Op::*;
        let op = instruction.op;
        match op {
            Label => return self.begin_block(operands.word()?),
            Line => return self.set_place(self.module.place(operands)),
            NoLine => return self.set_place(None),
            Nop | FunctionParameter | LoopMerge | SelectionMerge | LifetimeStart | LifetimeStop | AssumeTrueKHR => {
                return Ok(());
            }
            LoopControlINTEL => return Ok(()),
            ExtInst if self.module.is_debug_information(operands) => return Ok(()),
            _ if !self.in_block() => refuse!("it is outside a block"),
            Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable => {
                self.end_block(op, operands)?;
                // An OpLine holds until its block ends.
                return self.set_place(None);
            }
            Store | CopyMemory | CopyMemorySized => return self.write_memory(op, operands),
            AtomicStore | AtomicFlagClear => return self.atomic_store(op, operands),
            ControlBarrier | MemoryBarrier => return self.barrier(op, operands),
            GroupWaitEvents => return self.wait_events(operands),
            SubgroupBlockWriteINTEL | SubgroupImageBlockWriteINTEL => return self.write_block(op, operands),
            ImageWrite => return self.write_image(operands),
            _ => {}
        }
        let translators = [
            arithmetic::translator,
            atomics::translator,
            calls::translator,
            composites::translator,
            conversions::translator,
            extended::translator,
            groups::translator,
            images::translator,
            intel_sub_groups::translator,
            memory::translator,
        ];
        let translate = translators.iter().find_map(|translator| translator(op));
        if translate.is_none() && op != Phi {
            refuse!("it is not supported in a function");
        }
        let ty = self.module.ty(operands.word()?)?;
        let id = operands.word()?;
        let value = match translate {
            Some(translate) => {
                let decorations = self.module.annotations.of(id);
                translate(self, Definition { op, ty: ty.clone(), decorations, operands })?
            }
            None => self.phi(instruction, &ty, operands.rest())?,
        };
        // The declared type carries the pointee. A built-in variable may be declared in any storage class.
        let value = match (ty.kind(), value.ty.kind()) {
            (Kind::Pointer { pointee, .. }, Kind::Pointer { space, .. }) => {
                Value { ty: Type::new(Kind::Pointer { space: *space, pointee: *pointee }), ..value }
            }
            (Kind::Void | Kind::Abstract, _) => value,
            _ if value.ty != ty => refuse!("its result has type {}, not {ty}", value.ty),
            _ => value,
        };
        if self.values.insert(id, value).is_some() {
            refuse!("%{id} is defined twice");
        }
        Ok(())
    }

    fn set_place(&mut self, place: Option<Place>) -> Result {
        if let Some(definition) = self.definition {
            self.location_suffix = self.module.location_suffix(place, definition)?;
        }
        Ok(())
    }

    /// The value of an id, with a sampled image allowed.
    fn any_value(&mut self, id: u32) -> Result<Value> {
        if let Some(value) = self.values.get(&id) {
            return Ok(value.clone());
        }
        let global = self.module.value(id)?;
        let Known::BuiltIn(built_in) = global.known else { return Ok(global) };
        let made = self.in_prologue(|body| body.built_in_variable(built_in, &global.ty))?;
        self.values.insert(id, made.clone());
        Ok(made)
    }

    fn value(&mut self, id: u32) -> Result<Value> {
        let value = self.any_value(id)?;
        value.ty.size()?;
        Ok(value)
    }

    /// The value of the next operand.
    fn next(&mut self, operands: &mut Operands<'_>) -> Result<Value> {
        self.value(operands.word()?)
    }

    /// The value of the next operand, which must have this type.
    fn next_as(&mut self, operands: &mut Operands<'_>, ty: &Type) -> Result<Value> {
        let value = self.next(operands)?;
        self.coerce(value, ty)
    }

    /// The value of the next operand, an integer of any width, as an unsigned one of this width.
    fn next_unsigned(&mut self, operands: &mut Operands<'_>, bits: u32) -> Result<Value> {
        let value = self.next(operands)?;
        self.resize(value, &Type::int(bits), false)
    }

    fn remaining(&mut self, operands: &mut Operands<'_>) -> Result<Vec<Value>> {
        operands.rest().iter().map(|&id| self.value(id)).collect()
    }

    /// Checks a value's type. A pointer may come from another address space, as LLVM's back end has some do.
    fn coerce(&mut self, value: Value, ty: &Type) -> Result<Value> {
        match (value.ty.space(), ty.space()) {
            (Ok(from), Ok(to)) if from != to => self.cast(value, ty),
            _ => value.expect(ty),
        }
    }

    fn in_prologue<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let current = std::mem::replace(&mut self.current, 0);
        let made = make(self);
        self.current = current;
        made
    }

    /// A new private variable.
    fn allocate(&mut self, ty: &Type, alignment: u64) -> Value {
        self.in_prologue(|body| emit!(body, &Type::pointer(Space::Private), "alloca {ty}, align {alignment}"))
    }

    fn line(&mut self, instruction: fmt::Arguments<'_>) {
        let text = &mut self.blocks[self.current].text;
        let before = text.len();
        // Writing to a string cannot fail.
        let _ = writeln!(text, "  {instruction}{}", self.location_suffix);
        self.written += text.len() - before;
    }

    fn emit(&mut self, ty: &Type, instruction: fmt::Arguments<'_>) -> Value {
        if ty.is_void() {
            self.line(instruction);
            return Value::undefined(ty);
        }
        let value = self.fresh_value(ty);
        self.line(format_args!("{value:#} = {instruction}"));
        value
    }

    fn fresh_value(&mut self, ty: &Type) -> Value {
        Value::new(ty, format!("%v{}", self.module.fresh()), Known::AtRunTime)
    }
}

/// Translates an instruction that has a result. Each module has a `translator`, which finds these for its opcodes.
type Translate = fn(&mut Body<'_, '_>, Definition<'_, '_>) -> Result<Value>;
