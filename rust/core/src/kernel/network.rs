//! Sorting several short columns at once, one in each lane of a vector.
//!
//! A sorting network compares the same pairs of rows whatever their values, so it has no branches
//! to miss, and a vector minimum and maximum do one comparison for all columns. This one is
//! bitonic, with every comparison putting the lesser row first, so that rows past the end can be
//! taken as infinite and skipped.

use fearless_simd::{f64x8, mask64x8, prelude::*, u64x8};

use super::{Entry, LANES};

/// The network's cost per row grows with the square of its depth, and beyond this a radix sort wins.
pub const MAX_ROWS: usize = 1 << 12;
/// Rows are sorted this many at a time in registers.
const BLOCK: usize = 8;

/// Every processor has a minimum of doubles, so a key is the bits of a positive one: three that keep it
/// normal, then the leading bits of the value, then the row.
const SHIFT: u32 = 3;
const LEAD: u64 = 1 << (64 - SHIFT);
const ROW: u64 = MAX_ROWS as u64 - 1;
const MISSING: u64 = (2 * LEAD - 1) & !ROW;
/// The bits of a value that its key leaves out.
const DROPPED: u64 = ((MAX_ROWS as u64) << SHIFT) - 1;

/// Fills `out` with the first columns of a tile, each in order and ranked. In the lanes `of_levels`, a
/// negative value is missing. Returns the lanes in which different values may share a rank.
#[inline(always)]
pub fn sort_tile<S: Simd>(
    simd: S,
    tile: &[[f64; LANES]],
    of_levels: u64,
    out: &mut [Entry],
) -> u64 {
    let splat = |bits: u64| u64x8::splat(simd, bits);
    let (lowest, anything) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::NEG_INFINITY));
    let lowest = mask64x8::from_bitmask(simd, of_levels).select(lowest, anything);
    let (padding, length) = (f64x8::splat(simd, f64::MAX), tile.len().next_multiple_of(BLOCK));
    let (mut few, mut many);
    let keys = if length <= 2 * BLOCK {
        few = [padding; 2 * BLOCK];
        &mut few[..length]
    } else {
        many = vec![padding; length];
        &mut many[..]
    };
    let mut all_bits = splat(0);
    for ((row, values), out) in (0u64..).zip(tile).zip(&mut *keys) {
        let values = f64x8::from_slice(simd, values) + 0.0;
        let bits: u64x8<S> = values.bitcast();
        let key = (bits ^ values.simd_lt(0.0).select(splat(!0), splat(1 << 63))) >> SHIFT;
        let key = values.simd_ge(lowest).select(key & !ROW | LEAD, splat(MISSING));
        *out = (key | row).bitcast();
        all_bits |= bits;
    }
    sort_rows(keys);

    let (mut ranks, mut last) = (splat(0), f64x8::splat(simd, 0.0));
    let mut tied = mask64x8::from_bitmask(simd, 0);
    for key in &mut keys[..tile.len()] {
        let bits: u64x8<S> = key.bitcast();
        let value: f64x8<S> = (bits & !ROW).bitcast();
        let (is_tie, is_present) = (value.simd_eq(last), value.simd_lt(f64::from_bits(MISSING)));
        ranks += is_tie.select(splat(0), splat(Entry::new(1, 0).0));
        let entries = is_present.select(ranks, splat(Entry::new(Entry::MISSING, 0).0)) | bits & ROW;
        *key = entries.bitcast();
        (tied, last) = (tied | is_tie & is_present, value);
    }
    for (lane, column) in (0..LANES).zip(out.chunks_exact_mut(tile.len())) {
        for (entry, key) in column.iter_mut().zip(&*keys) {
            *entry = Entry(key.as_array()[lane].to_bits());
        }
    }
    (tied & !(all_bits & DROPPED).simd_eq(0)).to_bitmask()
}

#[inline(always)]
fn order<S: Simd>(low: &mut f64x8<S>, high: &mut f64x8<S>) {
    (*low, *high) = (low.min(*high), low.max(*high));
}

/// Applies comparisons to every block while it is in registers.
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
    in_blocks!(tile, 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7, 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
    let mut sorted = BLOCK;
    while sorted < tile.len() {
        for pair in tile.chunks_mut(2 * sorted) {
            let Some((first, second @ [_, ..])) = pair.split_at_mut_checked(sorted) else { break };
            for (low, high) in first.iter_mut().rev().zip(second) {
                order(low, high);
            }
            let mut distance = sorted / 2;
            while distance >= BLOCK {
                for part in pair.chunks_mut(2 * distance) {
                    let (first, second) = part.split_at_mut(distance.min(part.len()));
                    for (low, high) in first.iter_mut().zip(second) {
                        order(low, high);
                    }
                }
                distance /= 2;
            }
            in_blocks!(pair, 0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
        }
        sorted *= 2;
    }
}
