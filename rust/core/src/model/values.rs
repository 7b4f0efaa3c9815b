//! What each node predicts: a number per output, or every output's class fractions end to end.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::tree::preorder;
use super::{DecisionRule, Node};

/// With more classes than this, only the fractions above zero are stored, and only for leaves.
/// Saved trees depend on it.
const MAX_DENSE_CLASSES: usize = 4;
/// In [`Values::pure_classes`], a node that holds several classes.
const IMPURE: u8 = u8::MAX;

/// The values of a tree's nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    /// Per output; empty for regression.
    n_classes: Vec<u32>,
    width: u32,
    storage: Storage,
}

#[derive(Clone, Debug, PartialEq)]
enum Storage {
    /// Every node's value, row by row.
    Dense(Vec<f64>),
    /// By node, its part of `fractions`. An inner node has none: its value is the weighted mean of
    /// its leaves' values.
    Sparse { spans: Vec<Span>, fractions: Vec<Fraction> },
}

/// One leaf's part of a list of fractions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Span {
    start: usize,
    len: u32,
}

impl Span {
    #[inline]
    fn of(self, fractions: &[Fraction]) -> &[Fraction] {
        &fractions[self.start..][..self.len as usize]
    }
}

/// A class's share of a leaf's weight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Fraction {
    /// The class's position in the leaf's value.
    pub position: u32,
    pub fraction: f64,
}

impl Values {
    pub fn for_regression(n_outputs: usize) -> Self {
        Self { n_classes: Vec::new(), width: n_outputs as u32, storage: Storage::Dense(Vec::new()) }
    }

    pub fn for_classes(n_classes: &[u32]) -> Self {
        let width: u32 = n_classes.iter().sum();
        let storage = match width as usize {
            0..=MAX_DENSE_CLASSES => Storage::Dense(Vec::new()),
            _ => Storage::Sparse { spans: Vec::new(), fractions: Vec::new() },
        };
        Self { n_classes: n_classes.to_vec(), width, storage }
    }

    pub fn empty_like(&self) -> Self {
        match self.n_classes.as_slice() {
            [] => Self::for_regression(self.width()),
            n_classes => Self::for_classes(n_classes),
        }
    }

    pub fn width(&self) -> usize {
        self.width as usize
    }

    pub fn n_classes(&self) -> &[u32] {
        &self.n_classes
    }

    pub fn n_outputs(&self) -> usize {
        if self.n_classes.is_empty() { self.width() } else { self.n_classes.len() }
    }

    /// Every node's value, row by row, if they are all stored.
    pub fn dense(&self) -> Option<&[f64]> {
        if let Storage::Dense(values) = &self.storage { Some(values) } else { None }
    }

    pub fn dense_mut(&mut self) -> Option<&mut Vec<f64>> {
        if let Storage::Dense(values) = &mut self.storage { Some(values) } else { None }
    }

    /// Whether the value of such a node is stored. If not, [`Self::set`] takes an empty value for it.
    pub fn stores(&self, is_leaf: bool) -> bool {
        is_leaf || matches!(self.storage, Storage::Dense(_))
    }

    /// Sets a node's value.
    #[inline]
    pub fn set(&mut self, node: usize, value: &[f64]) {
        self.extend_to(node + 1);
        self.set_numbers(node, (0..).zip(value.iter().copied()));
    }

    /// Sets numbers of a node's value, each given after its position. There must be room for the node.
    /// Numbers that are never set are zero.
    #[inline(always)]
    pub fn set_numbers(&mut self, node: usize, numbers: impl Iterator<Item = (u32, f64)>) {
        let width = self.width();
        match &mut self.storage {
            Storage::Dense(values) => {
                numbers.for_each(|(position, number)| {
                    values[node * width + position as usize] = number
                });
            }
            Storage::Sparse { spans, fractions } => {
                let start = fractions.len();
                let all = numbers.map(|(position, fraction)| Fraction { position, fraction });
                fractions.extend(all.filter(|entry| entry.fraction != 0.0));
                spans[node] = Span { start, len: (fractions.len() - start) as u32 };
            }
        }
    }

