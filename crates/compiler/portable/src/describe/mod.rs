//! Derives a program's description from its portable IR.
//!
//! The metadata and attributes that are read here are part of the program binary format.

mod arguments;
mod summary;

use weft_llvm::{Module, TypeKind, Value, space};
use weft_program::{
    CONSTRUCTOR, CodeOptions, DESTRUCTOR, Description, Globals, INITIALIZER, Kernel, NvidiaOptions, Options, Variable,
};

use self::summary::Summaries;
pub use self::summary::references;

const DEBUG: &str = "weft-debug";
const OPT_DISABLE: &str = "weft-opt-disable";
const RELAXED_MATH: &str = "weft-relaxed-math";
const MAD_ENABLE: &str = "weft-mad-enable";
const FLUSH_DENORMALS: &str = "weft-flush-denormals";
const CORRECTLY_ROUNDED: &str = "weft-correctly-rounded";
const MAX_REGISTERS: &str = "weft-max-registers";
const ASSEMBLER_LEVEL: &str = "weft-assembler-level";
const VERBOSE: &str = "weft-verbose";
const UNIFORM_GROUPS: &str = "uniform-work-group-size";
const HOST_NAME: &str = "weft.host_name";

/// Kernels for Adreno ask for sub-groups of this size for speed alone. No device has them, which only their use would show.
const FULL_WAVE: u32 = 128;

pub fn kernels<'c>(module: &Module<'c>) -> impl Iterator<Item = Value<'c>> + use<'c> {
    module.functions().filter(|function| function.is_kernel() && !function.is_declaration())
}

/// Keeps with each kernel the options that matter after the front end.
pub fn record_options(module: &Module<'_>, options: &Options) {
    let switches = [
        (DEBUG, options.code.debug),
        (OPT_DISABLE, options.code.opt_disable),
        (RELAXED_MATH, options.code.relaxed_math),
        (MAD_ENABLE, options.code.mad_enable),
        (FLUSH_DENORMALS, options.code.flush_denormals),
        (CORRECTLY_ROUNDED, options.code.correctly_rounded),
        (UNIFORM_GROUPS, options.uniform_groups),
        (VERBOSE, options.code.nvidia.verbose),
    ];
    let numbers = [(MAX_REGISTERS, options.code.nvidia.max_registers), (ASSEMBLER_LEVEL, options.code.nvidia.level)];
    for kernel in kernels(module) {
        switches.iter().filter(|(_, on)| *on).for_each(|(key, _)| kernel.set_text_attribute(key, "true"));
        for (key, number) in numbers.into_iter().filter_map(|(key, number)| Some((key, number?))) {
            kernel.set_text_attribute(key, &number.to_string());
        }
    }
}

/// Marks a compiled object whose launches need uniform groups. It may have no kernel to say so.
pub fn demand_uniform_groups(module: &Module<'_>) {
    let defined = module.functions().filter(|function| !function.is_declaration());
    defined.for_each(|function| function.set_text_attribute(UNIFORM_GROUPS, "true"));
}

/// After a link: what one input demands of groups, all the kernels do.
pub fn spread_uniform_groups(module: &Module<'_>) {
    if module.functions().any(|function| function.text_attribute(UNIFORM_GROUPS).as_deref() == Some("true")) {
        kernels(module).for_each(|kernel| kernel.set_text_attribute(UNIFORM_GROUPS, "true"));
    }
}

pub fn program(module: &Module<'_>) -> Description {
    let mut summaries = Summaries::new(module);
    let mut kernels: Vec<_> = kernels(module).map(|function| describe(module, function, &mut summaries)).collect();
    // Objects live while any kernel runs, whether or not it names them.
    let has_lifetimes = kernels.iter().any(|kernel| [CONSTRUCTOR, DESTRUCTOR].contains(&kernel.name.as_str()));
    kernels.iter_mut().for_each(|kernel| kernel.uses.globals |= has_lifetimes);
    let mut take = |name| kernels.extract_if(.., |kernel| kernel.name == name).next();
    let constructor = take(CONSTRUCTOR);
    let destructor = take(DESTRUCTOR);
    let has_constructors = constructor.is_some();
    let mut initializer = Kernel { name: INITIALIZER.into(), ..constructor.unwrap_or_default() };
    initializer.uses.globals = true;
    let (layout, size) = globals_layout(module);
    let variables = named_variables(module, &layout);
    let globals = Box::new(Globals { size, initializer, has_constructors, destructor, variables });
    Description { kernels, globals: (has_lifetimes || !layout.is_empty()).then_some(globals) }
}

/// The names that SPIR-V gives for the host's use, and then the symbols.
fn named_variables<'c>(module: &Module<'c>, layout: &[(Value<'c>, u64)]) -> Vec<Variable> {
    let named = |&(variable, offset): &(Value<'c>, u64), name| {
        let size = module.size_of(variable.value_type());
        Variable { name, offset, size, is_constant: variable.is_read_only() }
    };
    let host_name = |variable: Value| Some(variable.metadata(HOST_NAME)?.first()?.metadata_text());
    let for_host = layout.iter().filter_map(|placed| Some(named(placed, host_name(placed.0)?)));
    for_host.chain(layout.iter().map(|placed| named(placed, placed.0.name()))).collect()
}

/// Describes one kernel. Its `uses` and sizes count only the functions whose bodies have been read.
pub fn kernel<'c>(module: &Module<'c>, function: Value<'c>) -> Kernel {
    describe(module, function, &mut Summaries::new(module))
}

