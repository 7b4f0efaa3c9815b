//! The main kernels, set up for `benches/kernels.rs` to time.

use std::hint::black_box;

use crate::binning::{Codes, Source};
use crate::criterion::{Classes, Criterion, Derivatives, Gini};
use crate::kernel::{Entry, LANES, Mask, partition, rows_with_codes, sort_tile};
use crate::learn::trainer::Trainer;
use crate::math::rng::Rng;
use crate::split::{BinnedNode, BinnedTable, Rows};
use crate::{
    CriterionKind, Features, Matrix, Predictor, Result, Runtime, Targets, TrainingSet, TreeParams,
    fit_tree,
};

const ROWS: usize = 1 << 21;
const COLUMNS: usize = 28;
const SORTED_ROWS: usize = 256;

/// Calls `time` with each kernel's name, the bytes that it has to read and write, and a run of it.
pub fn for_each_kernel(
    runtime: &Runtime,
    mut time: impl FnMut(&str, usize, &mut dyn FnMut()),
) -> Result<()> {
    let (mut rng, cells, level) = (Rng::new(0, 0), ROWS * COLUMNS, runtime.level);
    let values: Vec<f32> = (0..cells).map(|_| rng.uniform() as f32).collect();
    let label = |row: &[f32]| u32::from(f64::from(row[0] * row[1] + row[2]) > 1.5 * rng.uniform());
    let labels: Vec<u32> = values.chunks(COLUMNS).map(label).collect();
    let (features, ids) =
        (&Features::Matrix(Matrix::from_rows(&values, COLUMNS)), Vec::from_iter(0..ROWS as u32));
    let source = || Source { features, n_levels: &[], quantisers: Vec::new() };

    time("binning", 5 * cells, &mut || _ = black_box(Codes::new(&source(), &ids, runtime)));

    let params = TreeParams { max_depth: Some(10), ..TreeParams::new(CriterionKind::Gini) };
    let trainer = Trainer::prepared(&params, source(), Vec::new(), runtime);
    let context = trainer.context(Classes::<_, u32>::new(Gini, 2), trainer.limits(), 0, None);
    let (mut codes, summary) =
        (Codes::new(&source(), &ids, runtime), context.criterion.summarise(&labels));
    let mut rows = Rows { ids: ids.clone(), samples: labels.clone() };
    time("histograms", cells + 4 * ROWS, &mut || {
        _ = black_box(BinnedNode::new(&context, &summary, &mut rows, &mut codes))
    });

    time("finding a bin's rows", cells, &mut || {
        codes
            .columns()
            .for_each(|(_, _, codes)| _ = black_box(rows_with_codes(level, codes, 7..=7)));
    });
    let stay = Mask::from_fn(ROWS, |row| labels[row] == 0);
    time("partitioning codes", 2 * cells, &mut || {
        codes
            .columns()
            .for_each(|(_, _, codes)| partition(level, codes, &stay, ROWS - stay.count()));
    });

    let doubles: Vec<f64> = values[..cells / 4].iter().map(|&value| value.into()).collect();
    let mut entries = vec![Entry::new(0, 0); doubles.len()];
    time("sorting small nodes", 16 * doubles.len(), &mut || {
        let tiles = doubles.as_chunks::<LANES>().0.chunks(SORTED_ROWS);
        for (tile, entries) in tiles.zip(entries.chunks_mut(LANES * SORTED_ROWS)) {
            sort_tile(level, tile, 0, entries);
        }
    });

    let (table, wanted) = (BinnedTable::from_codes(&codes.into(), true, runtime), [true; COLUMNS]);
    let derivatives = vec![Derivatives { gradient: 0.5, hessian: 0.25 }; ROWS];
    time("boosting's histograms", cells + 16 * ROWS, &mut || {
        black_box(table.histogram_builder(&ids, &derivatives, &wanted, runtime).build_all(runtime));
    });

    let targets = Targets::Classes { labels: &labels, n_classes: &[2] };
    let tree = Predictor::new(fit_tree(
        &TrainingSet { features, n_levels: &[], targets, weights: None },
        &params,
        runtime,
    )?);
    let (mut classes, mut outcome) = (vec![0; ROWS], Ok(()));
    time("prediction, depth 10", 4 * cells + 8 * ROWS, &mut || {
        outcome = tree.classes(features, tree.tree().decision_rule(), &mut classes, runtime)
    });
    outcome
}