    /// Makes room for just `n_nodes` nodes.
    pub fn resize(&mut self, n_nodes: usize) {
        let width = self.width();
        match &mut self.storage {
            Storage::Dense(values) => values.resize(n_nodes * width, 0.0),
            Storage::Sparse { spans, .. } => spans.resize(n_nodes, Span::default()),
        }
    }

    /// Makes room for at least `n_nodes` nodes.
    #[inline]
    pub fn extend_to(&mut self, n_nodes: usize) {
        let has_room = match &self.storage {
            Storage::Dense(values) => values.len() >= n_nodes * self.width(),
            Storage::Sparse { spans, .. } => spans.len() >= n_nodes,
        };
        if !has_room {
            self.resize(n_nodes);
        }
    }

    /// Gives `slot` the value of a subtree's root, and appends the values of its other nodes.
    pub fn graft(&mut self, slot: usize, subtree: &Self) {
        let width = self.width();
        match (&mut self.storage, &subtree.storage) {
            (Storage::Dense(values), Storage::Dense(new_values)) => {
                values[slot * width..][..width].copy_from_slice(&new_values[..width]);
                values.extend_from_slice(&new_values[width..]);
            }
            (
                Storage::Sparse { spans, fractions },
                Storage::Sparse { spans: new_spans, fractions: new_fractions },
            ) => {
                let moved = |span: &Span| Span { start: span.start + fractions.len(), ..*span };
                let mut new_spans = new_spans.iter().map(moved);
                spans[slot] = new_spans.next().expect("a subtree has a root");
                spans.extend(new_spans);
                fractions.extend_from_slice(new_fractions);
            }
            _ => unreachable!("parts of one tree are stored alike"),
        }
    }

    /// Writes a leaf's value to `out`, which must hold zeros.
    #[inline]
    pub fn write_leaf(&self, leaf: usize, out: &mut [f64]) {
        match &self.storage {
            // Short values are copied by hand, which saves a call to `memcpy` for each row.
            Storage::Dense(values) => match out {
                [single] => *single = values[leaf],
                [first, second] => (*first, *second) = (values[2 * leaf], values[2 * leaf + 1]),
                _ => out.copy_from_slice(&values[leaf * out.len()..][..out.len()]),
            },
            Storage::Sparse { spans, fractions } => {
                for entry in spans[leaf].of(fractions) {
                    out[entry.position as usize] = entry.fraction;
                }
            }
        }
    }

    /// Calls `visit` with each stored number of a leaf's value: first its position, then the number.
    pub fn for_each_in_leaf(&self, leaf: usize, mut visit: impl FnMut(u32, f64)) {
        match &self.storage {
            Storage::Dense(values) => {
                for (position, &number) in (0..).zip(&values[leaf * self.width()..][..self.width()])
                {
                    visit(position, number);
                }
            }
            Storage::Sparse { spans, fractions } => {
                for entry in spans[leaf].of(fractions) {
                    visit(entry.position, entry.fraction);
                }
            }
        }
    }

    /// Adds a leaf's value, times `share`, to `sum`.
    pub fn add_leaf(&self, leaf: usize, share: f64, sum: &mut [f64]) {
        match &self.storage {
            Storage::Dense(values) => {
                let value = &values[leaf * sum.len()..];
                sum.iter_mut().zip(value).for_each(|(sum, value)| *sum += share * value);
            }
            Storage::Sparse { spans, fractions } => {
                for entry in spans[leaf].of(fractions) {
                    sum[entry.position as usize] += share * entry.fraction;
                }
            }
        }
    }

