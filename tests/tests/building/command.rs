//! `weft run` and `weft compile`.

use std::process::Command;

use weft_tests::{Cl, build_folder};

use crate::{Scratch, assert_says, stored, storing};

const KERNELS: &str = "\
kernel void add(global float *a, global const float *b) { a[get_global_id(0)] += b[get_global_id(0)]; }
kernel void look_up(global int *a, global const int *table) {
    size_t i = get_global_id(0);
    a[i] = table[a[i]];
}
";

fn weft(arguments: &str) -> Command {
    let mut command = weft_tests::command(build_folder().join("weft"));
    command.args(arguments.split(' '));
    command
}

/// The standard output and error of a command that must end with `status`.
#[track_caller]
fn outcome(command: &mut Command, status: i32) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    assert_eq!(output.status.code(), Some(status), "{command:?}:\n{stdout}{stderr}");
    (stdout, stderr)
}

#[test(linux_for = "clinfo and sh")]
fn run_makes_weft_the_only_platform() {
    let (list, _) = outcome(weft("run -- clinfo --list").env_remove("OCL_ICD_VENDORS"), 0);
    assert_says(&list, "Platform #0: Weft");
    assert!(!list.contains("Platform #1") && !list.contains("Nickname"), "{list}");
    assert_says(&outcome(&mut weft("run --alias Nickname clinfo --list"), 0).0, "Nickname");
}

#[test(linux_for = "clinfo and sh")]
fn run_passes_on_arguments_and_the_exit_status() {
    use std::os::unix::process::ExitStatusExt;
    let words = ["a b", "$HOME", "--alias", ""];
    assert_eq!(outcome(weft("run -- printf [%s]").args(words), 0).0, "[a b][$HOME][--alias][]");
    outcome(weft("run -- sh -c").arg("exit 42"), 42);
    assert_eq!(weft("run -- sh -c").arg("kill -TERM $$").status().unwrap().signal(), Some(libc::SIGTERM));
    assert_says(&outcome(&mut weft("run -- no-such-program"), 127).1, "no-such-program");
    outcome(&mut weft("run -- /etc/passwd"), 126);
}

#[test]
fn compile_writes_every_kernel_in_every_form() {
    let scratch = Scratch::new();
    let file = scratch.write("kernels.cl", KERNELS);
    for (options, sign) in [
        ("--target avx512 --emit asm", "%zmm"),
        ("--target avx2", "%ymm"),
        ("--target sse2 --emit asm", "addps"),
        ("--emit llvm", "define "),
        ("--emit ir", "load"),
    ] {
        let (text, _) = outcome(weft(&format!("compile {options}")).arg(&file), 0);
        [sign, "add", "look_up"].iter().for_each(|expected| assert_says(&text, expected));
    }
    assert!(!outcome(weft("compile --kernel add").arg(&file), 0).0.contains("look_up"));
}

#[test]
fn compile_reports_widths_and_gathers() {
    let scratch = Scratch::new();
    let file = scratch.write("kernels.cl", KERNELS);
    let (report, _) = outcome(weft("compile --target avx512 --width 16 --report").arg(&file), 0);
    let (add, look_up) = report.split_once("look_up: width 16").expect(&report);
    assert!(add.starts_with("add: width 16") && !add.contains("gather"), "{report}");
    assert_says(look_up, "kernels.cl:4: gather: ");
    let (json, _) = outcome(weft("compile --target avx512 --width 16 --json").arg(&file), 0);
    ["\"name\": \"add\"", "\"width\": 16", "\"line\": 4", "\"kind\": \"gather\""]
        .iter()
        .for_each(|field| assert_says(&json, field));
}

#[test]
fn a_binary_from_compile_loads_in_the_driver() {
    let (cl, scratch) = (Cl::new(), Scratch::new());
    scratch.write("beside.h", "#define B 2");
    let file = scratch.write("store.cl", format!("#include \"beside.h\"\n{}", storing("A * B")));
    let binary = weft("compile --emit binary -D").arg("A=(20 + 1)").arg(file).output().unwrap().stdout;
    let program = cl.program_from_binary(&binary).unwrap();
    program.try_build("").unwrap();
    assert_eq!(stored(&cl, &program), 42);
    assert_says(&outcome(weft("compile --report").arg(scratch.write("store.bin", &binary)), 0).0, "store: width");
    assert_says(&outcome(weft("compile").arg(scratch.write("cut.bin", &binary[..99])), 1).1, "99 bytes");
}

#[test]
fn compile_names_what_is_wrong() {
    let scratch = Scratch::new();
    let (good, bad) = (scratch.write("good.cl", KERNELS), scratch.write("bad.cl", "\nkernel void k() { oops; }"));
    assert_says(&outcome(weft("compile").arg(&bad), 1).1, &format!("{}:2:19: error", bad.display()));
    assert_says(&outcome(&mut weft("compile absent.cl"), 1).1, "absent.cl cannot be read");
    assert_says(&outcome(weft("compile --kernel other").arg(&good), 1).1, "add, look_up");
    assert_says(&outcome(weft("compile --target z80").arg(&good), 2).1, "avx512");
    assert_says(&outcome(weft("compile --options -bad").arg(&good), 1).1, "'-bad' is unknown");
    assert_says(&outcome(weft("compile -o").args([&good, &good]), 1).1, "would replace");
}

