//! Numbering the distinct strings of a column.
//!
//! Hashing and comparing strings branches on their lengths, which no processor predicts. Here a
//! string becomes a key of a fixed number of words instead: one read that runs past its end, and a
//! mask. Keys start at one word and widen when a longer string turns up.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use crate::Result;
use crate::error::ensure;

const MAX_WORDS: usize = 8;

/// By tag, the bits that belong to the string. A tag is the length plus one, or 0 if missing.
const MASKS: [[u64; MAX_WORDS]; 8 * MAX_WORDS + 1] = {
    let mut masks = [[0; MAX_WORDS]; 8 * MAX_WORDS + 1];
    let mut byte = 0;
    while byte + 2 < masks.len() {
        masks[byte + 2] = masks[byte + 1];
        masks[byte + 2][byte / 8] |= 0xFF << (8 * (byte % 8));
        byte += 1;
    }
    masks
};

/// One cell of a column of strings.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    onward: &'a [u8],
    tag: usize,
}

impl<'a> Text<'a> {
    /// The first `len` bytes of `onward`. It is read faster if `onward` goes on after them.
    #[inline(always)]
    pub fn new(onward: &'a [u8], len: usize, is_present: bool) -> Self {
        Self { onward, tag: std::hint::select_unpredictable(is_present, len + 1, 0) }
    }

    #[inline]
    fn bytes(self) -> &'a [u8] {
        &self.onward[..self.tag.saturating_sub(1)]
    }

    #[inline(always)]
    fn fits(self, words: usize) -> bool {
        self.tag <= 8 * words
    }

    /// The first words of `onward`, if it has so many.
    #[inline(always)]
    fn words<const WORDS: usize>(self) -> Option<&'a [[u8; 8]; WORDS]> {
        self.onward.as_chunks().0.first_chunk()
    }

    /// Turns the first words into a key: the string, then zeros, then the tag in the last byte.
    #[inline(always)]
    fn key<const WORDS: usize>(self, words: &[[u8; 8]; WORDS]) -> [u64; WORDS] {
        let mut key = [0; WORDS];
        for word in 0..WORDS {
            key[word] = u64::from_le_bytes(words[word]) & MASKS[self.tag][word];
        }
        key[WORDS - 1] |= (self.tag as u64) << 56;
        key
    }
}

fn padded<const WORDS: usize>(bytes: &[u8]) -> [[u8; 8]; WORDS] {
    let mut words = [[0; 8]; WORDS];
    words.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    words
}

/// Each row's place among the levels, or -1 if it is missing, in the narrowest type that will do.
#[derive(Debug, PartialEq, Eq)]
pub enum Codes {
    /// Up to 128 levels.
    I8(Vec<i8>),
    /// Up to 32,768 levels.
    I16(Vec<i16>),
    /// More levels.
    I32(Vec<i32>),
}

/// Takes a column of strings chunk by chunk, and returns it as levels and codes.
pub struct StringEncoder<'a> {
    /// Per row. Strings are numbered from 1 as they appear, and 0 is missing.
    numbers: Vec<u32>,
    table: Table<'a>,
}

impl<'a> StringEncoder<'a> {
    /// Makes room for a column of so many rows.
    pub fn new(rows: usize) -> Result<Self> {
        ensure!(i32::try_from(rows).is_ok(), "{rows} rows are too many");
        Ok(Self { numbers: Vec::with_capacity(rows), table: Table::new(rows) })
    }

    /// Appends `text(0)`, `text(1)` and so on, for so many rows.
    pub fn extend(&mut self, rows: usize, text: impl Fn(usize) -> Text<'a> + Copy) {
        let start = self.numbers.len();
        self.numbers.resize(start + rows, 0);
        let (table, numbers) = (&mut self.table, &mut self.numbers[start..]);
        let mut row = 0;
        while row < rows {
            row = match table.words {
                1 => table.number_known::<1>(row, numbers, text),
                2 => table.number_known::<2>(row, numbers, text),
                3 => table.number_known::<3>(row, numbers, text),
                4 => table.number_known::<4>(row, numbers, text),
                6 => table.number_known::<6>(row, numbers, text),
                _ => table.number_known::<MAX_WORDS>(row, numbers, text),
            };
            if row < rows {
                numbers[row] = table.number_other(text(row));
                row += 1;
            }
        }
    }

    /// Returns each row's number: 0 if it is missing, and otherwise from 1 in order of appearance.
    pub fn into_numbers(self) -> Vec<u32> {
        self.numbers
    }

