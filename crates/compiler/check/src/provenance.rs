//! Gives each pointer the object that it came from and its offset there, as values that follow it through the kernel.
//!
//! ```text
//! p = c ? a : b           size = c ? size of a : size of b
//! q = p + 4 * i      =>   offset = 0 + 4 * i
//! ```

use rustc_hash::FxHashMap;
use weft_llvm::{Opcode, Value, space};

use crate::emitter::Emitter;
use crate::objects::{Object, Objects, Place};
use crate::origin::{Derivation, Origin, Origins};

pub struct Provenance<'a, 'c> {
    origins: Origins<'a, 'c>,
    objects: Objects<'c>,
    offsets: FxHashMap<Value<'c>, Value<'c>>,
    /// Of each phi and select that chooses among several.
    chosen: FxHashMap<Value<'c>, Object<'c>>,
    /// Phis of pointers, whose counterparts have no incoming values yet.
    unfinished: Vec<(Value<'c>, Counterpart<'c>)>,
}

enum Counterpart<'c> {
    Offset(Value<'c>),
    Object(Object<'c>),
}

impl<'a, 'c> Provenance<'a, 'c> {
    pub fn new(emitter: &Emitter<'_, 'c>, origins: Origins<'a, 'c>) -> Self {
        Self {
            origins,
            objects: Objects::new(emitter),
            offsets: FxHashMap::default(),
            chosen: FxHashMap::default(),
            unfinished: Vec::new(),
        }
    }

    /// `None` if nothing can be known of it. It moves the builder.
    pub fn place(&mut self, emitter: &mut Emitter<'_, 'c>, pointer: Value<'c>) -> Option<Place<'c>> {
        if self.origins.of(pointer).iter().all(|origin| matches!(origin, Origin::Unknown(_))) {
            return None;
        }
        let place = Place { object: self.object(emitter, pointer), offset: self.offset(emitter, pointer) };
        while let Some((phi, counterpart)) = self.unfinished.pop() {
            self.finish(emitter, phi, counterpart);
        }
        Some(place)
    }

    /// The number of each object that a pointer may point into, where that is a constant.
    pub fn numbers(&mut self, emitter: &mut Emitter<'_, 'c>, pointer: Value<'c>) -> Vec<Option<u64>> {
        let origins = self.origins.of(pointer);
        origins.iter().map(|&origin| self.objects.of(emitter, origin).object.number.as_integer()).collect()
    }

    fn finish(&mut self, emitter: &mut Emitter<'_, 'c>, phi: Value<'c>, counterpart: Counterpart<'c>) {
        // A block with several edges to the phi must pass the same values on each.
        let mut passed = FxHashMap::default();
        for (incoming, from) in phi.incoming().collect::<Vec<_>>() {
            match counterpart {
                Counterpart::Offset(offset) => offset.add_incoming(self.offset(emitter, incoming), from),
                Counterpart::Object(object) => {
                    let given = self.object(emitter, incoming);
                    emitter.builder.before(from.terminator());
                    let given = *passed.entry(from).or_insert_with(|| with_generic_shadow(emitter, given));
                    object
                        .fields()
                        .into_iter()
                        .zip(given.fields())
                        .for_each(|(phi, value)| phi.add_incoming(value, from));
                }
            }
        }
    }

    fn object(&mut self, emitter: &mut Emitter<'_, 'c>, pointer: Value<'c>) -> Object<'c> {
        if let [origin] = self.origins.of(pointer)[..] {
            return self.objects.of(emitter, origin).object;
        }
        let choice = self.origins.source(pointer);
        if let Some(&known) = self.chosen.get(&choice) {
            return known;
        }
        let object = if choice.is(Opcode::LLVMPHI) {
            let template = self.objects.of(emitter, Origin::Null).object;
            emitter.builder.before(choice);
            let fields = with_generic_shadow(emitter, template).fields();
            let object = Object::from_fields(fields.map(|field| emitter.builder.phi(field.type_of())));
            self.unfinished.push((choice, Counterpart::Object(object)));
            object
        } else {
            let sides = [1, 2].map(|side| self.object(emitter, choice.operand(side)));
            emitter.builder.after(choice);
            let [first, second] = sides.map(|side| with_generic_shadow(emitter, side).fields());
            let select = |at: usize| emitter.builder.select(choice.operand(0), first[at], second[at]);
            Object::from_fields(std::array::from_fn(select))
        };
        self.chosen.insert(choice, object);
        object
    }

    fn offset(&mut self, emitter: &mut Emitter<'_, 'c>, pointer: Value<'c>) -> Value<'c> {
        // A chain of increments may be as long as the kernel, so this does not recurse along it.
        let mut chain = Vec::new();
        let mut base = pointer;
        let mut offset = loop {
            if let Some(&known) = self.offsets.get(&base) {
                break known;
            }
            match self.origins.derivation(base) {
                Derivation::Root(origin) => break self.objects.of(emitter, origin).offset,
                Derivation::Choice => break self.chosen_offset(emitter, base),
                Derivation::Offset(next) | Derivation::Cast(next) | Derivation::Arithmetic(next) => {
                    chain.push(std::mem::replace(&mut base, next));
                }
            }
        };
        for derived in chain.into_iter().rev() {
            self.objects.continue_after(emitter, derived);
            for distance in distances(emitter, derived, self.origins.derivation(derived)) {
                offset = emitter.builder.binary(Opcode::LLVMAdd, offset, distance);
            }
            self.offsets.insert(derived, offset);
        }
        offset
    }

    fn chosen_offset(&mut self, emitter: &mut Emitter<'_, 'c>, choice: Value<'c>) -> Value<'c> {
        let offset = if choice.is(Opcode::LLVMPHI) {
            emitter.builder.before(choice);
            let offset = emitter.builder.phi(emitter.long);
            self.unfinished.push((choice, Counterpart::Offset(offset)));
            offset
        } else {
            let [first, second] = [1, 2].map(|side| self.offset(emitter, choice.operand(side)));
            emitter.builder.after(choice);
            emitter.builder.select(choice.operand(0), first, second)
        };
        self.offsets.insert(choice, offset);
        offset
    }
}

/// The bytes from a pointer's base to the pointer, as terms of a sum. They make no promise against overflow.
fn distances<'c>(emitter: &Emitter<'_, 'c>, pointer: Value<'c>, derivation: Derivation<'c>) -> Vec<Value<'c>> {
    let builder = &emitter.builder;
    match derivation {
        Derivation::Offset(_) => {
            let (bytes, terms) = emitter.request.module.address_terms(pointer);
            let scaled = terms.into_iter().map(|(index, scale)| {
                let resize = if index.type_of().bits() > Some(64) { Opcode::LLVMTrunc } else { Opcode::LLVMSExt };
                builder.binary(Opcode::LLVMMul, builder.cast(resize, index, emitter.long), emitter.number(scale as u64))
            });
            scaled.chain((bytes != 0).then(|| emitter.number(bytes as u64))).collect()
        }
        Derivation::Arithmetic(base) => {
            let start = builder.cast(Opcode::LLVMPtrToInt, base, emitter.long);
            vec![builder.binary(Opcode::LLVMSub, pointer.operand(0), start)]
        }
        _ => Vec::new(),
    }
}

/// A private variable's shadow is in private memory, and any other in global memory.
fn with_generic_shadow<'c>(emitter: &Emitter<'_, 'c>, object: Object<'c>) -> Object<'c> {
    let generic = emitter.request.module.context().pointer(space::GENERIC);
    Object { shadow: emitter.builder.cast(Opcode::LLVMAddrSpaceCast, object.shadow, generic), ..object }
}
