//! Stable partition in place, a vector at a time.

use bytemuck::{Pod, cast_slice_mut};
use fearless_simd::{Level, dispatch, prelude::*};

use super::Mask;

/// Room past the last item for a whole vector to be stored.
const SLACK: usize = 64;

/// Moves the items picked by `mask` to the front, keeping the order of both parts. The others,
/// `n_others` of them, pass through a buffer, so it is fastest to pick the larger part.
pub fn partition<T: Pod>(level: Level, items: &mut [T], mask: &Mask, n_others: usize) {
    let mut others = bytemuck::zeroed_vec::<T>(n_others + SLACK);
    match size_of::<T>() {
        1 => partition_u8(level, cast_slice_mut(items), mask, cast_slice_mut(&mut others)),
        4 => partition_u32(level, cast_slice_mut(items), mask, cast_slice_mut(&mut others)),
        8 => partition_u64::<1>(level, cast_slice_mut(items), mask, cast_slice_mut(&mut others)),
        16 => partition_u64::<2>(level, cast_slice_mut(items), mask, cast_slice_mut(&mut others)),
        size => unreachable!("no item has {size} bytes"),
    }
    let n_picked = items.len() - n_others;
    items[n_picked..].copy_from_slice(&others[..n_others]);
}

fn partition_u8(level: Level, items: &mut [u8], mask: &Mask, others: &mut [u8]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, items: &mut [u8], mask: &Mask, others: &mut [u8]) {
        // Only AVX-512 compresses bytes across 128-bit lanes in one step.
        match S::u8s::LEN {
            64 => compress::<S, S::u8s, 1>(simd, items, mask, others),
            _ => compress::<S, fearless_simd::u8x16<S>, 1>(simd, items, mask, others),
        }
    }
    dispatch!(level, simd => run(simd, items, mask, others));
}

fn partition_u32(level: Level, items: &mut [u32], mask: &Mask, others: &mut [u32]) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, items: &mut [u32], mask: &Mask, others: &mut [u32]) {
        compress::<S, S::u32s, 1>(simd, items, mask, others);
    }
    dispatch!(level, simd => run(simd, items, mask, others));
}

/// An item is `LANES` numbers.
fn partition_u64<const LANES: usize>(
    level: Level,
    items: &mut [u64],
    mask: &Mask,
    others: &mut [u64],
) {
    #[inline(always)]
    fn run<S: Simd, const LANES: usize>(
        simd: S,
        items: &mut [u64],
        mask: &Mask,
        others: &mut [u64],
    ) {
        compress::<S, S::u64s, LANES>(simd, items, mask, others);
    }
    dispatch!(level, simd => run::<_, LANES>(simd, items, mask, others));
}

/// Packs the picked items at the front and the others into `others`. An item fills `LANES` lanes.
#[inline(always)]
fn compress<S: Simd, V: SimdBase<S, Element: Copy>, const LANES: usize>(
    simd: S,
    lanes: &mut [V::Element],
    mask: &Mask,
    others: &mut [V::Element],
) {
    let (mut n_picked, mut n_others) = (0, 0);
    let vectors_end = lanes.len() - lanes.len() % V::LEN;
    for start in (0..vectors_end).step_by(V::LEN) {
        let item = start / LANES;
        let vector_bits = u64::MAX >> (64 - V::LEN / LANES);
        let mut bits = (mask.words[item / 64] >> (item % 64)) & vector_bits;
        if LANES == 2 {
            // Doubles each item's bit, for its two lanes.
            bits = (bits & 1 | (bits & 2) << 1 | (bits & 4) << 2 | (bits & 8) << 3) * 3;
        }
        let vector = V::from_slice(simd, &lanes[start..start + V::LEN]);
        // This store ends within the vector that was just read, so it overwrites no unread item.
        let picked = vector.compress(V::Mask::from_bitmask(simd, bits));
        picked.store_slice(&mut lanes[n_picked..n_picked + V::LEN]);
        let unpicked = vector.compress(V::Mask::from_bitmask(simd, !bits));
        unpicked.store_slice(&mut others[n_others..n_others + V::LEN]);
        n_picked += bits.count_ones() as usize;
        n_others += V::LEN - bits.count_ones() as usize;
    }
    // Without a branch: each value is written to both sides, and only one side advances.
    for lane in vectors_end..lanes.len() {
        let value = lanes[lane];
        let picked = usize::from(mask.get(lane / LANES));
        lanes[n_picked] = value;
        others[n_others] = value;
        n_picked += picked;
        n_others += 1 - picked;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Cpu;

    fn check<T: Pod + PartialEq + std::fmt::Debug>(picks: &[bool], item: impl Fn(usize) -> T) {
        let mask = Mask::from_fn(picks.len(), |row| picks[row]);
        let (picked, others): (Vec<_>, Vec<_>) = (0..picks.len()).partition(|&row| picks[row]);
        let expected: Vec<T> = picked.iter().chain(&others).map(|&row| item(row)).collect();
        for cpu in [Cpu::Portable, Cpu::Avx2, Cpu::Avx512] {
            let mut items: Vec<T> = (0..picks.len()).map(&item).collect();
            partition(cpu.level(), &mut items, &mask, others.len());
            assert_eq!(items, expected);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]
        #[test]
        fn is_a_stable_partition(picks in prop::collection::vec(any::<bool>(), 0..250)) {
            check(&picks, |row| row as u8);
            check(&picks, |row| row as u32);
            check(&picks, |row| row as f64);
            check(&picks, |row| [row as u64, !row as u64]);
        }
    }
}
