//! Sorting several short columns at once, one in each lane of a vector.
//!
//! A sorting network compares the same pairs of rows whatever their values, so it has no branches
//! to miss, and a vector minimum and maximum do one comparison for all columns. This one is
//! bitonic, with every comparison putting the lesser row first, so that rows past the end can be
//! taken as infinite and skipped.

use fearless_simd::{f64x8, prelude::*};

use super::Entry;

pub const LANES: usize = 8;
/// The network's cost per row grows with the square of its depth, and beyond this a radix sort wins.
pub const MAX_ROWS: usize = 4096;
/// Rows are sorted this many at a time in registers.
const BLOCK: usize = 8;

/// Sorts each of up to [`LANES`] columns of `rows` entries.
#[inline(always)]
pub fn sort_columns<S: Simd>(simd: S, columns: &mut [Entry], rows: usize) {
    // Every processor has a minimum of doubles, so entries are sorted as the bits of one.
    let (last, length) = (f64x8::splat(simd, f64::MAX), rows.next_multiple_of(BLOCK));
    let (mut few, mut many);
    let tile = if length <= 2 * BLOCK {
        few = [last; 2 * BLOCK];
        &mut few[..length]
    } else {
        many = vec![last; length];
        &mut many[..]
    };
    for (lane, column) in (0..LANES).zip(columns.chunks_exact(rows)) {
        for (row, entry) in tile.iter_mut().zip(column) {
            let bits = 1 << 62 | u64::from(entry.rank()) << 16 | entry.row() as u64;
            row.as_mut_array()[lane] = f64::from_bits(bits);
        }
    }
    sort_rows(tile);
    for (lane, column) in (0..LANES).zip(columns.chunks_exact_mut(rows)) {
        for (row, entry) in tile.iter().zip(column) {
            let bits = row.as_array()[lane].to_bits();
            *entry = Entry::new((bits >> 16) as u32, usize::from(bits as u16));
        }
    }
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
