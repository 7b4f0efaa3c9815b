//! The sums and histograms of a list of a table's rows.
//!
//! Threads share the work in one of two ways, like LightGBM's column-wise and row-wise modes. For a small
//! node, each task takes a group of features over all the rows. For a large one, each takes a block of
//! rows, and the blocks' histograms are added up.

use std::ops::Range;

use fearless_simd::{dispatch, f64x4, prelude::*};

use super::histograms::{GroupHistograms, sum_of_bins};
use super::table::{BinStorage, BinnedTable, FeatureGroup, Section};
use super::{BinStats, BuiltHistograms, EMPTY_BIN};
use crate::criterion::{Derivatives, GradientSums, add_bin_stats};
use crate::runtime::Runtime;

const MIN_BLOCK_ROWS: usize = 1 << 12;
/// Each block has histograms to clear and add up, so it should add this many cells to each of their bins.
const BLOCK_CELLS_PER_BIN: usize = 48;
const MAX_TASKS: usize = 64;
/// A node passes over each bin several times, which costs about as much as adding this many rows to bins.
const CELLS_PER_BIN: usize = 3;
/// And each feature costs this much, however few its bins.
const CELLS_PER_FEATURE: usize = 32;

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
            let by_block = runtime.map_brief(rows.len(), rows.chunks(MIN_BLOCK_ROWS), sum_block);
            builder.sums =
                by_block.into_iter().fold(GradientSums::default(), |total, sums| total + sums);
            return builder;
        }

        let blocks = rows.chunks(rows.len().div_ceil(n_blocks));
        let tasks: Vec<_> = blocks
            .flat_map(|block| self.sections.iter().map(move |section| (section, block)))
            .collect();
        builder.blocks = runtime.map_brief(builder.cells(), tasks, |(section, block)| {
            builder.add_rows(section, section.groups.clone(), block, runtime)
        });
        // Every section sums its block's derivatives, so the first one's sums will do.
        let of_first_section = builder.blocks.iter().step_by(self.sections.len());
        builder.sums =
            of_first_section.fold(GradientSums::default(), |total, block| total + block.sums);
        builder
    }

    /// How many blocks to cut a node's rows into: one, or an even number.
    fn n_row_blocks(&self, n_rows: usize) -> usize {
        let block_rows =
            MIN_BLOCK_ROWS.max(BLOCK_CELLS_PER_BIN * self.n_bins / self.cells_per_row.max(1));
        // The second block is worth a higher price, above all if there is no other way to share the work.
        let min_rows_to_cut = if self.groups.len() == 1 { block_rows / 2 } else { block_rows };
        if n_rows < min_rows_to_cut {
            return 1;
        }
        let max_blocks = MAX_TASKS.div_ceil(self.sections.len().max(1));
        (n_rows / block_rows / 2 * 2).max(2).min(max_blocks)
    }
}

impl HistogramBuilder<'_> {
    /// The size of the work of building and bounding all groups.
    pub(super) fn cells(&self) -> usize {
        let n_rows = if self.blocks.is_empty() { self.rows.len() } else { 0 };
        (CELLS_PER_BIN + self.blocks.len()) * self.table.n_bins
            + CELLS_PER_FEATURE * self.table.slots.len()
            + n_rows * self.table.cells_per_row
    }

    /// The stats of all the rows together.
    #[inline(always)]
    pub(super) fn total_stats(&self) -> BinStats {
        self.sums.bin_stats(self.rows.len())
    }

    /// A group's histograms. That of a sparse feature is absent if it is not wanted, or if all the rows have
    /// its default code.
    pub(super) fn build_group(&self, group: &FeatureGroup, runtime: &Runtime) -> GroupHistograms {
        let BinnedTable { sections, slots, .. } = self.table;
        let section = &sections[group.section];
        let blocks = self.blocks.iter().skip(group.section).step_by(sections.len());
        let mut by_block = blocks.map(|block| &block.groups[group.index - section.groups.start]);
        let mut histograms = by_block.next().cloned().unwrap_or_else(|| {
            self.add_rows(section, group.index..group.index + 1, self.rows, runtime)
                .groups
                .remove(0)
        });
        dispatch!(runtime.level, _ => {
            for of_block in by_block {
                histograms.add(of_block);
            }
            // A default code's stats are what the other codes leave of the total: LightGBM's `FixHistogram`.
            for (index, slot) in slots[group.slots.clone()].iter().enumerate() {
                let bins = histograms.bins_of_mut(index);
                if let Some(default_code) = slot.default_code && !bins.is_empty() {
                    let others = sum_of_bins(bins);
                    bins[default_code] = add_bin_stats(self.total_stats(), others.map(|sum| -sum));
                }
            }
        });
        histograms
    }

    /// Each row's stats, if it costs less to take the rows off a group's histograms one by one than to build theirs.
    pub(super) fn stats_of_few_rows(&self, group: &FeatureGroup) -> Option<Vec<BinStats>> {
        let BinnedTable { sections, slots, n_bins, .. } = self.table;
        let is_dense = matches!(sections[group.section].storage, BinStorage::Dense(_));
        let stats_of = |&row: &u32| self.derivatives[row as usize].bin_stats();
        (is_dense && self.rows.len() * slots.len() <= *n_bins)
            .then(|| self.rows.iter().map(stats_of).collect())
    }

    /// Takes the rows, which have `row_stats`, off a dense feature's bins.
    #[inline(always)]
    pub(super) fn subtract_rows<S: Simd>(
        &self,
        simd: S,
        feature: u32,
        row_stats: &[BinStats],
        bins: &mut [BinStats],
    ) {
        let codes = self.table.columns[feature as usize].bytes();
        for (&row, stats) in self.rows.iter().zip(row_stats) {
            let bin = &mut bins[usize::from(codes[row as usize])];
            *bin = (f64x4::from_slice(simd, bin) - f64x4::from_slice(simd, stats)).to_array();
        }
    }

    /// By feature, its whole histogram. Every feature must have a slot, and be wanted.
    pub fn build_all(&self, runtime: &Runtime) -> Vec<Vec<BinStats>> {
        let BinnedTable { columns, groups, .. } = self.table;
        let by_group = runtime.map(self.cells(), groups, |group| self.build_group(group, runtime));
        let of_feature = |feature: usize| {
            let slot = self.table.slot_of(feature as u32);
            let mut bins = by_group[slot.group].bins_of(slot.index_in_group).to_vec();
            if bins.is_empty() {
                bins.resize(columns[feature].n_codes(), EMPTY_BIN);
                bins[slot.default_code.expect("only sparse features are absent")] =
                    self.total_stats();
            }
            bins
        };
        (0..columns.len()).map(of_feature).collect()
    }

    /// One pass over `rows` for some of a section's groups. Default codes are left out.
    fn add_rows(
        &self,
        section: &Section,
        groups: Range<usize>,
        rows: &[u32],
        runtime: &Runtime,
    ) -> BuiltHistograms {
        // Whatever is returned after a stop is discarded.
        let rows = if runtime.stopped() { &rows[..rows.len().min(1)] } else { rows };
        match &section.storage {
            BinStorage::Dense(bins) => {
                let first = section.groups.start;
                let in_section = groups.start - first..groups.end - first;
                bins.build_histograms(
                    runtime.level,
                    in_section,
                    self.table.packs_hessians,
                    rows,
                    self.derivatives,
                )
            }
            BinStorage::Sparse(bins) => {
                let wanted = &self.wanted[self.table.groups[groups.start].slots.clone()];
                dispatch!(runtime.level, simd => bins.build_histograms(simd, wanted, rows, self.derivatives))
            }
        }
    }
}
