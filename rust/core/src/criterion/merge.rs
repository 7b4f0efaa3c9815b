//! Combining the summaries of parts of a node, such as its rows on different Dask workers.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::classes::ClassWeights;
use super::mean::Mean;
use super::poisson::half_deviance;
use super::{
    ClassImpurity, Classes, Criterion, Derivatives, GradientSums, Label, Newton, Poisson,
    SquaredError, Summary, Target, WeightedTarget,
};

/// A criterion with gain bounds, whose summary of some rows follows from the summaries of their parts.
pub trait Mergeable: Criterion<NodeStats: Serialize + DeserializeOwned> {
    /// Whether [`Self::remainder`] is implemented.
    const SUBTRACTS: bool = false;

    /// The sample of a target and its weight, or of a gradient and its hessian.
    fn sample(target: f64, weight: f64) -> Self::Sample;

    /// The summary of all the parts' rows. There must be at least one part, and none may be empty.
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

fn total_rows<S>(parts: &[Summary<S>]) -> u32 {
    parts.iter().map(|part| part.rows).sum()
}

impl<I: ClassImpurity, L: Label> Mergeable for Classes<I, L> {
    /// Counts subtract exactly. Weights would leave a rounding error in a class that has no rows left.
    const SUBTRACTS: bool = !L::WEIGHTED;

    fn sample(class: f64, weight: f64) -> L {
        L::new(class as u32, weight)
    }

    fn remainder(
        &self,
        whole: &Summary<ClassWeights>,
        part: &Summary<ClassWeights>,
    ) -> Summary<ClassWeights> {
        self.remainder_of_counts(whole, part).expect("classes subtract")
    }

    fn merge(&self, parts: &[Summary<ClassWeights>]) -> Summary<ClassWeights> {
        let weight = |class: usize| parts.iter().map(|part| part.stats.weights[class]).sum();
        let squared_weight =
            |class: usize| parts.iter().map(|part| part.stats.squared_weights[class]).sum();
        let first = &parts[0].stats;
        let weights = (0..first.weights.len()).map(weight).collect();
        let mut node = self.summary(total_rows(parts), weights);
        node.stats.squared_weights = (0..first.squared_weights.len()).map(squared_weight).collect();
        node
    }
}

impl Mergeable for SquaredError<WeightedTarget> {
    fn sample(y: f64, weight: f64) -> WeightedTarget {
        WeightedTarget::new(y, weight)
    }

    /// By the law of total variance, the cost is that within the parts plus that between their means.
    fn merge(&self, parts: &[Summary<Mean>]) -> Summary<Mean> {
        let heaviest = parts.iter().max_by(|a, b| a.weight.total_cmp(&b.weight));
        let anchor = heaviest.expect("there is a part").stats.anchor;
        let weighted_sum = |term: &dyn Fn(&Mean) -> f64| {
            parts.iter().map(|part| part.weight * term(&part.stats)).sum::<f64>()
        };
        let offset = |mean: &Mean| (mean.anchor - anchor) + mean.shift;
        let weight = weighted_sum(&|_| 1.0);
        let shift = weighted_sum(&offset) / weight;
        let cost_within: f64 = parts.iter().map(|part| part.cost).sum();
        let cost_between = weighted_sum(&|mean| (offset(mean) - shift).powi(2));
        let cost = cost_within + cost_between;

        let target_sum = weighted_sum(&|mean| mean.value);
        let offset_squares = cost + weight * shift * shift;
        let mut mean = Mean::new(anchor, shift, weight, target_sum, offset_squares);
        for part in parts {
            let part_offset = part.stats.minus(&mean);
            mean.squared_weight_sums.add_recentred(part.stats.squared_weight_sums, part_offset);
        }
        let pure = parts.iter().all(|part| part.pure && part.stats.anchor == anchor);
        Summary { rows: total_rows(parts), weight, cost, pure, stats: mean }
    }
}

impl Mergeable for Poisson {
    fn sample(y: f64, weight: f64) -> WeightedTarget {
        WeightedTarget::new(y, weight)
    }

    fn merge(&self, parts: &[Summary<Mean>]) -> Summary<Mean> {
        // The means merge as under squared error. The costs are left out, because `Mean::new` would take
        // them for sums of squares.
        let without_cost = |part: &Summary<Mean>| Summary { cost: 0.0, ..*part };
        let node = SquaredError::new().merge(&parts.iter().map(without_cost).collect::<Vec<_>>());
        let cost_in_node = |part: &Summary<Mean>| {
            let excess = part.stats.minus(&node.stats);
            part.cost + part.weight * half_deviance(part.stats.value, node.stats.value, excess)
        };
        let cost = if node.pure { 0.0 } else { parts.iter().map(cost_in_node).sum() };
        Summary { cost, ..node }
    }
}

impl Mergeable for Newton {
    const SUBTRACTS: bool = true;

    fn sample(gradient: f64, hessian: f64) -> Derivatives {
        Derivatives { gradient, hessian }
    }

    fn merge(&self, parts: &[Summary<GradientSums>]) -> Summary<GradientSums> {
        let sums = parts.iter().fold(GradientSums::default(), |sums, part| sums + part.stats);
        self.summary(total_rows(parts) as usize, sums)
    }

    fn remainder(
        &self,
        whole: &Summary<GradientSums>,
        part: &Summary<GradientSums>,
    ) -> Summary<GradientSums> {
        self.summary((whole.rows - part.rows) as usize, whole.stats - part.stats)
    }
}
