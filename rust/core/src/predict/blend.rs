//! Predicting with a tree whose nodes may have many children, or send a row to all of them.

use foldhash::HashMap;

use super::{BLOCK_ROWS, TASK_ROWS};
use crate::Result;
use crate::data::Features;
use crate::model::{Node, Tree};
use crate::runtime::Runtime;

/// A node with more children than this has its leaves blended in advance.
const FEW_CHILDREN: usize = 16;

/// A wide node's children, as a row that goes to all of them sees them.
struct Fan {
    /// The sum of the leaves' values, each times its share.
    leaves: Vec<f64>,
    inner: Vec<(usize, f64)>,
    heaviest: usize,
}

/// Follows rows down every branch that they take.
pub struct Blender {
    fans: HashMap<usize, Fan>,
}

impl Blender {
    pub fn new(tree: &Tree) -> Self {
        let wide = tree.nodes.iter().enumerate().filter(|(_, n)| n.children().len() > FEW_CHILDREN);
        let fan = |(index, node)| {
            let (leaves, heaviest) = (vec![0.0; tree.value_width()], heaviest_child(tree, node));
            let mut fan = Fan { leaves, inner: Vec::new(), heaviest };
            for (child, share) in tree.shares(node) {
                match tree.nodes[child].test {
                    None => tree.values.add_leaf(child, share, &mut fan.leaves),
                    Some(_) => fan.inner.push((child, share)),
                }
            }
            (index, fan)
        };
        Self { fans: wide.map(fan).collect() }
    }

    /// One row's leaf. Where the row is blended, this follows the heaviest child.
    pub fn leaf(&self, tree: &Tree, value: impl Fn(u32) -> f64) -> usize {
        let mut index = tree.descend(0, &value);
        while tree.nodes[index].test.is_some() {
            let heaviest = match self.fans.get(&index) {
                Some(fan) => fan.heaviest,
                None => heaviest_child(tree, &tree.nodes[index]),
            };
            index = tree.descend(heaviest, &value);
        }
        index
    }

    /// Calls `write` with each row's value and its `width` items of `out`.
    pub fn for_each_value<T: Send>(
        &self,
        (tree, features): (&Tree, &Features),
        out: &mut [T],
        width: usize,
        runtime: &Runtime,
        write: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<()> {
        let tasks = (0..).step_by(TASK_ROWS).zip(out.chunks_mut(TASK_ROWS * width));
        runtime.map(usize::MAX, tasks, |(start, out)| {
            let (mut sum, mut pending) = (vec![0.0; tree.value_width()], Vec::new());
            for (row, out) in (start..).zip(out.chunks_exact_mut(width)) {
                if row % BLOCK_ROWS == 0 && runtime.stopped() {
                    return;
                }
                sum.fill(0.0);
                self.add_value(tree, |feature| features.get(feature, row), &mut pending, &mut sum);
                write(&sum, out);
            }
        });
        runtime.check()
    }

    fn add_value(
        &self,
        tree: &Tree,
        value: impl Fn(u32) -> f64,
        pending: &mut Vec<(usize, f64)>,
        sum: &mut [f64],
    ) {
        pending.push((0, 1.0));
        while let Some((start, weight)) = pending.pop() {
            let index = tree.descend(start, &value);
            let (node, scaled) = (&tree.nodes[index], |(child, share)| (child, weight * share));
            if node.test.is_none() {
                tree.values.add_leaf(index, weight, sum);
            } else if let Some(fan) = self.fans.get(&index) {
                sum.iter_mut().zip(&fan.leaves).for_each(|(sum, leaves)| *sum += weight * leaves);
                pending.extend(fan.inner.iter().copied().map(scaled));
            } else {
                pending.extend(tree.shares(node).map(scaled));
            }
        }
    }
}

/// The first of the children with the greatest weight.
fn heaviest_child(tree: &Tree, node: &Node) -> usize {
    let weight = |child: usize| tree.nodes[child].weight;
    let heavier = |best, child| if weight(child) > weight(best) { child } else { best };
    node.children().reduce(heavier).expect("an inner node has children")
}
