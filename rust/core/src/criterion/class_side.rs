//! One side of a split under Gini or entropy.

use super::classes::{ClassImpurity, ClassWeights, ImpuritySums, normalising_scale};
use super::uniform_sweep::WeightedDeviation;
use super::{Label, Side, Summary, SweepInput, SweepResult};
use crate::kernel::indicator;

// Indices into an array that has a number for each side of a split.
pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

pub struct ClassSide<'a, I> {
    pub(super) impurity: &'a I,
    pub(super) node: &'a Summary<ClassWeights>,
    /// The node's [`normalising_scale`], by which the weights in `sums` and `class_weights` are multiplied.
    scale: f64,
    /// Multiplying by this power of two is exact too, and faster than dividing.
    inverse_scale: f64,
    sums: ImpuritySums,
    /// Empty with two classes, whose weights are both in `sums`.
    class_weights: Vec<f64>,

    // Buffers of the uniform sweeps, which are reused from feature to feature.
    /// By row of the node.
    pub(super) row_deviations: Vec<WeightedDeviation>,
    /// By class, then by side.
    pub(super) sweep_weights: Vec<[f64; 2]>,
    pub(super) sweep_counts: Vec<[u32; 2]>,
}

/// The weight and the cost of one side before a sweep moves any row.
pub(super) struct SweepStart {
    pub weight: f64,
    pub cost: f64,
}

impl<'a, I: ClassImpurity> ClassSide<'a, I> {
    #[inline]
    pub(super) fn new(impurity: &'a I, node: &'a Summary<ClassWeights>, n_classes: usize) -> Self {
        Self {
            impurity,
            node,
            scale: normalising_scale(node.weight),
            inverse_scale: 1.0 / normalising_scale(node.weight),
            sums: ImpuritySums::default(),
            class_weights: if n_classes > 2 { vec![0.0; n_classes] } else { Vec::new() },
            row_deviations: Vec::new(),
            sweep_weights: Vec::new(),
            sweep_counts: Vec::new(),
        }
    }

    #[inline(always)]
    fn add_to_class(&mut self, class: usize, weight: f64) {
        let added = weight * self.scale;
        let is_majority = class == self.node.stats.majority_class;
        // Multiplying by one or zero stands in for branches on the class, which would be mispredicted.
        let one_if_majority = indicator(is_majority);
        let ImpuritySums { majority_weight, minority_weight, class_terms } = &mut self.sums;
        if let Some(class_weight) = self.class_weights.get_mut(class) {
            let others_weight = one_if_majority * *minority_weight
                + (1.0 - one_if_majority) * (*majority_weight + (*minority_weight - *class_weight));
            *class_terms +=
                I::class_terms_increase(*class_weight, added, others_weight, is_majority);
            *class_weight += added;
        }
        let to_majority = added * one_if_majority;
        *majority_weight += to_majority;
        *minority_weight += added - to_majority;
    }

    #[inline(always)]
    fn cost(&self) -> f64 {
        let mut sums = self.sums;
        if self.class_weights.is_empty() {
            sums.class_terms =
                I::class_terms_increase(0.0, sums.minority_weight, sums.majority_weight, false);
        }
        I::cost(sums) * self.inverse_scale
    }

    #[inline(always)]
    fn scaled_weight(&self) -> f64 {
        self.sums.majority_weight + self.sums.minority_weight
    }

    /// Fills `sweep_weights` for a sweep that starts with the bin stats `before` on the left.
    #[inline]
    pub(super) fn start_sweep(&mut self, before: Option<&[f64]>) {
        let totals = self.node.stats.weights.iter();
        self.sweep_weights.clear();
        match before {
            None => self.sweep_weights.extend(totals.map(|&total| [0.0, total])),
            Some(before) => {
                let by_side = totals.zip(before).map(|(total, &left)| [left, total - left]);
                self.sweep_weights.extend(by_side);
            }
        }
    }

    /// Measures the [`LEFT`] or the [`RIGHT`] side in `sweep_weights`, by making this side hold it.
    pub(super) fn measure_sweep_start(&mut self, side: usize) -> SweepStart {
        Side::<u32>::clear(self);
        for class in 0..self.sweep_weights.len() {
            self.add_to_class(class, self.sweep_weights[class][side]);
        }
        let weight = Side::<u32>::weight(self);
        SweepStart { weight, cost: if weight > 0.0 { self.cost() } else { 0.0 } }
    }
}

impl<I: ClassImpurity, L: Label> Side<L> for ClassSide<'_, I> {
    fn clear(&mut self) {
        self.sums = ImpuritySums::default();
        self.class_weights.fill(0.0);
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: L) {
        self.add_to_class(sample.class(), sample.weight());
    }

    #[inline]
    fn add_stats(&mut self, bin_stats: &[f64]) {
        if self.node.stats.weights.len() == 2 {
            let majority = self.node.stats.majority_class;
            self.sums.majority_weight += bin_stats[majority] * self.scale;
            self.sums.minority_weight += bin_stats[1 - majority] * self.scale;
            return;
        }
        let n_classes = self.node.stats.weights.len();
        for (class, &weight) in bin_stats[..n_classes].iter().enumerate() {
            if weight > 0.0 {
                self.add_to_class(class, weight);
            }
        }
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        self.scaled_weight() * self.inverse_scale
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.node.cost / 2.0 - self.cost()
    }

    fn multiway_gain_term(&self) -> f64 {
        self.node.cost * (Side::<L>::weight(self) / self.node.weight) - self.cost()
    }

    /// The share of the second of two classes.
    fn value(&self) -> f64 {
        let second_is_majority = self.node.stats.majority_class == 1;
        let second_weight =
            if second_is_majority { self.sums.majority_weight } else { self.sums.minority_weight };
        second_weight / self.scaled_weight()
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        let total = self.scaled_weight();
        if self.class_weights.is_empty() {
            out.push(self.sums.minority_weight / total);
        } else {
            out.extend(self.class_weights.iter().map(|weight| weight / total));
        }
    }

    #[inline(always)]
    fn sweep_uniform(&mut self, samples: &[L], input: &SweepInput) -> Option<SweepResult> {
        I::sweep_uniform(self, samples, input)
    }
}
