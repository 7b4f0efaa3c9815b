//! Which rows a split sends to its smaller child, read from one feature's codes.

use fearless_simd::{prelude::*, u8x16, u8x64};

use super::columns::BinnedColumn;
use super::sparse_bins::SparseCodes;
use crate::kernel::write_words;
use crate::model::{Rule, Test};
use crate::split::Siblings;

pub struct Router<'a> {
    column: &'a BinnedColumn,
    /// A bit for each code, and for any byte, which is set if the code goes to the smaller child.
    to_smaller: Vec<u8>,
    /// For a threshold, the same set as a run of bytes, which may wrap around.
    run: Option<ByteRun>,
}

#[derive(Clone, Copy)]
struct ByteRun {
    first: u8,
    len: u8,
}

impl<'a> Router<'a> {
    /// `test` is on the column's codes.
    pub fn new(column: &'a BinnedColumn, test: &Test<Vec<u32>>, larger_is_left: bool) -> Self {
        let missing_code = column.n_codes() - 1;
        let mut bits = vec![0u8; column.n_codes().max(256).div_ceil(8)];
        // The bits of the codes on one side are set first, and all are flipped if that is the larger.
        let mut run = None;
        let marked_are_left = if let Rule::Threshold(threshold) = test.rule {
            let n_left = ((threshold + column.zero_bin() + 1.0) as usize).min(missing_code);
            bits[..n_left / 8].fill(u8::MAX);
            bits[n_left / 8] = (1 << (n_left % 8)) - 1;
            // No code is above that of missing values, so the bytes from there on can all go with them.
            let first_left = if test.missing_left() { missing_code } else { 0 };
            let [first, end] =
                if larger_is_left { [n_left, first_left] } else { [first_left, n_left] };
            run = Some(ByteRun { first: first as u8, len: (end as u8).wrapping_sub(first as u8) });
            true
        } else {
            for &code in test.rule.levels().into_iter().flatten() {
                bits[code as usize / 8] |= 1 << (code % 8);
            }
            test.listed_left()
        };
        bits[missing_code / 8] |=
            u8::from(test.missing_left() == marked_are_left) << (missing_code % 8);
        if marked_are_left == larger_is_left {
            bits.iter_mut().for_each(|byte| *byte = !*byte);
        }
        Self { column, to_smaller: bits, run: run.filter(|run| run.len > 0) }
    }

    #[inline(always)]
    fn goes_to_smaller(&self, code: u32) -> bool {
        self.to_smaller[code as usize / 8] >> (code % 8) & 1 == 1
    }

    /// `rows` has a bit for each row from `first_row` on. For those that are set, writes to `out` whether the
    /// row goes to the smaller child. The other bits of `out` are arbitrary.
    #[inline(always)]
    pub fn mark_smaller<S: Simd>(&self, simd: S, first_row: usize, rows: &[u64], out: &mut [u64]) {
        match self.column {
            BinnedColumn::Bytes { .. } => {
                self.mark_bytes(simd, &self.column.bytes()[first_row..], out)
            }
            BinnedColumn::Pooled(pooled) => {
                for ((out, &word), codes) in
                    out.iter_mut().zip(rows).zip(pooled.codes[first_row..].chunks(64))
                {
                    let (mut unread, mut marks) = (word, 0);
                    while unread != 0 {
                        let bit = unread.trailing_zeros();
                        marks |= u64::from(self.goes_to_smaller(codes[bit as usize])) << bit;
                        unread &= unread - 1;
                    }
                    *out = marks;
                }
            }
            BinnedColumn::Sparse(SparseCodes { default_code, stored, .. }) => {
                // All rows go where the default code does, but for the stored ones that go the other way.
                let default_side = self.goes_to_smaller(*default_code as u32);
                out.fill(if default_side { u64::MAX } else { 0 });
                for cell in
                    &stored[stored.partition_point(|cell| (cell.row as usize) < first_row)..]
                {
                    let offset = cell.row as usize - first_row;
                    let Some(word) = out.get_mut(offset / 64) else { break };
                    *word ^=
                        u64::from(self.goes_to_smaller(cell.code) != default_side) << (offset % 64);
                }
            }
        }
    }

    /// Takes 64 codes at once.
    #[inline(always)]
    fn mark_bytes<S: Simd>(&self, simd: S, codes: &[u8], out: &mut [u64]) {
        let codes = &codes[..codes.len().min(64 * out.len())];
        if let Some(ByteRun { first, len }) = self.run {
            return write_words(
                simd,
                codes,
                out,
                #[inline(always)]
                |codes| (codes - first).simd_lt(len).to_bitmask(),
            );
        }
        // One byte shuffle finds each code's byte of the set, and another its bit in that byte.
        let table = |bytes: &[u8]| u8x64::block_splat(u8x16::from_slice(simd, bytes));
        let (low_half, high_half) =
            (table(&self.to_smaller[..16]), table(&self.to_smaller[16..32]));
        let single_bits = table(&[1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0]);
        write_words(
            simd,
            codes,
            out,
            #[inline(always)]
            |codes| {
                let byte_index = (codes >> 3) & 15;
                let bytes = codes.simd_lt(128).select(
                    low_half.swizzle_dyn_within_blocks(byte_index),
                    high_half.swizzle_dyn_within_blocks(byte_index),
                );
                let bits = single_bits.swizzle_dyn_within_blocks(codes & 7);
                (bytes & bits).simd_eq(bits).to_bitmask()
            },
        );
    }

    /// A stable partition of increasing rows.
    pub fn split_list(&self, rows: Vec<u32>) -> Siblings<Vec<u32>> {
        match self.column {
            BinnedColumn::Bytes { .. } => {
                let codes = self.column.bytes();
                self.partition(rows, |row| codes[row as usize].into())
            }
            BinnedColumn::Pooled(pooled) => self.partition(rows, |row| pooled.codes[row as usize]),
            BinnedColumn::Sparse(SparseCodes { default_code, stored, .. }) => {
                self.partition(rows, |row| {
                    let found = stored.binary_search_by_key(&row, |cell| cell.row);
                    found.map_or(*default_code as u32, |index| stored[index].code)
                })
            }
        }
    }

    #[inline(always)]
    fn partition(&self, mut rows: Vec<u32>, code_of: impl Fn(u32) -> u32) -> Siblings<Vec<u32>> {
        let mut smaller = vec![0; rows.len()];
        let mut n_smaller = 0;
        // Without a branch: each row is written to both sides, and only one side advances.
        for index in 0..rows.len() {
            let row = rows[index];
            rows[index - n_smaller] = row;
            smaller[n_smaller] = row;
            n_smaller += usize::from(self.goes_to_smaller(code_of(row)));
        }
        rows.truncate(rows.len() - n_smaller);
        smaller.truncate(n_smaller);
        smaller.shrink_to_fit();
        Siblings { larger: rows, smaller }
    }
}
