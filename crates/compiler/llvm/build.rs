//! Compiles every file of the C++ shim, and links LLVM 19.
//!
//! A release links it statically, so that the compiler starts quickly and users need no LLVM. Other profiles use the
//! shared library, which links in a moment. `LLVM_CONFIG` names the llvm-config to use.

use std::{env, fs, process::Command};

/// Those from `coverage` on are for clang, which the front end links.
const LLVM_COMPONENTS: &str = "passes linker irreader bitwriter coverage lto option frontenddriver frontendhlsl \
                               frontendopenmp frontendoffloading windowsdriver";
/// Each that this LLVM has is linked, and named by the condition `back_end`.
const BACK_ENDS: [&str; 4] = ["x86", "aarch64", "riscv", "nvptx"];
const OF_WINDOWS: [&str; 6] = ["advapi32", "ole32", "psapi", "shell32", "uuid", "version"];

fn llvm_config(arguments: &str) -> String {
    let program = env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-19".into());
    let output = Command::new(&program).args(arguments.split_whitespace()).output();
    let output = output.unwrap_or_else(|error| panic!("{program} did not run ({error}): install llvm-19-dev"));
    assert!(output.status.success(), "{program} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn compile_shim(headers: &str) {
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
        .flag(format!("-isystem{headers}"))
        .cpp_link_stdlib(None)
        .files(sources)
        .compile("llvm_shim");
}

fn link_statically(back_ends: &[&str]) {
    let llvm = llvm_config(&format!("--link-static --libs {} {LLVM_COMPONENTS}", back_ends.join(" ")));
    let llvm = llvm.split_whitespace().filter_map(|flag| flag.strip_prefix("-l"));
    // The front end's shim stands in for Polly.
    let llvm = llvm.filter(|name| !name.starts_with("Polly"));
    let is_windows = env::var_os("CARGO_CFG_WINDOWS").is_some();
    let compressors = ["z", "zstd"].into_iter().filter(|_| !is_windows);
    for name in llvm.chain(compressors).chain(["stdc++"]) {
        println!("cargo::rustc-link-lib=static:-bundle={name}");
    }
    OF_WINDOWS.iter().filter(|_| is_windows).for_each(|name| println!("cargo::rustc-link-lib={name}"));
}

fn main() {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let version = llvm_config("--version");
    assert!(version.starts_with("19."), "Weft needs LLVM 19, and llvm-config is of {version}");
    let libraries = llvm_config("--libdir");
    let headers = llvm_config("--includedir");
    // For the front end's build script.
    println!("cargo::metadata=libraries={libraries}");
    println!("cargo::metadata=headers={headers}");

    let built = llvm_config("--targets-built").to_lowercase();
    let back_ends: Vec<_> = BACK_ENDS.into_iter().filter(|name| built.split(' ').any(|other| other == *name)).collect();
    println!("cargo::rustc-check-cfg=cfg(back_end, values(any()))");
    back_ends.iter().for_each(|name| println!("cargo::rustc-cfg=back_end=\"{name}\""));

    compile_shim(&headers);
    println!("cargo::rustc-link-search=native={libraries}");
    if env::var("PROFILE").as_deref() == Ok("release") {
        link_statically(&back_ends);
    } else {
        println!("cargo::rustc-link-lib=dylib=LLVM-19");
        println!("cargo::rustc-link-lib=dylib=stdc++");
    }
}
