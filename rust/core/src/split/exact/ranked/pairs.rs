//! The best threshold in a node of a few rows, from comparing every row with every other.
//!
//! Most nodes of a full tree are that small, and counting would spend its time entering and leaving loops.
//! Here each lane of a vector tries one row's rank as the last on the left. Nodes are padded to one of a few
//! sizes, so that every loop over rows has a fixed length.

use fearless_simd::{Level, SimdFloat, dispatch, f64x4, f64x8, prelude::*};

use super::counts::CountedRows;
use super::scan::{ScannedNode, Threshold};
use super::scorers::{EntropyScorer, PoissonScorer, REFUSED, Scorer, SquaredScorer};
use crate::criterion::{ChannelCost, Criterion, RowTarget, TargetChannels};
use crate::split::candidate::{Missing, SampledFeature};

/// Counting overtakes it at about 16 rows with AVX2, and at 32 with AVX-512.
const MAX_ROWS: usize = 24;
/// With several channels, one pass over the rows sums four of them. There are at most this many passes.
const MAX_PASSES: usize = 2;
/// The score of a lane that leaves a side empty.
const NO_SPLIT: f64 = 2.0 * REFUSED;
/// The ranks of about this many features are read before any is compared.
const FEATURES_PER_TILE: usize = 8;
/// A split has a row on the right if the left has less than this share of the weight. That holds as long as no
/// row weighs 2¹⁰ times another.
const MAX_LEFT_SHARE: f64 = 1.0 - 1.0 / (1 << 20) as f64;

/// Whether comparing pairs is the faster way to search a node.
#[inline(always)]
pub fn suit(n_rows: usize, channels: &TargetChannels) -> bool {
    match channels.totals().len() {
        1 => n_rows <= MAX_ROWS,
        _ if channels.cost != ChannelCost::SquaredError => false,
        n_channels => n_rows == 2 || (n_rows <= 16 && n_channels <= 4 * MAX_PASSES),
    }
}

/// A rank as a double that has it in its low bits, which is cheaper than converting it.
#[inline(always)]
fn key_of(rank: u16) -> f64 {
    f64::from_bits(1f64.to_bits() | u64::from(rank))
}

#[inline(always)]
fn rank_of(key: f64) -> u16 {
    key.to_bits() as u16
}

/// The key of a missing value that goes left.
const FIRST_KEY: f64 = 0.0;

/// One feature in a node, with its missing values on one side.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Column {
    /// By row.
    keys: [f64; MAX_ROWS],
    /// By row, the score of the split after its key, as in [`super::scorers`].
    scores: [f64; MAX_ROWS],
    sampled: SampledFeature,
    missing: Missing,
}

/// The buffers of the search.
pub struct PairSearch {
    /// A feature that has missing values takes two columns.
    tile: Box<[Column; FEATURES_PER_TILE + 1]>,
    /// With several channels, what the rows add to them: by pass, then by row.
    vectors: Box<[[[f64; 4]; MAX_ROWS]; MAX_PASSES]>,
    /// Whether any feature of the last search has several values.
    pub any_feature_varies: bool,
}

/// A node's rows, padded with copies of the first that have no weight.
struct PaddedRows<const ROWS: usize> {
    rows: [u32; ROWS],
    weights: [f64; ROWS],
    targets: [f64; ROWS],
}

impl<const ROWS: usize> PaddedRows<ROWS> {
    #[inline(always)]
    fn new(CountedRows { rows, targets, .. }: CountedRows) -> Self {
        let mut padded = Self { rows: [0; ROWS], weights: [0.0; ROWS], targets: [0.0; ROWS] };
        for index in 0..ROWS {
            let ones_if_real = u64::from(index < rows.len()).wrapping_neg();
            let row = rows[index & ones_if_real as usize];
            let if_real = |value: f64| f64::from_bits(value.to_bits() & ones_if_real);
            padded.rows[index] = row;
            padded.weights[index] = if_real(targets[row as usize].weight);
            padded.targets[index] = if_real(targets[row as usize].target);
        }
        padded
    }
}

impl PairSearch {
    pub fn new() -> Self {
        let column = Column {
            keys: [0.0; MAX_ROWS],
            scores: [0.0; MAX_ROWS],
            sampled: SampledFeature { feature: 0, slot: 0, order: 0 },
            missing: Missing::Unseen,
        };
        Self { tile: Box::new([column; _]), vectors: Box::default(), any_feature_varies: false }
    }

