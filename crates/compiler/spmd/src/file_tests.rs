//! Each file under tests/ is a kernel in the Weft IR, beside a snapshot of what some passes make of it.
//!
//! `INSTA_UPDATE=always cargo test -p weft-spmd` writes the snapshots anew. A line `; run: PASSES` names the passes:
//! those that [`crate::pipeline`] lists, and the later steps of [`Case::run`]. `; set: WORDS` changes the request, as
//! [`Case::set`] does.

use std::{fmt::Write, fs, path::Path};

use weft_abi::{Effort, Variant};
use weft_ir::{Function, FunctionId, Location, Module, Op, ScopeData, Space, pipeline::Pass};
use weft_optimizations::{Statistics, count};

use crate::{
    Machine, Parameter, Request,
    analysis::Analysis,
    lanes::{Inner, Lanes},
    layout::{KernelUses, Layout, Tiling},
    may_miss_reconvergence,
    pipeline::{FunctionUnit, KernelUnit, ModuleUnit},
    prepare::{Prepared, ids::Input, iterations::ParallelLoop, switches},
    rewrite::instructions,
    vectorize,
    widen::{Context, Role, widen},
};

/// It has all that AVX2 has, in registers of four words, which keeps the snapshots short.
const MACHINE: Machine = Machine {
    register_bits: 128,
    registers: 16,
    mask_registers: false,
    masked_access_bits: Some(32),
    gather: Some(6),
    scatter: false,
    permuted_registers: 1,
    memory_operands: true,
};

/// The kernel is the module's last function. Each of its arguments takes 16 bytes.
struct Case {
    module: Module,
    kernel: FunctionId,
    machine: Machine,
    variant: Variant,
    /// Where the kernel's parameters come from, once `ids` has run.
    inputs: Vec<Input>,
    layout: Layout,
    /// What an analysis has found, in place of the module.
    findings: Option<String>,
}

impl Case {
    fn set(&mut self, word: &str) {
        match word.split_once('=').unwrap_or((word, "")) {
            ("quick", _) => self.variant.effort = Effort::Quick,
            ("large", _) => self.variant.large = true,
            ("interior-pointers", _) => self.variant.separate_buffers = false,
            ("fast-gathers", _) => self.machine.gather = Some(1),
            ("mask-registers", _) => self.machine.mask_registers = true,
            ("iterations", _) => self.layout.lanes.inner = Inner::Iterations,
            ("register-bits", bits) => self.machine.register_bits = bits.parse().unwrap(),
            ("cheapest", _) => self.variant.width = None,
            ("group", size) => self.variant.group = Some([size.parse().unwrap(), 1, 1]),
            ("parts", "2") => {
                self.layout.lanes.part_bits = 1;
                self.variant.width = Some(8);
            }
            _ => panic!("there is no setting {word:?}"),
        }
    }

    fn function(&self) -> Function {
        self.module.functions[self.kernel].clone()
    }

    fn request<'a>(&'a self, parameters: &'a [Parameter]) -> Request<'a> {
        Request {
            kernel: self.kernel,
            parameters,
            scalar_names: &[],
            machine: self.machine,
            variant: &self.variant,
            sub_group_size: 4,
            is_for_debugger: false,
        }
    }

    fn analysed(&self) -> (Prepared, Analysis) {
        let prepared = Prepared::new(self.function(), self.layout.lanes, !self.variant.large).unwrap();
        let analysis = prepared.analyse_kernel(&self.inputs, &self.layout);
        (prepared, analysis)
    }

    /// Runs the pass of this name from the pipelines, if they have one.
    fn run_listed(&mut self, name: &str, parameters: &[Parameter]) -> bool {
        let lists = [ModuleUnit::PREPARE, ModuleUnit::PACK, ModuleUnit::SCALARIZE];
        if let Some(pass) = lists.iter().find_map(|passes| find(name, passes)) {
            let mut unit = ModuleUnit { functions: self.module.functions.clone(), request: self.request(parameters) };
            pass.run(&mut unit, true).unwrap();
            self.module.functions = unit.functions;
        } else if let Some(pass) = find(name, &KernelUnit::PREPARE) {
            let mut unit = KernelUnit::new(self.function(), self.layout, &self.variant);
            unit.inputs = self.inputs.clone();
            pass.run(&mut unit, true).unwrap();
            self.inputs = unit.inputs;
            self.module.functions[self.kernel] = unit.function;
        } else if let Some(pass) = find(name, &FunctionUnit::PREPARE) {
            let mut unit = FunctionUnit::new(self.function(), self.layout.lanes, !self.variant.large);
            pass.run(&mut unit, true).unwrap();
            self.module.functions[self.kernel] = unit.function;
        } else {
            return false;
        }
        true
    }

