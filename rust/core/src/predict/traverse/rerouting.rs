//! Finding the leaves that rows reach when one of their values is replaced by another row's.
//!
//! A row borrows values from the other rows of its group, its *donors*. A borrowed value changes
//! nothing unless it turns the row aside at a node on its own path. So each row goes down its path once,
//! and tries its donors' values only at the nodes that it passes. All that turn it aside there share a
//! *detour*, which forks only where the same feature is tested again.
//!
//! As in [`super::across_rows`], rows go down in step and without branches. Stepping and setting aside
//! are separate passes, so that no step has to wait for where the one before it is stored.

use std::hint::select_unpredictable;

use super::across_rows::CompactTree;
use crate::model::Tree;
use crate::predict::Predictor;

/// The most rows in a group. Each has a *lane*: a place in arrays, and a bit in sets.
pub const GROUP_ROWS: usize = 6;
/// Detours that have arrived or must fork are set aside after this many steps.
const STEPS_PER_ROUND: usize = 3;

/// Some groups of rows. A row's number is `GROUP_ROWS` times its group's, plus its lane.
#[derive(Default)]
pub struct RowGroups {
    /// By group and feature.
    pub values: Vec<[f64; GROUP_ROWS]>,
    pub n_columns: usize,
    /// By group, its number of rows.
    pub sizes: Vec<usize>,
}

impl RowGroups {
    /// The numbers of the rows.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        let lanes = |(group, size)| group * GROUP_ROWS..group * GROUP_ROWS + size;
        self.sizes.iter().copied().enumerate().flat_map(lanes)
    }

    /// The number of places for rows, some of which may be empty.
    pub fn n_places(&self) -> usize {
        self.sizes.len() * GROUP_ROWS
    }

    /// One feature's values in a row's group.
    #[inline]
    pub fn lanes(&self, row: usize, feature: usize) -> &[f64; GROUP_ROWS] {
        &self.values[row / GROUP_ROWS * self.n_columns + feature]
    }
}

/// A row on its way down, with one feature's value taken from each of some donors.
#[derive(Clone, Copy, Default)]
pub struct Detour {
    pub node: u32,
    pub feature: u32,
    /// Where the row's first value is in the flattened [`RowGroups::values`].
    start: u32,
    pub row: u16,
    /// A bit for each donor's lane.
    pub donors: u16,
}

/// A list that is filled without branches: an item is always written, and only counted if it is wanted.
#[derive(Default)]
struct DetourList {
    items: Vec<Detour>,
    len: usize,
}

impl DetourList {
    /// Appends the wanted ones of at most `count` detours.
    #[inline(always)]
    fn extend_where(&mut self, count: usize, candidates: impl Iterator<Item = (Detour, bool)>) {
        if self.items.len() < self.len + count {
            self.items.resize(self.len + count, Detour::default());
        }
        let (items, mut len) = (&mut self.items[..], self.len);
        for (detour, is_wanted) in candidates {
            items[len] = detour;
            len += usize::from(is_wanted);
        }
        self.len = len;
    }

    /// Keeps the wanted detours.
    #[inline(always)]
    fn retain(&mut self, is_wanted: impl Fn(&Detour) -> bool) {
        let (items, mut len) = (&mut self.items[..self.len], 0);
        for index in 0..items.len() {
            let detour = items[index];
            items[len] = detour;
            len += usize::from(is_wanted(&detour));
        }
        self.len = len;
    }

    fn as_slice(&self) -> &[Detour] {
        &self.items[..self.len]
    }
}

/// The working memory of rerouting, and the result for the latest tree.
#[derive(Default)]
pub struct Rerouter {
    leaves: Vec<u32>,
    arrived: DetourList,
    /// The rows that are still on their own paths, with all their donors.
    on_path: DetourList,
    under_way: DetourList,
    at_fork: DetourList,
    /// The detours that the latest step may start.
    candidates: Vec<Detour>,
    /// By row and feature, the donors that have started a detour, below the number of the walk in
    /// which they did. That spares clearing them for each tree.
    turned: Vec<u64>,
    walk: u64,
}

impl Rerouter {
    /// By row, its own leaf.
    pub fn leaves(&self) -> &[u32] {
        &self.leaves
    }

    /// Each is at its leaf.
    pub fn detours(&self) -> &[Detour] {
        self.arrived.as_slice()
    }

