//! Faults in source text, and text as people really save it.

use weft_tests::Cl;

use crate::{assert_says, failure_log, stored, storing};

#[test]
fn a_syntax_error_has_its_line_and_column() {
    let log = failure_log(&Cl::new(), "kernel void k(global int *a) {\n    a[0] = 1 +;\n}", "");
    assert_says(&log, "<source>:2:15: error: expected expression");
}

#[test]
fn an_undeclared_function_is_named() {
    let log = failure_log(&Cl::new(), "kernel void k(global int *a) {\n    *a = nowhere(1);\n}", "");
    assert_says(&log, "<source>:2:10: error");
    assert_says(&log, "'nowhere'");
}

#[test]
fn a_declared_function_without_a_body_fails_the_build() {
    let cl = Cl::new();
    for (attribute, name) in [("", "absent"), ("", "__absent"), ("__attribute__((overloadable))", "absent")] {
        let source = format!("{attribute} int {name}(int);\nkernel void k(global int *a) {{\n    *a = {name}(1);\n}}");
        let expected = format!("<source>:3:10: error: the function '{name}' is used but not defined");
        assert_says(&failure_log(&cl, source, ""), &expected);
    }
}

#[test]
fn an_external_variable_without_a_definition_fails_the_build() {
    let log = failure_log(&Cl::new(), format!("extern constant int absent;\n{}", storing("absent")), "");
    assert_says(&log, "<source>:2:");
    assert_says(&log, "the variable 'absent' is used but not defined");
}

#[test]
fn recursion_is_reported_with_its_cycle() {
    let source = "int odd(int);\nint even(int n) { return n ? odd(n - 1) / n : 1; }\n\
                  int odd(int n) { return n ? even(n - 1) / n : 0; }\n";
    let cl = Cl::new();
    for options in ["", "-cl-opt-disable"] {
        let log = failure_log(&cl, source.to_owned() + &storing("even(*out)"), options);
        assert_says(&log, "<source>:3:29: error: OpenCL C does not allow recursion: even calls odd calls even");
    }
}

#[test]
fn a_function_that_is_reached_twice_is_no_recursion() {
    let source = "int one(void) { return 1; } int two(void) { return one() + one(); }\n";
    let cl = Cl::new();
    assert_eq!(stored(&cl, &cl.build(&(source.to_owned() + &storing("two() + one()")))), 3);
}

#[test]
fn a_sub_group_size_that_no_device_has_is_refused() {
    let source = format!("__attribute__((intel_reqd_sub_group_size(7))) {}", storing(1));
    assert_says(&failure_log(&Cl::new(), source, ""), "asks for sub-groups of 7");
}

#[test]
fn a_plain_inline_function_needs_no_external_definition() {
    let cl = Cl::new();
    for attribute in ["", "__attribute__((noinline))", "__attribute__((always_inline))"] {
        let source = format!("{attribute} inline int twice(int x) {{ return 2 * x; }}\n{}", storing("twice(21)"));
        for options in ["", "-cl-opt-disable"] {
            assert_eq!(stored(&cl, &cl.build_with(&source, options)), 42);
        }
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let clean = format!("// comment\n#define SUM(a, b) \\\n    (a + b)\n{}", storing("SUM(40, 2)"));
    let forms: [Vec<u8>; 7] = [
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        format!("\u{feff}{clean}").into(),
        format!("\u{feff}// one file\n\u{feff}{clean}").into(),
        [b"// caf\xe9\n/* \xfc\xdf */\n", clean.as_bytes()].concat(),
        format!("{clean}\0").into(),
        format!("{}\x1a", clean.trim_end()).into(),
    ];
    let cl = Cl::new();
    for form in forms {
        let program = cl.try_build(&form, "-Werror").unwrap();
        assert_eq!(stored(&cl, &program), 42, "{}", form.escape_ascii());
    }
}

#[test]
fn utf16_is_named_as_the_cause() {
    let text: Vec<u8> = format!("\u{feff}{}", storing(1)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_says(&failure_log(&Cl::new(), text, ""), "UTF-16");
}

#[test]
fn a_clean_program_has_an_empty_log_and_warnings_are_kept() {
    let cl = Cl::new();
    assert_eq!(cl.build(&storing(1)).log(), "");
    // The second comes from the cache.
    for _ in 0..2 {
        assert_says(
            &cl.build(&format!("#warning look here\n{}", storing(1))).log(),
            "<source>:1:2: warning: look here",
        );
    }
}

#[test]
fn an_extension_has_its_macro_and_its_pragma_only_where_the_device_has_it() {
    let cl = Cl::new();
    let names = "cl_khr_fp16 cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_subgroup_shuffle cl_ext_float_atomics \
                 cl_intel_required_subgroup_size cl_intel_subgroups cl_khr_kernel_clock cl_khr_mipmap_image \
                 cl_khr_subgroups cl_khr_depth_images";
    let check = |name| match cl.has_extension(name) {
        true => format!("#ifndef {name}\n#error {name}\n#endif\n#pragma OPENCL EXTENSION {name} : enable\n"),
        false => format!("#ifdef {name}\n#error {name}\n#endif\n"),
    };
    let source: String = names.split(' ').map(check).collect();
    for options in ["", "-cl-std=CL1.1", "-cl-std=CL2.0", "-cl-std=CL3.0"] {
        assert_eq!(cl.build_with(&(source.clone() + &storing(1)), options).log(), "", "{options}");
    }
    let absent = format!("{source}#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable\n{}", storing(1));
    assert_says(&cl.build(&absent).log(), "unsupported OpenCL extension 'cl_khr_mipmap_image'");
}

#[test(linux_for = "/dev/zero")]
fn a_header_that_is_a_device_is_refused() {
    assert_says(&failure_log(&Cl::new(), "#include \"/dev/zero\"\n", ""), "/dev/zero");
}

#[test]
fn a_very_long_expression_is_compiled() {
    let cl = Cl::new();
    assert_eq!(stored(&cl, &cl.build(&storing(vec!["1"; 20_000].join("+")))), 20_000);
}
