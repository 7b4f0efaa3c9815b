//! Absolute error about the weighted median.
//!
//! A median does not come from sums. So a side marks its rows among the ranks of the node's targets
//! and keeps a cursor on the median, which each new row moves by a rank or so.

use std::f64::consts::FRAC_PI_4;

use super::{Criterion, Side, Summary, Target, WeightedTarget};

/// Two halves whose weights agree to this share are equal, and the median lies midway.
const BALANCE: f64 = 1.0 + 1e-13;

pub struct AbsoluteError;

#[derive(Clone, Copy)]
pub struct Median {
    value: f64,
    /// The sum of the rows' squared weights.
    squared_weights: f64,
}

impl Criterion for AbsoluteError {
    type Sample = WeightedTarget;
    type NodeStats = Median;
    type Side<'a> = MedianSide;

    const ADDITIVE: bool = false;

    fn summarise(&self, samples: &[WeightedTarget]) -> Summary<Median> {
        let mut sorted = samples.to_vec();
        sorted.sort_by(|a, b| a.y().total_cmp(&b.y()));
        let pure = sorted[0].y() == sorted[sorted.len() - 1].y();
        // Two cursors close in from the ends, the one that has passed less weight moving next.
        let (mut low, mut high) = (0, sorted.len() - 1);
        let (mut below, mut above) = (sorted[low].weight(), sorted[high].weight());
        while high - low > 1 {
            if below <= above {
                low += 1;
                below += sorted[low].weight();
            } else {
                high -= 1;
                above += sorted[high].weight();
            }
        }
        let (low, high) = (sorted[low].y(), sorted[high].y());
        let median = match () {
            () if below > above * BALANCE => low,
            () if above > below * BALANCE => high,
            () => low.midpoint(high),
        };
        let weight = samples.iter().map(|sample| sample.weight()).sum();
        let cost = samples.iter().map(|sample| sample.weight() * (sample.y() - median).abs()).sum();
        let squared_weights = samples.iter().map(|sample| sample.weight().powi(2)).sum();
        let stats = Median { value: median, squared_weights };
        Summary { rows: samples.len() as u32, weight, cost, pure, stats }
    }

    fn value(&self, node: &Summary<Median>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    fn side(&self, node: &Summary<Median>, samples: &[WeightedTarget]) -> MedianSide {
        let mut order: Vec<_> = samples.iter().map(|sample| sample.y()).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut ranks, mut deviations) = (vec![0; samples.len()], Vec::new());
        for tied in order.chunk_by(|a, b| a.0 == b.0) {
            tied.iter().for_each(|&(_, row): &(f64, usize)| ranks[row] = deviations.len() as u32);
            deviations.push(tied[0].0 - node.stats.value);
        }
        MedianSide {
            median: node.stats.value,
            half_cost: node.cost / 2.0,
            node_impurity: node.cost / node.weight,
            ranks,
            weights: vec![0.0; deviations.len()],
            present: vec![0; deviations.len().div_ceil(64)],
            deviations,
            cursor: None,
            sums: [[0.0; 2]; 3],
        }
    }

    /// A row's worth is a quarter over the targets' density at the median. That is taken to be the
    /// density of a normal distribution with the node's mean absolute error.
    fn null_gain(&self, node: &Summary<Median>) -> f64 {
        FRAC_PI_4 * (node.cost / node.weight) * (node.stats.squared_weights / node.weight)
    }

    fn width(&self) -> usize {
        unreachable!("absolute error has no tallies")
    }

    fn stats_accumulator(&self, _median: &Median) -> impl Fn(&mut [f64], usize, WeightedTarget) {
        |_, _, _| unreachable!("absolute error has no tallies")
    }
}

pub struct MedianSide {
    median: f64,
    half_cost: f64,
    node_impurity: f64,
    ranks: Vec<u32>,
    /// By rank, from the node's median.
    deviations: Vec<f64>,
    /// By rank, the side's weight, and a bit that is set if it has any.
    weights: Vec<f64>,
    present: Vec<u64>,
    /// The rank of the side's median.
    cursor: Option<usize>,
    /// The weight and the weighted deviation of the ranks below the cursor, at it and above it.
    sums: [[f64; 2]; 3],
}

