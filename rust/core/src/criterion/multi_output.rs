//! The mean of a criterion over several outputs.

use super::{Criterion, Side, Summary};

/// A sample is an index into the table. The tally is the outputs' tallies end to end.
pub struct MultiOutput<C: Criterion> {
    outputs: Vec<C>,
    /// Every output's sample, row by row.
    table: Vec<C::Sample>,
}

impl<C: Criterion> MultiOutput<C> {
    pub fn new(outputs: Vec<C>, table: Vec<C::Sample>) -> Self {
        Self { outputs, table }
    }

    #[inline(always)]
    fn row(&self, index: u32) -> &[C::Sample] {
        &self.table[index as usize * self.outputs.len()..][..self.outputs.len()]
    }

    fn column(&self, output: usize, indices: &[u32]) -> Vec<C::Sample> {
        indices.iter().map(|&index| self.row(index)[output]).collect()
    }
}

impl<C: Criterion> Criterion for MultiOutput<C> {
    type Sample = u32;
    type NodeStats = Vec<Summary<C::NodeStats>>;
    type Side<'a>
        = MultiSide<'a, C>
    where
        C: 'a;

    const ADDITIVE: bool = C::ADDITIVE;

    fn summarise(&self, indices: &[u32]) -> Summary<Self::NodeStats> {
        let summarise =
            |(index, output): (usize, &C)| output.summarise(&self.column(index, indices));
        let stats: Vec<_> = self.outputs.iter().enumerate().map(summarise).collect();
        Summary {
            rows: stats[0].rows,
            weight: stats[0].weight,
            cost: stats.iter().map(|node| node.cost).sum::<f64>() / stats.len() as f64,
            pure: stats.iter().all(|node| node.pure),
            stats,
        }
    }

    fn value(&self, node: &Summary<Self::NodeStats>, out: &mut Vec<f64>) {
        self.outputs.iter().zip(&node.stats).for_each(|(output, node)| output.value(node, out));
    }

    fn side<'a>(&'a self, node: &'a Summary<Self::NodeStats>, indices: &[u32]) -> MultiSide<'a, C> {
        // Only a side that ranks its rows needs to see them beforehand.
        let indices = if C::ADDITIVE { &[] } else { indices };
        let sides = self.outputs.iter().zip(&node.stats).enumerate();
        let sides =
            sides.map(|(index, (output, node))| output.side(node, &self.column(index, indices)));
        MultiSide { criterion: self, sides: sides.collect() }
    }

    fn null_gain(&self, node: &Summary<Self::NodeStats>) -> f64 {
        let outputs = self.outputs.iter().zip(&node.stats).filter(|(_, node)| !node.pure);
        outputs.map(|(output, node)| output.null_gain(node)).sum::<f64>()
            / self.outputs.len() as f64
    }

    fn width(&self) -> usize {
        self.outputs.iter().map(C::width).sum()
    }

    fn stats_accumulator(&self, stats: &Self::NodeStats) -> impl Fn(&mut [f64], usize, u32) {
        let width = self.width();
        move |tallies, index, row| {
            let mut rest = &mut tallies[index * width..];
            for ((output, node), &sample) in self.outputs.iter().zip(stats).zip(self.row(row)) {
                output.stats_accumulator(&node.stats)(rest, 0, sample);
                rest = &mut rest[output.width()..];
            }
        }
    }

    fn rows_in(&self, tally: &[f64]) -> f64 {
        self.outputs[0].rows_in(&tally[..self.outputs[0].width()])
    }
}

pub struct MultiSide<'a, C: Criterion> {
    criterion: &'a MultiOutput<C>,
    sides: Vec<C::Side<'a>>,
}

impl<C: Criterion> Side<u32> for MultiSide<'_, C> {
    fn clear(&mut self) {
        self.sides.iter_mut().for_each(Side::clear);
    }

    #[inline(always)]
    fn add(&mut self, row: usize, index: u32) {
        for (side, &sample) in self.sides.iter_mut().zip(self.criterion.row(index)) {
            side.add(row, sample);
        }
    }

    fn add_stats(&mut self, mut tally: &[f64]) {
        for (side, output) in self.sides.iter_mut().zip(&self.criterion.outputs) {
            let (own, rest) = tally.split_at(output.width());
            side.add_stats(own);
            tally = rest;
        }
    }

    fn weight(&self) -> f64 {
        self.sides[0].weight()
    }

    #[inline(always)]
    fn gain_term(&self) -> f64 {
        self.sides.iter().map(Side::gain_term).sum::<f64>() / self.sides.len() as f64
    }

    fn separation(&self) -> f64 {
        self.sides.iter().map(Side::separation).sum::<f64>() / self.sides.len() as f64
    }

    fn value(&self) -> f64 {
        unreachable!("monotonic constraints are refused with several outputs")
    }

    fn profile(&self, out: &mut Vec<f64>) {
        self.sides.iter().for_each(|side| side.profile(out));
    }
}
