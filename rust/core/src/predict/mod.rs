//! What a tree answers for each row. [`leaves`] finds where the rows end.

mod abreast;
mod blend;
mod ensemble;
mod grove;
mod keyed;
mod leaves;
mod strips;
mod trail;
mod walker;

use std::sync::OnceLock;

use crate::Result;
use crate::data::Features;
use crate::error::ensure;
use crate::model::Tree;
use crate::runtime::Runtime;
use blend::Blender;
pub use ensemble::{Combine, Ensemble, Link};
use keyed::Keyed;
use trail::Trail;
use walker::{BLOCK_ROWS, Walker};

/// Fewer rows than this are walked one by one, which needs no preparation.
const MIN_BATCH_ROWS: usize = 16;
const TASK_ROWS: usize = 32 * BLOCK_ROWS;

/// A tree, and the forms of it that predict fastest. Each is made when it is first needed.
pub struct Predictor {
    tree: Tree,
    /// Only for a tree that is not binary.
    blender: Option<Blender>,
    single: OnceLock<Walker<f32>>,
    double: OnceLock<Walker<f64>>,
    keyed_single: OnceLock<Option<Keyed<f32>>>,
    keyed_double: OnceLock<Option<Keyed<f64>>>,
    lopsided: OnceLock<bool>,
    trail: OnceLock<Trail>,
    classes: OnceLock<Vec<u32>>,
    sure_classes: OnceLock<Vec<u8>>,
    numbers: OnceLock<Vec<u32>>,
    /// Kept for SHAP values, which work it out.
    pub(crate) repeated_tests: OnceLock<Option<(Vec<u32>, usize)>>,
}

impl Predictor {
    /// Takes a tree to predict with.
    pub fn new(tree: Tree) -> Self {
        let blender = (!tree.is_binary()).then(|| Blender::new(&tree));
        Self {
            tree,
            blender,
            single: OnceLock::new(),
            double: OnceLock::new(),
            keyed_single: OnceLock::new(),
            keyed_double: OnceLock::new(),
            lopsided: OnceLock::new(),
            trail: OnceLock::new(),
            classes: OnceLock::new(),
            sure_classes: OnceLock::new(),
            numbers: OnceLock::new(),
            repeated_tests: OnceLock::new(),
        }
    }

    /// The tree.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Each node's number as users see it.
    pub fn numbers(&self) -> &[u32] {
        self.numbers.get_or_init(|| self.tree.numbers())
    }

    fn is_lopsided(&self) -> bool {
        *self.lopsided.get_or_init(|| trail::is_lopsided(&self.tree))
    }

    fn trail(&self) -> &Trail {
        self.trail.get_or_init(|| Trail::new(&self.tree))
    }

    /// By node and output; only set for leaves.
    fn likeliest_classes(&self) -> &[u32] {
        self.classes.get_or_init(|| self.tree.values.likeliest_classes(&self.tree.nodes))
    }

    /// A byte a node stays in cache where a large tree's values do not.
    fn sure_classes(&self) -> &[u8] {
        self.sure_classes.get_or_init(|| self.tree.values.pure_classes())
    }

    /// Writes each row's value over zeros.
    pub fn values(&self, features: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        if let Some(blender) = &self.blender {
            self.check_columns(features)?;
            let write = |value: &[f64], out: &mut [f64]| out.copy_from_slice(value);
            let width = self.tree.value_width();
            return blender.for_each_value((&self.tree, features), out, width, runtime, write);
        }
        let write = |leaf, out: &mut [f64]| self.tree.values.write_leaf(leaf, out);
        self.for_each_leaf(features, out, self.tree.value_width(), runtime, write)
    }

    /// Writes the index of each row's likeliest class, for each output. The lowest wins a tie.
    pub fn classes(&self, features: &Features, out: &mut [i64], runtime: &Runtime) -> Result<()> {
        let outputs = self.tree.values.n_classes().len();
        ensure!(outputs > 0, "a regression tree has no classes");
        if let Some(blender) = &self.blender {
            self.check_columns(features)?;
            let write = |value: &[f64], out: &mut [i64]| {
                let classes = self.tree.decision_rule().decide(value);
                out.iter_mut().zip(classes).for_each(|(to, of)| *to = of.into());
            };
            return blender.for_each_value((&self.tree, features), out, outputs, runtime, write);
        }
        let classes = self.likeliest_classes();
        self.for_each_leaf(features, out, outputs, runtime, |leaf, out| match out {
            [class] => *class = classes[leaf].into(),
            _ => {
                out.iter_mut().zip(&classes[leaf * outputs..]).for_each(|(to, &of)| *to = of.into())
            }
        })
    }

    /// Writes the number of each row's leaf.
    pub fn leaves(&self, features: &Features, out: &mut [i64], runtime: &Runtime) -> Result<()> {
        let numbers = self.numbers();
        self.for_each_leaf(features, out, 1, runtime, |leaf, out| out[0] = numbers[leaf].into())
    }

    /// The numbers of the nodes that each row visits, end to end, and where each row's start.
    pub fn paths(&self, features: &Features, runtime: &Runtime) -> Result<(Vec<i64>, Vec<i64>)> {
        runtime.check_memory(12 * features.n_rows(), 0)?;
        let mut leaves = vec![0; features.n_rows()];
        self.for_each_leaf(features, &mut leaves, 1, runtime, |leaf, out| out[0] = leaf as u32)?;
        let (depths, numbers) = (self.tree.depths(), self.numbers());
        let mut parents = vec![0; depths.len()];
        (0..).zip(self.tree.nodes()).for_each(|(index, node)| parents[node.children()].fill(index));

        let mut starts = vec![0];
        starts.extend(leaves.iter().scan(0, |end, &leaf| {
            *end += i64::from(depths[leaf as usize]) + 1;
            Some(*end)
        }));
        runtime.check_memory(8 * starts[leaves.len()] as usize, 0)?;
        let mut visits = vec![0; starts[leaves.len()] as usize];
        for (mut node, span) in leaves.into_iter().zip(starts.windows(2)) {
            runtime.check()?;
            for visit in visits[span[0] as usize..span[1] as usize].iter_mut().rev() {
                (*visit, node) = (numbers[node as usize].into(), parents[node as usize]);
            }
        }
        Ok((visits, starts))
    }

    /// Makes sure that the forms of the tree can be made, if the rows are many enough to want them.
    fn check_memory_for_layouts(&self, features: &Features, runtime: &Runtime) -> Result<()> {
        const LAYOUT_BYTES: usize = 16;
        let nodes = if features.n_rows() < MIN_BATCH_ROWS { 0 } else { self.tree.nodes.len() };
        runtime.check_memory(0, LAYOUT_BYTES * nodes)
    }

    pub(crate) fn check_columns(&self, features: &Features) -> Result<()> {
        let (given, fitted) = (features.n_columns(), self.tree.n_features());
        ensure!(given == fitted, "X has {given} features, but the tree was fitted on {fitted}");
        Ok(())
    }
}
