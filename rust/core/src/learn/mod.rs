//! From a table and parameters to a model.

mod cart;
pub mod ensembles;
mod multiway;
mod params;
mod pooling;
mod survey;
mod trainer;
mod training_set;
mod validation;

pub use cart::fit_tree;
pub use multiway::{MultiwayParams, fit_multiway, survey_multiway};
pub use params::{Impurity, TreeParams};
pub use survey::{NodeSurvey, survey_tree};
pub use training_set::{Targets, TrainingSet};
pub use validation::{PathErrors, path_errors, prune_on};
