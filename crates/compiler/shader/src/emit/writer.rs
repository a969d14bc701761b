//! The sections of a SPIR-V module, and its types and constants, each made once.

use rspirv::spirv::{Capability, Decoration, MAGIC_NUMBER, Op, StorageClass};
use rustc_hash::FxHashMap;
use weft_abi::vulkan::Features;
use weft_ir::{Scalar, Type};

pub type Id = u32;

/// Capabilities that need an extension before some minor version of SPIR-V.
const PROMOTED: [(Capability, &str, u8); 6] = [
    (Capability::SignedZeroInfNanPreserve, "SPV_KHR_float_controls", 4),
    (Capability::DenormPreserve, "SPV_KHR_float_controls", 4),
    (Capability::RoundingModeRTE, "SPV_KHR_float_controls", 4),
    (Capability::StorageBuffer8BitAccess, "SPV_KHR_8bit_storage", 5),
    (Capability::PhysicalStorageBufferAddresses, "SPV_KHR_physical_storage_buffer", 5),
    (Capability::VulkanMemoryModel, "SPV_KHR_vulkan_memory_model", 5),
];

/// What an access tells the driver of the memory that it reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Plain,
    Coherent,
    ReadOnly,
}

#[derive(Default)]
pub struct Section(Vec<u32>);

