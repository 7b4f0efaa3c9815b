//! A table with its targets and weights, and the checks of their shapes.

use super::weights::{WeightedRows, check_weight_count};
use crate::Result;
use crate::data::Features;
use crate::error::ensure;
use crate::math::scaling::check_finite_targets;

/// The most rows, and the most columns. A tree has fewer than twice as many nodes as rows,
/// and nodes are numbered in 31 bits.
const MAX_LENGTH: usize = 1 << 30;

/// Checks the size of a table that is to be held on one machine.
pub fn check_table_size(rows: usize, columns: usize) -> Result<()> {
    ensure!(rows <= MAX_LENGTH, "X has {rows} rows, and the limit is {MAX_LENGTH}.");
    ensure!(columns <= MAX_LENGTH, "X has {columns} columns, and the limit is {MAX_LENGTH}.");
    Ok(())
}

/// Checks the targets `y` of Poisson regression, of which those `with_weight` cannot all be zero.
pub fn check_counts<'a>(y: &[f64], mut with_weight: impl Iterator<Item = &'a f64>) -> Result<()> {
    check_finite_targets(y)?;
    // scikit-learn's tests match these words.
    ensure!(
        y.iter().all(|&y| y >= 0.0),
        "Some value(s) of y are negative which is not allowed for Poisson regression."
    );
    ensure!(
        with_weight.any(|&y| y > 0.0),
        "y is not positive in any row that has weight. Sum of y is not strictly positive which is \
         necessary for Poisson regression."
    );
    Ok(())
}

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
        check_table_size(rows, columns)?;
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
        check_weight_count(rows, self.weights)?;
        Ok(())
    }

    pub(crate) fn weighted_rows(&self) -> Result<WeightedRows> {
        WeightedRows::new(self.features.n_rows(), self.weights)
    }

    /// Checks that each label is one of its output's classes.
    pub(crate) fn check_labels(&self) -> Result<()> {
        let in_range = match self.targets {
            // The common case, written so that it vectorises.
            Targets::Classes { labels, n_classes: &[count] } => {
                labels.iter().fold(0, |greatest, &label| label.max(greatest)) < count
            }
            Targets::Classes { labels, n_classes } => {
                labels.iter().zip(n_classes.iter().cycle()).all(|(label, count)| label < count)
            }
            Targets::Numbers { .. } => true,
        };
        ensure!(in_range, "y has a class index out of range");
        Ok(())
    }
}
