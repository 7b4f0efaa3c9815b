//! What the members of all ensembles have in common.

use crate::Result;
use crate::learn::TreeParams;
use crate::learn::trainer::Trainer;
use crate::model::Tree;
use crate::predict::Predictor;
use crate::prune::WeakestLinks;
use crate::split::{LeafRows, for_each_row_by_leaf};

/// How an ensemble's trees are made.
pub struct Members<'a> {
    /// Its seed is not used.
    pub params: &'a TreeParams,
    /// One for each tree or round.
    pub seeds: &'a [u64],
    /// The price per leaf at which each tree is pruned.
    pub ccp_alpha: f64,
}

impl Members<'_> {
    pub(crate) fn pruned(&self, tree: Tree) -> Tree {
        if self.ccp_alpha > 0.0 { WeakestLinks::new(&tree).pruned(self.ccp_alpha) } else { tree }
    }
}

impl Trainer<'_> {
    /// Writes the index of each row's leaf. With the `groups` of rows that growth noted, only their
    /// rows are written, and only one row of each is sent through the tree.
    pub fn find_leaves(
        &self,
        tree: &Tree,
        groups: Option<LeafRows>,
        leaves: &mut [u32],
    ) -> Result<()> {
        let features = self.source.features;
        let Some(groups) = groups else {
            let write = |leaf, out: &mut [u32]| out[0] = leaf as u32;
            return Predictor::new(tree.clone()).for_each_leaf(
                features,
                leaves,
                1,
                self.runtime,
                write,
            );
        };
        let leaf_of =
            |id: u32| tree.descend(0, |feature| features.get(feature, id as usize)) as u32;
        let groups = groups.into_groups();
        let groups: Vec<_> = groups.iter().map(|ids| (leaf_of(ids[0]), &ids[..])).collect();
        for_each_row_by_leaf(&groups, leaves, 1, self.runtime, |&leaf, out| out[0] = leaf);
        Ok(())
    }
}
