//! Nodes that list their rows, and sort them to search.
//!
//! A subtree's columns are sorted once, at its root. A stable partition then hands each child its
//! columns in order. Where that would not pay, each column is sorted when it is searched.

use smallvec::SmallVec;

use super::column::{features_per_sort, is_constant, search_sorted, search_values, sort_features};
use crate::criterion::Criterion;
use crate::kernel::{Entry, LANES, partition_entries, with_zeros};
use crate::model::{Rule, Test};
use crate::split::Context;
use crate::split::best::{Best, Cut, Missing, Pick};
use crate::split::draw::search_drawn;
use crate::split::judge::Judge;
use crate::split::random::RandomCuts;
use crate::split::sweep::RowsRef;

/// Sorting a column costs about as much as carrying this many down a level.
const CARRIES_PER_SORT: usize = 3;

/// Rows in increasing order of id.
pub struct Rows<S> {
    pub ids: Vec<u32>,
    pub samples: Vec<S>,
}

impl<S: bytemuck::Pod> Rows<S> {
    pub fn as_ref(&self) -> RowsRef<'_, S> {
        RowsRef { ids: &self.ids, samples: &self.samples }
    }

    /// Keeps the rows whose mark is one, and returns the `n_others` whose mark is zero. Twice the
    /// amount by which its index falls is added to each row's mark.
    #[inline]
    pub fn split_off(&mut self, marks: &mut [u32], n_others: usize) -> Self {
        let mut others =
            Self { ids: vec![0; n_others + 1], samples: vec![S::zeroed(); n_others + 1] };
        let (mut kept, mut moved) = (0, 0);
        for (row, mark) in marks.iter_mut().enumerate() {
            let (id, sample, stays) = (self.ids[row], self.samples[row], *mark as usize);
            (self.ids[kept], self.samples[kept]) = (id, sample);
            (others.ids[moved], others.samples[moved]) = (id, sample);
            *mark += 2 * std::hint::select_unpredictable(stays == 1, moved, kept) as u32;
            (kept, moved) = (kept + stays, moved + 1 - stays);
        }
        self.truncate(kept);
        others.truncate(moved);
        others
    }

    fn truncate(&mut self, rows: usize) {
        self.ids.truncate(rows);
        self.samples.truncate(rows);
    }
}

pub struct Listed<S> {
    pub rows: Rows<S>,
    /// The features that may vary in the node, in increasing order.
    pub features: Vec<u32>,
    /// Those features' sorted columns end to end, or nothing.
    entries: Vec<Entry>,
}

impl<S: bytemuck::Pod + Send + Sync> Listed<S> {
    pub fn new(rows: Rows<S>, features: Vec<u32>) -> Self {
        Self { rows, features, entries: Vec::new() }
    }

    fn column(&self, slot: u32) -> &[Entry] {
        let rows = self.rows.ids.len();
        &self.entries[slot as usize * rows..][..rows]
    }

    /// Searches a node below which `levels` more levels may be split.
    #[inline]
    pub fn search<C: Criterion<Sample = S>>(&mut self, judge: &Judge<C>, levels: u32) -> Best {
        let context = judge.context;
        if self.entries.is_empty() && levels > 0 && self.carrying_pays(context) {
            self.sort(context);
        }
        let rows = self.rows.ids.len();
        let mut best = search_drawn(judge, &self.features, |picks, best| {
            // A batch of features shares its reading of the rows, so it is only parted when very large.
            let is_batch = self.entries.is_empty() && picks.len() <= LANES;
            judge.search_all(
                picks,
                picks.len() * rows / if is_batch { 64 } else { 1 },
                best,
                |picks, best| match self.entries.is_empty() {
                    false => self.search_carried(judge, picks, best),
                    true if context.rules.random_cuts => self.search_unsorted(judge, picks, best),
                    true => self.sort_and_search(judge, picks, best),
                },
            );
        });
        if !best.constants.is_empty() {
            best.constants.sort_unstable();
            self.features.retain(|feature| best.constants.binary_search(feature).is_err());
        }
        best
    }

