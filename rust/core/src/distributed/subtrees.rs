//! Small nodes, whose rows move to one machine. The learner of rows in memory finishes them there.

use serde::{Deserialize, Serialize};

use super::connection::{DistributedTable, SubtreeBatch, batches};
use super::growth::{Grown, Leaf};
use crate::Result;
use crate::binning::{Quantiser, Source};
use crate::data::Features;
use crate::data::training_set::Targets;
use crate::data::weights::WeightedRows;
use crate::distributed::wire::{SharedVec, decode, encode};
use crate::error::ensure;
use crate::grow::{Subtree, graft};
use crate::learn::TreeParams;
use crate::learn::cart::fit_subtree;
use crate::learn::trainer::{Trainer, TreeRole, TreeUnits};
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::node_context::NodeContext;

/// A row travels with its node, target and weight, and may come back as two nodes.
const EXTRA_ROW_BYTES: usize = 48;
/// Nodes are numbered in 31 bits.
const MAX_NODES: usize = i32::MAX as usize;

/// All that finishing a batch takes, besides its rows.
#[derive(Serialize, Deserialize)]
struct Job {
    params: TreeParams,
    n_classes: Vec<u32>,
    n_levels: Vec<u32>,
    quantisers: Vec<Quantiser>,
    min_level_rows: Vec<u32>,
    role: TreeRole,
    units: TreeUnits,
    node_contexts: Vec<NodeContext>,
}

pub fn moved_bytes(table: &DistributedTable, rows: u32) -> usize {
    rows as usize * (table.row_bytes + EXTRA_ROW_BYTES)
}

/// Has the nodes that were left unfinished grown, and returns the whole tree.
pub fn complete_tree(
    table: &DistributedTable,
    trainer: &Trainer,
    units: TreeUnits,
    grown: Grown,
) -> Result<Tree> {
    let tree = trainer.source.with_real_thresholds(grown.tree);
    let unfinished: Vec<Leaf> =
        grown.leaves.into_iter().filter(|leaf| leaf.node_context.is_some()).collect();
    if unfinished.is_empty() {
        return Ok(tree);
    }
    let size = |leaf: &Leaf| moved_bytes(table, tree.nodes[leaf.slot].rows);
    // Smaller batches, where that gives one to each thread that has a shard.
    let limit =
        table.message_bytes.min(unfinished.iter().map(size).sum::<usize>() / table.n_shards);
    let job = |batch: &[Leaf]| {
        let job = Job {
            params: trainer.params.clone(),
            n_classes: table.n_classes.to_vec(),
            n_levels: table.n_levels.to_vec(),
            quantisers: trainer.source.quantisers.clone(),
            min_level_rows: trainer.min_level_rows.clone(),
            role: trainer.role,
            units,
            node_contexts: batch.iter().filter_map(|leaf| leaf.node_context.clone()).collect(),
        };
        SubtreeBatch { nodes: batch.iter().map(|leaf| leaf.nodes[0]).collect(), job: encode(&job) }
    };
    let mut subtrees = Vec::with_capacity(unfinished.len());
    for finished in table.cluster.finish(batches(&unfinished, limit, size).map(job).collect())? {
        for bytes in decode::<Vec<SharedVec<u8>>>(&finished)? {
            let slot = unfinished[subtrees.len()].slot;
            subtrees.push(Subtree { parent: 0, slot, tree: Tree::from_bytes(&bytes)? });
        }
    }
    let nodes =
        tree.nodes.len() + subtrees.iter().map(|part| part.tree.nodes.len() - 1).sum::<usize>();
    ensure!(
        nodes <= MAX_NODES,
        "the tree has {nodes} nodes, and the limit is {MAX_NODES}: raise min_samples_leaf"
    );
    graft(tree, subtrees, trainer.runtime)
}

/// Grows a batch's subtrees. The rows are the shards' [`super::MovedRows`], end to end.
pub fn finish_subtrees(
    job: &[u8],
    features: &Features,
    node_indices: &[u32],
    y: &[f64],
    weights: Option<&[f64]>,
    runtime: &Runtime,
) -> Result<Vec<u8>> {
    let Job { params, n_classes, n_levels, quantisers, min_level_rows, role, units, node_contexts } =
        decode(job)?;
    let source = Source { features, n_levels: &n_levels, quantisers };
    let mut trainer = Trainer::prepared(&params, source, min_level_rows, runtime);
    trainer.role = role;
    let labels: Vec<u32> = if n_classes.is_empty() {
        Vec::new()
    } else {
        y.iter().map(|&class| class as u32).collect()
    };
    let targets = match n_classes.as_slice() {
        [] => Targets::Numbers { values: y, n_outputs: 1 },
        n_classes => Targets::Classes { labels: &labels, n_classes },
    };
    let mut ids = vec![Vec::new(); node_contexts.len()];
    for (id, &index) in (0..).zip(node_indices) {
        ids[index as usize].push(id);
    }
    let subtrees = runtime.map_large(
        Vec::from_iter(ids.into_iter().zip(node_contexts)),
        |(ids, node_context): (Vec<u32>, _)| {
            let weights = weights.map(|all| ids.iter().map(|&id| all[id as usize]).collect());
            let rows = WeightedRows { ids, weights, range: units.range };
            Ok(SharedVec::from(
                fit_subtree(&trainer, targets, rows, units, node_context, None)?.to_bytes(),
            ))
        },
    )?;
    Ok(encode(&subtrees))
}
