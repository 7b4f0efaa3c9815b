//! What a node inherits from the splits above it.

use super::TreeContext;
use crate::criterion::{Criterion, Summary};
use crate::math::rng::child_seed;

/// The range that monotonic constraints leave to a node's predictions.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct ValueBounds {
    pub lower: f64,
    pub upper: f64,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct NodeContext {
    pub depth: u32,
    pub seed: u64,
    pub bounds: ValueBounds,
    /// The features used on the way here, if interactions are limited.
    pub path: Box<[u32]>,
}

impl NodeContext {
    pub fn root(seed: u64) -> Self {
        let bounds = ValueBounds { lower: f64::NEG_INFINITY, upper: f64::INFINITY };
        Self { depth: 0, seed, bounds, path: Box::default() }
    }

    /// The contexts of the left and the right child of a split on `feature`.
    ///
    /// Under a monotonic constraint, the midpoint of the children's predictions bounds one subtree from above
    /// and the other from below. This is scikit-learn's method, and LightGBM's `basic` one.
    #[inline]
    pub fn children<C: Criterion>(
        &self,
        context: &TreeContext<C>,
        feature: u32,
        children: [&Summary<C::NodeStats>; 2],
    ) -> [Self; 2] {
        let mut bounds = [self.bounds; 2];
        let direction = context.limits.direction(feature);
        if direction != 0 {
            let mut values = Vec::new();
            for child in children {
                context.criterion.value(child, &mut values);
            }
            // Constraints apply to each child's last value: the target, or the second of two classes.
            let clamped = |index: usize| values[index].clamp(self.bounds.lower, self.bounds.upper);
            let middle = clamped(values.len() / 2 - 1).midpoint(clamped(values.len() - 1));
            let lower_child = usize::from(direction < 0);
            bounds[lower_child].upper = middle;
            bounds[1 - lower_child].lower = middle;
        }
        let child = |index: usize| Self {
            depth: self.depth + 1,
            seed: child_seed(self.seed, index),
            bounds: bounds[index],
            path: if context.limits.interactions.is_empty() {
                Box::default()
            } else {
                [&self.path[..], &[feature]].concat().into()
            },
        };
        [child(0), child(1)]
    }

    /// Writes a node's prediction to an empty `out`: within bounds, and in the user's units.
    #[inline]
    pub fn value<C: Criterion>(
        &self,
        context: &TreeContext<C>,
        node: &Summary<C::NodeStats>,
        out: &mut Vec<f64>,
    ) {
        context.criterion.value(node, out);
        let ValueBounds { lower, upper } = self.bounds;
        match out.as_mut_slice() {
            [value] => *value = value.clamp(lower, upper),
            [first, second] if !(lower..=upper).contains(second) => {
                *second = second.clamp(lower, upper);
                *first = 1.0 - *second;
            }
            _ => {}
        }
        for value in out {
            *value = context.in_user_units(*value);
        }
    }
}
