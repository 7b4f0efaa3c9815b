//! A node's rows, some of which may be in it only in part.

use std::sync::Arc;

use crate::criterion::{Criterion, Label, Summary, WeightedLabel};
use crate::model::Test;

/// Rows, each with its class and the weight that it has here.
#[derive(Clone, Default)]
pub struct Cases {
    pub ids: Vec<u32>,
    pub samples: Vec<WeightedLabel>,
}

impl Cases {
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn push(&mut self, id: u32, sample: WeightedLabel) {
        self.ids.push(id);
        self.samples.push(sample);
    }

    pub fn extend(&mut self, other: &Self) {
        self.ids.extend_from_slice(&other.ids);
        self.samples.extend_from_slice(&other.samples);
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, WeightedLabel)> {
        self.ids.iter().copied().zip(self.samples.iter().copied())
    }

    pub fn weight(&self) -> f64 {
        self.samples.iter().map(|sample| sample.weight()).sum()
    }
}

impl FromIterator<(u32, WeightedLabel)> for Cases {
    fn from_iter<I: IntoIterator<Item = (u32, WeightedLabel)>>(cases: I) -> Self {
        let (ids, samples) = cases.into_iter().unzip();
        Self { ids, samples }
    }
}

/// The rows whose tested value is missing. C4.5 sends a fraction of each down every branch, which the
/// tree's [`Route::BLEND`](crate::model::Route::BLEND) stands for. All branches share this one copy.
pub struct FractionalCases {
    pub cases: Cases,
    /// One sample for each class, with all of that class's weight.
    class_totals: Vec<WeightedLabel>,
}

impl FractionalCases {
    fn new(cases: Cases) -> Self {
        let mut weights = Vec::new();
        for sample in &cases.samples {
            weights.resize(weights.len().max(sample.class() + 1), 0.0);
            weights[sample.class()] += sample.weight();
        }
        let present = (0..).zip(weights).filter(|&(_, weight)| weight > 0.0);
        let class_totals =
            present.map(|(class, weight)| WeightedLabel::new(class, weight)).collect();
        Self { cases, class_totals }
    }
}

/// One branch's share of its parent's [`FractionalCases`].
struct Share {
    of: Arc<FractionalCases>,
    fraction: f64,
}

/// The rows that one branch of a test receives.
#[derive(Default)]
pub struct BranchCases {
    /// The rows that the test sends to this branch alone.
    pub routed: Cases,
    share: Option<Share>,
}

impl From<Cases> for BranchCases {
    fn from(routed: Cases) -> Self {
        Self { routed, share: None }
    }
}

impl BranchCases {
    pub fn rows(&self) -> usize {
        self.routed.len() + self.share.as_ref().map_or(0, |share| share.of.cases.len())
    }

    /// The time this takes does not grow with the number of fractional rows.
    pub fn summarise<C>(&self, criterion: &C) -> Summary<C::NodeStats>
    where
        C: Criterion<Sample = WeightedLabel>,
    {
        let Some(share) = &self.share else {
            return criterion.summarise(&self.routed.samples);
        };
        let fractions = share.of.class_totals.iter().map(|&total| scaled(total, share.fraction));
        let samples: Vec<_> = self.routed.samples.iter().copied().chain(fractions).collect();
        Summary { rows: self.rows() as u32, ..criterion.summarise(&samples) }
    }

    /// Copies the branch's share of the fractional rows to the end of `routed`, and returns all the rows.
    pub fn materialise(&mut self) -> &Cases {
        if let Some(Share { of: shared, fraction }) = self.share.take() {
            let fractions = shared.cases.samples.iter().map(|&sample| scaled(sample, fraction));
            self.routed.ids.extend_from_slice(&shared.cases.ids);
            self.routed.samples.extend(fractions);
        }
        &self.routed
    }
}

/// A sample with a fraction of its weight, which never underflows to zero.
fn scaled(sample: WeightedLabel, fraction: f64) -> WeightedLabel {
    WeightedLabel::new(sample.class() as u32, (sample.weight() * fraction).max(f64::MIN_POSITIVE))
}

/// Where a test sends one row.
#[derive(Clone, Copy)]
pub struct Destination {
    /// One past the last branch if the row is fractional.
    pub branch: u32,
    /// The row's index among those with the same `branch`.
    pub index: u32,
}

/// A node's rows, divided by a test.
pub struct CasePartition {
    /// By branch.
    pub branch_cases: Vec<BranchCases>,
    pub fractional: Option<Arc<FractionalCases>>,
    /// By row of the node.
    pub destinations: Vec<Destination>,
}

impl CasePartition {
    /// Divides rows by their `values`. A branch's share of the fractional rows is its share of the other
    /// rows' weight.
    pub fn new(cases: &Cases, test: &Test<impl AsRef<[u32]>>, values: &[f64]) -> Self {
        let n_branches = test.branches();
        let mut sizes = vec![0; n_branches + 1];
        let destination_of = |&value: &f64| {
            let branch = test.route(value).branch().unwrap_or(n_branches);
            sizes[branch] += 1;
            Destination { branch: branch as u32, index: sizes[branch] - 1 }
        };
        let destinations: Vec<_> = values.iter().map(destination_of).collect();
        let with_capacity = |&size: &u32| Cases {
            ids: Vec::with_capacity(size as usize),
            samples: Vec::with_capacity(size as usize),
        };
        let mut groups: Vec<Cases> = sizes.iter().map(with_capacity).collect();
        for ((id, sample), destination) in cases.iter().zip(&destinations) {
            groups[destination.branch as usize].push(id, sample);
        }

        let fractional = groups.pop().filter(|cases| cases.len() > 0);
        let fractional = fractional.map(|cases| Arc::new(FractionalCases::new(cases)));
        let mut branch_cases: Vec<BranchCases> =
            groups.into_iter().map(BranchCases::from).collect();
        if let Some(fractional) = &fractional {
            let routed_weight: f64 = branch_cases.iter().map(|branch| branch.routed.weight()).sum();
            for branch in branch_cases.iter_mut().filter(|branch| branch.routed.len() > 0) {
                let fraction = branch.routed.weight() / routed_weight;
                branch.share = Some(Share { of: fractional.clone(), fraction });
            }
        }
        Self { branch_cases, fractional, destinations }
    }
}