    fn search_carried<C: Criterion<Sample = S>>(
        &self,
        judge: &Judge<C>,
        picks: &[Pick],
        best: &mut Best,
    ) {
        let (rows, mut side) = (self.rows.as_ref(), judge.side(&self.rows.samples));
        for &pick in picks {
            search_sorted(judge, &mut side, &rows, pick, self.column(pick.slot), best);
            if judge.is_settled(best) {
                break;
            }
        }
    }

    fn search_unsorted<C: Criterion<Sample = S>>(
        &self,
        judge: &Judge<C>,
        picks: &[Pick],
        best: &mut Best,
    ) {
        let (rows, mut side) = (self.rows.as_ref(), judge.side(&self.rows.samples));
        let (source, mut cuts) = (judge.context.source, RandomCuts::new(judge, rows.samples));
        for picks in picks.chunks(LANES) {
            let features: SmallVec<[u32; LANES]> = picks.iter().map(|pick| pick.feature).collect();
            source.with_tile(&features, rows.ids, |tile| {
                let is_drawn = |pick: Pick| C::ADDITIVE && !source.is_categorical(pick.feature);
                cuts.search_tile(&mut side, (picks, is_drawn), tile, best);
                for (lane, &pick) in picks.iter().enumerate().filter(|own| !is_drawn(*own.1)) {
                    let values = Vec::from_iter(tile.iter().map(|row| row[lane]));
                    search_values(judge, &mut side, &rows, pick, &values, best);
                }
            });
            if judge.is_settled(best) {
                return;
            }
        }
    }

    fn sort_and_search<C: Criterion<Sample = S>>(
        &self,
        judge: &Judge<C>,
        picks: &[Pick],
        best: &mut Best,
    ) {
        let (rows, mut side) = (self.rows.as_ref(), judge.side(&self.rows.samples));
        for picks in picks.chunks(features_per_sort(rows.ids.len())) {
            let features: SmallVec<[u32; LANES]> = picks.iter().map(|pick| pick.feature).collect();
            let is_settled = with_zeros(picks.len() * rows.ids.len(), |entries| {
                sort_features(judge.context, &features, rows.ids, entries);
                picks.iter().zip(entries.chunks_exact(rows.ids.len())).any(|(&pick, entries)| {
                    if is_constant(entries) {
                        best.constants.push(pick.feature);
                    }
                    search_sorted(judge, &mut side, &rows, pick, entries, best);
                    judge.is_settled(best)
                })
            });
            if is_settled {
                return;
            }
        }
    }

    fn carrying_pays<C>(&self, context: &Context<C>) -> bool {
        let drawn = context.rules.max_features.saturating_mul(CARRIES_PER_SORT);
        !context.rules.random_cuts
            && drawn >= context.source.features.n_columns()
            && self.features.len() * self.rows.ids.len() <= context.runtime.tuning.carried_cells
    }

    fn sort<C: Sync>(&mut self, context: &Context<C>) {
        let ids = &self.rows.ids;
        let cells = self.features.len() * ids.len();
        self.entries = bytemuck::zeroed_vec(cells);
        let batch = features_per_sort(ids.len());
        let batches = self.features.chunks(batch).zip(self.entries.chunks_mut(batch * ids.len()));
        context.runtime.map(cells, batches, |(features, entries)| {
            if !context.runtime.stopped() {
                sort_features(context, features, ids, entries);
            }
        });
    }

