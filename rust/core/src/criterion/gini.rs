//! Gini impurity: the chance that two rows differ in class, and also the squared error of one-hot
//! targets.

use super::bounds::{gains_from_deviations, max};
use super::class_side::{ClassSide, LEFT, RIGHT};
use super::classes::{ClassImpurity, ClassWeights, ImpuritySums};
use super::uniform_sweep::{DeviationSweep, WeightedDeviation};
use super::{
    BinBounds, ChannelCost, Label, PrefixSums, Summary, SweepInput, SweepResult, UniformSweep,
};
use crate::kernel::indicator;

/// Its [`ImpuritySums::class_terms`] are the *mixed pairs*: the sum, over the pairs of rows that differ in
/// class, of the product of their weights. Unlike `1 - sum of p²`, that needs no subtraction.
pub struct Gini;

impl ClassImpurity for Gini {
    const SWEEPS_WEIGHTED_ROWS: bool = true;
    const CHANNEL_COST: ChannelCost = ChannelCost::SquaredError;

    #[inline(always)]
    fn class_terms_increase(
        _class_weight: f64,
        added: f64,
        others_weight: f64,
        _is_majority: bool,
    ) -> f64 {
        added * others_weight
    }

    #[inline(always)]
    fn cost(sums: ImpuritySums) -> f64 {
        2.0 * sums.class_terms / (sums.majority_weight + sums.minority_weight)
    }

    fn gain_per_squared_error(_share: f64) -> f64 {
        1.0
    }

    /// Each class's indicator is bounded as a target under squared error. Within a bin, its left sum of
    /// deviations is greatest if just that class's rows go left, and least if just the others do.
    #[inline(always)]
    fn bound_gains(node: &Summary<ClassWeights>, prefix: &PrefixSums, out: &mut BinBounds) {
        let edges = prefix.edges();
        let BinBounds { edge, inside, scratch: [weights, costs, factors] } = out;
        let weights = &mut weights[..edges];
        let costs = &mut costs[..edges];
        let shares = node.stats.weights.iter().map(|weight| weight / node.weight).enumerate();
        let shares = shares.filter(|&(_, share)| share > 0.0);
        let purity: f64 = shares.clone().map(|(_, share)| share * share).sum();

        for sums in [&mut *weights, costs, &mut edge[..edges], &mut inside[..edges]] {
            sums.fill(0.0);
        }
        for (class, share) in shares.clone() {
            let class_left = prefix.channel(class);
            // The squared distance from the class's one-hot vector to the node's shares.
            let cost_per_weight = 1.0 - 2.0 * share + purity;
            for j in 0..edges {
                weights[j] += class_left[j];
                costs[j] += class_left[j] * cost_per_weight;
            }
        }
        // Two classes' deviations mirror each other, so the first is skipped and the second counts twice.
        let multiplicity = if shares.clone().count() == 2 { 2 } else { 1 };
        for (class, share) in shares.skip(multiplicity - 1) {
            let class_left = prefix.channel(class);
            let multiplicity = multiplicity as f64;
            for j in 0..edges {
                let deviation = class_left[j] - share * weights[j];
                edge[j] += multiplicity * deviation * deviation;
            }
            for j in 0..edges - 1 {
                let deviation = class_left[j] - share * weights[j];
                let class_in_bin = class_left[j + 1] - class_left[j];
                let others_in_bin = weights[j + 1] - weights[j] - class_in_bin;
                let greatest = max(
                    deviation + class_in_bin * (1.0 - share),
                    others_in_bin * share - deviation,
                );
                inside[j] += multiplicity * greatest * greatest;
            }
        }
        // Counts add up exactly, so their rounding does not grow with the rows. Padding for that would hide
        // the small gains of a large node that is nearly pure.
        let are_counts = node.stats.squared_weights.is_empty();
        let rounding_share =
            if are_counts { 1024.0 / (f64::from(node.rows) + 1024.0) } else { 1.0 };
        gains_from_deviations(
            node,
            node.weight * rounding_share,
            weights,
            costs,
            edge,
            inside,
            factors,
        );
    }

    #[inline(always)]
    fn sweep_uniform<L: Label>(
        side: &mut ClassSide<'_, Self>,
        samples: &[L],
        input: &SweepInput,
    ) -> Option<SweepResult> {
        // Deep nodes often hold just two of the classes.
        if side.node.stats.n_present == 2 {
            sweep_two_classes(side, samples, input)
        } else {
            sweep_many_classes(side, samples, input)
        }
    }
}

