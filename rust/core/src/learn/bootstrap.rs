//! Drawing rows at random.

use crate::Result;
use crate::data::Features;
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::kernel::Mask;
use crate::math::rng::Rng;
use crate::predict::Ensemble;
use crate::runtime::Runtime;

/// Tells the stream that draws a tree's rows from those of its nodes.
const ROW_STREAM: u64 = 1 << 40;

/// Draws rows with replacement, in proportion to their weights.
pub struct Bootstrap {
    rows: usize,
    draws: usize,
    /// The rows that can be drawn.
    ids: Vec<u32>,
    /// The running sum of those rows' weights. Empty if they are equally likely.
    cumulative_weights: Vec<f64>,
    /// A guide table (Chen and Asau, 1974): the total weight is cut into as many equal stretches as there
    /// are rows, and each has the first row that reaches into it. A draw searches on from there.
    guide: Vec<u32>,
}

impl Bootstrap {
    /// Prepares to make `draws` draws from so many rows.
    pub fn new(rows: usize, draws: usize, weights: Option<&[f64]>) -> Result<Self> {
        ensure!(rows > 0 && draws > 0, "a bootstrap needs at least one row and one draw");
        ensure!(
            rows.max(draws) <= u32::MAX as usize,
            "a bootstrap has at most {} rows and draws",
            u32::MAX
        );
        let WeightedRows { ids, weights, range } = WeightedRows::new(rows, weights)?;
        let mut ends = weights.filter(|_| !range.is_even()).unwrap_or_default();
        let total = ends.iter_mut().fold(0.0, |before, end| {
            *end += before;
            *end
        });
        let mut guide = Vec::with_capacity(ends.len());
        for (index, end) in (0..).zip(&ends) {
            let stretches = (end / total * ends.len() as f64) as usize + 1;
            guide.resize(stretches.min(ends.len()), index);
        }
        Ok(Self { rows, draws, ids, cumulative_weights: ends, guide })
    }

    /// The number of rows in the table.
    pub fn n_rows(&self) -> usize {
        self.rows
    }

    /// The rows drawn for the tree with this seed.
    pub fn sample(&self, seed: u64) -> impl Iterator<Item = u32> {
        let mut rng = Rng::new(seed, ROW_STREAM);
        let ends = &self.cumulative_weights;
        (0..self.draws).map(move |_| {
            let Some(total) = ends.last() else {
                let index = rng.below(self.ids.len());
                return if self.ids.len() == self.rows { index as u32 } else { self.ids[index] };
            };
            let (share, last) = (rng.uniform(), ends.len() - 1);
            let first = self.guide[((share * ends.len() as f64) as usize).min(last)] as usize;
            self.ids[(first..last).find(|&index| ends[index] > share * total).unwrap_or(last)]
        })
    }

    /// Writes over zeros each row's mean value among the trees of a forest that did not draw it; NaN
    /// if all did. The trees were grown on `features` from these seeds.
    pub fn out_of_bag(
        &self,
        forest: &Ensemble,
        seeds: &[u64],
        features: &Features,
        out: &mut [f64],
        runtime: &Runtime,
    ) -> Result<()> {
        ensure!(features.n_rows() == self.rows, "X does not have the rows that were drawn from");
        ensure!(seeds.len() == forest.n_trees(), "every tree needs its seed");
        let drawn = runtime.map(usize::MAX, seeds, |&seed| {
            let mut drawn = Mask::from_fn(self.rows, |_| false);
            self.sample(seed)
                .take_while(|_| !runtime.stopped())
                .for_each(|id| drawn.set(id as usize, true));
            drawn
        });
        forest.partial_means(features, |tree, row| !drawn[tree].get(row), out, runtime)
    }

    /// How often each row is drawn for the tree with this seed.
    pub fn counts(&self, seed: u64) -> Vec<u32> {
        let mut counts = vec![0u32; self.rows];
        self.sample(seed).for_each(|id| counts[id as usize] += 1);
        counts
    }
}

/// Draws `chosen` of so many rows without replacement, 64 rows at a time.
///
/// Each row is first drawn independently, at nearly the right rate. Rows are then added or dropped at random
/// until the count is right. No step favours any row, so all subsets are equally likely.
pub(super) fn subsample(rows: usize, chosen: usize, seed: u64) -> Mask {
    const RATE_BITS: usize = 12;
    let mut rng = Rng::new(seed, ROW_STREAM);
    let rate = ((chosen << RATE_BITS) / rows).min((1 << RATE_BITS) - 1);
    // From the rate's last binary digit to its first, each halves the chance of a bit being set or unset.
    let mut drawn = Mask::from_words(rows, || {
        (0..RATE_BITS).fold(0, |word, digit| {
            if rate >> digit & 1 == 1 { word | rng.bits() } else { word & rng.bits() }
        })
    });
    let mut count = drawn.count();
    while count != chosen {
        let (row, has_too_many) = (rng.below(rows), count > chosen);
        if drawn.get(row) == has_too_many {
            drawn.flip(row);
            count = if has_too_many { count - 1 } else { count + 1 };
        }
    }
    drawn
}
