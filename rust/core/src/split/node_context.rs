//! What a node inherits from the splits above it.

use super::TreeContext;
use crate::criterion::{Criterion, Summary};
use crate::math::rng::child_seed;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct NodeContext {
    pub depth: u32,
    pub seed: u64,
    /// The range that monotonic constraints leave to the node's predictions.
    pub bounds: (f64, f64),
    /// The features used on the way here, if interactions are limited.
    pub path: Box<[u32]>,
}

impl NodeContext {
    pub fn root(seed: u64) -> Self {
        Self { depth: 0, seed, bounds: (f64::NEG_INFINITY, f64::INFINITY), path: Box::default() }
    }

    /// The lineages of the left and the right child of a split on `feature`.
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
            // Constraints apply to the target, or to the second of two classes.
            let mut values = Vec::new();
            children.iter().for_each(|child| context.criterion.value(child, &mut values));
            let held = |index: usize| values[index].clamp(self.bounds.0, self.bounds.1);
            let middle = held(values.len() / 2 - 1).midpoint(held(values.len() - 1));
            bounds[usize::from(direction < 0)].1 = middle;
            bounds[usize::from(direction > 0)].0 = middle;
        }
        let child = |index: usize| Self {
            depth: self.depth + 1,
            seed: child_seed(self.seed, index),
            bounds: bounds[index],
            path: match context.limits.interactions.is_empty() {
                true => Box::default(),
                false => [&self.path[..], &[feature]].concat().into(),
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
        let (low, high) = self.bounds;
        match out.as_mut_slice() {
            [value] => *value = value.clamp(low, high),
            [first, second] if !(low..=high).contains(second) => {
                *second = second.clamp(low, high);
                *first = 1.0 - *second;
            }
            _ => {}
        }
        if context.value_exponent != 0 {
            out.iter_mut().for_each(|value| *value = libm::scalbn(*value, context.value_exponent));
        }
    }
}
