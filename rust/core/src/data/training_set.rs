//! A table with its targets and weights, and the checks of their shapes.

use super::weights::WeightedRows;
use crate::Result;
use crate::data::Features;
use crate::error::ensure;

/// A tree has fewer than twice as many nodes as rows, and nodes are numbered in 31 bits.
pub const MAX_ROWS: usize = 1 << 30;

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
