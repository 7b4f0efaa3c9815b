//! Every node that the shards have been told of, and the dividing of many at once.

use super::search::Evidence;
use super::{Leaf, Plan};
use crate::Result;
use crate::criterion::{Mergeable, Summary};
use crate::distributed::link::{Link, batches};
use crate::distributed::protocol::Order;
use crate::distributed::subtrees::moved_bytes;
use crate::error::ensure;
use crate::model::{Test, Tree};
use crate::split::histogram::subtract::Tallied;
use crate::split::lineage::Lineage;

/// The nodes divided at once have at most this many messages' worth of histograms.
const MESSAGES_PER_BATCH: usize = 8;
/// About what a histogram takes on its way, once it is narrowed.
const BYTES_PER_NUMBER: usize = 3;

pub struct Node<C: Mergeable> {
    pub summary: Summary<C::Frame>,
    pub lineage: Lineage,
    pub evidence: Evidence<C::Sample>,
    pub tallied_at: Tallied,
    pub fate: Fate,
    tree: usize,
    /// The least gain among the splits above it.
    reach: f64,
    first_child: Option<u32>,
}

pub enum Fate {
    Leaf,
    Moves,
    Splits { gain: f64, test: Test<Vec<u32>>, left_rows: u32 },
}

pub struct Frontier<'a, 'link, C: Mergeable> {
    pub link: &'a mut Link<'link>,
    pub plan: Plan<'a, C>,
    pub nodes: Vec<Node<C>>,
    /// By feature, the numbers in a histogram.
    pub lengths: Vec<usize>,
}

impl<'a, 'link, C: Mergeable> Frontier<'a, 'link, C> {
    /// Tallies and searches the roots.
    pub fn new(link: &'a mut Link<'link>, plan: Plan<'a, C>, seeds: &[u64]) -> Result<Self> {
        let codes = |(feature, bins): (usize, &Option<crate::binning::Bins>)| {
            1 + bins
                .as_ref()
                .map_or_else(|| link.spread.n_levels[feature] as usize, |bins| bins.n_bins().into())
        };
        let lengths: Vec<usize> = plan
            .bins
            .iter()
            .enumerate()
            .map(|bins| codes(bins) * plan.context.criterion.width())
            .collect();
        // Many levels times many classes can take far more memory than the table.
        plan.context.runtime.afford(4 * size_of::<f64>() * lengths.iter().sum::<usize>(), 0)?;
        link.level = Some(0);
        let mut frontier = Self { link, plan, nodes: Vec::new(), lengths };
        let roots: Vec<_> =
            (0..seeds.len() as u32).map(|root| (root, frontier.undrawn_features(true))).collect();
        for ((tree, &seed), (summary, histograms)) in
            seeds.iter().enumerate().zip(frontier.tally(&roots)?)
        {
            let tallied = (histograms, Tallied::at(&summary));
            frontier.push(summary, Lineage::root(seed), tallied, (tree, f64::INFINITY));
        }
        frontier.search_from(0)?;
        Ok(frontier)
    }

    /// The features to tally before a node has drawn any.
    fn undrawn_features(&self, wanted: bool) -> Vec<u32> {
        let all = wanted && !self.plan.context.tallies_on_demand();
        (0..if all { self.lengths.len() as u32 } else { 0 }).collect()
    }

    fn push(
        &mut self,
        summary: Summary<C::Frame>,
        lineage: Lineage,
        (histograms, tallied_at): (Vec<Vec<f64>>, Tallied),
        (tree, reach): (usize, f64),
    ) {
        let evidence = Evidence { histograms, details: Default::default() };
        self.nodes.push(Node {
            summary,
            lineage,
            evidence,
            tallied_at,
            fate: Fate::Leaf,
            tree,
            reach,
            first_child: None,
        });
    }

    /// Whether a node fits in a message, and its rows are less to send than its subtree's histograms.
    pub fn moves(&self, rows: u32, depth: u32) -> bool {
        let (rules, spread) = (&self.plan.context.rules, &self.link.spread);
        let searches =
            (rows / rules.min_leaf_rows).min(2u32.saturating_pow(rules.max_depth - depth) - 1);
        let histograms = BYTES_PER_NUMBER * self.lengths.iter().sum::<usize>() * spread.shards;
        let limit = spread.message_bytes.min(histograms.saturating_mul(searches as usize));
        self.plan.may_move && moved_bytes(spread, rows) <= limit
    }

    pub fn first_child(&mut self, node: u32) -> Result<u32> {
        if self.nodes[node as usize].first_child.is_none() {
            let mut wanted = self.wanted();
            wanted.retain(|&other| other != node);
            wanted.insert(0, node);
            let (limit, each) =
                (MESSAGES_PER_BATCH * self.link.capacity(), self.lengths.iter().sum());
            self.divide(batches(&wanted, limit, |_| each).next().expect("there is a node"))?;
        }
        Ok(self.nodes[node as usize].first_child.expect("it was divided"))
    }

