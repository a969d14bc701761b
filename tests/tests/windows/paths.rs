//! Paths as Windows spells them.

use std::fs;

use weft_tests::Cl;

fn value_with(options: &[u8]) -> i32 {
    let cl = Cl::new();
    let source = "#include <sub/value.h>\nkernel void k(global int *out) { *out = VALUE + MORE; }";
    let program = cl.program_from_source(source);
    let options = std::ffi::CString::new(options).unwrap();
    let none = std::ptr::null_mut();
    let code =
        unsafe { weft_tests::sys::clBuildProgram(program.raw(), 0, std::ptr::null(), options.as_ptr(), None, none) };
    assert_eq!(code, 0, "{options:?}: {}", program.log());
    let out = cl.zeroed::<i32>(1);
    program.kernel("k").run(1, &[&out]);
    out.read()[0]
}

#[test]
fn a_folder_of_headers_may_have_spaces_backslashes_and_any_script() {
    let root = tempfile::tempdir().unwrap();
    let folder_with = |name: &str, value: i32| {
        fs::create_dir_all(root.path().join(name).join("sub")).unwrap();
        fs::write(root.path().join(name).join(r"sub\value.h"), format!("#define VALUE {value}\r\n")).unwrap();
        root.path().join(name).display().to_string()
    };
    let (plain, wide, latin) = (folder_with("new", 10), folder_with("две папки 核", 20), folder_with("café", 30));
    for (options, value) in [
        (format!(r"-I {plain}"), 10),
        (format!(r"-I{plain}\"), 10),
        (format!(r#"-I "{wide}""#), 20),
        (format!(r#"-I"{wide}\""#), 20),
        (format!(r#"-I "{}""#, wide.replace('\\', "/")), 20),
    ] {
        assert_eq!(value_with(format!("{options} -DMORE=1").as_bytes()), value + 1);
    }
    // As a C program has it, in code page 1252.
    let narrow: Vec<u8> = format!("-I {latin} -DMORE=2").chars().map(|letter| letter as u8).collect();
    assert_eq!(value_with(&narrow), 32);
}
