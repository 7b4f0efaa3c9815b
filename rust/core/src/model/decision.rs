//! The one place that turns a classifier's scores into classes.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::values::Fraction;
use super::{Costs, MarginCut};
use crate::Result;
use crate::error::ensure;

/// Gives each output the class with the greatest score, or with the least expected cost. The first
/// class wins a tie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DecisionRule<'a> {
    n_classes: &'a [u32],
    costs: Option<&'a Costs>,
}

impl<'a> DecisionRule<'a> {
    /// The rule for outputs that have these numbers of classes.
    pub fn new(n_classes: &'a [u32]) -> Self {
        Self { n_classes, costs: None }
    }

    /// The same rule, deciding by these costs if there are any.
    pub fn with_costs(self, costs: Option<&'a Costs>) -> Self {
        Self { costs, ..self }
    }

    /// The costs that it decides by.
    pub fn costs(self) -> Option<&'a Costs> {
        self.costs
    }

    /// Where a single score chooses the second of two classes.
    pub fn margin_cut(self) -> MarginCut {
        self.costs.map_or(MarginCut::EVEN, Costs::margin_cut)
    }

    /// The number of classes that a row is given.
    pub fn n_outputs(self) -> usize {
        self.n_classes.len()
    }

    /// Refuses unless the rule can decide from this many scores per row.
    pub fn check_scores(self, n_scores: usize) -> Result<()> {
        ensure!(self.n_outputs() > 0, "a regression model has no classes");
        ensure!(
            self.costs.is_none_or(|costs| self.n_classes == [costs.n_classes() as u32]),
            "the costs are for other classes"
        );
        let n_classes: usize = self.n_classes.iter().map(|&count| count as usize).sum();
        ensure!(
            n_scores > 0 && (n_scores == n_classes || self.is_margin(n_scores)),
            "{n_scores} scores per row cannot decide among {n_classes} classes"
        );
        Ok(())
    }

    /// Each output's class for one row.
    ///
    /// `scores` has a number per class, with the outputs end to end. Two classes may instead have a
    /// single margin, which favours the second class.
    #[inline]
    pub fn decide(self, scores: &[f64]) -> impl Iterator<Item = u32> {
        let is_margin = self.is_margin(scores.len());
        self.output_ranges().map(move |range| {
            if is_margin {
                let MarginCut { sign, threshold } = self.margin_cut();
                return u32::from(sign * scores[0] > threshold);
            }
            if let Some(costs) = self.costs {
                return costs.cheapest(scores);
            }
            first_greatest((0..).zip(scores[range].iter().copied()))
        })
    }

    /// Writes the classes of many rows, each of which has `n_scores` scores.
    pub fn decide_rows(self, scores: &[f64], n_scores: usize, out: &mut [i64]) {
        let rows = scores.chunks_exact(n_scores).zip(out.chunks_exact_mut(self.n_outputs()));
        for (scores, out) in rows {
            for (slot, class) in out.iter_mut().zip(self.decide(scores)) {
                *slot = class.into();
            }
        }
    }

    /// Does as [`Self::decide`], given only the fractions above zero, in order of position.
    pub(super) fn decide_sparse(self, fractions: &[Fraction]) -> impl Iterator<Item = u32> {
        self.output_ranges().map(move |range| {
            if let Some(costs) = self.costs {
                let chances =
                    fractions.iter().map(|entry| (entry.position as usize, entry.fraction));
                return costs.cheapest_among(chances);
            }
            let first = range.start as u32;
            let of_output = |entry: &&Fraction| range.contains(&(entry.position as usize));
            let entries = fractions.iter().filter(of_output);
            first_greatest(entries.map(|entry| (entry.position - first, entry.fraction)))
        })
    }

    #[inline]
    fn is_margin(self, n_scores: usize) -> bool {
        n_scores == 1 && self.n_classes == [2]
    }

    /// Where each output's classes are among a row's scores.
    #[inline]
    fn output_ranges(self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        self.n_classes.iter().map(move |&count| {
            let start = end;
            end += count as usize;
            start..end
        })
    }
}

/// The first class that has the greatest score; class 0 if there are none.
#[inline]
fn first_greatest(mut scores: impl Iterator<Item = (u32, f64)>) -> u32 {
    let Some((mut best_class, mut best_score)) = scores.next() else { return 0 };
    for (class, score) in scores {
        // Which class wins changes from row to row, so a branch would be mispredicted.
        let is_better = score > best_score;
        best_class = select_unpredictable(is_better, class, best_class);
        best_score = select_unpredictable(is_better, score, best_score);
    }
    best_class
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decide(n_classes: &[u32], scores: &[f64]) -> Vec<u32> {
        DecisionRule::new(n_classes).decide(scores).collect()
    }

    #[test]
    fn each_output_gets_its_first_greatest_class() {
        assert_eq!(decide(&[3, 2], &[0.2, 0.4, 0.4, 0.5, 0.5]), [1, 0]);
        assert_eq!(decide(&[3], &[-3.0, -2.0, -1.0]), [2]);
    }

    #[test]
    fn a_margin_favours_the_second_class_where_it_is_positive() {
        assert_eq!([-1.0, 0.0, 1e-300].map(|margin| decide(&[2], &[margin])[0]), [0, 0, 1]);
        assert_eq!(decide(&[1], &[5.0]), [0]);
    }

    #[test]
    fn sparse_fractions_decide_as_dense_ones_do() {
        let dense = [0.0, 0.5, 0.5, 0.0, 0.25, 0.0, 0.75];
        let sparse = (0..).zip(dense).map(|(position, fraction)| Fraction { position, fraction });
        let sparse: Vec<_> = sparse.filter(|entry| entry.fraction > 0.0).collect();
        let classes: Vec<_> = DecisionRule::new(&[3, 4]).decide_sparse(&sparse).collect();
        assert_eq!(classes, [1, 3]);
        assert_eq!(classes, decide(&[3, 4], &dense));
    }

    #[test]
    fn scores_of_another_width_are_refused() {
        assert!(DecisionRule::new(&[3]).check_scores(1).is_err());
        assert!(DecisionRule::new(&[]).check_scores(0).is_err());
        assert!(DecisionRule::new(&[2]).check_scores(1).is_ok());
    }
}
