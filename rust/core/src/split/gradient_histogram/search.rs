//! A node's best split, from its histograms and their bounds.
//!
//! The bounds are so tight that usually one edge of one feature is left to evaluate. Where constraints refuse
//! that edge, or many edges tie, every edge is evaluated.

use fearless_simd::{dispatch, prelude::*};
use smallvec::SmallVec;

use super::bounds::NodeBounder;
use super::histograms::{FeatureHistogram, GroupHistograms, sum_of_bins};
use super::level_buckets;
use super::level_tally::LevelTally;
use super::levels::LevelHistogram;
use super::table::{BinnedTable, Slot};
use super::{BinStats, EMPTY_BIN, ROWS};
use crate::criterion::{Newton, add_bin_stats};
use crate::kernel::Entry;
use crate::split::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use crate::split::category;
use crate::split::evaluator::{SideScore, SplitEvaluator};
use crate::split::histogram::{
    FeatureBound, Histogram, search_promising_features, search_random_edge,
};
use crate::split::sampling::search_sampled_features;

/// The edges whose bounds are within this many margins of their feature's are evaluated first.
const LEADING_MARGINS: f64 = 4.0;
const MAX_LEADING_EDGES: usize = 4;

/// A feature's bins in a node, given the node's histograms by group.
pub fn bins_of<'a>(groups: &'a [GroupHistograms], slot: &Slot) -> &'a [BinStats] {
    groups[slot.group].bins_of(slot.index_in_group)
}

pub fn view<'a>(criterion: &'a Newton, bins: &'a [BinStats]) -> Histogram<'a, Newton> {
    // A bin counts as one value here, so none is mixed.
    Histogram { criterion, bin_stats: bins.as_flattened(), mixed: &[false; 256] }
}

fn histogram_of(groups: &[GroupHistograms], slot: &Slot) -> FeatureHistogram {
    groups[slot.group].features[slot.index_in_group]
}

pub fn best_split(
    evaluator: &SplitEvaluator<Newton>,
    table: &BinnedTable,
    groups: &mut [GroupHistograms],
    levels: &[LevelHistogram],
) -> BestSplit {
    let bounder = NodeBounder::new(evaluator.context, table, evaluator.node);
    let (source, level) = (evaluator.context.source, evaluator.context.runtime.level);
    let mut present = Vec::with_capacity(table.slots.len());
    let slots = table.slots_in_feature_order.iter().map(|&slot| &table.slots[slot]);
    present.extend(
        slots.filter(|slot| histogram_of(groups, slot).is_present()).map(|slot| slot.feature),
    );
    if !levels.is_empty() {
        present.extend(levels.iter().map(|histogram| histogram.feature));
        present.sort_unstable();
    }
    let levels_of = |sampled: SampledFeature| {
        let found = levels.binary_search_by_key(&sampled.feature, |histogram| histogram.feature);
        found.ok().map(|index| &levels[index])
    };

    search_sampled_features(evaluator, &present, |features, best| {
        let mut bounds = Vec::with_capacity(features.len());
        dispatch!(level, simd => for &sampled in features {
            if let Some(histogram) = levels_of(sampled) {
                let overall = bound_levels(evaluator, &bounder, sampled, &histogram.tally);
                bounds.push(FeatureBound { sampled, at_edges: -1.0 / overall.max(0.0), overall });
                best.any_feature_varies = true;
                continue;
            }
            let slot = table.slot_of(sampled.feature);
            if histogram_of(groups, slot).max_gain.is_nan() {
                bounder.bound(simd, slot, &mut groups[slot.group], slot.index_in_group);
            }
            let histogram = histogram_of(groups, slot);
            if histogram.is_present() {
                // A set of levels seldom comes near its bound, so sets are searched last.
                let is_numeric = !source.is_categorical(sampled.feature);
                let overall = histogram.max_gain;
                let at_edges = if is_numeric { overall } else { -1.0 / overall.max(0.0) };
                bounds.push(FeatureBound { sampled, at_edges, overall });
                best.any_feature_varies |= is_numeric;
            }
        });
        search_promising_features(bounds.iter().copied(), best, |features, best| {
            for &sampled in features {
                if let Some(histogram) = levels_of(sampled) {
                    search_pooled_codes(evaluator, &bounder, sampled, histogram, best);
                    continue;
                }
                let slot = table.slot_of(sampled.feature);
                let (histogram, bins) = (histogram_of(groups, slot), bins_of(groups, slot));
                if histogram.max_gain <= best.gain_floor() {
                    continue;
                }
                if source.is_categorical(sampled.feature) {
                    search_byte_codes(evaluator, &bounder, sampled, bins, best);
                } else if evaluator.context.limits.random_splits {
                    search_random_edge(
                        evaluator,
                        sampled,
                        &view(&evaluator.context.criterion, bins),
                        best,
                    );
                } else {
                    search_numeric(evaluator, &bounder, sampled, histogram, bins, best);
                }
            }
        });
    })
}

