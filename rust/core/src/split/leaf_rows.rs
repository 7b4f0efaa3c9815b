//! Which rows ended in the same leaf. Growth knows already, so boosting need not predict to find out.

use std::sync::{Mutex, PoisonError};

/// The ids of each leaf's rows. Ids are in increasing order, and leaves in none.
#[derive(Default)]
pub struct LeafRows(Mutex<Vec<Vec<u32>>>);

impl LeafRows {
    pub(super) fn add(&self, ids: Vec<u32>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(ids);
    }

    pub fn into_groups(self) -> Vec<Vec<u32>> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
