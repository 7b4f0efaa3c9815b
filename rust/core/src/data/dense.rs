//! A strided matrix of any numeric type, read in place.
//!
//! This is the only place that touches the caller's memory through pointers. Another thread may
//! write to that memory, so a value read from it is never trusted as an index.

use std::marker::PhantomData;
use std::ops::Range;

use crate::kernel::{LANES, prefetch_at};

/// A number type that a matrix can hold. Every bit pattern is a valid value.
pub trait Element: bytemuck::Pod {
    /// The type's tag.
    const DTYPE: Dtype;
    /// The nearest double.
    fn to_f64(self) -> f64;
}

macro_rules! dtypes {
    ($($tag:ident $type:ty),*) => {
        /// The type of a matrix's values.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Dtype {
            $(#[doc = concat!("`", stringify!($type), "`")] $tag),*
        }

        $(impl Element for $type {
            const DTYPE: Dtype = Dtype::$tag;
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        })*

        impl Matrix<'_> {
            /// Reads one column of the given rows into `out`.
            #[inline]
            pub(crate) fn read<'o>(
                &self,
                column: usize,
                rows: impl Iterator<Item = usize>,
                out: impl IntoIterator<Item = &'o mut f64>,
            ) {
                match self.dtype {
                    $(Dtype::$tag => self.read_as::<$type>(column, rows, out)),*
                }
            }

            /// Reads some columns of each of the rows `ids`.
            pub(super) fn read_tile(&self, columns: &[u32], ids: &[u32], tile: &mut [[f64; LANES]]) {
                match self.dtype {
                    $(Dtype::$tag => self.read_tile_as::<$type>(columns, ids, tile)),*
                }
            }
        }
    };
}
dtypes!(F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64);

/// A borrowed matrix with any strides and alignment.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    base: *const u8,
    shape: [usize; 2],
    strides: [isize; 2],
    dtype: Dtype,
    lifetime: PhantomData<&'a [u8]>,
}

// SAFETY: the matrix is only read, like the shared slice that it stands for.
unsafe impl Send for Matrix<'_> {}
// SAFETY: as above.
unsafe impl Sync for Matrix<'_> {}

impl<'a> Matrix<'a> {
    /// Views foreign memory. Strides are in bytes.
    ///
    /// # Safety
    ///
    /// For every row and column within `shape`, `base + row * strides[0] + column * strides[1]`
    /// must point to a readable value of `dtype` throughout `'a`.
    pub unsafe fn from_raw(
        base: *const u8,
        shape: [usize; 2],
        strides: [isize; 2],
        dtype: Dtype,
    ) -> Self {
        Self { base, shape, strides, dtype, lifetime: PhantomData }
    }

    /// Views values stored row by row.
    pub fn from_rows<T: Element>(values: &'a [T], n_columns: usize) -> Self {
        let size = size_of::<T>() as isize;
        let shape = [values.len() / n_columns, n_columns];
        // SAFETY: the slice holds at least rows x columns values.
        unsafe {
            Self::from_raw(
                values.as_ptr().cast(),
                shape,
                [size * n_columns as isize, size],
                T::DTYPE,
            )
        }
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.shape[0]
    }

    /// The number of columns.
    pub fn n_columns(&self) -> usize {
        self.shape[1]
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// One column, as a matrix.
    pub(super) fn column(&self, column: usize) -> Self {
        assert!(column < self.shape[1]);
        let base = self.base.wrapping_offset(column as isize * self.strides[1]);
        Self { base, shape: [self.shape[0], 1], ..*self }
    }

    /// Copies whole rows if they are of this type and lie end to end, and returns whether they do.
    pub(crate) fn copy_rows<T: Element>(&self, rows: Range<usize>, out: &mut [T]) -> bool {
        let size = size_of::<T>() as isize;
        let columns = self.shape[1];
        let is_packed =
            self.strides[0] == size * columns as isize && (columns == 1 || self.strides[1] == size);
        if self.dtype != T::DTYPE || !is_packed {
            return false;
        }
        assert!(rows.end <= self.shape[0] && out.len() == rows.len() * columns);
        let start = self.base.wrapping_offset(rows.start as isize * self.strides[0]);
        // SAFETY: with these strides, the bytes are exactly those of the rows, which were checked.
        unsafe { std::ptr::copy_nonoverlapping(start, out.as_mut_ptr().cast(), size_of_val(out)) };
        true
    }

    /// Returns a reader of one row's columns, which panics out of bounds.
    #[inline(always)]
    pub(crate) fn row<T: Element>(&self, row: usize) -> impl Fn(usize) -> T + Copy {
        assert!(self.dtype == T::DTYPE && row < self.shape[0]);
        let start = self.base.wrapping_offset(row as isize * self.strides[0]);
        let columns = self.shape[1];
        let stride = self.strides[1];
        #[inline(always)]
        move |column| {
            assert!(column < columns);
            // SAFETY: the position and the type were checked, so `from_raw`'s promise applies.
            unsafe { start.offset(column as isize * stride).cast::<T>().read_unaligned() }
        }
    }

    #[inline(always)]
    fn read_as<'o, T: Element>(
        &self,
        column: usize,
        rows: impl Iterator<Item = usize>,
        out: impl IntoIterator<Item = &'o mut f64>,
    ) {
        let matrix = *self;
        for (out, row) in out.into_iter().zip(rows) {
            *out = matrix.row::<T>(row)(column).to_f64();
        }
    }

