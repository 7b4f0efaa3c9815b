//! One block of rows.
//!
//! A shard never changes. Applying commands makes a new one, which shares what the commands left alone. So
//! every step is a pure function, and can be run again anywhere.

mod columns;
mod commands;
mod histograms;
mod queries;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::protocol::{BoostingLayout, ShardCriterion};
use super::wire::{SharedVec, decode, encode, encoded_size};
use crate::Result;
use crate::criterion::Derivatives;
use crate::data::training_set::check_table_size;
use crate::data::weights::{WeightRange, WeightedRows};
use crate::learn::boosting::scores::expand_initial_scores;
use crate::math::scaling::{check_finite_targets, scaler};
use crate::runtime::Runtime;
use crate::split::{BinnedTable, RowSet};
use columns::Columns;

/// The targets, weights and codes of some rows, and which nodes they are in. Their table is kept apart,
/// as few steps read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    index: usize,
    /// The number of rows in earlier shards.
    first_row: u64,
    range: WeightRange,
    /// The least and the greatest target, whatever their weight.
    least_y: f64,
    greatest_y: f64,
    /// By position, the row of the table; `None` if every row has weight.
    ids: Option<SharedVec<u32>>,
    y: SharedVec<f64>,
    weights: Option<SharedVec<f64>>,
    /// By position and then by score; empty unless boosting.
    scores: SharedVec<f64>,
    columns: Option<Arc<Columns>>,
    trees: Option<CurrentTrees>,
    /// The nodes that have not been divided.
    nodes: BTreeMap<u32, NodeRows>,
}

/// What the trees that are growing are fitted to.
#[derive(Clone, Serialize, Deserialize)]
struct CurrentTrees {
    criterion: ShardCriterion,
    target_exponent: i32,
    weights: Option<SharedVec<f64>>,
    /// For each tree of a round of boosting; else empty.
    derivatives: Vec<SharedVec<Derivatives>>,
    layout: BoostingLayout,
}

#[derive(Clone, Serialize, Deserialize)]
struct NodeRows {
    /// The index of the node's tree among the current ones.
    tree: usize,
    /// Their positions, which are a list unless the binned table is used.
    rows: Arc<RowSet>,
    /// By feature and bin.
    opened: BTreeMap<(u32, u8), OpenedBin>,
}

impl NodeRows {
    fn new(tree: usize, rows: impl Into<Arc<RowSet>>) -> Self {
        Self { tree, rows: rows.into(), opened: BTreeMap::new() }
    }

    /// In increasing order.
    fn positions(&self) -> &[u32] {
        let RowSet::List(positions) = &*self.rows else {
            unreachable!("the binned table is not used")
        };
        positions
    }
}

/// A node's rows in one bin, or in part of one, with their values.
#[derive(Clone, Default, Serialize, Deserialize)]
struct OpenedBin {
    /// In increasing order.
    positions: SharedVec<u32>,
    values: SharedVec<f64>,
}

impl OpenedBin {
    /// Each row's position and value.
    fn rows(&self) -> impl Iterator<Item = (u32, f64)> {
        self.positions.iter().copied().zip(self.values.iter().copied())
    }
}

/// What a shard is made from.
pub struct ShardRows<'a> {
    /// The shard's index among all.
    pub index: usize,
    /// The number of rows in earlier shards.
    pub first_row: u64,
    /// Targets, or class indices.
    pub y: &'a [f64],
    /// Sample weights.
    pub weights: Option<&'a [f64]>,
    /// The number of scores per row, which is zero unless boosting.
    pub n_scores: usize,
    /// The scores of every row, or one row's for all.
    pub initial_scores: &'a [f64],
}

/// Rows that leave their shard, for their subtrees to be grown on one machine.
pub struct MovedRows {
    /// Their rows in the table.
    pub ids: Vec<u32>,
    /// Each one's node, as an index among those asked for.
    pub node_indices: Vec<u32>,
    /// Their targets.
    pub y: Vec<f64>,
    /// Their weights in the tree, unless all are one.
    pub weights: Option<Vec<f64>>,
}

