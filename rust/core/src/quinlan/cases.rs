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

/// The rows that a test blends. They are held once, however many branches share them.
pub struct Blended {
    pub cases: Cases,
    /// One sample for each class, with all of that class's weight.
    totals: Vec<WeightedLabel>,
}

impl Blended {
    fn new(cases: Cases) -> Self {
        let mut weights = Vec::new();
        for sample in &cases.samples {
            weights.resize(weights.len().max(sample.class() + 1), 0.0);
            weights[sample.class()] += sample.weight();
        }
        let present = (0..).zip(weights).filter(|&(_, weight)| weight > 0.0);
        Self { cases, totals: present.map(|(class, w)| WeightedLabel::new(class, w)).collect() }
    }
}

/// What one branch receives: rows of its own, and a share of the blended ones.
#[derive(Default)]
pub struct BranchCases {
    pub own: Cases,
    shared: Option<(Arc<Blended>, f64)>,
}

impl From<Cases> for BranchCases {
    fn from(own: Cases) -> Self {
        Self { own, shared: None }
    }
}

impl BranchCases {
    pub fn rows(&self) -> usize {
        self.own.len() + self.shared.as_ref().map_or(0, |(blended, _)| blended.cases.len())
    }

    /// The time this takes does not grow with the number of blended rows.
    pub fn summarise<C>(&self, criterion: &C) -> Summary<C::NodeStats>
    where
        C: Criterion<Sample = WeightedLabel>,
    {
        let Some((blended, share)) = &self.shared else {
            return criterion.summarise(&self.own.samples);
        };
        let shared = blended.totals.iter().map(|&total| lightened(total, *share));
        let samples: Vec<_> = self.own.samples.iter().copied().chain(shared).collect();
        Summary { rows: self.rows() as u32, ..criterion.summarise(&samples) }
    }

    /// Lists the shared rows after its own, and returns them all.
    pub fn materialise(&mut self) -> &Cases {
        if let Some((blended, share)) = self.shared.take() {
            self.own.ids.extend_from_slice(&blended.cases.ids);
            self.own.samples.extend(blended.cases.samples.iter().map(|&s| lightened(s, share)));
        }
        &self.own
    }
}

fn lightened(sample: WeightedLabel, share: f64) -> WeightedLabel {
    WeightedLabel::new(sample.class() as u32, (sample.weight() * share).max(f64::MIN_POSITIVE))
}

/// Rows after a test.
pub struct CasePartition {
    /// By branch.
    pub branch_cases: Vec<BranchCases>,
    pub blended: Option<Arc<Blended>>,
    /// Each row's branch, or one past the last if it is blended, and its index among the rows there.
    pub places: Vec<(u32, u32)>,
}

impl CasePartition {
    /// Divides rows by their `values`. A branch's share of the blended rows is its share of the
    /// other rows' weight.
    pub fn new(cases: &Cases, test: &Test<impl AsRef<[u32]>>, values: &[f64]) -> Self {
        let branches = test.branches();
        let mut sizes = vec![0; branches + 1];
        let place = |&value: &f64| {
            let branch = test.route(value).branch().unwrap_or(branches);
            sizes[branch] += 1;
            (branch as u32, sizes[branch] - 1)
        };
        let places: Vec<_> = values.iter().map(place).collect();
        let room = |&size: &u32| Cases {
            ids: Vec::with_capacity(size as usize),
            samples: Vec::with_capacity(size as usize),
        };
        let mut groups: Vec<Cases> = sizes.iter().map(room).collect();
        for ((id, sample), &(branch, _)) in cases.iter().zip(&places) {
            groups[branch as usize].push(id, sample);
        }

        let blended = groups.pop().filter(|cases| cases.len() > 0);
        let blended = blended.map(|cases| Arc::new(Blended::new(cases)));
        let mut branch_cases: Vec<BranchCases> =
            groups.into_iter().map(BranchCases::from).collect();
        if let Some(blended) = &blended {
            let known: f64 = branch_cases.iter().map(|portion| portion.own.weight()).sum();
            for portion in branch_cases.iter_mut().filter(|portion| portion.own.len() > 0) {
                portion.shared = Some((blended.clone(), portion.own.weight() / known));
            }
        }
        Self { branch_cases, blended, places }
    }
}
