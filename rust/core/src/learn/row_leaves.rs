//! The leaf of each training row, which boosting needs of every tree that it grows.

use crate::Result;
use crate::data::Features;
use crate::model::Tree;
use crate::predict::Predictor;
use crate::runtime::Runtime;
use crate::split::{LeafRows, for_each_row_by_leaf};

/// Writes the index of each row's leaf. With the `groups` of rows that growth noted, only their rows are
/// written, and only one row of each is sent through the tree.
pub fn find_leaves(
    tree: &Tree,
    features: &Features,
    groups: Option<LeafRows>,
    leaves: &mut [u32],
    runtime: &Runtime,
) -> Result<()> {
    let Some(groups) = groups else {
        let write = |leaf, out: &mut [u32]| out[0] = leaf as u32;
        return Predictor::new(tree.clone()).for_each_leaf(features, leaves, 1, runtime, write);
    };
    let leaf_of = |id: u32| tree.descend(0, |feature| features.get(feature, id as usize)) as u32;
    let groups = groups.into_groups();
    let groups: Vec<_> = groups.iter().map(|ids| (leaf_of(ids[0]), &ids[..])).collect();
    for_each_row_by_leaf(&groups, leaves, 1, runtime, |&leaf, out| out[0] = leaf);
    Ok(())
}
