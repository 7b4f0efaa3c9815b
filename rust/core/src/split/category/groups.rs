//! The groups of levels that go to the same side in any split of a node.

use bytemuck::Zeroable;
use smallvec::{SmallVec, smallvec};

use crate::criterion::{Criterion, Side};
use crate::kernel::Entry;
use crate::model::Rule;
use crate::split::candidate::{Missing, SampledFeature};
use crate::split::evaluator::{SideScore, SplitEvaluator};

/// Many levels times many classes can take far more memory than the table. So memory is checked first if
/// the stats could hold this many numbers.
const MIN_CHECKED_NUMBERS: usize = 1 << 22;

#[derive(Clone, Copy, Zeroable)]
struct Level {
    code: u32,
    group: u32,
}

/// A categorical feature in one node. The rare levels are pooled into one group. Every other level is a
/// group, and so are the missing values.
pub struct LevelGroups<'a, C: Criterion> {
    /// The levels that have rows in the node, in order of code. The missing values come last.
    levels: Vec<Level>,
    rows_by_group: Vec<u32>,
    /// Levels with fewer rows than this are rare.
    min_rows: u32,
    /// Of those levels, only the ones whose code is a multiple of this do.
    pool_stride: u32,
    pooled_group: Option<usize>,
    /// For an additive criterion, a histogram with a bin of `width` channels for each group.
    histogram: Vec<f64>,
    width: usize,
    /// For any other criterion, each group's entries, which index `samples`.
    entries_by_group: Vec<Vec<Entry>>,
    samples: &'a [C::Sample],
    /// For [`MergedGroups`], how many groups there were and what they gained when all were kept apart.
    pub before_merging: Option<(usize, f64)>,
}

/// Groups in order of what they predict, where some runs that the best split does not part have been merged.
pub struct MergedGroups {
    /// For each bin of the levels' histogram.
    pub group_by_bin: Vec<u32>,
    /// A bin for each group.
    pub histogram: Vec<f64>,
    /// The one that holds the rare levels.
    pub pooled_group: Option<usize>,
    /// How many groups there were, and what they gained when all were kept apart.
    pub n_groups: usize,
    pub gain_between: f64,
}

/// A subset of groups, as a split of the node.
pub struct LevelSplit {
    pub missing: Missing,
    pub left_rows: u32,
    pub rule: Rule<Vec<u32>>,
}

impl<'a, C: Criterion> LevelGroups<'a, C> {
    fn new(
        evaluator: &SplitEvaluator<C>,
        sampled: SampledFeature,
        samples: &'a [C::Sample],
        max_levels: usize,
    ) -> Self {
        let width = if C::ADDITIVE { evaluator.context.criterion.width() } else { 0 };
        let limits = evaluator.context.limits.levels[sampled.feature as usize];
        Self {
            levels: Vec::with_capacity(max_levels.min(256)),
            rows_by_group: Vec::with_capacity(max_levels.min(256)),
            min_rows: limits.min_rows,
            pool_stride: limits.pool_stride,
            pooled_group: None,
            histogram: Vec::new(),
            width,
            entries_by_group: Vec::new(),
            samples,
            before_merging: None,
        }
    }

    /// From sorted entries whose ranks are level codes.
    pub fn of_entries(
        evaluator: &SplitEvaluator<C>,
        sampled: SampledFeature,
        samples: &'a [C::Sample],
        entries: &[Entry],
    ) -> Self {
        let mut groups = Self::new(evaluator, sampled, samples, entries.len());
        groups.histogram.reserve(groups.width * entries.len().min(16));
        let levels = entries.chunk_by(|a, b| a.rank() == b.rank());
        if groups.width * entries.len() >= MIN_CHECKED_NUMBERS {
            let unpooled =
                levels.clone().filter(|level| !groups.pools(level[0].rank(), level.len() as u32));
            let numbers = groups.width * (unpooled.count() + 2);
            // The sort keys take as many numbers again, in a vector that grows by doubling.
            if !evaluator.context.runtime.check_memory_or_stop(4 * size_of::<f64>() * numbers) {
                return groups;
            }
            groups.histogram.reserve_exact(numbers);
        }
        for level in levels {
            let group = groups.add_level(level[0].rank(), level.len() as u32, false);
            if C::ADDITIVE {
                groups.histogram.resize(groups.len() * groups.width, 0.0);
                let add_row = evaluator.context.criterion.stats_accumulator(&evaluator.node.stats);
                for entry in level {
                    add_row(&mut groups.histogram, group, samples[entry.row()]);
                }
            } else {
                groups.entries_by_group.resize_with(groups.len(), Vec::new);
                groups.entries_by_group[group].extend(level);
            }
        }
        groups
    }

    /// From a histogram with a bin for each of the level `codes`.
    pub fn of_histogram(
        evaluator: &SplitEvaluator<C>,
        sampled: SampledFeature,
        codes: impl Iterator<Item = u32>,
        histogram: &[f64],
        pooled_code: Option<u32>,
    ) -> Self {
        let mut groups = Self::new(
            evaluator,
            sampled,
            &[],
            histogram.len() / evaluator.context.criterion.width(),
        );
        let width = evaluator.context.criterion.width();
        // A long histogram is mostly empty.
        groups.histogram.resize(histogram.len().min(256 * width), 0.0);
        let bins = histogram.chunks_exact(width);
        for (code, bin_stats) in codes.zip(bins) {
            let rows = evaluator.context.criterion.rows_in(bin_stats) as u32;
            if rows > 0 {
                let group = groups.add_level(code, rows, pooled_code == Some(code));
                if groups.histogram.len() == group * width {
                    groups.histogram.resize(2 * group * width, 0.0);
                }
                let group_stats = &mut groups.histogram[group * width..][..width];
                for (sum, term) in group_stats.iter_mut().zip(bin_stats) {
                    *sum += term;
                }
            }
        }
        groups
    }

