//! What the leader tells the shards, and what it asks them.
//!
//! A *position* counts the rows that have weight. Nodes are numbered by the leader, roots first.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::binning::{Bins, Coverage, Quantiser};
use crate::criterion::Newton;
use crate::criterion::dispatch::CriterionSpec;
use crate::data::weights::WeightRange;
use crate::learn::Loss;
use crate::model::Test;

/// The number of bins that a [`Place`] is cut into. Two more, for the rows on either side, make a histogram
/// of the whole node.
pub const FINER_BINS: usize = 253;

/// The criterion that shards summarise their rows by.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum ShardCriterion {
    Cart { spec: CriterionSpec, n_classes: usize },
    Newton(Newton),
}

/// Evaluates an expression with the criterion that a [`ShardCriterion`] names.
macro_rules! with_shard_criterion {
    ($name:expr, $criterion:ident => $body:expr) => {{
        use $crate::distributed::protocol::ShardCriterion;
        match $name {
            ShardCriterion::Cart { spec, n_classes } => $crate::criterion::dispatch::with_criterion!(
                spec,
                new => {
                    let $criterion = new(n_classes);
                    $body
                },
                not_mergeable _ => unreachable!("the spec is a mergeable one")
            ),
            ShardCriterion::Newton($criterion) => $body,
        }
    }};
}
pub(super) use with_shard_criterion;

/// How shards build the histograms of a round of boosting.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct BoostingLayout {
    /// Whether they work as boosting in memory does. If not, they work as for a lone tree.
    pub uses_binned_table: bool,
    pub packs_hessians: bool,
}

/// Changes a shard.
#[derive(Serialize, Deserialize)]
pub enum Command {
    /// Scale the weights, whose range over all shards is this.
    ScaleWeights(WeightRange),
    /// Turn the table into codes. `bins` is by feature; one with many levels has none.
    Encode { n_levels: Vec<u32>, quantisers: Vec<Quantiser>, bins: Vec<Option<Bins>> },
    /// Start a tree on the targets, divided by two to a power.
    StartTree {
        criterion: ShardCriterion,
        target_exponent: i32,
        bootstrap: Option<PoissonBootstrap>,
    },
    /// Start a tree on the derivatives of each score.
    StartRound { criterion: Newton, loss: Loss, gradient_unit: f64, layout: BoostingLayout },
    /// Send a node's rows to `first_child` and the node after it.
    Divide { node: u32, test: Test<Vec<u32>>, first_child: u32 },
    /// Read the values of a node's rows in some bins, and keep them until it is divided.
    Open { feature: u32, node: u32, bins: Vec<u8> },
    /// End a round of boosting.
    AddToScores(Vec<ScoreUpdate>),
}

impl Command {
    pub fn reads_table(&self) -> bool {
        matches!(self, Self::Encode { .. } | Self::Open { .. })
    }
}

/// Each row counts as often as a Poisson variable says, whose mean is its weight times `rate`. Unlike the
/// usual bootstrap, this needs no knowledge of other shards' rows (Oza and Russell, 2001).
#[derive(Clone, Serialize, Deserialize)]
pub struct PoissonBootstrap {
    pub seed: u64,
    pub rate: f64,
    /// By class, what the counts are multiplied by. May be empty.
    pub class_factors: Vec<f64>,
    /// A range that holds every such product above zero.
    pub range: WeightRange,
}

/// What to add to the score of each row in a node that has not been divided.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ScoreUpdate {
    pub node: u32,
    pub amount: f64,
}

/// A bin of a feature, or a range of values within one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub feature: u32,
    pub bin: u8,
    /// The [`key`]s of the range's ends, which it includes.
    least_key: u64,
    greatest_key: u64,
}

impl Place {
    pub fn of_bin(feature: u32, bin: u8) -> Self {
        Self { feature, bin, least_key: 0, greatest_key: u64::MAX }
    }

    pub fn is_whole_bin(self) -> bool {
        self == Self::of_bin(self.feature, self.bin)
    }

    pub fn between(self, [low, high]: [f64; 2]) -> Self {
        Self { least_key: key(low), greatest_key: key(high), ..self }
    }

    /// Which of [`FINER_BINS`] equal stretches of the keys holds a value, if any does.
    pub fn finer_bin(self, value: f64) -> Option<usize> {
        let span = self.greatest_key - self.least_key;
        let offset = key(value).checked_sub(self.least_key).filter(|&offset| offset <= span)?;
        Some((offset / (span / FINER_BINS as u64 + 1)) as usize)
    }
}

/// An integer that commands as the value does, with both zeros equal.
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// The rows of a sample of the whole table.
#[derive(Clone, Serialize, Deserialize)]
pub enum RowSample {
    /// By shard, positions in it.
    Positions(Vec<Vec<u32>>),
    /// The rows at equal steps of the running weight. `weight_before` is by shard.
    ByWeight { weight_before: Vec<f64>, step: f64 },
}

/// Unless it says otherwise, a query is answered with columns of numbers, shard after shard.
#[derive(Serialize, Deserialize)]
pub enum Query {
    /// The number of positions; the least and greatest weight; the least and greatest target; and the
    /// greatest target that has weight.
    Extremes,
    /// The fields of [`crate::learn::boosting::newton::TrainingTotals`], in order.
    TrainingTotals,
    /// A column for each feature.
    Values {
        rows: RowSample,
        features: Range<u32>,
    },
    Targets(RowSample),
    /// The values of a feature that a sample did not cover.
    Uncovered {
        feature: u32,
        coverage: Coverage,
    },
    /// Which of these bins hold more than one value.
    MixedBins {
        feature: u32,
        bins: Vec<u8>,
    },
    /// The level, position and target of each level's first rows, given each shard's first position.
    FirstRows {
        feature: u32,
        starts: Vec<u64>,
    },
    /// The weight of each class at the root of the current tree, or of all rows if there are no classes.
    ClassWeights {
        n_classes: usize,
    },
    /// Answered with histograms: a node's summary, and those of some features end to end.
    Histograms {
        node: u32,
        features: Vec<u32>,
    },
    /// Answered with a histogram of [`FINER_BINS`], and each one's least and greatest value.
    FinerHistogram {
        node: u32,
        place: Place,
    },
    /// Each row's value and target, and its weight unless all are one.
    Rows {
        node: u32,
        place: Place,
    },
    /// The weighted loss and the weight, were the scores updated so.
    Loss {
        loss: Loss,
        updates: Vec<ScoreUpdate>,
    },
    /// The residual and weight of one in every `stride` of some nodes' rows.
    Residuals {
        nodes: Vec<u32>,
        stride: usize,
    },
}

pub struct SizedQuery {
    pub query: Query,
    /// The most numbers that its answer can hold.
    pub max_numbers: usize,
}

impl Query {
    pub fn reads_table(&self) -> bool {
        matches!(self, Self::Values { .. } | Self::Uncovered { .. })
    }

    pub fn sized(self, max_numbers: usize) -> SizedQuery {
        SizedQuery { query: self, max_numbers }
    }
}
