//! Finding and carrying out the best binary split of rows in memory.
//!
//! A node keeps its rows in the layout that is fastest for its size, and all layouts find the same
//! split:
//!
//! - [`binned`]: byte codes and histograms, for large nodes;
//! - [`listed`]: columns in sorted order, for small nodes and for criteria without a screen;
//! - [`sparse`]: only the values other than zero.

mod best;
mod binned;
mod category;
mod column;
mod draw;
mod judge;
mod ladder;
mod leaf_rows;
mod listed;
mod random;
mod rules;
mod sparse;
mod splitter;
mod sweep;

pub use draw::Dice;
pub use leaf_rows::LeafRows;
pub use rules::Rules;
pub use splitter::{Context, RowSplitter};
