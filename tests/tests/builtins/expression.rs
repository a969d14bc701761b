//! Evaluates expressions on the device, for many inputs, as scalars and as vectors.

use weft_tests::{Cl, Plain};

/// Inputs come in multiples of this, so that every vector size divides them.
pub const BATCH: usize = 48;

/// The integer types, with their ranges.
pub fn integer_types() -> impl Iterator<Item = (String, i128, i128)> {
    [("char", 8), ("short", 16), ("int", 32), ("long", 64)].into_iter().flat_map(|(name, bits)| {
        [(name.to_owned(), -1 << (bits - 1), (1 << (bits - 1)) - 1), (format!("u{name}"), 0, (1 << bits) - 1)]
    })
}

/// Brings a number into a type's range as a cast does.
pub fn wrap(value: i128, min: i128, max: i128) -> i128 {
    (value.wrapping_sub(min) & (max - min)) + min
}

/// Numbers of every magnitude in a range, and many at its ends.
pub fn integers(random: &mut fastrand::Rng, min: i128, max: i128) -> Vec<i128> {
    let mut next = || match random.u8(..4) {
        0 => [min, max, 0, 1 << random.u32(..64)][random.usize(..4)] + random.i128(-1..=1),
        _ => i128::from(random.i64(..) >> random.u32(..64)),
    };
    (0..8 * BATCH).map(|_| wrap(next(), min, max)).collect()
}

/// Gives each expression's value for each input. `x`, `y` and `z` are the inputs cast to the type `of`, and each result
/// is cast to `carrier`, the type of `T`. In an expression `#` stands for the vector size, if any.
pub fn evaluate<T: Plain>(
    cl: &Cl,
    carrier: &str,
    of: &str,
    lanes: usize,
    expressions: &[String],
    inputs: &[Vec<T>],
) -> Vec<Vec<T>> {
    let count = inputs[0].len();
    let mut source =
        format!("kernel void test(global {carrier} *out, global {carrier} *in) {{ size_t i = get_global_id(0);\n");
    for (name, at) in ["x", "y", "z"].into_iter().zip((0..inputs.len()).map(|index| index * count)) {
        let parts: Vec<_> = (0..lanes).map(|lane| format!("({of})in[{at} + i * {lanes} + {lane}]")).collect();
        source += &format!("{of}# {name} = ({of}#)({});\n", parts.join(", "));
    }
    for (index, expression) in expressions.iter().enumerate() {
        source += &format!("{{ __auto_type result = {expression};");
        for lane in 0..lanes {
            let part = if lanes == 1 { String::new() } else { format!(".s{lane:x}") };
            source += &format!(" out[{} + i * {lanes} + {lane}] = result{part};", index * count);
        }
        source += " }\n";
    }
    let source = source.replace('#', &if lanes == 1 { String::new() } else { lanes.to_string() }) + "}";
    let out = cl.zeroed::<T>(count * expressions.len());
    let source = format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{source}");
    cl.kernel_with(&source, "-cl-std=CL3.0").run(count / lanes, &[&out, &cl.buffer(&inputs.concat())]);
    out.read().chunks(count).map(<[T]>::to_vec).collect()
}

/// The same for integers, each result cut to 64 bits.
pub fn evaluate_integers(
    cl: &Cl,
    of: &str,
    lanes: usize,
    expressions: &[String],
    inputs: &[Vec<i128>],
) -> Vec<Vec<u64>> {
    let inputs: Vec<Vec<_>> = inputs.iter().map(|input| input.iter().map(|&value| value as u64).collect()).collect();
    evaluate(cl, "ulong", of, lanes, expressions, &inputs)
}
