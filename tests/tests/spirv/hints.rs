//! What SYCL's compilers put into their modules.

use weft_tests::{Child, Cl};

use crate::tools::{Parts, build, results};

#[track_caller]
fn expect(parts: Parts, expected: &[i32]) {
    let cl = Cl::new();
    assert_eq!(results(&cl, &build(&cl, &parts.assemble()), expected.len()), expected);
}

#[test]
fn the_operands_of_alias_scopes_are_passed_over() {
    let parts = Parts {
        head: "OpCapability MemoryAccessAliasingINTEL\nOpExtension \"SPV_INTEL_memory_access_aliasing\"",
        decorations: "%domain = OpAliasDomainDeclINTEL
            %scope = OpAliasScopeDeclINTEL %domain
            %scopes = OpAliasScopeListDeclINTEL %scope",
        definitions: "%variable_pointer = OpTypePointer Function %int",
        body: "%variable = OpVariable %variable_pointer Function
            OpStore %variable %3i Aligned|AliasScopeINTELMask 4 %scopes
            OpCopyMemory %out %variable AliasScopeINTELMask|NoAliasINTELMask %scopes %scopes Aligned 4
            %copied = OpLoad %int %out NoAliasINTELMask %scopes",
        results: "%0i %copied",
    };
    expect(parts, &[0, 3]);
}

#[test]
fn an_imported_intrinsic_saturates() {
    let parts = Parts {
        head: "OpCapability Linkage",
        decorations: "OpDecorate %subtract LinkageAttributes \"llvm.usub.sat.i32\" Import",
        definitions: "%binary = OpTypeFunction %int %int %int
            %subtract = OpFunction %int None %binary
            %a = OpFunctionParameter %int
            %b = OpFunctionParameter %int
            OpFunctionEnd",
        body: "%zero = OpLoad %int %out
            %low = OpFunctionCall %int %subtract %zero %2i
            %high = OpFunctionCall %int %subtract %3i %zero",
        results: "%low %high",
    };
    expect(parts, &[0, 3]);
}

#[test]
fn an_instruction_may_allow_the_contraction_that_its_kernel_forbids() {
    const ALLOW_CONTRACT: u32 = 0x10000;
    let fused = |mode: u32| {
        let decorations = format!(
            "OpExecutionMode %test ContractionOff
            OpDecorate %square FPFastMathMode !{mode}
            OpDecorate %error FPFastMathMode !{mode}"
        );
        let parts = Parts {
            head: "OpCapability !5837\nOpExtension \"SPV_INTEL_fp_fast_math_mode\"",
            decorations: &decorations,
            // 1 + 2^-12, and its square as a float.
            definitions: "%bits = OpConstant %int 0x3f800800\n%rounded = OpConstant %float 0x1.002p0",
            body: "%zero = OpLoad %int %out
                %unknown = OpIAdd %int %zero %bits
                %x = OpBitcast %float %unknown
                %square = OpFMul %float %x %x
                %error = OpFSub %float %square %rounded
                %result = OpBitcast %int %error",
            results: "%result",
        };
        let cl = Cl::new();
        f32::from_bits(results(&cl, &build(&cl, &parts.assemble()), 1)[0] as u32)
    };
    // A device fuses only where its hardware does, so the same in OpenCL C says what to expect: 2^-24, or else 0.
    let cl = Cl::new();
    let source = "kernel void k(global float *out, float x) { *out = x * x - 0x1.002p0f; }";
    let contracted = cl.zeroed::<f32>(1);
    cl.build(source).kernel("k").run(1, &[&contracted, &f32::from_bits(0x3f80_0800)]);
    assert_eq!([fused(0), fused(ALLOW_CONTRACT)], [0.0, contracted.read()[0]]);
}

#[test]
fn a_format_may_lie_in_any_address_space() {
    for class in ["CrossWorkgroup", "Function"] {
        let variable = "%format = OpVariable %text_pointer".to_owned() + &format!(" {class} %text");
        let (global, local) = if class == "Function" { ("", &*variable) } else { (&*variable, "") };
        let definitions = format!(
            "%char = OpTypeInt 8 0
            %4i = OpConstant %int 4
            %chars = OpTypeArray %char %4i
            %text_pointer = OpTypePointer {class} %chars
            %generic = OpTypePointer Generic %chars
            %percent = OpConstant %char 37
            %d = OpConstant %char 100
            %semicolon = OpConstant %char 59
            %end = OpConstant %char 0
            %text = OpConstantComposite %chars %percent %d %semicolon %end
            {global}"
        );
        let body = format!(
            "{local}
            %anywhere = OpPtrCastToGeneric %generic %format
            %first = OpExtInst %int %std printf %format %2i
            %second = OpExtInst %int %std printf %anywhere %3i"
        );
        let head = "OpCapability Int8
            OpCapability GenericPointer
            OpExtension \"SPV_EXT_relaxed_printf_string_address_space\"";
        let parts =
            Parts { head, definitions: &definitions, body: &body, results: "%first %second", ..Parts::default() };
        Child::new().stdout(|| expect(parts, &[0, 0]), |text| assert_eq!(text, "2;3;"));
    }
}
