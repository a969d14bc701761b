//! The instructions outside functions: types, constants and program-scope variables.

use spirv::{AccessQualifier, Dim, LinkageType, Op, SamplerAddressingMode, SamplerFilterMode, StorageClass};

use crate::{
    binary::Operands,
    error::{Result, refuse},
    module::{InstructionSet, Module, private_symbol, public_symbol},
    types::{Image, Kind, Space, Type},
    value::{Known, Value, list, quoted},
};

/// How the names of the instruction sets for debug information begin.
const DEBUG_SETS: [&str; 4] = ["NonSemantic.", "OpenCL.DebugInfo.", "DebugInfo", "SPIRV.debug"];

/// OpenCL C's `CLK_FILTER_NEAREST`. `CLK_FILTER_LINEAR` is the next bit.
const CLK_FILTER_NEAREST: u32 = 0x10;

impl Module<'_> {
    pub fn global(&mut self, op: Op, operands: &mut Operands<'_>) -> Result {
        use Op::*;
        match op {
            Nop | Capability | Extension | MemoryModel | EntryPoint | ExecutionMode | ExecutionModeId | String
            | Source | SourceContinued | SourceExtension | Name | MemberName | ModuleProcessed | Line | NoLine
            | Decorate | DecorateId | DecorateString | MemberDecorate | MemberDecorateString | DecorationGroup
            | GroupDecorate | GroupMemberDecorate => {}
            // Their scopes hold for one work-item and one call, and neither survives here.
            AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL => {}
            ExtInstImport => {
                let id = operands.word()?;
                let name = operands.string()?;
                let set = match name.as_str() {
                    "OpenCL.std" => InstructionSet::OpenclStd,
                    _ if DEBUG_SETS.iter().any(|prefix| name.starts_with(prefix)) => InstructionSet::DebugInformation,
                    _ => refuse!("instruction set {name} is not supported"),
                };
                self.instruction_sets.insert(id, set);
            }
            ExtInst => {
                if !self.is_debug_information(operands) {
                    refuse!("it is outside a function");
                }
            }
            TypeVoid | TypeBool | TypeInt | TypeFloat | TypeVector | TypeArray | TypeStruct | TypeOpaque
            | TypePointer | TypeForwardPointer | TypeFunction | TypeImage | TypeSampler | TypeSampledImage
            | TypeEvent => {
                let id = operands.word()?;
                let ty = self.read_type(op, id, operands)?;
                if self.types.insert(id, ty).is_some() && op != TypePointer {
                    refuse!("%{id} is defined twice");
                }
            }
            ConstantTrue
            | ConstantFalse
            | Constant
            | ConstantComposite
            | ConstantSampler
            | ConstantNull
            | Undef
            | SpecConstantTrue
            | SpecConstantFalse
            | SpecConstant
            | SpecConstantComposite
            | SpecConstantOp
            | Variable => {
                let ty = self.ty(operands.word()?)?;
                let id = operands.word()?;
                ty.size()?;
                let value = if op == Variable {
                    self.variable(&ty, id, operands)?
                } else {
                    self.constant(op, &ty, id, operands)?
                };
                if self.values.insert(id, value).is_some() {
                    refuse!("%{id} is defined twice");
                }
            }
            _ => refuse!("it is not supported outside a function"),
        }
        Ok(())
    }

    fn read_type(&mut self, op: Op, id: u32, operands: &mut Operands<'_>) -> Result<Type> {
        Ok(Type::new(match op {
            Op::TypeVoid => Kind::Void,
            Op::TypeBool => Kind::Int(1),
            Op::TypeInt => match operands.word()? {
                bits @ (8 | 16 | 32 | 64) => Kind::Int(bits),
                bits => refuse!("integers of {bits} bits are not supported"),
            },
            Op::TypeFloat => match (operands.word()?, operands.optional()) {
                (bits @ (16 | 32 | 64), None) => Kind::Float(bits),
                _ => refuse!("the only floating-point formats are IEEE's of 16, 32 and 64 bits"),
            },
            Op::TypeVector => {
                let element = self.ty(operands.word()?)?;
                let lanes = operands.word()?;
                let is_scalar = element.bits() > 0 && element.lanes() == 1;
                if !is_scalar || !matches!(lanes, 2 | 3 | 4 | 8 | 16) {
                    refuse!("there is no vector of {lanes} times {element}");
                }
                Kind::Vector(element, lanes)
            }
            Op::TypeArray => {
                let element = self.ty(operands.word()?)?;
                let length = self.value(operands.word()?)?.bits()?;
                return Type::array(element, length);
            }
            Op::TypeStruct => {
                let members = operands.rest().iter().map(|&member| self.ty(member)).collect::<Result<Vec<_>>>()?;
                let packed = self.annotations.of(id).packed;
                let (open, close) = if packed { ("<{", "}>") } else { ("{", "}") };
                self.write(&format!("%struct.{id} = type {open} {} {close}", list(&members)))?;
                return Type::structure(id, members, packed);
            }
            Op::TypePointer | Op::TypeForwardPointer => Kind::Pointer {
                space: Space::of(operands.enumerant(StorageClass::from_u32)?)?,
                pointee: if op == Op::TypePointer { operands.word()? } else { 0 },
            },
            Op::TypeImage => Kind::Image(image(operands)?),
            Op::TypeSampler => Kind::Sampler,
            Op::TypeEvent => Kind::Event,
            _ => Kind::Abstract,
        }))
    }

    fn constant(&mut self, op: Op, ty: &Type, id: u32, operands: &mut Operands<'_>) -> Result<Value> {
        let bits = match op {
            Op::ConstantTrue | Op::SpecConstantTrue if *ty == Type::int(1) => 1,
            Op::ConstantFalse | Op::SpecConstantFalse if *ty == Type::int(1) => 0,
            Op::Constant | Op::SpecConstant if ty.bits() > 0 && ty.lanes() == 1 => operands.literal(ty.bits())?,
            Op::ConstantNull => return Ok(Value::zero(ty)),
            Op::Undef => return Ok(Value::undefined(ty)),
            Op::SpecConstantOp => return self.fold(ty, operands),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let parts = self.constants(operands.rest())?;
                return self.composite(ty, parts);
            }
            Op::ConstantSampler if matches!(ty.kind(), Kind::Sampler) => {
                let addressing = operands.enumerant(SamplerAddressingMode::from_u32)? as u32;
                let normalized = u32::from(operands.word()? != 0);
                let filter = operands.enumerant(SamplerFilterMode::from_u32)? as u32;
                // A sampler is a pointer that holds the CLK_* bits.
                let bits = normalized | addressing << 1 | CLK_FILTER_NEAREST << filter;
                return Ok(Value::new(ty, format!("inttoptr (i64 {bits} to {ty})"), Known::Address));
            }
            _ => refuse!("it cannot have type {ty}"),
        };
        let specialization_id = self.annotations.of(id).specialization;
        let bits = match self.specializations.iter().rfind(|(id, _)| Some(*id) == specialization_id) {
            Some(&(_, given)) if ty.bits() == 1 => u64::from(given != 0),
            Some(&(_, given)) => given,
            None => bits,
        };
        Ok(Value::splat(ty, bits))
    }

    pub fn constants(&self, ids: &[u32]) -> Result<Vec<Value>> {
        let constant = |&id: &u32| match self.value(id)? {
            value if value.is_constant() => Ok(value),
            _ => refuse!("%{id} is not a constant"),
        };
        ids.iter().map(constant).collect()
    }

    /// A constant of these constituents.
    pub fn composite(&mut self, ty: &Type, parts: Vec<Value>) -> Result<Value> {
        if parts.len() as u64 != ty.constituent_count() || !(ty.is_aggregate() || ty.lanes() > 1) {
            refuse!("{} constituents do not make a {ty}", parts.len());
        }
        let mut checked = Vec::new();
        for (index, part) in (0..).zip(parts) {
            self.count_text(part.to_string().len())?;
            checked.push(part.expect(ty.constituent(index)?)?);
        }
        Ok(Value::composite(ty, checked))
    }

    fn variable(&mut self, pointer: &Type, id: u32, operands: &mut Operands<'_>) -> Result<Value> {
        let decorations = self.annotations.of(id);
        let ty = self.pointee(pointer)?;
        let space = pointer.space()?;
        ty.size()?;
        if let Some(built_in) = decorations.built_in {
            return Ok(Value::new(pointer, "", Known::BuiltIn(built_in)));
        }
        let class = operands.enumerant(StorageClass::from_u32)?;
        if matches!(space, Space::Private | Space::Generic) {
            refuse!("a variable outside a function cannot have storage class {class:?}");
        }
        let initializer = match (space, operands.rest()) {
            (Space::Local, []) => Value::undefined(&ty),
            (_, []) => Value::zero(&ty),
            (_, ids) => self.constants(&ids[..1])?.remove(0).expect(&ty)?,
        };
        let (symbol, linkage) = match &decorations.linkage {
            Some((name, linkage)) if space != Space::Local => (public_symbol(name)?, Some(*linkage)),
            _ => (private_symbol(&decorations.name, id), None),
        };
        let kind = if space == Space::Constant { "constant" } else { "global" };
        let qualifiers = format!("addrspace({}) {kind}", space as u32);
        let alignment = decorations.alignment.map_or(ty.alignment(), u64::from);
        if linkage == Some(LinkageType::Import) {
            self.declare(&symbol, || format!("{symbol} = external {qualifiers} {ty}, align {alignment}"));
        } else {
            self.define(&symbol)?;
            let mut attachment = String::new();
            if let Some(name) = &decorations.host_name {
                let number = self.fresh();
                self.write(&format!("!{number} = !{{!{}}}", quoted(name)))?;
                attachment = format!(", !weft.host_name !{number}");
            }
            let linkage = linkage_keyword(linkage);
            self.write(&format!("{symbol} = {linkage} {qualifiers} {initializer}, align {alignment}{attachment}"))?;
        }
        Ok(Value::new(pointer, symbol, Known::Address))
    }
}

