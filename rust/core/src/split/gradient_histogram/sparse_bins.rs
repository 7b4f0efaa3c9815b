//! Features in which most rows have the same code, the *default*. Each row lists only its other codes, as
//! in LightGBM's `MultiValSparseBin`.

use super::{BinStats, BuiltHistograms, PREFETCH_DISTANCE};
use crate::criterion::{Derivatives, GradientSums, add_bin_stats};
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

    /// Each column's histogram over `rows`, without its default code. A histogram stays empty if it is not
    /// `wanted`, or if the rows have no other code.
    #[inline(always)]
    pub(super) fn build_histograms(
        &self,
        wanted: &[bool],
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> BuiltHistograms {
        let mut sums = GradientSums::default();
        let mut histograms = vec![Vec::<BinStats>::new(); self.n_codes.len()];
        let (row_starts, cells) = (&self.row_starts[..], &self.cells[..]);
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
                prefetch(row_starts, coming as usize);
                prefetch(derivatives, coming as usize);
                // A row's cells can only be prefetched once its start has arrived.
                prefetch(cells, row_starts[rows[index + PREFETCH_DISTANCE / 2] as usize]);
            }
            let sample = derivatives[row as usize];
            sums.add_row(sample);
            for &CodedCell { column, code } in
                &cells[row_starts[row as usize]..row_starts[row as usize + 1]]
            {
                let histogram = &mut histograms[column as usize];
                if histogram.is_empty() && wanted[column as usize] {
                    *histogram = bytemuck::zeroed_vec(self.n_codes[column as usize]);
                }
                if let Some(bin) = histogram.get_mut(code as usize) {
                    *bin = add_bin_stats(*bin, sample.bin_stats());
                }
            }
        }
        BuiltHistograms { sums, histograms }
    }
}
