//! The copies of a tree that the kernels read. Each is made when it is first needed, and then kept.

use std::sync::OnceLock;

use super::across_rows::CompactTree;
use super::hot_path::{self, HotPath};
use super::integer_keys::KeyedTree;
use super::precision::Precision;
use crate::predict::Predictor;

#[derive(Default)]
pub struct Layouts {
    pub(super) for_f32: LayoutsFor<f32>,
    pub(super) for_f64: LayoutsFor<f64>,
    is_lopsided: OnceLock<bool>,
    hot_path: OnceLock<HotPath>,
}

/// The layouts whose thresholds are of type `T`.
#[derive(Default)]
pub struct LayoutsFor<T: Precision> {
    compact: OnceLock<CompactTree<T>>,
    keyed: OnceLock<Option<KeyedTree<T>>>,
}

impl Predictor {
    #[inline]
    pub(super) fn compact<T: Precision>(&self) -> &CompactTree<T> {
        T::layouts(&self.layouts).compact.get_or_init(|| CompactTree::new(&self.tree))
    }

    pub(super) fn keyed<T: Precision>(&self) -> Option<&KeyedTree<T>> {
        T::layouts(&self.layouts).keyed.get_or_init(|| KeyedTree::new(&self.tree)).as_ref()
    }

    pub(super) fn is_lopsided(&self) -> bool {
        *self.layouts.is_lopsided.get_or_init(|| hot_path::is_lopsided(&self.tree))
    }

    pub(super) fn hot_path(&self) -> &HotPath {
        self.layouts.hot_path.get_or_init(|| HotPath::new(&self.tree))
    }
}
