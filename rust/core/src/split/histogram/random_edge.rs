//! One split of a binned feature at a random edge, as in extra trees (Geurts, Ernst and Wehenkel, 2006).

use super::Histogram;
use crate::criterion::{Criterion, Newton};
use crate::math::rng::feature_rng;
use crate::split::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use crate::split::evaluator::{SideScore, SplitEvaluator};

/// The channels of a bin under Newton's criterion.
const WIDTH: usize = 4;

/// Updates `best` with the split at an edge that is drawn from among the node's bins.
pub fn search_random_edge(
    evaluator: &SplitEvaluator<Newton>,
    sampled: SampledFeature,
    histogram: &Histogram<Newton>,
    best: &mut BestSplit,
) {
    let is_filled = |&bin: &usize| histogram.rows_in(bin) > 0;
    let Some(first) = (0..histogram.n_bins()).find(is_filled) else { return };
    let last = (0..histogram.n_bins()).rfind(is_filled).unwrap_or(first);
    // The edge after the last bin parts the present values from the missing ones.
    let n_edges = last - first + usize::from(histogram.missing_rows() > 0);
    if n_edges == 0 {
        return;
    }
    let drawn = first + feature_rng(evaluator.seed, sampled.feature).below(n_edges);
    let bin = (first..=drawn).rfind(is_filled).unwrap_or(first);

    let (bins, _) = histogram.bin_stats.as_chunks::<WIDTH>();
    let (below, above) = (total(&bins[first..=bin]), total(&bins[drawn + 1..last + 1]));
    let missing_stats = bins[histogram.n_bins()];
    let direction = evaluator.context.limits.direction(sampled.feature);
    let mut side = evaluator.side(&[]);
    for &missing in histogram.missing_sides() {
        let (left, right) = match missing {
            Missing::Left => (add(below, missing_stats), above),
            _ => (below, add(above, missing_stats)),
        };
        let left_rows = histogram.criterion.rows_in(&left) as u32;
        let left = SideScore::of_stats(&mut side, &left, direction);
        let right = SideScore::of_stats(&mut side, &right, direction);
        let gain = evaluator.gain(left, right, left_rows, direction);
        let position = SplitPosition::AfterBin(bin as u8);
        best.update(SplitCandidate { gain, sampled, missing, left_rows, position });
    }
}

#[inline(always)]
fn add(a: [f64; WIDTH], b: [f64; WIDTH]) -> [f64; WIDTH] {
    std::array::from_fn(|channel| a[channel] + b[channel])
}

fn total(bins: &[[f64; WIDTH]]) -> [f64; WIDTH] {
    // Four bins a step, which shortens the chain of additions that wait for one another.
    let (fours, rest) = bins.as_chunks::<4>();
    let sums = fours.iter().map(|&[a, b, c, d]| add(add(a, b), add(c, d)));
    sums.chain(rest.iter().copied()).fold([0.0; WIDTH], add)
}
