//! Entropy in bits. With `f(x) = x log2(x)`, a side costs `f(weight) - sum of f(class weight)`.

use std::f64::consts::LN_2;

use super::bounds::{max, relative_rounding};
use super::class_side::{ClassSide, LEFT, RIGHT, SweepStart};
use super::classes::{ClassImpurity, ClassWeights, ImpuritySums, normalising_scale};
use super::{
    BinBounds, ChannelCost, Label, PrefixSums, Summary, SweepInput, SweepResult, UniformSweep,
};
use crate::math::logarithm::{log2, log2_1p, x_log2_x};

const MAX_TABULATED_COUNT: usize = 1 << 18;

/// Its [`ImpuritySums::class_terms`] are the sum of `f` over the classes other than the majority.
pub struct Entropy {
    /// A table of [`increment`] by count, so that a sweep takes no logarithms.
    increments: Vec<f64>,
}

impl Entropy {
    /// Prepares to sweep up to `rows` unweighted rows.
    pub fn new(rows: usize) -> Self {
        Self { increments: (0..rows.min(MAX_TABULATED_COUNT) as u32).map(increment).collect() }
    }
}

/// `f(count + 1) - f(count)`, in a form that does not cancel.
#[inline(always)]
pub(super) fn increment(count: u32) -> f64 {
    let count = f64::from(count);
    log2(count + 1.0) + count * log2_1p(1.0 / max(count, 1.0))
}

impl ClassImpurity for Entropy {
    const SWEEPS_WEIGHTED_ROWS: bool = false;
    const CHANNEL_COST: ChannelCost = ChannelCost::Entropy;

    #[inline(always)]
    fn class_terms_increase(
        class_weight: f64,
        added: f64,
        _others_weight: f64,
        is_majority: bool,
    ) -> f64 {
        if is_majority {
            0.0
        } else if class_weight == 0.0 {
            x_log2_x(added)
        } else {
            x_log2_x(class_weight + added) - x_log2_x(class_weight)
        }
    }

    #[inline(always)]
    fn cost(sums: ImpuritySums) -> f64 {
        let ImpuritySums { majority_weight, minority_weight, class_terms } = sums;
        let of_majority = majority_weight * log2_1p(minority_weight / max(majority_weight, 1e-300));
        let of_minority = minority_weight * log2(majority_weight + minority_weight) - class_terms;
        of_majority + of_minority
    }

    /// A small gain in nats is half of Pearson's chi-squared statistic.
    fn gain_per_squared_error(share: f64) -> f64 {
        1.0 / (2.0 * LN_2 * share)
    }

    /// `f` is convex, so the sum of the two sides' `f(weight)` lies above its tangent at the middle of a
    /// bin. With the tangent in its place, the gain can only rise, and becomes a sum of one convex term
    /// per class. Each such term is greatest with all of the class's rows in the bin on one side.
    #[inline(always)]
    fn bound_gains(node: &Summary<ClassWeights>, prefix: &PrefixSums, out: &mut BinBounds) {
        let edges = prefix.edges();
        let scale = normalising_scale(node.weight);
        let BinBounds { edge, inside, scratch: [weights, slopes, class_terms] } = out;
        let weights = &mut weights[..edges];
        let class_terms = &mut class_terms[..edges];
        let classes = node.stats.weights.iter().enumerate().filter(|&(_, &total)| total > 0.0);
        let total = node.weight * scale;
        // An error in a sum is multiplied by a logarithm. That is below 64 for any sum that is more than
        // rounding error itself.
        let padded_cost = node.cost * scale + 256.0 * relative_rounding(node);

        weights.fill(0.0);
        for (class, _) in classes.clone() {
            let class_left = prefix.channel(class);
            for j in 0..edges {
                weights[j] += class_left[j] * scale;
            }
        }
        for j in 0..edges {
            edge[j] = padded_cost - x_log2_x(weights[j]) - x_log2_x(max(total - weights[j], 0.0));
        }
        // The tangent at the middle of each bin, evaluated at the bin's lower edge.
        for j in 0..edges - 1 {
            let left = max((weights[j] + weights[j + 1]) * 0.5, f64::EPSILON);
            let right = max(total - left, f64::EPSILON);
            let log_left = log2(left);
            let log_right = log2(right);
            slopes[j] = log_left - log_right;
            inside[j] =
                padded_cost - left * log_left - right * log_right + slopes[j] * (left - weights[j]);
        }
        for (class, &class_total) in classes {
            let class_left = prefix.channel(class);
            for j in 0..edges {
                let class_right = max(class_total - class_left[j], 0.0);
                class_terms[j] = x_log2_x(class_left[j] * scale) + x_log2_x(class_right * scale);
                edge[j] += class_terms[j];
            }
            for j in 0..edges - 1 {
                let class_in_bin = (class_left[j + 1] - class_left[j]) * scale;
                inside[j] += max(class_terms[j], class_terms[j + 1] - slopes[j] * class_in_bin);
            }
        }
        let inverse_scale = 1.0 / scale;
        for gain in &mut edge[..edges] {
            *gain *= inverse_scale;
        }
        for gain in &mut inside[..edges - 1] {
            *gain *= inverse_scale;
        }
    }

