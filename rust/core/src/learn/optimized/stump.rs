//! The best single splits of a node, from its histogram.

use super::histogram::{Histogram, Lane};
use super::levels::{LevelOrder, level_orders};
use super::scan::{BestCuts, GroupCuts, Scanner};
use super::search::Search;
use super::subtree::{ScoredSplit, Split};
use crate::kernel::LANES;

/// A feature's bins or levels in some order. Each cut sends the first so many left.
#[derive(Clone, Copy)]
pub enum Order<'a> {
    Bins(&'a Lane),
    Levels(&'a LevelOrder<'a>),
}

impl Order<'_> {
    pub fn feature(self) -> usize {
        match self {
            Self::Bins(lane) => lane.feature,
            Self::Levels(order) => order.slots.feature,
        }
    }

    pub fn n_cuts(self) -> usize {
        match self {
            Self::Bins(lane) => lane.cuts.len(),
            Self::Levels(order) => order.levels.len() - 1,
        }
    }

    /// The slot of the last bin that a cut sends left.
    pub fn slot(self, cut: usize) -> usize {
        match self {
            Self::Bins(lane) => lane.slot(cut),
            Self::Levels(order) => order.slot(cut),
        }
    }

    /// By code, the first cut that sends it left, or else the number of cuts.
    pub fn cut_of_code(self) -> [u8; 256] {
        match self {
            Self::Bins(lane) => lane.cut_of_code,
            Self::Levels(LevelOrder { slots, levels }) => {
                let mut cuts = [self.n_cuts() as u8; 256];
                for (cut, &level) in levels.iter().enumerate() {
                    cuts[usize::from(slots.codes[usize::from(level)])] = cut as u8;
                }
                cuts
            }
        }
    }

    pub fn split(self, cut: usize) -> Split {
        match self {
            Self::Bins(lane) => lane.split(cut),
            Self::Levels(LevelOrder { slots, levels }) => {
                let codes = levels[..=cut].iter().map(|&level| slots.codes[usize::from(level)]);
                Split { feature: slots.feature, left: codes.collect() }
            }
        }
    }
}

/// A cut of an order, and what it gains beyond its price.
#[derive(Clone, Copy)]
pub struct Cut<'a> {
    pub order: Order<'a>,
    pub index: usize,
    pub gain: f64,
}

impl Cut<'_> {
    fn scored(self) -> ScoredSplit {
        ScoredSplit { split: self.order.split(self.index), gain: self.gain }
    }
}

/// An order's best cuts, as [`GroupCuts`] describes them.
#[derive(Clone, Copy)]
pub struct OrderCuts<'a> {
    pub by_objective: Cut<'a>,
    pub by_guide: Cut<'a>,
}

/// A node's best splits, as [`GroupCuts`] describes them.
#[derive(Clone, Copy, Default)]
pub struct BestSplits {
    /// `None` unless a split gains.
    pub by_objective: Option<ScoredSplit>,
    pub by_guide: Option<ScoredSplit>,
}

impl Search<'_> {
    /// The best split of a node whose children stay leaves, if any gains.
    pub fn best_stump(&self, histogram: &Histogram) -> Option<ScoredSplit> {
        self.best_splits(histogram, false).by_objective
    }

    pub fn best_splits(&self, histogram: &Histogram, needs_guide: bool) -> BestSplits {
        let levels = level_orders(&self.layout.categorical, histogram, self.objective, false);
        let (mut by_objective, mut by_guide) = (None::<Cut>, None::<Cut>);
        self.for_each_order(histogram, &levels, needs_guide, |cuts| {
            if cuts.by_objective.gain > by_objective.map_or(0.0, |best| best.gain) {
                by_objective = Some(cuts.by_objective);
            }
            if needs_guide && by_guide.is_none_or(|best| cuts.by_guide.gain > best.gain) {
                by_guide = Some(cuts.by_guide);
            }
        });
        BestSplits {
            by_objective: by_objective.map(Cut::scored),
            by_guide: by_guide.map(Cut::scored),
        }
    }

    /// The orders that can split a node, by falling gain of their best cuts by the guide.
    pub fn ranked_orders<'o>(
        &'o self,
        histogram: &Histogram,
        levels: &'o [LevelOrder<'o>],
    ) -> Vec<OrderCuts<'o>> {
        let mut ranked = Vec::new();
        self.for_each_order(histogram, levels, true, |cuts| ranked.push(cuts));
        ranked.sort_by(|a, b| b.by_guide.gain.total_cmp(&a.by_guide.gain));
        ranked
    }

    /// The number of a node's rows that each cut of an order sends left.
    pub fn left_rows(&self, histogram: &Histogram, order: Order) -> Vec<usize> {
        let (channels, n_slots) = (self.objective.channels().rows, self.layout.n_slots);
        let mut left_rows = 0;
        let after_cut = |cut: usize| {
            let counts =
                channels.clone().map(|channel| histogram.sums[channel * n_slots + order.slot(cut)]);
            left_rows += counts.sum::<f32>() as usize;
            left_rows
        };
        (0..order.n_cuts()).map(after_cut).collect()
    }

    /// Calls `visit` with the best cuts of each order that has an allowed cut.
    #[inline(always)]
    fn for_each_order<'o>(
        &'o self,
        histogram: &Histogram,
        levels: &'o [LevelOrder<'o>],
        needs_guide: bool,
        mut visit: impl FnMut(OrderCuts<'o>),
    ) {
        let (objective, level) = (self.objective, self.runtime.level);
        let Some(scanner) = Scanner::new(objective, &histogram.totals, self.min_leaf_rows, level)
        else {
            return;
        };
        let mut visit_lane = |order: Order<'o>, group: &GroupCuts, lane: usize| {
            let cut = |best: &BestCuts, price: f64| Cut {
                order,
                index: best.cuts[lane] as usize,
                gain: f64::from(best.gains[lane]) - price,
            };
            if group.by_objective.gains[lane] > f32::NEG_INFINITY {
                let price = self.prices[order.feature()];
                visit(OrderCuts {
                    by_objective: cut(&group.by_objective, price),
                    by_guide: cut(&group.by_guide, price),
                });
            }
        };
        let n_slots = self.layout.n_slots;
        for lanes in self.layout.lanes.chunks(LANES) {
            let slots = lanes[0].first_slot..lanes[0].slot(lanes[0].cuts.len());
            let group = scanner.scan(&histogram.sums, n_slots, slots, needs_guide);
            for (position, lane) in lanes.iter().enumerate() {
                visit_lane(Order::Bins(lane), &group, position);
            }
        }
        let mut sums = Vec::new();
        for orders in levels.chunks(LANES) {
            // The levels are copied into lanes, in their orders.
            let group_slots = (orders[0].levels.len() - 1) * LANES;
            sums.clear();
            sums.resize(histogram.totals.len() * group_slots, 0.0);
            for channel in scanner.channels() {
                let source = &histogram.sums[channel * n_slots..][..n_slots];
                let copy = &mut sums[channel * group_slots..][..group_slots];
                for (position, order) in orders.iter().enumerate() {
                    for cut in 0..order.levels.len() - 1 {
                        copy[cut * LANES + position] = source[order.slot(cut)];
                    }
                }
            }
            let group = scanner.scan(&sums, group_slots, 0..group_slots, needs_guide);
            for (position, order) in orders.iter().enumerate() {
                visit_lane(Order::Levels(order), &group, position);
            }
        }
    }
}
