//! How a model's scores change when one of a row's values is replaced by another row's.

use super::traverse::{GROUP_ROWS, Rerouter, RowGroups};
use super::{Combine, Ensemble};
use crate::Result;
use crate::data::{Features, Matrix};
use crate::runtime::Runtime;

/// A number for each row of a group.
pub type Lanes = [f64; GROUP_ROWS];

/// In [`ScoreChanges::slots`], a cell that has changed nothing so far.
const UNCHANGED: u32 = u32::MAX;

/// For each set of lanes, 1 in those lanes and 0 in the others.
const INDICATORS: [Lanes; 1 << GROUP_ROWS] = {
    let mut indicators = [[0.0; GROUP_ROWS]; 1 << GROUP_ROWS];
    let mut index = 0;
    while index < GROUP_ROWS << GROUP_ROWS {
        let (set, lane) = (index / GROUP_ROWS, index % GROUP_ROWS);
        indicators[set][lane] = ((set >> lane) & 1) as f64;
        index += 1;
    }
    indicators
};

/// One of a row's values.
#[derive(Clone, Copy)]
pub struct Cell {
    pub row: usize,
    pub feature: usize,
}

/// The scores of some [`RowGroups`]. It keeps its memory from one set of groups to the next.
#[derive(Default)]
pub struct ScoreChanges {
    /// By row, its scores as it is.
    pub scores: Vec<f64>,
    /// The cells whose replacement may change their row's scores.
    pub cells: Vec<Cell>,
    /// By such a cell and score, what each donor's value adds to the score.
    pub changes: Vec<Lanes>,
    /// By row and feature, the cell's index in `cells`.
    slots: Vec<u32>,
    rerouter: Rerouter,
    /// The values, row by row.
    table: Vec<f64>,
}

impl ScoreChanges {
    pub fn compute(
        &mut self,
        model: &Ensemble,
        groups: &RowGroups,
        runtime: &Runtime,
    ) -> Result<()> {
        let n_columns = groups.n_columns;
        self.table.clear();
        for row in 0..groups.n_places() {
            let value = |feature| groups.lanes(row, feature)[row % GROUP_ROWS];
            self.table.extend((0..n_columns).map(value));
        }
        self.scores = scores_of(model, &self.table, n_columns, runtime)?;
        self.cells.clear();
        self.changes.clear();
        let blends = model.trees.iter().any(|predictor| predictor.blender.is_some());
        if blends || model.combine == Combine::Median {
            return self.predict_anew(model, groups, runtime);
        }
        self.slots.clear();
        self.slots.resize(self.table.len(), UNCHANGED);
        let divisor = model.divisor();
        for (index, weight) in model.weights.iter().enumerate() {
            runtime.check()?;
            self.reroute(model, index, weight / divisor, groups);
        }
        Ok(())
    }

    /// Exchanges one tree's `share` of the scores, for each value that leads to another leaf.
    fn reroute(&mut self, model: &Ensemble, index: usize, share: f64, groups: &RowGroups) {
        let (predictor, n_scores) = (&model.trees[index], model.n_scores);
        let (values, part) = (&predictor.tree.values, model.scores_of(index));
        let votes = (model.combine == Combine::Vote).then(|| predictor.leaf_classes());
        self.rerouter.route(predictor, groups);
        for detour in self.rerouter.detours() {
            let cell = Cell { row: detour.row.into(), feature: detour.feature as usize };
            let slot = &mut self.slots[cell.row * groups.n_columns + cell.feature];
            if *slot == UNCHANGED {
                *slot = self.cells.len() as u32;
                self.cells.push(cell);
                self.changes.resize(self.cells.len() * n_scores, [0.0; GROUP_ROWS]);
            }
            let changes = &mut self.changes[*slot as usize * n_scores..][part.clone()];
            let indicator = &INDICATORS[usize::from(detour.donors)];
            let mut add = |score: u32, change: f64| {
                let lanes = changes[score as usize].iter_mut().zip(indicator);
                lanes.for_each(|(sum, is_donor)| *sum += is_donor * change);
            };
            let (before, after) = (self.rerouter.leaves()[cell.row] as usize, detour.node as usize);
            if let Some(classes) = votes {
                add(classes[before], -share);
                add(classes[after], share);
            } else if let Some(values) = values.dense() {
                let value = |leaf: usize| &values[leaf * part.len()..][..part.len()];
                for (score, (after, before)) in (0..).zip(value(after).iter().zip(value(before))) {
                    add(score, share * (after - before));
                }
            } else {
                values.for_each_in_leaf(before, |score, value| add(score, -share * value));
                values.for_each_in_leaf(after, |score, value| add(score, share * value));
            }
        }
    }

    /// For a model that is no sum of one leaf from each tree.
    fn predict_anew(
        &mut self,
        model: &Ensemble,
        groups: &RowGroups,
        runtime: &Runtime,
    ) -> Result<()> {
        let (n_columns, n_scores) = (groups.n_columns, model.n_scores);
        let mut is_tested = vec![false; n_columns];
        for predictor in &model.trees {
            let tests = predictor.tree.nodes.iter().filter_map(|node| node.test);
            tests.for_each(|test| is_tested[test.feature as usize] = true);
        }
        // Each row once for each lane.
        let rows = self.table.chunks_exact(n_columns);
        let mut copies: Vec<f64> = rows.flat_map(|row| row.repeat(GROUP_ROWS)).collect();
        let place = |row: usize, lane: usize| row * GROUP_ROWS + lane;
        for feature in (0..n_columns).filter(|&feature| is_tested[feature]) {
            for row in groups.rows() {
                for lane in 0..groups.sizes[row / GROUP_ROWS] {
                    copies[place(row, lane) * n_columns + feature] =
                        groups.lanes(row, feature)[lane];
                }
            }
            let scores = scores_of(model, &copies, n_columns, runtime)?;
            for row in groups.rows() {
                self.cells.push(Cell { row, feature });
                self.changes.extend((0..n_scores).map(|score| {
                    let before = self.scores[row * n_scores + score];
                    std::array::from_fn(|lane| scores[place(row, lane) * n_scores + score] - before)
                }));
                for lane in 0..GROUP_ROWS {
                    copies[place(row, lane) * n_columns + feature] =
                        self.table[row * n_columns + feature];
                }
            }
        }
        Ok(())
    }
}

fn scores_of(
    model: &Ensemble,
    table: &[f64],
    n_columns: usize,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let mut scores = vec![0.0; table.len() / n_columns * model.n_scores];
    model.scores(&Features::Matrix(Matrix::from_rows(table, n_columns)), &mut scores, runtime)?;
    Ok(scores)
}
