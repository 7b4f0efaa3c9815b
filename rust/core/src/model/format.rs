//! A tree as bytes: a signature, a version byte, then the tree in postcard's encoding.
//!
//! The encoding follows the order of the model's fields and variants, so changing those needs a
//! new version and a migration from this one.

use super::{Rule, Tree};
use crate::error::ensure;
use crate::{Error, Result};

const SIGNATURE: &[u8] = b"dtrs-tree";
const VERSION: u8 = 1;

impl Tree {
    /// Encodes the tree, in the same way on every platform.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [SIGNATURE, &[VERSION]].concat();
        postcard::to_extend(self, header).expect("a vector takes any number of bytes")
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
        match postcard::take_from_bytes::<Self>(body) {
            Ok((tree, [])) if tree.is_well_formed() => Ok(tree),
            _ => Err(Error::Invalid("the saved tree is damaged".into())),
        }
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
