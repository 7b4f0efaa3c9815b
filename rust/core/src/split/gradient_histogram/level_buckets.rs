//! Putting thousands of levels in order, only as far as the best split of that order needs.
//!
//! The levels are put in buckets by what they predict, as values are put in bins. A cut inside a bucket has
//! sums within a thin parallelogram, and the gain is convex in them, so its corners bound it. Only the buckets that
//! could hold the best cut are *opened* and sorted. Each of the others becomes one group.

use std::hint::select_unpredictable;

use super::level_tally::MIN_ROWS;
use super::{BinStats, EMPTY_BIN, ROWS};
use crate::criterion::{GRADIENT, HESSIAN, Newton, add_bin_stats};
use crate::split::category::{MergedGroups, by_key};
use crate::split::evaluator::{SideScore, SplitEvaluator};
use crate::split::histogram::BOUND_MARGIN;

/// With fewer groups than this, sorting them all costs less.
pub const MIN_GROUPS: usize = 256;
const N_BUCKETS: usize = 128;
/// Where pooled levels and empty bins go instead.
const POOL: usize = N_BUCKETS;
/// Buckets widen away from the node's prediction, with two to this power in each doubling of the distance.
const BUCKET_BITS: u32 = 3;
/// The first doubling ends so many standard deviations from the prediction.
const FIRST_DOUBLING: f64 = 0.25;
/// In a bucket, the padding holds how far its groups' gradients stray from its centre, in all.
const STRAY: usize = 3;

/// Finds buckets from the leading bits of a prediction's distance from the node's.
struct Scale {
    middle: f64,
    unit: f64,
}

impl Scale {
    const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - BUCKET_BITS;
    const HALF: usize = N_BUCKETS / 2;

    #[inline(always)]
    fn bucket(&self, value: f64) -> usize {
        let distance = (value - self.middle).abs() * self.unit + 1.0;
        let steps = (distance.to_bits().wrapping_sub(1f64.to_bits()) >> Self::SHIFT) as usize;
        let steps = steps.min(Self::HALF - 1);
        select_unpredictable(value < self.middle, Self::HALF - 1 - steps, Self::HALF + steps)
    }

    fn centre(&self, bucket: usize) -> f64 {
        let (sign, steps) = if bucket < Self::HALF {
            (-1.0, Self::HALF - 1 - bucket)
        } else {
            (1.0, bucket - Self::HALF)
        };
        let distance =
            f64::from_bits(1f64.to_bits() + ((2 * steps as u64 + 1) << (Self::SHIFT - 1)));
        self.middle + sign * (distance - 1.0) / self.unit
    }
}

/// `bins` hold their [`MIN_ROWS`], and `gain_between` is roughly what their groups gain when kept apart.
pub fn merge(
    evaluator: &SplitEvaluator<Newton>,
    bins: &[BinStats],
    n_groups: usize,
    gain_between: f64,
) -> MergedGroups {
    let (criterion, node) = (&evaluator.context.criterion, evaluator.node);
    let mean = node.stats.bin_stats(0)[GRADIENT] / node.weight;
    let deviation = |bin: &BinStats| bin[GRADIENT] - mean * bin[HESSIAN];
    let key = |bin: &BinStats| criterion.leaf_value(bin[GRADIENT], bin[HESSIAN]);
    // With an infinite bound on the gain, any finite scale will do.
    let spread = (gain_between.min(node.cost) / node.weight).sqrt();
    let scale = Scale { middle: -mean, unit: 1.0 / (FIRST_DOUBLING * spread) };
    let centres: [f64; N_BUCKETS + 1] = std::array::from_fn(|bucket| scale.centre(bucket));
    let gain_apart = |bin: &BinStats| deviation(bin).powi(2) / bin[HESSIAN].max(f64::MIN_POSITIVE);
    let with_stray = |bin: &BinStats, bucket: usize| {
        [bin[0], bin[1], bin[2], (bin[GRADIENT] + centres[bucket] * bin[HESSIAN]).abs()]
    };

    let mut buckets = [EMPTY_BIN; N_BUCKETS + 1];
    let mut bucket_by_bin = vec![0; bins.len()];
    let mut gains_apart = [0.0; N_BUCKETS + 1];
    for (noted, bin) in bucket_by_bin.iter_mut().zip(bins) {
        let bucket = select_unpredictable(bin[ROWS] >= bin[MIN_ROWS], scale.bucket(key(bin)), POOL);
        *noted = bucket as u8;
        gains_apart[bucket] += gain_apart(bin);
        buckets[bucket] = add_bin_stats(buckets[bucket], with_stray(bin, bucket));
    }
    let pool = buckets[POOL];
    let pool_bucket = (pool[ROWS] > 0.0).then(|| scale.bucket(key(&pool)));
    if let Some(bucket) = pool_bucket {
        buckets[bucket] = add_bin_stats(buckets[bucket], with_stray(&pool, bucket));
        gains_apart[bucket] += gain_apart(&pool);
    }

    let mut is_open = open_buckets(evaluator, &buckets[..N_BUCKETS], &gains_apart, &centres, mean);
    is_open.push(false);
    // Each group of an open bucket, with the index of its bin. Among equals, the pool is where its first level is.
    let indexed = bucket_by_bin.iter().map(|&bucket| usize::from(bucket)).zip(bins).enumerate();
    let in_open = indexed.clone().filter(|(_, (bucket, _))| is_open[*bucket]);
    let mut opened: Vec<_> =
        in_open.map(|(index, (bucket, bin))| (bucket, key(bin), index)).collect();
    let mut first_pooled = None;
    if let Some(bucket) = pool_bucket.filter(|&bucket| is_open[bucket]) {
        first_pooled =
            indexed.clone().position(|(_, (bucket, bin))| bucket == POOL && bin[ROWS] > 0.0);
        let index = first_pooled.expect("the pool has rows");
        opened
            .insert(opened.partition_point(|member| member.2 < index), (bucket, key(&pool), index));
    }
    let mut order = by_key(&Vec::from_iter(opened.iter().map(|member| member.1)), spread);
    // Keys that tie may lie on both sides of the edge between two buckets.
    order.sort_by_key(|&member| opened[member].0);

    let mut groups: Vec<BinStats> = Vec::with_capacity(N_BUCKETS + opened.len());
    let mut group_of_bucket = [0; 256];
    let mut opened_groups = Vec::with_capacity(opened.len());
    let mut members = order.into_iter().map(|member| opened[member]).peekable();
    for (bucket, &sums) in buckets[..N_BUCKETS].iter().enumerate() {
        group_of_bucket[bucket] = groups.len() as u32;
        groups.extend((!is_open[bucket] && sums[ROWS] > 0.0).then_some(sums));
        while let Some((_, _, index)) = members.next_if(|member| member.0 == bucket) {
            opened_groups.push((index, groups.len() as u32));
            groups.push(if first_pooled == Some(index) { pool } else { bins[index] });
        }
    }
    let opened_pool = opened_groups.iter().find(|(index, _)| first_pooled == Some(*index));
    let pooled_group =
        opened_pool.map(|(_, group)| *group).or(pool_bucket.map(|bucket| group_of_bucket[bucket]));
    group_of_bucket[POOL] = pooled_group.unwrap_or(0);
    let mut group_by_bin =
        Vec::from_iter(bucket_by_bin.iter().map(|&bucket| group_of_bucket[usize::from(bucket)]));
    for (index, group) in opened_groups {
        group_by_bin[index] = group;
    }
    MergedGroups {
        group_by_bin,
        histogram: groups.into_flattened(),
        pooled_group: pooled_group.map(|group| group as usize),
        n_groups,
        gain_between: gains_apart[..N_BUCKETS].iter().sum(),
    }
}

