//! The sorted sweep and the search of categories against brute force, and how ties are settled.

use proptest::prelude::*;

use super::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use super::evaluator::SplitEvaluator;
use super::node_context::NodeContext;
use super::sweep::{RowsRef, Segment, sweep};
use super::{GrowthLimits, LevelLimits, TreeContext, category};
use crate::binning::Source;
use crate::criterion::{
    AbsoluteError, Classes, Criterion, Entropy, Gini, Label, SquaredError, Target, WeightedLabel,
    WeightedTarget,
};
use crate::kernel::{Entry, sort_levels, sort_values};
use crate::model::Test;
use crate::{Features, Matrix, Runtime, Tuning};

const FEATURE: SampledFeature = SampledFeature { feature: 0, slot: 0, order: 0 };
const N_LEVELS: u32 = 6;
const TOLERANCE: f64 = 1e-8;

#[derive(Clone, Copy, Debug)]
struct Row {
    value: f64,
    /// Also the target of a regression.
    class: u32,
    weight: f64,
}

/// A cost from its definition.
type Cost = fn(&[Row]) -> f64;

fn weight_of(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.weight).sum()
}

/// The weighted sum over the rows of a function of the share that their class has.
fn sum_by_class_share(rows: &[Row], loss: fn(f64) -> f64) -> f64 {
    let share = |class| {
        let in_class: f64 =
            rows.iter().filter(|row| row.class == class).map(|row| row.weight).sum();
        in_class / weight_of(rows)
    };
    rows.iter().map(|row| row.weight * loss(share(row.class))).sum()
}

fn gini(rows: &[Row]) -> f64 {
    sum_by_class_share(rows, |share| 1.0 - share)
}

fn entropy(rows: &[Row]) -> f64 {
    sum_by_class_share(rows, |share| -share.log2())
}

fn squared_error(rows: &[Row]) -> f64 {
    let sum: f64 = rows.iter().map(|row| row.weight * f64::from(row.class)).sum();
    let mean = sum / weight_of(rows);
    rows.iter().map(|row| row.weight * (f64::from(row.class) - mean).powi(2)).sum()
}

fn absolute_error(rows: &[Row]) -> f64 {
    let about = |centre: u32| {
        rows.iter().map(|row| row.weight * f64::from(row.class.abs_diff(centre))).sum()
    };
    (0..4).map(about).fold(f64::INFINITY, f64::min)
}

fn rows(n_values: u32, n_classes: u32, max_rows: usize) -> impl Strategy<Value = Vec<Row>> {
    let row = (0..n_values, 0..n_classes, 0.25..4.0).prop_map(|(value, class, weight)| Row {
        value: value.into(),
        class,
        weight,
    });
    prop::collection::vec(row, 2..max_rows)
}

fn label(row: &Row) -> WeightedLabel {
    WeightedLabel::new(row.class, row.weight)
}

fn target(row: &Row) -> WeightedTarget {
    WeightedTarget::new(row.class.into(), row.weight)
}

#[derive(Clone, Copy)]
struct Problem<'a> {
    rows: &'a [Row],
    min_leaf_rows: u32,
    is_categorical: bool,
    uniform_sweep: bool,
}

