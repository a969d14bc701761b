//! A launch gets what each argument was last set to, whatever it was before.

use std::ptr::null;

use weft_tests::{Cl, status, sys::*};

const ECHO: &str = "
    kernel void echo(global ulong *out, global uint *pointer, uchar a, uchar b, ushort c, uint d, ulong e) {
        out[0] = pointer ? *pointer : 0;
        out[1] = a, out[2] = b, out[3] = c, out[4] = d, out[5] = e;
    }";
const POINTER: u32 = 1;
const VALUE_SIZES: [usize; 5] = [1, 1, 2, 4, 8];

#[test]
fn arguments_hold_the_last_values_that_were_accepted() {
    let cl = Cl::new();
    let kernel = cl.kernel(ECHO);
    let out = cl.zeroed::<u64>(6);
    let mut contents = [1u32, 2];
    let mut buffers = contents.map(|value| cl.buffer(&[value]));
    let mut expected = [1, 0, 0, 0, 0, 0];
    kernel.set(&[&out, &buffers[0], &0u8, &0u8, &0u16, &0u32, &0u64]);
    let set =
        |index, size, value: *const u8| status(unsafe { clSetKernelArg(kernel.raw(), index, size, value.cast()) });

    let mut random = fastrand::Rng::with_seed(1);
    for step in 3..400 {
        let buffer = random.usize(..2);
        let value = random.usize(..5);
        let (index, size) = (value as u32 + 2, VALUE_SIZES[value]);
        let bits = random.u64(..);
        let bytes = [bits.to_le_bytes(); 2];
        let bytes = bytes.as_ptr().cast();
        match random.u8(..7) {
            0 => {
                set(POINTER, size_of::<cl_mem>(), null()).unwrap();
                expected[0] = 0;
            }
            choice @ (1 | 2) => {
                // A new buffer may well get the memory of one that was released.
                if choice == 2 {
                    contents[buffer] = step;
                    buffers[buffer] = cl.buffer(&[step]);
                }
                kernel.try_set(POINTER, &buffers[buffer]).unwrap();
                expected[0] = contents[buffer].into();
            }
            3 => assert_eq!(set(index, size + 1, bytes), Err(CL_INVALID_ARG_SIZE)),
            4 => assert_eq!(set(index, size, null()), Err(CL_INVALID_ARG_VALUE)),
            _ => {
                set(index, size, bytes).unwrap();
                expected[value + 1] = bits & u64::MAX >> (64 - 8 * size);
            }
        }
        kernel.run(1, &[]);
        assert_eq!(out.read(), expected, "at step {step}");
    }
}