    /// For each node, the class that has all of its weight, or else a number beyond the classes.
    ///
    /// Empty where such a table would not help: unless there is one output, its classes fit in a
    /// byte, and nine leaves in ten are pure.
    pub fn pure_classes(&self) -> Vec<u8> {
        if !matches!(self.n_classes[..], [n_classes] if n_classes < IMPURE.into()) {
            return Vec::new();
        }
        let classes: Vec<u8> = match &self.storage {
            Storage::Dense(values) => {
                let pure_class = |value: &[f64]| {
                    let n_zeros = value.iter().filter(|&&fraction| fraction == 0.0).count();
                    let class = (0..).zip(value).fold(IMPURE, |found, (class, &fraction)| {
                        select_unpredictable(fraction == 1.0, class, found)
                    });
                    select_unpredictable(n_zeros + 1 == value.len(), class, IMPURE)
                };
                values.chunks_exact(self.width()).map(pure_class).collect()
            }
            Storage::Sparse { spans, fractions } => {
                let pure_class = |span: &Span| {
                    let first = fractions.get(span.start).copied().unwrap_or_default();
                    let is_pure = (span.len == 1) & (first.fraction == 1.0);
                    select_unpredictable(is_pure, first.position as u8, IMPURE)
                };
                spans.iter().map(pure_class).collect()
            }
        };
        // Half of the nodes are leaves, so nine leaves in ten are nine nodes in twenty.
        let n_pure = classes.iter().filter(|&&class| class != IMPURE).count();
        if 20 * n_pure >= 9 * classes.len() { classes } else { Vec::new() }
    }

    /// Writes the class that `rule` gives a node, for each output.
    pub fn write_classes(&self, nodes: &[Node], node: usize, rule: DecisionRule, out: &mut [u32]) {
        fn write(out: &mut [u32], classes: impl Iterator<Item = u32>) {
            out.iter_mut().zip(classes).for_each(|(slot, class)| *slot = class);
        }
        match &self.storage {
            Storage::Dense(values) => {
                write(out, rule.decide(&values[node * self.width()..][..self.width()]));
            }
            Storage::Sparse { spans, fractions } if nodes[node].is_leaf() => {
                write(out, rule.decide_sparse(spans[node].of(fractions)));
            }
            Storage::Sparse { .. } => write(out, rule.decide(&self.of_subtree(nodes, node, true))),
        }
    }

    /// The class that `rule` gives each leaf, by node and output. Inner nodes have zeros.
    pub fn leaf_classes(&self, nodes: &[Node], rule: DecisionRule) -> Vec<u32> {
        let mut classes = vec![0; nodes.len() * self.n_outputs()];
        for (index, out) in classes.chunks_exact_mut(self.n_outputs()).enumerate() {
            if nodes[index].is_leaf() {
                self.write_classes(nodes, index, rule, out);
            }
        }
        classes
    }

    /// The value to store for a copy of the node `root`, which is to be a leaf if `as_leaf`.
    pub fn of_subtree(&self, nodes: &[Node], root: usize, as_leaf: bool) -> Vec<f64> {
        if !self.stores(as_leaf) {
            return Vec::new();
        }
        let mut value = vec![0.0; self.width()];
        match &self.storage {
            Storage::Sparse { spans, fractions }
                if !nodes[root].is_leaf() && nodes[root].weight > 0.0 =>
            {
                for index in preorder(nodes, root) {
                    for entry in spans[index].of(fractions) {
                        value[entry.position as usize] +=
                            class_weight(entry.fraction, &nodes[index]);
                    }
                }
                value.iter_mut().for_each(|weight| *weight /= nodes[root].weight);
            }
            Storage::Sparse { .. } => self.write_leaf(first_leaf(nodes, root), &mut value),
            Storage::Dense(_) => self.write_leaf(root, &mut value),
        }
        value
    }

