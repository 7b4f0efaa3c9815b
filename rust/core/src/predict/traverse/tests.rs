//! Every kernel against the plain descent, on random trees and awkward values.

use super::precision::Precision;
use super::quickscorer::QuickScorer;
use super::tiles::TileKernel;
use super::*;
use crate::math::rng::Rng;
use crate::model::{NodeData, Rule, Test, TreeBuilder};
use crate::{Cpu, Csr, Matrix, Tuning};

const N_COLUMNS: usize = 5;
/// Two blocks and a part of a third.
const N_ROWS: usize = 2 * BLOCK_ROWS + 77;
/// Thresholds and values alike, so that ties are common. Single precision cannot hold 0.1 or 1e300.
const NUMBERS: [f64; 14] = [
    f64::NEG_INFINITY,
    -2.0,
    -0.0,
    0.0,
    0.1,
    0.1f32 as f64,
    1.0,
    2.0,
    3.0,
    62.0,
    63.0,
    70.0,
    1e300,
    f64::INFINITY,
];
const LEVEL_SETS: [&[u32]; 6] = [&[], &[0], &[1, 3, 62], &[2, 63], &[0, 1, 70], &[1, 70, 319]];

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Thresholds,
    WithLevels,
    /// A chain of thresholds, at each of which a single training row leaves.
    Lopsided,
}

fn random_tree(seed: u64, n_leaves: usize, shape: Shape) -> Arc<Predictor> {
    let mut rng = Rng::new(seed, 0);
    let data = |rows: u32| NodeData { rows, weight: rows.into(), impurity: 0.0, value: vec![0.0] };
    let mut builder = TreeBuilder::for_regression(N_COLUMNS as u32, data(u32::MAX)).unwrap();
    let mut leaves_and_rows = vec![(0, u32::MAX)];
    for _ in 1..n_leaves {
        let (leaf, rows) = leaves_and_rows.swap_remove(rng.below(leaves_and_rows.len()));
        let levels = LEVEL_SETS[rng.below(LEVEL_SETS.len())].to_vec();
        let rule = match rng.below(4) {
            0 if shape == Shape::WithLevels => Rule::Levels(levels),
            1 if shape == Shape::WithLevels => Rule::LevelsWithMissing(levels),
            _ => Rule::Threshold(NUMBERS[rng.below(NUMBERS.len())]),
        };
        let test = Test::binary(rng.below(N_COLUMNS) as u32, rng.below(2) == 0, rule);
        let left = if shape == Shape::Lopsided { [1, rows - 1][rng.below(2)] } else { rows / 2 };
        let sizes = [left, rows - left];
        let children = builder.split(leaf, test, &sizes.map(data)).unwrap();
        leaves_and_rows.extend(children.zip(sizes).filter(|&(_, rows)| rows > 1));
    }
    Predictor::new(builder.build().unwrap()).into()
}

/// Trees from a single leaf to one that no longer counts as cached.
fn random_trees(shape: Shape) -> Vec<Arc<Predictor>> {
    let sizes = [1, 2, 7, 32, 33, 200, if shape == Shape::Lopsided { 300 } else { 5000 }];
    (0..).zip(sizes).map(|(seed, n_leaves)| random_tree(seed, n_leaves, shape)).collect()
}