impl Problem<'_> {
    /// `None` if a side has too few rows.
    fn gain(&self, cost: Cost, goes_left: impl Fn(f64) -> bool) -> Option<f64> {
        let (left, right): (Vec<Row>, Vec<Row>) =
            self.rows.iter().partition(|row| goes_left(row.value));
        let is_allowed = left.len().min(right.len()) >= self.min_leaf_rows as usize;
        is_allowed.then(|| cost(self.rows) - cost(&left) - cost(&right))
    }

    fn best_gain_by_brute_force(&self, cost: Cost) -> Option<f64> {
        if self.is_categorical {
            let of_subset = |subset: u32| self.gain(cost, |level| subset >> level as u32 & 1 == 1);
            (0..1 << N_LEVELS).filter_map(of_subset).reduce(f64::max)
        } else {
            let of_threshold = |row: &Row| self.gain(cost, |value| value <= row.value);
            self.rows.iter().filter_map(of_threshold).reduce(f64::max)
        }
    }

    fn limits(&self) -> GrowthLimits {
        GrowthLimits {
            max_depth: u32::MAX,
            min_split_rows: 2,
            min_leaf_rows: self.min_leaf_rows,
            min_leaf_weight: 0.0,
            min_gain: 0.0,
            max_features: 1,
            concurrent_trees: 1,
            seeded_ties: false,
            random_splits: false,
            monotonic: Vec::new(),
            interactions: Vec::new(),
            levels: vec![LevelLimits {
                min_rows: 1,
                chance_factor: 0.0,
                draws_unseen_side: false,
                pool_stride: 1,
            }],
            subtractable: true,
            has_categories: true,
            uniform_sweep: self.uniform_sweep,
            weights_are_counts: false,
            max_ranked_rows: 0,
            weight_ratio: 16.0,
        }
    }

    fn search<C: Criterion + Send>(&self, criterion: C, samples: &[C::Sample]) -> BestSplit {
        let values: Vec<f64> = self.rows.iter().map(|row| row.value).collect();
        let job = |runtime: &Runtime| {
            let features = &Features::Matrix(Matrix::from_rows(&values, 1));
            let source = &Source { features, n_levels: &[], quantisers: Vec::new() };
            let limits = self.limits();
            let context = TreeContext {
                criterion,
                source,
                limits,
                runtime,
                value_exponent: 0,
                leaves: None,
                orders: None,
            };
            let summary = context.criterion.summarise(samples);
            let evaluator = SplitEvaluator::new(&context, &summary, &NodeContext::root(0));
            let mut side = evaluator.side(samples);
            let mut best = BestSplit::new(evaluator.tolerance());
            let entries = &mut vec![Entry::new(0, 0); values.len()];
            if self.is_categorical {
                sort_levels(&values, entries);
                category::search_sorted(
                    &evaluator, &mut side, samples, FEATURE, entries, &mut best,
                );
            } else {
                sort_values(&values, entries);
                let ids = &Vec::from_iter(0..values.len() as u32);
                let missing = Missing::Unseen;
                let segment = Segment {
                    sampled: FEATURE,
                    missing,
                    entries,
                    outside: None,
                    first_position: 1,
                };
                sweep(&evaluator, &mut side, &RowsRef { ids, samples }, &segment, &mut best);
            }
            Ok(best)
        };
        Runtime::run(1, 0, Tuning::default(), || false, job).unwrap()
    }

    /// The search must report the best gain, and a split that really has that gain.
    fn check<C: Criterion + Send>(&self, criterion: C, sample: fn(&Row) -> C::Sample, cost: Cost) {
        let samples: Vec<_> = self.rows.iter().map(sample).collect();
        let found = self.search(criterion, &samples).candidate;
        let expected = self.best_gain_by_brute_force(cost);
        assert_eq!(found.is_some(), expected.is_some());
        let (Some(found), Some(expected)) = (found, expected) else { return };
        let true_gain = match found.position {
            SplitPosition::BetweenRows(last_left, _) => {
                self.gain(cost, |value| value <= self.rows[last_left as usize].value)
            }
            SplitPosition::Levels { rule, .. } => {
                let missing_left = found.missing.goes_left(found.left_rows, samples.len() as u32);
                let test = Test::binary(0, missing_left, rule);
                self.gain(cost, |level| test.goes_left(level))
            }
            _ => panic!("neither search leaves such a position"),
        };
        assert!((found.gain - expected).abs() < TOLERANCE, "{} is not {expected}", found.gain);
        assert!((true_gain.expect("the split is allowed") - expected).abs() < TOLERANCE);
    }

    fn check_each_criterion(&self, n_classes: usize) {
        self.check(Classes::new(Gini, n_classes), label, gini);
        self.check(Classes::new(Entropy::new(0), n_classes), label, entropy);
        self.check(SquaredError::new(), target, squared_error);
        self.check(AbsoluteError, target, absolute_error);

        let rows = &Vec::from_iter(self.rows.iter().map(|&row| Row { weight: 1.0, ..row }));
        let unweighted = Problem { rows, ..*self };
        // The table is short, so that some counts fall outside it.
        unweighted.check(Classes::new(Entropy::new(20), n_classes), |row| row.class, entropy);
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases(40))]

    /// Some cases are short enough for the branchless sweep, and some are too long.
    #[test]
    fn the_sweep_finds_the_best_threshold(
        (n_classes, rows) in (2..5u32).prop_flat_map(|n| (Just(n), rows(25, n, 80))),
        min_leaf_rows in 1..5u32,
    ) {
        for uniform_sweep in [false, true] {
            let problem = Problem { rows: &rows, min_leaf_rows, is_categorical: false, uniform_sweep };
            problem.check_each_criterion(n_classes as usize);
        }
    }

    #[test]
    fn the_search_of_categories_finds_the_best_subset(
        (n_classes, rows) in (2..5u32).prop_flat_map(|n| (Just(n), rows(N_LEVELS, n, 30))),
        min_leaf_rows in 1..8u32,
    ) {
        let problem = Problem { rows: &rows, min_leaf_rows, is_categorical: true, uniform_sweep: false };
        problem.check_each_criterion(n_classes as usize);
    }
}

fn candidate(gain: f64, order: u32, missing: Missing, left_rows: u32) -> SplitCandidate {
    let sampled = SampledFeature { order, ..FEATURE };
    SplitCandidate { gain, sampled, missing, left_rows, position: SplitPosition::AfterBin(0) }
}

/// Asserts that `winner` beats `loser` in either order, whether given directly or merged from a fork.
fn assert_wins(winner: &SplitCandidate, loser: &SplitCandidate) {
    for [first, second] in [[winner, loser], [loser, winner]] {
        let mut direct = BestSplit::new(0.01);
        let mut fork = direct.fork();
        direct.update(first.clone());
        let mut merged = direct.fork();
        direct.update(second.clone());
        fork.update(second.clone());
        merged.merge(fork);
        for best in [direct, merged] {
            assert_eq!(best.candidate.map(|split| split.gain), Some(winner.gain));
        }
    }
}

#[test]
fn a_tie_goes_by_feature_then_by_missing_side_then_by_threshold() {
    // Each would beat those before it on gain alone, but by less than the tolerance.
    let by_preference = [
        candidate(1.000, 0, Missing::Right, 5),
        candidate(1.001, 0, Missing::Right, 6),
        candidate(1.002, 0, Missing::Left, 2),
        candidate(1.003, 1, Missing::Right, 1),
    ];
    for (index, winner) in by_preference.iter().enumerate() {
        for loser in &by_preference[index + 1..] {
            assert_wins(winner, loser);
        }
    }
}

#[test]
fn a_gain_beyond_the_tolerance_beats_any_order() {
    assert_wins(&candidate(1.02, 9, Missing::Left, 9), &candidate(1.0, 0, Missing::Right, 1));
}
