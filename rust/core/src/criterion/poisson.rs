//! Half the Poisson deviance.

use std::cell::OnceCell;
use std::f64::consts::{LN_2, LOG2_E};
use std::hint::select_unpredictable;

use fearless_simd::Level;

use super::bounds::max;
use super::mean::Mean;
use super::poisson_bounds::{self, PoissonBounds};
use super::squared::summarise_moments;
use super::{
    BinBounds, Centres, ChannelCost, Criterion, GroupSums, ListedRows, PrefixSums, RowTarget,
    RowTargets, Side, SplitBounds, SquaredError, Summary, SweepInput, Target, TargetChannels,
    WeightedTarget,
};
use crate::math::logarithm::{atanh_excess, exponent_and_mantissa};

// The channels of bin stats, which start as those of squared error do. Deviations, their squares and targets
// are weighted.
pub(super) const ROWS: usize = 0;
pub(super) const WEIGHT: usize = 1;
pub(super) const DEVIATION_SUM: usize = 2;
/// Only bounds read this, so it is rounded upwards.
pub(super) const DEVIATION_SQUARES: usize = 3;
const TARGET_SUM: usize = 4;
/// The number of targets above zero. Unlike their sum, it stays exact when histograms are subtracted.
const POSITIVE_ROWS: usize = 5;
const WIDTH: usize = 6;

pub struct Poisson;

/// `observed ln(observed / expected) - excess`, where `excess = observed - expected` is known to more
/// digits than that subtraction would give.
///
/// Near the expected value this uses a series, as Loader's `bd0` does in R's Poisson density.
#[inline(always)]
pub fn half_deviance(observed: f64, expected: f64, excess: f64) -> f64 {
    // Both forms share one series, so that there is no branch and the lanes of a vector can differ.
    let is_near = excess.abs() < 0.17 * (observed + expected);
    let (exponent, mantissa) = exponent_and_mantissa(observed / expected);
    let ratio = select_unpredictable(is_near, excess, mantissa - 1.0)
        / select_unpredictable(is_near, observed + expected, mantissa + 1.0);
    let series = atanh_excess(ratio);
    // The logarithm is 2 atanh(ratio), whose first term all but cancels the excess.
    let near = excess * ratio + 2.0 * observed * series;
    let log2 = exponent + 2.0 * (ratio + series) * LOG2_E;
    select_unpredictable(is_near, near, observed * log2 * LN_2 - (observed - expected))
}

/// Turns the summary of some rows under squared error into that under Poisson.
#[inline(always)]
fn with_deviance(
    mut node: Summary<Mean>,
    samples: impl Iterator<Item = WeightedTarget> + Clone,
) -> Summary<Mean> {
    // Light outliers can leave the anchor so far off that deviations from a small mean are lost.
    let Mean { anchor, value, .. } = node.stats;
    if anchor.abs() > 1024.0 * value {
        let excess: f64 = samples.clone().map(|row| row.weight() * (row.y() - value)).sum();
        node.stats = Mean { anchor: value, shift: excess / node.weight, ..node.stats };
    }
    let mean = node.stats;
    let row_cost = |sample: WeightedTarget| {
        sample.weight() * half_deviance(sample.y(), mean.value, mean.deviation(sample.y()))
    };
    let cost = if node.pure { 0.0 } else { samples.map(row_cost).sum() };
    Summary { cost, ..node }
}

/// The least weighted target that is above zero.
fn least_positive(samples: impl Iterator<Item = WeightedTarget>) -> f64 {
    let positive = |row: WeightedTarget| {
        if row.y() > 0.0 { row.weight() * row.y() } else { f64::INFINITY }
    };
    samples.map(positive).fold(f64::INFINITY, |least, next| if next < least { next } else { least })
}

impl Criterion for Poisson {
    type Sample = WeightedTarget;
    type NodeStats = Mean;
    type Side<'a> = PoissonSide<'a>;

