//! Partitioning a node's sorted columns between its children, so that neither has to sort again.
//!
//! This is the presorting of SLIQ and SPRINT: a stable partition of a sorted column is sorted.

use fearless_simd::{Level, dispatch, prelude::*, u8x64, u64x8};

use super::{Entry, LANES};

/// The marks of this many rows fit in two vectors of bytes.
const MAX_VECTOR_ROWS: usize = 128;

/// Packs the entries of the rows that stay at the front of `entries`, writes the `n_moved` entries of
/// the other rows to `moved`, and returns how many stay. Rows are renumbered within their side.
///
/// `marks` has a number per row. Its lowest bit is set if the row stays, and its other bits say how far
/// the row's index falls. `moved` may be longer than `n_moved`, which lets vectors finish the job.
///
/// Every column holds the same rows, so one flat pass over `entries` partitions all columns.
#[inline(never)]
pub fn partition_entries(
    level: Level,
    entries: &mut [Entry],
    marks: &[u32],
    moved: &mut [Entry],
    n_moved: usize,
) -> usize {
    let (mut n_kept, mut n_seen) = (0, 0);
    if marks.len() <= MAX_VECTOR_ROWS {
        let entry_bits = bytemuck::cast_slice_mut(entries);
        let moved_bits = bytemuck::cast_slice_mut(moved);
        (n_kept, n_seen) =
            dispatch!(level, simd => partition_by_vectors(simd, entry_bits, marks, moved_bits));
    }
    let moved = &mut moved[..n_moved];
    // Branchless partition: each entry is written to both sides, and only one side advances.
    while n_seen - n_kept < moved.len() {
        let mark = marks[entries[n_seen].row()];
        let entry = entries[n_seen].renumbered(mark / 2);
        entries[n_kept] = entry;
        moved[n_seen - n_kept] = entry;
        n_kept += mark as usize % 2;
        n_seen += 1;
    }
    // Every row that moves has moved, so the rest stay.
    for index in n_seen..entries.len() {
        entries[n_kept] = entries[index].renumbered(marks[entries[index].row()] / 2);
        n_kept += 1;
    }
    n_kept
}

/// Partitions the leading entries with AVX-512, where a lookup in a table of 128 bytes is one
/// instruction. Returns how many entries stayed and how many were seen; none on narrower vectors.
#[inline(always)]
fn partition_by_vectors<S: Simd>(
    simd: S,
    entries: &mut [u64],
    marks: &[u32],
    moved: &mut [u64],
) -> (usize, usize) {
    if S::u8s::LEN < 64 {
        return (0, 0);
    }
    let mut table = [0; MAX_VECTOR_ROWS];
    for (byte, &mark) in table.iter_mut().zip(marks) {
        *byte = mark as u8;
    }
    let low_table = u8x64::from_slice(simd, &table[..64]);
    let high_table = u8x64::from_slice(simd, &table[64..]);
    let (mut n_kept, mut n_seen) = (0, 0);
    while n_seen + LANES <= entries.len() && n_seen - n_kept + LANES <= moved.len() {
        let block = u64x8::from_slice(simd, &entries[n_seen..][..LANES]);
        let rows = (block & 0xFF).to_bytes();
        let marks = low_table.concat_swizzle_dyn(high_table, rows).bitcast::<u64x8<S>>() & 0xFF;
        let renumbered = block - (marks >> 1);
        let moves = (marks & 1).simd_eq(0);
        renumbered.compress(!moves).store_slice(&mut entries[n_kept..][..LANES]);
        renumbered.compress(moves).store_slice(&mut moved[n_seen - n_kept..][..LANES]);
        n_kept += LANES - moves.to_bitmask().count_ones() as usize;
        n_seen += LANES;
    }
    (n_kept, n_seen)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Cpu;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn partitions_and_renumbers(stays in prop::collection::vec(any::<bool>(), 1..140), slack in 0..=LANES) {
            let place = |row: usize| stays[..row].iter().filter(|&&earlier| earlier == stays[row]).count();
            let marks: Vec<u32> = (0..stays.len()).map(|row| 2 * (row - place(row)) as u32 + u32::from(stays[row])).collect();
            let rows = (0..stays.len()).rev().chain(0..stays.len());
            let all: Vec<Entry> = (1000..).zip(rows).map(|(rank, row)| Entry::new(rank, row)).collect();
            let side = |wanted: bool| {
                let on_side = all.iter().filter(|entry| stays[entry.row()] == wanted);
                Vec::from_iter(on_side.map(|entry| Entry::new(entry.rank(), place(entry.row()))))
            };
            for cpu in [Cpu::Portable, Cpu::Avx2, Cpu::Avx512] {
                let (mut entries, count) = (all.clone(), side(false).len());
                let mut others = vec![Entry::new(0, 0); count + slack];
                let kept = partition_entries(cpu.level(), &mut entries, &marks, &mut others, count);
                prop_assert_eq!((&entries[..kept], &others[..count]), (&side(true)[..], &side(false)[..]));
            }
        }
    }
}
