//! The edits of a fitted tree that need rows.

mod monotonic;
mod recount;
mod regrow;
mod thresholds;

pub use recount::recount;
pub use regrow::{grow_leaves, weights_at};
pub use thresholds::{Leeway, move_thresholds};
