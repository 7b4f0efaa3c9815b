//! Gini impurity: the chance that two rows differ in class, and also the squared error of one-hot
//! targets.

use super::classes::{ClassSide, Counts, Impurity, Mixture};
use super::screen::{gains_from_deviations, max};
use super::slider::Deviations;
use super::{Ceilings, Label, Prefix, Slide, Slider, Summary};

/// The spread is the weight of the pairs of rows that differ in class.
pub struct Gini;

impl Impurity for Gini {
    #[inline(always)]
    fn spread_growth(_held: f64, weight: f64, others: f64, _is_major: bool) -> f64 {
        weight * others
    }

    #[inline(always)]
    fn cost(Mixture { major, rest, spread }: Mixture) -> f64 {
        2.0 * spread / (major + rest)
    }

    /// Within a bin, a class's left sum of deviations is greatest if just that class's rows go
    /// left, and least if all others do.
    #[inline(always)]
    fn screen(node: &Summary<Counts>, prefix: &Prefix, out: &mut Ceilings) {
        let edges = prefix.edges();
        let Ceilings { edge, inside, scratch: [weights, squares, factors] } = out;
        let (weights, squares) = (&mut weights[..edges], &mut squares[..edges]);
        let shares = node.frame.weights.iter().map(|weight| weight / node.weight).enumerate();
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
    fn slide<L: Label>(
        side: &mut ClassSide<'_, Self>,
        samples: &[L],
        slide: &Slide,
    ) -> Option<(usize, f64)> {
        let node = side.node;
        let (rows, left) = (node.weight, slide.before.map_or(0.0, |tally| tally.iter().sum()));
        let major = node.frame.major;
        let rest = rows - node.frame.weights[major];
        // Deep nodes often hold just two of the classes: one other class is all of the rest.
        if node.frame.weights.len() == 2 || node.frame.weights.contains(&rest) && rest < rows / 2.0
        {
            let share = rest / rows;
            if side.deviations.is_empty() {
                let deviation = |sample: &L| f64::from(u8::from(sample.class() != major)) - share;
                side.deviations.extend(samples.iter().map(deviation));
            }
            let sum = slide.before.map_or(0.0, |tally| (left - tally[major]) - share * left);
            return slide.run(Deviations::new(&side.deviations, sum, left, rows, 2.0 * rows));
        }
        let costs = side.start_counts(slide.before);
        let sizes = [left, rows - left];
        slide.run(Pairs {
            samples,
            counts: &mut side.counts,
            rows: sizes.map(|size| size as i64),
            pairs: [0, 1].map(|side| (costs[side] * sizes[side] / 2.0 + 0.5) as i64),
            half_cost: node.cost / 2.0,
            budget: 0.0,
        })
    }
}

/// Counts the pairs of rows that differ in class, on each side.
struct Pairs<'a, L> {
    samples: &'a [L],
    counts: &'a mut [[u32; 2]],
    rows: [i64; 2],
    pairs: [i64; 2],
    half_cost: f64,
    /// Half of what the children may cost.
    budget: f64,
}

impl<L: Label> Slider for Pairs<'_, L> {
    #[inline(always)]
    fn shift(&mut self, row: usize) {
        let [left, right] = &mut self.counts[self.samples[row].class()];
        self.pairs[0] += self.rows[0] - i64::from(*left);
        self.pairs[1] -= self.rows[1] - i64::from(*right);
        (*left, *right) = (*left + 1, *right - 1);
        self.rows = [self.rows[0] + 1, self.rows[1] - 1];
    }

    #[inline(always)]
    fn set_bar(&mut self, bar: f64) {
        self.budget = self.half_cost - bar / 2.0;
    }

    #[inline(always)]
    fn beats_bar(&self) -> bool {
        let (left, right) = (self.rows[0] as f64, self.rows[1] as f64);
        self.pairs[0] as f64 * right + self.pairs[1] as f64 * left < self.budget * (left * right)
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let half_cost = |side: usize| self.pairs[side] as f64 / self.rows[side] as f64;
        2.0 * (self.half_cost - (half_cost(0) + half_cost(1)))
    }
}
