//! The histogram search against brute force, on random regression problems with ties, gaps and weights.

use proptest::prelude::*;

use super::bounds::GainBounds;
use super::*;
use crate::binning::Source;
use crate::criterion::{SquaredError, Summary, Target, WeightedTarget};
use crate::kernel::{Entry, sort_values};
use crate::learn::trainer::Trainer;
use crate::split::candidate::{BestSplit, SampledFeature};
use crate::split::evaluator::SplitEvaluator;
use crate::split::node_context::NodeContext;
use crate::split::sweep::RowsRef;
use crate::split::{GrowthLimits, Siblings, TreeContext};
use crate::{CriterionKind, Features, Matrix, Runtime, TreeParams, Tuning};

type Squared = SquaredError<WeightedTarget>;

const N_FEATURES: usize = 3;
const N_BINS: usize = 8;
/// Values are whole numbers, and a bin holds this many consecutive ones.
const BIN_WIDTH: usize = 5;
const ALL_MIXED: [bool; 256] = [true; 256];
const TOLERANCE: f64 = 1e-7;

#[derive(Clone, Copy, Debug)]
struct Row {
    values: [f64; N_FEATURES],
    target: f64,
    weight: f64,
}

impl Row {
    fn sample(&self) -> WeightedTarget {
        WeightedTarget::new(self.target, self.weight)
    }

    fn bin(&self, feature: usize) -> usize {
        let value = self.values[feature];
        if value.is_nan() { N_BINS } else { value as usize / BIN_WIDTH }
    }
}

/// Only the last feature has gaps.
fn rows() -> impl Strategy<Value = Vec<Row>> {
    let value = || (0..N_BINS * BIN_WIDTH).prop_map(|value| value as f64);
    let value_or_gap = prop_oneof![4 => value(), 1 => Just(f64::NAN)];
    let row = (value(), value(), value_or_gap, -9.0..9.0, 0.25..4.0)
        .prop_map(|(a, b, c, target, weight)| Row { values: [a, b, c], target, weight });
    prop::collection::vec(row, 2..60)
}

fn with_context(min_leaf_rows: u32, test: impl FnOnce(&mut TreeContext<Squared>) + Send) {
    let job = |runtime: &Runtime| {
        // The search is handed histograms and rows, and never reads the table.
        let features = &Features::Matrix(Matrix::from_rows(&[0.0f64; N_FEATURES], N_FEATURES));
        let source = Source { features, n_levels: &[], quantisers: Vec::new() };
        let params = TreeParams::new(CriterionKind::SquaredError);
        let trainer = Trainer::prepared(&params, source, Vec::new(), runtime);
        let limits = GrowthLimits { min_leaf_rows, subtractable: true, ..trainer.limits() };
        test(&mut trainer.context(Squared::new(), limits, 0, None));
        Ok(())
    };
    Runtime::run(1, 0, Tuning::default(), || false, job).unwrap();
}

fn summarise(rows: &[Row]) -> Summary<<Squared as Criterion>::NodeStats> {
    Squared::new().summarise(&rows.iter().map(Row::sample).collect::<Vec<_>>())
}

fn build_histogram(rows: &[Row], feature: usize) -> Vec<f64> {
    let criterion = Squared::new();
    let summary = summarise(rows);
    let add_row = criterion.stats_accumulator(&summary.stats);
    let mut bin_stats = vec![0.0; (N_BINS + 1) * criterion.width()];
    for row in rows {
        add_row(&mut bin_stats, row.bin(feature), row.sample());
    }
    bin_stats
}

fn sampled(feature: usize) -> SampledFeature {
    SampledFeature { feature: feature as u32, slot: feature as u32, order: feature as u32 }
}

fn squared_error(rows: &[Row]) -> f64 {
    let weight: f64 = rows.iter().map(|row| row.weight).sum();
    let mean = rows.iter().map(|row| row.weight * row.target).sum::<f64>() / weight;
    rows.iter().map(|row| row.weight * (row.target - mean).powi(2)).sum()
}

/// A split that sends left the values up to and including that of `last_left`.
struct PlainSplit {
    last_left: Row,
    missing_left: bool,
    /// Whether it parts the rows of the bin that holds `last_left`.
    is_inside_bin: bool,
    gain: f64,
}

/// Every split on a feature that leaves enough rows on both sides, with its gain from the definition.
fn all_splits(rows: &[Row], feature: usize, min_leaf_rows: u32) -> Vec<PlainSplit> {
    let mut splits = Vec::new();
    for &last_left in rows.iter().filter(|row| !row.values[feature].is_nan()) {
        for missing_left in [false, true] {
            let (left, right): (Vec<Row>, Vec<Row>) = rows.iter().partition(|row| {
                let value = row.values[feature];
                if value.is_nan() { missing_left } else { value <= last_left.values[feature] }
            });
            if left.len().min(right.len()) >= min_leaf_rows as usize {
                let is_inside_bin =
                    right.iter().any(|row| row.bin(feature) == last_left.bin(feature));
                let gain = squared_error(rows) - squared_error(&left) - squared_error(&right);
                splits.push(PlainSplit { last_left, missing_left, is_inside_bin, gain });
            }
        }
    }
    splits
}

