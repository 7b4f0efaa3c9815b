//! Several outputs under squared error or Gini, taken together as one target that is a vector.
//!
//! Gini is the squared error of each class's indicator. So for both a split gains
//! `|D|² W / (left weight * right weight)`, as with one output, where `D` is now a vector of deviations.
//! Its coordinates are kept in *groups* of three, after the weight, so that one addition updates a group.

mod channels;
mod side;

use smallvec::{SmallVec, smallvec};

use super::bounds::{gains_from_deviations, max, relative_rounding};
use super::{
    BinBounds, Centres, ChannelCost, Criterion, GroupSums, ListedRows, PrefixSums, RowTarget,
    RowTargets, SquaredError, Summary, Target, TargetChannels, WeightedTarget,
};
use crate::data::training_set::Targets;
use crate::kernel::with_zeros;
use side::OutputsSide;

/// A weight, and three coordinates.
type Group = [f64; 4];
const WEIGHT: usize = 0;
const GROUP_COORDINATES: usize = 3;
/// A group's bin stats are its weight and weighted deviations, then its rows and weighted squares.
const GROUP_CHANNELS: usize = 8;
const ROWS: usize = 4;
/// Every row stores every indicator, which stops paying with more of them than this for an output.
const MAX_INDICATORS_PER_OUTPUT: usize = 12;

/// What a coordinate of the target stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coordinate {
    /// A number, or the indicator of one class among three or more.
    Plain,
    /// The indicator of the second of two classes. It counts twice, as the first would repeat it.
    Binary,
}

impl Coordinate {
    /// Those of an output that has so many classes.
    fn of_classes(&n_classes: &u32) -> impl Iterator<Item = Self> {
        let (coordinate, count) =
            if n_classes == 2 { (Self::Binary, 1) } else { (Self::Plain, n_classes) };
        std::iter::repeat_n(coordinate, count as usize)
    }

    fn multiplicity(self) -> f64 {
        if self == Self::Binary { 2.0 } else { 1.0 }
    }

    /// Appends what some rows predict, given their `mean`.
    #[inline(always)]
    fn predict(
        self,
        mean: f64,
        samples: impl Iterator<Item = WeightedTarget> + Clone,
        out: &mut impl Extend<f64>,
    ) {
        if self == Self::Plain {
            return out.extend([mean]);
        }
        // Summed, because one minus the second class's share would lose a light first class.
        let first: f64 = samples.clone().map(|row| row.weight() * (1.0 - row.y())).sum();
        let second: f64 = samples.map(|row| row.weight() * row.y()).sum();
        out.extend([first / (first + second), second / (first + second)]);
    }
}

/// A coordinate's group, and its place in that.
fn locate(coordinate: usize) -> (usize, usize) {
    (coordinate / GROUP_COORDINATES, 1 + coordinate % GROUP_COORDINATES)
}

/// A row's sample is only its index into `rows`.
pub struct SquaredOutputs {
    coordinates: Vec<Coordinate>,
    n_outputs: f64,
    /// By group. Deviations are multiplied by these, so that their squares add up to the outputs' mean cost.
    scales: Vec<Group>,
    /// By row, then by group.
    rows: Vec<Group>,
}

/// A group's means, each split in two as a [`super::mean::Mean`] is.
#[derive(Clone, Copy, Default)]
struct GroupMean {
    anchors: Group,
    shifts: Group,
}

#[derive(Clone)]
pub struct OutputMeans {
    groups: SmallVec<[GroupMean; 1]>,
    prediction: SmallVec<[f64; 4]>,
    null_gain: f64,
}

impl SquaredOutputs {
    /// Whether Gini on outputs of so many classes is faster in this form.
    pub fn suits_classes(n_classes: &[u32]) -> bool {
        let n_indicators: usize = n_classes.iter().map(|&count| count as usize).sum();
        n_indicators <= MAX_INDICATORS_PER_OUTPUT * n_classes.len()
    }