/// For a definition.
pub fn linkage_keyword(linkage: Option<LinkageType>) -> &'static str {
    match linkage {
        None => "internal",
        Some(LinkageType::LinkOnceODR) => "weak_odr",
        Some(_) => "dso_local",
    }
}

fn image(operands: &mut Operands<'_>) -> Result<Image> {
    let _sampled_type = operands.word()?;
    let dim = operands.enumerant(Dim::from_u32)?;
    let is_depth = operands.word()? == 1;
    let arrayed = operands.word()? != 0;
    let multisampled = operands.word()? != 0;
    let _sampled = operands.word()?;
    let _format = operands.word()?;
    let access =
        if operands.is_empty() { AccessQualifier::ReadOnly } else { operands.enumerant(AccessQualifier::from_u32)? };
    if multisampled {
        refuse!("multisampled images are not supported");
    }
    if is_depth && dim != Dim::Dim2D {
        refuse!("OpenCL has no depth image of {dim:?}");
    }
    match (dim, arrayed) {
        (Dim::Dim1D | Dim::Dim2D, _) | (Dim::Dim3D | Dim::DimBuffer, false) => {
            Ok(Image { dim, arrayed, is_depth, access })
        }
        _ => refuse!("OpenCL has no {} of {dim:?}", if arrayed { "image array" } else { "image" }),
    }
}
