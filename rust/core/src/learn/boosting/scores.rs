//! The training rows' running scores, and passes over them.

use std::ops::Range;

use fearless_simd::dispatch;

use super::loss::{Loss, ScoredRows};
use crate::Result;
use crate::criterion::Derivatives;
use crate::error::ensure;
use crate::kernel::Mask;
use crate::runtime::{Runtime, claim};
use crate::split::round_hessian;

/// A task has about this many scores, so that they stay in cache, but at least so many rows.
const TASK_SCORES: usize = 1 << 11;
const MIN_TASK_ROWS: usize = 1 << 8;
/// A score's exponential takes about as long as this many cells.
const CELLS_PER_SCORE: usize = 2;

/// Everything here is by position among the rows that have weight.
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

    pub fn rows_at(&self, positions: Range<usize>) -> ScoredRows<'_> {
        let n_scores = self.loss.n_scores();
        let scores = &self.scores[positions.start * n_scores..positions.end * n_scores];
        ScoredRows { y: &self.y[positions], scores }
    }

    fn tasks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (rows, task_rows) = (self.y.len(), task_rows(self.loss.n_scores()));
        (0..rows).step_by(task_rows).map(move |start| start..rows.min(start + task_rows))
    }

    /// For each score, writes every row's derivatives times its weight, and the gradient times
    /// `gradient_unit` too. `by_score` may be empty.
    pub fn write_derivatives(
        &self,
        gradient_unit: f64,
        packs_hessians: bool,
        by_score: &mut Vec<Vec<Derivatives>>,
    ) {
        by_score.resize_with(self.loss.n_scores(), || bytemuck::zeroed_vec(self.y.len()));
        let (n_rows, tile_rows) = (self.y.len(), task_rows(self.loss.n_scores()));
        let task_rows = self.runtime.brief_task_rows(n_rows, tile_rows);
        // Each task has its first row, and its part of every score's derivatives.
        let mut tasks =
            Vec::from_iter((0..n_rows).step_by(task_rows).map(|first| (first, Vec::new())));
        for derivatives in by_score {
            for ((_, parts), part) in tasks.iter_mut().zip(derivatives.chunks_mut(task_rows)) {
                parts.push(part);
            }
        }
        self.runtime.map_brief(CELLS_PER_SCORE * self.scores.len(), tasks, |(first, mut parts)| {
            let n_task_rows = parts[0].len();
            for start in (0..n_task_rows).step_by(tile_rows) {
                let end = n_task_rows.min(start + tile_rows);
                let mut tiles = Vec::from_iter(parts.iter_mut().map(|part| &mut part[start..end]));
                if self.runtime.threads() > 1 {
                    tiles.iter_mut().for_each(|tile| claim(tile));
                }
                let positions = first + start..first + end;
                dispatch!(self.runtime.level, _ => self.write_tile(positions, gradient_unit, packs_hessians, &mut tiles));
            }
        });
    }

    /// [`Self::write_derivatives`] for rows that fit in cache.
    #[inline(always)]
    fn write_tile(
        &self,
        positions: Range<usize>,
        gradient_unit: f64,
        packs_hessians: bool,
        by_score: &mut [&mut [Derivatives]],
    ) {
        self.loss.write_derivatives(self.rows_at(positions.clone()), self.huber_delta, by_score);
        for tile in by_score {
            if gradient_unit != 1.0 {
                for row in tile.iter_mut() {
                    *row = Derivatives {
                        gradient: row.gradient * gradient_unit,
                        hessian: row.hessian,
                    };
                }
            }
            if let Some(weights) = self.weights {
                for (row, weight) in tile.iter_mut().zip(&weights[positions.clone()]) {
                    row.gradient *= weight;
                    row.hessian *= weight;
                }
            }
            // Without a link or weights, every hessian is one.
            if packs_hessians && (self.loss.has_link() || self.weights.is_some()) {
                for row in tile.iter_mut() {
                    *row = Derivatives { hessian: round_hessian(row.hessian), ..*row };
                }
            }
        }
    }

    /// Without a `bag`, every row is in it.
    pub fn loss_sums(&self, bag: Option<&Mask>) -> LossSums {
        let parts = self.runtime.map_brief(CELLS_PER_SCORE * self.scores.len(), self.tasks(), |positions| {
            let mut losses = vec![0.0; positions.len()];
            let rows = self.rows_at(positions.clone());
            dispatch!(self.runtime.level, _ => self.loss.write_losses(rows, self.huber_delta, &mut losses));
            if bag.is_none() && self.weights.is_none() {
                let in_bag = LossSum { loss: losses.iter().sum(), weight: losses.len() as f64 };
                return LossSums { in_bag, left_out: LossSum::default() };
            }
            // Indexed and not branched on, since the bag cannot be guessed.
            let mut sums = [LossSum::default(); 2];
            for (position, loss) in positions.zip(losses) {
                let is_left_out = bag.is_some_and(|bag| !bag.get(position));
                let (sum, weight) = (&mut sums[usize::from(is_left_out)], self.weight(position));
                sum.loss += weight * loss;
                sum.weight += weight;
            }
            let [in_bag, left_out] = sums;
            LossSums { in_bag, left_out }
        });
        let total = |side: fn(&LossSums) -> LossSum| LossSum {
            loss: parts.iter().map(|part| side(part).loss).sum(),
            weight: parts.iter().map(|part| side(part).weight).sum(),
        };
        LossSums { in_bag: total(|part| part.in_bag), left_out: total(|part| part.left_out) }
    }
}

/// How many rows one task of a pass over the scores takes.
pub fn task_rows(n_scores: usize) -> usize {
    // Whole vectors of rows leave no remainder to take one by one.
    MIN_TASK_ROWS.max(TASK_SCORES / n_scores / 64 * 64)
}

pub struct LossSums {
    pub in_bag: LossSum,
    pub left_out: LossSum,
}

/// The weighted loss of some rows, and their weight.
#[derive(Clone, Copy, Default)]
pub struct LossSum {
    pub loss: f64,
    pub weight: f64,
}

impl LossSum {
    /// NaN if there are no rows.
    pub fn mean(self) -> f64 {
        self.loss / self.weight
    }
}

/// The scores of the rows `ids`. `given` holds those of all `n_rows`, or one row's for all.
pub fn expand_initial_scores(
    given: &[f64],
    n_scores: usize,
    n_rows: usize,
    ids: &[u32],
) -> Result<Vec<f64>> {
    let is_one_row = given.len() == n_scores;
    ensure!(is_one_row || given.len() == n_scores * n_rows, "every row needs its first scores");
    ensure!(given.iter().all(|score| score.is_finite()), "the first scores must be finite");
    let mut scores = Vec::with_capacity(ids.len() * n_scores);
    for &id in ids {
        scores.extend(if is_one_row {
            given
        } else {
            &given[id as usize * n_scores..][..n_scores]
        });
    }
    Ok(scores)
}
