//! Finding and carrying out the best binary split of rows in memory.
//!
//! A node keeps its rows in the layout that is fastest for its size, and all layouts find the same
//! split:
//!
//! - [`binned`]: byte codes and histograms, for large nodes;
//! - [`listed`]: columns in sorted order, for small nodes and for criteria without a screen;
//! - [`sparse`]: only the values other than zero.
//!
//! Boosting on binned features has a splitter of its own, [`indexed`], made of the same parts.

mod best;
mod binned;
mod category;
mod column;
mod context;
mod draw;
mod indexed;
mod judge;
mod ladder;
mod leaf_rows;
mod lineage;
mod listed;
mod random;
mod rules;
mod screen;
mod sparse;
mod splitter;
mod sweep;

pub use context::Context;
pub use draw::Dice;
pub use indexed::{IndexedSplitter, IndexedTable, round_hessian};
pub use leaf_rows::LeafRows;
pub use rules::Rules;
pub use sparse::Table as SparseTable;
pub use splitter::{RowSplitter, Shared};
