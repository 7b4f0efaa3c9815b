//! Edits of a fitted tree: counting it, splitting it, growing it and moving its thresholds.

mod forcing;
mod monotonic;
mod recount;
mod regrow;
mod thresholds;

pub use forcing::with_forced_split;
pub use recount::recount;
pub use regrow::{grow_leaves, weights_at};
pub use thresholds::{Leeway, move_thresholds};
