//! Prints modules and functions.

use std::fmt::{self, Display, Formatter};

use super::tokens::quoted;
use crate::{Constant, Edge, Function, Inst, Location, Module, Scalar, ScopeData, Terminator, Type, Value, ValueDef};

fn list<T: Display>(items: impl IntoIterator<Item = T, IntoIter: Clone>) -> impl Display {
    let items = items.into_iter();
    fmt::from_fn(move |out| {
        items.clone().enumerate().try_for_each(|(at, item)| write!(out, "{}{item}", if at == 0 { "" } else { ", " }))
    })
}

fn lane(ty: Type, bits: u128) -> impl Display {
    let single = f32::from_bits(bits as u32);
    let double = f64::from_bits(bits as u64);
    fmt::from_fn(move |out| match ty.scalar {
        Scalar::Int(1) => write!(out, "{bits}"),
        Scalar::Int(width) => write!(out, "{}", (bits as i128) << (128 - width) >> (128 - width)),
        Scalar::Float(32) if !single.is_nan() => write!(out, "{single:?}"),
        Scalar::Float(64) if !double.is_nan() => write!(out, "{double:?}"),
        _ => write!(out, "{bits:#x}"),
    })
}

/// With a space before it, or nothing if it is unknown.
fn place(location: Location) -> impl Display {
    fmt::from_fn(move |out| {
        if location == Location::default() {
            return Ok(());
        }
        write!(out, " @{}:{}", location.file, location.line)?;
        if location.column != 0 {
            write!(out, ":{}", location.column)?;
        }
        location.scope.map_or(Ok(()), |scope| write!(out, " in {scope}"))
    })
}

impl Display for ScopeData {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Block { parent } => write!(out, "block in {parent}"),
            Self::Function { name, definition, inlined_at } => {
                write!(out, "function {}{}", quoted(name), place(*definition))?;
                inlined_at.map_or(Ok(()), |call| write!(out, " inlined{}", place(call)))
            }
        }
    }
}

impl Function {
    /// A value as an argument: its name, or the constant that it is.
    pub fn display_value(&self, value: Value) -> impl Display {
        let ty = self.type_of(value);
        fmt::from_fn(move |out| match self.def(value) {
            ValueDef::Constant(Constant::Bits(bits)) => write!(out, "{ty} {}", lane(ty, *bits)),
            ValueDef::Constant(Constant::Lanes(lanes)) => {
                write!(out, "{ty} [{}]", list(lanes.iter().map(|&bits| lane(ty, bits.into()))))
            }
            ValueDef::Constant(Constant::Undefined) => write!(out, "{ty} undefined"),
            ValueDef::Constant(Constant::Address(global)) => write!(out, "{ty} {global}"),
            ValueDef::Parameter(_) | ValueDef::Result(_) => write!(out, "{value}"),
        })
    }

    pub fn display_inst(&self, inst: Inst) -> impl Display {
        let inst = &self.insts[inst];
        fmt::from_fn(move |out| {
            if !inst.results.is_empty() {
                write!(out, "{} = ", self.definitions(&inst.results))?;
            }
            write!(out, "{}", inst.op)?;
            if !inst.args.is_empty() {
                write!(out, " {}", self.arguments(&inst.args))?;
            }
            write!(out, "{}", place(inst.location))
        })
    }

    pub fn display_terminator(&self, terminator: &Terminator) -> impl Display {
        fmt::from_fn(move |out| match terminator {
            Terminator::Jump(_) => write!(out, "jump {}", self.edges(terminator.edges())),
            Terminator::Branch(value, edges) => {
                write!(out, "branch {}, {}", self.display_value(*value), self.edges(edges))
            }
            Terminator::Switch { value, cases, edges } => {
                write!(out, "switch {} {cases:?}, {}", self.display_value(*value), self.edges(edges))
            }
            Terminator::Return(values) if values.is_empty() => out.write_str("return"),
            Terminator::Return(values) => write!(out, "return {}", self.arguments(values)),
            Terminator::Unreachable => out.write_str("unreachable"),
        })
    }

    fn arguments(&self, values: &[Value]) -> impl Display {
        list(values.iter().map(|&value| self.display_value(value)))
    }

    fn definitions(&self, values: &[Value]) -> impl Display {
        list(values.iter().map(|&value| format!("{value}: {}", self.type_of(value))))
    }

    fn edges(&self, edges: &[Edge]) -> impl Display {
        list(edges.iter().map(|edge| match edge.args.as_slice() {
            [] => edge.block.to_string(),
            args => format!("{}({})", edge.block, self.arguments(args)),
        }))
    }

    /// Everything after the word `function` and the id.
    fn write(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}", quoted(&self.name))?;
        if !self.returns.is_empty() {
            write!(out, " -> {}", list(&self.returns))?;
        }
        if !self.no_alias.is_empty() {
            write!(out, " noalias {}", list(&self.no_alias))?;
        }
        writeln!(out, "{} {{", if self.cold { " cold" } else { "" })?;
        for (slot, data) in &self.slots {
            writeln!(out, "    {slot} = {} {} align {}", data.space, data.size, data.align)?;
        }
        let mut reached = vec![false; self.blocks.len()];
        let mut pending = vec![Self::ENTRY];
        while let Some(block) = pending.pop() {
            if self.blocks.is_valid(block) && !std::mem::replace(&mut reached[block.as_u32() as usize], true) {
                pending.extend(self.blocks[block].terminator.edges().iter().map(|edge| edge.block));
            }
        }
        for (block, data) in self.blocks.iter().filter(|(block, _)| reached[block.as_u32() as usize]) {
            write!(out, "{block}")?;
            if !data.params.is_empty() {
                write!(out, "({})", self.definitions(&data.params))?;
            }
            writeln!(out, "{}:", if data.cold { " cold" } else { "" })?;
            for &inst in &data.insts {
                writeln!(out, "    {}", self.display_inst(inst))?;
            }
            writeln!(out, "    {}{}", self.display_terminator(&data.terminator), place(data.terminator_location))?;
        }
        writeln!(out, "}}")
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str("function ")?;
        self.write(out)
    }
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for file in &self.files {
            writeln!(out, "file {}", quoted(file))?;
        }
        for (scope, data) in &self.scopes {
            writeln!(out, "{scope} = {data}")?;
        }
        for (global, data) in &self.globals {
            write!(out, "global {global} {} {} align {} \"", quoted(&data.name), data.space, data.align)?;
            data.bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
            out.write_str("\"")?;
            if !data.relocations.is_empty() {
                let relocations = data.relocations.iter();
                write!(out, " [{}]", list(relocations.map(|r| format!("{}: {} {}", r.offset, r.target, r.addend))))?;
            }
            writeln!(out)?;
        }
        for (id, function) in &self.functions {
            write!(out, "\nfunction {id} ")?;
            function.write(out)?;
        }
        Ok(())
    }
}
