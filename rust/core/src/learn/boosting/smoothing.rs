//! Pulling the step of a node with few rows towards its parent's, as LightGBM's `path_smooth` does.

use super::leaves::{LeafUpdate, restore_monotonicity, set_inner_means};
use crate::model::Tree;

/// From the root down, gives each node its own step as if `prior_rows` more rows had asked for its
/// parent's. `directions` are those of the monotonic constraints.
pub fn smooth_steps(tree: &mut Tree, prior_rows: f64, update: LeafUpdate, directions: &[i8]) {
    let values = tree.values.dense_mut().expect("regression stores every value");
    if !matches!(update, LeafUpdate::AsGrown) {
        set_inner_means(&tree.nodes, values);
    }
    for (index, node) in tree.nodes.iter().enumerate() {
        for child in node.children() {
            let prior_share = prior_rows / (f64::from(tree.nodes[child].rows) + prior_rows);
            values[child] += prior_share * (values[index] - values[child]);
        }
    }
    set_inner_means(&tree.nodes, values);
    restore_monotonicity(&tree.nodes, directions, values);
}
