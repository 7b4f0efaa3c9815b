//! Which features a node searches.

use std::ops::Range;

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
            TieOrder::draw(evaluator.seed, n_features).apply(&mut batch);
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
    let all_are_live = live.len() == n_features;
    let mut draws = FeatureDraws::new(evaluator.seed, n_to_sample);
    while !best.any_feature_varies
        && let Some(orders) = draws.next_batch(features)
    {
        batch.clear();
        for order in orders {
            let feature = features[order];
            let slot =
                if all_are_live { Ok(feature as usize) } else { live.binary_search(&feature) };
            if let Ok(slot) = slot {
                batch.push(SampledFeature { feature, slot: slot as u32, order: order as u32 });
            }
        }
        if !batch.is_empty() {
            search(&batch, &mut best);
        }
    }
    best
}

/// A Fisher-Yates shuffle of a node's features, which goes only as far as it is asked to.
pub struct FeatureDraws {
    rng: Rng,
    n_to_sample: usize,
    n_drawn: usize,
}

impl FeatureDraws {
    #[inline(always)]
    pub fn new(seed: u64, n_to_sample: usize) -> Self {
        Self { rng: Rng::new(seed, 0), n_to_sample, n_drawn: 0 }
    }

    /// Draws the whole sample at first, and then one feature at a time. Returns their places in `features`.
    #[inline(always)]
    pub fn next_batch(&mut self, features: &mut [u32]) -> Option<Range<usize>> {
        let orders = self.n_drawn..self.n_to_sample.max(self.n_drawn + 1).min(features.len());
        for order in orders.clone() {
            features.swap(order, order + self.rng.below(features.len() - order));
        }
        self.n_drawn = orders.end;
        (!orders.is_empty()).then_some(orders)
    }

    /// Undoes the shuffle of a list that held 0, 1, 2 and so on.
    #[inline(always)]
    pub fn undo(&self, features: &mut [u32]) {
        for order in 0..self.n_drawn {
            // The other places that changed are those of the features that were drawn from them.
            let drawn = std::mem::replace(&mut features[order], order as u32) as usize;
            let place = if drawn < self.n_drawn { order } else { drawn };
            features[place] = place as u32;
        }
    }
}

/// An order of all features, from a random start and in a random direction. Either of any two is then as
/// likely to come first, without the cost of a shuffle.
pub struct TieOrder {
    /// The features before this go to the end.
    pub start: u32,
    /// Whether the list is then reversed.
    pub is_reversed: bool,
}

impl TieOrder {
    #[inline(always)]
    pub fn draw(seed: u64, n_features: usize) -> Self {
        let mut rng = Rng::new(seed, 0);
        Self { start: rng.below(n_features) as u32, is_reversed: rng.below(2) == 0 }
    }

    #[inline]
    fn apply(self, features: &mut [SampledFeature]) {
        features.rotate_left(features.partition_point(|sampled| sampled.feature < self.start));
        if self.is_reversed {
            features.reverse();
        }
        for (order, sampled) in (0..).zip(features) {
            sampled.order = order;
        }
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
