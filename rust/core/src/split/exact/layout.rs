//! The ways in which a node can hold its rows. [`crate::split::layout`] chooses among them.

use super::{BinnedNode, PresortedNode, RankTable, Rows, SparseNode, may_split};
use crate::binning::Codes;
use crate::criterion::{Criterion, Summary};
use crate::split::TreeContext;
use crate::split::layout::{RootLayout, SharedColumns, choose_for_root};

pub enum Layout<'rows, S> {
    /// The node will not be split, so its rows are not kept.
    Leaf,
    Binned(Box<BinnedNode<'rows, S>>),
    /// Binned, but without histograms: its subtree is to be ranked.
    ToRank(Box<BinnedNode<'rows, S>>),
    /// The root of a tree that is grown from its forest's ranks.
    InSharedRanks(&'rows RankTable, &'rows mut Rows<S>),
    Presorted(PresortedNode<S>),
    Sparse(Box<SparseNode<S>>),
}

impl<'rows, S: bytemuck::Pod + Send + Sync> Layout<'rows, S> {
    /// A binned root borrows `rows`, and puts its codes in `codes`. The other layouts take the rows away.
    pub fn for_root<C: Criterion<Sample = S>>(
        context: &TreeContext<C>,
        summary: &Summary<C::NodeStats>,
        depth: u32,
        rows: &'rows mut Rows<S>,
        codes: &'rows mut Option<Codes>,
        shared: Option<&'rows SharedColumns>,
        is_depth_first: bool,
    ) -> Self {
        let TreeContext { source, runtime, .. } = *context;
        if !may_split(context, summary, depth) {
            return Self::leaf(context, &rows.ids);
        }
        let root_codes = match choose_for_root(context, summary, depth, shared, is_depth_first) {
            RootLayout::Sparse(table) => {
                return Self::Sparse(SparseNode::new(std::mem::take(rows), table).into());
            }
            RootLayout::Presorted => {
                let features = (0..source.features.n_columns() as u32).collect();
                return Self::Presorted(PresortedNode::new(std::mem::take(rows), features));
            }
            RootLayout::InSharedRanks(table) => return Self::InSharedRanks(table, rows),
            RootLayout::Binned(Some(shared)) => shared.lend(&rows.ids, runtime),
            RootLayout::Binned(None) => Codes::new(source, &rows.ids, runtime),
        };
        Self::Binned(BinnedNode::new(context, summary, rows, codes.insert(root_codes)).into())
    }

    /// The layout of a node with the rows `ids` that will not be split.
    #[inline]
    pub fn leaf<C>(context: &TreeContext<C>, ids: &[u32]) -> Self {
        record_leaf(context, ids);
        Self::Leaf
    }
}

/// Notes which rows share a leaf, if the caller asked to be told.
#[inline]
pub fn record_leaf<C>(context: &TreeContext<C>, ids: &[u32]) {
    if let Some(leaves) = context.leaves {
        leaves.add(ids.to_vec());
    }
}
