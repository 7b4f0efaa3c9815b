//! The values other than zero of a sparse table, sorted column by column.

use crate::binning::Source;
use crate::data::Features;
use crate::kernel::{Entry, sort_entries, sort_values};
use crate::runtime::Runtime;

/// The index of a table's row that is not in the node.
const NOT_IN_NODE: u32 = u32::MAX;

/// Some rows in compressed sparse column form, with each column in order of value.
pub struct SparseTable {
    /// The rows' ids, in increasing order.
    ids: Vec<u32>,
    /// The features that have any value other than zero, in increasing order.
    features: Vec<u32>,
    /// Where each of their columns starts in `entries` and `values`, and where the last one ends.
    starts: Vec<usize>,
    /// Each value's rank in its column, and its row as an index into `ids`.
    entries: Vec<Entry>,
    values: Vec<f64>,
}

/// One feature's values other than zero in a node: the negative ones, the positive ones, then the missing.
#[derive(Default)]
pub struct SparseColumn {
    /// Each value's rank, and its row's index in the node.
    pub entries: Vec<Entry>,
    pub values: Vec<f64>,
    pub first_positive: usize,
    pub first_missing: usize,
}

impl SparseTable {
    pub fn new(source: &Source, ids: &[u32], runtime: &Runtime) -> Self {
        struct RowValue {
            row: usize,
            value: f64,
        }
        let Features::Sparse(sparse) = source.features else { unreachable!("the table is sparse") };
        // Transpose by sorting entries whose rank is a cell's feature, and whose row is its index in `cells`.
        let mut cells = Vec::new();
        let mut by_feature = Vec::new();
        for (row, &id) in ids.iter().enumerate() {
            let (features, values) = sparse.row(id as usize);
            for (&feature, &value) in features.iter().zip(values) {
                let value = source.quantised(feature as u32, value);
                if value != 0.0 {
                    by_feature.push(Entry::new(feature as u32, cells.len()));
                    cells.push(RowValue { row, value });
                }
            }
        }
        sort_entries(&mut by_feature);

        let mut table = Self {
            ids: ids.to_vec(),
            features: Vec::new(),
            starts: vec![0],
            entries: bytemuck::zeroed_vec(cells.len()),
            values: Vec::with_capacity(cells.len()),
        };
        let mut unsorted_values = Vec::new();
        for column in by_feature.chunk_by(|a, b| a.rank() == b.rank()) {
            if runtime.stopped() {
                break;
            }
            unsorted_values.clear();
            unsorted_values.extend(column.iter().map(|entry| cells[entry.row()].value));
            let sorted = &mut table.entries[table.values.len()..][..column.len()];
            sort_values(&unsorted_values, sorted);
            for entry in sorted {
                let cell = &cells[column[entry.row()].row()];
                *entry = Entry::new(entry.rank(), cell.row);
                table.values.push(cell.value);
            }
            table.features.push(column[0].rank());
            table.starts.push(table.values.len());
        }
        table
    }

    pub(super) fn n_rows(&self) -> usize {
        self.ids.len()
    }

    pub(super) fn features(&self) -> &[u32] {
        &self.features
    }

    pub(super) fn mean_column_length(&self) -> usize {
        self.values.len() / self.features.len().max(1)
    }

    /// For each of the table's rows, its index in `node_ids`, which are some of them in the same order.
    pub(super) fn indices_among(&self, node_ids: &[u32]) -> Vec<u32> {
        let mut next = 0;
        let index_of = |id: &u32| {
            if node_ids.get(next) != Some(id) {
                return NOT_IN_NODE;
            }
            next += 1;
            next as u32 - 1
        };
        self.ids.iter().map(index_of).collect()
    }

    /// Reads the part of the column in `slot` that is in a node, given that node's [`Self::indices_among`].
    #[inline]
    pub(super) fn read_column(&self, slot: u32, index_in_node: &[u32], column: &mut SparseColumn) {
        let stored = self.starts[slot as usize]..self.starts[slot as usize + 1];
        column.entries.resize(stored.len(), Entry::new(0, 0));
        column.values.resize(stored.len(), 0.0);
        // To avoid a branch, every cell is written, and one that is not in the node is then overwritten.
        let mut n_kept = 0;
        for (entry, &value) in self.entries[stored.clone()].iter().zip(&self.values[stored]) {
            let index = index_in_node[entry.row()];
            column.entries[n_kept] = Entry::new(entry.rank(), index as usize);
            column.values[n_kept] = value;
            n_kept += usize::from(index != NOT_IN_NODE);
        }
        column.entries.truncate(n_kept);
        column.values.truncate(n_kept);
        column.first_positive = column.values.partition_point(|&value| value < 0.0);
        column.first_missing = column.values.partition_point(|value| !value.is_nan());
    }
}

impl SparseColumn {
    /// The value of each of the node's `n_rows` rows.
    pub fn to_dense(&self, n_rows: usize) -> Vec<f64> {
        let mut dense = vec![0.0; n_rows];
        for (entry, &value) in self.entries.iter().zip(&self.values) {
            dense[entry.row()] = value;
        }
        dense
    }
}
