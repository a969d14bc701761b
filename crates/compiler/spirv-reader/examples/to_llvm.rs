//! Prints the portable IR of the SPIR-V module that its argument names.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let module = std::fs::read(std::env::args_os().nth(1).ok_or("usage: to_llvm MODULE.spv")?)?;
    print!("{}", weft_spirv_reader::translate(&module, &[], &|_| true)?);
    Ok(())
}
