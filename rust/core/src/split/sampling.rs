//! Which features a node searches.

use smallvec::SmallVec;

use super::GrowthLimits;
use super::candidate::{BestSplit, SampledFeature};
use super::evaluator::SplitEvaluator;
use crate::criterion::Criterion;
use crate::math::rng::Rng;

type SampledFeatures = SmallVec<[SampledFeature; 32]>;

/// Samples `max_features` features and has them searched. `live` lists, in increasing order, the features
/// not known to be constant in the node.
///
/// As in scikit-learn, constant features count towards `max_features`, but sampling goes on until it has
/// found a feature that varies.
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
    let mut batch = SampledFeatures::new();

    if max_features >= n_features {
        let slots = (0..).zip(live);
        batch.extend(slots.map(|(slot, &feature)| SampledFeature {
            feature,
            slot,
            order: feature,
        }));
        if !evaluator.allowed.is_empty() {
            batch.retain(|sampled| is_allowed(sampled.feature));
        }
        if seeded_ties {
            randomise_tie_order(&mut batch, n_features, &mut rng);
        }
        search(&batch, &mut best);
        return best;
    }

    let mut features = all_features(n_features);
    if !evaluator.allowed.is_empty() {
        features.retain(|&mut feature| is_allowed(feature));
    }
    let features = &mut features[..];
    // Interaction constraints leave fewer features, of which the same share is sampled.
    let n_to_sample = (max_features * features.len()).div_ceil(n_features);
    // A Fisher-Yates shuffle, which stops as soon as it has enough.
    for order in 0..features.len() {
        let chosen = order + rng.below(features.len() - order);
        features.swap(order, chosen);
        let feature = features[order];
        let all_are_live = live.len() == n_features;
        let slot = if all_are_live { Ok(feature as usize) } else { live.binary_search(&feature) };
        if let Ok(slot) = slot {
            batch.push(SampledFeature { feature, slot: slot as u32, order: order as u32 });
        }
        if order + 1 >= n_to_sample && !batch.is_empty() {
            search(&batch, &mut best);
            batch.clear();
            if best.any_feature_varies {
                break;
            }
        }
    }
    best
}

/// Orders features from a random start and in a random direction. Either of any two is then as likely to
/// come first, without the cost of a shuffle.
#[inline]
fn randomise_tie_order(features: &mut [SampledFeature], n_features: usize, rng: &mut Rng) {
    let start = rng.below(n_features) as u32;
    let n_before_start = features.partition_point(|sampled| sampled.feature < start);
    features.rotate_left(n_before_start);
    if rng.below(2) == 0 {
        features.reverse();
    }
    for (order, sampled) in (0..).zip(features) {
        sampled.order = order;
    }
}

#[inline(always)]
fn all_features(n_features: usize) -> SmallVec<[u32; 64]> {
    if n_features <= 64 {
        // Filling a whole array is a few vector stores.
        SmallVec::from_buf_and_len(std::array::from_fn(|feature| feature as u32), n_features)
    } else {
        SmallVec::from_vec((0..n_features as u32).collect())
    }
}
