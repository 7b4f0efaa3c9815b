//! The rows that are searched, as a byte code for each value and a few terms for each target.

use super::objective::Objective;
use super::subtree::{CodeSet, Split};
use crate::binning::{Bins, Codes, Source, even_sample};
use crate::runtime::Runtime;

/// The rows that a column's bins are chosen from.
const BINNING_ROWS: usize = 2048;
/// The most levels that get a code to themselves. Two more codes are for the rest and for missing values.
const MAX_LEVELS: usize = 253;
/// A histogram is indexed with 16 bits, so the features share about this many bins.
const MAX_TOTAL_BINS: usize = 24_000;
/// With many classes there are fewer bins, so that a histogram has about this many sums.
const MAX_TOTAL_SUMS: usize = 1 << 19;
const MIN_CODES: usize = 8;

/// One feature's codes.
#[derive(Clone)]
pub struct CodedFeature {
    /// Its index in the training table.
    pub feature: u32,
    /// By row. Codes rise with a numeric feature's values.
    pub codes: Vec<u8>,
    /// The code of missing values, which is the last.
    pub missing_code: u8,
    pub levels: Option<LevelCodes>,
}

/// A categorical feature's codes.
#[derive(Clone)]
pub struct LevelCodes {
    pub by_level: Vec<u8>,
    /// The code that rare levels share.
    pub pooled: u8,
}

/// What a row adds to one channel.
#[derive(Clone, Copy)]
pub struct Term {
    pub channel: u32,
    pub value: f32,
}

/// A sample of the training rows. Within the search, a row is its position in `ids`.
pub struct Table {
    pub ids: Vec<u32>,
    pub features: Vec<CodedFeature>,
    terms: Vec<Term>,
    terms_per_row: usize,
}

impl Table {
    /// Codes `features` of the rows `ids`. Levels with fewer than their feature's `min_level_rows` are pooled.
    pub fn new(
        source: &Source,
        features: &[u32],
        ids: Vec<u32>,
        min_level_rows: &[u32],
        objective: &Objective,
        runtime: &Runtime,
    ) -> Self {
        let cells = ids.len() * features.len();
        let max_codes = Self::max_codes(features.len(), objective);
        let sample: Vec<u32> = even_sample(ids.len(), BINNING_ROWS).map(|row| ids[row]).collect();
        let numeric = features.iter().filter(|&&feature| !source.is_categorical(feature));
        let bins = runtime.map(cells, numeric, |&feature| {
            (feature, Bins::from_sample(&source.gather(feature, &sample), max_codes))
        });
        let numeric_codes = Codes::in_bins(bins, source, &ids, runtime);
        let features = runtime.map(cells, features, |&feature| match numeric_codes.of(feature) {
            Some((bins, codes)) => {
                let missing_code = bins.n_bins();
                CodedFeature { feature, codes: codes.to_vec(), missing_code, levels: None }
            }
            None => {
                let max_levels = MAX_LEVELS.min(max_codes - 2);
                code_levels(source, feature, &ids, min_level_rows[feature as usize], max_levels)
            }
        });
        Self::with_terms(ids, features, objective)
    }

    /// The most bins or levels that each of so many features gets.
    pub fn max_codes(n_features: usize, objective: &Objective) -> usize {
        let total = MAX_TOTAL_BINS.min(MAX_TOTAL_SUMS / objective.width());
        (total / n_features).clamp(MIN_CODES, 255)
    }

    /// About `size` of the rows, evenly spread.
    pub fn sample(&self, size: usize, objective: &Objective) -> Self {
        let rows: Vec<usize> = even_sample(self.ids.len(), size).collect();
        let sampled = |feature: &CodedFeature| CodedFeature {
            codes: rows.iter().map(|&row| feature.codes[row]).collect(),
            levels: feature.levels.clone(),
            ..*feature
        };
        let ids = rows.iter().map(|&row| self.ids[row]).collect();
        Self::with_terms(ids, self.features.iter().map(sampled).collect(), objective)
    }

