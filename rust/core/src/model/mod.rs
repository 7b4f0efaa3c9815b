//! The fitted tree: what training makes, and all that prediction, pruning and exports see.

mod condition;
mod decision;
mod format;
mod packing;
mod recoding;
mod routing;
mod threshold;
mod tree;
mod values;

pub use condition::{Candidate, Comparison, Condition, MissingValues};
pub use decision::DecisionRule;
pub use recoding::{Recoding, Tested};
pub use routing::{Route, Rule, Test};
pub(crate) use threshold::threshold_between;
pub use tree::{Node, Numbering, Tree};
pub(crate) use values::Values;
