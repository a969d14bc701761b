//! Reads modules. Values and blocks may have any numbers; scopes, globals, functions and slots are numbered in order.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::tokens::{ParseError, Parsed, Tokens, numbered};
use super::{space_named, type_named};
use crate::{
    Block, Constant, Edge, Function, Global, GlobalData, Inst, Location, Module, Relocation, Scalar, Scope, ScopeData,
    SlotData, Terminator, Type, Value, Values,
};

impl FromStr for Module {
    type Err = ParseError;

    /// The result is not yet verified.
    fn from_str(text: &str) -> Parsed<Self> {
        let mut module = Self::default();
        let lines = text.lines().zip(1..).map(|(rest, line)| Tokens { line, rest });
        let mut lines = lines.filter(|line| !line.peek().is_empty());
        while let Some(mut line) = lines.next() {
            if line.eat("file") {
                module.files.push(line.string()?);
            } else if line.eat(&module.scopes.next_key().to_string()) {
                line.expect("=")?;
                module.scopes.push(line.scope_data()?);
            } else if line.eat("global") {
                line.expect(&module.globals.next_key().to_string())?;
                module.globals.push(line.global()?);
            } else {
                line.expect("function")?;
                line.eat(&module.functions.next_key().to_string());
                let mut body = FunctionParser::new(line.header()?);
                loop {
                    let next = lines.next().ok_or_else(|| line.error("the function is never closed".into()))?;
                    if next.peek() == "}" {
                        break;
                    }
                    body.define(next)?;
                }
                module.functions.push(body.resolve()?);
            }
            line.end()?;
        }
        Ok(module)
    }
}

impl Tokens<'_> {
    fn ty(&mut self) -> Parsed<Type> {
        self.take("a type", type_named)
    }

    /// A scope, after the word `in`.
    fn scope(&mut self) -> Parsed<Scope> {
        let number = self.take("a name such as scope0", |word| numbered(word, "scope"))?;
        Ok(Scope::from_u32(number))
    }

    /// The unknown one, if there is none.
    fn location(&mut self) -> Parsed<Location> {
        if !self.eat("@") {
            return Ok(Location::default());
        }
        let file = self.integer()?;
        self.expect(":")?;
        let line = self.integer()?;
        let column = if self.eat(":") { self.integer()? } else { 0 };
        let scope = if self.eat("in") { Some(self.scope()?) } else { None };
        Ok(Location { file, line, column, scope })
    }

    fn scope_data(&mut self) -> Parsed<ScopeData> {
        if self.eat("block") {
            self.expect("in")?;
            return Ok(ScopeData::Block { parent: self.scope()? });
        }
        self.expect("function")?;
        let name = self.string()?;
        let definition = self.location()?;
        let inlined_at = if self.eat("inlined") { Some(self.location()?) } else { None };
        Ok(ScopeData::Function { name, definition, inlined_at })
    }

    fn global(&mut self) -> Parsed<GlobalData> {
        let name = self.string()?;
        let space = self.take("an address space", space_named)?;
        let align = self.alignment()?;
        let digits = self.string()?;
        let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        let bytes: Option<_> = (0..digits.len()).step_by(2).map(byte).collect();
        let bytes = bytes.ok_or_else(|| self.error("the data are not pairs of hexadecimal digits".into()))?;
        let relocations = self.enclosed(["[", "]"], |line| {
            let offset = line.integer()?;
            line.expect(":")?;
            Ok(Relocation { offset, target: Global::from_u32(line.name("g")?), addend: line.integer()? })
        })?;
        Ok(GlobalData { name, space, align, bytes, relocations })
    }

    fn header(&mut self) -> Parsed<Function> {
        let mut function = Function::new(self.string()?);
        if self.eat("->") {
            function.returns = self.separated(Self::ty)?;
        }
        if self.eat("noalias") {
            function.no_alias = self.separated(Self::integer)?;
        }
        function.cold = self.eat("cold");
        self.expect("{")?;
        Ok(function)
    }

    fn definition(&mut self) -> Parsed<(u32, Type)> {
        let name = self.name("v")?;
        self.expect(":")?;
        Ok((name, self.ty()?))
    }

    fn lane(&mut self, ty: Type) -> Parsed<u128> {
        self.take("a number", |word| match (word.strip_prefix("0x"), ty.scalar) {
            (Some(digits), _) => u128::from_str_radix(digits, 16).ok(),
            (None, Scalar::Float(32)) => Some(word.parse::<f32>().ok()?.to_bits().into()),
            (None, Scalar::Float(64)) => Some(word.parse::<f64>().ok()?.to_bits().into()),
            (None, Scalar::Float(_)) => None,
            (None, _) => Some(word.parse::<i128>().ok()? as u128),
        })
    }

    fn constant(&mut self, ty: Type) -> Parsed<Constant> {
        if self.eat("undefined") {
            Ok(Constant::Undefined)
        } else if let Some(global) = self.attempt(|word| numbered(word, "g")) {
            Ok(Constant::Address(Global::from_u32(global)))
        } else if self.peek() == "[" {
            let lanes = self.enclosed(["[", "]"], |line| Ok(line.lane(ty)? as u64))?;
            if lanes.len() != usize::from(ty.lanes) {
                return Err(self.error(format!("{} lanes are no {ty}", lanes.len())));
            }
            Ok(Constant::Lanes(lanes.into()))
        } else {
            Ok(Constant::Bits(self.lane(ty)?))
        }
    }
}

