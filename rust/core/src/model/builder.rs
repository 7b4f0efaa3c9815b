//! The public way to make a tree, or to edit a copy of one.

use std::collections::BTreeMap;
use std::ops::Range;

use super::tree::preorder;
use super::{Forced, Node, Numbering, Rule, Test, Tree, Values};
use crate::error::ensure;
use crate::{Error, Result};

/// How far, relatively, numbers may be from the total that they should have. Trees from other
/// libraries hold sums in single precision.
const SUM_TOLERANCE: f64 = 1e-4;

/// What a node knows of its training rows.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeData {
    /// Their number.
    pub rows: u32,
    /// Their total weight.
    pub weight: f64,
    /// Their impurity.
    pub impurity: f64,
    /// The prediction: a number per output, or every output's class fractions end to end.
    pub value: Vec<f64>,
}

/// Makes a tree by splitting leaves, or edits a copy of a tree.
///
/// A node is named by its index: that in [`Tree::nodes`] of the tree that is edited, or one that
/// [`Self::split`] returned. The root is 0, and no edit changes an index. An edit that is refused
/// changes nothing. One that adds nodes drops the tree's counts, which the rows must then give anew.
///
/// ```
/// use dtrs_core::{NodeData, Rule, Test, TreeBuilder};
///
/// let node = |rows: u32, mean: f64| {
///     NodeData { rows, weight: rows.into(), impurity: 0.0, value: vec![mean] }
/// };
/// let mut builder = TreeBuilder::for_regression(1, node(10, 3.0))?;
/// let test = Test::binary(0, true, Rule::Threshold(0.5));
/// let children = builder.split(0, test, &[node(5, 1.0), node(5, 5.0)])?;
/// let stump = builder.build()?;
/// assert_eq!(stump.value(children.start), [1.0]);
///
/// let mut editor = TreeBuilder::from_tree(stump);
/// assert!(editor.set_threshold(0, f64::NAN).is_err());
/// editor.make_leaf(0)?;
/// assert_eq!(editor.build()?.node_values(), [3.0]);
/// # Ok::<(), dtrs_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TreeBuilder {
    /// Still holds the nodes that edits have removed.
    tree: Tree,
    is_removed: Vec<bool>,
}

impl TreeBuilder {
    /// Starts a regression tree from a single leaf, which has a number for each output.
    pub fn for_regression(n_features: u32, root: NodeData) -> Result<Self> {
        Self::new(n_features, &[], root)
    }

    /// Starts a classification tree from a single leaf. `n_classes` has a count for each output.
    ///
    /// With more than four classes in all, only leaves keep their values. That of an inner node is
    /// then the weighted mean of its leaves'.
    pub fn for_classes(n_features: u32, n_classes: &[u32], root: NodeData) -> Result<Self> {
        ensure!(!n_classes.is_empty(), "a tree needs at least one output");
        Self::new(n_features, n_classes, root)
    }

    /// Starts from an existing tree.
    pub fn from_tree(tree: Tree) -> Self {
        Self { is_removed: vec![false; tree.nodes.len()], tree }
    }

    fn new(n_features: u32, n_classes: &[u32], root: NodeData) -> Result<Self> {
        let width = u32::try_from(root.value.len()).ok();
        let values =
            width.and_then(|width| Values::checked(n_classes, width)).ok_or_else(|| {
                Error::Invalid("the root's value needs a number for each output or class".into())
            })?;
        let exponent = |number: f64| if number.is_normal() { libm::ilogb(number) } else { 0 };
        let mut builder = Self::from_tree(Tree {
            n_features,
            numbering: Numbering::Preorder,
            weight_exponent: exponent(root.weight),
            impurity_exponent: exponent(root.impurity),
            nodes: Vec::new(),
            level_sets: Vec::new(),
            chance_shares: BTreeMap::new(),
            values,
            counts: None,
            forced: BTreeMap::new(),
        });
        builder.check_data(&root)?;
        ensure!(root.weight > 0.0, "the root needs a weight above zero");
        builder.add_nodes(1);
        builder.set_leaf(0, &root);
        builder.tree.validate()?;
        Ok(builder)
    }