/// Whether a cut inside each bucket could gain as much as the best that is allowed between buckets.
fn open_buckets(
    evaluator: &SplitEvaluator<Newton>,
    buckets: &[BinStats],
    gains_apart: &[f64],
    centres: &[f64],
    mean: f64,
) -> Vec<bool> {
    let running_sum = |sum: &mut BinStats, bucket: &BinStats| {
        Some(std::mem::replace(sum, add_bin_stats(*sum, *bucket)))
    };
    let before = Vec::from_iter(buckets.iter().scan(EMPTY_BIN, running_sum));
    let mut after = Vec::from_iter(buckets.iter().rev().scan(EMPTY_BIN, running_sum));
    after.reverse();
    let side = &mut evaluator.side(&[]);
    let mut score = |first: BinStats, second: BinStats| {
        SideScore::of_stats(side, &add_bin_stats(first, second), 0)
    };

    let (mut bounds, mut best_gain) = (vec![f64::NEG_INFINITY; buckets.len()], f64::NEG_INFINITY);
    for (index, &bucket) in buckets.iter().enumerate().filter(|(_, bucket)| bucket[ROWS] > 0.0) {
        let (before, after) = (before[index], after[index]);
        let (left, right) = (score(before, EMPTY_BIN), score(after, bucket));
        best_gain = best_gain.max(evaluator.gain(left, right, before[ROWS] as u32, 0));
        if before[ROWS] == 0.0 || after[ROWS] == 0.0 {
            // At either end a side may be as light as one group, so corners are no use. But no cut gains more than
            // giving each of the bucket's groups a leaf.
            let (others, node) = (add_bin_stats(before, after), evaluator.node);
            let of_others = (others[GRADIENT] - mean * others[HESSIAN]).powi(2)
                / others[HESSIAN].max(f64::MIN_POSITIVE);
            let lost_to_l2 =
                mean * mean * node.weight - evaluator.context.criterion.node_gain(node);
            bounds[index] = gains_apart[index] + of_others + lost_to_l2;
            continue;
        }
        let centre = centres[index];
        let deviation = bucket[GRADIENT] + centre * bucket[HESSIAN];
        for hessian in [0.0, bucket[HESSIAN]] {
            for stray in [-bucket[STRAY], bucket[STRAY]] {
                let part = [0.0, hessian, deviation.midpoint(stray) - centre * hessian, 0.0];
                let rest = add_bin_stats(bucket, part.map(|sum| -sum));
                let gain = score(before, part).gain_term + score(after, rest).gain_term;
                bounds[index] = bounds[index].max(gain);
            }
        }
    }
    let floor = best_gain - BOUND_MARGIN * evaluator.node.cost;
    bounds.into_iter().map(|bound| bound >= floor).collect()
}
