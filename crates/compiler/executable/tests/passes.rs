//! Each file under passes/ is a module of LLVM's IR with a function `k`, beside a snapshot of what one pass makes of it.
//!
//! The folder names the list, and the file's name up to any `_` the pass. `INSTA_UPDATE=always cargo test -p
//! weft-compiler` writes the snapshots anew.

use std::{fs, path::Path};

use weft_abi::{Effort, Occupancy, Variant, vulkan::Features};
use weft_ir::pipeline::{Pass, Subject};
use weft_llvm::{Context, Module};
use weft_prepare::pipeline::Level;
use weft_prepare::{Assumptions, FloatUnit, Prepared};
use weft_program::{Architecture, CpuModel, CpuTarget, CudaTarget};
use weft_target_cpu::{Exported, Processor};
use weft_target_ptx::Lowered;
use weft_target_vulkan::Lowered as ForVulkan;

fn name(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

fn run<T: Subject>(path: &Path, passes: &[Pass<T>], subject: &mut T) {
    let wanted = name(path).split('_').next().unwrap();
    let pass = passes.iter().find(|pass| pass.name == wanted).expect("the file is named for a pass");
    pass.run(subject, true).unwrap();
}

fn read<'c>(context: &'c Context, path: &Path) -> Module<'c> {
    let layout = Module::PORTABLE_LAYOUT.to_str().unwrap();
    let text = fs::read_to_string(path).unwrap();
    Module::from_text(context, &format!("target datalayout = \"{layout}\"\n{text}")).unwrap()
}

fn select<'c>(context: &'c Context, path: &Path, variant: &'c Variant) -> Prepared<'c> {
    let floats = FloatUnit { approximates: true, ..FloatUnit::new(true) };
    let assumptions = Assumptions { variant, sub_group_size: 32, floats, has_dot: true, is_gpu: false };
    Prepared::select(read(context, path), "k", assumptions).unwrap()
}

/// Tuned code for groups of 16.
fn variant() -> Variant {
    Variant { effort: Effort::Tuned, group: Some([16, 1, 1]), ..Variant::default() }
}

fn check(path: &Path, module: &Module) {
    let text = module.to_string();
    let is_header = |line: &str| ["; ModuleID", "target "].iter().any(|start| line.starts_with(start));
    let lines: Vec<_> = text.lines().filter(|line| !is_header(line)).collect();

    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(path.parent().unwrap());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.remove_snapshot_suffix();
    settings.bind(|| insta::assert_snapshot!(name(path), lines.join("\n").trim()));
}

#[test]
fn prepare() {
    insta::glob!("passes/prepare/*.ll", |path| {
        let context = Context::new();
        let variant = variant();
        let mut prepared = select(&context, path, &variant);
        run(path, Prepared::PASSES, &mut prepared);
        check(path, &prepared.module);
    });
}

/// For AVX2, or for AVX-512 if the file's name ends so.
#[test]
fn cpu() {
    insta::glob!("passes/cpu/*.ll", |path| {
        let cpu = if name(path).ends_with("avx512") { "x86-64-v4" } else { "x86-64-v3" };
        let model = CpuModel::Named { cpu: cpu.into(), features: Vec::new() };
        let target = CpuTarget::new(Architecture::X86_64, model);
        let processor = Processor::get(&target, Level::Tuned).unwrap();
        let context = Context::new();
        let mut exported =
            Exported { module: read(&context, path), processor: &processor, level: Level::Tuned, width: 8 };
        run(path, Exported::PASSES, &mut exported);
        check(path, &exported.module);
    });
}

#[test]
fn ptx() {
    insta::glob!("passes/ptx/*.ll", |path| {
        let context = Context::new();
        let variant = Variant { occupancy: Occupancy::Low, ..variant() };
        let target = CudaTarget::fitting(90, 12_000).unwrap();
        let mut lowered = Lowered::new(select(&context, path, &variant), target).unwrap();
        run(path, Lowered::PASSES, &mut lowered);
        check(path, &lowered.module);
    });
}

#[test]
fn vulkan() {
    insta::glob!("passes/vulkan/*.ll", |path| {
        let context = Context::new();
        let variant = variant();
        let mut lowered = ForVulkan::new(select(&context, path, &variant), &variant, Features::TYPICAL);
        run(path, ForVulkan::PASSES, &mut lowered);
        check(path, &lowered.module);
    });
}

fn names<T>(passes: &[Pass<T>]) -> Vec<&'static str> {
    passes.iter().map(|pass| pass.name).collect()
}

#[test]
fn the_manual_lists_every_pass_in_order() {
    let manual = include_str!("../../../../docs/compiler.md");
    let tables = manual.split("| Pass | Runs | Job |\n|---|---|---|\n").skip(1);
    let lines = tables.flat_map(|table| table.lines().take_while(|line| !line.is_empty()));
    let listed: Vec<_> = lines.map(|line| line.split('`').nth(1).unwrap()).collect();
    let lists = [
        names(Prepared::PASSES),
        names(Exported::PASSES),
        names(Lowered::FIRST_PASSES),
        names(Lowered::PASSES),
        names(ForVulkan::PASSES),
    ];
    assert_eq!(listed, lists.concat());
}
