//! When to split, and which splits are allowed.

/// The limits on growth. Weights and gains are in the units of the samples.
pub struct Rules {
    pub max_depth: u32,
    pub min_split_rows: u32,
    pub min_leaf_rows: u32,
    pub min_leaf_weight: f64,
    pub min_gain: f64,
    /// How many features a node draws.
    pub max_features: usize,
    /// Whether each feature offers one random cut instead of its best.
    pub random_cuts: bool,
    /// Per feature, the direction in which predictions must move with it. May be empty.
    pub monotonic: Vec<i8>,
    /// Per feature, the number of rows below which a level is pooled in a node. May be empty.
    pub min_level_rows: Vec<u32>,
    /// Whether weights are even enough for a sum of some rows to be had by subtracting the others.
    pub subtractable: bool,
    /// Whether weights are even enough for a slider, and no limit on them is left for it to check.
    pub sliding: bool,
}

impl Rules {
    #[inline]
    pub fn direction(&self, feature: u32) -> i8 {
        self.monotonic.get(feature as usize).copied().unwrap_or(0)
    }
}
