//! Links a release at a fixed address: relocating LLVM's tables would take longer than compiling a small kernel.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("PROFILE").as_deref() == Ok("release") && std::env::var_os("CARGO_CFG_WINDOWS").is_none() {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
