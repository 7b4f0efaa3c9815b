//! Exact decision trees at histogram cost.
//!
//! Each module imports only from the lines below its own, so prediction never imports training:
//!
//! ```text
//! training      distributed
//!               learn
//!               split, quinlan
//!               binning, criterion, grow
//! fitted trees  prune, explain
//!               predict
//!               model
//! foundations   data
//!               kernel, math, runtime
//!               error
//! ```

mod binning;
mod criterion;
mod data;
pub mod distributed;
mod error;
mod explain;
mod grow;
mod kernel;
mod learn;
mod math;
mod model;
mod predict;
#[cfg(feature = "probes")]
pub mod probes;
mod prune;
mod quinlan;
mod runtime;
mod split;

pub use criterion::dispatch::CriterionKind;
pub use data::training_set::{Targets, TrainingSet, check_counts, check_table_size};
pub use data::weights::check_weights;
pub use data::{ColumnScan, scan_columns};
pub use data::{Csr, Dtype, Features, LevelCodes, Matrix, StringEncoder, Text, factorize};
pub use error::{Error, Result};
pub use explain::{Cover, Explainer};
pub use learn::{
    AdaBoostLoss, AdaBoostParams, AdaBoostRows, BoostingParams, Bootstrap, FittedRound,
    ForestSampling, Loss, MultiwayParams, NewtonParams, NodeReport, Round, RoundLosses, Ties,
    TreeParams, TreeSpec, WeightedEstimator, fit_adaboost, fit_boosting, fit_forest, fit_multiway,
    fit_tree, multiway_split_report, run_adaboost, split_report,
};
pub use learn::{
    Leeway, grow_leaves, grow_multiway_leaves, move_thresholds, recount, weights_at,
    with_forced_split,
};
pub use learn::{SearchParams, optimize_tree};
pub use math::scaling::check_finite_targets;
pub use model::Forced;
pub use model::{
    Candidate, Comparison, Condition, Costs, DecisionRule, LevelEncoding, MarginCut, MissingValues,
    MovedThreshold, Node, NodeData, Recoding, Route, RowSummary, Rule, ScoreKind, Test,
    TestedValues, Tree, TreeBuilder,
};
pub use predict::{
    Blend, ChildShare, Combine, DecisionPaths, Ensemble, Grid, Importances, Link, LinkFunction,
    Predictor, permutation_importances, weighted_medians,
};
pub use prune::{
    PathDifferences, PathErrors, PruningPath, SubtreeSequence, WeakestLinks, path_differences,
    path_errors, prune_on, with_counts_of, with_errors_on, with_means_of,
};
pub use quinlan::Learner;
pub use runtime::{Cpu, RetryingAllocator, Runtime, Tuning, hold_memory_reserve, record_strands};

/// Settings for a property test that runs the same cases every time.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