/// Calls `check` with a table in each form, on each instruction set. Only the first block has NaN.
fn for_each_table(check: impl Fn(&Features, &Runtime) + Sync) {
    let mut rng = Rng::new(0, 1);
    let cell = |index| {
        let is_missing = index < BLOCK_ROWS * N_COLUMNS && rng.below(8) == 0;
        if is_missing { f64::NAN } else { NUMBERS[rng.below(NUMBERS.len())] }
    };
    let doubles: Vec<f64> = (0..N_ROWS * N_COLUMNS).map(cell).collect();
    let singles: Vec<f32> = doubles.iter().map(|&value| value as f32).collect();
    let integers: Vec<i64> = doubles.iter().map(|&value| i64::from(value as i32)).collect();
    let bytes: Vec<u8> = doubles.iter().map(|&value| value as u8).collect();
    let column = |feature| Vec::from_iter(doubles[feature..].iter().copied().step_by(N_COLUMNS));
    let columns: Vec<Vec<f64>> = (0..N_COLUMNS).map(column).collect();
    let (mut stored, mut indices, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
    for row in doubles.chunks(N_COLUMNS) {
        for (index, &value) in (0..).zip(row).filter(|(_, value)| **value != 0.0) {
            stored.push(value);
            indices.push(index);
        }
        offsets.push(stored.len() as i64);
    }
    let tables = [
        Features::Matrix(Matrix::from_rows(&doubles, N_COLUMNS)),
        Features::Matrix(Matrix::from_rows(&singles, N_COLUMNS)),
        Features::Matrix(Matrix::from_rows(&integers, N_COLUMNS)),
        Features::Matrix(Matrix::from_rows(&bytes, N_COLUMNS)),
        Features::Matrix(Matrix::from_rows(&doubles[..3 * N_COLUMNS], N_COLUMNS)),
        Features::Columns(columns.iter().map(|column| Matrix::from_rows(column, 1)).collect()),
        Features::Sparse(Csr::new(&stored, &indices, &offsets, N_COLUMNS).unwrap()),
    ];
    for cpu in [Cpu::Portable, Cpu::Avx2, Cpu::Avx512] {
        let job = |runtime: &Runtime| {
            tables.iter().for_each(|table| check(table, runtime));
            Ok(())
        };
        Runtime::run(1, 0, Tuning { cpu, ..Tuning::default() }, || false, job).unwrap();
    }
}

fn is_single_precision(features: &Features) -> bool {
    matches!(features, Features::Matrix(matrix) if matrix.dtype() == crate::Dtype::F32)
}

/// Asserts that each row meets every tree in order, and reaches the leaf that a descent does.
fn assert_descends(traversal: &Traversal, trees: &[Arc<Predictor>]) {
    let features = traversal.features;
    let mut trees_met = vec![0; features.n_rows()];
    let check = |rows: Range<usize>, trees_met: &mut [usize]| {
        traversal.find_leaves(rows.clone(), |block| {
            for (row, &leaf) in (block.first_row..).zip(block.leaves) {
                let expected =
                    trees[block.tree].tree.descend(0, |feature| features.get(feature, row));
                assert_eq!(leaf as usize, expected, "row {row} in tree {}", block.tree);
                assert_eq!(trees_met[row - rows.start], block.tree);
                trees_met[row - rows.start] += 1;
            }
        });
    };
    traversal.for_each_task(&mut trees_met, 1, check).unwrap();
    assert!(trees_met.iter().all(|&count| count == trees.len()));
}

fn assert_method_descends(
    method: Method,
    trees: &[Arc<Predictor>],
    features: &Features,
    runtime: &Runtime,
) {
    assert_descends(&Traversal { method, features, runtime, task_rows: 2 * BLOCK_ROWS }, trees);
}

#[test]
fn every_kernel_for_one_tree_finds_the_leaves() {
    for shape in [Shape::Thresholds, Shape::WithLevels, Shape::Lopsided] {
        let trees = random_trees(shape);
        for_each_table(|features, runtime| {
            let mut kernels =
                vec![TreeKernel::Descent, TreeKernel::HotPath, TreeKernel::AcrossRows];
            if shape != Shape::WithLevels {
                kernels.push(TreeKernel::KeysF64);
                kernels.extend(is_single_precision(features).then_some(TreeKernel::KeysF32));
            }
            for tree in trees.chunks(1) {
                for &kernel in &kernels {
                    let method = Method::OneTree { predictor: &tree[0], kernel };
                    assert_method_descends(method, tree, features, runtime);
                }
            }
        });
    }
}

#[test]
fn every_kernel_for_tiles_finds_the_leaves() {
    fn tiles<'a, T: Precision>(
        trees: &'a [Arc<Predictor>],
        runtime: &Runtime,
    ) -> [Tiles<'a, T>; 3] {
        let scorer = |tree: &Predictor| Box::new(QuickScorer::new(&tree.tree).unwrap());
        [
            Tiles::new(&trees[..4], runtime, |tree| TileKernel::QuickScorer(scorer(tree))),
            Tiles::new(trees, runtime, |tree| TileKernel::IntegerKeys(tree.keyed().unwrap())),
            Tiles::new(trees, runtime, |tree| TileKernel::AcrossRows(tree.compact())),
        ]
    }
    let trees = random_trees(Shape::Thresholds);
    for_each_table(|features, runtime| {
        let methods = if is_single_precision(features) {
            tiles(&trees, runtime).map(Method::TilesF32)
        } else {
            tiles(&trees, runtime).map(Method::TilesF64)
        };
        for (method, n_trees) in methods.into_iter().zip([4, trees.len(), trees.len()]) {
            assert_method_descends(method, &trees[..n_trees], features, runtime);
        }
    });
}

