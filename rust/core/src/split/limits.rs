//! When to split, and which splits are allowed.

/// Sorting one column costs about as much as partitioning this many columns of bin codes. Histograms need
/// every column partitioned, so they only pay if a node samples at least one feature in this many.
const PARTITIONS_PER_SORT: usize = 64;

/// Sorting a column costs about as much as partitioning this many sorted ones.
const SORTED_PARTITIONS_PER_SORT: usize = 3;

/// How far a categorical feature's levels are trusted.
#[derive(Clone, Copy)]
pub struct LevelLimits {
    /// Levels with fewer rows in a node are pooled there.
    pub min_rows: u32,
    /// Only one level in this many, by code, is ever pooled.
    pub pool_stride: u32,
    /// A categorical split's gain is lowered by this many times what it would gain on noise.
    pub chance_factor: f64,
    /// Whether levels that a node never saw take a side at random, in proportion to the sides' weights.
    pub draws_unseen_side: bool,
}

/// The limits on growth. Weights and gains are in the units of the samples.
pub struct GrowthLimits {
    pub max_depth: u32,
    pub min_split_rows: u32,
    pub min_leaf_rows: u32,
    pub min_leaf_weight: f64,
    pub min_gain: f64,
    /// How many features a node samples.
    pub max_features: usize,
    /// Whether a tie between features goes by the seed even when all are sampled.
    pub seeded_ties: bool,
    /// The number of trees in the forest, or else one.
    pub concurrent_trees: usize,
    /// Whether each feature tries one random split instead of all, as in extra trees.
    pub random_splits: bool,
    /// Per feature, the direction in which predictions must move with it. May be empty.
    pub monotonic: Vec<i8>,
    /// The groups of features that one branch may combine; empty for no limit.
    pub interactions: Vec<Vec<u32>>,
    /// Per feature. May be empty if none is categorical.
    pub levels: Vec<LevelLimits>,
    pub has_categories: bool,
    /// Whether weights are even enough for a sum of some rows to be had by subtracting the others.
    pub subtractable: bool,
    /// Whether a uniform sweep finds the exact split: weights are even, and no leaf can be too light.
    pub uniform_sweep: bool,
    /// Whether weights are small whole numbers, but for a power of two. Their sums are then exact, and so
    /// are the products of two sums of up to 2¹⁷ rows.
    pub weights_are_counts: bool,
    /// The most rows from whose ranks the criterion finds the exact split.
    pub max_ranked_rows: usize,
    /// How many times the greatest weight is the least.
    pub weight_ratio: f64,
}

impl GrowthLimits {
    /// Whether a node of this size and depth may be split.
    #[inline]
    pub fn allows_split(&self, rows: u32, depth: u32) -> bool {
        depth < self.max_depth && rows >= self.min_split_rows && rows / 2 >= self.min_leaf_rows
    }

    /// Whether a split that lowers an impurity by `gain`, give or take `tolerance`, is to be made.
    #[inline]
    pub fn allows_gain(&self, gain: f64, tolerance: f64) -> bool {
        self.min_gain == 0.0 || gain + tolerance >= self.min_gain
    }

    /// Whether partitioning every sorted column at each level beats sorting the sampled ones.
    #[inline]
    pub fn suit_presorting(&self, n_features: usize) -> bool {
        self.max_features.saturating_mul(SORTED_PARTITIONS_PER_SORT) >= n_features
    }

    pub fn suit_histograms(&self, n_features: usize) -> bool {
        self.max_features.saturating_mul(PARTITIONS_PER_SORT) >= n_features
    }

    /// Whether each feature may be used below a branch that has used those in `path`; empty if all may.
    #[inline]
    pub fn allowed_after(&self, path: &[u32], n_features: usize) -> Vec<bool> {
        if self.interactions.is_empty() {
            return Vec::new();
        }
        let mut allowed = vec![false; n_features];
        let usable_groups =
            self.interactions.iter().filter(|group| path.iter().all(|used| group.contains(used)));
        for &feature in usable_groups.flatten() {
            allowed[feature as usize] = true;
        }
        allowed
    }

    /// One if predictions must rise with the feature, minus one if they must fall, and otherwise zero.
    #[inline]
    pub fn direction(&self, feature: u32) -> i8 {
        self.monotonic.get(feature as usize).copied().unwrap_or(0)
    }
}
