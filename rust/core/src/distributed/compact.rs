//! Doubles in as few bytes as hold them exactly. Shorts, classes and many features are short, and
//! the histograms of small nodes are full of empty bins.

use serde::{Deserialize, Serialize};

use crate::distributed::wire::SharedVec;
use crate::kernel::set_bits;

#[derive(Serialize, Deserialize)]
pub enum CompactNumbers {
    Zeros(usize),
    Bytes(SharedVec<u8>),
    Shorts(SharedVec<u16>),
    Singles(SharedVec<f32>),
    Doubles(#[serde(with = "crate::data::raw_bytes")] Vec<f64>),
}

impl CompactNumbers {
    /// As they are, until they are to be sent.
    pub fn uncompacted(numbers: Vec<f64>) -> Self {
        Self::Doubles(numbers)
    }

    pub fn compact(&mut self) {
        if let Self::Doubles(numbers) = self {
            *self = Self::new(std::mem::take(numbers));
        }
    }

    fn new(numbers: Vec<f64>) -> Self {
        // Without branches within a run, so that it vectorises.
        let all = |holds: fn(f64) -> bool| {
            numbers.chunks(64).all(|run| run.iter().fold(true, |all, &x| all & holds(x)))
        };
        if !all(|x| f64::from(x as f32) == x) {
            return Self::Doubles(numbers);
        }
        // Adding 2^52 rounds to a whole number, and leaves that in the low bits.
        const SHIFT: f64 = (1u64 << 52) as f64;
        let singles = || Self::Singles(numbers.iter().map(|&x| x as f32).collect());
        if !all(|x| (x + SHIFT) - SHIFT == x) {
            return singles();
        }
        let integers = numbers.iter().map(|x| (x + SHIFT).to_bits() ^ SHIFT.to_bits());
        match integers.clone().fold(0, |bits_used, integer| bits_used | integer) {
            0 => Self::Zeros(numbers.len()),
            1..=0xFF => Self::Bytes(integers.map(|integer| integer as u8).collect()),
            0x100..=0xFFFF => Self::Shorts(integers.map(|integer| integer as u16).collect()),
            _ => singles(),
        }
    }

    pub fn into_doubles(self) -> Vec<f64> {
        if let Self::Doubles(numbers) = self { numbers } else { self.to_doubles() }
    }

    pub fn to_doubles(&self) -> Vec<f64> {
        fn doubles<T: Copy + Into<f64>>(items: &[T]) -> Vec<f64> {
            items.iter().map(|&item| item.into()).collect()
        }
        match self {
            Self::Zeros(count) => vec![0.0; *count],
            Self::Bytes(items) => doubles(items),
            Self::Shorts(items) => doubles(items),
            Self::Singles(items) => doubles(items),
            Self::Doubles(items) => items.clone(),
        }
    }
}

/// Bins' stats without the empty bins, a channel bin a time.
#[derive(Serialize, Deserialize)]
pub struct SparseStats {
    n_bins: usize,
    /// A bit for each bin that is not empty.
    present: SharedVec<u64>,
    channels: Vec<CompactNumbers>,
}

impl SparseStats {
    pub fn new(sums: &[f64], width: usize) -> Self {
        let word = |run: &[f64]| {
            let is_present =
                |stats: &[f64]| stats.iter().fold(0, |bits, sum| bits | sum.to_bits()) != 0;
            run.chunks_exact(width)
                .enumerate()
                .fold(0, |word, (bit, stats)| word | u64::from(is_present(stats)) << bit)
        };
        let present: SharedVec<u64> = sums.chunks(64 * width).map(word).collect();
        let kept = set_bits(&present);
        let channel = |channel: usize| {
            CompactNumbers::new(
                kept.iter().map(|&bin| sums[bin as usize * width + channel]).collect(),
            )
        };
        Self { n_bins: sums.len() / width, channels: (0..width).map(channel).collect(), present }
    }

    pub fn expand(&self) -> Vec<f64> {
        let (width, kept) = (self.channels.len(), set_bits(&self.present));
        let mut sums = vec![0.0; self.n_bins * width];
        for (channel, numbers) in self.channels.iter().enumerate() {
            if !matches!(numbers, CompactNumbers::Zeros(_)) {
                for (&bin, number) in kept.iter().zip(numbers.to_doubles()) {
                    sums[bin as usize * width + channel] = number;
                }
            }
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn number() -> impl Strategy<Value = f64> {
        let edges = [0.0, 0.5, -1.0, 255.0, 256.0, 65535.0, 65536.0, 0.1, 1e30, f64::INFINITY];
        prop::sample::select(edges.to_vec())
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]
        #[test]
        fn nothing_is_lost(few in [number(), number()], choices in prop::collection::vec([0..3usize, 0..3], 0..150)) {
            let sums: Vec<f64> = choices.iter().flatten().map(|&choice| *few.get(choice).unwrap_or(&0.0)).collect();
            prop_assert_eq!(SparseStats::new(&sums, 2).expand(), sums);
        }
    }
}