    /// For rows with these ids and weights. Numbers go through `scaled`.
    pub fn new(
        targets: Targets,
        rows: impl Iterator<Item = (u32, f64)>,
        scaled: impl Fn(f64) -> f64,
    ) -> Self {
        let n_outputs = targets.n_outputs();
        let coordinates: Vec<Coordinate> = match targets {
            Targets::Numbers { .. } => vec![Coordinate::Plain; n_outputs],
            Targets::Classes { n_classes, .. } => {
                n_classes.iter().flat_map(Coordinate::of_classes).collect()
            }
        };
        let n_groups = coordinates.len().div_ceil(GROUP_COORDINATES);
        let set = |groups: &mut [Group], coordinate: usize, value: f64| {
            let (group, place) = locate(coordinate);
            groups[group][place] = value;
        };
        let mut scales = vec![Group::default(); n_groups];
        for (index, coordinate) in coordinates.iter().enumerate() {
            set(&mut scales, index, (coordinate.multiplicity() / n_outputs as f64).sqrt());
        }

        let mut packed = Vec::with_capacity(rows.size_hint().0 * n_groups);
        for (id, weight) in rows {
            let start = packed.len();
            packed.resize(start + n_groups, [weight, 0.0, 0.0, 0.0]);
            let groups = &mut packed[start..];
            let outputs = id as usize * n_outputs..(id as usize + 1) * n_outputs;
            match targets {
                Targets::Numbers { values, .. } => {
                    for (index, &y) in values[outputs].iter().enumerate() {
                        set(groups, index, scaled(y));
                    }
                }
                Targets::Classes { labels, n_classes } => {
                    let mut first = 0;
                    for (&label, count) in labels[outputs].iter().zip(n_classes) {
                        match coordinates[first] {
                            Coordinate::Binary => set(groups, first, f64::from(label)),
                            Coordinate::Plain => set(groups, first + label as usize, 1.0),
                        }
                        first += Coordinate::of_classes(count).count();
                    }
                }
            }
        }
        Self { coordinates, n_outputs: n_outputs as f64, scales, rows: packed }
    }

    #[inline(always)]
    fn n_groups(&self) -> usize {
        self.scales.len()
    }

    /// One coordinate of the row at `index`.
    #[inline(always)]
    fn sample(&self, index: u32, coordinate: usize) -> WeightedTarget {
        let (group, place) = locate(coordinate);
        let values = &self.rows[index as usize * self.n_groups() + group];
        WeightedTarget::new(values[place], values[WEIGHT])
    }

    /// The summary of one row, as half of a full tree's nodes are.
    fn summarise_row(&self, index: u32) -> Summary<OutputMeans> {
        let row = &self.rows[index as usize * self.n_groups()..][..self.n_groups()];
        let mut stats =
            OutputMeans { groups: SmallVec::new(), prediction: SmallVec::new(), null_gain: 0.0 };
        for &anchors in row {
            stats.groups.push(GroupMean { anchors, shifts: Group::default() });
        }
        for (index, &coordinate) in self.coordinates.iter().enumerate() {
            let (group, place) = locate(index);
            if coordinate == Coordinate::Binary {
                stats.prediction.push(1.0 - row[group][place]);
            }
            stats.prediction.push(row[group][place]);
        }
        Summary { rows: 1, weight: row[0][WEIGHT], cost: 0.0, pure: true, stats }
    }

    /// By row and then by group, the weight and the weighted deviations.
    fn weighted_deviations(&self, means: &[GroupMean], indices: &[u32]) -> Vec<Group> {
        let n_groups = self.n_groups();
        let mut deviations = vec![Group::default(); indices.len() * n_groups];
        for (group, (&mean, &scales)) in means.iter().zip(&self.scales).enumerate() {
            for (row, &index) in indices.iter().enumerate() {
                let values = &self.rows[index as usize * n_groups + group];
                deviations[row * n_groups + group] = weighted(mean.deviations(values, &scales));
            }
        }
        deviations
    }

    /// For each of a row's groups, its weight and its scaled deviations.
    #[inline(always)]
    fn deviations(&self, means: &[GroupMean], index: u32) -> impl Iterator<Item = Group> {
        let groups = &self.rows[index as usize * self.n_groups()..][..self.n_groups()];
        groups
            .iter()
            .zip(means)
            .zip(&self.scales)
            .map(|((group, mean), scales)| mean.deviations(group, scales))
    }
}

impl GroupMean {
    /// The group with its coordinates replaced by their scaled deviations.
    #[inline(always)]
    fn deviations(&self, group: &Group, scales: &Group) -> Group {
        let mut deviations: Group = std::array::from_fn(|at| {
            ((group[at] - self.anchors[at]) - self.shifts[at]) * scales[at]
        });
        deviations[WEIGHT] = group[WEIGHT];
        deviations
    }
}

