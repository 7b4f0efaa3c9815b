//! From a table and parameters to a model.

pub mod cart;
pub mod ensembles;
mod memory_estimate;
mod multiway;
pub mod params;
pub mod pooling;
mod sparsify;
mod survey;
pub mod trainer;
pub mod training_set;
mod validation;
pub mod weighing;

pub use cart::fit_tree;
pub use multiway::{MultiwayParams, fit_multiway, survey_multiway};
pub use params::{Impurity, TreeParams};
pub use survey::{NodeSurvey, survey_tree};
pub use training_set::{Targets, TrainingSet};
pub use validation::{
    PathDifferences, PathErrors, path_differences, path_errors, prune_on, with_means_of,
};
