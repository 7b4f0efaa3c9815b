//! Sending rows through a tree.

mod abreast;
mod blend;
mod ensemble;
mod grove;
mod keyed;
mod strips;
mod trail;
mod walker;

use std::sync::OnceLock;

use crate::Result;
use crate::data::{Dtype, Element, Features, Matrix};
use crate::error::ensure;
use crate::model::{Tree, likeliest};
use crate::runtime::Runtime;
use blend::Blender;
pub use ensemble::{Combine, Ensemble, Link};
use keyed::{Keyed, Keys};
use trail::Trail;
use walker::{BLOCK_ROWS, Precision, Walker};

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
        let (single, double) = (OnceLock::new(), OnceLock::new());
        let blender = (!tree.is_binary()).then(|| Blender::new(&tree));
        Self {
            tree,
            blender,
            single,
            double,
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
        self.sure_classes.get_or_init(|| self.tree.values.sure_classes())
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
                let classes = likeliest(value, self.tree.values.n_classes());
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
        runtime.afford(12 * features.n_rows(), 0)?;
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
        runtime.afford(8 * starts[leaves.len()] as usize, 0)?;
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
    fn afford_layouts(&self, features: &Features, runtime: &Runtime) -> Result<()> {
        const LAYOUT_BYTES: usize = 16;
        let nodes = if features.n_rows() < MIN_BATCH_ROWS { 0 } else { self.tree.nodes.len() };
        runtime.afford(0, LAYOUT_BYTES * nodes)
    }

    pub(crate) fn check_columns(&self, features: &Features) -> Result<()> {
        let (given, fitted) = (features.n_columns(), self.tree.n_features());
        ensure!(given == fitted, "X has {given} features, but the tree was fitted on {fitted}");
        Ok(())
    }

    /// Calls `write` with each row's leaf and its `width` items of `out`.
    pub(crate) fn for_each_leaf<T: Send>(
        &self,
        features: &Features,
        out: &mut [T],
        width: usize,
        runtime: &Runtime,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        self.check_columns(features)?;
        assert_eq!(out.len(), features.n_rows() * width);
        self.afford_layouts(features, runtime)?;
        let tasks = (0..).step_by(TASK_ROWS).zip(out.chunks_mut(TASK_ROWS * width));
        runtime.map(usize::MAX, tasks, |(start, out)| {
            let (mut leaves, mut room) = ([0; BLOCK_ROWS], Vec::new());
            let blocks = (start..).step_by(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * width));
            for (start, out) in blocks.take_while(|_| !runtime.stopped()) {
                let leaves = &mut leaves[..out.len() / width];
                if !self.find_by_keys(features, start, leaves, runtime) {
                    self.find_leaves(features, start, leaves, &mut room);
                }
                leaves
                    .iter()
                    .zip(out.chunks_exact_mut(width))
                    .for_each(|(&leaf, out)| write(leaf as usize, out));
            }
        });
        runtime.check()
    }

    /// Finds the leaves of a block of rows by their keys if that is quickest, and returns whether it is.
    fn find_by_keys(
        &self,
        features: &Features,
        start: usize,
        leaves: &mut [u32],
        runtime: &Runtime,
    ) -> bool {
        fn walk<T: Precision>(
            tree: &Predictor,
            features: &Features,
            start: usize,
            leaves: &mut [u32],
            runtime: &Runtime,
        ) -> bool {
            let keys = |rows: usize| Keys::new(features, start..start + rows, runtime.level);
            T::keyed(tree)
                .map(|keyed| keyed.walk(&keys(leaves.len()), leaves, runtime.level))
                .is_some()
        }
        let Features::Matrix(matrix) = features else { return false };
        let pays = matrix.n_rows() >= MIN_BATCH_ROWS
            && keyed::pays(1, matrix.n_columns())
            && !self.is_lopsided();
        match matrix.dtype() {
            Dtype::F32 if pays && matrix.copy_rows::<f32>(0..0, &mut []) => {
                walk::<f32>(self, features, start, leaves, runtime)
            }
            Dtype::F64 if pays && matrix.copy_rows::<f64>(0..0, &mut []) => {
                walk::<f64>(self, features, start, leaves, runtime)
            }
            _ => false,
        }
    }

    /// Finds the leaves of a block of rows. `room` is kept from block to block.
    fn find_leaves(
        &self,
        features: &Features,
        start: usize,
        leaves: &mut [u32],
        room: &mut Vec<f64>,
    ) {
        let tree = &self.tree;
        if let Some(blender) = &self.blender {
            for (row, leaf) in (start..).zip(leaves) {
                *leaf = blender.leaf(tree, |feature| features.get(feature, row)) as u32;
            }
            return;
        }
        match features {
            _ if features.n_rows() < MIN_BATCH_ROWS => {
                for (row, leaf) in (start..).zip(leaves) {
                    *leaf = tree.descend(0, |feature| features.get(feature, row)) as u32;
                }
            }
            Features::Sparse(_) => {
                for (row, leaf) in (start..).zip(leaves) {
                    *leaf = features
                        .with_row(row, room, |values| self.trail().leaf(tree, |at| values[at]));
                }
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::F32 => {
                self.walk_matrix::<f32, f32>(leaves, (*matrix, start));
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::F64 => {
                self.walk_matrix::<f64, f64>(leaves, (*matrix, start))
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::I64 => {
                self.walk_matrix::<i64, f64>(leaves, (*matrix, start))
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::U8 => {
                self.walk_matrix::<u8, f64>(leaves, (*matrix, start))
            }
            _ => {
                room.resize(tree.n_features() * BLOCK_ROWS, 0.0);
                for &feature in f64::walker(self).used_features() {
                    let column = &mut room[feature * BLOCK_ROWS..];
                    features.read(feature, start..start + leaves.len(), column);
                }
                self.walk(leaves, |row| {
                    let room = &room[row..];
                    move |feature| room[feature * BLOCK_ROWS]
                });
            }
        }
    }

    /// Reads values of one type where they are, and compares them in a precision that holds them.
    #[inline(always)]
    fn walk_matrix<T: Element, P: Precision>(
        &self,
        leaves: &mut [u32],
        (matrix, start): (Matrix, usize),
    ) {
        self.walk(leaves, |row| {
            let read = matrix.row::<T>(start + row);
            move |feature| P::nearest(read(feature).to_f64())
        });
    }

    #[inline(always)]
    fn walk<P: Precision, R: Fn(usize) -> P + Copy>(
        &self,
        leaves: &mut [u32],
        reader: impl Fn(usize) -> R,
    ) {
        if !self.is_lopsided() {
            return P::walker(self).walk(&self.tree, leaves, reader);
        }
        for (row, leaf) in leaves.iter_mut().enumerate() {
            let read = reader(row);
            *leaf = self.trail().leaf(&self.tree, |feature| read(feature).into());
        }
    }
}
