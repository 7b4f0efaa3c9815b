//! The sums and histograms of a list of a table's rows.
//!
//! Threads share the work in one of two ways, like LightGBM's column-wise and row-wise modes. For a small
//! node, each task takes a group of features over all the rows. For a large one, each takes a block of
//! rows, and the blocks' histograms are added up.

use fearless_simd::dispatch;

use super::table::{BinStorage, BinnedTable, FeatureGroup};
use super::{BinStats, BuiltHistograms, EMPTY_BIN};
use crate::criterion::{Derivatives, GradientSums, add_bin_stats};
use crate::runtime::Runtime;

/// Rows are only cut into blocks if each then has this many, or more if the histograms are large.
const MIN_BLOCK_ROWS: usize = 1 << 13;
const MAX_TASKS: usize = 32;
/// A node passes over each bin several times, which costs about as much as adding this many rows to bins.
const CELLS_PER_BIN: usize = 6;

/// Some rows whose sums are known. Their histograms are then asked for a group of features at a time.
pub struct HistogramBuilder<'a> {
    table: &'a BinnedTable,
    rows: &'a [u32],
    derivatives: &'a [Derivatives],
    wanted: &'a [bool],
    pub sums: GradientSums,
    /// If the rows were cut into blocks, the histograms that are built already: by block, then by section.
    blocks: Vec<BuiltHistograms>,
}

impl BinnedTable {
    /// Sums some rows' derivatives. `wanted` says by slot which histograms will be asked for, and is empty
    /// if none will.
    pub fn histogram_builder<'a>(
        &'a self,
        rows: &'a [u32],
        derivatives: &'a [Derivatives],
        wanted: &'a [bool],
        runtime: &Runtime,
    ) -> HistogramBuilder<'a> {
        let mut builder = HistogramBuilder {
            table: self,
            rows,
            derivatives,
            wanted,
            sums: GradientSums::default(),
            blocks: Vec::new(),
        };
        let n_blocks = self.n_row_blocks(rows.len());
        if n_blocks < 2 || wanted.is_empty() {
            let sum_block = |block: &[u32]| GradientSums::of_rows(derivatives, block);
            let by_block = runtime.map(rows.len(), rows.chunks(MIN_BLOCK_ROWS), sum_block);
            builder.sums =
                by_block.into_iter().fold(GradientSums::default(), |total, sums| total + sums);
            return builder;
        }

        let blocks = rows.chunks(rows.len().div_ceil(n_blocks.next_multiple_of(2)));
        let tasks =
            blocks.flat_map(|block| self.sections.iter().map(move |section| (section, block)));
        builder.blocks = runtime.map(usize::MAX, tasks, |(section, block)| {
            builder.add_rows(&section.all_features, block, runtime)
        });
        // Every section sums its block's derivatives, so the first one's sums will do.
        let of_first_section = builder.blocks.iter().step_by(self.sections.len());
        builder.sums =
            of_first_section.fold(GradientSums::default(), |total, block| total + block.sums);
        builder
    }

    /// How many blocks to cut a node's rows into.
    fn n_row_blocks(&self, n_rows: usize) -> usize {
        // Each block has histograms to clear and add up, which must cost little beside its rows. Going
        // beyond two blocks gains less, so it takes blocks eight times as large.
        let min_rows =
            MIN_BLOCK_ROWS.max(4 * CELLS_PER_BIN * self.n_codes / self.cells_per_row.max(1));
        let n_blocks = (n_rows / min_rows).min(2).max(n_rows / (8 * min_rows));
        n_blocks.min(MAX_TASKS.div_ceil(self.sections.len().max(1)))
    }
}

impl HistogramBuilder<'_> {
    /// The size of the work of building and bounding all groups.
    pub(super) fn cells(&self) -> usize {
        CELLS_PER_BIN * self.table.n_codes + self.rows.len() * self.table.cells_per_row
    }

    /// The stats of all the rows together.
    #[inline(always)]
    pub(super) fn total_stats(&self) -> BinStats {
        self.sums.bin_stats(self.rows.len())
    }

    /// The histogram of each slot in a group. That of a sparse feature is empty if it is not wanted, or if
    /// all the rows have its default code.
    pub(super) fn build_group(
        &self,
        group: &FeatureGroup,
        runtime: &Runtime,
    ) -> Vec<Vec<BinStats>> {
        let table = self.table;
        let mut histograms = if self.blocks.is_empty() {
            self.add_rows(group, self.rows, runtime).histograms
        } else {
            vec![Vec::new(); group.slots.len()]
        };
        let offset_in_section =
            group.slots.start - table.sections[group.section].all_features.slots.start;
        dispatch!(runtime.level, _ => {
            for block in self.blocks.iter().skip(group.section).step_by(table.sections.len()) {
                for (sums, terms) in histograms.iter_mut().zip(&block.histograms[offset_in_section..]) {
                    sums.resize(sums.len().max(terms.len()), EMPTY_BIN);
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = add_bin_stats(*sum, *term));
                }
            }
            // A default code's stats are what the other codes leave of the total: LightGBM's `FixHistogram`.
            for (histogram, slot) in histograms.iter_mut().zip(&table.slots[group.slots.clone()]) {
                if let Some(default_code) = slot.default_code && !histogram.is_empty() {
                    let others = histogram.iter().copied().fold(EMPTY_BIN, add_bin_stats);
                    histogram[default_code] = add_bin_stats(self.total_stats(), others.map(|sum| -sum));
                }
            }
        });
        histograms
    }

    /// By feature, its whole histogram. Every feature must have a slot, and be wanted.
    pub fn build_all(&self, runtime: &Runtime) -> Vec<Vec<BinStats>> {
        let BinnedTable { columns, slots, groups, .. } = self.table;
        let mut by_feature = vec![Vec::new(); columns.len()];
        let by_group = runtime.map(self.cells(), groups, |group| self.build_group(group, runtime));
        for (slot, mut histogram) in slots.iter().zip(by_group.into_iter().flatten()) {
            if histogram.is_empty() {
                let default_code =
                    slot.default_code.expect("only sparse histograms are left empty");
                histogram.resize(columns[slot.feature as usize].n_codes(), EMPTY_BIN);
                histogram[default_code] = self.total_stats();
            }
            by_feature[slot.feature as usize] = histogram;
        }
        by_feature
    }

    /// One pass over `rows` for the features of a group. Default codes are left out.
    fn add_rows(&self, group: &FeatureGroup, rows: &[u32], runtime: &Runtime) -> BuiltHistograms {
        let wanted = &self.wanted[group.slots.clone()];
        // Whatever is returned after a stop is discarded.
        let rows = if runtime.stopped() { &rows[..1] } else { rows };
        dispatch!(runtime.level, simd => match &self.table.sections[group.section].storage {
            BinStorage::Dense(bins) => {
                bins.build_histograms(simd, group.bundles.clone(), rows, self.derivatives)
            }
            BinStorage::Sparse(bins) => bins.build_histograms(wanted, rows, self.derivatives),
        })
    }
}
