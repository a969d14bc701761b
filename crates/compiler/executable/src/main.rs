//! The compiler process. The driver starts it with a socket as its standard input.

fn main() -> std::process::ExitCode {
    weft_compiler::serve::main()
}