    /// Marks with one each row that a cut sends to the side `left`, and with zero the others.
    #[inline]
    pub fn mark<C>(
        &self,
        context: &Context<C>,
        (cut, test): (&Cut, &Test<Vec<u32>>),
        left: bool,
        marks: &mut [u32],
    ) {
        if self.entries.is_empty() {
            return with_zeros(marks.len(), |values| {
                context.source.gather_into(test.feature, &self.rows.ids, values);
                let marks = marks.iter_mut().zip(&*values);
                let Rule::Threshold(threshold) = test.rule else {
                    return marks.for_each(|(mark, &value)| {
                        *mark = u32::from(test.goes_left(value) == left)
                    });
                };
                // A test of known kind makes a loop without branches.
                let test =
                    Test::<[u32; 0]>::binary(0, test.missing_left(), Rule::Threshold(threshold));
                marks.for_each(|(mark, &value)| *mark = u32::from(test.goes_left(value) == left));
            });
        }
        let entries = self.column(cut.pick.slot);
        marks.fill(u32::from(!left));
        let mut send_left =
            |entries: &[Entry]| entries.iter().for_each(|entry| marks[entry.row()] = left.into());
        if test.rule.levels().is_some() {
            let levels = entries.chunk_by(|a, b| a.rank() == b.rank());
            levels
                .filter(|level| test.level_goes_left(level[0].rank(), Entry::MISSING))
                .for_each(send_left);
        } else {
            let present = match cut.missing {
                Missing::Left => entries.partition_point(|entry| !entry.is_missing()),
                _ => entries.len(),
            };
            send_left(&entries[present..]);
            send_left(&entries[..cut.left_rows as usize - (entries.len() - present)]);
        }
    }

    /// After [`Rows::split_off`] has taken `others` by `marks`, narrows the columns to the rows
    /// that stayed, and returns a node of the others. Only the `wanted` nodes get their columns.
    #[inline]
    pub fn split_off<C>(
        &mut self,
        context: &Context<C>,
        others: Rows<S>,
        marks: &[u32],
        wanted: [bool; 2],
    ) -> Self {
        let mut others = Self::new(others, Vec::new());
        if !self.entries.is_empty() && wanted != [false; 2] {
            self.drop_constant_columns(marks.len());
            let columns = self.features.len();
            others.entries =
                partition_columns(context, &mut self.entries, marks, others.rows.ids.len());
            self.entries.truncate(columns * self.rows.ids.len());
        }
        if wanted[1] {
            others.features.clone_from(&self.features);
        }
        others
    }

    fn drop_constant_columns(&mut self, rows: usize) {
        let mut kept = 0;
        for slot in 0..self.features.len() {
            let column = slot * rows..(slot + 1) * rows;
            if !is_constant(&self.entries[column.clone()]) {
                if kept < slot {
                    self.entries.copy_within(column, kept * rows);
                    self.features[kept] = self.features[slot];
                }
                kept += 1;
            }
        }
        self.features.truncate(kept);
        self.entries.truncate(kept * rows);
    }
}

/// Packs the entries of the rows that stay at the front, and returns those of the `n_others` others.
#[inline]
fn partition_columns<C>(
    context: &Context<C>,
    entries: &mut [Entry],
    marks: &[u32],
    n_others: usize,
) -> Vec<Entry> {
    let (rows, columns) = (marks.len(), entries.len() / marks.len());
    let mut others = bytemuck::zeroed_vec(columns * n_others + LANES);
    let level = context.runtime.level;
    if !context.runtime.is_large(entries.len() / 4) {
        partition_entries(level, entries, marks, (&mut others, n_others * columns));
        others.truncate(columns * n_others);
        return others;
    }
    others.truncate(columns * n_others);
    let group = columns.div_ceil(16);
    let tasks = entries.chunks_mut(group * rows).zip(others.chunks_mut(group * n_others));
    let kept = context.runtime.map(rows * columns, tasks, |(entries, others)| {
        let count = others.len();
        partition_entries(level, entries, marks, (others, count))
    });
    let mut end = 0;
    for (start, kept) in (0..).step_by(group * rows).zip(kept) {
        entries.copy_within(start..start + kept, end);
        end += kept;
    }
    others
}
