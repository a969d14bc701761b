//! The library defines every function that clang's OpenCL header declares for the features on offer.

use std::process::Command;

use weft_llvm::{Context, Module};
use weft_program::Capabilities;

/// Extensions whose functions the header declares for any SPIR target.
const NOT_OFFERED: [&str; 2] = ["_avc_", "amd_"];

/// Each declared function's mangled name and result type.
fn declared() -> Vec<(String, String)> {
    let Capabilities { extensions, features, .. } = Capabilities::full();
    let offered: String = extensions.iter().chain(&features).map(|name| format!(",+{name}")).collect();
    let output = Command::new("clang-19")
        .args(["--target=spir64", "-xcl", "-cl-std=CL3.0", "-cl-no-stdinc", "-fsyntax-only", "-include", "opencl-c.h"])
        .args(["-Xclang", "-ast-dump=json", "-Xclang", &format!("-cl-ext=-all{offered}"), "/dev/null"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let dump = String::from_utf8(output.stdout).unwrap();
    let functions = dump.split("\"mangledName\": \"").skip(1).filter(|rest| rest.starts_with("_Z"));
    let entry = |rest: &str| {
        let result = rest.split_once("\"qualType\": \"")?.1.split_once(" (")?.0;
        Some((rest.split_once('"')?.0.to_owned(), result.to_owned()))
    };
    functions.filter_map(entry).filter(|(name, _)| !NOT_OFFERED.iter().any(|word| name.contains(word))).collect()
}

fn in_llvm(name: &str) -> String {
    let (element, lanes) = name.split_at(name.find(|next: char| next.is_ascii_digit()).unwrap_or(name.len()));
    let element = match element {
        "bool" => "i1",
        "char" | "uchar" => "i8",
        "short" | "ushort" => "i16",
        "int" | "uint" | "cl_mem_fence_flags" => "i32",
        "long" | "ulong" | "size_t" | "intptr_t" | "uintptr_t" => "i64",
        "event_t" => "ptr addrspace(0)",
        other => other,
    };
    if lanes.is_empty() { element.to_owned() } else { format!("<{lanes} x {element}>") }
}

#[test]
fn every_declared_function_has_a_valid_definition_with_its_result_type() {
    let declared = declared();
    assert!(declared.len() > 10_000, "only {} declarations", declared.len());
    let mut faults = Vec::new();
    for (symbol, result) in declared {
        let assembly = weft_builtins::define([symbol.as_str()]).assembly;
        if assembly.is_empty() {
            faults.extend((!weft_builtins::is_builtin(&symbol)).then(|| format!("{symbol} is missing")));
        } else if !assembly.starts_with(&format!("define spir_func {} @", in_llvm(&result))) {
            faults.push(format!("{symbol} does not give {result}"));
        } else if let Err(error) = Module::from_text(&Context::new(), &assembly).and_then(|module| module.verify()) {
            faults.push(format!("{symbol}: {error}"));
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
