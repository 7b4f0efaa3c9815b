//! One tree, ready to predict.

use std::sync::OnceLock;

use super::blend::{Blend, Blender};
use super::traverse::{Layouts, ONE_TREE_TASK_ROWS, Traversal, for_each_row};
use crate::Result;
use crate::data::Features;
use crate::error::ensure;
use crate::model::{DecisionRule, RepeatedFeatures, Tree};
use crate::runtime::Runtime;

/// A tree, and the tables derived from it. Each table is made when it is first needed.
pub struct Predictor {
    pub(super) tree: Tree,
    pub(super) layouts: Layouts,
    /// Only for a tree that is not binary.
    pub(super) blender: Option<Blender>,
    leaf_classes: OnceLock<Vec<u32>>,
    pure_classes: OnceLock<Vec<u8>>,
    /// By index in `tree.nodes`, the number that users know a node by.
    numbers: OnceLock<Vec<u32>>,
    /// The inverse of `numbers`.
    indices: OnceLock<Vec<u32>>,
    repeated_features: OnceLock<Option<RepeatedFeatures>>,
}

/// The nodes that rows visit, as the arrays of a CSR matrix.
pub struct DecisionPaths {
    /// The nodes' numbers, from the root down, one row after another.
    pub nodes: Vec<i64>,
    /// Where each row's nodes start, and then where the last row's end.
    pub offsets: Vec<i64>,
}

impl Predictor {
    /// Takes a tree to predict with.
    pub fn new(tree: Tree) -> Self {
        Self { blender: (!tree.is_binary()).then(|| Blender::new(&tree)), ..Self::of_binary(tree) }
    }

    /// [`Self::new`] for a tree that is known to be binary, which saves a pass over its nodes.
    pub fn of_binary(tree: Tree) -> Self {
        Self {
            tree,
            layouts: Layouts::default(),
            blender: None,
            leaf_classes: OnceLock::new(),
            pure_classes: OnceLock::new(),
            numbers: OnceLock::new(),
            indices: OnceLock::new(),
            repeated_features: OnceLock::new(),
        }
    }

    /// The tree.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// By index, each node's number as users see it.
    pub fn numbers(&self) -> &[u32] {
        self.numbers.get_or_init(|| self.tree.numbers())
    }

    /// The index of the node that users know by `number`, if there is one.
    pub fn index_of(&self, number: usize) -> Option<usize> {
        let indices = self.indices.get_or_init(|| {
            let mut indices = vec![0; self.tree.nodes.len()];
            for (index, &number) in (0..).zip(self.numbers()) {
                indices[number as usize] = index;
            }
            indices
        });
        indices.get(number).map(|&index| index as usize)
    }

    /// The likeliest class of each leaf, by node and output.
    pub(super) fn leaf_classes(&self) -> &[u32] {
        self.leaf_classes.get_or_init(|| {
            self.tree.values.leaf_classes(&self.tree.nodes, self.tree.decision_rule())
        })
    }

    /// The one class of each pure leaf. A byte a node stays in cache where a large tree's values do not.
    pub(super) fn pure_classes(&self) -> &[u8] {
        self.pure_classes.get_or_init(|| self.tree.values.pure_classes())
    }

    pub(crate) fn repeated_features(&self) -> Option<&RepeatedFeatures> {
        self.repeated_features.get_or_init(|| RepeatedFeatures::find(&self.tree)).as_ref()
    }

    /// How a row that takes every branch of the node `index` is added up; `None` at a leaf.
    pub fn blend(&self, index: usize) -> Option<Blend> {
        (!self.tree.nodes[index].is_leaf()).then(|| Blend::new(&self.tree, index))
    }

    /// Writes each row's value to `out`, which must hold zeros.
    pub fn values(&self, features: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        let width = self.tree.value_width();
        if let Some(blender) = &self.blender {
            self.check_columns(features)?;
            let write = |value: &[f64], out: &mut [f64]| out.copy_from_slice(value);
            return blender.for_each_value(&self.tree, features, out, width, runtime, write);
        }
        let write = |leaf, out: &mut [f64]| self.tree.values.write_leaf(leaf, out);
        self.for_each_leaf(features, out, width, runtime, write)
    }