/// Runs the whole search as a splitter would. Returns the best gain, and how many rows were reopened.
fn search(
    context: &TreeContext<Squared>,
    rows: &[Row],
    mixed: &[bool; 256],
) -> (Option<f64>, usize) {
    let summary = summarise(rows);
    let evaluator = SplitEvaluator::new(context, &summary, &NodeContext::root(0));
    let bin_stats: Vec<_> = (0..N_FEATURES).map(|feature| build_histogram(rows, feature)).collect();
    let histogram = |feature: usize| Histogram {
        criterion: &context.criterion,
        bin_stats: &bin_stats[feature],
        mixed,
    };

    let mut reopened_rows = 0;
    let mut reopen = |open: &OpenBins<Squared>, best: &mut BestSplit| {
        let feature = open.sampled.feature as usize;
        let inside: Vec<&Row> =
            rows.iter().filter(|row| open.bins.contains(&row.bin(feature))).collect();
        reopened_rows += inside.len();
        let values: Vec<f64> = inside.iter().map(|row| row.values[feature]).collect();
        let samples: Vec<_> = inside.iter().map(|row| row.sample()).collect();
        let mut sorted = vec![Entry::new(0, 0); values.len()];
        sort_values(&values, &mut sorted);
        open.sweep(
            open.bins.clone(),
            &RowsRef { ids: &vec![0; values.len()], samples: &samples },
            &sorted,
            best,
        );
    };

    let mut search = HistogramSearch::new(&evaluator);
    let mut best = BestSplit::new(evaluator.tolerance());
    let bounds: Vec<_> = (0..N_FEATURES)
        .map(|feature| search.bound_feature(sampled(feature), &histogram(feature)))
        .collect();
    search_promising_features(bounds.into_iter(), &mut best, |features, best| {
        for &sampled in features {
            search.search_numeric(sampled, &histogram(sampled.feature as usize), best, &mut reopen);
        }
    });
    (best.candidate.map(|candidate| candidate.gain), reopened_rows)
}

fn assert_is_greatest(found: Option<f64>, gains: impl Iterator<Item = f64>) {
    match (found, gains.reduce(f64::max)) {
        (Some(found), Some(expected)) => {
            assert!((found - expected).abs() < TOLERANCE, "{found} is not {expected}")
        }
        (found, expected) => assert_eq!(found, expected),
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases(200))]

    #[test]
    fn the_search_finds_the_best_of_all_splits(rows in rows(), min_leaf_rows in 1..8u32) {
        with_context(min_leaf_rows, |context| {
            let splits = (0..N_FEATURES).flat_map(|feature| all_splits(&rows, feature, min_leaf_rows));
            let (gain, _) = search(context, &rows, &ALL_MIXED);
            assert_is_greatest(gain, splits.map(|split| split.gain));
        });
    }

    #[test]
    fn without_mixed_bins_the_search_finds_the_best_edge(rows in rows(), min_leaf_rows in 1..8u32) {
        with_context(min_leaf_rows, |context| {
            let splits = (0..N_FEATURES).flat_map(|feature| all_splits(&rows, feature, min_leaf_rows));
            let (gain, reopened_rows) = search(context, &rows, &[false; 256]);
            assert_is_greatest(gain, splits.filter(|split| !split.is_inside_bin).map(|split| split.gain));
            assert_eq!(reopened_rows, 0);
        });
    }

    #[test]
    fn no_split_gains_more_than_its_bound(rows in rows(), feature in 0..N_FEATURES, min_leaf_rows in 1..8u32) {
        with_context(min_leaf_rows, |context| {
            let summary = summarise(&rows);
            let evaluator = SplitEvaluator::new(context, &summary, &NodeContext::root(0));
            let bin_stats = &build_histogram(&rows, feature);
            let histogram = Histogram { criterion: &context.criterion, bin_stats, mixed: &ALL_MIXED };
            let mut bounds = GainBounds::new(context.criterion.width());
            for split in all_splits(&rows, feature, min_leaf_rows) {
                let missing = if split.missing_left { Missing::Left } else { Missing::Right };
                bounds.compute(&evaluator, &histogram, missing);
                let bin = split.last_left.bin(feature);
                assert!(bounds.bins.contains(&bin));
                let bound = if split.is_inside_bin { bounds.inside(bin) } else { bounds.after(bin) };
                assert!(split.gain <= bound, "{} exceeds {bound}", split.gain);
                assert!(bound <= bounds.max_gain());
            }
        });
    }

    #[test]
    fn cumulative_stats_are_the_sums_on_each_side(
        width in 1..10usize,
        numbers in prop::collection::vec((-99..99i32).prop_map(f64::from), 20..90),
        missing_left: bool,
    ) {
        let bins: Vec<Vec<f64>> = numbers.chunks_exact(width).map(<[f64]>::to_vec).collect();
        let mut cumulative = CumulativeHistogram::default();
        cumulative.fill(&bins.concat(), width, if missing_left { Missing::Left } else { Missing::Right });

        let (missing, bins) = bins.split_last().unwrap();
        let sum = |bins: &[Vec<f64>], with_missing: bool| -> Vec<f64> {
            let terms = bins.iter().chain(with_missing.then_some(missing));
            (0..width).map(|channel| terms.clone().map(|stats| stats[channel]).sum()).collect()
        };
        for bin in 0..bins.len() {
            prop_assert_eq!(cumulative.before(bin), sum(&bins[..bin], missing_left));
            prop_assert_eq!(cumulative.after(bin), sum(&bins[bin + 1..], !missing_left));
        }
    }

    #[test]
    fn subtraction_gives_the_histogram_of_the_larger_child(rows in rows(), feature in 0..N_FEATURES) {
        prop_assume!(rows.len() >= 12);
        with_context(1, |context| {
            let (smaller, larger) = rows.split_at(rows.len() / 3);
            let parent = summarise(&rows);
            let children = Siblings { larger, smaller }.map(summarise);
            let last_build = LastBuild::at(&parent);
            let subtraction =
                Subtraction::if_precise(context, last_build, &parent, children.as_ref()).unwrap();
            let mut bin_stats = build_histogram(&rows, feature);
            subtraction.apply(&mut bin_stats, &build_histogram(smaller, feature));
            for (found, expected) in bin_stats.iter().zip(build_histogram(larger, feature)) {
                assert!((found - expected).abs() < TOLERANCE, "{found} is not {expected}");
            }
        });
    }
}