/// Where the arguments on a line belong.
enum User {
    Inst(Inst),
    Terminator(Block),
}

/// A function, read in two passes, as a use may come before its definition in the text.
struct FunctionParser<'a> {
    function: Function,
    current: Option<Block>,
    blocks: FxHashMap<u32, Block>,
    values: FxHashMap<u32, Value>,
    uses: Vec<(User, Tokens<'a>)>,
}

impl<'a> FunctionParser<'a> {
    fn new(function: Function) -> Self {
        Self { function, current: None, blocks: FxHashMap::default(), values: FxHashMap::default(), uses: Vec::new() }
    }

    fn bind(&mut self, line: &Tokens, name: u32, value: Value) -> Parsed<()> {
        self.values.insert(name, value).map_or(Ok(()), |_| Err(line.error(format!("v{name} is defined twice"))))
    }

    fn define(&mut self, mut line: Tokens<'a>) -> Parsed<()> {
        if line.eat(&self.function.slots.next_key().to_string()) {
            line.expect("=")?;
            let space = line.take("an address space", space_named)?;
            self.function.slots.push(SlotData { space, size: line.integer()?, align: line.alignment()? });
            return line.end();
        }
        if let Some(name) = line.attempt(|word| numbered(word, "b")) {
            return self.define_block(name, line);
        }
        let block = self.current.ok_or_else(|| line.expected("a block"))?;
        if matches!(line.peek(), "jump" | "branch" | "switch" | "return" | "unreachable") {
            self.current = None;
            self.uses.push((User::Terminator(block), line));
            return Ok(());
        }
        let mut names = Vec::new();
        let mut types = Vec::new();
        if numbered(line.peek(), "v").is_some() {
            (names, types) = line.separated(Tokens::definition)?.into_iter().unzip();
            line.expect("=")?;
        }
        let inst = self.function.insts.next_key();
        let results = self.function.append(block, line.operation()?, &[], &types, Location::default());
        self.uses.push((User::Inst(inst), line));
        names.into_iter().zip(results).try_for_each(|(name, value)| self.bind(&line, name, value))
    }

    fn define_block(&mut self, name: u32, mut line: Tokens) -> Parsed<()> {
        if self.current.is_some() {
            return Err(line.error(format!("the block before b{name} has no terminator")));
        }
        let block = if self.blocks.is_empty() { Function::ENTRY } else { self.function.add_block() };
        if self.blocks.insert(name, block).is_some() {
            return Err(line.error(format!("b{name} is defined twice")));
        }
        for (name, ty) in line.enclosed(["(", ")"], Tokens::definition)? {
            let value = self.function.add_param(block, ty);
            self.bind(&line, name, value)?;
        }
        self.function.blocks[block].cold = line.eat("cold");
        self.current = Some(block);
        line.expect(":")?;
        line.end()
    }

    fn resolve(mut self) -> Parsed<Function> {
        for (user, mut line) in std::mem::take(&mut self.uses) {
            match user {
                User::Inst(inst) => {
                    self.function.insts[inst].args = self.arguments(&mut line)?;
                    self.function.insts[inst].location = line.location()?;
                }
                User::Terminator(block) => {
                    self.function.blocks[block].terminator = self.terminator(&mut line)?;
                    self.function.blocks[block].terminator_location = line.location()?;
                }
            }
            line.end()?;
        }
        Ok(self.function)
    }

    fn value(&mut self, line: &mut Tokens) -> Parsed<Value> {
        match line.attempt(type_named) {
            Some(ty) => Ok(self.function.constant(ty, line.constant(ty)?)),
            None => line.take("a value that is defined", |word| self.values.get(&numbered(word, "v")?).copied()),
        }
    }

    fn arguments(&mut self, line: &mut Tokens) -> Parsed<Values> {
        match line.peek() {
            "" | "@" => Ok(Values::new()),
            _ => Ok(line.separated(|line| self.value(line))?.into()),
        }
    }

    fn edge(&mut self, line: &mut Tokens) -> Parsed<Edge> {
        let block = line.take("a block that is defined", |word| self.blocks.get(&numbered(word, "b")?).copied())?;
        Ok(Edge { block, args: line.enclosed(["(", ")"], |line| self.value(line))? })
    }

    fn terminator(&mut self, line: &mut Tokens) -> Parsed<Terminator> {
        let kind = line.take("a terminator", Some)?;
        match kind {
            "jump" => return Ok(Terminator::Jump(self.edge(line)?)),
            "return" => return Ok(Terminator::Return(self.arguments(line)?)),
            "unreachable" => return Ok(Terminator::Unreachable),
            _ => {}
        }
        let value = self.value(line)?;
        let cases = if kind == "switch" { Some(line.enclosed(["[", "]"], Tokens::integer)?) } else { None };
        line.expect(",")?;
        let edges = line.separated(|line| self.edge(line))?;
        match cases {
            Some(cases) => Ok(Terminator::Switch { value, cases, edges }),
            None => match edges.try_into() {
                Ok(edges) => Ok(Terminator::Branch(value, edges)),
                Err(_) => Err(line.error("a branch has two edges".into())),
            },
        }
    }
}
