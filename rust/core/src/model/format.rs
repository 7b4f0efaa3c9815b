//! A tree as bytes: a signature, a version byte, then [`Stored`] and the set splits' shares of
//! chance in postcard's encoding.
//!
//! The encoding follows the order of fields and variants, and the guesses of [`super::packing`], so
//! changing either needs a new version and a migration from this one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::packing::Packed;
use super::{Numbering, Test, Tree, Values};
use crate::error::ensure;
use crate::{Error, Result};

const SIGNATURE: &[u8] = b"dtrs-tree";
/// Version 2 added a rule and the shares of chance, so the trees of version 1 are read as they are.
const VERSION: u8 = 2;

#[derive(Serialize, Deserialize)]
struct Stored {
    n_features: u32,
    numbering: Numbering,
    weight_exponent: i32,
    impurity_exponent: i32,
    level_sets: Vec<Vec<u32>>,
    n_classes: Vec<u32>,
    width: u32,
    /// The nodes, with their values if those are dense.
    packed: Packed,
    sparse_words: Vec<u64>,
}

impl Stored {
    fn new(tree: &Tree) -> Self {
        Self {
            n_features: tree.n_features,
            numbering: tree.numbering,
            weight_exponent: tree.weight_exponent,
            impurity_exponent: tree.impurity_exponent,
            level_sets: tree.level_sets.clone(),
            n_classes: tree.n_classes().to_vec(),
            width: tree.value_width() as u32,
            packed: Packed::new(&tree.nodes, tree.values.dense().unwrap_or_default()),
            sparse_words: tree.values.sparse_words(&tree.nodes),
        }
    }

    fn into_tree(self, chance_shares: BTreeMap<u32, f32>) -> Option<Tree> {
        let (nodes, dense) = self.packed.unpack()?;
        let tree = Tree {
            n_features: self.n_features,
            numbering: self.numbering,
            weight_exponent: self.weight_exponent,
            impurity_exponent: self.impurity_exponent,
            values: Values::restore(
                &self.n_classes,
                self.width,
                &nodes,
                dense,
                &self.sparse_words,
            )?,
            level_sets: self.level_sets,
            chance_shares,
            nodes,
        };
        tree.is_well_formed().then_some(tree)
    }
}

impl Tree {
    /// Encodes the tree, in the same way on every platform.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [SIGNATURE, &[VERSION]].concat();
        let body = (Stored::new(self), &self.chance_shares);
        postcard::to_extend(&body, header).expect("a vector takes any number of bytes")
    }

    /// Decodes a tree and checks that it is safe to use.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some([version, body @ ..]) = bytes.strip_prefix(SIGNATURE) else {
            return Err(Error::Invalid("these bytes are not a dtrs tree".into()));
        };
        ensure!(
            (1..=VERSION).contains(version),
            "the tree has format version {version}, and this dtrs reads up to version {VERSION}: \
             upgrade dtrs"
        );
        Self::decode(*version, body)
            .ok_or_else(|| Error::Invalid("the saved tree is damaged".into()))
    }

    fn decode(version: u8, body: &[u8]) -> Option<Self> {
        let (stored, rest) = postcard::take_from_bytes::<Stored>(body).ok()?;
        let (chance_shares, rest) = match version {
            1 => (BTreeMap::new(), rest),
            _ => postcard::take_from_bytes(rest).ok()?,
        };
        stored.into_tree(chance_shares).filter(|_| rest.is_empty())
    }

    /// Whether the tree can read a table whose columns have these numbers of levels.
    pub fn reads(&self, n_levels: &[u32]) -> bool {
        let knows_levels = |test: Test<&[u32]>| {
            let highest = test.rule.levels().and_then(|levels| levels.last());
            highest.is_none_or(|&level| level < n_levels[test.feature as usize])
        };
        n_levels.len() == self.n_features()
            && self.nodes.iter().filter_map(|node| self.test(node)).all(knows_levels)
    }

    /// Nothing is shared between nodes, so that no work on the tree outgrows its bytes.
    fn is_well_formed(&self) -> bool {
        let claim = |taken: &mut [bool], index: usize| {
            taken.get_mut(index).is_some_and(|taken| !std::mem::replace(taken, true))
        };
        let mut reached = vec![false; self.nodes.len()];
        let mut used_sets = vec![false; self.level_sets.len()];
        let nodes_are_sound = self.nodes.iter().all(|node| {
            let Some(test) = node.test else { return true };
            let has_levels =
                test.rule.levels().is_none_or(|&set| claim(&mut used_sets, set as usize));
            has_levels
                && self.test(node).is_some_and(|test| test.is_sound())
                && test.feature < self.n_features
                && node.children().all(|child| claim(&mut reached, child))
        });
        nodes_are_sound
            && reached.split_first().is_some_and(|(_, rest)| !rest.contains(&false))
            && self.level_sets.iter().all(|levels| levels.is_sorted_by(|a, b| a < b))
            && self.chance_shares.iter().all(|(&set, share)| {
                used_sets.get(set as usize) == Some(&true) && (0.0..=1.0).contains(share)
            })
            && self.n_features > 0
    }
}
