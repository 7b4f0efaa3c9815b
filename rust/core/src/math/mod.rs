//! Numerics that know nothing of trees. They give the same bits on every processor, which the
//! system's own functions do not.

pub mod exponential;
pub mod logarithm;
pub mod quantile;
pub mod rng;
pub mod scaling;
