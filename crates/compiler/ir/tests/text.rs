//! The printer, the parser and the verifier.

use weft_ir::{Module, verify};

const EVERYTHING: &str = include_str!("everything.ir");

#[test]
fn printing_gives_back_what_was_parsed() {
    let module: Module = EVERYTHING.parse().unwrap();
    assert_eq!(verify(&module), Ok(()));
    assert_eq!(module.to_string(), EVERYTHING);
}

#[test]
fn a_text_cut_anywhere_is_read_or_refused() {
    let refused = (0..EVERYTHING.len()).filter(|&end| EVERYTHING[..end].parse::<Module>().is_err()).count();
    assert!(refused > EVERYTHING.len() * 9 / 10, "only {refused} cuts were refused");
}

#[test]
fn a_parse_error_names_its_line() {
    let error = "function \"f\" {\nb0:\n  return v7\n}".parse::<Module>().unwrap_err();
    assert_eq!(error.to_string(), "line 3: expected a value that is defined, found `v7`");
}

#[test]
fn the_verifier_names_each_fault() {
    for (body, fault) in [
        ("v1: i64 = add v0, v0\n return", "do not fit"),
        ("v1: i32 = fadd v0, v0\n return", "do not fit"),
        ("v1: i32 = zext v0\n return", "do not fit"),
        ("v1: i32 = load align 3 *global 0\n return", "alignment"),
        ("v1: i32 = add v1, v0\n return", "v1 is not defined on every path"),
        ("branch i1 1, b1, b2\nb1:\n v1: i32 = freeze v0\n jump b2\nb2:\n v2: i32 = freeze v1\n return", "every path"),
        ("jump b1(i64 0)\nb1(v1: i32):\n return", "parameters of b1"),
        ("branch v0, b1, b1\nb1:\n return", "no i1"),
        ("switch v0 [1, 1], b1, b1, b1\nb1:\n return", "repeated"),
        ("return v0", "what the function returns"),
        ("jump b0(v0)", "the entry"),
        ("call f0 v0\n return", "calls itself"),
        ("call f1 v0\n return", "no such function"),
        ("v1: i8 = load align 1 *constant g0\n return", "no pointer to a global"),
    ] {
        let module: Module = format!("function \"f\" {{\nb0(v0: i32):\n{body}\n}}").parse().unwrap();
        let found = verify(&module).expect_err(body);
        assert!(found.contains(fault), "{body}: {found}");
    }
}
