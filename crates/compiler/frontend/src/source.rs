//! Turns OpenCL C and C++ for OpenCL into portable IR: clang's options, and the header that every source sees.

use std::{ffi::CString, fmt::Write};

use weft_llvm::{Context, Linkage, Module};
use weft_program::{Capabilities, Failure, Header, Options};

use super::clang::{self, File, Program, Report, Setup};

/// Clang's types, constants and macros. It declares the built-in functions itself, as they are met.
const BASE_HEADER: &str = include_str!(concat!(env!("CLANG_HEADERS"), "/opencl-c-base.h"));
const PRELUDE_NAME: &str = if weft_os::IS_WINDOWS { "C:/<built-in>/opencl.h" } else { "/<built-in>/opencl.h" };

/// Qualcomm's attribute takes "half" or "full", of 128. Only `__builtin_constant_p` makes a string's letter a constant.
/// Programs take that extension as leave to use Qualcomm's name for a shuffle across the sub-group too.
const ADRENO_SUB_GROUP_SIZES: &str = "#define qcom_reqd_sub_group_size(name) \
    intel_reqd_sub_group_size(__builtin_constant_p(name[0]) ? (name[0] == 'h' ? 64 : name[0] == 'f' ? 128 : 0) : 0)
#define qcom_sub_group_shuffle_xor(value, mask, width, otherwise) __weft_##width(value, mask)
#define __weft_CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM (sub_group_shuffle_xor)\n";

/// Clang runs no pass; -O2 makes it keep the bodies of `inline` functions. Kernels pun types freely, so there is no
/// type-based alias information. A `long double` is a `double`, and complex arithmetic calls no run-time library.
const FIXED_ARGUMENTS: &str = "-triple spir64-unknown-unknown -O2 -relaxed-aliasing -disable-lifetime-markers \
    -discard-value-names -fdeclare-opencl-builtins -cl-kernel-arg-info -nostdsysteminc -nobuiltininc -fno-ident \
    -fdebug-compilation-dir=. -ferror-limit 20 \
    -mlong-double-64 -complex-range=improved -Wno-invalid-source-encoding";

/// Older compilers only warned of these, so programs have them.
const ONLY_WARNINGS: [&str; 4] = ["implicit-int", "int-conversion", "return-mismatch", "return-type"];

/// What clang 19 lacks or gets wrong for SPIR, where it gives these built-ins pointers in no address space of OpenCL's.
const CLANG_REPAIRS: &str = "
#define __int128 long long
typedef long long __int128_t;
typedef unsigned long long __uint128_t;
#define __builtin_alloca(size) ((__private void *)(size_t)__builtin_alloca(size))
#define __builtin_assume_aligned(pointer, ...) (pointer)
#define __builtin_prefetch(pointer, ...) ((void)(pointer))
";

/// The base header would give it a mangled name.
const CXX_PRINTF: &str = "extern \"C\" int printf(__constant const char *, ...);\n";

/// The base header defines these for OpenCL C 2.0, whatever the device has.
const FEATURES_OF_2_0: [&str; 2] = ["__opencl_c_device_enqueue", "__opencl_c_pipes"];

/// Where these are defined, the base header claims every extension.
const TARGET_MACROS: [&str; 4] = ["__SPIR__", "__SPIR", "__SPIR64__", "__SPIR64"];

pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a [u8],
    pub headers: &'a [Header<'a>],
    pub options: &'a Options,
    pub capabilities: &'a Capabilities,
}

