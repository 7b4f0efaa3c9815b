//! How far a column's levels are trusted: the rows that one needs to be told from the rest, and what a
//! set of them must gain beyond chance.

use super::TreeParams;
use super::trainer::TreeRole;
use crate::data::training_set::{Targets, TrainingSet};
use crate::math::scaling::{scaler, target_exponent};
use crate::split::LevelLimits;

/// Columns with at most this many levels, each with a few rows, are not pooled.
const FEW_LEVELS: usize = 32;
const ROWS_PER_LEVEL: usize = 3;
/// Nor are columns with at most this many, however small the table. Their gains count in full.
pub(super) const VERY_FEW_LEVELS: usize = 10;
/// The rows that a level needs in other columns, and in those whose levels all but decide the target.
pub const MIN_ROWS: u32 = 10;
const MIN_ROWS_IF_DECISIVE: u32 = 2;
/// A column is decisive if rows of one level differ at most this much as any two rows do, over at
/// least so many pairs.
const MAX_DISAGREEMENT: f64 = 0.5;
const MIN_PAIRS: usize = 500;
/// A row's unrelated partner is at this multiple of its index, wrapping around: Knuth's multiplicative hash.
const PARTNER_MULTIPLIER: usize = 2_654_435_761;
/// A lone tree pays for fitted noise twice, as Mallows's Cp has it: the gain is not real, and the
/// predictions are off by as much. An ensemble averages or shrinks the second away.
const CHANCE_FACTOR: f64 = 2.0;
const CHANCE_FACTOR_IN_ENSEMBLE: f64 = 1.0;
/// The noise within a decisive column's levels is known to be at most this share of the variance,
/// though a large pool hides that from a node.
const CHANCE_FACTOR_IF_DECISIVE: f64 = MAX_DISAGREEMENT;
/// Boosting pools only a sample of a decisive column's levels, which is enough to predict new levels
/// by, and learns the others from one row. The sample is one level in five, or at least a thousand.
const MAX_POOL_STRIDE: u32 = 5;
const MIN_POOLABLE_LEVELS: u32 = 1000;

/// The limits on each feature's levels, given its number of levels and its [`min_level_rows`].
pub(super) fn level_limits(
    params: &TreeParams,
    role: TreeRole,
    n_levels: &[u32],
    min_level_rows: &[u32],
) -> Vec<LevelLimits> {
    let of_feature = |(&levels, &min_rows): (&u32, &u32)| {
        let is_decisive = params.min_samples_category.is_none() && min_rows == MIN_ROWS_IF_DECISIVE;
        let is_textbook =
            levels as usize <= VERY_FEW_LEVELS || params.min_samples_category == Some(1);
        // A random subset is not chosen for its gain.
        let chance_factor = if is_textbook || params.random_splits {
            0.0
        } else if is_decisive {
            CHANCE_FACTOR_IF_DECISIVE
        } else if role == TreeRole::Alone {
            CHANCE_FACTOR
        } else {
            CHANCE_FACTOR_IN_ENSEMBLE
        };
        // One row says much of a decisive level. Other models need the pool to predict new
        // levels by, but a forest whose trees each draw a side for them averages to the node's mean.
        let is_unpooled = is_decisive && role == TreeRole::InForest;
        let min_rows = if is_unpooled { 1 } else { min_rows };
        let pool_stride = if is_decisive && role == TreeRole::Boosted {
            (levels / MIN_POOLABLE_LEVELS).clamp(1, MAX_POOL_STRIDE)
        } else {
            1
        };
        LevelLimits { min_rows, pool_stride, chance_factor, draws_unseen_side: is_unpooled }
    };
    n_levels.iter().zip(min_level_rows).map(of_feature).collect()
}

/// The number of rows below which a level of a feature is pooled, when fitting on the rows `ids`.
pub(super) fn min_level_rows(data: &TrainingSet, feature: usize, ids: &[u32]) -> u32 {
    let levels = data.n_levels[feature] as usize;
    if has_few_levels(levels, ids.len()) {
        return 1;
    }
    let codes = data.features.gather(feature as u32, ids);
    let sample = |target_of: &dyn Fn(usize) -> f64| {
        let target_at = |position: usize| target_of(ids[position] as usize);
        let row = |position: usize| LevelRow {
            level: codes[position] as usize,
            target: target_at(position),
            partner_target: target_at(partner_of(position, ids.len())),
        };
        Vec::from_iter(first_rows(&codes, levels).map(row))
    };
    match data.targets {
        Targets::Classes { labels, n_classes: [_] } => {
            min_rows_from_sample(&sample(&|id| labels[id].into()), levels, true)
        }
        Targets::Numbers { values, n_outputs: 1 } => {
            let scaled = scaler(-target_exponent(values).unwrap_or(0));
            min_rows_from_sample(&sample(&|id| scaled(values[id])), levels, false)
        }
        _ => MIN_ROWS,
    }
}

/// Whether a column is not pooled at all.
pub fn has_few_levels(levels: usize, rows: usize) -> bool {
    levels <= (rows / ROWS_PER_LEVEL).clamp(VERY_FEW_LEVELS, FEW_LEVELS)
}

/// The positions of each level's first few rows. Only those count, as it is the rare levels that are
/// in question.
pub fn first_rows(codes: &[f64], levels: usize) -> impl Iterator<Item = usize> {
    let mut counts = vec![0; levels];
    (0..codes.len()).filter(move |&position| {
        let code = codes[position];
        // A missing value is NaN, and so fails the comparison.
        match counts.get_mut(code as usize) {
            Some(count) if code >= 0.0 && *count < MIN_ROWS => {
                *count += 1;
                true
            }
            _ => false,
        }
    })
}

/// The position of a row that has nothing to do with this one.
pub fn partner_of(position: usize, rows: usize) -> usize {
    position.wrapping_mul(PARTNER_MULTIPLIER) % rows
}

/// One of a level's [`first_rows`].
#[derive(Clone, Copy, Default)]
pub struct LevelRow {
    pub level: usize,
    pub target: f64,
    /// The target of the row's [`partner_of`].
    pub partner_target: f64,
}

/// Tells whether a column is decisive, by comparing each row with the previous one of its level and with
/// its partner.
pub fn min_rows_from_sample(sample: &[LevelRow], levels: usize, are_classes: bool) -> u32 {
    let distance =
        |a: f64, b: f64| if are_classes { u8::from(a != b).into() } else { (a - b).powi(2) };
    let mut previous_targets = vec![None; levels];
    let (mut pairs, mut within_levels, mut across_levels) = (0, 0.0, 0.0);
    for row in sample {
        if let Some(previous) = previous_targets[row.level].replace(row.target) {
            within_levels += distance(row.target, previous);
            across_levels += distance(row.target, row.partner_target);
            pairs += 1;
        }
    }
    let is_decisive = pairs >= MIN_PAIRS && within_levels < MAX_DISAGREEMENT * across_levels;
    if is_decisive { MIN_ROWS_IF_DECISIVE } else { MIN_ROWS }
}
