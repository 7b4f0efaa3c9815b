//! Which features a node searches.

use smallvec::SmallVec;

use super::Rules;
use super::best::{Best, Pick};
use super::dice::Dice;
use super::judge::Judge;
use crate::criterion::Criterion;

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
