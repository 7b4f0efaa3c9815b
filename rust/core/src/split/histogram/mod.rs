//! What the histogram splitters share.

pub mod bounds;
pub mod cumulative;
pub mod subtract;
