//! Every node that the shards have been told of, and the choice of those to divide next.

use super::fetch::{FetchedHistograms, HistogramRequest};
use super::search::Fetched;
use super::{Grown, Leaf, Plan};
use crate::Result;
use crate::binning::Bins;
use crate::criterion::{Mergeable, Summary};
use crate::distributed::connection::{Connection, batches};
use crate::distributed::subtrees::moved_bytes;
use crate::grow::Split;
use crate::model::Tree;
use crate::split::candidate::SplitCandidate;
use crate::split::histogram::LastBuild;
use crate::split::node_context::NodeContext;

/// The nodes divided at once have at most this many messages' worth of histograms.
const MESSAGES_PER_BATCH: usize = 8;
/// About what each number of a histogram takes in a message, once it is narrowed.
const BYTES_PER_NUMBER: usize = 3;
/// A node is not divided ahead of the grower if its gain is below this share of the least that is expected.
const SHARE_OF_LEAST_GAIN: f64 = 0.8;

pub struct FrontierNode<C: Mergeable> {
    pub summary: Summary<C::NodeStats>,
    pub node_context: NodeContext,
    pub fetched: Fetched<C::Sample>,
    pub last_build: LastBuild,
    pub outcome: Outcome,
    /// The index of its tree, where several are grown at once.
    pub tree: usize,
    /// The least gain among the splits above it.
    pub min_gain_above: f64,
    /// Set once the node is divided. The right child is the next node.
    pub left_child: Option<u32>,
}

/// What a node's search decided.
pub enum Outcome {
    Leaf,
    /// Its rows are to be moved to one machine, and its subtree grown there.
    Move,
    Split(Split<SplitCandidate>),
}

impl<C: Mergeable> FrontierNode<C> {
    /// A node that is a leaf until it is searched.
    pub fn new(
        stats: FetchedHistograms<C>,
        node_context: NodeContext,
        tree: usize,
        min_gain_above: f64,
    ) -> Self {
        Self {
            summary: stats.summary,
            node_context,
            fetched: Fetched { histograms: stats.histograms, contents: Default::default() },
            last_build: stats.last_build,
            outcome: Outcome::Leaf,
            tree,
            min_gain_above,
            left_child: None,
        }
    }

    pub fn split(&self) -> Option<&Split<SplitCandidate>> {
        match &self.outcome {
            Outcome::Split(split) => Some(split),
            Outcome::Leaf | Outcome::Move => None,
        }
    }

    /// Best-first growth reaches a split only after all those above it, so this is the least gain on the
    /// way down to it.
    fn priority(&self) -> Option<f64> {
        Some(self.split()?.gain.min(self.min_gain_above))
    }
}

pub struct Frontier<'a, 'connection, C: Mergeable> {
    pub connection: &'a mut Connection<'connection>,
    pub plan: Plan<'a, C>,
    /// By id. The roots come first.
    pub nodes: Vec<FrontierNode<C>>,
    /// By feature, how many numbers its histogram has.
    pub histogram_lengths: Vec<usize>,
}

impl<'a, 'connection, C: Mergeable> Frontier<'a, 'connection, C> {
    /// Fetches the roots' histograms and searches them.
    pub fn new(
        connection: &'a mut Connection<'connection>,
        plan: Plan<'a, C>,
        seeds: &[u64],
    ) -> Result<Self> {
        let histogram_length = |(feature, bins): (usize, &Option<Bins>)| {
            let n_bins = match bins {
                Some(bins) => usize::from(bins.n_bins()),
                None => connection.table.n_levels[feature] as usize,
            };
            (n_bins + 1) * plan.context.criterion.width()
        };
        let histogram_lengths = plan.bins.iter().enumerate().map(histogram_length).collect();
        let mut frontier = Self { connection, plan, nodes: Vec::new(), histogram_lengths };
        // Many levels times many classes can take far more memory than the table.
        frontier
            .plan
            .context
            .runtime
            .check_memory(4 * size_of::<f64>() * frontier.numbers_per_node(), 0)?;

        frontier.connection.level = Some(0);
        let requests: Vec<_> =
            (0..seeds.len() as u32).map(|root| frontier.first_request(root, true)).collect();
        for (tree, stats) in frontier.fetch_histograms(&requests)?.into_iter().enumerate() {
            frontier.nodes.push(FrontierNode::new(
                stats,
                NodeContext::root(seeds[tree]),
                tree,
                f64::INFINITY,
            ));
        }
        frontier.search_nodes_from(0)?;
        Ok(frontier)
    }

    pub fn node(&self, id: u32) -> &FrontierNode<C> {
        &self.nodes[id as usize]
    }

    /// How many numbers all of a node's histograms have.
    pub fn numbers_per_node(&self) -> usize {
        self.histogram_lengths.iter().sum()
    }