/// Sweeps the minority class's indicator as a target under squared error.
#[inline(always)]
fn sweep_two_classes<L: Label>(
    side: &mut ClassSide<'_, Gini>,
    samples: &[L],
    input: &SweepInput,
) -> Option<SweepResult> {
    let node_weight = side.node.weight;
    let class_weights = &side.node.stats.weights;
    let majority = side.node.stats.majority_class;
    let minority_weight = |bin_stats: &[f64]| {
        let later_classes = &bin_stats[majority + 1..class_weights.len()];
        bin_stats[..majority].iter().chain(later_classes).sum::<f64>()
    };
    let minority_share = || minority_weight(class_weights) / node_weight;
    if side.row_deviations.is_empty() {
        let share = minority_share();
        side.row_deviations.extend(samples.iter().map(|sample| WeightedDeviation {
            deviation: sample.weight() * (indicator(sample.class() != majority) - share),
            weight: sample.weight(),
        }));
    }
    let left = match input.before {
        Some(before) => {
            let weight = minority_weight(before) + before[majority];
            let deviation = minority_weight(before) - minority_share() * weight;
            WeightedDeviation { deviation, weight }
        }
        None => WeightedDeviation::default(),
    };
    input.run(DeviationSweep::new(&side.row_deviations, left, node_weight, 2.0 * node_weight))
}

#[inline(always)]
fn sweep_many_classes<L: Label>(
    side: &mut ClassSide<'_, Gini>,
    samples: &[L],
    input: &SweepInput,
) -> Option<SweepResult> {
    side.start_sweep(input.before);
    let mut side_weights = [0.0; 2];
    let mut mixed_pairs = [0.0; 2];
    for class_weight in &side.sweep_weights {
        for side in 0..2 {
            mixed_pairs[side] += class_weight[side] * side_weights[side];
            side_weights[side] += class_weight[side];
        }
    }
    input.run(MixedPairSweep {
        samples,
        class_weights: &mut side.sweep_weights,
        node_class_weights: &side.node.stats.weights,
        side_weights,
        mixed_pairs,
        half_node_cost: side.node.cost / 2.0,
        half_cost_to_beat: 0.0,
    })
}

/// Updates each side's mixed pairs in constant time a row, however many classes there are. It is exact if
/// weights are whole numbers.
struct MixedPairSweep<'a, L> {
    samples: &'a [L],
    /// By class, then by side. Only the left weights are kept up to date.
    class_weights: &'a mut [[f64; 2]],
    node_class_weights: &'a [f64],
    side_weights: [f64; 2],
    mixed_pairs: [f64; 2],
    half_node_cost: f64,
    /// A split is better if half of its children's cost is below this.
    half_cost_to_beat: f64,
}

impl<L: Label> UniformSweep for MixedPairSweep<'_, L> {
    #[inline(always)]
    fn move_left(&mut self, row: usize) {
        let sample = self.samples[row];
        let class_left = &mut self.class_weights[sample.class()][LEFT];
        let change = [sample.weight(), -sample.weight()];
        let same_class = [*class_left, self.node_class_weights[sample.class()] - *class_left];
        *class_left += change[LEFT];
        for side in 0..2 {
            self.mixed_pairs[side] += change[side] * (self.side_weights[side] - same_class[side]);
            self.side_weights[side] += change[side];
        }
    }

    #[inline(always)]
    fn set_gain_to_beat(&mut self, gain_to_beat: f64) {
        self.half_cost_to_beat = self.half_node_cost - gain_to_beat / 2.0;
    }

    #[inline(always)]
    fn is_better(&self) -> bool {
        let [left_weight, right_weight] = self.side_weights;
        self.mixed_pairs[LEFT] * right_weight + self.mixed_pairs[RIGHT] * left_weight
            < self.half_cost_to_beat * (left_weight * right_weight)
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let half_left_cost = self.mixed_pairs[LEFT] / self.side_weights[LEFT];
        let half_right_cost = self.mixed_pairs[RIGHT] / self.side_weights[RIGHT];
        2.0 * (self.half_node_cost - (half_left_cost + half_right_cost))
    }
}
