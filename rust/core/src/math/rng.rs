//! Random numbers.
//!
//! Every random choice comes from the node's own seed, which comes from its parent's. So choices do
//! not depend on the order in which nodes are grown, or on which features are known to be constant.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng as _, SeedableRng};

use crate::math::exponential::exp;

/// A stream of random numbers, from SplitMix64 (Steele, Lea and Flood, 2014).
pub struct Rng {
    generator: SplitMix64,
}

impl Rng {
    /// The stream of one of a node's many purposes, such as a child or a feature.
    #[inline]
    pub fn new(seed: u64, purpose: u64) -> Self {
        let mixed_seed = seed ^ purpose.wrapping_mul(0xD1B5_4A32_D192_ED03);
        Self { generator: SplitMix64::seed_from_u64(mixed_seed) }
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.generator.next_u64()
    }

    /// A whole number below `limit`, by Lemire's multiply and shift. Its bias is at most `limit / 2^64`.
    #[inline]
    pub fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.bits()) * limit as u128) >> 64) as usize
    }

    /// From zero up to but not including one.
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// The stream of one row of a table, which is apart from every node's.
    #[inline]
    pub fn for_row(seed: u64, row: u64) -> Self {
        Self::new(Self::new(!seed, row).bits(), 0)
    }

    /// A draw from the Poisson distribution with this mean.
    pub fn poisson(&mut self, mean: f64) -> f64 {
        const MAX_INVERTED_MEAN: f64 = 64.0;
        if mean > MAX_INVERTED_MEAN {
            // The normal approximation. Twelve uniform draws add up to nearly a normal one (Irwin-Hall).
            let normal = (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0;
            return (mean + mean.sqrt() * normal).round();
        }
        // Inversion by sequential search.
        let mut count = 0.0;
        let mut probability = exp(-mean);
        let mut remaining = self.uniform();
        while remaining >= probability && probability > 0.0 {
            count += 1.0;
            remaining -= probability;
            probability *= mean / count;
        }
        count
    }
}

#[inline]
pub fn child_seed(seed: u64, child: usize) -> u64 {
    Rng::new(seed, u64::MAX - child as u64).bits()
}

pub fn feature_rng(seed: u64, feature: u32) -> Rng {
    Rng::new(seed, 1 + u64::from(feature))
}
