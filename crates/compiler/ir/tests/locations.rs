//! Places in the source: their text form, and the calls that lead to them.

use weft_ir::{Function, Module, verify};

const INLINED: &str = "\
file \"k.cl\"
file \"twice.h\"
scope0 = function \"k\" @0:1
scope1 = block in scope0
scope2 = function \"twice\" @1:7 inlined @0:3:12 in scope1

function f0 \"k.wide\" {
b0(v0: i32):
    v1: i32 = add v0, v0 @1:8:14 in scope2
    jump b1 @0:4:5 in scope1
b1:
    return @0:5 in scope0
}
";

#[test]
fn columns_scopes_and_inlining_survive_the_text_form() {
    let module: Module = INLINED.parse().unwrap();
    assert_eq!(verify(&module), Ok(()));
    assert_eq!(module.to_string(), INLINED);
}

#[test]
fn a_place_names_the_calls_that_led_there() {
    let module: Module = INLINED.parse().unwrap();
    let function = module.functions.values().next().unwrap();
    let sum = function.insts_in(Function::ENTRY).next().unwrap();
    let frames = module.frames(sum.location);
    let frames =
        frames.map(|frame| format!("{} at {}", frame.function, module.display_location(frame.location).unwrap()));
    assert_eq!(frames.collect::<Vec<_>>(), ["twice at twice.h:8:14", "k at k.cl:3:12"]);
    assert_eq!(module.origin_of(function).unwrap().function, "k");
}

#[test]
fn the_verifier_refuses_a_missing_scope_and_a_cycle_of_them() {
    let fault = |old, new| verify(&INLINED.replace(old, new).parse().unwrap()).unwrap_err();
    assert_eq!(fault("14 in scope2", "14 in scope3"), "in k.wide: there is no scope3");
    assert_eq!(fault("block in scope0", "block in scope2"), "scope1 lies in a scope that does not come before it");
}
