//! A program binary is refused, or loads to a program that saves as the same bytes.
#![no_main]

use weft_program::Program;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // No fuzzer finds a checksum, so the input is also tried with the right one.
    let sealed = [bytes, blake3::hash(bytes).as_bytes()].concat();
    for binary in [bytes, &sealed] {
        if let Ok(program) = Program::from_binary(binary) {
            assert_eq!(program.to_binary(), binary);
            assert_eq!(program.binary_size(), binary.len());
        }
    }
});
