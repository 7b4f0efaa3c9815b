//! Finding the leaves that rows reach when one of their values is replaced by another row's.
//!
//! A replaced value changes nothing unless it turns the row aside at a node on its own path. So each
//! row goes down its path once, and tries the other rows' values only at the nodes that it passes.
//! A value that turns it aside starts a *detour*, which goes on from that node's other child.

use std::hint::select_unpredictable;

use crate::predict::Predictor;

/// Rows that have arrived are set aside after this many steps.
const STEPS_PER_ROUND: usize = 2;

/// Some rows, and for each the rows that lend it their values.
#[derive(Default)]
pub struct SwappedRows {
    /// Row by row.
    pub values: Vec<f64>,
    pub n_columns: usize,
    pub n_repeats: usize,
    /// By row and repeat, where the lending row starts in `values`.
    pub donors: Vec<u32>,
}

impl SwappedRows {
    pub fn n_rows(&self) -> usize {
        self.values.len() / self.n_columns
    }

    /// A *swap* is a row, the feature that is replaced, and the repeat; they are numbered in that order.
    pub fn n_swaps(&self) -> usize {
        self.values.len() * self.n_repeats
    }
}

/// A swap that takes its row to another leaf.
#[derive(Clone, Copy, Default)]
pub struct Detour {
    pub swap: u32,
    pub row: u32,
    pub leaf: u32,
}

/// A row on its own path.
#[derive(Clone, Copy)]
struct RowCursor {
    node: u32,
    row: u32,
}

/// A row on a detour.
#[derive(Clone, Copy, Default)]
struct DetourCursor {
    node: u32,
    /// Where the row and its donor start in [`SwappedRows::values`].
    row_start: u32,
    donor_start: u32,
    feature: u32,
    /// Its index among the detours.
    detour: u32,
}

/// The working memory of rerouting, and the result for the latest tree.
#[derive(Default)]
pub struct Rerouter {
    leaves: Vec<u32>,
    /// The first `n_detours` of both are in use.
    detours: Vec<Detour>,
    cursors: Vec<DetourCursor>,
    n_detours: usize,
    /// By swap, the latest walk in which it started a detour. That spares clearing them for each tree.
    turned_in: Vec<u64>,
    walk: u64,
}

impl Rerouter {
    /// By row, its own leaf.
    pub fn leaves(&self) -> &[u32] {
        &self.leaves
    }

    pub fn detours(&self) -> &[Detour] {
        &self.detours[..self.n_detours]
    }

    /// Finds the leaves and the detours of the rows in a binary tree.
    pub fn route(&mut self, predictor: &Predictor, rows: &SwappedRows) {
        self.walk += 1;
        self.turned_in.resize(rows.n_swaps(), 0);
        self.leaves.resize(rows.n_rows(), 0);
        self.follow_paths(predictor, rows);
        self.follow_detours(predictor, rows);
    }

    /// Rows go down in step and without branches, as in [`super::across_rows`].
    fn follow_paths(&mut self, predictor: &Predictor, rows: &SwappedRows) {
        let (tree, compact) = (&predictor.tree, predictor.compact::<f64>());
        let (values, n_repeats, walk) = (&rows.values[..], rows.n_repeats, self.walk);
        let mut active: Vec<_> =
            (0..rows.n_rows() as u32).map(|row| RowCursor { node: 0, row }).collect();
        let mut n_detours = 0;
        loop {
            let mut n_kept = 0;
            for index in 0..active.len() {
                let cursor = active[index];
                self.leaves[cursor.row as usize] = cursor.node;
                active[n_kept] = cursor;
                n_kept += usize::from(!compact.is_leaf(cursor.node));
            }
            active.truncate(n_kept);
            if active.is_empty() {
                break;
            }
            let room = self.detours.len().max(n_detours + active.len() * n_repeats);
            self.detours.resize(room, Detour::default());
            self.cursors.resize(room, DetourCursor::default());
            let (detours, cursors) = (&mut self.detours[..room], &mut self.cursors[..room]);
            for RowCursor { node, row } in &mut active {
                let (feature, row_start) = (compact.feature(*node), *row * rows.n_columns as u32);
                let cell = (row_start + feature) as usize;
                let child = compact.child(tree, *node, values[cell]);
                compact.prefetch(child);
                let donors = &rows.donors[*row as usize * n_repeats..][..n_repeats];
                let turned_in = &mut self.turned_in[cell * n_repeats..][..n_repeats];
                let swaps = ((cell * n_repeats) as u32..).zip(donors).zip(turned_in);
                for ((swap, &donor_start), turned_in) in swaps {
                    let other =
                        compact.child(tree, *node, values[(donor_start + feature) as usize]);
                    let turns = (other != child) & (*turned_in != walk);
                    *turned_in = select_unpredictable(turns, walk, *turned_in);
                    let detour = n_detours as u32;
                    detours[n_detours] = Detour { swap, row: *row, leaf: other };
                    cursors[n_detours] =
                        DetourCursor { node: other, row_start, donor_start, feature, detour };
                    n_detours += usize::from(turns);
                }
                *node = child;
            }
        }
        self.n_detours = n_detours;
    }

    fn follow_detours(&mut self, predictor: &Predictor, rows: &SwappedRows) {
        let (tree, compact) = (&predictor.tree, predictor.compact::<f64>());
        let mut active = &mut self.cursors[..self.n_detours];
        while !active.is_empty() {
            let mut n_kept = 0;
            for index in 0..active.len() {
                let mut cursor = active[index];
                for _ in 0..STEPS_PER_ROUND {
                    let feature = compact.feature(cursor.node);
                    let is_replaced = feature == cursor.feature;
                    let start =
                        select_unpredictable(is_replaced, cursor.donor_start, cursor.row_start);
                    let value = rows.values[(start + feature) as usize];
                    cursor.node = compact.child(tree, cursor.node, value);
                }
                self.detours[cursor.detour as usize].leaf = cursor.node;
                active[n_kept] = cursor;
                n_kept += usize::from(!compact.is_leaf(cursor.node));
            }
            active = &mut active[..n_kept];
        }
    }
}
