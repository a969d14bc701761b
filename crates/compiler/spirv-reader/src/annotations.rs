//! What a module says about its ids ahead of their definitions: names, decorations and entry points.

use rustc_hash::FxHashMap;
use spirv::{
    BuiltIn, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode, FPRoundingMode, FunctionParameterAttribute,
    LinkageType, Op,
};

use crate::{
    binary::{Instruction, Operands},
    error::{Error, Result, refuse},
};

/// HostAccessINTEL in SPV_INTEL_global_variable_decorations, and two decorations for FPGAs after it.
const EARLY_HOST_ACCESS: u32 = 6147;
const EARLY_INIT_MODE: u32 = 6148;
const EARLY_IMPLEMENT_IN_CSR: u32 = 6149;

fn decoration_of(word: u32) -> Option<Decoration> {
    match word {
        EARLY_HOST_ACCESS => Some(Decoration::HostAccessINTEL),
        EARLY_INIT_MODE => Some(Decoration::InitModeINTEL),
        EARLY_IMPLEMENT_IN_CSR => Some(Decoration::ImplementInRegisterMapINTEL),
        _ => Decoration::from_u32(word),
    }
}

#[derive(Default)]
pub struct Annotations<'a> {
    decorations: FxHashMap<u32, Decorations>,
    undecorated: Decorations,
    /// The names of the entry points of each function.
    pub entry_points: FxHashMap<u32, Vec<String>>,
    pub modes: FxHashMap<u32, Vec<(ExecutionMode, &'a [u32])>>,
    /// The text of each OpString, which names a source file.
    pub strings: FxHashMap<u32, String>,
    /// Some entry point forbids fusing a multiplication with an addition.
    pub contraction_off: bool,
}

#[derive(Default)]
pub struct Decorations {
    pub name: String,
    pub alignment: Option<u32>,
    pub built_in: Option<BuiltIn>,
    pub fast_math: Option<FPFastMathMode>,
    /// The name by which the host reads and writes a variable.
    pub host_name: Option<std::rc::Rc<str>>,
    pub linkage: Option<(std::rc::Rc<str>, LinkageType)>,
    pub rounding: Option<FPRoundingMode>,
    pub specialization: Option<u32>,
    pub by_value: bool,
    pub constant: bool,
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
    pub packed: bool,
    pub restrict: bool,
    pub saturated: bool,
    pub volatile: bool,
}

