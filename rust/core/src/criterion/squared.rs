//! Squared error.

use std::marker::PhantomData;

use super::bounds::{gains_from_deviations, max, rounding};
use super::uniform_sweep::Deviations;
use super::{BinBounds, Centres, Criterion, PrefixSums, Side, Summary, SweepInput, Target};

/// The tally is rows, weight, and the weighted sums of deviations and of their squares.
const WIDTH: usize = 4;
const BLOCK_ROWS: usize = 512;

pub struct SquaredError<T>(PhantomData<T>);

impl<T> SquaredError<T> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

/// A node's mean, held as two terms so that deviations from it add up to zero even when the
/// targets share a large offset.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Mean {
    pub(super) anchor: f64,
    pub(super) shift: f64,
    pub(super) value: f64,
    /// Sums of 1, the deviation and its square, each times the row's squared weight.
    pub(super) squared_weight_moments: [f64; 3],
}

impl Mean {
    #[inline(always)]
    pub(super) fn deviation(&self, y: f64) -> f64 {
        (y - self.anchor) - self.shift
    }

    #[inline(always)]
    pub(super) fn less(&self, other: &Self) -> f64 {
        (self.anchor - other.anchor) + (self.shift - other.shift)
    }

    /// The mean of rows of this `weight`, weighted `sum` and squared distance from the anchor.
    #[inline(always)]
    pub(super) fn new(anchor: f64, shift: f64, [weight, sum, squares]: [f64; 3]) -> Self {
        let clustered = weight * anchor * anchor >= 256.0 * squares;
        let value = if clustered { anchor + shift } else { sum / weight };
        Self { anchor, shift, value, squared_weight_moments: [0.0; 3] }
    }
}

/// Sums of 1, y, y - anchor and (y - anchor)², each weighted.
#[inline(always)]
fn moments<T: Target>(samples: &[T], anchor: f64) -> [f64; 4] {
    let terms = |sample: &T| {
        let (weight, offset) = (sample.weight(), sample.y() - anchor);
        [weight, weight * sample.y(), weight * offset, weight * offset * offset]
    };
    let add = |a: [f64; 4], b: [f64; 4]| std::array::from_fn(|i| a[i] + b[i]);
    if samples.len() <= BLOCK_ROWS {
        return samples.iter().map(terms).fold([0.0; 4], add);
    }
    // Summing block by block keeps rounding from building up over millions of rows.
    let blocks =
        samples.chunks(BLOCK_ROWS).map(|block| block.iter().map(terms).fold([0.0; 4], add));
    blocks.fold([0.0; 4], add)
}

#[inline(always)]
fn squared_weight_moments<T: Target>(samples: &[T], mean: &Mean) -> [f64; 3] {
    samples.iter().fold([0.0; 3], |[weights, sum, squares], sample| {
        let (weight, error) = (sample.weight(), sample.weight() * mean.deviation(sample.y()));
        [weights + weight * weight, sum + weight * error, squares + error * error]
    })
}

impl<T: Target> Criterion for SquaredError<T> {
    type Sample = T;
    type NodeStats = Mean;
    type Side<'a> = SquaredSide;

    const HAS_GAIN_BOUNDS: bool = true;
    const HAS_UNIFORM_SWEEP: bool = true;

    #[inline]
    fn summarise(&self, samples: &[T]) -> Summary<Mean> {
        let mut anchor = samples[0].y();
        loop {
            let [weight, sum, offsets, squares] = moments(samples, anchor);
            let shift = offsets / weight;
            let cost = max(squares - offsets * shift, 0.0);
            // The subtraction has lost digits if the anchor was far from the mean.
            if cost * 32.0 < squares && anchor + shift != anchor {
                anchor += shift;
                continue;
            }

            let pure = squares == 0.0 && samples.iter().all(|sample| sample.y() == anchor);
            let mut stats = Mean::new(anchor, shift, [weight, sum, squares]);
            stats.squared_weight_moments = match T::WEIGHTED {
                true => squared_weight_moments(samples, &stats),
                false => [weight, 0.0, cost],
            };
            return Summary { rows: samples.len() as u32, weight, cost, pure, stats };
        }
    }

