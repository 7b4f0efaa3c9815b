//! Walking a lopsided tree, such as flags and sparse columns give.
//!
//! Nearly every row takes the larger child, so the processor can run ahead on a guess instead of waiting
//! for each comparison. Each node is followed by its larger child, and a row runs along until it strays.

use crate::model::{Node, Rule, Tree};

/// A tree is lopsided if fewer than one in this many of its training rows' steps were to a smaller child.
const STEPS_PER_STRAY: i64 = 16;

struct Step {
    /// The values that go on to the next step; none do from a leaf or from a test of levels.
    low: f64,
    high: f64,
    feature: u32,
    node: u32,
}

pub struct Trail {
    steps: Vec<Step>,
    /// By node, its place among the steps.
    places: Vec<u32>,
}

pub fn is_lopsided(tree: &Tree) -> bool {
    let inner = tree.nodes.iter().filter(|node| node.test.is_some());
    let strays = |node: &Node| tree.nodes[node.children()].iter().map(|child| child.rows).min();
    let margin =
        |node: &Node| i64::from(node.rows) - STEPS_PER_STRAY * i64::from(strays(node).unwrap_or(0));
    inner.map(margin).sum::<i64>() > 0
}

impl Trail {
    /// Takes a binary tree.
    pub fn new(tree: &Tree) -> Self {
        let (mut steps, mut places) =
            (Vec::with_capacity(tree.nodes.len()), vec![0; tree.nodes.len()]);
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            places[index] = steps.len() as u32;
            let mut step = Step { low: f64::NAN, high: f64::NAN, feature: 0, node: index as u32 };
            if let Some(test) = tree.nodes[index].test {
                let left = tree.nodes[index].children().start;
                let left_is_larger = tree.nodes[left].rows >= tree.nodes[left + 1].rows;
                pending.extend(if left_is_larger { [left + 1, left] } else { [left, left + 1] });
                step.feature = test.feature;
                (step.low, step.high) = match test.rule {
                    Rule::Threshold(threshold) if left_is_larger => (f64::NEG_INFINITY, threshold),
                    Rule::Threshold(threshold @ ..f64::INFINITY) => {
                        (threshold.next_up(), f64::INFINITY)
                    }
                    _ => (f64::NAN, f64::NAN),
                };
            }
            steps.push(step);
        }
        Self { steps, places }
    }

    /// The index of a row's leaf.
    #[inline(always)]
    pub fn leaf(&self, tree: &Tree, value: impl Fn(usize) -> f64) -> u32 {
        let mut place = 0;
        loop {
            let strays =
                |step: &&Step| !(step.low..=step.high).contains(&value(step.feature as usize));
            let step = self.steps[place..].iter().find(strays).expect("every run ends in a leaf");
            let node = &tree.nodes[step.node as usize];
            let Some(test) = tree.test(node) else { return step.node };
            let child = node.first_child as usize
                + usize::from(!test.goes_left(value(step.feature as usize)));
            place = self.places[child] as usize;
        }
    }
}
