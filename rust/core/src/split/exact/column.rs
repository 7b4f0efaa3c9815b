//! The textbook search of one feature: sort all of a node's rows by it, and sweep.

use fearless_simd::Level;

use crate::binning::Source;
use crate::criterion::Criterion;
use crate::kernel::{Entry, LANES, MAX_NETWORK_ROWS, sort_levels, sort_tile, sort_values};
use crate::split::candidate::{BestSplit, Missing, SampledFeature};
use crate::split::evaluator::SplitEvaluator;
use crate::split::sweep::{RowsRef, Segment, sweep};
use crate::split::{category, random};

/// Sorts the rows `ids` by each of `features`, and writes the columns to `out` end to end. The ranks in a
/// categorical feature's entries are its level codes.
pub fn sort_features(
    source: &Source,
    level: Level,
    features: &[u32],
    ids: &[u32],
    out: &mut [Entry],
) {
    // A sorting network sorts a feature in each vector lane, and costs the same however many lanes are
    // filled. So for each feature short of four, it pays only on a quarter as many rows.
    let features_short = 4usize.saturating_sub(features.len());
    if ids.len() <= MAX_NETWORK_ROWS >> (2 * features_short) {
        let categorical_lanes = features
            .iter()
            .rfold(0, |bits, &feature| 2 * bits + u64::from(source.is_categorical(feature)));
        source.with_tile(features, ids, |tile| sort_tile(level, tile, categorical_lanes, out));
    } else {
        for (&feature, column) in features.iter().zip(out.chunks_exact_mut(ids.len())) {
            sort_feature(source, feature, &source.gather(feature, ids), column);
        }
    }
}

fn sort_feature(source: &Source, feature: u32, values: &[f64], out: &mut [Entry]) {
    if source.is_categorical(feature) {
        sort_levels(values, out);
    } else {
        sort_values(values, out);
    }
}

/// How many features to give [`sort_features`] at once.
pub fn features_per_sort(n_rows: usize) -> usize {
    if n_rows <= MAX_NETWORK_ROWS { LANES } else { 1 }
}

/// Whether all the rows of a sorted column have the same value.
pub fn is_constant(sorted: &[Entry]) -> bool {
    sorted[0].rank() == sorted[sorted.len() - 1].rank()
}

/// Searches a feature from its values, which are in the order of `rows`.
pub fn search_values<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    sampled: SampledFeature,
    values: &[f64],
    best: &mut BestSplit,
) {
    let context = evaluator.context;
    if context.limits.random_splits && !context.source.is_categorical(sampled.feature) {
        let column = random::FeatureValues { rows: None, values, zeros: None };
        random::RandomSplitter::new(evaluator, rows.samples).search(side, sampled, &column, best);
    } else {
        let mut sorted = vec![Entry::new(0, 0); values.len()];
        sort_feature(context.source, sampled.feature, values, &mut sorted);
        search_sorted(evaluator, side, rows, sampled, &sorted, best);
    }
}

/// Searches a feature from its sorted column, in which missing values come last.
#[inline(always)]
pub fn search_sorted<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    sampled: SampledFeature,
    sorted: &[Entry],
    best: &mut BestSplit,
) {
    if is_constant(sorted) {
        return;
    }
    if evaluator.context.source.is_categorical(sampled.feature) {
        return category::search_sorted(evaluator, side, rows.samples, sampled, sorted, best);
    }
    best.any_feature_varies = true;
    if sorted[sorted.len() - 1].is_missing() {
        return search_with_missing(evaluator, side, rows, sampled, sorted, best);
    }
    let segment = Segment {
        sampled,
        missing: Missing::Unseen,
        entries: sorted,
        outside: None,
        first_position: 1,
    };
    sweep(evaluator, side, rows, &segment, best);
}

/// Sweeps twice, with the missing rows on the right and then on the left, as XGBoost does to learn a
/// default direction.
#[inline(never)]
fn search_with_missing<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    sampled: SampledFeature,
    sorted: &[Entry],
    best: &mut BestSplit,
) {
    let (present, missing) = sorted.split_at(sorted.partition_point(|entry| !entry.is_missing()));
    let missing_first = [missing, present].concat();
    let to_right = Segment {
        sampled,
        missing: Missing::Right,
        entries: sorted,
        outside: None,
        first_position: 1,
    };
    // The first sweep ends with the split of the missing rows from all others, so the second skips it.
    let to_left = Segment {
        missing: Missing::Left,
        entries: &missing_first,
        first_position: missing.len() + 1,
        ..to_right
    };
    for segment in [to_right, to_left] {
        sweep(evaluator, side, rows, &segment, best);
    }
}
