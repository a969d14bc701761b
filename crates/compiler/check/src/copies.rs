//! Tells the driver where each asynchronous copy starts and ends, and what it was given.
//!
//! ```text
//! async_work_group_copy(to, from, n, e)   =>   start(hash of to, from and n); async_work_group_copy(to, from, n, e); end()
//! ```

use weft_abi::check::{Operation, Purpose};
use weft_llvm::{Builder, Module, Opcode, Value};

use crate::{emitter::Emitter, marks, provenance::Provenance};

const START: &str = "weft.check.copy.start";
const END: &str = "weft.check.copy.end";

pub fn mark<'c>(module: &Module<'c>, builder: &Builder<'c>, copy: Value<'c>) {
    let mut arguments: Vec<_> = copy.arguments().collect();
    // The event.
    arguments.pop();
    let callee = copy.callee().map(Value::name).unwrap_or_default();
    builder.before(copy);
    marks::call(module, builder, &format!("{START}.{callee}"), &arguments);
    builder.after(copy);
    marks::call(module, builder, END, &[]);
}

pub fn lower<'c>(emitter: &mut Emitter<'_, 'c>, provenance: &mut Provenance<'_, 'c>) {
    let always = emitter.truth(true);
    for mark in marks::calls(emitter.request.kernel, START) {
        let (pointers, counts): (Vec<_>, Vec<_>) = mark.arguments().partition(|it| it.type_of().space().is_some());
        let places = pointers.into_iter().filter_map(|pointer| provenance.place(emitter, pointer));
        let mut words: Vec<_> = places.flat_map(|place| [place.object.number, place.offset]).collect();
        emitter.builder.before(mark);
        words.extend(counts.into_iter().map(|count| emitter.builder.cast(Opcode::LLVMZExt, count, emitter.long)));
        let hash = emitter.hash(words).expect("a copy has a count");
        emitter.call_driver(mark, Purpose::CopyStart, Operation::GroupCollective, always, &[hash]);
        mark.erase();
    }
    for mark in marks::calls(emitter.request.kernel, END) {
        emitter.builder.before(mark);
        emitter.call_driver(mark, Purpose::CopyEnd, Operation::GroupCollective, always, &[]);
        mark.erase();
    }
}
