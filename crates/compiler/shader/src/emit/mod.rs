//! Writes a lowered and structured module as SPIR-V: here the module's preamble, and the variables that all functions
//! share.
//!
//! ```text
//! if c { run b }    =>    OpSelectionMerge %end; OpBranchConditional %c %then %else; %then = OpLabel; ...
//! ```

mod access;
mod barriers;
mod body;
mod coherence;
mod operation;
mod writer;

use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass,
};
use rustc_hash::FxHashMap;
use weft_abi::vulkan::{ENTRY_POINT, Reconvergence, constant};
use weft_ir::{Op as WeftOp, Type};

use self::coherence::Coherence;
use self::writer::{Id, Writer, text};
use crate::{Request, Translation};

/// What a variable of the module holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    BuiltIn(BuiltIn),
    PushConstants,
    Stack,
    /// Local memory, seen as elements of this type.
    Shared(Type),
    /// The buffer at a binding, likewise.
    Buffer {
        binding: u32,
        element: Type,
        coherent: bool,
    },
}

struct Emitter<'a> {
    lowered: &'a Translation<'a>,
    request: &'a Request<'a>,
    coherence: Coherence,
    /// A driver that unrolls a loop may nest each round in the one before.
    keeps_loops_rolled: bool,
    writer: Writer,
    /// The extended instructions of GLSL.
    glsl: Id,
    /// By the index of each function.
    functions: Vec<Id>,
    /// By their ids in [`constant`].
    specialized: Vec<Id>,
    variables: FxHashMap<Variable, Id>,
}

pub fn emit(lowered: &Translation) -> Vec<u32> {
    let request = &lowered.request;
    let mut writer = Writer::new(request.features);
    writer.require(Capability::Shader);
    if request.features.int64 {
        writer.require(Capability::Int64);
    }
    if request.features.storage_buffers.is_none() {
        writer.require(Capability::PhysicalStorageBufferAddresses);
    }
    let glsl = writer.id();
    let word = writer.ty(Type::I32);
    let functions = lowered.module.functions.keys().map(|_| writer.id()).collect();
    let specialize = |number: u32| {
        let default = if number == constant::LOCAL_ARGUMENTS_SIZE { 16 } else { 1 };
        let id = writer.declare(Op::SpecConstant, word, &[default]);
        writer.decorate(id, Decoration::SpecId, &[number]);
        id
    };
    let specialized = (0..constant::COUNT as u32).map(specialize).collect();
    let coherence = Coherence::of(&lowered.module, request);
    let keeps_loops_rolled = crate::nesting::is_limited(lowered);
    let mut emitter = Emitter {
        lowered,
        request,
        coherence,
        keeps_loops_rolled,
        writer,
        glsl,
        functions,
        specialized,
        variables: FxHashMap::default(),
    };
    emitter.declare_group_size();
    for id in lowered.module.functions.keys() {
        body::emit(&mut emitter, id);
    }
    emitter.write_preamble();
    emitter.writer.finish()
}

