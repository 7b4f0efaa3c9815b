//! What shards reply, and how replies are merged.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::compact::{CompactNumbers, SparseStats};
use super::protocol::{ShardCriterion, with_shard_criterion};
use crate::Result;
use crate::criterion::{Centres, Mergeable, Summary};
use crate::distributed::wire::{decode, encode};
use crate::learn::pooling::first_rows;

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// Merged by putting them end to end.
    Columns(Vec<CompactNumbers>),
    /// Merged in the same way, and then cut back to each level's first rows. The first column has the levels.
    FirstRows { levels: usize, columns: Vec<CompactNumbers> },
    /// Merged by adding. `None` if there are no rows.
    Histograms(Option<Histograms>),
}

#[derive(Serialize, Deserialize)]
pub struct Histograms {
    criterion_name: ShardCriterion,
    /// The encoded [`Summary`] of the rows, whose stats the sums are centred on.
    summary: Vec<u8>,
    /// The number of sums in a bin.
    width: usize,
    sums: Sums,
    /// Each bin's least and greatest value, if asked for.
    extremes: CompactNumbers,
}

#[derive(Serialize, Deserialize)]
enum Sums {
    Sparse(SparseStats),
    /// Until they are encoded.
    #[serde(skip)]
    Dense(Vec<f64>),
}

impl Histograms {
    pub fn new<C: Mergeable>(
        criterion: &C,
        criterion_name: ShardCriterion,
        summary: &Summary<C::NodeStats>,
        sums: Vec<f64>,
        extremes: Vec<[f64; 2]>,
    ) -> Self {
        Self {
            criterion_name,
            summary: encode(summary),
            width: criterion.width(),
            sums: Sums::Dense(sums),
            extremes: CompactNumbers::uncompacted(extremes.into_flattened()),
        }
    }

    pub fn summary<C: Mergeable>(&self) -> Result<Summary<C::NodeStats>> {
        decode(&self.summary)
    }

    pub fn extremes(&self) -> Vec<[f64; 2]> {
        self.extremes.to_doubles().as_chunks().0.to_vec()
    }

    pub fn sums(&self) -> Cow<'_, [f64]> {
        match &self.sums {
            Sums::Sparse(sums) => sums.expand().into(),
            Sums::Dense(sums) => sums.into(),
        }
    }

    /// Adds these histograms to `sums`, which are centred on `node_stats` or else empty.
    pub fn add_to<C: Mergeable>(
        &self,
        criterion: &C,
        sums: &mut Vec<f64>,
        node_stats: &C::NodeStats,
    ) -> Result<()> {
        let part = self.sums();
        sums.resize(part.len(), 0.0);
        criterion.accumulate(
            sums,
            1.0,
            &part,
            Centres { sums: node_stats, part: &self.summary::<C>()?.stats, result: node_stats },
        );
        Ok(())
    }

    fn merge<C: Mergeable>(criterion: &C, parts: &[Self]) -> Result<Self> {
        let summaries: Vec<_> = parts.iter().map(Self::summary::<C>).collect::<Result<_>>()?;
        let (summary, mut sums) = (criterion.merge(&summaries), Vec::new());
        let mut extremes = parts[0].extremes();
        for part in parts {
            part.add_to(criterion, &mut sums, &summary.stats)?;
            for ([low, high], [part_low, part_high]) in extremes.iter_mut().zip(part.extremes()) {
                *low = low.min(part_low);
                *high = high.max(part_high);
            }
        }
        Ok(Self::new(criterion, parts[0].criterion_name, &summary, sums, extremes))
    }
}

impl Answer {
    pub fn from_columns<const N: usize>(columns: [Vec<f64>; N]) -> Self {
        Self::Columns(columns.map(CompactNumbers::uncompacted).into())
    }

    pub fn into_columns(self) -> Vec<Vec<f64>> {
        match self {
            Self::Columns(columns) | Self::FirstRows { columns, .. } => {
                columns.into_iter().map(CompactNumbers::into_doubles).collect()
            }
            Self::Histograms(_) => unreachable!("the query is answered with columns"),
        }
    }

    pub fn into_array<const N: usize>(self) -> [Vec<f64>; N] {
        let mut columns = self.into_columns().into_iter();
        std::array::from_fn(|_| columns.next().expect("the query has so many columns"))
    }

    pub fn into_histograms(self) -> Option<Histograms> {
        let Self::Histograms(histograms) = self else {
            unreachable!("the query is answered with histograms")
        };
        histograms
    }

    fn merge(parts: Vec<Self>) -> Result<Self> {
        Ok(match parts[0] {
            Self::Columns(_) => Self::Columns(
                concatenate(parts).into_iter().map(CompactNumbers::uncompacted).collect(),
            ),
            Self::FirstRows { levels, .. } => {
                let all = concatenate(parts);
                let first: Vec<usize> = first_rows(&all[0], levels).collect();
                let keep_first = |column: &Vec<f64>| {
                    CompactNumbers::uncompacted(first.iter().map(|&row| column[row]).collect())
                };
                Self::FirstRows { levels, columns: all.iter().map(keep_first).collect() }
            }
            Self::Histograms(_) => {
                let mut parts: Vec<_> =
                    parts.into_iter().filter_map(Self::into_histograms).collect();
                Self::Histograms(match parts.as_slice() {
                    [first, _, ..] => Some(
                        with_shard_criterion!(first.criterion_name, criterion => Histograms::merge(&criterion, &parts))?,
                    ),
                    _ => parts.pop(),
                })
            }
        })
    }
}

fn concatenate(parts: Vec<Answer>) -> Vec<Vec<f64>> {
    let parts: Vec<_> = parts.into_iter().map(Answer::into_columns).collect();
    let column = |index: usize| Vec::from_iter(parts.iter().map(|part| &*part[index])).concat();
    (0..parts[0].len()).map(column).collect()
}

pub fn merge_decoded(messages: &[&[u8]]) -> Result<Vec<Answer>> {
    let decoded = messages.iter().map(|message| decode::<Vec<Answer>>(message).map(Vec::into_iter));
    let mut lists: Vec<_> = decoded.collect::<Result<_>>()?;
    let count = lists.first().map_or(0, ExactSizeIterator::len);
    (0..count)
        .map(|_| Answer::merge(lists.iter_mut().filter_map(Iterator::next).collect()))
        .collect()
}

/// Merges the answers of consecutive shards, or of consecutive groups of them.
pub fn merge_answers(messages: &[&[u8]]) -> Result<Vec<u8>> {
    merge_decoded(messages).map(encode_answers)
}

pub fn encode_answers(mut answers: Vec<Answer>) -> Vec<u8> {
    for answer in &mut answers {
        match answer {
            Answer::Columns(columns) | Answer::FirstRows { columns, .. } => {
                columns.iter_mut().for_each(CompactNumbers::compact)
            }
            Answer::Histograms(Some(Histograms { width, sums, extremes, .. })) => {
                extremes.compact();
                if let Sums::Dense(dense) = sums {
                    *sums = Sums::Sparse(SparseStats::new(dense, *width));
                }
            }
            Answer::Histograms(None) => {}
        }
    }
    encode(&answers)
}
