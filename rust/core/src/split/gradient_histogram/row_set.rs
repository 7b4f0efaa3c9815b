//! Which rows a node has.
//!
//! Boosted trees are lopsided: split after split takes a few rows off one large node. Moving that node's
//! list of rows each time would cost as much as building the histograms. So a large node has a bit for each
//! row of the table, and is split 64 rows at a time. Only a small node has a list.

use std::borrow::Cow;

use fearless_simd::{dispatch, prelude::*};

use super::router::Router;
use crate::kernel::Mask;
use crate::runtime::{Runtime, claim};
use crate::split::Siblings;

/// A set is held as a list if it has fewer than one in this many of the table's rows.
const ROWS_PER_LISTED_ROW: usize = 16;
const BLOCK_WORDS: usize = 1 << 8;
const BLOCK_ROWS: usize = 64 * BLOCK_WORDS;
/// Testing or listing the rows of a word costs about as much as adding this many rows to bins.
const CELLS_PER_WORD: usize = 3;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub enum RowSet {
    Bits {
        #[serde(with = "crate::data::raw_bytes")]
        words: Vec<u64>,
        len: usize,
    },
    /// In increasing order.
    List(#[serde(with = "crate::data::raw_bytes")] Vec<u32>),
}

impl RowSet {
    pub fn of_mask(mask: Mask, runtime: &Runtime) -> Self {
        let len = mask.count();
        Self::of_words(mask.into_words(), len, runtime)
    }

    fn of_words(words: Vec<u64>, len: usize, runtime: &Runtime) -> Self {
        if len * ROWS_PER_LISTED_ROW < 64 * words.len() {
            Self::List(list_bits(&words, len, runtime))
        } else {
            Self::Bits { words, len }
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Bits { len, .. } => *len,
            Self::List(rows) => rows.len(),
        }
    }

    /// The rows in increasing order.
    pub fn list(&self, runtime: &Runtime) -> Cow<'_, [u32]> {
        match self {
            Self::Bits { words, len } => list_bits(words, *len, runtime).into(),
            Self::List(rows) => rows.into(),
        }
    }

    /// The rows that `router` sends to each child.
    pub(super) fn split(self, router: &Router, runtime: &Runtime) -> Siblings<Self> {
        let (mut larger, len) = match self {
            Self::Bits { words, len } => (words, len),
            Self::List(rows) => return router.split_list(rows).map(Self::List),
        };
        let mut smaller = vec![0; larger.len()];
        let cells = CELLS_PER_WORD * larger.len();
        let blocks =
            larger.chunks_mut(BLOCK_WORDS).zip(smaller.chunks_mut(BLOCK_WORDS)).enumerate();
        let counts = runtime.map_brief(cells, blocks, |(block, (larger, smaller))| {
            dispatch!(runtime.level, simd => {
                router.mark_smaller(simd, block * BLOCK_ROWS, larger, smaller);
                let mut count = 0;
                for (larger, smaller) in larger.iter_mut().zip(smaller) {
                    *smaller &= *larger;
                    *larger ^= *smaller;
                    count += smaller.count_ones() as usize;
                }
                count
            })
        });
        let n_smaller = counts.into_iter().sum();
        Siblings {
            larger: Self::of_words(larger, len - n_smaller, runtime),
            smaller: Self::of_words(smaller, n_smaller, runtime),
        }
    }

    /// Writes `label` for the set's rows. `labels` are those from `first_row` on, which is a multiple of 64.
    #[inline(always)]
    fn write_label<S: Simd>(&self, simd: S, label: u32, first_row: usize, labels: &mut [u32]) {
        match self {
            Self::Bits { words, .. } => {
                let words = &words[first_row / 64..];
                let (blocks, tail) = labels.as_chunks_mut::<64>();
                let label_vector = S::u32s::splat(simd, label);
                for (block, word) in blocks.iter_mut().zip(words) {
                    for start in (0..64).step_by(S::u32s::LEN) {
                        let lanes = &mut block[start..start + S::u32s::LEN];
                        let in_set = S::mask32s::from_bitmask(simd, word >> start);
                        in_set
                            .select(label_vector, S::u32s::from_slice(simd, lanes))
                            .store_slice(lanes);
                    }
                }
                for (bit, out) in tail.iter_mut().enumerate() {
                    if words[blocks.len()] >> bit & 1 == 1 {
                        *out = label;
                    }
                }
            }
            Self::List(rows) => {
                let index_of = |limit: usize| rows.partition_point(|&row| (row as usize) < limit);
                for &row in &rows[index_of(first_row)..index_of(first_row + labels.len())] {
                    labels[row as usize - first_row] = label;
                }
            }
        }
    }
}

