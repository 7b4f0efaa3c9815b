//! From a table and parameters to a model.
//!
//! A [`trainer::Trainer`] prepares a table once. [`cart`] grows one tree on it, and [`forest`],
//! [`adaboost`] and [`boosting`] grow many. [`multiway`] fits ID3 and C4.5, and [`edit`] counts
//! or grows a fitted tree again. [`optimized`] searches for a better small tree than the greedy one.

mod adaboost;
pub mod boosting;
mod bootstrap;
pub mod cart;
mod edit;
pub mod forest;
mod memory_estimate;
mod multiway;
mod optimized;
pub mod params;
pub mod pooling;
mod row_leaves;
mod split_report;
pub mod trainer;
mod tree_spec;

pub use adaboost::{
    AdaBoostLoss, AdaBoostParams, AdaBoostRows, FittedRound, WeightedEstimator, fit_adaboost,
    run_adaboost,
};
pub use boosting::{BoostingParams, Loss, NewtonParams, Round, RoundLosses, Ties, fit_boosting};
pub use bootstrap::Bootstrap;
pub use cart::fit_tree;
pub use edit::{Leeway, grow_leaves, move_thresholds, recount, weights_at, with_forced_split};
pub use forest::{ForestSampling, fit_forest};
pub use multiway::{MultiwayParams, fit_multiway, grow_multiway_leaves, multiway_split_report};
pub use optimized::{SearchParams, optimize_tree};
pub use params::TreeParams;
pub use split_report::{NodeReport, split_report};
pub use tree_spec::TreeSpec;
