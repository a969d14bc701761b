//! Dot products of bytes, by each target's own instructions.

use std::{fs, process::Output};

use weft_tests::{Child, Cl, Range, build_folder, command};

/// Each pair of signs, of two varying words and with a uniform one.
const SOURCE: &str = "
    #define ALL(x, y) dot_4x8packed_ss_int(x, y), dot_4x8packed_su_int(x, y), \
                      dot_4x8packed_us_int(x, y), dot_4x8packed_uu_uint(x, y)
    kernel void dots(global int8 *out, global const uint *in, uint key) {
        uint x = in[get_global_id(0)], y = in[get_global_id(0) + 1];
        out[get_global_id(0)] = (int8)(ALL(x, y), ALL(x, key)) + (int)x;
    }";

fn all(x: u32, y: u32) -> [i32; 4] {
    let bytes = |word: u32, signed| word.to_le_bytes().map(|byte| if signed { byte as i8 as i32 } else { byte.into() });
    [(true, true), (true, false), (false, true), (false, false)]
        .map(|(first, second)| bytes(x, first).into_iter().zip(bytes(y, second)).map(|(a, b)| a * b).sum())
        .map(|dot: i32| dot.wrapping_add(x as i32))
}

fn check() {
    const ITEMS: usize = 512;
    const KEY: u32 = 0x80ff_7f01;
    let cl = Cl::new();
    let mut random = fastrand::Rng::with_seed(19);
    let mut byte = || random.choice([0, 0x7f, 0x80, 0xff, random.clone().u8(..)]).unwrap();
    let words: Vec<_> = (0..=ITEMS).map(|_| u32::from_le_bytes([(); 4].map(|()| byte()))).collect();
    let out = cl.zeroed::<[[i32; 4]; 2]>(ITEMS);
    cl.kernel(SOURCE).run(Range::new([ITEMS]).group([64]), &[&out, &cl.buffer(&words), &KEY]);
    assert_eq!(out.read(), Vec::from_iter(words.windows(2).map(|pair| [all(pair[0], pair[1]), all(pair[0], KEY)])));
}

#[test]
fn every_way_gives_the_same_sums() {
    check();
    let sets: &[_] = if cfg!(target_arch = "x86_64") { &["sse2", "avx2"] } else { &[] };
    sets.iter().for_each(|set| Child::new().env("WEFT_CPU_ISA", set).run(check));
    ["1", "64"].iter().for_each(|width| Child::new().env("WEFT_CPU_WIDTH", width).run(check));
}

#[test]
fn a_target_uses_the_instructions_that_it_has() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("dots.cl"), SOURCE).unwrap();
    let count = |target: &str, instruction: &str| {
        let mut weft = command(build_folder().join("weft"));
        weft.args(["compile", "dots.cl", "--emit=asm", "--group=64", "--target", target]);
        let Output { status, stdout, stderr } = weft.current_dir(&folder).output().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap().matches(instruction).count()
    };
    assert!(count("avx2", "vpmaddwd") >= 16);
    assert_eq!([count("sm_61", "dp4a"), count("sm_53", "dp4a")], [8, 0]);
    assert!(count("sm_61", "add.s32") < 8, "the sums are not part of the dot products");
    assert_eq!([count("vulkan", "Dot "), count("vulkan-1.0", "Dot ")], [8, 0]);
}
