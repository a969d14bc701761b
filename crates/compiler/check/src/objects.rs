//! What the checks need to know of each object, as values of the kernel.

use std::mem::offset_of;

use rustc_hash::FxHashMap;
use weft_abi::check::{
    Check, Extent, Layout, NULL_OBJECT, Operation, Purpose, Storage, UNKNOWN_OBJECT, Usage, Variable,
};
use weft_llvm::{Opcode, Value, space};

use crate::emitter::Emitter;
use crate::origin::Origin;
use crate::variables::{Reach, reach};

const FIELDS: usize = 7;

/// An [`Extent`] in registers. Most of it is constant for a variable.
#[derive(Clone, Copy)]
pub struct Object<'c> {
    pub size: Value<'c>,
    pub writable: Value<'c>,
    pub number: Value<'c>,
    pub shadow: Value<'c>,
    pub has_shadow: Value<'c>,
    pub may_race: Value<'c>,
    pub is_write_only: Value<'c>,
}

impl<'c> Object<'c> {
    pub fn fields(self) -> [Value<'c>; FIELDS] {
        [self.size, self.writable, self.number, self.shadow, self.has_shadow, self.may_race, self.is_write_only]
    }

    pub fn from_fields(fields: [Value<'c>; FIELDS]) -> Self {
        let [size, writable, number, shadow, has_shadow, may_race, is_write_only] = fields;
        Self { size, writable, number, shadow, has_shadow, may_race, is_write_only }
    }
}

/// An object, and the offset in it of the pointer that is the origin.
#[derive(Clone, Copy)]
pub struct Place<'c> {
    pub object: Object<'c>,
    pub offset: Value<'c>,
}

pub struct Objects<'c> {
    /// At the start of the kernel. What depends on no instruction is built before it.
    pub anchor: Value<'c>,
    known: FxHashMap<Origin<'c>, Place<'c>>,
}

impl<'c> Objects<'c> {
    pub fn new(emitter: &Emitter<'_, 'c>) -> Self {
        emitter.builder.at_entry(emitter.request.kernel);
        Self { anchor: emitter.builder.freeze(emitter.number(0)), known: FxHashMap::default() }
    }

    /// Makes the builder continue where a value has just been defined.
    pub fn continue_after(&self, emitter: &Emitter<'_, 'c>, value: Value<'c>) {
        match value.opcode() {
            Some(_) => emitter.builder.after(value),
            None => emitter.builder.before(self.anchor),
        }
    }

    pub fn of(&mut self, emitter: &mut Emitter<'_, 'c>, origin: Origin<'c>) -> Place<'c> {
        if let Some(&known) = self.known.get(&origin) {
            return known;
        }
        emitter.builder.before(self.anchor);
        let at_start = |emitter: &Emitter<'_, 'c>, object| Place { object, offset: emitter.number(0) };
        let place = match origin {
            Origin::Argument(index) => argument(emitter, index),
            Origin::LocalArgument(index) => at_start(emitter, local_argument(emitter, index)),
            Origin::Null => at_start(emitter, fixed(emitter, NULL_OBJECT, 0)),
            Origin::Variable(variable) | Origin::Private(variable) => {
                self.continue_after(emitter, variable);
                let object = add_variable(emitter, variable);
                at_start(emitter, object)
            }
            Origin::LookedUp(pointer) => {
                self.continue_after(emitter, pointer);
                look_up(emitter, pointer)
            }
            Origin::Unknown(pointer) => {
                self.continue_after(emitter, pointer);
                let offset = emitter.builder.cast(Opcode::LLVMPtrToInt, pointer, emitter.long);
                Place { object: fixed(emitter, UNKNOWN_OBJECT, u64::MAX), offset }
            }
        };
        self.known.insert(origin, place);
        place
    }
}

/// An object without a shadow, that nobody shares.
fn fixed<'c>(emitter: &Emitter<'_, 'c>, number: u64, size: u64) -> Object<'c> {
    Object {
        size: emitter.number(size),
        writable: emitter.number(size),
        number: emitter.number(number),
        shadow: emitter.request.module.context().pointer(space::GLOBAL).zero(),
        has_shadow: emitter.truth(false),
        may_race: emitter.truth(false),
        is_write_only: emitter.truth(false),
    }
}

fn field<'c>(emitter: &Emitter<'_, 'c>, extent: Value<'c>, offset: usize) -> Value<'c> {
    emitter.builder.load(emitter.long, emitter.advance(extent, emitter.number(offset as u64)), size_of::<u64>() as u32)
}

fn read_extent<'c>(emitter: &Emitter<'_, 'c>, extent: Value<'c>) -> Object<'c> {
    let shadow = field(emitter, extent, offset_of!(Extent, shadow));
    Object {
        size: field(emitter, extent, offset_of!(Extent, size)),
        writable: field(emitter, extent, offset_of!(Extent, writable)),
        number: field(emitter, extent, offset_of!(Extent, object)),
        shadow: emitter.builder.cast(Opcode::LLVMIntToPtr, shadow, extent.type_of()),
        has_shadow: emitter.is_not_zero(shadow),
        may_race: emitter.is_not_zero(field(emitter, extent, offset_of!(Extent, may_race))),
        is_write_only: emitter.is_not_zero(field(emitter, extent, offset_of!(Extent, is_write_only))),
    }
}

