//! Quantiles of weighted values.

/// Which quantile to take when it falls between two values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interpolation {
    /// The lower: the first value at which the running weight reaches the share.
    Lower,
    /// A point on the line between them, for values of equal weight.
    Linear,
}

/// The quantile of values with their weights, which are reordered. Takes linear time.
pub fn quantile(items: &mut [(f64, f64)], share: f64, between: Interpolation) -> f64 {
    let by_value = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
    if between == Interpolation::Linear {
        let place = share * (items.len() - 1) as f64;
        let (_, &mut (low, _), above) = items.select_nth_unstable_by(place as usize, by_value);
        let high = above.iter().map(|item| item.0).reduce(f64::min).unwrap_or(low);
        return low + (high - low) * place.fract();
    }
    let weight = |items: &[(f64, f64)]| items.iter().map(|item| item.1).sum::<f64>();
    let (mut wanted, mut items) = (share * weight(items), items);
    while items.len() > 1 {
        let middle = items.len() / 2;
        items.select_nth_unstable_by(middle, by_value);
        let (below, above) = items.split_at_mut(middle);
        let passed = weight(below);
        (wanted, items) = if passed >= wanted { (wanted, below) } else { (wanted - passed, above) };
    }
    items[0].0
}
