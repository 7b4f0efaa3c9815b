//! The order of each many-valued column in the whole table, so that a forest sorts it only once.

use crate::binning::{Codes, Source};
use crate::kernel::{Entry, sort_values};
use crate::runtime::Runtime;

/// A number for each row, which orders the rows as their values do.
pub struct ColumnOrder {
    /// Equal values have equal keys. Missing values have the key `n_keys`.
    pub keys: Vec<u32>,
    pub n_keys: usize,
}

/// By feature; `None` for one that is categorical or has few values.
pub struct ColumnOrders(Vec<Option<ColumnOrder>>);

impl ColumnOrders {
    /// `codes` are those of every row.
    pub fn new(source: &Source, codes: &Codes, runtime: &Runtime) -> Self {
        let ids: Vec<u32> = (0..codes.n_rows() as u32).collect();
        let features = 0..source.features.n_columns() as u32;
        Self(runtime.map(source.features.n_cells(), features, |feature| {
            let has_many_values = codes.of(feature).is_some_and(|(bins, _)| !bins.has_few_values());
            (has_many_values && !runtime.stopped())
                .then(|| ColumnOrder::new(&source.gather(feature, &ids)))
        }))
    }

    pub fn of(&self, feature: u32) -> Option<&ColumnOrder> {
        self.0[feature as usize].as_ref()
    }
}

impl ColumnOrder {
    fn new(values: &[f64]) -> Self {
        let mut sorted = vec![Entry::new(0, 0); values.len()];
        sort_values(values, &mut sorted);
        let mut keys = vec![0; values.len()];
        let (mut key, mut previous) = (0, sorted[0]);
        for entry in sorted {
            key += u32::from(entry.rank() != previous.rank());
            keys[entry.row()] = key;
            previous = entry;
        }
        Self { keys, n_keys: key as usize + usize::from(!previous.is_missing()) }
    }
}
