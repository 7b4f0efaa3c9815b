//! A node's histograms, each screened as soon as it is made, and the search among them.

use fearless_simd::dispatch;

use super::Histogram;
use super::builder::Tally;
use super::table::{BinnedTable, Part, Slot};
use crate::criterion::{Criterion, Newton, Summary, Sums};
use crate::split::best::{Best, Pick};
use crate::split::draw::search_drawn;
use crate::split::histogram::bounds::{self as screen, MARGIN, Screen};
use crate::split::histogram::cumulative::Ladder;
use crate::split::judge::Judge;
use crate::split::{Context, category};

/// One feature in one node.
#[derive(Default)]
pub struct Prospect {
    /// Empty if neither the node nor any below it can be split on the feature.
    histogram: Histogram,
    /// The most that a cut could gain.
    top: f64,
}

impl Prospect {
    pub fn is_open(&self) -> bool {
        !self.histogram.is_empty()
    }

    pub fn view(&self) -> screen::Histogram<'_> {
        screen::Histogram { tallies: self.histogram.as_flattened(), mixed: &[false; 256] }
    }
}

/// Screens the features of a node that is to be searched.
pub struct Surveyor<'a> {
    context: &'a Context<'a, Newton>,
    table: &'a BinnedTable,
    summary: Summary<Sums>,
}

impl<'a> Surveyor<'a> {
    pub fn new(
        context: &'a Context<'a, Newton>,
        table: &'a BinnedTable,
        summary: Summary<Sums>,
    ) -> Self {
        Self { context, table, summary }
    }

    pub fn survey(&self, tally: &Tally) -> Vec<Prospect> {
        let (table, runtime) = (self.table, self.context.runtime);
        let parts = runtime.map(tally.cells(), &table.parts, |part| {
            let (mut room, slots) = (Histogram::new(), &table.slots[part.slots.clone()]);
            let (histograms, mut prospects) = (tally.histograms(part, runtime), Vec::with_capacity(slots.len()));
            dispatch!(runtime.level, _ => for (histogram, slot) in histograms.into_iter().zip(slots) {
                prospects.push(self.appraise(&mut room, slot, histogram));
            });
            prospects
        });
        joined(parts)
    }

    #[inline(always)]
    fn appraise(&self, room: &mut Histogram, slot: &Slot, histogram: Histogram) -> Prospect {
        let Context { criterion, rules, source, .. } = self.context;
        let Some((absent, bins)) =
            histogram.split_last().filter(|_| !source.is_categorical(slot.feature))
        else {
            return Prospect { histogram, top: f64::INFINITY };
        };
        let (mut top, min_rows) = (f64::NEG_INFINITY, rules.min_leaf_rows.into());
        for &before in &[[0.0; 4], *absent][..1 + usize::from(absent[0] > 0.0)] {
            // A flag's loops unroll, and starting them would cost more than running them.
            top = top.max(if let Ok(flag) = <&[_; 2]>::try_from(bins) {
                criterion.top_gain(&self.summary, (before, flag), min_rows, &mut [[0.0; 4]; 2])
            } else {
                room.resize(room.len().max(bins.len()), [0.0; 4]);
                criterion.top_gain(&self.summary, (before, bins), min_rows, &mut room[..bins.len()])
            });
        }
        let prospect = Prospect { histogram, top: top + MARGIN * self.summary.cost };
        // A draw of features goes on past constant ones only, so it needs the others kept.
        let draws = rules.max_features < self.table.columns.len();
        let is_spent = prospect.top == f64::NEG_INFINITY
            && (!draws
                || prospect.histogram.iter().any(|bin| bin[0] == f64::from(self.summary.rows)));
        if is_spent { Prospect::default() } else { prospect }
    }
}

fn joined(parts: Vec<Vec<Prospect>>) -> Vec<Prospect> {
    let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    parts.into_iter().for_each(|mut part| all.append(&mut part));
    all
}

