//! The condition of a branch, as the named tuple `Condition`.

use dtrs_core::{Comparison, MissingValues};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyType};

const FIELDS: [&str; 5] = ["feature", "operator", "threshold", "codes", "missing"];

/// The class `dtrs._native.Condition`.
pub fn condition_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.get_or_try_init(py, || -> PyResult<_> {
        let options = [("module", "dtrs._native")].into_py_dict(py)?;
        let namedtuple = py.import("collections")?.getattr("namedtuple")?;
        Ok(namedtuple.call(("Condition", FIELDS), Some(&options))?.cast_into::<PyType>()?.unbind())
    })?;
    Ok(class.bind(py))
}

/// The core's condition, on its way to Python.
#[derive(Clone)]
pub struct Condition(pub dtrs_core::Condition);

impl<'py> IntoPyObject<'py> for Condition {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let dtrs_core::Condition { feature, comparison, missing } = self.0;
        let (operator, threshold, codes) = match comparison {
            Comparison::Any => ("any", f64::NAN, Vec::new()),
            Comparison::Nothing => ("nothing", f64::NAN, Vec::new()),
            Comparison::AtMost(threshold) => ("<=", threshold, Vec::new()),
            Comparison::Above(threshold) => (">", threshold, Vec::new()),
            Comparison::In(codes) => ("in", f64::NAN, codes),
            Comparison::NotIn(codes) => ("not in", f64::NAN, codes),
        };
        let missing = match missing {
            MissingValues::Excluded => "excluded",
            MissingValues::Included => "included",
            MissingValues::Blended => "blended",
        };
        condition_class(py)?.call1((feature, operator, threshold, codes, missing))
    }
}
