//! What becomes of small kernels in the Weft IR. The integration tests run shaders, and have them validated.

use weft_abi::{Variant, vulkan::Features};
use weft_ir::Module;
use weft_shader::{Parameter, Request, compile, disassemble};

/// `body` follows an entry block that has a global pointer `v0` and an `i32`, `v1`.
fn translate(body: &str, features: &Features) -> Result<String, String> {
    let text = format!("file \"k.cl\"\nfunction \"k\" {{\nb0(v0: *global, v1: i32):\n{body}\n}}");
    let module: Module = text.parse().unwrap();
    weft_ir::verify(&module).unwrap();
    let request = Request {
        module: &module,
        kernel: module.functions.keys().next().unwrap(),
        parameters: &[Parameter::Value { offset: 0 }, Parameter::Value { offset: 8 }],
        arguments_size: 12,
        fences_global_memory: false,
        features,
        variant: &Variant::default(),
    };
    disassemble(&compile(&request)?)
}

fn barriers(assembly: &str) -> Vec<&str> {
    assembly.lines().filter(|line| line.contains("OpControlBarrier")).collect()
}

#[test]
fn a_block_that_several_branches_share_is_not_copied() {
    let body = "
        v2: i1 = sgt v1, i32 0
        branch v2, b1, b2
    b1:
        v3: i1 = eq v1, i32 5
        branch v3, b2, b3
    b2:
        barrier
        jump b3
    b3:
        return";
    assert_eq!(barriers(&translate(body, &Features::TYPICAL).unwrap()).len(), 1);
}

#[test]
fn a_long_chain_of_returns_nests_no_deeper_than_a_driver_allows() {
    let step =
        |at: u32| format!("v{at}: i1 = eq v1, i32 {at}\nbranch v{at}, b1, b{at}\nb{at}:\nstore align 4 v0, v{at}0000");
    let chain: String = (2..300).map(|at| format!("v{at}0000: i32 = add v1, i32 {at}\n{}\n", step(at))).collect();
    let assembly = translate(&format!("{chain}jump b1\nb1:\nreturn"), &Features::TYPICAL).unwrap();
    let (mut open, mut deepest) = (Vec::new(), 0);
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
fn a_local_barrier_orders_global_memory_only_after_a_global_write() {
    let assembly = translate("barrier\nstore align 4 v0, v1\nbarrier\nbarrier\nreturn", &Features::TYPICAL).unwrap();
    let [before, after, again] = barriers(&assembly)[..] else { panic!("{assembly}") };
    assert!(before == again && before != after, "{assembly}");
}

#[test]
fn bytes_are_stored_atomically_without_8_bit_storage() {
    let body = "store align 1 v0, i8 7\nreturn";
    let without = translate(body, &Features { storage8: false, ..Features::TYPICAL }).unwrap();
    assert!(without.contains("OpAtomicOr") && !without.contains("StorageBuffer8BitAccess"), "{without}");
    assert!(!translate(body, &Features::TYPICAL).unwrap().contains("OpAtomic"));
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
