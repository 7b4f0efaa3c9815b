//! Making a grown tree smaller.

mod cost_complexity;
mod counting;
mod heap;
mod node_rows;
mod row_losses;
mod validation;

pub use cost_complexity::{PruningPath, SubtreeSequence, WeakestLinks};
pub use counting::with_counts_of;
pub(crate) use node_rows::RowsByNode;
pub use validation::{
    PathDifferences, PathErrors, path_differences, path_errors, prune_on, with_errors_on,
    with_means_of,
};
