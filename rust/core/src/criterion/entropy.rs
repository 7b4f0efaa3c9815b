//! Entropy in bits. With `f(x) = x log2(x)`, a side costs `f(weight) - sum of f(class weight)`.

use std::f64::consts::LN_2;

use super::bounds::{max, rounding};
use super::classes::{ClassImpurity, ClassSide, Counts, Mixture, unit_for};
use super::{BinBounds, Label, PrefixSums, Summary, SweepInput, UniformSweep};
use crate::math::logarithm::{log2, log2_1p, x_log2_x};

const MAX_TABULATED: usize = 1 << 18;

/// The spread is the sum of `f` over the classes other than the major one.
pub struct Entropy {
    /// `f(count + 1) - f(count)`, by count.
    steps: Vec<f64>,
}

impl Entropy {
    /// Prepares for sliding over as many as `rows` unweighted rows.
    pub fn new(rows: usize) -> Self {
        Self { steps: (0..rows.min(MAX_TABULATED) as u32).map(compute_step).collect() }
    }
}

#[inline(always)]
fn compute_step(count: u32) -> f64 {
    let count = f64::from(count);
    log2(count + 1.0) + count * log2_1p(1.0 / max(count, 1.0))
}

impl ClassImpurity for Entropy {
    const SLIDES_WEIGHTED: bool = false;
    #[inline(always)]
    fn spread_growth(held: f64, weight: f64, _others: f64, is_major: bool) -> f64 {
        match is_major {
            true => 0.0,
            false if held == 0.0 => x_log2_x(weight),
            false => x_log2_x(held + weight) - x_log2_x(held),
        }
    }

    #[inline(always)]
    fn cost(Mixture { major, rest, spread }: Mixture) -> f64 {
        let of_major = major * log2_1p(rest / max(major, 1e-300));
        of_major + (rest * log2(major + rest) - spread)
    }

    /// A small gain in nats is half of Pearson's chi-squared statistic.
    fn gain_per_squared_error(share: f64) -> f64 {
        1.0 / (2.0 * LN_2 * share)
    }

    /// The two sides' `f(weight)` lie above their tangent at the middle of the bin. With that
    /// tangent in their place the gain is convex and separate in each class, so each class does best
    /// with all of the bin's rows on one side.
    #[inline(always)]
    fn bound_gains(node: &Summary<Counts>, prefix: &PrefixSums, out: &mut BinBounds) {
        let (edges, unit) = (prefix.edges(), unit_for(node.weight));
        let BinBounds { edge, inside, scratch: [weights, slopes, terms] } = out;
        let (weights, terms) = (&mut weights[..edges], &mut terms[..edges]);
        let classes = node.stats.weights.iter().enumerate().filter(|&(_, &total)| total > 0.0);
        let total = node.weight * unit;
        // An error in a sum is magnified by a logarithm, which is at most 64 before it is rounding.
        let base = node.cost * unit + 256.0 * rounding(node);

        weights.fill(0.0);
        for (class, _) in classes.clone() {
            let left = prefix.channel(class);
            (0..edges).for_each(|j| weights[j] += left[j] * unit);
        }
        for j in 0..edges {
            edge[j] = base - x_log2_x(weights[j]) - x_log2_x(max(total - weights[j], 0.0));
        }
        for j in 0..edges - 1 {
            let left = max((weights[j] + weights[j + 1]) * 0.5, f64::EPSILON);
            let right = max(total - left, f64::EPSILON);
            let (log_left, log_right) = (log2(left), log2(right));
            slopes[j] = log_left - log_right;
            inside[j] =
                base - left * log_left - right * log_right + slopes[j] * (left - weights[j]);
        }
        for (class, &class_total) in classes {
            let left = prefix.channel(class);
            for j in 0..edges {
                let right = max(class_total - left[j], 0.0);
                terms[j] = x_log2_x(left[j] * unit) + x_log2_x(right * unit);
                edge[j] += terms[j];
            }
            for j in 0..edges - 1 {
                let own = (left[j + 1] - left[j]) * unit;
                inside[j] += max(terms[j], terms[j + 1] - slopes[j] * own);
            }
        }
        let per_unit = 1.0 / unit;
        edge[..edges].iter_mut().for_each(|gain| *gain *= per_unit);
        inside[..edges - 1].iter_mut().for_each(|gain| *gain *= per_unit);
    }

    #[inline(always)]
    fn sweep_uniform<L: Label>(
        side: &mut ClassSide<'_, Self>,
        samples: &[L],
        sweep_uniform: &SweepInput,
    ) -> Option<(usize, f64)> {
        side.start_weights(sweep_uniform.before);
        let [(left, left_cost), (right, right_cost)] = match sweep_uniform.before {
            None => [(0.0, 0.0), (side.node.weight, side.node.cost)],
            Some(_) => [side.measure_start(0), side.measure_start(1)],
        };
        side.counts.clear();
        side.counts.extend(side.weights.iter().map(|weights| weights.map(|weight| weight as u32)));
        sweep_uniform.run(Steps {
            samples,
            steps: &side.impurity.steps,
            counts: &mut side.counts,
            rows: [left as u32, right as u32],
            gain: side.node.cost - (left_cost + right_cost),
            gain_to_beat: 0.0,
        })
    }
}

/// Follows the gain by the small amount that each row changes it.
struct Steps<'a, L> {
    samples: &'a [L],
    steps: &'a [f64],
    counts: &'a mut [[u32; 2]],
    rows: [u32; 2],
    gain: f64,
    gain_to_beat: f64,
}

impl<L: Label> UniformSweep for Steps<'_, L> {
    #[inline(always)]
    fn shift(&mut self, row: usize) {
        #[cold]
        #[inline(never)]
        fn untabulated(count: u32) -> f64 {
            compute_step(count)
        }
        let steps = self.steps;
        let step =
            |count: u32| steps.get(count as usize).map_or_else(|| untabulated(count), |s| *s);
        let [left, right] = &mut self.counts[self.samples[row].class()];
        (*right, self.rows[1]) = (*right - 1, self.rows[1] - 1);
        self.gain += (step(self.rows[1]) - step(*right)) - (step(self.rows[0]) - step(*left));
        (*left, self.rows[0]) = (*left + 1, self.rows[0] + 1);
    }

    #[inline(always)]
    fn set_bar(&mut self, gain_to_beat: f64) {
        self.gain_to_beat = gain_to_beat;
    }

    #[inline(always)]
    fn beats_bar(&self) -> bool {
        self.gain > self.gain_to_beat
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        self.gain
    }
}
