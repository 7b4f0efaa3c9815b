//! How an ensemble's trees are made.

use super::TreeParams;
use crate::model::Tree;
use crate::prune::WeakestLinks;

/// The parameters that an ensemble's trees share, and their seeds.
pub struct TreeSpec<'a> {
    /// Its seed is not used.
    pub params: &'a TreeParams,
    /// One for each tree or round.
    pub seeds: &'a [u64],
    /// The price per leaf at which each tree is pruned.
    pub ccp_alpha: f64,
}

impl TreeSpec<'_> {
    pub(crate) fn pruned(&self, tree: Tree) -> Tree {
        if self.ccp_alpha > 0.0 { WeakestLinks::new(&tree).pruned(self.ccp_alpha) } else { tree }
    }
}
