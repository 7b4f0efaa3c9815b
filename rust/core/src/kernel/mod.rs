//! Tight loops over rows, which know nothing of trees.
//!
//! Each is written once against `fearless_simd`, which compiles it for every instruction set and
//! picks one at run time. None rounds, so all give the same result.

mod mask;
mod partition;
mod sort;

pub use mask::{Mask, rows_with_codes};
pub use partition::partition;
pub use sort::{Entry, sort_entries, sort_values};

/// Marks a branch as rare, so that it stays a branch and out of the way.
#[cold]
#[inline(always)]
pub fn unlikely() {}
