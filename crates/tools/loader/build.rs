//! Gives the library the name and the symbol versions that programs expect of libOpenCL.so.1. A DLL has neither.

use std::{env, fs, path::PathBuf, process::Command};

macro_rules! functions {
    ($(($major:literal, $minor:literal) { $($name:ident $arguments:tt -> $result:ty $(= $own:ident)?;)* })*) => {
        const VERSIONS: &[(&str, &[&str])] = &[$((concat!("OPENCL_", $major, ".", $minor), &[$(stringify!($name)),*])),*];
    };
}

include!("src/functions.rs");

fn main() {
    println!("cargo::rerun-if-changed=src/functions.rs");
    println!("cargo::rustc-check-cfg=cfg(symbol_versions)");
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        return;
    }
    println!("cargo::rustc-cfg=symbol_versions");
    let mut script = String::new();
    let mut parent = "";
    for (version, names) in VERSIONS {
        script += &format!("{version} {{ global: {}; }} {parent};\n", names.join("; "));
        parent = version;
    }
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("versions.map");
    fs::write(&path, script).expect("OUT_DIR is writable");

    // rustc passes a nameless version script of its own, and only lld takes named versions beside it.
    let rustc = Command::new(env::var_os("RUSTC").expect("cargo sets it")).arg("--print=sysroot").output();
    let sysroot = String::from_utf8(rustc.expect("rustc runs").stdout).expect("the sysroot is UTF-8");
    let host = env::var("HOST").expect("cargo sets it");
    for argument in [
        format!("-B{}/lib/rustlib/{host}/bin/gcc-ld", sysroot.trim()),
        "-fuse-ld=lld".into(),
        format!("-Wl,--version-script={}", path.display()),
        "-Wl,-soname,libOpenCL.so.1".into(),
        // Drivers and layers keep pointers into the library.
        "-Wl,-z,nodelete".into(),
    ] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}
