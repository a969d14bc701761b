//! OpLine gives instructions their places in the source.

use weft_tests::{Cl, build_folder};

use crate::tools::{Parts, build, results};

/// `test` stores 3 by way of a helper in another file, and 2 with no place. Two OpLines are faulty.
fn module() -> Vec<u8> {
    let decorations = r#"%main = OpString "k.cl"
        %header = OpString "put \"it\".h"
        OpName %put "put""#;
    let definitions = "%put = OpFunction %void None %kernel
        %place = OpFunctionParameter %ints
        %start = OpLabel
        OpLine %header 2 12
        OpStore %place %3i
        OpLine %main 30 70000
        OpReturn
        OpFunctionEnd";
    let body = "OpLine %main 7 5
        %second = OpPtrAccessChain %ints %out %1i
        %call = OpFunctionCall %void %put %second
        OpLine %int 8 1
        %copy = OpCopyObject %int %2i
        OpNoLine";
    Parts { decorations, definitions, body, results: "%copy", ..Parts::default() }.assemble()
}

#[test]
fn a_module_with_lines_runs() {
    let cl = Cl::new();
    assert_eq!(results(&cl, &build(&cl, &module()), 2), [2, 3]);
}

#[test]
fn a_store_keeps_its_place_and_the_call_that_leads_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("k.spv");
    std::fs::write(&file, module()).unwrap();
    let mut command = weft_tests::command(build_folder().join("weft"));
    let output = command.args(["compile", "--emit", "ir", "--width", "1"]).arg(file).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let (_, vectorized) = text.split_once("; After").expect(&text);
    for expected in [
        "file \"k.cl\"\nfile \"put \\\"it\\\".h\"\n",
        "scope0 = function \"test\" @0:7\n",
        "scope1 = function \"put\" @1:2 inlined @0:7:5 in scope0\n",
        "i32 3 @1:2:12 in scope1\n",
    ] {
        assert!(vectorized.contains(expected), "{expected:?} is not in:\n{vectorized}");
    }
}