    /// Writes the class that `rule` gives each row, for each output.
    pub fn classes(
        &self,
        features: &Features,
        rule: DecisionRule,
        out: &mut [i64],
        runtime: &Runtime,
    ) -> Result<()> {
        ensure!(rule.with_costs(None) == self.tree.decision_rule(), "the tree has other classes");
        rule.check_scores(self.tree.value_width())?;
        let n_outputs = rule.n_outputs();
        if let Some(blender) = &self.blender {
            self.check_columns(features)?;
            let write = |value: &[f64], out: &mut [i64]| rule.decide_rows(value, value.len(), out);
            return blender.for_each_value(&self.tree, features, out, n_outputs, runtime, write);
        }
        let (values, nodes) = (&self.tree.values, &self.tree.nodes);
        if rule.costs().is_some() && features.n_rows() < nodes.len() {
            return self.for_each_leaf(features, out, 1, runtime, |leaf, out| {
                let mut class = [0];
                values.write_classes(nodes, leaf, rule, &mut class);
                out[0] = class[0].into();
            });
        }
        // Each leaf is decided once, however many rows reach it.
        let cheapest = rule.costs().map(|_| values.leaf_classes(nodes, rule));
        let classes = cheapest.as_deref().unwrap_or_else(|| self.leaf_classes());
        self.for_each_leaf(features, out, n_outputs, runtime, |leaf, out| match out {
            [slot] => *slot = classes[leaf].into(),
            _ => {
                for (slot, &class) in out.iter_mut().zip(&classes[leaf * n_outputs..]) {
                    *slot = class.into();
                }
            }
        })
    }

    /// The class that `rule` gives each of the nodes at `indices`, by node and output.
    pub fn node_classes(&self, indices: &[usize], rule: DecisionRule) -> Result<Vec<u32>> {
        rule.check_scores(self.tree.value_width())?;
        let mut classes = vec![0; indices.len() * rule.n_outputs()];
        for (&index, out) in indices.iter().zip(classes.chunks_exact_mut(rule.n_outputs())) {
            self.tree.values.write_classes(&self.tree.nodes, index, rule, out);
        }
        Ok(classes)
    }

    /// Writes the number of each row's leaf. A row that is blended follows the heaviest child.
    pub fn leaves(&self, features: &Features, out: &mut [i64], runtime: &Runtime) -> Result<()> {
        let numbers = self.numbers();
        self.for_each_leaf(features, out, 1, runtime, |leaf, out| out[0] = numbers[leaf].into())
    }

    /// Writes the number of the node where each row ends: its leaf, or the first node that blends it.
    pub fn end_nodes(&self, features: &Features, out: &mut [i64], runtime: &Runtime) -> Result<()> {
        if self.blender.is_none() {
            return self.leaves(features, out, runtime);
        }
        self.check_columns(features)?;
        let numbers = self.numbers();
        let write = |_: &mut (), row: usize, out: &mut [i64]| {
            out[0] = numbers[self.tree.descend(0, |feature| features.get(feature, row))].into();
        };
        for_each_row(out, 1, ONE_TREE_TASK_ROWS, runtime, write)
    }

    /// The nodes on the way to each row's leaf.
    pub fn paths(&self, features: &Features, runtime: &Runtime) -> Result<DecisionPaths> {
        let n_rows = features.n_rows();
        runtime.check_memory((size_of::<u32>() + size_of::<i64>()) * n_rows, 0)?;
        let mut leaves = vec![0; n_rows];
        self.for_each_leaf(features, &mut leaves, 1, runtime, |leaf, out| out[0] = leaf as u32)?;
        let (depths, numbers) = (self.tree.depths(), self.numbers());
        let mut parents = vec![0; depths.len()];
        for (index, node) in (0..).zip(self.tree.nodes()) {
            parents[node.children()].fill(index);
        }

        let mut offsets = Vec::with_capacity(n_rows + 1);
        let mut n_visits = 0;
        offsets.push(0);
        for &leaf in &leaves {
            n_visits += depths[leaf as usize] as usize + 1;
            offsets.push(n_visits as i64);
        }
        runtime.check_memory(size_of::<i64>() * n_visits, 0)?;
        let mut nodes = vec![0; n_visits];
        for (mut node, ends) in leaves.into_iter().zip(offsets.windows(2)) {
            runtime.check()?;
            for slot in nodes[ends[0] as usize..ends[1] as usize].iter_mut().rev() {
                *slot = numbers[node as usize].into();
                node = parents[node as usize];
            }
        }
        Ok(DecisionPaths { nodes, offsets })
    }

    /// Calls `write` with the index of each row's leaf, and the row's `width` items of `out`.
    pub(crate) fn for_each_leaf<T: Send>(
        &self,
        features: &Features,
        out: &mut [T],
        width: usize,
        runtime: &Runtime,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        let traversal = Traversal::of_tree(self, features, runtime)?;
        traversal.for_each_task(out, width, |rows, out| {
            traversal.find_leaves(rows.clone(), |block| {
                let out = &mut out[(block.first_row - rows.start) * width..];
                for (&leaf, out) in block.leaves.iter().zip(out.chunks_exact_mut(width)) {
                    write(leaf as usize, out);
                }
            });
        })
    }

    pub(crate) fn check_columns(&self, features: &Features) -> Result<()> {
        let (given, fitted) = (features.n_columns(), self.tree.n_features());
        ensure!(given == fitted, "X has {given} features, but the tree was fitted on {fitted}");
        Ok(())
    }
}