/// The indices of the `len` bits that are set.
fn list_bits(words: &[u64], len: usize, runtime: &Runtime) -> Vec<u32> {
    if words.len() <= BLOCK_WORDS {
        // With room to spare, the last rows go as fast as the others.
        let mut rows = vec![0; len + 64];
        dispatch!(runtime.level, simd => write_rows(simd, 0, words, len, &mut rows));
        rows.truncate(len);
        return rows;
    }
    let mut rows = vec![0; len];
    let mut unwritten = &mut rows[..];
    let blocks = words.chunks(BLOCK_WORDS).enumerate().map(|(block, words)| {
        let count: u32 =
            dispatch!(runtime.level, _ => words.iter().map(|word| word.count_ones()).sum());
        let out = unwritten.split_off_mut(..count as usize).expect("`len` counts the bits");
        ((block * BLOCK_ROWS) as u32, words, out)
    });
    runtime.map_brief(words.len() + len / 16, blocks, |(first_row, words, out)| {
        claim(out);
        dispatch!(runtime.level, simd => write_rows(simd, first_row, words, out.len(), out));
    });
    rows
}

/// Starts `out` with the `len` rows whose bits are set, where the first bit is for `first_row`.
#[inline(always)]
fn write_rows<S: Simd>(simd: S, first_row: u32, words: &[u64], len: usize, out: &mut [u32]) {
    let lanes = S::u32s::LEN;
    // A vector takes about as long as a row that is found alone. Only the wider ones can be compressed.
    let by_vectors = lanes >= 8 && len * lanes >= 32 * words.len();
    let offsets = S::u32s::from_fn(simd, |lane| lane as u32);
    let mut end = 0;
    for (base, &word) in (first_row..).step_by(64).zip(words) {
        let room = out[end..].first_chunk_mut::<64>();
        end += word.count_ones() as usize;
        let (mut word, mut next) = (word, 0);
        match room {
            Some(room) if by_vectors => {
                for start in (0..64).step_by(lanes) {
                    let bits = word >> start & (u64::MAX >> (64 - lanes));
                    let rows = offsets + (base + start as u32);
                    let in_set = rows.compress(S::mask32s::from_bitmask(simd, bits));
                    in_set.store_slice(&mut room[next..next + lanes]);
                    next += bits.count_ones() as usize;
                }
            }
            // Writing rows two at a time, whether they are there or not, saves most mispredicted branches.
            Some(room) => loop {
                for row in &mut room[next..next + 2] {
                    *row = base.wrapping_add(word.trailing_zeros());
                    word &= word.wrapping_sub(1);
                }
                next += 2;
                if word == 0 {
                    break;
                }
            },
            None => {
                for row in &mut out[end - word.count_ones() as usize..end] {
                    *row = base + word.trailing_zeros();
                    word &= word - 1;
                }
            }
        }
    }
}

/// Gives each row the label of its set. The sets must hold each of the rows once.
pub fn write_labels(sets: &[(u32, RowSet)], labels: &mut [u32], runtime: &Runtime) {
    let Some(largest) = sets.iter().max_by_key(|(_, set)| set.len()) else { return };
    // Each block looks at every set, which must cost little beside visiting its rows.
    let block_rows = runtime.brief_task_rows(labels.len(), BLOCK_ROWS / 4);
    let block_rows = block_rows.min(2 * BLOCK_ROWS).max(64 * sets.len());
    runtime.map_brief(
        labels.len(),
        labels.chunks_mut(block_rows).enumerate(),
        |(block, labels)| {
            let first_row = block * block_rows;
            dispatch!(runtime.level, simd => {
                labels.fill(largest.0);
                for (label, set) in sets.iter().filter(|(label, _)| *label != largest.0) {
                    set.write_label(simd, *label, first_row, labels);
                }
            });
        },
    );
}
