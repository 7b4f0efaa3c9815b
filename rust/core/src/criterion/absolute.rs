//! Absolute error about the weighted median.
//!
//! A median does not come from sums, so a side keeps its rows in a tree of partial sums over the
//! ranks of the node's targets. Adding a row and finding the median each take one walk of that
//! tree, and neither subtracts, so light rows are not lost beside heavy ones.

use super::{Criterion, Side, Summary, Target, WeightedTarget};

/// Two halves whose weights agree to this share are equal, and the median lies midway.
const BALANCE: f64 = 1.0 + 1e-13;

pub struct AbsoluteError;

impl Criterion for AbsoluteError {
    type Sample = WeightedTarget;
    /// The median.
    type Frame = f64;
    type Side<'a> = MedianSide;

    const ADDITIVE: bool = false;

    fn summarise(&self, samples: &[WeightedTarget]) -> Summary<f64> {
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
        Summary { rows: samples.len() as u32, weight, cost, pure, frame: median }
    }

    fn value(&self, node: &Summary<f64>, out: &mut Vec<f64>) {
        out.push(node.frame);
    }

    fn side(&self, node: &Summary<f64>, samples: &[WeightedTarget]) -> MedianSide {
        let mut order: Vec<_> = samples.iter().map(|sample| sample.y()).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut ranks, mut deviations) = (vec![0; samples.len()], Vec::new());
        for tied in order.chunk_by(|a, b| a.0 == b.0) {
            tied.iter().for_each(|&(_, row): &(f64, usize)| ranks[row] = deviations.len() as u32);
            deviations.push(tied[0].0 - node.frame);
        }
        deviations.resize(deviations.len().next_power_of_two(), 0.0);
        let sums = vec![[0.0; 2]; 2 * deviations.len()];
        MedianSide { median: node.frame, half_cost: node.cost / 2.0, ranks, deviations, sums }
    }

    fn width(&self) -> usize {
        unreachable!("absolute error has no tallies")
    }

    fn tallier(&self, _median: &f64) -> impl Fn(&mut [f64], usize, WeightedTarget) {
        |_, _, _| unreachable!("absolute error has no tallies")
    }
}

pub struct MedianSide {
    median: f64,
    half_cost: f64,
    ranks: Vec<u32>,
    /// By rank, from the node's median.
    deviations: Vec<f64>,
    /// Weight and weighted deviation, in a binary tree rooted at 1 with the ranks as its leaves.
    sums: Vec<[f64; 2]>,
}

impl MedianSide {
    /// The deviation at which the weight below, times `bias`, first matches the weight above, and
    /// the side's cost about it.
    #[inline(always)]
    fn balance(&self, bias: f64) -> (f64, f64) {
        let (mut below, mut above, mut index) = ([0.0; 2], [0.0; 2], 1);
        let pairs = self.sums.as_chunks::<2>().0;
        while let Some(&[left, right]) = pairs.get(index) {
            let with_left = [below[0] + left[0], below[1] + left[1]];
            let with_right = [above[0] + right[0], above[1] + right[1]];
            let go_right = with_left[0] * bias < with_right[0];
            below = std::hint::select_unpredictable(go_right, with_left, below);
            above = std::hint::select_unpredictable(go_right, above, with_right);
            index = 2 * index + usize::from(go_right);
        }
        let median = self.deviations[index - pairs.len()];
        (median, (above[1] - median * above[0]) + (median * below[0] - below[1]))
    }

    fn median_deviation(&self) -> f64 {
        self.balance(BALANCE).0.midpoint(self.balance(1.0 / BALANCE).0)
    }
}

impl Side<WeightedTarget> for MedianSide {
    fn clear(&mut self) {
        self.sums.fill([0.0; 2]);
    }

    #[inline(always)]
    fn add(&mut self, row: usize, sample: WeightedTarget) {
        let rank = self.ranks[row] as usize;
        let terms = [sample.weight(), sample.weight() * self.deviations[rank]];
        let mut index = self.deviations.len() + rank;
        while index > 0 {
            let sums = &mut self.sums[index];
            *sums = [sums[0] + terms[0], sums[1] + terms[1]];
            index /= 2;
        }
    }

    fn absorb(&mut self, _tally: &[f64]) {
        unreachable!("absolute error has no tallies")
    }

    fn weight(&self) -> f64 {
        self.sums[1][0]
    }

    #[inline(always)]
    fn merit(&self) -> f64 {
        self.half_cost - self.balance(1.0).1
    }

    fn value(&self) -> f64 {
        self.median + self.median_deviation()
    }

    fn profile(&self, out: &mut Vec<f64>) {
        out.push(self.median_deviation());
    }
}