    /// Gives a leaf a test, and a new leaf for each of its branches. Returns the children's indices.
    ///
    /// The children's weights must add up to the node's, as SHAP values and blending rely on that.
    pub fn split(
        &mut self,
        leaf: usize,
        test: Test<Vec<u32>>,
        children: &[NodeData],
    ) -> Result<Range<usize>> {
        ensure!(self.node(leaf)?.is_leaf(), "node {leaf} is already split: make it a leaf first");
        test.validate(self.tree.n_features)?;
        let (n_branches, n_children) = (test.branches(), children.len());
        ensure!(
            n_branches == n_children,
            "the test has {n_branches} branches, but {n_children} children were given"
        );
        children.iter().try_for_each(|child| self.check_data(child))?;
        self.check_weight(leaf, children.iter().map(|child| child.weight).sum())?;
        let indices = self.set_test(leaf, test);
        indices.clone().zip(children).for_each(|(index, child)| self.set_leaf(index, child));
        Ok(indices)
    }

    /// Removes all that is below a node. It then predicts its own value.
    pub fn make_leaf(&mut self, index: usize) -> Result<()> {
        if self.node(index)?.is_leaf() {
            return Ok(());
        }
        let value = self.tree.value(index);
        self.tree.values.set(index, &value);
        let summary = self.tree.has_counts().then(|| self.tree.summary(index));
        if let Some((counts, summary)) = self.tree.counts.as_mut().zip(summary) {
            counts.set(index, &summary);
        }
        for descendant in preorder(&self.tree.nodes, index).skip(1) {
            self.is_removed[descendant] = true;
        }
        self.tree.forced.remove(&(index as u32));
        let node = &mut self.tree.nodes[index];
        *node = Node { test: None, first_child: 0, ..*node };
        Ok(())
    }

    /// Puts a copy of `subtree` in the place of a node and all that is below it.
    ///
    /// The subtree must have the tree's features and outputs, and the node's weight.
    pub fn replace_subtree(&mut self, index: usize, subtree: &Tree) -> Result<()> {
        self.node(index)?;
        let (given, needed) = (subtree.n_features, self.tree.n_features);
        ensure!(given == needed, "the subtree has {given} features, but the tree has {needed}");
        ensure!(
            subtree.n_classes() == self.tree.n_classes()
                && subtree.value_width() == self.tree.value_width(),
            "the subtree has other outputs or classes than the tree"
        );
        self.check_weight(index, subtree.weight(&subtree.nodes[0]))?;
        self.make_leaf(index)?;
        // In the user's units, an impurity may be beyond a double.
        let weight_shift = subtree.weight_exponent - self.tree.weight_exponent;
        let impurity_shift = subtree.impurity_exponent - self.tree.impurity_exponent;
        // By node of the subtree, the index of its copy. Parents come first, and place their children.
        let mut copies = vec![index; subtree.nodes.len()];
        for (source, node) in subtree.nodes.iter().enumerate() {
            let copy = copies[source];
            let data = NodeData {
                rows: node.rows,
                weight: libm::scalbn(node.weight, weight_shift),
                impurity: libm::scalbn(node.impurity, impurity_shift),
                value: subtree.values.of_subtree(&subtree.nodes, source, node.is_leaf()),
            };
            self.store(copy, &data);
            if let Some(test) = subtree.test(node) {
                let children = self.set_test(copy, test.map_levels(<[u32]>::to_vec));
                node.children().zip(children).for_each(|(child, copy)| copies[child] = copy);
                self.tree.set_chance_share(copy, subtree.chance_share(node));
            }
        }
        Ok(())
    }

    /// Moves a node's threshold. What the nodes below know of their training rows stays as it is.
    pub fn set_threshold(&mut self, index: usize, threshold: f64) -> Result<()> {
        let Some(Test { feature, missing, rule: Rule::Threshold(_) }) = self.node(index)?.test
        else {
            return Err(Error::Invalid(format!("node {index} does not test a threshold")));
        };
        let test = Test::<Vec<u32>> { feature, missing, rule: Rule::Threshold(threshold) };
        test.validate(self.tree.n_features)?;
        self.tree.nodes[index].test =
            Some(Test { feature, missing, rule: Rule::Threshold(threshold) });
        Ok(())
    }

    /// Marks a node's split as the user's choice, so that pruning keeps it.
    pub fn set_forced(&mut self, index: usize, forced: Forced) -> Result<()> {
        ensure!(!self.node(index)?.is_leaf(), "node {index} has no split to force");
        self.tree.forced.insert(index as u32, forced);
        Ok(())
    }