    /// `features` must be numeric. The node must [`suit`], and allow leaves of one row. Features that have one
    /// value are added to `constants`.
    #[inline(always)]
    pub fn run<C: Criterion>(
        &mut self,
        level: Level,
        node: &ScannedNode,
        features: &[SampledFeature],
        constants: &mut Vec<u32>,
    ) -> Option<Threshold> {
        if let [first, second] = *node.rows.rows {
            let threshold = split_two_rows(node, [first, second], features);
            self.any_feature_varies = threshold.is_some();
            return threshold;
        }
        let run = match (C::CHANNEL_COST, node.rows.channels.totals().len()) {
            (Some(ChannelCost::Poisson), _) => Self::run_padded::<PoissonScorer, true>,
            (Some(ChannelCost::Entropy), _) => Self::run_padded::<EntropyScorer, true>,
            (_, 1) => Self::run_padded::<SquaredScorer, true>,
            _ => Self::run_padded::<SquaredScorer, false>,
        };
        run(self, level, node, features, constants)
    }

    #[inline(never)]
    fn run_padded<G: Scorer, const ONE_CHANNEL: bool>(
        &mut self,
        level: Level,
        node: &ScannedNode,
        features: &[SampledFeature],
        constants: &mut Vec<u32>,
    ) -> Option<Threshold> {
        macro_rules! search {
            ($vector:ident, $rows:expr) => {
                dispatch!(level, simd => {
                    self.search::<_, $vector<_>, G, ONE_CHANNEL, $rows>(simd, node, features, constants)
                })
            };
        }
        match node.rows.rows.len() {
            ..=4 => search!(f64x4, 4),
            5..=8 => search!(f64x8, 8),
            9..=16 => search!(f64x8, 16),
            _ => search!(f64x8, MAX_ROWS),
        }
    }

    /// Sets `vectors`, which are zero for the padding.
    #[inline(always)]
    fn read_vectors<const ROWS: usize>(&mut self, counted: CountedRows) {
        let n_passes = counted.channels.totals().len().div_ceil(4);
        for vectors in self.vectors.iter_mut() {
            vectors[..ROWS].fill([0.0; 4]);
        }
        for (index, &row) in counted.rows.iter().enumerate() {
            if counted.channels.are_outputs() {
                for pass in 0..n_passes {
                    self.vectors[pass][index] = counted.vectors[row as usize * n_passes + pass];
                }
            } else {
                let target = counted.targets[row as usize];
                self.vectors[target.channel() / 4][index][target.channel() % 4] = target.weight;
            }
        }
    }

