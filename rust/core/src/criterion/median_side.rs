//! One side of a split under absolute error: a running weighted median.
//!
//! A median does not follow from sums. So the node's distinct targets are ranked once, and a side keeps its
//! weight at each rank and a cursor. The cursor is moved to the median only when the side is measured, about
//! one rank for each row since the last time, and a bit set finds the next rank that has rows.

use std::cell::Cell;

use fearless_simd::{Level, dispatch};

use super::absolute::{BALANCED_RATIO, Median};
use super::median_bounds::MedianBounds;
use super::uniform_sweep::WeightedDeviation;
use super::{Side, SplitBounds, Summary, SweepInput, Target, WeightedTarget};

// Where ranks lie from the cursor. These index `MedianSide::sums`.
const BELOW: usize = 0;
const AT: usize = 1;
const ABOVE: usize = 2;

#[inline(always)]
fn opposite(direction: usize) -> usize {
    ABOVE - direction
}

pub struct MedianSide<'a> {
    node: &'a Summary<Median>,
    /// By rank, the target minus the node's median.
    deviations: &'a [f64],
    /// By rank, the side's weight.
    weights: Vec<f64>,
    /// By rank, a bit that is set if the side has rows there.
    occupied: Vec<u64>,
    /// A rank that has rows. `None` while the side is empty.
    cursor: Cell<Option<usize>>,
    /// The sums of the side's rows [`BELOW`], [`AT`] and [`ABOVE`] the cursor.
    sums: [Cell<WeightedDeviation>; 3],
    /// Made when the first feature is bounded, and reused for the others.
    bounds: Option<MedianBounds>,
}

impl<'a> MedianSide<'a> {
    pub(super) fn new(node: &'a Summary<Median>) -> Self {
        // One output among several may be pure.
        let deviations = if node.pure { &[0.0] } else { &node.stats.deviations[..] };
        Self {
            node,
            deviations,
            weights: vec![0.0; deviations.len()],
            occupied: vec![0; deviations.len().div_ceil(64)],
            cursor: Cell::new(None),
            sums: Default::default(),
            bounds: None,
        }
    }

    #[inline(always)]
    fn weight_at(&self, place: usize) -> f64 {
        self.sums[place].get().weight
    }

    #[inline(always)]
    fn add_at(&self, place: usize, deviation: f64, weight: f64) {
        self.sums[place].update(|sums| WeightedDeviation {
            deviation: sums.deviation + deviation,
            weight: sums.weight + weight,
        });
    }

    /// The nearest rank that has rows, [`BELOW`] or [`ABOVE`] the cursor.
    #[inline(always)]
    fn next_occupied(&self, cursor: usize, direction: usize) -> Option<usize> {
        let mut word = cursor / 64;
        let bit = cursor % 64;
        if direction == BELOW {
            let mut bits = self.occupied[word] & ((1 << bit) - 1);
            while bits == 0 {
                word = word.checked_sub(1)?;
                bits = self.occupied[word];
            }
            return Some(word * 64 + bits.ilog2() as usize);
        }
        let mut bits = self.occupied[word] & (!1 << bit);
        while bits == 0 {
            word += 1;
            bits = *self.occupied.get(word)?;
        }
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    /// The next rank in a direction, if the weight that lies that way, times `ratio`, exceeds all the rest.
    #[inline(always)]
    fn next_if_heavier(&self, cursor: usize, direction: usize, ratio: f64) -> Option<usize> {
        let rest = self.weight_at(AT) + self.weight_at(opposite(direction));
        if self.weight_at(direction) * ratio > rest {
            self.next_occupied(cursor, direction)
        } else {
            None
        }
    }

    /// Moves the cursor to the side's median, and returns its rank.
    #[inline(always)]
    fn median_rank(&self) -> usize {
        let Some(mut cursor) = self.cursor.get() else { return 0 };
        for direction in [BELOW, ABOVE] {
            while let Some(next) = self.next_if_heavier(cursor, direction, 1.0) {
                let weight = self.weights[next];
                let deviation = weight * self.deviations[next];
                let passed = self.sums[AT].replace(WeightedDeviation { deviation, weight });
                self.add_at(opposite(direction), passed.deviation, passed.weight);
                self.add_at(direction, -deviation, -weight);
                cursor = next;
            }
        }
        self.cursor.set(Some(cursor));
        cursor
    }

    /// The side's median minus the node's.
    fn median_deviation(&self) -> f64 {
        let cursor = self.median_rank();
        // If the weight divides evenly beside the cursor, the median lies midway to the next rank.
        let other_middle = self
            .next_if_heavier(cursor, BELOW, BALANCED_RATIO)
            .or_else(|| self.next_if_heavier(cursor, ABOVE, BALANCED_RATIO));
        self.deviations[cursor].midpoint(self.deviations[other_middle.unwrap_or(cursor)])
    }
}

impl Side<WeightedTarget> for MedianSide<'_> {
    fn clear(&mut self) {
        for (word, weights) in self.occupied.iter_mut().zip(self.weights.chunks_mut(64)) {
            if std::mem::take(word) != 0 {
                weights.fill(0.0);
            }
        }
        self.cursor.set(None);
        self.sums = Default::default();
    }

    #[inline(always)]
    fn add(&mut self, row: usize, sample: WeightedTarget) {
        let rank = self.node.stats.ranks.get(row).map_or(0, |&rank| rank as usize);
        let weight = sample.weight();
        self.weights[rank] += weight;
        self.occupied[rank / 64] |= 1 << (rank % 64);

        let cursor = *self.cursor.get_mut().get_or_insert(rank);
        // `BELOW`, `AT` or `ABOVE`, without a branch.
        let place = usize::from(rank >= cursor) + usize::from(rank > cursor);
        self.add_at(place, weight * self.deviations[rank], weight);
    }

    fn add_stats(&mut self, _bin_stats: &[f64]) {
        unreachable!("absolute error has no bin stats")
    }

    fn weight(&self) -> f64 {
        self.weight_at(BELOW) + self.weight_at(AT) + self.weight_at(ABOVE)
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        let median = self.deviations[self.median_rank()];
        let (below, above) = (self.sums[BELOW].get(), self.sums[ABOVE].get());
        let cost = (above.deviation - below.deviation) + median * (below.weight - above.weight);
        self.node.cost / 2.0 - cost
    }

    fn multiway_gain_term(&self) -> f64 {
        let cost = self.node.cost / 2.0 - self.gain_term();
        self.node.cost / self.node.weight * self.weight() - cost
    }

    fn value(&self) -> f64 {
        self.node.stats.value + self.median_deviation()
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        out.push(self.median_deviation());
    }

    #[inline(always)]
    fn bound_splits(
        &mut self,
        samples: &[WeightedTarget],
        input: &SweepInput,
        level: Level,
        out: &mut SplitBounds,
    ) -> bool {
        let bounds =
            self.bounds.get_or_insert_with(|| MedianBounds::new(self.node, samples, level));
        dispatch!(level, simd => bounds.bound_splits(simd, input, out));
        true
    }
}
