//! How a shard obeys.

use std::collections::BTreeMap;

use fearless_simd::Level;

use super::columns::{Column, Columns};
use super::{NodeRows, Planted, Shard};
use crate::binning::Source;
use crate::data::Features;
use crate::distributed::protocol::{Command, PoissonBootstrap, ShardCriterion, Step};
use crate::distributed::wire::{SharedVec, decode};
use crate::kernel::{Mask, partition};
use crate::learn::Loss;
use crate::learn::boosting::scores::Scores;
use crate::math::rng::Rng;
use crate::model::{Rule, Test};
use crate::runtime::Runtime;
use crate::split::for_each_row_by_leaf;
use crate::{Error, Result};

impl Shard {
    /// The shard after some commands. Its `table` is needed if their message says so.
    pub fn obey(
        &self,
        commands: &[u8],
        table: Option<&Features>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (mut shard, mut source) = (self.clone(), None);
        let table = || table.ok_or_else(|| Error::Invalid("these commands need the table".into()));
        for order in decode::<Vec<Command>>(commands)? {
            match order {
                Command::Rescale(range) => {
                    let own = shard.weights.as_deref().map(<[f64]>::to_vec);
                    shard.weights = own.and_then(|own| range.scale(own)).map(SharedVec::from);
                }
                Command::Encode { n_levels, quantisers, bins } => {
                    let source = Source { features: table()?, n_levels: &n_levels, quantisers };
                    let ids = shard.ids_of(&shard.all_positions());
                    shard.columns = Some(Columns::new(source, bins, &ids, runtime).into());
                }
                Command::StartTree { measure, target_exponent, draw } => {
                    let (positions, weights) = match draw {
                        Some(draw) => shard.draw(&draw),
                        None => (shard.all_positions(), shard.weights.clone()),
                    };
                    let planted = Planted {
                        measure,
                        target_exponent,
                        weights,
                        derivatives: Vec::new(),
                        packs: false,
                    };
                    shard.plant(planted, positions);
                }
                Command::StartRound { criterion, loss, gradient_unit, packs } => {
                    let mut derivatives = Vec::new();
                    shard.scored(loss, &shard.scores, runtime).write_derivatives(
                        gradient_unit,
                        packs,
                        &mut derivatives,
                    );
                    let planted = Planted {
                        measure: ShardCriterion::Newton(criterion),
                        target_exponent: 0,
                        weights: None,
                        derivatives: derivatives.into_iter().map(SharedVec::from).collect(),
                        packs,
                    };
                    shard.plant(planted, shard.all_positions());
                }
                Command::Divide { node, test, first_child } => {
                    shard.divide(node, &test, first_child, runtime)
                }
                Command::Open { feature, node, bins } => {
                    let table = table()?;
                    let source = source.get_or_insert_with(|| self.columns().source(table));
                    shard.open(source, feature, node, &bins, runtime.level);
                }
                Command::Advance(step) => {
                    shard.scores = shard.advanced(&step, runtime).into();
                    shard.nodes.clear();
                }
            }
            runtime.check()?;
        }
        Ok(shard)
    }

    fn plant(&mut self, planted: Planted, positions: Vec<u32>) {
        let positions = SharedVec::from(positions);
        let root = |tree| {
            (tree as u32, NodeRows { tree, positions: positions.clone(), opened: BTreeMap::new() })
        };
        self.nodes = (0..planted.derivatives.len().max(1)).map(root).collect();
        self.planted = Some(planted);
    }

    /// The positions that are drawn, and the weights of all. A row's count depends on its place in the
    /// whole table, and not on its shard.
    fn draw(&self, draw: &PoissonBootstrap) -> (Vec<u32>, Option<SharedVec<f64>>) {
        let all = self.all_positions();
        let weight = |(position, id): (usize, u32)| {
            let mean = draw.rate * self.weights.as_ref().map_or(1.0, |weights| weights[position]);
            let factor = draw.factors.get(self.y[position] as usize).unwrap_or(&1.0);
            Rng::for_row(draw.seed, self.first_row + u64::from(id)).poisson(mean) * factor
        };
        let weights: Vec<f64> = self.ids_of(&all).into_iter().enumerate().map(weight).collect();
        let drawn = all.into_iter().filter(|&position| weights[position as usize] > 0.0).collect();
        (drawn, draw.range.scale(weights).map(SharedVec::from))
    }

