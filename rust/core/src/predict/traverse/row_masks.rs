//! Sets of a block's rows as bits, and the sets that pass each test of a feature.

use super::BLOCK_ROWS;
use crate::model::Rule;

const MASK_BYTES: usize = BLOCK_ROWS / 8;
/// A feature's look-up tables may take this many bits, and so many more for each level that sets list.
const LOOK_UP_BITS: usize = 1 << 26;
const LOOK_UP_BITS_PER_LEVEL: usize = 128;

/// A bit for each row of a block. Bit `b` of byte `i` is row `32 b + i`, an order that is cheap to
/// [`transpose`].
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct RowMask(pub [u64; MASK_BYTES / 8]);

pub const EMPTY: RowMask = RowMask([0; _]);
pub const FULL: RowMask = RowMask([u64::MAX; _]);

impl RowMask {
    #[inline(always)]
    fn insert(&mut self, row: usize) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.0);
        bytes[row % MASK_BYTES] |= 1 << (row / MASK_BYTES);
    }

    #[inline(always)]
    fn of_rows(includes: impl Fn(usize) -> bool) -> Self {
        let mut bytes = [0u8; MASK_BYTES];
        for bit in 0..8 {
            for (index, byte) in bytes.iter_mut().enumerate() {
                *byte |= u8::from(includes(MASK_BYTES * bit + index)) << bit;
            }
        }
        Self(bytemuck::cast(bytes))
    }
}

#[inline(always)]
pub fn or(a: RowMask, b: RowMask) -> RowMask {
    RowMask(std::array::from_fn(|word| a.0[word] | b.0[word]))
}

#[inline(always)]
pub fn and(a: RowMask, b: RowMask) -> RowMask {
    RowMask(std::array::from_fn(|word| a.0[word] & b.0[word]))
}

#[inline(always)]
pub fn xor(a: RowMask, b: RowMask) -> RowMask {
    RowMask(std::array::from_fn(|word| a.0[word] ^ b.0[word]))
}

/// Turns eight masks into a byte for each row, whose bit `b` is from mask `b`; or back. Each 8 by 8 matrix
/// of bits is transposed by swapping blocks of four, two and one (Warren, "Hacker's Delight", 7-3).
#[inline(always)]
pub fn transpose(masks: [RowMask; 8]) -> [RowMask; 8] {
    #[inline(always)]
    fn swap_blocks<const SIZE: usize>(masks: &mut [[u64; 4]; 8], low_bits: u8) {
        let low_bits = u64::from_ne_bytes([low_bits; 8]);
        for pair in 0..4 {
            let first = pair / SIZE * 2 * SIZE + pair % SIZE;
            let (upper, lower) = (masks[first], masks[first + SIZE]);
            let differing: [u64; 4] =
                std::array::from_fn(|word| ((upper[word] >> SIZE) ^ lower[word]) & low_bits);
            masks[first] = std::array::from_fn(|word| upper[word] ^ (differing[word] << SIZE));
            masks[first + SIZE] = std::array::from_fn(|word| lower[word] ^ differing[word]);
        }
    }
    let mut masks = std::array::from_fn(|bit| masks[bit].0);
    swap_blocks::<4>(&mut masks, 0x0f);
    swap_blocks::<2>(&mut masks, 0x33);
    swap_blocks::<1>(&mut masks, 0x55);
    masks.map(RowMask)
}

/// The distinct tests of one feature. Its masks are the missing rows, then the rows at or below each
/// threshold, and then the rows that each set lists.
pub struct FeatureTests {
    pub feature: usize,
    /// In increasing order.
    thresholds: Vec<f64>,
    sets: LevelSets,
}

/// Which levels each set lists. One look-up answers for eight sets.
struct LevelSets {
    n_sets: usize,
    /// The length of a group's table. Its last byte is zero, and stands for every higher level.
    n_levels: usize,
    /// For each group of eight sets and each level, a bit for each set.
    tables: Vec<u8>,
}

impl FeatureTests {
    /// The place of the missing rows' mask.
    pub const MISSING: usize = 0;

    /// Also returns the place of each rule's mask. `None` if the sets would take too much memory.
    pub fn new(feature: usize, rules: &[Rule<&[u32]>]) -> Option<(Self, Vec<usize>)> {
        let (mut thresholds, mut sets) = (Vec::new(), Vec::new());
        for rule in rules {
            match *rule {
                Rule::Threshold(threshold) => thresholds.push(threshold),
                _ => sets.extend(rule.levels().copied()),
            }
        }
        thresholds.sort_unstable_by(f64::total_cmp);
        thresholds.dedup();
        sets.sort_unstable();
        sets.dedup();
        let place = |rule: &Rule<&[u32]>| match *rule {
            Rule::Threshold(threshold) => {
                1 + thresholds.partition_point(|&other| other < threshold)
            }
            _ => {
                let set = rule.levels().copied().unwrap_or_default();
                let before = sets.partition_point(|&other| other < set);
                1 + thresholds.len() + before
            }
        };
        let places = rules.iter().map(place).collect();
        Some((Self { feature, thresholds, sets: LevelSets::new(&sets)? }, places))
    }

