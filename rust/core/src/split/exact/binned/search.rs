//! The exact best cut, from ceilings: only what could beat the best so far is looked at.

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::{Binned, Coded, histogram};
use crate::criterion::Criterion;
use crate::kernel::{rows_with_codes, sort_values};
use crate::model::threshold_between;
use crate::split::Context;
use crate::split::best::{Best, Missing, Pick};
use crate::split::category;
use crate::split::draw::search_drawn;
use crate::split::exact::column::{is_constant, search_values};
use crate::split::histogram::bounds::{Histogram, Screen};
use crate::split::histogram::cumulative::Ladder;
use crate::split::judge::Judge;
use crate::split::sweep::{RowsRef, Segment, sweep};

/// Screening a feature costs about as much as tallying this many rows.
const SCREEN_CELLS: usize = 1024;
const SCREENS_PER_TASK: usize = 32;

/// What a first look at a feature found.
#[derive(Clone, Copy)]
struct Outlook {
    pick: Pick,
    /// The greatest ceiling at an edge, and the greatest of all.
    top_edge: f64,
    top: f64,
    /// Whether the feature is sure to vary in the node, and whether it is sure not to.
    varies: bool,
    constant: bool,
}

impl<S: bytemuck::Pod + Send + Sync> Binned<'_, S> {
    pub fn search<C: Criterion<Sample = S>>(&mut self, judge: &Judge<C>) -> Best {
        let features: Vec<u32> = self.columns.iter().map(|column| column.feature).collect();
        search_drawn(judge, &features, |picks, best| {
            if judge.context.rules.random_cuts {
                return self.search_random(judge, picks, best);
            }
            if judge.context.tallies_on_demand() {
                self.tally_picks(judge, picks);
            }
            let runtime = judge.context.runtime;
            let outlooks =
                runtime.map(picks.len() * SCREEN_CELLS, picks.chunks(SCREENS_PER_TASK), |picks| {
                    let mut screen = Screen::new(judge.context.criterion.width());
                    picks
                        .iter()
                        .map(|&pick| self.outlook(judge, pick, &mut screen))
                        .collect::<Vec<_>>()
                });
            let mut outlooks = outlooks.concat();
            for outlook in &outlooks {
                self.columns[outlook.pick.slot as usize].constant = outlook.constant;
                best.varied |= outlook.varies;
            }
            outlooks.retain(|outlook| !outlook.constant);
            outlooks.sort_by(|a, b| b.top_edge.total_cmp(&a.top_edge));

            // The likeliest feature goes first and alone, as its best cut rules out most others.
            let (first, rest) = outlooks.split_at(outlooks.len().min(1));
            for outlooks in [first, rest] {
                let open = outlooks.iter().filter(|outlook| outlook.top > best.floor());
                let picks: Vec<Pick> = open.map(|outlook| outlook.pick).collect();
                judge.search_all(&picks, picks.len() * self.ids.len() / 8, best, |picks, best| {
                    self.examine(judge, picks, best);
                });
            }
        })
    }

    pub(super) fn tally_picks<C: Criterion<Sample = S>>(
        &mut self,
        judge: &Judge<C>,
        picks: &[Pick],
    ) {
        let mut columns: Vec<_> =
            self.columns.iter_mut().map(|column| column.coded.as_mut()).collect();
        let picked = picks.iter().filter_map(|pick| columns[pick.slot as usize].take());
        histogram::fill(
            judge.context,
            &judge.node.frame,
            self.samples,
            &mut picked.collect::<Vec<_>>(),
        );
    }

    fn outlook<C: Criterion<Sample = S>>(
        &self,
        judge: &Judge<C>,
        pick: Pick,
        screen: &mut Screen,
    ) -> Outlook {
        let (top_edge, top) = (f64::NEG_INFINITY, f64::INFINITY);
        let mut outlook = Outlook { pick, top_edge, top, varies: false, constant: false };
        let Some(column) = &self.columns[pick.slot as usize].coded else { return outlook };
        let only_bin = column.view().only_bin(judge);
        outlook.varies = only_bin.is_none() && !judge.context.source.is_categorical(pick.feature);
        outlook.constant = only_bin.is_some_and(|bin| {
            bin == column.bins.n_bins() || column.bins.single_value(bin).is_some()
        });
        if !outlook.constant && !judge.context.source.is_categorical(pick.feature) {
            outlook.top = f64::NEG_INFINITY;
            for &missing in column.view().missing_sides(judge) {
                screen.measure(judge, column.view(), missing);
                outlook.top_edge = outlook.top_edge.max(screen.top_edge);
                outlook.top = outlook.top.max(screen.top);
            }
        }
        outlook
    }

    fn examine<C: Criterion<Sample = S>>(&self, judge: &Judge<C>, picks: &[Pick], best: &mut Best) {
        let (context, width) = (judge.context, judge.context.criterion.width());
        let (mut screen, mut ladder, mut side) =
            (Screen::new(width), Ladder::default(), judge.side(&[]));
        for &pick in picks.iter().take_while(|_| !context.runtime.stopped()) {
            let Some(column) = &self.columns[pick.slot as usize].coded else {
                let rows = RowsRef { ids: self.ids, samples: self.samples };
                let values = context.source.gather(pick.feature, self.ids);
                search_values(judge, &mut side, &rows, pick, &values, best);
                continue;
            };
            if context.source.is_categorical(pick.feature) {
                category::search_histogram(judge, &mut side, pick, (&column.histogram, None), best);
                continue;
            }
            for &missing in column.view().missing_sides(judge) {
                screen.measure(judge, column.view(), missing);
                if screen.top <= best.floor() {
                    continue;
                }
                screen.offer_edges(
                    judge,
                    &mut side,
                    &mut ladder,
                    (column.view(), pick, missing),
                    best,
                );
                let mut next = screen.bins.start;
                loop {
                    let floor = best.floor();
                    let is_open = |&bin: &usize| screen.inside(bin) > floor;
                    let opens =
                        |bin: &usize| is_open(bin) && column.view().rows_in(judge, *bin) > 1;
                    let Some(start) = (next..screen.bins.end).find(opens) else { break };
                    next = (start..screen.bins.end)
                        .find(|bin| !is_open(bin))
                        .unwrap_or(screen.bins.end);
                    self.reopen(judge, pick, missing, &ladder, start..next, best);
                }
            }
        }
    }

    /// Offers `best` the best cut among the rows of some consecutive bins.
    fn reopen<C: Criterion<Sample = S>>(
        &self,
        judge: &Judge<C>,
        pick: Pick,
        missing: Missing,
        ladder: &Ladder,
        bins: Range<usize>,
        best: &mut Best,
    ) {
        let context = judge.context;
        if context.runtime.stopped() {
            return;
        }
        let codes = &self.coded_at(pick.slot).codes;
        let rows =
            rows_with_codes(context.runtime.level, codes, bins.start as u8..=(bins.end - 1) as u8);
        self.reopened.fetch_add(rows.len(), Ordering::Relaxed);
        let ids = self.ids_of(&rows);
        let samples: Vec<S> = rows.iter().map(|&row| self.samples[row as usize]).collect();
        let mut entries = bytemuck::zeroed_vec(rows.len());
        sort_values(&context.source.gather(pick.feature, &ids), &mut entries);
        best.varied |= !is_constant(&entries);

        let around = Some(ladder.around(bins.start, bins.end));
        let segment = Segment { pick, missing, entries: &entries, around, first_cut: 1 };
        sweep(
            judge,
            &mut judge.side(&samples),
            &RowsRef { ids: &ids, samples: &samples },
            &segment,
            best,
        );
    }

    fn coded_at(&self, slot: u32) -> &Coded<'_> {
        self.columns[slot as usize].coded.as_ref().expect("numeric features have codes")
    }

    /// The threshold between a bin and the next that has rows.
    pub fn threshold_after<C: Criterion>(&self, judge: &Judge<C>, pick: Pick, bin: u8) -> f64 {
        let next = self.coded_at(pick.slot).view().next_bin(judge, bin);
        let Some(next) = next else { return f64::INFINITY };
        let low = self.extreme(judge.context, pick, bin, f64::max);
        threshold_between(low, self.extreme(judge.context, pick, next, f64::min))
    }

    pub(super) fn extreme<C>(
        &self,
        context: &Context<C>,
        pick: Pick,
        bin: u8,
        pick_of: fn(f64, f64) -> f64,
    ) -> f64 {
        let column = self.coded_at(pick.slot);
        column.bins.single_value(bin).unwrap_or_else(|| {
            let rows = rows_with_codes(context.runtime.level, column.codes, bin..=bin);
            context
                .source
                .gather(pick.feature, &self.ids_of(&rows))
                .into_iter()
                .fold(f64::NAN, pick_of)
        })
    }
}

impl Coded<'_> {
    pub(super) fn n_tallies(&self) -> usize {
        usize::from(self.bins.n_bins()) + 1
    }
    fn view(&self) -> Histogram<'_> {
        Histogram { tallies: &self.histogram, mixed: self.bins.mixed() }
    }
}