    fn divide(&mut self, node: u32, test: &Test<Vec<u32>>, first_child: u32, runtime: &Runtime) {
        let node_rows = self.nodes.remove(&node).expect("the leader divides a node once");
        let goes_left = self.route(&node_rows, test, runtime);
        let (mut positions, n_left) = (node_rows.positions.to_vec(), goes_left.count());
        partition(runtime.level, &mut positions, &goes_left, node_rows.positions.len() - n_left);
        let right = positions.split_off(n_left);
        positions.shrink_to_fit();
        for (child, own) in (first_child..).zip([positions, right]) {
            let positions = own.into();
            self.nodes.insert(
                child,
                NodeRows { tree: node_rows.tree, positions, opened: BTreeMap::new() },
            );
        }
    }

    fn route(&self, node_rows: &NodeRows, test: &Test<Vec<u32>>, runtime: &Runtime) -> Mask {
        let positions = &*node_rows.positions;
        let (bins, codes) = match self.columns().column(test.feature) {
            Column::Bytes(bins, codes) => (bins, codes),
            Column::Words { levels, codes } => {
                return Mask::from_fn(positions.len(), |row| {
                    test.level_goes_left(codes[positions[row] as usize], levels as u32)
                });
            }
        };
        let Rule::Threshold(threshold) = test.rule else {
            return Mask::by_code(runtime.level, codes, positions, |code| {
                test.level_goes_left(code.into(), bins.n_bins().into())
            });
        };
        let cut = bins.code(threshold);
        let opened = node_rows.opened.get(&(test.feature, cut));
        let mut mask = Mask::by_code(runtime.level, codes, positions, |code| match code {
            _ if code == bins.n_bins() => test.missing_left(),
            // A mixed bin is left unopened only if no row in it is above the threshold.
            _ if code == cut => {
                opened.is_none() && bins.single_value(cut).is_none_or(|value| test.goes_left(value))
            }
            _ => code < cut,
        });
        let mut row = 0;
        for (&position, &value) in opened.iter().flat_map(|(own, values)| own.iter().zip(&**values))
        {
            row += positions[row..].iter().take_while(|&&earlier| earlier < position).count();
            mask.set(row, test.goes_left(value));
        }
        mask
    }

    fn open(&mut self, source: &Source, feature: u32, node: u32, bins: &[u8], level: Level) {
        let (_, codes) = self.columns().numeric(feature);
        let (mut is_wanted, all) = ([false; 256], &*self.nodes[&node].positions);
        bins.iter().for_each(|&bin| is_wanted[usize::from(bin)] = true);
        let code = |position: u32| codes[position as usize];
        let wanted = Mask::by_code(level, codes, all, |code| is_wanted[usize::from(code)]);
        let mut found: Vec<u32> = wanted.rows().into_iter().map(|row| all[row as usize]).collect();
        found.sort_by_key(|&position| code(position));
        // All at once, so that the reads overlap.
        let values = source.gather(feature, &self.ids_of(&found));
        let mut rest = &values[..];
        let read = |own: &[u32]| {
            let values = rest.split_off(..own.len()).expect("a value for each").to_vec();
            ((feature, code(own[0])), (own.to_vec().into(), values.into()))
        };
        let opened: Vec<_> = found.chunk_by(|&a, &b| code(a) == code(b)).map(read).collect();
        self.nodes.get_mut(&node).expect("it was read above").opened.extend(opened);
    }

    pub(super) fn scored<'a>(
        &'a self,
        loss: Loss,
        scores: &'a [f64],
        runtime: &'a Runtime,
    ) -> Scores<'a> {
        Scores {
            loss,
            y: &self.y,
            weights: self.weights.as_deref(),
            scores,
            huber_delta: f64::INFINITY,
            runtime,
        }
    }

    /// The scores after a step.
    pub(super) fn advanced(&self, step: &Step, runtime: &Runtime) -> Vec<f64> {
        let (mut scores, width) = (self.scores.to_vec(), self.scores.len() / self.y.len().max(1));
        let group = |(node, value): &(u32, f64)| {
            let node_rows = &self.nodes[node];
            ((node_rows.tree, *value), &*node_rows.positions)
        };
        let groups: Vec<_> = step.iter().map(group).collect();
        for_each_row_by_leaf(&groups, &mut scores, width.max(1), runtime, |&(tree, value), row| {
            row[tree] += value
        });
        scores
    }
}