fn extent_of<'c>(emitter: &Emitter<'_, 'c>, argument: u32) -> Value<'c> {
    emitter.advance(emitter.context(), emitter.number(Layout::extent(argument as usize)))
}

fn argument<'c>(emitter: &Emitter<'_, 'c>, index: u32) -> Place<'c> {
    let extent = extent_of(emitter, index);
    let object = Object { number: emitter.number(index.into()), ..read_extent(emitter, extent) };
    if emitter.request.separate_buffers {
        // Only those that the kernel writes are watched at all.
        return Place { object: Object { may_race: emitter.truth(true), ..object }, offset: emitter.number(0) };
    }
    Place { object, offset: field(emitter, extent, offset_of!(Extent, offset)) }
}

fn local_argument<'c>(emitter: &Emitter<'_, 'c>, index: u32) -> Object<'c> {
    let extent = extent_of(emitter, index);
    let size = field(emitter, extent, offset_of!(Extent, size));
    let parameter = emitter.request.kernel.parameters().nth(index as usize).expect("it is a parameter");
    Object {
        size,
        writable: size,
        shadow: emitter.advance(emitter.context(), field(emitter, extent, offset_of!(Extent, shadow))),
        has_shadow: emitter.truth(needs_shadow(emitter, parameter)),
        may_race: emitter.truth(true),
        ..fixed(emitter, index.into(), 0)
    }
}

fn look_up<'c>(emitter: &mut Emitter<'_, 'c>, pointer: Value<'c>) -> Place<'c> {
    let address = emitter.builder.cast(Opcode::LLVMPtrToInt, pointer, emitter.long);
    let answer = emitter.call_driver(pointer, Purpose::Lookup, Operation::Read, emitter.truth(true), &[address]);
    let global = emitter.request.module.context().pointer(space::GLOBAL);
    let extent = emitter.builder.cast(Opcode::LLVMIntToPtr, answer.expect("the call is made"), global);
    let start = field(emitter, extent, offset_of!(Extent, start));
    Place { object: read_extent(emitter, extent), offset: emitter.builder.binary(Opcode::LLVMSub, address, start) }
}

/// Writes through a pointer that has escaped would not reach the shadow.
fn needs_shadow(emitter: &Emitter, variable: Value) -> bool {
    emitter.request.checks.has(Check::Uninitialized) && reach(variable) != Reach::Escaped
}

/// LLVM's name for a variable holds its function's, and may end in a number.
fn source_name(variable: Value) -> String {
    let name = variable.name();
    let mut words = name.split('.').filter(|word| !word.starts_with(|first: char| first.is_ascii_digit()));
    let word = if variable.is_variable() { words.next_back() } else { words.next() };
    word.unwrap_or_default().to_owned()
}

/// Lists a variable for the driver, and gives it its shadow.
fn add_variable<'c>(emitter: &mut Emitter<'_, 'c>, variable: Value<'c>) -> Object<'c> {
    let module = emitter.request.module;
    let (storage, size) = match variable.type_of().space() {
        _ if !variable.is_variable() => {
            let count = variable.operand(0).as_integer().unwrap_or(1);
            (Storage::Private, module.size_of(variable.allocated_type()) * count)
        }
        Some(space::LOCAL) => (Storage::Local, module.size_of(variable.value_type())),
        Some(space::GLOBAL) => (Storage::Global, module.size_of(variable.value_type())),
        _ => (Storage::Constant, module.size_of(variable.value_type())),
    };
    let number = emitter.request.arguments.len() + emitter.output.variables.len();
    emitter.output.variables.push(Variable { name: source_name(variable), storage, size, usage: Usage::default() });

    let mut object = fixed(emitter, number as u64, size);
    object.may_race = emitter.truth(matches!(storage, Storage::Local | Storage::Global));
    match storage {
        Storage::Constant => object.writable = emitter.number(0),
        Storage::Local if needs_shadow(emitter, variable) => {
            let offset = emitter.output.layout.add_shadow(size);
            object.shadow = emitter.advance(emitter.context(), emitter.number(offset));
            object.has_shadow = emitter.truth(true);
        }
        Storage::Private if needs_shadow(emitter, variable) => {
            object.shadow = add_private_shadow(emitter, variable, size);
            object.has_shadow = emitter.truth(true);
        }
        _ => {}
    }
    object
}

/// The variable starts as zeros too. LLVM may take a branch on an undefined value for one that is never reached, and
/// remove the report before it.
fn add_private_shadow<'c>(emitter: &Emitter<'_, 'c>, variable: Value<'c>, size: u64) -> Value<'c> {
    let byte = emitter.request.module.context().integer(8);
    let shadow = emitter.builder.allocate(byte.array(size), variable.alignment());
    for memory in [variable, shadow] {
        emitter.builder.fill(memory, byte.zero(), emitter.number(size), variable.alignment());
    }
    shadow
}
