//! The group instructions of `SPV_KHR_uniform_group_instructions` and `SPV_INTEL_subgroups`.

use weft_tests::{Cl, Range, skip_unless};

use crate::tools::{assemble, build};

/// Two sub-groups of 8.
const GROUP: usize = 16;

/// Instructions that define `%r`, an `%int`, and its value for the work-item with an index among all the values.
type Case = (&'static str, fn(&[i32], usize) -> i32);

/// `%x` is a work-item's value, `%byte` its low byte and `%odd` its low bit. `%from` and `%to` point to its sub-group's
/// first input and first output. A case without `%r` stores its own result.
fn check(cases: &[Case]) {
    let cl = Cl::new();
    skip_unless!(cl.has_sub_groups_of(8), "no sub-groups of 8");
    let mut random = fastrand::Rng::with_seed(5);
    let values: Vec<_> = (0..2 * GROUP).map(|_| random.i32(-5..100)).collect();
    for (instructions, expected) in cases {
        let store = if instructions.contains("%r =") { "OpStore %result %r" } else { "" };
        let module = assemble(&format!(
            r#"OpCapability Addresses
            OpCapability Kernel
            OpCapability Int8
            OpCapability Int64
            OpCapability Groups
            OpCapability SubgroupDispatch
            OpCapability GroupUniformArithmeticKHR
            OpCapability SubgroupShuffleINTEL
            OpCapability SubgroupBufferBlockIOINTEL
            OpExtension "SPV_INTEL_subgroups"
            OpExtension "SPV_KHR_uniform_group_instructions"
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %test "test" %ids
            OpExecutionMode %test SubgroupSize 8
            OpDecorate %ids BuiltIn GlobalLinearId
            %void = OpTypeVoid
            %bool = OpTypeBool
            %char = OpTypeInt 8 0
            %int = OpTypeInt 32 0
            %long = OpTypeInt 64 0
            %float = OpTypeFloat 32
            %int2 = OpTypeVector %int 2
            %ints = OpTypePointer CrossWorkgroup %int
            %input = OpTypePointer Input %long
            %kernel = OpTypeFunction %void %ints %ints
            %0i = OpConstant %int 0
            %1i = OpConstant %int 1
            %group = OpConstant %int 2
            %3i = OpConstant %int 3
            %high = OpConstant %long 0xf8
            %ids = OpVariable %input Input
            %test = OpFunction %void None %kernel
            %out = OpFunctionParameter %ints
            %in = OpFunctionParameter %ints
            %entry = OpLabel
            %id = OpLoad %long %ids
            %first = OpBitwiseAnd %long %id %high
            %from = OpPtrAccessChain %ints %in %first
            %to = OpPtrAccessChain %ints %out %first
            %own = OpPtrAccessChain %ints %in %id
            %result = OpPtrAccessChain %ints %out %id
            %x = OpLoad %int %own
            %negated = OpSNegate %int %x
            %byte = OpUConvert %char %x
            %bit = OpBitwiseAnd %int %x %1i
            %odd = OpINotEqual %bool %bit %0i
            {}
            {store}
            OpReturn
            OpFunctionEnd"#,
            instructions.replace("%sub_group", "%3i")
        ));
        let out = cl.zeroed::<i32>(GROUP);
        build(&cl, &module).kernel("test").run(Range::new([GROUP]).group([GROUP]), &[&out, &cl.buffer(&values)]);
        assert_eq!(out.read(), Vec::from_iter((0..GROUP).map(|own| expected(&values, own))), "{instructions}");
    }
}

fn sub_group(values: &[i32], own: usize) -> &[i32] {
    &values[own & !7..][..8]
}

#[test]
fn uniform_arithmetic_covers_a_work_group_or_a_sub_group() {
    check(&[
        ("%r = OpGroupIMulKHR %int %group InclusiveScan %x", |all, own| {
            all[..=own].iter().fold(1, |product, &x| x.wrapping_mul(product))
        }),
        ("%r = OpGroupBitwiseXorKHR %int %sub_group Reduce %x", |all, own| {
            sub_group(all, own).iter().fold(0, |bits, x| bits ^ x)
        }),
        ("%r = OpGroupBitwiseAndKHR %int %group ExclusiveScan %x", |all, own| {
            all[..own].iter().fold(-1, |bits, x| bits & x)
        }),
        ("%b = OpGroupLogicalXorKHR %bool %group InclusiveScan %odd\n%r = OpSelect %int %b %1i %0i", |all, own| {
            all[..=own].iter().sum::<i32>() & 1
        }),
        (
            "%factor = OpSelect %int %odd %3i %1i\n%f = OpConvertSToF %float %factor
            %p = OpGroupFMulKHR %float %sub_group Reduce %f\n%r = OpConvertFToS %int %p",
            |all, own| sub_group(all, own).iter().map(|x| 1 + 2 * (x & 1)).product(),
        ),
        ("%least = OpGroupSMin %char %group ExclusiveScan %byte\n%r = OpSConvert %int %least", |all, own| {
            all[..own].iter().copied().min().unwrap_or(i8::MAX.into())
        }),
    ]);
}

#[test]
fn intel_s_shuffles_and_blocks_move_values_within_a_sub_group() {
    check(&[
        ("%r = OpSubgroupShuffleINTEL %int %x %bit", |all, own| sub_group(all, own)[all[own] as usize & 1]),
        ("%r = OpSubgroupShuffleXorINTEL %int %x %3i", |all, own| all[own ^ 3]),
        ("%r = OpSubgroupShuffleDownINTEL %int %x %x %3i", |all, own| sub_group(all, own)[(own + 3) % 8]),
        (
            "%r = OpSubgroupShuffleUpINTEL %int %negated %x %3i",
            |all, own| {
                if own % 8 < 3 { -all[own + 5] } else { all[own - 3] }
            },
        ),
        ("%pair = OpSubgroupBlockReadINTEL %int2 %from\n%r = OpCompositeExtract %int %pair 1", |all, own| all[own + 8]),
        ("OpSubgroupBlockWriteINTEL %to %negated", |all, own| -all[own]),
    ]);
}
