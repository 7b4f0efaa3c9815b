//! How many rows a level needs, by default, to be told from the rest.

use super::training_set::{scaler, target_exponent};
use super::{Targets, TrainingSet};

/// Columns with at most this many levels, each with a few rows, are not pooled.
const FEW_LEVELS: usize = 32;
const ROWS_PER_LEVEL: usize = 3;
/// Nor are columns with at most this many, however small the table.
const VERY_FEW_LEVELS: usize = 10;
/// The rows that a level needs in other columns, and in those whose levels all but decide the target.
const MIN_ROWS: u32 = 10;
const MIN_ROWS_IF_DECISIVE: u32 = 2;
/// A column is decisive if rows of one level differ at most this much as any two rows do, over at
/// least so many pairs.
const MAX_DISAGREEMENT: f64 = 0.5;
const MIN_PAIRS: usize = 500;
/// A row's unrelated partner is at this multiple of its index, wrapping around.
const FAR_APART: usize = 2_654_435_761;

/// The number of rows below which a level of a feature is pooled, when fitting on the rows `ids`.
pub(super) fn min_level_rows(data: &TrainingSet, feature: usize, ids: &[u32]) -> u32 {
    let levels = data.n_levels[feature] as usize;
    if levels <= (ids.len() / ROWS_PER_LEVEL).clamp(VERY_FEW_LEVELS, FEW_LEVELS) {
        return 1;
    }
    let codes = data.features.gather(feature as u32, ids);
    let is_decisive = match data.targets {
        Targets::Classes { labels, n_classes: [_] } => {
            is_decisive(&codes, levels, ids, |a, b| u8::from(labels[a] != labels[b]).into())
        }
        Targets::Numbers { values, n_outputs: 1 } => {
            let scaled = scaler(-target_exponent(values).unwrap_or(0));
            is_decisive(&codes, levels, ids, |a, b| (scaled(values[a]) - scaled(values[b])).powi(2))
        }
        _ => false,
    };
    if is_decisive { MIN_ROWS_IF_DECISIVE } else { MIN_ROWS }
}

/// Compares each row with the last of its level, and with one far away. Only a level's first few
/// rows count, as it is the rare levels that are in question.
fn is_decisive(
    codes: &[f64],
    levels: usize,
    ids: &[u32],
    distance: impl Fn(usize, usize) -> f64,
) -> bool {
    let mut seen = vec![(0, 0); levels];
    let (mut pairs, mut within, mut across) = (0, 0.0, 0.0);
    for (index, (&code, &id)) in
        codes.iter().zip(ids).enumerate().filter(|(_, (code, _))| **code >= 0.0)
    {
        let Some((count, last)) = seen.get_mut(code as usize) else { continue };
        if (1..MIN_ROWS).contains(count) {
            let other = ids[index.wrapping_mul(FAR_APART) % ids.len()];
            within += distance(id as usize, *last as usize);
            across += distance(id as usize, other as usize);
            pairs += 1;
        }
        (*count, *last) = (*count + 1, id);
    }
    pairs >= MIN_PAIRS && within < MAX_DISAGREEMENT * across
}
