//! Small nodes, which sweep sorted columns.
//!
//! A subtree's columns are sorted once, at its root, and a stable partition hands each child its columns
//! still in order. This is the presorting of SPRINT (Shafer, Agrawal and Mehta, 1996). Where it would not
//! pay, as when a node samples few features, each column is sorted only when it is searched.

use smallvec::SmallVec;

use super::Rows;
use super::column::{features_per_sort, is_constant, search_sorted, search_values, sort_features};
use super::ranked::RankTable;
use crate::criterion::Criterion;
use crate::grow::Split;
use crate::kernel::{Entry, LANES, partition_entries, with_zeros};
use crate::model::{Rule, Test};
use crate::split::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate};
use crate::split::evaluator::SplitEvaluator;
use crate::split::random::RandomSplitter;
use crate::split::sampling::search_sampled_features;
use crate::split::{Siblings, TreeContext};

/// The number of neighbouring values that are compared in each column, to tell how often values repeat.
const SAMPLED_NEIGHBOURS: usize = 8;
/// A large node's columns are partitioned in at most this many tasks.
const MAX_PARTITION_TASKS: usize = 16;

pub struct PresortedNode<S> {
    pub rows: Rows<S>,
    /// The features not known to be constant in the node, in increasing order.
    features: Vec<u32>,
    /// Those features' sorted columns end to end. Empty until the node is presorted, if it ever is.
    sorted: Vec<Entry>,
}

impl<S: bytemuck::Pod + Send + Sync> PresortedNode<S> {
    pub fn new(rows: Rows<S>, features: Vec<u32>) -> Self {
        Self { rows, features, sorted: Vec::new() }
    }

    #[inline]
    pub fn n_columns(&self) -> usize {
        self.features.len()
    }

    #[inline]
    fn is_sorted(&self) -> bool {
        !self.sorted.is_empty()
    }

    fn sorted_column(&self, slot: u32) -> &[Entry] {
        let n_rows = self.rows.len();
        &self.sorted[slot as usize * n_rows..][..n_rows]
    }

    /// An estimate of the share of the sorted values that equal the one before. Zero until they are sorted.
    pub fn repeated_share(&self) -> f64 {
        let step = (self.rows.len() / SAMPLED_NEIGHBOURS).max(1);
        let neighbours = self.sorted.windows(2).skip(step / 2).step_by(step);
        let n_sampled = neighbours.len().max(1);
        neighbours.filter(|pair| pair[0].rank() == pair[1].rank()).count() as f64 / n_sampled as f64
    }

    pub fn to_ranks<C>(&self, context: &TreeContext<C>) -> RankTable {
        let (TreeContext { source, runtime, orders, .. }, ids) = (context, &self.rows.ids);
        if !self.is_sorted() {
            let columns = self.features.iter().map(|&feature| (feature, None));
            return RankTable::of_columns(source, columns, ids, *orders, runtime);
        }
        let mut table = RankTable::new(source, ids.len(), self.features.len());
        for (slot, &feature) in (0..).zip(&self.features) {
            table.add_sorted(source, feature, self.sorted_column(slot), ids);
        }
        table
    }

