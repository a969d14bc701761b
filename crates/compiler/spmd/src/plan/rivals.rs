//! The layouts that the cost model cannot tell from its winner, which the driver may time on real launches.

use crate::{
    cost::weights::{LIKE_RIVAL_MARGIN, UNLIKE_RIVAL_MARGIN},
    layout::Layout,
};

const MOST_RIVALS: usize = 3;

/// Whether their lanes stand for the same.
fn are_alike(a: &Layout, b: &Layout) -> bool {
    a.lanes.inner == b.lanes.inner && (a.lanes.vector() == 1) == (b.lanes.vector() == 1)
}

/// The likeliest first: the best of each other kind, and of each other width of the winner's kind.
pub fn find(winner: Layout, least: f64, estimates: &[(f64, Layout)]) -> Vec<Layout> {
    let margin = |layout: &Layout| if are_alike(layout, &winner) { LIKE_RIVAL_MARGIN } else { UNLIKE_RIVAL_MARGIN };
    let used_margin = |&(cost, layout): &(f64, Layout)| ((cost / least - 1.0) / (margin(&layout) - 1.0), layout);
    let mut close: Vec<_> = estimates.iter().map(used_margin).filter(|&(used, _)| used <= 1.0).collect();
    close.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut chosen = vec![winner];
    for (_, layout) in close {
        let differs = |other: &Layout| {
            !are_alike(&layout, other) || are_alike(&layout, &winner) && layout.lanes.width() != other.lanes.width()
        };
        if chosen.iter().all(differs) {
            chosen.push(layout);
        }
    }
    chosen.into_iter().skip(1).take(MOST_RIVALS).collect()
}
