//! The sums over the rows that have one rank, laid out for vectors.

use fearless_simd::{f64x4, prelude::*};

use crate::criterion::{GroupSums, RowTarget, TargetChannels};

/// A bin is one or more blocks of four sums. The first has the sums named below. With more than one target
/// channel, those are in the blocks that follow.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub struct Block(pub [f64; 4]);

pub const WEIGHT: usize = 0;
pub const ONLY_CHANNEL: usize = 1;
pub const ROWS: usize = 2;

impl Block {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x4<S> {
        f64x4::from_slice(simd, &self.0)
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, terms: f64x4<S>) {
        (self.load(simd) + terms).store_slice(&mut self.0);
    }
}

/// The number of blocks in a bin.
#[inline(always)]
pub fn blocks_per_bin(channels: &TargetChannels) -> usize {
    let n_channels = channels.totals().len();
    if n_channels == 1 { 1 } else { 1 + n_channels.div_ceil(4) }
}

/// A bin's sums by name.
pub fn group_sums<'a>(bin: &'a [Block], channels: &TargetChannels) -> GroupSums<'a> {
    let sums: &[f64] = bytemuck::cast_slice(bin);
    let first_channel = if bin.len() == 1 { ONLY_CHANNEL } else { 4 };
    let channels = &sums[first_channel..][..channels.totals().len()];
    GroupSums { rows: sums[ROWS], weight: sums[WEIGHT], channels }
}

/// What one row adds to a bin.
#[derive(Clone, Copy)]
pub struct RowTerms<S: Simd, const ONE_CHANNEL: bool> {
    simd: S,
    first_block: f64x4<S>,
    channel_block: f64x4<S>,
    channel_block_index: usize,
}

impl<S: Simd, const ONE_CHANNEL: bool> RowTerms<S, ONE_CHANNEL> {
    #[inline(always)]
    pub fn new(simd: S, row: RowTarget, sign: f64) -> Self {
        const ONE_HOT: [Block; 4] = [
            Block([1.0, 0.0, 0.0, 0.0]),
            Block([0.0, 1.0, 0.0, 0.0]),
            Block([0.0, 0.0, 1.0, 0.0]),
            Block([0.0, 0.0, 0.0, 1.0]),
        ];
        Self {
            simd,
            first_block: f64x4::from_slice(simd, &[row.weight, row.target, 1.0, 0.0]) * sign,
            channel_block: ONE_HOT[row.channel() % 4].load(simd) * (row.weight * sign),
            channel_block_index: 1 + row.channel() / 4,
        }
    }

    /// `bin` is the index of its first block.
    #[inline(always)]
    pub fn add_to(&self, bins: &mut [Block], bin: usize) {
        bins[bin].add(self.simd, self.first_block);
        if !ONE_CHANNEL {
            bins[bin + self.channel_block_index].add(self.simd, self.channel_block);
        }
    }
}

/// A few stores. The compiler would turn a plain loop into a call of `memset`, which costs more.
#[inline(always)]
pub fn empty(bin: &mut [Block]) {
    if let [only] = bin {
        *only = Block::default();
        return;
    }
    let zero = *std::hint::black_box(&const { Block([0.0; 4]) });
    for block in bin {
        *block = zero;
    }
}
