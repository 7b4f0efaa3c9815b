//! A shard's histograms.

use super::columns::Column;
use super::{NodeRows, OpenedBin, Shard};
use crate::criterion::{Mergeable, Summary};
use crate::distributed::answer::Histograms;
use crate::distributed::protocol::{FINER_BINS, Place, ShardCriterion};
use crate::runtime::Runtime;

/// Asks for a node's summary, and for the histograms of some features.
pub(super) struct HistogramTask<'a> {
    pub node: &'a NodeRows,
    /// In increasing order.
    pub features: &'a [u32],
}

/// A node's rows as a criterion sees them.
struct NodeSamples<C: Mergeable> {
    /// Empty if only the summary is wanted.
    samples: Vec<C::Sample>,
    summary: Summary<C::NodeStats>,
}

impl Shard {
    /// Answers each request; with `None` if the shard has none of its node's rows.
    pub(super) fn build_histograms<C: Mergeable>(
        &self,
        criterion: &C,
        requests: &[HistogramTask],
        runtime: &Runtime,
    ) -> Vec<Option<Histograms>> {
        if self.trees().layout.uses_binned_table {
            return requests
                .iter()
                .map(|request| self.build_gradient_histograms(request, runtime))
                .collect();
        }
        let cells = requests
            .iter()
            .map(|request| request.node.positions().len() * (1 + request.features.len()))
            .sum();
        let nodes: Vec<Option<NodeSamples<C>>> =
            runtime.map(cells, requests, |HistogramTask { node, features }| {
                if node.positions().is_empty() {
                    return None;
                }
                let samples = self.samples(node.tree, node.positions(), C::sample);
                let summary = criterion.summarise(&samples);
                Some(NodeSamples {
                    samples: if features.is_empty() { Vec::new() } else { samples },
                    summary,
                })
            });

        // Nodes' rows are scattered, so one column serves them all while it is in cache.
        let by_feature = runtime.map(cells, 0..self.columns().n_features as u32, |feature| {
            let column = self.columns().column(feature);
            let histogram = |(request, node): (&HistogramTask, &Option<NodeSamples<C>>)| {
                let node =
                    node.as_ref().filter(|_| request.features.binary_search(&feature).is_ok())?;
                let positions = request.node.positions();
                let mut sums = vec![0.0; column.n_codes() * criterion.width()];
                match column {
                    Column::Bytes(_, codes) => {
                        add_rows(criterion, node, positions, codes, &mut sums)
                    }
                    Column::Words { codes, .. } => {
                        add_rows(criterion, node, positions, codes, &mut sums)
                    }
                }
                Some(sums)
            };
            requests.iter().zip(&nodes).map(histogram).collect::<Vec<_>>()
        });

        let answer = |(index, node): (usize, &Option<NodeSamples<C>>)| {
            let summary = &node.as_ref()?.summary;
            let sums: Vec<&[f64]> =
                by_feature.iter().filter_map(|by_node| by_node[index].as_deref()).collect();
            Some(Histograms::new(
                criterion,
                self.trees().criterion,
                summary,
                sums.concat(),
                Vec::new(),
            ))
        };
        nodes.iter().enumerate().map(answer).collect()
    }

    /// Builds them as boosting in memory does, all features in one pass.
    fn build_gradient_histograms(
        &self,
        request: &HistogramTask,
        runtime: &Runtime,
    ) -> Option<Histograms> {
        let (HistogramTask { node, features }, trees) = (request, self.trees());
        let ShardCriterion::Newton(criterion) = trees.criterion else {
            unreachable!("only boosting uses the binned table")
        };
        let positions = node.rows.list(runtime);
        if positions.is_empty() {
            return None;
        }
        let is_wanted =
            if features.is_empty() { Vec::new() } else { vec![true; self.columns().n_features] };
        let table = self.binned_table(runtime);
        let builder =
            table.histogram_builder(&positions, &trees.derivatives[node.tree], &is_wanted, runtime);
        let by_feature = if features.is_empty() { Vec::new() } else { builder.build_all(runtime) };
        let sums: Vec<&[f64]> =
            features.iter().map(|&feature| by_feature[feature as usize].as_flattened()).collect();
        let summary = criterion.summary(positions.len(), builder.sums);
        Some(Histograms::new(&criterion, trees.criterion, &summary, sums.concat(), Vec::new()))
    }

    /// A histogram of the rows in a place; `None` if there are none.
    pub(super) fn build_finer_histogram<C: Mergeable>(
        &self,
        criterion: &C,
        place: Place,
        rows: &OpenedBin,
    ) -> Option<Histograms> {
        if rows.positions.is_empty() {
            return None;
        }
        let samples = self.samples(0, &rows.positions, C::sample);
        let summary = criterion.summarise(&samples);
        let mut sums = vec![0.0; FINER_BINS * criterion.width()];
        let mut extremes = vec![[f64::INFINITY, f64::NEG_INFINITY]; FINER_BINS];
        let add_to_bin = criterion.stats_accumulator(&summary.stats);
        for (&value, &sample) in rows.values.iter().zip(&samples) {
            let bin = place.finer_bin(value).expect("the rows are in the place");
            add_to_bin(&mut sums, bin, sample);
            let [least, greatest] = extremes[bin];
            extremes[bin] = [least.min(value), greatest.max(value)];
        }
        Some(Histograms::new(criterion, self.trees().criterion, &summary, sums, extremes))
    }
}

/// Not inlined, so that its few variables stay in registers.
#[inline(never)]
fn add_rows<C: Mergeable, Code: Copy + Into<u32>>(
    criterion: &C,
    node: &NodeSamples<C>,
    positions: &[u32],
    codes: &[Code],
    sums: &mut [f64],
) {
    let add_to_bin = criterion.stats_accumulator(&node.summary.stats);
    for (&position, &sample) in positions.iter().zip(&node.samples) {
        add_to_bin(sums, codes[position as usize].into() as usize, sample);
    }
}
