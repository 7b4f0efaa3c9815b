//! Large nodes, which use histograms to find the exact split.
//!
//! 1. [`histogram`]: tally each feature's rows by byte code. Only the smaller child is tallied; the
//!    larger is its parent less that.
//! 2. [`crate::split::histogram::bounds`]: from a histogram alone, bound the gain at each edge and inside each bin.
//! 3. [`search`]: measure the edges that could win, then reopen the bins that still could: read
//!    their rows' values, sort them and sweep.
//!
//! Codes are stored by column and partitioned in place, so every pass over a node is sequential.

mod histogram;
mod random;
mod search;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::dispatch;

use super::Context;
use crate::binning::{Bins, Codes};
use crate::criterion::{Criterion, Summary};
use crate::kernel::{Mask, partition, rows_with_codes};
use crate::model::{Rule, Test};
use crate::split::exact::presorted::{Listed, Rows};
use crate::split::histogram::subtract::Tallied;

struct Column<'a> {
    feature: u32,
    /// `None` for a categorical feature with more levels than a byte holds.
    coded: Option<Coded<'a>>,
    /// Set once the feature is seen to have one value in the node.
    constant: bool,
}

struct Coded<'a> {
    bins: Arc<Bins>,
    codes: &'a mut [u8],
    /// A tally per bin, then one of the missing rows.
    histogram: Vec<f64>,
}

pub struct Binned<'a, S> {
    ids: &'a mut [u32],
    samples: &'a mut [S],
    columns: Vec<Column<'a>>,
    tallied_at: Tallied,
    reopened: AtomicUsize,
}

impl<'a, S: bytemuck::Pod + Send + Sync> Binned<'a, S> {
    /// The root, whose rows have these codes.
    pub fn new<C: Criterion<Sample = S>>(
        context: &Context<C>,
        summary: &Summary<C::Frame>,
        rows: &'a mut Rows<S>,
        codes: &'a mut Codes,
    ) -> Self {
        let features = 0..context.source.features.n_columns() as u32;
        let mut columns: Vec<_> =
            features.map(|feature| Column { feature, coded: None, constant: false }).collect();
        for (feature, bins, codes) in codes.columns() {
            columns[feature as usize].coded = Some(Coded { bins, codes, histogram: Vec::new() });
        }
        let (ids, samples) = (&mut *rows.ids, &mut *rows.samples);
        let mut root =
            Self { ids, samples, columns, tallied_at: Tallied::default(), reopened: 0.into() };
        if !context.tallies_on_demand() {
            root.tally(context, summary);
        }
        root
    }

    pub fn ids(&self) -> &[u32] {
        self.ids
    }

    /// The number of cells that the search had to sort.
    pub fn reopened(&self) -> usize {
        self.reopened.load(Ordering::Relaxed)
    }

    pub fn n_columns(&self) -> usize {
        self.columns.len()
    }

