//! The command itself: its reports, its status and its options.

use serde_json::json;
use weft_tests::{build_folder, skip_unless};

use crate::runs::{Checked, Folder, succeed};

const SHIFT: &str = "\
int fetch(global const int *from, int index) {
    return from[index];
}
kernel void shift(global int *out, global const int *in) {
    out[get_global_id(0)] = fetch(in, get_global_id(0) + 2);
}
kernel void divide(global int *out, int zero) {
    out[get_global_id(0)] /= zero;
}
";

fn shift(options: &[&str]) -> Checked {
    let folder = Folder::with_launcher();
    folder.write("k.cl", SHIFT);
    folder.check(&[options, &["./launch", "k.cl", "", "shift:out,in", "divide:out,zero", "shift:out,in"]].concat())
}

fn application(statements: &str) -> Checked {
    let folder = Folder::new();
    folder.compile_application(statements, &[]);
    folder.check(&["./app"])
}

#[test]
fn a_report_has_the_place_the_calls_the_work_item_and_the_object() {
    let checked = shift(&["--kernel", "shift"]);
    let expected = "\
error[out-of-bounds]: kernel `shift` reads past the end of `in`
 --> <source>:2:12 in fetch
  |
2 |     return from[index];
  |            ^^^^ work-item 62 (local id 14 in group 3) reads 4 bytes
  = called from <source>:5:29 in shift
  = `in`, argument 1, has 256 bytes of global memory, and the offset is 256: index 64 of 64

weft check: 1 error, with 1 kernel checked
  4 times  out-of-bounds  <source>:2:12 in fetch
";
    assert_eq!((checked.text.as_str(), checked.status), (expected, 1));
    let finding = &checked.findings()[0];
    assert_eq!(finding["object"], json!({ "name": "in", "argument": 1, "memory": "global", "size": 256 }));
    assert_eq!(finding["sides"][0]["work_item"], json!({ "global": [62], "local": [14], "group": [3] }));
    assert_eq!([&finding["offset"], &finding["sides"][0]["size"], &checked.json["status"]], [256, 4, 0]);
}

#[test]
fn checks_and_kernels_can_be_chosen() {
    assert_eq!(shift(&[]).counts(), [("out-of-bounds", 4), ("division-by-zero", 64)]);
    assert_eq!(shift(&["--only", "bounds,host"]).counts(), [("out-of-bounds", 4)]);
    assert_eq!(shift(&["--skip", "division"]).counts(), [("out-of-bounds", 4)]);
    shift(&["--kernel", "shift,shfit"]).assert_says("no kernel named `shfit` was launched");
}

#[test]
fn without_an_error_the_status_is_the_program_s() {
    let checked = application("LAUNCH(64); end(); return 7;");
    assert_eq!((checked.status, checked.text.as_str()), (7, "weft check: no findings, with 1 kernel checked\n"));
    assert_eq!(application("CRASH();").status, if cfg!(windows) { 255 } else { 128 + 9 });
    assert_eq!(Folder::new().check(&["./absent"]).status, 127);
}

#[test]
fn a_run_that_checks_nothing_says_so() {
    Folder::new()
        .check(if cfg!(windows) { &["cmd", "/c", "exit"] } else { &["true"] })
        .assert_says("the program launched no kernel");
}

