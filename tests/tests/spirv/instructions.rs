//! Instructions that OpenCL C does not lead to.

use weft_tests::{Cl, skip_unless, status, sys::*};

use crate::tools::{Parts, build, results};

#[track_caller]
fn expect(parts: Parts, expected: &[i32]) {
    let cl = Cl::new();
    assert_eq!(results(&cl, &build(&cl, &parts.assemble()), expected.len()), expected);
}

pub const SPECIALIZED: Parts = Parts {
    head: "",
    decorations: "OpDecorate %length SpecId 7\nOpDecorate %flag SpecId 8",
    definitions: "%length = OpSpecConstant %int 2
        %flag = OpSpecConstantFalse %bool
        %twice = OpSpecConstantOp %int IMul %length %2i
        %chosen = OpSpecConstantOp %int Select %flag %twice %3i
        %array = OpTypeArray %int %twice
        %array_pointer = OpTypePointer Function %array",
    body: "%variable = OpVariable %array_pointer Function\n%size = OpSizeOf %int %variable",
    results: "%size %chosen",
};

#[test]
fn specialization_constants_reach_expressions_and_array_lengths() {
    expect(SPECIALIZED, &[16, 3]);
    let cl = Cl::new();
    let program = cl.program_from_il(&SPECIALIZED.assemble()).unwrap();
    let set = |id, bytes: &[u8]| {
        // SAFETY: the value has that size.
        status(unsafe { clSetProgramSpecializationConstant(program.raw(), id, bytes.len(), bytes.as_ptr().cast()) })
    };
    assert_eq!(set(9, &[0; 4]), Err(CL_INVALID_SPEC_ID));
    assert_eq!(set(7, &[0; 8]), Err(CL_INVALID_VALUE));
    set(7, &5i32.to_ne_bytes()).unwrap();
    set(8, &[2]).unwrap();
    program.try_build("").unwrap();
    assert_eq!(results(&cl, &program, 2), [40, 10]);
}

pub const AGGREGATES: Parts = Parts {
    head: "",
    decorations: "",
    definitions: "%pair = OpTypeArray %int %2i
        %record = OpTypeStruct %float %pair
        %left_pair = OpConstantComposite %pair %1i %2i
        %half = OpConstant %float 0.5
        %left = OpConstantComposite %record %half %left_pair
        %right = OpConstantNull %record
        %change_type = OpTypeFunction %record %record
        %change = OpFunction %record None %change_type
        %given = OpFunctionParameter %record
        %change_entry = OpLabel
        %changed = OpCompositeInsert %record %3i %given 1 0
        OpReturnValue %changed
        OpFunctionEnd",
    body: "OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %record %left %entry %b %loop
        %b = OpPhi %record %right %entry %a %loop
        %turn = OpPhi %int %0i %entry %next %loop
        %next = OpIAdd %int %turn %1i
        %again = OpULessThan %bool %turn %3i
        OpBranchConditional %again %loop %done
        %done = OpLabel
        %c = OpFunctionCall %record %change %b
        %d = OpSelect %record %again %a %c
        %a1 = OpCompositeExtract %int %a 1 1
        %b0 = OpCompositeExtract %int %b 1 0
        %d0 = OpCompositeExtract %int %d 1 0
        %d1 = OpCompositeExtract %int %d 1 1",
    results: "%a1 %b0 %d0 %d1",
};

#[test]
fn structs_are_values_in_phis_calls_and_selections() {
    expect(AGGREGATES, &[0, 1, 3, 2]);
}

pub const ARITHMETIC: Parts = Parts {
    head: "OpCapability DotProduct\nOpCapability DotProductInput4x8BitPacked\nOpCapability BitInstructions",
    decorations: "OpDecorate %rounded FPRoundingMode RTN",
    definitions: "%minus7 = OpConstant %int 0xfffffff9
        %bytes = OpConstant %int 0xff0102fe
        %minus7f = OpConstant %float -7.5
        %2f = OpConstant %float 2
        %halves = OpTypeStruct %int %int",
    body: "%modulus = OpSMod %int %minus7 %3i
        %remainder = OpSRem %int %minus7 %3i
        %float_modulus = OpFMod %float %minus7f %2f
        %doubled = OpFMul %float %float_modulus %2f
        %whole = OpConvertFToS %int %doubled
        %rounded = OpConvertFToS %int %minus7f
        %sum = OpIAddCarry %halves %minus7 %minus7
        %carry = OpCompositeExtract %int %sum 1
        %product = OpSMulExtended %halves %minus7 %3i
        %high = OpCompositeExtract %int %product 1
        %dot = OpSUDot %int %bytes %bytes PackedVectorFormat4x8Bit
        %field = OpBitFieldSExtract %int %minus7 %1i %3i
        %clamped = OpSatConvertSToU %int %minus7",
    results: "%modulus %remainder %whole %rounded %carry %high %dot %field %clamped",
};

#[test]
fn arithmetic_follows_the_signs_and_roundings_that_it_names() {
    expect(ARITHMETIC, &[2, -1, 1, -8, 1, -1, -255 + 1 + 4 - 2 * 254, -4, 0]);
}

const SWITCH: Parts = Parts {
    head: "",
    decorations: "",
    definitions: "",
    body: "%selector = OpLoad %int %out
        OpSwitch %selector %other 0 %join 5 %join
        %other = OpLabel
        OpBranch %join
        %join = OpLabel
        %taken = OpPhi %int %2i %entry %3i %other",
    results: "%taken",
};

#[test]
fn several_cases_may_share_a_target_with_a_phi() {
    expect(SWITCH, &[2]);
}

#[test]
fn a_module_may_have_either_byte_order() {
    let cl = Cl::new();
    let mut module = SWITCH.assemble();
    module.chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(results(&cl, &build(&cl, &module), 1), [2]);
}

