//! Numbering distinct labels in one pass, where sorting them all would cost as much as binning.

use std::hash::Hash;

use foldhash::HashMap;

/// Numbers the distinct records of `width` bytes in order of appearance, as `pandas.factorize` does.
///
/// Returns each record's number, and each number's first record.
pub fn factorize(bytes: &[u8], width: usize) -> (Vec<u32>, Vec<usize>) {
    match width {
        1 => number_words::<1>(bytes),
        2 => number_words::<2>(bytes),
        4 => number_words::<4>(bytes),
        8 => number_words::<8>(bytes),
        _ => {
            let mut factorizer = Factorizer::default();
            let records = bytes.chunks_exact(width).enumerate();
            (
                records.map(|(row, record)| factorizer.number(record, row)).collect(),
                factorizer.first_rows,
            )
        }
    }
}

#[derive(Clone, Copy)]
struct CachedNumber {
    word: u64,
    number: u32,
}

/// [`factorize`] for records that fit in a machine word.
fn number_words<const WIDTH: usize>(bytes: &[u8]) -> (Vec<u32>, Vec<usize>) {
    const CACHE_BITS: u32 = 10;
    // Fibonacci hashing.
    let slot = |word: u64| (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - CACHE_BITS)) as usize;
    // Labels are mostly few, so a small direct-mapped cache answers before the map does. Each slot starts
    // with a word that hashes to another slot, so that nothing is found before it is put there.
    let mut cache = [CachedNumber { word: 0, number: 0 }; 1 << CACHE_BITS];
    cache[slot(0)].word = 1;
    let mut factorizer = Factorizer::default();
    let (records, _) = bytes.as_chunks::<WIDTH>();
    let numbers = records.iter().enumerate().map(|(row, record)| {
        let mut word = [0; 8];
        word[..WIDTH].copy_from_slice(record);
        let word = u64::from_le_bytes(word);
        let cached = &mut cache[slot(word)];
        if cached.word != word {
            *cached = CachedNumber { word, number: factorizer.number(word, row) };
        }
        cached.number
    });
    (numbers.collect(), factorizer.first_rows)
}

#[derive(Default)]
struct Factorizer<K> {
    numbers: HashMap<K, u32>,
    first_rows: Vec<usize>,
}

impl<K: Hash + Eq> Factorizer<K> {
    fn number(&mut self, key: K, row: usize) -> u32 {
        *self.numbers.entry(key).or_insert_with(|| {
            self.first_rows.push(row);
            self.first_rows.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_first_appearance_at_every_width() {
        for width in 1..=9 {
            let bytes: Vec<u8> = [1, 0, 1, 7, 0].iter().flat_map(|&b| vec![b; width]).collect();
            assert_eq!(factorize(&bytes, width), (vec![0, 1, 0, 2, 1], vec![0, 1, 3]));
        }
    }
}
