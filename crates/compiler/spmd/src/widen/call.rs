//! Calls. A function is widened once for each set of argument shapes; a cold one stays scalar.

use weft_ir::{FunctionId, InstData, Op, Type, Value};
use weft_optimizations::Optimization;

use super::{Role, Widener, widen};
use crate::{analysis::Shape, prepare::Prepared};

/// Past this many copies of one function, its arguments are taken as wholly unknown.
const MOST_VARIANTS: usize = 3;

impl Widener<'_> {
    pub fn call(&mut self, callee: FunctionId, inst: &InstData) -> Result<(), String> {
        if self.lanes.width() == 1 || self.program.module.functions[callee].cold || !Optimization::WidenCalls.fires() {
            self.each_lane(inst, "a rare path is taken by each work-item in turn");
            return Ok(());
        }
        let shapes = inst.args.iter().map(|&arg| self.shape(arg).limit_known(0)).collect();
        let mut key = (callee, shapes, !self.is_full(&self.mask));
        let variants = &self.program.variants;
        if !variants.contains_key(&key) && variants.keys().filter(|other| other.0 == callee).count() >= MOST_VARIANTS {
            key = (callee, vec![Shape::opaque(self.lanes.all()); inst.args.len()], true);
        }
        let variant = match variants.get(&key) {
            Some(&variant) => variant,
            None => {
                let prepared = Prepared::new(self.program.module.functions[callee].clone(), self.lanes, false)?;
                let mut function =
                    widen(self.program, &prepared, &prepared.analyse(&key.1), Role::Callee, key.2)?.function;
                function.name = format!("{}.wide{}", function.name, self.program.variants.len());
                let variant = self.program.module.functions.push(function);
                self.program.variants.insert(key.clone(), variant);
                variant
            }
        };
        let mut args: Vec<Value> = inst.args.iter().zip(&key.1).flat_map(|(&arg, &it)| self.in_form(arg, it)).collect();
        args.extend(self.mask.iter().filter(|_| key.2));
        let types: Vec<Type> = self.program.module.functions[variant].returns.clone();
        let results = self.out.emit(Op::Call(variant), &args, &types);
        for (&result, parts) in inst.results.iter().zip(results.chunks(self.lanes.parts() as usize)) {
            self.values[result] = parts.into();
        }
        Ok(())
    }
}
