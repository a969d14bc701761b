//! Malformed and unsupported modules get an error that names the cause.

use weft_tests::{Cl, sys::*};

use crate::tools::Parts;

#[test]
fn what_is_no_module_is_an_invalid_value() {
    let cl = Cl::new();
    let whole = Parts::default().assemble();
    let mut newer = whole.clone();
    newer[5] = 6;
    for module in [b"kernel void k() {}  ", &whole[..20], &whole[..24], &whole[..whole.len() - 1], &newer] {
        assert_eq!(cl.program_from_il(module).err(), Some(CL_INVALID_VALUE));
    }
}

#[test]
fn the_log_names_the_instruction_or_the_capability() {
    let cl = Cl::new();
    let head = |head| Parts { head, ..Parts::default() };
    let definitions = |definitions| Parts { definitions, ..Parts::default() };
    let body = |body| Parts { body, ..Parts::default() };
    let cases = [
        (head("OpCapability Pipes"), "capability Pipes is not supported"),
        (head(r#"OpExtension "SPV_INTEL_function_pointers""#), "SPV_INTEL_function_pointers"),
        (definitions("%odd = OpTypeInt 24 0"), "OpTypeInt"),
        (definitions("%queue = OpTypeQueue"), "OpTypeQueue"),
        (body("%x = OpFAdd %float %1i %2i"), "OpFAdd"),
        (body("%x = OpIAdd %int %1i %missing"), "OpIAdd"),
        (body("%x = OpDPdx %float %1i"), "OpDPdx"),
        (body("%x = OpCompositeExtract %int %1i 4"), "OpCompositeExtract"),
        (body("OpBranch %nowhere\n%here = OpLabel"), "no OpLabel"),
        (body("%x = OpExtInst %int %std sin %1i"), "sin"),
        (body("%x = OpFunctionCall %void %test %out"), "recurs"),
    ];
    for (parts, cause) in cases {
        let failure = cl.program_from_il(&parts.assemble()).unwrap().try_build("").expect_err(cause);
        assert_eq!(failure.code, CL_BUILD_PROGRAM_FAILURE);
        assert!(failure.log.contains(cause), "{cause:?} is not in {:?}", failure.log);
    }
}

#[test]
fn an_unknown_extension_is_named_before_all_that_it_brings() {
    const UNKNOWN: u32 = 60_000;
    let head = format!("OpCapability !{UNKNOWN}\nOpExtension \"SPV_NOBODY_novelty\"");
    let decorations = format!("OpDecorate %out !{UNKNOWN}");
    let body = format!("!{}", 1 << 16 | UNKNOWN);
    let module = Parts { head: &head, decorations: &decorations, body: &body, ..Parts::default() }.assemble();
    let failure = Cl::new().program_from_il(&module).unwrap().try_build("").unwrap_err();
    assert!(failure.log.contains("extension SPV_NOBODY_novelty is not supported"), "{}", failure.log);
}

#[test]
fn constants_that_double_in_size_stop_at_the_limit() {
    let mut definitions = "%type0 = OpTypeArray %int %2i\n%value0 = OpConstantComposite %type0 %1i %1i\n".to_owned();
    for (inner, outer) in (0..40).zip(1..) {
        definitions += &format!("%type{outer} = OpTypeArray %type{inner} %2i\n");
        definitions += &format!("%value{outer} = OpConstantComposite %type{outer} %value{inner} %value{inner}\n");
    }
    let module = Parts { definitions: &definitions, ..Parts::default() }.assemble();
    let failure = Cl::new().program_from_il(&module).unwrap().try_build("").unwrap_err();
    assert!(failure.log.contains("limit of 256 MiB"), "{}", failure.log);
}
