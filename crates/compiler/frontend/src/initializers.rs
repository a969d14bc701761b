//! Gives local variables their initial values, which SPIR-V can state and OpenCL C cannot. For `WEFT_COMPARE`, it also
//! fills the variables that have none, to show whether a result depends on them.
//!
//! ```text
//! local int cells[64] = {0};      local int cells[64];
//! kernel void k() {               kernel void k() {
//!     ...                     =>      for (i = local id; i < 64; i += group size) cells[i] = 0;
//!                                     barrier();
//!                                     ...
//! ```
//!
//! This comes after linking, since only then is it known which kernels reach a variable.

use weft_llvm::{Builder, Linkage, Module, Opcode, Value, space};
use weft_portable::describe::{self, references};
use weft_program::Failure;

/// The widest store, in bytes. Every device has it.
const WIDEST_STORE: u64 = 4;

pub fn lower_locals(module: &Module<'_>, fill: Option<u8>) -> Result<(), Failure> {
    let is_initialized = |variable: &Value| {
        variable.type_of().space() == Some(space::LOCAL)
            && variable.initializer().is_some_and(|value| fill.is_some() || !value.is_undefined())
    };
    let variables: Vec<_> = module.variables().filter(is_initialized).collect();
    if variables.is_empty() {
        return Ok(());
    }
    if variables.iter().any(|&variable| !references(variable).is_empty()) {
        return Err(Failure::new("the initializer of a local variable cannot hold an address"));
    }
    let routines = Module::from_text(module.context(), &routines()).map_err(Failure::new)?;
    module.link(routines).map_err(Failure::new)?;

    let builder = Builder::new(module.context());
    for kernel in describe::kernels(module).collect::<Vec<_>>() {
        let mut reached = describe::local_variables(module, kernel);
        reached.retain(is_initialized);
        if reached.is_empty() {
            continue;
        }
        after_private_variables(&builder, kernel);
        reached.into_iter().for_each(|variable| initialize(module, &builder, variable, fill));
        builder.call(routine(module, "wait"), &[]);
    }

    variables.iter().for_each(|variable| variable.set_initializer(variable.value_type().undefined()));
    let routines = module.functions().filter(|function| function.name().starts_with(PREFIX));
    routines.for_each(|function| function.set_linkage(Linkage::LLVMInternalLinkage));
    Ok(())
}

/// Variables that hold pointers are left alone, so that address spaces can still be inferred.
pub fn fill_private(module: &Module<'_>, byte: u8) {
    let context = module.context();
    let builder = Builder::new(context);
    for function in module.functions().filter(|function| !function.is_declaration()).collect::<Vec<_>>() {
        for variable in private_variables(function).into_iter().filter(|it| !it.allocated_type().may_hold_pointer()) {
            builder.after(variable);
            let size = context.integer(64).constant(module.size_of(variable.allocated_type()));
            let arguments = [variable, context.integer(8).constant(byte.into()), size, context.integer(1).zero()];
            builder.intrinsic(module, "llvm.memset", &[variable.type_of(), size.type_of()], &arguments);
        }
    }
}

fn private_variables(function: Value<'_>) -> Vec<Value<'_>> {
    let entry = function.blocks().take(1).flat_map(|block| block.instructions());
    entry.filter(|instruction| instruction.opcode() == Some(Opcode::LLVMAlloca)).collect()
}

/// They must stay in the first block when a loop is inlined here.
fn after_private_variables<'c>(builder: &Builder<'c>, function: Value<'c>) {
    match private_variables(function).pop() {
        Some(last) => builder.after(last),
        None => builder.at_entry(function),
    }
}

fn initialize<'c>(module: &Module<'c>, builder: &Builder<'c>, variable: Value<'c>, fill: Option<u8>) {
    let Some(value) = variable.initializer() else { return };
    let size = module.size_of(value.type_of());
    // The greatest power of two that divides all three.
    let step: u64 = 1 << (size | u64::from(variable.alignment()) | WIDEST_STORE).trailing_zeros();
    let count = module.context().integer(64).constant(size / step);
    let repeated_byte = if value.is_undefined() { fill } else { value.is_zero().then_some(0) };
    if let Some(byte) = repeated_byte {
        let bits = (0..step).fold(0, |bits, _| bits << 8 | u64::from(byte));
        let pattern = module.context().integer(8 * step as u32).constant(bits);
        builder.call(routine(module, &format!("fill.{step}")), &[variable, count, pattern]);
    } else {
        let source = module.add_constant("initial", value.type_of(), space::CONSTANT, variable.alignment());
        source.set_initializer(value);
        builder.call(routine(module, &format!("copy.{step}")), &[variable, count, source]);
    }
}

const PREFIX: &str = "weft.local.";

fn routine<'c>(module: &Module<'c>, name: &str) -> Value<'c> {
    module.function(&format!("{PREFIX}{name}")).expect("`routines` defines it")
}

/// LLVM assembly for the barrier, and for each size of store a loop that fills and one that copies.
fn routines() -> String {
    let mut text = format!(
        "declare spir_func i64 @_Z19get_local_linear_idv() convergent nounwind
        declare spir_func i64 @_Z14get_local_sizej(i32) convergent nounwind
        declare spir_func void @_Z7barrierj(i32) convergent nounwind
        define spir_func void @{PREFIX}wait() convergent nounwind alwaysinline {{
            call spir_func void @_Z7barrierj(i32 1)
            ret void
        }}\n"
    );
    for step in [1, 2, WIDEST_STORE] {
        let unit = format!("i{}", 8 * step);
        let load = format!(
            "%from = getelementptr {unit}, ptr addrspace(2) %source, i64 %index
            %value = load {unit}, ptr addrspace(2) %from, align {step}"
        );
        let forms = [("fill", format!("{unit} %value"), ""), ("copy", "ptr addrspace(2) %source".into(), &load)];
        for (name, source, load) in forms {
            text += &format!(
                "define spir_func void @{PREFIX}{name}.{step}(ptr addrspace(3) %target, i64 %count, {source})
                    convergent nounwind alwaysinline {{
                entry:
                    %first = call spir_func i64 @_Z19get_local_linear_idv()
                    %width = call spir_func i64 @_Z14get_local_sizej(i32 0)
                    %height = call spir_func i64 @_Z14get_local_sizej(i32 1)
                    %depth = call spir_func i64 @_Z14get_local_sizej(i32 2)
                    %area = mul i64 %width, %height
                    %items = mul i64 %area, %depth
                    br label %test
                test:
                    %index = phi i64 [%first, %entry], [%next, %body]
                    %inside = icmp ult i64 %index, %count
                    br i1 %inside, label %body, label %end
                body:
                    {load}
                    %to = getelementptr {unit}, ptr addrspace(3) %target, i64 %index
                    store {unit} %value, ptr addrspace(3) %to, align {step}
                    %next = add nuw i64 %index, %items
                    br label %test
                end:
                    ret void
                }}\n"
            );
        }
    }
    text
}
