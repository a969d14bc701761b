//! Offline compilation for each target.

use std::process::Command;

use weft_tests::build_folder;

const SOURCE: &str = "
    constant float weights[] = {1, 2, 3, 5, 8};
    typedef struct { float values[500]; } Big;
    kernel void saxpy(global float *y, global const float *x, float a) {
        y[get_global_id(0)] += a * x[get_global_id(0)];
    }
    kernel void varied(global Big *big, global half *halves, int n) {
        big[1] = big[0];
        vstore_half(sin(weights[n] * get_global_id(0)), get_global_id(0), halves);
    }";

fn compile(source: &str, arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernels.cl");
    std::fs::write(&file, source).unwrap();
    let mut command = weft_tests::command(build_folder().join("weft"));
    let output =
        command.arg("compile").arg(file).args(arguments).env("XDG_CACHE_HOME", folder.path()).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The compiler for Windows has no code generator for Arm or RISC-V.
fn is_built(target: &str) -> bool {
    cfg!(unix) || ["sse", "avx", "vulkan"].iter().any(|start| target.starts_with(start))
}

#[test]
fn each_target_gets_its_widest_instructions_and_links() {
    let targets = [
        ("sse2", "mulps", "%ymm"),
        ("avx2", "%ymm", "%zmm"),
        ("avx512", "%zmm", "vmulss"),
        ("aarch64", "fmla\tv", "fmadd\ts"),
        ("sve256", "ld1w", "fmla\tv"),
        ("riscv64", "vfm", "fmadd.s"),
        ("rvv256", ", 16, e32, m2", "fmadd.s"),
        ("rv64gc", "fmadd.s", "vset"),
        ("vulkan", " Fma ", "OpPhi"),
    ];
    for (target, present, absent) in targets.into_iter().filter(|(target, ..)| is_built(target)) {
        let assembly = compile(SOURCE, &["--target", target, "--kernel", "saxpy"]);
        assert!(assembly.contains(present) && !assembly.contains(absent), "{target}:\n{assembly}");
        // A report is made with the code that the device would run.
        assert!(compile(SOURCE, &["--target", target, "--report"]).contains("varied"));
    }
}

#[test]
fn debug_information_links_for_each_processor() {
    for target in ["avx2", "aarch64", "riscv64"].into_iter().filter(|target| is_built(target)) {
        for options in ["--options=-g", "--options=-g -cl-opt-disable"] {
            assert!(compile(SOURCE, &["--target", target, "--quick", options, "--report"]).contains("varied"));
        }
    }
}

#[test(linux_for = "Arm's code generator")]
fn a_loop_with_many_live_values_keeps_them_in_neon_registers() {
    let source = "kernel void attract(global float4 *out, global const float4 *points, int n) {
        float3 me = points[get_global_id(0)].xyz, sum = 0;
        for (int j = 0; j < n; j++) sum += (points[j].xyz - me) * rsqrt(dot(points[j].xyz - me, points[j].xyz - me));
        out[get_global_id(0)].xyz = sum;
    }";
    let assembly = compile(source, &["--target", "aarch64"]);
    let block = assembly.split("\n.LBB").find(|block| block.contains("fsqrt\tv")).expect("the loop is NEON code");
    assert!(!block.contains("[sp"), "{block}");
}

/// The branch becomes a choice only once the group's size is known, after the vectorizer.
#[test(linux_for = "Arm's code generator")]
fn a_choice_of_a_constant_is_no_maximum_on_arm() {
    let source = "kernel void bound(global float *out, global double *wide, global const float *in) {
        float x = in[get_global_id(0)], y = 2;
        if (x > 2) { y = x; if (get_local_size(1) > 99) out[0] = 1; }
        out[get_global_id(0)] = y;
        wide[get_global_id(0)] = x < 3 ? (double)x : 3.0;
    }";
    let assembly = compile(source, &["--target", "aarch64", "--width", "1"]);
    assert!(assembly.contains("fcm") && !assembly.contains("fmaxnm") && !assembly.contains("fminnm"), "{assembly}");
}

