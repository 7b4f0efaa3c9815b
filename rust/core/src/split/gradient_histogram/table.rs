//! A table's codes, laid out for building the histograms of any list of rows.
//!
//! The features are shared out among *sections*, each stored row by row as [`DenseBins`] or [`SparseBins`].
//! A *slot* is a feature's place in the resulting order. A *group* is a run of slots within a section that
//! one task builds, subtracts and bounds while its histograms are in cache.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::columns::BinnedColumn;
use super::dense_bins::{BUNDLES_PER_WORD, Bundle, BundledFeature, DenseBins, MAX_BUNDLES};
use super::sparse_bins::{SparseBins, SparseCodes};
use crate::binning::Codes;
use crate::runtime::Runtime;

/// The cost of adding one sparse cell to a histogram, where that of a dense byte is one.
const SPARSE_CELL_COST: usize = 4;
/// The cost of finding a row's sparse cells, in the same unit.
const SPARSE_ROW_COST: usize = 8;
/// A sparse section has about this many codes, unless that would make too many sections.
const SPARSE_SECTION_CODES: usize = 1 << 13;
const MAX_SPARSE_SECTIONS: usize = 16;
/// What a histogram costs whatever its length, counted in codes.
const CODES_PER_HISTOGRAM: usize = 16;
/// A feature's commonest code is estimated from about this many rows.
const SAMPLED_ROWS: usize = 1024;

pub(super) struct Slot {
    pub feature: u32,
    /// For a sparse feature, the code that is not stored.
    pub default_code: Option<usize>,
}

#[derive(Clone)]
pub(super) struct FeatureGroup {
    pub slots: Range<usize>,
    pub section: usize,
    /// The bundles that hold those slots, if the section is dense.
    pub bundles: Range<usize>,
}

pub(super) struct Section {
    pub storage: BinStorage,
    pub all_features: FeatureGroup,
}

pub(super) enum BinStorage {
    Dense(DenseBins),
    Sparse(SparseBins),
}

#[derive(Default)]
pub struct BinnedTable {
    /// By feature.
    pub(super) columns: Vec<BinnedColumn>,
    /// A feature that can never be split has no slot.
    pub(super) slots: Vec<Slot>,
    pub(super) slots_in_feature_order: Vec<usize>,
    pub(super) groups: Vec<FeatureGroup>,
    pub(super) sections: Vec<Section>,
    /// The total length of a node's histograms.
    pub(super) n_codes: usize,
    /// The cost of adding an average row to them.
    pub(super) cells_per_row: usize,
}

impl BinnedTable {
    /// A sparse feature is left out if fewer than `min_rows` rows have other than its default code.
    pub fn new(
        columns: Vec<BinnedColumn>,
        n_rows: usize,
        min_rows: usize,
        runtime: &Runtime,
    ) -> Self {
        let (bundles, mut sparse) = choose_storage(&columns, n_rows, runtime);
        sparse.retain(|column| column.stored.len() >= min_rows);
        let sparse_cells: usize = sparse.iter().map(|column| column.stored.len()).sum();
        let cells_per_row = bundles.len() + SPARSE_CELL_COST * sparse_cells.div_ceil(n_rows.max(1));

        let mut table = Self { columns, cells_per_row, ..Self::default() };
        table.add_dense_sections(&bundles, n_rows, runtime);
        table.add_sparse_sections(&sparse, sparse_cells, n_rows, runtime);
        table.n_codes =
            table.slots.iter().map(|slot| table.columns[slot.feature as usize].n_codes()).sum();
        table.slots_in_feature_order = (0..table.slots.len()).collect();
        table.slots_in_feature_order.sort_unstable_by_key(|&slot| table.slots[slot].feature);
        table
    }

    /// The table of a shard, where every feature has byte codes and gets a slot.
    pub fn from_codes(codes: &Arc<Codes>, runtime: &Runtime) -> Self {
        let features = 0..codes.n_columns() as u32;
        let columns = features.map(|feature| BinnedColumn::Bytes { codes: codes.clone(), feature });
        Self::new(columns.collect(), codes.n_rows(), 0, runtime)
    }

    /// The most bytes that a row of so many dense features takes, besides its codes by column.
    pub fn bytes_per_row(n_features: usize) -> usize {
        n_features.next_power_of_two().min(n_features.next_multiple_of(MAX_BUNDLES))
    }

