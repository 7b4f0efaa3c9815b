//! Dividing a binned node's rows between its children, in place.

use std::sync::atomic::AtomicUsize;

use super::{BinnedNode, CodedColumn, NodeColumn, coded_columns};
use crate::criterion::{Criterion, Summary};
use crate::kernel::{Mask, partition, rows_with_codes};
use crate::model::{Rule, Test};
use crate::split::{Siblings, TreeContext};

impl<'a, S: bytemuck::Pod + Send + Sync> BinnedNode<'a, S> {
    /// The rows that a test on the column in `slot` sends left.
    pub(in crate::split::exact) fn rows_going_left<C>(
        &self,
        context: &TreeContext<C>,
        slot: u32,
        test: &Test<Vec<u32>>,
    ) -> Mask {
        let level = context.runtime.level;
        let Some(CodedColumn { bins, codes, .. }) = self.coded_column(slot) else {
            let values = context.source.gather(test.feature, self.ids);
            return rows_with_levels_going_left(&values, context.source.n_bins(test.feature), test);
        };
        let Rule::Threshold(threshold) = test.rule else {
            // A categorical feature's codes are its levels.
            let missing_code = u32::from(bins.n_bins());
            let goes_left: [bool; 256] =
                std::array::from_fn(|code| test.level_goes_left(code as u32, missing_code));
            return Mask::from_fn(codes.len(), |row| goes_left[usize::from(codes[row])]);
        };

        // The codes tell the side of every row but those in the threshold's bin.
        let threshold_bin = bins.code(threshold);
        let missing_code_if_left = test.missing_left().then_some(bins.n_bins());
        if let Some(value) = bins.single_value(threshold_bin) {
            let first_right_bin = threshold_bin + u8::from(test.goes_left(value));
            return Mask::of_codes(level, codes, first_right_bin, missing_code_if_left);
        }
        let mut left = Mask::of_codes(level, codes, threshold_bin, missing_code_if_left);
        let undecided = rows_with_codes(level, codes, threshold_bin..=threshold_bin);
        let values = context.source.gather(test.feature, &self.ids_of(&undecided));
        for (&row, value) in undecided.iter().zip(values) {
            left.set(row as usize, test.goes_left(value));
        }
        left
    }

    /// Returns the children and their summaries. The larger child has the rows `in_larger`, and is left
    /// holding this node's histograms. Unless `with_codes`, the children's codes are meaningless, which
    /// saves moving them when neither child will stay binned.
    pub(in crate::split::exact) fn partition<C: Criterion<Sample = S>>(
        mut self,
        context: &TreeContext<C>,
        summary: &Summary<C::NodeStats>,
        in_larger: &Mask,
        rows: Siblings<usize>,
        with_codes: bool,
    ) -> (Siblings<Self>, Siblings<Summary<C::NodeStats>>) {
        enum Array<'a, S> {
            Samples(&'a mut [S]),
            Ids(&'a mut [u32]),
            Codes(&'a mut [u8]),
        }
        let runtime = context.runtime;
        let n_rows = self.ids.len();
        self.columns.retain(|column| !column.is_constant);

        // One task for each array. The samples' is the longest, as it also summarises them, so it goes first.
        let mut arrays = vec![Array::Samples(self.samples)];
        if with_codes {
            arrays
                .extend(coded_columns(&mut self.columns).map(|column| Array::Codes(column.codes)));
        }
        arrays.push(Array::Ids(self.ids));
        let results = runtime.map(n_rows * arrays.len() / 8, arrays, |array| match array {
            Array::Samples(samples) => {
                partition(runtime.level, samples, in_larger, rows.smaller);
                let (larger, smaller) = samples.split_at(rows.larger);
                let criterion = &context.criterion;
                let smaller = criterion.summarise(smaller);
                let remainder = context
                    .limits
                    .weights_are_counts
                    .then(|| criterion.remainder_of_counts(summary, &smaller));
                let larger = remainder.flatten().unwrap_or_else(|| criterion.summarise(larger));
                Some(Box::new(Siblings { larger, smaller }))
            }
            Array::Ids(ids) => {
                partition(runtime.level, ids, in_larger, rows.smaller);
                None
            }
            Array::Codes(codes) => {
                partition(runtime.level, codes, in_larger, rows.smaller);
                None
            }
        });
        let summaries = results.into_iter().flatten().next().expect("one task summarises");

        let smaller = self.split_off(rows.larger);
        let larger = Self { reopened_cells: AtomicUsize::new(0), ..self };
        (Siblings { larger, smaller }, *summaries)
    }

    /// Moves the rows from the index `first` on to a new node, which has no histograms.
    fn split_off(&mut self, first: usize) -> Self {
        let split_off_column = |column: &mut NodeColumn<'a>| {
            let coded = column.coded.as_mut().map(|coded| CodedColumn {
                bins: coded.bins.clone(),
                codes: coded.codes.split_off_mut(first..).expect("a code per row"),
                bin_stats: Vec::new(),
            });
            NodeColumn { coded, ..*column }
        };
        Self {
            ids: self.ids.split_off_mut(first..).expect("an id per row"),
            samples: self.samples.split_off_mut(first..).expect("a sample per row"),
            columns: self.columns.iter_mut().map(split_off_column).collect(),
            last_build: self.last_build,
            reopened_cells: AtomicUsize::new(0),
        }
    }
}

/// The rows that a test sends left, given their codes among so many levels.
fn rows_with_levels_going_left(
    codes: &[f64],
    n_levels: Option<usize>,
    test: &Test<Vec<u32>>,
) -> Mask {
    // Searching the test's levels for each row costs as much as listing the sides of this many.
    const LEVELS_PER_SEARCH: usize = 64;
    let (Some(listed), Some(n_levels)) =
        (test.rule.levels(), n_levels.filter(|&n| n <= LEVELS_PER_SEARCH * codes.len()))
    else {
        return Mask::from_fn(codes.len(), |row| test.goes_left(codes[row]));
    };
    let mut goes_left = vec![!test.listed_left(); n_levels];
    listed.iter().for_each(|&level| goes_left[level as usize] = test.listed_left());
    Mask::from_fn(codes.len(), |row| match goes_left.get(codes[row] as usize) {
        Some(&is_left) if codes[row] >= 0.0 => is_left,
        _ => test.goes_left(codes[row]),
    })
}