    /// The undivided nodes that the grower may come to divide. Those that go first are the deepest, so
    /// that few wait with their histograms, or else the likeliest.
    fn wanted(&self) -> Vec<u32> {
        let reach = |(id, node): (u32, &Node<C>)| match node.fate {
            Fate::Splits { gain, .. } => Some((node.tree, gain.min(node.reach), id)),
            _ => None,
        };
        let mut splits: Vec<_> = (0..).zip(&self.nodes).filter_map(reach).collect();
        match self.plan.max_leaves {
            None => splits.reverse(),
            Some(_) => splits.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1))),
        }
        let budget = self.plan.max_leaves.map_or(usize::MAX, |leaves| leaves - 1);
        let within = splits.chunk_by(|a, b| a.0 == b.0).flat_map(|tree| tree.iter().take(budget));
        within
            .map(|split| split.2)
            .filter(|&id| self.nodes[id as usize].first_child.is_none())
            .collect()
    }

    /// Divides nodes, and searches their children. Where it can, it has only the smaller child tallied.
    fn divide(&mut self, parents: &[u32]) -> Result<()> {
        let (context, first_new) = (self.plan.context, self.nodes.len());
        self.link.level = Some(self.nodes[parents[0] as usize].lineage.depth + 1);
        let (mut asked, mut plans) = (Vec::new(), Vec::new());
        for (&id, first_child) in parents.iter().zip((first_new as u32..).step_by(2)) {
            let node = &self.nodes[id as usize];
            let Fate::Splits { test, left_rows, .. } = &node.fate else {
                unreachable!("only splits are divided")
            };
            let (rows, depth) =
                ([*left_rows, node.summary.rows - left_rows], node.lineage.depth + 1);
            let wanted =
                rows.map(|rows| context.rules.has_room(rows, depth) && !self.moves(rows, depth));
            let larger = usize::from(rows[1] > rows[0]);
            let subtracts =
                wanted[larger] && node.evidence.histograms.iter().all(|own| !own.is_empty());
            asked.push((
                first_child + 1 - larger as u32,
                self.undrawn_features(wanted[1 - larger] || subtracts),
            ));
            let asks_larger = !C::SUBTRACTS || (wanted[larger] && !subtracts);
            if asks_larger {
                asked.push((
                    first_child + larger as u32,
                    self.undrawn_features(wanted[larger] && !subtracts),
                ));
            }
            plans.push((id, rows, larger, subtracts, asks_larger));
            self.link.order(Order::Divide { node: id, test: test.clone(), first_child });
        }

        let mut answers = self.tally(&asked)?.into_iter();
        for (id, rows, larger, subtracts, asked_larger) in plans {
            let first_child = self.nodes.len() as u32;
            let parent = &mut self.nodes[id as usize];
            let mut own = std::mem::take(&mut parent.evidence.histograms);
            let (small, small_histograms) = answers.next().expect("each question has its answer");
            let (large, mut histograms) = match asked_larger {
                true => answers.next().expect("each question has its answer"),
                false => (
                    context.criterion.remainder(&parent.summary, &small),
                    vec![Vec::new(); self.lengths.len()],
                ),
            };
            ensure!(
                small.rows == rows[1 - larger] && large.rows == rows[larger],
                "{}",
                super::inquiry::CHANGED
            );
            let mut tallied_at = Tallied::at(&large);
            if subtracts && parent.tallied_at.serves(&large) {
                let frames = [&parent.summary.frame, &small.frame, &large.frame];
                for (whole, part) in own.iter_mut().zip(&small_histograms) {
                    context.criterion.accumulate(whole, -1.0, part, frames);
                }
                (histograms, tallied_at) = (own, parent.tallied_at);
            }
            let small_tallied = (small_histograms, Tallied::at(&small));
            let mut children = [(large, (histograms, tallied_at)), (small, small_tallied)];
            children.swap(0, larger);

            parent.first_child = Some(first_child);
            let Fate::Splits { gain, test, .. } = &parent.fate else {
                unreachable!("only splits are divided")
            };
            let place = (parent.tree, gain.min(parent.reach));
            let lineages = parent.lineage.children(
                context,
                test.feature,
                children.each_ref().map(|child| &child.0),
            );
            for ((summary, tallied), lineage) in children.into_iter().zip(lineages) {
                self.push(summary, lineage, tallied, place);
            }
        }
        self.search_from(first_new)
    }

    /// The leaves of a tree that was grown from a root.
    pub fn leaves(&self, root: u32, tree: &Tree) -> Vec<Leaf> {
        let (mut ids, mut leaves) = (vec![root; tree.nodes.len()], Vec::new());
        for (slot, grown) in tree.nodes.iter().enumerate() {
            let node = &self.nodes[ids[slot] as usize];
            if let Some(first) = node.first_child.filter(|_| grown.test.is_some()) {
                ids[grown.children()].copy_from_slice(&[first, first + 1]);
                continue;
            }
            let (mut nodes, mut pending) = (Vec::new(), vec![ids[slot]]);
            while let Some(id) = pending.pop() {
                match self.nodes[id as usize].first_child {
                    Some(first) => pending.extend([first, first + 1]),
                    None => nodes.push(id),
                }
            }
            let lineage = matches!(node.fate, Fate::Moves).then(|| node.lineage.clone());
            leaves.push(Leaf { slot, nodes, lineage });
        }
        leaves
    }
}