    /// From the groups of a histogram that has a bin for each of the level `codes`.
    pub fn of_merged(
        evaluator: &SplitEvaluator<C>,
        sampled: SampledFeature,
        codes: impl Iterator<Item = u32>,
        histogram: &[f64],
        merged: MergedGroups,
    ) -> Self {
        let criterion = &evaluator.context.criterion;
        let rows_in = |bin_stats: &[f64]| criterion.rows_in(bin_stats) as u32;
        let bins = histogram.chunks_exact(criterion.width());
        let all = codes.zip(merged.group_by_bin).zip(bins);
        let levels =
            all.map(|((code, group), bin)| (Level { code, group }, criterion.rows_in(bin) > 0.0));
        Self {
            levels: keep_marked(histogram.len() / criterion.width(), levels),
            rows_by_group: merged.histogram.chunks_exact(criterion.width()).map(rows_in).collect(),
            pooled_group: merged.pooled_group,
            histogram: merged.histogram,
            before_merging: Some((merged.n_groups, merged.gain_between)),
            ..Self::new(evaluator, sampled, &[], 0)
        }
    }

    /// Returns the level's group.
    #[inline]
    fn add_level(&mut self, code: u32, rows: u32, always_pooled: bool) -> usize {
        let new_group = self.len();
        let is_rare = always_pooled || self.pools(code, rows);
        let group = if is_rare { *self.pooled_group.get_or_insert(new_group) } else { new_group };
        if group == new_group {
            self.rows_by_group.push(0);
        }
        self.rows_by_group[group] += rows;
        self.levels.push(Level { code, group: group as u32 });
        group
    }

    fn pools(&self, code: u32, rows: u32) -> bool {
        rows < self.min_rows && code != Entry::MISSING && code.is_multiple_of(self.pool_stride)
    }

    pub fn len(&self) -> usize {
        self.rows_by_group.len()
    }

    /// The number of channels in a group's stats.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn rows(&self, group: usize) -> u32 {
        self.rows_by_group[group]
    }

    #[inline]
    pub fn add_to(&self, side: &mut C::Side<'_>, group: usize) {
        if C::ADDITIVE {
            side.add_stats(&self.histogram[group * self.width..][..self.width]);
        } else {
            for entry in &self.entries_by_group[group] {
                side.add(entry.row(), self.samples[entry.row()]);
            }
        }
    }

    /// Measures a side that holds just these groups.
    pub fn score(&self, side: &mut C::Side<'_>, groups: impl Iterator<Item = usize>) -> SideScore {
        side.clear();
        for group in groups {
            self.add_to(side, group);
        }
        SideScore::of(side, 0)
    }

    /// The split of the `chosen` groups from the rest, with the lowest level on the left.
    ///
    /// The rule lists the levels of one side. Levels that the node never saw go to the other, which is:
    ///
    /// 1. the side of the rare levels, if the node has any;
    /// 2. else the side of all the levels, if the feature is pooled and only missing values are split off;
    /// 3. else the side that `unseen_is_chosen` names, if it is given;
    /// 4. else the side of the missing values.
    ///
    /// `unseen_is_chosen` also places missing values if the node has none.
    pub fn split(
        &self,
        chosen: &[usize],
        node_rows: u32,
        unseen_is_chosen: Option<bool>,
    ) -> LevelSplit {
        let mut is_chosen: SmallVec<[bool; 64]> = smallvec![false; self.len()];
        let is_chosen = is_chosen.as_mut_slice();
        for &group in chosen {
            is_chosen[group] = true;
        }
        let left_is_chosen = is_chosen[self.levels[0].group as usize];
        let is_left = |group: u32| is_chosen[group as usize] == left_is_chosen;
        let left_groups = (0..).zip(&self.rows_by_group).filter(|&(group, _)| is_left(group));
        let left_rows = left_groups.map(|(_, rows)| rows).sum();

        let unseen_left = unseen_is_chosen.map(|unseen| unseen == left_is_chosen);
        let missing_level = self.levels.last().filter(|level| level.code == Entry::MISSING);
        let missing = match missing_level.map(|level| is_left(level.group)).or(unseen_left) {
            Some(true) => Missing::Left,
            Some(false) => Missing::Right,
            None => Missing::Unseen,
        };
        let missing_left = missing.goes_left(left_rows, node_rows);

        let present =
            self.levels[..self.levels.len() - usize::from(missing_level.is_some())].iter();
        let unlisted_left = if let Some(pooled_group) = self.pooled_group {
            is_left(pooled_group as u32)
        } else if self.min_rows > 1 && present.clone().all(|level| is_left(level.group)) {
            true
        } else {
            unseen_left.unwrap_or(missing_left)
        };
        let listed = present.map(|level| (level.code, is_left(level.group) != unlisted_left));
        let mut codes = keep_marked(self.levels.len(), listed);
        codes.shrink_to_fit();
        let rule = if unlisted_left == missing_left {
            Rule::Levels(codes)
        } else {
            Rule::LevelsWithMissing(codes)
        };
        LevelSplit { missing, left_rows, rule }
    }
}

/// Filters at most `len` items without a branch, for marks that cannot be guessed.
fn keep_marked<T: Zeroable>(len: usize, items: impl Iterator<Item = (T, bool)>) -> Vec<T> {
    let (mut kept, mut n_kept) = (bytemuck::zeroed_vec(len), 0);
    for (item, is_marked) in items {
        kept[n_kept] = item;
        n_kept += usize::from(is_marked);
    }
    kept.truncate(n_kept);
    kept
}
