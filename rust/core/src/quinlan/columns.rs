//! A node's columns in sorted order, handed down so that a subtree is sorted only once.

use std::borrow::Cow;

use super::cases::{CasePartition, Destination};
use crate::binning::Source;
use crate::kernel::{Entry, sort_values};
use crate::runtime::Runtime;

/// Every child gets a copy of each fractional row. If the children then hold more than this many times their
/// parent's rows, they inherit no columns and sort for themselves, one at a time.
const MAX_GROWTH: usize = 4;

pub fn is_constant(column: &[Entry]) -> bool {
    column[0].rank() == column[column.len() - 1].rank()
}

#[derive(Default)]
pub struct SortedColumns {
    /// The features that may vary in the node, in increasing order.
    pub features: Vec<u32>,
    /// Those features' sorted columns end to end, or nothing.
    entries: Vec<Entry>,
}

impl SortedColumns {
    pub fn all(source: &Source) -> Self {
        Self { features: (0..source.features.n_columns() as u32).collect(), entries: Vec::new() }
    }

    /// Sorts every column of the rows `ids`, unless that is done or would take too much memory.
    pub fn sort(&mut self, source: &Source, ids: &[u32], runtime: &Runtime) {
        let cells = self.features.len() * ids.len();
        if self.entries.is_empty() && cells <= runtime.tuning.carried_cells {
            self.entries = bytemuck::zeroed_vec(cells);
            let columns = self.features.iter().zip(self.entries.chunks_mut(ids.len()));
            runtime.map(cells, columns, |(&feature, entries)| {
                if !runtime.stopped() {
                    sort_values(&source.gather(feature, ids), entries);
                }
            });
        }
    }

    /// The sorted column of the feature at `slot` in the list.
    pub fn get(&self, slot: usize, source: &Source, ids: &[u32]) -> Cow<'_, [Entry]> {
        if !self.entries.is_empty() {
            return Cow::Borrowed(&self.entries[slot * ids.len()..][..ids.len()]);
        }
        let mut entries = bytemuck::zeroed_vec(ids.len());
        sort_values(&source.gather(self.features[slot], ids), &mut entries);
        Cow::Owned(entries)
    }

    /// By branch, its columns, still in order. They are empty for a branch that is not `wanted`.
    pub fn divide(self, partition: &CasePartition, wanted: &[bool]) -> Vec<Self> {
        let CasePartition { branch_cases, destinations, .. } = partition;
        let wanted_branches: Vec<usize> =
            (0..branch_cases.len()).filter(|&branch| wanted[branch]).collect();
        let rows: usize = wanted_branches.iter().map(|&branch| branch_cases[branch].rows()).sum();
        let mut children: Vec<Self> = branch_cases.iter().map(|_| Self::default()).collect();
        if self.entries.is_empty() || rows == 0 || rows > MAX_GROWTH * destinations.len() {
            for &branch in &wanted_branches {
                children[branch].features.clone_from(&self.features);
            }
            return children;
        }

        let columns = self.features.iter().zip(self.entries.chunks(destinations.len()));
        let (features, columns): (Vec<u32>, Vec<&[Entry]>) =
            columns.filter(|(_, column)| !is_constant(column)).unzip();
        for &branch in &wanted_branches {
            children[branch].features.clone_from(&features);
            children[branch].entries.reserve_exact(features.len() * branch_cases[branch].rows());
        }
        for entry in columns.into_iter().flatten() {
            let Destination { branch, index } = destinations[entry.row()];
            let mut send = |branch: usize, first_row: usize| {
                children[branch].entries.push(Entry::new(entry.rank(), first_row + index as usize));
            };
            match wanted.get(branch as usize) {
                Some(true) => send(branch as usize, 0),
                Some(false) => {}
                // A fractional row goes to every branch, after the rows routed there.
                None => {
                    for &branch in &wanted_branches {
                        send(branch, branch_cases[branch].routed.len());
                    }
                }
            }
        }
        children
    }
}
