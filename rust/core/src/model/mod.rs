//! The fitted tree: what training makes, and all that prediction, pruning and exports see.

mod builder;
mod condition;
mod costs;
mod counts;
mod decision;
mod encodings;
mod forced;
mod format;
mod packing;
mod priors;
mod recoding;
mod repeated;
mod restructure;
mod routing;
mod shrinkage;
mod threshold;
mod tree;
mod validate;
mod values;

pub use builder::{NodeData, TreeBuilder};
pub use condition::{Candidate, Comparison, Condition, MissingValues};
pub use costs::{Costs, MarginCut, ScoreKind};
pub(crate) use counts::Counts;
pub use counts::RowSummary;
pub use decision::DecisionRule;
pub use encodings::LevelEncoding;
pub use forced::Forced;
pub use recoding::{MovedThreshold, Recoding, TestedValues};
pub(crate) use repeated::RepeatedFeatures;
pub use routing::{Route, Rule, Test};
pub(crate) use threshold::threshold_between;
pub use tree::{Node, Numbering, Tree};
pub(crate) use values::Values;
