//! A tree as bytes: a signature, a version byte, then [`Stored`], the set splits' shares of
//! chance and, if it has any, its counts and its forced splits, in postcard's encoding.
//!
//! The encoding follows the order of fields and variants, and the guesses of [`super::packing`], so
//! changing either needs a new version and a migration from this one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::packing::Packed;
use super::{Counts, Numbering, Tree, Values};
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
        Some(Tree {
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
            counts: None,
            forced: BTreeMap::new(),
        })
    }
}

impl Tree {
    /// Encodes the tree, in the same way on every platform.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header = [SIGNATURE, &[VERSION]].concat();
        let body = (Stored::new(self), &self.chance_shares);
        let mut bytes = postcard::to_extend(&body, header);
        if self.counts.is_some() || !self.forced.is_empty() {
            let words = self.counts.as_ref().map_or(Vec::new(), |counts| counts.to_words(self));
            bytes = bytes.and_then(|bytes| postcard::to_extend(&words, bytes));
        }
        if !self.forced.is_empty() {
            bytes = bytes.and_then(|bytes| postcard::to_extend(&self.forced, bytes));
        }
        bytes.expect("a vector takes any number of bytes")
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
        let damaged = |cause: &str| Error::Invalid(format!("the saved tree is damaged: {cause}"));
        let tree = Self::decode(*version, body).ok_or_else(|| damaged("it cannot be decoded"))?;
        tree.validate().map_err(|cause| damaged(&cause.to_string()))?;
        Ok(tree)
    }

    /// The tree that `body` encodes, not yet validated.
    fn decode(version: u8, body: &[u8]) -> Option<Self> {
        let (stored, rest) = postcard::take_from_bytes::<Stored>(body).ok()?;
        let (chance_shares, rest) = match version {
            1 => (BTreeMap::new(), rest),
            _ => postcard::take_from_bytes(rest).ok()?,
        };
        let mut tree = stored.into_tree(chance_shares)?;
        if version == 1 || rest.is_empty() {
            return rest.is_empty().then_some(tree);
        }
        let (words, mut rest) = postcard::take_from_bytes::<Vec<u64>>(rest).ok()?;
        if !words.is_empty() {
            tree.counts = Some(Counts::from_words(&words, &tree)?);
        }
        if !rest.is_empty() {
            (tree.forced, rest) = postcard::take_from_bytes(rest).ok()?;
        }
        let has_more = tree.counts.is_some() || !tree.forced.is_empty();
        (has_more && rest.is_empty()).then_some(tree)
    }
}