/// Turns a parent's prospects into its larger child's, given the tally of the smaller, and returns the
/// smaller's. A child without a surveyor gets none.
pub fn hand_down(
    tally: &Tally,
    prospects: &mut Vec<Prospect>,
    [larger, smaller]: [Option<Surveyor>; 2],
) -> Vec<Prospect> {
    let Some(any) = larger.as_ref().or(smaller.as_ref()).filter(|_| !prospects.is_empty()) else {
        prospects.clear();
        return Vec::new();
    };
    let (table, runtime, mut rest) = (any.table, any.context.runtime, &mut prospects[..]);
    let tasks = table
        .parts
        .iter()
        .map(|part| (part, rest.split_off_mut(..part.slots.len()).expect("parts cover the slots")));
    let parts = runtime.map(tally.cells(), tasks, |(part, inherited): (&Part, &mut [Prospect])| {
        let histograms = tally.histograms(part, runtime);
        let slots = &table.slots[part.slots.clone()];
        dispatch!(runtime.level, _ => hand_down_part(tally, (slots, histograms), inherited, [&larger, &smaller]))
    });
    prospects.truncate(if larger.is_some() { usize::MAX } else { 0 });
    joined(parts)
}

#[inline(always)]
fn hand_down_part(
    tally: &Tally,
    (slots, histograms): (&[Slot], Vec<Histogram>),
    inherited: &mut [Prospect],
    [larger, smaller]: [&Option<Surveyor>; 2],
) -> Vec<Prospect> {
    let (mut room, mut prospects) = (Histogram::new(), Vec::with_capacity(slots.len()));
    for ((prospect, slot), own) in inherited.iter_mut().zip(slots).zip(histograms) {
        let own = if prospect.is_open() { own } else { Histogram::new() };
        if let Some(larger) = larger.as_ref().filter(|_| prospect.is_open()) {
            let mut whole = std::mem::take(&mut prospect.histogram);
            if own.is_empty() {
                tally.add_usual(slot, -1.0, &mut whole);
            }
            for (sum, term) in whole.iter_mut().zip(&own) {
                *sum = std::array::from_fn(|channel| sum[channel] - term[channel]);
            }
            *prospect = larger.appraise(&mut room, slot, whole);
        }
        if let Some(smaller) = smaller {
            prospects.push(smaller.appraise(&mut room, slot, own));
        }
    }
    prospects
}

/// Returns the best cut, and the table's slot of each of the picks' slots. The likeliest feature goes
/// first, as its cut rules out most others.
pub fn search(
    judge: &Judge<Newton>,
    table: &BinnedTable,
    prospects: &[Prospect],
) -> (Best, Vec<usize>) {
    let slots: Vec<usize> =
        table.by_feature.iter().copied().filter(|&slot| prospects[slot].is_open()).collect();
    let features: Vec<u32> = slots.iter().map(|&slot| table.slots[slot].feature).collect();
    let (mut screen, mut ladder) =
        (Screen::new(judge.context.criterion.width()), Ladder::default());
    let best = search_drawn(judge, &features, |picks, best| {
        let mut side = judge.side(&[]);
        let prospect_of = |pick: &Pick| &prospects[slots[pick.slot as usize]];
        let is_numeric = |pick: &Pick| !judge.context.source.is_categorical(pick.feature);
        best.varied |= picks.iter().any(is_numeric);
        let numeric = picks.iter().filter(|pick| is_numeric(pick));
        let likeliest = numeric.max_by_key(|pick| prospect_of(pick).top.to_bits() as i64);
        for pick in likeliest.into_iter().chain(
            picks.iter().filter(|pick| likeliest.is_none_or(|first| first.slot != pick.slot)),
        ) {
            let (Prospect { top, .. }, histogram) = (prospect_of(pick), prospect_of(pick).view());
            if !is_numeric(pick) {
                let pool = table.columns[pick.feature as usize].pool();
                category::search_histogram(
                    judge,
                    &mut side,
                    *pick,
                    (histogram.tallies, pool),
                    best,
                );
            } else if *top > best.floor() {
                for &missing in histogram.missing_sides(judge) {
                    screen.measure(judge, histogram, missing);
                    screen.offer_edges(
                        judge,
                        &mut side,
                        &mut ladder,
                        (histogram, *pick, missing),
                        best,
                    );
                }
            }
        }
    });
    (best, slots)
}
