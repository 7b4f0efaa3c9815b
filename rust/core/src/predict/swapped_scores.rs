//! A model's scores for rows in which one value at a time is replaced by another row's.

use super::traverse::{Rerouter, SwappedRows};
use super::{Combine, Ensemble};
use crate::Result;
use crate::data::{Features, Matrix};
use crate::runtime::Runtime;

/// In [`SwappedScores::slots`], a swap that has changed nothing so far.
const UNCHANGED: u32 = u32::MAX;

/// The scores of some [`SwappedRows`]. It keeps its memory from one set of rows to the next.
#[derive(Default)]
pub struct SwappedScores {
    /// By row, its scores as it is.
    pub plain: Vec<f64>,
    /// The swaps that may change their row's scores, and the scores after each.
    pub swaps: Vec<u32>,
    pub swapped: Vec<f64>,
    /// By swap, its index in `swaps`.
    slots: Vec<u32>,
    rerouter: Rerouter,
}

impl SwappedScores {
    pub fn compute(
        &mut self,
        model: &Ensemble,
        rows: &SwappedRows,
        runtime: &Runtime,
    ) -> Result<()> {
        self.plain.clear();
        self.plain.resize(rows.n_rows() * model.n_scores, 0.0);
        model.scores(&as_table(&rows.values, rows), &mut self.plain, runtime)?;
        self.swaps.clear();
        self.swapped.clear();
        let blends = model.trees.iter().any(|predictor| predictor.blender.is_some());
        if blends || model.combine == Combine::Median {
            return self.predict_anew(model, rows, runtime);
        }
        self.slots.resize(rows.n_swaps(), UNCHANGED);
        for index in 0..model.trees.len() {
            runtime.check()?;
            self.reroute(model, index, rows);
        }
        self.swaps.iter().for_each(|&swap| self.slots[swap as usize] = UNCHANGED);
        Ok(())
    }

    /// Exchanges what one tree adds to the scores, for each swap that leads to another leaf.
    fn reroute(&mut self, model: &Ensemble, index: usize, rows: &SwappedRows) {
        let (predictor, n_scores) = (&model.trees[index], model.n_scores);
        let (share, part) = (model.weights[index] / model.divisor(), model.scores_of(index));
        let votes = (model.combine == Combine::Vote).then(|| predictor.leaf_classes());
        let values = &predictor.tree.values;
        self.rerouter.route(predictor, rows);
        for detour in self.rerouter.detours() {
            let (row, slot) = (detour.row as usize, &mut self.slots[detour.swap as usize]);
            if *slot == UNCHANGED {
                *slot = self.swaps.len() as u32;
                self.swaps.push(detour.swap);
                self.swapped.extend_from_slice(&self.plain[row * n_scores..][..n_scores]);
            }
            let scores = &mut self.swapped[*slot as usize * n_scores..][part.clone()];
            let (before, after) = (self.rerouter.leaves()[row] as usize, detour.leaf as usize);
            match (votes, values.dense(), scores) {
                (Some(classes), _, scores) => {
                    scores[classes[before] as usize] -= share;
                    scores[classes[after] as usize] += share;
                }
                // The commonest widths have no inner loop.
                (None, Some(values), [score]) => *score += share * (values[after] - values[before]),
                (None, Some(values), [first, second]) => {
                    *first += share * (values[2 * after] - values[2 * before]);
                    *second += share * (values[2 * after + 1] - values[2 * before + 1]);
                }
                (None, _, scores) => {
                    values.add_leaf(before, -share, scores);
                    values.add_leaf(after, share, scores);
                }
            }
        }
    }

    /// For a model that is no sum of one leaf from each tree.
    fn predict_anew(
        &mut self,
        model: &Ensemble,
        rows: &SwappedRows,
        runtime: &Runtime,
    ) -> Result<()> {
        let (n_columns, n_repeats) = (rows.n_columns, rows.n_repeats);
        let mut is_tested = vec![false; n_columns];
        for predictor in &model.trees {
            let tests = predictor.tree.nodes.iter().filter_map(|node| node.test);
            tests.for_each(|test| is_tested[test.feature as usize] = true);
        }
        let copies = rows.values.chunks_exact(n_columns).flat_map(|row| row.repeat(n_repeats));
        let mut table: Vec<f64> = copies.collect();
        for feature in (0..n_columns).filter(|&feature| is_tested[feature]) {
            for (copy, &donor_start) in rows.donors.iter().enumerate() {
                table[copy * n_columns + feature] = rows.values[donor_start as usize + feature];
                let cell = copy / n_repeats * n_columns + feature;
                self.swaps.push((cell * n_repeats + copy % n_repeats) as u32);
            }
            let start = self.swapped.len();
            self.swapped.resize(self.swaps.len() * model.n_scores, 0.0);
            model.scores(&as_table(&table, rows), &mut self.swapped[start..], runtime)?;
            for copy in 0..rows.donors.len() {
                table[copy * n_columns + feature] =
                    rows.values[copy / n_repeats * n_columns + feature];
            }
        }
        Ok(())
    }
}

fn as_table<'a>(values: &'a [f64], rows: &SwappedRows) -> Features<'a> {
    Features::Matrix(Matrix::from_rows(values, rows.n_columns))
}
