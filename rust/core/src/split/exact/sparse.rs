//! Nodes of a sparse table, which look only at the values other than zero.
//!
//! A feature's rows fall into three bins: negative, zero and positive. The zeros are tallied by
//! subtracting the rest from the node, and the other two bins are swept.
//!
//! Sparse trees peel off a few rows at a time, so a child shares its parent's sorted columns and
//! skips the rows that are not its own, until those are the majority.

use std::sync::Arc;

use super::column::{is_constant, search_values};
use crate::binning::Source;
use crate::criterion::{Criterion, Side};
use crate::data::Features;
use crate::kernel::{Entry, sort_entries, sort_values};
use crate::model::{Rule, Test, threshold_between};
use crate::runtime::Runtime;
use crate::split::best::{Best, Cut, Missing, Pick, Spot};
use crate::split::draw::search_drawn;
use crate::split::exact::presorted::Rows;
use crate::split::histogram::cumulative::Ladder;
use crate::split::judge::Judge;
use crate::split::sweep::{RowsRef, Segment, sweep};
use crate::split::{Context, random};

const ABSENT: u32 = u32::MAX;
const ZERO_BIN: usize = 1;
const MISSING_BIN: usize = 3;
/// Zeros had by subtraction carry the rounding of the whole node. That stays below a tie if the node is
/// at most this many times as heavy as they are, or no row more than this many times another.
const MAX_OUTWEIGHING: f64 = 256.0;

/// The values other than zero in some rows, sorted column by column.
pub struct Table {
    ids: Vec<u32>,
    features: Vec<u32>,
    starts: Vec<usize>,
    entries: Vec<Entry>,
    values: Vec<f64>,
}

impl Table {
    pub fn new(source: &Source, ids: &[u32], runtime: &Runtime) -> Self {
        let Features::Sparse(sparse) = source.features else { unreachable!() };
        let (mut by_feature, mut cells) = (Vec::new(), Vec::new());
        for (row, &id) in ids.iter().enumerate() {
            let (features, values) = sparse.row(id as usize);
            for (&feature, &value) in features.iter().zip(values) {
                let value = source.seen(feature as u32, value);
                if value != 0.0 {
                    by_feature.push(Entry::new(feature as u32, cells.len()));
                    cells.push((row, value));
                }
            }
        }
        sort_entries(&mut by_feature);
        let mut table = Self {
            ids: ids.to_vec(),
            features: Vec::new(),
            starts: vec![0],
            entries: bytemuck::zeroed_vec(cells.len()),
            values: Vec::with_capacity(cells.len()),
        };
        let mut values = Vec::new();
        let columns = by_feature.chunk_by(|a, b| a.rank() == b.rank());
        for column in columns.take_while(|_| !runtime.stopped()) {
            values.clear();
            values.extend(column.iter().map(|cell| cells[cell.row()].1));
            let entries = &mut table.entries[table.values.len()..][..column.len()];
            sort_values(&values, entries);
            for entry in entries {
                let (row, value) = cells[column[entry.row()].row()];
                *entry = Entry::new(entry.rank(), row);
                table.values.push(value);
            }
            table.features.push(column[0].rank());
            table.starts.push(table.values.len());
        }
        table
    }
}

/// One feature's values other than zero in a node, in increasing order.
#[derive(Default)]
struct Column {
    entries: Vec<Entry>,
    values: Vec<f64>,
    /// How many values are below zero, and how many are not missing.
    negative: usize,
    present: usize,
}

pub struct Sparse<S> {
    pub rows: Rows<S>,
    table: Option<Arc<Table>>,
    /// For each of the table's rows, its index in the node; set by a search.
    indices: Vec<u32>,
}

impl<S: bytemuck::Pod + Send + Sync> Sparse<S> {
    /// A node of some of the rows of `table`, if there is one.
    pub fn new(rows: Rows<S>, table: Option<&Arc<Table>>) -> Self {
        let table = table.filter(|table| 2 * rows.ids.len() >= table.ids.len()).cloned();
        Self { rows, table, indices: Vec::new() }
    }

