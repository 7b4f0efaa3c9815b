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
pub mod exact;
mod gradient_histogram;
pub mod histogram;
pub mod judge;
mod leaf_rows;
pub mod lineage;
mod random;
mod rules;
pub mod sweep;

pub use context::Context;
pub use dice::Dice;
pub use exact::presorted::Rows;
pub use exact::sparse::Table as SparseTable;
pub use exact::{ExactSplitter, SharedColumns};
pub use gradient_histogram::{
    BinnedTable, Column as BinnedColumn, GradientHistogramSplitter, round_hessian,
};
pub use leaf_rows::{LeafRows, for_each_row_by_leaf};
pub use rules::Rules;