    /// Returns the distinct strings in the order of their bytes, and the rows' codes.
    pub fn finish(self) -> (Vec<&'a [u8]>, Codes) {
        let levels = self.table.levels;
        // Most comparisons end within the first bytes, without a visit to the strings.
        let head = |level: &[u8]| u64::from_be_bytes(padded::<1>(&level[..level.len().min(8)])[0]);
        let mut sorted: Vec<_> = (1..levels.len()).map(|n| (head(levels[n]), n)).collect();
        sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| levels[a.1].cmp(levels[b.1])));
        let mut ranks = vec![-1; levels.len()];
        sorted.iter().zip(0..).for_each(|(&(_, number), rank)| ranks[number] = rank);
        let ranks = &ranks[..];
        let codes = self.numbers.iter().map(move |&number| ranks[number as usize]);
        let codes = match sorted.len() {
            ..=0x80 => Codes::I8(codes.map(|code| code as i8).collect()),
            0x81..=0x8000 => Codes::I16(codes.map(|code| code as i16).collect()),
            _ => Codes::I32(codes.collect()),
        };
        (sorted.iter().map(|&(_, number)| levels[number]).collect(), codes)
    }
}

/// A hash table with linear probing, kept so empty that the first probe nearly always hits.
///
/// An empty slot holds the number 0, whose key is that of a missing cell: so that is found too.
struct Table<'a> {
    slots: Vec<u32>,
    /// By number, `words` words each. That of a string in `long` is never looked at.
    keys: Vec<u64>,
    words: usize,
    levels: Vec<&'a [u8]>,
    /// The strings that fit in no key.
    long: HashMap<&'a [u8], u32>,
    seeds: [u64; MAX_WORDS],
}

impl<'a> Table<'a> {
    fn new(rows: usize) -> Self {
        let random = RandomState::default();
        Self {
            slots: vec![0; rows.clamp(16, 4096).next_power_of_two()],
            keys: vec![0],
            words: 1,
            levels: vec![&[]],
            long: HashMap::default(),
            seeds: std::array::from_fn(|word| random.hash_one(word)),
        }
    }

    /// Numbers the rows from `start` while their keys are known. Returns the row that it stops at.
    fn number_known<const WORDS: usize>(
        &self,
        mut row: usize,
        numbers: &mut [u32],
        text: impl Fn(usize) -> Text<'a>,
    ) -> usize {
        let keys = self.keys.as_chunks::<WORDS>().0;
        loop {
            row = number_at_first_probe(&self.slots, keys, &self.seeds, row, numbers, &text);
            let Some(out) = numbers.get_mut(row) else { return row };
            let Some(number) = self.find(keys, text(row)) else { return row };
            *out = number;
            row += 1;
        }
    }

    #[inline]
    fn find<const WORDS: usize>(&self, keys: &[[u64; WORDS]], text: Text<'a>) -> Option<u32> {
        if !text.fits(WORDS) {
            return None;
        }
        let key = text.key(&text.words().copied().unwrap_or_else(|| padded(text.bytes())));
        let mut slot = hash(&key, &self.seeds);
        loop {
            let number = self.slots[slot & (self.slots.len() - 1)];
            if are_equal(&keys[number as usize], &key) {
                return Some(number);
            }
            if number == 0 {
                return None;
            }
            slot = slot.wrapping_add(1);
        }
    }

    /// Numbers a string that is new, or too long for a key.
    fn number_other(&mut self, text: Text<'a>) -> u32 {
        let (level, next) = (text.bytes(), self.levels.len() as u32);
        if !text.fits(MAX_WORDS) {
            let number = *self.long.entry(level).or_insert(next);
            if number != next {
                return number;
            }
        }
        self.levels.push(level);
        let words = [1, 2, 3, 4, 6, MAX_WORDS].into_iter().find(|&words| text.fits(words));
        let words = words.unwrap_or(1).max(self.words);
        // Once the slots outgrow the processor's caches, a second probe costs less than more slots.
        let wanted = (16 * self.levels.len()).min(1 << 17).max(3 * self.levels.len());
        if words > self.words || wanted > self.slots.len() {
            self.slots = vec![0; wanted.next_power_of_two().max(self.slots.len())];
            (self.words, self.keys) = (words, vec![0; words]);
            (1..next).for_each(|number| self.insert(number));
        }
        self.insert(next);
        next
    }

