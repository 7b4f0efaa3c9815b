//! What one feature's histogram says that its cuts could gain.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Coded;
use crate::criterion::{Ceilings, Criterion, Prefix};
use crate::split::best::Missing;
use crate::split::judge::Judge;

/// Added to every ceiling, as a share of the node's cost, for rounding in the gains themselves.
const MARGIN: f64 = 1e-9;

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
    pub fn after(&self, bin: usize) -> f64 {
        self.ceilings.edge[bin - self.bins.start + 1]
    }

    /// The most that a cut inside a bin can gain.
    pub fn inside(&self, bin: usize) -> f64 {
        self.ceilings.inside[bin - self.bins.start]
    }

    pub fn measure<C: Criterion>(&mut self, judge: &Judge<C>, column: &Coded, missing: Missing) {
        let (criterion, width) = (&judge.context.criterion, self.before.len());
        let (tallies, absent) = column.histogram.split_at(column.histogram.len() - width);
        let min_rows = f64::from(judge.context.rules.min_leaf_rows);
        let absent_on = |side| if missing == side { criterion.rows_in(absent) } else { 0.0 };
        // How many bins to pass, from one end, before one with rows completes a leaf.
        let to_leaf = |mut rows: f64| {
            move |tally: &[f64]| {
                let own = criterion.rows_in(tally);
                rows += own;
                own > 0.0 && rows >= min_rows
            }
        };
        let first = tallies.chunks_exact(width).position(to_leaf(absent_on(Missing::Left)));
        let last = tallies.chunks_exact(width).rposition(to_leaf(absent_on(Missing::Right)));
        self.bins = first.zip(last).map_or(0..0, |(first, last)| first..last + 1);
        (self.top_edge, self.top) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        if self.bins.is_empty() {
            return;
        }

        self.before.fill(0.0);
        let skipped = tallies.chunks_exact(width).take(self.bins.start);
        for tally in skipped.chain((missing == Missing::Left).then_some(absent)) {
            self.before.iter_mut().zip(tally).for_each(|(sum, term)| *sum += term);
        }
        let tallies = &tallies[self.bins.start * width..self.bins.end * width];
        let mixed = &column.bins.mixed()[self.bins.clone()];
        // After the last bin there are only missing values, if they go right.
        let edges = self.bins.len() - usize::from(absent_on(Missing::Right) == 0.0);
        dispatch!(judge.context.runtime.level, _ => self.bound(judge, tallies, mixed, edges));
    }

    #[inline(always)]
    fn bound<C: Criterion>(
        &mut self,
        judge: &Judge<C>,
        tallies: &[f64],
        mixed: &[bool],
        edges: usize,
    ) {
        self.prefix.accumulate(&self.before, tallies);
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
