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

/// Two more bins, for the rows on either side, make a histogram of the whole node.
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

/// Changes a shard.
#[derive(Serialize, Deserialize)]
pub enum Command {
    /// TreeUnits the weights, whose range over all shards is this.
    Rescale(WeightRange),
    Encode {
        n_levels: Vec<u32>,
        quantisers: Vec<Quantiser>,
        bins: Vec<(u32, Bins)>,
    },
    /// Start a tree on the targets, divided by two to a power.
    StartTree {
        measure: ShardCriterion,
        target_exponent: i32,
        draw: Option<PoissonBootstrap>,
    },
    /// Start a tree on the derivatives of each score.
    StartRound {
        criterion: Newton,
        loss: Loss,
        gradient_unit: f64,
        packs: bool,
    },
    Divide {
        node: u32,
        test: Test<Vec<u32>>,
        first_child: u32,
    },
    /// Read the values of a node's rows in some bins, and keep them until it is divided.
    Open {
        feature: u32,
        node: u32,
        bins: Vec<u8>,
    },
    Advance(Step),
}

impl Command {
    pub fn reads_table(&self) -> bool {
        matches!(self, Self::Encode { .. } | Self::Open { .. })
    }
}

/// Each row counts as often as a Poisson variable says, whose mean is its weight times `rate`.
#[derive(Clone, Serialize, Deserialize)]
pub struct PoissonBootstrap {
    pub seed: u64,
    pub rate: f64,
    /// By class, what the counts are multiplied by. May be empty.
    pub factors: Vec<f64>,
    /// Holds the products.
    pub range: WeightRange,
}

/// Undivided nodes, and what to add to their rows' score.
pub type Step = Vec<(u32, f64)>;

/// Some of a node's rows: those in one bin whose values' keys are in a range.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub feature: u32,
    pub bin: u8,
    keys: (u64, u64),
}

impl Place {
    pub fn of_bin(feature: u32, bin: u8) -> Self {
        Self { feature, bin, keys: (0, u64::MAX) }
    }

    pub fn is_whole_bin(self) -> bool {
        self == Self::of_bin(self.feature, self.bin)
    }

    pub fn between(self, [low, high]: [f64; 2]) -> Self {
        Self { keys: (key(low), key(high)), ..self }
    }

    /// Which of [`FINER_BINS`] equal stretches of the keys holds a value, if any does.
    pub fn finer_bin(self, value: f64) -> Option<usize> {
        let (low, high) = self.keys;
        let offset = key(value).checked_sub(low).filter(|&offset| offset <= high - low)?;
        Some((offset / ((high - low) / FINER_BINS as u64 + 1)) as usize)
    }
}

/// An integer that commands as the value does, with both zeros equal.
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// Rows for a sample.
#[derive(Clone, Serialize, Deserialize)]
pub enum RowSample {
    /// Each shard's own positions.
    At(Vec<Vec<u32>>),
    /// At equal steps of the running weight, which is given before each shard.
    ByWeight { before: Vec<f64>, step: f64 },
}

/// Unless it says otherwise, a query is answered with columns of numbers, shard after shard.
#[derive(Serialize, Deserialize)]
pub enum Query {
    /// The number of positions; the least and greatest weight; the least and greatest target; and the
    /// greatest target that has weight.
    Extremes,
    /// What [`crate::learn::boosting::newton::moments`] gives.
    Moments,
    Values {
        rows: RowSample,
        features: Range<u32>,
    },
    Targets(RowSample),
    Unlike {
        feature: u32,
        known: Coverage,
    },
    /// Which of these bins are mixed.
    Mixed {
        feature: u32,
        bins: Vec<u8>,
    },
    /// The level, position and target of each level's first rows, given each shard's first position.
    FirstRows {
        feature: u32,
        starts: Vec<u64>,
    },
    /// The planted weight of each of so many classes, or of all rows if that is zero.
    ClassWeights {
        classes: usize,
    },
    /// Histograms: a node's summary, and some features' histograms end to end.
    Histograms {
        node: u32,
        features: Vec<u32>,
    },
    /// Histograms: a histogram of finer bins, with each one's least and greatest value.
    FinerHistogram {
        node: u32,
        place: Place,
    },
    /// Each row's value and target, and its weight unless all are one.
    Rows {
        node: u32,
        place: Place,
    },
    /// The weighted loss and the weight, as if a step were taken.
    Loss {
        loss: Loss,
        step: Step,
    },
    /// The residual and weight of one in every `stride` of some nodes' rows.
    Residuals {
        nodes: Vec<u32>,
        stride: usize,
    },
}

impl Query {
    pub fn reads_table(&self) -> bool {
        matches!(self, Self::Values { .. } | Self::Unlike { .. })
    }
}
