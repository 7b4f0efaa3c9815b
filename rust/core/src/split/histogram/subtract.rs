//! Histogram subtraction, as in LightGBM and scikit-learn's `HistGradientBoosting`.
//!
//! Only the smaller child of a split has its histograms built from its rows. The larger child's are
//! its parent's minus those, at a cost that does not depend on the number of rows.
//!
//! A difference keeps the rounding error of the sums that it came from. So that this error never decides
//! a split, histograms are built afresh once a node has become much smaller than those sums.

use crate::criterion::{Centres, Criterion, Summary};
use crate::split::{Siblings, TreeContext};

/// How many times smaller, in cost or in weight, a node may be than the one that its histograms were built
/// for. That loses 8 of a double's 53 bits, and gains count as tied if they agree to 42.
const MAX_SHRINKAGE: f64 = 256.0;

/// The size of the node whose rows some histograms were last built from: the node that holds them, or
/// an ancestor if they came by subtraction.
#[derive(Clone, Copy, Default)]
pub struct LastBuild {
    cost: f64,
    weight: f64,
}

impl LastBuild {
    pub fn at<F>(node: &Summary<F>) -> Self {
        Self { cost: node.cost, weight: node.weight }
    }

    fn is_precise_enough_for<F>(self, node: &Summary<F>) -> bool {
        node.cost * MAX_SHRINKAGE >= self.cost && node.weight * MAX_SHRINKAGE >= self.weight
    }
}

/// Turns a parent's histograms into its larger child's, which then keeps the parent's [`LastBuild`].
pub struct Subtraction<'a, C: Criterion> {
    criterion: &'a C,
    parent: &'a C::NodeStats,
    children: Siblings<&'a C::NodeStats>,
}

impl<'a, C: Criterion> Subtraction<'a, C> {
    /// `None` if a difference would be too imprecise, so that the larger child's histograms must be built
    /// from its rows. `last_build` is that of the parent's histograms.
    pub fn if_precise(
        context: &'a TreeContext<C>,
        last_build: LastBuild,
        parent: &'a Summary<C::NodeStats>,
        children: Siblings<&'a Summary<C::NodeStats>>,
    ) -> Option<Self> {
        if !context.limits.subtractable || !last_build.is_precise_enough_for(children.larger) {
            return None;
        }
        Some(Self {
            criterion: &context.criterion,
            parent: &parent.stats,
            children: children.map(|child| &child.stats),
        })
    }

    /// Takes one feature's histogram in the smaller child from that feature's in the parent, in place.
    /// Always inlined, so that it is compiled for the caller's vector instructions.
    #[inline(always)]
    pub fn apply(&self, parent_stats: &mut [f64], smaller_stats: &[f64]) {
        let centres = Centres {
            sums: self.parent,
            part: self.children.smaller,
            result: self.children.larger,
        };
        self.criterion.accumulate(parent_stats, -1.0, smaller_stats, centres);
    }
}
