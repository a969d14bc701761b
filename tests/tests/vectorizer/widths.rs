//! Kernels that are bound by latency, or by 64-bit arithmetic, get the work-items that they need in one step.

use std::{io::Write, process::Stdio};

use weft_tests::{build_folder, command};

/// What `weft compile` prints about the tuned code for AVX2.
fn compile(source: &str, flags: &[&str]) -> String {
    let mut weft = command(build_folder().join("weft"));
    weft.args(["compile", "-", "--target", "avx2"]).args(flags);
    let mut child = weft.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{source}");
    String::from_utf8(output.stdout).unwrap()
}

fn width(source: &str, group: &str) -> u32 {
    let text = compile(source, &["--group", group, "--report"]);
    text.split_whitespace().skip_while(|&word| word != "width").nth(1).expect(&text).parse().unwrap()
}

#[test]
fn groups_of_one_share_a_step() {
    assert!(width(crate::lone::TABLE, "1") > 1);
}

#[test]
fn only_a_match_of_several_words_counts_as_rare() {
    for (test, is_rare) in [("a == x && b == y", true), ("a == x", false), ("a == 1 && b == 2", false)] {
        let source = format!(
            "kernel void search(global uint *found, uint x, uint y) {{
                uint a = get_global_id(0) * 2654435761u, b = rotate(a, 7u) + y;
                if ({test}) found[1 + atomic_inc(found)] = a;
            }}"
        );
        assert_eq!(compile(&source, &["--emit", "ir"]).contains(" cold:"), is_rare, "{test}");
    }
}

#[test]
fn a_state_of_more_long_words_than_registers_still_runs_across_lanes() {
    let source = "#define MIX(x, a, b, c) (rotate(x, a##ul) ^ rotate(x, b##ul) ^ (x >> c))
    kernel void churn(global ulong *out, uint rounds) {
        ulong w[26], sum = 0;
        for (int i = 0; i < 26; i++) w[i] = get_global_id(0) * (2 * i + 1);
        for (uint k = 0; k < rounds; k++) {
            for (int i = 0; i < 26; i++) w[i] += MIX(w[(i + 3) % 26], 5, 23, 9) + MIX(w[(i + 11) % 26], 13, 41, 4);
        }
        for (int i = 0; i < 26; i++) sum ^= w[i];
        out[get_global_id(0)] = sum;
    }";
    assert!(width(source, "64") >= 4);
}
