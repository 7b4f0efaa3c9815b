//! Tight loops over rows, which know nothing of trees.
//!
//! Each is written once against `fearless_simd`, which compiles it for every instruction set and
//! picks one at run time. No kernel rounds a number, so every instruction set gives the same result.

mod mask;
mod partition;
mod presorted;
mod sort;
mod sorting_network;

use std::cell::RefCell;

pub use mask::{Mask, rows_with_codes, set_bits, write_words};
pub use partition::partition;
pub use presorted::partition_entries;
pub use sort::{Entry, sort_entries, sort_levels, sort_tile, sort_values, sortable};
pub use sorting_network::MAX_ROWS as MAX_NETWORK_ROWS;

/// Small nodes take this many features at a time, one in each lane of a vector.
pub const LANES: usize = 8;

/// Marks the calling branch as rare, so that the compiler keeps it out of the hot loop.
#[cold]
#[inline(always)]
pub fn unlikely() {}

/// Calls `work` with `len` zeros. They are on the stack if they are few, as in most nodes of a tree.
#[inline(always)]
pub fn with_zeros<T: bytemuck::Pod, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    let (mut on_stack, mut on_heap);
    work(if len <= 64 {
        on_stack = [T::zeroed(); 64];
        &mut on_stack[..len]
    } else {
        on_heap = bytemuck::zeroed_vec(len);
        &mut on_heap
    })
}

/// Calls `work` with a scratch tile: `rows` rows of [`LANES`] features, with arbitrary contents.
///
/// Each thread keeps its small tiles, so that most nodes allocate nothing.
#[inline(always)]
pub fn with_scratch_tile<R>(rows: usize, work: impl FnOnce(&mut [[f64; LANES]]) -> R) -> R {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(64))]
    struct CacheLine([f64; LANES]);
    thread_local!(static TILES: RefCell<Vec<Vec<CacheLine>>> = const { RefCell::new(Vec::new()) });

    let mut lines = TILES.with_borrow_mut(Vec::pop).unwrap_or_default();
    if lines.len() < rows {
        lines = bytemuck::zeroed_vec(rows);
    }
    let result = work(bytemuck::cast_slice_mut(&mut lines[..rows]));
    if lines.len() <= MAX_NETWORK_ROWS {
        TILES.with_borrow_mut(|tiles| tiles.push(lines));
    }
    result
}

/// 1.0 if `holds`, else 0.0. It is a table lookup because the compiler turns a cast into a branch,
/// which is mispredicted on row data.
#[inline(always)]
pub fn indicator(holds: bool) -> f64 {
    static VALUES: [f64; 2] = [0.0, 1.0];
    std::hint::black_box(&VALUES)[usize::from(holds)]
}

/// Prefetches an item into the cache, on processors that can. The index may be out of bounds.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    prefetch_at(items.as_ptr().wrapping_add(index).cast());
}

/// Prefetches every cache line of a slice, in order.
pub fn prefetch_all<T>(items: &[T]) {
    (0..items.len()).step_by(64 / size_of::<T>()).for_each(|index| prefetch(items, index));
}

/// Prefetches the cache line at an address, which need not be valid.
#[inline(always)]
pub fn prefetch_at(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

#[cfg(test)]
mod tests {
    /// The safe twin of a prefetch is to do nothing.
    #[test]
    fn a_prefetch_of_any_index_changes_nothing() {
        let items = vec![1u64, 2, 3];
        [0, 3, 1 << 40, usize::MAX].into_iter().for_each(|index| super::prefetch(&items, index));
        assert_eq!(items, [1, 2, 3]);
    }
}
