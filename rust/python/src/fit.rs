//! Fitting one CART tree, and the parameters that ensembles share with it.

use dtrs_core::{Cpu, CriterionKind, Runtime, TrainingSet, TreeParams, TreeSpec, Tuning};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::run_within;
use crate::callbacks::Callbacks;
use crate::training::TrainingRows;
use crate::tree::Tree;

/// The dict that `_native.pyi` calls `TreeParams`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct TreeOptions<'py> {
    criterion: String,
    /// By output; empty for regression.
    pub n_classes: Vec<u32>,
    random_splits: bool,
    max_depth: Option<usize>,
    min_samples_split: usize,
    min_samples_leaf: usize,
    min_weight_fraction_leaf: f64,
    max_leaf_nodes: Option<usize>,
    min_impurity_decrease: f64,
    max_features: usize,
    max_bins: Option<usize>,
    monotonic: Vec<i8>,
    /// By feature, its number of levels, or zero if it is numeric. May be empty.
    pub categorical: Vec<u32>,
    min_samples_category: Option<usize>,
    seed: u64,
    pub tuning: Bound<'py, PyDict>,
}

impl TreeOptions<'_> {
    pub fn to_core(&self) -> PyResult<TreeParams> {
        Ok(TreeParams {
            criterion: read_criterion(&self.criterion)?,
            random_splits: self.random_splits,
            max_depth: self.max_depth,
            min_samples_split: self.min_samples_split,
            min_samples_leaf: self.min_samples_leaf,
            min_weight_fraction_leaf: self.min_weight_fraction_leaf,
            max_leaf_nodes: self.max_leaf_nodes,
            min_impurity_decrease: self.min_impurity_decrease,
            max_features: Some(self.max_features),
            max_bins: self.max_bins,
            monotonic: self.monotonic.clone(),
            min_samples_category: self.min_samples_category,
            seed: self.seed,
        })
    }
}

pub fn read_criterion(name: &str) -> PyResult<CriterionKind> {
    Ok(match name {
        "gini" => CriterionKind::Gini,
        "entropy" => CriterionKind::Entropy,
        "squared_error" => CriterionKind::SquaredError,
        "absolute_error" => CriterionKind::AbsoluteError,
        "poisson" => CriterionKind::Poisson,
        other => return Err(PyValueError::new_err(format!("unknown criterion {other:?}"))),
    })
}

pub fn read_tuning(settings: &Bound<'_, PyDict>) -> PyResult<Tuning> {
    let mut tuning = Tuning::default();
    for (key, value) in settings {
        match (key.extract::<String>()?.as_str(), value.str()?.to_cow()?.as_ref()) {
            ("sorted_rows", _) => tuning.sorted_rows = Some(value.extract()?),
            ("ranked_rows", _) => tuning.ranked_rows = value.extract()?,
            ("bins", _) => tuning.bins = value.extract::<usize>()?.clamp(2, 255),
            ("parallel_cells", _) => tuning.parallel_cells = value.extract()?,
            ("carried_cells", _) => tuning.carried_cells = value.extract()?,
            ("cpu", "portable") => tuning.cpu = Cpu::Portable,
            ("cpu", "avx2") => tuning.cpu = Cpu::Avx2,
            ("cpu", "avx512") => tuning.cpu = Cpu::Avx512,
            _ => return Err(PyValueError::new_err(format!("unknown tuning {key}={value}"))),
        }
    }
    Ok(tuning)
}

#[pyfunction]
pub fn fit_tree(rows: TrainingRows<'_>, params: TreeOptions<'_>, threads: usize) -> PyResult<Tree> {
    let (core_params, tuning) = (params.to_core()?, read_tuning(&params.tuning)?);
    rows.run(&params.categorical, &params.n_classes, threads, tuning, |data, runtime| {
        dtrs_core::fit_tree(data, &core_params, runtime)
            .map(|tree| dtrs_core::Predictor::of_binary(tree).into())
    })
}

/// Runs `job`, which grows one tree or one round of boosting for each seed.
pub fn fit_ensemble<R: Send>(
    rows: TrainingRows<'_>,
    params: &TreeOptions<'_>,
    threads: usize,
    seeds: &[u64],
    ccp_alpha: f64,
    job: impl FnOnce(&TrainingSet, &TreeSpec, &Runtime, &Callbacks) -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let spec = TreeSpec { params: &params.to_core()?, seeds, ccp_alpha };
    let (callbacks, tuning) = (Callbacks::default(), read_tuning(&params.tuning)?);
    let outcome = rows.run_for_trees(
        seeds.len(),
        &params.categorical,
        &params.n_classes,
        threads,
        tuning,
        |data, runtime| job(data, &spec, runtime, &callbacks),
    );
    callbacks.pass_on(outcome)
}

/// Each row's code, and the first row that has each code.
pub type Numbered<'py> = (Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<i64>>);

#[pyfunction]
pub fn factorize(records: PyReadonlyArray2<'_, u8>) -> PyResult<Numbered<'_>> {
    let (py, width) = (records.py(), records.shape()[1]);
    if width == 0 || !records.is_c_contiguous() {
        return Err(PyValueError::new_err("records must be C-contiguous and at least a byte wide"));
    }
    let bytes = records.as_slice()?;
    let (numbers, first_rows) =
        run_within(py, bytes.len() / width, 4, || Ok(dtrs_core::factorize(bytes, width)))?;
    Ok((
        numbers.into_pyarray(py),
        PyArray1::from_iter(py, first_rows.iter().map(|&row| row as i64)),
    ))
}
