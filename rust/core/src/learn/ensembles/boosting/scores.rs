//! The training rows' running scores, and passes over them.

use std::ops::Range;

use fearless_simd::dispatch;

use super::loss::{Loss, Scored};
use crate::criterion::Derivatives;
use crate::learn::training_set::Weighing;
use crate::runtime::Runtime;
use crate::split::round_hessian;

const TASK_ROWS: usize = 1 << 13;

/// Everything here is by position among the rows that count.
pub struct Scores<'a> {
    pub loss: Loss,
    pub rows: Weighing,
    pub y: Vec<f64>,
    /// Row by row.
    pub scores: Vec<f64>,
    /// Where the Huber loss turns linear in this round.
    pub knee: f64,
    pub runtime: &'a Runtime,
}

/// A tree's part in a round.
pub struct Step<'a> {
    /// By row of the table, the index of its leaf.
    pub leaves: &'a [u32],
    /// By node.
    pub values: &'a [f64],
}

impl Scores<'_> {
    pub fn weight(&self, position: usize) -> f64 {
        self.rows.weights.as_ref().map_or(1.0, |weights| weights[position])
    }

    pub fn scored(&self, positions: Range<usize>) -> Scored<'_> {
        let width = self.loss.n_scores();
        let scores = &self.scores[positions.start * width..positions.end * width];
        Scored { y: &self.y[positions], scores }
    }

    fn tasks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.y.len();
        (0..rows).step_by(TASK_ROWS).map(move |start| start..rows.min(start + TASK_ROWS))
    }

    /// For each score, every row's derivatives times its weight and the gradient's `unit`.
    pub fn derivatives(&self, unit: f64, to_pack: bool) -> Vec<Vec<Derivatives>> {
        let fresh = |_| bytemuck::zeroed_vec(self.y.len());
        let mut all: Vec<Vec<Derivatives>> = (0..self.loss.n_scores()).map(fresh).collect();
        let mut tasks: Vec<_> = self.tasks().map(|positions| (positions, Vec::new())).collect();
        for derivatives in &mut all {
            tasks
                .iter_mut()
                .zip(derivatives.chunks_mut(TASK_ROWS))
                .for_each(|(task, part)| task.1.push(part));
        }
        self.runtime.map(self.scores.len(), tasks, |(positions, mut parts)| {
            let (scored, weights) = (self.scored(positions.clone()), self.rows.weights.as_ref());
            dispatch!(self.runtime.level, _ => self.loss.write_derivatives(scored, self.knee, &mut parts));
            for part in &mut parts {
                if unit != 1.0 {
                    part.iter_mut().for_each(|row| row.gradient *= unit);
                }
                for (row, weight) in part.iter_mut().zip(weights.map_or(&[][..], |all| &all[positions.clone()])) {
                    *row = Derivatives { gradient: row.gradient * weight, hessian: row.hessian * weight };
                }
            }
        if to_pack {
                for part in parts { part.iter_mut().for_each(|row| row.hessian = round_hessian(row.hessian)); }
            }
        });
        all
    }

    /// The mean loss of the rows that are in the bag, and of those that are not.
    pub fn mean_losses(&self, bag: Option<&[bool]>) -> [f64; 2] {
        let parts = self.runtime.map(self.scores.len(), self.tasks(), |positions| {
            let (mut losses, scored) = (vec![0.0; positions.len()], self.scored(positions.clone()));
            dispatch!(self.runtime.level, _ => self.loss.write_losses(scored, self.knee, &mut losses));
            if bag.is_none() && self.rows.weights.is_none() {
                return [[losses.iter().sum(), losses.len() as f64], [0.0; 2]];
            }
            let mut sums = [[0.0; 2]; 2];
            for (position, loss) in positions.zip(losses) {
                let [sum, total] = &mut sums[usize::from(bag.is_some_and(|bag| !bag[position]))];
                (*sum, *total) = (*sum + self.weight(position) * loss, *total + self.weight(position));
            }
            sums
        });
        let total =
            |side: usize, which: usize| parts.iter().map(|part| part[side][which]).sum::<f64>();
        [0, 1].map(|side| total(side, 0) / total(side, 1))
    }

    /// Adds each step's values, times `rate`, to its score.
    pub fn advance(&mut self, steps: &[Step], rate: f64) {
        let cells = self.scores.len() / 4;
        let tasks =
            self.scores.chunks_mut(TASK_ROWS * steps.len()).zip(self.rows.ids.chunks(TASK_ROWS));
        self.runtime.map(cells, tasks, |(scores, ids)| {
            for (index, Step { leaves, values }) in steps.iter().enumerate() {
                for (scores, &id) in scores.chunks_exact_mut(steps.len()).zip(ids) {
                    scores[index] += rate * values[leaves[id as usize] as usize];
                }
            }
        });
    }
}
