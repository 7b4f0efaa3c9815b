//! The two types in which values are compared with thresholds.

use super::layouts::{Layouts, LayoutsFor};
use crate::data::Element;

/// `f32` for a table of that type, which halves the size of the layouts, and else `f64`.
pub trait Precision: Element + PartialOrd + Into<f64> + Send + Sync {
    /// An integer of the same size.
    type Key: bytemuck::Pod + Ord + Send + Sync;
    const GREATEST_KEY: Self::Key;

    /// A key that orders as the value does, with both zeros equal and NaN greatest.
    fn key(self) -> Self::Key;

    fn nearest(value: f64) -> Self;

    /// The greatest number of this type that is at most `threshold`. Every value of this type
    /// compares with it as it does with `threshold`.
    fn round_down(threshold: f64) -> Self;

    /// Those of a tree's layouts that are in this type.
    fn layouts(all: &Layouts) -> &LayoutsFor<Self>;
}

impl Precision for f64 {
    type Key = u64;
    const GREATEST_KEY: u64 = u64::MAX;

    /// Radix sort's mapping of floats: flip all bits of a negative number, and the sign of any other.
    #[inline(always)]
    fn key(self) -> u64 {
        let bits = (self + 0.0).to_bits();
        let key = bits ^ ((bits as i64 >> 63) as u64 | 1 << 63);
        if self.is_nan() { u64::MAX } else { key }
    }

    fn nearest(value: f64) -> Self {
        value
    }

    fn round_down(threshold: f64) -> Self {
        threshold
    }

    fn layouts(all: &Layouts) -> &LayoutsFor<Self> {
        &all.for_f64
    }
}

impl Precision for f32 {
    type Key = u32;
    const GREATEST_KEY: u32 = u32::MAX;

    #[inline(always)]
    fn key(self) -> u32 {
        crate::kernel::sortable(self)
    }

    fn nearest(value: f64) -> Self {
        value as f32
    }

    fn round_down(threshold: f64) -> Self {
        let nearest = threshold as f32;
        if f64::from(nearest) > threshold { nearest.next_down() } else { nearest }
    }

    fn layouts(all: &Layouts) -> &LayoutsFor<Self> {
        &all.for_f32
    }
}
