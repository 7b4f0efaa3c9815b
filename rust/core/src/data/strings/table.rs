//! The hash table from strings to their numbers.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::text::{MAX_WORDS, Text, padded};

/// A hash table with linear probing, kept so empty that the first probe nearly always hits.
///
/// An empty slot holds the number 0, whose key is that of a missing cell. So missing cells need no test.
pub struct StringTable<'a> {
    slots: Vec<u32>,
    /// By number, `words` words each. That of a string in `long` is never looked at.
    keys: Vec<u64>,
    words: usize,
    /// By number, the string.
    pub levels: Vec<&'a [u8]>,
    /// The strings that fit in no key.
    long: HashMap<&'a [u8], u32>,
    seeds: [u64; MAX_WORDS],
}

impl<'a> StringTable<'a> {
    pub fn new(rows: usize) -> Self {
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

    /// Writes the number of `text(0)`, `text(1)` and so on.
    pub fn number_all(&mut self, numbers: &mut [u32], text: impl Fn(usize) -> Text<'a> + Copy) {
        let mut row = 0;
        while row < numbers.len() {
            row = match self.words {
                1 => self.number_known::<1>(row, numbers, text),
                2 => self.number_known::<2>(row, numbers, text),
                3 => self.number_known::<3>(row, numbers, text),
                4 => self.number_known::<4>(row, numbers, text),
                6 => self.number_known::<6>(row, numbers, text),
                _ => self.number_known::<MAX_WORDS>(row, numbers, text),
            };
            if row < numbers.len() {
                numbers[row] = self.number_new_or_long(text(row));
                row += 1;
            }
        }
    }

    #[cold]
    pub fn number(&mut self, text: Text<'a>) -> u32 {
        let mut number = [0];
        self.number_all(&mut number, |_| text);
        number[0]
    }

    /// Numbers the rows from `row` on while their keys are known. Returns the row that it stops at.
    fn number_known<const WORDS: usize>(
        &self,
        mut row: usize,
        numbers: &mut [u32],
        text: impl Fn(usize) -> Text<'a>,
    ) -> usize {
        let (keys, _) = self.keys.as_chunks::<WORDS>();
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
    fn number_new_or_long(&mut self, text: Text<'a>) -> u32 {
        let level = text.bytes();
        let next = self.levels.len() as u32;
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
            self.words = words;
            self.keys = vec![0; words];
            for number in 1..next {
                self.insert(number);
            }
        }
        self.insert(next);
        next
    }

    fn insert(&mut self, number: u32) {
        let level = self.levels[number as usize];
        let start = self.keys.len();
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
        let words = match text.words() {
            Some(words) if text.fits(WORDS) => words,
            _ => return row,
        };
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

/// A folded multiply of each pair of words, as in wyhash and foldhash. Random seeds keep any fixed set of
/// strings from being slow.
#[inline(always)]
fn hash(key: &[u64], seeds: &[u64; MAX_WORDS]) -> usize {
    let word = |index: usize| key.get(index).unwrap_or(&0) ^ seeds[index];
    let mixed = (0..key.len().div_ceil(2)).fold(0, |mixed, pair| {
        let product = u128::from(word(2 * pair)) * u128::from(word(2 * pair + 1));
        mixed ^ product as u64 ^ (product >> 64) as u64
    });
    (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
}
