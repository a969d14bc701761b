//! Calls. A function is widened once for each set of argument shapes; a cold one stays scalar.
//!
//! ```text
//! y = call f(x, n)    =>    y0, y1 = call f.wide0(x0, x1, n, mask0, mask1)
//! ```

use weft_ir::{FunctionId, InstData, Op, Value};
use weft_optimizations::Optimization;

use super::{Role, Widener, widen};
use crate::{
    analysis::Shape,
    lanes::{Inner, Lanes},
    prepare::Prepared,
};

/// Past this many copies of one function, its arguments are taken as wholly unknown.
const MOST_COPIES: usize = 3;

/// What a function is widened for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signature {
    callee: FunctionId,
    arguments: Vec<Shape>,
    masked: bool,
}

impl Widener<'_> {
    pub fn call(&mut self, callee: FunctionId, inst: &InstData) -> Result<(), String> {
        let is_single = self.lanes.width() == 1 || self.is_done_once(inst);
        if is_single || self.context.module.functions[callee].cold || !Optimization::WidenCalls.fires() {
            self.each_lane(inst, "a rare path is taken by each work-item in turn");
            return Ok(());
        }
        let signature = self.signature(callee, &inst.args);
        let widened = self.widened_callee(&signature)?;
        let shaped = inst.args.iter().zip(&signature.arguments);
        let mut args: Vec<Value> = shaped.flat_map(|(&arg, &shape)| self.in_form(arg, shape)).collect();
        if signature.masked {
            args.extend(&self.mask);
        }
        let results = self.out.emit(Op::Call(widened), &args, &self.context.module.functions[widened].returns);
        for (&result, parts) in inst.results.iter().zip(results.chunks(self.lanes.parts() as usize)) {
            self.values[result] = parts.into();
        }
        Ok(())
    }

    fn signature(&self, callee: FunctionId, args: &[Value]) -> Signature {
        let arguments = args.iter().map(|&arg| self.shape(arg).limit_known(0)).collect();
        let exact = Signature { callee, arguments, masked: !self.is_full(&self.mask) };
        let known = &self.context.widened_callees;
        if known.contains_key(&exact) || known.keys().filter(|other| other.callee == callee).count() < MOST_COPIES {
            return exact;
        }
        Signature { callee, arguments: vec![Shape::varying(self.lanes.all()); args.len()], masked: true }
    }

    fn widened_callee(&mut self, signature: &Signature) -> Result<FunctionId, String> {
        if let Some(&known) = self.context.widened_callees.get(signature) {
            return Ok(known);
        }
        // Each lane has variables of its own in a callee, as a work-item has.
        let lanes = Lanes { inner: Inner::None, ..self.lanes };
        let prepared = Prepared::new(self.context.module.functions[signature.callee].clone(), lanes, false)?;
        let prepared = prepared.split_switches(&signature.arguments)?;
        let analysis = prepared.analyse(&signature.arguments);
        let mut function = widen(self.context, &prepared, &analysis, Role::Callee, signature.masked)?.function;
        function.name = format!("{}.wide{}", function.name, self.context.widened_callees.len());
        let widened = self.context.module.functions.push(function);
        self.context.widened_callees.insert(signature.clone(), widened);
        Ok(widened)
    }
}
