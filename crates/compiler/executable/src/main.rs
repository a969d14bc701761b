//! The compiler process. The driver starts it with a socket as its standard input, and [`serve`] answers its requests.

mod generate;
mod serve;

fn main() -> std::process::ExitCode {
    serve::main()
}
