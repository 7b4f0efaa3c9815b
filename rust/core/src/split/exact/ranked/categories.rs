//! The best set of levels in a ranked node, from the counts that its scan has listed.

use super::bin::{blocks_per_bin, group_sums};
use super::reader::{CountedLevels, Levels};
use super::scan::ScannedNode;
use crate::criterion::Criterion;
use crate::kernel::Entry;
use crate::split::candidate::{BestSplit, Missing, SampledFeature};
use crate::split::category;
use crate::split::evaluator::SplitEvaluator;

/// Whether a feature could beat the best split, if it gains at most `bound`.
pub fn could_win(sampled: SampledFeature, bound: f64, best: &BestSplit) -> bool {
    bound > best.gain_to_beat(sampled, Missing::Right, 0)
}

/// Searches the features that could win, the most promising first. `level_stats` is a buffer.
pub fn search_levels<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    node: &ScannedNode,
    levels: &mut Levels,
    level_stats: &mut Vec<f64>,
    best: &mut BestSplit,
) {
    let criterion = &evaluator.context.criterion;
    let (table, channels) = (node.rows.table, node.rows.channels);
    // From here on, `max_gain` is net of chance.
    levels.features.retain_mut(|CountedLevels { sampled, n_groups, max_gain, .. }| {
        if could_win(*sampled, *max_gain, best) {
            *max_gain = category::bound_net_gain(evaluator, *sampled, *n_groups, *max_gain);
        }
        could_win(*sampled, *max_gain, best)
    });
    levels.features.sort_by(|a, b| b.max_gain.total_cmp(&a.max_gain));

    let blocks = blocks_per_bin(channels);
    let mut side = None;
    for counted in &levels.features {
        if !could_win(counted.sampled, counted.max_gain, best) {
            continue;
        }
        let bins = &levels.bins[counted.levels.start * blocks..counted.levels.end * blocks];
        level_stats.clear();
        level_stats.resize(counted.levels.len() * criterion.width(), 0.0);
        for (bin, stats) in
            bins.chunks_exact(blocks).zip(level_stats.chunks_exact_mut(criterion.width()))
        {
            criterion.write_stats(evaluator.node, channels, group_sums(bin, channels), stats);
        }
        let column = table.column(counted.sampled.feature);
        let codes = levels.ranks[counted.levels.clone()].iter().map(|&rank| {
            if rank == column.missing_rank {
                Entry::MISSING
            } else {
                table.level(column, rank) as u32
            }
        });
        let side = side.get_or_insert_with(|| evaluator.side(&[]));
        category::search_levels(evaluator, side, counted.sampled, codes, level_stats, best);
    }
}