impl<'a> Annotations<'a> {
    pub fn read(instructions: &[Instruction<'a>]) -> Result<Self, Error> {
        let mut annotations = Self::default();
        for instruction in instructions {
            instruction.read(|operands| annotations.note(instruction.op, operands))?;
        }
        Ok(annotations)
    }

    pub fn of(&self, id: u32) -> &Decorations {
        self.decorations.get(&id).unwrap_or(&self.undecorated)
    }

    /// The functions that are entry points with this mode, in order.
    pub fn with_mode(&self, wanted: ExecutionMode) -> Vec<u32> {
        let has_mode = |id: &u32| self.modes.get(id).is_some_and(|modes| modes.iter().any(|&(mode, _)| mode == wanted));
        let mut ids: Vec<_> = self.entry_points.keys().copied().filter(has_mode).collect();
        ids.sort_unstable();
        ids
    }

    fn note(&mut self, op: Op, operands: &mut Operands<'a>) -> Result {
        match op {
            Op::Name => {
                let id = operands.word()?;
                self.decorations.entry(id).or_default().name = operands.string()?;
            }
            Op::String => {
                if let (Ok(id), Ok(text)) = (operands.word(), operands.string()) {
                    self.strings.insert(id, text);
                }
            }
            Op::Decorate => self.decorations.entry(operands.word()?).or_default().add(operands)?,
            Op::GroupDecorate => {
                let id = operands.word()?;
                let group = self.decorations.remove(&id).unwrap_or_default();
                for &target in operands.rest() {
                    self.decorations.entry(target).or_default().include(&group);
                }
                self.decorations.insert(id, group);
            }
            Op::EntryPoint => {
                let model = operands.enumerant(ExecutionModel::from_u32)?;
                if model != ExecutionModel::Kernel {
                    refuse!("the execution model is {model:?}, not Kernel");
                }
                let function = operands.word()?;
                self.entry_points.entry(function).or_default().push(operands.string()?);
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let function = operands.word()?;
                let mode = operands.enumerant(ExecutionMode::from_u32)?;
                self.contraction_off |= mode == ExecutionMode::ContractionOff;
                self.modes.entry(function).or_default().push((mode, operands.rest()));
            }
            // `Volatile` decorates an object, and so holds for every pointer that is derived from it.
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain
            | Op::Bitcast
            | Op::CopyObject
            | Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::GenericCastToPtrExplicit
            | Op::Select
            | Op::Phi => {
                let _type = operands.word()?;
                let id = operands.word()?;
                if operands.rest().iter().any(|&source| self.of(source).volatile) {
                    self.decorations.entry(id).or_default().volatile = true;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Decorations {
    /// Decorations that are not listed only allow optimisations, or are for other tools.
    fn add(&mut self, operands: &mut Operands<'_>) -> Result {
        match operands.enumerant(decoration_of)? {
            Decoration::Alignment => match operands.word()? {
                0 => {}
                bytes if bytes.is_power_of_two() => self.alignment = Some(bytes),
                bytes => refuse!("an alignment of {bytes} is not a power of two"),
            },
            Decoration::BuiltIn => self.built_in = Some(operands.enumerant(BuiltIn::from_u32)?),
            Decoration::FPFastMathMode => self.fast_math = Some(FPFastMathMode::from_bits_truncate(operands.word()?)),
            Decoration::HostAccessINTEL => {
                // SYCL's runtime writes a pointer to a variable whatever its program may do with the pointee.
                let _access = operands.word()?;
                self.host_name = Some(operands.string()?.into());
            }
            Decoration::LinkageAttributes => {
                let name = operands.string()?;
                let linkage = operands.enumerant(LinkageType::from_u32)?;
                self.linkage = Some((name.into(), linkage));
            }
            Decoration::FPRoundingMode => self.rounding = Some(operands.enumerant(FPRoundingMode::from_u32)?),
            Decoration::SpecId => self.specialization = Some(operands.word()?),
            Decoration::FuncParamAttr => match operands.enumerant(FunctionParameterAttribute::from_u32)? {
                FunctionParameterAttribute::ByVal => self.by_value = true,
                FunctionParameterAttribute::NoAlias => self.restrict = true,
                FunctionParameterAttribute::NoWrite => self.constant = true,
                _ => {}
            },
            Decoration::Constant => self.constant = true,
            Decoration::NoSignedWrap => self.no_signed_wrap = true,
            Decoration::NoUnsignedWrap => self.no_unsigned_wrap = true,
            Decoration::CPacked => self.packed = true,
            Decoration::Restrict => self.restrict = true,
            Decoration::SaturatedConversion => self.saturated = true,
            Decoration::Volatile => self.volatile = true,
            _ => {}
        }
        Ok(())
    }

    fn include(&mut self, group: &Self) {
        self.alignment = group.alignment.or(self.alignment);
        self.built_in = group.built_in.or(self.built_in);
        self.fast_math = group.fast_math.or(self.fast_math);
        self.host_name = group.host_name.clone().or(self.host_name.take());
        self.linkage = group.linkage.clone().or(self.linkage.take());
        self.rounding = group.rounding.or(self.rounding);
        self.specialization = group.specialization.or(self.specialization);
        self.by_value |= group.by_value;
        self.constant |= group.constant;
        self.no_signed_wrap |= group.no_signed_wrap;
        self.no_unsigned_wrap |= group.no_unsigned_wrap;
        self.packed |= group.packed;
        self.restrict |= group.restrict;
        self.saturated |= group.saturated;
        self.volatile |= group.volatile;
    }
}