    /// Removes a node's split and all of its branches but one, whose node takes its place.
    pub(crate) fn replace_by_child(&mut self, index: usize, branch: usize) -> Result<()> {
        let children = self.node(index)?.children();
        ensure!(branch < children.len(), "node {index} has no branch {branch}");
        let (tree, child) = (&mut self.tree, children.start + branch);
        for other in children.filter(|&other| other != child) {
            preorder(&tree.nodes, other).for_each(|removed| self.is_removed[removed] = true);
        }
        self.is_removed[child] = true;
        let value = tree.values.of_subtree(&tree.nodes, child, tree.nodes[child].is_leaf());
        tree.values.set(index, &value);
        tree.nodes[index] = tree.nodes[child];
        tree.forced.remove(&(index as u32));
        let forced = tree.forced(child);
        tree.forced.extend(forced.map(|forced| (index as u32, forced)));
        tree.counts = None;
        Ok(())
    }

    /// Starts from a tree's tests alone. [`Self::set_rows`] then takes weights and impurities that are
    /// divided by two to these powers, and [`Self::fill_empty_nodes`] ends the counting.
    pub(crate) fn without_rows(
        mut tree: Tree,
        weight_exponent: i32,
        impurity_exponent: i32,
    ) -> Self {
        for node in &mut tree.nodes {
            *node = Node { test: node.test, first_child: node.first_child, ..Node::default() };
        }
        let mut values = tree.values.empty_like();
        values.extend_to(tree.nodes.len());
        Self::from_tree(Tree { weight_exponent, impurity_exponent, values, counts: None, ..tree })
    }

    /// Tells a node of its rows.
    pub(crate) fn set_rows(&mut self, index: usize, data: &NodeData) -> Result<()> {
        self.node(index)?;
        self.check_data(data)?;
        self.store(index, data);
        Ok(())
    }

    /// Gives each node without rows the value of the nearest node above it that has some.
    pub(crate) fn fill_empty_nodes(&mut self) {
        let Tree { nodes, values, .. } = &mut self.tree;
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.rows > 0) {
            let mut inherited = None;
            for child in node.children().filter(|&child| nodes[child].rows == 0) {
                let value = inherited.get_or_insert_with(|| values.of_subtree(nodes, index, true));
                for empty in preorder(nodes, child) {
                    if values.stores(nodes[empty].is_leaf()) {
                        values.set(empty, value);
                    }
                }
            }
        }
    }

    /// Changes what a node predicts.
    pub fn set_value(&mut self, index: usize, value: &[f64]) -> Result<()> {
        ensure!(
            self.tree.values.stores(self.node(index)?.is_leaf()),
            "with so many classes, the value of the inner node {index} follows from its leaves'"
        );
        self.check_value(value)?;
        self.tree.values.set(index, value);
        Ok(())
    }

    /// Returns the tree. If any node was removed, the others are stored anew and numbered depth
    /// first, as after pruning.
    pub fn build(self) -> Result<Tree> {
        let has_removed = self.is_removed.contains(&true);
        let tree = if has_removed { self.tree.collapsed(|_| false) } else { self.tree };
        tree.validate()?;
        Ok(tree)
    }

    fn node(&self, index: usize) -> Result<&Node> {
        ensure!(index < self.tree.nodes.len(), "the tree has no node {index}");
        ensure!(!self.is_removed[index], "node {index} was removed by an earlier edit");
        Ok(&self.tree.nodes[index])
    }

    /// Appends empty leaves, and returns their indices.
    fn add_nodes(&mut self, count: usize) -> Range<usize> {
        let indices = self.tree.nodes.len()..self.tree.nodes.len() + count;
        self.tree.nodes.resize(indices.end, Node::default());
        self.tree.values.extend_to(indices.end);
        self.is_removed.resize(indices.end, false);
        indices
    }

    fn set_leaf(&mut self, index: usize, data: &NodeData) {
        self.store(index, data);
        let node = &mut self.tree.nodes[index];
        node.weight = libm::scalbn(data.weight, -self.tree.weight_exponent);
        node.impurity = libm::scalbn(data.impurity, -self.tree.impurity_exponent);
    }

    /// Stores data that is in the tree's units.
    fn store(&mut self, index: usize, data: &NodeData) {
        self.tree.counts = None;
        let NodeData { rows, weight, impurity, .. } = *data;
        let node = &mut self.tree.nodes[index];
        *node = Node { rows, weight, impurity, ..*node };
        if self.tree.values.stores(node.is_leaf()) {
            self.tree.values.set(index, &data.value);
        }
    }

    /// Turns a leaf into an inner node, and returns the indices of its empty children.
    fn set_test(&mut self, index: usize, test: Test<Vec<u32>>) -> Range<usize> {
        let children = self.add_nodes(test.branches());
        self.tree.nodes[index].test = Some(test.map_levels(|levels| self.tree.add_levels(levels)));
        self.tree.nodes[index].first_child = children.start as u32;
        if !self.tree.values.stores(false) {
            self.tree.values.set(index, &[]);
        }
        children
    }

    fn check_data(&self, data: &NodeData) -> Result<()> {
        let NodeData { weight, impurity, .. } = *data;
        ensure!(
            weight.is_finite() && weight >= 0.0,
            "a node's weight must be finite and not negative, but is {weight}"
        );
        ensure!(impurity.is_finite(), "a node's impurity must be finite, but is {impurity}");
        self.check_value(&data.value)
    }

    fn check_value(&self, value: &[f64]) -> Result<()> {
        let (given, needed) = (value.len(), self.tree.value_width());
        ensure!(given == needed, "a value has {given} numbers, but the tree's have {needed}");
        ensure!(value.iter().all(|number| number.is_finite()), "a value must be finite");
        let mut remaining = value;
        for &n_classes in self.tree.n_classes() {
            let (fractions, rest) = remaining.split_at(n_classes as usize);
            ensure!(
                fractions.iter().all(|&fraction| fraction >= 0.0)
                    && is_close(fractions.iter().sum(), 1.0),
                "an output's class fractions must add up to 1, and none may be negative"
            );
            remaining = rest;
        }
        Ok(())
    }

    /// Refuses unless what is to go below or in the place of a node weighs as much as the node.
    fn check_weight(&self, index: usize, given: f64) -> Result<()> {
        let needed = self.tree.weight(&self.tree.nodes[index]);
        ensure!(needed > 0.0, "node {index} has no weight to share among children");
        ensure!(
            is_close(given, needed),
            "node {index} has weight {needed}, but its new nodes have {given}"
        );
        Ok(())
    }
}