    fn run(&mut self, name: &str) {
        let count = self.function().params().len() as u32;
        let parameters: Vec<_> = (0..count).map(|at| Parameter::Value(16 * at)).collect();
        match name {
            "unroll" => {
                let (prepared, analysis) = self.analysed();
                self.module.functions[self.kernel] = prepared.unrolled(&analysis).unwrap_or(prepared).function;
            }
            "spread" => {
                let (prepared, _) = self.analysed();
                let headers = prepared.schedule.loops.loops.values().map(|data| data.header);
                let at = |header| ParallelLoop::at(&prepared, header, &self.module.functions);
                let spread = prepared.with_spread(&headers.filter_map(at).collect::<Vec<_>>());
                self.module.functions[self.kernel] = spread.unwrap().function;
            }
            "select-elements" => {
                let (prepared, analysis) = self.analysed();
                let selecting = prepared.with_selected_elements(&analysis);
                self.module.functions[self.kernel] = selecting.unwrap_or(prepared).function;
            }
            "fission" => {
                let (prepared, _) = self.analysed();
                self.module.functions[self.kernel] = prepared.split_loops(|_| 1.0, 1.0).unwrap_or(prepared).function;
            }
            "switches" => self.module.functions[self.kernel] = switches::split(&self.function(), &[Function::ENTRY], 2),
            "outline" => crate::outline::outline_regions(&mut self.module, self.kernel, 4),
            "analyse" => {
                let (prepared, analysis) = self.analysed();
                self.findings = Some(annotated(&prepared, &analysis));
            }
            "analyse-group" => {
                let (prepared, _) = self.analysed();
                self.findings = Some(annotated(&prepared, &prepared.analyse_group(&self.inputs)));
            }
            "reconvergence" => {
                let may_miss = may_miss_reconvergence(&self.function(), 4).unwrap();
                self.findings = Some(format!("may miss a meeting: {may_miss}\n"));
            }
            "widen" => {
                let (prepared, analysis) = self.analysed();
                let mut context = Context::new(self.module.clone(), self.machine, self.variant.effort);
                let group_id = Input::GroupId(0).parameter(&self.inputs, &prepared.function);
                let parameters_start_objects = self.variant.separate_buffers;
                let role = Role::Kernel { group_analysis: None, parameters_start_objects, group_id };
                let widened = widen(&mut context, &prepared, &analysis, role, false).unwrap();
                self.module = context.module;
                self.module.functions[self.kernel] = widened.function;
            }
            "vectorize" => self.module = vectorize(self.module.clone(), &self.request(&parameters)).unwrap().module,
            _ => assert!(self.run_listed(name, &parameters), "there is no pass {name:?}"),
        }
        weft_ir::verify(&self.module).unwrap_or_else(|fault| panic!("after {name}: {fault}"));
    }
}

fn find<'a, T>(name: &str, passes: &'a [Pass<T>]) -> Option<&'a Pass<T>> {
    passes.iter().find(|pass| pass.name == name)
}

/// Each block with whether all lanes run it together, and each instruction with the shape of its result.
fn annotated(Prepared { function, schedule, lanes, .. }: &Prepared, analysis: &Analysis) -> String {
    let describe = |&value: &weft_ir::Value| {
        let shape = analysis.shape(function, value);
        let strides: Vec<_> = (0..lanes.bits()).map(|bit| shape.displacement(1 << bit)).collect();
        match (shape.unknown, shape.strided()) {
            (0, 0) => format!("{value} uniform"),
            (0, _) => format!("{value} strides {strides:?}"),
            (unknown, 0) => format!("{value} varies with bits {unknown:#b}"),
            (unknown, _) => format!("{value} strides {strides:?}, varies with bits {unknown:#b}"),
        }
    };
    let mut text = String::new();
    for &block in &schedule.order {
        let data = &function.blocks[block];
        let lanes = if analysis.is_convergent(block) { "convergent" } else { "divergent" };
        writeln!(text, "{block}: {lanes}").unwrap();
        data.params.iter().for_each(|param| writeln!(text, "    ; {}", describe(param)).unwrap());
        for &inst in &data.insts {
            let shape = function.insts[inst]
                .results
                .first()
                .map_or(String::new(), |result| format!("  ; {}", describe(result)));
            writeln!(text, "    {}{shape}", function.display_inst(inst)).unwrap();
        }
        writeln!(text, "    {}", function.display_terminator(&data.terminator)).unwrap();
    }
    text
}