impl Source<'_> {
    pub fn compile<'c>(&self, context: &'c Context, report: &mut Report) -> Result<Module<'c>, Failure> {
        let newest = self.capabilities.version;
        if self.standard() > newest {
            let asked = dotted(self.standard());
            let newest = dotted(newest);
            return Err(Failure::new(format!("-cl-std=CL{asked} is newer than this device's OpenCL C {newest}")));
        }
        if self.options.is_cxx && !self.capabilities.takes_cxx() {
            return Err(Failure::new("C++ for OpenCL needs cl_ext_cxx_for_opencl, which this device lacks"));
        }
        let prelude = File::new(PRELUDE_NAME.as_bytes(), self.prelude());
        let setup = Setup { arguments: self.arguments()?, prelude, capabilities: self.capabilities.clone() };
        context.discard_value_names();
        let module = clang::compile(context, setup, &self.program(), report);
        let module = module.ok_or_else(|| Failure { log: std::mem::take(&mut report.log) })?;
        module.lower_opaque_types();
        // C99 lets an `inline` function's body be dropped for an external one, which kernels rarely have.
        for function in module.functions() {
            if function.linkage() == Linkage::LLVMAvailableExternallyLinkage {
                function.set_linkage(Linkage::LLVMLinkOnceODRLinkage);
            }
        }
        Ok(module)
    }

    fn program(&self) -> Program<'_> {
        let mut files = vec![File::new(self.name.as_bytes(), tidy(self.text))];
        files.extend(self.headers.iter().map(|header| File::new(header.name, tidy(header.text))));
        // Embedded headers appear in the working directory, and come before any on disk.
        let as_clang_takes_it = |path: &Vec<u8>| weft_os::path::from_bytes(path).into_os_string().into_encoded_bytes();
        let mut folders: Vec<_> = self.options.include_paths.iter().map(as_clang_takes_it).collect();
        let position = if self.headers.is_empty() { folders.len() } else { 0 };
        folders.insert(position, b".".to_vec());
        // A dash alone would be the standard input.
        let name = if self.name == "-" { "./-" } else { self.name };
        Program { name: name.into(), files, folders }
    }

    fn standard(&self) -> u32 {
        self.options.standard.unwrap_or(120)
    }

    /// In clang's words.
    fn language(&self) -> String {
        match self.standard() {
            200 if self.options.is_cxx => "CLC++1.0".into(),
            _ if self.options.is_cxx => "CLC++2021".into(),
            // Clang 19 knows no 3.1, which differs from 3.0 in its macros and its library alone.
            version => format!("CL{}", dotted(version.min(300))),
        }
    }

    /// The extensions, and the features that this version of the language has macros for.
    fn offered(&self) -> impl Iterator<Item = &String> {
        // Every other feature's functions need types of 2.0, even those of the extension for floating-point atomics.
        let is_in_every_version = |name: &str| name.contains("integer_dot_product") || name.contains("kernel_clock");
        let features = self.capabilities.features.iter();
        let features = features.filter(move |name| self.standard() >= 200 || is_in_every_version(name));
        self.capabilities.extensions.iter().chain(features)
    }

    fn arguments(&self) -> Result<Vec<CString>, Failure> {
        let mut arguments: Vec<Vec<u8>> = FIXED_ARGUMENTS.split_whitespace().map(Vec::from).collect();
        let mut add = |argument: &[u8]| arguments.push(argument.to_vec());
        add(if self.options.is_cxx { b"-xclcpp" } else { b"-xcl" });
        add(format!("-cl-std={}", self.language()).as_bytes());
        let enabled: String = self.offered().map(|name| format!(",+{name}")).collect();
        add(format!("-cl-ext=-all{enabled}").as_bytes());
        if self.options.uniform_groups {
            add(b"-foffload-uniform-block");
        }
        // This makes `asm` a keyword, and tells the shim that it holds PTX.
        if self.capabilities.takes_ptx() {
            add(b"-fgnu-keywords");
        }
        self.debug_arguments().into_iter().for_each(|argument| add(argument.as_bytes()));
        add(b"-include");
        add(PRELUDE_NAME.as_bytes());
        ONLY_WARNINGS.iter().for_each(|warning| add(format!("-Wno-error={warning}").as_bytes()));
        self.options.flags.iter().for_each(|flag| add(flag.as_bytes()));
        self.options.macros.iter().for_each(|definition| add(definition));
        let arguments: Result<_, _> = arguments.into_iter().map(CString::new).collect();
        arguments.map_err(|_| Failure::new("an option holds a NUL byte"))
    }

    /// Every program has its lines, for messages. Only DWARF 5 tells a file from a name that a `#line` gives.
    fn debug_arguments(&self) -> Vec<&'static str> {
        let has_variables = self.options.code.has_variables();
        let kind = if has_variables { "-debug-info-kind=limited" } else { "-debug-info-kind=line-tables-only" };
        match self.options.code.debug || self.options.embed_source {
            true => vec![kind, "-dwarf-version=5", "-gembed-source"],
            false => vec![kind, "-dwarf-version=4"],
        }
    }

    fn prelude(&self) -> String {
        let mut text = String::from("#pragma clang system_header\n");
        let images = self.capabilities.has("__opencl_c_images");
        for name in TARGET_MACROS.into_iter().chain((!images).then_some("__IMAGE_SUPPORT__")) {
            let _ = writeln!(text, "#undef {name}");
        }
        for name in self.offered() {
            let _ = writeln!(text, "#define {name} 1");
        }
        if self.capabilities.is_embedded() {
            text.push_str("#define __EMBEDDED_PROFILE__ 1\n");
        }
        // This makes clang accept the pragma of an extension that it does not know.
        for name in &self.capabilities.extensions {
            let _ = writeln!(text, "#pragma OPENCL EXTENSION {name} : begin\n#pragma OPENCL EXTENSION {name} : end");
        }
        let _ = writeln!(text, "#define __OPENCL_VERSION__ {}", self.capabilities.version);
        if self.options.is_cxx {
            text.push_str(CXX_PRINTF);
        }
        text.push_str(BASE_HEADER);
        text.push_str(CLANG_REPAIRS);
        for name in FEATURES_OF_2_0.into_iter().filter(|name| !self.capabilities.has(name)) {
            let _ = writeln!(text, "#undef {name}");
        }
        if self.capabilities.has("cl_qcom_reqd_sub_group_size") {
            text.push_str(ADRENO_SUB_GROUP_SIZES);
        }
        if self.capabilities.version >= 310 {
            text.push_str("#define CL_VERSION_3_1 310\n");
        }
        if self.standard() == 310 {
            text.push_str("#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ 310\n");
        }
        text
    }
}

fn dotted(version: u32) -> String {
    format!("{}.{}", version / 100, version / 10 % 10)
}

/// Removes what comes of pasting whole files together and of counting a string's terminator: byte order marks at
/// the start of a line, and NUL or Ctrl-Z at the end.
fn tidy(text: &[u8]) -> Vec<u8> {
    let end = text.iter().rposition(|byte| !matches!(byte, 0 | 0x1a)).map_or(0, |last| last + 1);
    let mut tidy = Vec::with_capacity(end + 1);
    for line in text[..end].split_inclusive(|&byte| byte == b'\n') {
        tidy.extend_from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
    }
    tidy
}
