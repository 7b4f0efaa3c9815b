//! Giving a tree that was grown on altered priors its true rates, and the costs of its answers.

use super::{Costs, Tree};
use crate::Result;
use crate::error::ensure;

/// A class's weight that is this near a whole number, relatively, is a count that has been rounded.
const WHOLE_TOLERANCE: f64 = 1e-9;

impl Tree {
    /// A copy of a tree that was grown with each row's weight multiplied by its class's factor, with
    /// the weights and values that its nodes have without the factors.
    ///
    /// A node's impurity becomes the expected cost of its answer, so the tree is pruned by cost. A value
    /// that a constraint has moved no longer tells a leaf's weight, so the weights are taken from the
    /// counts if there are any.
    pub fn priced(&self, factors: &[f64], costs: &Costs) -> Result<Self> {
        self.decision_rule().with_costs(Some(costs)).check_scores(self.value_width())?;
        ensure!(self.n_classes() == [factors.len() as u32], "every class needs a factor");
        let are_positive = factors.iter().all(|&factor| factor > 0.0 && factor.is_finite());
        ensure!(are_positive, "a class's factor must be finite and above zero");
        let mut tree =
            Self { values: self.values.empty_like(), impurity_exponent: 0, ..self.clone() };
        tree.values.extend_to(self.nodes.len());
        let mut class_weights = vec![0.0; factors.len()];
        self.for_each_value(|index, fractions| {
            let node = &self.nodes[index];
            // A leaf without rows has its parent's value.
            let weight = if node.weight > 0.0 { node.weight } else { 1.0 };
            for ((slot, fraction), factor) in class_weights.iter_mut().zip(fractions).zip(factors) {
                *slot = self.whole_if_nearly(fraction * weight / factor);
            }
            let total: f64 = class_weights.iter().sum();
            tree.nodes[index].weight = match &self.counts {
                _ if !node.is_leaf() => node.children().map(|child| tree.nodes[child].weight).sum(),
                Some(counts) => libm::scalbn(counts.weight(index), -self.weight_exponent),
                None if node.weight > 0.0 => total,
                None => 0.0,
            };
            class_weights.iter_mut().for_each(|weight| *weight /= total);
            let rates = &class_weights;
            let answer = costs.cheapest(rates) as usize;
            let terms =
                rates.iter().enumerate().map(|(actual, rate)| rate * costs.of(actual, answer));
            tree.nodes[index].impurity = terms.sum();
            if tree.values.stores(node.is_leaf()) {
                tree.values.set(index, rates);
            }
        });
        Ok(tree)
    }

    /// Rounds a weight in the tree's unit, if it is nearly whole in the user's.
    fn whole_if_nearly(&self, weight: f64) -> f64 {
        let whole = libm::scalbn(weight, self.weight_exponent).round();
        let whole = libm::scalbn(whole, -self.weight_exponent);
        if (weight - whole).abs() <= WHOLE_TOLERANCE * weight { whole } else { weight }
    }
}
