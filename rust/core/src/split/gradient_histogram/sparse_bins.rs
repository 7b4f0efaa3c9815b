//! Features that mostly have one code. Each row lists only its other codes, and the usual one's tally is
//! what they leave of the node.

use super::{Histogram, ROWS_AHEAD};
use crate::criterion::{Derivatives, Sums, plus};
use crate::kernel::prefetch;

/// A feature's codes other than its usual one.
pub struct Unusual {
    pub feature: u32,
    pub n_codes: usize,
    pub usual: usize,
    /// Rows in increasing order, each with its code.
    pub cells: Vec<[u32; 2]>,
}

pub struct Strip {
    /// By feature of the strip, the length of its histogram.
    lengths: Vec<usize>,
    starts: Vec<usize>,
    /// Row by row, features of the strip and their codes.
    cells: Vec<[u32; 2]>,
}

impl Strip {
    pub fn new(columns: &[Unusual], n_rows: usize) -> Self {
        let mut starts = vec![0; n_rows + 2];
        columns
            .iter()
            .flat_map(|column| &column.cells)
            .for_each(|&[row, _]| starts[row as usize + 2] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let mut cells = vec![[0; 2]; starts[n_rows + 1]];
        for (index, column) in (0..).zip(columns) {
            for &[row, code] in &column.cells {
                let next = &mut starts[row as usize + 1];
                cells[*next] = [index, code];
                *next += 1;
            }
        }
        Self { lengths: columns.iter().map(|column| column.n_codes).collect(), starts, cells }
    }

    /// The rows' sums, and each feature's histogram without its usual code. One that is not wanted, or
    /// has no other code, is empty.
    #[inline(always)]
    pub fn tally(
        &self,
        is_wanted: &[bool],
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> (Sums, Vec<Histogram>) {
        let (mut sums, mut histograms) =
            (Sums::default(), vec![Histogram::new(); self.lengths.len()]);
        let (starts, cells) = (&self.starts[..], &self.cells[..]);
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&coming) = rows.get(index + ROWS_AHEAD) {
                prefetch(starts, coming as usize);
                prefetch(derivatives, coming as usize);
                prefetch(cells, starts[rows[index + ROWS_AHEAD / 2] as usize]);
            }
            let sample = derivatives[row as usize];
            sums.take_in(sample);
            for &[feature, code] in &cells[starts[row as usize]..starts[row as usize + 1]] {
                let histogram = &mut histograms[feature as usize];
                if histogram.is_empty() && is_wanted[feature as usize] {
                    *histogram = bytemuck::zeroed_vec(self.lengths[feature as usize]);
                }
                if let Some(sum) = histogram.get_mut(code as usize) {
                    *sum = plus(*sum, sample.tally());
                }
            }
        }
        (sums, histograms)
    }
}