#[test]
fn an_imported_function_links_with_one_from_source() {
    let parts = Parts {
        head: "OpCapability Linkage",
        decorations: r#"OpDecorate %triple LinkageAttributes "triple" Import"#,
        definitions: "%unary = OpTypeFunction %int %int
            %triple = OpFunction %int None %unary
            %x = OpFunctionParameter %int
            OpFunctionEnd",
        body: "%six = OpFunctionCall %int %triple %2i",
        results: "%six",
    };
    let cl = Cl::new();
    let objects =
        [cl.program_from_il(&parts.assemble()).unwrap(), cl.program_from_source("int triple(int x) { return 3 * x; }")];
    let handles = objects.each_ref().map(|object| object.raw());
    let (null, none) = (std::ptr::null, std::ptr::null_mut());
    // SAFETY: the programs are live, and the new handle gets one owner.
    let linked = unsafe {
        for handle in handles {
            status(clCompileProgram(handle, 0, null(), c"".as_ptr(), 0, null(), std::ptr::null(), None, none)).unwrap();
        }
        let link = |code| clLinkProgram(cl.context(), 0, null(), c"".as_ptr(), 2, handles.as_ptr(), None, none, code);
        cl.adopt_program(weft_tests::create(link).unwrap())
    };
    assert_eq!(results(&cl, &linked, 1), [6]);
}

/// Otherwise a loop that polls the object would read it once, and never end.
#[test]
fn every_access_to_an_object_that_is_decorated_volatile_is_volatile() {
    let body = "%second = OpPtrAccessChain %ints %out %1i\n%value = OpLoad %int %second";
    for (decorations, count) in [("OpDecorate %out Volatile", 2), ("", 0)] {
        let module = Parts { decorations, body, results: "%value", ..Parts::default() }.assemble();
        let text = weft_spirv_reader::translate(&module, &[], &|_| true).unwrap();
        assert_eq!(text.matches("load volatile").count() + text.matches("store volatile").count(), count, "{text}");
    }
}

#[test]
fn a_clock_gives_one_long_or_two_words() {
    skip_unless!(Cl::new().has_extension("cl_khr_kernel_clock"), "no kernel clock");
    let parts = Parts {
        head: "OpCapability ShaderClockKHR\nOpExtension \"SPV_KHR_shader_clock\"",
        definitions: "%long = OpTypeInt 64 0\n%int2 = OpTypeVector %int 2\n%never = OpConstant %long 0",
        body: "%first = OpReadClockKHR %long %3i
            %words = OpReadClockKHR %int2 %3i
            %second = OpBitcast %long %words
            %has_begun = OpULessThan %bool %never %first
            %is_ordered = OpULessThanEqual %bool %first %second
            %begun = OpSelect %int %has_begun %1i %0i
            %ordered = OpSelect %int %is_ordered %1i %0i",
        results: "%begun %ordered",
        ..Parts::default()
    };
    expect(parts, &[1, 1]);
}

#[test]
fn an_initializer_runs_before_the_kernels_and_is_none_of_them() {
    let parts = Parts {
        decorations: "OpEntryPoint Kernel %set_up \"set_up\"\nOpExecutionMode %set_up Initializer",
        definitions: "%variable = OpVariable %ints CrossWorkgroup %1i
            %procedure = OpTypeFunction %void
            %set_up = OpFunction %void None %procedure
            %set_up_entry = OpLabel
            %old = OpLoad %int %variable
            %new = OpIAdd %int %old %2i
            OpStore %variable %new
            OpReturn
            OpFunctionEnd",
        body: "%found = OpLoad %int %variable",
        results: "%found",
        ..Parts::default()
    };
    expect(parts, &[3]);
    build(&Cl::new(), &parts.assemble()).only_kernel();
}

#[test]
fn a_depth_is_written_and_read_as_one_float_or_as_four() {
    let cl = Cl::new();
    let module = crate::tools::assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability ImageBasic
        OpCapability ImageReadWrite
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %test "test"
        %void = OpTypeVoid
        %int = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %int2 = OpTypeVector %int 2
        %float4 = OpTypeVector %float 4
        %floats = OpTypePointer CrossWorkgroup %float
        %depths = OpTypeImage %void 2D 1 0 0 0 Unknown ReadWrite
        %kernel = OpTypeFunction %void %depths %floats
        %origin = OpConstantNull %int2
        %test = OpFunction %void None %kernel
        %image = OpFunctionParameter %depths
        %out = OpFunctionParameter %floats
        %entry = OpLabel
        %one = OpImageRead %float %image %origin
        %four = OpImageRead %float4 %image %origin
        %first = OpCompositeExtract %float %four 0
        %sum = OpFAdd %float %one %first
        OpImageWrite %image %origin %sum
        OpStore %out %sum
        OpReturn
        OpFunctionEnd"#,
    );
    let format = cl_image_format { image_channel_order: CL_DEPTH, image_channel_data_type: CL_FLOAT };
    // SAFETY: zeros describe no image until the fields are set, there is one pixel, and the new handle gets one owner.
    let image = unsafe {
        let shape =
            cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width: 1, image_height: 1, ..std::mem::zeroed() };
        let mut pixel = 1.5f32;
        let host = (&raw mut pixel).cast();
        let raw =
            weft_tests::create(|code| clCreateImage(cl.context(), CL_MEM_COPY_HOST_PTR, &format, &shape, host, code));
        weft_tests::Owned::new(raw.unwrap(), clReleaseMemObject)
    };
    let (kernel, out) = (build(&cl, &module).kernel("test"), cl.zeroed::<f32>(1));
    (0..2).for_each(|_| kernel.run(1, &[&image, &out]));
    assert_eq!(out.read(), [6.0]);
}