    pub fn n_masks(&self) -> usize {
        1 + self.thresholds.len() + self.sets.n_sets
    }

    #[inline(always)]
    pub fn write_masks(&self, values: &[f64; BLOCK_ROWS], out: &mut [RowMask]) {
        let any_missing = values.iter().fold(false, |any, value| any | value.is_nan());
        out[Self::MISSING] =
            if any_missing { RowMask::of_rows(|row| values[row].is_nan()) } else { EMPTY };
        let (by_threshold, by_set) = out[1..].split_at_mut(self.thresholds.len());
        if !by_threshold.is_empty() {
            self.write_threshold_masks(values, by_threshold);
        }
        if !by_set.is_empty() {
            self.sets.write_masks(values, by_set);
        }
    }

    /// Puts each row in the mask of the first threshold that it passes, and carries it on to the later ones.
    #[inline(always)]
    fn write_threshold_masks(&self, values: &[f64; BLOCK_ROWS], out: &mut [RowMask]) {
        const FEW_THRESHOLDS: usize = 4;
        let thresholds = &self.thresholds[..];
        if thresholds.len() <= FEW_THRESHOLDS {
            for (mask, &threshold) in out.iter_mut().zip(thresholds) {
                *mask = RowMask::of_rows(|row| values[row] <= threshold);
            }
            return;
        }
        // All rows take each step of their binary searches together, so that none waits for its last.
        let mut firsts = [0u32; BLOCK_ROWS];
        let mut n_candidates = thresholds.len();
        while n_candidates > 1 {
            let half = n_candidates / 2;
            // In a loop of its own, the comparison is done in vectors. Beside the load it would be a branch.
            let probes: [f64; BLOCK_ROWS] =
                std::array::from_fn(|row| thresholds[firsts[row] as usize + half - 1]);
            for ((first, value), probe) in firsts.iter_mut().zip(values).zip(&probes) {
                *first += u32::from(value > probe) * half as u32;
            }
            n_candidates -= half;
        }
        out.fill(EMPTY);
        for (row, (&first, &value)) in firsts.iter().zip(values).enumerate() {
            // NaN fails, and so does a value above every threshold.
            if value <= thresholds[first as usize] {
                out[first as usize].insert(row);
            }
        }
        let mut so_far = EMPTY;
        for mask in out {
            so_far = or(so_far, *mask);
            *mask = so_far;
        }
    }
}

impl LevelSets {
    fn new(sets: &[&[u32]]) -> Option<Self> {
        let highest = sets.iter().filter_map(|set| set.last()).max();
        let n_levels = highest.map_or(1, |&level| level as usize + 2);
        let n_listed: usize = sets.iter().map(|set| set.len()).sum();
        let n_bytes = sets.len().div_ceil(8).saturating_mul(n_levels);
        if n_bytes > (LOOK_UP_BITS + LOOK_UP_BITS_PER_LEVEL * n_listed) / 8 {
            return None;
        }
        let mut tables = vec![0; n_bytes];
        for (table, group) in tables.chunks_exact_mut(n_levels).zip(sets.chunks(8)) {
            for (bit, set) in group.iter().enumerate() {
                set.iter().for_each(|&level| table[level as usize] |= 1 << bit);
            }
        }
        Some(Self { n_sets: sets.len(), n_levels, tables })
    }

    #[inline(always)]
    fn write_masks(&self, values: &[f64; BLOCK_ROWS], out: &mut [RowMask]) {
        let (unlisted, mut levels) = (self.n_levels - 1, [0; BLOCK_ROWS]);
        for (level, &value) in levels.iter_mut().zip(values) {
            // NaN and negative values are no level's code.
            *level = if value >= 0.0 { unlisted.min(value as u32 as usize) } else { unlisted };
        }
        let mut bytes = [0; BLOCK_ROWS];
        for (masks, table) in out.chunks_mut(8).zip(self.tables.chunks_exact(self.n_levels)) {
            for (byte, &level) in bytes.iter_mut().zip(&levels) {
                *byte = table[level];
            }
            let words: [[u64; 4]; 8] = bytemuck::cast(bytes);
            masks.copy_from_slice(&transpose(words.map(RowMask))[..masks.len()]);
        }
    }
}
