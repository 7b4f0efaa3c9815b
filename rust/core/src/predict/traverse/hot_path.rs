//! Descending a lopsided tree, such as flags and sparse columns give.
//!
//! Nearly every row takes the larger child, so here branch prediction works: the processor runs
//! ahead instead of waiting for each comparison. As a compiler lays out hot code (Pettis and Hansen,
//! "Profile guided code positioning", 1990), each node is followed in memory by its larger child. A
//! row scans along until it fails a test, and only then jumps.

use crate::model::{Rule, Tree};

/// A tree is lopsided if fewer than one in this many of its training rows' steps were to a smaller child.
const STEPS_PER_JUMP: i64 = 16;

struct Step {
    /// The values from `low` to `high` go on to the next step. Both are NaN, which no value passes, in
    /// a leaf and in a test of levels.
    low: f64,
    high: f64,
    feature: u32,
    node: u32,
}

pub struct HotPath {
    steps: Vec<Step>,
    /// By node, its position among the steps.
    positions: Vec<u32>,
}

pub fn is_lopsided(tree: &Tree) -> bool {
    let (mut n_steps, mut n_jumps) = (0, 0);
    for node in &tree.nodes {
        if let Some(smaller) = tree.nodes[node.children()].iter().map(|child| child.rows).min() {
            n_steps += i64::from(node.rows);
            n_jumps += i64::from(smaller);
        }
    }
    n_steps > STEPS_PER_JUMP * n_jumps
}

impl HotPath {
    /// Takes a binary tree.
    pub fn new(tree: &Tree) -> Self {
        let mut steps = Vec::with_capacity(tree.nodes.len());
        let mut positions = vec![0; tree.nodes.len()];
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            positions[index] = steps.len() as u32;
            let mut step = Step { low: f64::NAN, high: f64::NAN, feature: 0, node: index as u32 };
            if let Some(test) = tree.nodes[index].test {
                let left = tree.nodes[index].children().start;
                let left_is_larger = tree.nodes[left].rows >= tree.nodes[left + 1].rows;
                pending.extend(if left_is_larger { [left + 1, left] } else { [left, left + 1] });
                step.feature = test.feature;
                (step.low, step.high) = match test.rule {
                    Rule::Threshold(threshold) if left_is_larger => (f64::NEG_INFINITY, threshold),
                    Rule::Threshold(threshold) if threshold < f64::INFINITY => {
                        (threshold.next_up(), f64::INFINITY)
                    }
                    _ => (f64::NAN, f64::NAN),
                };
            }
            steps.push(step);
        }
        Self { steps, positions }
    }

    /// The index of a row's leaf.
    #[inline(always)]
    pub fn leaf(&self, tree: &Tree, value: impl Fn(usize) -> f64) -> u32 {
        let mut position = 0;
        loop {
            let fails =
                |step: &&Step| !(step.low..=step.high).contains(&value(step.feature as usize));
            let step =
                self.steps[position..].iter().find(fails).expect("every path ends in a leaf");
            let node = &tree.nodes[step.node as usize];
            let Some(test) = tree.test(node) else { return step.node };
            let goes_right = !test.goes_left(value(step.feature as usize));
            position = self.positions[node.first_child as usize + usize::from(goes_right)] as usize;
        }
    }
}
