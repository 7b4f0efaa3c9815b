//! Nodes of a sparse table, which look only at the values other than zero, as in XGBoost's
//! sparsity-aware split finding (Chen and Guestrin, 2016).
//!
//! A feature's rows fall into a histogram of three bins: negative, zero and positive. The zeros' stats are
//! the node's minus the others', and the other two bins are swept.
//!
//! A sparse tree peels off a few rows at a time. So a child shares its parent's sorted columns and skips
//! the rows that are not in it, until those are the majority.

mod search;
mod table;

use std::sync::Arc;

use super::Rows;
use crate::criterion::Criterion;
use crate::grow::Split;
use crate::split::candidate::{BestSplit, SplitCandidate};
use crate::split::evaluator::SplitEvaluator;
use crate::split::sampling::search_sampled_features;
use search::SparseSearch;
use table::SparseColumn;
pub use table::SparseTable;

pub struct SparseNode<S> {
    pub rows: Rows<S>,
    /// The columns of this node's rows, or of an ancestor's. The search builds them if there are none.
    table: Option<Arc<SparseTable>>,
    /// What [`SparseTable::indices_among`] says of this node's rows. Set by the search.
    index_in_node: Vec<u32>,
}

impl<S: bytemuck::Pod + Send + Sync> SparseNode<S> {
    /// A node of some of the rows of `table`, which it shares if it has at least half of them.
    pub fn new(rows: Rows<S>, table: Option<&Arc<SparseTable>>) -> Self {
        let table = table.filter(|table| 2 * rows.len() >= table.n_rows()).cloned();
        Self { rows, table, index_in_node: Vec::new() }
    }

    /// A node of some of this node's rows.
    pub fn child(&self, rows: Rows<S>) -> Self {
        Self::new(rows, self.table.as_ref())
    }

    pub fn search<C: Criterion<Sample = S>>(&mut self, evaluator: &SplitEvaluator<C>) -> BestSplit {
        let context = evaluator.context;
        let build_table =
            || Arc::new(SparseTable::new(context.source, &self.rows.ids, context.runtime));
        let table: &SparseTable = self.table.get_or_insert_with(build_table);
        self.index_in_node = table.indices_among(&self.rows.ids);

        let rows = self.rows.as_ref();
        let total_stats = C::ADDITIVE.then(|| {
            let mut stats = vec![0.0; context.criterion.width()];
            let add_row = context.criterion.stats_accumulator(&evaluator.node.stats);
            for &sample in rows.samples {
                add_row(&mut stats, 0, sample);
            }
            stats
        });
        let cells_per_feature = 8 + table.mean_column_length();
        search_sampled_features(evaluator, table.features(), |features, best| {
            evaluator.search_all(
                features,
                features.len() * cells_per_feature,
                best,
                |features, best| {
                    let mut search = SparseSearch::new(evaluator, &rows, total_stats.as_deref());
                    let mut column = SparseColumn::default();
                    for &sampled in features {
                        table.read_column(sampled.slot, &self.index_in_node, &mut column);
                        // A column with nothing stored is all zeros.
                        if !column.values.is_empty() {
                            search.search_column(sampled, &column, best);
                        }
                        if evaluator.is_settled(best) {
                            break;
                        }
                    }
                },
            );
        })
    }

    /// One for each row that `split` sends to the larger child, and zero for the others.
    pub fn mark_larger_child(
        &self,
        split: &Split<SplitCandidate>,
        larger_is_left: bool,
    ) -> Vec<u32> {
        let table = self.table.as_ref().expect("the search built the table");
        let mut column = SparseColumn::default();
        table.read_column(split.plan.sampled.slot, &self.index_in_node, &mut column);
        let mark_of = |value: f64| u32::from(split.test.goes_left(value) == larger_is_left);
        let mut marks = vec![mark_of(0.0); self.rows.len()];
        for (entry, &value) in column.entries.iter().zip(&column.values) {
            marks[entry.row()] = mark_of(value);
        }
        marks
    }
}
