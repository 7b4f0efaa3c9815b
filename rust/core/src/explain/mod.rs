//! Exact path-dependent SHAP values.
//!
//! Let each feature be known with probability `t`. A feature's Shapley value is the integral, over
//! `t` from 0 to 1, of what knowing it adds to the expected prediction. For a leaf that is a
//! polynomial with a factor for each other feature on its path, so Gauss-Legendre quadrature with
//! half as many points is exact. The factors are probabilities and the points' weights positive, so
//! no digits are lost at any depth, as they are when the polynomial's coefficients are unwound.
//!
//! The time is rows x nodes x points.

mod quadrature;
mod term;
mod walk;

use std::collections::BTreeMap;

use fearless_simd::dispatch;

use crate::data::Features;
use crate::error::ensure;
use crate::predict::{Combine, Ensemble, Predictor};
use crate::runtime::Runtime;
use crate::{Error, Result};
use quadrature::Point;
pub use term::Cover;
use term::Term;
use walk::{MAX_POINTS, Walk};

const BLOCK_ROWS: usize = 32;
/// Fewer rows than this go one by one, as a block costs the same however empty it is.
const MIN_BLOCK_ROWS: usize = 4;
/// A task takes blocks until it has visited about so many nodes, to be worth its room.
const TASK_NODES: usize = 1 << 14;

/// A model as a sum of trees.
pub struct Explainer<'a> {
    terms: Vec<Term<'a>>,
    base: Vec<f64>,
}

/// A term, ready to be walked.
struct Plan<'a> {
    term: &'a Term<'a>,
    repeats: &'a [u32],
    n_points: usize,
    /// The root's value, taken off every leaf. That changes no SHAP value, and keeps the digits of
    /// targets far from zero. Class fractions stay as they are, as their zeros save work.
    centre: &'a [f64],
    /// Whether the first of two classes is left out, as its values are minus the second's.
    mirrored: bool,
}

impl Plan<'_> {
    #[inline(always)]
    fn write_leaf(&self, leaf: usize, value: &mut [f64]) {
        self.term.write_leaf(leaf, value);
        value.iter_mut().zip(self.centre).for_each(|(value, centre)| *value -= centre);
        value.iter_mut().for_each(|value| *value *= self.term.weight);
        if self.mirrored {
            value[0] = 0.0;
        }
    }
}

impl<'a> Explainer<'a> {
    /// Explains a tree's values.
    pub fn of_tree(predictor: &'a Predictor, cover: Cover) -> Self {
        let (tree, memo) = (predictor.tree(), &predictor.repeated_tests);
        let term = Term { tree, memo, weight: 1.0, first_score: 0, votes: false, cover };
        Self { terms: vec![term], base: vec![0.0; tree.value_width()] }
    }

    /// Explains an ensemble's scores, which come before its link.
    pub fn of_ensemble(ensemble: &'a Ensemble, cover: Cover) -> Result<Self> {
        let ((trees, weights, combine), width) = (ensemble.parts(), ensemble.n_scores());
        let (base, total) = match combine {
            Combine::Sum(base) => (base.clone(), 1.0),
            Combine::Mean | Combine::Vote => (vec![0.0; width], weights.iter().sum()),
            Combine::Median => {
                return Err(Error::Invalid(
                    "this model predicts the weighted median of its trees, which is not a sum of \
                     them, so it has no TreeSHAP values"
                        .into(),
                ));
            }
        };
        let terms = trees.iter().zip(weights).enumerate().map(|(index, (tree, weight))| Term {
            tree: tree.tree(),
            memo: &tree.repeated_tests,
            weight: weight / total,
            first_score: index * tree.tree().value_width() % width,
            votes: *combine == Combine::Vote,
            cover,
        });
        Ok(Self { terms: terms.collect(), base })
    }

    /// The number of scores that are explained.
    pub fn n_scores(&self) -> usize {
        self.base.len()
    }

    /// The number of nodes that each row visits.
    pub fn n_nodes(&self) -> usize {
        self.terms.iter().map(|term| term.tree.nodes().len()).sum()
    }

