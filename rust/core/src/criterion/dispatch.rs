//! From a criterion's name to its type, and what each criterion can do.
//!
//! A new criterion needs a [`CriterionKind`], a row in [`CriterionKind::capabilities`] and an arm in
//! [`with_criterion`].

use serde::{Deserialize, Serialize};

use crate::data::training_set::Targets;

/// What splits are to reduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CriterionKind {
    /// For classes: the chance that two rows differ.
    Gini,
    /// For classes: entropy in bits.
    Entropy,
    /// The variance.
    SquaredError,
    /// The mean distance from the median.
    AbsoluteError,
    /// Half the mean Poisson deviance.
    Poisson,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TargetKind {
    Classes,
    Numbers,
    /// Numbers that are not negative, and not all zero.
    Counts,
}

/// What must be known of a criterion before there is one.
#[derive(Clone, Copy)]
pub struct Capabilities {
    pub targets: TargetKind,
    /// Whether large nodes can be searched from histograms, and small ones from ranks:
    /// [`super::Criterion::HAS_GAIN_BOUNDS`] and [`super::Criterion::HAS_CHANNELS`].
    pub has_gain_bounds: bool,
    /// Whether it is [`super::Mergeable`], so that it can be used on a cluster.
    pub is_mergeable: bool,
    /// Impurities are in the units of the targets, raised to this power.
    pub target_power: i32,
}

impl CriterionKind {
    pub(crate) fn capabilities(self) -> Capabilities {
        use TargetKind::{Classes, Counts, Numbers};
        #[rustfmt::skip]
        let (targets, has_gain_bounds, is_mergeable, target_power) = match self {
            Self::Gini =>          (Classes, true,  true,  0),
            Self::Entropy =>       (Classes, true,  true,  0),
            Self::SquaredError =>  (Numbers, true,  true,  2),
            Self::AbsoluteError => (Numbers, false, false, 1),
            Self::Poisson =>       (Counts,  true,  true,  1),
        };
        Capabilities { targets, has_gain_bounds, is_mergeable, target_power }
    }

    /// Whether the targets are several outputs that [`super::SquaredOutputs`] takes together.
    pub(crate) fn joins_outputs(self, targets: Targets) -> bool {
        targets.n_outputs() > 1
            && match (self, targets) {
                (Self::Gini, Targets::Classes { n_classes, .. }) => {
                    super::SquaredOutputs::suits_classes(n_classes)
                }
                _ => self == Self::SquaredError,
            }
    }

    /// Whether a tree of these targets can be searched from histograms, and from ranks.
    pub(crate) fn can_use_histograms(self, targets: Targets) -> bool {
        self.capabilities().has_gain_bounds
            && (targets.n_outputs() == 1 || self.joins_outputs(targets))
    }
}

/// All that decides a criterion's type.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CriterionSpec {
    pub kind: CriterionKind,
    /// Whether each sample carries a weight. Samples without one are smaller, and so faster.
    pub is_weighted: bool,
    /// Entropy tabulates its logarithms for counts up to this.
    pub tabulated_rows: usize,
}

impl CriterionSpec {
    /// For rows in memory. `unit_weight_rows` is their number, if every one weighs one.
    pub fn in_memory(kind: CriterionKind, unit_weight_rows: Option<usize>) -> Self {
        Self {
            kind,
            is_weighted: unit_weight_rows.is_none(),
            tabulated_rows: unit_weight_rows.unwrap_or(0),
        }
    }

    /// For rows on a cluster; `None` if the criterion is not mergeable.
    pub fn mergeable(kind: CriterionKind, has_unit_weights: bool) -> Option<Self> {
        let Capabilities { targets, is_mergeable, .. } = kind.capabilities();
        // Regression merges only its weighted form.
        let is_weighted = !has_unit_weights || targets != TargetKind::Classes;
        is_mergeable.then_some(Self { kind, is_weighted, tabulated_rows: 0 })
    }
}

/// Evaluates an expression that is generic in the criterion that a [`CriterionSpec`] names. In it, `$new`
/// makes the criterion of one output from its number of classes, which regression ignores.
///
/// If an expression follows `not_mergeable`, it stands in for the first wherever the criterion is not
/// [`super::Mergeable`].
macro_rules! with_criterion {
    ($spec:expr, $new:ident => $body:expr) => {
        with_criterion!($spec, $new => $body, not_mergeable $new => $body)
    };
    ($spec:expr, $new:ident => $body:expr, not_mergeable $other_new:pat => $other_body:expr) => {{
        use $crate::criterion::dispatch::{CriterionKind as Kind, CriterionSpec};
        use $crate::criterion::{
            AbsoluteError, Classes, Entropy, Gini, Poisson, SquaredError, WeightedLabel,
            WeightedTarget,
        };
        let CriterionSpec { kind, is_weighted, tabulated_rows } = $spec;
        match kind {
            Kind::Gini if is_weighted => {
                let $new = |classes: usize| Classes::<_, WeightedLabel>::new(Gini, classes);
                $body
            }
            Kind::Gini => {
                let $new = |classes: usize| Classes::<_, u32>::new(Gini, classes);
                $body
            }
            Kind::Entropy if is_weighted => {
                let $new = |classes: usize| Classes::<_, WeightedLabel>::new(Entropy::new(0), classes);
                $body
            }
            Kind::Entropy => {
                let $new = |classes: usize| Classes::<_, u32>::new(Entropy::new(tabulated_rows), classes);
                $body
            }
            Kind::SquaredError if is_weighted => {
                let $new = |_: usize| SquaredError::<WeightedTarget>::new();
                $body
            }
            Kind::SquaredError => {
                let $other_new = |_: usize| SquaredError::<f64>::new();
                $other_body
            }
            Kind::AbsoluteError => {
                let $other_new = |_: usize| AbsoluteError;
                $other_body
            }
            Kind::Poisson => {
                let $new = |_: usize| Poisson;
                $body
            }
        }
    }};
}
pub(crate) use with_criterion;

#[cfg(test)]
mod tests {
    use super::CriterionKind::{AbsoluteError, Entropy, Gini, Poisson, SquaredError};
    use super::CriterionSpec;
    use crate::criterion::Criterion;

    fn has_gain_bounds<C: Criterion>(_: C) -> bool {
        C::HAS_GAIN_BOUNDS
    }

    fn has_channels<C: Criterion>(_: C) -> bool {
        C::HAS_CHANNELS
    }

    #[test]
    fn the_table_agrees_with_the_types() {
        for kind in [Gini, Entropy, SquaredError, AbsoluteError, Poisson] {
            let (capabilities, spec) = (kind.capabilities(), CriterionSpec::in_memory(kind, None));
            let has_bounds = with_criterion!(spec, new => has_gain_bounds(new(2)));
            let is_mergeable = with_criterion!(spec, _new => true, not_mergeable _ => false);
            assert_eq!(capabilities.has_gain_bounds, has_bounds);
            assert_eq!(
                capabilities.has_gain_bounds,
                with_criterion!(spec, new => has_channels(new(2)))
            );
            assert_eq!(capabilities.is_mergeable, is_mergeable);
        }
    }
}
