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
        let mut histograms = GroupHistograms::absent(self.n_codes.len());
        let (row_starts, cells) = (&self.row_starts[..], &self.cells[..]);
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
                prefetch(row_starts, coming as usize);
                prefetch(derivatives, coming as usize);
                // A row's cells can only be prefetched once its start has arrived.
                prefetch(cells, row_starts[rows[index + PREFETCH_DISTANCE / 2] as usize]);
            }
            let row_stats = sums.add(derivatives[row as usize]);
            for cell in &cells[row_starts[row as usize]..row_starts[row as usize + 1]] {
                let column = cell.column as usize;
                if !histograms.features[column].is_present() {
                    if !wanted[column] {
                        continue;
                    }
                    histograms.insert(column, self.n_codes[column]);
                }
                let bin =
                    &mut histograms.bins[histograms.features[column].start() + cell.code as usize];
                *bin = (f64x4::from_slice(simd, bin) + row_stats).to_array();
            }
        }
        BuiltHistograms { sums: sums.total(), groups: vec![histograms] }
    }
}
