//! Keeps loads in a loop that has more of them than the processor has registers.
//!
//! LLVM's optimiser lifts every load that it can out of a loop, and the code generator then copies the values to the
//! stack and loads them from there. The code generator lifts arithmetic by itself, as far as the registers go.
//!
//! ```text
//! loop: x0 = load p0; ...; x39 = load p39; br loop    =>    the same, with !llvm.licm.disable
//! ```

use weft_llvm::{Block, Opcode, Value};

use super::Exported;

pub fn keep_loads_in_loops(Exported { module, processor, .. }: &mut Exported) -> Result<(), String> {
    // An instruction that reads its operand from the stack loses nothing.
    if processor.vectors.memory_operands {
        return Ok(());
    }
    module.run_passes("function(sroa,early-cse,simplifycfg)", None)?;
    let is_loop = |block: &Block| block.successors().any(|next| next == *block);
    let loads_vector = |it: &Value| it.is(Opcode::LLVMLoad) && it.type_of().lanes().is_some();
    for block in module.functions().flat_map(Value::blocks).filter(is_loop) {
        if block.instructions().filter(loads_vector).count() > processor.vectors.registers as usize {
            module.context().set_loop_hint(&[block.terminator()], "llvm.licm.disable", &[]);
        }
    }
    Ok(())
}
