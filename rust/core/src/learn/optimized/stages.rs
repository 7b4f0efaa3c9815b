//! The two searches of the binned table: a wide one with coarse bins, and a narrow one with fine bins.

use super::histogram::Layout;
use super::restarts::{MAX_REFITS, keep_distinct_best_first};
use super::search::Search;
use super::settings::Settings;
use super::subtree::{Budget, Subtree};
use super::table::Table;
use super::thresholds::Refiner;

/// The coarse search samples this many rows of a table that has twice as many or more.
const COARSE_ROWS: usize = 1 << 15;
const FINE_BINS: usize = 255;
/// A split is small if it has less than this share of its tree's gain.
const SMALL_SPLIT_SHARE: f64 = 0.02;

pub struct Stages<'a> {
    pub table: &'a Table,
    pub refiner: &'a Refiner<'a>,
    /// By feature of the training table, what a split on it must gain.
    pub prices: &'a [f64],
    pub budget: Budget,
    pub effort: f64,
}

impl Stages<'_> {
    /// The best few trees of the table. `on_progress` is told what share of the coarse search is done.
    pub fn search(&self, on_progress: &mut dyn FnMut(f64)) -> Vec<Subtree> {
        let Self { table, budget, effort, .. } = *self;
        let Refiner { objective, runtime, .. } = *self.refiner;
        let settings =
            Settings::new(budget, effort, table.n_rows(), objective.channels().n_targets);
        let sample =
            (table.n_rows() >= 2 * COARSE_ROWS).then(|| table.sample(COARSE_ROWS, objective));
        let coarse = self.new_search(sample.as_ref().unwrap_or(table), settings.max_bins, settings);
        let n_trees =
            settings.greedy_trees + settings.greedy_trees_per_cut * coarse.layout.n_cuts() as f64;
        let work =
            n_trees * coarse.growth_work(coarse.table.n_rows(), budget) + settings.extra_work;
        let mut finalists = coarse.restarts(budget, effort * work, on_progress);
        finalists.truncate(settings.finalists + 1);
        // A sample may have misled the search, so the greedy tree of all rows competes too.
        finalists.extend(sample.is_some().then_some(Subtree::LEAF));

        let mut fine = self.new_search(
            table,
            FINE_BINS,
            Settings { depth_two_orders: settings.fine_orders, ..settings },
        );
        let root = fine.root();
        let mut finalists =
            runtime.map(usize::MAX, finalists, |tree| fine.grow(&root, &tree, budget, 0));
        keep_distinct_best_first(&mut finalists);
        finalists.truncate(settings.finalists);
        let mut finalists = runtime.map(usize::MAX, finalists, |tree| {
            let tree = fine.refit(&root, tree, budget, MAX_REFITS);
            if !settings.is_thorough() {
                return tree;
            }
            let solved = fine.solve_last_levels(&root, &tree, budget);
            if solved.beats(&tree) { fine.refit(&root, solved, budget, MAX_REFITS) } else { tree }
        });
        keep_distinct_best_first(&mut finalists);
        // Where there is no noise, small splits may only mend what a threshold between bins gets wrong.
        // Without them, that threshold is free to move to its place among the real values.
        if fine.is_nearly_perfect(&root, &finalists[0]) {
            let min_price = SMALL_SPLIT_SHARE * finalists[0].gain();
            fine.prices.iter_mut().for_each(|price| *price = price.max(min_price));
            let pruned = fine.grow(&root, &finalists[0], budget, 0);
            finalists.insert(0, fine.refit(&root, pruned, budget, MAX_REFITS));
        }
        finalists
    }

    fn new_search<'s>(
        &'s self,
        table: &'s Table,
        max_bins: usize,
        settings: Settings,
    ) -> Search<'s> {
        let Refiner { objective, runtime, ids, min_leaf_rows, .. } = *self.refiner;
        // In a sample, a leaf needs its share of the rows and three standard deviations more.
        let share = table.n_rows() as f64 / ids.len() as f64;
        let expected = min_leaf_rows as f64 * share;
        let with_margin = expected + 3.0 * (expected * (1.0 - share)).sqrt();
        Search {
            table,
            layout: Layout::new(table, max_bins, runtime),
            objective,
            prices: table
                .features
                .iter()
                .map(|coded| self.prices[coded.feature as usize])
                .collect(),
            min_leaf_rows: (with_margin.ceil() as usize).min(min_leaf_rows),
            settings,
            runtime,
            solved: Default::default(),
        }
    }
}
