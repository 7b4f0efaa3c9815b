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
        let TreeContext { source, runtime, .. } = *context;
        let mut table = RankTable::new(source, self.ids.len(), self.columns.len());
        let mut to_sort = Vec::new();
        for column in &self.columns {
            let coded = column.coded.as_ref().map(|coded| (&*coded.bins, &*coded.codes));
            if !table.add_coded(source, column.feature, coded, self.ids, runtime) {
                to_sort.push(column.feature);
            }
        }
        table.add_by_sorting(source, &to_sort, self.ids, runtime);
        table
    }
}
