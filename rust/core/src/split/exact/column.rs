//! The best cut of one feature, given all of a node's rows.

use crate::criterion::Criterion;
use crate::kernel::{Entry, LANES, MAX_NETWORK_ROWS, sort_levels, sort_tile, sort_values};
use crate::split::best::{Best, Missing, Pick};
use crate::split::judge::Judge;
use crate::split::sweep::{RowsRef, Segment, sweep};
use crate::split::{Context, category, random};

/// Sorts the rows `ids` by each of some features. A categorical feature's ranks are its level codes.
pub fn sort_features<C>(context: &Context<C>, features: &[u32], ids: &[u32], out: &mut [Entry]) {
    let (source, level) = (context.source, context.runtime.level);
    // The network costs the same however many lanes it fills.
    if ids.len() <= MAX_NETWORK_ROWS >> (2 * 4usize.saturating_sub(features.len())) {
        let of_levels =
            features.iter().rfold(0, |bits, &own| 2 * bits + u64::from(source.is_categorical(own)));
        return source.with_tile(features, ids, |tile| sort_tile(level, tile, of_levels, out));
    }
    for (&feature, out) in features.iter().zip(out.chunks_exact_mut(ids.len())) {
        sort_gathered(context, feature, &source.gather(feature, ids), out);
    }
}

fn sort_gathered<C>(context: &Context<C>, feature: u32, values: &[f64], out: &mut [Entry]) {
    let sort = if context.source.is_categorical(feature) { sort_levels } else { sort_values };
    sort(values, out);
}

/// How many features to give [`sort_features`] at once.
pub fn features_per_sort(rows: usize) -> usize {
    if rows <= MAX_NETWORK_ROWS { LANES } else { 1 }
}

pub fn is_constant(entries: &[Entry]) -> bool {
    entries[0].rank() == entries[entries.len() - 1].rank()
}

/// Searches a feature from its values, in the order of the rows.
pub fn search_values<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    pick: Pick,
    values: &[f64],
    best: &mut Best,
) {
    let context = judge.context;
    if context.rules.random_cuts && !context.source.is_categorical(pick.feature) {
        let column = random::Column { rows: None, values, zeros: None };
        return random::RandomCuts::new(judge, rows.samples).search(side, pick, &column, best);
    }
    let mut entries = vec![Entry::new(0, 0); values.len()];
    sort_gathered(context, pick.feature, values, &mut entries);
    search_sorted(judge, side, rows, pick, &entries, best);
}

/// Searches a feature from its sorted entries.
#[inline(always)]
pub fn search_sorted<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    pick: Pick,
    entries: &[Entry],
    best: &mut Best,
) {
    if is_constant(entries) {
        return;
    }

    if judge.context.source.is_categorical(pick.feature) {
        return category::search_sorted(judge, side, rows.samples, pick, entries, best);
    }
    best.varied = true;
    if entries[entries.len() - 1].is_missing() {
        return search_with_missing(judge, side, rows, pick, entries, best);
    }
    let segment = Segment { pick, missing: Missing::Unseen, entries, around: None, first_cut: 1 };
    sweep(judge, side, rows, &segment, best);
}

#[inline(never)]
fn search_with_missing<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    pick: Pick,
    entries: &[Entry],
    best: &mut Best,
) {
    // With the missing rows last, the last cut parts them from all the rest. With them first, that
    // same cut would come first, and is skipped.
    let (present, absent) = entries.split_at(entries.partition_point(|entry| !entry.is_missing()));
    let rotated = [absent, present].concat();
    for (missing, entries, first_cut) in
        [(Missing::Right, entries, 1), (Missing::Left, &rotated, absent.len() + 1)]
    {
        sweep(
            judge,
            side,
            rows,
            &Segment { pick, missing, entries, around: None, first_cut },
            best,
        );
    }
}
