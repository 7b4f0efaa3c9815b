//! Finishing a tree greedily, and pruning it to a budget.

use super::search::{Node, Search};
use super::stump::BestSplits;
use super::subtree::{Budget, ScoredSplit, Split, Subtree};

/// A node of a tree that is being grown. Children come after their parent.
struct GrownNode {
    depth_left: usize,
    splits: BestSplits,
    /// The split that it was grown by, and the index of its first child.
    branch: Option<(ScoredSplit, usize)>,
    /// Its rows, while it may yet be split.
    rows: Option<Node>,
}

struct Growth<'a> {
    search: &'a Search<'a>,
    root: &'a Node,
    nodes: Vec<GrownNode>,
}

impl Search<'_> {
    /// Makes the splits of `template`, and goes on best first until there are `extra_leaves` more than
    /// the budget allows. Returns the best tree within the budget that is made of those splits, where
    /// any branch may end in its node's best stump.
    pub fn grow(
        &self,
        node: &Node,
        template: &Subtree,
        budget: Budget,
        extra_leaves: usize,
    ) -> Subtree {
        if budget.depth <= 1 {
            return Subtree::stump(self.best_stump(&node.histogram).filter(|_| budget.depth == 1));
        }
        let mut growth = Growth { search: self, root: node, nodes: Vec::new() };
        let splits = self.best_splits(&node.histogram, true);
        growth.nodes.push(GrownNode { depth_left: budget.depth, splits, branch: None, rows: None });
        growth.follow(0, template);
        // The last leaf comes from a stump.
        while growth.nodes.len().div_ceil(2) + 1 < budget.leaves + extra_leaves
            && !self.runtime.stopped()
            && let Some((index, split)) = growth.most_promising()
        {
            if !growth.expand(index, &split) {
                growth.nodes[index].splits.by_guide = None;
            }
        }
        let gains = growth.gains_by_size(budget.leaves);
        growth.subtree(0, gains[0].len(), &gains)
    }
}

impl Growth<'_> {
    fn follow(&mut self, index: usize, template: &Subtree) {
        let Some(branch) = template.branch().filter(|_| self.nodes[index].depth_left > 1) else {
            return;
        };
        let first_child = self.nodes.len();
        if self.expand(index, &branch.root.split) {
            self.follow(first_child, &branch.children[0]);
            self.follow(first_child + 1, &branch.children[1]);
        } else {
            // One side has too few rows, so the other side's subtree takes the split's place.
            let rows = &self.rows_of(index).rows;
            let [left, right] = self.search.table.partition(rows, &branch.root.split);
            self.follow(index, &branch.children[usize::from(left.len() < right.len())]);
        }
    }

    fn rows_of(&self, index: usize) -> &Node {
        self.nodes[index].rows.as_ref().unwrap_or(self.root)
    }

    /// The leaf that the guide expects most of, with its split.
    fn most_promising(&self) -> Option<(usize, Split)> {
        let leaves = self.nodes.iter().enumerate().filter(|(_, node)| node.branch.is_none());
        let splits =
            leaves.filter_map(|(index, node)| Some((index, node.splits.by_guide.as_ref()?)));
        let (index, best) = splits.max_by(|(_, a), (_, b)| a.gain.total_cmp(&b.gain))?;
        Some((index, best.split))
    }

    /// Splits a leaf, unless a child would have too few rows.
    fn expand(&mut self, index: usize, split: &Split) -> bool {
        let Some(children) = self.search.divide(self.rows_of(index), split) else { return false };
        let [left, right] = children.each_ref().map(|child| &child.histogram.totals);
        let first_child = self.nodes.len();
        let parent = &mut self.nodes[index];
        parent.branch = Some((self.search.scored(*split, left, right), first_child));
        parent.rows = None;
        let depth_left = parent.depth_left - 1;
        for child in children {
            let splits = self.search.best_splits(&child.histogram, depth_left > 1);
            let rows = (depth_left > 1).then_some(child);
            self.nodes.push(GrownNode { depth_left, splits, branch: None, rows });
        }
        true
    }

    /// By node, the most that it can gain with at most one leaf, two leaves and so on.
    fn gains_by_size(&self, max_leaves: usize) -> Vec<Vec<f64>> {
        let mut gains = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let mut best = vec![0.0];
            best.extend(node.splits.by_objective.map(|stump| stump.gain));
            if let Some((root, first_child)) = node.branch {
                let (left, right): (&Vec<f64>, &Vec<f64>) =
                    (&gains[first_child], &gains[first_child + 1]);
                best.resize((left.len() + right.len()).min(max_leaves), best[best.len() - 1]);
                for (left_splits, left) in left.iter().enumerate() {
                    for (best, right) in best.iter_mut().skip(left_splits + 1).zip(right) {
                        *best = best.max(root.gain + left + right);
                    }
                }
            }
            gains[index] = best;
        }
        gains
    }

    /// The smallest of a node's best subtrees that have at most so many leaves.
    fn subtree(&self, index: usize, max_leaves: usize, gains: &[Vec<f64>]) -> Subtree {
        let (node, goal) = (&self.nodes[index], gains[index][max_leaves - 1]);
        let leaves = 1 + gains[index].partition_point(|&gain| gain < goal);
        if leaves == 1 {
            return Subtree::LEAF;
        }
        if let Some((root, first_child)) = node.branch {
            let (left, right) = (&gains[first_child], &gains[first_child + 1]);
            for left_leaves in leaves.saturating_sub(right.len()).max(1)..leaves.min(left.len() + 1)
            {
                let right_leaves = leaves - left_leaves;
                if root.gain + left[left_leaves - 1] + right[right_leaves - 1] == goal {
                    let left = self.subtree(first_child, left_leaves, gains);
                    return Subtree::new(
                        root,
                        [left, self.subtree(first_child + 1, right_leaves, gains)],
                    );
                }
            }
        }
        Subtree::stump(node.splits.by_objective)
    }
}
