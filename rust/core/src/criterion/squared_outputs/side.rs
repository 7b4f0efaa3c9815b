//! One side of a split of several outputs, and their sweep.

use smallvec::{SmallVec, smallvec};

use super::{GROUP_CHANNELS, Group, OutputMeans, SquaredOutputs, WEIGHT, add_to, locate, weighted};
use crate::criterion::{Side, Summary, SweepInput, SweepResult, UniformSweep};

pub struct OutputsSide<'a> {
    criterion: &'a SquaredOutputs,
    node: &'a Summary<OutputMeans>,
    /// By group, the weight and the weighted deviations.
    sums: SmallVec<[Group; 2]>,
    /// The same of each of the node's rows. Filled by the first uniform sweep, and reused for the others.
    row_deviations: Vec<Group>,
}

impl<'a> OutputsSide<'a> {
    #[inline]
    pub(super) fn new(criterion: &'a SquaredOutputs, node: &'a Summary<OutputMeans>) -> Self {
        let sums = smallvec![Group::default(); criterion.n_groups()];
        Self { criterion, node, sums, row_deviations: Vec::new() }
    }
}

impl Side<u32> for OutputsSide<'_> {
    fn clear(&mut self) {
        self.sums.fill(Group::default());
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, index: u32) {
        let deviations = self.criterion.deviations(&self.node.stats.groups, index);
        for (sums, deviations) in self.sums.iter_mut().zip(deviations) {
            add_to(sums, weighted(deviations));
        }
    }

    #[inline(always)]
    fn add_stats(&mut self, bin_stats: &[f64]) {
        let (by_group, _) = bin_stats.as_chunks::<GROUP_CHANNELS>();
        for (sums, stats) in self.sums.iter_mut().zip(by_group) {
            add_to(sums, std::array::from_fn(|at| stats[at]));
        }
    }

    fn weight(&self) -> f64 {
        self.sums[0][WEIGHT]
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        let weight = self.weight();
        let of_group = |sums: &Group| sums[1..].iter().map(|sum| sum * (sum / weight)).sum::<f64>();
        self.sums.iter().map(of_group).sum()
    }

    fn multiway_gain_term(&self) -> f64 {
        self.gain_term()
    }

    fn value(&self) -> f64 {
        unreachable!("monotonic constraints are refused with several outputs")
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        // Levels that are all at the node's mean must tie, rather than be ordered by rounding errors.
        const NOISE: f64 = 8.0 * f64::EPSILON;
        let is_noise =
            self.gain_term() / self.weight() * self.node.weight < NOISE * NOISE * self.node.cost;
        for (group, place) in (0..self.criterion.coordinates.len()).map(locate) {
            let offset =
                self.sums[group][place] / self.weight() / self.criterion.scales[group][place];
            out.push(if is_noise { 0.0 } else { offset });
        }
    }

    #[inline(always)]
    fn sweep_uniform(&mut self, indices: &[u32], input: &SweepInput) -> Option<SweepResult> {
        let Self { criterion, node, .. } = *self;
        if self.row_deviations.is_empty() {
            self.row_deviations = criterion.weighted_deviations(&node.stats.groups, indices);
        }
        self.clear();
        if let Some(before) = input.before {
            self.add_stats(before);
        }
        // A known number of groups stays in registers.
        let rows = &self.row_deviations;
        match self.sums[..] {
            [first] => input.run(OutputsSweep::new(rows, [first], node.weight)),
            [first, second] => input.run(OutputsSweep::new(rows, [first, second], node.weight)),
            _ => input.run(OutputsSweep::new(rows, &mut self.sums[..], node.weight)),
        }
    }
}

struct OutputsSweep<'a, Sums> {
    rows: &'a [Group],
    left: Sums,
    total_weight: f64,
    /// The gain to beat, divided by `total_weight`.
    unscaled_gain_to_beat: f64,
}

impl<'a, Sums: AsRef<[Group]>> OutputsSweep<'a, Sums> {
    #[inline(always)]
    fn new(rows: &'a [Group], left: Sums, total_weight: f64) -> Self {
        Self { rows, left, total_weight, unscaled_gain_to_beat: 0.0 }
    }

    #[inline(always)]
    fn squared_length(&self) -> f64 {
        self.left.as_ref().iter().map(|[_, a, b, c]| a * a + b * b + c * c).sum()
    }

    #[inline(always)]
    fn weight_product(&self) -> f64 {
        let weight = self.left.as_ref()[0][WEIGHT];
        weight * (self.total_weight - weight)
    }
}

impl<Sums: AsRef<[Group]> + AsMut<[Group]>> UniformSweep for OutputsSweep<'_, Sums> {
    #[inline(always)]
    fn move_left(&mut self, row: usize) {
        let left = self.left.as_mut();
        let moved = &self.rows[row * left.len()..][..left.len()];
        for (sums, &terms) in left.iter_mut().zip(moved) {
            add_to(sums, terms);
        }
    }

    #[inline(always)]
    fn set_gain_to_beat(&mut self, gain_to_beat: f64) {
        self.unscaled_gain_to_beat = gain_to_beat / self.total_weight;
    }

    #[inline(always)]
    fn is_better(&self) -> bool {
        self.squared_length() > self.unscaled_gain_to_beat * self.weight_product()
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        self.total_weight * self.squared_length() / self.weight_product()
    }
}