    fn insert(&mut self, number: u32) {
        let (level, start) = (self.levels[number as usize], self.keys.len());
        self.keys.resize(start + self.words, 0);
        if level.len() >= 8 * MAX_WORDS {
            return;
        }
        let key = &mut self.keys[start..];
        key.copy_from_slice(&padded::<MAX_WORDS>(level).map(u64::from_le_bytes)[..self.words]);
        key[self.words - 1] |= (level.len() as u64 + 1) << 56;
        let last = self.slots.len() - 1;
        let mut slot = hash(key, &self.seeds) & last;
        while self.slots[slot] != 0 {
            slot = (slot + 1) & last;
        }
        self.slots[slot] = number;
    }
}

/// The loop that takes nearly all rows. It calls nothing, so that all of it stays in registers.
#[inline(never)]
fn number_at_first_probe<'a, const WORDS: usize>(
    slots: &[u32],
    keys: &[[u64; WORDS]],
    seeds: &[u64; MAX_WORDS],
    start: usize,
    numbers: &mut [u32],
    text: &impl Fn(usize) -> Text<'a>,
) -> usize {
    assert!(!slots.is_empty());
    for (row, out) in (start..).zip(&mut numbers[start..]) {
        let text = text(row);
        let Some(words) = text.words().filter(|_| text.fits(WORDS)) else { return row };
        let key = text.key(words);
        *out = slots[hash(&key, seeds) & (slots.len() - 1)];
        if !are_equal(&keys[*out as usize], &key) {
            return row;
        }
    }
    numbers.len()
}

/// Word by word, as `==` would take the keys through memory.
#[inline(always)]
fn are_equal<const WORDS: usize>(a: &[u64; WORDS], b: &[u64; WORDS]) -> bool {
    (0..WORDS).all(|word| a[word] == b[word])
}

/// Multiplies the words in pairs. Random seeds keep any fixed set of strings from being slow.
#[inline(always)]
fn hash(key: &[u64], seeds: &[u64; MAX_WORDS]) -> usize {
    let word = |index: usize| key.get(index).unwrap_or(&0) ^ seeds[index];
    let mixed = (0..key.len().div_ceil(2)).fold(0, |mixed, pair| {
        let product = u128::from(word(2 * pair)) * u128::from(word(2 * pair + 1));
        mixed ^ product as u64 ^ (product >> 64) as u64
    });
    (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn check(cells: &[Option<Vec<u8>>], chunk_rows: usize) {
        let bytes: Vec<u8> = cells.iter().flatten().flatten().copied().collect();
        let mut onward = &bytes[..];
        let texts = cells.iter().map(|cell| {
            let len = cell.as_ref().map_or(0, Vec::len);
            let text = Text::new(onward, len, cell.is_some());
            onward = &onward[len..];
            text
        });
        let mut encoder = StringEncoder::new(cells.len()).unwrap();
        for chunk in Vec::from_iter(texts).chunks(chunk_rows) {
            encoder.extend(chunk.len(), |row| chunk[row]);
        }
        let (levels, codes) = encoder.finish();
        let codes: Vec<i32> = match codes {
            Codes::I8(codes) => codes.into_iter().map(i32::from).collect(),
            Codes::I16(codes) => codes.into_iter().map(i32::from).collect(),
            Codes::I32(codes) => codes,
        };
        let distinct: BTreeSet<_> = cells.iter().flatten().map(Vec::as_slice).collect();
        assert_eq!(levels, Vec::from_iter(distinct));
        let decoded = codes.iter().map(|&code| (code != -1).then(|| levels[code as usize]));
        assert!(decoded.eq(cells.iter().map(Option::as_deref)));
    }

    #[test]
    fn codes_are_wide_enough() {
        for levels in [128, 129, 32_768, 32_769] {
            let cell = |row: usize| Some((row % levels).to_string().into_bytes());
            check(&Vec::from_iter((0..2 * levels).map(cell).chain([None])), 1000);
        }
    }

    #[test]
    fn every_byte_of_every_length_counts() {
        let mut cells = vec![None];
        for len in 0..70 {
            cells.push(Some(vec![0; len]));
            cells.extend((0..len).map(|at| Some((0..len).map(|i| u8::from(i == at)).collect())));
            check(&[&cells[..], &cells].concat(), 500);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn codes_lead_back_to_the_strings(
            levels in prop::collection::vec(
                prop::option::of(prop::collection::vec(0..3u8, 0..80)), 1..40),
            rows in prop::collection::vec(any::<prop::sample::Index>(), 0..300),
            chunk_rows in 1..300usize,
        ) {
            check(&Vec::from_iter(rows.iter().map(|row| row.get(&levels).clone())), chunk_rows);
        }
    }
}