    /// Calls `visit` with each node's index and value, children before parents.
    pub fn for_each(&self, nodes: &[Node], mut visit: impl FnMut(usize, &[f64])) {
        /// A node on the path from the root to the current one.
        struct Ancestor {
            index: usize,
            unvisited_children: Range<usize>,
            /// The class weights of the children visited so far.
            class_weights: Vec<f64>,
        }

        let width = self.width();
        if let Storage::Dense(values) = &self.storage {
            for (index, value) in values.chunks_exact(width).enumerate().rev() {
                visit(index, value);
            }
            return;
        }
        let enter = |index: usize| Ancestor {
            index,
            unvisited_children: nodes[index].children(),
            class_weights: vec![0.0; width],
        };
        let mut path = vec![enter(0)];
        while let Some(mut current) = path.pop() {
            if let Some(child) = current.unvisited_children.next() {
                path.extend([current, enter(child)]);
                continue;
            }
            let node = &nodes[current.index];
            let mut value = current.class_weights;
            if node.is_leaf() || node.weight == 0.0 {
                self.write_leaf(first_leaf(nodes, current.index), &mut value);
            } else {
                value.iter_mut().for_each(|weight| *weight /= node.weight);
            }
            visit(current.index, &value);
            if let Some(parent) = path.last_mut() {
                for (sum, fraction) in parent.class_weights.iter_mut().zip(value) {
                    *sum += class_weight(fraction, node);
                }
            }
        }
    }

    /// Sparse values as they are saved: for each leaf its number of fractions, then each one's
    /// position and reversed bits. Empty if the values are dense.
    pub fn sparse_words(&self, nodes: &[Node]) -> Vec<u64> {
        let Storage::Sparse { spans, fractions } = &self.storage else { return Vec::new() };
        let mut words = Vec::new();
        for (span, _) in spans.iter().zip(nodes).filter(|(_, node)| node.is_leaf()) {
            words.push(span.len.into());
            for entry in span.of(fractions) {
                words.extend([entry.position.into(), entry.fraction.to_bits().reverse_bits()]);
            }
        }
        words
    }

    /// Rebuilds saved values; `None` unless every access that `nodes` can cause is within bounds.
    pub fn restore(
        n_classes: &[u32],
        width: u32,
        nodes: &[Node],
        dense: Vec<f64>,
        sparse_words: &[u64],
    ) -> Option<Self> {
        let mut values = Self::checked(n_classes, width)?;
        let mut words = sparse_words.iter().copied();
        match &mut values.storage {
            Storage::Dense(values) => {
                if dense.len() != nodes.len().checked_mul(width as usize)? {
                    return None;
                }
                *values = dense;
            }
            Storage::Sparse { spans, fractions } => {
                if !dense.is_empty() {
                    return None;
                }
                for node in nodes {
                    let len = if node.is_leaf() { words.next()?.try_into().ok()? } else { 0 };
                    spans.push(Span { start: fractions.len(), len });
                    for _ in 0..len {
                        let position = words.next().filter(|&position| position < width.into())?;
                        let fraction = f64::from_bits(words.next()?.reverse_bits());
                        fractions.push(Fraction { position: position as u32, fraction });
                    }
                }
            }
        }
        words.next().is_none().then_some(values)
    }

    /// Values for no nodes yet. `None` unless there is an output, every output of a classifier has
    /// a class, and its classes number `width` in all.
    pub(super) fn checked(n_classes: &[u32], width: u32) -> Option<Self> {
        if n_classes.is_empty() {
            return (width > 0).then(|| Self::for_regression(width as usize));
        }
        let total: u64 = n_classes.iter().map(|&count| u64::from(count)).sum();
        (total == width.into() && !n_classes.contains(&0)).then(|| Self::for_classes(n_classes))
    }
}

/// The first leaf at or below a node. Its value is that of a node without weight, whose leaves are alike.
fn first_leaf(nodes: &[Node], root: usize) -> usize {
    preorder(nodes, root).find(|&index| nodes[index].is_leaf()).unwrap_or(root)
}

/// A class's weight in a node. Whole weights come back exactly, so that classes that are tied in a
/// pruned node stay tied.
pub(super) fn class_weight(fraction: f64, node: &Node) -> f64 {
    let weight = fraction * node.weight;
    let rounded = f64::from(weight as f32);
    if rounded / node.weight == fraction { rounded } else { weight }
}