    #[inline(always)]
    fn read_tile_as<T: Element>(&self, columns: &[u32], ids: &[u32], tile: &mut [[f64; LANES]]) {
        // With a known number of lanes, the loop over a row unrolls.
        match columns.len() {
            ..=2 => self.read_lanes::<T, 2>(columns, ids, tile),
            3..=4 => self.read_lanes::<T, 4>(columns, ids, tile),
            5..=6 => self.read_lanes::<T, 6>(columns, ids, tile),
            _ => self.read_lanes::<T, LANES>(columns, ids, tile),
        }
    }

    #[inline(always)]
    fn read_lanes<T: Element, const N: usize>(
        &self,
        columns: &[u32],
        ids: &[u32],
        tile: &mut [[f64; LANES]],
    ) {
        let matrix = *self;
        let columns: [usize; N] =
            std::array::from_fn(|lane| columns[lane.min(columns.len() - 1)] as usize);
        assert!(columns.iter().all(|&column| column < matrix.shape[1]));
        for (lanes, &id) in tile.iter_mut().zip(ids) {
            let read = matrix.row::<T>(id as usize);
            for (value, column) in lanes.iter_mut().zip(&columns) {
                *value = read(*column).to_f64();
            }
        }
    }

    /// Prefetches the rows `ids`, if a row spans only a few cache lines.
    pub(super) fn prefetch_rows(&self, ids: &[u32]) {
        const CACHE_LINE: isize = 64;
        let last_offset = (self.shape[1] as isize - 1) * self.strides[1];
        if !(0..4 * CACHE_LINE).contains(&last_offset) {
            return;
        }
        for &id in ids {
            let start = self.base.wrapping_offset(id as isize * self.strides[0]);
            for offset in (0..last_offset + CACHE_LINE).step_by(CACHE_LINE as usize) {
                prefetch_at(start.wrapping_offset(offset.min(last_offset)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        /// The safe twin indexes the bytes that the view points into, at any alignment and direction.
        #[test]
        fn reads_what_indexing_reads(
            shape in [1..6usize, 1..6],
            strides in [-9..=40isize, -9..=9],
            middle in 256..264usize,
            columns in prop::collection::vec(0..60u32, 1..=LANES),
            ids in prop::collection::vec(0..60u32, 0..10),
        ) {
            let bytes: Vec<u8> = (0..600u32).map(|index| (index * index / 3) as u8).collect();
            let at = |row: usize, column: usize| {
                let start = middle.wrapping_add_signed(row as isize * strides[0] + column as isize * strides[1]);
                u16::from_ne_bytes([bytes[start], bytes[start + 1]])
            };
            // SAFETY: with these shapes and strides, every value lies within the bytes.
            let matrix = unsafe { Matrix::from_raw(bytes.as_ptr().wrapping_add(middle), shape, strides, Dtype::U16) };
            for column in 0..shape[1] {
                let mut read = vec![0.0; shape[0]];
                matrix.read(column, 0..shape[0], &mut read);
                prop_assert_eq!(read, Vec::from_iter((0..shape[0]).map(|row| f64::from(at(row, column)))));
            }

            let columns = Vec::from_iter(columns.iter().map(|column| column % shape[1] as u32));
            let ids = Vec::from_iter(ids.iter().map(|id| id % shape[0] as u32));
            let mut tile = vec![[f64::NAN; LANES]; ids.len()];
            // From another thread, as a fit does.
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    matrix.prefetch_rows(&ids);
                    matrix.read_tile(&columns, &ids, &mut tile);
                });
            });
            for (lanes, &id) in tile.iter().zip(&ids) {
                let expected = columns.iter().map(|&column| f64::from(at(id as usize, column as usize)));
                prop_assert_eq!(&lanes[..columns.len()], Vec::from_iter(expected));
            }
        }

        #[test]
        fn views_and_copies_slices(rows in 1..6usize, columns in 1..6usize, first in 0..6usize) {
            let values: Vec<i32> = (0..(rows * columns) as i32).collect();
            let by_row = Matrix::from_rows(&values, columns);
            for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
                prop_assert_eq!(by_row.row::<i32>(row)(column), values[row * columns + column]);
            }
            let first = first.min(rows);
            let mut copy = vec![0; (rows - first) * columns];
            prop_assert!(by_row.copy_rows(first..rows, &mut copy));
            prop_assert_eq!(&copy[..], &values[first * columns..]);
        }
    }

    #[test]
    fn refuses_to_read_outside() {
        let matrix = Matrix::from_rows(&[1.0f32; 6], 3);
        let panics =
            |read: &(dyn Fn() + std::panic::RefUnwindSafe)| std::panic::catch_unwind(read).is_err();
        assert!(panics(&|| _ = matrix.row::<f32>(2)(0)));
        assert!(panics(&|| _ = matrix.row::<f32>(0)(3)));
        assert!(panics(&|| _ = matrix.row::<f64>(0)(0)));
        assert!(panics(&|| matrix.read_tile(&[0, 3], &[0], &mut [[0.0; LANES]])));
        assert!(panics(&|| matrix.read_tile(&[0], &[2], &mut [[0.0; LANES]])));
        assert!(panics(&|| _ = matrix.copy_rows(1..3, &mut [0.0f32; 6])));
    }
}