/// The group with its coordinates multiplied by its weight.
#[inline(always)]
fn weighted(mut group: Group) -> Group {
    let weight = std::mem::replace(&mut group[WEIGHT], 1.0);
    group.map(|value| value * weight)
}

#[inline(always)]
fn add_to(sums: &mut Group, terms: Group) {
    *sums = std::array::from_fn(|at| sums[at] + terms[at]);
}

/// Adds one group of a row, given as its weight and deviations, to that group's bin stats.
#[inline(always)]
fn add_to_bin(bin_stats: &mut [Group], deviations: Group) {
    let sums = weighted(deviations);
    let mut squares: Group = std::array::from_fn(|at| sums[at] * deviations[at]);
    squares[0] = 1.0;
    add_to(&mut bin_stats[0], sums);
    add_to(&mut bin_stats[1], squares);
}

impl Criterion for SquaredOutputs {
    type Sample = u32;
    type NodeStats = OutputMeans;
    type Side<'a> = OutputsSide<'a>;

    const HAS_GAIN_BOUNDS: bool = true;
    const HAS_UNIFORM_SWEEP: bool = true;
    const CHANNEL_COST: Option<ChannelCost> = Some(ChannelCost::SquaredError);

    fn summarise(&self, indices: &[u32]) -> Summary<OutputMeans> {
        if let &[index] = indices {
            return self.summarise_row(index);
        }
        let groups = smallvec![GroupMean::default(); self.n_groups()];
        let stats = OutputMeans { groups, prediction: SmallVec::new(), null_gain: 0.0 };
        let mut node =
            Summary { rows: indices.len() as u32, weight: 0.0, cost: 0.0, pure: true, stats };
        let one_output = SquaredError::new();
        with_zeros(indices.len(), |samples: &mut [WeightedTarget]| {
            for (index, &coordinate) in self.coordinates.iter().enumerate() {
                let (group, place) = locate(index);
                for (sample, &row) in samples.iter_mut().zip(indices) {
                    *sample = self.sample(row, index);
                }
                let summary = one_output.summarise(samples);
                let share = coordinate.multiplicity() / self.n_outputs;
                node.weight = summary.weight;
                node.cost += share * summary.cost;
                node.pure &= summary.pure;
                node.stats.null_gain += share * one_output.null_gain(&summary);
                node.stats.groups[group].anchors[place] = summary.stats.anchor;
                node.stats.groups[group].shifts[place] = summary.stats.shift;
                coordinate.predict(
                    summary.stats.value,
                    samples.iter().copied(),
                    &mut node.stats.prediction,
                );
            }
        });
        node
    }

    fn value(&self, node: &Summary<OutputMeans>, out: &mut Vec<f64>) {
        out.extend_from_slice(&node.stats.prediction);
    }

    #[inline]
    fn side<'a>(&'a self, node: &'a Summary<OutputMeans>, _indices: &[u32]) -> OutputsSide<'a> {
        OutputsSide::new(self, node)
    }

    fn null_gain(&self, node: &Summary<OutputMeans>) -> f64 {
        node.stats.null_gain
    }

    #[inline(always)]
    fn width(&self) -> usize {
        self.n_groups() * GROUP_CHANNELS
    }

    #[inline(always)]
    fn stats_accumulator(&self, means: &OutputMeans) -> impl Fn(&mut [f64], usize, u32) {
        // Copies, which the compiler knows that no histogram overlaps. So with one group, a row's stats are
        // worked out once for all the columns of a pass.
        let (n_groups, first_mean, first_scales) =
            (self.n_groups(), means.groups[0], self.scales[0]);
        let (rows, means) = (&self.rows[..], &means.groups[..]);
        #[inline(always)]
        move |histogram, bin, index| {
            let (histogram, _) = histogram.as_chunks_mut::<4>();
            if n_groups == 1 {
                let deviations = first_mean.deviations(&rows[index as usize], &first_scales);
                return add_to_bin(&mut histogram[2 * bin..][..2], deviations);
            }
            let by_group = histogram[2 * n_groups * bin..].chunks_exact_mut(2);
            for (deviations, bin_stats) in self.deviations(means, index).zip(by_group) {
                add_to_bin(bin_stats, deviations);
            }
        }
    }

    #[inline(always)]
    fn rows_in(&self, bin_stats: &[f64]) -> f64 {
        bin_stats[ROWS]
    }

