//! When a histogram may be had by subtraction.

use crate::criterion::Summary;

const MAX_SHRINKAGE: f64 = 256.0;

/// The size of the node whose histograms were last tallied from its rows. Those had from them by
/// subtraction carry its rounding, which must stay small beside their own node.
#[derive(Clone, Copy, Default)]
pub struct Tallied {
    cost: f64,
    weight: f64,
}

impl Tallied {
    pub fn at<F>(node: &Summary<F>) -> Self {
        Self { cost: node.cost, weight: node.weight }
    }

    pub fn serves<F>(self, node: &Summary<F>) -> bool {
        node.cost * MAX_SHRINKAGE >= self.cost && node.weight * MAX_SHRINKAGE >= self.weight
    }
}
