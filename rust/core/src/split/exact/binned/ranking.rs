//! Turning a binned node's codes into ranks.

use super::BinnedNode;
use crate::split::TreeContext;
use crate::split::exact::ranked::RankTable;
use crate::split::sweep::RowsRef;

impl<S: bytemuck::Pod + Send + Sync> BinnedNode<'_, S> {
    pub(in crate::split::exact) fn rows(&self) -> RowsRef<'_, S> {
        RowsRef { ids: self.ids, samples: self.samples }
    }

    /// The number of columns that have too many values for a bin each.
    pub fn n_many_valued_columns(&self) -> usize {
        let coded = self.columns.iter().filter_map(|column| column.coded.as_ref());
        self.columns.len() - coded.filter(|column| column.bins.has_few_values()).count()
    }

    pub(in crate::split::exact) fn to_ranks<C>(&self, context: &TreeContext<C>) -> RankTable {
        let TreeContext { source, runtime, orders, .. } = *context;
        let columns = self.columns.iter().map(|column| {
            (column.feature, column.coded.as_ref().map(|coded| (&*coded.bins, &*coded.codes)))
        });
        RankTable::of_columns(source, columns, self.ids, orders, runtime)
    }
}
