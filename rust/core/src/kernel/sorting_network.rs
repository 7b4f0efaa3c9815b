//! Sorting several short columns at once, one in each lane of a vector.
//!
//! A sorting network compares the same pairs of rows whatever their values, so it has no branches
//! to miss, and a vector minimum and maximum do one comparison for all columns. This one is
//! Batcher's bitonic sort, in the form where every comparison puts the lesser row first, so that rows
//! past the end can be taken as infinite and skipped.

use fearless_simd::{f64x8, mask64x8, prelude::*, u64x8};

use super::{Entry, LANES};

/// The network's cost per row grows with the square of its depth, and beyond this a radix sort wins.
pub const MAX_ROWS: usize = 1 << 12;
/// Rows are sorted this many at a time in registers.
const BLOCK: usize = 8;

/// Every processor has a vector minimum of doubles, but not of 64-bit integers. So a sort key is the
/// bits of a positive double: a prefix that keeps it normal, the value's leading bits, and the row.
const PREFIX_BITS: u32 = 3;
const PREFIX: u64 = 1 << (64 - PREFIX_BITS);
const ROW_MASK: u64 = MAX_ROWS as u64 - 1;
/// The key of a missing value, which sorts after all others.
const MISSING_KEY: u64 = (2 * PREFIX - 1) & !ROW_MASK;
/// The bits of a value that its key leaves out.
const DROPPED_MASK: u64 = ((MAX_ROWS as u64) << PREFIX_BITS) - 1;

/// Fills `out` with the first columns of a tile, each sorted and ranked.
///
/// `category_lanes` has a bit for each lane of level codes, where a negative value is missing. The
/// result has a bit for each lane in which different values may share a rank, as keys drop low bits.
#[inline(always)]
pub fn sort_tile<S: Simd>(
    simd: S,
    tile: &[[f64; LANES]],
    category_lanes: u64,
    out: &mut [Entry],
) -> u64 {
    let splat = |bits: u64| u64x8::splat(simd, bits);
    let lowest_present = mask64x8::from_bitmask(simd, category_lanes)
        .select(f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::NEG_INFINITY));
    let padding = f64x8::splat(simd, f64::MAX);
    let padded_rows = tile.len().next_multiple_of(BLOCK);
    let (mut on_stack, mut on_heap);
    let keys = if padded_rows <= 2 * BLOCK {
        on_stack = [padding; 2 * BLOCK];
        &mut on_stack[..padded_rows]
    } else {
        on_heap = vec![padding; padded_rows];
        &mut on_heap[..]
    };
    let mut bits_in_use = splat(0);
    for ((row, values), key) in (0u64..).zip(tile).zip(&mut *keys) {
        // Adding zero turns -0.0 into 0.0.
        let values = f64x8::from_slice(simd, values) + 0.0;
        let bits: u64x8<S> = values.bitcast();
        let ordered_bits = bits ^ values.simd_lt(0.0).select(splat(!0), splat(1 << 63));
        let value_key = (ordered_bits >> PREFIX_BITS) & !ROW_MASK | PREFIX;
        let value_key = values.simd_ge(lowest_present).select(value_key, splat(MISSING_KEY));
        *key = (value_key | row).bitcast();
        bits_in_use |= bits;
    }
    sort_rows(keys);

    // Each key becomes an entry: its rank, which rises where the value does, and its row.
    let mut ranks = splat(0);
    let mut previous = f64x8::splat(simd, 0.0);
    let mut has_ties = mask64x8::from_bitmask(simd, 0);
    for key in &mut keys[..tile.len()] {
        let bits: u64x8<S> = key.bitcast();
        let value: f64x8<S> = (bits & !ROW_MASK).bitcast();
        let is_tie = value.simd_eq(previous);
        let is_present = value.simd_lt(f64::from_bits(MISSING_KEY));
        ranks += is_tie.select(splat(0), splat(Entry::new(1, 0).0));
        let rank_bits = is_present.select(ranks, splat(Entry::new(Entry::MISSING, 0).0));
        *key = (rank_bits | bits & ROW_MASK).bitcast();
        has_ties |= is_tie & is_present;
        previous = value;
    }
    for (lane, column) in (0..LANES).zip(out.chunks_exact_mut(tile.len())) {
        for (entry, key) in column.iter_mut().zip(&*keys) {
            *entry = Entry(key.as_array()[lane].to_bits());
        }
    }
    let lost_bits = !(bits_in_use & DROPPED_MASK).simd_eq(0);
    (has_ties & lost_bits).to_bitmask()
}

#[inline(always)]
fn compare_exchange<S: Simd>(low: &mut f64x8<S>, high: &mut f64x8<S>) {
    (*low, *high) = (low.min(*high), low.max(*high));
}

/// Compares and exchanges the listed pairs of rows in every block, while it is in registers.
macro_rules! in_blocks {
    ($tile:expr, $($low:literal $high:literal),*) => {
        for block in $tile.as_chunks_mut::<BLOCK>().0 {
            let mut rows = *block;
            $((rows[$low], rows[$high]) = (rows[$low].min(rows[$high]), rows[$low].max(rows[$high]));)*
            *block = rows;
        }
    };
}

#[inline(always)]
fn sort_rows<S: Simd>(tile: &mut [f64x8<S>]) {
    // A network of 19 comparisons sorts each block, and bitonic merges then double the sorted runs.
    in_blocks!(tile, 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7, 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
    let mut sorted = BLOCK;
    while sorted < tile.len() {
        for pair in tile.chunks_mut(2 * sorted) {
            if pair.len() <= sorted {
                break;
            }
            let (first, second) = pair.split_at_mut(sorted);
            for (low, high) in first.iter_mut().rev().zip(second) {
                compare_exchange(low, high);
            }
            let mut distance = sorted / 2;
            while distance >= BLOCK {
                for part in pair.chunks_mut(2 * distance) {
                    let (first, second) = part.split_at_mut(distance.min(part.len()));
                    for (low, high) in first.iter_mut().zip(second) {
                        compare_exchange(low, high);
                    }
                }
                distance /= 2;
            }
            in_blocks!(pair, 0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
        }
        sorted *= 2;
    }
}
