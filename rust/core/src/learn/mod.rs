//! From a table and parameters to a model.

mod cart;
mod params;
mod training_set;

pub use cart::fit_tree;
pub use params::{Impurity, TreeParams};
pub use training_set::{Targets, TrainingSet};
