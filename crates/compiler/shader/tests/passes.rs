//! Each file under passes/ is a kernel in the Weft IR, beside a snapshot of what its folder's passes make of it.
//!
//! `INSTA_UPDATE=always cargo test -p weft-shader` writes the snapshots anew. A line `; set: WORDS` changes the request
//! from that for a typical GPU, as [`Case::set`] lists. Every file's shader must also pass `spirv-val`.

use std::io::Write;
use std::process::{Command, Stdio};
use std::{fs, path::Path};

use weft_abi::Variant;
use weft_abi::vulkan::{Features, Reconvergence, Shader};
use weft_ir::Module;
use weft_shader::{Parameter, Request, Translation};

struct Case {
    features: Features,
    variant: Variant,
    fences_global_memory: bool,
    required_sub_group_size: Option<u32>,
    has_image: bool,
}

impl Case {
    fn set(&mut self, word: &str) {
        match word {
            "no-narrow-storage" => {
                self.features.storage8 = false;
                self.features.storage16 = false;
            }
            "loses-loop-values" => self.features.keeps_loop_values = false,
            "misfolds-idioms" => self.features.misfolds_idioms = true,
            "mispeels-longs" => self.features.mispeels_longs = true,
            "no-half" => self.features.float16 = false,
            "flushes-halves" => self.features.preserves_denormals[0] = false,
            "no-explicit-layout" => self.features.explicit_shared_layout = false,
            "no-memory-model" => self.features.memory_model = false,
            "no-sub-groups" => self.features.sub_group_size = 0,
            "maximal-reconvergence" => self.features.reconvergence = Reconvergence::Maximal,
            "least" => self.features = Features::LEAST,
            "vulkan-1.1" => {
                self.features.spirv_minor = 3;
                self.features.explicit_shared_layout = false;
            }
            "no-addresses" => self.features.storage_buffers = Some(4),
            "no-scalar-layout" => self.features.scalar_layout = false,
            "no-int8" => self.features.int8 = false,
            "no-int16" => self.features.int16 = false,
            "no-int64" => self.features.int64 = false,
            "no-extended-types" => self.features.sub_group_extended_types = false,
            "subgroups-of-128" => self.features.sub_group_size = 128,
            "requires-8" => self.required_sub_group_size = Some(8),
            "image-first" => self.has_image = true,
            "scattered" => self.variant.scattered = true,
            "large" => self.variant.large = true,
            "irregular" => self.variant.regular = false,
            "global-fence" => self.fences_global_memory = true,
            _ => panic!("there is no setting {word:?}"),
        }
    }
}

/// The kernel is the file's last function. Each of its arguments takes 16 bytes.
fn check(path: &Path, passes: &[&str], show: fn(&Translation) -> String) {
    let text = fs::read_to_string(path).unwrap();
    let variant = Variant { regular: true, ..Variant::default() };
    let mut case = Case {
        features: Features::TYPICAL,
        variant,
        fences_global_memory: false,
        required_sub_group_size: None,
        has_image: false,
    };
    let settings = text.lines().filter_map(|line| line.strip_prefix("; set:"));
    settings.flat_map(str::split_whitespace).for_each(|word| case.set(word));

    let module: Module = text.parse().unwrap();
    weft_ir::verify(&module).unwrap();
    let kernel = module.functions.keys().next_back().unwrap();
    let count = module.functions[kernel].params().len() as u32;
    let parameter = |at| match at {
        0 if case.has_image => Parameter::Image { offset: 0 },
        _ => Parameter::Value { offset: 16 * at },
    };
    let request = Request {
        module: &module,
        kernel,
        parameters: &(0..count).map(parameter).collect::<Vec<_>>(),
        arguments_size: 16 * count,
        fences_global_memory: case.fences_global_memory,
        sub_group_size: case.required_sub_group_size.unwrap_or(case.features.default_sub_group_size().max(1)),
        features: &case.features,
        variant: &case.variant,
    };
    weft_ir::verify(&weft_shader::lowered(&request).unwrap()).unwrap();
    validate(&weft_shader::compile(&request).unwrap(), &case.features);

    let mut translation = Translation::new(&request);
    for name in passes {
        let pass = Translation::PIPELINE.into_iter().find(|pass| pass.name == *name).expect("there is such a pass");
        if pass.applies_to(&translation) {
            pass.run(&mut translation, true).unwrap();
        }
    }

    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(path.parent().unwrap());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.remove_snapshot_suffix();
    let name = path.file_stem().unwrap().to_str().unwrap();
    settings.bind(|| insta::assert_snapshot!(name, show(&translation)));
}

fn validate(shader: &Shader, features: &Features) {
    // Debian 12's validator is older than that extension.
    if features.reconvergence == Reconvergence::Maximal {
        return;
    }
    let mut command = Command::new("spirv-val");
    let minor = [0, 3, 5].iter().position(|&minor| minor == features.spirv_minor).unwrap();
    command.args(["--target-env", &format!("vulkan1.{minor}"), "--workgroup-scalar-block-layout", "-"]);
    command.args(features.scalar_layout.then_some("--scalar-block-layout"));
    let mut validator = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("spirv-val starts");
    let bytes: Vec<_> = shader.words.iter().flat_map(|word| word.to_le_bytes()).collect();
    validator.stdin.take().unwrap().write_all(&bytes).unwrap();
    let output = validator.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn module(translation: &Translation) -> String {
    translation.module.to_string()
}

#[test]
fn lower() {
    insta::glob!("passes/lower/*.ir", |path| check(path, &["lower", "dead-code"], module));
}

#[test]
fn trace_pointers() {
    let bound = |translation: &Translation| format!("{:?}\n{}", translation.shader.bindings, module(translation));
    insta::glob!("passes/trace-pointers/*.ir", |path| check(path, &["trace-pointers", "lower", "dead-code"], bound));
}

#[test]
fn split_vectors() {
    insta::glob!("passes/split-vectors/*.ir", |path| check(path, &["lower", "split-vectors", "dead-code"], module));
}

#[test]
fn widen_integers() {
    insta::glob!("passes/widen-integers/*.ir", |path| check(path, &["lower", "widen-integers", "dead-code"], module));
}

#[test]
fn split_integers() {
    insta::glob!("passes/split-integers/*.ir", |path| check(path, &["lower", "split-integers", "dead-code"], module));
}

#[test]
fn structure() {
    insta::glob!("passes/structure/*.ir", |path| check(path, &["structure"], |translation| translation.outline()));
}

#[test]
fn emit() {
    let assembly = |translation: &Translation| weft_shader::disassemble(&translation.shader).unwrap();
    let all = Translation::PIPELINE.map(|pass| pass.name);
    insta::glob!("passes/emit/*.ir", |path| check(path, &all, assembly));
}
