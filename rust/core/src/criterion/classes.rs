//! What Gini and entropy share: summing the weight of each class.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use smallvec::SmallVec;

use super::bounds::max;
use super::class_side::ClassSide;
use super::{
    BinBounds, Criterion, GroupSums, Label, PrefixSums, RowTarget, Summary, SweepInput,
    SweepResult, TargetChannels,
};
use crate::kernel::indicator;

/// A number for each class. Two classes need no allocation.
type ByClass = SmallVec<[f64; 2]>;

#[inline(always)]
fn zeros(n_classes: usize) -> ByClass {
    if n_classes == 2 { [0.0; 2].into() } else { vec![0.0; n_classes].into() }
}

/// The weight of each class in a node.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct ClassWeights {
    pub(super) weights: ByClass,
    /// The sum of each class's squared row weights; empty if rows are not weighted.
    pub(super) squared_weights: ByClass,
    /// The heaviest class.
    pub(super) majority_class: usize,
    /// The number of classes that have rows.
    pub(super) n_present: usize,
}

/// The sums from which the impurity of some rows follows.
///
/// The node's majority class is summed apart from the others, whose weight it might otherwise round away.
#[derive(Clone, Copy, Default)]
pub struct ImpuritySums {
    pub(super) majority_weight: f64,
    pub(super) minority_weight: f64,
    /// A sum over the classes, which each impurity defines by [`ClassImpurity::class_terms_increase`].
    pub(super) class_terms: f64,
}

/// A measure of how mixed classes are.
pub trait ClassImpurity: Sync + Sized {
    /// Whether [`Self::sweep_uniform`] takes weights other than one.
    const SWEEPS_WEIGHTED_ROWS: bool;
    /// Whether it is the squared error of one-hot targets.
    const IS_SQUARED_ERROR: bool = false;

    /// What [`ImpuritySums::class_terms`] grows by when the weight `added` joins a class that weighs
    /// `class_weight`, while the other classes weigh `others_weight`.
    fn class_terms_increase(
        class_weight: f64,
        added: f64,
        others_weight: f64,
        is_majority: bool,
    ) -> f64;

    fn cost(sums: ImpuritySums) -> f64;

    /// What a weak split gains for each unit of squared error that it removes from the indicator of a
    /// class, given that class's share of the node.
    fn gain_per_squared_error(share: f64) -> f64;

    /// See [`Criterion::bound_gains`].
    fn bound_gains(node: &Summary<ClassWeights>, prefix: &PrefixSums, out: &mut BinBounds);

    /// See [`super::Side::sweep_uniform`].
    fn sweep_uniform<L: Label>(
        side: &mut ClassSide<'_, Self>,
        samples: &[L],
        input: &SweepInput,
    ) -> Option<SweepResult>;
}

/// The criterion of a classification. Its bin stats are each class's weight and then, if rows are
/// weighted, their number.
pub struct Classes<I, L> {
    impurity: I,
    n_classes: usize,
    label: PhantomData<L>,
}

impl<I, L> Classes<I, L> {
    pub fn new(impurity: I, n_classes: usize) -> Self {
        Self { impurity, n_classes, label: PhantomData }
    }
}

