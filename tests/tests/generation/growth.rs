//! Very long kernels give right results, and LLVM is handed nothing that takes it quadratic time.

use std::{io::Write, process::Stdio};

use weft_tests::{Cl, build_folder, command, skip_unless, sys::CL_DEVICE_NAME};

use crate::in_each_tier;

const ITEMS: u32 = 128;

/// A kernel whose statements change `a` and `b`. `n` is 3.
fn kernel(functions: &str, statements: &str) -> String {
    format!(
        "{functions}
        kernel void k(global uint *out, uint n) {{
            uint i = get_global_id(0), a = i * 2654435761u, b = i;
            {statements}
            out[i] = a ^ b;
        }}"
    )
}

fn repeat(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|step| line(step) + "\n").collect()
}

fn mix(a: u32, step: u32) -> u32 {
    a.wrapping_mul(69069).wrapping_add(step)
}

/// Compares `a ^ b` with what `want` makes of their first values. The output has `rows` rows.
fn check(source: &str, rows: usize, want: impl Fn(u32, u32) -> Vec<u32>) {
    in_each_tier(|cl, options| {
        let out = cl.zeroed::<u32>(rows * ITEMS as usize);
        cl.kernel_with(source, options).run(ITEMS as usize, &[&out, &3u32]);
        let out = out.read();
        for id in 0..ITEMS {
            let column: Vec<u32> = out.iter().copied().skip(id as usize).step_by(ITEMS as usize).collect();
            assert_eq!(column, want(id.wrapping_mul(2654435761), id), "work-item {id}, with {options}");
        }
    });
}

/// What `weft compile` prints.
fn compile(source: &str, arguments: &str) -> String {
    let mut weft = command(build_folder().join("weft"));
    weft.args(["compile", "-"]).args(arguments.split(' '));
    let mut child = weft.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{arguments}");
    String::from_utf8(output.stdout).unwrap()
}

/// The most lines with this text in any one function that LLVM's code generator gets for a CPU.
fn most_in_a_function(source: &str, text: &str) -> usize {
    let module = compile(source, "--target avx2 --group 64 --quick --emit llvm");
    module.split("\ndefine ").map(|function| function.lines().filter(|line| line.contains(text)).count()).max().unwrap()
}

/// Every third case falls through, and the values have gaps.
fn switch(selector: &str, cases: u32) -> String {
    let case =
        |step| format!("case {}u: a = a * 69069u + {step}u; {}", 3 * step, if step % 3 == 0 { "" } else { "break;" });
    kernel("", &format!("switch ({selector}) {{ {} default: b = ~b; }}", repeat(cases, case)))
}

#[test]
fn a_long_switch_takes_each_work_item_to_its_case() {
    check(&switch("i * 7", 300), 1, |a, b| {
        let step = b * 7 / 3;
        vec![match (b * 7 % 3, step % 3) {
            (0, 0) => mix(mix(a, step), step + 1) ^ b,
            (0, _) => mix(a, step) ^ b,
            _ => a ^ !b,
        }]
    });
}

#[test]
fn a_long_switch_is_a_tree_only_if_it_diverges() {
    let after_vectorization = |selector| {
        let text = compile(&switch(selector, 256), "--target avx2 --width 8 --quick --emit ir");
        text.split_once("After vectorization").unwrap().1.to_owned()
    };
    let range_tests = |text: &str| text.lines().filter(|line| line.contains("i1x8 = ult")).count();
    let uniform = after_vectorization("n");
    assert!(uniform.contains("switch"), "{uniform}");
    // Four leaves of 64 cases.
    assert_eq!(range_tests(&after_vectorization("a")), range_tests(&uniform) + 3);
}

#[test]
fn a_chain_of_calls_is_inlined_whole() {
    let function = |step| format!("uint f{}(uint a) {{ return (f{step}(a) * 69069u + {step}u) ^ a; }}", step + 1);
    let source = kernel(
        &format!("uint f0(uint a) {{ return a + get_global_id(0); }}\n{}", repeat(500, function)),
        "a = f500(a);",
    );
    check(&source, 1, |a, b| vec![(0..500).fold(a.wrapping_add(b), |inner, step| mix(inner, step) ^ a) ^ b]);
    assert_eq!(compile(&source, "--target vulkan --emit llvm").matches("\ndefine ").count(), 1);
}

fn stores(count: u32) -> String {
    kernel("", &repeat(count, |step| format!("a = a * 69069u + {step}u; out[i + {}] = a;", (step + 1) * ITEMS)))
}

#[test]
fn many_stores_are_all_made() {
    check(&stores(1100), 1101, |mut a, b| {
        let mut column = vec![0];
        for step in 0..1100 {
            a = mix(a, step);
            column.push(a);
        }
        column[0] = a ^ b;
        column
    });
}

/// Some work-items return early, and a private array lives through all the loops.
fn loops(count: u32) -> String {
    let one = |step| {
        format!(
            "for (uint j = a >> 30; j > 0; j--) a = a * 69069u + {step}u;
            kept[a % 4] += a;
            if (a % 509 == 1) {{ out[i] = {step}; return; }}"
        )
    };
    kernel("", &format!("uint kept[4] = {{0}}; {} b += kept[n];", repeat(count, one)))
}

#[test]
fn many_loops_keep_their_values_and_their_exits() {
    skip_unless!(!Cl::new().device_text(CL_DEVICE_NAME).contains("llvmpipe"), "lavapipe's compiler takes minutes");
    check(&loops(160), 1, |mut a, b| {
        let mut kept = [0u32; 4];
        for step in 0..160 {
            a = (0..a >> 30).fold(a, |a, _| mix(a, step));
            kept[a as usize % 4] = kept[a as usize % 4].wrapping_add(a);
            if a % 509 == 1 {
                return vec![step];
            }
        }
        vec![a ^ b.wrapping_add(kept[3])]
    });
}

#[test]
fn no_function_for_a_cpu_grows_with_the_kernel() {
    let printfs = kernel("", &repeat(400, |step| format!("if (a == {step}) printf(\"{step} %u\", b);")));
    for (shape, source) in
        [("switch", switch("a", 1000)), ("stores", stores(1200)), ("loops", loops(300)), ("printfs", printfs)]
    {
        let blocks = most_in_a_function(&source, "; preds = ");
        assert!((50..=800).contains(&blocks), "{blocks} blocks for {shape}");
    }
}

#[test]
fn ptx_unrolls_a_bounded_number_of_loops() {
    let products = |count| {
        let one = |step| format!("for (uint j = 0; j < n; j++) a = a * 69069u + (a >> 7) + {step}u;");
        compile(&kernel("", &repeat(count, one)), "--target sm_80 --emit llvm").matches(", 69069").count()
    };
    assert!(products(2) > 2 * 2);
    assert!(products(160) <= products(80) + 80);
}
