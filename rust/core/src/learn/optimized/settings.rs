//! How widely a search looks. The numbers were chosen on real tables of 300 to 10,000 rows.

use super::subtree::Budget;

/// Below this effort, the last steps are cut short as well.
const LOW_EFFORT: f64 = 0.5;
/// The coarse search of a table this small can afford a bin for each value.
const MAX_SMALL_ROWS: usize = 128;

#[derive(Clone, Copy)]
pub struct Settings {
    /// The most bins per feature in the coarse search.
    pub max_bins: usize,
    /// The coarse search does the work of this many greedy trees, of so many more for each cut of the
    /// table, and then `extra_work`, which is what lets a small table be searched thoroughly.
    pub greedy_trees: f64,
    pub greedy_trees_per_cut: f64,
    pub extra_work: f64,
    /// The splits that are finished greedily at each node below the root.
    pub rollouts: usize,
    /// The features that are tried at the root of a tree of two levels.
    pub depth_two_orders: usize,
    /// How often a root's children are solved anew after the root has been refitted, at most.
    pub descents: usize,
    /// The roots that are searched from at once.
    pub batch: usize,
    /// The trees that go on to trade leaves, and to be refitted with fine bins.
    pub finalists: usize,
    /// With fine bins, what takes the place of `depth_two_orders`.
    pub fine_orders: usize,
}

impl Settings {
    pub fn new(budget: Budget, effort: f64, n_rows: usize, n_classes: usize) -> Self {
        // With many classes, a greedy tree says less of how good its root is.
        let class_factor = (n_classes as f64 / 4.0).clamp(1.0, 4.0);
        let mut settings = Self {
            max_bins: 32,
            greedy_trees: 20.0,
            greedy_trees_per_cut: 0.2 * class_factor,
            extra_work: 4e6,
            rollouts: 8,
            depth_two_orders: 12,
            descents: 1,
            batch: 2,
            finalists: 1,
            fine_orders: 3,
        };
        if budget.depth <= 3 {
            // So shallow a search is cheap, and usually reaches the optimum.
            settings = Self {
                greedy_trees: 150.0,
                greedy_trees_per_cut: 0.0,
                extra_work: 3e7,
                rollouts: 16,
                depth_two_orders: 24,
                descents: 2,
                finalists: 2,
                fine_orders: 4,
                ..settings
            };
        } else if !budget.is_full() {
            // The tree's shape is to be found too.
            settings =
                Self { greedy_trees: 200.0, extra_work: 1e7, descents: 2, batch: 4, ..settings };
        }
        if n_rows <= MAX_SMALL_ROWS {
            settings = Self { max_bins: MAX_SMALL_ROWS, finalists: 4, ..settings };
        }
        if effort < LOW_EFFORT {
            return Self {
                rollouts: 5,
                depth_two_orders: 5,
                descents: 1,
                batch: 2,
                finalists: 1,
                fine_orders: 0,
                ..settings
            };
        }
        // More roots alone would soon repeat themselves.
        let widened = |count: usize| (count as f64 * effort.max(1.0).sqrt()) as usize;
        Self {
            rollouts: widened(settings.rollouts),
            depth_two_orders: widened(settings.depth_two_orders),
            batch: widened(settings.batch),
            finalists: widened(settings.finalists),
            fine_orders: widened(settings.fine_orders),
            ..settings
        }
    }

    /// Whether the search is more than a quick trial.
    pub fn is_thorough(&self) -> bool {
        self.fine_orders > 0
    }
}
