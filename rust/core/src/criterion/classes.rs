//! What Gini and entropy share: summing the weight of each class.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use smallvec::SmallVec;

use super::bounds::max;
use super::class_channels::{count_unit, list_sorted_classes, sorted_by_class};
use super::class_side::ClassSide;
use super::count_logarithms::TABULATED_COUNTS;
use super::{
    BinBounds, ChannelCost, Criterion, GroupSums, Label, ListedRows, PrefixSums, RowTarget,
    RowTargets, Summary, SweepInput, SweepResult, TargetChannels, TwoClassCounts,
};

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
    const CHANNEL_COST: ChannelCost;
    /// Whether it is the squared error of one-hot targets.
    const IS_SQUARED_ERROR: bool = matches!(Self::CHANNEL_COST, ChannelCost::SquaredError);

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

/// What a node's class weights come to.
#[derive(Clone, Copy)]
struct ClassMix {
    weight: f64,
    cost: f64,
    majority_class: usize,
    n_present: usize,
}

impl ClassMix {
    /// Classes without rows may be left out, which changes only the number of the majority class.
    #[inline(always)]
    fn of<I: ClassImpurity>(weights: &[f64]) -> Self {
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
        let cost = if n_present == 1 { 0.0 } else { I::cost(sums) / scale };
        Self { weight, cost, majority_class, n_present }
    }

    #[inline(always)]
    fn summary<S>(self, rows: u32, stats: S) -> Summary<S> {
        Summary { rows, weight: self.weight, cost: self.cost, pure: self.n_present == 1, stats }
    }
}

