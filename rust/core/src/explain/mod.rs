//! Exact path-dependent SHAP values: those of TreeSHAP (Lundberg, Erion and Lee, "Consistent
//! individualized feature attribution for tree ensembles", 2018), found by integration.
//!
//! Let each feature be known with probability `t`. A feature's Shapley value is the integral, over
//! `t` from 0 to 1, of what knowing it adds to the expected prediction (Owen, "Multilinear
//! extensions of games", 1972). For a leaf that is a polynomial with a factor for each other feature
//! on its path, so Gauss-Legendre quadrature with half as many points is exact. The factors are
//! probabilities and the points' weights positive, so no digits are lost at any depth, as they are
//! when TreeSHAP unwinds the polynomial's coefficients.
//!
//! The time is rows x nodes x points.

mod quadrature;
mod term;
mod walk;

use std::collections::BTreeMap;

use fearless_simd::dispatch;

use crate::data::Features;
use crate::predict::{Combine, Ensemble};
use crate::runtime::Runtime;
use crate::{Error, Result};
use quadrature::Point;
pub use term::Cover;
use term::Term;
use walk::{MAX_POINTS, Walk};

const BLOCK_ROWS: usize = 32;
/// Fewer rows than this go one by one, as a block costs the same however empty it is.
const MIN_BLOCK_ROWS: usize = 4;
/// A task takes blocks until it has visited about so many nodes, to repay the buffers that it allocates.
const TASK_NODES: usize = 1 << 14;

/// A model as a sum of trees.
pub struct Explainer<'a> {
    model: &'a Ensemble,
    terms: Vec<Term<'a>>,
    base_scores: Vec<f64>,
}

/// A term, ready to be walked.
struct PreparedTerm<'a> {
    term: &'a Term<'a>,
    /// See [`crate::model::RepeatedFeatures::previous_test`].
    previous_test: &'a [u32],
    /// The number of quadrature points that make the tree's integrals exact.
    n_points: usize,
    /// The root's value, taken off every leaf. That changes no SHAP value, and keeps the digits of
    /// targets far from zero. Class fractions stay as they are, as their zeros save work.
    centre: &'a [f64],
    /// Whether the first of two classes is left out, as its values are minus the second's.
    skips_first_class: bool,
}

impl PreparedTerm<'_> {
    #[inline(always)]
    fn write_leaf(&self, leaf: usize, value: &mut [f64]) {
        self.term.write_leaf(leaf, value);
        value.iter_mut().zip(self.centre).for_each(|(value, centre)| *value -= centre);
        value.iter_mut().for_each(|value| *value *= self.term.weight);
        if self.skips_first_class {
            value[0] = 0.0;
        }
    }
}

/// One walk over a tree, for some of its quadrature points.
struct QuadraturePass<'a> {
    prepared: &'a PreparedTerm<'a>,
    points: &'a [Point],
}

impl<'a> Explainer<'a> {
    /// Explains a model's scores, which come before its link.
    pub fn new(model: &'a Ensemble, cover: Cover) -> Result<Self> {
        let base_scores = match model.combine() {
            Combine::Sum(base_scores) => base_scores.clone(),
            Combine::Tree | Combine::Mean | Combine::Vote => vec![0.0; model.n_scores()],
            Combine::Median => {
                return Err(Error::Invalid(
                    "this model predicts the weighted median of its trees, which is not a sum of \
                     them, so it has no TreeSHAP values"
                        .into(),
                ));
            }
        };
        let divisor = model.divisor();
        let term = |index: usize| Term {
            tree: model.trees()[index].tree(),
            weight: model.weights()[index] / divisor,
            scores: model.scores_of(index),
            votes: *model.combine() == Combine::Vote,
            cover,
        };
        Ok(Self { model, terms: (0..model.n_trees()).map(term).collect(), base_scores })
    }

    /// The number of scores that are explained.
    pub fn n_scores(&self) -> usize {
        self.base_scores.len()
    }

