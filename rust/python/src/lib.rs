//! `dtrs._native`: converts between Python's objects and the core's, and does nothing else.

mod adaboost;
mod arrow;
mod boosting;
mod branches;
mod builder;
mod call;
mod callbacks;
mod checks;
mod codes;
mod column_scan;
mod counts;
mod decision;
mod distributed;
mod edit;
mod ensemble;
mod explain;
mod features;
mod fit;
mod forest;
mod importance;
mod multiway;
mod objects;
mod optimized;
mod predict;
mod recoding;
mod results;
mod row;
mod split_report;
mod timeline;
mod training;
mod tree;

/// Growth makes and frees a few small vectors per node, on every thread at once.
#[global_allocator]
static ALLOCATOR: dtrs_core::RetryingAllocator<mimalloc::MiMalloc> =
    dtrs_core::RetryingAllocator::new(mimalloc::MiMalloc);

// The tests have not been run without the GIL, so a free-threaded Python turns it on for dtrs.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::adaboost::{fit_adaboost, run_adaboost};
    #[pymodule_export]
    use crate::arrow::encode_strings;
    #[pymodule_export]
    use crate::boosting::{Loss, fit_boosting};
    #[pymodule_export]
    use crate::builder::build_tree;
    #[pymodule_export]
    use crate::checks::{check_table_size, check_targets, check_weights};
    #[pymodule_export]
    use crate::codes::{common_codes, count_codes, take};
    #[pymodule_export]
    use crate::column_scan::scan_tested_columns;
    #[pymodule_export]
    use crate::counts::{Counts, with_counts_of, with_summed_counts};
    #[pymodule_export]
    use crate::decision::DecisionRule;
    #[pymodule_export]
    use crate::distributed::{
        Shard, finish_subtrees, fit_distributed_boosting, fit_distributed_trees, merge_answers,
    };
    #[pymodule_export]
    use crate::edit::{
        Test, grow_leaves, move_thresholds, pruned_below, recount, weights_at, with_forced_split,
        with_leaves, with_subtrees,
    };
    #[pymodule_export]
    use crate::ensemble::{Ensemble, weighted_medians};
    #[pymodule_export]
    use crate::explain::{expected_value, shap_values};
    #[pymodule_export]
    use crate::fit::{factorize, fit_tree};
    #[pymodule_export]
    use crate::forest::{Bootstrap, fit_forest};
    #[pymodule_export]
    use crate::importance::permutation_importances;
    #[pymodule_export]
    use crate::multiway::{fit_multiway, grow_multiway_leaves, multiway_split_report};
    #[pymodule_export]
    use crate::objects::factorize_objects;
    #[pymodule_export]
    use crate::optimized::{optimize_tree, shrink_tree};
    #[pymodule_export]
    use crate::recoding::{doubtful_texts, recode_trees, tested_values, without_encodings};
    #[pymodule_export]
    use crate::row::RowReader;
    #[pymodule_export]
    use crate::split_report::split_report;
    #[pymodule_export]
    use crate::timeline::record_strands;
    #[pymodule_export]
    use crate::tree::Tree;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("Condition", crate::branches::condition_class(module.py())?)?;
        module.add("TUNING", crate::predict::tuning_variable(module.py())?)?;
        dtrs_core::hold_memory_reserve().map_err(crate::call::to_exception)
    }
}
