//! What Gini and entropy share: counting classes.

use std::marker::PhantomData;

use smallvec::{SmallVec, smallvec};

use super::{BinBounds, Criterion, Label, PrefixSums, Side, Summary, SweepInput};
use crate::kernel::indicator;

/// The weight of each class in a node.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Counts {
    pub(super) weights: SmallVec<[f64; 2]>,
    /// The sum of each class's squared row weights; empty if rows are not weighted.
    pub(super) squared_weights: SmallVec<[f64; 2]>,
    /// The heaviest class. Sides keep it apart from the rest, which it might otherwise drown.
    pub(super) major: usize,
    /// The number of classes that have rows.
    pub(super) present: usize,
}

/// A side's weight in the node's major class and in the rest, and an impurity's running sum.
#[derive(Clone, Copy, Default)]
pub struct Mixture {
    pub(super) major: f64,
    pub(super) rest: f64,
    pub(super) spread: f64,
}

/// A measure of how mixed classes are.
pub trait ClassImpurity: Sync + Sized {
    /// Whether [`Self::sweep_uniform`] takes weights other than one.
    const SLIDES_WEIGHTED: bool;
    /// What is added to the spread when a class of weight `held` gains `weight`. The other classes
    /// weigh `others`.
    fn spread_growth(held: f64, weight: f64, others: f64, is_major: bool) -> f64;

    fn cost(mixture: Mixture) -> f64;

    /// What a small cut gains for each unit of squared error that it removes from the indicator of a
    /// class with this share of the node.
    fn gain_per_squared_error(share: f64) -> f64;

    fn bound_gains(node: &Summary<Counts>, prefix: &PrefixSums, out: &mut BinBounds);

    fn sweep_uniform<L: Label>(
        side: &mut ClassSide<'_, Self>,
        samples: &[L],
        sweep_uniform: &SweepInput,
    ) -> Option<(usize, f64)>;
}

/// The tally is each class's weight and then, if rows are weighted, their number.
pub struct Classes<I, L> {
    impurity: I,
    n_classes: usize,
    label: PhantomData<L>,
}

impl<I, L> Classes<I, L> {
    pub fn new(impurity: I, n_classes: usize) -> Self {
        Self { impurity, n_classes, label: PhantomData }
    }
}

impl<I: ClassImpurity, L> Classes<I, L> {
    /// The summary of rows whose classes have these weights.
    #[inline(always)]
    pub(super) fn summary(&self, rows: u32, weights: SmallVec<[f64; 2]>) -> Summary<Counts> {
        let heavier =
            |best: usize, class| if weights[class] > weights[best] { class } else { best };
        let major = (1..self.n_classes).fold(0, heavier);
        let weight: f64 = weights.iter().sum();

        let (unit, mut present) = (unit_for(weight), 1);
        let mut mixture = Mixture { major: weights[major] * unit, ..Mixture::default() };
        for (_, &weight) in weights.iter().enumerate().filter(|&(k, &w)| w > 0.0 && k != major) {
            let others = mixture.major + mixture.rest;
            mixture.spread += I::spread_growth(0.0, weight * unit, others, false);
            mixture.rest += weight * unit;
            present += 1;
        }
        let pure = present == 1;
        let cost = if pure { 0.0 } else { I::cost(mixture) / unit };
        let stats = Counts { weights, squared_weights: SmallVec::new(), major, present };
        Summary { rows, weight, cost, pure, stats }
    }
}

impl<I: ClassImpurity, L: Label> Criterion for Classes<I, L> {
    type Sample = L;
    type NodeStats = Counts;
    type Side<'a>
        = ClassSide<'a, I>
    where
        Self: 'a;

    const HAS_GAIN_BOUNDS: bool = true;
    const HAS_UNIFORM_SWEEP: bool = I::SLIDES_WEIGHTED || !L::WEIGHTED;

