//! The best tree of two levels.
//!
//! For one feature at the root, the rows move from right to left a bin at a time, as in ConTree (Brita,
//! van der Linden and Demirović, 2025). So a single pass gives both children's histograms at every cut.

use super::levels::level_orders;
use super::search::{Node, Search};
use super::stump::Order;
use super::subtree::{ScoredSplit, Subtree};

impl Search<'_> {
    /// The best tree with at most two levels and `max_leaves` leaves, which is three or four, unless
    /// `known` is as good. The root is a cut of one of `n_orders` orders: those of the features that
    /// `known` has, and then those that the guide ranks first.
    pub fn depth_two(
        &self,
        node: &Node,
        known: &Subtree,
        max_leaves: usize,
        n_orders: usize,
    ) -> Subtree {
        let levels = level_orders(&self.layout.categorical, &node.histogram, self.objective, true);
        let mut best = known.clone().or_better(Subtree::stump(self.best_stump(&node.histogram)));
        let ranked = self.ranked_orders(&node.histogram, &levels);
        let mut orders: Vec<Order> = ranked.iter().map(|cuts| cuts.by_guide.order).collect();
        let known_splits = known.splits();
        orders
            .sort_by_key(|order| known_splits.iter().all(|split| split.feature != order.feature()));
        for order in orders.into_iter().take(n_orders) {
            if self.is_perfect(node, &best) || self.runtime.stopped() {
                break;
            }
            self.sweep(node, order, max_leaves, &mut best);
        }
        best
    }

    /// Replaces `best` with any better tree whose root is a cut of this order.
    fn sweep(&self, node: &Node, order: Order, max_leaves: usize, best: &mut Subtree) {
        let (sorted, ends) = self.rows_by_cut(node, order);
        let objective = self.objective;
        let max_gain_per_weight = objective.max_gain_per_weight();
        let mut left = self.layout.empty_histogram(objective.width());
        // The gain at the last cut that was measured, and the weight that was then on its left.
        let (mut last_gain, mut last_weight) = (f64::INFINITY, 0.0);
        let mut start = 0;
        for (cut, end) in ends.into_iter().enumerate() {
            if node.rows.len() - end < self.min_leaf_rows {
                break;
            }
            if end == start {
                continue;
            }
            self.layout.add_rows(self.table, &sorted[start..end], &mut left);
            start = end;
            let weight = objective.weight(&left.totals);
            // The rows that have moved since then can have gained only so much.
            let bound = last_gain + (weight - last_weight) * max_gain_per_weight;
            if end < self.min_leaf_rows || bound <= best.gain() {
                continue;
            }
            let right = node.histogram.minus(&left);
            let gain_of = |stump: Option<ScoredSplit>| stump.map_or(0.0, |stump| stump.gain);
            let mut stumps = [self.best_stump(&left), self.best_stump(&right)];
            if max_leaves == 3 {
                stumps[usize::from(gain_of(stumps[1]) <= gain_of(stumps[0]))] = None;
            }
            let root = self.scored(order.split(cut), &left.totals, &right.totals);
            (last_gain, last_weight) =
                (root.gain + gain_of(stumps[0]) + gain_of(stumps[1]), weight);
            if last_gain > best.gain() {
                *best = Subtree::new(root, stumps.map(Subtree::stump));
            }
        }
    }

    /// A counting sort of the node's rows by the first cut that sends them left. Also returns the
    /// number of rows that each cut sends left.
    fn rows_by_cut(&self, node: &Node, order: Order) -> (Vec<u32>, Vec<usize>) {
        let n_cuts = order.n_cuts();
        let cut_of_code = order.cut_of_code();
        let ends = self.left_rows(&node.histogram, order);
        let mut next = [0; 256];
        next[1..=n_cuts].iter_mut().zip(&ends).for_each(|(next, &end)| *next = end as u32);
        let codes = &self.table.features[order.feature()].codes[..];
        let mut sorted = vec![0; node.rows.len()];
        for &row in &node.rows {
            let next = &mut next[usize::from(cut_of_code[usize::from(codes[row as usize])])];
            sorted[*next as usize] = row;
            *next += 1;
        }
        (sorted, ends)
    }
}
