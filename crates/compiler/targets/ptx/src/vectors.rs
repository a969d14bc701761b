//! Splits vectors into scalars, which is all that a GPU computes with, apart from pairs of halves.
//!
//! LLVM 19 makes wrong PTX for several operations on vectors of bytes and halves. It is right for scalars, and it
//! merges their loads and stores again wherever the alignment allows.
//!
//! ```text
//! c = add <2 x i8> a, b            c0 = add i8 a0, b0; c1 = add i8 a1, b1
//! h = fadd <2 x half> f, g    =>   h = add.rn.f16x2 f, g
//! ```

use weft_llvm::{Builder, Module, Opcode, Type, Value};

use crate::Lowered;

/// LLVM 19 passes this type in four bytes and takes it from two.
pub fn is_two_bytes(ty: Type) -> bool {
    ty.lanes() == Some(2) && ty.element().bits() == Some(8)
}

pub fn inline_where_two_bytes_pass(module: &Module) {
    for call in module.instructions() {
        let Some(callee) = call.callee().filter(|callee| callee.is_function() && !callee.is_declaration()) else {
            continue;
        };
        if call.arguments().chain([call]).any(|passed| is_two_bytes(passed.type_of())) {
            callee.remove_attribute("noinline");
            callee.add_attribute("alwaysinline");
        }
    }
}

pub fn scalarize(Lowered { module, .. }: &mut Lowered) -> Result<(), String> {
    let builder = Builder::new(module.context());
    let mut has_vectors = false;
    for instruction in module.instructions().collect::<Vec<_>>() {
        let is_store = instruction.is(Opcode::LLVMStore);
        let ty = if is_store { instruction.operand(0).type_of() } else { instruction.type_of() };
        let Some(lanes) = ty.lanes() else { continue };
        has_vectors = true;
        let splitter = Splitter { module, builder: &builder, instruction, ty, lanes };
        let is_narrow = matches!(ty.element().bits().or(ty.element().float_bits()), Some(8 | 16));
        builder.before(instruction);
        match (instruction.opcode(), paired_mnemonic(instruction)) {
            (Some(Opcode::LLVMStore), _) if is_narrow => splitter.store(),
            (Some(Opcode::LLVMLoad), _) if is_narrow => instruction.replace_uses_with(splitter.load()),
            (_, Some((mnemonic, count))) if ty.element().float_bits() == Some(16) && lanes % 2 == 0 => {
                instruction.replace_uses_with(splitter.in_pairs(mnemonic, count));
            }
            _ => continue,
        }
        instruction.erase();
    }
    if has_vectors { module.run_passes("function(scalarizer,instsimplify,dce)", None) } else { Ok(()) }
}

/// The instruction for two halves at once, and the count of its operands.
fn paired_mnemonic(instruction: Value) -> Option<(&'static str, u32)> {
    match instruction.opcode()? {
        Opcode::LLVMFAdd => Some(("add.rn.f16x2", 2)),
        Opcode::LLVMFSub => Some(("sub.rn.f16x2", 2)),
        Opcode::LLVMFMul => Some(("mul.rn.f16x2", 2)),
        _ => {
            let name = instruction.callee()?.name();
            (name.starts_with("llvm.fma.") || name.starts_with("llvm.fmuladd.")).then_some(("fma.rn.f16x2", 3))
        }
    }
}

struct Splitter<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder<'c>,
    instruction: Value<'c>,
    ty: Type<'c>,
    lanes: u32,
}

impl<'c> Splitter<'_, 'c> {
    fn index(&self, lane: u32) -> Value<'c> {
        self.module.context().integer(32).constant(lane.into())
    }

    /// The address of a lane, and its alignment.
    fn place(&self, base: Value<'c>, lane: u32) -> (Value<'c>, u32) {
        let offset = lane * self.module.size_of(self.ty.element()) as u32;
        let alignment = 1 << (offset | self.instruction.alignment()).trailing_zeros();
        (self.builder.offset(base, offset.into()), alignment)
    }

    fn load(&self) -> Value<'c> {
        (0..self.lanes).fold(self.ty.poison(), |vector, lane| {
            let (address, align) = self.place(self.instruction.operand(0), lane);
            let scalar = self.builder.load(self.ty.element(), address, align);
            self.builder.insert(vector, scalar.with_volatile(self.instruction.is_volatile()), self.index(lane))
        })
    }

    fn store(&self) {
        for lane in 0..self.lanes {
            let (address, align) = self.place(self.instruction.operand(1), lane);
            let scalar = self.builder.extract(self.instruction.operand(0), self.index(lane));
            self.builder.store(address, scalar, align).with_volatile(self.instruction.is_volatile());
        }
    }

    fn in_pairs(&self, mnemonic: &str, count: u32) -> Value<'c> {
        let builder = self.builder;
        let words = self.module.context().integer(32).vector(self.lanes / 2);
        let operands: Vec<_> =
            (0..count).map(|at| builder.cast(Opcode::LLVMBitCast, self.instruction.operand(at), words)).collect();
        let results = (0..self.lanes / 2).map(|pair| self.index(pair)).fold(words.poison(), |results, pair| {
            let pairs: Vec<_> = operands.iter().map(|&operand| builder.extract(operand, pair)).collect();
            builder.insert(results, builder.assembly(mnemonic, &pairs), pair)
        });
        builder.cast(Opcode::LLVMBitCast, results, self.ty)
    }
}
