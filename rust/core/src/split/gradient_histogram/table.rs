//! A table's codes, laid out for building the histograms of any list of rows.
//!
//! The features are shared out among *sections*, each stored row by row as [`DenseBins`] or [`SparseBins`].
//! A *slot* is a feature's place in the resulting order. A *group* is a run of slots within a section that
//! one task builds, subtracts and bounds while its histograms are in cache. A feature with pooled codes is
//! in no section, and has [histograms of its own](super::levels).

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::bundles::{Bundle, ByteFeature, bundle_features};
use super::columns::{BinnedColumn, PooledCodes};
use super::dense_bins::{DenseBins, MAX_BUNDLES};
use super::router::Router;
use super::row_set::RowSet;
use super::sparse_bins::{SparseBins, SparseCodes};
use crate::binning::Codes;
use crate::grow::GainCutoff;
use crate::model::Test;
use crate::runtime::Runtime;

/// The cost of adding one sparse cell to a histogram, where that of a dense byte is one.
const SPARSE_CELL_COST: usize = 3;
/// The cost of finding a row's sparse cells, in the same unit.
const SPARSE_ROW_COST: usize = 10;
/// A sparse section has about this many codes, unless that would make too many sections.
const SPARSE_SECTION_CODES: usize = 1 << 13;
const MAX_SPARSE_SECTIONS: usize = 16;
/// What a histogram costs whatever its length, counted in codes.
const CODES_PER_HISTOGRAM: usize = 16;
const MAX_GROUP_BUNDLES: usize = 12;
/// One-hot columns make few bundles, but each column is still subtracted and bounded by itself.
const MAX_GROUP_FEATURES: usize = 128;

pub(super) struct Slot {
    pub feature: u32,
    /// The code whose rows are not added up, as the other codes tell its stats.
    pub default_code: Option<usize>,
    pub group: usize,
    pub index_in_group: usize,
}

pub(super) struct FeatureGroup {
    pub index: usize,
    pub slots: Range<usize>,
    pub section: usize,
}

pub(super) struct Section {
    pub storage: BinStorage,
    pub groups: Range<usize>,
}

pub(super) enum BinStorage {
    Dense(DenseBins),
    Sparse(SparseBins),
}

/// The shortcuts that a table may take.
#[derive(Clone, Copy)]
pub struct Shortcuts {
    /// A sparse feature gets no slot if fewer rows than this have other than its default code.
    pub min_rows: usize,
    /// Whether a code's stats may be had by subtracting those of the others.
    pub omits_defaults: bool,
    /// Whether hessians will have been through [`super::round_hessian`].
    pub packs_hessians: bool,
}

#[derive(Default)]
pub struct BinnedTable {
    /// By feature.
    pub(super) columns: Vec<BinnedColumn>,
    /// A feature that can never be split has no slot.
    pub(super) slots: Vec<Slot>,
    pub(super) slots_in_feature_order: Vec<usize>,
    slot_of_feature: Vec<usize>,
    /// The features with pooled codes, in increasing order.
    pub(super) pooled_features: Vec<u32>,
    pub(super) groups: Vec<FeatureGroup>,
    pub(super) sections: Vec<Section>,
    /// What a node's histograms cost whatever its rows, counted in bins.
    pub(super) n_bins: usize,
    /// The cost of adding an average row to them.
    pub(super) cells_per_row: usize,
    pub(super) packs_hessians: bool,
    pub(super) gain_cutoff: GainCutoff,
}

