//! The mean of a criterion over several outputs.

use super::{Criterion, Side, Summary};

/// A row's sample is only its index into `samples`. Bin stats are those of each output, end to end.
pub struct MultiOutput<C: Criterion> {
    /// A criterion for each output.
    outputs: Vec<C>,
    /// By row, then by output.
    samples: Vec<C::Sample>,
}

impl<C: Criterion> MultiOutput<C> {
    pub fn new(outputs: Vec<C>, samples: Vec<C::Sample>) -> Self {
        Self { outputs, samples }
    }

    #[inline(always)]
    fn samples_of_row(&self, index: u32) -> &[C::Sample] {
        &self.samples[index as usize * self.outputs.len()..][..self.outputs.len()]
    }

    fn samples_of_output(&self, output: usize, indices: &[u32]) -> Vec<C::Sample> {
        indices.iter().map(|&index| self.samples_of_row(index)[output]).collect()
    }
}

impl<C: Criterion> Criterion for MultiOutput<C> {
    type Sample = u32;
    /// A summary for each output.
    type NodeStats = Vec<Summary<C::NodeStats>>;
    type Side<'a>
        = MultiOutputSide<'a, C>
    where
        C: 'a;

    const ADDITIVE: bool = C::ADDITIVE;

    fn summarise(&self, indices: &[u32]) -> Summary<Self::NodeStats> {
        let mut summaries = Vec::with_capacity(self.outputs.len());
        for (output, criterion) in self.outputs.iter().enumerate() {
            summaries.push(criterion.summarise(&self.samples_of_output(output, indices)));
        }
        let total_cost: f64 = summaries.iter().map(|summary| summary.cost).sum();
        Summary {
            rows: summaries[0].rows,
            weight: summaries[0].weight,
            cost: total_cost / summaries.len() as f64,
            pure: summaries.iter().all(|summary| summary.pure),
            stats: summaries,
        }
    }

    fn value(&self, node: &Summary<Self::NodeStats>, out: &mut Vec<f64>) {
        for (criterion, summary) in self.outputs.iter().zip(&node.stats) {
            criterion.value(summary, out);
        }
    }

    fn side<'a>(
        &'a self,
        node: &'a Summary<Self::NodeStats>,
        indices: &[u32],
    ) -> MultiOutputSide<'a, C> {
        // An additive criterion's side does not look at the rows beforehand, so they are not gathered.
        let indices = if C::ADDITIVE { &[] } else { indices };
        let mut sides = Vec::with_capacity(self.outputs.len());
        for (output, (criterion, summary)) in self.outputs.iter().zip(&node.stats).enumerate() {
            sides.push(criterion.side(summary, &self.samples_of_output(output, indices)));
        }
        MultiOutputSide { criterion: self, sides }
    }

    fn null_gain(&self, node: &Summary<Self::NodeStats>) -> f64 {
        let impure = self.outputs.iter().zip(&node.stats).filter(|(_, summary)| !summary.pure);
        let total: f64 = impure.map(|(criterion, summary)| criterion.null_gain(summary)).sum();
        total / self.outputs.len() as f64
    }

    fn width(&self) -> usize {
        self.outputs.iter().map(C::width).sum()
    }

    fn stats_accumulator(&self, summaries: &Self::NodeStats) -> impl Fn(&mut [f64], usize, u32) {
        let width = self.width();
        move |histogram, bin, index| {
            let mut remaining = &mut histogram[bin * width..];
            let outputs = self.outputs.iter().zip(summaries);
            for ((criterion, summary), &sample) in outputs.zip(self.samples_of_row(index)) {
                let add_row = criterion.stats_accumulator(&summary.stats);
                add_row(remaining, 0, sample);
                remaining = &mut remaining[criterion.width()..];
            }
        }
    }

    fn rows_in(&self, bin_stats: &[f64]) -> f64 {
        let first = &self.outputs[0];
        first.rows_in(&bin_stats[..first.width()])
    }
}

pub struct MultiOutputSide<'a, C: Criterion> {
    criterion: &'a MultiOutput<C>,
    /// By output.
    sides: Vec<C::Side<'a>>,
}

impl<C: Criterion> Side<u32> for MultiOutputSide<'_, C> {
    fn clear(&mut self) {
        for side in &mut self.sides {
            side.clear();
        }
    }

    #[inline(always)]
    fn add(&mut self, row: usize, index: u32) {
        for (side, &sample) in self.sides.iter_mut().zip(self.criterion.samples_of_row(index)) {
            side.add(row, sample);
        }
    }

    fn add_stats(&mut self, mut bin_stats: &[f64]) {
        for (side, criterion) in self.sides.iter_mut().zip(&self.criterion.outputs) {
            let (of_output, remaining) = bin_stats.split_at(criterion.width());
            side.add_stats(of_output);
            bin_stats = remaining;
        }
    }

    fn weight(&self) -> f64 {
        self.sides[0].weight()
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.sides.iter().map(Side::gain_term).sum::<f64>() / self.sides.len() as f64
    }

    fn multiway_gain_term(&self) -> f64 {
        self.sides.iter().map(Side::multiway_gain_term).sum::<f64>() / self.sides.len() as f64
    }

    fn value(&self) -> f64 {
        unreachable!("monotonic constraints are refused with several outputs")
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        for side in &self.sides {
            side.append_sort_key(out);
        }
    }
}
