//! Ordinary ways to index stay regular: the report names no gather for them.

use std::{io::Write, process::Stdio};

use weft_tests::{build_folder, command};

/// What `weft compile` prints for a kernel with this body.
fn compile(body: &str, options: &[&str]) -> String {
    let source = format!("kernel void k(global float *out, global const float *in, int n) {{ {body} }}");
    let mut weft = command(build_folder().join("weft"));
    weft.args(["compile", "-"]).args(options);
    let mut child = weft.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{source}");
    String::from_utf8(output.stdout).unwrap()
}

/// The kinds of the remarks on a kernel with this body, for AVX-512.
fn remarks(body: &str) -> Vec<String> {
    let text = compile(body, &["--target", "avx512", "--group", "64", "--width", "32", "--report", "--json"]);
    ["gather", "scatter", "scalar"]
        .into_iter()
        .filter(|kind| text.contains(&format!("\"{kind}\"")))
        .map(Into::into)
        .collect()
}

#[test]
fn regular_indices_need_no_gather() {
    for index in [
        "(int)get_global_id(0) + n",
        "(uint)get_global_id(0) - 1u",
        "(int)(get_group_id(0) * get_local_size(0) * 16 + get_local_id(0))",
        "get_global_id(0) * 3 + 1",
        "get_global_id(0) / 2",
        "get_local_id(0) ^ 1",
        "n - get_global_id(0)",
        "min((int)get_global_id(0), n)",
        "(get_global_id(0) + 1) % n",
    ] {
        assert_eq!(remarks(&format!("out[get_global_id(0)] = in[{index}];")), [""; 0], "{index}");
    }
}

#[test]
fn a_private_array_with_a_uniform_index_needs_no_gather() {
    let body = "float a[100] = {0};
        for (int k = 0; k < n; k++) a[k] = in[k * n + get_global_id(0)];
        out[get_global_id(0)] = a[n / 2];";
    assert_eq!(remarks(body), [""; 0]);
}

#[test]
fn a_block_needs_no_gather_wherever_its_address_comes_from() {
    let body = "int start = in[get_global_id(0)];
        intel_sub_group_block_write4((global uint *)out + start, intel_sub_group_block_read4((global uint *)in + start));";
    assert_eq!(remarks(body), [""; 0]);
}

#[test]
fn an_index_from_memory_is_reported() {
    assert_eq!(remarks("out[get_global_id(0)] = in[(int)in[get_global_id(0)]];"), ["gather"]);
    assert_eq!(remarks("out[(int)in[get_global_id(0)]] = get_global_id(0);"), ["scatter"]);
}

#[test]
fn a_work_item_that_streams_through_its_own_stretch_has_its_loop_vectorized() {
    let body = "for (int i = get_global_id(0) * n, end = i + n; i < end; i++) out[i] = 2 * in[i] + 1;";
    let text = compile(body, &["--target", "avx2", "--emit", "llvm"]);
    assert!(text.contains("store <8 x float>") && !text.contains("extractelement"), "{text}");
}

#[test]
fn only_a_loop_that_leaps_asks_for_memory_early() {
    let prefetches = |step: &str| {
        let body = format!(
            "float sum = 0;
            for (int i = get_global_id(0); i < n; i += {step}) sum += in[i];
            out[get_global_id(0)] = sum;"
        );
        compile(&body, &["--target", "avx2", "--width", "8", "--emit", "asm"]).contains("prefetcht0")
    };
    assert_eq!(["get_global_size(0)", "4096", "8"].map(prefetches), [true, true, false]);
}

#[test]
fn a_stride_is_given_in_the_source_s_terms() {
    for (index, stride) in [
        ("y * n + x", "gather: a stride of n: neighbouring work-items are 4 * n bytes apart"),
        ("(size_t)y * n * 2 + x", "gather: a stride of 2 * n:"),
        ("x + (n + 1) * y", "gather: a stride of (n + 1):"),
        ("y * get_global_size(1) + x", "gather: a stride of get_global_size(1):"),
        // It is guessed to be 1, so a gather is the rare path.
        ("y * (int)in[0]", "stride: a stride that only the run tells"),
    ] {
        let body = format!("int y = get_global_id(0), x = get_global_id(1); out[x * n + y] = in[{index}];");
        let report = compile(&body, &["--target", "avx512", "--width", "16", "--report"]);
        assert!(report.contains(stride), "{index}: {report}");
    }
}

#[test]
fn a_far_stride_is_reported_whichever_layout_is_chosen_and_a_near_one_is_not() {
    let report = |ids: &str| {
        let body = format!("size_t {ids}; out[y * n + x] = 2 * in[y * n + x];");
        compile(&body, &["--target", "avx512", "--report"])
    };
    assert!(report("y = get_global_id(0), x = get_global_id(1)").contains(": a stride of n:"));
    assert!(!report("x = get_global_id(0), y = get_global_id(1)").contains("stride"));
}