impl Section {
    pub fn put(&mut self, op: Op, operands: &[u32]) {
        self.0.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.0.extend(operands);
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// A string as operands.
pub fn text(text: &[u8]) -> Vec<u32> {
    let mut bytes = text.to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub struct Writer {
    features: Features,
    last_id: Id,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
    /// From the imports to the execution modes.
    pub preamble: Section,
    decorations: Section,
    pub declarations: Section,
    pub functions: Section,
    declared: FxHashMap<(Op, Vec<u32>), Id>,
}

impl Writer {
    pub fn new(features: &Features) -> Self {
        Self {
            features: *features,
            last_id: 0,
            capabilities: Vec::new(),
            extensions: Vec::new(),
            preamble: Section::default(),
            decorations: Section::default(),
            declarations: Section::default(),
            functions: Section::default(),
            declared: FxHashMap::default(),
        }
    }

    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.has(capability) {
            self.capabilities.push(capability);
            let minor = self.features.spirv_minor;
            let needed = PROMOTED.into_iter().filter(|&(known, _, since)| known == capability && minor < since);
            needed.for_each(|(_, extension, _)| self.use_extension(extension));
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn extend(&mut self, extension: &'static str, capability: Capability) {
        self.require(capability);
        self.use_extension(extension);
    }

    pub fn use_extension(&mut self, extension: &'static str) {
        if !self.extensions.contains(&extension) {
            self.extensions.push(extension);
        }
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.put(Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    /// A new type, which can take decorations of its own.
    pub fn distinct_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.declarations.put(op, &[&[id], operands].concat());
        id
    }

    /// A new constant or variable.
    pub fn declare(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.declarations.put(op, &[&[ty, id], operands].concat());
        id
    }

    fn once(&mut self, op: Op, operands: &[u32], make: impl FnOnce(&mut Self) -> Id) -> Id {
        let key = (op, operands.to_vec());
        let id = self.declared.get(&key).copied().unwrap_or_else(|| make(self));
        self.declared.insert(key, id);
        id
    }

    pub fn shared_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.once(op, operands, |this| this.distinct_type(op, operands))
    }

    /// A global pointer is a 64-bit integer until it is used. On a GPU without those, one is a vector of two words.
    pub fn ty(&mut self, ty: Type) -> Id {
        if ty == Type::I64 && !self.features.int64 {
            return self.ty(Type::I32.with_lanes(2));
        }
        if ty.is_vector() {
            let element = self.ty(ty.element());
            return self.shared_type(Op::TypeVector, &[element, ty.lanes()]);
        }
        match ty.scalar {
            // Otherwise they are only loaded and stored.
            Scalar::Int(8) if self.features.int8 => self.require(Capability::Int8),
            Scalar::Int(16) if self.features.int16 => self.require(Capability::Int16),
            Scalar::Float(16) => self.require(Capability::Float16),
            Scalar::Float(64) => self.require(Capability::Float64),
            _ => {}
        }
        match ty.scalar {
            Scalar::Int(1) => self.shared_type(Op::TypeBool, &[]),
            Scalar::Float(bits) => self.shared_type(Op::TypeFloat, &[bits.into()]),
            _ => self.shared_type(Op::TypeInt, &[ty.lane_bits(), 0]),
        }
    }

    pub fn pointer(&mut self, class: StorageClass, to: Id) -> Id {
        self.shared_type(Op::TypePointer, &[class as u32, to])
    }

    /// A block whose one member is an array of `length` elements, with an explicit layout.
    pub fn block_of(&mut self, element: Type, length: Id) -> Id {
        let operands = [self.ty(element), length];
        let array = self.distinct_type(Op::TypeArray, &operands);
        self.decorate(array, Decoration::ArrayStride, &[element.size()]);
        self.block(&[(array, 0)])
    }

    /// Where the buffer at a binding lies.
    pub fn buffer_class(&self) -> StorageClass {
        if self.features.spirv_minor < 3 { StorageClass::Uniform } else { StorageClass::StorageBuffer }
    }

    /// The type of a buffer that is seen as these elements.
    pub fn buffer_of(&mut self, element: Type, coherent: bool) -> Id {
        let element_id = self.ty(element);
        self.once(Op::TypeRuntimeArray, &[element_id, coherent.into()], |this| {
            let array = this.distinct_type(Op::TypeRuntimeArray, &[element_id]);
            this.decorate(array, Decoration::ArrayStride, &[element.size()]);
            let is_uniform = this.buffer_class() == StorageClass::Uniform;
            let block =
                this.laid_out(if is_uniform { Decoration::BufferBlock } else { Decoration::Block }, &[(array, 0)]);
            if coherent {
                this.decorations.put(Op::MemberDecorate, &[block, 0, Decoration::Coherent as u32]);
            }
            block
        })
    }

    /// A block of members with these types and offsets.
    pub fn block(&mut self, members: &[(Id, u32)]) -> Id {
        self.laid_out(Decoration::Block, members)
    }

    fn laid_out(&mut self, kind: Decoration, members: &[(Id, u32)]) -> Id {
        let block = self.distinct_type(Op::TypeStruct, &members.iter().map(|&(ty, _)| ty).collect::<Vec<_>>());
        self.decorate(block, kind, &[]);
        for (&(_, offset), member) in members.iter().zip(0..) {
            self.decorations.put(Op::MemberDecorate, &[block, member, Decoration::Offset as u32, offset]);
        }
        block
    }

    /// A physical pointer to a block of one member.
    pub fn pointer_to_block(&mut self, member: Id, view: View) -> Id {
        let class = StorageClass::PhysicalStorageBuffer as u32;
        self.once(Op::TypeForwardPointer, &[member, view as u32], |this| {
            let block = this.block(&[(member, 0)]);
            let decorations: &[_] = match view {
                View::Plain => &[],
                View::Coherent => &[Decoration::Coherent],
                View::ReadOnly => &[Decoration::NonWritable, Decoration::Restrict],
            };
            decorations.iter().for_each(|&it| this.decorations.put(Op::MemberDecorate, &[block, 0, it as u32]));
            let id = this.id();
            // The validator otherwise takes a bit cast to it for one of the member, which may be too narrow for that.
            if !this.features.int64 {
                this.declarations.put(Op::TypeForwardPointer, &[id, class]);
            }
            this.declarations.put(Op::TypePointer, &[id, class, block]);
            id
        })
    }

    /// Of a scalar type.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let (op, words) = match ty.lane_bits() {
            1 => (if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, 0),
            width => (Op::Constant, width.div_ceil(32) as usize),
        };
        let operands = [self.ty(ty), bits as u32, (bits >> 32) as u32];
        self.once(op, &operands, |this| this.declare(op, operands[0], &operands[1..=words]))
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.constant(Type::I32, value.into())
    }

    pub fn undefined(&mut self, ty: Type) -> Id {
        let ty = self.ty(ty);
        self.once(Op::Undef, &[ty], |this| this.declare(Op::Undef, ty, &[]))
    }

    pub fn finish(self) -> Vec<u32> {
        let version = u32::from_be_bytes([0, 1, self.features.spirv_minor, 0]);
        let mut all = Section(vec![MAGIC_NUMBER, version, 0, self.last_id + 1, 0]);
        self.capabilities.iter().for_each(|&capability| all.put(Op::Capability, &[capability as u32]));
        self.extensions.iter().for_each(|extension| all.put(Op::Extension, &text(extension.as_bytes())));
        [self.preamble, self.decorations, self.declarations, self.functions]
            .into_iter()
            .for_each(|part| all.append(part));
        all.0
    }
}
