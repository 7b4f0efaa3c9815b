//! Squared error.

use std::marker::PhantomData;

use super::bounds::{gains_from_deviations, max, relative_rounding};
use super::mean::{Mean, Moments, SquaredWeightSums};
use super::uniform_sweep::{DeviationSweep, WeightedDeviation};
use super::{
    BinBounds, Centres, ChannelCost, Criterion, GroupSums, ListedRows, PrefixSums, RowTarget,
    RowTargets, Side, Summary, SweepInput, SweepResult, Target, TargetChannels,
};

// The channels of bin stats. Deviations are from the node's mean, and are weighted.
const ROWS: usize = 0;
const WEIGHT: usize = 1;
const DEVIATION_SUM: usize = 2;
const DEVIATION_SQUARES: usize = 3;
const WIDTH: usize = 4;

pub struct SquaredError<T>(PhantomData<T>);

impl<T> SquaredError<T> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

/// The summary of some rows, without [`Mean::squared_weight_sums`].
#[inline(always)]
pub(super) fn summarise_moments<R, T: Target>(
    rows: &[R],
    sample_of: impl Fn(&R) -> T,
) -> Summary<Mean> {
    let mut anchor = sample_of(&rows[0]).y();
    loop {
        let Moments { weight, target_sum, offset_sum, offset_squares } =
            Moments::of(rows, &sample_of, anchor);
        let shift = offset_sum / weight;
        let cost = max(offset_squares - offset_sum * shift, 0.0);
        // If the anchor was far from the mean, that subtraction lost digits. Start again from closer.
        if cost * 32.0 < offset_squares && anchor + shift != anchor {
            anchor += shift;
            continue;
        }

        let pure = offset_squares == 0.0 && rows.iter().all(|row| sample_of(row).y() == anchor);
        let mean = Mean::new(anchor, shift, weight, target_sum, offset_squares);
        return Summary { rows: rows.len() as u32, weight, cost, pure, stats: mean };
    }
}

impl<T: Target> Criterion for SquaredError<T> {
    type Sample = T;
    type NodeStats = Mean;
    type Side<'a> = SquaredSide;

    const HAS_GAIN_BOUNDS: bool = true;
    const HAS_UNIFORM_SWEEP: bool = true;
    const CHANNEL_COST: Option<ChannelCost> = Some(ChannelCost::SquaredError);
    const ALWAYS_JOINS_OUTPUTS: bool = true;

    #[inline]
    fn summarise(&self, samples: &[T]) -> Summary<Mean> {
        let mut node = summarise_moments(samples, |&sample| sample);
        node.stats.squared_weight_sums = if T::WEIGHTED {
            SquaredWeightSums::of(samples, &node.stats)
        } else {
            SquaredWeightSums {
                weight: node.weight,
                deviation_sum: 0.0,
                deviation_squares: node.cost,
            }
        };
        node
    }