    const HAS_GAIN_BOUNDS: bool = true;
    const HAS_SPLIT_BOUNDS: bool = true;
    const CHANNEL_COST: Option<ChannelCost> = Some(ChannelCost::Poisson);

    fn summarise(&self, samples: &[WeightedTarget]) -> Summary<Mean> {
        with_deviance(SquaredError::new().summarise(samples), samples.iter().copied())
    }

    fn value(&self, node: &Summary<Mean>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    fn side<'a>(&self, node: &'a Summary<Mean>, _samples: &[WeightedTarget]) -> PoissonSide<'a> {
        PoissonSide {
            node,
            weight: 0.0,
            deviation_sum: 0.0,
            target_sum: 0.0,
            bounds: OnceCell::new(),
        }
    }

    /// Near the mean, half the deviance is the squared error over twice the mean. The variance is
    /// measured rather than assumed, because real counts are overdispersed.
    fn null_gain(&self, node: &Summary<Mean>) -> f64 {
        SquaredError::<WeightedTarget>::new().null_gain(node) / (2.0 * node.stats.value)
    }

    #[inline(always)]
    fn width(&self) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn stats_accumulator(&self, &mean: &Mean) -> impl Fn(&mut [f64], usize, WeightedTarget) {
        #[inline(always)]
        move |histogram, bin, sample| {
            let (weight, y) = (sample.weight(), sample.y());
            let deviation = mean.deviation(y);
            let weighted = weight * deviation;
            let row_stats =
                [1.0, weight, weighted, weighted * deviation, weight * y, f64::from(y > 0.0)];
            let (bins, _) = histogram.as_chunks_mut::<WIDTH>();
            let bin_stats = &mut bins[bin];
            *bin_stats = std::array::from_fn(|channel| bin_stats[channel] + row_stats[channel]);
        }
    }

    #[inline(always)]
    fn accumulate(&self, sums: &mut [f64], sign: f64, part: &[f64], centres: Centres<Mean>) {
        let recentre = |old: [f64; WIDTH], old_mean: &Mean| {
            let offset = centres.result.minus(old_mean);
            let mut new = old;
            new[DEVIATION_SUM] -= old[WEIGHT] * offset;
            new[DEVIATION_SQUARES] -= offset * (old[DEVIATION_SUM] + new[DEVIATION_SUM]);
            new
        };
        let (bins, _) = sums.as_chunks_mut();
        let (part_bins, _) = part.as_chunks();
        for (bin, &part_bin) in bins.iter_mut().zip(part_bins) {
            let first = recentre(*bin, centres.sums);
            let second = recentre(part_bin, centres.part);
            // Taking out an outlier shrinks the squares far more than the cost, which decides when
            // histograms are built afresh.
            let squares =
                bin[DEVIATION_SQUARES] + first[DEVIATION_SQUARES] + part_bin[DEVIATION_SQUARES];
            let rounding = f64::EPSILON * (first[ROWS] + 16.0) * squares;
            *bin = std::array::from_fn(|channel| first[channel] + sign * second[channel]);
            bin[DEVIATION_SQUARES] += rounding;
        }
    }

    /// A group's targets are added up from their deviations. The rounding errors of that must stay far below
    /// the least target, or a group of zeros could not be told from one that has it.
    fn max_channel_rows(&self, samples: &[WeightedTarget], _weights_are_counts: bool) -> usize {
        const MAX_SUM_OVER_LEAST: f64 = (1u64 << 36) as f64;
        let greatest = samples.iter().fold(0.0, |greatest, row| max(greatest, row.y()));
        (MAX_SUM_OVER_LEAST * least_positive(samples.iter().copied()) / greatest) as usize
    }

    fn prepare_channels(
        &self,
        rows: &mut Vec<u32>,
        samples: &[WeightedTarget],
        _weights_are_counts: bool,
    ) -> TargetChannels {
        let least_observed = 0.5 * least_positive(ListedRows { rows, samples }.iter());
        TargetChannels { least_observed, ..TargetChannels::new(ChannelCost::Poisson) }
    }

    #[inline(always)]
    fn choose_channels(
        &self,
        rows: ListedRows<WeightedTarget>,
        _targets: &mut [RowTarget],
        out: &mut TargetChannels,
    ) -> Summary<()> {
        let node =
            with_deviance(summarise_moments(rows.rows, |&row| rows.sample(row)), rows.iter());
        out.mean = node.stats;
        out.allows_split = rows.iter().filter(|row| row.y() > 0.0).count() > 1;
        node.without_stats()
    }

    #[inline(always)]
    fn convert_rows(
        &self,
        rows: ListedRows<WeightedTarget>,
        channels: &TargetChannels,
        out: &mut RowTargets,
    ) {
        SquaredError::new().convert_rows(rows, channels, out);
    }

    fn write_stats(
        &self,
        node: &Summary<Mean>,
        channels: &TargetChannels,
        group: GroupSums,
        bin_stats: &mut [f64],
    ) {
        SquaredError::<WeightedTarget>::new().write_stats(node, channels, group, bin_stats);
        bin_stats[TARGET_SUM] = bin_stats[WEIGHT] * node.stats.value + bin_stats[DEVIATION_SUM];
        bin_stats[POSITIVE_ROWS] = f64::from(bin_stats[TARGET_SUM] >= channels.least_observed);
    }

    fn bounded_channels(&self) -> std::ops::Range<usize> {
        ROWS..TARGET_SUM
    }

    #[inline(always)]
    fn bound_gains(&self, node: &Summary<Mean>, prefix: &PrefixSums, out: &mut BinBounds) {
        poisson_bounds::bound_gains(node, prefix, out);
    }
}