    #[inline(always)]
    fn sweep_uniform<L: Label>(
        side: &mut ClassSide<'_, Self>,
        samples: &[L],
        input: &SweepInput,
    ) -> Option<SweepResult> {
        side.start_sweep(input.before);
        let [left, right] = if input.before.is_some() {
            [side.measure_sweep_start(LEFT), side.measure_sweep_start(RIGHT)]
        } else {
            let whole_node = SweepStart { weight: side.node.weight, cost: side.node.cost };
            [SweepStart { weight: 0.0, cost: 0.0 }, whole_node]
        };
        let counts = side.sweep_weights.iter().map(|weights| weights.map(|weight| weight as u32));
        side.sweep_counts.clear();
        side.sweep_counts.extend(counts);
        input.run(EntropySweep {
            samples,
            increments: &side.impurity.increments,
            class_counts: &mut side.sweep_counts,
            left_rows: left.weight as u32,
            right_rows: right.weight as u32,
            gain: side.node.cost - (left.cost + right.cost),
            gain_to_beat: 0.0,
        })
    }
}

/// Updates the gain by the small amount that each moved row changes it, in constant time a row.
struct EntropySweep<'a, L> {
    samples: &'a [L],
    increments: &'a [f64],
    /// By class, then by side.
    class_counts: &'a mut [[u32; 2]],
    left_rows: u32,
    right_rows: u32,
    gain: f64,
    gain_to_beat: f64,
}

impl<L: Label> UniformSweep for EntropySweep<'_, L> {
    #[inline(always)]
    fn move_left(&mut self, row: usize) {
        #[cold]
        #[inline(never)]
        fn untabulated_increment(count: u32) -> f64 {
            increment(count)
        }
        let table = self.increments;
        let increment = |count: u32| match table.get(count as usize) {
            Some(&increment) => increment,
            None => untabulated_increment(count),
        };
        let [class_left, class_right] = &mut self.class_counts[self.samples[row].class()];
        *class_right -= 1;
        self.right_rows -= 1;
        let right_cost_falls = increment(self.right_rows) - increment(*class_right);
        let left_cost_rises = increment(self.left_rows) - increment(*class_left);
        self.gain += right_cost_falls - left_cost_rises;
        *class_left += 1;
        self.left_rows += 1;
    }

    #[inline(always)]
    fn set_gain_to_beat(&mut self, gain_to_beat: f64) {
        self.gain_to_beat = gain_to_beat;
    }

    #[inline(always)]
    fn is_better(&self) -> bool {
        self.gain > self.gain_to_beat
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        self.gain
    }
}
