//! The splits that are worth a greedy trial at a node.

use super::levels::level_orders;
use super::search::{Node, Search};
use super::subtree::Split;

/// A split, and how soon it is to be tried.
struct Candidate {
    split: Split,
    delay: f64,
}

impl Search<'_> {
    /// Up to `count` splits: those `given`, and then cuts of the node's features. A cut comes sooner
    /// the better its feature is alone, and if it is that feature's best cut or halves its rows. Then come
    /// the quartiles, the octiles and so on.
    pub fn candidates(&self, node: &Node, given: &[Split], count: usize) -> Vec<Split> {
        let levels = level_orders(&self.layout.categorical, &node.histogram, self.objective, true);
        let ranked = self.ranked_orders(&node.histogram, &levels);
        let mut found = Vec::from_iter(given.iter().map(|&split| Candidate { split, delay: 0.0 }));
        for (rank, cuts) in ranked.iter().take(count).enumerate() {
            let order = cuts.by_guide.order;
            let left_rows = self.left_rows(&node.histogram, order);
            let allowed = self.min_leaf_rows..=node.rows.len() - self.min_leaf_rows;
            let mut taken = Vec::new();
            let mut take = |cut: usize, delay: f64| {
                if allowed.contains(&left_rows[cut]) && !taken.contains(&left_rows[cut]) {
                    taken.push(left_rows[cut]);
                    // The offset keeps the first feature from taking most of the turns.
                    let delay = delay * (rank as f64 + 2.0);
                    found.push(Candidate { split: order.split(cut), delay });
                }
            };
            take(cuts.by_guide.index, 1.0);
            let mut parts = 2;
            while parts <= (4 * left_rows.len()).min(2 * count) {
                for part in (1..parts).step_by(2) {
                    let cut = nearest(&left_rows, node.rows.len() * part / parts);
                    take(cut, 0.75 * parts as f64);
                }
                parts *= 2;
            }
            take(cuts.by_objective.index, 2.0);
            if left_rows.len() <= count {
                (0..left_rows.len()).for_each(|cut| take(cut, parts as f64));
            }
        }
        found.sort_by(|a, b| a.delay.total_cmp(&b.delay));
        let mut splits = Vec::with_capacity(count);
        for Candidate { split, .. } in found {
            if splits.len() < count && !splits.contains(&split) {
                splits.push(split);
            }
        }
        splits
    }
}

/// The index of the number that is nearest to `goal`, in an increasing list.
fn nearest(numbers: &[usize], goal: usize) -> usize {
    let above = numbers.partition_point(|&number| number < goal).min(numbers.len() - 1);
    let below = above.saturating_sub(1);
    if goal.abs_diff(numbers[below]) <= goal.abs_diff(numbers[above]) { below } else { above }
}
