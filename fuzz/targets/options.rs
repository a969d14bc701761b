//! Build options are refused, or give clang nothing but macros, warnings and OpenCL's own flags.
#![no_main]

use weft_program::{Options, Stage};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    for stage in [Stage::Build, Stage::Compile, Stage::Link] {
        let Ok(options) = Options::parse(text, stage) else { continue };
        assert!(!options.create_library || stage == Stage::Link);
        for definition in &options.macros {
            assert!(matches!(definition[..], [b'-', b'D' | b'U', _, ..]));
        }
        for flag in &options.flags {
            assert!(flag == "-w" || flag.starts_with("-cl-") || flag.starts_with("-W"));
            assert!(!flag.contains([',', '/', ' ']));
        }
    }
});
