//! Tight loops over rows, which know nothing of trees.
//!
//! Each is written once against `fearless_simd`, which compiles it for every instruction set and
//! picks one at run time. None rounds, so all give the same result.

mod carry;
mod mask;
mod network;
mod partition;
mod sort;

use std::cell::RefCell;

pub use carry::partition_entries;
pub use mask::{Mask, rows_with_codes, set_bits};
pub use network::MAX_ROWS as MAX_NETWORK_ROWS;
pub use partition::partition;
pub use sort::{Entry, sort_entries, sort_levels, sort_tile, sort_values, sortable};

/// Small nodes take this many features at a time, one in each lane of a vector.
pub const LANES: usize = 8;

/// Marks a branch as rare, so that it stays a branch and out of the way.
#[cold]
#[inline(always)]
pub fn unlikely() {}

/// Lends `work` so many zeros: from the stack if they are few, as they are in most nodes of a tree.
#[inline(always)]
pub fn with_zeros<T: bytemuck::Pod, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    let (mut few, mut many);
    work(if len <= 64 {
        few = [T::zeroed(); 64];
        &mut few[..len]
    } else {
        many = bytemuck::zeroed_vec(len);
        &mut many
    })
}

/// Lends `work` a tile of so many rows, which hold anything. A thread keeps its tiles unless they are large.
#[inline(always)]
pub fn with_room<R>(rows: usize, work: impl FnOnce(&mut [[f64; LANES]]) -> R) -> R {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(64))]
    struct Line([f64; LANES]);
    thread_local!(static TILES: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) });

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

/// One or zero, by a load: the compiler turns a conversion into a branch, which rows mispredict.
#[inline(always)]
pub fn indicator(holds: bool) -> f64 {
    static VALUES: [f64; 2] = [0.0, 1.0];
    std::hint::black_box(&VALUES)[usize::from(holds)]
}

/// Asks for an item to be brought near, where the processor has a way to ask. Any index will do.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    prefetch_at(items.as_ptr().wrapping_add(index).cast());
}

/// Asks for all of them, in order.
pub fn prefetch_all<T>(items: &[T]) {
    (0..items.len()).step_by(64 / size_of::<T>()).for_each(|index| prefetch(items, index));
}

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
