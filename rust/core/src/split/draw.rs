//! Which features a node searches.
//!
//! Every random choice comes from the node's own seed, which comes from its parent's. So choices do
//! not depend on the order in which nodes are grown, or on which features are known to be constant.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use smallvec::SmallVec;

use super::Rules;
use super::best::{Best, Pick};
use super::judge::Judge;
use crate::criterion::Criterion;
use crate::exponential::exp;

/// A stream of random numbers.
pub struct Dice(SplitMix64);

impl Dice {
    /// The stream of one of a node's many purposes, such as a child or a feature.
    #[inline]
    pub fn new(seed: u64, purpose: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed ^ purpose.wrapping_mul(0xD1B5_4A32_D192_ED03)))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.bits()) * limit as u128) >> 64) as usize
    }

    /// From zero up to but not including one.
    pub fn share(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// The stream of one row of a table, which no node's shares.
    #[inline]
    pub fn of_row(seed: u64, row: u64) -> Self {
        Self::new(Self::new(!seed, row).bits(), 0)
    }

    /// How often something happens that does so `mean` times on average.
    pub fn poisson(&mut self, mean: f64) -> f64 {
        const MAX_COUNTED: f64 = 64.0;
        if mean > MAX_COUNTED {
            // Twelve shares add up to nearly a normal variable of variance one, and so is this one nearly.
            let normal = (0..12).map(|_| self.share()).sum::<f64>() - 6.0;
            return (mean + mean.sqrt() * normal).round();
        }
        let (mut count, mut chance, mut left) = (0.0, exp(-mean), self.share());
        while left >= chance && chance > 0.0 {
            (count, left) = (count + 1.0, left - chance);
            chance *= mean / count;
        }
        count
    }
}

pub fn child_seed(seed: u64, child: usize) -> u64 {
    Dice::new(seed, u64::MAX - child as u64).bits()
}

pub fn feature_dice(seed: u64, feature: u32) -> Dice {
    Dice::new(seed, 1 + u64::from(feature))
}

/// Draws features and has them searched. `live` lists in increasing order those that may vary.
///
/// Constant features use up the budget, but the draw goes on until one is not constant.
#[inline]
pub fn search_drawn<C: Criterion>(
    judge: &Judge<C>,
    live: &[u32],
    mut search: impl FnMut(&[Pick], &mut Best),
) -> Best {
    let mut best = Best::new(judge.tolerance());
    let n_features = judge.context.source.features.n_columns();
    let Rules { max_features, seeded_ties, .. } = judge.context.rules;
    let is_allowed = |feature: u32| judge.allowed.get(feature as usize) != Some(&false);
    let mut dice = Dice::new(judge.seed, 0);
    let mut picks = SmallVec::<[Pick; 32]>::new();
    if max_features >= n_features {
        picks.extend((0..).zip(live).map(|(slot, &feature)| Pick {
            feature,
            slot,
            order: feature,
        }));
        if !judge.allowed.is_empty() {
            picks.retain(|pick| is_allowed(pick.feature));
        }
        if seeded_ties {
            // From a random start and in a random direction, either of two features is as likely
            // to come first, and nothing has to be shuffled.
            let start = dice.below(n_features) as u32;
            let passed = picks.partition_point(|pick| pick.feature < start);
            picks.rotate_left(passed);
            if dice.below(2) == 0 {
                picks.reverse();
            }
            (0..).zip(&mut picks).for_each(|(order, pick)| pick.order = order);
        }
        search(&picks, &mut best);
        return best;
    }
    let mut deck: SmallVec<[u32; 64]> = match n_features {
        ..=64 => {
            SmallVec::from_buf_and_len(std::array::from_fn(|feature| feature as u32), n_features)
        }
        _ => SmallVec::from_vec((0..n_features as u32).collect()),
    };
    if !judge.allowed.is_empty() {
        deck.retain(|&mut feature| is_allowed(feature));
    }
    let deck = &mut deck[..];
    let budget = (max_features * deck.len()).div_ceil(n_features);
    for order in 0..deck.len() {
        let drawn = order + dice.below(deck.len() - order);
        deck.swap(order, drawn);
        let feature = deck[order];
        let slot = if live.len() == n_features {
            Ok(feature as usize)
        } else {
            live.binary_search(&feature)
        };
        if let Ok(slot) = slot {
            picks.push(Pick { feature, slot: slot as u32, order: order as u32 });
        }
        if order + 1 >= budget && !picks.is_empty() {
            search(&picks, &mut best);
            picks.clear();
            if best.varied {
                break;
            }
        }
    }
    best
}