    #[inline(always)]
    fn accumulate(&self, sums: &mut [f64], sign: f64, part: &[f64], centres: Centres<OutputMeans>) {
        for (group, scales) in self.scales.iter().enumerate() {
            // The scale in the weight's place is zero, so weights and rows stay as they are.
            let offsets_from = |old: &OutputMeans| -> Group {
                let (old, new) = (&old.groups[group], &centres.result.groups[group]);
                std::array::from_fn(|at| {
                    ((new.anchors[at] - old.anchors[at]) + (new.shifts[at] - old.shifts[at]))
                        * scales[at]
                })
            };
            let recentred = |bin_stats: &[f64; GROUP_CHANNELS], offsets: &Group| {
                let mut moved = *bin_stats;
                for at in 0..4 {
                    moved[at] -= bin_stats[WEIGHT] * offsets[at];
                    moved[ROWS + at] -= offsets[at] * (bin_stats[at] + moved[at]);
                }
                moved
            };
            let (sums_offsets, part_offsets) =
                (offsets_from(centres.sums), offsets_from(centres.part));
            let bins = sums.as_chunks_mut().0.iter_mut().zip(part.as_chunks().0);
            for (bin, part_bin) in bins.skip(group).step_by(self.n_groups()) {
                let first = recentred(bin, &sums_offsets);
                let second = recentred(part_bin, &part_offsets);
                *bin = std::array::from_fn(|channel| first[channel] + sign * second[channel]);
            }
        }
    }

    fn n_channels(&self, _node: &Summary<OutputMeans>) -> usize {
        self.coordinates.len()
    }

    fn prepare_channels(&self, _rows: &mut Vec<u32>, _indices: &[u32], _: bool) -> TargetChannels {
        channels::new(self)
    }

    #[inline(always)]
    fn choose_channels(
        &self,
        rows: ListedRows<u32>,
        _targets: &mut [RowTarget],
        out: &mut TargetChannels,
    ) -> Summary<()> {
        match rows.rows {
            // Half of a full tree's nodes. With the length known, no loop over rows is left.
            &[row] => channels::choose(self, ListedRows { rows: &[row], ..rows }, out),
            _ => channels::choose(self, rows, out),
        }
    }

    #[inline(always)]
    fn convert_rows(&self, rows: ListedRows<u32>, channels: &TargetChannels, out: &mut RowTargets) {
        channels::convert_rows(self, rows, channels, out);
    }

    fn write_stats(
        &self,
        node: &Summary<OutputMeans>,
        channels: &TargetChannels,
        group: GroupSums,
        bin_stats: &mut [f64],
    ) {
        channels::write_stats(self, &node.stats, channels, group, bin_stats);
    }

    /// As for one output, with the lengths of vectors in place of absolute values.
    #[inline(always)]
    fn bound_gains(&self, node: &Summary<OutputMeans>, prefix: &PrefixSums, out: &mut BinBounds) {
        let edges = prefix.edges();
        let BinBounds { edge, inside, scratch: [factors, costs, lengths] } = out;
        // Until the last loop, `inside` holds the squared length of each bin's own sum of deviations.
        for sums in [&mut *edge, inside, costs] {
            sums[..edges].fill(0.0);
        }
        for (group, place) in (0..self.coordinates.len()).map(locate) {
            let sums = prefix.channel(group * GROUP_CHANNELS + place);
            let squares = prefix.channel(group * GROUP_CHANNELS + ROWS + place);
            for j in 0..edges {
                edge[j] += sums[j] * sums[j];
                costs[j] += squares[j];
            }
            for j in 0..edges - 1 {
                inside[j] += (sums[j + 1] - sums[j]) * (sums[j + 1] - sums[j]);
            }
        }
        for j in 0..edges {
            lengths[j] = edge[j].sqrt();
        }
        let weights = prefix.channel(WEIGHT);
        let error = relative_rounding(node);
        for j in 0..edges - 1 {
            let bin_weight = weights[j + 1] - weights[j] + error * node.weight;
            let bin_cost = costs[j + 1] - costs[j] + error * node.cost;
            let stray = max(bin_cost * bin_weight - inside[j], 0.0).sqrt() * 0.5;
            inside[j] = (max(lengths[j], lengths[j + 1]) + stray).powi(2);
        }
        gains_from_deviations(node, node.cost, weights, costs, edge, inside, factors);
    }
}