    /// The number of nodes that each row visits.
    pub fn n_nodes(&self) -> usize {
        self.terms.iter().map(|term| term.tree.nodes().len()).sum()
    }

    /// The scores when no feature is known.
    pub fn expected_value(&self) -> Vec<f64> {
        let mut scores = self.base_scores.clone();
        for term in &self.terms {
            let pairs = scores[term.scores.clone()].iter_mut().zip(term.mean());
            pairs.for_each(|(score, mean)| *score += term.weight * mean);
        }
        scores
    }

    /// Writes the SHAP values by row, feature and score.
    pub fn shap_values(&self, rows: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        if let Some(first) = self.model.trees().first() {
            first.check_columns(rows)?;
        }
        assert_eq!(out.len(), rows.n_rows() * rows.n_columns() * self.n_scores());
        let skips_first_class =
            self.n_scores() == 2 && self.terms.iter().all(|term| term.tree.n_classes() == [2]);
        let prepared = runtime.map(self.n_nodes(), 0..self.terms.len(), |index| {
            runtime.check()?;
            self.prepare(index, skips_first_class)
        });
        let prepared = prepared.into_iter().collect::<Result<Vec<_>>>()?;
        let mut points_by_count = BTreeMap::new();
        for &PreparedTerm { n_points, .. } in &prepared {
            runtime.check()?;
            points_by_count.entry(n_points).or_insert_with(|| quadrature::cached_points(n_points));
        }
        let passes = prepared.iter().flat_map(|prepared| {
            let groups = points_by_count[&prepared.n_points].chunks(MAX_POINTS);
            groups.map(move |points| QuadraturePass { prepared, points })
        });
        let passes: Vec<_> = passes.collect();
        if rows.n_rows() < MIN_BLOCK_ROWS {
            self.fill::<1>(&passes, rows, out, runtime);
        } else {
            self.fill::<BLOCK_ROWS>(&passes, rows, out, runtime);
        }
        if skips_first_class {
            // Subtracting, unlike negating, leaves no negative zeros.
            let (pairs, _) = out.as_chunks_mut();
            pairs.iter_mut().for_each(|[first, second]| *first = 0.0 - *second);
        }
        runtime.check()
    }

    fn prepare(&self, index: usize, skips_first_class: bool) -> Result<PreparedTerm<'_>> {
        let term = &self.terms[index];
        let repeated = self.model.trees()[index].repeated_features().ok_or_else(|| {
            Error::Invalid(
                "SHAP values need a tree that never routes a value which it has blended".into(),
            )
        })?;
        let centre = match term.tree.values.dense() {
            Some(values) if term.tree.n_classes().is_empty() => &values[..term.tree.value_width()],
            _ => &[],
        };
        let n_points = repeated.max_distinct.div_ceil(2);
        let previous_test = &repeated.previous_test;
        Ok(PreparedTerm { term, previous_test, n_points, centre, skips_first_class })
    }

    /// Writes the SHAP values of the rows, which go through each pass `ROWS` at a time.
    fn fill<const ROWS: usize>(
        &self,
        passes: &[QuadraturePass],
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
                walk.shap_values.fill([0.0; ROWS]);
                for QuadraturePass { prepared, points } in
                    passes.iter().take_while(|_| !runtime.stopped())
                {
                    // A single row's loops are over points, and unroll if their number is known.
                    dispatch!(runtime.level, _ => match points.len() {
                        2 if ROWS == 1 => walk.add_tree(prepared, &points[..2]),
                        3 if ROWS == 1 => walk.add_tree(prepared, &points[..3]),
                        4 if ROWS == 1 => walk.add_tree(prepared, &points[..4]),
                        5 if ROWS == 1 => walk.add_tree(prepared, &points[..5]),
                        _ => walk.add_tree(prepared, points),
                    });
                }
                for (row, out) in out.chunks_exact_mut(width).enumerate() {
                    out.iter_mut()
                        .zip(&walk.shap_values)
                        .for_each(|(out, by_row)| *out = by_row[row]);
                }
            }
        });
    }
}
