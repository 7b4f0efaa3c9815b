//! What each node predicts: a number per output, or every output's class fractions end to end.

use std::hint::select_unpredictable;

use super::Node;
use super::tree::preorder;

/// With more classes than this, only the fractions above zero are stored, and only for leaves.
/// Saved trees depend on it.
const MAX_DENSE_CLASSES: usize = 4;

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
    Dense(Vec<f64>),
    /// A leaf has a start and a length in `fractions`. An inner node's value is the weighted mean
    /// of its leaves'.
    Sparse {
        spans: Vec<(usize, u32)>,
        fractions: Vec<(u32, f64)>,
    },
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

    /// Whether [`Self::set`] is to be given such a node's value, rather than nothing.
    pub fn stores(&self, is_leaf: bool) -> bool {
        is_leaf || matches!(self.storage, Storage::Dense(_))
    }

    /// Sets a node's value.
    #[inline]
    pub fn set(&mut self, node: usize, value: &[f64]) {
        self.extend_to(node + 1);
        match &mut self.storage {
            Storage::Dense(values) => match value {
                [single] => values[node] = *single,
                _ => values[node * value.len()..][..value.len()].copy_from_slice(value),
            },
            Storage::Sparse { spans, fractions } => {
                let start = fractions.len();
                fractions.extend((0..).zip(value.iter().copied()).filter(|entry| entry.1 != 0.0));
                spans[node] = (start, (fractions.len() - start) as u32);
            }
        }
    }

    /// Makes room for at least so many nodes.
    #[inline]
    pub fn extend_to(&mut self, nodes: usize) {
        let width = self.width();
        match &mut self.storage {
            Storage::Dense(values) if values.len() < nodes * width => {
                values.resize(nodes * width, 0.0);
            }
            Storage::Sparse { spans, .. } if spans.len() < nodes => spans.resize(nodes, (0, 0)),
            _ => {}
        }
    }

    /// Gives `slot` the value of a subtree's root, and appends the values of its other nodes.
    pub fn graft(&mut self, slot: usize, subtree: &Self) {
        let width = self.width();
        match (&mut self.storage, &subtree.storage) {
            (Storage::Dense(values), Storage::Dense(more)) => {
                values[slot * width..][..width].copy_from_slice(&more[..width]);
                values.extend_from_slice(&more[width..]);
            }
            (
                Storage::Sparse { spans, fractions },
                Storage::Sparse { spans: more_spans, fractions: more },
            ) => {
                let moved = |&(start, len): &(usize, u32)| (start + fractions.len(), len);
                let mut more_spans = more_spans.iter().map(moved);
                spans[slot] = more_spans.next().expect("a subtree has a root");
                spans.extend(more_spans);
                fractions.extend_from_slice(more);
            }
            _ => unreachable!("parts of one tree are stored alike"),
        }
    }

    /// Writes a leaf's value over zeros.
    #[inline]
    pub fn write_leaf(&self, leaf: usize, out: &mut [f64]) {
        match &self.storage {
            Storage::Dense(values) => match out {
                [single] => *single = values[leaf],
                [first, second] => (*first, *second) = (values[2 * leaf], values[2 * leaf + 1]),
                _ => out.copy_from_slice(&values[leaf * out.len()..][..out.len()]),
            },
            Storage::Sparse { spans, fractions } => {
                let (start, len) = spans[leaf];
                for &(class, fraction) in &fractions[start..][..len as usize] {
                    out[class as usize] = fraction;
                }
            }
        }
    }

    /// Calls `visit` with the position and size of each number of a leaf's value that is stored.
    pub fn for_each_in_leaf(&self, leaf: usize, mut visit: impl FnMut(u32, f64)) {
        match &self.storage {
            Storage::Dense(values) => {
                let value = &values[leaf * self.width()..][..self.width()];
                (0..).zip(value).for_each(|(position, &number)| visit(position, number));
            }
            Storage::Sparse { spans, fractions } => {
                let (start, len) = spans[leaf];
                let stored = &fractions[start..][..len as usize];
                stored.iter().for_each(|&(class, fraction)| visit(class, fraction));
            }
        }
    }

    /// Adds a leaf's value, times `share`.
    pub fn add_leaf(&self, leaf: usize, share: f64, sum: &mut [f64]) {
        match &self.storage {
            Storage::Dense(values) => {
                let value = &values[leaf * sum.len()..];
                sum.iter_mut().zip(value).for_each(|(sum, value)| *sum += share * value);
            }
            Storage::Sparse { spans, fractions } => {
                let (start, len) = spans[leaf];
                for &(class, fraction) in &fractions[start..][..len as usize] {
                    sum[class as usize] += share * fraction;
                }
            }
        }
    }

    /// For each node, the class that has all of its value, or else `u8::MAX`. Empty unless there is one
    /// output, of fewer classes than that, and nine leaves in ten have such a class.
    pub fn sure_classes(&self) -> Vec<u8> {
        const NONE: u8 = u8::MAX;
        if !matches!(self.n_classes[..], [classes] if classes < NONE.into()) {
            return Vec::new();
        }
        let classes: Vec<u8> = match &self.storage {
            Storage::Dense(values) => {
                let sure = |value: &[f64]| {
                    let zeros = value.iter().filter(|&&share| share == 0.0).count();
                    let whole = (0..).zip(value).fold(NONE, |whole, (class, &share)| {
                        select_unpredictable(share == 1.0, class, whole)
                    });
                    select_unpredictable(zeros + 1 == value.len(), whole, NONE)
                };
                values.chunks_exact(self.width()).map(sure).collect()
            }
            Storage::Sparse { spans, fractions } => {
                let sure = |&(start, len): &(usize, u32)| {
                    let (class, share) = fractions.get(start).copied().unwrap_or_default();
                    select_unpredictable((len == 1) & (share == 1.0), class as u8, NONE)
                };
                spans.iter().map(sure).collect()
            }
        };
        // Half of the nodes are leaves.
        let sure = classes.iter().filter(|&&class| class != NONE).count();
        if 20 * sure >= 9 * classes.len() { classes } else { Vec::new() }
    }

    /// For each node and output, the first class with the greatest fraction; only set for leaves.
    pub fn likeliest_classes(&self, nodes: &[Node]) -> Vec<u32> {
        let mut classes = vec![0; nodes.len() * self.n_outputs()];
        let mut value = vec![0.0; self.width()];
        let slots = classes.chunks_exact_mut(self.n_outputs()).enumerate();
        for (leaf, classes) in slots.filter(|&(index, _)| nodes[index].test.is_none()) {
            value.fill(0.0);
            self.write_leaf(leaf, &mut value);
            classes
                .iter_mut()
                .zip(likeliest(&value, &self.n_classes))
                .for_each(|(to, of)| *to = of);
        }
        classes
    }

    /// The value to store for a node of a pruned copy, in which it may be a leaf.
    pub fn of_subtree(&self, nodes: &[Node], root: usize, as_leaf: bool) -> Vec<f64> {
        if !self.stores(as_leaf) {
            return Vec::new();
        }
        let mut value = vec![0.0; self.width()];
        match &self.storage {
            Storage::Sparse { spans, fractions } if nodes[root].test.is_some() => {
                for leaf in preorder(nodes, root) {
                    let (start, len) = spans[leaf];
                    for &(class, fraction) in &fractions[start..][..len as usize] {
                        value[class as usize] += class_weight(fraction, &nodes[leaf]);
                    }
                }
                value.iter_mut().for_each(|weight| *weight /= nodes[root].weight);
            }
            _ => self.write_leaf(root, &mut value),
        }
        value
    }

    /// Calls `visit` with each node's index and value, children before parents.
    pub fn for_each(&self, nodes: &[Node], mut visit: impl FnMut(usize, &[f64])) {
        let width = self.width();
        if let Storage::Dense(values) = &self.storage {
            return values
                .chunks_exact(width)
                .enumerate()
                .rev()
                .for_each(|(i, value)| visit(i, value));
        }
        // The path to the current node: each node's children to come, and its class weights so far.
        let enter = |index: usize| (index, nodes[index].children(), vec![0.0; width]);
        let mut path = vec![enter(0)];
        while let Some((index, mut children, mut value)) = path.pop() {
            if let Some(child) = children.next() {
                path.extend([(index, children, value), enter(child)]);
                continue;
            }
            let node = &nodes[index];
            match node.test {
                Some(_) => value.iter_mut().for_each(|weight| *weight /= node.weight),
                None => self.write_leaf(index, &mut value),
            }
            visit(index, &value);
            if let Some((.., sums)) = path.last_mut() {
                sums.iter_mut().zip(value).for_each(|(sum, part)| *sum += class_weight(part, node));
            }
        }
    }

    /// Every leaf's number of fractions, each followed by their classes and their reversed bits.
    /// Empty if the values are dense.
    pub fn sparse_words(&self, nodes: &[Node]) -> Vec<u64> {
        let Storage::Sparse { spans, fractions } = &self.storage else { return Vec::new() };
        let mut words = Vec::new();
        for (&(start, len), _) in spans.iter().zip(nodes).filter(|(_, node)| node.test.is_none()) {
            words.push(len.into());
            for &(class, fraction) in &fractions[start..][..len as usize] {
                words.extend([class.into(), fraction.to_bits().reverse_bits()]);
            }
        }
        words
    }

    /// Rebuilds saved values; `None` unless every access that `nodes` can cause is within bounds.
    pub fn restore(
        (n_classes, width): (&[u32], u32),
        nodes: &[Node],
        dense: Vec<f64>,
        sparse_words: &[u64],
    ) -> Option<Self> {
        let classes: u64 = n_classes.iter().map(|&count| u64::from(count)).sum();
        let mut values = match n_classes {
            [] if width > 0 => Self::for_regression(width as usize),
            [_, ..] if classes == width.into() && !n_classes.contains(&0) => {
                Self::for_classes(n_classes)
            }
            _ => return None,
        };
        let mut words = sparse_words.iter().copied();
        match &mut values.storage {
            Storage::Dense(values) => {
                (dense.len() == nodes.len().checked_mul(width as usize)?).then_some(())?;
                *values = dense;
            }
            Storage::Sparse { spans, fractions } => {
                dense.is_empty().then_some(())?;
                for node in nodes {
                    let len = if node.test.is_none() { words.next()?.try_into().ok()? } else { 0 };
                    spans.push((fractions.len(), len));
                    for _ in 0..len {
                        let class = words.next().filter(|&class| class < width.into())?;
                        fractions
                            .push((class as u32, f64::from_bits(words.next()?.reverse_bits())));
                    }
                }
            }
        }
        words.next().is_none().then_some(values)
    }
}

/// For each output, the first class with the greatest fraction in `value`.
pub fn likeliest(value: &[f64], n_classes: &[u32]) -> impl Iterator<Item = u32> {
    let mut fractions = value.iter();
    n_classes.iter().map(move |&count| {
        let own = (0..count).zip(&mut fractions);
        own.reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
    })
}

/// A class's weight in a node. Whole weights come back exactly, so that classes that are tied in a
/// pruned node stay tied.
fn class_weight(fraction: f64, node: &Node) -> f64 {
    let weight = fraction * node.weight;
    let short = f64::from(weight as f32);
    if short / node.weight == fraction { short } else { weight }
}