/// The variables in local memory that a kernel reaches.
pub fn local_variables<'c>(module: &Module<'c>, kernel: Value<'c>) -> Vec<Value<'c>> {
    Summaries::new(module).of(kernel).locals.clone()
}

/// The offset of each program-scope variable in their block, and the block's size.
pub fn globals_layout<'c>(module: &Module<'c>) -> (Vec<(Value<'c>, u64)>, u64) {
    lay_out(module, module.variables().filter(|variable| variable.type_of().space() == Some(space::GLOBAL)))
}

fn lay_out<'c>(module: &Module<'c>, variables: impl Iterator<Item = Value<'c>>) -> (Vec<(Value<'c>, u64)>, u64) {
    let mut size = 0u64;
    let placed = variables.map(|variable| {
        let alignment = variable.alignment().max(module.alignment_of(variable.value_type()));
        let offset = size.checked_next_multiple_of(alignment.into()).unwrap_or(size);
        size = offset.saturating_add(module.size_of(variable.value_type()));
        (variable, offset)
    });
    (placed.collect(), size)
}

/// A function's name without the mangling of its overload.
pub fn unmangled(name: &str) -> &str {
    let plain = name.strip_prefix("_Z").and_then(|rest| {
        let digits_end = rest.find(|c: char| !c.is_ascii_digit())?;
        let (length, rest) = rest.split_at(digits_end);
        rest.get(..length.parse().ok()?)
    });
    plain.unwrap_or(name)
}

fn describe<'c>(module: &Module<'c>, function: Value<'c>, summaries: &mut Summaries<'_, 'c>) -> Kernel {
    let (arguments, arguments_size) = arguments::describe(module, function);
    let is_on = |key| function.text_attribute(key).as_deref() == Some("true");
    let number = |key| function.text_attribute(key)?.parse().ok();
    let known_assembly = summaries.functions_with_assembly;
    let summary = summaries.of(function);
    let sub_group_size = numbers(function, "intel_reqd_sub_group_size").and_then(|size| size.first().copied());
    let (_, local_size) = lay_out(module, summary.locals.iter().copied());
    Kernel {
        name: function.name(),
        arguments,
        arguments_size,
        attributes: attributes(function),
        required_group_size: numbers(function, "reqd_work_group_size").and_then(|size| size.try_into().ok()),
        required_sub_group_size: sub_group_size.filter(|&size| size != FULL_WAVE || summary.uses.sub_groups),
        local_size,
        private_size: summary.private_size,
        uniform_groups: is_on(UNIFORM_GROUPS),
        uses: summary.uses,
        has_new_assembly: summaries.functions_with_assembly > known_assembly,
        options: CodeOptions {
            debug: is_on(DEBUG),
            opt_disable: is_on(OPT_DISABLE),
            relaxed_math: is_on(RELAXED_MATH),
            mad_enable: is_on(MAD_ENABLE),
            flush_denormals: is_on(FLUSH_DENORMALS),
            correctly_rounded: is_on(CORRECTLY_ROUNDED),
            nvidia: NvidiaOptions {
                max_registers: number(MAX_REGISTERS),
                level: number(ASSEMBLER_LEVEL),
                verbose: is_on(VERBOSE),
            },
        },
    }
}

fn numbers(function: Value<'_>, name: &str) -> Option<Vec<u32>> {
    function.metadata(name)?.into_iter().map(|number| number.as_integer()?.try_into().ok()).collect()
}

fn attributes(function: Value<'_>) -> String {
    let numeric = ["reqd_work_group_size", "work_group_size_hint", "intel_reqd_sub_group_size"].map(|name| {
        let numbers: Vec<_> = numbers(function, name)?.iter().map(u32::to_string).collect();
        Some(format!("{name}({})", numbers.join(",")))
    });
    numeric.into_iter().chain([type_hint(function)]).flatten().collect::<Vec<_>>().join(" ")
}

fn type_hint(function: Value<'_>) -> Option<String> {
    let [example, signed] = function.metadata("vec_type_hint")?.try_into().ok()?;
    let element = example.type_of().element();
    let name = match (element.kind(), element.bits()) {
        (TypeKind::LLVMHalfTypeKind, _) => "half",
        (TypeKind::LLVMFloatTypeKind, _) => "float",
        (TypeKind::LLVMDoubleTypeKind, _) => "double",
        (_, Some(8)) => "char",
        (_, Some(16)) => "short",
        (_, Some(32)) => "int",
        _ => "long",
    };
    let sign = if element.bits().is_some() && signed.as_integer() == Some(0) { "u" } else { "" };
    let lanes = example.type_of().lanes().map_or(String::new(), |lanes| lanes.to_string());
    Some(format!("vec_type_hint({sign}{name}{lanes})"))
}