pub struct PoissonSide<'a> {
    node: &'a Summary<Mean>,
    weight: f64,
    deviation_sum: f64,
    target_sum: f64,
    /// Made when the first feature is bounded, and reused for the others.
    bounds: OnceCell<Option<PoissonBounds>>,
}

impl Side<WeightedTarget> for PoissonSide<'_> {
    fn clear(&mut self) {
        self.weight = 0.0;
        self.deviation_sum = 0.0;
        self.target_sum = 0.0;
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: WeightedTarget) {
        self.weight += sample.weight();
        self.deviation_sum += sample.weight() * self.node.stats.deviation(sample.y());
        self.target_sum += sample.weight() * sample.y();
    }

    fn add_stats(&mut self, bin_stats: &[f64]) {
        self.weight += bin_stats[WEIGHT];
        self.deviation_sum += bin_stats[DEVIATION_SUM];
        if bin_stats[POSITIVE_ROWS] > 0.0 {
            self.target_sum += bin_stats[TARGET_SUM].max(f64::MIN_POSITIVE);
        }
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    /// A leaf may not predict zero, which has no finite deviance from any other count.
    #[inline(always)]
    fn gain_term(&self) -> f64 {
        if self.target_sum > 0.0 {
            half_deviance(self.target_sum, self.weight * self.node.stats.value, self.deviation_sum)
        } else {
            f64::NEG_INFINITY
        }
    }

    fn multiway_gain_term(&self) -> f64 {
        if self.target_sum > 0.0 { self.gain_term() } else { self.weight * self.node.stats.value }
    }

    fn value(&self) -> f64 {
        self.target_sum / self.weight
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        out.push(self.deviation_sum / self.weight);
    }

    #[inline(always)]
    fn bound_splits(
        &mut self,
        samples: &[WeightedTarget],
        input: &SweepInput,
        _level: Level,
        out: &mut SplitBounds,
    ) -> bool {
        let Some(bounds) = self.bounds.get_or_init(|| PoissonBounds::new(self.node, samples))
        else {
            return false;
        };
        bounds.bound_splits(samples, input, out);
        true
    }
}
