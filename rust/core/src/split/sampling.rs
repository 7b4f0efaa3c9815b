//! Which features a node searches.

use smallvec::SmallVec;

use super::GrowthLimits;
use super::candidate::{BestSplit, SampledFeature};
use super::evaluator::SplitEvaluator;
use crate::criterion::Criterion;
use crate::math::rng::Rng;

/// Draws features and has them searched. `live` lists in increasing order those that may vary.
///
/// Constant features use up the budget, but the draw goes on until one is not constant.
#[inline]
pub fn search_sampled_features<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    live: &[u32],
    mut search: impl FnMut(&[SampledFeature], &mut BestSplit),
) -> BestSplit {
    let mut best = BestSplit::new(evaluator.tolerance());
    let n_features = evaluator.context.source.features.n_columns();
    let GrowthLimits { max_features, seeded_ties, .. } = evaluator.context.limits;
    let is_allowed = |feature: u32| evaluator.allowed.get(feature as usize) != Some(&false);
    let mut rng = Rng::new(evaluator.seed, 0);
    let mut sampled_features = SmallVec::<[SampledFeature; 32]>::new();
    if max_features >= n_features {
        sampled_features.extend((0..).zip(live).map(|(slot, &feature)| SampledFeature {
            feature,
            slot,
            order: feature,
        }));
        if !evaluator.allowed.is_empty() {
            sampled_features.retain(|sampled| is_allowed(sampled.feature));
        }
        if seeded_ties {
            // From a random start and in a random direction, either of two features is as likely
            // to come first, and nothing has to be shuffled.
            let start = rng.below(n_features) as u32;
            let passed = sampled_features.partition_point(|sampled| sampled.feature < start);
            sampled_features.rotate_left(passed);
            if rng.below(2) == 0 {
                sampled_features.reverse();
            }
            (0..).zip(&mut sampled_features).for_each(|(order, sampled)| sampled.order = order);
        }
        search(&sampled_features, &mut best);
        return best;
    }
    let mut deck: SmallVec<[u32; 64]> = match n_features {
        ..=64 => {
            SmallVec::from_buf_and_len(std::array::from_fn(|feature| feature as u32), n_features)
        }
        _ => SmallVec::from_vec((0..n_features as u32).collect()),
    };
    if !evaluator.allowed.is_empty() {
        deck.retain(|&mut feature| is_allowed(feature));
    }
    let deck = &mut deck[..];
    let budget = (max_features * deck.len()).div_ceil(n_features);
    for order in 0..deck.len() {
        let drawn = order + rng.below(deck.len() - order);
        deck.swap(order, drawn);
        let feature = deck[order];
        let slot = if live.len() == n_features {
            Ok(feature as usize)
        } else {
            live.binary_search(&feature)
        };
        if let Ok(slot) = slot {
            sampled_features.push(SampledFeature {
                feature,
                slot: slot as u32,
                order: order as u32,
            });
        }
        if order + 1 >= budget && !sampled_features.is_empty() {
            search(&sampled_features, &mut best);
            sampled_features.clear();
            if best.any_feature_varies {
                break;
            }
        }
    }
    best
}