const BELOW: usize = 0;
const AT: usize = 1;
const ABOVE: usize = 2;

impl MedianSide {
    /// The nearest rank with rows, below or above the cursor.
    #[inline(always)]
    fn neighbour(&self, cursor: usize, toward: usize) -> Option<usize> {
        let (mut word, bit) = (cursor / 64, cursor % 64);
        if toward == BELOW {
            let mut bits = self.present[word] & ((1 << bit) - 1);
            while bits == 0 {
                word = word.checked_sub(1)?;
                bits = self.present[word];
            }
            return Some(word * 64 + bits.ilog2() as usize);
        }
        let mut bits = self.present[word] & (!1 << bit);
        while bits == 0 {
            word += 1;
            bits = *self.present.get(word)?;
        }
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    /// The rank next to the cursor, if the ranks on that side, times `bias`, outweigh the rest.
    #[inline(always)]
    fn pull(&self, cursor: usize, toward: usize, bias: f64) -> Option<usize> {
        let rest = self.sums[AT][0] + self.sums[ABOVE - toward][0];
        (self.sums[toward][0] * bias > rest).then(|| self.neighbour(cursor, toward)).flatten()
    }

    fn median_deviation(&self) -> f64 {
        let cursor = self.cursor.unwrap_or(0);
        let tied = self.pull(cursor, BELOW, BALANCE).or_else(|| self.pull(cursor, ABOVE, BALANCE));
        self.deviations[cursor].midpoint(self.deviations[tied.unwrap_or(cursor)])
    }
}

impl Side<WeightedTarget> for MedianSide {
    fn clear(&mut self) {
        for (word, weights) in self.present.iter_mut().zip(self.weights.chunks_mut(64)) {
            if std::mem::take(word) != 0 {
                weights.fill(0.0);
            }
        }
        (self.cursor, self.sums) = (None, [[0.0; 2]; 3]);
    }

    #[inline(always)]
    fn add(&mut self, row: usize, sample: WeightedTarget) {
        let (rank, weight) = (self.ranks[row] as usize, sample.weight());
        self.weights[rank] += weight;
        self.present[rank / 64] |= 1 << (rank % 64);
        let mut cursor = self.cursor.unwrap_or(rank);
        let sums = &mut self.sums[usize::from(rank >= cursor) + usize::from(rank > cursor)];
        *sums = [sums[0] + weight, sums[1] + weight * self.deviations[rank]];
        for toward in [BELOW, ABOVE] {
            while let Some(next) = self.pull(cursor, toward, 1.0) {
                let reached = [self.weights[next], self.weights[next] * self.deviations[next]];
                for (sum, reached) in reached.into_iter().enumerate() {
                    self.sums[ABOVE - toward][sum] += self.sums[AT][sum];
                    self.sums[toward][sum] -= reached;
                    self.sums[AT][sum] = reached;
                }
                cursor = next;
            }
        }
        self.cursor = Some(cursor);
    }

    fn add_stats(&mut self, _tally: &[f64]) {
        unreachable!("absolute error has no tallies")
    }

    fn weight(&self) -> f64 {
        self.sums[BELOW][0] + self.sums[AT][0] + self.sums[ABOVE][0]
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        let ([below, _, above], median) = (self.sums, self.deviations[self.cursor.unwrap_or(0)]);
        self.half_cost - ((above[1] - below[1]) + median * (below[0] - above[0]))
    }

    fn separation(&self) -> f64 {
        let cost = self.half_cost - self.gain_term();
        self.node_impurity * self.weight() - cost
    }

    fn value(&self) -> f64 {
        self.median + self.median_deviation()
    }

    fn profile(&self, out: &mut Vec<f64>) {
        out.push(self.median_deviation());
    }
}
