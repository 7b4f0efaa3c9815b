//! Features in which most rows have the same code, the *default*. Each row lists only its other codes, as
//! in LightGBM's `MultiValSparseBin`.

use fearless_simd::{f64x4, prelude::*};

use super::histograms::GroupHistograms;
use super::{BuiltHistograms, PREFETCH_DISTANCE};
use crate::criterion::{Derivatives, RowSums};
use crate::kernel::prefetch;

/// One feature's codes other than its default.
pub struct SparseCodes {
    pub feature: u32,
    pub n_codes: usize,
    pub default_code: usize,
    /// In increasing order of row.
    pub stored: Vec<RowCode>,
}

#[derive(Clone, Copy)]
pub struct RowCode {
    pub row: u32,
    pub code: u32,
}

/// The codes of several sparse features, in compressed sparse row form.
pub struct SparseBins {
    /// By column, the length of its histogram.
    n_codes: Vec<usize>,
    /// Where each row starts in `cells`, and where the last one ends.
    row_starts: Vec<usize>,
    cells: Vec<CodedCell>,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct CodedCell {
    /// The feature's index among those that are stored here.
    column: u32,
    code: u32,
}

impl SparseBins {
    pub fn new(columns: &[SparseCodes], n_rows: usize) -> Self {
        // A counting sort by row. Row `r` is counted at `r + 2`, so the running sum leaves its start at
        // `r + 1`. Placing its cells moves that on to its end, which is the start of row `r + 1`.
        let mut row_starts = vec![0; n_rows + 2];
        for stored in columns.iter().flat_map(|column| &column.stored) {
            row_starts[stored.row as usize + 2] += 1;
        }
        for index in 1..row_starts.len() {
            row_starts[index] += row_starts[index - 1];
        }
        let mut cells = bytemuck::zeroed_vec(row_starts[n_rows + 1]);
        for (column, codes) in (0..).zip(columns) {
            for &RowCode { row, code } in &codes.stored {
                let next = &mut row_starts[row as usize + 1];
                cells[*next] = CodedCell { column, code };
                *next += 1;
            }
        }
        Self { n_codes: columns.iter().map(|column| column.n_codes).collect(), row_starts, cells }
    }

    #[inline(always)]
    fn cells_of(&self, row: u32) -> &[CodedCell] {
        &self.cells[self.row_starts[row as usize]..self.row_starts[row as usize + 1]]
    }

    #[inline(always)]
    fn prefetch_after(&self, rows: &[u32], index: usize) {
        if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
            prefetch(&self.row_starts, coming as usize);
            // A row's cells can only be prefetched once its start has arrived.
            prefetch(&self.cells, self.row_starts[rows[index + PREFETCH_DISTANCE / 2] as usize]);
        }
    }

    /// Empty bins for the `wanted` columns in which some of `rows` have a cell.
    fn empty_histograms(&self, wanted: &[bool], rows: &[u32]) -> GroupHistograms {
        let mut is_unseen = wanted.to_vec();
        let mut n_unseen = wanted.iter().filter(|&&is_wanted| is_wanted).count();
        for (index, &row) in rows.iter().enumerate() {
            if n_unseen == 0 {
                break;
            }
            self.prefetch_after(rows, index);
            for cell in self.cells_of(row) {
                n_unseen -= usize::from(std::mem::take(&mut is_unseen[cell.column as usize]));
            }
        }
        let length =
            |column: usize| usize::from(wanted[column] & !is_unseen[column]) * self.n_codes[column];
        GroupHistograms::empty((0..wanted.len()).map(length))
    }

    /// Each column's histogram over `rows`, without its default code. A histogram stays absent if it is not
    /// `wanted`, or if the rows have no other code.
    #[inline(always)]
    pub(super) fn build_histograms<S: Simd>(
        &self,
        simd: S,
        wanted: &[bool],
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> BuiltHistograms {
        let mut sums = RowSums::new(simd);
        let mut histograms = self.empty_histograms(wanted, rows);
        let GroupHistograms { bins, features } = &mut histograms;
        for (index, &row) in rows.iter().enumerate() {
            self.prefetch_after(rows, index);
            if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
                prefetch(derivatives, coming as usize);
            }
            let row_stats = sums.add(derivatives[row as usize]);
            for cell in self.cells_of(row) {
                let histogram = features[cell.column as usize];
                if histogram.is_present() {
                    let bin = &mut bins[histogram.start() + cell.code as usize];
                    *bin = (f64x4::from_slice(simd, bin) + row_stats).to_array();
                }
            }
        }
        BuiltHistograms { sums: sums.total(), groups: vec![histograms] }
    }
}
