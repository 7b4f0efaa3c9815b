//! Finding and carrying out the best binary split of a node.
//!
//! There are two splitters of rows in memory:
//!
//! - [`exact`] finds the best of all thresholds, for CART, forests and classic boosting;
//! - [`gradient_histogram`] finds the best edge between bins, for histogram boosting.
//!
//! Both search histograms with [`histogram`], and so does the splitter in [`crate::distributed`].

pub mod candidate;
pub mod category;
mod context;
pub mod evaluator;
mod exact;
mod gradient_histogram;
pub mod histogram;
pub mod layout;
mod leaf_rows;
mod limits;
pub mod node_context;
mod random;
mod ranks;
pub mod sampling;
mod siblings;
pub mod sweep;
#[cfg(test)]
mod tests;

pub use context::TreeContext;
#[cfg(feature = "probes")]
pub use exact::BinnedNode;
pub use exact::{ExactSplitter, Rows};
pub use gradient_histogram::{
    BinnedColumn, BinnedTable, GradientHistogramSplitter, Growth, RootRows, RowSet, Shortcuts,
    round_hessian,
};
pub use leaf_rows::{LeafRows, for_each_row_by_leaf};
pub use limits::{GrowthLimits, LevelLimits};
pub use siblings::Siblings;
