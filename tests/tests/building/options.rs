//! Build options.

use weft_tests::{Cl, sys::CL_INVALID_BUILD_OPTIONS};

use crate::{Scratch, assert_says, evaluate, failure_log, stored, storing};

#[test]
fn macros_are_defined_in_every_spelling() {
    let cl = Cl::new();
    for (options, expression, expected) in [
        ("-DA", "A", 1),
        ("-D A=5", "A", 5),
        ("\t-DA=2\n -DB=3 ", "A * B", 6),
        ("-DA=1 -UA -DA=7", "A", 7),
        ("-D TWICE(x)=(2*(x))", "TWICE(4)", 8),
        ("-D \"A=1 + 2\"", "A", 3),
        ("-DA=\"1 + 3\"", "A", 4),
        ("-DA='x'", "A", 120),
        (r#"-DA=\"abc\""#, "sizeof A", 4),
        ("-D TEXT(x)=#x", "sizeof TEXT(ab)", 3),
        ("-DA=", "A 9", 9),
    ] {
        assert_eq!(evaluate(&cl, expression, options), expected, "{options}");
    }
}

#[test]
fn a_folder_of_headers_may_have_spaces_in_its_path() {
    let (cl, scratch) = (Cl::new(), Scratch::new());
    scratch.write("value.h", b"\xef\xbb\xbf// caf\xe9\r\n#define VALUE 12\r\n");
    let source = format!("#include <value.h>\n{}", storing("VALUE"));
    let folder = scratch.path.to_str().unwrap();
    let escaped = folder.replace(' ', "\\ ");
    for options in
        [format!("-I \"{folder}\""), format!("-I\"{folder}\""), format!("-I '{folder}'"), format!("-I{escaped}")]
    {
        assert_eq!(stored(&cl, &cl.build_with(&source, &options)), 12, "{options}");
    }
}

/// A compiler that has been idle has begun the next build, with the options of the last.
#[test]
fn a_build_after_a_pause_owes_nothing_to_the_one_before() {
    let cl = Cl::new();
    let scratch = Scratch::new();
    let options = format!("-I \"{}/later\" -DGIVEN=", scratch.path.display());
    let pause = || std::thread::sleep(std::time::Duration::from_millis(100));
    let first = format!("#define LEFT 1\n{}", storing("GIVEN"));
    assert_eq!(stored(&cl, &cl.build_with(&first, &format!("{options}1"))), 1);
    pause();
    scratch.write("later/value.h", "#ifndef LEFT\n#define VALUE 10\n#endif\n");
    let second = format!("#include <value.h>\n{}", storing("VALUE + GIVEN"));
    assert_eq!(stored(&cl, &cl.build_with(&second, &format!("{options}1"))), 11);
    pause();
    assert_eq!(stored(&cl, &cl.build_with(&second, &format!("{options}2"))), 12);
}

#[test]
fn the_language_version_follows_the_option() {
    let cl = Cl::new();
    assert_eq!(evaluate(&cl, "__OPENCL_C_VERSION__", ""), 120);
    let newest = evaluate(&cl, "__OPENCL_VERSION__", "");
    for (name, version) in [("1.1", 110), ("1.2", 120), ("2.0", 200), ("3.0", 300), ("3.1", 310)] {
        let option = format!("-cl-std=CL{name}");
        if version <= newest {
            assert_eq!(evaluate(&cl, "__OPENCL_C_VERSION__", &option), version);
        } else {
            assert_says(&failure_log(&cl, storing(1), &option), "newer than this device's");
        }
    }
}

#[test]
fn the_specifications_options_are_all_taken() {
    let options = "-cl-single-precision-constant -cl-denorms-are-zero -cl-opt-disable -cl-strict-aliasing \
                   -cl-uniform-work-group-size -cl-no-subgroup-ifp -cl-mad-enable -cl-no-signed-zeros \
                   -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math -w -Werror \
                   -cl-kernel-arg-info -g";
    assert_eq!(evaluate(&Cl::new(), "__FAST_RELAXED_MATH__ + sizeof 1.0", options), 5);
}

#[test]
fn warnings_can_be_silenced_or_made_errors() {
    let (cl, source) = (Cl::new(), format!("#warning here\n{}", storing(1)));
    assert_eq!(cl.build_with(&source, "-w").log(), "");
    assert_says(&failure_log(&cl, &source, "-Werror"), "error: here");
}

#[test]
fn a_bad_option_is_named() {
    let cl = Cl::new();
    for (options, cause) in [
        ("-cl-no-such-option", "-cl-no-such-option"),
        ("-o /tmp/file", "-o"),
        ("-Xclang -load", "-Xclang"),
        ("-Wp,-MD,file", "-Wp,"),
        ("@file", "@file"),
        ("-I", "needs a value"),
        ("-D 1=2", "1=2"),
        ("-cl-std=CL9.9", "CL9.9"),
        ("-DA=\"open", "never closed"),
        ("-create-library", "-create-library"),
    ] {
        let failure = cl.try_build(storing(1), options).expect_err(options);
        assert_eq!(failure.code, CL_INVALID_BUILD_OPTIONS, "{options}");
        assert_says(&failure.log, cause);
    }
}
