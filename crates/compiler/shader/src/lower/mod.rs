//! Legalization: makes a module that has only what a shader has.
//!
//! In it every value is a scalar: a `bool`, an integer of 8, 16, 32 or 64 bits, or a float that the GPU computes
//! with. Vectors remain only as what a load gives and a store takes, and as pairs of halves. An access names either a global address that
//! was just made from an integer, or an element of an array. That is a slot, of which [`Array`] says what it stands
//! for, or else the buffer at a binding, whose number is written as a global pointer.
//!
//! ```text
//! q: *global = offset 8 p, i           q: i64 = add p, (mul i, 8)
//! v: f32x2 = load q              =>    words: i32x2 = load (inttoptr q)
//! w = fmul v, v                        x = bitcast (extract words, 0); y = bitcast (extract words, 1)
//!                                      a = fmul x, x; b = fmul y, y
//! ```

mod atomic;
mod binding;
mod double;
mod errata;
mod float;
mod function;
mod half;
mod integer;
mod launch;
mod memcpy;
mod memory;
mod ordering;
mod packing;
mod pointer;
mod sub_group;

mod int128;

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use weft_abi::vulkan::{Field, Shader};
use weft_ir::{Function, FunctionId, Global, InstData, Module, Op, Query, Slot, Space, SubGroupOp};

use self::ordering::SeqCstUses;
use crate::provenance::{Origins, Provenance};
use crate::{Parameter, Request, Translation};

/// A larger struct is read from a buffer where it is needed, since push constants take no index that varies.
const LARGEST_COPY: u32 = 128;

/// What a slot of a lowered function stands for. The first three are the same in every function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Array {
    /// All the group's local memory.
    Shared,
    /// The private variables whose addresses are passed around.
    Stack,
    PushConstants,
    /// A private variable that is only ever indexed.
    Own(Slot),
}

impl Array {
    const COMMON: [Self; 3] = [Self::Shared, Self::Stack, Self::PushConstants];

    pub fn of(slot: Slot) -> Self {
        Self::COMMON.get(slot.as_u32() as usize).copied().unwrap_or(Self::Own(slot))
    }

    fn slot(self) -> Slot {
        match self {
            Self::Shared => Slot::from_u32(0),
            Self::Stack => Slot::from_u32(1),
            Self::PushConstants => Slot::from_u32(2),
            Self::Own(slot) => slot,
        }
    }
}

/// What lowering tells `emit`, beside the module and the [`Shader`].
#[derive(Default)]
pub struct Facts {
    /// The bytes of [`Array::Stack`].
    pub stack_size: u64,
    pub has_local_arguments: bool,
    /// The group is dispatched as one row, so that every driver makes sub-groups of consecutive local linear ids.
    pub flat_group: bool,
}

/// The state that all functions share.
struct Context<'a> {
    request: &'a Request<'a>,
    /// The one that is being lowered.
    source: &'a Module,
    provenance: &'a Provenance,
    /// The sources that may be at each binding.
    reach: Vec<Origins>,
    module: Module,
    /// The lowered function for each of the source.
    functions: FxHashMap<FunctionId, FunctionId>,
    shader: Shader,
    /// The offset of each global in the shader's constants.
    placed: FxHashMap<Global, u64>,
    stack_size: u64,
    /// Bytes in an element of shared memory, where it cannot be seen as several types.
    shared_word: u32,
    seq_cst_uses: SeqCstUses,
    fence_word: Option<u64>,
    flat_group: bool,
}

pub fn lower(translation: &mut Translation) -> Result<(), String> {
    let request = translation.request;
    let source = &translation.module;
    let provenance = &translation.provenance;
    let (context, kernel) = match lower_with_push_constants(source, provenance, &request)? {
        Some(lowered) => lowered,
        None => attempt(source, provenance, &request, true)?,
    };
    let Context { module, shader, stack_size, flat_group, .. } = context;
    let source = &source.functions[request.kernel];
    let has_local_arguments = source.params().iter().any(|&value| source.type_of(value).space() == Some(Space::Local));
    translation.module = Cow::Owned(module);
    translation.kernel = kernel;
    translation.shader = shader;
    translation.facts = Facts { stack_size, has_local_arguments, flat_group };
    Ok(())
}

/// What lowering has made, and the kernel's id in its module.
type Lowered<'a> = (Context<'a>, FunctionId);

