//! Putting a column's rows in the order of their values.

use fearless_simd::{Level, dispatch};

use super::{LANES, sorting_network};

/// A row in a sorted column. The high half is its rank, which is equal for equal values, and the lowest_bit
/// half is its index, so entries compare by value and then by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Entry(pub(super) u64);

impl Entry {
    /// The rank of NaN, which sorts last.
    pub const MISSING: u32 = u32::MAX;

    #[inline(always)]
    pub fn new(rank: u32, row: usize) -> Self {
        Self(u64::from(rank) << 32 | row as u64)
    }

    #[inline(always)]
    fn of_level(code: f64, row: usize) -> Self {
        Self::new(if code >= 0.0 { code as u32 } else { Self::MISSING }, row)
    }

    #[inline(always)]
    pub fn rank(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline(always)]
    pub fn is_missing(self) -> bool {
        self.rank() == Self::MISSING
    }

    /// The entry with its row's index lowered by `drop`.
    #[inline(always)]
    pub fn renumbered(self, drop: u32) -> Self {
        Self(self.0 - u64::from(drop))
    }
}

/// An integer that orders as the float does, with both zeros equal and NaN last.
#[inline(always)]
pub fn sortable(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    let key = bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
    if value.is_nan() { Entry::MISSING } else { key }
}

/// Fills `out` with the rows in increasing order of value, equal values in the order of their rows.
pub fn sort_values(values: &[f64], out: &mut [Entry]) {
    let exact = write_keys(values, out);
    sort_entries(out);
    if !exact {
        break_key_ties(|row| values[row], out);
    }
}

/// Fills `out` with the rows in increasing order of level code. The codes become the ranks.
pub fn sort_levels(codes: &[f64], out: &mut [Entry]) {
    for (row, (entry, &code)) in out.iter_mut().zip(codes).enumerate() {
        *entry = Entry::of_level(code, row);
    }
    sort_entries(out);
}

/// Sorts as many of a short tile's columns as `out` has room for, each as [`sort_values`] would, or as
/// [`sort_levels`] would if its lane's bit is set in `category_lanes`.
#[inline]
pub fn sort_tile(level: Level, tile: &[[f64; LANES]], category_lanes: u64, out: &mut [Entry]) {
    let inexact_lanes =
        dispatch!(level, simd => sorting_network::sort_tile(simd, tile, category_lanes, out));
    if inexact_lanes | category_lanes == 0 {
        return;
    }
    for (lane, entries) in (0..LANES).zip(out.chunks_exact_mut(tile.len())) {
        if category_lanes >> lane & 1 == 1 {
            for entry in entries {
                *entry = Entry::of_level(tile[entry.row()][lane], entry.row());
            }
        } else if inexact_lanes >> lane & 1 == 1 {
            break_key_ties(|row| tile[row][lane], entries);
        }
    }
}

/// Ranks rows by single-precision keys, and returns whether those tell all values apart.
#[inline(always)]
fn write_keys(values: &[f64], out: &mut [Entry]) -> bool {
    let mut exact = true;
    for value in values {
        exact &= (f64::from(*value as f32) == *value) | value.is_nan();
    }
    // Measuring from one of the values keeps close ones, such as timestamps, apart.
    let finite = || values.iter().copied().find(|value| value.is_finite());
    let origin = if exact { 0.0 } else { finite().unwrap_or(0.0) };
    for (row, (entry, value)) in out.iter_mut().zip(values).enumerate() {
        *entry = Entry::new(sortable((value - origin) as f32), row);
    }
    exact
}

/// Orders the rows that share a key by their full values, and ranks all rows anew.
fn break_key_ties(value_of: impl Fn(usize) -> f64, entries: &mut [Entry]) {
    let value = |entry: &Entry| value_of(entry.row());
    // Rows that share a key nearly always have equal values, which a branchless pass can confirm.
    let hides_difference = |pair: &[Entry]| {
        (pair[0].rank() == pair[1].rank()) & ((value(&pair[0]) - value(&pair[1])).abs() > 0.0)
    };
    if !entries.windows(2).fold(false, |any, pair| any | hides_difference(pair)) {
        return;
    }
    let mut rank = 0;
    for run in entries.chunk_by_mut(|a, b| a.rank() == b.rank()).filter(|run| !run[0].is_missing())
    {
        if !run.is_sorted_by(|a, b| value(a) <= value(b)) {
            run.sort_by(|a, b| (value(a) + 0.0).total_cmp(&(value(b) + 0.0)));
        }
        let mut previous = value(&run[0]);
        for entry in run {
            rank += u32::from(value(entry) != previous);
            previous = value(entry);
            *entry = Entry::new(rank, entry.row());
        }
        rank += 1;
    }
}