    /// Shares the bundles evenly among as few sections as will hold them.
    fn add_dense_sections(&mut self, bundles: &[Bundle], n_rows: usize, runtime: &Runtime) {
        let n_sections = bundles.len().div_ceil(MAX_BUNDLES).max(1);
        let per_section =
            bundles.len().div_ceil(n_sections).max(1).next_multiple_of(BUNDLES_PER_WORD);
        for in_section in bundles.chunks(per_section) {
            let section = self.sections.len();
            let section_start = self.slots.len();
            // A lone section makes two groups, so that two threads can share even a small node.
            let per_group = if in_section.len() == bundles.len() {
                in_section.len().div_ceil(2).next_multiple_of(BUNDLES_PER_WORD)
            } else {
                in_section.len()
            };
            for (first_bundle, in_group) in
                (0..).step_by(per_group).zip(in_section.chunks(per_group))
            {
                let group_start = self.slots.len();
                let members = in_group.iter().flatten();
                self.slots.extend(
                    members.map(|member| Slot { feature: member.feature, default_code: None }),
                );
                self.groups.push(FeatureGroup {
                    slots: group_start..self.slots.len(),
                    section,
                    bundles: first_bundle..first_bundle + in_group.len(),
                });
            }
            let codes_of = |feature: u32| self.columns[feature as usize].bytes();
            let storage =
                BinStorage::Dense(DenseBins::new(in_section.to_vec(), n_rows, codes_of, runtime));
            let all_features = FeatureGroup {
                slots: section_start..self.slots.len(),
                section,
                bundles: 0..in_section.len(),
            };
            self.sections.push(Section { storage, all_features });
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
            let first_slot = self.slots.len();
            let slot_of = |column: &SparseCodes| Slot {
                feature: column.feature,
                default_code: Some(column.default_code),
            };
            self.slots.extend(columns.iter().map(slot_of));
            let group = FeatureGroup {
                slots: first_slot..self.slots.len(),
                section: self.sections.len(),
                bundles: 0..0,
            };
            self.groups.push(group.clone());
            self.sections.push(Section { storage: BinStorage::Sparse(bins), all_features: group });
        }
    }
}

/// What decides how a feature is stored.
struct ColumnProfile {
    member: BundledFeature,
    /// Whether it has a byte for each row. If not, it can only be stored as sparse.
    has_bytes: bool,
    commonest_code: u8,
    /// What storing it as sparse would save on each row, in bits of dense storage. May be negative.
    sparse_saving: f64,
}

impl ColumnProfile {
    fn new(feature: u32, column: &BinnedColumn, runtime: &Runtime) -> Self {
        let codes = column.bytes();
        let greatest_code = dispatch!(runtime.level, _ => {
            codes.iter().fold(0, |greatest, &code| greatest.max(code))
        });
        let radix = usize::from(greatest_code) + 1;

        let sample = codes.iter().step_by(codes.len() / SAMPLED_ROWS + 1);
        let sample_size = sample.len().max(1);
        let mut counts = [0; 256];
        sample.for_each(|&code| counts[usize::from(code)] += 1);
        let commonest_code = (0..radix).max_by_key(|&code| counts[code]).unwrap_or(0);
        let stored_share = 1.0 - f64::from(counts[commonest_code]) / sample_size as f64;
        let dense_bits = f64::from(radix.next_power_of_two().ilog2());
        Self {
            member: BundledFeature { feature, radix, n_codes: column.n_codes() },
            has_bytes: matches!(column, BinnedColumn::Bytes { .. }),
            commonest_code: commonest_code as u8,
            sparse_saving: dense_bits - stored_share * (8 * SPARSE_CELL_COST) as f64,
        }
    }
}

/// Makes each feature either a member of a dense bundle or a sparse column, whichever is the cheaper.
fn choose_storage(
    columns: &[BinnedColumn],
    n_rows: usize,
    runtime: &Runtime,
) -> (Vec<Bundle>, Vec<SparseCodes>) {
    let profiles =
        runtime.map(n_rows * columns.len() / 8, (0..).zip(columns), |(feature, column)| {
            ColumnProfile::new(feature, column, runtime)
        });
    let with_choice = profiles.iter().filter(|profile| profile.has_bytes);
    let total_saving: f64 = with_choice.map(|profile| profile.sparse_saving.max(0.0)).sum();
    let sparse_pays = total_saving > (8 * SPARSE_ROW_COST) as f64;
    let (sparse, dense): (Vec<_>, Vec<_>) = profiles
        .into_iter()
        .partition(|profile| !profile.has_bytes || (sparse_pays && profile.sparse_saving > 0.0));

    let bundles = bundle_features(dense.into_iter().map(|profile| profile.member).collect());
    let sparse = runtime.map(n_rows * sparse.len(), sparse, |profile| {
        let feature = profile.member.feature;
        columns[feature as usize].to_sparse(feature, profile.commonest_code)
    });
    (bundles, sparse)
}

/// Fills one byte after another, taking the features with the fewest codes first.
fn bundle_features(mut features: Vec<BundledFeature>) -> Vec<Bundle> {
    features.sort_by_key(|member| member.radix);
    let mut bundles = Vec::<Bundle>::new();
    let mut joint_codes = 0;
    for member in features {
        match bundles.last_mut() {
            Some(bundle) if joint_codes * member.radix <= 256 => {
                bundle.push(member);
                joint_codes *= member.radix;
            }
            _ => {
                bundles.push(vec![member]);
                joint_codes = member.radix;
            }
        }
    }
    bundles
}