    #[inline]
    fn summarise(&self, samples: &[L]) -> Summary<Counts> {
        let mut weights: SmallVec<[f64; 2]> = smallvec![0.0; self.n_classes];
        if let ([first, second], false) = (weights.as_mut_slice(), L::WEIGHTED) {
            *second = samples.iter().map(|sample| sample.class() as u32).sum::<u32>().into();
            *first = samples.len() as f64 - *second;
        } else if let [first, second] = weights.as_mut_slice() {
            // In registers and four at a time, so that no addition waits for the one before it.
            let (mut sums, (blocks, tail)) = ([[0.0; 4]; 2], samples.as_chunks::<4>());
            let mut add = |lane: usize, sample: &L| {
                let second = f64::from(sample.class() as u32) * sample.weight();
                sums[0][lane] += sample.weight() - second;
                sums[1][lane] += second;
            };
            blocks.iter().for_each(|block| (0..4).for_each(|lane| add(lane, &block[lane])));
            tail.iter().for_each(|sample| add(0, sample));
            (*first, *second) = sums.map(|[a, b, c, d]| (a + b) + (c + d)).into();
        } else if samples.len() >= 64 && self.n_classes <= 32 {
            // Few classes come in runs, so each has four sums.
            let mut sums = [[0.0; 4]; 32];
            for (row, sample) in samples.iter().enumerate() {
                sums[sample.class()][row % 4] += sample.weight();
            }
            weights
                .iter_mut()
                .zip(&sums)
                .for_each(|(weight, [a, b, c, d])| *weight = (a + b) + (c + d));
        } else {
            let weights = weights.as_mut_slice();
            samples.iter().for_each(|sample| weights[sample.class()] += sample.weight());
        }
        let mut node = self.summary(samples.len() as u32, weights);
        if L::WEIGHTED {
            node.stats.squared_weights = squared_weights(samples, self.n_classes);
        }
        node
    }

    fn value(&self, node: &Summary<Counts>, out: &mut Vec<f64>) {
        out.extend(node.stats.weights.iter().map(|weight| weight / node.weight));
    }

    #[inline]
    fn side<'a>(&'a self, node: &'a Summary<Counts>, _samples: &[L]) -> ClassSide<'a, I> {
        ClassSide {
            impurity: &self.impurity,
            node,
            unit: unit_for(node.weight),
            mixture: Mixture::default(),
            held: if self.n_classes > 2 { vec![0.0; self.n_classes] } else { Vec::new() },
            terms: Vec::new(),
            weights: Vec::new(),
            counts: Vec::new(),
        }
    }

    fn uniform_sweep_scale(&self, node: &Summary<Counts>) -> f64 {
        node.weight.max(node.cost)
    }

    fn null_gain(&self, node: &Summary<Counts>) -> f64 {
        let Counts { weights, squared_weights, .. } = &node.stats;
        let squares = if L::WEIGHTED { squared_weights } else { weights };
        let total_squares: f64 = squares.iter().sum();
        let of_class = |(&weight, &square): (&f64, &f64)| {
            let share = weight / node.weight;
            let error = square * (1.0 - share).powi(2) + (total_squares - square) * share.powi(2);
            error / node.weight * I::gain_per_squared_error(share)
        };
        weights.iter().zip(squares).filter(|&(_, &square)| square > 0.0).map(of_class).sum()
    }

    fn bounded_channels(&self) -> std::ops::Range<usize> {
        0..self.n_classes
    }

    fn orders_levels(&self) -> bool {
        self.n_classes == 2
    }

    #[inline(always)]
    fn width(&self) -> usize {
        self.n_classes + usize::from(L::WEIGHTED)
    }

    #[inline(always)]
    fn stats_accumulator(&self, _counts: &Counts) -> impl Fn(&mut [f64], usize, L) {
        let width = self.width();
        #[inline(always)]
        move |tallies, index, sample| {
            let tally = &mut tallies[index * width..][..width];
            tally[sample.class()] += sample.weight();
            if L::WEIGHTED {
                tally[width - 1] += 1.0;
            }
        }
    }

    #[inline(always)]
    fn term(&self, _counts: &Counts, sample: L, channel: usize) -> f64 {
        let weight =
            sample.weight().to_bits() & u64::from(sample.class() == channel).wrapping_neg();
        if L::WEIGHTED && channel == self.n_classes { 1.0 } else { f64::from_bits(weight) }
    }

    #[inline(always)]
    fn rows_in(&self, tally: &[f64]) -> f64 {
        if L::WEIGHTED { tally[self.n_classes] } else { tally.iter().sum() }
    }

    #[inline(always)]
    fn bound_gains(&self, node: &Summary<Counts>, prefix: &PrefixSums, out: &mut BinBounds) {
        I::bound_gains(node, prefix, out);
    }
}

/// The sum of each class's squared weights.
#[inline]
fn squared_weights<L: Label>(samples: &[L], n_classes: usize) -> SmallVec<[f64; 2]> {
    let square = |sample: &L| sample.weight() * sample.weight();
    if n_classes == 2 {
        // In registers, as a sum in memory would wait for the store before it.
        let sums = samples.iter().fold([0.0; 2], |[first, second], sample| {
            let of_second = indicator(sample.class() == 1) * square(sample);
            [first + (square(sample) - of_second), second + of_second]
        });
        return sums.into();
    }
    let mut sums: SmallVec<[f64; 2]> = smallvec![0.0; n_classes];
    let by_class = sums.as_mut_slice();
    samples.iter().for_each(|sample| by_class[sample.class()] += square(sample));
    sums
}

