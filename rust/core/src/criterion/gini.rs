//! Gini impurity: the chance that two rows differ in class, and also the squared error of one-hot
//! targets.

use super::bounds::{gains_from_deviations, max};
use super::classes::{ClassImpurity, ClassSide, Counts, Mixture};
use super::uniform_sweep::Deviations;
use super::{BinBounds, Label, PrefixSums, Summary, SweepInput, UniformSweep};
use crate::kernel::indicator;

/// The spread is the weight of the pairs of rows that differ in class.
pub struct Gini;

impl ClassImpurity for Gini {
    const SLIDES_WEIGHTED: bool = true;
    #[inline(always)]
    fn spread_growth(_held: f64, weight: f64, others: f64, _is_major: bool) -> f64 {
        weight * others
    }

    #[inline(always)]
    fn cost(Mixture { major, rest, spread }: Mixture) -> f64 {
        2.0 * spread / (major + rest)
    }

    fn gain_per_squared_error(_share: f64) -> f64 {
        1.0
    }

    /// Within a bin, a class's left sum of deviations is greatest if just that class's rows go
    /// left, and least if all others do.
    #[inline(always)]
    fn bound_gains(node: &Summary<Counts>, prefix: &PrefixSums, out: &mut BinBounds) {
        let edges = prefix.edges();
        let BinBounds { edge, inside, scratch: [weights, squares, factors] } = out;
        let (weights, squares) = (&mut weights[..edges], &mut squares[..edges]);
        let shares = node.stats.weights.iter().map(|weight| weight / node.weight).enumerate();
        let shares = shares.filter(|&(_, share)| share > 0.0);
        let purity: f64 = shares.clone().map(|(_, share)| share * share).sum();

        for sums in [&mut *weights, squares, &mut edge[..edges], &mut inside[..edges]] {
            sums.fill(0.0);
        }
        for (class, share) in shares.clone() {
            let (left, distance) = (prefix.channel(class), 1.0 - 2.0 * share + purity);
            for j in 0..edges {
                weights[j] += left[j];
                squares[j] += left[j] * distance;
            }
        }
        // Two classes' deviations mirror each other, so one serves for both.
        let copies = if shares.clone().count() == 2 { 2 } else { 1 };
        for (class, share) in shares.skip(copies - 1) {
            let (left, copies) = (prefix.channel(class), copies as f64);
            for j in 0..edges {
                let sum = left[j] - share * weights[j];
                edge[j] += copies * sum * sum;
            }
            for j in 0..edges - 1 {
                let (sum, own) = (left[j] - share * weights[j], left[j + 1] - left[j]);
                let others = weights[j + 1] - weights[j] - own;
                let reach = max(sum + own * (1.0 - share), others * share - sum);
                inside[j] += copies * reach * reach;
            }
        }
        gains_from_deviations(node, node.weight, weights, squares, edge, inside, factors);
    }

    #[inline(always)]
    fn sweep_uniform<L: Label>(
        side: &mut ClassSide<'_, Self>,
        samples: &[L],
        sweep_uniform: &SweepInput,
    ) -> Option<(usize, f64)> {
        let Summary { weight: total, cost, stats: Counts { weights, major, present, .. }, .. } =
            side.node;
        // Deep nodes often hold just two of the classes.
        if *present == 2 {
            let rest = |tally: &[f64]| {
                tally[..*major].iter().chain(&tally[major + 1..weights.len()]).sum::<f64>()
            };
            if side.terms.is_empty() {
                let share = rest(weights) / total;
                let deviation = |row: &L| indicator(row.class() != *major) - share;
                side.terms.extend(
                    samples.iter().map(|row| [row.weight() * deviation(row), row.weight()]),
                );
            }
            let left = sweep_uniform.before.map_or([0.0; 2], |tally| {
                let weight = rest(tally) + tally[*major];
                [rest(tally) - rest(weights) / total * weight, weight]
            });
            return sweep_uniform.run(Deviations::new(&side.terms, left, *total, 2.0 * total));
        }
        side.start_weights(sweep_uniform.before);
        let (mut weights, mut pairs) = ([0.0; 2], [0.0; 2]);
        for class in &side.weights {
            for side in 0..2 {
                pairs[side] += class[side] * weights[side];
                weights[side] += class[side];
            }
        }
        sweep_uniform.run(Pairs {
            samples,
            classes: &mut side.weights,
            totals: &side.node.stats.weights,
            weights,
            pairs,
            half_cost: cost / 2.0,
            budget: 0.0,
        })
    }
}

/// Weighs the pairs of rows that differ in class, on each side. Exact if weights are whole numbers.
struct Pairs<'a, L> {
    samples: &'a [L],
    /// Only the left weights are kept up.
    classes: &'a mut [[f64; 2]],
    totals: &'a [f64],
    weights: [f64; 2],
    pairs: [f64; 2],
    half_cost: f64,
    /// Half of what the children may cost.
    budget: f64,
}

impl<L: Label> UniformSweep for Pairs<'_, L> {
    #[inline(always)]
    fn shift(&mut self, row: usize) {
        let sample = self.samples[row];
        let (left, moved) =
            (&mut self.classes[sample.class()][0], [sample.weight(), -sample.weight()]);
        let own = [*left, self.totals[sample.class()] - *left];
        *left += moved[0];
        for side in 0..2 {
            self.pairs[side] += moved[side] * (self.weights[side] - own[side]);
            self.weights[side] += moved[side];
        }
    }

    #[inline(always)]
    fn set_bar(&mut self, gain_to_beat: f64) {
        self.budget = self.half_cost - gain_to_beat / 2.0;
    }

    #[inline(always)]
    fn beats_bar(&self) -> bool {
        let [left, right] = self.weights;
        self.pairs[0] * right + self.pairs[1] * left < self.budget * (left * right)
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        2.0 * (self.half_cost - (self.pairs[0] / self.weights[0] + self.pairs[1] / self.weights[1]))
    }
}
