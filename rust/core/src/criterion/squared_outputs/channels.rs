//! The target channels of several outputs: each coordinate's scaled deviation from its mean.

use super::{GROUP_CHANNELS, OutputMeans, ROWS, SquaredOutputs, WEIGHT, locate};
use crate::criterion::mean::Mean;
use crate::criterion::squared::summarise_moments;
use crate::criterion::{
    ChannelCost, GroupSums, ListedRows, RowTargets, Summary, Target, TargetChannels,
};

pub fn new(outputs: &SquaredOutputs) -> TargetChannels {
    let n_channels = outputs.coordinates.len();
    let output_means = vec![Mean::default(); n_channels];
    TargetChannels { n_channels, output_means, ..TargetChannels::new(ChannelCost::SquaredError) }
}

#[inline(always)]
pub fn choose(
    outputs: &SquaredOutputs,
    rows: ListedRows<u32>,
    out: &mut TargetChannels,
) -> Summary<()> {
    let mut node =
        Summary { rows: rows.rows.len() as u32, weight: 0.0, cost: 0.0, pure: true, stats: () };
    out.predictions.clear();
    for (channel, &coordinate) in outputs.coordinates.iter().enumerate() {
        let sample_of = |&row: &u32| outputs.sample(rows.sample(row), channel);
        let summary = summarise_moments(rows.rows, sample_of);
        node.weight = summary.weight;
        node.cost += coordinate.multiplicity() / outputs.n_outputs * summary.cost;
        node.pure &= summary.pure;
        out.output_means[channel] = summary.stats;
        coordinate.predict(
            summary.stats.value,
            rows.rows.iter().map(sample_of),
            &mut out.predictions,
        );
    }
    node
}

#[inline(always)]
pub fn convert_rows(
    outputs: &SquaredOutputs,
    rows: ListedRows<u32>,
    channels: &TargetChannels,
    out: &mut RowTargets,
) {
    let stride = channels.n_channels.div_ceil(4);
    for (channel, mean) in channels.output_means.iter().enumerate() {
        let (group, place) = locate(channel);
        let scale = outputs.scales[group][place];
        for (&row, index) in rows.rows.iter().zip(rows.iter()) {
            let sample = outputs.sample(index, channel);
            out.by_row[row as usize].weight = sample.weight();
            out.vectors[row as usize * stride + channel / 4][channel % 4] =
                mean.deviation(sample.y()) * scale * sample.weight();
        }
    }
}

pub fn write_stats(
    outputs: &SquaredOutputs,
    node: &OutputMeans,
    channels: &TargetChannels,
    sums: GroupSums,
    bin_stats: &mut [f64],
) {
    bin_stats[ROWS] = sums.rows;
    for (channel, (&sum, mean)) in sums.channels.iter().zip(&channels.output_means).enumerate() {
        let (group, place) = locate(channel);
        let own = &node.groups[group];
        let offset = (own.anchors[place] - mean.anchor) + (own.shifts[place] - mean.shift);
        let stats = &mut bin_stats[group * GROUP_CHANNELS..];
        stats[WEIGHT] = sums.weight;
        stats[place] = sum - sums.weight * offset * outputs.scales[group][place];
    }
}
