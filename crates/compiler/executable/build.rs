//! Compiles every file of the C++ shim, and links LLVM 19 and clang.
//!
//! A release links them statically, so that it starts quickly and users need neither. Other profiles use the shared
//! libraries, which link in a moment. `LLVM_CONFIG` names the llvm-config to use.

use std::{env, fs, path::Path, process::Command};

/// In the order that a one-pass linker needs.
const CLANG_LIBRARIES: &str =
    "CodeGen Frontend Driver Serialization Parse Sema APINotes Analysis ASTMatchers Edit AST Lex Basic Support";

const LLVM_COMPONENTS: &str = "x86 aarch64 riscv nvptx passes linker irreader bitwriter coverage lto option \
                               frontenddriver frontendhlsl frontendopenmp frontendoffloading windowsdriver";

fn llvm_config(arguments: &str) -> String {
    let program = env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-19".into());
    let output = Command::new(&program).args(arguments.split_whitespace()).output();
    let output = output.unwrap_or_else(|error| panic!("{program} did not run ({error}): install llvm-19-dev"));
    assert!(output.status.success(), "{program} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn compile_shim() {
    let files = fs::read_dir("shim").expect("the shim's folder").map(|entry| entry.expect("a shim file").path());
    let mut sources: Vec<_> = files.filter(|path| path.extension().is_some_and(|ending| ending == "cpp")).collect();
    sources.sort();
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
        .flag(format!("-isystem{}", llvm_config("--includedir")))
        .cpp_link_stdlib(None)
        .files(sources)
        .compile("shim");
}

fn link_statically() {
    let llvm = llvm_config(&format!("--link-static --libs {LLVM_COMPONENTS}"));
    let llvm = llvm.split_whitespace().filter_map(|flag| flag.strip_prefix("-l"));
    // shim/polly.cpp stands in for Polly.
    let llvm = llvm.filter(|name| !name.starts_with("Polly")).map(String::from);
    let clang = CLANG_LIBRARIES.split(' ').map(|name| format!("clang{name}"));
    for name in clang.chain(llvm).chain(["z", "zstd", "stdc++"].map(String::from)) {
        println!("cargo::rustc-link-lib=static:-bundle={name}");
    }
    // Relocating LLVM's tables would take longer than compiling a small kernel.
    println!("cargo::rustc-link-arg-bins=-no-pie");
}

fn main() {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let version = llvm_config("--version");
    assert!(version.starts_with("19."), "Weft needs LLVM 19, and llvm-config is of {version}");
    let libraries = llvm_config("--libdir");
    let headers = Path::new(&libraries).join("clang/19/include");
    println!("cargo::rustc-env=CLANG_HEADERS={}", headers.display());

    compile_shim();
    println!("cargo::rustc-link-search=native={libraries}");
    if env::var("PROFILE").as_deref() == Ok("release") {
        link_statically();
    } else {
        println!("cargo::rustc-link-lib=dylib:+verbatim=libclang-cpp.so.19.1");
        println!("cargo::rustc-link-lib=dylib=LLVM-19");
        println!("cargo::rustc-link-lib=dylib=stdc++");
    }
}