#[test]
fn mixed_trees_find_their_leaves_across_trees_and_as_chosen() {
    let shapes = [Shape::Thresholds, Shape::WithLevels, Shape::Lopsided];
    // More trees than descend together.
    let tree = |index: usize| random_tree(index as u64, 1 + index % 50, shapes[index % 3]);
    let trees: Vec<_> = (0..140).map(tree).collect();
    for_each_table(|features, runtime| {
        assert_method_descends(Method::AcrossTrees(&trees), &trees, features, runtime);
        for trees in [&trees[..], &trees[40..41], &[]] {
            assert_descends(&Traversal::new(trees, features, runtime).unwrap(), trees);
        }
    });
}

#[test]
fn a_bitsliced_sum_adds_the_values_of_the_leaves() {
    let shapes = [Shape::Thresholds, Shape::WithLevels, Shape::Lopsided];
    let numbered = |(index, n_leaves): (usize, usize)| {
        let mut tree = random_tree(index as u64, n_leaves, shapes[index % 3]).tree.clone();
        let values = tree.values.dense_mut().unwrap();
        values.iter_mut().zip(1..).for_each(|(value, number)| *value = 1.0 / f64::from(number));
        Arc::new(Predictor::new(tree))
    };
    let sizes = (1..20).chain([32, 33, 64, 65, 128, 129, 254, 255, 256]);
    let trees: Vec<_> = sizes.enumerate().map(numbered).collect();
    let (weights, base_scores) = ([0.1; 28], [0.5, -0.25]);
    assert!(BitslicedSum::new(&trees, &weights, &base_scores).is_none(), "the last is too large");
    // Few trees have few thresholds.
    for trees in [&trees[..4], &trees[..27]] {
        let sum = BitslicedSum::new(trees, &weights, &base_scores).unwrap();
        for_each_table(|features, runtime| {
            if matches!(features, Features::Sparse(_)) {
                return;
            }
            let mut scores = vec![0.0; 2 * features.n_rows()];
            sum.write_scores(features, 0..features.n_rows(), runtime, &mut scores);
            for (row, scores) in scores.chunks(2).enumerate() {
                let mut expected = base_scores;
                for (index, predictor) in trees.iter().enumerate() {
                    let leaf = predictor.tree.descend(0, |feature| features.get(feature, row));
                    expected[index % 2] += weights[index] * predictor.tree.value(leaf)[0];
                }
                assert_eq!(scores, expected, "row {row}");
            }
        });
    }
}

#[test]
fn one_tree_gets_the_kernel_that_suits_it() {
    let table = vec![0.0f32; N_ROWS * N_COLUMNS];
    let kernel = |shape, n_rows: usize| {
        let features = Features::Matrix(Matrix::from_rows(&table[..n_rows * N_COLUMNS], N_COLUMNS));
        choose::tree_kernel(&random_tree(0, 100, shape), &features)
    };
    assert_eq!(kernel(Shape::Thresholds, 1), TreeKernel::Descent);
    assert_eq!(kernel(Shape::Thresholds, N_ROWS), TreeKernel::KeysF32);
    assert_eq!(kernel(Shape::WithLevels, N_ROWS), TreeKernel::AcrossRows);
    assert_eq!(kernel(Shape::Lopsided, N_ROWS), TreeKernel::HotPath);
}
