//! Counting rows that each add to every channel, as those of several outputs do.

use fearless_simd::{f64x4, prelude::*};

use super::bin::{Block, blocks_per_bin};
use super::counts::{CountedRows, Lane};

/// Adds `rows` to the `bins` of some lanes, or with a `sign` of minus one subtracts them.
#[inline(always)]
pub fn add_rows<S: Simd>(
    simd: S,
    lanes: &[Lane],
    rows: CountedRows,
    sign: f64,
    bins: &mut [Block],
) {
    match blocks_per_bin(rows.channels) {
        // With the length known, a row's terms stay in registers.
        2 => add_to_bins(simd, lanes, rows, sign, bins, 2),
        blocks => add_to_bins(simd, lanes, rows, sign, bins, blocks),
    }
}

#[inline(always)]
fn add_to_bins<S: Simd>(
    simd: S,
    lanes: &[Lane],
    CountedRows { table, rows, targets, vectors, .. }: CountedRows,
    sign: f64,
    bins: &mut [Block],
    blocks: usize,
) {
    for &row in rows {
        let row = row as usize;
        let first = f64x4::from_slice(simd, &[targets[row].weight, 0.0, 1.0, 0.0]) * sign;
        let vector = &vectors[row * (blocks - 1)..][..blocks - 1];
        for lane in lanes {
            let rank = usize::from(table.ranks(lane.column)[row]);
            let bin = &mut bins[(lane.first_bin + rank) * blocks..][..blocks];
            bin[0].add(simd, first);
            for (sums, terms) in bin[1..].iter_mut().zip(vector) {
                sums.add(simd, f64x4::from_slice(simd, terms) * sign);
            }
        }
    }
}
