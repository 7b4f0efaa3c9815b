//! The training rows' running scores, and passes over them.

use std::ops::Range;

use fearless_simd::dispatch;

use super::loss::{Loss, ScoredRows};
use crate::Result;
use crate::criterion::Derivatives;
use crate::error::ensure;
use crate::runtime::Runtime;
use crate::split::round_hessian;

const TASK_ROWS: usize = 1 << 11;

/// Everything here is by position among the rows that count.
#[derive(Clone, Copy)]
pub struct Scores<'a> {
    pub loss: Loss,
    pub y: &'a [f64],
    pub weights: Option<&'a [f64]>,
    /// Row by row.
    pub scores: &'a [f64],
    /// Where the Huber loss turns linear in this round.
    pub huber_delta: f64,
    pub runtime: &'a Runtime,
}

impl Scores<'_> {
    pub fn weight(&self, position: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[position])
    }

    pub fn scored(&self, positions: Range<usize>) -> ScoredRows<'_> {
        let width = self.loss.n_scores();
        let scores = &self.scores[positions.start * width..positions.end * width];
        ScoredRows { y: &self.y[positions], scores }
    }

    fn tasks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.y.len();
        (0..rows).step_by(TASK_ROWS).map(move |start| start..rows.min(start + TASK_ROWS))
    }

    /// For each score, writes every row's derivatives times its weight and the gradient's `unit`. `all`
    /// may be empty.
    pub fn write_derivatives(&self, unit: f64, to_pack: bool, all: &mut Vec<Vec<Derivatives>>) {
        all.resize_with(self.loss.n_scores(), || bytemuck::zeroed_vec(self.y.len()));
        let mut tasks: Vec<_> = self.tasks().map(|positions| (positions, Vec::new())).collect();
        for derivatives in all {
            tasks
                .iter_mut()
                .zip(derivatives.chunks_mut(TASK_ROWS))
                .for_each(|(task, part)| task.1.push(part));
        }
        self.runtime.map(self.scores.len(), tasks, |(positions, mut parts)| {
            let (scored, weights) = (self.scored(positions.clone()), self.weights);
            dispatch!(self.runtime.level, _ => self.loss.write_derivatives(scored, self.huber_delta, &mut parts));
            for part in parts {
                if unit != 1.0 {
                    part.iter_mut().for_each(|row| row.gradient *= unit);
                }
                let weights = weights.map_or(&[][..], |all| &all[positions.clone()]);
                for (row, weight) in part.iter_mut().zip(weights) {
                    (row.gradient, row.hessian) = (row.gradient * weight, row.hessian * weight);
                }
                if to_pack {
                    part.iter_mut().for_each(|row| row.hessian = round_hessian(row.hessian));
                }
            }
        });
    }

    /// The mean loss of the rows that are in the bag, and of those that are not.
    pub fn mean_losses(&self, bag: Option<&[bool]>) -> [f64; 2] {
        self.total_losses(bag).map(|[loss, weight]| loss / weight)
    }

    /// The weighted loss and the weight of the rows that are in the bag, and of those that are not.
    pub fn total_losses(&self, bag: Option<&[bool]>) -> [[f64; 2]; 2] {
        let parts = self.runtime.map(self.scores.len(), self.tasks(), |positions| {
            let (mut losses, scored) = (vec![0.0; positions.len()], self.scored(positions.clone()));
            dispatch!(self.runtime.level, _ => self.loss.write_losses(scored, self.huber_delta, &mut losses));
            if bag.is_none() && self.weights.is_none() {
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
        [0, 1].map(|side| [total(side, 0), total(side, 1)])
    }
}

/// The `width` scores of each of the rows `ids`, from those of all `rows` or from one row's for all.
pub fn initial_scores(
    start: &[f64],
    width: usize,
    (rows, ids): (usize, &[u32]),
) -> Result<Vec<f64>> {
    ensure!([width, width * rows].contains(&start.len()), "every row needs its first scores");
    ensure!(start.iter().all(|score| score.is_finite()), "the first scores must be finite");
    let of = |id: usize| if start.len() == width { start } else { &start[id * width..][..width] };
    let mut scores = Vec::with_capacity(ids.len() * width);
    ids.iter().for_each(|&id| scores.extend(of(id as usize)));
    Ok(scores)
}
