//! One side of a split under absolute error: a running weighted median.
//!
//! A median does not follow from sums. So the node's distinct targets are ranked once, and a side keeps its
//! weight at each rank and a cursor on its median. Each new row moves the cursor by about one rank, and a
//! bit set finds the next rank that has rows.

use super::absolute::{BALANCED_RATIO, Median};
use super::uniform_sweep::WeightedDeviation;
use super::{Side, Summary, Target, WeightedTarget};

// Where ranks lie from the cursor. These index `MedianSide::sums`.
const BELOW: usize = 0;
const AT: usize = 1;
const ABOVE: usize = 2;

#[inline(always)]
fn opposite(direction: usize) -> usize {
    ABOVE - direction
}

pub struct MedianSide {
    node_median: f64,
    half_node_cost: f64,
    node_impurity: f64,
    /// By row of the node, the rank of its target.
    ranks: Vec<u32>,
    /// By rank, the target minus the node's median.
    deviations: Vec<f64>,
    /// By rank, the side's weight.
    weights: Vec<f64>,
    /// By rank, a bit that is set if the side has rows there.
    occupied: Vec<u64>,
    /// The rank of the side's median. `None` while the side is empty.
    cursor: Option<usize>,
    /// The sums of the side's rows [`BELOW`], [`AT`] and [`ABOVE`] the cursor.
    sums: [WeightedDeviation; 3],
}

impl MedianSide {
    pub(super) fn new(node: &Summary<Median>, samples: &[WeightedTarget]) -> Self {
        let mut sorted: Vec<(f64, usize)> = samples.iter().map(|row| row.y()).zip(0..).collect();
        sorted.sort_unstable_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut ranks = vec![0; samples.len()];
        let mut deviations = Vec::new();
        for tied in sorted.chunk_by(|(a, _), (b, _)| a == b) {
            for &(_, row) in tied {
                ranks[row] = deviations.len() as u32;
            }
            let (target, _) = tied[0];
            deviations.push(target - node.stats.value);
        }
        Self {
            node_median: node.stats.value,
            half_node_cost: node.cost / 2.0,
            node_impurity: node.cost / node.weight,
            ranks,
            weights: vec![0.0; deviations.len()],
            occupied: vec![0; deviations.len().div_ceil(64)],
            deviations,
            cursor: None,
            sums: Default::default(),
        }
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
        let rest = self.sums[AT].weight + self.sums[opposite(direction)].weight;
        if self.sums[direction].weight * ratio > rest {
            self.next_occupied(cursor, direction)
        } else {
            None
        }
    }

    /// Updates the sums for a move of the cursor to the rank `next`.
    #[inline(always)]
    fn step_to(&mut self, next: usize, direction: usize) {
        let weight = self.weights[next];
        let reached = WeightedDeviation { deviation: weight * self.deviations[next], weight };
        let passed = std::mem::replace(&mut self.sums[AT], reached);
        self.sums[opposite(direction)].weight += passed.weight;
        self.sums[opposite(direction)].deviation += passed.deviation;
        self.sums[direction].weight -= reached.weight;
        self.sums[direction].deviation -= reached.deviation;
    }

    /// The side's median minus the node's.
    fn median_deviation(&self) -> f64 {
        let cursor = self.cursor.unwrap_or(0);
        // If the weight divides evenly beside the cursor, the median lies midway to the next rank.
        let other_middle = self
            .next_if_heavier(cursor, BELOW, BALANCED_RATIO)
            .or_else(|| self.next_if_heavier(cursor, ABOVE, BALANCED_RATIO));
        self.deviations[cursor].midpoint(self.deviations[other_middle.unwrap_or(cursor)])
    }
}

impl Side<WeightedTarget> for MedianSide {
    fn clear(&mut self) {
        for (word, weights) in self.occupied.iter_mut().zip(self.weights.chunks_mut(64)) {
            if std::mem::take(word) != 0 {
                weights.fill(0.0);
            }
        }
        self.cursor = None;
        self.sums = Default::default();
    }

    #[inline(always)]
    fn add(&mut self, row: usize, sample: WeightedTarget) {
        let rank = self.ranks[row] as usize;
        let weight = sample.weight();
        self.weights[rank] += weight;
        self.occupied[rank / 64] |= 1 << (rank % 64);

        let mut cursor = self.cursor.unwrap_or(rank);
        // `BELOW`, `AT` or `ABOVE`, without a branch.
        let place = usize::from(rank >= cursor) + usize::from(rank > cursor);
        self.sums[place].deviation += weight * self.deviations[rank];
        self.sums[place].weight += weight;
        for direction in [BELOW, ABOVE] {
            while let Some(next) = self.next_if_heavier(cursor, direction, 1.0) {
                self.step_to(next, direction);
                cursor = next;
            }
        }
        self.cursor = Some(cursor);
    }

    fn add_stats(&mut self, _bin_stats: &[f64]) {
        unreachable!("absolute error has no bin stats")
    }

    fn weight(&self) -> f64 {
        self.sums[BELOW].weight + self.sums[AT].weight + self.sums[ABOVE].weight
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        let [below, _, above] = self.sums;
        let median = self.deviations[self.cursor.unwrap_or(0)];
        let cost = (above.deviation - below.deviation) + median * (below.weight - above.weight);
        self.half_node_cost - cost
    }

    fn multiway_gain_term(&self) -> f64 {
        let cost = self.half_node_cost - self.gain_term();
        self.node_impurity * self.weight() - cost
    }

    fn value(&self) -> f64 {
        self.node_median + self.median_deviation()
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        out.push(self.median_deviation());
    }
}