impl Shard {
    /// Checks the rows, and keeps those that have weight.
    pub fn new(rows: ShardRows) -> Result<Self> {
        let ShardRows { index, first_row, y, weights, n_scores, initial_scores } = rows;
        check_table_size(y.len(), 0)?;
        check_finite_targets(y)?;
        let WeightedRows { ids, weights, range } =
            WeightedRows::unscaled(y.len(), weights, first_row)?;
        Ok(Self {
            index,
            first_row,
            range,
            least_y: y.iter().copied().fold(f64::INFINITY, f64::min),
            greatest_y: y.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            y: ids.iter().map(|&id| y[id as usize]).collect(),
            weights: weights.map(SharedVec::from),
            scores: expand_initial_scores(initial_scores, n_scores, y.len(), &ids)?.into(),
            ids: (ids.len() < y.len()).then(|| ids.into()),
            columns: None,
            trees: None,
            nodes: BTreeMap::new(),
        })
    }

    /// About how much memory the shard takes.
    pub fn size(&self) -> usize {
        // The binned table is made again wherever it is needed, so it is no part of the encoding.
        let has_binned_table =
            self.trees.as_ref().is_some_and(|trees| trees.layout.uses_binned_table);
        let row_bytes = if has_binned_table {
            BinnedTable::bytes_per_row(self.columns().n_features)
        } else {
            0
        };
        encoded_size(self) + row_bytes * self.y.len()
    }

    /// For another process of the same fit.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    /// Undoes [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    /// The rows of some nodes, node by node.
    pub fn moved_rows(&self, nodes: &[u32]) -> MovedRows {
        let by_node: Vec<&[u32]> = nodes.iter().map(|node| self.nodes[node].positions()).collect();
        let positions = by_node.concat();
        let node_indices =
            (0..).zip(by_node).flat_map(|(index, rows)| std::iter::repeat_n(index, rows.len()));
        MovedRows {
            ids: self.ids_of(&positions),
            node_indices: node_indices.collect(),
            y: take(&self.y, &positions),
            weights: self.trees().weights.as_ref().map(|weights| take(weights, &positions)),
        }
    }

    fn columns(&self) -> &Columns {
        self.columns.as_ref().expect("the leader has the rows encoded first")
    }

    fn trees(&self) -> &CurrentTrees {
        self.trees.as_ref().expect("the leader has a tree started first")
    }

    fn binned_table(&self, runtime: &Runtime) -> &BinnedTable {
        self.columns().binned_table(self.trees().layout.packs_hessians, runtime)
    }

    fn all_positions(&self) -> Vec<u32> {
        (0..self.y.len() as u32).collect()
    }

    fn ids_of(&self, positions: &[u32]) -> Vec<u32> {
        self.ids.as_ref().map_or_else(|| positions.to_vec(), |ids| take(ids, positions))
    }

    /// Calls `sample` with each row's target and weight in a tree or, in boosting, its gradient and hessian.
    fn samples<S>(&self, tree: usize, positions: &[u32], sample: impl Fn(f64, f64) -> S) -> Vec<S> {
        let CurrentTrees { target_exponent, weights, derivatives, .. } = self.trees();
        let positions = positions.iter().map(|&position| position as usize);
        if let Some(rows) = derivatives.get(tree).map(|rows| &**rows) {
            return positions
                .map(|position| sample(rows[position].gradient, rows[position].hessian))
                .collect();
        }
        let (scaled, y, weights) = (scaler(-target_exponent), &*self.y, weights.as_deref());
        positions
            .map(|position| {
                sample(scaled(y[position]), weights.map_or(1.0, |weights| weights[position]))
            })
            .collect()
    }
}

fn take<T: Copy>(items: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&position| items[position as usize]).collect()
}