/// `None` if the parameters do not fit the push constants.
fn lower_with_push_constants<'a>(
    source: &'a Module,
    provenance: &'a Provenance,
    request: &'a Request,
) -> Result<Option<Lowered<'a>>, String> {
    let room = request.features.push_constants_size;
    let is_large = |parameter: &Parameter| matches!(*parameter, Parameter::Copy { size, .. } if size > LARGEST_COPY);
    if request.arguments_size > room || request.parameters.iter().any(is_large) {
        return Ok(None);
    }
    // Only lowering tells which facts about the launch are needed beside the arguments.
    let (outcome, statistics) = weft_optimizations::count(|| attempt(source, provenance, request, false));
    let (context, kernel) = outcome?;
    if context.shader.parameters_size() > room {
        return Ok(None);
    }
    statistics.keep();
    Ok(Some((context, kernel)))
}

/// Whether it is a 64-bit atomic operation that may be on local memory.
fn is_long_local_atomic(function: &Function, inst: &InstData) -> bool {
    if !matches!(inst.op, Op::Atomic(..)) || function.type_of(inst.args[0]).space() == Some(Space::Global) {
        return false;
    }
    inst.args[1..].iter().chain(&inst.results).any(|&value| function.type_of(value).size() == 8)
}

/// With `indirect`, the push constants hold only the address of the parameters.
fn attempt<'a>(
    source: &'a Module,
    provenance: &'a Provenance,
    request: &'a Request,
    indirect: bool,
) -> Result<Lowered<'a>, String> {
    let functions = || source.functions.values();
    let has_long_local_atomics =
        functions().any(|function| function.insts.values().any(|inst| is_long_local_atomic(function, inst)));
    let uses_sub_groups = functions().flat_map(|function| function.insts.values()).any(|inst| {
        matches!(inst.op, Op::Query(Query::SubGroupId | Query::SubGroupLocalId))
            || matches!(inst.op, Op::SubGroup(op) if op != SubGroupOp::Barrier)
    });
    let assign = |limit| binding::assign(provenance, limit, indirect, request.variant.scattered);
    let (reach, bindings) = request.features.storage_buffers.map(assign).unwrap_or_default();
    let fields_offset = request.arguments_size.next_multiple_of(8);
    let mut context = Context {
        request,
        source,
        provenance,
        reach,
        module: Module { files: source.files.clone(), scopes: source.scopes.clone(), ..Module::default() },
        functions: FxHashMap::default(),
        shader: Shader { fields_offset, indirect, bindings, ..Shader::default() },
        placed: FxHashMap::default(),
        stack_size: 0,
        shared_word: if has_long_local_atomics && request.features.atomics64 { 8 } else { 4 },
        seq_cst_uses: SeqCstUses::of(source),
        fence_word: None,
        flat_group: uses_sub_groups,
    };
    let kernel = context.function(request.kernel)?;
    Ok((context, kernel))
}

impl Context<'_> {
    fn function(&mut self, source: FunctionId) -> Result<FunctionId, String> {
        if let Some(&known) = self.functions.get(&source) {
            return Ok(known);
        }
        let lowered = function::lower(self, source)?;
        let id = self.module.functions.push(lowered);
        self.functions.insert(source, id);
        Ok(id)
    }

    /// The offset of a field among the parameters.
    fn field(&mut self, field: Field) -> u32 {
        let fields = &mut self.shader.fields;
        let index = fields.iter().position(|&known| known == field).unwrap_or_else(|| {
            fields.push(field);
            fields.len() - 1
        });
        self.shader.fields_offset + 8 * index as u32
    }

    /// The offset among the constants of the word that sequentially consistent fences write.
    fn fence_word(&mut self) -> u64 {
        let constants = &mut self.shader.constants;
        *self.fence_word.get_or_insert_with(|| {
            let start = constants.len().next_multiple_of(4);
            constants.resize(start + 4, 0);
            start as u64
        })
    }

    /// The offset of a global among the constants.
    fn global(&mut self, global: Global) -> u64 {
        if let Some(&known) = self.placed.get(&global) {
            return known;
        }
        let data = &self.source.globals[global];
        let start = self.shader.constants.len().next_multiple_of(data.align as usize);
        self.shader.constants.resize(start, 0);
        self.shader.constants.extend(&data.bytes);
        self.placed.insert(global, start as u64);
        for relocation in &data.relocations {
            let target = self.global(relocation.target).wrapping_add_signed(relocation.addend);
            let place = start + relocation.offset as usize;
            self.shader.constants[place..place + 8].copy_from_slice(&target.to_le_bytes());
            self.shader.relocations.push(place as u64);
        }
        start as u64
    }
}
