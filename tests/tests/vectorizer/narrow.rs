//! Arithmetic on bytes and shorts, which is done in 16 bits where that gives the same result.

use fastrand::Rng;

use crate::with_tuned_code;

const ITEMS: usize = 512;
const EDGES: [i16; 8] = [0, 1, -1, 127, 128, 255, i16::MIN, i16::MAX];

/// An `int` expression of OpenCL C, and its value for each pair of inputs.
fn expression(random: &mut Rng, depth: u32, inputs: &[[i16; 2]]) -> (String, Vec<i32>) {
    if depth == 0 {
        let (side, constant) = (random.usize(..2), [3, 77, 255, 257, -2, 40_000][random.usize(..6)]);
        let (text, read): (String, &dyn Fn(i16) -> i32) = match random.u8(..8) {
            0..4 => (format!("(int)(uchar)v.s{side}"), &|value| (value as u8).into()),
            4 => (format!("(int)(char)v.s{side}"), &|value| (value as i8).into()),
            5 => (format!("(int)(ushort)v.s{side}"), &|value| (value as u16).into()),
            6 => (format!("(int)v.s{side}"), &|value| value.into()),
            _ => (format!("({constant})"), &|_| constant),
        };
        return (text, inputs.iter().map(|pair| read(pair[side])).collect());
    }
    let ((a, left), (b, right)) = (expression(random, depth - 1, inputs), expression(random, depth - 1, inputs));
    let n = random.i32(1..18);
    let (text, apply): (String, &dyn Fn(i32, i32) -> i32) = match random.u8(..14) {
        0 => (format!("(uint){a} + {b}"), &i32::wrapping_add),
        1 => (format!("(uint){a} - {b}"), &i32::wrapping_sub),
        2 => (format!("(uint){a} * {b}"), &i32::wrapping_mul),
        3 => (format!("{a} >> {n}"), &|a, _| a >> n),
        4 => (format!("(uint){a} >> {n}"), &|a, _| (a as u32 >> n) as i32),
        5 => (format!("(uint){a} << {n} ^ {b}"), &|a, b| a << n ^ b),
        6 => (format!("min({a}, {b})"), &i32::min),
        7 => (format!("max((uint){a}, (uint){b})"), &|a, b| (a as u32).max(b as u32) as i32),
        8 => (format!("abs({a}) >> 1"), &|a, _| (a.unsigned_abs() >> 1) as i32),
        9 => (format!("{a} / {n}"), &|a, _| a / n),
        10 => (format!("{a} < {b} ? {n} : 300"), &|a, b| if a < b { n } else { 300 }),
        11 => (format!("(uint){a} > (uint){b}"), &|a, b| (a as u32 > b as u32).into()),
        12 => (format!("{a} & {b}"), &|a, b| a & b),
        _ => (format!("(short){a} | {b}"), &|a, b| i32::from(a as i16) | b),
    };
    (format!("(int)({text})"), left.into_iter().zip(right).map(|(a, b)| apply(a, b)).collect())
}

#[test]
fn promoted_arithmetic_keeps_its_results() {
    with_tuned_code(|cl| {
        let mut random = Rng::with_seed(5);
        let mut value = || if random.bool() { EDGES[random.usize(..EDGES.len())] } else { random.i16(..) };
        let inputs: Vec<[i16; 2]> = (0..ITEMS).map(|_| [value(), value()]).collect();
        for _ in 0..12 {
            let cases: Vec<_> = (0..16).map(|at| expression(&mut random, 2 + at % 2, &inputs)).collect();
            let store = |(at, (text, _)): (usize, &(String, _))| format!("out[{} + i] = {text};\n", at * ITEMS);
            let stores: String = cases.iter().enumerate().map(store).collect();
            let kernel = cl.kernel(&format!(
                "kernel void narrow(global short *out, global const short2 *in) {{
                    int i = get_global_id(0);
                    short2 v = in[i];
                    {stores}
                }}"
            ));
            let out = cl.zeroed::<i16>(cases.len() * ITEMS);
            kernel.run(ITEMS, &[&out, &cl.buffer(inputs.as_flattened())]);
            for ((text, wanted), got) in cases.iter().zip(out.read().chunks(ITEMS)) {
                assert!(wanted.iter().map(|&value| value as i16).eq(got.iter().copied()), "{text}");
            }
        }
    });
}