    fn value(&self, node: &Summary<Mean>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    #[inline]
    fn side(&self, node: &Summary<Mean>, _samples: &[T]) -> SquaredSide {
        SquaredSide {
            node_mean: node.stats,
            node_weight: node.weight,
            node_cost: node.cost,
            weight: 0.0,
            deviation_sum: 0.0,
            row_deviations: Vec::new(),
        }
    }

    fn prediction_scale(&self, node: &Summary<Mean>) -> f64 {
        (node.cost / node.weight).sqrt()
    }

    fn null_gain(&self, node: &Summary<Mean>) -> f64 {
        node.stats.squared_weight_sums.deviation_squares / node.weight
    }

    fn has_optimal_level_order(&self) -> bool {
        true
    }

    #[inline(always)]
    fn width(&self) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn stats_accumulator(&self, &mean: &Mean) -> impl Fn(&mut [f64], usize, T) {
        #[inline(always)]
        move |histogram, bin, sample| {
            let weight = sample.weight();
            let deviation = mean.deviation(sample.y());
            let row_stats = [1.0, weight, weight * deviation, weight * deviation * deviation];
            let (bins, _) = histogram.as_chunks_mut::<WIDTH>();
            let bin_stats = &mut bins[bin];
            *bin_stats = std::array::from_fn(|channel| bin_stats[channel] + row_stats[channel]);
        }
    }

    #[inline(always)]
    fn row_stat(&self, mean: &Mean, sample: T, channel: usize) -> f64 {
        let weight = sample.weight();
        let deviation = mean.deviation(sample.y());
        match channel {
            ROWS => 1.0,
            WEIGHT => weight,
            DEVIATION_SUM => weight * deviation,
            _ => weight * deviation * deviation,
        }
    }

    #[inline(always)]
    fn accumulate(&self, sums: &mut [f64], sign: f64, part: &[f64], centres: Centres<Mean>) {
        let recentre = |bin_stats: [f64; WIDTH], old_mean: &Mean| {
            let [rows, weight, old_sum, old_squares] = bin_stats;
            let offset = centres.result.minus(old_mean);
            let new_sum = old_sum - weight * offset;
            [rows, weight, new_sum, old_squares - offset * (old_sum + new_sum)]
        };
        let (bins, _) = sums.as_chunks_mut();
        let (part_bins, _) = part.as_chunks();
        for (bin, &part_bin) in bins.iter_mut().zip(part_bins) {
            let first = recentre(*bin, centres.sums);
            let second = recentre(part_bin, centres.part);
            *bin = std::array::from_fn(|channel| first[channel] + sign * second[channel]);
        }
    }

    /// The one channel is the deviation from the node's mean, which adds up to zero.
    #[inline(always)]
    fn choose_channels(
        &self,
        rows: ListedRows<T>,
        _targets: &mut [RowTarget],
        out: &mut TargetChannels,
    ) -> Summary<()> {
        let node = match rows.rows {
            // Half of a full tree's nodes. With the length known, no loop is left.
            &[row] => summarise_moments(&[rows.sample(row)], |&sample| sample),
            _ => summarise_moments(rows.rows, |&row| rows.sample(row)),
        };
        out.mean = node.stats;
        node.without_stats()
    }

    #[inline(always)]
    fn convert_rows(&self, rows: ListedRows<T>, channels: &TargetChannels, out: &mut RowTargets) {
        let (mean, out) = (channels.mean, &mut out.by_row[..]);
        for (&row, sample) in rows.rows.iter().zip(rows.iter()) {
            let weight = sample.weight();
            out[row as usize] = RowTarget { weight, target: weight * mean.deviation(sample.y()) };
        }
    }

    #[inline]
    fn write_stats(
        &self,
        node: &Summary<Mean>,
        channels: &TargetChannels,
        group: GroupSums,
        bin_stats: &mut [f64],
    ) {
        bin_stats[ROWS] = group.rows;
        bin_stats[WEIGHT] = group.weight;
        bin_stats[DEVIATION_SUM] =
            group.channels[0] - group.weight * node.stats.minus(&channels.mean);
    }

    /// Take a bin of weight `w`, whose squared deviations from its own mean add up to `SS`. By the
    /// Cauchy-Schwarz inequality, the left sum of deviations strays at most `sqrt(SS w) / 2` from the
    /// line between its values at the bin's two edges.
    #[inline(always)]
    fn bound_gains(&self, node: &Summary<Mean>, prefix: &PrefixSums, out: &mut BinBounds) {
        let weights = prefix.channel(WEIGHT);
        let sums = prefix.channel(DEVIATION_SUM);
        let squares = prefix.channel(DEVIATION_SQUARES);
        let BinBounds { edge, inside, scratch: [factors, ..] } = out;
        let weight_error = relative_rounding(node) * node.weight;
        let cost_error = relative_rounding(node) * node.cost;
        for j in 0..prefix.edges() {
            edge[j] = sums[j] * sums[j];
        }
        for j in 0..prefix.edges() - 1 {
            let bin_weight = weights[j + 1] - weights[j] + weight_error;
            let bin_sum = sums[j + 1] - sums[j];
            let bin_squares = squares[j + 1] - squares[j] + cost_error;
            let stray = max(bin_squares * bin_weight - bin_sum * bin_sum, 0.0).sqrt() * 0.5;
            let greatest_sum = max(sums[j].abs(), sums[j + 1].abs()) + stray;
            inside[j] = greatest_sum * greatest_sum;
        }
        gains_from_deviations(node, node.cost, weights, squares, edge, inside, factors);
    }
}

pub struct SquaredSide {
    node_mean: Mean,
    node_weight: f64,
    node_cost: f64,
    weight: f64,
    deviation_sum: f64,
    /// By row of the node. Filled by the first uniform sweep, and reused for the other features.
    row_deviations: Vec<WeightedDeviation>,
}

impl<T: Target> Side<T> for SquaredSide {
    fn clear(&mut self) {
        self.weight = 0.0;
        self.deviation_sum = 0.0;
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: T) {
        self.weight += sample.weight();
        self.deviation_sum += sample.weight() * self.node_mean.deviation(sample.y());
    }

    fn add_stats(&mut self, bin_stats: &[f64]) {
        self.weight += bin_stats[WEIGHT];
        self.deviation_sum += bin_stats[DEVIATION_SUM];
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.deviation_sum * (self.deviation_sum / self.weight)
    }

    fn multiway_gain_term(&self) -> f64 {
        Side::<T>::gain_term(self)
    }

    fn value(&self) -> f64 {
        self.node_mean.anchor + (self.node_mean.shift + self.deviation_sum / self.weight)
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        // Levels that are all at the node's mean must tie, rather than be ordered by rounding errors.
        const NOISE: f64 = 8.0 * f64::EPSILON;
        let offset = self.deviation_sum / self.weight;
        let is_noise = offset * offset * self.node_weight < NOISE * NOISE * self.node_cost;
        out.push(if is_noise { 0.0 } else { offset });
    }

    #[inline(always)]
    fn sweep_uniform(&mut self, samples: &[T], input: &SweepInput) -> Option<SweepResult> {
        if self.row_deviations.is_empty() {
            let of_row = |sample: &T| WeightedDeviation {
                deviation: sample.weight() * self.node_mean.deviation(sample.y()),
                weight: sample.weight(),
            };
            self.row_deviations = samples.iter().map(of_row).collect();
        }
        let left = match input.before {
            Some(stats) => {
                WeightedDeviation { deviation: stats[DEVIATION_SUM], weight: stats[WEIGHT] }
            }
            None => WeightedDeviation::default(),
        };
        input.run(DeviationSweep::new(
            &self.row_deviations,
            left,
            self.node_weight,
            self.node_weight,
        ))
    }
}
