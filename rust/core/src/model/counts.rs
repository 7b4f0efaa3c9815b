//! What the training rows in each node really were.
//!
//! A tree's own weights and values usually say that. Class weights, constraints and shrinkage make
//! them say something else, and such a tree holds [`Counts`] beside them.

use super::Tree;
use super::tree::preorder;
use super::values::class_weight;
use crate::Result;
use crate::error::ensure;

/// The figures of some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct RowSummary {
    /// Their number, which is fractional where C4.5 shares rows among branches.
    pub rows: f64,
    /// Their total sample weight.
    pub weight: f64,
    /// Every output's weight by class, end to end; or each output's mean, and then each output's
    /// standard deviation.
    pub figures: Vec<f64>,
}

impl RowSummary {
    pub(crate) fn clear(&mut self) {
        (self.rows, self.weight) = (0.0, 0.0);
        self.figures.fill(0.0);
    }

    /// Takes in other rows. Moments combine as in Chan, Golub and LeVeque (1979).
    fn add(&mut self, other: &Self, is_regression: bool) {
        let total = self.weight + other.weight;
        if !is_regression {
            self.figures.iter_mut().zip(&other.figures).for_each(|(sum, weight)| *sum += weight);
        } else if self.weight == 0.0 {
            self.figures.copy_from_slice(&other.figures);
        } else if other.weight > 0.0 {
            let (share, other_share) = (self.weight / total, other.weight / total);
            let n_outputs = self.figures.len() / 2;
            for output in 0..n_outputs {
                let shift = other.figures[output] - self.figures[output];
                self.figures[output] += other_share * shift;
                // `hypot` squares nothing, so large targets do not overflow.
                let within = libm::hypot(
                    share.sqrt() * self.figures[n_outputs + output],
                    other_share.sqrt() * other.figures[n_outputs + output],
                );
                let between = (share * other_share).sqrt() * shift;
                self.figures[n_outputs + output] = libm::hypot(within, between);
            }
        }
        (self.rows, self.weight) = (self.rows + other.rows, total);
    }
}

