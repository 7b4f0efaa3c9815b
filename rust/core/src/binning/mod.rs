//! Reducing a column's values to a few bins.
//!
//! There are two uses, which share only the choice of edges. [`Bins`] only speed up the search,
//! which also tries the cuts inside a bin, so any monotone binning gives the same tree. [`Quantiser`] is what
//! `max_bins` asks for: it changes the values that the search sees.

mod bins;
mod codes;
mod edges;
mod encode;
mod quantise;
mod source;

pub use bins::Bins;
pub use codes::{Codes, SharedCodes};
pub use edges::{bin_ranges, bin_starts, even_sample, frequencies, weighted_sample};
pub use encode::{binning_sample, choose_bins};
pub use quantise::{Coverage, Quantiser};
pub use source::Source;