#[test(linux_for = "RISC-V's code generator")]
fn a_choice_of_zero_is_an_extremum_only_where_that_has_its_sign() {
    let extrema = |ty: &str, choice: &str, target: &str| {
        let source = format!(
            "kernel void k(global {ty} *all) {{ {ty} x = all[get_global_id(0)]; all[get_global_id(0)] = {choice}; }}"
        );
        let assembly = compile(&source, &["--target", target]);
        ["min.", "max."].into_iter().any(|name| assembly.contains(name))
    };
    for target in ["rv64gc", "rvv256", "sm_90"] {
        for ty in ["float", "double", "float4"] {
            assert!(extrema(ty, "x > 0 ? x : 0", target), "{ty} for {target}");
            for choice in ["x < 0 ? x : 0", "x > -0.0f ? x : -0.0f", "!(x >= 0) ? 0 : x", "0 > x ? x : 0"] {
                assert!(!extrema(ty, choice, target), "{choice} of {ty} for {target}");
            }
        }
    }
}

/// The kernel has more values at hand than there are registers, and a frame in a leaf.
#[test(linux_for = "Arm's code generator")]
fn kernels_leave_alone_what_windows_keeps_for_itself() {
    let sums: String = (0..40).map(|at| format!("ulong s{at} = in[{at}];")).collect();
    let steps: String = (0..40).map(|at| format!("s{at} = s{at} * s{} + in[i];", (at + 1) % 40)).collect();
    let source = format!(
        "kernel void k(global ulong *in, int n) {{ {sums} for (int i = 0; i < n; i++) {{ {steps} }} *in = s0; }}"
    );
    let assembly = compile(&source, &["--target", "aarch64", "--width", "1"]);
    assert!(assembly.contains("x17") && assembly.contains("x19") && !assembly.contains("x18"), "{assembly}");
    assert!(compile(&source, &["--target", "avx2", "--emit", "llvm"]).contains("noredzone"));
}

#[test]
fn ptx_that_streams_wide_vectors_is_offered_more_registers() {
    for (ty, is_offered) in [("float8", true), ("float4", false)] {
        let source = format!(
            "kernel void fold(global {ty} *out, global const {ty} *in, int n) {{
                size_t i = get_global_id(0);
                out[i] = in[i] + in[i + n] + in[i + 2 * n] + in[i + 3 * n];
            }}"
        );
        assert_eq!(compile(&source, &["--target", "sm_90"]).contains(".maxnreg 64"), is_offered, "{ty}");
    }
}

#[test]
fn ptx_keeps_the_order_of_a_reduction_that_has_no_barrier() {
    for (barrier, is_volatile) in [("", true), ("sub_group_barrier(CLK_LOCAL_MEM_FENCE);", false)] {
        let source = format!(
            "kernel void fold(local int *parts) {{
                uint id = get_sub_group_local_id();
                for (uint step = 16; step > 0; step /= 2) {{ if (id < step) parts[id] += parts[id + step]; {barrier} }}
            }}"
        );
        assert_eq!(compile(&source, &["--target", "sm_90"]).contains("ld.volatile.shared"), is_volatile);
    }
}

#[test]
fn ptx_stores_a_vector_in_parts_where_a_constant_offset_misaligns_it() {
    for (offset, store) in [(4, "st.global.v4"), (2, "st.global.v2"), (1, "st.global.u32")] {
        let source = format!(
            "kernel void fill(global int *records, int4 value) {{
                *(global int4 *)(records + 8 * get_global_id(0) + {offset}) = value;
            }}"
        );
        let ptx = compile(&source, &["--target", "sm_90"]);
        assert!(ptx.lines().filter(|line| line.contains("st.global")).all(|line| line.contains(store)), "{ptx}");
        assert!(ptx.contains(store), "{ptx}");
    }
}

#[test]
fn each_stage_can_be_shown() {
    assert!(compile(SOURCE, &["--emit", "ir", "--kernel", "saxpy"]).contains("query global_id 0"));
    assert!(compile(SOURCE, &["--emit", "llvm", "--kernel", "saxpy", "--target", "avx512"]).contains("<16 x float>"));
}

#[test]
fn a_shader_for_a_gpu_with_every_feature_is_valid() {
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        let output = command.args(["--target-env", "vulkan1.2"]).args(arguments).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    };
    for options in ["-cl-std=CL3.0", "-cl-std=CL3.0 -cl-opt-disable"] {
        let text = compile(include_str!("everything.cl"), &["--target", "vulkan", "--options", options]);
        for capability in ["Float16", "AtomicFloat32AddEXT", "WorkgroupMemoryExplicitLayout8BitAccessKHR"] {
            assert!(text.contains(&format!("OpCapability {capability}")), "{capability} is not used");
        }
        std::fs::write(folder.path().join("shader.spvasm"), text).unwrap();
        run("spirv-as", &["shader.spvasm", "-o", "shader.spv"]);
        run("spirv-val", &["--scalar-block-layout", "--workgroup-scalar-block-layout", "shader.spv"]);
    }
}