impl<I: ClassImpurity, L> Classes<I, L> {
    /// The summary of rows whose classes have these weights.
    #[inline(always)]
    pub(super) fn summary(&self, rows: u32, weights: ByClass) -> Summary<ClassWeights> {
        let (mut majority_class, mut majority_weight, mut weight) = (0, 0.0, 0.0);
        for (class, &class_weight) in weights.iter().enumerate() {
            majority_class =
                select_unpredictable(class_weight > majority_weight, class, majority_class);
            majority_weight = max(majority_weight, class_weight);
            weight += class_weight;
        }

        let scale = normalising_scale(weight);
        let mut sums =
            ImpuritySums { majority_weight: majority_weight * scale, ..ImpuritySums::default() };
        let mut n_present = 0;
        for (class, &class_weight) in weights.iter().enumerate() {
            n_present += usize::from(class_weight > 0.0);
            let added = f64::from_bits(select_unpredictable(
                class == majority_class,
                0,
                (class_weight * scale).to_bits(),
            ));
            // Adding nothing costs Gini less than a mispredicted branch.
            if I::IS_SQUARED_ERROR || added > 0.0 {
                let others_weight = sums.majority_weight + sums.minority_weight;
                sums.class_terms += I::class_terms_increase(0.0, added, others_weight, false);
                sums.minority_weight += added;
            }
        }
        let pure = n_present == 1;
        let cost = if pure { 0.0 } else { I::cost(sums) / scale };
        let stats =
            ClassWeights { weights, squared_weights: SmallVec::new(), majority_class, n_present };
        Summary { rows, weight, cost, pure, stats }
    }
}

impl<I: ClassImpurity, L: Label> Criterion for Classes<I, L> {
    type Sample = L;
    type NodeStats = ClassWeights;
    type Side<'a>
        = ClassSide<'a, I>
    where
        Self: 'a;

    const HAS_GAIN_BOUNDS: bool = true;
    const HAS_UNIFORM_SWEEP: bool = I::SWEEPS_WEIGHTED_ROWS || !L::WEIGHTED;
    const HAS_CHANNELS: bool = I::IS_SQUARED_ERROR;
    const HAS_CLASSES: bool = true;

    #[inline]
    fn summarise(&self, samples: &[L]) -> Summary<ClassWeights> {
        let mut weights = zeros(self.n_classes);
        sum_class_weights(samples, &mut weights);
        let mut node = self.summary(samples.len() as u32, weights);
        if L::WEIGHTED {
            node.stats.squared_weights = sum_squared_weights(samples, self.n_classes);
        }
        node
    }

    #[inline]
    fn subtract_summary(
        &self,
        whole: &mut Summary<ClassWeights>,
        part: &Summary<ClassWeights>,
    ) -> bool {
        let mut weights = std::mem::take(&mut whole.stats.weights);
        let mut squared_weights = std::mem::take(&mut whole.stats.squared_weights);
        for (weight, part_weight) in weights.iter_mut().zip(&part.stats.weights) {
            *weight -= part_weight;
        }
        let squares = squared_weights.iter_mut().zip(&part.stats.squared_weights);
        for ((squared, part_squared), &weight) in squares.zip(&weights) {
            // Squares may round, and must not leave a trace of a class that is gone.
            *squared = if weight > 0.0 { *squared - part_squared } else { 0.0 };
        }
        *whole = self.summary(whole.rows - part.rows, weights);
        whole.stats.squared_weights = squared_weights;
        true
    }

    fn value(&self, node: &Summary<ClassWeights>, out: &mut Vec<f64>) {
        out.extend(node.stats.weights.iter().map(|weight| weight / node.weight));
    }

    #[inline]
    fn side<'a>(&'a self, node: &'a Summary<ClassWeights>, _samples: &[L]) -> ClassSide<'a, I> {
        ClassSide::new(&self.impurity, node, self.n_classes)
    }

    fn uniform_sweep_scale(&self, node: &Summary<ClassWeights>) -> f64 {
        node.weight.max(node.cost)
    }

    /// Each class's indicator is treated as the target of a regression.
    fn null_gain(&self, node: &Summary<ClassWeights>) -> f64 {
        let ClassWeights { weights, squared_weights, .. } = &node.stats;
        let squared_weights = if L::WEIGHTED { squared_weights } else { weights };
        let total_squared: f64 = squared_weights.iter().sum();
        let of_class = |weight: f64, squared: f64| {
            let share = weight / node.weight;
            let error = squared * (1.0 - share).powi(2) + (total_squared - squared) * share.powi(2);
            error / node.weight * I::gain_per_squared_error(share)
        };
        let present = weights.iter().zip(squared_weights).filter(|&(_, &squared)| squared > 0.0);
        present.map(|(&weight, &squared)| of_class(weight, squared)).sum()
    }

