//! The prototypes of functions and kernels. Arrays and structs are passed and returned through pointers, as by clang.

use spirv::{AccessQualifier, ExecutionMode, FunctionControl, LinkageType, Op};

use crate::{
    binary::{Instruction, Operands},
    error::{Error, Result, refuse},
    globals::linkage_keyword,
    lines::Place,
    module::{Module, private_symbol, public_symbol},
    types::{Kind, Space, Type},
    value::{Value, list, quoted},
};

/// The parameter through which an array or a struct is returned.
pub const RESULT: &str = "%result";

/// The modes of the entry points that are no kernels, each with LLVM's list of such functions.
pub const LIFETIME_MODES: [(ExecutionMode, &str); 2] =
    [(ExecutionMode::Initializer, "llvm.global_ctors"), (ExecutionMode::Finalizer, "llvm.global_dtors")];

/// The characters of a struct's name that a kernel's metadata keeps.
const STRUCT_NAME_LIMIT: usize = 200;

/// The lists of metadata on a kernel, each with its key.
type Metadata = Vec<(&'static str, Vec<String>)>;

pub struct Signature {
    pub id: u32,
    /// The name that calls use.
    pub symbol: String,
    linkage: Option<LinkageType>,
    control: FunctionControl,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    pub defined: bool,
}

pub struct Parameter {
    pub id: u32,
    pub ty: Type,
    /// The type of which the parameter points to a copy.
    copy: Option<Type>,
    /// The LLVM type with its attributes.
    pub passed_as: String,
}

impl Signature {
    /// The LLVM return type.
    pub fn returned(&self) -> Type {
        if self.result.is_aggregate() { Type::void() } else { self.result.clone() }
    }

    /// How [`RESULT`] is passed, if it is.
    pub fn result_passed_as(&self) -> Option<String> {
        self.result.is_aggregate().then(|| format!("ptr sret({})", self.result))
    }

    fn prototype(&self, symbol: &str) -> String {
        let result = self.result_passed_as().map(|passed_as| format!("{passed_as} {RESULT}"));
        let parameters = self.parameters.iter().map(|Parameter { id, passed_as, .. }| format!("{passed_as} %p{id}"));
        format!("{} {symbol}({}) convergent nounwind", self.returned(), list(result.into_iter().chain(parameters)))
    }
}

/// Intel's compiler leaves those of LLVM's intrinsics as imports that its translator has no instruction for.
fn is_integer_intrinsic(name: &str) -> bool {
    const FAMILIES: [&str; 8] =
        ["sadd.sat.", "uadd.sat.", "ssub.sat.", "usub.sat.", "smin.", "umin.", "smax.", "umax."];
    name.strip_prefix("llvm.").is_some_and(|rest| FAMILIES.iter().any(|family| rest.starts_with(family)))
}

impl Module<'_> {
    /// Reads the prototype of the function whose instructions these are.
    pub fn signature(&self, instructions: &[Instruction<'_>]) -> Result<Signature, Error> {
        let mut parameters = Vec::new();
        for instruction in instructions.iter().filter(|instruction| instruction.op == Op::FunctionParameter) {
            parameters.push(instruction.read(|operands| self.parameter(operands))?);
        }
        let defined = instructions.iter().any(|instruction| instruction.op == Op::Label);
        instructions[0].read(|operands| {
            let result = self.ty(operands.word()?)?;
            let id = operands.word()?;
            let control = FunctionControl::from_bits_truncate(operands.word()?);
            let decorations = self.annotations.of(id);
            if self.functions.contains_key(&id) {
                refuse!("%{id} is defined twice");
            }
            // A producer may export a kernel's code under the name of the kernel, which the entry point needs.
            let is_kernel = |name: &str| self.annotations.entry_points.values().flatten().any(|kernel| kernel == name);
            let (symbol, linkage) = match &decorations.linkage {
                Some((name, linkage)) if !defined && is_integer_intrinsic(name) => {
                    (format!("@{}", quoted(name)), Some(*linkage))
                }
                Some((name, linkage)) if !(defined && is_kernel(name)) => (public_symbol(name)?, Some(*linkage)),
                _ if defined => (private_symbol(&decorations.name, id), None),
                _ => refuse!("%{id} has no body and is not imported"),
            };
            Ok(Signature { id, symbol, linkage, control, result, parameters, defined })
        })
    }

    fn parameter(&self, operands: &mut Operands<'_>) -> Result<Parameter> {
        let ty = self.ty(operands.word()?)?;
        let id = operands.word()?;
        let decorations = self.annotations.of(id);
        ty.size()?;
        let copy = match ty.space() {
            Ok(Space::Private) if decorations.by_value => Some(self.pointee(&ty)?),
            _ => ty.is_aggregate().then(|| ty.clone()),
        };
        let passed_as = match &copy {
            Some(copy) => {
                copy.size()?;
                format!("ptr byval({copy}) align {}", decorations.alignment.map_or(copy.alignment(), u64::from))
            }
            None if ty.space().is_ok() && decorations.restrict => format!("{ty} noalias"),
            None => ty.to_string(),
        };
        Ok(Parameter { id, ty, copy, passed_as })
    }

    /// Writes a function once for each entry point that names it, and once more if it can be called.
    pub fn write_function(
        &mut self,
        signature: &Signature,
        definition: Option<Place>,
        body: &str,
        is_called: bool,
    ) -> Result {
        let symbol = &signature.symbol;
        let annotations = self.annotations;
        let kernels = annotations.entry_points.get(&signature.id).map_or(&[][..], Vec::as_slice);
        let can_be_kernel = signature.defined && signature.result.is_void();
        if !kernels.is_empty() && !can_be_kernel {
            refuse!("an entry point must have a body and return nothing");
        }
        if !signature.defined {
            self.declare(symbol, || format!("declare spir_func {}", signature.prototype(symbol)));
        } else if is_called || signature.linkage.is_some() {
            let hint = match signature.control {
                control if control.contains(FunctionControl::DONT_INLINE) => "noinline",
                control if control.contains(FunctionControl::INLINE) => "alwaysinline",
                _ => "",
            };
            self.define(symbol)?;
            let linkage = linkage_keyword(signature.linkage);
            let prototype = signature.prototype(symbol);
            let body = self.scoped_body(&annotations.of(signature.id).name, definition, body)?;
            self.write(&format!("define {linkage} spir_func {prototype} {hint} {body}"))?;
        }
        let mut modes = annotations.modes.get(&signature.id).into_iter().flatten();
        if modes.any(|(mode, _)| LIFETIME_MODES.iter().any(|(known, _)| known == mode)) {
            return Ok(());
        }
        for name in kernels {
            let symbol = public_symbol(name)?;
            self.define(&symbol)?;
            let mut metadata = self.describe_arguments(signature)?;
            metadata.extend(self.describe_modes(signature.id)?);
            let mut attachments = String::new();
            for (key, items) in metadata {
                let number = self.fresh();
                self.write(&format!("!{number} = !{{{}}}", list(items)))?;
                attachments += &format!(" !{key} !{number}");
            }
            let prototype = signature.prototype(&symbol);
            let body = self.scoped_body(name, definition, body)?;
            self.write(&format!("define dso_local spir_kernel {prototype}{attachments} {body}"))?;
        }
        Ok(())
    }

    /// Writes one of LLVM's lists of the functions that begin or end a program's life.
    pub fn list_functions(&mut self, name: &str, ids: &[u32]) -> Result {
        const ENTRY: &str = "{ i32, ptr, ptr }";
        if ids.is_empty() {
            return Ok(());
        }
        let entries =
            ids.iter().map(|id| format!("{ENTRY} {{ i32 65535, ptr {}, ptr null }}", self.functions[id].symbol));
        self.write(&format!("@{name} = appending global [{} x {ENTRY}] [{}]", ids.len(), list(entries)))
    }

    fn describe_arguments(&self, signature: &Signature) -> Result<Metadata> {
        // One for each of the keys below, with an entry for each parameter.
        let mut columns = <[Vec<String>; 6]>::default();
        for parameter in &signature.parameters {
            let decorations = self.annotations.of(parameter.id);
            let ty = parameter.copy.as_ref().unwrap_or(&parameter.ty);
            let (space, access) = match ty.kind() {
                _ if parameter.copy.is_some() => (Space::Private, "none"),
                Kind::Pointer { space: space @ (Space::Global | Space::Constant | Space::Local), .. } => {
                    (*space, "none")
                }
                Kind::Image(image) => match image.access {
                    AccessQualifier::ReadOnly => (Space::Global, "read_only"),
                    AccessQualifier::WriteOnly => (Space::Global, "write_only"),
                    AccessQualifier::ReadWrite => (Space::Global, "read_write"),
                },
                Kind::Pointer { .. } | Kind::Event => refuse!("a kernel's parameter cannot have type {ty}"),
                _ => (Space::Private, "none"),
            };
            let name = match self.pointee(ty) {
                Ok(pointee) => self.type_name(&pointee) + "*",
                Err(_) => self.type_name(ty),
            };
            let qualifiers = [
                (decorations.restrict, "restrict"),
                (decorations.constant || space == Space::Constant, "const"),
                (decorations.volatile, "volatile"),
            ];
            let qualifiers = qualifiers.iter().filter(|(set, _)| *set && ty.space().is_ok()).map(|(_, word)| *word);
            let qualifiers = qualifiers.collect::<Vec<_>>().join(" ");
            columns[0].push(Value::int(32, space as u32).to_string());
            for (column, text) in columns[1..].iter_mut().zip([access, &name, &name, &qualifiers, &decorations.name]) {
                column.push(format!("!{}", quoted(text)));
            }
        }
        let keys = [
            "kernel_arg_addr_space",
            "kernel_arg_access_qual",
            "kernel_arg_type",
            "kernel_arg_base_type",
            "kernel_arg_type_qual",
            "kernel_arg_name",
        ];
        Ok(keys.into_iter().zip(columns).collect())
    }

    /// As near to OpenCL C's as SPIR-V tells: it has no typedefs and no signs.
    fn type_name(&self, ty: &Type) -> String {
        match ty.kind() {
            Kind::Image(image) => format!("{}_t", image.name()),
            Kind::Sampler => "sampler_t".into(),
            Kind::Struct { id, .. } => {
                let name = self.annotations.of(*id).name.trim_start_matches("struct.");
                format!("struct {}", name.chars().take(STRUCT_NAME_LIMIT).collect::<String>()).trim_end().into()
            }
            _ => ty.number_name(true).unwrap_or_else(|_| "void".into()),
        }
    }

    fn describe_modes(&self, function: u32) -> Result<Metadata> {
        use ExecutionMode::*;
        let mut metadata = Vec::new();
        for &(mode, words) in self.annotations.modes.get(&function).into_iter().flatten() {
            let key = match (mode, words) {
                (LocalSize | LocalSizeId, [_, _, _]) => "reqd_work_group_size",
                (LocalSizeHint | LocalSizeHintId, [_, _, _]) => "work_group_size_hint",
                (SubgroupSize, [_]) => "intel_reqd_sub_group_size",
                (VecTypeHint, &[hint]) => {
                    // The low half counts from `char` to `long`, then from `half` to `double`. The high half is the lanes.
                    let element = match hint as u16 {
                        code @ 0..=3 => Type::int(8 << code),
                        code @ 4..=6 => Type::float(1 << code),
                        _ => continue,
                    };
                    let signed = Value::int(32, element.is_int());
                    let lanes = (hint >> u16::BITS).clamp(1, 16);
                    let sample = Value::undefined(&element.with_lanes(lanes));
                    metadata.push(("vec_type_hint", vec![sample.to_string(), signed.to_string()]));
                    continue;
                }
                (ContractionOff | SubgroupsPerWorkgroup | SubgroupsPerWorkgroupId, _) => continue,
                _ => refuse!("execution mode {mode:?} with {} operands is not supported", words.len()),
            };
            let number = |&word: &u32| {
                let bits =
                    if matches!(mode, LocalSizeId | LocalSizeHintId) { self.value(word)?.bits()? } else { word.into() };
                if bits == 0 || bits > i32::MAX as u64 {
                    refuse!("execution mode {mode:?} has a size of {bits}");
                }
                Ok(Value::int(32, bits).to_string())
            };
            metadata.push((key, words.iter().map(number).collect::<Result<_>>()?));
        }
        Ok(metadata)
    }
}