    fn coded(&mut self) -> impl Iterator<Item = &mut Coded<'a>> {
        self.columns.iter_mut().filter_map(|column| column.coded.as_mut())
    }

    pub fn to_listed(&self) -> Listed<S> {
        let rows = Rows { ids: self.ids.to_vec(), samples: self.samples.to_vec() };
        Listed::new(rows, self.columns.iter().map(|column| column.feature).collect())
    }

    /// The rows that a test on the column in `slot` sends left.
    pub fn route<C>(&self, context: &Context<C>, slot: u32, test: &Test<Vec<u32>>) -> Mask {
        let level = context.runtime.level;
        let Some(Coded { bins, codes, .. }) = &self.columns[slot as usize].coded else {
            let values = context.source.gather(test.feature, self.ids);
            return Mask::from_fn(values.len(), |row| test.goes_left(values[row]));
        };
        let Rule::Threshold(threshold) = test.rule else {
            let is_left: [bool; 256] =
                std::array::from_fn(|code| test.level_goes_left(code as u32, bins.n_bins().into()));
            return Mask::from_fn(codes.len(), |row| is_left[usize::from(codes[row])]);
        };
        let (bin, missing) = (bins.code(threshold), test.missing_left().then_some(bins.n_bins()));
        if let Some(value) = bins.single_value(bin) {
            return Mask::of_codes(level, codes, bin + u8::from(test.goes_left(value)), missing);
        }
        let mut mask = Mask::of_codes(level, codes, bin, missing);
        let rows = rows_with_codes(level, codes, bin..=bin);
        let values = context.source.gather(test.feature, &self.ids_of(&rows));
        for (&row, value) in rows.iter().zip(values) {
            mask.set(row as usize, test.goes_left(value));
        }
        mask
    }

    fn ids_of(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.ids[row as usize]).collect()
    }

    /// Returns the node of the rows that `stay` and that of the `n_others` others, and their
    /// summaries. The first has this node's histograms. Codes are only moved if `with_codes`.
    pub fn split<C: Criterion<Sample = S>>(
        mut self,
        context: &Context<C>,
        (stay, n_others): (&Mask, usize),
        with_codes: bool,
    ) -> ([Self; 2], [Summary<C::Frame>; 2]) {
        enum Task<'a, S> {
            Samples(&'a mut [S]),
            Ids(&'a mut [u32]),
            Codes(&'a mut [u8]),
        }
        let (runtime, rows) = (context.runtime, self.ids.len());
        self.columns.retain(|column| !column.constant);
        let columns = self.columns.iter_mut().filter_map(|column| column.coded.as_mut());
        let mut tasks = vec![Task::Samples(self.samples)];
        tasks.extend(columns.filter(|_| with_codes).map(|coded| Task::Codes(coded.codes)));
        tasks.push(Task::Ids(self.ids));
        let done = runtime.map(rows * tasks.len() / 8, tasks, |task| {
            match task {
                Task::Samples(samples) => {
                    partition(runtime.level, samples, stay, n_others);
                    let parts: [&[S]; 2] = samples.split_at(rows - n_others).into();
                    return Some(Box::new(
                        parts.map(|samples| context.criterion.summarise(samples)),
                    ));
                }
                Task::Ids(ids) => partition(runtime.level, ids, stay, n_others),
                Task::Codes(codes) => partition(runtime.level, codes, stay, n_others),
            }
            None
        });
        let summaries = done.into_iter().flatten().next().expect("one task summarises");

        let split_off = |column: &mut Column<'a>| {
            let coded = column.coded.as_mut().map(|coded| Coded {
                bins: coded.bins.clone(),
                codes: coded.codes.split_off_mut(rows - n_others..).expect("a code per row"),
                histogram: Vec::new(),
            });
            Column { coded, ..*column }
        };
        let others = Self {
            ids: self.ids.split_off_mut(rows - n_others..).expect("an id per row"),
            samples: self.samples.split_off_mut(rows - n_others..).expect("a sample per row"),
            columns: self.columns.iter_mut().map(split_off).collect(),
            tallied_at: self.tallied_at,
            reopened: 0.into(),
        };
        ([Self { reopened: 0.into(), ..self }, others], *summaries)
    }

    /// Gives the `wanted` ones of two children their histograms. The first is the larger, and holds
    /// those of the parent.
    pub fn tally_children<C: Criterion<Sample = S>>(
        context: &Context<C>,
        parent: &Summary<C::Frame>,
        [larger, smaller]: &mut [Self; 2],
        summaries: &[Summary<C::Frame>; 2],
        wanted: [bool; 2],
    ) {
        if context.tallies_on_demand() {
            return larger.coded().for_each(|column| column.histogram = Vec::new());
        }
        let subtract =
            wanted[0] && context.rules.subtractable && larger.tallied_at.serves(&summaries[0]);
        if wanted[1] || subtract {
            smaller.tally(context, &summaries[1]);
        }
        if subtract {
            let frames = [&parent.frame, &summaries[1].frame, &summaries[0].frame];
            for (whole, part) in larger.coded().zip(smaller.coded()) {
                dispatch!(context.runtime.level, _ => {
                    context.criterion.accumulate(&mut whole.histogram, -1.0, &part.histogram, frames)
                });
            }
        } else if wanted[0] {
            larger.tally(context, &summaries[0]);
        }
    }

    fn tally<C: Criterion<Sample = S>>(
        &mut self,
        context: &Context<C>,
        summary: &Summary<C::Frame>,
    ) {
        self.tallied_at = Tallied::at(summary);
        let mut columns: Vec<_> =
            self.columns.iter_mut().filter_map(|c| c.coded.as_mut()).collect();
        histogram::fill(context, &summary.frame, self.samples, &mut columns);
    }
}
