//! Compiles each `.cl` file under `library/` to a bitcode module, and writes an index of the functions in them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt::Write, fs, thread};

const ROOT: &str = "library";

const FLAGS: &[&str] = &[
    "-cc1",
    "-triple=spir64-unknown-unknown",
    "-cl-std=CL3.0",
    "-finclude-default-header",
    "-fdeclare-opencl-builtins",
    "-emit-llvm-bc",
    "-O2",
    "-Wall",
    "-Werror",
    "-Wno-unused-function",
    "-Wno-parentheses",
    "-discard-value-names",
    "-fno-ident",
    // The source says where it wants a fused multiply-add.
    "-ffp-contract=off",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    // A table would become a gather.
    "-fno-jump-tables",
    "-I",
    ROOT,
];

fn main() {
    println!("cargo::rerun-if-changed={ROOT}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut files = Vec::new();
    list(Path::new(ROOT), &mut files);
    files.sort();
    let is_source = |file: &PathBuf| file.extension() == Some("cl".as_ref());
    let (sources, headers): (Vec<_>, Vec<_>) = files.into_iter().partition(is_source);

    let mut modules = Vec::new();
    for batch in sources.chunks(thread::available_parallelism().map_or(1, usize::from)) {
        thread::scope(|scope| {
            let jobs: Vec<_> = batch.iter().map(|source| scope.spawn(|| compile(source, &headers, &out))).collect();
            modules.extend(jobs.into_iter().map(|job| job.join().expect("the library compiles")));
        });
    }
    fs::write(out.join("index.rs"), index(&modules)).expect("OUT_DIR is writable");
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).expect("the library is readable") {
        let path = entry.expect("the library is readable").path();
        if path.is_dir() { list(&path, files) } else { files.push(path) }
    }
}

struct Module {
    bitcode: PathBuf,
    functions: String,
}

/// Compiles a file unless it, and the headers in its folder and the folders above, are as they were.
fn compile(source: &Path, headers: &[PathBuf], out: &Path) -> Module {
    let mut hasher = DefaultHasher::new();
    FLAGS.hash(&mut hasher);
    let visible = headers.iter().filter(|header| header.parent().is_some_and(|folder| source.starts_with(folder)));
    for file in visible.map(PathBuf::as_path).chain([source]) {
        fs::read(file).expect("the library is readable").hash(&mut hasher);
    }
    let stamp = format!("{:x}\n", hasher.finish());

    let bitcode = out.join(source).with_extension("bc");
    let record = bitcode.with_extension("txt");
    if let Some(functions) = fs::read_to_string(&record).unwrap_or_default().strip_prefix(&stamp) {
        return Module { bitcode, functions: functions.to_owned() };
    }
    fs::create_dir_all(out.join(source.parent().expect("a source is in a folder"))).expect("OUT_DIR is writable");
    let resources = run(Command::new("clang-19").arg("-print-resource-dir"));
    let include = Path::new(resources.trim()).join("include");
    run(Command::new("clang-19").args(FLAGS).arg("-isystem").arg(include).arg(source).arg("-o").arg(&bitcode));
    let functions = run(Command::new("llvm-nm-19").args(["--defined-only", "--extern-only", "-j"]).arg(&bitcode));
    fs::write(record, stamp + &functions).expect("OUT_DIR is writable");
    Module { bitcode, functions }
}

fn run(command: &mut Command) -> String {
    let program = command.get_program().to_owned();
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {}: {error}", program.display()));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn index(modules: &[Module]) -> String {
    let mut text = String::from("static MODULES: &[&[u8]] = &[\n");
    let mut functions = Vec::new();
    for (number, module) in modules.iter().enumerate() {
        let _ = writeln!(text, "    include_bytes!({:?}),", module.bitcode);
        functions.extend(module.functions.lines().map(|name| (name, number)));
    }
    functions.sort_unstable();
    if let Some(pair) = functions.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        panic!("{} is defined twice", pair[0].0);
    }
    text + &format!("];\nstatic FUNCTIONS: &[(&str, usize)] = &{functions:?};\n")
}
