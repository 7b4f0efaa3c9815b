//! Branch conditions as plain tuples.

use dtrs_core::{Admits, Condition, Gaps};

/// The feature, the kind of comparison, its threshold, its levels, and what becomes of gaps.
pub type Plain = (u32, &'static str, f64, Vec<u32>, &'static str);

pub fn plain(Condition { feature, admits, gaps }: Condition) -> Plain {
    let (kind, threshold, levels) = match admits {
        Admits::Any => ("any", f64::NAN, Vec::new()),
        Admits::Nothing => ("nothing", f64::NAN, Vec::new()),
        Admits::AtMost(threshold) => ("<=", threshold, Vec::new()),
        Admits::Above(threshold) => (">", threshold, Vec::new()),
        Admits::In(levels) => ("in", f64::NAN, levels),
        Admits::NotIn(levels) => ("not in", f64::NAN, levels),
    };
    let gaps = match gaps {
        Gaps::Excluded => "excluded",
        Gaps::Included => "included",
        Gaps::Blended => "blended",
    };
    (feature, kind, threshold, levels, gaps)
}
