//! Gives local variables their initial values, which SPIR-V can state and OpenCL C cannot.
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

use weft_program::Failure;

use crate::{
    describe::{self, references},
    llvm::{Builder, Linkage, Module, Opcode, Value, space},
};

/// The widest store, in bytes. Every device has it.
const WIDEST_STORE: u64 = 4;

pub fn lower(module: &Module<'_>) -> Result<(), Failure> {
    let is_initialized = |variable: &Value| {
        variable.type_of().space() == Some(space::LOCAL)
            && variable.initializer().is_some_and(|value| !value.is_undefined())
    };
    let variables: Vec<_> = module.variables().filter(is_initialized).collect();
    if variables.is_empty() {
        return Ok(());
    }
    if variables.iter().any(|&variable| !references(variable).is_empty()) {
        return Err(Failure::new("the initializer of a local variable cannot hold an address"));
    }
    module.link(Module::from_text(module.context(), &routines()).map_err(Failure::new)?).map_err(Failure::new)?;

    let builder = Builder::new(module.context());
    for kernel in describe::kernels(module).collect::<Vec<_>>() {
        let mut reached = describe::local_variables(module, kernel);
        reached.retain(is_initialized);
        if reached.is_empty() {
            continue;
        }
        // An `alloca` must stay in the first block when the loops are inlined.
        let entry = kernel.blocks().take(1).flat_map(|block| block.instructions());
        match entry.filter(|instruction| instruction.opcode() == Some(Opcode::LLVMAlloca)).last() {
            Some(last) => builder.after(last),
            None => builder.at_entry(kernel),
        }
        reached.into_iter().for_each(|variable| initialize(module, &builder, variable));
        builder.call(routine(module, "wait"), &[]);
    }

    variables.iter().for_each(|variable| variable.set_initializer(variable.value_type().undefined()));
    let routines = module.functions().filter(|function| function.name().starts_with(PREFIX));
    routines.for_each(|function| function.set_linkage(Linkage::LLVMInternalLinkage));
    Ok(())
}

fn initialize<'c>(module: &Module<'c>, builder: &Builder<'c>, variable: Value<'c>) {
    let Some(value) = variable.initializer() else { return };
    let size = module.size_of(value.type_of());
    let step = 1 << (size | u64::from(variable.alignment()) | WIDEST_STORE).trailing_zeros();
    let count = module.context().integer(64).constant(size / step);
    if value.is_zero() {
        builder.call(routine(module, &format!("clear.{step}")), &[variable, count]);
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

/// LLVM assembly for the barrier, and for each size of store a loop that clears and one that copies.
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
        let forms = [("clear", "", "", "0"), ("copy", ", ptr addrspace(2) %source", load.as_str(), "%value")];
        for (name, source, load, value) in forms {
            text += &format!(
                "define spir_func void @{PREFIX}{name}.{step}(ptr addrspace(3) %target, i64 %count{source})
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
                    store {unit} {value}, ptr addrspace(3) %to, align {step}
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
