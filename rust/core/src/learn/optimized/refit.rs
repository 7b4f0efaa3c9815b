//! Choosing each split anew, given the subtrees below it.
//!
//! If the leaves' predictions are held fixed, each row would rather go left or right by some amount,
//! and the best split is the one whose left side has the greatest sum of those. This is tree
//! alternating optimisation (Carreira-Perpiñán and Tavallali, 2018).

use super::search::{Node, Search};
use super::subtree::{Budget, ScoredSplit, Split, Subtree};
use super::table::Term;

impl Search<'_> {
    /// Refits a tree's splits and moves its leaves between branches, for as long as that gains.
    pub fn refit(
        &self,
        node: &Node,
        mut tree: Subtree,
        budget: Budget,
        max_rounds: usize,
    ) -> Subtree {
        let extra_leaves = if budget.is_full() { 0 } else { budget.leaves.div_ceil(2) };
        let mut leaves = [vec![0; self.table.n_rows()], vec![0; self.table.n_rows()]];
        for _ in (0..max_rounds).take_while(|_| !self.runtime.stopped()) {
            let template = self.refit_splits(&node.rows, &tree, None, &mut leaves);
            let refitted = self.grow(node, &template, budget, extra_leaves);
            if !refitted.beats(&tree) {
                break;
            }
            tree = refitted;
        }
        tree
    }

    /// Refits each split from the top down, but for stumps. `stats` are the leaves' end to end, if
    /// they are known, and `leaves` is scratch space.
    fn refit_splits(
        &self,
        rows: &[u32],
        tree: &Subtree,
        stats: Option<&[f64]>,
        leaves: &mut [Vec<u16>; 2],
    ) -> Subtree {
        let Some(branch) = tree.branch().filter(|_| tree.leaves() > 2) else { return tree.clone() };
        let [left, right] = &branch.children;
        self.find_leaves(rows, left, 0, &mut leaves[0]);
        self.find_leaves(rows, right, left.leaves(), &mut leaves[1]);
        let mut split = branch.root.split;
        let measure = |split: &Split| self.leaf_stats(rows, split, leaves, tree.leaves());
        let mut stats = stats.map_or_else(|| measure(&split), <[f64]>::to_vec);
        if let Some(new_split) = self.better_routing(rows, &split, leaves, &stats) {
            let new_stats = measure(&new_split);
            let gain = self.total_score(&new_stats) - self.total_score(&stats);
            if gain > self.prices[new_split.feature] - self.prices[split.feature] {
                (split, stats) = (new_split, new_stats);
            }
        }
        let [left_rows, right_rows] = self.table.partition(rows, &split);
        let (left_stats, right_stats) = stats.split_at(left.leaves() * self.objective.width());
        let left = self.refit_splits(&left_rows, left, Some(left_stats), leaves);
        let right = self.refit_splits(&right_rows, right, Some(right_stats), leaves);
        Subtree::unscored(split, [left, right])
    }

    /// Writes, by row, the leaf of `tree` that it would reach. Leaves are numbered from `first_leaf`.
    fn find_leaves(&self, rows: &[u32], tree: &Subtree, first_leaf: usize, out: &mut [u16]) {
        let Some(branch) = tree.branch() else {
            return rows.iter().for_each(|&row| out[row as usize] = first_leaf as u16);
        };
        let ([left, right], split) = (&branch.children, &branch.root.split);
        if tree.leaves() == 2 {
            let (codes, goes_left) =
                (&self.table.features[split.feature].codes[..], split.left.flags());
            for &row in rows {
                let is_left = goes_left[usize::from(codes[row as usize])];
                out[row as usize] = first_leaf as u16 + 1 - u16::from(is_left);
            }
            return;
        }
        let [left_rows, right_rows] = self.table.partition(rows, split);
        self.find_leaves(&left_rows, left, first_leaf, out);
        self.find_leaves(&right_rows, right, first_leaf + left.leaves(), out);
    }

    /// The leaves' stats end to end, if `split` chooses between each row's two `leaves`.
    fn leaf_stats(
        &self,
        rows: &[u32],
        split: &Split,
        leaves: &[Vec<u16>; 2],
        n_leaves: usize,
    ) -> Vec<f64> {
        let (codes, goes_left) =
            (&self.table.features[split.feature].codes[..], split.left.flags());
        let (width, leaves) = (self.objective.width(), [&leaves[1][..], &leaves[0][..]]);
        let mut stats = vec![0.0; n_leaves * width];
        self.table.for_each_term(
            rows,
            #[inline(always)]
            |row, term| {
                let is_left = goes_left[usize::from(codes[row as usize])] & 1;
                let leaf = usize::from(leaves[usize::from(is_left)][row as usize]);
                stats[leaf * width + term.channel as usize] += f64::from(term.value);
            },
        );
        stats
    }

    fn total_score(&self, leaf_stats: &[f64]) -> f64 {
        leaf_stats
            .chunks_exact(self.objective.width())
            .map(|stats| self.objective.score(stats))
            .sum()
    }

    /// The split that best chooses between each row's two leaves, which predict from `leaf_stats`,
    /// unless it is `current`.
    fn better_routing(
        &self,
        rows: &[u32],
        current: &Split,
        leaves: &[Vec<u16>; 2],
        leaf_stats: &[f64],
    ) -> Option<Split> {
        let width = self.objective.width();
        let mut gradients = Vec::with_capacity(leaf_stats.len());
        for stats in leaf_stats.chunks_exact(width) {
            self.objective.append_gradient(stats, &mut gradients);
        }
        let (left_leaves, right_leaves, gradients) =
            (&leaves[0][..], &leaves[1][..], &gradients[..]);
        let preference = |row: u32, term: Term| {
            let slope = |leaves: &[u16]| {
                gradients[usize::from(leaves[row as usize]) * width + term.channel as usize]
            };
            (slope(left_leaves) - slope(right_leaves)) as f32 * term.value
        };
        let part_sums = |rows: &[u32]| {
            // Under a count of errors, most rows fare alike on both sides and can be left out.
            let (mut kept, mut n_kept) = (vec![(0, 0.0); rows.len()], 0);
            let mut keep = |row: u32, preference: f32| {
                kept[n_kept] = (row, preference);
                n_kept += usize::from(preference != 0.0);
            };
            match self.table.single_terms() {
                Some(terms) => {
                    rows.iter().for_each(|&row| keep(row, preference(row, terms[row as usize])))
                }
                None => {
                    for &row in rows {
                        keep(
                            row,
                            self.table.terms(row).iter().map(|&term| preference(row, term)).sum(),
                        );
                    }
                }
            }
            let mut histogram = self.layout.empty_histogram(1);
            let mut total = 0.0;
            for &(row, preference) in &kept[..n_kept] {
                self.layout.add_to_slots(row, preference, &mut histogram.sums);
                total += f64::from(preference);
            }
            histogram.totals[0] = total;
            histogram
        };
        let histogram = self.layout.sum_of_parts(1, rows, self.runtime, &part_sums);
        self.greatest_left_sum(&histogram.sums, histogram.totals[0]).filter(|best| best != current)
    }

    /// The split whose left side has the greatest sum of a one-channel histogram, beyond its price.
    fn greatest_left_sum(&self, sums: &[f32], total: f64) -> Option<Split> {
        let mut best = None::<ScoredSplit>;
        let to_beat = |best: &Option<ScoredSplit>| best.map_or(f64::NEG_INFINITY, |best| best.gain);
        for lane in &self.layout.lanes {
            let (mut prefix, price) = (0.0, self.prices[lane.feature]);
            for cut in 0..lane.cuts.len() {
                prefix += f64::from(sums[lane.slot(cut)]);
                let gain = prefix.max(total - prefix) - price;
                if gain > to_beat(&best) {
                    let mut split = lane.split(cut);
                    if total - prefix > prefix {
                        split.left = self.table.features[lane.feature].other_codes(split.left);
                    }
                    best = Some(ScoredSplit { split, gain });
                }
            }
        }
        for slots in &self.layout.categorical {
            let levels = slots.codes.iter().zip(&sums[slots.first_slot..]);
            let left = levels.filter(|(_, sum)| **sum > 0.0);
            let gain = left.clone().map(|(_, &sum)| f64::from(sum)).sum::<f64>()
                - self.prices[slots.feature];
            if gain > to_beat(&best) {
                let split =
                    Split { feature: slots.feature, left: left.map(|(&code, _)| code).collect() };
                best = Some(ScoredSplit { split, gain });
            }
        }
        best.map(|best| best.split)
    }
}
