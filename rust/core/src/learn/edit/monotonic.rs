//! The bounds that monotonic constraints put on the nodes of a finished tree.

use crate::model::Tree;
use crate::split::node_context::{NodeContext, ValueBounds};

/// By node, the range of its target or its second class's fraction, as growth would have set it.
///
/// Growth never splits against a constraint, but other rows or a forced split may. The two children then
/// meet at their weighted mean, as in isotonic regression.
pub fn node_bounds(tree: &Tree, monotonic: &[i8]) -> Vec<ValueBounds> {
    let mut bounds = vec![NodeContext::root(0).bounds; tree.nodes.len()];
    let is_constrained = monotonic.iter().any(|&direction| direction != 0);
    let Some(values) = tree.values.dense().filter(|_| is_constrained) else { return bounds };
    let width = tree.value_width();
    for (index, node) in tree.nodes.iter().enumerate() {
        let Some(test) = node.test else { continue };
        let inherited = bounds[index];
        bounds[node.children()].fill(inherited);
        let left = node.children().start;
        let (lower, upper) = match monotonic.get(test.feature as usize) {
            Some(1) => (left, left + 1),
            Some(-1) => (left + 1, left),
            _ => continue,
        };
        let value_of =
            |index: usize| values[(index + 1) * width - 1].clamp(inherited.lower, inherited.upper);
        let (low, high) = (value_of(lower), value_of(upper));
        let middle =
            if low <= high { low.midpoint(high) } else { value_of(index).clamp(high, low) };
        (bounds[lower].upper, bounds[upper].lower) = (middle, middle);
    }
    bounds
}
