//! Making a grown tree smaller.

mod cost_complexity;
mod heap;

pub use cost_complexity::{PruningPath, SubtreeSequence, WeakestLinks};
