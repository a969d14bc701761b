//! Compiles the C++ shim, and links the clang that goes with `weft-llvm`'s LLVM: statically in a release.

use std::env;

/// In the order that a one-pass linker needs.
const CLANG_LIBRARIES: &str =
    "CodeGen Frontend Driver Serialization Parse Sema APINotes Analysis ASTMatchers Edit AST Lex Basic Support";

fn main() {
    println!("cargo::rerun-if-changed=shim");
    let libraries = env::var("DEP_WEFT_LLVM_LIBRARIES").expect("weft-llvm's build script sets it");
    let headers = env::var("DEP_WEFT_LLVM_HEADERS").expect("weft-llvm's build script sets it");
    println!("cargo::rustc-env=CLANG_HEADERS={libraries}/clang/19/include");

    // The shim only forwards calls, and LLVM's headers are slow to optimise.
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .force_frame_pointer(false)
        .define("NDEBUG", None)
        .flag("-fno-exceptions")
        .flag("-fno-rtti")
        .flag(format!("-isystem{headers}"))
        .cpp_link_stdlib(None)
        .files(["shim/clang.cpp", "shim/polly.cpp", "shim/transforms.cpp"])
        .compile("clang_shim");

    if env::var("PROFILE").as_deref() == Ok("release") {
        for name in CLANG_LIBRARIES.split(' ') {
            println!("cargo::rustc-link-lib=static:-bundle=clang{name}");
        }
    } else {
        println!("cargo::rustc-link-lib=dylib:+verbatim=libclang-cpp.so.19.1");
    }
}