#[test]
fn no_ending_loses_a_finding() {
    let of_posix = ["_exit(0);", "close(2); closefrom(3); LAUNCH(64);", r#"execlp("true", "true", NULL);"#];
    for ending in of_posix.into_iter().filter(|_| cfg!(unix)).chain(["CRASH();"]) {
        let checked = application(&format!("LAUNCH(65), LAUNCH(66); {ending}"));
        assert_eq!((checked.status, checked.counts()), (1, vec![("out-of-bounds", 3)]), "{ending}");
        checked.assert_says("writes past the end of `out`");
    }
}

#[test(linux_for = "fork")]
fn processes_share_one_report_for_a_place() {
    let folder = Folder::new();
    folder.compile_application("if (!fork()) start(), LAUNCH(66), _exit(0); LAUNCH(65); wait(NULL);", &[]);
    let checked = folder.check(&["sh", "-c", "./app 2>/dev/null & (cd / && \"$OLDPWD/app\"); wait"]);
    assert_eq!((checked.status, checked.counts()), (1, vec![("out-of-bounds", 6)]));
    assert_eq!(checked.text.matches("error[").count(), 1);
}

#[test]
fn the_setting_alone_prints_the_same_and_keeps_the_status() {
    let folder = Folder::new();
    folder.compile_application("LAUNCH(65), LAUNCH(65); clCreateUserEvent(context, NULL);", &[]);
    let output = succeed(folder.command(folder.path("app")).env("WEFT_CHECK", "1"));
    let checked = folder.check(&["./app"]);
    assert_eq!(checked.counts(), [("out-of-bounds", 2), ("leak", 1)]);
    assert_eq!(String::from_utf8(output.stderr).unwrap(), checked.text);
}

#[test]
fn the_line_is_quoted_however_the_source_was_saved() {
    let folder = Folder::with_launcher();
    let kernel = "kernel void k(global int *out) {\n\tout[get_global_id(0) + 1] = 1;\n}\n";
    folder.write("my header.h", kernel);
    let sources: [&[u8]; 6] = [
        &[b"\xef\xbb\xbf// caf\xe9\r\n", kernel.replace('\n', "\r\n").as_bytes()].concat(),
        &kernel.replace('\n', "\r").into_bytes(),
        &format!("\n\n\n#line 2\n{kernel}").into_bytes(),
        &format!("#line 70 \"nowhere.cl\"\n{kernel}").into_bytes(),
        b"#include \"my header.h\"",
        &format!("{0}{1}{0}", "/* \x1b[31m */".repeat(200), kernel.replace('\n', "")).into_bytes(),
    ];
    for source in sources {
        folder.write("k.cl", source);
        let checked = folder.check(&["./launch", "k.cl", "-I .", "k:out"]);
        let mut lines = checked.text.lines().skip_while(|line| !line.contains("    out[get_global_id(0) + 1] = 1;"));
        let [quote, mark] = [(); 2].map(|()| lines.next().unwrap_or_else(|| panic!("{}", checked.text)));
        assert!(
            quote.find("= 1;") == mark.find('^') && quote.len() < 250 && !quote.contains('\x1b'),
            "{}",
            checked.text
        );
    }
}

#[test]
fn a_linked_program_is_quoted_from_the_right_unit() {
    let statements = r#"
        const char *texts[] = {
            "void put(global int *out);\nkernel void fill(global int *out) {\n    put(out); // the caller's line\n}",
            "\nvoid put(global int *out) {\n    out[get_global_id(0)] = 1;\n}"};
        cl_program units[2];
        for (int i = 0; i < 2; i++) {
            units[i] = clCreateProgramWithSource(context, 1, &texts[i], NULL, NULL);
            clCompileProgram(units[i], 0, NULL, "", 0, NULL, NULL, NULL, NULL);
        }
        clReleaseProgram(program);
        program = clLinkProgram(context, 0, NULL, "", 2, units, NULL, NULL, NULL);
        clReleaseProgram(units[0]), clReleaseProgram(units[1]);
        use("fill", buffer), LAUNCH(65);"#;
    let checked = application(statements);
    let frames = &checked.findings()[0]["sides"][0]["frames"];
    let quotes = [0, 1].map(|depth| frames[depth]["quote"]["text"].as_str().unwrap().trim());
    assert_eq!(quotes, ["out[get_global_id(0)] = 1;", "put(out); // the caller's line"]);
}

#[test]
fn a_json_file_that_cannot_be_written_is_refused_before_the_run() {
    let folder = Folder::new();
    let mut command = folder.command(build_folder().join("weft"));
    let output = command.args(["check", "--json", "missing/a.json", "touch", "ran"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("missing/a.json cannot be written"));
    assert!(!output.status.success() && !folder.path("ran").exists());
}

#[test(linux_for = "gdb")]
fn gdb_stops_at_the_first_error_with_the_kernel_on_the_stack() {
    let folder = Folder::new();
    skip_unless!(!weft_tests::is_emulated(), "gdb cannot follow an emulator");
    folder.compile_application("LAUNCH(65), LAUNCH(65); clSetKernelArg(kernel, 9, 0, NULL);", &[]);
    folder.write("commands", "backtrace\ncontinue\n");
    let mut command = folder.command(build_folder().join("weft"));
    command.args(["check", "--gdb", "./app"]).stdin(std::fs::File::open(folder.path("commands")).unwrap());
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        text.matches("SIGTRAP").count() == 1 && text.contains("fill") && text.contains("exited normally"),
        "{text}"
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn without_a_debugger_the_program_goes_on() {
    let folder = Folder::new();
    folder.compile_application("LAUNCH(65);", &[]);
    let output = succeed(folder.command(folder.path("app")).env("WEFT_CHECK", "1").env("WEFT_CHECK_STOP", "1"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("has no debugger to stop in"));
}