    fn with_terms(ids: Vec<u32>, features: Vec<CodedFeature>, objective: &Objective) -> Self {
        let terms_per_row = objective.terms_per_row();
        let mut terms = Vec::with_capacity(ids.len() * terms_per_row);
        for &id in &ids {
            objective.for_each_term(id, |channel, value| {
                terms.push(Term { channel: channel as u32, value: value as f32 });
            });
        }
        Self { ids, features, terms, terms_per_row }
    }

    pub fn n_rows(&self) -> usize {
        self.ids.len()
    }

    #[inline(always)]
    pub fn terms(&self, row: u32) -> &[Term] {
        &self.terms[row as usize * self.terms_per_row..][..self.terms_per_row]
    }

    /// Each row's term, if a row has only one.
    #[inline(always)]
    pub fn single_terms(&self) -> Option<&[Term]> {
        (self.terms_per_row == 1).then_some(&self.terms)
    }

    /// Calls `visit` with each term of each row.
    #[inline(always)]
    pub fn for_each_term(&self, rows: &[u32], mut visit: impl FnMut(u32, Term)) {
        match self.single_terms() {
            Some(terms) => {
                for &row in rows {
                    visit(row, terms[row as usize]);
                }
            }
            None => {
                for &row in rows {
                    for &term in self.terms(row) {
                        visit(row, term);
                    }
                }
            }
        }
    }

    /// The rows that go left and those that go right, each in order.
    pub fn partition(&self, rows: &[u32], split: &Split) -> [Vec<u32>; 2] {
        let (codes, goes_left) = (&self.features[split.feature].codes[..], split.left.flags());
        let (mut left, mut right) = (vec![0; rows.len()], vec![0; rows.len()]);
        let mut n_left = 0;
        // Each row is written to both sides, which saves a mispredicted branch.
        for (position, &row) in rows.iter().enumerate() {
            left[n_left] = row;
            right[position - n_left] = row;
            n_left += usize::from(goes_left[usize::from(codes[row as usize])]);
        }
        left.truncate(n_left);
        right.truncate(rows.len() - n_left);
        [left, right]
    }
}

impl CodedFeature {
    /// The number of rows that have each code.
    pub fn counts(&self) -> [usize; 256] {
        let mut counts = [0; 256];
        self.codes.iter().for_each(|&code| counts[usize::from(code)] += 1);
        counts
    }

    /// Every code that is not in `codes`.
    pub fn other_codes(&self, codes: CodeSet) -> CodeSet {
        (0..=self.missing_code).filter(|&code| !codes.contains(code)).collect()
    }
}

/// Gives a code to each of the commonest levels that have enough rows.
fn code_levels(
    source: &Source,
    feature: u32,
    ids: &[u32],
    min_rows: u32,
    max_levels: usize,
) -> CodedFeature {
    let values = source.gather(feature, ids);
    let mut counts = vec![0u32; source.n_levels[feature as usize] as usize];
    // A missing value is NaN, and so fails the comparison.
    values.iter().filter(|&&value| value >= 0.0).for_each(|&value| counts[value as usize] += 1);
    let mut kept =
        Vec::from_iter((0..counts.len()).filter(|&level| counts[level] >= min_rows.max(1)));
    kept.sort_by_key(|&level| std::cmp::Reverse(counts[level]));
    kept.truncate(max_levels);
    let (pooled, missing_code) = (kept.len() as u8, kept.len() as u8 + 1);
    let mut by_level = vec![pooled; counts.len()];
    for (code, level) in (0..).zip(kept) {
        by_level[level] = code;
    }
    let code = |&value: &f64| if value >= 0.0 { by_level[value as usize] } else { missing_code };
    let codes = values.iter().map(code).collect();
    CodedFeature { feature, codes, missing_code, levels: Some(LevelCodes { by_level, pooled }) }
}
