//! A shard's histograms.

use super::columns::Column;
use super::{NodeRows, Shard};
use crate::criterion::{Mergeable, Summary};
use crate::distributed::answer::Histograms;
use crate::distributed::protocol::{FINER_BINS, Place, ShardCriterion};
use crate::runtime::Runtime;

impl Shard {
    /// For each of some nodes, its summary and the histograms of some features, which are in increasing
    /// order.
    pub(super) fn tally<C: Mergeable>(
        &self,
        criterion: &C,
        asked: &[(&NodeRows, &[u32])],
        runtime: &Runtime,
    ) -> Vec<Option<Histograms>> {
        let (measure, columns) = (self.planted().measure, self.columns());
        if self.planted().packs {
            return asked
                .iter()
                .map(|&(node, features)| self.tally_indexed(node, features, runtime))
                .collect();
        }
        let cells =
            asked.iter().map(|(node, features)| node.positions.len() * (1 + features.len())).sum();
        let sampled: Vec<_> = runtime.map(cells, asked, |(node, features)| {
            let samples = self.samples(node.tree, &node.positions, C::sample);
            let summary = (!samples.is_empty()).then(|| criterion.summarise(&samples))?;
            Some((if features.is_empty() { Vec::new() } else { samples }, summary))
        });
        // Nodes' rows are scattered, so one column serves them all while it is in cache.
        let by_feature = runtime.map(cells, 0..columns.n_features as u32, |feature| {
            let column = columns.column(feature);
            let histogram = |((node, features), sampled): (&(&NodeRows, &[u32]), &Option<_>)| {
                let (samples, summary): &(Vec<_>, Summary<_>) =
                    sampled.as_ref().filter(|_| features.binary_search(&feature).is_ok())?;
                let mut sums = vec![0.0; column.n_codes() * criterion.width()];
                let (rows, node_stats) = ((&*node.positions, &samples[..]), &summary.stats);
                match column {
                    Column::Bytes(_, codes) => {
                        add_rows(criterion, node_stats, rows, codes, &mut sums)
                    }
                    Column::Words { codes, .. } => {
                        add_rows(criterion, node_stats, rows, codes, &mut sums)
                    }
                }
                Some(sums)
            };
            asked.iter().zip(&sampled).map(histogram).collect::<Vec<_>>()
        });
        let answer = |(index, sampled): (usize, &Option<(_, Summary<_>)>)| {
            let own: Vec<&[f64]> =
                by_feature.iter().filter_map(|all| all[index].as_deref()).collect();
            Some(Histograms::new(
                criterion,
                measure,
                &sampled.as_ref()?.1,
                own.concat(),
                Vec::new(),
            ))
        };
        sampled.iter().enumerate().map(answer).collect()
    }

    fn tally_indexed(
        &self,
        node: &NodeRows,
        features: &[u32],
        runtime: &Runtime,
    ) -> Option<Histograms> {
        let planted = self.planted();
        let ShardCriterion::Newton(criterion) = planted.measure else {
            unreachable!("only derivatives are packed")
        };
        node.positions.first()?;
        let (columns, rows) = (self.columns(), &*node.positions);
        let wanted = vec![true; if features.is_empty() { 0 } else { columns.n_features }];
        let builder = columns.indexed(runtime).histogram_builder(
            rows,
            &planted.derivatives[node.tree],
            &wanted,
            runtime,
        );
        let all = if features.is_empty() { Vec::new() } else { builder.build_all(runtime) };
        let own: Vec<&[f64]> =
            features.iter().map(|&feature| all[feature as usize].as_flattened()).collect();
        Some(Histograms::new(
            &criterion,
            planted.measure,
            &criterion.summary(rows.len(), builder.sums),
            own.concat(),
            Vec::new(),
        ))
    }

    /// A histogram of the rows in a place.
    pub(super) fn finer<C: Mergeable>(
        &self,
        criterion: &C,
        place: Place,
        (positions, values): (Vec<u32>, Vec<f64>),
    ) -> Option<Histograms> {
        positions.first()?;
        let samples = self.samples(0, &positions, C::sample);
        let summary = criterion.summarise(&samples);
        let mut sums = vec![0.0; FINER_BINS * criterion.width()];
        let mut extremes = vec![[f64::INFINITY, f64::NEG_INFINITY]; FINER_BINS];
        let tally = criterion.stats_accumulator(&summary.stats);
        for (&value, &sample) in values.iter().zip(&samples) {
            let bin = place.finer_bin(value).expect("the rows are in the place");
            tally(&mut sums, bin, sample);
            extremes[bin] = [extremes[bin][0].min(value), extremes[bin][1].max(value)];
        }
        Some(Histograms::new(criterion, self.planted().measure, &summary, sums, extremes))
    }
}

/// On its own, so that its few variables stay in registers.
#[inline(never)]
fn add_rows<C: Mergeable, Code: Copy + Into<u32>>(
    criterion: &C,
    node_stats: &C::NodeStats,
    (positions, samples): (&[u32], &[C::Sample]),
    codes: &[Code],
    sums: &mut [f64],
) {
    let tally = criterion.stats_accumulator(node_stats);
    for (&at, &sample) in positions.iter().zip(samples) {
        tally(sums, codes[at as usize].into() as usize, sample);
    }
}
