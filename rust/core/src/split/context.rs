//! What stays the same throughout the growth of a tree.

use super::exact::ColumnOrders;
use super::{GrowthLimits, LeafRows};
use crate::binning::Source;
use crate::criterion::{Criterion, Summary};
use crate::grow::Description;
use crate::runtime::Runtime;

pub struct TreeContext<'a, C> {
    pub criterion: C,
    pub source: &'a Source<'a>,
    pub limits: GrowthLimits,
    pub runtime: &'a Runtime,
    /// Predictions are the criterion's times two to this power.
    pub value_exponent: i32,
    /// Where to note the rows of each leaf, if anywhere.
    pub leaves: Option<&'a LeafRows>,
    /// Set if the tree's forest has sorted the columns.
    pub orders: Option<&'a ColumnOrders>,
}

impl<C: Criterion> TreeContext<'_, C> {
    /// Whether nodes sample so few features that building just those histograms beats getting every
    /// feature's by subtraction.
    pub fn builds_on_demand(&self) -> bool {
        self.limits.random_splits
            || self.limits.max_features.saturating_mul(3) <= self.source.features.n_columns()
    }

    /// One of the criterion's predictions, as the tree stores it.
    #[inline(always)]
    pub fn in_user_units(&self, value: f64) -> f64 {
        if self.value_exponent == 0 { value } else { libm::scalbn(value, self.value_exponent) }
    }

    pub fn describe(&self, node: &Summary<C::NodeStats>) -> Description {
        Description {
            rows: node.rows,
            weight: self.criterion.recorded_weight(node),
            impurity: self.criterion.recorded_impurity(node),
        }
    }
}