    /// Finds the leaves and the detours of the rows in a binary tree.
    pub fn route(&mut self, predictor: &Predictor, groups: &RowGroups) {
        assert!(groups.n_places() <= u16::MAX.into());
        self.walk += 1 << GROUP_ROWS;
        self.turned.resize(groups.n_places() * groups.n_columns, 0);
        self.leaves.resize(groups.n_places(), 0);
        self.arrived.len = 0;
        self.follow_paths(&predictor.tree, predictor.compact(), groups);
        self.follow_detours(&predictor.tree, predictor.compact(), groups);
    }

    fn follow_paths(&mut self, tree: &Tree, compact: &CompactTree<f64>, groups: &RowGroups) {
        let Self { on_path, candidates, turned, leaves, walk, .. } = self;
        let at_root = |row: usize| {
            let (group, lane) = (row / GROUP_ROWS, row % GROUP_ROWS);
            let start = (group * groups.n_columns * GROUP_ROWS + lane) as u32;
            let donors = (1 << groups.sizes[group]) - 1;
            (Detour { node: 0, feature: 0, start, row: row as u16, donors }, !compact.is_leaf(0))
        };
        on_path.extend_where(groups.n_places(), groups.rows().map(at_root));
        leaves.fill(0);
        while on_path.len > 0 {
            candidates.clear();
            candidates.extend(on_path.items[..on_path.len].iter_mut().map(|cursor| {
                let (row, feature) = (usize::from(cursor.row), compact.feature(cursor.node));
                let right = compact.lanes_going_right(
                    tree,
                    cursor.node,
                    groups.lanes(row, feature as usize),
                );
                let (left_child, goes_right) =
                    (compact.left_child(cursor.node), (right >> (row % GROUP_ROWS)) & 1);
                cursor.node = left_child + u32::from(goes_right);
                compact.prefetch(cursor.node);
                let donors = (right ^ goes_right.wrapping_neg()) & cursor.donors;
                Detour { node: left_child + u32::from(1 - goes_right), feature, donors, ..*cursor }
            }));
            for detour in candidates.iter_mut() {
                let cell = usize::from(detour.row) * groups.n_columns + detour.feature as usize;
                // An earlier walk's number is lower, whatever its donors.
                let before = turned[cell].max(*walk);
                turned[cell] = before | u64::from(detour.donors);
                detour.donors &= !(before as u16);
            }
            let started = candidates.iter().map(|&detour| (detour, detour.donors != 0));
            self.under_way.extend_where(candidates.len(), started);
            on_path
                .as_slice()
                .iter()
                .for_each(|cursor| leaves[usize::from(cursor.row)] = cursor.node);
            on_path.retain(|cursor| !compact.is_leaf(cursor.node));
        }
    }

    fn follow_detours(&mut self, tree: &Tree, compact: &CompactTree<f64>, groups: &RowGroups) {
        let Self { under_way, at_fork, arrived, candidates, .. } = self;
        let values = groups.values.as_flattened();
        while under_way.len > 0 {
            for _ in 0..STEPS_PER_ROUND {
                for detour in &mut under_way.items[..under_way.len] {
                    let feature = compact.feature(detour.node);
                    let value = values[detour.start as usize + feature as usize * GROUP_ROWS];
                    let child = compact.child(tree, detour.node, value);
                    detour.node =
                        select_unpredictable(feature == detour.feature, detour.node, child);
                }
            }
            let has_arrived = |detour: &Detour| compact.is_leaf(detour.node);
            let reads_donors = |detour: &Detour| compact.feature(detour.node) == detour.feature;
            let all = || under_way.as_slice().iter();
            arrived.extend_where(under_way.len, all().map(|detour| (*detour, has_arrived(detour))));
            let forks = all().map(|detour| (*detour, reads_donors(detour) & !has_arrived(detour)));
            at_fork.len = 0;
            at_fork.extend_where(under_way.len, forks);
            under_way.retain(|detour| !(has_arrived(detour) | reads_donors(detour)));

            candidates.clear();
            for &detour in at_fork.as_slice() {
                let lanes = groups.lanes(detour.row.into(), detour.feature as usize);
                let right = compact.lanes_going_right(tree, detour.node, lanes);
                let node = compact.left_child(detour.node);
                candidates.extend([
                    Detour { node, donors: detour.donors & !right, ..detour },
                    Detour { node: node + 1, donors: detour.donors & right, ..detour },
                ]);
            }
            let forked = candidates.iter().map(|&detour| (detour, detour.donors != 0));
            under_way.extend_where(candidates.len(), forked);
        }
    }
}
