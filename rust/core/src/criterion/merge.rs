//! Summaries of rows that are never in one place.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::classes::Counts;
use super::poisson::half_deviance;
use super::squared::Mean;
use super::{
    ClassImpurity, Classes, Criterion, Derivatives, GradientSums, Label, Newton, Poisson,
    SquaredError, Summary, Target, WeightedTarget,
};

/// A criterion with a screen, whose summary of some rows follows from those of their parts.
pub trait Mergeable: Criterion<NodeStats: Serialize + DeserializeOwned> {
    /// Whether [`Self::remainder`] is there.
    const SUBTRACTS: bool = false;

    /// The sample of a target and its weight, or of a gradient and its hessian.
    fn sample(target: f64, weight: f64) -> Self::Sample;

    /// There is at least one part, and each has rows.
    fn merge(&self, parts: &[Summary<Self::NodeStats>]) -> Summary<Self::NodeStats>;

    /// The summary of the rows in `whole` that are not in `part`.
    fn remainder(
        &self,
        _whole: &Summary<Self::NodeStats>,
        _part: &Summary<Self::NodeStats>,
    ) -> Summary<Self::NodeStats> {
        unreachable!("the criterion cannot subtract summaries")
    }
}

fn rows<F>(parts: &[Summary<F>]) -> u32 {
    parts.iter().map(|part| part.rows).sum()
}

impl<I: ClassImpurity, L: Label> Mergeable for Classes<I, L> {
    /// Counts are exact, so a class that is gone leaves nothing behind.
    const SUBTRACTS: bool = !L::WEIGHTED;

    fn sample(class: f64, weight: f64) -> L {
        L::new(class as u32, weight)
    }

    fn remainder(&self, whole: &Summary<Counts>, part: &Summary<Counts>) -> Summary<Counts> {
        let counts = whole.stats.weights.iter().zip(&part.stats.weights);
        self.summary(whole.rows - part.rows, counts.map(|(all, gone)| all - gone).collect())
    }

    fn merge(&self, parts: &[Summary<Counts>]) -> Summary<Counts> {
        let total = |class: usize| parts.iter().map(|part| part.stats.weights[class]).sum();
        let squares =
            |class: usize| parts.iter().map(|part| part.stats.squared_weights[class]).sum();
        let first = &parts[0].stats;
        let mut node = self.summary(rows(parts), (0..first.weights.len()).map(total).collect());
        node.stats.squared_weights = (0..first.squared_weights.len()).map(squares).collect();
        node
    }
}

impl Mergeable for SquaredError<WeightedTarget> {
    fn sample(y: f64, weight: f64) -> WeightedTarget {
        WeightedTarget::new(y, weight)
    }

    fn merge(&self, parts: &[Summary<Mean>]) -> Summary<Mean> {
        let heaviest = parts.iter().max_by(|a, b| a.weight.total_cmp(&b.weight));
        let anchor = heaviest.expect("there is a part").stats.anchor;
        let sum = |term: &dyn Fn(&Mean) -> f64| {
            parts.iter().map(|part| part.weight * term(&part.stats)).sum::<f64>()
        };
        let offset = |mean: &Mean| (mean.anchor - anchor) + mean.shift;
        let weight = sum(&|_| 1.0);
        let shift = sum(&offset) / weight;
        let within: f64 = parts.iter().map(|part| part.cost).sum();
        let cost = within + sum(&|mean| (offset(mean) - shift).powi(2));
        let moments = [weight, sum(&|mean| mean.value), cost + weight * shift * shift];
        let pure = parts.iter().all(|part| part.pure && part.stats.anchor == anchor);
        let mut stats = Mean::new(anchor, shift, moments);
        for part in parts {
            let [weights, sum, squares] = part.stats.squared_weight_moments;
            let moved = part.stats.less(&stats);
            let new_sum = sum + weights * moved;
            let terms = [weights, new_sum, squares + moved * (sum + new_sum)];
            stats.squared_weight_moments.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        Summary { rows: rows(parts), weight, cost, pure, stats }
    }
}

impl Mergeable for Poisson {
    fn sample(y: f64, weight: f64) -> WeightedTarget {
        WeightedTarget::new(y, weight)
    }

    fn merge(&self, parts: &[Summary<Mean>]) -> Summary<Mean> {
        // The parts' costs are no squares, and would only mislead the choice of how to round the mean.
        let spreadless = |part: &Summary<Mean>| Summary { cost: 0.0, ..*part };
        let node = SquaredError::new().merge(&parts.iter().map(spreadless).collect::<Vec<_>>());
        let cost = |part: &Summary<Mean>| {
            let (own, mean) = (&part.stats, &node.stats);
            part.cost + part.weight * half_deviance(own.value, mean.value, own.less(mean))
        };
        Summary { cost: if node.pure { 0.0 } else { parts.iter().map(cost).sum() }, ..node }
    }
}

impl Mergeable for Newton {
    const SUBTRACTS: bool = true;

    fn sample(gradient: f64, hessian: f64) -> Derivatives {
        Derivatives { gradient, hessian }
    }

    fn merge(&self, parts: &[Summary<GradientSums>]) -> Summary<GradientSums> {
        let sums = parts.iter().fold(GradientSums::default(), |sums, part| sums + part.stats);
        self.summary(rows(parts) as usize, sums)
    }

    fn remainder(
        &self,
        whole: &Summary<GradientSums>,
        part: &Summary<GradientSums>,
    ) -> Summary<GradientSums> {
        self.summary((whole.rows - part.rows) as usize, whole.stats - part.stats)
    }
}
