//! Finding the leaves of many trees at once.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::abreast::for_each_leaf;
use super::keyed::{self, Keys};
use super::strips::Strips;
use super::walker::{BLOCK_ROWS, Precision};
use super::{MIN_BATCH_ROWS, Predictor};
use crate::data::{Dtype, Features};
use crate::runtime::Runtime;

/// Trees with more nodes than this in all do not stay in cache, so each takes many rows in turn.
const CACHED_NODES: usize = 1 << 15;
const CELLS_PER_TURN: usize = 1 << 20;

/// Some trees, prepared for one table.
pub struct Grove<'a> {
    trees: &'a [Arc<Predictor>],
    features: &'a Features<'a>,
    runtime: &'a Runtime,
    method: Method,
    /// How many rows to ask about at once.
    pub task_rows: usize,
}

enum Method {
    /// Few or sparse rows are taken one by one, each down all trees in step.
    RowByRow,
    /// Blocks of rows are copied column by column, once for all trees.
    Single(Tiled<f32>),
    Double(Tiled<f64>),
}

struct Tiled<T> {
    /// Those that trees without keys read.
    used_features: Vec<usize>,
    ways: Vec<Way<T>>,
}

/// How a block of rows goes through one tree.
enum Way<T> {
    Strips(Box<Strips<T>>),
    Keys,
    Values,
}

impl<'a> Grove<'a> {
    pub fn new(
        trees: &'a [Arc<Predictor>],
        features: &'a Features<'a>,
        runtime: &'a Runtime,
    ) -> Self {
        let method = match features {
            Features::Sparse(_) => Method::RowByRow,
            _ if features.n_rows() < MIN_BATCH_ROWS => Method::RowByRow,
            Features::Matrix(matrix) if matrix.dtype() == Dtype::F32 => {
                Method::Single(Tiled::new(trees, runtime))
            }
            _ => Method::Double(Tiled::new(trees, runtime)),
        };
        let nodes: usize = trees.iter().map(|tree| tree.tree.nodes.len()).sum();
        let longest = (CELLS_PER_TURN / features.n_columns().max(1)).max(1);
        let turn = features.n_rows().div_ceil(
            features.n_rows().div_ceil(longest).max(1).next_multiple_of(runtime.threads()),
        );
        let task_rows = if nodes > CACHED_NODES { turn.max(1) } else { 4 * BLOCK_ROWS };
        Self { trees, features, runtime, method, task_rows: task_rows.next_multiple_of(BLOCK_ROWS) }
    }

    /// Calls `visit` with a tree's index, a row, and the leaves of some rows from that one on. Each
    /// row meets the trees in order.
    #[inline(always)]
    pub fn for_each_leaves(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize, &[u32])) {
        match &self.method {
            Method::Single(tiled) => tiled.for_each_leaves(self, rows, &mut visit),
            Method::Double(tiled) => tiled.for_each_leaves(self, rows, &mut visit),
            Method::RowByRow => {
                let mut room = Vec::new();
                for row in rows.take_while(|_| !self.runtime.stopped()) {
                    self.features.with_row(row, &mut room, |values| {
                        for_each_leaf(self.trees, values, |tree, leaf| visit(tree, row, &[leaf]));
                    });
                }
            }
        }
    }
}

impl<T: Precision> Tiled<T> {
    fn new(trees: &[Arc<Predictor>], runtime: &Runtime) -> Self {
        let by_keys =
            trees.first().is_some_and(|tree| keyed::pays(trees.len(), tree.tree.n_features()));
        let prepare = |tree: &Arc<Predictor>| match Strips::new(&tree.tree) {
            _ if runtime.stopped() => (Way::Values, Vec::new()),
            None if by_keys && T::keyed(tree).is_some() => (Way::Keys, Vec::new()),
            strips => (
                strips.map_or(Way::Values, |strips| Way::Strips(strips.into())),
                T::walker(tree).used_features().to_vec(),
            ),
        };
        let (ways, used): (Vec<_>, Vec<_>) =
            runtime.map(usize::MAX, trees, prepare).into_iter().unzip();
        let mut used_features = used.concat();
        used_features.sort_unstable();
        used_features.dedup();
        Self { used_features, ways }
    }

    fn for_each_leaves(
        &self,
        grove: &Grove,
        rows: Range<usize>,
        visit: &mut dyn FnMut(usize, usize, &[u32]),
    ) {
        let width = grove.features.n_columns();
        let blocks =
            rows.clone().step_by(BLOCK_ROWS).map(|start| start..rows.end.min(start + BLOCK_ROWS));
        // Flat zeros cost nothing until they are written, and unused columns never are.
        let any_columns = self.ways.iter().any(|way| !matches!(way, Way::Keys));
        let mut cells =
            vec![T::nearest(0.0); usize::from(any_columns) * blocks.len() * width * BLOCK_ROWS];
        let tiles = cells.as_chunks_mut::<BLOCK_ROWS>().0;
        let (mut values, mut leaves) = ([0.0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        for (block, columns) in blocks.clone().zip(tiles.chunks_exact_mut(width)) {
            for &feature in &self.used_features {
                grove.features.read(feature, block.clone(), &mut values);
                columns[feature] = values.map(T::nearest);
            }
        }
        let any_keys = self.ways.iter().any(|way| matches!(way, Way::Keys));
        let keys = blocks
            .clone()
            .filter(|_| any_keys)
            .map(|block| Keys::new(grove.features, block, grove.runtime.level));
        let keys: Vec<Keys<T>> = keys.collect();
        for (index, (tree, way)) in grove.trees.iter().zip(&self.ways).enumerate() {
            for (nth, block) in blocks.clone().enumerate() {
                let (leaves, columns) =
                    (&mut leaves[..block.len()], || &tiles[nth * width..][..width]);
                match way {
                    Way::Strips(strips) => {
                        dispatch!(grove.runtime.level, _ => strips.find(columns(), leaves))
                    }
                    Way::Keys => {
                        keys[nth].prefetch();
                        T::keyed(tree)
                            .inspect(|keyed| keyed.walk(&keys[nth], leaves, grove.runtime.level));
                    }
                    Way::Values => {
                        let columns = columns();
                        let row =
                            |row: usize| move |feature: usize| columns[feature][row % BLOCK_ROWS];
                        T::walker(tree).walk(&tree.tree, leaves, row);
                    }
                }
                visit(index, block.start, leaves);
            }
            if grove.runtime.stopped() {
                return;
            }
        }
    }
}
