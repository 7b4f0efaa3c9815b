//! Which features each node of a subtree searches. They are those of [`crate::split::sampling`], less the
//! ones known to be constant, and are found without a list for each node.

use super::Stretch;
use super::table::RankTable;
use crate::split::GrowthLimits;
use crate::split::candidate::SampledFeature;
use crate::split::sampling::{FeatureDraws, TieOrder};

pub struct NodeFeatures {
    /// By feature, the rows of the last node in which it was found to have one value.
    constant_in: Vec<Stretch>,
    choice: Choice,
    /// Starts with the features that the node is to search next.
    batch: Vec<SampledFeature>,
}

enum Choice {
    All(AllFeatures),
    Sample { shuffled: Vec<u32>, n_to_sample: usize, draws: FeatureDraws },
}

struct AllFeatures {
    /// The table's features. If ties go by seed they come twice, and then twice in reverse, so that every
    /// [`TieOrder`] is a slice.
    cycles: Vec<u32>,
    /// By feature, how many of the table's come before it. Empty unless ties go by seed.
    n_before: Vec<u32>,
    n_in_table: usize,
    /// Where the node's slice starts; `None` once it has been searched.
    first: Option<usize>,
}

impl AllFeatures {
    fn new(table: &RankTable, n_features: usize, seeded_ties: bool) -> Self {
        let features = table.features();
        let (mut cycles, mut n_before) = (features.to_vec(), Vec::new());
        if seeded_ties {
            cycles.extend(features);
            cycles.extend(features.iter().rev().cycle().take(2 * features.len()));
            let count = |feature| features.partition_point(|&other| other < feature) as u32;
            n_before.extend((0..n_features as u32).map(count));
        }
        Self { cycles, n_before, n_in_table: features.len(), first: None }
    }

    #[inline(always)]
    fn start(&mut self, seed: u64) {
        self.first = Some(0);
        if !self.n_before.is_empty() {
            let TieOrder { start, is_reversed } = TieOrder::draw(seed, self.n_before.len());
            let n_before = self.n_before[start as usize] as usize;
            let if_reversed = 3 * self.n_in_table - n_before;
            self.first = Some(std::hint::select_unpredictable(is_reversed, if_reversed, n_before));
        }
    }
}

impl NodeFeatures {
    pub fn new(table: &RankTable, n_features: usize, limits: &GrowthLimits) -> Self {
        let mut constant_in = vec![Stretch { start: 0, end: u32::MAX }; n_features];
        for &feature in table.features() {
            constant_in[feature as usize].end = 0;
        }
        let choice = if limits.max_features >= n_features {
            Choice::All(AllFeatures::new(table, n_features, limits.seeded_ties))
        } else {
            let (shuffled, n_to_sample) = ((0..n_features as u32).collect(), limits.max_features);
            Choice::Sample { shuffled, n_to_sample, draws: FeatureDraws::new(0, n_to_sample) }
        };
        let unset = SampledFeature { feature: 0, slot: 0, order: 0 };
        Self { constant_in, choice, batch: vec![unset; table.features().len() + 1] }
    }

    pub fn searches_all(&self) -> bool {
        matches!(self.choice, Choice::All(_))
    }

    /// Turns to the node that has this seed.
    #[inline(always)]
    pub fn start(&mut self, seed: u64) {
        match &mut self.choice {
            Choice::All(all) => all.start(seed),
            Choice::Sample { shuffled, n_to_sample, draws } => {
                draws.undo(shuffled);
                *draws = FeatureDraws::new(seed, *n_to_sample);
            }
        }
    }

    /// The features to search if none so far has varied in the node, which has these `rows`.
    #[inline(always)]
    pub fn next_batch(&mut self, rows: Stretch) -> Option<&[SampledFeature]> {
        let (first_order, features) = match &mut self.choice {
            Choice::All(all) => (0, &all.cycles[all.first.take()?..][..all.n_in_table]),
            Choice::Sample { shuffled, draws, .. } => {
                let orders = draws.next_batch(shuffled)?;
                (orders.start as u32, &shuffled[orders])
            }
        };
        let (batch, constant_in) = (&mut self.batch[..], &self.constant_in[..]);
        let mut n_live = 0;
        for (order, &feature) in (first_order..).zip(features) {
            batch[n_live] = SampledFeature { feature, slot: 0, order };
            n_live += usize::from(!constant_in[feature as usize].contains(rows));
        }
        Some(&batch[..n_live])
    }

    /// Growth must be depth first, so that the node which this replaces has no descendant left to search.
    #[inline(always)]
    pub fn note_constant(&mut self, feature: u32, rows: Stretch) {
        self.constant_in[feature as usize] = rows;
    }
}