    #[inline(always)]
    fn search<
        S: Simd,
        V: SimdFloat<S, Element = f64>,
        G: Scorer,
        const ONE_CHANNEL: bool,
        const ROWS: usize,
    >(
        &mut self,
        simd: S,
        node: &ScannedNode,
        mut features: &[SampledFeature],
        constants: &mut Vec<u32>,
    ) -> Option<Threshold> {
        let rows = PaddedRows::<ROWS>::new(node.rows);
        if !ONE_CHANNEL {
            self.read_vectors::<ROWS>(node.rows);
        }
        let (scorer, squared) = (G::new(node), SquaredScorer::new(node));
        let score_per_gain = scorer.score_per_gain();
        self.any_feature_varies = false;
        let tolerance = node.tolerance * score_per_gain;
        let (mut best, mut score_to_beat) = (None, REFUSED);
        while !features.is_empty() && score_to_beat < node.cost * score_per_gain {
            let n_columns = self.read_keys(node, &rows, &mut features);
            let tile = &mut self.tile[..n_columns];
            let mut greatest = V::splat(simd, NO_SPLIT);
            let mut by_column = [greatest; FEATURES_PER_TILE + 1];
            for (column, column_greatest) in tile.iter_mut().zip(&mut by_column) {
                *column_greatest = column.score::<S, V, ROWS>(
                    simd,
                    node.weight,
                    #[inline(always)]
                    |lanes| {
                        if ONE_CHANNEL {
                            let [weight, sum] = lanes.left_sums(
                                simd,
                                #[inline(always)]
                                |row| [rows.weights[row], rows.targets[row]],
                            );
                            return (weight, scorer.score_lanes(simd, weight, sum));
                        }
                        let [weight] = lanes.left_sums(
                            simd,
                            #[inline(always)]
                            |row| [rows.weights[row]],
                        );
                        let mut numerators = V::splat(simd, 0.0);
                        let by_pass = node.rows.channels.totals().chunks(4);
                        for (totals, vectors) in by_pass.zip(self.vectors.iter()) {
                            let sums = lanes.left_sums(
                                simd,
                                #[inline(always)]
                                |row| vectors[row],
                            );
                            for (channel, sum) in sums.into_iter().enumerate() {
                                let total = totals.get(channel).copied().unwrap_or(0.0);
                                numerators += squared.numerators(weight, sum, total);
                            }
                        }
                        (weight, numerators / squared.denominators(simd, weight))
                    },
                );
                greatest = greatest.max(*column_greatest);
            }
            let score = greatest.reduce_max();
            self.any_feature_varies |= score >= REFUSED;
            let floor = (score - tolerance).max(0.0);

            // A bit for each column.
            let (mut are_best, mut are_constant) = (0u32, 0u32);
            for (index, greatest) in by_column[..n_columns].iter().enumerate() {
                are_best |= u32::from(greatest.simd_ge(floor).any_true()) << index;
                are_constant |= u32::from(!greatest.simd_ge(REFUSED).any_true()) << index;
            }
            // The children of a smaller node would gain less from knowing than it costs to note.
            while ROWS > 4 && are_constant != 0 {
                let column = &tile[are_constant.trailing_zeros() as usize];
                if column.missing == Missing::Unseen {
                    constants.push(column.sampled.feature);
                }
                are_constant &= are_constant - 1;
            }
            if score > score_to_beat {
                score_to_beat = score + tolerance;
                let column = &tile[are_best.trailing_zeros() as usize];
                let (n_rows, gain) = (node.rows.rows.len(), score / score_per_gain);
                best = Some(column.first_threshold::<S, V, ROWS>(simd, &rows, n_rows, floor, gain));
            }
        }
        best
    }

    /// Takes a tile's worth of features off the list, and returns the number of columns that they fill.
    #[inline(always)]
    fn read_keys<const ROWS: usize>(
        &mut self,
        node: &ScannedNode,
        rows: &PaddedRows<ROWS>,
        features: &mut &[SampledFeature],
    ) -> usize {
        let mut n_columns = 0;
        while n_columns < FEATURES_PER_TILE
            && let Some(&sampled) = features.split_off_first()
        {
            let ranked = node.rows.table.column(sampled.feature);
            let column = &mut self.tile[n_columns];
            (column.sampled, column.missing) = (sampled, Missing::Unseen);
            let ranks = node.rows.table.ranks(ranked.index);
            for (key, &row) in column.keys.iter_mut().zip(&rows.rows) {
                *key = key_of(ranks[row as usize]);
            }
            n_columns += 1;
            let missing_key = key_of(ranked.missing_rank);
            if ranked.has_missing() && column.keys[..ROWS].contains(&missing_key) {
                column.missing = Missing::Right;
                let keys: [f64; ROWS] = std::array::from_fn(|row| column.keys[row]);
                let mirror = &mut self.tile[n_columns];
                (mirror.sampled, mirror.missing) = (sampled, Missing::Left);
                for (mirrored, key) in mirror.keys.iter_mut().zip(keys) {
                    *mirrored = if key == missing_key { FIRST_KEY } else { key };
                }
                n_columns += 1;
            }
        }
        n_columns
    }
}

/// A threshold in each lane of a vector, and the keys of the rows that they divide.
#[derive(Clone, Copy)]
struct Thresholds<'a, V, const ROWS: usize> {
    last_left: V,
    keys: &'a [f64; MAX_ROWS],
}

impl<V, const ROWS: usize> Thresholds<'_, V, ROWS> {
    /// The sums of the `terms` of the rows on the left.
    #[inline(always)]
    fn left_sums<S: Simd, const N: usize>(
        self,
        simd: S,
        terms: impl Fn(usize) -> [f64; N],
    ) -> [V; N]
    where
        V: SimdFloat<S, Element = f64>,
    {
        let zero = V::splat(simd, 0.0);
        let mut sums = [zero; N];
        for row in 0..ROWS {
            let (is_left, terms) = (self.last_left.simd_ge(self.keys[row]), terms(row));
            for index in 0..N {
                let (sum, term) = (sums[index], terms[index]);
                sums[index] = if S::f64s::LEN == 8 {
                    // AVX-512 adds under a mask in one step.
                    is_left.select(sum + term, sum)
                } else {
                    sum + is_left.select(V::splat(simd, term), zero)
                };
            }
        }
        sums
    }
}

