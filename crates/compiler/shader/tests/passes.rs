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
            "no-half" => self.features.float16 = false,
            "flushes-halves" => self.features.preserves_denormals[0] = false,
            "no-explicit-layout" => self.features.explicit_shared_layout = false,
            "no-memory-model" => self.features.memory_model = false,
            "no-sub-groups" => self.features.sub_group_size = 0,
            "maximal-reconvergence" => self.features.reconvergence = Reconvergence::Maximal,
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
    let mut case = Case { features: Features::TYPICAL, variant, fences_global_memory: false };
    let settings = text.lines().filter_map(|line| line.strip_prefix("; set:"));
    settings.flat_map(str::split_whitespace).for_each(|word| case.set(word));

    let module: Module = text.parse().unwrap();
    weft_ir::verify(&module).unwrap();
    let kernel = module.functions.keys().next_back().unwrap();
    let count = module.functions[kernel].params().len() as u32;
    let request = Request {
        module: &module,
        kernel,
        parameters: &(0..count).map(|at| Parameter::Value { offset: 16 * at }).collect::<Vec<_>>(),
        arguments_size: 16 * count,
        fences_global_memory: case.fences_global_memory,
        features: &case.features,
        variant: &case.variant,
    };
    weft_ir::verify(&weft_shader::lowered(&request).unwrap()).unwrap();
    validate(&weft_shader::compile(&request).unwrap(), &case.features);

    let mut translation = Translation::new(&request);
    for name in passes {
        let pass = Translation::PIPELINE.into_iter().find(|pass| pass.name == *name).expect("there is such a pass");
        pass.run(&mut translation, true).unwrap();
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
    command.args(["--target-env", "vulkan1.2", "--scalar-block-layout", "--workgroup-scalar-block-layout", "-"]);
    let mut validator = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("spirv-val starts");
    let bytes: Vec<_> = shader.words.iter().flat_map(|word| word.to_le_bytes()).collect();
    validator.stdin.take().unwrap().write_all(&bytes).unwrap();
    let output = validator.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn lower() {
    insta::glob!("passes/lower/*.ir", |path| check(path, &["lower", "dead-code"], |translation| translation
        .module
        .to_string()));
}

#[test]
fn structure() {
    insta::glob!("passes/structure/*.ir", |path| check(path, &["structure"], |translation| translation.outline()));
}

#[test]
fn emit() {
    let assembly = |translation: &Translation| weft_shader::disassemble(&translation.shader).unwrap();
    insta::glob!("passes/emit/*.ir", |path| check(path, &["lower", "dead-code", "structure", "emit"], assembly));
}
