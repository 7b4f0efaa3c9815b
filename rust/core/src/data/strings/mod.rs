//! Numbering the distinct strings of a column.
//!
//! Hashing and comparing strings branches on their lengths, which no processor predicts. Here a
//! string becomes a key of a fixed number of words instead: one read that runs past its end, and a
//! mask. Keys start at one word and widen when a longer string turns up.

mod table;
mod text;

use crate::Result;
use crate::error::ensure;
use table::StringTable;
pub use text::Text;
use text::padded;

/// Each row's place among the levels, or -1 if it is missing, in the narrowest type that will do.
#[derive(Debug, PartialEq, Eq)]
pub enum LevelCodes {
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
    table: StringTable<'a>,
}

impl<'a> StringEncoder<'a> {
    /// Makes room for a column of so many rows.
    pub fn new(rows: usize) -> Result<Self> {
        ensure!(i32::try_from(rows).is_ok(), "{rows} rows are too many");
        Ok(Self { numbers: Vec::with_capacity(rows), table: StringTable::new(rows) })
    }

    /// Appends `text(0)`, `text(1)` and so on, for so many rows.
    pub fn extend(&mut self, rows: usize, text: impl Fn(usize) -> Text<'a> + Copy) {
        let start = self.numbers.len();
        self.numbers.resize(start + rows, 0);
        self.table.number_all(&mut self.numbers[start..], text);
    }

    /// Appends strings of one byte each, as flags and grades are. Those need no hashing.
    pub fn extend_with_bytes(&mut self, bytes: impl ExactSizeIterator<Item = u8>) {
        static EVERY_BYTE: [u8; 256] = {
            let (mut bytes, mut byte) = ([0; 256], 0);
            while byte < bytes.len() {
                bytes[byte] = byte as u8;
                byte += 1;
            }
            bytes
        };
        let start = self.numbers.len();
        self.numbers.resize(start + bytes.len(), 0);
        let mut number_of_byte = [0; 256];
        for (out, byte) in self.numbers[start..].iter_mut().zip(bytes.map(usize::from)) {
            if number_of_byte[byte] == 0 {
                number_of_byte[byte] = self.table.number(Text::new(&EVERY_BYTE[byte..], 1, true));
            }
            *out = number_of_byte[byte];
        }
    }

    /// Returns each row's number: 0 if it is missing, and otherwise from 1 in order of appearance.
    pub fn into_numbers(self) -> Vec<u32> {
        self.numbers
    }

    /// Returns the distinct strings in the order of their bytes, and the rows' codes.
    pub fn finish(self) -> (Vec<&'a [u8]>, LevelCodes) {
        let levels = self.table.levels;
        // Abbreviated keys, as in PostgreSQL: the first eight bytes settle most comparisons.
        let head = |level: &[u8]| u64::from_be_bytes(padded::<1>(&level[..level.len().min(8)])[0]);
        let mut sorted: Vec<_> = (1..levels.len()).map(|n| (head(levels[n]), n)).collect();
        sorted.sort_unstable_by(|&(a_head, a), &(b_head, b)| {
            a_head.cmp(&b_head).then_with(|| levels[a].cmp(levels[b]))
        });
        let mut ranks = vec![-1; levels.len()];
        for (&(_, number), rank) in sorted.iter().zip(0..) {
            ranks[number] = rank;
        }
        let ranks = &ranks[..];
        let codes = self.numbers.iter().map(move |&number| ranks[number as usize]);
        let codes = match sorted.len() {
            ..=0x80 => {
                // A table that any byte fits needs no bounds checks.
                let ranks: [i8; 256] =
                    std::array::from_fn(|n| ranks.get(n).map_or(0, |&r| r as i8));
                LevelCodes::I8(self.numbers.iter().map(|&n| ranks[n as usize % 256]).collect())
            }
            0x81..=0x8000 => LevelCodes::I16(codes.map(|code| code as i16).collect()),
            _ => LevelCodes::I32(codes.collect()),
        };
        (sorted.iter().map(|&(_, number)| levels[number]).collect(), codes)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn check(cells: &[Option<Vec<u8>>], chunk_rows: usize) {
        let bytes: Vec<u8> = cells.iter().flatten().flatten().copied().collect();
        let mut buffer = &bytes[..];
        let texts = cells.iter().map(|cell| {
            let len = cell.as_ref().map_or(0, Vec::len);
            let text = Text::new(buffer, len, cell.is_some());
            buffer = &buffer[len..];
            text
        });
        let mut encoder = StringEncoder::new(cells.len()).unwrap();
        for chunk in Vec::from_iter(texts).chunks(chunk_rows) {
            if chunk.iter().all(|text| text.bytes().len() == 1) {
                encoder.extend_with_bytes(chunk.iter().map(|text| text.bytes()[0]));
            } else {
                encoder.extend(chunk.len(), |row| chunk[row]);
            }
        }
        let (levels, codes) = encoder.finish();
        let codes: Vec<i32> = match codes {
            LevelCodes::I8(codes) => codes.into_iter().map(i32::from).collect(),
            LevelCodes::I16(codes) => codes.into_iter().map(i32::from).collect(),
            LevelCodes::I32(codes) => codes,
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

    #[test]
    fn chunks_of_single_bytes_share_levels_with_other_chunks() {
        let others = [None, Some(vec![]), Some(vec![7]), Some(vec![7; 20])];
        let bytes = || (0..=255).rev().map(|byte| Some(vec![byte]));
        check(&Vec::from_iter(bytes().chain(others).chain(bytes())), 4);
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
