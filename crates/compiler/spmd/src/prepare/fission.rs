//! Loop fission: a loop that carries more sums than there are registers runs several times, each for some of them.
//!
//! ```text
//! do {                                     do { s0 += a[k] * b[k]; } while (++k < n);
//!     s0 += a[k] * b[k];             =>    k = 0;
//!     s1 += a[k] * c[k];                   do { s1 += a[k] * c[k]; } while (++k < n);
//! } while (++k < n);
//! ```

use rustc_hash::FxHashMap;
use weft_ir::{Block, Builder, Edge, Value};
use weft_optimizations::Optimization;

use super::{Prepared, induction::RotatedLoop};
use crate::{
    pipeline::{self, FunctionUnit, verify_after},
    union_find::UnionFind,
};

/// A loop that only reads memory, and for each value that follows from its sums, the run that computes it.
struct Fission<'a> {
    body: RotatedLoop<'a>,
    runs: usize,
    run_of: FxHashMap<Value, usize>,
}

impl<'a> Fission<'a> {
    fn at(prepared: &'a Prepared, header: Block, registers: impl Fn(Value) -> f64, available: f64) -> Option<Self> {
        let body = RotatedLoop::at(prepared, header).filter(RotatedLoop::is_single_block)?;
        let function = body.function;
        let params = &function.blocks[header].params;
        let sums: Vec<Value> = params.iter().copied().filter(|&param| body.basic_step(param).is_none()).collect();
        let total: f64 = sums.iter().map(|&sum| registers(sum)).sum();
        if total <= available || function.insts_in(header).any(|inst| inst.op.has_effect()) {
            return None;
        }

        // Sums that meet anywhere are in one class, as is all that follows from them.
        let mut classes = UnionFind::default();
        let mut sum_of: FxHashMap<Value, Value> = sums.iter().map(|&sum| (sum, sum)).collect();
        for inst in function.insts_in(header) {
            let used: Vec<Value> = inst.args.iter().filter_map(|arg| sum_of.get(arg).copied()).collect();
            used.iter().for_each(|&sum| classes.union(used[0], sum));
            sum_of.extend(used.first().map(|&sum| (inst.results[0], sum)));
        }
        for (&param, next) in params.iter().zip(body.next_values()) {
            sum_of.get(next).into_iter().for_each(|&sum| classes.union(param, sum));
        }
        if sum_of.contains_key(&body.condition()) {
            return None;
        }

        let wanted = (total / available).ceil();
        let mut run_of_class = FxHashMap::default();
        let mut before = 0.0;
        for &sum in &sums {
            run_of_class.entry(classes.find(sum)).or_insert((before * wanted / total) as usize);
            before += registers(sum);
        }
        let runs = run_of_class.values().max()? + 1;
        let run_of = sum_of.into_iter().map(|(value, sum)| (value, run_of_class[&classes.find(sum)])).collect();
        (runs > 1 && Optimization::SplitLoops.fires()).then_some(Self { body, runs, run_of })
    }

    /// Each run is a whole copy, most of which is dead. The loop's own block is the last. Returns the other headers.
    fn apply(&self, out: &mut Builder, entries: impl Iterator<Item = Block>) -> Vec<Block> {
        let RotatedLoop { function, header, staying_edge, .. } = self.body;
        let types = function.types_of(&function.blocks[header].params);
        let (preheader, starts) = out.add_block(&types);
        entries.for_each(|entry| out.function.blocks[entry].terminator.retarget(header, preheader));
        out.block = preheader;
        let mut results = self.body.exit().args.clone();
        let mut headers = Vec::new();
        for run in 0..self.runs - 1 {
            let (copy, params) = out.add_block(&types);
            out.jump(copy, &starts);
            out.block = copy;
            let mut terminator = self.body.copy(out, &params);
            let after = out.function.add_block();
            let exit = std::mem::replace(&mut terminator.edges_mut()[1 - staying_edge], Edge::to(after));
            for ((result, own), source) in results.iter_mut().zip(exit.args).zip(&self.body.exit().args) {
                if self.run_of.get(source) == Some(&run) {
                    *result = own;
                }
            }
            terminator.edges_mut()[staying_edge].block = copy;
            out.terminate(terminator);
            out.block = after;
            headers.push(copy);
        }
        out.jump(header, &starts);
        out.function.blocks[header].terminator.edges_mut()[1 - staying_edge].args = results;
        headers
    }
}

impl Prepared {
    /// The function with each loop split whose sums take more registers than are `available`, if it has any.
    pub fn split_loops(&self, registers: impl Fn(Value) -> f64, available: f64) -> Option<Self> {
        let headers = self.schedule.loops.loops.values().map(|data| data.header);
        let loops: Vec<Fission> =
            headers.filter_map(|header| Fission::at(self, header, &registers, available)).collect();
        if loops.is_empty() {
            return None;
        }
        let mut out = Builder::new(self.without_latches());
        let mut trip_count_share = self.trip_count_share.clone();
        let mut is_long = self.is_long.clone();
        for fission in &loops {
            let header = fission.body.header;
            for copy in fission.apply(&mut out, self.schedule.entries(header)) {
                trip_count_share[copy] = trip_count_share[header];
                is_long[copy] = is_long[header];
            }
        }
        verify_after("fission", &out.function);
        let mut unit = self.unit(out.function);
        pipeline::run(&FunctionUnit::AFTER_RESHAPING, &mut unit).ok()?;
        Some(Self::scheduled(unit, trip_count_share, is_long))
    }
}
