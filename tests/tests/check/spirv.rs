//! Faults in SPIR-V whose OpLines give each instruction its line in the module's own text.

use crate::runs::{Checked, Folder, lines_of, succeed};

const HEAD: &str = r#"OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %test "test" %ids
%file = OpString "body.spvasm"
OpName %out "out"
OpDecorate %ids BuiltIn GlobalInvocationId
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%long = OpTypeInt 64 0
%long3 = OpTypeVector %long 3
%0i = OpConstant %int 0
%1i = OpConstant %int 1
%2i = OpConstant %int 2
%4i = OpConstant %int 4
%16i = OpConstant %int 16
%local_fence = OpConstant %int 0x110
%array = OpTypeArray %int %4i
%input = OpTypePointer Input %long3
%global = OpTypePointer CrossWorkgroup %int
%global_long = OpTypePointer CrossWorkgroup %long
%local = OpTypePointer Workgroup %int
%private = OpTypePointer Function %int
%private_array = OpTypePointer Function %array
%kernel = OpTypeFunction %void %global %global %local
%ids = OpVariable %input Input
%test = OpFunction %void None %kernel
%out = OpFunctionParameter %global
%in = OpFunctionParameter %global
%scratch = OpFunctionParameter %local
%entry = OpLabel
%own = OpVariable %private_array Function
%loaded = OpLoad %long3 %ids
%wide = OpCompositeExtract %long %loaded 0
%id = OpUConvert %int %wide
%local_id = OpUMod %int %id %16i
%mine = OpPtrAccessChain %global %out %id
"#;

/// A kind and a body. `{fault|mended}` gives the twins, and `;~` marks the lines to be reported.
const FAULTS: [(&str, &str); 10] = [
    ("out-of-bounds", "%next = OpPtrAccessChain %global %mine {%1i|%0i}\nOpStore %next %id ;~"),
    ("out-of-bounds", "%slot = OpPtrAccessChain %local %scratch {%id|%local_id}\nOpStore %slot %id ;~"),
    (
        "out-of-bounds",
        "%at = OpUMod %int %id {%16i|%4i}\n%slot = OpAccessChain %private %own %at\nOpStore %slot %id ;~",
    ),
    (
        "misaligned",
        "%word = OpPtrAccessChain %global %in {%1i|%2i}
        %pair = OpBitcast %global_long %word
        %value = OpLoad %long %pair Aligned 8 ;~
        %low = OpUConvert %int %value
        OpStore %mine %low",
    ),
    ("forbidden-access", "%slot = OpPtrAccessChain %global {%in|%out} %id\nOpStore %slot %id ;~"),
    (
        "uninitialized",
        "%slot = OpPtrAccessChain %local %scratch %local_id
        {OpNop|OpStore %slot %id}
        %value = OpLoad %int %slot ;~
        OpStore %mine %value",
    ),
    (
        "race",
        "%slot = OpPtrAccessChain %local %scratch %local_id
        OpStore %slot %0i
        OpControlBarrier %2i %2i %local_fence
        OpStore %slot %16i ;~
        {OpNop|OpControlBarrier %2i %2i %local_fence}
        %value = OpLoad %int %scratch ;~
        OpStore %mine %value",
    ),
    ("race", "OpStore {%out|%mine} %id ;~"),
    (
        "divergence",
        "%is_early = OpULessThan %bool %id {%4i|%16i}
        OpBranchConditional %is_early %then %end
        %then = OpLabel
        OpControlBarrier %2i %2i %local_fence ;~
        OpBranch %end
        %end = OpLabel",
    ),
    (
        "division-by-zero",
        "%divisor = OpIAdd %int %id {%0i|%1i}\n%value = OpUDiv %int %16i %divisor ;~\nOpStore %mine %value",
    ),
];

fn check(folder: &Folder, body: &str, twin: usize) -> Checked {
    let pieces = body.split(['{', '}']).map(|piece| piece.split('|').nth(twin).unwrap_or(piece));
    let body: String = pieces.collect();
    let lines = (1..).zip(body.lines()).map(|(number, line)| format!("OpLine %file {number} 0\n{line}\n"));
    folder.write("body.spvasm", &body);
    folder.write("module.spvasm", format!("{HEAD}{}OpReturn\nOpFunctionEnd\n", lines.collect::<String>()));
    succeed(folder.command("spirv-as").args(["--target-env", "spv1.2", "module.spvasm", "-o", "module.spv"]));
    folder.check(&["./launch", "module.spv", "", "test:out,in,scratch"])
}

#[test]
fn faults_are_found_at_their_lines() {
    let folder = Folder::with_launcher();
    for (kind, body) in FAULTS {
        let checked = check(&folder, body, 0);
        let mut found: Vec<_> = checked.findings().iter().flat_map(lines_of).collect();
        found.sort_unstable();
        found.dedup();
        let marked = (1..).zip(body.lines()).filter(|(_, line)| line.ends_with(";~"));
        assert_eq!(found, marked.map(|(number, _)| number).collect::<Vec<_>>(), "{body}\n{}", checked.text);
        assert!(checked.counts().iter().all(|&(found, _)| found == kind), "{}", checked.text);
        checked.assert_says(";~\n");
        check(&folder, body, 1).assert_clean();
    }
}
