//! Finding and carrying out the best binary split of a node.
//!
//! There are two splitters of rows in memory:
//!
//! - [`exact`] finds the best of all thresholds, for CART, forests and classic boosting;
//! - [`gradient_histogram`] finds the best edge between bins, for histogram boosting.
//!
//! Both search histograms with [`histogram`], and so does the splitter in [`crate::distributed`].

pub mod best;
pub mod category;
mod context;
mod dice;
pub mod draw;
mod exact;
mod gradient_histogram;
pub mod histogram;
pub mod judge;
mod leaf_rows;
pub mod lineage;
mod random;
mod rules;
mod siblings;
pub mod sweep;

pub use context::Context;
pub use dice::Dice;
#[cfg(feature = "probes")]
pub use exact::BinnedNode;
pub use exact::{ExactSplitter, Rows, SharedColumns, SparseTable};
pub use gradient_histogram::{BinnedColumn, BinnedTable, GradientHistogramSplitter, round_hessian};
pub use leaf_rows::{LeafRows, for_each_row_by_leaf};
pub use rules::{LevelRules, Rules};
pub use siblings::Siblings;
