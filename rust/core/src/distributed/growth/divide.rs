//! Dividing a batch of nodes in one round trip. Where histogram subtraction can give a larger child's
//! histograms, the shards only build and send the smaller child's.

use super::PARTITION_CHANGED;
use super::fetch::{FetchedHistograms, HistogramRequest};
use super::frontier::{Frontier, FrontierNode};
use crate::Result;
use crate::criterion::Mergeable;
use crate::distributed::protocol::Command;
use crate::error::ensure;
use crate::split::Siblings;
use crate::split::histogram::{LastBuild, Subtraction};

/// A node that the shards have been told to divide.
struct Division {
    parent: u32,
    larger_is_left: bool,
    rows: Siblings<u32>,
    /// Whether the larger child's histograms are meant to come by subtraction.
    subtracts: bool,
    /// Whether the shards were asked about the larger child. They always are about the smaller.
    asked_about_larger: bool,
}

impl<C: Mergeable> Frontier<'_, '_, C> {
    /// Divides nodes, and searches their children.
    pub fn divide(&mut self, parents: &[u32]) -> Result<()> {
        let first_new = self.nodes.len();
        self.connection.level = Some(self.node(parents[0]).node_context.depth + 1);
        let mut requests = Vec::new();
        let mut divisions = Vec::new();
        for (&parent, left_child) in parents.iter().zip((first_new as u32..).step_by(2)) {
            divisions.push(self.order_division(parent, left_child, &mut requests));
        }

        let mut answers = self.fetch_histograms(&requests)?.into_iter();
        let mut next_answer = || answers.next().expect("each request has its answer");
        for division in divisions {
            let smaller = next_answer();
            let larger = division.asked_about_larger.then(&mut next_answer);
            let children = self.child_stats(&division, smaller, larger)?;
            self.add_children(division.parent, children.left_and_right(division.larger_is_left));
        }
        self.search_nodes_from(first_new)
    }

    /// Tells the shards to divide a node, and appends to `requests` what to ask about its children.
    fn order_division(
        &mut self,
        parent: u32,
        left_child: u32,
        requests: &mut Vec<HistogramRequest>,
    ) -> Division {
        let node = self.node(parent);
        let split = node.split().expect("only nodes with a split are divided");
        let larger_is_left = split.plan.larger_is_left(node.summary.rows);
        let rows = split.plan.child_rows(node.summary.rows).map(|rows| rows as u32);
        let ids = Siblings {
            larger: left_child + u32::from(!larger_is_left),
            smaller: left_child + u32::from(larger_is_left),
        };
        let depth = node.node_context.depth + 1;
        let will_be_searched = rows.map(|rows| {
            self.plan.context.limits.allows_split(rows, depth) && !self.should_move(rows, depth)
        });

        let has_all_histograms =
            node.fetched.histograms.iter().all(|histogram| !histogram.is_empty());
        let subtracts = will_be_searched.larger && has_all_histograms;
        requests.push(self.first_request(ids.smaller, will_be_searched.smaller || subtracts));
        let builds_larger = will_be_searched.larger && !subtracts;
        // The larger child always needs a summary, and not every criterion can subtract those.
        let asked_about_larger = builds_larger || !C::SUBTRACTS;
        if asked_about_larger {
            requests.push(self.first_request(ids.larger, builds_larger));
        }

        let test = split.test.clone();
        self.connection.queue(Command::Divide { node: parent, test, first_child: left_child });
        Division { parent, larger_is_left, rows, subtracts, asked_about_larger }
    }

    /// Completes the shards' answers about two children with what follows from their parent.
    fn child_stats(
        &mut self,
        division: &Division,
        smaller: FetchedHistograms<C>,
        larger: Option<FetchedHistograms<C>>,
    ) -> Result<Siblings<FetchedHistograms<C>>> {
        let context = self.plan.context;
        let parent = &mut self.nodes[division.parent as usize];
        let mut parent_histograms = std::mem::take(&mut parent.fetched.histograms);
        let mut larger = larger.unwrap_or_else(|| {
            let summary = context.criterion.remainder(&parent.summary, &smaller.summary);
            let histograms = vec![Vec::new(); self.histogram_lengths.len()];
            FetchedHistograms { last_build: LastBuild::at(&summary), summary, histograms }
        });
        ensure!(
            smaller.summary.rows == division.rows.smaller
                && larger.summary.rows == division.rows.larger,
            "{PARTITION_CHANGED}"
        );

        // If subtraction would be imprecise, the larger child is left without histograms. Its search then
        // asks for them.
        let summaries = Siblings { larger: &larger.summary, smaller: &smaller.summary };
        if division.subtracts
            && let Some(subtraction) =
                Subtraction::if_precise(context, parent.last_build, &parent.summary, summaries)
        {
            for (bin_stats, smaller_stats) in parent_histograms.iter_mut().zip(&smaller.histograms)
            {
                subtraction.apply(bin_stats, smaller_stats);
            }
            larger.histograms = parent_histograms;
            larger.last_build = parent.last_build;
        }
        Ok(Siblings { larger, smaller })
    }

    /// Appends a node's left and right child.
    fn add_children(&mut self, parent: u32, children: [FetchedHistograms<C>; 2]) {
        let left_child = self.nodes.len() as u32;
        let parent = &mut self.nodes[parent as usize];
        parent.left_child = Some(left_child);
        let split = parent.split().expect("only nodes with a split are divided");
        let tree = parent.tree;
        let min_gain_above = split.gain.min(parent.min_gain_above);
        let summaries = children.each_ref().map(|child| &child.summary);
        let node_contexts =
            parent.node_context.children(self.plan.context, split.test.feature, summaries);
        for (stats, node_context) in children.into_iter().zip(node_contexts) {
            self.nodes.push(FrontierNode::new(stats, node_context, tree, min_gain_above));
        }
    }
}