impl BinnedTable {
    /// Sparse columns need [`Shortcuts::omits_defaults`].
    pub fn new(
        columns: Vec<BinnedColumn>,
        n_rows: usize,
        shortcuts: Shortcuts,
        runtime: &Runtime,
    ) -> Self {
        let (bundles, mut sparse) = choose_storage(&columns, n_rows, shortcuts, runtime);
        sparse.retain(|column| column.stored.len() >= shortcuts.min_rows);
        let sparse_cells: usize = sparse.iter().map(|column| column.stored.len()).sum();
        let cells_per_row = bundles.len() + SPARSE_CELL_COST * sparse_cells.div_ceil(n_rows.max(1));

        let mut table =
            Self { cells_per_row, packs_hessians: shortcuts.packs_hessians, ..Self::default() };
        table.add_dense_sections(&bundles, n_rows, shortcuts, runtime);
        table.add_sparse_sections(&sparse, sparse_cells, n_rows, runtime);
        table.slot_of_feature = vec![usize::MAX; columns.len()];
        for (index, slot) in table.slots.iter().enumerate() {
            table.slot_of_feature[slot.feature as usize] = index;
            table.n_bins += columns[slot.feature as usize].n_codes();
        }
        table.slots_in_feature_order =
            table.slot_of_feature.iter().copied().filter(|&slot| slot != usize::MAX).collect();
        let is_pooled = |&feature: &u32| columns[feature as usize].pooled().is_some();
        table.pooled_features = (0..columns.len() as u32).filter(is_pooled).collect();
        Self { columns, ..table }
    }

    /// The table of a shard, where every feature has byte codes and gets a slot.
    pub fn from_codes(codes: &Arc<Codes>, packs_hessians: bool, runtime: &Runtime) -> Self {
        let features = 0..codes.n_columns() as u32;
        let columns = features.map(|feature| BinnedColumn::Bytes { codes: codes.clone(), feature });
        let shortcuts = Shortcuts { min_rows: 0, omits_defaults: true, packs_hessians };
        Self::new(columns.collect(), codes.n_rows(), shortcuts, runtime)
    }

    /// The most bytes that a row of so many dense features takes, besides its codes by column.
    pub fn bytes_per_row(n_features: usize) -> usize {
        n_features.next_power_of_two().min(n_features.next_multiple_of(MAX_BUNDLES))
    }

    /// The rows that a test on a feature's codes sends left, and the others.
    pub fn split_rows(
        &self,
        rows: RowSet,
        test: &Test<Vec<u32>>,
        runtime: &Runtime,
    ) -> [RowSet; 2] {
        let router = Router::new(&self.columns[test.feature as usize], test, true);
        rows.split(&router, runtime).left_and_right(true)
    }

    /// The feature must be one of [`Self::pooled_features`].
    pub(super) fn pooled(&self, feature: u32) -> &PooledCodes {
        self.columns[feature as usize].pooled().expect("the feature has pooled codes")
    }

    /// The feature must have a slot.
    #[inline]
    pub(super) fn slot_of(&self, feature: u32) -> &Slot {
        &self.slots[self.slot_of_feature[feature as usize]]
    }

    /// Adds a group to the coming section, given each of its features with its default code.
    fn add_group(&mut self, features: impl Iterator<Item = (u32, Option<usize>)>) {
        let (index, first_slot) = (self.groups.len(), self.slots.len());
        for (index_in_group, (feature, default_code)) in features.enumerate() {
            self.slots.push(Slot { feature, default_code, group: index, index_in_group });
        }
        let slots = first_slot..self.slots.len();
        self.groups.push(FeatureGroup { index, slots, section: self.sections.len() });
    }

    /// Shares the bundles evenly among as few sections as will hold them.
    fn add_dense_sections(
        &mut self,
        bundles: &[Bundle],
        n_rows: usize,
        shortcuts: Shortcuts,
        runtime: &Runtime,
    ) {
        let n_sections = bundles.len().div_ceil(MAX_BUNDLES).max(1);
        for in_section in bundles.chunks(bundles.len().div_ceil(n_sections).max(1)) {
            let n_features: usize = in_section.iter().map(|bundle| bundle.members.len()).sum();
            let for_bundles = in_section.len().div_ceil(MAX_GROUP_BUNDLES);
            // An even number of groups keeps two threads equally busy.
            let n_groups =
                for_bundles.max(n_features.div_ceil(MAX_GROUP_FEATURES)).next_power_of_two();
            let by_group = Vec::from_iter(in_section.chunks(in_section.len().div_ceil(n_groups)));
            let first_group = self.groups.len();
            for in_group in &by_group {
                self.add_group(in_group.iter().flat_map(|bundle| {
                    let has_defaults = shortcuts.omits_defaults && bundle.members.len() > 1;
                    bundle.members.iter().map(move |member| {
                        let ByteFeature { feature, commonest_code, .. } = member.feature;
                        (feature, has_defaults.then_some(commonest_code.into()))
                    })
                }));
            }
            let bins = DenseBins::new(&by_group, n_rows, shortcuts.omits_defaults, runtime);
            self.n_bins += bins.n_marginal_terms();
            let groups = first_group..self.groups.len();
            self.sections.push(Section { storage: BinStorage::Dense(bins), groups });
        }
    }