/// Runs a file's passes, on its module as `edit` leaves it.
fn run_file(path: &Path, edit: impl FnOnce(&mut Module)) -> (Case, Statistics) {
    let text = fs::read_to_string(path).unwrap();
    let words = |prefix| text.lines().filter_map(move |line| line.strip_prefix(prefix)).flat_map(str::split_whitespace);
    let mut module: Module = text.parse().unwrap();
    edit(&mut module);
    let variant =
        Variant { effort: Effort::Tuned, regular: true, separate_buffers: true, width: Some(4), ..Variant::default() };
    let mut case = Case {
        kernel: module.functions.keys().next_back().unwrap(),
        module,
        machine: MACHINE,
        variant,
        inputs: Vec::new(),
        layout: Layout { lanes: Lanes::new(2, 0), row_bits: 0, tiling: Tiling::Launch { whole_tiles: true } },
        findings: None,
    };
    words("; set:").for_each(|word| case.set(word));
    if KernelUses::of(&case.function(), false).groups {
        case.layout.tiling = Tiling::Group(case.variant.group);
    }
    let ((), statistics) = count(|| words("; run:").for_each(|pass| case.run(pass)));
    (case, statistics)
}

fn outcome(path: &Path) -> String {
    let (case, statistics) = run_file(path, |_| {});
    let fired: String = statistics.to_string().lines().map(|line| format!("; {line}\n")).collect();
    fired + &case.findings.unwrap_or_else(|| case.module.to_string())
}

#[test]
fn each_file_gives_its_snapshot() {
    insta::glob!("../tests", "*/*.ir", |path| {
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(path.parent().unwrap());
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.remove_snapshot_suffix();
        settings.remove_input_file();
        settings.bind(|| insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), outcome(path)));
    });
}

/// Gives every instruction and terminator a place of its own. Returns the operation at each, if it is an instruction.
fn give_locations(module: &mut Module) -> Vec<(Location, Option<Op>)> {
    let outer = ScopeData::Function { name: "k".into(), definition: Location::default(), inlined_at: None };
    let scope = Some(module.scopes.push(outer));
    let mut given = Vec::new();
    let mut give = |op| {
        let line = given.len() as u32 + 1;
        let location = Location { file: 0, line, column: line + 7, scope };
        given.push((location, op));
        location
    };
    for function in module.functions.values_mut() {
        function.insts.values_mut().for_each(|inst| inst.location = give(Some(inst.op.clone())));
        function.blocks.values_mut().for_each(|block| block.terminator_location = give(None));
    }
    given
}

#[test]
fn every_pass_keeps_locations() {
    insta::glob!("../tests", "*/*.ir", |path| {
        let mut given = Vec::new();
        let (case, _) = run_file(path, |module| given = give_locations(module));
        let source_of = |location| given.iter().find(|(known, _)| *known == location).map(|(_, op)| op);
        for function in case.module.functions.values() {
            for location in function.locations().filter(|&location| location != Location::default()) {
                assert!(source_of(location).is_some(), "{}: {location:?} was never given", path.display());
            }
            for inst in instructions(function).filter(|inst| !inst.op.is_pure()) {
                let is_global =
                    inst.args.first().is_some_and(|&arg| function.type_of(arg).space() == Some(Space::Global));
                let is_from_effect = matches!(source_of(inst.location), Some(Some(op)) if !op.is_pure());
                assert!(is_from_effect || !is_global, "{}: `{}` has lost its place", path.display(), inst.op);
            }
        }
        let kernel = case.function();
        let ends_somewhere = kernel.blocks.values().any(|block| source_of(block.terminator_location) == Some(&None));
        assert!(ends_somewhere, "{}: no terminator has kept its place", path.display());
    });
}
