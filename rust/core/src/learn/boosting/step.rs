//! Keeping a round from overshooting.

use super::Loss;
use crate::Result;
use crate::model::Tree;

/// Where scores are logarithms, no leaf moves them by more than this.
const MAX_STEP: f64 = 5.0;
/// A step up to this long cannot raise such a loss, so only longer ones are checked.
const SAFE_STEP: f64 = 1.0;
const MAX_HALVINGS: usize = 30;

/// Halves a round's values until they do not raise the loss. `loss_with` measures it as if the trees
/// that it is given were added.
pub fn shorten(
    trees: &mut [Tree],
    (loss, rate): (Loss, f64),
    mut loss_with: impl FnMut(&[Tree]) -> Result<f64>,
) -> Result<()> {
    if !loss.has_link() {
        return Ok(());
    }
    values(trees).for_each(|value| *value = value.clamp(-MAX_STEP / rate, MAX_STEP / rate));
    if values(trees).all(|value| value.abs() * rate <= SAFE_STEP) {
        return Ok(());
    }
    let before = loss_with(&[])?;
    for _ in 0..MAX_HALVINGS {
        if loss_with(trees)? <= before {
            break;
        }
        values(trees).for_each(|value| *value /= 2.0);
    }
    Ok(())
}

fn values(trees: &mut [Tree]) -> impl Iterator<Item = &mut f64> {
    trees.iter_mut().filter_map(|tree| tree.values.dense_mut()).flatten()
}
