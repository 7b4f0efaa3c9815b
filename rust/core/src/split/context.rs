//! What stays the same throughout the growth of a tree.

use super::{LeafRows, Rules};
use crate::binning::Source;
use crate::criterion::{Criterion, Summary};
use crate::grow::Description;
use crate::runtime::Runtime;

pub struct Context<'a, C> {
    pub criterion: C,
    pub source: &'a Source<'a>,
    pub rules: Rules,
    pub runtime: &'a Runtime,
    /// Predictions are the criterion's times two to this power.
    pub value_exponent: i32,
    /// Where to note the rows of each leaf, if anywhere.
    pub leaves: Option<&'a LeafRows>,
}

impl<C: Criterion> Context<'_, C> {
    /// Whether nodes draw so few features that tallying those beats having all by subtraction.
    pub fn tallies_on_demand(&self) -> bool {
        self.rules.random_cuts
            || self.rules.max_features.saturating_mul(3) <= self.source.features.n_columns()
    }

    pub fn describe(&self, node: &Summary<C::Frame>) -> Description {
        let (weight, impurity) = self.criterion.recorded(node);
        Description { rows: node.rows, weight, impurity }
    }
}
