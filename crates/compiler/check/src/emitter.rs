//! Builds the code that all checks share: the way to the context, and the calls of the driver with their sites.

use std::iter::successors;

use weft_abi::check::{Frame, Instrumentation, Layout, Operation, Purpose, Site, Usage};
use weft_import::Primitive;
use weft_ir::Query;
use weft_llvm::{Builder, DebugLocation, IntPredicate, Opcode, Type, Value, space};

use crate::{Request, access::Access};

/// Odd, and with its bits well mixed: 2^64 over the golden ratio.
const HASH_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Emitter<'a, 'c> {
    pub request: Request<'a, 'c>,
    pub builder: Builder<'c>,
    pub long: Type<'c>,
    pub boolean: Type<'c>,
    pub output: Instrumentation,
}

impl<'a, 'c> Emitter<'a, 'c> {
    pub fn new(request: Request<'a, 'c>, accesses: &[Access]) -> Self {
        let context = request.module.context();
        let largest_access = accesses.iter().filter_map(|access| access.size).max().unwrap_or(0);
        let output = Instrumentation {
            arguments: vec![Usage::default(); request.arguments.len()],
            layout: Layout::new(request.arguments.len(), largest_access),
            ..Instrumentation::default()
        };
        Self { request, builder: Builder::new(context), long: context.integer(64), boolean: context.integer(1), output }
    }

    pub fn finish(self) -> Instrumentation {
        self.output
    }

    pub fn number(&self, value: u64) -> Value<'c> {
        self.long.constant(value)
    }

    pub fn truth(&self, value: bool) -> Value<'c> {
        self.boolean.constant(value.into())
    }

    pub fn or(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        if b.is_zero() { a } else { self.builder.binary(Opcode::LLVMOr, a, b) }
    }

    pub fn is_not_zero(&self, value: Value<'c>) -> Value<'c> {
        self.builder.compare(IntPredicate::LLVMIntNE, value, value.type_of().zero())
    }

    /// Of 64-bit words, if there are any. One word is its own.
    pub fn hash(&self, words: Vec<Value<'c>>) -> Option<Value<'c>> {
        words.into_iter().reduce(|hash, word| {
            let mixed = self.builder.binary(Opcode::LLVMMul, hash, self.number(HASH_FACTOR));
            self.builder.binary(Opcode::LLVMAdd, mixed, word)
        })
    }

    /// `pointer + bytes`, which may leave its object.
    pub fn advance(&self, pointer: Value<'c>, bytes: Value<'c>) -> Value<'c> {
        self.builder.element_pointer(self.request.module.context().integer(8), pointer, &[bytes], false)
    }

    /// The address of the thread's context.
    pub fn context(&self) -> Value<'c> {
        let module = self.request.module;
        let signature = module.context().pointer(space::GLOBAL).function(&[]);
        self.builder.call(Primitive::Query(Query::Checker).declare(module, "__weft_checker", signature), &[])
    }

    /// The pointer, or where the access is bad, a sink. LLVM removes the choice where it can prove it needless.
    pub fn unless_bad(&self, is_bad: Value<'c>, pointer: Value<'c>, writes: bool) -> Value<'c> {
        if is_bad.is_zero() {
            return pointer;
        }
        let Layout { zeros, waste, .. } = self.output.layout;
        let sink = self.advance(self.context(), self.number(if writes { waste } else { zeros }));
        let sink = self.builder.cast(Opcode::LLVMAddrSpaceCast, sink, pointer.type_of());
        self.builder.select(is_bad, sink, pointer)
    }

    /// Calls the driver where a condition holds. The site has the place of `source`.
    pub fn call_driver(
        &mut self,
        source: Value<'c>,
        purpose: Purpose,
        operation: Operation,
        condition: Value<'c>,
        values: &[Value<'c>],
    ) -> Option<Value<'c>> {
        if condition.is_zero() {
            return None;
        }
        let module = self.request.module;
        let (name, result) = match purpose {
            Purpose::Lookup => ("__weft_callback_lookup".to_owned(), self.long),
            _ => (format!("__weft_callback_{}", values.len()), module.context().void()),
        };
        let site = module.context().integer(32).constant(self.output.sites.len() as u64);
        self.output.sites.push(Site { purpose, operation, frames: self.frames(source) });
        let arguments = [&[condition, self.context(), site], values].concat();
        let types: Vec<_> = arguments.iter().map(|argument| argument.type_of()).collect();
        Some(self.builder.call(Primitive::Callback.declare(module, &name, result.function(&types)), &arguments))
    }

    /// Code that the compiler has made up, such as the copy of a parameter, takes the place of what follows it.
    fn frames(&self, source: Value<'c>) -> Vec<Frame> {
        let context = self.request.module.context();
        let following = successors(source.opcode().map(|_| source), |instruction| instruction.next());
        let place = following.filter_map(Value::debug_location).find(|location| location.line() != 0);
        let frame = |location: DebugLocation<'c>| {
            let function = successors(Some(location.scope()), |scope| scope.parent(context)).last();
            Frame {
                function: function.map(|function| function.name(context)).unwrap_or_default(),
                file: location.scope().file().map(|file| file.name()).unwrap_or_default(),
                line: location.line(),
                column: location.column(),
            }
        };
        successors(place, |location| location.inlined_at()).map(frame).collect()
    }

    /// Builds code before an instruction, which runs only where a condition holds.
    pub fn only_if(&mut self, before: Value<'c>, condition: Value<'c>, build: impl FnOnce(&mut Self)) {
        match condition.as_integer() {
            Some(0) => return,
            Some(_) => return build(self),
            None => {}
        }
        let head = before.block();
        before.split_block();
        head.terminator().erase();
        let body = self.builder.add_block(self.request.kernel);
        self.builder.at_end(head);
        self.builder.branch(condition, body, before.block());
        self.builder.at_end(body);
        build(self);
        self.builder.jump(before.block());
        self.builder.before(before);
    }
}
