//! The compiler process. The driver starts it with a socket as its standard input, and [`serve`] answers its requests.

mod generate;
mod lingering;
mod serve;

fn main() -> std::process::ExitCode {
    serve::main()
}
