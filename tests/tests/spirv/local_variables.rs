//! The initializers of `Workgroup` variables, which hold anew in every group.

use weft_tests::{Cl, Program, Range, check, create, sys::*};

use crate::tools::{Parts, assemble, build};

const CELLS: usize = 37;

/// Each work-item puts its cell of `cells`, and `single`, in `out`. Then it spoils both for the next group.
fn module(element: &str, cells: &str, single: &str) -> Vec<u8> {
    let decorations = "OpDecorate %local_id BuiltIn LocalInvocationIndex\nOpDecorate %global_id BuiltIn GlobalLinearId";
    let numbers: String = (0..CELLS).map(|cell| format!("%n{cell} = OpConstant {element} {}\n", cell + 1)).collect();
    let list: String = (0..CELLS).map(|cell| format!(" %n{cell}")).collect();
    let definitions = format!(
        "%long = OpTypeInt 64 0
        %char = OpTypeInt 8 0
        %short = OpTypeInt 16 0
        %id_pointer = OpTypePointer Input %long
        %local_id = OpVariable %id_pointer Input
        %global_id = OpVariable %id_pointer Input
        %length = OpConstant %long {CELLS}
        %last = OpConstant %long {}
        %thousand = OpConstant %int 1000
        %local_fence = OpConstant %int 272
        {numbers}
        %array = OpTypeArray {element} %length
        %zeros = OpConstantNull %array
        %counting = OpConstantComposite %array {list}
        %zero = OpConstantNull %int
        %array_pointer = OpTypePointer Workgroup %array
        %cell_pointer = OpTypePointer Workgroup {element}
        %int_pointer = OpTypePointer Workgroup %int
        %cells = OpVariable %array_pointer Workgroup {cells}
        %single = OpVariable %int_pointer Workgroup {single}",
        CELLS - 1
    );
    let body = format!(
        "%own = OpLoad %long %local_id
        %index = OpISub %long %last %own
        %cell = OpAccessChain %cell_pointer %cells %index
        %narrow = OpLoad {element} %cell
        %units = OpUConvert %int %narrow
        %thousands = OpLoad %int %single
        %scaled = OpIMul %int %thousands %thousand
        %sum = OpIAdd %int %scaled %units
        %item = OpLoad %long %global_id
        %place = OpPtrAccessChain %ints %out %item
        OpStore %place %sum
        OpControlBarrier %2i %2i %local_fence
        OpStore %cell %n7 Volatile
        %old = OpAtomicIIncrement %int %single %2i %0i"
    );
    let head = "OpCapability Int8\nOpCapability Int16";
    Parts { head, decorations, definitions: &definitions, body: &body, results: "" }.assemble()
}

#[track_caller]
fn expect_in_every_group(cl: &Cl, program: &Program, expected: impl Fn(usize) -> i32) {
    for [width, height] in [[1, 1], [5, 1], [CELLS, 1], [4, 3]] {
        let out = cl.buffer(&vec![-1; width * height * 20]);
        program.kernel("test").run(Range::new([width, height * 20]).group([width, height]), &[&out]);
        let in_a_group = (0..width * height).map(|item| expected(CELLS - 1 - item));
        assert_eq!(out.read(), Vec::from_iter(in_a_group).repeat(20), "groups of {width} by {height}");
    }
}

#[test]
fn a_null_initializer_gives_zeros() {
    let cl = Cl::new();
    for element in ["%char", "%short", "%long"] {
        expect_in_every_group(&cl, &build(&cl, &module(element, "%zeros", "%zero")), |_| 0);
    }
}

#[test]
fn any_constant_can_be_an_initializer_and_is_kept_in_a_binary() {
    let cl = Cl::new();
    for element in ["%char", "%short", "%long"] {
        let program = build(&cl, &module(element, "%counting", "%3i"));
        let saved = cl.program_from_binary(&program.binary()).unwrap();
        saved.try_build("").unwrap();
        for program in [program, saved] {
            expect_in_every_group(&cl, &program, |cell| 3001 + cell as i32);
        }
    }
}

#[test]
fn a_kernel_from_source_initializes_the_variable_of_a_linked_function() {
    let library = assemble(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Linkage
        OpMemoryModel Physical64 OpenCL
        OpDecorate %take LinkageAttributes "take_ticket" Export
        %int = OpTypeInt 32 0
        %relaxed = OpConstant %int 0
        %group = OpConstant %int 2
        %first = OpConstant %int 100
        %pointer = OpTypePointer Workgroup %int
        %next = OpVariable %pointer Workgroup %first
        %type = OpTypeFunction %int
        %take = OpFunction %int None %type
        %entry = OpLabel
        %ticket = OpAtomicIIncrement %int %next %group %relaxed
        OpReturnValue %ticket
        OpFunctionEnd"#,
    );
    let source = "int take_ticket(void);
        kernel void test(global int *out) { atomic_max(&out[get_group_id(0)], take_ticket()); }";
    let cl = Cl::new();
    let objects = [cl.program_from_il(&library).unwrap(), cl.program_from_source(source)];
    let handles = objects.each_ref().map(|object| object.raw());
    let (null, none) = (std::ptr::null, std::ptr::null_mut());
    // SAFETY: the programs are live, and the new handle gets one owner.
    let linked = unsafe {
        for handle in handles {
            check(clCompileProgram(handle, 0, null(), c"".as_ptr(), 0, null(), std::ptr::null(), None, none));
        }
        let link = |code| clLinkProgram(cl.context(), 0, null(), c"".as_ptr(), 2, handles.as_ptr(), None, none, code);
        cl.adopt_program(create(link).unwrap())
    };
    let out = cl.zeroed::<i32>(10);
    linked.kernel("test").run(Range::new([240]).group([24]), &[&out]);
    assert_eq!(out.read(), [123; 10]);
}
