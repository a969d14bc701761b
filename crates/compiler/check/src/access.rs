//! Marks each access with what it touches.
//!
//! The access goes through its mark's result. So it cannot be removed, and its variable stays in memory.
//!
//! ```text
//! x = load p                                  x = load access(p)
//! v = load q; store q, insert(v, y, 1)   =>   store access(q, component 1) + 4, y
//! ```

use weft_abi::check::{Check, Class, Operation};
use weft_llvm::{AtomicOperation, AtomicOrdering, Builder, Module, Opcode, Type, TypeKind, Value};

use crate::{Request, marks, variables};

const MARK: &str = "weft.check.access";

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub operation: Operation,
    /// An atomic write whose old value matters.
    pub also_reads: bool,
    pub is_volatile: bool,
    pub ordering: AtomicOrdering,
    pub alignment: u32,
    /// `None` if only the run tells.
    pub size: Option<u64>,
    pub data: Data,
}

#[derive(Clone, Copy, Debug)]
pub enum Data {
    /// A scalar is a vector of one component. `used` has a bit for each that is written, or read and then used.
    Components { count: u32, size: u32, used: u32 },
    /// A struct or an array, of which some bytes may be padding.
    Block,
}

/// A mark in the kernel.
#[derive(Clone, Copy)]
pub struct Marked<'a, 'c> {
    pub mark: Value<'c>,
    pub access: &'a Access,
}

impl<'c> Marked<'_, 'c> {
    pub fn pointer(&self) -> Value<'c> {
        self.mark.operand(0)
    }

    pub fn size(&self) -> Value<'c> {
        self.mark.operand(1)
    }
}

impl Access {
    pub fn writes(&self) -> bool {
        matches!(self.operation, Operation::Write | Operation::AtomicWrite)
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.operation, Operation::AtomicRead | Operation::AtomicWrite)
    }

    pub fn class(&self) -> Class {
        match self.operation {
            Operation::Write => Class::Write,
            Operation::AtomicWrite => Class::AtomicWrite,
            Operation::Read if !self.is_volatile => Class::Read,
            _ => Class::AtomicRead,
        }
    }
}

fn is_mark(value: Value) -> bool {
    marks::is_call(value, MARK)
}

/// The kernel's marks, in order.
pub fn marked<'a, 'c>(kernel: Value<'c>, accesses: &'a [Access]) -> Vec<Marked<'a, 'c>> {
    let index = |mark: Value| mark.operand(2).as_integer().expect("a mark has its number") as usize;
    marks::calls(kernel, MARK).into_iter().map(|mark| Marked { mark, access: &accesses[index(mark)] }).collect()
}

/// The bytes that a load or a store of this type touches.
pub fn stored_size(module: &Module, ty: Type) -> u64 {
    ty.lanes().map_or(module.size_of(ty), |lanes| u64::from(lanes) * module.size_of(ty.element()))
}

/// The name of a call's intrinsic, if that copies or fills memory.
pub fn bulk_operation(instruction: Value) -> Option<String> {
    instruction
        .callee()
        .filter(|callee| callee.is_function())?
        .intrinsic_name()
        .filter(|name| name.starts_with("llvm.mem"))
}

struct Marker<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
    accesses: Vec<Access>,
}

/// Returns what the marks' numbers stand for.
pub fn mark_all(request: Request) -> Vec<Access> {
    let Request { module, kernel, checks, .. } = request;
    let safe = variables::safe_variables(module, kernel, checks.has(Check::Uninitialized));
    let is_safe = |instruction: &Value| instruction.accessed_address().is_some_and(|address| safe.contains(&address));
    let mut marker = Marker { module, builder: Builder::new(module.context()), accesses: Vec::new() };
    let stores = kernel.instructions().filter(|it| it.is(Opcode::LLVMStore) && !is_safe(it));
    stores.collect::<Vec<_>>().into_iter().for_each(|store| marker.mark_components(store));
    for instruction in kernel.instructions().filter(|it| !is_safe(it)).collect::<Vec<_>>() {
        marker.mark_instruction(instruction);
    }
    marker.accesses
}