    /// A node of some of this node's rows.
    pub fn child(&self, rows: Rows<S>) -> Self {
        Self::new(rows, self.table.as_ref())
    }

    pub fn search<C: Criterion<Sample = S>>(&mut self, judge: &Judge<C>) -> Best {
        let context = judge.context;
        let table = self
            .table
            .get_or_insert_with(|| {
                Table::new(context.source, &self.rows.ids, context.runtime).into()
            })
            .clone();
        let mut own = self.rows.ids.iter().zip(0..).peekable();
        let index = |id| own.next_if(|&(own, _)| own == id).map_or(ABSENT, |(_, index)| index);
        self.indices = table.ids.iter().map(index).collect();

        let rows = self.rows.as_ref();
        let total = C::ADDITIVE.then(|| {
            let mut total = vec![0.0; context.criterion.width()];
            let tally = context.criterion.tallier(&judge.node.frame);
            rows.samples.iter().for_each(|&sample| tally(&mut total, 0, sample));
            total
        });
        let cells_per_pick = 8 + table.values.len() / table.features.len().max(1);
        search_drawn(judge, &table.features, |picks, best| {
            judge.search_all(picks, picks.len() * cells_per_pick, best, |picks, best| {
                let mut search = Search {
                    judge,
                    rows: &rows,
                    side: judge.side(rows.samples),
                    histogram: Vec::new(),
                    ladder: Ladder::default(),
                };
                let mut column = Column::default();
                for &pick in picks {
                    self.read(&table, pick.slot, &mut column);
                    match &total {
                        _ if column.values.is_empty() => {}
                        Some(total)
                            if !context.source.is_categorical(pick.feature)
                                && search.tally_bins(&column, total) =>
                        {
                            search.by_bins(pick, &column, best);
                        }
                        _ => {
                            let values = column.densified(rows.ids.len());
                            search_values(judge, &mut search.side, &rows, pick, &values, best);
                        }
                    }
                    if judge.is_settled(best) {
                        break;
                    }
                }
            });
        })
    }

    #[inline]
    fn read(&self, table: &Table, slot: u32, column: &mut Column) {
        let range = table.starts[slot as usize]..table.starts[slot as usize + 1];
        column.entries.resize(range.len(), Entry::new(0, 0));
        column.values.resize(range.len(), 0.0);
        let mut kept = 0;
        for (entry, &value) in table.entries[range.clone()].iter().zip(&table.values[range]) {
            let index = self.indices[entry.row()];
            (column.entries[kept], column.values[kept]) =
                (Entry::new(entry.rank(), index as usize), value);
            kept += usize::from(index != ABSENT);
        }
        column.entries.truncate(kept);
        column.values.truncate(kept);
        column.negative = column.values.partition_point(|&value| value < 0.0);
        column.present = column.values.partition_point(|value| !value.is_nan());
    }

    /// One for each row that a cut sends to the side `left`, and zero for the others.
    pub fn marks(&self, cut: &Cut, test: &Test<Vec<u32>>, left: bool) -> Vec<u32> {
        let mut column = Column::default();
        self.read(
            self.table.as_ref().expect("a search built the table"),
            cut.pick.slot,
            &mut column,
        );
        let mark = |value: f64| u32::from(test.goes_left(value) == left);
        let mut marks = vec![mark(0.0); self.rows.ids.len()];
        column
            .entries
            .iter()
            .zip(column.values)
            .for_each(|(entry, v)| marks[entry.row()] = mark(v));
        marks
    }
}

impl Column {
    fn densified(&self, rows: usize) -> Vec<f64> {
        let mut values = vec![0.0; rows];
        self.entries
            .iter()
            .zip(&self.values)
            .for_each(|(entry, &value)| values[entry.row()] = value);
        values
    }
}