/// The most that a set of levels can gain beyond chance.
fn bound_levels(
    evaluator: &SplitEvaluator<Newton>,
    bounder: &NodeBounder,
    sampled: SampledFeature,
    tally: &LevelTally,
) -> f64 {
    category::bound_net_gain_of_groups(
        evaluator,
        sampled,
        tally.n_groups(),
        bounder.gain_between(tally),
    )
}

/// Whether a split that gains no more than `bound` could be the node's.
fn could_win(evaluator: &SplitEvaluator<Newton>, bound: f64, best: &BestSplit) -> bool {
    bound > best.gain_floor().max(evaluator.tolerance())
}

fn search_pooled_codes(
    evaluator: &SplitEvaluator<Newton>,
    bounder: &NodeBounder,
    sampled: SampledFeature,
    histogram: &LevelHistogram,
    best: &mut BestSplit,
) {
    let tally = &histogram.tally;
    if !could_win(evaluator, bound_levels(evaluator, bounder, sampled, tally), best) {
        return;
    }
    let pooled_code = bounder.table.pooled(sampled.feature).pooled_code();
    let (codes, bins) = histogram.bins();
    let codes = codes.iter().map(|&code| if code > pooled_code { Entry::MISSING } else { code });
    let (side, stats) = (&mut evaluator.side(&[]), bins.as_flattened());
    if tally.n_groups() < level_buckets::MIN_GROUPS || evaluator.context.limits.random_splits {
        category::search_pooled_levels(
            evaluator,
            side,
            sampled,
            codes,
            stats,
            Some(pooled_code),
            best,
        );
    } else {
        let merged =
            level_buckets::merge(evaluator, bins, tally.n_groups(), bounder.gain_between(tally));
        category::search_merged_groups(evaluator, side, sampled, codes, stats, merged, best);
    }
}

fn search_byte_codes(
    evaluator: &SplitEvaluator<Newton>,
    bounder: &NodeBounder,
    sampled: SampledFeature,
    bins: &[BinStats],
    best: &mut BestSplit,
) {
    let min_rows = evaluator.context.limits.levels[sampled.feature as usize].min_rows.max(1);
    let (levels, missing) = bins.split_at(bins.len() - 1);
    let tally = dispatch!(evaluator.context.runtime.level, simd => {
        let mut tally = LevelTally::of(simd, levels, min_rows);
        if missing[0][ROWS] > 0.0 {
            // Missing values are never pooled.
            tally.replace(LevelTally::default(), LevelTally::of(simd, missing, 1));
        }
        tally
    });
    if tally.n_groups() < 2 {
        return;
    }
    best.any_feature_varies = true;
    if could_win(evaluator, bound_levels(evaluator, bounder, sampled, &tally), best) {
        let (side, stats) = (&mut evaluator.side(&[]), bins.as_flattened());
        category::search_histogram(evaluator, side, sampled, stats, None, best);
    }
}

/// A bit for each edge.
type EdgeSet = [u64; 4];

/// The first of the edges that part the rows differently: one too many to evaluate, if there are so many.
#[inline(always)]
fn distinct_edges(edges: EdgeSet, bins: &[BinStats]) -> SmallVec<[usize; MAX_LEADING_EDGES + 1]> {
    let mut distinct = SmallVec::new();
    // The edge after an empty bin parts the rows just as the edge before it does.
    let mut n_bins_seen = 0;
    for (first_edge, mut word) in (0..).step_by(64).zip(edges) {
        while word != 0 && distinct.len() <= MAX_LEADING_EDGES {
            let edge = first_edge + word.trailing_zeros() as usize;
            word &= word - 1;
            let last_filled = bins[n_bins_seen..edge].iter().rposition(|bin| bin[ROWS] > 0.0);
            match last_filled {
                Some(offset) => distinct.push(n_bins_seen + offset + 1),
                None if n_bins_seen == 0 => distinct.push(1),
                None => {}
            }
            n_bins_seen = edge;
        }
    }
    distinct
}

