//! Quantiles of weighted values.

/// Which quantile to take when it falls between two values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interpolation {
    /// The lower: the first value at which the running weight reaches the share.
    Lower,
    /// A point on the line between them, for values of equal weight.
    Linear,
}

/// The quantile at `share` of `items`, each a value and its weight. Quickselect finds it in linear time,
/// and reorders the items.
pub fn quantile(mut items: &mut [(f64, f64)], share: f64, interpolation: Interpolation) -> f64 {
    let by_value = |(a, _): &(f64, f64), (b, _): &(f64, f64)| a.total_cmp(b);
    if interpolation == Interpolation::Linear {
        let position = share * (items.len() - 1) as f64;
        let (_, &mut (low, _), above) = items.select_nth_unstable_by(position as usize, by_value);
        let high = above.iter().map(|&(value, _)| value).reduce(f64::min).unwrap_or(low);
        return low + (high - low) * position.fract();
    }
    let weight_of = |items: &[(f64, f64)]| items.iter().map(|&(_, weight)| weight).sum::<f64>();
    let mut weight_to_reach = share * weight_of(items);
    while items.len() > 1 {
        let middle = items.len() / 2;
        items.select_nth_unstable_by(middle, by_value);
        let (below, above) = items.split_at_mut(middle);
        let weight_below = weight_of(below);
        if weight_below >= weight_to_reach {
            items = below;
        } else {
            weight_to_reach -= weight_below;
            items = above;
        }
    }
    let (value, _) = items[0];
    value
}
