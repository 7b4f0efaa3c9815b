//! The gradients and hessians of boosting: of one row, of a node, and of a bin.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x4, prelude::*};

// The channels of bin stats, after the number of rows. A fourth is padding, which fills a vector.
pub const HESSIAN: usize = 1;
pub const GRADIENT: usize = 2;
pub(super) const WIDTH: usize = 4;

/// A row's derivatives of the loss, times its weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Derivatives {
    pub hessian: f64,
    pub gradient: f64,
}

impl Derivatives {
    /// The stats of a bin that holds only this row.
    #[inline(always)]
    pub fn bin_stats(self) -> [f64; WIDTH] {
        [1.0, self.hessian, self.gradient, 0.0]
    }
}

#[inline(always)]
pub fn add_bin_stats(first: [f64; WIDTH], second: [f64; WIDTH]) -> [f64; WIDTH] {
    std::array::from_fn(|channel| first[channel] + second[channel])
}

/// The derivatives of some rows, added up.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct GradientSums {
    pub(super) hessian: f64,
    pub(super) gradient: f64,
    pub(super) gradient_squares: f64,
}

impl GradientSums {
    #[inline(always)]
    pub fn of(samples: &[Derivatives]) -> Self {
        // Four rows at a time, so that no addition waits for the one before it. Hessians fall in the even
        // lanes and gradients in the odd ones.
        const FIRST_HESSIAN: usize = 0;
        const FIRST_GRADIENT: usize = 1;
        let mut sums = [0.0; 8];
        let mut squares = [0.0; 8];
        let (blocks, tail) = bytemuck::cast_slice::<_, f64>(samples).as_chunks::<8>();
        let padded_tail = std::array::from_fn(|lane| tail.get(lane).copied().unwrap_or(0.0));
        for block in blocks.iter().chain([&padded_tail]) {
            for lane in 0..8 {
                sums[lane] += block[lane];
                squares[lane] += block[lane] * block[lane];
            }
        }
        let total = |lanes: [f64; 8], first: usize| lanes[first..].iter().step_by(2).sum::<f64>();
        Self {
            hessian: total(sums, FIRST_HESSIAN),
            gradient: total(sums, FIRST_GRADIENT),
            gradient_squares: total(squares, FIRST_GRADIENT),
        }
    }

    /// The sums of the samples at the indices `rows`.
    pub fn of_rows(samples: &[Derivatives], rows: &[u32]) -> Self {
        let mut sums = Self::default();
        for &row in rows {
            sums.add_row(samples[row as usize]);
        }
        sums
    }

    #[inline(always)]
    pub fn add_row(&mut self, Derivatives { hessian, gradient }: Derivatives) {
        *self = *self + Self { hessian, gradient, gradient_squares: gradient * gradient };
    }

    /// The stats of a bin of `rows` rows that have these sums.
    #[inline(always)]
    pub fn bin_stats(self, rows: usize) -> [f64; WIDTH] {
        [rows as f64, self.hessian, self.gradient, 0.0]
    }

    #[inline(always)]
    fn add_signed(self, other: Self, sign: f64) -> Self {
        Self {
            hessian: self.hessian + sign * other.hessian,
            gradient: self.gradient + sign * other.gradient,
            gradient_squares: self.gradient_squares + sign * other.gradient_squares,
        }
    }
}

/// Adds up rows in the vectors that are also added to their bins.
pub struct RowSums<S: Simd> {
    stats: f64x4<S>,
    squares: f64x4<S>,
}

impl<S: Simd> RowSums<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { stats: f64x4::splat(simd, 0.0), squares: f64x4::splat(simd, 0.0) }
    }

    /// Returns the row's bin stats.
    #[inline(always)]
    pub fn add(&mut self, row: Derivatives) -> f64x4<S> {
        let row_stats = f64x4::from_slice(self.stats.simd, &row.bin_stats());
        self.stats += row_stats;
        self.squares += row_stats * row_stats;
        row_stats
    }

    #[inline(always)]
    pub fn total(self) -> GradientSums {
        let (stats, squares) = (self.stats.to_array(), self.squares.to_array());
        GradientSums {
            hessian: stats[HESSIAN],
            gradient: stats[GRADIENT],
            gradient_squares: squares[GRADIENT],
        }
    }
}

impl std::ops::Add for GradientSums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.add_signed(other, 1.0)
    }
}

impl std::ops::Sub for GradientSums {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add_signed(other, -1.0)
    }
}