    /// Finds the best split. Below the node, `levels_below` more levels may be split.
    #[inline]
    pub fn search<C: Criterion<Sample = S>>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        levels_below: u32,
    ) -> BestSplit {
        let context = evaluator.context;
        if !self.is_sorted() && levels_below > 0 && self.is_worth_presorting(context) {
            self.presort(context);
        }
        let mut best = search_sampled_features(evaluator, &self.features, |features, best| {
            let mut cells = features.len() * self.rows.len();
            if !self.is_sorted() && features.len() <= LANES {
                // One pass over the rows reads all these features, so only a very large node gains from
                // sharing them between threads.
                cells /= 64;
            }
            evaluator.search_all(features, cells, best, |features, best| {
                if self.is_sorted() {
                    self.search_presorted(evaluator, features, best);
                } else if context.limits.random_splits {
                    self.search_random(evaluator, features, best);
                } else {
                    self.sort_and_search(evaluator, features, best);
                }
            });
        });
        // A feature that is constant here is so in the whole subtree.
        if !best.constants.is_empty() {
            best.constants.sort_unstable();
            self.features.retain(|feature| best.constants.binary_search(feature).is_err());
        }
        best
    }

    fn search_presorted<C: Criterion<Sample = S>>(
        &self,
        evaluator: &SplitEvaluator<C>,
        features: &[SampledFeature],
        best: &mut BestSplit,
    ) {
        let rows = self.rows.as_ref();
        let mut side = evaluator.side(rows.samples);
        for &sampled in features {
            search_sorted(
                evaluator,
                &mut side,
                &rows,
                sampled,
                self.sorted_column(sampled.slot),
                best,
            );
            if evaluator.is_settled(best) {
                return;
            }
        }
    }

    /// Tries one random threshold of each feature, which needs no sorting.
    fn search_random<C: Criterion<Sample = S>>(
        &self,
        evaluator: &SplitEvaluator<C>,
        features: &[SampledFeature],
        best: &mut BestSplit,
    ) {
        let source = evaluator.context.source;
        let rows = self.rows.as_ref();
        let mut side = evaluator.side(rows.samples);
        let mut random_splitter = RandomSplitter::new(evaluator, rows.samples);
        let is_vectorised =
            |sampled: SampledFeature| C::ADDITIVE && !source.is_categorical(sampled.feature);
        for batch in features.chunks(LANES) {
            source.with_tile(&feature_indices(batch), rows.ids, |tile| {
                random_splitter.search_tile(&mut side, batch, is_vectorised, tile, best);
                for (lane, &sampled) in batch.iter().enumerate() {
                    if !is_vectorised(sampled) {
                        let values: Vec<f64> = tile.iter().map(|row| row[lane]).collect();
                        search_values(evaluator, &mut side, &rows, sampled, &values, best);
                    }
                }
            });
            if evaluator.is_settled(best) {
                return;
            }
        }
    }

    fn sort_and_search<C: Criterion<Sample = S>>(
        &self,
        evaluator: &SplitEvaluator<C>,
        features: &[SampledFeature],
        best: &mut BestSplit,
    ) {
        let rows = self.rows.as_ref();
        let n_rows = self.rows.len();
        let mut side = evaluator.side(rows.samples);
        for batch in features.chunks(features_per_sort(n_rows)) {
            let indices = feature_indices(batch);
            let is_settled = with_zeros(batch.len() * n_rows, |columns| {
                let TreeContext { source, runtime, .. } = evaluator.context;
                sort_features(source, runtime.level, &indices, rows.ids, columns);
                for (&sampled, sorted) in batch.iter().zip(columns.chunks_exact(n_rows)) {
                    if is_constant(sorted) {
                        best.constants.push(sampled.feature);
                    }
                    search_sorted(evaluator, &mut side, &rows, sampled, sorted, best);
                    if evaluator.is_settled(best) {
                        return true;
                    }
                }
                false
            });
            if is_settled {
                return;
            }
        }
    }

    /// Whether partitioning every column at each level beats sorting the sampled ones, and fits in memory.
    fn is_worth_presorting<C>(&self, context: &TreeContext<C>) -> bool {
        !context.limits.random_splits
            && context.limits.suit_presorting(context.source.features.n_columns())
            && self.features.len() * self.rows.len() <= context.runtime.tuning.carried_cells
    }

    fn presort<C: Sync>(&mut self, context: &TreeContext<C>) {
        let ids = &self.rows.ids;
        let cells = self.features.len() * ids.len();
        self.sorted = bytemuck::zeroed_vec(cells);
        let batch_size = features_per_sort(ids.len());
        let batches =
            self.features.chunks(batch_size).zip(self.sorted.chunks_mut(batch_size * ids.len()));
        context.runtime.map(cells, batches, |(features, columns)| {
            if !context.runtime.stopped() {
                sort_features(context.source, context.runtime.level, features, ids, columns);
            }
        });
    }

    /// Marks with one each row that `split` sends to the larger child, and with zero the others.
    #[inline]
    pub fn mark_larger_child<C>(
        &self,
        context: &TreeContext<C>,
        split: &Split<SplitCandidate>,
        larger_is_left: bool,
        marks: &mut [u32],
    ) {
        if self.is_sorted() {
            self.mark_by_order(split, larger_is_left, marks);
        } else {
            self.mark_by_values(context, &split.test, larger_is_left, marks);
        }
    }

    /// Marks the rows from their places in the feature's sorted column, without reading the table.
    #[inline]
    fn mark_by_order(
        &self,
        split: &Split<SplitCandidate>,
        larger_is_left: bool,
        marks: &mut [u32],
    ) {
        let Split { test, plan: candidate, .. } = split;
        let sorted = self.sorted_column(candidate.sampled.slot);
        marks.fill(u32::from(!larger_is_left));
        let mut send_left = |entries: &[Entry]| {
            for entry in entries {
                marks[entry.row()] = u32::from(larger_is_left);
            }
        };
        if test.rule.levels().is_some() {
            for level in sorted.chunk_by(|a, b| a.rank() == b.rank()) {
                if test.level_goes_left(level[0].rank(), Entry::MISSING) {
                    send_left(level);
                }
            }
        } else {
            let missing_on_left = match candidate.missing {
                Missing::Left => &sorted[sorted.partition_point(|entry| !entry.is_missing())..],
                Missing::Right | Missing::Unseen => &[],
            };
            send_left(missing_on_left);
            send_left(&sorted[..candidate.left_rows as usize - missing_on_left.len()]);
        }
    }

    #[inline]
    fn mark_by_values<C>(
        &self,
        context: &TreeContext<C>,
        test: &Test<Vec<u32>>,
        larger_is_left: bool,
        marks: &mut [u32],
    ) {
        with_zeros(marks.len(), |values| {
            context.source.gather_into(test.feature, &self.rows.ids, values);
            if let Rule::Threshold(threshold) = test.rule {
                // With a test whose kind the compiler can see, the loop has no branches.
                let test =
                    Test::<[u32; 0]>::binary(0, test.missing_left(), Rule::Threshold(threshold));
                for (mark, &value) in marks.iter_mut().zip(&*values) {
                    *mark = u32::from(test.goes_left(value) == larger_is_left);
                }
            } else {
                for (mark, &value) in marks.iter_mut().zip(&*values) {
                    *mark = u32::from(test.goes_left(value) == larger_is_left);
                }
            }
        });
    }

    /// Makes this node its larger child and returns the smaller, once [`Rows::split_off`] has taken
    /// `smaller_rows` from it and filled in `marks`. Columns are only kept for a child that is `splittable`.
    #[inline]
    pub fn split_off<C>(
        &mut self,
        context: &TreeContext<C>,
        smaller_rows: Rows<S>,
        marks: &[u32],
        splittable: Siblings<bool>,
    ) -> Self {
        let mut smaller = Self::new(smaller_rows, Vec::new());
        if self.is_sorted() && (splittable.larger || splittable.smaller) {
            self.drop_constant_columns(marks.len());
            smaller.sorted =
                partition_columns(context, &mut self.sorted, marks, smaller.rows.len());
            self.sorted.truncate(self.features.len() * self.rows.len());
        }
        if splittable.smaller {
            smaller.features.clone_from(&self.features);
        }
        smaller
    }

    /// Each sorted column is `n_rows` long.
    fn drop_constant_columns(&mut self, n_rows: usize) {
        let mut n_kept = 0;
        for slot in 0..self.features.len() {
            let column = slot * n_rows..(slot + 1) * n_rows;
            if is_constant(&self.sorted[column.clone()]) {
                continue;
            }
            if n_kept < slot {
                self.sorted.copy_within(column, n_kept * n_rows);
                self.features[n_kept] = self.features[slot];
            }
            n_kept += 1;
        }
        self.features.truncate(n_kept);
        self.sorted.truncate(n_kept * n_rows);
    }
}

