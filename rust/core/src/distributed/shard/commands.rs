//! How a shard applies commands.

use std::sync::Arc;

use fearless_simd::Level;

use super::columns::{Column, Columns};
use super::{CurrentTrees, NodeRows, OpenedBin, Shard};
use crate::binning::Source;
use crate::data::Features;
use crate::distributed::protocol::{
    BoostingLayout, Command, PoissonBootstrap, ScoreUpdate, ShardCriterion,
};
use crate::distributed::wire::{SharedVec, decode};
use crate::kernel::{Mask, partition};
use crate::learn::Loss;
use crate::learn::boosting::scores::Scores;
use crate::math::rng::Rng;
use crate::model::{Rule, Test};
use crate::runtime::Runtime;
use crate::split::RowSet;
use crate::{Error, Result};

const BLOCK_ROWS: usize = 1 << 13;

impl Shard {
    /// The shard after some commands. Its `table` is needed if their message says so.
    pub fn apply(
        &self,
        commands: &[u8],
        table: Option<&Features>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut shard = self.clone();
        let table = || table.ok_or_else(|| Error::Invalid("these commands need the table".into()));
        // Made for the first command that opens bins, and kept for the others.
        let mut source = None;
        for command in decode::<Vec<Command>>(commands)? {
            match command {
                Command::ScaleWeights(range) => {
                    let scaled =
                        shard.weights.as_ref().and_then(|weights| range.scale(weights.to_vec()));
                    shard.weights = scaled.map(SharedVec::from);
                }
                Command::Encode { n_levels, quantisers, bins } => {
                    let source = Source { features: table()?, n_levels: &n_levels, quantisers };
                    let ids = shard.ids_of(&shard.all_positions());
                    shard.columns = Some(Columns::new(source, bins, &ids, runtime).into());
                }
                Command::StartTree { criterion, target_exponent, bootstrap } => {
                    let (positions, weights) = match bootstrap {
                        Some(bootstrap) => shard.draw(&bootstrap),
                        None => (shard.all_positions(), shard.weights.clone()),
                    };
                    let trees = CurrentTrees {
                        criterion,
                        target_exponent,
                        weights,
                        derivatives: Vec::new(),
                        layout: BoostingLayout::default(),
                    };
                    shard.start_trees(trees, RowSet::List(positions));
                }
                Command::StartRound { criterion, loss, gradient_unit, layout } => {
                    let mut derivatives = Vec::new();
                    let scores = shard.with_scores(loss, &shard.scores, runtime);
                    scores.write_derivatives(
                        gradient_unit,
                        layout.packs_hessians,
                        &mut derivatives,
                    );
                    let trees = CurrentTrees {
                        criterion: ShardCriterion::Newton(criterion),
                        target_exponent: 0,
                        weights: None,
                        derivatives: derivatives.into_iter().map(SharedVec::from).collect(),
                        layout,
                    };
                    let rows = if layout.uses_binned_table {
                        RowSet::of_mask(Mask::from_words(shard.y.len(), || u64::MAX), runtime)
                    } else {
                        RowSet::List(shard.all_positions())
                    };
                    shard.start_trees(trees, rows);
                }
                Command::Divide { node, test, first_child } => {
                    shard.divide(node, &test, first_child, runtime)
                }
                Command::Open { feature, node, bins } => {
                    let table = table()?;
                    let source = source.get_or_insert_with(|| self.columns().source(table));
                    shard.open(source, feature, node, &bins, runtime.level);
                }
                Command::AddToScores(updates) => {
                    shard.scores = shard.updated_scores(&updates, runtime).into();
                    shard.nodes.clear();
                }
            }
            runtime.check()?;
        }
        Ok(shard)
    }

    /// Puts these rows in the root of each tree.
    fn start_trees(&mut self, trees: CurrentTrees, rows: RowSet) {
        let rows = Arc::new(rows);
        let n_trees = trees.derivatives.len().max(1);
        self.nodes =
            (0..n_trees).map(|tree| (tree as u32, NodeRows::new(tree, rows.clone()))).collect();
        self.trees = Some(trees);
    }

    /// The positions that are drawn, and the weights of all. A row's count depends on its place in the
    /// whole table, and not on its shard.
    fn draw(&self, bootstrap: &PoissonBootstrap) -> (Vec<u32>, Option<SharedVec<f64>>) {
        let all = self.all_positions();
        let weight = |(position, id): (usize, u32)| {
            let mean =
                bootstrap.rate * self.weights.as_ref().map_or(1.0, |weights| weights[position]);
            let factor = bootstrap.class_factors.get(self.y[position] as usize).unwrap_or(&1.0);
            Rng::for_row(bootstrap.seed, self.first_row + u64::from(id)).poisson(mean) * factor
        };
        let weights: Vec<f64> = self.ids_of(&all).into_iter().enumerate().map(weight).collect();
        let drawn = all.into_iter().filter(|&position| weights[position as usize] > 0.0).collect();
        (drawn, bootstrap.range.scale(weights).map(SharedVec::from))
    }