    fn bounded_channels(&self) -> std::ops::Range<usize> {
        0..self.n_classes
    }

    fn has_optimal_level_order(&self) -> bool {
        self.n_classes == 2
    }

    #[inline(always)]
    fn width(&self) -> usize {
        self.n_classes + usize::from(L::WEIGHTED)
    }

    #[inline(always)]
    fn stats_accumulator(&self, _node_stats: &ClassWeights) -> impl Fn(&mut [f64], usize, L) {
        let width = self.width();
        #[inline(always)]
        move |histogram, bin, sample| {
            let bin_stats = &mut histogram[bin * width..][..width];
            bin_stats[sample.class()] += sample.weight();
            if L::WEIGHTED {
                bin_stats[width - 1] += 1.0;
            }
        }
    }

    #[inline(always)]
    fn row_stat(&self, _node_stats: &ClassWeights, sample: L, channel: usize) -> f64 {
        // A mask, because a branch on the class would be mispredicted.
        let ones_if_in_class = u64::from(sample.class() == channel).wrapping_neg();
        let weight = f64::from_bits(sample.weight().to_bits() & ones_if_in_class);
        if L::WEIGHTED && channel == self.n_classes { 1.0 } else { weight }
    }

    #[inline(always)]
    fn rows_in(&self, bin_stats: &[f64]) -> f64 {
        if L::WEIGHTED { bin_stats[self.n_classes] } else { bin_stats.iter().sum() }
    }

    /// A channel for each class that has rows, or of two just for the lighter.
    #[inline]
    fn n_channels(&self, node: &Summary<ClassWeights>) -> usize {
        if node.stats.n_present == 2 { 1 } else { node.stats.n_present }
    }

    #[inline]
    fn choose_channels(&self, node: &Summary<ClassWeights>, out: &mut TargetChannels) {
        let ClassWeights { weights, majority_class, .. } = &node.stats;
        let weights = weights.as_slice();
        let n_channels = self.n_channels(node);
        let skipped_class = if n_channels == 1 { *majority_class } else { usize::MAX };
        out.classes.resize(self.n_classes + 1, 0);
        out.class_channels.resize(self.n_classes, 0.0);
        let (classes, class_channels) = (&mut out.classes[..], &mut out.class_channels[..]);
        let mut channel = 0;
        for (class, (&weight, class_channel)) in
            weights.iter().zip(&mut *class_channels).enumerate()
        {
            classes[channel as usize] = class;
            *class_channel = f64::from(channel);
            channel += u32::from((weight > 0.0) & (class != skipped_class));
        }
        if n_channels == 1 {
            classes[1] = skipped_class;
            class_channels[classes[0]] = 1.0;
            class_channels[skipped_class] = 0.0;
        }
        out.totals.clear();
        out.totals.extend(classes[..n_channels].iter().map(|&class| weights[class]));
        out.multiplicity = if n_channels == 1 { 2.0 } else { 1.0 };
    }

    #[inline]
    fn convert_rows(&self, samples: impl Iterator<Item = L>, channels: &mut TargetChannels) {
        let TargetChannels { rows, totals, class_channels, .. } = channels;
        rows.clear();
        if totals.len() == 1 {
            let class_channels = &class_channels[..];
            rows.extend(samples.map(|sample| RowTarget {
                weight: sample.weight(),
                target: sample.weight() * class_channels[sample.class()],
            }));
        } else {
            let class_channels = &class_channels[..];
            rows.extend(samples.map(|sample| RowTarget {
                weight: sample.weight(),
                target: class_channels[sample.class()],
            }));
        }
    }