#[inline(always)]
fn feature_indices(batch: &[SampledFeature]) -> SmallVec<[u32; LANES]> {
    batch.iter().map(|sampled| sampled.feature).collect()
}

/// Packs the larger child's columns at the front of `sorted`, and returns those of the smaller child, which
/// has `smaller_rows` rows.
#[inline]
fn partition_columns<C>(
    context: &TreeContext<C>,
    sorted: &mut [Entry],
    marks: &[u32],
    smaller_rows: usize,
) -> Vec<Entry> {
    let runtime = context.runtime;
    let level = runtime.level;
    let n_rows = marks.len();
    let n_columns = sorted.len() / n_rows;
    let smaller_cells = n_columns * smaller_rows;
    // The kernel is faster if it may store a whole vector past the end.
    let mut smaller = bytemuck::zeroed_vec(smaller_cells + LANES);
    if !runtime.is_large(sorted.len() / 4) {
        partition_entries(level, sorted, marks, &mut smaller, smaller_cells);
        smaller.truncate(smaller_cells);
        return smaller;
    }

    // Each task packs its columns at the front of its share of `sorted`, and the gaps are closed afterwards.
    smaller.truncate(smaller_cells);
    let task_columns = n_columns.div_ceil(MAX_PARTITION_TASKS);
    let tasks = sorted
        .chunks_mut(task_columns * n_rows)
        .zip(smaller.chunks_mut(task_columns * smaller_rows));
    let kept_by_task = runtime.map(n_rows * n_columns, tasks, |(sorted, smaller)| {
        let smaller_cells = smaller.len();
        partition_entries(level, sorted, marks, smaller, smaller_cells)
    });
    let mut packed_end = 0;
    for (start, n_kept) in (0..).step_by(task_columns * n_rows).zip(kept_by_task) {
        sorted.copy_within(start..start + n_kept, packed_end);
        packed_end += n_kept;
    }
    smaller
}