/// Rows with these targets, whose values all count up from zero.
fn rows_with_targets(targets: impl IntoIterator<Item = f64>) -> Vec<Row> {
    let row = |(index, target): (usize, f64)| Row {
        values: [index as f64; N_FEATURES],
        target,
        weight: 1.0,
    };
    targets.into_iter().enumerate().map(row).collect()
}

#[test]
fn only_the_bins_at_a_clear_step_are_reopened() {
    let rows =
        rows_with_targets((0..N_BINS * BIN_WIDTH).map(|index| if index < 17 { 0.0 } else { 1.0 }));
    with_context(1, |context| {
        let (gain, reopened_rows) = search(context, &rows, &ALL_MIXED);
        assert!((gain.unwrap() - squared_error(&rows)).abs() < TOLERANCE);
        // Each feature reopens the step's bin. The first has only the best edge to beat, so it also
        // reopens the bin on the other side of that edge.
        assert_eq!(reopened_rows, (N_FEATURES + 1) * BIN_WIDTH);
    });
}

#[test]
fn a_light_side_is_exact_beside_a_heavy_one() {
    let mut cumulative = CumulativeHistogram::default();
    cumulative.fill(&[1e-20, 1e20, 3e-20, 0.0], 1, Missing::Unseen);
    assert_eq!(cumulative.before(1), [1e-20]);
    assert_eq!(cumulative.after(1), [3e-20]);
}

#[test]
fn histograms_are_built_afresh_where_a_difference_would_be_imprecise() {
    with_context(1, |context| {
        let subtracts = |context: &TreeContext<Squared>, ancestor: &[Row], rows: &[Row]| {
            let children = Siblings { larger: &rows[1..], smaller: &rows[..1] }.map(summarise);
            let last_build = LastBuild::at(&summarise(ancestor));
            Subtraction::if_precise(context, last_build, &summarise(rows), children.as_ref())
                .is_some()
        };
        let even = rows_with_targets([2.0, 0.0, 1.0, 2.0]);
        assert!(subtracts(context, &even, &even));

        let with_outlier = rows_with_targets([1e6, 0.0, 1.0, 2.0]);
        assert!(!subtracts(context, &with_outlier, &with_outlier));
        assert!(!subtracts(context, &with_outlier, &even), "an ancestor's rounding is inherited");

        let mut with_heavy_row = rows_with_targets([1.0, 0.0, 1.0, 2.0]);
        with_heavy_row[0].weight = 1e4;
        assert!(!subtracts(context, &with_heavy_row, &with_heavy_row));

        context.limits.subtractable = false;
        assert!(!subtracts(context, &even, &even));
    });
}

#[test]
fn a_histogram_tells_whether_a_feature_varies() {
    let variation = |values: [f64; 2], mixed: &[bool; 256]| {
        let rows =
            values.map(|value| Row { values: [value; N_FEATURES], target: 0.0, weight: 1.0 });
        Histogram { criterion: &Squared::new(), bin_stats: &build_histogram(&rows, 0), mixed }
            .variation(2)
    };
    assert_eq!(variation([0.0, 9.0], &ALL_MIXED), Variation::Varies);
    assert_eq!(variation([0.0, f64::NAN], &ALL_MIXED), Variation::Varies);
    assert_eq!(variation([6.0, 7.0], &ALL_MIXED), Variation::Unknown);
    assert_eq!(variation([6.0, 6.0], &[false; 256]), Variation::Constant);
    assert_eq!(variation([f64::NAN; 2], &ALL_MIXED), Variation::Constant);
}
