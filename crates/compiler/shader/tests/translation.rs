//! What a file under passes/ cannot show: the limit on depth, the bounds of loops, and refusals.

use weft_abi::{
    Variant,
    vulkan::{Features, Shader},
};
use weft_ir::Module;
use weft_shader::{Parameter, Request, compile, disassemble};

/// `body` follows an entry block that has a global pointer `v0` and an `i32`, `v1`.
fn shader(body: &str, features: &Features) -> Result<Shader, String> {
    let text = format!("file \"k.cl\"\nfunction \"k\" {{\nb0(v0: *global, v1: i32):\n{body}\n}}");
    let module: Module = text.parse().unwrap();
    weft_ir::verify(&module).unwrap();
    let request = Request {
        module: &module,
        kernel: module.functions.keys().next().unwrap(),
        parameters: &[Parameter::Value { offset: 0 }, Parameter::Value { offset: 8 }],
        arguments_size: 12,
        fences_global_memory: false,
        sub_group_size: 32,
        features,
        variant: &Variant::default(),
    };
    compile(&request)
}

fn translate(body: &str, features: &Features) -> Result<String, String> {
    disassemble(&shader(body, features)?)
}

#[test]
fn an_argument_is_a_bound_if_it_steers_a_kernel_with_a_loop_and_is_no_seed() {
    let offsets = |limit: &str, next: &str| {
        let body = format!(
            "jump b1(i32 0)\nb1(v2: i32):\nv3: i32 = add v2, i32 1\nv4: i32 = {limit}\nv5: i1 = ult v3, v4\n\
             branch v5, {next}, b2\nb2:\nstore align 4 v0, v1\nreturn"
        );
        shader(&body, &Features::TYPICAL).unwrap().loop_bounds.iter().map(|bound| bound.offset).collect::<Vec<_>>()
    };
    assert_eq!(offsets("shl v1, i32 2", "b1(v3)"), [8]);
    assert_eq!(offsets("shl v1, i32 2", "b2"), [0; 0]);
    assert_eq!(offsets("xor v1, v2", "b1(v3)"), [0; 0]);
    assert_eq!(offsets("load align 4 v0", "b1(v3)"), [0; 0]);
}

#[test]
fn a_long_chain_of_returns_nests_no_deeper_than_a_driver_allows() {
    let step =
        |at: u32| format!("v{at}: i1 = eq v1, i32 {at}\nbranch v{at}, b1, b{at}\nb{at}:\nstore align 4 v0, v{at}0000");
    let chain: String = (2..300).map(|at| format!("v{at}0000: i32 = add v1, i32 {at}\n{}\n", step(at))).collect();
    let assembly = translate(&format!("{chain}jump b1\nb1:\nreturn"), &Features::TYPICAL).unwrap();
    let mut open = Vec::new();
    let mut deepest = 0;
    for line in assembly.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["OpSelectionMerge", merge, _] => open.push(merge),
            [label, "=", "OpLabel"] => drop(open.pop_if(|merge| *merge == label)),
            _ => {}
        }
        deepest = deepest.max(open.len());
    }
    assert!(open.is_empty() && (2..=32).contains(&deepest), "the depth is {deepest}");
}

#[test]
fn what_the_gpu_lacks_is_named_with_its_line() {
    let features = Features { float64: false, atomics64: false, ..Features::TYPICAL };
    let fault = |body| translate(body, &features).unwrap_err();
    assert_eq!(fault("v2: f64 = sitofp v1 @0:7\nreturn"), "k.cl:7: this GPU has no double precision");
    assert_eq!(
        fault("v2: i64 = atomic add relaxed v0, i64 1 @0:9\nreturn"),
        "k.cl:9: this GPU has no 64-bit atomic operations"
    );
}
