//! Bit masks of rows, and selecting rows by their bin codes.

use std::ops::RangeInclusive;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// A bit per row.
#[derive(Clone)]
pub struct Mask {
    /// Bits past the last row are zero.
    pub(super) words: Vec<u64>,
}

impl Mask {
    /// The rows, of `0..rows`, for which `is_set` holds. It is called in order.
    pub fn from_fn(rows: usize, mut is_set: impl FnMut(usize) -> bool) -> Self {
        let word = |start: usize| {
            let bits =
                (start..rows.min(start + 64)).map(|row| u64::from(is_set(row)) << (row % 64));
            bits.fold(0, |word, bit| word | bit)
        };
        Self { words: (0..rows).step_by(64).map(word).collect() }
    }

    /// Of `0..n_rows`, the `rows`, which are in increasing order.
    pub fn of_rows(n_rows: usize, rows: &[u32]) -> Self {
        let mut words = vec![0; n_rows.div_ceil(64)];
        // The word stays in a register, as reading it back would wait for the last store.
        let (mut index, mut word) = (0, 0);
        for &row in rows {
            let is_same_word = row as usize / 64 == index;
            word = std::hint::select_unpredictable(is_same_word, word, 0) | 1 << (row % 64);
            index = row as usize / 64;
            words[index] = word;
        }
        Self { words }
    }

    /// The rows whose code is below `limit` or equal to `also`.
    pub fn of_codes(level: Level, codes: &[u8], limit: u8, also: Option<u8>) -> Self {
        let words = dispatch!(level, simd => words_of(simd, codes, #[inline(always)] |codes| {
            let extra = also.map_or(0, |code| codes.simd_eq(code).to_bitmask());
            codes.simd_lt(limit).to_bitmask() | extra
        }));
        Self { words }
    }

    /// A bit per item of `rows`, set where that row's code is picked.
    pub fn by_code(
        level: Level,
        codes: &[u8],
        rows: &[u32],
        is_picked: impl Fn(u8) -> bool,
    ) -> Self {
        let unpicked: [u8; 256] = std::array::from_fn(|code| u8::from(!is_picked(code as u8)));
        let flags: Vec<u8> =
            rows.iter().map(|&row| unpicked[usize::from(codes[row as usize])]).collect();
        Self::of_codes(level, &flags, 1, None)
    }

    /// Bit `i` of a word is for its `i`-th row. Bits past the last of `rows` rows are ignored.
    pub fn from_words(rows: usize, word: impl FnMut() -> u64) -> Self {
        let mut mask =
            Self { words: std::iter::repeat_with(word).take(rows.div_ceil(64)).collect() };
        mask.clear_past(rows);
        mask
    }

    pub fn into_words(self) -> Vec<u64> {
        self.words
    }

    pub fn flip(&mut self, row: usize) {
        self.words[row / 64] ^= 1 << (row % 64);
    }

    /// The bits of the eight rows from `8 * index` on.
    #[inline(always)]
    pub fn byte(&self, index: usize) -> u8 {
        (self.words[index / 8] >> (index % 8 * 8)) as u8
    }

    /// Sets a row's bit if `value`. A bit that is set stays set.
    pub fn set(&mut self, row: usize, value: bool) {
        self.words[row / 64] |= u64::from(value) << (row % 64);
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> bool {
        self.words[row / 64] >> (row % 64) & 1 == 1
    }

    /// The rows that are set, in order.
    pub fn rows(&self) -> Vec<u32> {
        set_bits(&self.words)
    }

    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Flips the bits of all `rows` rows.
    pub fn invert(&mut self, rows: usize) {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self.clear_past(rows);
    }

    fn clear_past(&mut self, rows: usize) {
        let rows_in_last_word = rows % 64;
        if rows_in_last_word > 0
            && let Some(last) = self.words.last_mut()
        {
            *last &= (1 << rows_in_last_word) - 1;
        }
    }
}

/// A mask's words, from a function that tests 64 codes at once.
#[inline(always)]
fn words_of<S: Simd>(simd: S, codes: &[u8], bits: impl Fn(u8x64<S>) -> u64) -> Vec<u64> {
    let mut words = vec![0; codes.len().div_ceil(64)];
    write_words(simd, codes, &mut words, bits);
    words
}

/// [`words_of`], into a word for every 64 codes.
#[inline(always)]
pub fn write_words<S: Simd>(
    simd: S,
    codes: &[u8],
    words: &mut [u64],
    bits: impl Fn(u8x64<S>) -> u64,
) {
    let (blocks, tail) = codes.as_chunks::<64>();
    for (word, block) in words.iter_mut().zip(blocks) {
        *word = bits(u8x64::from_slice(simd, block));
    }
    if !tail.is_empty() {
        let mut block = [0; 64];
        block[..tail.len()].copy_from_slice(tail);
        words[blocks.len()] = bits(u8x64::from_slice(simd, &block)) & ((1 << tail.len()) - 1);
    }
}

/// The rows whose code is in `range`, in order.
pub fn rows_with_codes(level: Level, codes: &[u8], range: RangeInclusive<u8>) -> Vec<u32> {
    let (first, span) = (*range.start(), range.end() - range.start());
    dispatch!(level, simd => {
        let within = |codes: u8x64<_>| (codes - first).simd_le(span).to_bitmask();
        set_bits(&words_of(simd, codes, within))
    })
}

/// The indices of the bits that are set.
#[inline(always)]
pub fn set_bits(words: &[u64]) -> Vec<u32> {
    // Most words have few bits set. Always writing a batch of indices, and overwriting those that
    // were not needed, saves a mispredicted branch per bit. simdjson decodes its bit sets so.
    const BATCH: usize = 3;
    let count: usize = words.iter().map(|word| word.count_ones() as usize).sum();
    let mut rows = vec![0; count + BATCH];
    let mut end = 0;
    for (base, &word) in (0..).step_by(64).zip(words) {
        let (mut word, mut next) = (word, end);
        end += word.count_ones() as usize;
        loop {
            for row in &mut rows[next..next + BATCH] {
                *row = word.trailing_zeros().wrapping_add(base);
                word &= word.wrapping_sub(1);
            }
            next += BATCH;
            if word == 0 {
                break;
            }
        }
    }
    rows.truncate(count);
    rows
}
