//! Makes modules with SPIRV-Tools' assembler and with clang.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use weft_tests::{Cl, Program};

/// The first clang whose own back end makes usable SPIR-V.
pub const CLANG: &str = "clang-22";

fn filter(program: &str, arguments: &[&str], input: &str) -> Vec<u8> {
    let mut command = Command::new(program);
    command.args(arguments).args(["-", "-o", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{program} does not start: {error}"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{program} failed");
    output.stdout
}

pub fn assemble(text: &str) -> Vec<u8> {
    filter("spirv-as", &["--target-env", "spv1.4"], text)
}

pub fn has_clang() -> bool {
    Command::new(CLANG).arg("--version").output().is_ok_and(|output| output.status.success())
}

pub fn clang(source: &str, level: &str) -> Vec<u8> {
    filter(CLANG, &["--target=spirv64", "-cl-std=CL2.0", level, "-c", "-x", "cl"], source)
}

/// The parts of a module whose kernel `test` takes `global int *out`. The usual types, and the constants `%0i` to
/// `%3i`, are defined.
#[derive(Clone, Copy, Default)]
pub struct Parts<'a> {
    pub head: &'a str,
    pub decorations: &'a str,
    /// Types, constants and other functions.
    pub definitions: &'a str,
    pub body: &'a str,
    /// The ids of the integers that go to `out`.
    pub results: &'a str,
}

impl Parts<'_> {
    pub fn assemble(self) -> Vec<u8> {
        let Self { head, decorations, definitions, body, results } = self;
        let (mut indices, mut stores) = (String::new(), String::new());
        for (index, id) in results.split_whitespace().enumerate() {
            indices += &format!("%index{index} = OpConstant %int {index}\n");
            stores +=
                &format!("%place{index} = OpPtrAccessChain %ints %out %index{index}\nOpStore %place{index} {id}\n");
        }
        assemble(&format!(
            r#"OpCapability Addresses
            OpCapability Kernel
            OpCapability Int64
            {head}
            %std = OpExtInstImport "OpenCL.std"
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %test "test"
            {decorations}
            %void = OpTypeVoid
            %bool = OpTypeBool
            %int = OpTypeInt 32 0
            %float = OpTypeFloat 32
            %ints = OpTypePointer CrossWorkgroup %int
            %kernel = OpTypeFunction %void %ints
            %0i = OpConstant %int 0
            %1i = OpConstant %int 1
            %2i = OpConstant %int 2
            %3i = OpConstant %int 3
            {indices}
            {definitions}
            %test = OpFunction %void None %kernel
            %out = OpFunctionParameter %ints
            %entry = OpLabel
            {body}
            {stores}
            OpReturn
            OpFunctionEnd"#
        ))
    }
}

#[track_caller]
pub fn build(cl: &Cl, module: &[u8]) -> Program {
    let program = cl.program_from_il(module).expect("clCreateProgramWithIL");
    program.try_build("").unwrap_or_else(|failure| panic!("{}", failure.log));
    program
}

/// Runs `test` once on `count` zeros.
#[track_caller]
pub fn results(cl: &Cl, program: &Program, count: usize) -> Vec<i32> {
    let out = cl.zeroed(count);
    program.kernel("test").run(1, &[&out]);
    out.read()
}
