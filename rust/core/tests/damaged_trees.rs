//! Whatever bytes a tree is read from, it is refused or safe to use.

use dtrs_core::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

const ROWS: usize = 60;
const LEVELS: [u32; 3] = [0, 0, 20];
const MUTANTS_PER_TREE: usize = 20_000;
/// Callers bound the number of classes by what the rest of their file can describe.
const MAX_WIDTH: usize = 1000;

fn inline<R: Send>(job: impl FnOnce(&Runtime) -> Result<R> + Send) -> R {
    Runtime::run(1, 0, Tuning::default(), || false, job).unwrap()
}

fn table() -> Vec<f64> {
    let gap = |row: usize, value: usize| if row % 11 == 3 { f64::NAN } else { value as f64 };
    (0..ROWS)
        .flat_map(|row| [gap(row, row * 7 % 13), row as f64 / 7.0, gap(row + 1, row % 20)])
        .collect()
}

/// Trees with dense and sparse values, sets, many children and blended gaps.
fn trees(features: &Features) -> Vec<Tree> {
    let labels = |classes: u32| Vec::from_iter((0..ROWS as u32).map(|row| row * row / 9 % classes));
    let values = Vec::from_iter((0..2 * ROWS).map(|row| (row * row % 17) as f64 / 3.0));
    let (two, seven) = (labels(2), labels(7));
    let data = |targets| TrainingSet { features, n_levels: &LEVELS, targets, weights: None };
    let binary = data(Targets::Classes { labels: &two, n_classes: &[2] });
    let many = data(Targets::Classes { labels: &seven, n_classes: &[7] });
    let numbers = data(Targets::Numbers { values: &values, n_outputs: 2 });
    let cart = |data, criterion| {
        let (max_depth, min_samples_category) = (Some(3), Some(1));
        let params = TreeParams { max_depth, min_samples_category, ..TreeParams::new(criterion) };
        inline(|runtime| fit_tree(data, &params, runtime))
    };
    let multiway = |learner| {
        let params = MultiwayParams { learner, max_depth: Some(2) };
        inline(|runtime| fit_multiway(&many, &params, runtime))
    };
    vec![
        cart(&binary, CriterionKind::Gini),
        cart(&many, CriterionKind::Entropy),
        cart(&numbers, CriterionKind::SquaredError),
        multiway(Learner::Id3 { gini: false, min_samples_split: 2, min_gain: 0.0 }),
        multiway(Learner::C45 {
            min_samples_leaf: 1.0,
            confidence: None,
            subtree_raising: false,
            declared_classes: 7,
        }),
    ]
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Xoshiro256PlusPlus) {
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let (at, byte) = (below(bytes.len()), below(256) as u8);
    match below(6) {
        0 => bytes[at] = byte,
        1 => bytes[at] ^= 1 << (byte % 8),
        2 => bytes[at] = byte % 4,
        3 => bytes.insert(at, byte),
        4 => drop(bytes.remove(at)),
        // A long integer: a huge count, or the bits of NaN.
        _ => drop(bytes.splice(at..=at, vec![0xff; below(10)].into_iter().chain([byte % 16]))),
    }
}

fn use_in_every_way(tree: Tree, features: &Features) {
    assert_eq!(Tree::from_bytes(&tree.to_bytes()).unwrap().nodes().len(), tree.nodes().len());
    assert_eq!(tree.node_values().len(), tree.nodes().len() * tree.value_width());
    assert_eq!(tree.importances(true).len(), LEVELS.len());
    for node in tree.nodes() {
        let conditions = tree.test(node).map_or(0, |test| test.conditions().count());
        assert_eq!(conditions, node.children().len());
    }
    let links = WeakestLinks::new(&tree);
    links.path();
    assert!(links.pruned(0.01).n_leaves() <= tree.n_leaves());
    let mut values = vec![0.0; ROWS * tree.value_width()];
    let predictor = Predictor::new(tree);
    inline(|runtime| predictor.values(features, &mut values, runtime));
    inline(|runtime| predictor.paths(features, runtime));
}

#[test]
fn trees_come_back_from_their_bytes() {
    let table = table();
    for tree in trees(&Features::Matrix(Matrix::from_rows(&table, LEVELS.len()))) {
        let restored = Tree::from_bytes(&tree.to_bytes()).unwrap();
        assert_eq!(restored.nodes(), tree.nodes());
        assert_eq!(restored.node_values(), tree.node_values());
        assert!(restored.reads(&LEVELS) && !restored.reads(&LEVELS[1..]));
    }
}

#[test]
fn damaged_trees_are_refused_or_safe() {
    let table = table();
    let features = Features::Matrix(Matrix::from_rows(&table, LEVELS.len()));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    for bytes in trees(&features).iter().map(Tree::to_bytes) {
        assert!((0..bytes.len()).all(|end| Tree::from_bytes(&bytes[..end]).is_err()));
        let mut accepted = 0;
        for mutant in 0..MUTANTS_PER_TREE {
            let mut bytes = bytes.clone();
            (0..=mutant % 3).for_each(|_| mutate(&mut bytes, &mut random));
            let usable = |tree: &Tree| tree.reads(&LEVELS) && tree.value_width() <= MAX_WIDTH;
            if let Some(tree) = Tree::from_bytes(&bytes).ok().filter(usable) {
                use_in_every_way(tree, &features);
                accepted += 1;
            }
        }
        assert!(accepted > 100, "too few mutants get past the reader to test anything");
    }
}
