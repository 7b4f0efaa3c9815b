//! The rows to learn from, checked and brought into a safe range.

use super::Impurity;
use super::weighing::Weighing;
use crate::Result;
use crate::data::Features;
use crate::error::ensure;

/// A tree has fewer than twice as many nodes as rows, and nodes are numbered in 31 bits.
pub const MAX_ROWS: usize = 1 << 30;
/// Targets whose greatest size has a binary exponent outside this range are scaled into it, which
/// leaves room to square the sums of large ones and the differences between small ones.
const SAFE_EXPONENTS: std::ops::RangeInclusive<i32> = -60..=300;

/// What is to be predicted, row by row.
#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// Classes.
    Classes {
        /// A class index per output.
        labels: &'a [u32],
        /// The number of classes of each output.
        n_classes: &'a [u32],
    },
    /// Numbers.
    Numbers {
        /// A number per output.
        values: &'a [f64],
        /// The number of outputs.
        n_outputs: usize,
    },
}

impl Targets<'_> {
    pub(crate) fn n_outputs(self) -> usize {
        match self {
            Self::Classes { n_classes, .. } => n_classes.len(),
            Self::Numbers { n_outputs, .. } => n_outputs,
        }
    }
}

/// A table with its targets.
pub struct TrainingSet<'a> {
    /// The table.
    pub features: &'a Features<'a>,
    /// Each feature's number of levels, or zero if it is numeric. May be empty.
    pub n_levels: &'a [u32],
    /// What is to be predicted.
    pub targets: Targets<'a>,
    /// A weight per row. Rows of weight zero are left out.
    pub weights: Option<&'a [f64]>,
}

impl TrainingSet<'_> {
    pub(crate) fn check_shapes(&self) -> Result<()> {
        let (rows, columns) = (self.features.n_rows(), self.features.n_columns());
        ensure!(rows > 0 && columns > 0, "X is empty: it has {rows} rows and {columns} columns");
        ensure!(rows <= MAX_ROWS, "X has {rows} rows, and the limit is {MAX_ROWS}");
        ensure!(columns <= MAX_ROWS, "X has {columns} columns, and the limit is {MAX_ROWS}");
        if let Features::Sparse(sparse) = self.features {
            let stored = sparse.n_stored();
            ensure!(
                stored <= u32::MAX as usize,
                "X stores {stored} values, and the limit is {}",
                u32::MAX
            );
        }
        ensure!(
            [0, columns].contains(&self.n_levels.len()),
            "every column needs its number of levels"
        );
        let (cells, outputs) = match self.targets {
            Targets::Classes { labels, n_classes } => (labels.len(), n_classes.len()),
            Targets::Numbers { values, n_outputs } => (values.len(), n_outputs),
        };
        ensure!(
            outputs > 0 && cells == rows * outputs,
            "y does not have the {rows} rows that X has"
        );
        let weights = self.weights.map_or(rows, <[f64]>::len);
        ensure!(weights == rows, "sample_weight has {weights} rows, and X has {rows}");
        Ok(())
    }

    pub(crate) fn weigh(&self) -> Result<Weighing> {
        Weighing::new(self.features.n_rows(), self.weights)
    }

    /// Checks the targets of the rows `ids` against what a criterion needs of them.
    pub(crate) fn check_targets(&self, criterion: Impurity, ids: &[u32]) -> Result<()> {
        match self.targets {
            Targets::Classes { labels, n_classes: [count] } => {
                let greatest = labels.iter().fold(0, |greatest, &label| label.max(greatest));
                ensure!(greatest < *count, "y has a class index out of range");
            }
            Targets::Classes { labels, n_classes } => {
                let mut pairs = labels.iter().zip(n_classes.iter().cycle());
                ensure!(
                    pairs.all(|(label, count)| label < count),
                    "y has a class index out of range"
                );
            }
            Targets::Numbers { values, n_outputs } if criterion == Impurity::Poisson => {
                target_exponent(values)?;
                ensure!(
                    values.iter().all(|&y| y >= 0.0),
                    "Some value(s) of y are negative, which Poisson regression does not allow."
                );
                let mut counted =
                    ids.iter().flat_map(|&id| &values[id as usize * n_outputs..][..n_outputs]);
                ensure!(
                    counted.any(|&y| y > 0.0),
                    "The sum of y is not positive, as Poisson regression needs."
                );
            }
            Targets::Numbers { .. } => {}
        }
        Ok(())
    }
}

/// Checks numeric targets, and returns the power of two to divide them by.
pub(crate) fn target_exponent(values: &[f64]) -> Result<i32> {
    // Sizes order as their bits do, with NaN above infinity.
    let greatest =
        values.iter().map(|value| value.abs().to_bits()).max().map_or(0.0, f64::from_bits);
    ensure!(!greatest.is_nan(), "Input y contains NaN.");
    ensure!(greatest.is_finite(), "Input y contains infinity.");
    let exponent = if greatest > 0.0 { libm::ilogb(greatest) } else { 0 };
    Ok(if SAFE_EXPONENTS.contains(&exponent) { 0 } else { exponent - SAFE_EXPONENTS.end() })
}

/// Multiplies by a power of two, which may itself be more than a double holds.
pub(crate) fn scaler(exponent: i32) -> impl Fn(f64) -> f64 {
    let (first, second) =
        (libm::scalbn(1.0, exponent / 2), libm::scalbn(1.0, exponent - exponent / 2));
    move |value| value * first * second
}
