//! The groups of levels that move together in a node.

use smallvec::SmallVec;

use crate::criterion::{Criterion, Side};
use crate::kernel::Entry;
use crate::model::Rule;
use crate::split::candidate::{Missing, SampledFeature};
use crate::split::evaluator::{SideScore, SplitEvaluator};

/// Many levels times many classes can take far more memory than the table.
const CHECKED_NUMBERS: usize = 1 << 22;

pub struct Groups<'a, C: Criterion> {
    /// Each level with rows in the node and its group, by code. The missing values come last.
    levels: SmallVec<[(u32, u32); 16]>,
    rows: SmallVec<[u32; 16]>,
    /// Levels with fewer rows than this share the group `pool`.
    min_rows: u32,
    pool: Option<usize>,
    /// A tally per group or, if the criterion has none, its rows.
    width: usize,
    tallies: Vec<f64>,
    members: Vec<Vec<Entry>>,
    samples: &'a [C::Sample],
}

impl<'a, C: Criterion> Groups<'a, C> {
    fn new(
        evaluator: &SplitEvaluator<C>,
        sampled: SampledFeature,
        samples: &'a [C::Sample],
        levels: usize,
    ) -> Self {
        let width = if C::ADDITIVE { evaluator.context.criterion.width() } else { 0 };
        Self {
            levels: SmallVec::new(),
            rows: SmallVec::new(),
            min_rows: evaluator.context.limits.levels[sampled.feature as usize].min_rows,
            pool: None,
            width,
            tallies: Vec::with_capacity(width * levels.min(16)),
            members: Vec::new(),
            samples,
        }
    }

    pub fn of_entries(
        evaluator: &SplitEvaluator<C>,
        sampled: SampledFeature,
        samples: &'a [C::Sample],
        entries: &[Entry],
    ) -> Self {
        let mut groups = Self::new(evaluator, sampled, samples, entries.len());
        let levels = entries.chunk_by(|a, b| a.rank() == b.rank());
        if groups.width * entries.len() >= CHECKED_NUMBERS {
            let unpooled = levels.clone().filter(|level| level.len() >= groups.min_rows as usize);
            let numbers = groups.width * (unpooled.count() + 2);
            // With as many again for their order, in a vector that doubles.
            if !evaluator.context.runtime.check_memory_or_stop(4 * size_of::<f64>() * numbers) {
                return groups;
            }
            groups.tallies.reserve_exact(numbers);
        }
        for level in levels {
            let group = groups.admit(level[0].rank(), level.len() as u32, false);
            if !C::ADDITIVE {
                groups.members.resize_with(groups.len(), Vec::new);
                groups.members[group].extend(level);
                continue;
            }
            let tally = evaluator.context.criterion.stats_accumulator(&evaluator.node.stats);
            level.iter().for_each(|entry| tally(&mut groups.tallies, group, samples[entry.row()]));
        }
        groups
    }

    pub fn of_histogram(
        evaluator: &SplitEvaluator<C>,
        sampled: SampledFeature,
        histogram: &[f64],
        pool: Option<u32>,
    ) -> Self {
        let mut groups = Self::new(evaluator, sampled, &[], histogram.len());
        let tallies = histogram.chunks_exact(groups.width);
        let codes = (0..tallies.len() as u32 - 1).chain([Entry::MISSING]);
        for (code, tally) in codes.zip(tallies) {
            let rows = evaluator.context.criterion.rows_in(tally) as u32;
            if rows > 0 {
                let start = groups.admit(code, rows, pool == Some(code)) * groups.width;
                groups.tallies[start..].iter_mut().zip(tally).for_each(|(sum, term)| *sum += term);
            }
        }
        groups
    }

    /// Notes a level, and returns its group.
    #[inline]
    fn admit(&mut self, code: u32, rows: u32, is_pooled: bool) -> usize {
        let fresh = self.len();
        let is_rare = is_pooled || (rows < self.min_rows && code != Entry::MISSING);
        let group = if is_rare { *self.pool.get_or_insert(fresh) } else { fresh };
        if group == fresh {
            self.rows.push(0);
            self.tallies.resize(self.tallies.len() + self.width, 0.0);
        }
        self.rows[group] += rows;
        self.levels.push((code, group as u32));
        group
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn rows(&self, group: usize) -> u32 {
        self.rows[group]
    }

    #[inline]
    pub fn add_to(&self, side: &mut C::Side<'_>, group: usize) {
        if C::ADDITIVE {
            side.add_stats(&self.tallies[group * self.width..][..self.width]);
        } else {
            self.members[group]
                .iter()
                .for_each(|entry| side.add(entry.row(), self.samples[entry.row()]));
        }
    }

    /// Measures a side that holds just these groups.
    pub fn part(&self, side: &mut C::Side<'_>, groups: impl Iterator<Item = usize>) -> SideScore {
        side.clear();
        groups.for_each(|group| self.add_to(side, group));
        SideScore::of(side, 0)
    }

    /// Parts the `chosen` groups from the rest, with the lowest level on the left. Returns where
    /// missing values go, the rows on the left, and the rule.
    ///
    /// The rule lists the side without the pool, so a level that the node never saw goes with the
    /// rare ones. If there are none it goes with the missing values, unless the column is one that
    /// has rare levels and the split only tells present from missing.
    /// `unseen_is_chosen` names their side instead, and that of missing values if the node has none.
    pub fn rule(
        &self,
        chosen: &[usize],
        node_rows: u32,
        unseen_is_chosen: Option<bool>,
    ) -> (Missing, u32, Rule<Vec<u32>>) {
        let mut is_chosen = vec![false; self.len()];
        chosen.iter().for_each(|&group| is_chosen[group] = true);
        let is_left = |group: u32| is_chosen[group as usize] == is_chosen[0];
        let left_rows =
            (0..).zip(&self.rows).filter(|&(g, _)| is_left(g)).map(|(_, rows)| rows).sum();
        let unseen_left = unseen_is_chosen.map(|unseen| unseen == is_chosen[0]);
        let missing = match self.levels.last() {
            Some(&(Entry::MISSING, group)) if is_left(group) => Missing::Left,
            Some((Entry::MISSING, _)) => Missing::Right,
            _ => match unseen_left {
                Some(true) => Missing::Left,
                Some(false) => Missing::Right,
                None => Missing::Unseen,
            },
        };
        let missing_left = missing.goes_left(left_rows, node_rows);
        let present = self.levels.iter().filter(|&&(code, _)| code != Entry::MISSING);
        let others_left = match self.pool {
            Some(pool) => is_left(pool as u32),
            None if self.min_rows > 1 && present.clone().all(|&(_, group)| is_left(group)) => true,
            None => unseen_left.unwrap_or(missing_left),
        };
        let listed = present.filter(|&&(_, group)| is_left(group) != others_left);
        let rule = if others_left == missing_left { Rule::Levels } else { Rule::LevelsWithMissing };
        (missing, left_rows, rule(listed.map(|&(code, _)| code).collect()))
    }
}
