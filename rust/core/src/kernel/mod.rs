//! Tight loops over rows, which know nothing of trees.
//!
//! Each is written once against `fearless_simd`, which compiles it for every instruction set and
//! picks one at run time. None rounds, so all give the same result.

mod mask;
mod network;
mod partition;
mod sort;

pub use mask::{Mask, rows_with_codes};
pub use network::{LANES, MAX_ROWS as MAX_NETWORK_ROWS};
pub use partition::partition;
pub use sort::{Entry, sort_columns, sort_entries, sort_values, sortable};

/// Marks a branch as rare, so that it stays a branch and out of the way.
#[cold]
#[inline(always)]
pub fn unlikely() {}

/// One or zero, by a load: the compiler turns a conversion into a branch, which rows mispredict.
#[inline(always)]
pub fn indicator(holds: bool) -> f64 {
    static VALUES: [f64; 2] = [0.0, 1.0];
    std::hint::black_box(&VALUES)[usize::from(holds)]
}

/// Asks for an item to be brought near, where the processor has a way to ask.
#[inline(always)]
pub fn prefetch<T>(_item: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(_item).cast());
    }
}
