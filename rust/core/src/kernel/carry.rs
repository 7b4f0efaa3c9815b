//! Handing sorted columns down to a node's children.

use fearless_simd::{Level, dispatch, prelude::*, u8x64, u64x8};

use super::{Entry, LANES};

/// So many rows' marks fit in two vectors of bytes.
const MAX_VECTOR_ROWS: usize = 128;

/// Packs the entries of the rows that stay at the front, writes the `n_others` others to `others`, and
/// returns how many stay. A row's mark is one if it stays, plus twice the amount by which its index falls.
///
/// Every column holds the same rows, so one flat pass partitions them all.
#[inline(never)]
pub fn partition_entries(
    level: Level,
    entries: &mut [Entry],
    marks: &[u32],
    (others, n_others): (&mut [Entry], usize),
) -> usize {
    let (mut kept, mut index) = match marks.len() {
        ..=MAX_VECTOR_ROWS => {
            dispatch!(level, simd => by_vectors(simd, bytemuck::cast_slice_mut(entries), marks, bytemuck::cast_slice_mut(others)))
        }
        _ => (0, 0),
    };
    let others = &mut others[..n_others];
    // Each entry is written to both sides, and only one side moves on: there is no branch to miss.
    while index - kept < others.len() {
        let mark = marks[entries[index].row()];
        let entry = entries[index].renumbered(mark / 2);
        (entries[kept], others[index - kept]) = (entry, entry);
        (kept, index) = (kept + mark as usize % 2, index + 1);
    }
    for index in index..entries.len() {
        entries[kept] = entries[index].renumbered(marks[entries[index].row()] / 2);
        kept += 1;
    }
    kept
}

/// Starts on it, where looking up bytes in two whole vectors is one instruction. Returns how many entries
/// stayed, and how many were seen.
#[inline(always)]
fn by_vectors<S: Simd>(
    simd: S,
    entries: &mut [u64],
    marks: &[u32],
    others: &mut [u64],
) -> (usize, usize) {
    if S::u8s::LEN < 64 {
        return (0, 0);
    }
    let mut table = [0; MAX_VECTOR_ROWS];
    table.iter_mut().zip(marks).for_each(|(byte, &mark)| *byte = mark as u8);
    let (low, high) =
        (u8x64::from_slice(simd, &table[..64]), u8x64::from_slice(simd, &table[64..]));
    let (mut kept, mut index) = (0, 0);
    while index + LANES <= entries.len() && index - kept + LANES <= others.len() {
        let own = u64x8::from_slice(simd, &entries[index..][..LANES]);
        let marks =
            low.concat_swizzle_dyn(high, (own & 0xFF).to_bytes()).bitcast::<u64x8<S>>() & 0xFF;
        let (own, leaves) = (own - (marks >> 1), (marks & 1).simd_eq(0));
        own.compress(!leaves).store_slice(&mut entries[kept..][..LANES]);
        own.compress(leaves).store_slice(&mut others[index - kept..][..LANES]);
        (kept, index) = (kept + LANES - leaves.to_bitmask().count_ones() as usize, index + LANES);
    }
    (kept, index)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Cpu;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn parts_and_renumbers(stays in prop::collection::vec(any::<bool>(), 1..140), slack in 0..=LANES) {
            let place = |row: usize| stays[..row].iter().filter(|&&own| own == stays[row]).count();
            let marks: Vec<u32> = (0..stays.len()).map(|row| 2 * (row - place(row)) as u32 + u32::from(stays[row])).collect();
            let rows = (0..stays.len()).rev().chain(0..stays.len());
            let all: Vec<Entry> = (1000..).zip(rows).map(|(rank, row)| Entry::new(rank, row)).collect();
            let side = |wanted: bool| {
                let own = all.iter().filter(|entry| stays[entry.row()] == wanted);
                Vec::from_iter(own.map(|entry| Entry::new(entry.rank(), place(entry.row()))))
            };
            for cpu in [Cpu::Portable, Cpu::Avx2, Cpu::Avx512] {
                let (mut entries, count) = (all.clone(), side(false).len());
                let mut others = vec![Entry::new(0, 0); count + slack];
                let kept = partition_entries(cpu.level(), &mut entries, &marks, (&mut others, count));
                prop_assert_eq!((&entries[..kept], &others[..count]), (&side(true)[..], &side(false)[..]));
            }
        }
    }
}
