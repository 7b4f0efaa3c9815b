//! Hierarchical shrinkage (Agarwal, Tan, Ronen, Singh and Yu, 2022).

use super::Tree;

impl Tree {
    /// A copy in which each step from a node's value to its child's is divided by
    /// `1 + strength / rows`, where `rows` is the node's number of rows.
    ///
    /// A node that was the weighted mean of its children still is, so pruning and shrinking may come in
    /// either order.
    pub fn shrunk(&self, strength: f64) -> Self {
        let width = self.value_width();
        let values = self.node_values();
        // A shrunk value is a mix of the values on its path. By node, the share of the node's own value,
        // and the rest of the mix. No term is negative, so no fraction or count becomes negative.
        let mut own_shares = vec![1.0; self.nodes.len()];
        let mut inherited = vec![0.0; values.len()];
        let mut tree = Self { values: self.values.empty_like(), ..self.clone() };
        let mut shrunk = Vec::with_capacity(width);
        for (index, node) in self.nodes.iter().enumerate() {
            let (start, own_share) = (index * width, own_shares[index]);
            let value = &values[start..][..width];
            shrunk.clear();
            if tree.values.stores(node.is_leaf()) {
                shrunk.extend(
                    value.iter().zip(&inherited[start..]).map(|(own, rest)| rest + own_share * own),
                );
            }
            tree.values.set(index, &shrunk);
            let rows = f64::from(node.rows.max(1));
            let child_share = rows / (rows + strength);
            for child in node.children() {
                own_shares[child] = child_share;
                for (position, own) in value.iter().enumerate() {
                    inherited[child * width + position] =
                        inherited[start + position] + (own_share - child_share) * own;
                }
            }
        }
        tree
    }
}