    #[inline]
    fn write_stats(
        &self,
        _node: &Summary<ClassWeights>,
        channels: &TargetChannels,
        group: GroupSums,
        bin_stats: &mut [f64],
    ) {
        for (&class, &weight) in channels.classes.iter().zip(group.channels) {
            bin_stats[class] = weight;
        }
        if let [weight] = group.channels {
            bin_stats[channels.classes[1]] = group.weight - weight;
        }
        if L::WEIGHTED {
            bin_stats[self.n_classes] = group.rows;
        }
    }

    #[inline(always)]
    fn bound_gains(&self, node: &Summary<ClassWeights>, prefix: &PrefixSums, out: &mut BinBounds) {
        I::bound_gains(node, prefix, out);
    }
}

/// Writes each class's weight over the zeros in `weights`.
///
/// An addition waits for the last one to the same sum, so where it pays each class has four partial sums.
#[inline(always)]
fn sum_class_weights<L: Label>(samples: &[L], weights: &mut [f64]) {
    const MAX_CLASSES_WITH_PARTIAL_SUMS: usize = 32;
    const MIN_ROWS_WITH_PARTIAL_SUMS: usize = 64;
    let total = |[a, b, c, d]: [f64; 4]| (a + b) + (c + d);

    if let [first, second] = weights {
        if L::WEIGHTED {
            let [first_sums, second_sums] = two_class_partial_sums(samples);
            *first = total(first_sums);
            *second = total(second_sums);
        } else {
            *second = samples.iter().map(|sample| sample.class() as u32).sum::<u32>().into();
            *first = samples.len() as f64 - *second;
        }
    } else if samples.len() >= MIN_ROWS_WITH_PARTIAL_SUMS
        && weights.len() <= MAX_CLASSES_WITH_PARTIAL_SUMS
    {
        let mut partial_sums = [[0.0; 4]; MAX_CLASSES_WITH_PARTIAL_SUMS];
        for (row, sample) in samples.iter().enumerate() {
            partial_sums[sample.class()][row % 4] += sample.weight();
        }
        for (weight, &sums) in weights.iter_mut().zip(&partial_sums) {
            *weight = total(sums);
        }
    } else {
        for sample in samples {
            weights[sample.class()] += sample.weight();
        }
    }
}

/// By class, four partial sums of the weights. No index depends on a class, so they stay in registers.
#[inline(always)]
fn two_class_partial_sums<L: Label>(samples: &[L]) -> [[f64; 4]; 2] {
    let mut sums = [[0.0; 4]; 2];
    let mut add = |lane: usize, sample: &L| {
        let to_second = f64::from(sample.class() as u32) * sample.weight();
        sums[0][lane] += sample.weight() - to_second;
        sums[1][lane] += to_second;
    };
    let (blocks, tail) = samples.as_chunks::<4>();
    for block in blocks {
        for (lane, sample) in block.iter().enumerate() {
            add(lane, sample);
        }
    }
    for sample in tail {
        add(0, sample);
    }
    sums
}

/// The sum of each class's squared weights.
#[inline]
fn sum_squared_weights<L: Label>(samples: &[L], n_classes: usize) -> ByClass {
    let square = |sample: &L| sample.weight() * sample.weight();
    if n_classes == 2 {
        // In registers, as a sum in memory would wait for the store before it.
        let mut first = 0.0;
        let mut second = 0.0;
        for sample in samples {
            let to_second = indicator(sample.class() == 1) * square(sample);
            first += square(sample) - to_second;
            second += to_second;
        }
        return [first, second].into();
    }
    let mut sums = zeros(n_classes);
    let by_class = sums.as_mut_slice();
    for sample in samples {
        by_class[sample.class()] += square(sample);
    }
    sums
}

/// The power of two by which to multiply `weight` to bring it between one and two. Weights are scaled by
/// it, which is exact, so that their products and logarithms stay in range.
#[inline(always)]
pub(super) fn normalising_scale(weight: f64) -> f64 {
    const EXPONENT_BIAS: u64 = 1023;
    let biased_exponent = weight.to_bits() >> 52;
    f64::from_bits((2 * EXPONENT_BIAS - biased_exponent) << 52)
}
