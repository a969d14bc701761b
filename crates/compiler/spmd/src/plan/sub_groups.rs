//! The layouts of a kernel that uses sub-groups, each of which must lie within one logical vector.

use weft_ir::{InstData, Op, SubGroupOp};
use weft_optimizations::Optimization;

use super::{NO_LAYOUT, Plan, Planner, rivals};
use crate::{
    lanes::{Inner, Lanes},
    rewrite::instructions,
};

impl Planner<'_> {
    /// The cheapest of a lane for each work-item, several sub-groups in a register, and a lane for each component.
    pub(super) fn of_sub_group(&self) -> Result<Plan, String> {
        let plain = self.of_width(self.request.sub_group_size, "a sub-group is one logical vector")?;
        let joined = self.joined().map(|lanes| self.of_lanes(lanes, "several sub-groups fill one register"));
        let side_by_side = "a sub-group's own vectors lie side by side in one logical vector";
        let packed = self.packed().map(|lanes| self.of_lanes(lanes, side_by_side));
        let mut plans = [Ok(plain)].into_iter().chain(joined).chain(packed).collect::<Result<Vec<_>, _>>()?;
        if plans.len() == 1 || !Optimization::WeighRewrites.is_enabled() {
            return Ok(plans.remove(plans.len() - 1));
        }
        let cost = |plan: &Plan| plan.cost(plan.step_cycles(&mut self.estimator(plan.layout.lanes)));
        let estimates: Vec<_> = plans.iter().map(|plan| (cost(plan), plan.layout)).collect();
        tracing::trace!("the estimates are {estimates:.2?}");
        let &(least, winner) = estimates.iter().min_by(|a, b| a.0.total_cmp(&b.0)).ok_or(NO_LAYOUT)?;
        let rivals = rivals::find(winner, least, &estimates);
        let asked = self.asked_rival(&rivals);
        let plan = plans.into_iter().find(|plan| plan.layout == asked.unwrap_or(winner)).ok_or(NO_LAYOUT)?;
        Ok(if asked.is_some() { plan } else { Plan { rivals: rivals.len() as u8, ..plan } })
    }

    fn packed(&self) -> Option<Lanes> {
        let &(_, component_bits) = self.sources.packed.as_ref()?;
        let bits = self.request.sub_group_size.ilog2() + component_bits;
        (bits <= Lanes::MAX_BITS).then(|| Lanes { inner: Inner::Components(component_bits), ..self.in_registers(bits) })
    }

    fn joined(&self) -> Option<Lanes> {
        let variant = self.request.variant;
        let sub_group_bits = self.native_bits.checked_sub(self.request.sub_group_size.ilog2())?;
        let group_size: u32 = variant.group?.iter().product();
        let is_sound = self.sources.whole.functions.values().flat_map(instructions).all(permits_joining);
        // The driver follows the sub-groups of checked code one at a time.
        let is_wanted = self.tuned && variant.width.is_none() && variant.checks.is_empty();
        let may_gain = sub_group_bits > 0 && group_size > self.request.sub_group_size;
        (is_sound && is_wanted && may_gain && Optimization::JoinSubGroups.is_enabled())
            .then_some(Lanes { sub_group_bits, ..Lanes::new(self.native_bits, 0) })
    }
}

/// Other collectives take the whole logical vector, and a sub-group could wait for another in an atomic or a volatile load.
fn permits_joining(inst: &InstData) -> bool {
    match inst.op {
        Op::SubGroup(op) => matches!(op, SubGroupOp::Shuffle | SubGroupOp::Barrier),
        Op::Atomic(..) => false,
        Op::Load(access) => !access.volatile,
        _ => true,
    }
}
