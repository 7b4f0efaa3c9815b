//! Predicting from one row of Python objects, without making an array of it.

use dtrs_core::{Features, Matrix, Runtime, Tuning};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};

use crate::call::{run, to_exception};
use crate::decision::DecisionRule;
use crate::ensemble::Ensemble;
use crate::results::Objects;

/// Getting the GIL back from a busy thread takes milliseconds, so it is kept for all but the largest
/// ensembles: this many trees count as one cell of work.
const TREES_PER_CELL: usize = 8;

struct ColumnReader {
    key: Py<PyString>,
    /// Whether a number stands for itself.
    is_plain: bool,
    /// The codes of a categorical column's known labels.
    codes: Option<Py<PyDict>>,
    /// For a column of text, the code of any other string.
    other_text: Option<f64>,
}

#[pyclass(frozen, module = "dtrs._native")]
pub struct RowReader {
    columns: Vec<ColumnReader>,
    number_types: Vec<Py<PyType>>,
    /// Python's conversion, for the values that are not read here.
    convert: Py<PyAny>,
}

impl RowReader {
    /// The number that the core takes for a value of the column `index`.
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
        let is_listed = || {
            self.number_types.iter().any(|listed| listed.as_ptr() == value.get_type_ptr().cast())
        };
        if let Some(codes) = &column.codes {
            if (value.is_exact_instance_of::<PyString>() || is_native_number())
                && let Some(code) = codes.bind(value.py()).get_item(value)?
            {
                return code.extract();
            }
            if let Some(code) = column.other_text
                && value.is_exact_instance_of::<PyString>()
            {
                return Ok(code);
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

    /// Has `fill` write `width` numbers for the row; `None` if the row cannot be read.
    fn evaluate(
        &self,
        model: &Ensemble,
        row: &Bound<'_, PyAny>,
        width: usize,
        fill: impl FnOnce(&Features, &mut [f64], &Runtime) -> dtrs_core::Result<()> + Send,
    ) -> PyResult<Option<Vec<f64>>> {
        let Some(numbers) = self.read(row)? else { return Ok(None) };
        let features = Features::Matrix(Matrix::from_rows(&numbers, numbers.len()));
        let mut out = vec![0.0; width];
        let job = |runtime: &Runtime| fill(&features, &mut out, runtime);
        // One row takes no vector instructions and no threads, so there is nothing to tune.
        run(row.py(), 1, model.core.n_trees() / TREES_PER_CELL, Tuning::default(), job)?;
        Ok(Some(out))
    }
}

#[pymethods]
impl RowReader {
    #[new]
    fn new(
        keys: Vec<Py<PyString>>,
        plain: Vec<bool>,
        codes: Vec<Option<Py<PyDict>>>,
        other_text: Vec<Option<f64>>,
        number_types: Vec<Py<PyType>>,
        convert: Py<PyAny>,
    ) -> Self {
        let columns = keys.into_iter().zip(plain).zip(codes).zip(other_text);
        let columns = columns.map(|(((key, is_plain), codes), other_text)| ColumnReader {
            key,
            is_plain,
            codes,
            other_text,
        });
        Self { columns: columns.collect(), number_types, convert }
    }

    fn predict(
        &self,
        model: &Ensemble,
        row: &Bound<'_, PyAny>,
    ) -> PyResult<Option<Objects<Vec<f64>>>> {
        let predictions =
            self.evaluate(model, row, model.core.n_predictions(), |row, out, runtime| {
                model.core.predict(row, out, runtime)
            })?;
        Ok(predictions.map(Objects))
    }

    fn predict_classes(
        &self,
        model: &Ensemble,
        rule: &DecisionRule,
        row: &Bound<'_, PyAny>,
    ) -> PyResult<Option<Objects<Vec<u32>>>> {
        let (rule, n_scores) = (rule.core(), model.core.n_scores());
        rule.check_scores(n_scores).map_err(to_exception)?;
        // Deciding from the scores spares a large tree its table of every leaf's class.
        let scores = self.evaluate(model, row, n_scores, |row, out, runtime| {
            model.core.scores(row, out, runtime)
        })?;
        Ok(scores.map(|scores| Objects(rule.decide(&scores).collect())))
    }
}
