//! The values that trees test, and the same trees for columns that are coded anew.

use std::collections::BTreeMap;

use dtrs_core::{LevelEncoding, MovedThreshold, Recoding, TestedValues};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::call::run_within;
use crate::tree::{NODE_BYTES, Tree};

/// By feature, its level codes and its thresholds.
type ByFeature = BTreeMap<u32, (Vec<u32>, Vec<f64>)>;

/// Some level codes in increasing order, their new codes, and pairs of an old and a new threshold.
type Changes = (Vec<u32>, Vec<u32>, Vec<(f64, f64)>);

fn n_nodes(trees: &[Py<Tree>]) -> usize {
    trees.iter().map(|tree| tree.get().0.tree().nodes().len()).sum()
}

#[pyfunction]
pub fn tested_values(
    py: Python<'_>,
    trees: Vec<Py<Tree>>,
    mut features: Vec<u32>,
) -> PyResult<(ByFeature, Vec<u32>)> {
    features.sort_unstable();
    run_within(py, n_nodes(&trees), size_of::<f64>(), || {
        let mut found = BTreeMap::new();
        trees.iter().for_each(|tree| tree.get().0.tree().collect_tested(&features, &mut found));
        let (mut values, mut exhaustive) = (BTreeMap::new(), Vec::new());
        for (feature, TestedValues { is_listed, mut thresholds, is_exhaustive }) in found {
            thresholds.sort_unstable_by(f64::total_cmp);
            thresholds.dedup();
            let levels = (0..).zip(is_listed).filter(|&(_, is_listed)| is_listed);
            values.insert(feature, (levels.map(|(level, _)| level).collect(), thresholds));
            exhaustive.extend(is_exhaustive.then_some(feature));
        }
        Ok((values, exhaustive))
    })
}

#[pyfunction]
pub fn doubtful_texts(texts: &Bound<'_, PyTuple>, markers: &str) -> Vec<usize> {
    // By first byte, a bit for each length that a marker has. Hashing every text would take far longer.
    let length_bit = |bytes: &[u8]| 1u16 << bytes.len().min(15);
    let mut marker_lengths = [0; 256];
    for marker in
        markers.as_bytes().split(|&byte| byte == b'\n').filter(|marker| !marker.is_empty())
    {
        marker_lengths[usize::from(marker[0])] |= length_bit(marker);
    }
    let is_plain = |item: &Bound<'_, PyAny>| {
        let text = item.cast::<PyString>().ok().and_then(|text| text.to_str().ok());
        let bytes = text.unwrap_or_default().as_bytes();
        bytes.is_ascii()
            && bytes.first().is_some_and(u8::is_ascii_graphic)
            && bytes.last().is_some_and(u8::is_ascii_graphic)
            && marker_lengths[usize::from(bytes[0])] & length_bit(bytes) == 0
    };
    let items = texts.iter_borrowed().enumerate();
    items.filter(|(_, item)| !is_plain(item)).map(|(index, _)| index).collect()
}

#[pyfunction]
pub fn recode_trees(
    py: Python<'_>,
    trees: Vec<Py<Tree>>,
    recodings: BTreeMap<u32, Changes>,
) -> PyResult<Vec<Py<Tree>>> {
    let convert = |(feature, (old_codes, new_codes, pairs)): (u32, Changes)| {
        let mut levels = vec![0; old_codes.last().map_or(0, |&last| last as usize + 1)];
        old_codes.iter().zip(new_codes).for_each(|(&old, new)| levels[old as usize] = new);
        let thresholds = pairs.into_iter().map(|(old, new)| MovedThreshold { old, new }).collect();
        (feature, Recoding { levels, thresholds })
    };
    let recodings: BTreeMap<_, _> = recodings.into_iter().map(convert).collect();
    let recoded: Vec<_> = run_within(py, n_nodes(&trees), NODE_BYTES, || {
        trees.iter().map(|tree| tree.get().0.tree().recoded(&recodings)).collect()
    })?;
    let new_or_unchanged = |(new, old)| match new {
        Some::<dtrs_core::Tree>(tree) => Py::new(py, Tree::from(tree)),
        None => Ok(old),
    };
    recoded.into_iter().zip(trees).map(new_or_unchanged).collect()
}

#[derive(FromPyObject)]
pub struct Encoding {
    feature: u32,
    levels: Vec<f64>,
    missing: f64,
    unseen: f64,
}

#[pyfunction]
pub fn without_encodings(
    py: Python<'_>,
    trees: Vec<Py<Tree>>,
    encodings: Vec<Encoding>,
) -> PyResult<Vec<Tree>> {
    let convert = |Encoding { feature, levels, missing, unseen }| LevelEncoding {
        feature,
        levels,
        missing,
        unseen,
    };
    let encodings = Vec::from_iter(encodings.into_iter().map(convert));
    let decoded: Vec<_> = run_within(py, n_nodes(&trees), NODE_BYTES, || {
        trees.iter().map(|tree| tree.get().0.tree().without_encodings(&encodings)).collect()
    })?;
    Ok(decoded.into_iter().map(Tree::from).collect())
}
