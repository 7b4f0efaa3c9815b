//! The splits that a user chose, which no automatic pruning removes.

use serde::{Deserialize, Serialize};

use super::Tree;

/// How much of a split the user chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Forced {
    /// The column. The learner found the best test of it.
    Feature,
    /// The threshold or the levels too.
    Test,
}

impl Tree {
    /// What the user chose of the split at the node `index`, if anything.
    pub fn forced(&self, index: usize) -> Option<Forced> {
        self.forced.get(&(index as u32)).copied()
    }

    /// By node, whether its split is forced or leads to one that is.
    pub(crate) fn kept_splits(&self) -> Vec<bool> {
        let mut is_kept = vec![false; self.nodes.len()];
        let Some((&last, _)) = self.forced.last_key_value() else { return is_kept };
        for index in (0..=last as usize).rev() {
            let leads_to_kept = is_kept[self.nodes[index].children()].contains(&true);
            is_kept[index] = leads_to_kept || self.forced(index).is_some();
        }
        is_kept
    }
}
