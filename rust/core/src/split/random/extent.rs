//! The range from which a random threshold is drawn.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use crate::kernel::LANES;

/// The least and the greatest value other than NaN, and whether there is NaN.
#[derive(Clone, Copy)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
    pub any_missing: bool,
}

impl Extent {
    #[inline(always)]
    pub fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    #[inline(always)]
    pub(super) fn of(values: impl Iterator<Item = f64>) -> Self {
        let empty = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, any_missing: false };
        values.fold(empty, |Self { low, high, any_missing }, value| Self {
            low: if value < low { value } else { low },
            high: if value > high { value } else { high },
            any_missing: any_missing | value.is_nan(),
        })
    }

    #[inline(always)]
    pub(super) fn by_lane<S: Simd>(simd: S, tile: &[[f64; LANES]]) -> [Self; LANES] {
        let infinity = f64x8::splat(simd, f64::INFINITY);
        let mut low = infinity;
        let mut high = -infinity;
        let mut missing = mask64x8::from_bitmask(simd, 0);
        for values in tile {
            let values = f64x8::from_slice(simd, values);
            // What a minimum makes of NaN differs between processors.
            low = low.min(values.is_nan().select(infinity, values));
            high = high.max(values.is_nan().select(-infinity, values));
            missing |= values.is_nan();
        }
        let low = low.to_array();
        let high = high.to_array();
        let missing = missing.to_bitmask();
        std::array::from_fn(|lane| Self {
            low: low[lane],
            high: high[lane],
            any_missing: missing >> lane & 1 == 1,
        })
    }
}