/// The [`RowSummary`] of each leaf, without its zeros. An inner node's follows from its leaves'.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// By node. It may end before the last nodes, which then have no rows.
    leaves: Vec<StoredLeaf>,
    figures: Vec<Figure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct StoredLeaf {
    rows: f64,
    weight: f64,
    /// The leaf's part of [`Counts::figures`].
    start: usize,
    end: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Figure {
    position: u32,
    number: f64,
}

impl Counts {
    pub(crate) fn set(&mut self, leaf: usize, summary: &RowSummary) {
        let start = self.figures.len();
        let all =
            (0..).zip(&summary.figures).map(|(position, &number)| Figure { position, number });
        self.figures.extend(all.filter(|figure| figure.number != 0.0));
        if self.leaves.len() <= leaf {
            self.leaves.resize(leaf + 1, StoredLeaf::default());
        }
        let RowSummary { rows, weight, .. } = *summary;
        self.leaves[leaf] = StoredLeaf { rows, weight, start, end: self.figures.len() };
    }

    /// Joins counts that were set for consecutive runs of a tree's leaves, each numbered from zero.
    pub(crate) fn joined(parts: Vec<Self>, tree: &Tree) -> Self {
        let mut leaves = vec![StoredLeaf::default(); tree.nodes.len()];
        let mut figures = Vec::with_capacity(parts.iter().map(|part| part.figures.len()).sum());
        let mut indices = tree.leaf_indices();
        for part in parts {
            let offset = figures.len();
            for (leaf, index) in part.leaves.into_iter().zip(&mut indices) {
                leaves[index] =
                    StoredLeaf { start: offset + leaf.start, end: offset + leaf.end, ..leaf };
            }
            figures.extend(part.figures);
        }
        Self { leaves, figures }
    }

    pub(super) fn weight(&self, leaf: usize) -> f64 {
        self.leaf(leaf).weight
    }

    fn leaf(&self, leaf: usize) -> StoredLeaf {
        self.leaves.get(leaf).copied().unwrap_or_default()
    }

    /// The counts as they are saved: for each leaf its rows, its weight and its number of figures,
    /// then each figure's position and number. Doubles have their bits reversed.
    pub(super) fn to_words(&self, tree: &Tree) -> Vec<u64> {
        let reversed = |number: f64| number.to_bits().reverse_bits();
        let mut words = Vec::new();
        for index in tree.leaf_indices() {
            let StoredLeaf { rows, weight, start, end } = self.leaf(index);
            words.extend([reversed(rows), reversed(weight), (end - start) as u64]);
            for figure in &self.figures[start..end] {
                words.extend([figure.position.into(), reversed(figure.number)]);
            }
        }
        words
    }

    /// Undoes [`Self::to_words`]; `None` unless the words suit the tree.
    pub(super) fn from_words(words: &[u64], tree: &Tree) -> Option<Self> {
        let number = |word: u64| f64::from_bits(word.reverse_bits());
        let mut words = words.iter().copied();
        let mut counts =
            Self { leaves: vec![StoredLeaf::default(); tree.nodes.len()], figures: Vec::new() };
        for index in tree.leaf_indices() {
            let (rows, weight) = (number(words.next()?), number(words.next()?));
            let start = counts.figures.len();
            for _ in 0..words.next()? {
                let position = u32::try_from(words.next()?).ok();
                let position =
                    position.filter(|&position| (position as usize) < tree.n_figures())?;
                counts.figures.push(Figure { position, number: number(words.next()?) });
            }
            counts.leaves[index] = StoredLeaf { rows, weight, start, end: counts.figures.len() };
        }
        words.next().is_none().then_some(counts)
    }
}

impl Tree {
    /// Whether the training rows were counted apart from the tree's own weights and values.
    pub fn has_counts(&self) -> bool {
        self.counts.is_some()
    }

    /// The indices of the leaves.
    pub fn leaf_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&index| self.nodes[index].is_leaf())
    }

    /// The summary of no rows.
    pub fn empty_summary(&self) -> RowSummary {
        RowSummary { rows: 0.0, weight: 0.0, figures: vec![0.0; self.n_figures()] }
    }

    /// Overwrites `summary` with a leaf's rows. A tree without counts gives its own weights and values,
    /// and the root of its impurity as every standard deviation.
    pub fn summarize_leaf(&self, leaf: usize, summary: &mut RowSummary) {
        summary.clear();
        if let Some(counts) = &self.counts {
            let StoredLeaf { rows, weight, start, end } = counts.leaf(leaf);
            (summary.rows, summary.weight) = (rows, weight);
            for figure in &counts.figures[start..end] {
                summary.figures[figure.position as usize] = figure.number;
            }
            return;
        }
        let node = &self.nodes[leaf];
        (summary.rows, summary.weight) = (node.rows.into(), self.weight(node));
        if self.is_regression() {
            let (means, deviations) = summary.figures.split_at_mut(self.value_width());
            self.values.write_leaf(leaf, means);
            let half = self.impurity_exponent.div_euclid(2);
            let variance = libm::scalbn(node.impurity, self.impurity_exponent.rem_euclid(2));
            deviations.fill(libm::scalbn(variance.max(0.0).sqrt(), half));
        } else {
            self.values.for_each_in_leaf(leaf, |position, fraction| {
                summary.figures[position as usize] =
                    libm::scalbn(class_weight(fraction, node), self.weight_exponent);
            });
        }
    }

    /// The rows of any node, in time proportional to its subtree.
    pub fn summary(&self, index: usize) -> RowSummary {
        let (mut total, mut part) = (self.empty_summary(), self.empty_summary());
        for leaf in preorder(&self.nodes, index).filter(|&index| self.nodes[index].is_leaf()) {
            self.summarize_leaf(leaf, &mut part);
            total.add(&part, self.is_regression());
        }
        total
    }

    /// The rows of every node, by index.
    pub fn summaries(&self) -> Vec<RowSummary> {
        let mut summaries = vec![self.empty_summary(); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let (before, after) = summaries.split_at_mut(index + 1);
            if node.is_leaf() {
                self.summarize_leaf(index, &mut before[index]);
            }
            for child in node.children() {
                before[index].add(&after[child - index - 1], self.is_regression());
            }
        }
        summaries
    }

    /// A copy whose counts are the sums of those of some other copies, which counted separate rows.
    pub fn with_summed_counts(&self, parts: &[&Self]) -> Result<Self> {
        let is_copy = |part: &&Self| {
            part.nodes.len() == self.nodes.len() && part.n_figures() == self.n_figures()
        };
        ensure!(parts.iter().all(is_copy), "the counts are those of another tree");
        let (mut total, mut part_rows) = (self.empty_summary(), self.empty_summary());
        let mut counts = Counts::default();
        for leaf in self.leaf_indices() {
            total.clear();
            for part in parts {
                part.summarize_leaf(leaf, &mut part_rows);
                total.add(&part_rows, self.is_regression());
            }
            counts.set(leaf, &total);
        }
        Ok(Self { counts: Some(counts), ..self.clone() })
    }

    fn is_regression(&self) -> bool {
        self.n_classes().is_empty()
    }

    fn n_figures(&self) -> usize {
        self.value_width() * if self.is_regression() { 2 } else { 1 }
    }
}