/// The power of two that brings `weight` close to one.
#[inline(always)]
pub(super) fn unit_for(weight: f64) -> f64 {
    f64::from_bits((2046 - (weight.to_bits() >> 52)) << 52)
}

pub struct ClassSide<'a, I> {
    pub(super) impurity: &'a I,
    pub(super) node: &'a Summary<Counts>,
    /// Weights are held times this, so that their products and logarithms stay in range.
    unit: f64,
    mixture: Mixture,
    /// By class; empty with two classes, where the mixture says it all.
    held: Vec<f64>,
    /// Room for sliders: two numbers per row, and left and right weights or counts per class.
    pub(super) terms: Vec<[f64; 2]>,
    pub(super) weights: Vec<[f64; 2]>,
    pub(super) counts: Vec<[u32; 2]>,
}

impl<I: ClassImpurity> ClassSide<'_, I> {
    #[inline(always)]
    fn add_class(&mut self, class: usize, weight: f64) {
        let (weight, is_major) = (weight * self.unit, class == self.node.stats.major);
        let (major_share, Mixture { major, rest, spread }) =
            (indicator(is_major), &mut self.mixture);
        if let Some(held) = self.held.get_mut(class) {
            let others = major_share * *rest + (1.0 - major_share) * (*major + (*rest - *held));
            *spread += I::spread_growth(*held, weight, others, is_major);
            *held += weight;
        }
        let to_major = weight * major_share;
        (*major, *rest) = (*major + to_major, *rest + (weight - to_major));
    }

    #[inline(always)]
    fn cost(&self) -> f64 {
        let mut mixture = self.mixture;
        if self.held.is_empty() {
            mixture.spread = I::spread_growth(0.0, mixture.rest, mixture.major, false);
        }
        I::cost(mixture) / self.unit
    }

    /// Sets `weights` for a slider that starts after `before`.
    #[inline]
    pub(super) fn start_weights(&mut self, before: Option<&[f64]>) {
        let totals = self.node.stats.weights.iter();
        self.weights.clear();
        match before {
            None => self.weights.extend(totals.map(|&total| [0.0, total])),
            Some(tally) => {
                self.weights.extend(totals.zip(tally).map(|(all, &left)| [left, all - left]))
            }
        }
    }

    /// The weight and the cost of the left or the right side in `weights`.
    pub(super) fn measure_start(&mut self, side: usize) -> (f64, f64) {
        Side::<u32>::clear(self);
        for class in 0..self.weights.len() {
            self.add_class(class, self.weights[class][side]);
        }
        let weight = Side::<u32>::weight(self);
        (weight, if weight > 0.0 { self.cost() } else { 0.0 })
    }
}

impl<I: ClassImpurity, L: Label> Side<L> for ClassSide<'_, I> {
    fn clear(&mut self) {
        self.mixture = Mixture::default();
        self.held.fill(0.0);
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: L) {
        self.add_class(sample.class(), sample.weight());
    }

    fn add_stats(&mut self, tally: &[f64]) {
        for (class, &weight) in tally[..self.node.stats.weights.len()].iter().enumerate() {
            if weight > 0.0 {
                self.add_class(class, weight);
            }
        }
    }

    #[inline(always)]
    fn weight(&self) -> f64 {
        (self.mixture.major + self.mixture.rest) / self.unit
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.node.cost / 2.0 - self.cost()
    }

    fn separation(&self) -> f64 {
        self.node.cost * (Side::<L>::weight(self) / self.node.weight) - self.cost()
    }

    fn value(&self) -> f64 {
        let Mixture { major, rest, .. } = self.mixture;
        (if self.node.stats.major == 1 { major } else { rest }) / (major + rest)
    }

    fn profile(&self, out: &mut Vec<f64>) {
        let Mixture { major, rest, .. } = self.mixture;
        match self.held.as_slice() {
            [] => out.push(rest / (major + rest)),
            held => out.extend(held.iter().map(|weight| weight / (major + rest))),
        }
    }

    #[inline(always)]
    fn sweep_uniform(&mut self, samples: &[L], sweep_uniform: &SweepInput) -> Option<(usize, f64)> {
        I::sweep_uniform(self, samples, sweep_uniform)
    }
}
