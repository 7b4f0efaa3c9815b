//! Predicting from one row of Python objects, without making an array of it.

use dtrs_core::{Features, Matrix, Runtime, Tuning};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};

use crate::call::run;
use crate::ensemble::Ensemble;
use crate::results::Objects;
use crate::tree::Tree;

/// Getting the GIL back from a busy thread takes milliseconds, so it is kept for all but the largest
/// ensembles: this many trees count as one cell of work.
const TREES_PER_CELL: usize = 8;

struct Column {
    key: Py<PyString>,
    is_plain: bool,
    codes: Option<Py<PyDict>>,
}

#[pyclass(frozen, module = "dtrs._native")]
pub struct RowReader {
    columns: Vec<Column>,
    number_types: Vec<Py<PyType>>,
    convert: Py<PyAny>,
}

impl RowReader {
    fn number(&self, index: usize, value: &Bound<'_, PyAny>) -> PyResult<f64> {
        let column = &self.columns[index];
        if column.is_plain
            && let Ok(float) = value.cast_exact::<PyFloat>()
        {
            return Ok(float.value());
        }
        if value.is_none() {
            return Ok(f64::NAN);
        }
        let is_native_number = || {
            value.is_exact_instance_of::<PyInt>()
                || value.is_exact_instance_of::<PyFloat>()
                || value.is_exact_instance_of::<PyBool>()
        };
        let is_listed =
            || self.number_types.iter().any(|of| of.as_ptr() == value.get_type_ptr().cast());
        if let Some(codes) = &column.codes {
            if (value.is_exact_instance_of::<PyString>() || is_native_number())
                && let Some(code) = codes.bind(value.py()).get_item(value)?
            {
                return code.extract();
            }
        } else if column.is_plain
            && (is_native_number() || is_listed())
            && let Ok(number) = value.extract()
        {
            return Ok(number);
        }
        self.convert.bind(value.py()).call1((index, value))?.extract()
    }

    /// The core's numbers; `None` unless the row has a value for every column.
    fn read(&self, row: &Bound<'_, PyAny>) -> PyResult<Option<Vec<f64>>> {
        let mut numbers = Vec::with_capacity(self.columns.len());
        if let Ok(row) = row.cast_exact::<PyDict>() {
            for (index, column) in self.columns.iter().enumerate() {
                let Some(value) = row.get_item(&column.key)? else { return Ok(None) };
                numbers.push(self.number(index, &value)?);
            }
        } else if (row.is_exact_instance_of::<PyList>() || row.is_exact_instance_of::<PyTuple>())
            && row.len()? == self.columns.len()
        {
            for (index, value) in (0..self.columns.len()).zip(row.try_iter()?) {
                numbers.push(self.number(index, &value?)?);
            }
        }
        Ok((numbers.len() == self.columns.len()).then_some(numbers))
    }

    /// Has the core write `width` numbers for the row, from so many trees.
    fn evaluate(
        &self,
        row: &Bound<'_, PyAny>,
        (trees, width): (usize, usize),
        fill: impl FnOnce(&Features, &mut [f64], &Runtime) -> dtrs_core::Result<()> + Send,
    ) -> PyResult<Option<Objects<Vec<f64>>>> {
        let Some(numbers) = self.read(row)? else { return Ok(None) };
        let features = Features::Matrix(Matrix::from_rows(&numbers, numbers.len()));
        let mut out = vec![0.0; width];
        let job = |runtime: &Runtime| fill(&features, &mut out, runtime);
        run(row.py(), 1, trees / TREES_PER_CELL, Tuning::default(), job)?;
        Ok(Some(Objects(out)))
    }
}

#[pymethods]
impl RowReader {
    #[new]
    fn new(
        keys: Vec<Py<PyString>>,
        plain: Vec<bool>,
        codes: Vec<Option<Py<PyDict>>>,
        number_types: Vec<Py<PyType>>,
        convert: Py<PyAny>,
    ) -> Self {
        let columns = keys.into_iter().zip(plain).zip(codes);
        let columns = columns.map(|((key, is_plain), codes)| Column { key, is_plain, codes });
        Self { columns: columns.collect(), number_types, convert }
    }

    fn scores(
        &self,
        model: &Bound<'_, PyAny>,
        row: &Bound<'_, PyAny>,
    ) -> PyResult<Option<Objects<Vec<f64>>>> {
        if let Ok(tree) = model.cast::<Tree>() {
            let predictor = &tree.get().0;
            let shape = (1, predictor.tree().value_width());
            return self
                .evaluate(row, shape, |row, out, runtime| predictor.values(row, out, runtime));
        }
        let core = &model.cast::<Ensemble>()?.get().core;
        let shape = (core.n_trees(), core.n_scores());
        self.evaluate(row, shape, |row, out, runtime| core.scores(row, out, runtime))
    }

    fn predict(
        &self,
        model: &Bound<'_, PyAny>,
        row: &Bound<'_, PyAny>,
    ) -> PyResult<Option<Objects<Vec<f64>>>> {
        let Ok(ensemble) = model.cast::<Ensemble>() else { return self.scores(model, row) };
        let core = &ensemble.get().core;
        let shape = (core.n_trees(), core.n_predictions());
        self.evaluate(row, shape, |row, out, runtime| core.predict(row, out, runtime))
    }
}