    fn divide(&mut self, node: u32, test: &Test<Vec<u32>>, first_child: u32, runtime: &Runtime) {
        let node_rows = self.nodes.remove(&node).expect("the leader divides a node once");
        let children = if self.trees().layout.uses_binned_table {
            self.binned_table(runtime).split_rows(RowSet::clone(&node_rows.rows), test, runtime)
        } else {
            let goes_left = self.route(&node_rows, test, runtime);
            let (mut left, n_left) = (node_rows.positions().to_vec(), goes_left.count());
            partition(runtime.level, &mut left, &goes_left, node_rows.rows.len() - n_left);
            let right = left.split_off(n_left);
            left.shrink_to_fit();
            [left, right].map(RowSet::List)
        };
        let children = children.map(|rows| NodeRows::new(node_rows.tree, rows));
        self.nodes.extend((first_child..).zip(children));
    }

    /// Which of a node's rows go left.
    fn route(&self, node_rows: &NodeRows, test: &Test<Vec<u32>>, runtime: &Runtime) -> Mask {
        let positions = node_rows.positions();
        let (bins, codes) = match self.columns().column(test.feature) {
            Column::Bytes(bins, codes) => (bins, codes),
            Column::Words { levels, codes } => {
                return Mask::from_fn(positions.len(), |row| {
                    test.level_goes_left(codes[positions[row] as usize], levels as u32)
                });
            }
        };
        let Rule::Threshold(threshold) = test.rule else {
            return Mask::by_code(runtime.level, codes, positions, |code| {
                test.level_goes_left(code.into(), bins.n_bins().into())
            });
        };
        let cut_bin = bins.code(threshold);
        let opened = node_rows.opened.get(&(test.feature, cut_bin));
        let mut mask = Mask::by_code(runtime.level, codes, positions, |code| match code {
            _ if code == bins.n_bins() => test.missing_left(),
            // A mixed bin is left unopened only if no row in it is above the threshold.
            _ if code == cut_bin => {
                opened.is_none()
                    && bins.single_value(cut_bin).is_none_or(|value| test.goes_left(value))
            }
            _ => code < cut_bin,
        });
        // The rows of an opened bin go by their values. Both lists are in order of position.
        let mut row = 0;
        for (position, value) in opened.into_iter().flat_map(OpenedBin::rows) {
            row += positions[row..].iter().take_while(|&&earlier| earlier < position).count();
            mask.set(row, test.goes_left(value));
        }
        mask
    }

    fn open(&mut self, source: &Source, feature: u32, node: u32, bins: &[u8], level: Level) {
        let (_, codes) = self.columns().numeric(feature);
        let (mut is_wanted, all) = ([false; 256], self.nodes[&node].positions());
        bins.iter().for_each(|&bin| is_wanted[usize::from(bin)] = true);
        let code = |position: u32| codes[position as usize];
        let wanted = Mask::by_code(level, codes, all, |code| is_wanted[usize::from(code)]);
        let mut found: Vec<u32> = wanted.rows().into_iter().map(|row| all[row as usize]).collect();
        found.sort_by_key(|&position| code(position));
        // All at once, so that the reads overlap.
        let values = source.gather(feature, &self.ids_of(&found));
        let mut rest = &values[..];
        let read = |positions: &[u32]| {
            let values = rest.split_off(..positions.len()).expect("a value for each").to_vec();
            let bin = OpenedBin { positions: positions.to_vec().into(), values: values.into() };
            ((feature, code(positions[0])), bin)
        };
        let opened: Vec<_> = found.chunk_by(|&a, &b| code(a) == code(b)).map(read).collect();
        self.nodes.get_mut(&node).expect("it was read above").opened.extend(opened);
    }

    pub(super) fn with_scores<'a>(
        &'a self,
        loss: Loss,
        scores: &'a [f64],
        runtime: &'a Runtime,
    ) -> Scores<'a> {
        Scores {
            loss,
            y: &self.y,
            weights: self.weights.as_deref(),
            scores,
            huber_delta: f64::INFINITY,
            runtime,
        }
    }

    pub(super) fn updated_scores(&self, updates: &[ScoreUpdate], runtime: &Runtime) -> Vec<f64> {
        // A shard may have no rows with weight.
        let n_scores = (self.scores.len() / self.y.len().max(1)).max(1);
        let nodes = Vec::from_iter(updates.iter().map(|update| &self.nodes[&update.node]));
        let lists = Vec::from_iter(nodes.iter().map(|node| node.rows.list(runtime)));
        let mut unvisited = Vec::from_iter(lists.iter().map(|list| &list[..]));
        let mut scores = Vec::with_capacity(self.scores.len());
        // Each block of rows is updated straight after it is copied, while it is in cache.
        for block in self.scores.chunks(BLOCK_ROWS * n_scores) {
            scores.extend_from_slice(block);
            let end = (scores.len() / n_scores) as u32;
            for ((update, node), positions) in updates.iter().zip(&nodes).zip(&mut unvisited) {
                let (amount, of_tree) = (update.amount, &mut scores[node.tree..]);
                let mut n_visited = 0;
                for &position in positions.iter().take_while(|&&position| position < end) {
                    of_tree[position as usize * n_scores] += amount;
                    n_visited += 1;
                }
                *positions = &positions[n_visited..];
            }
        }
        scores
    }
}
