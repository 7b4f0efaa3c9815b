//! A tree as bytes: a signature, a version byte, then [`Stored`] in postcard's encoding.
//!
//! The encoding follows the order of fields and variants, and the guesses of [`super::packing`], so
//! changing either needs a new version and a migration from this one.

use serde::{Deserialize, Serialize};

use super::packing::Packed;
use super::{Numbering, Rule, Tree, Values};
use crate::error::ensure;
use crate::{Error, Result};

const SIGNATURE: &[u8] = b"dtrs-tree";
const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    n_features: u32,
    numbering: Numbering,
    weight_exponent: i32,
    impurity_exponent: i32,
    level_sets: Vec<Vec<u32>>,
    /// Dense values are left out of these, and packed with the nodes.
    values: Values,
    packed: Packed,
}

impl Stored {
    fn new(tree: &Tree) -> Self {
        let Tree { n_features, numbering, weight_exponent, impurity_exponent, .. } = *tree;
        let dense = tree.values.dense();
        let values = if dense.is_some() { tree.values.empty_like() } else { tree.values.clone() };
        let (level_sets, packed) =
            (tree.level_sets.clone(), Packed::new(&tree.nodes, dense.unwrap_or_default()));
        Self {
            n_features,
            numbering,
            weight_exponent,
            impurity_exponent,
            level_sets,
            values,
            packed,
        }
    }

    fn into_tree(self) -> Option<Tree> {
        let Self {
            n_features,
            numbering,
            weight_exponent,
            impurity_exponent,
            level_sets,
            mut values,
            packed,
        } = self;
        let (nodes, unpacked) = packed.unpack()?;
        if let Some(dense) = values.dense_mut() {
            *dense = unpacked;
        }
        let tree = Tree {
            n_features,
            numbering,
            weight_exponent,
            impurity_exponent,
            nodes,
            level_sets,
            values,
        };
        tree.is_well_formed().then_some(tree)
    }
}

impl Tree {
    /// Encodes the tree, in the same way on every platform.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [SIGNATURE, &[VERSION]].concat();
        postcard::to_extend(&Stored::new(self), header).expect("a vector takes any number of bytes")
    }

    /// Decodes a tree and checks that it is safe to use.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some([version, body @ ..]) = bytes.strip_prefix(SIGNATURE) else {
            return Err(Error::Invalid("these bytes are not a dtrs tree".into()));
        };
        ensure!(
            *version == VERSION,
            "the tree has format version {version}, and this dtrs reads version {VERSION}: \
             upgrade dtrs"
        );
        let stored =
            postcard::take_from_bytes::<Stored>(body).ok().filter(|(_, rest)| rest.is_empty());
        let tree = stored.and_then(|(stored, _)| stored.into_tree());
        tree.ok_or_else(|| Error::Invalid("the saved tree is damaged".into()))
    }

    fn is_well_formed(&self) -> bool {
        let mut reached = vec![false; self.nodes.len()];
        let mut adopt = |parent: usize, child: usize| {
            child > parent
                && reached.get_mut(child).is_some_and(|seen| !std::mem::replace(seen, true))
        };
        let nodes_are_sound = self.nodes.iter().enumerate().all(|(index, node)| {
            let Some(test) = node.test else { return true };
            let has_levels = match test.rule {
                Rule::Threshold(_) => true,
                Rule::Levels(set) | Rule::Multiway { levels: set, .. } => {
                    (set as usize) < self.level_sets.len()
                }
            };
            has_levels
                && self.test(node).is_some_and(|test| test.is_sound())
                && test.feature < self.n_features
                && node.children().all(|child| adopt(index, child))
        });
        nodes_are_sound
            && reached.split_first().is_some_and(|(_, rest)| !rest.contains(&false))
            && self.level_sets.iter().all(|levels| levels.is_sorted())
            && self.values.is_consistent_with(&self.nodes)
    }
}
