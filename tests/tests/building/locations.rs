//! Places in the source keep their column, scope and inlining from the front end to the code generator.

use weft_tests::{Cl, build_folder};

use crate::{Scratch, assert_says, stored, storing};

const HEADER: &str = "\
int fetch(global const int *table, int index) {
    return table[index];
}
";

const KERNEL: &str = "\
#include \"fetch.h\"
int twice(global const int *table, int index) {
    return 2 * fetch(table, index);
}
kernel void look_up(global int *a, global const int *table) {
    local int shared[64];
    shared[get_local_id(0)] = twice(table, a[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (shared[0] > 0) a[get_global_id(0)] = shared[1];
}
";

fn compile(options: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("fetch.h", HEADER);
    let file = scratch.write("k.cl", KERNEL);
    let mut command = weft_tests::command(build_folder().join("weft"));
    let output = command.arg("compile").arg(file).args(options.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The text between `start` and the next comma, parenthesis or line's end.
fn field<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_once(start)?.1.split([',', ')', '\n']).next()
}

/// The frames of an LLVM instruction, innermost first, as `function:line:column`.
fn frames_in_llvm(module: &str, instruction: &str) -> Vec<String> {
    let node = |name: &str| module.lines().find(|line| line.starts_with(&format!("{name} = "))).unwrap();
    let mut frames = Vec::new();
    let mut next = field(instruction, "!dbg ");
    while let Some(location) = next.map(node) {
        let function = field(node(field(location, "scope: ").unwrap()), "name: ").unwrap().trim_matches('"');
        let line = field(location, "line: ").unwrap();
        frames.push(format!("{function}:{line}:{}", field(location, "column: ").unwrap_or("0")));
        next = field(location, "inlinedAt: ");
    }
    frames
}

/// The same for each load of the last module in the Weft IR's text.
fn frames_of_loads(text: &str) -> Vec<Vec<String>> {
    let (_, module) = text.split_once("; After").unwrap();
    let frames = |load: &str| {
        let mut frames = Vec::new();
        let mut next = field(load, " @");
        while let Some((place, scope)) = next.and_then(|location| location.split_once(" in ")) {
            let scope = field(module, &format!("\n{scope} = function \"")).unwrap();
            frames.push(format!("{}:{}", scope.split_once('"').unwrap().0, place.split_once(':').unwrap().1));
            next = field(scope, "inlined @");
        }
        frames
    };
    module.lines().filter(|line| line.contains("= load") || line.contains("= gather")).map(frames).collect()
}

const TABLE_LOAD: [&str; 3] = ["fetch:2:12", "twice:3:16", "look_up:7:31"];

#[test]
fn the_vectorizer_and_the_shader_translator_keep_the_calls_that_lead_to_a_load() {
    for options in ["--target avx512 --group 64", "--target sse2 --quick", "--target vulkan"] {
        let loads = frames_of_loads(&compile(&format!("--emit ir {options}")));
        assert!(loads.iter().any(|frames| *frames == TABLE_LOAD), "{options}: {loads:?}");
    }
}

#[test]
fn the_code_generator_gets_them_under_g() {
    let all = ["--target avx512 --group 64", "--target aarch64", "--target avx2 --quick"];
    for options in all.into_iter().filter(|options| cfg!(unix) || !options.contains("aarch64")) {
        let module = compile(&format!("--options=-g --emit llvm {options}"));
        let mut loads = module.lines().filter(|line| line.contains("= load") || line.contains("masked.gather"));
        assert!(loads.any(|load| frames_in_llvm(&module, load) == TABLE_LOAD), "{options}: {module}");
    }
}

#[test]
fn assembly_has_line_tables_under_g_and_only_then() {
    let assembly = compile("--options=-g --target avx2");
    assert_says(&assembly, ".loc\t2 2 12");
    assert_says(&assembly, ".loc\t1 9 44");
    assert!(!compile("--target avx2").contains(".loc"));
}

#[test]
fn a_function_that_the_front_end_inlines_can_be_built_for_a_debugger() {
    let helpers = "
        void put(int *to, int n) { *to = n; }
        int total(int n, int sum) { int copy; put(&copy, n); return copy ? total(n - 1, sum + copy) : sum; }\n";
    let cl = Cl::new();
    let program = cl.build_with(&(helpers.to_owned() + &storing("total(3, *out)")), "-g -cl-opt-disable");
    assert_eq!(stored(&cl, &program), 5);
}

#[test]
fn kernels_with_and_without_line_tables_run_in_turn() {
    let cl = Cl::new();
    for (answer, options) in (0..).zip(["-g", "", "-g -cl-opt-disable", "-cl-opt-disable", "-g"]) {
        let helper = format!("__attribute__((noinline)) int answer(int id) {{ return id + {answer}; }}\n");
        let program = cl.build_with(&(helper + &storing("answer(get_global_id(0))")), options);
        assert_eq!(stored(&cl, &program), answer);
    }
}