    /// Shares columns with `cells` stored codes in all among sections of about equal size, each one group.
    fn add_sparse_sections(
        &mut self,
        columns: &[SparseCodes],
        cells: usize,
        n_rows: usize,
        runtime: &Runtime,
    ) {
        let size = |column: &SparseCodes| column.n_codes + CODES_PER_HISTOGRAM;
        let total_size: usize = columns.iter().map(size).sum();
        let n_sections = total_size.div_ceil(SPARSE_SECTION_CODES).clamp(1, MAX_SPARSE_SECTIONS);
        let section_size = total_size.div_ceil(n_sections);
        let mut filled = 0;
        let fills_section = |column: &SparseCodes| {
            filled += size(column);
            let is_full = filled >= section_size;
            if is_full {
                filled = 0;
            }
            is_full
        };
        let by_section: Vec<&[SparseCodes]> = columns.split_inclusive(fills_section).collect();

        let all_bins = runtime.map(cells, &by_section, |columns| SparseBins::new(columns, n_rows));
        for (columns, bins) in by_section.iter().zip(all_bins) {
            let groups = self.groups.len()..self.groups.len() + 1;
            self.add_group(
                columns.iter().map(|column| (column.feature, Some(column.default_code))),
            );
            self.sections.push(Section { storage: BinStorage::Sparse(bins), groups });
        }
    }
}

/// Makes each unpooled feature either a member of a dense bundle or a sparse column, whichever is the cheaper.
fn choose_storage<'a>(
    columns: &'a [BinnedColumn],
    n_rows: usize,
    shortcuts: Shortcuts,
    runtime: &Runtime,
) -> (Vec<Bundle<'a>>, Vec<SparseCodes>) {
    let unpooled = (0..).zip(columns).filter(|(_, column)| column.pooled().is_none());
    let (with_bytes, without_bytes): (Vec<_>, Vec<_>) =
        unpooled.partition(|(_, column)| matches!(column, BinnedColumn::Bytes { .. }));
    let features = runtime.map(n_rows * with_bytes.len() / 8, with_bytes, |(feature, column)| {
        dispatch!(runtime.level, _ => ByteFeature::new(feature, column.bytes(), column.n_codes()))
    });
    let mut bundles = bundle_features(features, n_rows);

    // What storing a bundle's features as sparse would save on each row.
    let saving = |bundle: &Bundle| {
        let cells: f64 = bundle.members.iter().map(|member| member.feature.other_share).sum();
        (1.0 - cells * SPARSE_CELL_COST as f64).max(0.0)
    };
    let sparse_pays = shortcuts.omits_defaults
        && bundles.iter().map(saving).sum::<f64>() > SPARSE_ROW_COST as f64;
    let unbundled = bundles
        .extract_if(.., |bundle| sparse_pays && saving(bundle) > 0.0)
        .flat_map(|bundle| bundle.members)
        .map(|member| (member.feature.feature, member.feature.commonest_code));
    let sparse: Vec<_> =
        without_bytes.into_iter().map(|(feature, _)| (feature, 0)).chain(unbundled).collect();
    let sparse = runtime.map(n_rows * sparse.len(), sparse, |(feature, commonest_byte)| {
        columns[feature as usize].to_sparse(feature, commonest_byte)
    });
    (bundles, sparse)
}
