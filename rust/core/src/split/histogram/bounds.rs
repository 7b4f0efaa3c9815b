//! What one feature's histogram says that its cuts could gain.

use std::ops::Range;

use fearless_simd::dispatch;

use crate::criterion::{Ceilings, Criterion, Prefix};
use crate::split::best::{Best, Missing, Pick};
use crate::split::histogram::cumulative::Ladder;
use crate::split::judge::Judge;

/// Added to every ceiling, as a share of the node's cost, for rounding in the gains themselves.
pub const MARGIN: f64 = 1e-9;

/// One feature's tallies in a node.
#[derive(Clone, Copy)]
pub struct Histogram<'a> {
    /// One per bin, then one of the missing rows.
    pub tallies: &'a [f64],
    /// Whether each bin may hold more than one value.
    pub mixed: &'a [bool; 256],
}

impl Histogram<'_> {
    /// The number of bins, which is also the index of the missing rows' tally.
    fn n_bins<C: Criterion>(&self, judge: &Judge<C>) -> usize {
        self.tallies.len() / judge.context.criterion.width() - 1
    }

    #[inline]
    pub fn rows_in<C: Criterion>(&self, judge: &Judge<C>, bin: usize) -> u32 {
        let criterion = &judge.context.criterion;
        criterion.rows_in(&self.tallies[bin * criterion.width()..][..criterion.width()]) as u32
    }

    pub fn missing_sides<C: Criterion>(&self, judge: &Judge<C>) -> &'static [Missing] {
        Missing::sides(self.rows_in(judge, self.n_bins(judge)) > 0)
    }

    /// The tally that holds all of the node's rows, if one does.
    pub fn only_bin<C: Criterion>(&self, judge: &Judge<C>) -> Option<u8> {
        let first = (0..=self.n_bins(judge)).find(|&bin| self.rows_in(judge, bin) > 0).unwrap_or(0);
        (self.rows_in(judge, first) == judge.node.rows).then_some(first as u8)
    }

    /// The next bin that has rows.
    pub fn next_bin<C: Criterion>(&self, judge: &Judge<C>, bin: u8) -> Option<u8> {
        (bin + 1..self.n_bins(judge) as u8).find(|&bin| self.rows_in(judge, bin.into()) > 0)
    }
}

/// The ceilings of one feature, with missing values on one side.
pub struct Screen {
    prefix: Prefix,
    ceilings: Ceilings,
    before: Vec<f64>,
    /// The bins that leave room for a leaf on either side. Ceilings are indexed from its start.
    pub bins: Range<usize>,
    /// The greatest ceiling at an edge, and the greatest of all.
    pub top_edge: f64,
    pub top: f64,
}

impl Screen {
    pub fn new(width: usize) -> Box<Self> {
        let (prefix, ceilings) = (Prefix::new(width), Ceilings::default());
        Box::new(Self {
            prefix,
            ceilings,
            before: vec![0.0; width],
            bins: 0..0,
            top_edge: 0.0,
            top: 0.0,
        })
    }

    /// The most that the cut after a bin can gain.
    fn after(&self, bin: usize) -> f64 {
        self.ceilings.edge[bin - self.bins.start + 1]
    }

    /// The most that a cut inside a bin can gain.
    pub fn inside(&self, bin: usize) -> f64 {
        self.ceilings.inside[bin - self.bins.start]
    }

    pub fn measure<C: Criterion>(
        &mut self,
        judge: &Judge<C>,
        histogram: Histogram,
        missing: Missing,
    ) {
        let (criterion, width) = (&judge.context.criterion, self.before.len());
        let (tallies, absent) = histogram.tallies.split_at(histogram.tallies.len() - width);
        let min_rows = f64::from(judge.context.rules.min_leaf_rows);
        let absent_on = |side| if missing == side { criterion.rows_in(absent) } else { 0.0 };
        // How many bins to pass, from one end, before one with rows completes a leaf.
        let to_leaf = |mut rows: f64| {
            move |tally: &[f64]| {
                let own = criterion.rows_in(tally);
                rows += own;
                rows >= min_rows && own > 0.0
            }
        };
        let first = tallies.chunks_exact(width).position(to_leaf(absent_on(Missing::Left)));
        let last = tallies.chunks_exact(width).rposition(to_leaf(absent_on(Missing::Right)));
        self.bins = first.zip(last).map_or(0..0, |(first, last)| first..last + 1);
        (self.top_edge, self.top) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        if self.bins.is_empty() {
            return;
        }

        let skipped = &tallies[..self.bins.start * width];
        for channel in criterion.screened() {
            let first = if missing == Missing::Left { absent[channel] } else { 0.0 };
            self.before[channel] =
                skipped.chunks_exact(width).fold(first, |sum, tally| sum + tally[channel]);
        }
        let tallies = &tallies[self.bins.start * width..self.bins.end * width];
        let mixed = &histogram.mixed[self.bins.clone()];
        // After the last bin there are only missing values, if they go right.
        let edges = self.bins.len() - usize::from(absent_on(Missing::Right) == 0.0);
        dispatch!(judge.context.runtime.level, _ => self.bound(judge, tallies, mixed, edges));
    }

    /// Offers `best` each cut at an edge that could win, of the histogram that was last measured.
    /// Leaves `ladder` set to that histogram.
    pub fn offer_edges<C: Criterion>(
        &self,
        judge: &Judge<C>,
        side: &mut C::Side<'_>,
        ladder: &mut Ladder,
        (histogram, pick, missing): (Histogram, Pick, Missing),
        best: &mut Best,
    ) {
        ladder.climb(histogram.tallies, self.before.len(), missing);
        let likeliest = self.bins.clone().find(|&bin| self.after(bin) == self.top_edge);
        for bin in likeliest.into_iter().chain(self.bins.clone()) {
            if self.after(bin) > best.floor() && histogram.rows_in(judge, bin) > 0 {
                best.offer(ladder.cut_after(judge, side, pick, missing, bin));
            }
        }
    }

    #[inline(always)]
    fn bound<C: Criterion>(
        &mut self,
        judge: &Judge<C>,
        tallies: &[f64],
        mixed: &[bool],
        edges: usize,
    ) {
        self.prefix.accumulate(&self.before, tallies, judge.context.criterion.screened());
        judge.context.criterion.screen(judge.node, &self.prefix, &mut self.ceilings);

        let margin = judge.node.cost * MARGIN;
        let Ceilings { edge, inside, .. } = &mut self.ceilings;
        edge[1..=edges].iter_mut().for_each(|ceiling| *ceiling += margin);
        edge[edges + 1..=mixed.len()].fill(f64::NEG_INFINITY);
        for (ceiling, &mixed) in inside.iter_mut().zip(mixed) {
            *ceiling = if mixed { *ceiling + margin } else { f64::NEG_INFINITY };
        }
        self.top_edge = greatest(&edge[1..=edges]);
        self.top = self.top_edge.max(greatest(&inside[..mixed.len()]));
    }
}

/// Gains are not negative, so their bits order as integers do, whose maximum vectorises.
#[inline(always)]
fn greatest(ceilings: &[f64]) -> f64 {
    let bits = ceilings.iter().map(|ceiling| ceiling.to_bits() as i64);
    f64::from_bits(bits.fold(f64::NEG_INFINITY.to_bits() as i64, i64::max) as u64)
}