impl Emitter<'_> {
    /// Arithmetic on specialization constants.
    fn specialized_operation(&mut self, op: Op, a: Id, b: Id) -> Id {
        let word = self.writer.ty(Type::I32);
        self.writer.declare(Op::SpecConstantOp, word, &[op as u32, a, b])
    }

    fn declare_group_size(&mut self) {
        let mut size = [0, 1, 2].map(|axis| self.specialized[(constant::GROUP_SIZE + axis) as usize]);
        if self.lowered.facts.flat_group {
            let area = self.specialized_operation(Op::IMul, size[0], size[1]);
            let one = self.writer.word(1);
            size = [self.specialized_operation(Op::IMul, area, size[2]), one, one];
        }
        let ty = self.writer.ty(Type::I32.with_lanes(3));
        let id = self.writer.declare(Op::SpecConstantComposite, ty, &size);
        self.writer.decorate(id, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
    }

    /// The number of elements of `size` bytes that cover all local memory.
    fn shared_length(&mut self, size: u32) -> Id {
        let fixed = self.lowered.shader.local_size as u32;
        if !self.lowered.facts.has_local_arguments {
            return self.writer.word(fixed.div_ceil(size).max(1));
        }
        let fixed = self.writer.word(fixed);
        let size = self.writer.word(size);
        let bytes =
            self.specialized_operation(Op::IAdd, self.specialized[constant::LOCAL_ARGUMENTS_SIZE as usize], fixed);
        self.specialized_operation(Op::UDiv, bytes, size)
    }

    fn array_of_words(&mut self, bytes: u64) -> Id {
        let operands = [self.writer.ty(Type::I32), self.writer.word(bytes.div_ceil(4).max(1) as u32)];
        self.writer.shared_type(Op::TypeArray, &operands)
    }

    fn variable(&mut self, variable: Variable) -> Id {
        if let Some(&known) = self.variables.get(&variable) {
            return known;
        }
        let shader = &self.lowered.shader;
        let (class, ty) = match variable {
            Variable::BuiltIn(BuiltIn::LocalInvocationId | BuiltIn::WorkgroupId) => {
                (StorageClass::Input, self.writer.ty(Type::I32.with_lanes(3)))
            }
            Variable::BuiltIn(_) => (StorageClass::Input, self.writer.ty(Type::I32)),
            Variable::PushConstants => {
                let size = if shader.indirect { 8 } else { shader.parameters_size() };
                let word = self.writer.ty(Type::I32);
                let members: Vec<_> = (0..size).step_by(4).map(|offset| (word, offset)).collect();
                (StorageClass::PushConstant, self.writer.block(&members))
            }
            Variable::Stack => (StorageClass::Private, self.array_of_words(self.lowered.facts.stack_size)),
            Variable::Shared(element) => (StorageClass::Workgroup, self.shared_view(element)),
            Variable::Buffer { element, coherent, .. } => {
                (self.writer.buffer_class(), self.writer.buffer_of(element, coherent))
            }
        };
        let pointer = self.writer.pointer(class, ty);
        let id = self.writer.declare(Op::Variable, pointer, &[class as u32]);
        match variable {
            Variable::BuiltIn(which) => self.writer.decorate(id, Decoration::BuiltIn, &[which as u32]),
            Variable::Shared(_) if self.request.features.explicit_shared_layout => {
                self.writer.decorate(id, Decoration::Aliased, &[])
            }
            Variable::Buffer { binding, .. } => {
                self.writer.decorate(id, Decoration::DescriptorSet, &[0]);
                self.writer.decorate(id, Decoration::Binding, &[binding]);
                self.writer.decorate(id, Decoration::Aliased, &[]);
            }
            _ => {}
        }
        self.variables.insert(variable, id);
        id
    }

    fn shared_view(&mut self, element: Type) -> Id {
        const EXTENSION: &str = "SPV_KHR_workgroup_memory_explicit_layout";
        let length = self.shared_length(element.size());
        if !self.request.features.explicit_shared_layout {
            let operands = [self.writer.ty(element), length];
            return self.writer.shared_type(Op::TypeArray, &operands);
        }
        self.writer.extend(EXTENSION, Capability::WorkgroupMemoryExplicitLayoutKHR);
        match element.size() {
            1 => self.writer.require(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR),
            2 => self.writer.require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR),
            _ => {}
        }
        self.writer.block_of(element, length)
    }

    fn write_preamble(&mut self) {
        let writer = &mut self.writer;
        let entry = self.functions[self.lowered.kernel.as_u32() as usize];
        writer.preamble.put(Op::ExtInstImport, &[vec![self.glsl], text(b"GLSL.std.450")].concat());
        let model = if self.coherence.has_model { MemoryModel::Vulkan } else { MemoryModel::GLSL450 };
        if self.coherence.has_model {
            writer.require(Capability::VulkanMemoryModel);
            writer.require(Capability::VulkanMemoryModelDeviceScope);
        }
        let features = self.request.features;
        let addressing = match features.storage_buffers {
            Some(_) => AddressingModel::Logical,
            None => AddressingModel::PhysicalStorageBuffer64,
        };
        writer.preamble.put(Op::MemoryModel, &[addressing as u32, model as u32]);
        let is_listed = |variable: &Variable| features.spirv_minor >= 4 || matches!(variable, Variable::BuiltIn(_));
        let listed = self.variables.iter().filter(|(variable, _)| is_listed(variable));
        let mut interface: Vec<_> = listed.map(|(_, &id)| id).collect();
        interface.sort_unstable();
        let start = vec![ExecutionModel::GLCompute as u32, entry];
        writer.preamble.put(Op::EntryPoint, &[start, text(ENTRY_POINT.to_bytes()), interface].concat());
        // The built-in constant overrides this.
        writer.preamble.put(Op::ExecutionMode, &[entry, ExecutionMode::LocalSize as u32, 1, 1, 1]);

        // By width: 16, 32 and 64 bits.
        let used = [writer.has(Capability::Float16), true, writer.has(Capability::Float64)];
        for (offered, capability, mode) in [
            (
                features.preserves_specials,
                Capability::SignedZeroInfNanPreserve,
                ExecutionMode::SignedZeroInfNanPreserve,
            ),
            (features.preserves_denormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            (features.rounds_to_even, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
        ] {
            for at in (0..3).filter(|&at| used[at] && offered[at]) {
                writer.require(capability);
                writer.preamble.put(Op::ExecutionMode, &[entry, mode as u32, 16 << at]);
            }
        }
        self.ask_for_reconvergence(entry);
    }

    /// A GPU that schedules its threads one by one need not bring a sub-group together again after a branch or a loop.
    fn ask_for_reconvergence(&mut self, entry: Id) {
        let mut insts = self.lowered.module.functions[self.lowered.kernel].insts.values();
        let (extension, mode) = match self.request.features.reconvergence {
            _ if !insts.any(|inst| matches!(inst.op, WeftOp::SubGroup(_))) => return,
            Reconvergence::OfGroups => return,
            Reconvergence::OfSubGroups => {
                ("SPV_KHR_subgroup_uniform_control_flow", ExecutionMode::SubgroupUniformControlFlowKHR)
            }
            Reconvergence::Maximal => ("SPV_KHR_maximal_reconvergence", ExecutionMode::MaximallyReconvergesKHR),
        };
        self.writer.use_extension(extension);
        self.writer.preamble.put(Op::ExecutionMode, &[entry, mode as u32]);
    }
}