fn search_numeric(
    evaluator: &SplitEvaluator<Newton>,
    bounder: &NodeBounder,
    sampled: SampledFeature,
    histogram: FeatureHistogram,
    all_bins: &[BinStats],
    best: &mut BestSplit,
) {
    let (bins, missing_stats) = (&all_bins[histogram.filled()], all_bins[all_bins.len() - 1]);
    // The edges that do not lead gain less than this.
    let others_bound = histogram.max_gain - LEADING_MARGINS * bounder.margin;
    let leading_leaf_gains = others_bound - bounder.margin + bounder.edges.node_gain;
    let direction = evaluator.context.limits.direction(sampled.feature);
    // In a node that is all but pure, no gain stands out from the margin.
    if others_bound < 0.0 && histogram.max_gain > 0.0 {
        return search_every_edge(evaluator, sampled, histogram, all_bins, best);
    }
    let mut evaluated_all_leading = true;
    dispatch!(evaluator.context.runtime.level, simd => {
        for &missing in Missing::sides(missing_stats[ROWS] > 0.0) {
            let mut leads = EdgeSet::default();
            bounder.edges.scan(simd, bins, missing_stats, missing, #[inline(always)] |edges, gains| {
                let lanes = gains.simd_ge(leading_leaf_gains).to_bitmask();
                if lanes != 0 {
                    for (lane, edge) in edges.into_iter().enumerate() {
                        leads[edge / 64 % 4] |= (lanes >> lane & 1) << (edge % 64);
                    }
                }
            });
            let leading = distinct_edges(leads, bins);
            evaluated_all_leading &= leading.len() <= MAX_LEADING_EDGES;
            for &edge in leading.iter().take(MAX_LEADING_EDGES) {
                let missing_on = |side| if missing == side { missing_stats } else { EMPTY_BIN };
                let left_stats = add_bin_stats(missing_on(Missing::Left), sum_of_bins(&bins[..edge]));
                let right_stats = add_bin_stats(missing_on(Missing::Right), sum_of_bins(&bins[edge..]));
                let side = &mut evaluator.side(&[]);
                let left = SideScore::of_stats(side, &left_stats, direction);
                let right = SideScore::of_stats(side, &right_stats, direction);
                let left_rows = left_stats[ROWS] as u32;
                let gain = evaluator.gain(left, right, left_rows, direction);
                let position = SplitPosition::AfterBin((histogram.filled().start + edge - 1) as u8);
                best.update(SplitCandidate { gain, sampled, missing, left_rows, position });
            }
        }
    });
    if !(evaluated_all_leading && others_bound <= best.gain_floor()) {
        search_every_edge(evaluator, sampled, histogram, all_bins, best);
    }
}

fn search_every_edge(
    evaluator: &SplitEvaluator<Newton>,
    sampled: SampledFeature,
    histogram: FeatureHistogram,
    all_bins: &[BinStats],
    best: &mut BestSplit,
) {
    let missing_stats = all_bins[all_bins.len() - 1];
    // The bins that have rows. The edge after an empty one parts the rows just as the edge before it does.
    let (mut filled, mut n_filled) = ([0u8; 256], 0);
    for bin in histogram.filled() {
        filled[n_filled % 256] = bin as u8;
        n_filled += usize::from(all_bins[bin][ROWS] > 0.0);
    }
    let filled = &filled[..n_filled];
    let direction = evaluator.context.limits.direction(sampled.feature);
    let side = &mut evaluator.side(&[]);
    let min_leaf_rows = f64::from(evaluator.context.limits.min_leaf_rows);
    for &missing in Missing::sides(missing_stats[ROWS] > 0.0) {
        let missing_on = |side| if missing == side { missing_stats } else { EMPTY_BIN };
        // Each side is summed from its own end.
        let mut sum = missing_on(Missing::Right);
        let add = |&bin: &u8| {
            let after_bin = sum;
            sum = add_bin_stats(sum, all_bins[usize::from(bin)]);
            after_bin
        };
        let from_right: Vec<BinStats> = filled.iter().rev().map(add).collect();

        let floor = best.gain_floor().max(evaluator.tolerance());
        let mut left_stats = missing_on(Missing::Left);
        let mut contenders = Vec::new();
        let mut greatest = f64::NEG_INFINITY;
        for (&bin, right_stats) in filled.iter().zip(from_right.iter().rev()) {
            left_stats = add_bin_stats(left_stats, all_bins[usize::from(bin)]);
            if left_stats[ROWS] < min_leaf_rows || right_stats[ROWS] < min_leaf_rows {
                continue;
            }
            let left = SideScore::of_stats(side, &left_stats, direction);
            let right = SideScore::of_stats(side, right_stats, direction);
            if left.gain_term + right.gain_term > floor.max(greatest - evaluator.tolerance()) {
                let left_rows = left_stats[ROWS] as u32;
                let gain = evaluator.gain(left, right, left_rows, direction);
                greatest = greatest.max(gain);
                contenders.push((gain, left_rows, bin));
            }
        }
        // The greatest gain goes first, so that ties are ties with it.
        let first = contenders.iter().find(|(gain, ..)| *gain == greatest);
        for &(gain, left_rows, bin) in first.into_iter().chain(&contenders) {
            if gain > best.gain_floor() {
                let position = SplitPosition::AfterBin(bin);
                best.update(SplitCandidate { gain, sampled, missing, left_rows, position });
            }
        }
    }
}