/// A search of several features, and the room that it reuses.
struct Search<'a, C: Criterion> {
    judge: &'a Judge<'a, C>,
    rows: &'a RowsRef<'a, C::Sample>,
    side: C::Side<'a>,
    histogram: Vec<f64>,
    ladder: Ladder,
}

impl<C: Criterion> Search<'_, C> {
    /// Fills the histogram, and returns whether the zeros are heavy enough for their tally to be trusted.
    #[inline]
    fn tally_bins(&mut self, column: &Column, total: &[f64]) -> bool {
        let Self { judge, rows, .. } = *self;
        let &Column { ref entries, ref values, negative, present } = column;
        let (Context { criterion, rules, .. }, width) = (judge.context, total.len());
        let any_zeros = values.len() < rows.ids.len();

        self.histogram.clear();
        self.histogram.resize((MISSING_BIN + 1) * width, 0.0);
        let tally = criterion.tallier(&judge.node.frame);
        for (bin, range) in [(0, 0..negative), (2, negative..present), (3, present..values.len())] {
            for entry in &entries[range] {
                tally(&mut self.histogram, bin, rows.samples[entry.row()]);
            }
        }
        for channel in (0..width).filter(|_| any_zeros) {
            let stored: f64 = self.histogram[channel..].iter().step_by(width).sum();
            self.histogram[ZERO_BIN * width + channel] = total[channel] - stored;
        }
        !any_zeros || rules.weight_ratio <= MAX_OUTWEIGHING || {
            let zeros = &self.histogram[ZERO_BIN * width..][..width];
            self.side.clear();
            self.side.absorb(zeros);
            let limit = if rules.subtractable { MAX_OUTWEIGHING } else { 2.0 };
            self.side.weight() * limit >= judge.node.weight
        }
    }

    /// Searches the column whose bins were last tallied.
    fn by_bins(&mut self, pick: Pick, column: &Column, best: &mut Best) {
        let Self { judge, rows, .. } = *self;
        let &Column { ref entries, ref values, negative, present } = column;
        let width = judge.context.criterion.width();
        let any_zeros = values.len() < rows.ids.len();
        if judge.context.rules.random_cuts {
            let zeros = any_zeros.then(|| &self.histogram[ZERO_BIN * width..][..width]);
            let indices: Vec<usize> = entries.iter().map(|entry| entry.row()).collect();
            let column = random::Column { rows: Some(&indices), values, zeros };
            return random::RandomCuts::new(judge, rows.samples).search(
                &mut self.side,
                pick,
                &column,
                best,
            );
        }

        best.varied |= any_zeros || !is_constant(entries);
        // The greatest value of each bin that has rows, and the value that follows it.
        let after_zeros = values.get(negative).copied();
        let edges = [
            values[..negative].last().copied().zip(if any_zeros { Some(0.0) } else { after_zeros }),
            any_zeros.then_some(0.0).zip(after_zeros),
            values[negative..present].last().copied().zip(values.get(present).copied()),
        ];
        for &missing in Missing::sides(present < values.len()) {
            self.ladder.climb(&self.histogram, width, missing);
            for (bin, edge) in edges.into_iter().enumerate() {
                let Some((low, high)) = edge else { continue };
                let cut = self.ladder.cut_after(judge, &mut self.side, pick, missing, bin);
                if cut.gain > best.floor() {
                    let spot = Spot::Known(Rule::Threshold(threshold_between(low, high)));
                    best.offer(Cut { spot, ..cut });
                }
            }
            for (bin, entries) in [(0, &entries[..negative]), (2, &entries[negative..present])] {
                if entries.len() > 1 && !is_constant(entries) {
                    let around = Some(self.ladder.around(bin, bin + 1));
                    let segment = Segment { pick, missing, entries, around, first_cut: 1 };
                    sweep(judge, &mut self.side, rows, &segment, best);
                }
            }
        }
    }
}