fn is_close(number: f64, target: f64) -> bool {
    (number - target).abs() <= SUM_TOLERANCE * target
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Route;

    fn data(rows: u32, value: &[f64]) -> NodeData {
        NodeData { rows, weight: rows.into(), impurity: 0.5, value: value.to_vec() }
    }

    fn at_most(threshold: f64) -> Test<Vec<u32>> {
        Test::binary(0, true, Rule::Threshold(threshold))
    }

    fn predict(tree: &Tree, value: f64) -> Vec<f64> {
        tree.value(tree.descend(0, |_| value))
    }

    /// Predicts 1 up to 0, 2 up to 5, and 6 above that. Node 2 is the inner child.
    fn three_leaves() -> TreeBuilder {
        let mut builder = TreeBuilder::for_regression(2, data(8, &[2.5])).unwrap();
        builder.split(0, at_most(0.0), &[data(4, &[1.0]), data(4, &[4.0])]).unwrap();
        builder.split(2, at_most(5.0), &[data(2, &[2.0]), data(2, &[6.0])]).unwrap();
        builder
    }

    #[test]
    fn a_built_tree_predicts_and_comes_back_from_its_bytes() {
        let tree = three_leaves().build().unwrap();
        assert_eq!([-1.0, 5.0, 6.0, f64::NAN].map(|x| predict(&tree, x)[0]), [1.0, 2.0, 6.0, 1.0]);
        assert_eq!((tree.weight(&tree.nodes[2]), tree.impurity(&tree.nodes[2])), (4.0, 0.5));
        assert_eq!(Tree::from_bytes(&tree.to_bytes()).unwrap(), tree);
        assert_eq!(TreeBuilder::from_tree(tree.clone()).build().unwrap(), tree);
    }

    #[test]
    fn thresholds_and_values_can_be_changed() {
        let mut builder = three_leaves();
        builder.set_threshold(2, 7.0).unwrap();
        builder.set_value(3, &[-2.0]).unwrap();
        assert_eq!(predict(&builder.build().unwrap(), 6.0), [-2.0]);
    }

    #[test]
    fn a_node_that_is_made_a_leaf_predicts_its_value() {
        let mut builder = three_leaves();
        builder.make_leaf(2).unwrap();
        let tree = builder.build().unwrap();
        assert_eq!((tree.nodes().len(), predict(&tree, 6.0)), (3, vec![4.0]));
    }

    #[test]
    fn a_subtree_is_copied_with_its_levels() {
        let mut part = TreeBuilder::for_regression(2, data(4, &[4.0])).unwrap();
        let test = Test::binary(1, false, Rule::Levels(vec![3, 9]));
        part.split(0, test, &[data(1, &[7.0]), data(3, &[3.0])]).unwrap();
        let mut builder = three_leaves();
        builder.replace_subtree(2, &part.build().unwrap()).unwrap();
        let tree = Tree::from_bytes(&builder.build().unwrap().to_bytes()).unwrap();
        assert_eq!([-1.0, 9.0, 4.0].map(|x| predict(&tree, x)[0]), [1.0, 7.0, 3.0]);
        let weights: Vec<_> = tree.nodes().iter().map(|node| tree.weight(node)).collect();
        assert_eq!(weights, [8.0, 4.0, 4.0, 1.0, 3.0]);
    }

    #[test]
    fn inner_values_of_many_classes_follow_from_the_leaves() {
        let mixed = [0.75, 0.0, 0.0, 0.0, 0.25];
        let mut builder = TreeBuilder::for_classes(1, &[5], data(4, &[0.2; 5])).unwrap();
        let children = [data(3, &[1.0, 0.0, 0.0, 0.0, 0.0]), data(1, &[0.0, 0.0, 0.0, 0.0, 1.0])];
        builder.split(0, at_most(0.0), &children).unwrap();
        assert!(builder.set_value(0, &mixed).is_err());
        assert_eq!(builder.clone().build().unwrap().value(0), mixed);
        builder.make_leaf(0).unwrap();
        assert_eq!(builder.build().unwrap().node_values(), mixed);
    }

    #[test]
    fn a_refused_edit_names_its_cause_and_changes_nothing() {
        let mut builder = three_leaves();
        builder.make_leaf(2).unwrap();
        let before = builder.clone().build().unwrap();
        let halves = [data(2, &[0.0]), data(2, &[0.0])];
        let set = |levels: &[u32]| Test::binary(0, true, Rule::Levels(levels.to_vec()));
        let narrow = TreeBuilder::for_regression(1, data(4, &[0.0])).unwrap().build().unwrap();
        let refusals = [
            (builder.make_leaf(9), "no node 9"),
            (builder.set_value(3, &[0.0]), "node 3 was removed"),
            (builder.set_value(1, &[0.0, 0.0]), "has 2 numbers"),
            (builder.set_value(1, &[f64::NAN]), "must be finite"),
            (builder.set_threshold(1, 0.0), "does not test a threshold"),
            (builder.set_threshold(0, f64::NAN), "cannot be NaN"),
            (builder.replace_subtree(1, &narrow), "has 1 features"),
            (builder.replace_subtree(1, &before), "has weight 4, but its new nodes have 8"),
        ];
        let splits = [
            (builder.split(0, at_most(0.0), &halves), "already split"),
            (builder.split(1, at_most(0.0), &halves[..1]), "2 branches, but 1 children"),
            (builder.split(1, at_most(0.0), &[data(2, &[0.0]), data(3, &[0.0])]), "have 5"),
            (builder.split(1, set(&[2, 2]), &halves), "levels must increase"),
            (builder.split(1, Test { feature: 2, ..at_most(0.0) }, &halves), "reads feature 2"),
            (builder.split(1, Test { missing: Route::to(5), ..at_most(0.0) }, &halves), "lacks"),
            (builder.split(1, Test { missing: Route::BLEND, ..set(&[1]) }, &halves), "or right"),
        ];
        let splits = splits.map(|(outcome, cause)| (outcome.map(drop), cause));
        for (outcome, cause) in refusals.into_iter().chain(splits) {
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(cause), "{message:?} lacks {cause:?}");
        }
        assert_eq!(builder.build().unwrap(), before);
    }

    #[test]
    fn a_bad_root_is_refused() {
        assert!(TreeBuilder::for_regression(0, data(1, &[0.0])).is_err());
        assert!(TreeBuilder::for_regression(1, data(1, &[])).is_err());
        assert!(TreeBuilder::for_regression(1, data(0, &[0.0])).is_err());
        assert!(TreeBuilder::for_classes(1, &[3], data(1, &[0.5, 0.5])).is_err());
        assert!(TreeBuilder::for_classes(1, &[2], data(1, &[3.0, 1.0])).is_err());
    }
}