    fn value(&self, node: &Summary<Mean>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    #[inline]
    fn side(&self, node: &Summary<Mean>, _samples: &[T]) -> SquaredSide {
        SquaredSide {
            mean: node.stats,
            total_weight: node.weight,
            total_cost: node.cost,
            weight: 0.0,
            sum: 0.0,
            terms: Vec::new(),
        }
    }

    fn spread(&self, node: &Summary<Mean>) -> f64 {
        (node.cost / node.weight).sqrt()
    }

    fn null_gain(&self, node: &Summary<Mean>) -> f64 {
        node.stats.squared_weight_moments[2] / node.weight
    }

    fn orders_levels(&self) -> bool {
        true
    }

    #[inline(always)]
    fn width(&self) -> usize {
        WIDTH
    }

    #[inline(always)]
    fn stats_accumulator(&self, &mean: &Mean) -> impl Fn(&mut [f64], usize, T) {
        #[inline(always)]
        move |tallies, index, sample| {
            let (weight, deviation) = (sample.weight(), mean.deviation(sample.y()));
            let terms = [1.0, weight, weight * deviation, weight * deviation * deviation];
            let tally = &mut tallies.as_chunks_mut::<WIDTH>().0[index];
            *tally = std::array::from_fn(|i| tally[i] + terms[i]);
        }
    }

    #[inline(always)]
    fn term(&self, mean: &Mean, sample: T, channel: usize) -> f64 {
        let (weight, deviation) = (sample.weight(), mean.deviation(sample.y()));
        match channel {
            0 => 1.0,
            1 => weight,
            2 => weight * deviation,
            _ => weight * deviation * deviation,
        }
    }

    #[inline(always)]
    fn accumulate(&self, sums: &mut [f64], sign: f64, part: &[f64], centres: Centres<Mean>) {
        let Centres { sums: of_sums, part: of_part, result: to } = centres;
        let restate = |from: &Mean, [rows, weight, sum, squares]: [f64; WIDTH]| {
            let moved = to.less(from);
            let new_sum = sum - weight * moved;
            [rows, weight, new_sum, squares - moved * (sum + new_sum)]
        };
        for (sums, &part) in sums.as_chunks_mut().0.iter_mut().zip(part.as_chunks().0) {
            let (own, terms) = (restate(of_sums, *sums), restate(of_part, part));
            *sums = std::array::from_fn(|i| own[i] + sign * terms[i]);
        }
    }

    /// Within a bin of weight `c`, whose own squared deviations add up to `SS`, the left sum strays
    /// at most `sqrt(SS c) / 2` from the line between its values at the two edges.
    #[inline(always)]
    fn bound_gains(&self, node: &Summary<Mean>, prefix: &PrefixSums, out: &mut BinBounds) {
        let (weights, sums, squares) = (prefix.channel(1), prefix.channel(2), prefix.channel(3));
        let BinBounds { edge, inside, scratch: [factors, ..] } = out;
        let (weight_error, cost_error) = (rounding(node) * node.weight, rounding(node) * node.cost);
        for j in 0..prefix.edges() {
            edge[j] = sums[j] * sums[j];
        }
        for j in 0..prefix.edges() - 1 {
            let weight = weights[j + 1] - weights[j] + weight_error;
            let (sum, square) = (sums[j + 1] - sums[j], squares[j + 1] - squares[j] + cost_error);
            let stray = max(square * weight - sum * sum, 0.0).sqrt() * 0.5;
            let reach = max(sums[j].abs(), sums[j + 1].abs()) + stray;
            inside[j] = reach * reach;
        }
        gains_from_deviations(node, node.cost, weights, squares, edge, inside, factors);
    }
}

pub struct SquaredSide {
    mean: Mean,
    total_weight: f64,
    total_cost: f64,
    weight: f64,
    sum: f64,
    /// Made for the first slide.
    terms: Vec<[f64; 2]>,
}

impl<T: Target> Side<T> for SquaredSide {
    fn clear(&mut self) {
        (self.weight, self.sum) = (0.0, 0.0);
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: T) {
        self.weight += sample.weight();
        self.sum += sample.weight() * self.mean.deviation(sample.y());
    }

    fn add_stats(&mut self, tally: &[f64]) {
        self.weight += tally[1];
        self.sum += tally[2];
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.sum * (self.sum / self.weight)
    }

    fn separation(&self) -> f64 {
        Side::<T>::gain_term(self)
    }

    fn value(&self) -> f64 {
        self.mean.anchor + (self.mean.shift + self.sum / self.weight)
    }

    fn profile(&self, out: &mut Vec<f64>) {
        // Rounding is not to decide the order of levels that are all at the node's mean.
        const NOISE: f64 = 8.0 * f64::EPSILON;
        let offset = self.sum / self.weight;
        let is_noise = offset * offset * self.total_weight < NOISE * NOISE * self.total_cost;
        out.push(if is_noise { 0.0 } else { offset });
    }

    #[inline(always)]
    fn sweep_uniform(&mut self, samples: &[T], sweep_uniform: &SweepInput) -> Option<(usize, f64)> {
        if self.terms.is_empty() {
            let terms = |row: &T| [row.weight() * self.mean.deviation(row.y()), row.weight()];
            self.terms = samples.iter().map(terms).collect();
        }
        let left = sweep_uniform.before.map_or([0.0; 2], |tally| [tally[2], tally[1]]);
        sweep_uniform.run(Deviations::new(&self.terms, left, self.total_weight, self.total_weight))
    }
}
