//! Turns any bitwise function of three vectors into one AVX-512 instruction.
//!
//! LLVM's code generator joins only two operations, so a majority, for one, takes it three instructions.
//!
//! ```text
//! (a & b) | (a & c) | (b & c)    =>    vpternlog a, b, c, 0xe8
//! ```

use rustc_hash::FxHashSet;
use weft_llvm::{Builder, Opcode, Value};
use weft_optimizations::Optimization;
use weft_program::CpuIsa;

use super::Exported;

/// The truth tables of the three operands.
const OPERANDS: [u8; 3] = [0xf0, 0xcc, 0xaa];
/// The levels of operations below a root that are tried.
const DEEPEST: u32 = 4;

fn is_logic(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMAnd | Opcode::LLVMOr | Opcode::LLVMXor))
}

/// The operations below one root, and what they start from.
#[derive(Default)]
struct Cone<'c> {
    inputs: Vec<Value<'c>>,
    operations: Vec<Value<'c>>,
}

impl<'c> Cone<'c> {
    /// The value's truth table, or `None` if it takes a fourth input.
    fn table(&mut self, value: Value<'c>, depth: u32, root: Value<'c>) -> Option<u8> {
        // Work in another block may have been hoisted out of a loop.
        if depth > 0 && is_logic(value) && value.block() == root.block() && !self.inputs.contains(&value) {
            self.operations.push(value);
            let a = self.table(value.operand(0), depth - 1, root)?;
            let b = self.table(value.operand(1), depth - 1, root)?;
            return Some(match value.opcode() {
                Some(Opcode::LLVMAnd) => a & b,
                Some(Opcode::LLVMOr) => a | b,
                _ => a ^ b,
            });
        }
        if value == value.type_of().all_ones() {
            return Some(0xff);
        }
        if !self.inputs.contains(&value) {
            self.inputs.push(value);
        }
        OPERANDS.get(self.inputs.iter().position(|&input| input == value)?).copied()
    }
}

pub fn fuse(Exported { module, processor, .. }: &mut Exported) -> Result<(), String> {
    if processor.x86 != Some(CpuIsa::Avx512) {
        return Ok(());
    }
    let context = module.context();
    let builder = Builder::new(context);
    let roots: Vec<Value> = module.instructions().filter(|&it| is_logic(it)).collect();
    let mut dead = FxHashSet::default();
    for &root in roots.iter().rev() {
        let Some(lanes) = root.type_of().lanes() else { continue };
        let Some(bits @ (32 | 64)) = root.type_of().element().bits() else { continue };
        if !dead.is_empty() && root.users().all(|user| dead.contains(&user)) {
            dead.insert(root);
            continue;
        }
        let found = (2..=DEEPEST).rev().find_map(|depth| {
            let mut cone = Cone::default();
            cone.table(root, depth, root).map(|table| (table, cone))
        });
        let Some((table, cone)) = found.filter(|(_, cone)| cone.operations.len() > 2) else { continue };
        if let [a, b, c] = cone.inputs[..]
            && matches!(lanes * bits, 128 | 256 | 512)
            && Optimization::TernaryLogic.fires()
        {
            let name = format!("llvm.x86.avx512.pternlog.{}.{}", if bits == 32 { 'd' } else { 'q' }, lanes * bits);
            builder.before(root);
            let arguments = [a, b, c, context.integer(32).constant(table.into())];
            root.replace_uses_with(builder.intrinsic(module, &name, &[], &arguments));
            dead.insert(root);
        }
    }
    if dead.is_empty() { Ok(()) } else { module.run_passes("function(adce)", None) }
}