/// Sorts entries that start in the order of their rows, by a stable LSD radix sort of their ranks.
pub fn sort_entries(entries: &mut [Entry]) {
    let Some(first) = entries.first().map(|entry| entry.rank()) else { return };
    let varying_bits = entries.iter().fold(0, |bits, entry| bits | (entry.rank() ^ first));
    if varying_bits == 0 {
        return;
    }
    let lowest_bit = varying_bits.trailing_zeros();
    let passes = (32 - varying_bits.leading_zeros() - lowest_bit).div_ceil(8);
    if entries.len() < 32 * passes as usize {
        return entries.sort_unstable();
    }
    // A pass per byte of the ranks' bits that vary.
    let mut buffer = vec![Entry(0); entries.len()];
    let (mut from, mut to) = (&mut *entries, buffer.as_mut_slice());
    let mut counts = [[0u32; 256]; 4];
    let counts = &mut counts[..passes as usize];
    for entry in from.iter() {
        for (counts, byte) in counts.iter_mut().zip((entry.rank() >> lowest_bit).to_le_bytes()) {
            counts[usize::from(byte)] += 1;
        }
    }
    for (shift, starts) in (32 + lowest_bit..).step_by(8).zip(counts) {
        // Each bucket's count becomes the position where it starts.
        let mut position = 0;
        for start in starts.iter_mut() {
            position += std::mem::replace(start, position);
        }
        for entry in from.iter() {
            let start = &mut starts[usize::from((entry.0 >> shift) as u8)];
            to[*start as usize] = *entry;
            *start += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    if passes % 2 == 1 {
        to.copy_from_slice(from);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value() -> impl Strategy<Value = f64> {
        prop_oneof![
            any::<f64>(),
            any::<f32>().prop_map(f64::from),
            (-3..3).prop_map(f64::from),
            (0..50).prop_map(|step| 1.0 + f64::from(step) * f64::EPSILON),
            prop::sample::select(vec![f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY]),
        ]
    }

    #[test]
    fn the_longest_tiles_tell_apart_values_that_differ_in_any_one_bit() {
        for rows in [sorting_network::MAX_ROWS - 9, sorting_network::MAX_ROWS] {
            let starts = [0.0, -0.0, 1.0, -1.0, 1.7e18, -1.7e18, f64::MIN_POSITIVE, -1e308];
            let flipped =
                |row: usize, start: f64| f64::from_bits(start.to_bits() ^ 1 << (row * 7 % 52));
            let tile = Vec::from_iter((0..rows).map(|row| starts.map(|start| flipped(row, start))));
            for cpu in [crate::Cpu::Portable, crate::Cpu::Avx2, crate::Cpu::Avx512] {
                let mut entries = vec![Entry(0); LANES * rows];
                sort_tile(cpu.level(), &tile, 0, &mut entries);
                for (lane, entries) in entries.chunks(rows).enumerate() {
                    let value = |entry: Entry| tile[entry.row()][lane];
                    assert!(entries.is_sorted_by(|a, b| a < b));
                    for pair in entries.windows(2) {
                        let by_rank = pair[0].rank().cmp(&pair[1].rank());
                        assert_eq!(Some(by_rank), value(pair[0]).partial_cmp(&value(pair[1])));
                    }
                }
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn orders_and_ranks_as_the_values_compare(
            mut values in prop::collection::vec(value(), 0..400),
            narrow in any::<bool>(),
        ) {
            if narrow {
                values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
            }
            let mut entries = vec![Entry(0); values.len()];
            sort_values(&values, &mut entries);
            let key = |row: usize| (values[row].is_nan(), Some(values[row]).filter(|v| !v.is_nan()));
            let mut expected: Vec<usize> = (0..values.len()).collect();
            expected.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap());
            prop_assert_eq!(entries.iter().map(|entry| entry.row()).collect::<Vec<_>>(), expected);
            for pair in entries.windows(2) {
                let order = key(pair[0].row()).partial_cmp(&key(pair[1].row()));
                prop_assert_eq!(Some(pair[0].rank().cmp(&pair[1].rank())), order);
                prop_assert_eq!(pair[1].is_missing(), values[pair[1].row()].is_nan());
            }
        }

        #[test]
        fn columns_sort_together_as_they_do_alone(
            mut tile in prop::collection::vec(prop::array::uniform8(value()), 1..250),
            lanes in 1..=LANES,
        ) {
            tile.iter_mut().for_each(|row| row[1] = (row[1] % 5.0).trunc());
            let mut alone = vec![Entry(0); lanes * tile.len()];
            for (lane, out) in alone.chunks_mut(tile.len()).enumerate() {
                let sort = if lane == 1 { sort_levels } else { sort_values };
                sort(&Vec::from_iter(tile.iter().map(|row| row[lane])), out);
            }
            let runs = |entries: &[Entry]| -> Vec<Vec<_>> {
                let runs = entries.chunk_by(|a, b| a.rank() == b.rank());
                runs.map(|run| run.iter().map(|entry| (entry.row(), entry.is_missing())).collect()).collect()
            };
            for cpu in [crate::Cpu::Portable, crate::Cpu::Avx2, crate::Cpu::Avx512] {
                let mut together = vec![Entry(0); alone.len()];
                sort_tile(cpu.level(), &tile, 0b10, &mut together);
                for (lane, (in_tile, by_itself)) in together.chunks(tile.len()).zip(alone.chunks(tile.len())).enumerate() {
                    prop_assert_eq!(runs(in_tile), runs(by_itself));
                    prop_assert!(in_tile.is_sorted() && (lane != 1 || in_tile == by_itself));
                }
            }
        }
    }
}
