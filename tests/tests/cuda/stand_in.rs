//! What programs that were written for NVIDIA's driver ask of the device: its extensions, and inline PTX.

use weft_tests::{Cl, Range, devices, sys::*};

use crate::host_side::mocked;

/// Each line is a way in which real programs write it.
pub const INLINE_PTX: &str = r#"
    #define LANE(x) asm volatile("mov.u32 %0, %%laneid;" : "=r"(x))
    uint select_bits(uint a, uint b, uint c) {
        uint r;
        asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(r) : "r"(a), "r"(b), "r"(c), "n"(0xd8));
        return r;
    }
    kernel void k(global uint *out, global float *total) {
        uint i = get_global_id(0), lane, unescaped, low, high, larger, neighbour;
        ushort half_bits;
        ulong joined;
        double twice = i;
        float before;
        local uint shared[64];
        LANE(lane);
        __asm__("mov.u32 %0, %laneid;" : "=r"(unescaped));
        asm("mov.b64 %0, {%1, %2};" : "=l"(joined) : "r"(i), "r"(7));
        asm("mov.b64 {%0, %1}, %2;" : "=r"(low), "=r"(high) : "l"(joined + 1));
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half_bits) : "f"(1.0));
        asm("add.f64 %0, %0, %0;" : "+d"(twice));
        asm("{ .reg .pred %p;\n setp.gt.u32 %p, %[a], 9;\n" "selp.u32 %0, %[a], 9, %p; }" : "=&r"(larger) : [a] "r"(i));
        asm volatile("atom.global.add.f32 %0, [%1], %2;" : "=f"(before) : "l"(total), "f"(0.5f));
        asm("st.shared.u32 [%0], %1;" :: "l"(shared + i), "r"(i) : "memory");
        asm volatile("bar.sync 0;");
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(neighbour) : "r"(shared[63 - i]));
        vstore8((uint8)(lane + unescaped, low, high, half_bits, twice, larger, neighbour, select_bits(0, i, 15)), i, out);
    }"#;

fn run_inline_ptx(cl: &Cl) -> (Vec<u32>, f32) {
    let (out, total) = (cl.zeroed::<u32>(8 * 64), cl.zeroed::<f32>(1));
    cl.kernel(INLINE_PTX).run(Range::new([64]).group([64]), &[&out, &total]);
    (out.read(), total.read()[0])
}

#[test]
fn inline_ptx_computes() {
    let (out, total) = run_inline_ptx(&crate::gpu::gpu());
    let expected = (0..64).flat_map(|i| [i % 32 * 2, i + 1, 7, 0x3c00, 2 * i, i.max(9), 63 - (i ^ 1), i & 15]);
    assert_eq!((out, total), (expected.collect(), 32.0));
}

#[test]
fn inline_ptx_reaches_the_assembler() {
    let child = mocked().env("MOCK_SHOW", "lop3.b32 %laneid %%laneid");
    let expected = "k 1,1,1 of 64,1,1 shared 0\n lop3.b32 %laneid\n";
    child.stdout(|| drop(run_inline_ptx(&Cl::new())), |launch| assert_eq!(launch, expected));
}

