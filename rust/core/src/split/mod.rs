//! Finding and carrying out the best binary split of rows in memory.
//!
//! A node keeps its rows in the layout that is fastest for its size, and all layouts find the same
//! split:
//!
//! - [`binned`]: byte codes and histograms, for large nodes;
//! - [`listed`]: columns in sorted order, for small nodes and for criteria without a screen;
//! - [`sparse`]: only the values other than zero.
//!
//! Boosting on binned features has a splitter of its own, [`indexed`], made of the same parts. So has
//! [`crate::distributed`].

pub mod best;
pub mod binned;
pub mod category;
mod column;
mod context;
mod dice;
pub mod draw;
mod indexed;
pub mod judge;
pub mod ladder;
mod leaf_rows;
pub mod lineage;
pub mod listed;
mod random;
mod rules;
pub mod screen;
mod sparse;
mod splitter;
pub mod sweep;
pub mod tallied;

pub use context::Context;
pub use dice::Dice;
pub use indexed::{Column as IndexedColumn, IndexedSplitter, IndexedTable, round_hessian};
pub use leaf_rows::{LeafRows, for_each_member};
pub use rules::Rules;
pub use sparse::Table as SparseTable;
pub use splitter::{RowSplitter, Shared};