impl<I: ClassImpurity, L> Classes<I, L> {
    /// The summary of rows whose classes have these weights.
    #[inline(always)]
    pub(super) fn summary(&self, rows: u32, weights: ByClass) -> Summary<ClassWeights> {
        let mix @ ClassMix { majority_class, n_present, .. } = ClassMix::of::<I>(&weights);
        let squared_weights = SmallVec::new();
        mix.summary(rows, ClassWeights { weights, squared_weights, majority_class, n_present })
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
    const CHANNEL_COST: Option<ChannelCost> = Some(I::CHANNEL_COST);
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

    fn remainder_of_counts(
        &self,
        whole: &Summary<ClassWeights>,
        part: &Summary<ClassWeights>,
    ) -> Option<Summary<ClassWeights>> {
        let minus = |whole: &ByClass, part: &ByClass| {
            whole.iter().zip(part).map(|(whole, part)| whole - part).collect()
        };
        let mut node =
            self.summary(whole.rows - part.rows, minus(&whole.stats.weights, &part.stats.weights));
        node.stats.squared_weights =
            minus(&whole.stats.squared_weights, &part.stats.squared_weights);
        Some(node)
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

    /// A channel for each class that has rows, or of two just for one.
    #[inline]
    fn n_channels(&self, node: &Summary<ClassWeights>) -> usize {
        if node.stats.n_present == 2 { 1 } else { node.stats.n_present }
    }

    /// Entropy looks its logarithms up by count.
    fn max_channel_rows(&self, samples: &[L], weights_are_counts: bool) -> usize {
        if I::IS_SQUARED_ERROR {
            return usize::MAX;
        } else if !weights_are_counts {
            return 0;
        }
        let samples = if L::WEIGHTED { samples } else { &samples[..samples.len().min(1)] };
        let heaviest = samples.iter().fold(0.0, |heaviest, sample| max(heaviest, sample.weight()));
        ((TABULATED_COUNTS - 1) as f64 * count_unit(samples.iter().copied()) / heaviest) as usize
    }

    /// More than two classes are put in order, so that no node spends time on those that it lacks.
    fn prepare_channels(
        &self,
        rows: &mut Vec<u32>,
        samples: &[L],
        weights_are_counts: bool,
    ) -> TargetChannels {
        if self.n_classes > 2 {
            *rows = sorted_by_class(ListedRows { rows, samples }, self.n_classes);
        }
        let rows = ListedRows { rows, samples };
        TargetChannels::of_classes(I::CHANNEL_COST, rows, self.n_classes, weights_are_counts)
    }

    #[inline(always)]
    fn choose_channels(
        &self,
        rows: ListedRows<L>,
        targets: &mut [RowTarget],
        out: &mut TargetChannels,
    ) -> Summary<()> {
        let mix = if self.n_classes == 2 {
            let weights = two_class_weights(rows.rows, |&row| rows.sample(row));
            out.n_classes = 2;
            out.classes[..2].copy_from_slice(&[0, 1]);
            out.class_weights[..2].copy_from_slice(&weights);
            ClassMix::of::<I>(&weights)
        } else {
            list_sorted_classes(rows, targets, out);
            ClassMix::of::<I>(&out.class_weights[..out.n_classes])
        };
        out.give_classes_channels(mix.majority_class);
        mix.summary(rows.rows.len() as u32, ())
    }

    #[inline(always)]
    fn choose_channel_of_counts(
        &self,
        n_rows: u32,
        counts: TwoClassCounts,
        out: &mut TargetChannels,
    ) -> Summary<()> {
        out.set_counts(counts);
        if !I::IS_SQUARED_ERROR {
            return ClassMix::of::<I>(&counts.weights).summary(n_rows, ());
        }
        // Counts need no scaling, and this is the same cost as `ClassMix` finds.
        let [first, second] = counts.weights;
        let class_terms = first * second;
        let cost =
            I::cost(ImpuritySums { majority_weight: first, minority_weight: second, class_terms });
        Summary { rows: n_rows, weight: first + second, cost, pure: class_terms == 0.0, stats: () }
    }

    #[inline(always)]
    fn convert_rows(&self, rows: ListedRows<L>, channels: &TargetChannels, out: &mut RowTargets) {
        channels.convert_labels(rows, &mut out.by_row);
    }

    #[inline]
    fn write_stats(
        &self,
        _node: &Summary<ClassWeights>,
        channels: &TargetChannels,
        group: GroupSums,
        bin_stats: &mut [f64],
    ) {
        channels.write_class_weights(&group, bin_stats);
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

    if let [first, second] = weights {
        [*first, *second] = two_class_weights(samples, |&sample| sample);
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

#[inline(always)]
fn total([a, b, c, d]: [f64; 4]) -> f64 {
    (a + b) + (c + d)
}

/// The weights of two classes. No index depends on a class, so their partial sums stay in registers.
#[inline(always)]
fn two_class_weights<R, L: Label>(rows: &[R], sample_of: impl Fn(&R) -> L) -> [f64; 2] {
    if !L::WEIGHTED {
        let second: u32 = rows.iter().map(|row| sample_of(row).class() as u32).sum();
        return [(rows.len() as u32 - second).into(), second.into()];
    }
    let mut sums = [[0.0; 2]; 4];
    let mut add = |lane: usize, row: &R| {
        let sample = sample_of(row);
        // All ones for the class that the row is in.
        let second = (sample.class() as u64).wrapping_neg();
        let weight = sample.weight().to_bits();
        sums[lane][0] += f64::from_bits(weight & !second);
        sums[lane][1] += f64::from_bits(weight & second);
    };
    let (blocks, tail) = rows.as_chunks::<4>();
    for block in blocks {
        for (lane, row) in block.iter().enumerate() {
            add(lane, row);
        }
    }
    for row in tail {
        add(0, row);
    }
    [0, 1].map(|class| total(sums.map(|lane| lane[class])))
}

/// The sum of each class's squared weights.
#[inline]
fn sum_squared_weights<L: Label>(samples: &[L], n_classes: usize) -> ByClass {
    let square = |sample: &L| sample.weight() * sample.weight();
    if n_classes == 2 {
        return two_class_weights(samples, |sample| L::new(sample.class() as u32, square(sample)))
            .into();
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
