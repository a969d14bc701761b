//! NVIDIA's assembler, which is part of its driver: its options, and its messages.

use std::ffi::{CStr, CString};

use weft_abi::cuda::PTX_MARK;
use weft_device::Result;
use weft_tiering::Source;

use crate::{
    api::{Handle, JitOption, Status},
    gpu::Entered,
};

/// LLVM writes this after each statement of inline assembly.
const END_MARK: &str = "// end inline asm";
const HIGHEST_LEVEL: u32 = 4;

/// Makes a module. `registers` is a limit for each thread, beside any that the build options set.
pub fn assemble(cuda: &Entered, source: &Source, ptx: &str, registers: Option<u32>) -> Result<Handle> {
    let text = CString::new(ptx).map_err(|error| source.failure(error))?;
    let asked = source.description.options.nvidia;
    let registers = registers.into_iter().chain(asked.max_registers).min();
    let level = asked.level.map(|level| level.min(HIGHEST_LEVEL));
    let mut log = [0u8; 4096];
    let options = [
        (JitOption::ErrorLog, Some(log.as_mut_ptr() as usize)),
        (JitOption::ErrorLogSize, Some(log.len() - 1)),
        (JitOption::MaxRegisters, registers.map(|registers| registers as usize)),
        (JitOption::OptimizationLevel, level.map(|level| level as usize)),
    ];
    let given = options.into_iter().filter_map(|(option, value)| Some((option, value?)));
    let (options, mut values): (Vec<_>, Vec<_>) = given.unzip();
    let count = options.len() as u32;
    let mut module = Handle::default();
    // SAFETY: the text is terminated, each option has a value, and the log has the stated size.
    let status =
        unsafe { (cuda.load_module)(&mut module, text.as_ptr(), count, options.as_ptr(), values.as_mut_ptr()) };
    if status == Status::SUCCESS {
        return Ok(module);
    }
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    if log.is_empty() {
        return Err(cuda.error(status, "load a kernel"));
    }
    let lines: Vec<_> = log.lines().map(|line| in_source(ptx, line).unwrap_or_else(|| line.into())).collect();
    Err(source.failure(lines.join("\n")))
}

/// A message about inline PTX, with the place in the program's source instead of that in the kernel's PTX.
fn in_source(ptx: &str, message: &str) -> Option<String> {
    let (_, rest) = message.split_once(", line ")?;
    let (number, complaint) = rest.split_once("; ")?;
    let before: Vec<_> = ptx.lines().take(number.parse().ok()?).map(str::trim).collect();
    let mut statement = before.iter().rev().skip(1).take_while(|line| **line != END_MARK);
    let place = statement.find_map(|line| line.strip_prefix(PTX_MARK))?;
    let words: Vec<_> = complaint.split_whitespace().collect();
    Some(format!("{place}: ptxas {}", words.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_about_inline_ptx_gets_a_place_in_the_source() {
        let ptx = format!("// begin inline asm\n\t{PTX_MARK}k.cl:3:5\n\tmov;\nfly;\n\t{END_MARK}\nret;\n");
        let message = |line| format!("ptxas application ptx input, line {line}; error   : Not a name");
        assert_eq!(in_source(&ptx, &message(4)).unwrap(), "k.cl:3:5: ptxas error : Not a name");
        assert_eq!(in_source(&ptx, &message(6)), None);
        assert_eq!(in_source(&ptx, "ptxas fatal   : Ptx assembly aborted due to errors"), None);
    }
}
