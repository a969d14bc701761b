//! The instructions outside functions: types, constants and program-scope variables.

use spirv::{AccessQualifier, Dim, LinkageType, Op, SamplerAddressingMode, SamplerFilterMode, StorageClass};

use crate::{
    binary::Operands,
    error::{Step, refuse},
    module::{Module, private_symbol, public_symbol},
    types::{Image, Kind, Space, Type},
    value::{Known, Value, list},
};

impl Module<'_> {
    pub fn global(&mut self, op: Op, operands: &mut Operands<'_>) -> Step {
        use Op::*;
        match op {
            Nop | Capability | Extension | MemoryModel | EntryPoint | ExecutionMode | ExecutionModeId | String
            | Source | SourceContinued | SourceExtension | Name | MemberName | ModuleProcessed | Line | NoLine
            | Decorate | DecorateId | DecorateString | MemberDecorate | MemberDecorateString | DecorationGroup
            | GroupDecorate | GroupMemberDecorate => {}
            ExtInstImport => {
                let (id, name) = (operands.word()?, operands.string()?);
                let is_debug = ["NonSemantic.", "OpenCL.DebugInfo.", "DebugInfo", "SPIRV.debug"];
                if name != "OpenCL.std" && !is_debug.iter().any(|prefix| name.starts_with(prefix)) {
                    refuse!("instruction set {name} is not supported");
                }
                self.instruction_sets.insert(id, name == "OpenCL.std");
            }
            ExtInst => {
                if operands.rest().get(2).and_then(|set| self.instruction_sets.get(set)) != Some(&false) {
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
                let (ty, id) = (self.ty(operands.word()?)?, operands.word()?);
                ty.sized()?;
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

    fn read_type(&mut self, op: Op, id: u32, operands: &mut Operands<'_>) -> Step<Type> {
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
            Op::TypeVector => match (self.ty(operands.word()?)?, operands.word()?) {
                (element, lanes @ (2 | 3 | 4 | 8 | 16)) if element.bits() > 0 && element.lanes() == 1 => {
                    Kind::Vector(element, lanes)
                }
                (element, lanes) => refuse!("there is no vector of {lanes} times {element}"),
            },
            Op::TypeArray => return Type::array(self.ty(operands.word()?)?, self.value(operands.word()?)?.bits()?),
            Op::TypeStruct => {
                let members = operands.rest().iter().map(|&member| self.ty(member)).collect::<Step<Vec<_>>>()?;
                let packed = self.annotations.of(id).packed;
                let (open, close) = if packed { ("<{", "}>") } else { ("{", "}") };
                self.write(&format!("%struct.{id} = type {open} {} {close}", list(&members)))?;
                return Type::structure(id, members, packed);
            }
            Op::TypePointer | Op::TypeForwardPointer => Kind::Pointer {
                space: Space::of(operands.member(StorageClass::from_u32)?)?,
                pointee: if op == Op::TypePointer { operands.word()? } else { 0 },
            },
            Op::TypeImage => Kind::Image(image(operands)?),
            Op::TypeSampler => Kind::Sampler,
            Op::TypeEvent => Kind::Event,
            _ => Kind::Abstract,
        }))
    }

    fn constant(&mut self, op: Op, ty: &Type, id: u32, operands: &mut Operands<'_>) -> Step<Value> {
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
                let addressing = operands.member(SamplerAddressingMode::from_u32)? as u32;
                let normalized = u32::from(operands.word()? != 0);
                let filter = operands.member(SamplerFilterMode::from_u32)? as u32;
                // A sampler is a pointer that holds the CLK_* bits.
                let bits = normalized | addressing << 1 | 0x10 << filter;
                return Ok(Value::new(ty, format!("inttoptr (i64 {bits} to {ty})"), Known::Address));
            }
            _ => refuse!("it cannot have type {ty}"),
        };
        let wanted = self.annotations.of(id).specialization;
        let set = self.specializations.iter().rfind(|(id, _)| Some(*id) == wanted);
        let bits = set.map_or(bits, |&(_, bits)| if ty.bits() == 1 { u64::from(bits != 0) } else { bits });
        Ok(Value::splat(ty, bits))
    }

    pub fn constants(&self, ids: &[u32]) -> Step<Vec<Value>> {
        let constant = |&id: &u32| match self.value(id)? {
            value if value.is_constant() => Ok(value),
            _ => refuse!("%{id} is not a constant"),
        };
        ids.iter().map(constant).collect()
    }

    /// A constant of these constituents.
    pub fn composite(&mut self, ty: &Type, parts: Vec<Value>) -> Step<Value> {
        if parts.len() as u64 != ty.parts() || !(ty.is_aggregate() || ty.lanes() > 1) {
            refuse!("{} constituents do not make a {ty}", parts.len());
        }
        let mut checked = Vec::new();
        for (index, part) in (0..).zip(parts) {
            self.spend(part.to_string().len())?;
            checked.push(part.expect(ty.part(index)?)?);
        }
        Ok(Value::composite(ty, checked))
    }

    fn variable(&mut self, pointer: &Type, id: u32, operands: &mut Operands<'_>) -> Step<Value> {
        let decorations = self.annotations.of(id);
        let (ty, space) = (self.pointee(pointer)?, pointer.space()?);
        ty.sized()?;
        if let Some(built_in) = decorations.built_in {
            return Ok(Value::new(pointer, "", Known::BuiltIn(built_in)));
        }
        let class = operands.member(StorageClass::from_u32)?;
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
        let head = format!("addrspace({}) {kind}", space as u32);
        let alignment = decorations.alignment.map_or(ty.alignment(), u64::from);
        if linkage == Some(LinkageType::Import) {
            self.declare(&symbol, || format!("{symbol} = external {head} {ty}, align {alignment}"));
        } else {
            self.define(&symbol)?;
            self.write(&format!("{symbol} = {} {head} {initializer}, align {alignment}", linkage_word(linkage)))?;
        }
        Ok(Value::new(pointer, symbol, Known::Address))
    }
}

/// For a definition.
pub fn linkage_word(linkage: Option<LinkageType>) -> &'static str {
    match linkage {
        None => "internal",
        Some(LinkageType::LinkOnceODR) => "weak_odr",
        Some(_) => "dso_local",
    }
}

fn image(operands: &mut Operands<'_>) -> Step<Image> {
    let (_sampled_type, dim) = (operands.word()?, operands.member(Dim::from_u32)?);
    let (depth, arrayed, multisampled) = (operands.word()? == 1, operands.word()? != 0, operands.word()? != 0);
    let (_sampled, _format) = (operands.word()?, operands.word()?);
    let access =
        if operands.is_empty() { AccessQualifier::ReadOnly } else { operands.member(AccessQualifier::from_u32)? };
    if depth || multisampled {
        refuse!("depth images and multisampled images are not supported");
    }
    match (dim, arrayed) {
        (Dim::Dim1D | Dim::Dim2D, _) | (Dim::Dim3D | Dim::DimBuffer, false) => Ok(Image { dim, arrayed, access }),
        _ => refuse!("OpenCL has no {} of {dim:?}", if arrayed { "image array" } else { "image" }),
    }
}