impl Column {
    /// Sets the scores, and returns the greatest in each lane. `measure` gives some thresholds' left weights
    /// and scores.
    #[inline(always)]
    fn score<S: Simd, V: SimdFloat<S, Element = f64>, const ROWS: usize>(
        &mut self,
        simd: S,
        node_weight: f64,
        measure: impl Fn(Thresholds<V, ROWS>) -> (V, V),
    ) -> V {
        let no_split = V::splat(simd, NO_SPLIT);
        let mut greatest = no_split;
        for first in (0..ROWS).step_by(V::LEN) {
            let lanes = first..first + V::LEN;
            let last_left = V::from_slice(simd, &self.keys[lanes.clone()]);
            let (weight, score) = measure(Thresholds { last_left, keys: &self.keys });
            // Missing rows are split from all others with the missing on the right.
            let is_split =
                weight.simd_lt(node_weight * MAX_LEFT_SHARE) & last_left.simd_gt(FIRST_KEY);
            let score = is_split.select(score, no_split);
            score.store_slice(&mut self.scores[lanes]);
            greatest = greatest.max(score);
        }
        greatest
    }

    /// The lowest threshold whose score is at least `floor`.
    #[inline(always)]
    fn first_threshold<S: Simd, V: SimdFloat<S, Element = f64>, const ROWS: usize>(
        &self,
        simd: S,
        rows: &PaddedRows<ROWS>,
        n_rows: usize,
        floor: f64,
        gain: f64,
    ) -> Threshold {
        let none = V::splat(simd, f64::INFINITY);
        let mut last_left = none;
        for first in (0..ROWS).step_by(V::LEN) {
            let keys = V::from_slice(simd, &self.keys[first..][..V::LEN]);
            let scores = V::from_slice(simd, &self.scores[first..][..V::LEN]);
            last_left = last_left.min(scores.simd_ge(floor).select(keys, none));
        }
        let last_left = last_left.reduce_min();
        let (mut first_right, mut right_rows) = (none, 0);
        let zero = V::splat(simd, 0.0);
        let (mut weights, mut targets) = (zero, zero);
        for first in (0..ROWS).step_by(V::LEN) {
            let keys = V::from_slice(simd, &self.keys[first..][..V::LEN]);
            let is_right = keys.simd_gt(last_left);
            first_right = first_right.min(is_right.select(keys, none));
            right_rows |= is_right.to_bitmask() << first;
            weights += is_right.select(zero, V::from_slice(simd, &rows.weights[first..][..V::LEN]));
            targets += is_right.select(zero, V::from_slice(simd, &rows.targets[first..][..V::LEN]));
        }
        Threshold {
            gain,
            sampled: self.sampled,
            missing: self.missing,
            left_rows: (!right_rows & ((1 << n_rows) - 1)).count_ones(),
            left_sums: RowTarget { weight: weights.reduce_sum(), target: targets.reduce_sum() },
            last_left_rank: rank_of(last_left),
            first_right_rank: rank_of(first_right.reduce_min()),
        }
    }
}

/// The first feature that tells two rows apart splits them perfectly.
#[inline(always)]
fn split_two_rows(
    node: &ScannedNode,
    rows: [u32; 2],
    features: &[SampledFeature],
) -> Option<Threshold> {
    let table = node.rows.table;
    features.iter().find_map(|&sampled| {
        let column = table.column(sampled.feature);
        let [a, b] = rows.map(|row| table.ranks(column.index)[row as usize]);
        (a != b).then(|| Threshold {
            gain: node.cost,
            sampled,
            missing: if a.max(b) == column.missing_rank { Missing::Right } else { Missing::Unseen },
            left_rows: 1,
            left_sums: node.rows.targets[rows[usize::from(b < a)] as usize],
            last_left_rank: a.min(b),
            first_right_rank: a.max(b),
        })
    })
}