#[test(linux_for = "clinfo and sh")]
fn run_as_gpu_changes_the_type_and_the_vendor_and_nothing_else() {
    let listing = |flags: &str| outcome(weft(&format!("run {flags}-- clinfo --raw")).env("WEFT_DEVICES", "cpu"), 0).0;
    let value = |listing: &str, name: &str| {
        let line = listing.lines().find(|line| line.split_whitespace().nth(1) == Some(name)).unwrap();
        line.split_once(name).unwrap().1.trim().to_owned()
    };
    let [plain, as_gpu] = ["", "--as-gpu "].map(listing);
    assert_eq!(value(&plain, "CL_DEVICE_TYPE"), "CL_DEVICE_TYPE_CPU");
    assert_eq!(value(&as_gpu, "CL_DEVICE_TYPE"), "CL_DEVICE_TYPE_GPU");
    assert_ne!(value(&plain, "CL_DEVICE_VENDOR"), "Weft");
    assert_eq!(value(&as_gpu, "CL_DEVICE_VENDOR"), "Weft");
    for name in ["NAME", "EXTENSIONS", "MAX_WORK_GROUP_SIZE", "SVM_CAPABILITIES", "LOCAL_MEM_TYPE"] {
        let name = format!("CL_DEVICE_{name}");
        assert_eq!(value(&plain, &name), value(&as_gpu, &name));
    }
}

#[test(linux_for = "clinfo and sh")]
fn run_outlasts_the_cache() {
    for flags in ["", "--own-loader "] {
        let scratch = Scratch::new();
        let mut command = weft(&format!("run {flags}-- sh -c"));
        command.arg("rm -rf \"$HOME/.cache\"; clinfo --list").env("HOME", &scratch.path);
        assert_says(&outcome(command.env_remove("XDG_CACHE_HOME").env_remove("XDG_DATA_HOME"), 0).0, "#0: Weft");
    }
}

#[test(linux_for = "clinfo and sh")]
fn run_needs_no_home_and_makes_no_folder_for_each_run() {
    let mut folders = Vec::new();
    for flags in ["", "--own-loader "] {
        let scratch = Scratch::new();
        let mut command = weft(&format!("run {flags}-- sh -c"));
        command.arg("clinfo --list && echo \"$OCL_ICD_VENDORS\"");
        command.env("HOME", "/dev/null").env("TMPDIR", &scratch.path);
        let (list, _) = outcome(command.env_remove("XDG_CACHE_HOME").env_remove("XDG_DATA_HOME"), 0);
        assert!(list.contains("Platform #0: Weft") && !list.contains("Platform #1"), "{list}");
        assert_eq!(scratch.path.read_dir().unwrap().count(), 0);
        folders.extend(list.lines().last().map(String::from));
    }
    assert_eq!(folders[0], folders[1]);
}

#[test]
fn no_command_panics_when_its_reader_has_gone() {
    let scratch = Scratch::new();
    scratch.write("warns.cl", format!("#warning careful\n{KERNELS}"));
    scratch.write("bad.cl", "oops");
    scratch.write("empty.cl", "");
    for (arguments, status) in [
        ("compile warns.cl", 0),
        ("compile warns.cl --report --emit asm", 0),
        ("compile empty.cl", 0),
        ("compile bad.cl", 1),
        ("compile absent.cl", 1),
        ("run no-such-program", 127),
        ("uninstall --root .", i32::from(cfg!(windows))),
        ("manual", 0),
        ("completions bash", 0),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = weft(arguments);
        command.current_dir(&scratch.path).stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(command.status().unwrap().code(), Some(status), "{arguments}");
    }
}

#[test(linux_for = "set-group-ID")]
fn a_privileged_program_runs_no_compiler_that_its_caller_names() {
    use std::{fs, os::unix::fs::PermissionsExt};
    const NOGROUP: u32 = 65534;
    const SET_GROUP_ID: u32 = 0o2755;
    skip_unless!(!weft_tests::is_emulated(), "an emulator gains no privileges");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (copy, source) = (folder.path().join("weft"), folder.path().join("k.cl"));
    // A file that this process had open for writing could be inherited by another test's child, and be busy.
    assert!(Command::new("cp").arg(build_folder().join("weft")).arg(&copy).status().unwrap().success());
    std::os::unix::fs::symlink(build_folder().join("weft-compiler"), folder.path().join("weft-compiler")).unwrap();
    fs::write(&source, KERNELS).unwrap();
    let compile = |variable: &str| {
        let mut command = Command::new(&copy);
        command.arg("compile").arg(&source).env("WEFT_COMPILER", "/bin/false").env(variable, "1");
        command.output().unwrap()
    };
    assert!(!compile("UNUSED").status.success());

    skip_unless!(std::os::unix::fs::chown(&copy, None, Some(NOGROUP)).is_ok(), "it needs root");
    fs::set_permissions(&copy, fs::Permissions::from_mode(SET_GROUP_ID)).unwrap();
    let output = compile("LD_SHOW_AUXV");
    skip_unless!(
        !String::from_utf8_lossy(&output.stdout).contains("AT_SECURE"),
        "it needs root, and a mount that allows it"
    );
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