fn build_faulty_ptx(cl: &Cl) {
    let source = "void sound(void) { asm volatile(\"membar.cta;\"); }
        kernel void first(void) { sound(); }
        kernel void second(global int *a) {
            sound();
            asm(\"no_such.b32 %0;\" : \"=r\"(*a));
        }";
    let failure = cl.try_build(source, "").unwrap_err();
    assert_eq!(failure.code, CL_BUILD_PROGRAM_FAILURE);
    assert!(
        failure.log.contains("<source>:5:13: ptxas error : ") && failure.log.contains("no_such"),
        "{}",
        failure.log
    );
}

#[test]
fn a_fault_in_inline_ptx_fails_the_build_at_its_line() {
    build_faulty_ptx(&crate::gpu::gpu());
}

#[test]
fn the_assemblers_message_reaches_the_log() {
    mocked().run(|| build_faulty_ptx(&Cl::new()));
}

#[test]
fn an_operand_without_a_register_fails_the_build_at_its_line() {
    mocked().run(|| {
        for operand in ["\"m\"(*a)", "\"x\"(a[0].x)", "\"l\"(*a)"] {
            let source = format!("kernel void k(global float4 *a) {{\nasm volatile(\"trap;\" :: {operand}); }}");
            let log = Cl::new().try_build(source, "").unwrap_err().log;
            assert!(log.starts_with("<source>:2:1: error: an operand of inline PTX"), "{log}");
        }
    });
}

#[test]
fn a_binary_with_inline_ptx_builds_only_for_a_cuda_device() {
    mocked().run(|| {
        let gpu = Cl::new();
        let binary = gpu.build(INLINE_PTX).binary();
        gpu.program_from_binary(&binary).unwrap().try_build("").unwrap();
        // SAFETY: it is one of the platform's devices.
        let cpu = unsafe { Cl::on(devices(CL_DEVICE_TYPE_CPU)[0], 0) };
        let log = cpu.program_from_binary(&binary).unwrap().try_build("").unwrap_err().log;
        assert!(log.contains("inline PTX runs only on a CUDA device"), "{log}");
        assert!(!cpu.has_extension("cl_nv_pragma_unroll"));
    });
}

#[test]
fn the_device_has_nvidias_vendor_and_attributes() {
    let body = || {
        let cl = Cl::new();
        assert_eq!(cl.device_text(CL_DEVICE_VENDOR), "NVIDIA Corporation");
        let attributes: Vec<u32> = (0x4000..=0x400a).map(|name| cl.device_info(name)).collect();
        let pci =
            cl.has_extension("cl_khr_pci_bus_info").then(|| cl.device_info::<[u32; 4]>(CL_DEVICE_PCI_BUS_INFO_KHR));
        print!("{attributes:?} {pci:?}");
    };
    for (board, expected) in [
        ("", "[9, 0, 65536, 32, 1, 0, 0, 2, 5, 24, 1] Some([1, 5, 3, 0])"),
        ("nano", "[5, 3, 32768, 32, 1, 1, 1, 2, 0, 0, 0] None"),
    ] {
        mocked().env("MOCK_BOARD", board).stdout(body, |answers| assert_eq!(answers, expected));
    }
}

#[test]
fn nvidias_options_reach_the_assembler() {
    mocked().run(|| {
        let log = |options| Cl::new().build_with("kernel void greedy(global int *a) { a[0]++; }", options).log();
        let usage = |count| format!("note: the kernel 'greedy' uses {count} registers, 0 bytes of stack and 0 bytes of local memory on sm_87\n");
        assert_eq!(log("-cl-nv-maxrregcount=40 -cl-nv-opt-level 3"), "");
        assert_eq!(log("-cl-nv-verbose"), usage(255));
        assert_eq!(log("-cl-nv-maxrregcount 40 -cl-nv-verbose"), usage(40));
        assert!(log("-cl-nv-cstd=CL1.2").contains("is ignored"));
    });
}

/// Neither kernel has a barrier between the steps. The first is the reduction of NVIDIA's old samples, and the second
/// passes values round a warp as OpenMM does.
#[test]
fn a_warp_runs_in_lock_step() {
    let cl = crate::gpu::gpu();
    let program = cl.build(
        "kernel void sum(global int *data) {
            volatile local int s[96];
            int i = get_local_id(0);
            s[i] = data[i];
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < 32) { s[i] += s[i + 32]; s[i] += s[i + 16]; s[i] += s[i + 8]; }
            if (i < 4) s[i] += s[i + 4];
            if (i < 2) s[i] += s[i + 2];
            if (i < 1) data[0] = s[0] + s[1];
        }
        kernel void pass(global int *data) {
            local int s[64];
            int i = get_local_id(0), warp = i & 32, own = data[i];
            s[i] = 0;
            for (int step = 0; step < 32; step++) {
                mem_fence(CLK_LOCAL_MEM_FENCE);
                bool is_odd = (own + step) & 1;
                if (is_odd) s[warp + (i + step) % 32] += own;
                mem_fence(CLK_LOCAL_MEM_FENCE);
                if (!is_odd) s[warp + (i + step + 1) % 32] += own;
            }
            mem_fence(CLK_LOCAL_MEM_FENCE);
            data[i] = s[i];
        }",
    );
    let values: Vec<i32> = (0..64).map(|i| i * i % 37).collect();
    let run = |name| {
        let data = cl.buffer(&values);
        program.kernel(name).run(Range::new([64]).group([64]), &[&data]);
        data.read()
    };
    assert_eq!(run("sum")[0], values.iter().sum());
    let mut expected = vec![0; 64];
    for (i, step) in (0..64).flat_map(|i| (0..32).map(move |step| (i, step))) {
        let is_even = (values[i] as usize + step).is_multiple_of(2);
        expected[(i & 32) + (i + step + usize::from(is_even)) % 32] += values[i];
    }
    assert_eq!(run("pass"), expected);
}