    /// The scores when no feature is known.
    pub fn expected_value(&self) -> Vec<f64> {
        let mut scores = self.base.clone();
        for term in &self.terms {
            let pairs = scores[term.scores()].iter_mut().zip(term.mean());
            pairs.for_each(|(score, mean)| *score += term.weight * mean);
        }
        scores
    }

    /// Writes the SHAP values by row, feature and score.
    pub fn shap_values(&self, rows: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        let given = rows.n_columns();
        for fitted in self.terms.iter().map(|term| term.tree.n_features()) {
            ensure!(given == fitted, "X has {given} features, but the tree was fitted on {fitted}");
        }
        assert_eq!(out.len(), rows.n_rows() * given * self.n_scores());
        let is_pair = |term: &Term| term.tree.n_classes() == [2];
        let mirrored = self.n_scores() == 2 && self.terms.iter().all(is_pair);
        let plans = runtime.map(self.n_nodes(), &self.terms, |term| {
            runtime.check()?;
            let (repeats, distinct) = term.repeats()?;
            let targets = term.tree.values.dense().filter(|_| term.tree.n_classes().is_empty());
            let centre = targets.map_or(&[][..], |values| &values[..term.tree.value_width()]);
            Ok(Plan { term, repeats, n_points: distinct.div_ceil(2), centre, mirrored })
        });
        let plans = plans.into_iter().collect::<Result<Vec<_>>>()?;
        let mut points = BTreeMap::new();
        for plan in &plans {
            runtime.check()?;
            points.entry(plan.n_points).or_insert_with(|| quadrature::remembered(plan.n_points));
        }
        let passes = plans.iter().flat_map(|plan| {
            points[&plan.n_points].chunks(MAX_POINTS).map(move |points| (plan, points))
        });
        let passes: Vec<_> = passes.collect();
        match rows.n_rows() {
            ..MIN_BLOCK_ROWS => self.fill::<1>(&passes, rows, out, runtime),
            _ => self.fill::<BLOCK_ROWS>(&passes, rows, out, runtime),
        }
        if mirrored {
            out.as_chunks_mut().0.iter_mut().for_each(|[first, second]| *first = 0.0 - *second);
        }
        runtime.check()
    }

    fn fill<const ROWS: usize>(
        &self,
        passes: &[(&Plan, &[Point])],
        features: &Features,
        out: &mut [f64],
        runtime: &Runtime,
    ) {
        let width = features.n_columns() * self.n_scores();
        let task_rows = ROWS * TASK_NODES.div_ceil(self.n_nodes() + width);
        let tasks = (0..).step_by(task_rows).zip(out.chunks_mut(task_rows * width));
        runtime.map(usize::MAX, tasks, |(start, out)| {
            if runtime.stopped() {
                return;
            }
            let mut walk = Walk::<ROWS>::new(features.n_columns(), self.n_scores());
            for (start, out) in (start..).step_by(ROWS).zip(out.chunks_mut(ROWS * width)) {
                for (feature, column) in walk.columns.iter_mut().enumerate() {
                    features.read(feature, start..start + out.len() / width, column);
                }
                walk.gains.fill([0.0; ROWS]);
                for (plan, points) in passes.iter().take_while(|_| !runtime.stopped()) {
                    // A single row's loops are over points, and unroll if their number is known.
                    dispatch!(runtime.level, _ => match points.len() {
                        2 if ROWS == 1 => walk.add_tree(plan, &points[..2]),
                        3 if ROWS == 1 => walk.add_tree(plan, &points[..3]),
                        4 if ROWS == 1 => walk.add_tree(plan, &points[..4]),
                        5 if ROWS == 1 => walk.add_tree(plan, &points[..5]),
                        _ => walk.add_tree(plan, points),
                    });
                }
                for (row, out) in out.chunks_exact_mut(width).enumerate() {
                    out.iter_mut().zip(&walk.gains).for_each(|(out, gains)| *out = gains[row]);
                }
            }
        });
    }
}