impl<'c> Marker<'_, 'c> {
    /// Returns the pointer that the access is to use.
    fn mark(&mut self, pointer: Value<'c>, size: Value<'c>, access: Access) -> Value<'c> {
        let long = self.module.context().integer(64);
        let ty = pointer.type_of();
        let name = format!("{MARK}.{}", ty.space().unwrap_or(0));
        let function = self.module.declare_function(&name, ty.function(&[ty, long, long]));
        let size = self.builder.cast(Opcode::LLVMZExt, size, long);
        self.accesses.push(access);
        self.builder.call(function, &[pointer, size, long.constant(self.accesses.len() as u64 - 1)])
    }

    /// All of a value, as a load, a store or an atomic operation accesses it.
    fn describe(&self, instruction: Value<'c>, ty: Type<'c>, writes: bool) -> Access {
        let size = stored_size(self.module, ty);
        let ordering = instruction.ordering();
        let operation = match (ordering == AtomicOrdering::LLVMAtomicOrderingNotAtomic, writes) {
            (true, false) => Operation::Read,
            (true, true) => Operation::Write,
            (false, false) => Operation::AtomicRead,
            (false, true) => Operation::AtomicWrite,
        };
        let count = ty.lanes().unwrap_or(1);
        let is_block =
            matches!(ty.kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind) || count > u32::BITS;
        let components =
            || Data::Components { count, size: size as u32 / count, used: u32::MAX >> (u32::BITS - count) };
        Access {
            operation,
            also_reads: false,
            is_volatile: instruction.is_volatile(),
            ordering,
            // Clang also claims what it knows of the whole struct or array.
            alignment: instruction.alignment().min(size.next_power_of_two().min(1 << 30) as u32),
            size: Some(size),
            data: if is_block { Data::Block } else { components() },
        }
    }

    fn mark_operand(&mut self, instruction: Value<'c>, index: u32, access: Access) {
        let pointer = instruction.operand(index);
        if access.size == Some(0) || is_mark(pointer.base_pointer()) {
            return;
        }
        let long = self.module.context().integer(64);
        let size = access.size.map_or_else(|| instruction.operand(2), |size| long.constant(size));
        self.builder.before(instruction);
        instruction.set_operand(index, self.mark(pointer, size, access));
    }

    fn mark_instruction(&mut self, instruction: Value<'c>) {
        match instruction.opcode() {
            Some(Opcode::LLVMLoad) => {
                let mut access = self.describe(instruction, instruction.type_of(), false);
                if let Data::Components { count: count @ 2.., size, .. } = access.data {
                    let used = used_components(instruction, count);
                    access.data = used.map_or(Data::Block, |used| Data::Components { count, size, used });
                }
                self.mark_operand(instruction, 0, access);
            }
            Some(Opcode::LLVMStore) => {
                let access = self.describe(instruction, instruction.operand(0).type_of(), true);
                self.mark_operand(instruction, 1, access);
            }
            Some(opcode @ (Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg)) => {
                let exchanges = opcode == Opcode::LLVMAtomicRMW
                    && instruction.atomic_operation() == AtomicOperation::LLVMAtomicRMWBinOpXchg;
                let access = self.describe(instruction, instruction.operand(1).type_of(), true);
                // An exchange is how OpenCL C 1.x spells an atomic store.
                self.mark_operand(instruction, 0, Access { also_reads: !exchanges, ..access });
            }
            _ => self.mark_bulk(instruction),
        }
    }

    fn mark_bulk(&mut self, call: Value<'c>) {
        let Some(name) = bulk_operation(call) else { return };
        let access = |operation, index| Access {
            operation,
            also_reads: false,
            is_volatile: false,
            ordering: AtomicOrdering::LLVMAtomicOrderingNotAtomic,
            alignment: call.argument_alignment(index),
            size: call.operand(2).as_integer(),
            data: Data::Block,
        };
        if !name.starts_with("llvm.memset") {
            self.mark_operand(call, 1, access(Operation::Read, 1));
        }
        self.mark_operand(call, 0, access(Operation::Write, 0));
    }

    /// Clang writes components by way of the whole vector. That would read what is unwritten, and race with those who
    /// write the other components.
    fn mark_components(&mut self, store: Value<'c>) {
        let Some((load, written)) = written_components(store) else { return };
        let vector = store.operand(0);
        let mut access = self.describe(store, vector.type_of(), true);
        let Data::Components { count, size, .. } = access.data else { return };
        access.data = Data::Components { count, size, used: written };
        let long = self.module.context().integer(64);
        self.builder.before(store);
        let pointer = self.mark(store.operand(1), long.constant((count * size).into()), access);
        for lane in (0..count).filter(|lane| written >> lane & 1 == 1) {
            let component = self.builder.extract(vector, long.constant(lane.into()));
            let address = self.builder.offset(pointer, (lane * size).into());
            self.builder.store(address, component, size.min(access.alignment));
        }
        store.erase();
        load.replace_with(load.type_of().zero());
    }
}

/// The load whose value a store puts back, with some components changed.
fn restored_load(store: Value) -> Option<Value> {
    let change = Some(store.operand(0)).filter(|change| change.next() == Some(store))?;
    let is_change = change.is(Opcode::LLVMInsertElement) || change.is(Opcode::LLVMShuffleVector);
    let load = is_change.then(|| change.operand(0)).filter(|load| load.is(Opcode::LLVMLoad))?;
    let mut between = std::iter::successors(load.next(), |it| it.next()).take_while(|&it| it != change);
    let is_adjacent = between.all(|it| it.is(Opcode::LLVMShuffleVector)) && load.block() == change.block();
    let is_private = load.users().nth(1).is_none() && change.users().nth(1).is_none();
    (is_adjacent && is_private && load.operand(0) == store.operand(1) && !store.is_volatile()).then_some(load)
}

fn written_components(store: Value) -> Option<(Value, u32)> {
    let load = restored_load(store)?;
    let change = store.operand(0);
    let count = change.type_of().lanes().filter(|&count| count <= u32::BITS && load.type_of() == change.type_of())?;
    if change.is(Opcode::LLVMInsertElement) {
        return Some((load, 1 << change.operand(2).as_integer().filter(|&lane| lane < count.into())?));
    }
    let mut written = 0;
    for (lane, from) in (0..).zip(change.shuffle_lanes()) {
        if from >= count as i32 {
            written |= 1 << lane;
        } else if from != lane {
            return None;
        }
    }
    Some((load, written))
}

/// The components of a loaded vector that the program goes on to use. `None` if only the run tells.
fn used_components(load: Value, count: u32) -> Option<u32> {
    let mut used = 0;
    for user in load.users() {
        used |= match user.opcode() {
            Some(Opcode::LLVMExtractElement) => {
                1 << user.operand(1).as_integer().filter(|&lane| lane < count.into())?
            }
            Some(Opcode::LLVMShuffleVector) => {
                let lanes = user.shuffle_lanes().filter_map(|lane| u32::try_from(lane).ok());
                lanes.filter(|lane| user.operand(lane / count) == load).fold(0, |used, lane| used | 1 << (lane % count))
            }
            Some(Opcode::LLVMInsertElement) if user.next().is_some_and(|next| next.is(Opcode::LLVMStore)) => 0,
            _ => u32::MAX >> (u32::BITS - count),
        };
    }
    Some(used)
}