    /// Asks for a new node's summary and, if `with_histograms`, for every feature's histogram. Where nodes
    /// sample few features, those are asked for later instead, once the sample is known.
    pub fn first_request(&self, node: u32, with_histograms: bool) -> HistogramRequest {
        let features = if with_histograms && !self.plan.context.builds_on_demand() {
            (0..self.histogram_lengths.len() as u32).collect()
        } else {
            Vec::new()
        };
        HistogramRequest { node, features }
    }

    /// Whether a node's rows fit in a message, and are less to send than its subtree's histograms would be.
    pub fn should_move(&self, rows: u32, depth: u32) -> bool {
        let limits = &self.plan.context.limits;
        let table = &self.connection.table;
        let max_searches =
            (rows / limits.min_leaf_rows).min(2u32.saturating_pow(limits.max_depth - depth) - 1);
        let bytes_per_search = BYTES_PER_NUMBER * self.numbers_per_node() * table.n_shards;
        let limit = table.message_bytes.min(bytes_per_search.saturating_mul(max_searches as usize));
        self.plan.may_move && moved_bytes(table, rows) <= limit
    }

    /// The id of a node's left child. If the node is not divided yet, it is now, in a batch with others.
    pub fn left_child(&mut self, id: u32) -> Result<u32> {
        if self.node(id).left_child.is_none() {
            let mut queue = self.likely_to_be_divided(self.node(id));
            queue.retain(|&other| other != id);
            queue.insert(0, id);
            let limit = MESSAGES_PER_BATCH * self.connection.capacity();
            let numbers_per_node = self.numbers_per_node();
            let batch =
                batches(&queue, limit, |_| numbers_per_node).next().expect("there is a node");
            self.divide(batch)?;
        }
        Ok(self.node(id).left_child.expect("it was divided"))
    }

    /// The undivided nodes that the grower may come to divide after `next`, in the order in which to do so.
    fn likely_to_be_divided(&self, next: &FrontierNode<C>) -> Vec<u32> {
        struct RankedNode {
            id: u32,
            tree: usize,
            priority: f64,
        }
        let least_priority = |tree: usize| {
            let expected = self.plan.expected_least_gains.get(tree).copied().unwrap_or(0.0);
            let reached = next.priority().filter(|_| tree == next.tree);
            SHARE_OF_LEAST_GAIN * expected.min(reached.unwrap_or(f64::INFINITY))
        };
        let candidate = |(id, node): (u32, &FrontierNode<C>)| {
            let priority = node.priority()?;
            let is_unlikely =
                self.plan.max_leaves.is_some() && priority < least_priority(node.tree);
            (!is_unlikely).then_some(RankedNode { id, tree: node.tree, priority })
        };
        let mut candidates: Vec<_> = (0..).zip(&self.nodes).filter_map(candidate).collect();
        let max_splits = if let Some(max_leaves) = self.plan.max_leaves {
            candidates.sort_by(|a, b| a.tree.cmp(&b.tree).then(b.priority.total_cmp(&a.priority)));
            max_leaves - 1
        } else {
            // The deepest go first, so that few nodes wait with their histograms in memory.
            candidates.reverse();
            usize::MAX
        };
        candidates
            .chunk_by(|a, b| a.tree == b.tree)
            .flat_map(|in_tree| in_tree.iter().take(max_splits))
            .map(|candidate| candidate.id)
            .filter(|&id| self.node(id).left_child.is_none())
            .collect()
    }

    /// Finds the leaves of the tree that was grown from the node `root`.
    pub fn grown(&self, root: u32, tree: Tree) -> Grown {
        // By node of the tree, its id here. A parent comes before its children, and fills in theirs.
        let mut ids = vec![root; tree.nodes.len()];
        let (mut leaves, mut least_gain) = (Vec::new(), f64::INFINITY);
        for (slot, tree_node) in tree.nodes.iter().enumerate() {
            let node = self.node(ids[slot]);
            if tree_node.test.is_some()
                && let Some(left_child) = node.left_child
            {
                ids[tree_node.children()].copy_from_slice(&[left_child, left_child + 1]);
                least_gain = least_gain.min(self.node(left_child).min_gain_above);
            } else {
                let node_context =
                    matches!(node.outcome, Outcome::Move).then(|| node.node_context.clone());
                leaves.push(Leaf { slot, nodes: self.undivided_nodes_in(ids[slot]), node_context });
            }
        }
        Grown { tree, leaves, least_gain }
    }

    /// The nodes in which the shards now hold the rows of the node `id`.
    fn undivided_nodes_in(&self, id: u32) -> Vec<u32> {
        let mut undivided = Vec::new();
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            match self.node(id).left_child {
                Some(left_child) => pending.extend([left_child, left_child + 1]),
                None => undivided.push(id),
            }
        }
        undivided
    }
}
