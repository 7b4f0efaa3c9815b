//! Which rows a node has.
//!
//! Boosted trees are lopsided: split after split takes a few rows off one large node. Moving that node's
//! list of rows each time would cost as much as building the histograms. So a large node has a bit for each
//! row of the table, and is split 64 rows at a time. Only a small node has a list.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::dispatch;

use super::router::Router;
use crate::kernel::{Mask, set_bits};
use crate::runtime::Runtime;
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

    pub fn first(&self) -> Option<usize> {
        match self {
            Self::Bits { words, .. } => {
                let index = words.iter().position(|&word| word != 0)?;
                Some(64 * index + words[index].trailing_zeros() as usize)
            }
            Self::List(rows) => rows.first().map(|&row| row as usize),
        }
    }

    /// Calls `visit` with each row in `block`, whose ends are multiples of 64 or the table's end.
    #[inline(always)]
    fn for_each_in(&self, block: Range<usize>, mut visit: impl FnMut(usize)) {
        match self {
            Self::Bits { words, .. } => {
                for (first_row, &word) in block.clone().step_by(64).zip(&words[block.start / 64..])
                {
                    let mut word = word;
                    while word != 0 {
                        visit(first_row + word.trailing_zeros() as usize);
                        word &= word - 1;
                    }
                }
            }
            Self::List(rows) => {
                let index_of = |limit: usize| rows.partition_point(|&row| (row as usize) < limit);
                for &row in &rows[index_of(block.start)..index_of(block.end)] {
                    visit(row as usize);
                }
            }
        }
    }
}

/// The indices of the `len` bits that are set.
fn list_bits(words: &[u64], len: usize, runtime: &Runtime) -> Vec<u32> {
    let of_block = |words: &[u64]| dispatch!(runtime.level, _ => set_bits(words));
    if words.len() <= BLOCK_WORDS {
        return of_block(words);
    }
    let mut rows = vec![0; len];
    let mut unwritten = &mut rows[..];
    let blocks = words.chunks(BLOCK_WORDS).enumerate().map(|(block, words)| {
        let count: u32 =
            dispatch!(runtime.level, _ => words.iter().map(|word| word.count_ones()).sum());
        let out = unwritten.split_off_mut(..count as usize).expect("`len` counts the bits");
        ((block * BLOCK_ROWS) as u32, words, out)
    });
    runtime.map_brief(CELLS_PER_WORD * words.len() + len, blocks, |(first_row, words, out)| {
        for (row, offset) in out.iter_mut().zip(of_block(words)) {
            *row = first_row + offset;
        }
    });
    rows
}

/// Gives each row the label of its set. The sets must hold each of the rows once.
pub fn write_labels(sets: &[(u32, RowSet)], labels: &mut [u32], runtime: &Runtime) {
    let Some(largest) = sets.iter().max_by_key(|(_, set)| set.len()) else { return };
    // Each block looks at every set, which must cost little beside visiting its rows.
    let block_rows = (BLOCK_ROWS / 4).max(64 * sets.len());
    runtime.map_brief(labels.len(), labels.chunks_mut(block_rows).enumerate(), |(block, labels)| {
        let first_row = block * block_rows;
        labels.fill(largest.0);
        dispatch!(runtime.level, _ => {
            for (label, set) in sets.iter().filter(|(label, _)| *label != largest.0) {
                set.for_each_in(first_row..first_row + labels.len(), |row| labels[row - first_row] = *label);
            }
        });
    });
}
