//! Keeps loads in a loop that has more of them than the processor has registers.
//!
//! LLVM's optimiser lifts every load that it can out of a loop, and the code generator then copies the values to the
//! stack and loads them from there. The code generator lifts arithmetic by itself, as far as the registers go.

use weft_llvm::{Block, Context, Module, Opcode, Value};

pub fn keep_loads_in_loops(context: &Context, module: &Module, registers: u32) -> Result<(), String> {
    module.run_passes("function(sroa,early-cse,simplifycfg)", None)?;
    let is_loop = |block: &Block| block.successors().any(|next| next == *block);
    let loads_vector = |it: &Value| it.opcode() == Some(Opcode::LLVMLoad) && it.type_of().lanes().is_some();
    for block in module.functions().flat_map(Value::blocks).filter(is_loop) {
        if block.instructions().filter(loads_vector).count() > registers as usize {
            context.set_loop_hint(&[block.terminator()], "llvm.licm.disable", &[]);
        }
    }
    Ok(())
}
