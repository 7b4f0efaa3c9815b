//! The sums and histograms of a list of a table's rows.

use fearless_simd::dispatch;

use super::Histogram;
use super::table::{BinnedTable, Part, Section, Slot};
use crate::criterion::{Derivatives, Sums, plus};
use crate::runtime::Runtime;

/// Rows are only shared between tasks if each then has this many, and more if there are many codes.
const MIN_BLOCK_ROWS: usize = 1 << 13;
const MAX_TASKS: usize = 32;
/// Passing over a code's tally, as is done several times for each node, costs about this many cells.
const CELLS_PER_CODE: usize = 6;

impl BinnedTable {
    /// Sums some rows' derivatives. `wanted` says by slot which histograms will be asked for; it is empty
    /// if none will.
    pub fn tally<'a>(
        &'a self,
        rows: &'a [u32],
        derivatives: &'a [Derivatives],
        wanted: &'a [bool],
        runtime: &Runtime,
    ) -> Tally<'a> {
        let mut tally = Tally {
            table: self,
            rows,
            derivatives,
            wanted,
            sums: Sums::default(),
            blocks: Vec::new(),
        };
        let least_rows =
            MIN_BLOCK_ROWS.max(4 * CELLS_PER_CODE * self.n_codes / self.cells_per_row.max(1));
        // Each block has histograms of its own to clear and add up, so more than two must be larger.
        let blocks = (rows.len() / least_rows).min(2).max(rows.len() / (8 * least_rows));
        let blocks = blocks.min(MAX_TASKS.div_ceil(self.sections.len().max(1)));
        if blocks < 2 || wanted.is_empty() {
            let sum = |rows: &[u32]| Sums::of_rows(derivatives, rows);
            let sums = runtime.map(rows.len(), rows.chunks(MIN_BLOCK_ROWS), sum);
            tally.sums = sums.into_iter().fold(tally.sums, |all, own| all + own);
            return tally;
        }
        let blocks = rows.chunks(rows.len().div_ceil(blocks.next_multiple_of(2)));
        let tasks =
            blocks.flat_map(|rows| self.sections.iter().map(move |(_, whole)| (whole, rows)));
        let done =
            runtime.map(usize::MAX, tasks, |(whole, rows)| tally.of_part(whole, rows, runtime));
        tally.sums =
            done.iter().step_by(self.sections.len()).fold(tally.sums, |all, own| all + own.0);
        tally.blocks = done.into_iter().map(|own| own.1).collect();
        tally
    }
}

/// Some rows whose sums are known. Their histograms are had a part at a time.
pub struct Tally<'a> {
    table: &'a BinnedTable,
    rows: &'a [u32],
    derivatives: &'a [Derivatives],
    wanted: &'a [bool],
    pub sums: Sums,
    /// If the rows were shared between tasks: for each block of them, each section's histograms.
    blocks: Vec<Vec<Histogram>>,
}

impl Tally<'_> {
    /// The size of the work on all parts.
    pub fn cells(&self) -> usize {
        CELLS_PER_CODE * self.table.n_codes + self.rows.len() * self.table.cells_per_row
    }

    /// By slot of a part. A histogram that is not wanted may be empty, and so is one whose rows all have
    /// the usual code.
    pub fn histograms(&self, part: &Part, runtime: &Runtime) -> Vec<Histogram> {
        let table = self.table;
        let mut histograms = match self.blocks.is_empty() {
            true => self.of_part(part, self.rows, runtime).1,
            false => vec![Histogram::new(); part.slots.len()],
        };
        dispatch!(runtime.level, _ => {
            let first = part.slots.start - table.sections[part.section].1.slots.start;
            for block in self.blocks.iter().skip(part.section).step_by(table.sections.len()) {
                for (sums, terms) in histograms.iter_mut().zip(&block[first..]) {
                    sums.resize(sums.len().max(terms.len()), [0.0; 4]);
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = plus(*sum, *term));
                }
            }
            for (histogram, slot) in histograms.iter_mut().zip(&table.slots[part.slots.clone()]) {
                if let Some(usual) = slot.usual.filter(|_| !histogram.is_empty()) {
                    let others = histogram.iter().copied().fold([0.0; 4], plus);
                    histogram[usual] = plus(self.sums.tally(self.rows.len()), others.map(|sum| -sum));
                }
            }
        });
        histograms
    }

    /// Adds the rows, times a sign, to a histogram of a slot in which they all have the usual code.
    pub fn add_usual(&self, slot: &Slot, sign: f64, histogram: &mut Histogram) {
        let sum = &mut histogram[slot.usual.expect("only a strip's histograms are left empty")];
        *sum = plus(*sum, self.sums.tally(self.rows.len()).map(|term| sign * term));
    }

    /// Every feature's histogram. All must be wanted, and have slots.
    pub fn by_feature(&self, runtime: &Runtime) -> Vec<Histogram> {
        let Self { table: BinnedTable { columns, slots, parts, .. }, .. } = self;
        let mut all = vec![Histogram::new(); columns.len()];
        let histograms = runtime.map(self.cells(), parts, |part| self.histograms(part, runtime));
        for (slot, mut histogram) in slots.iter().zip(histograms.into_iter().flatten()) {
            if histogram.is_empty() {
                histogram.resize(columns[slot.feature as usize].n_codes(), [0.0; 4]);
                self.add_usual(slot, 1.0, &mut histogram);
            }
            all[slot.feature as usize] = histogram;
        }
        all
    }

    fn of_part(&self, part: &Part, rows: &[u32], runtime: &Runtime) -> (Sums, Vec<Histogram>) {
        let wanted = &self.wanted[part.slots.clone()];
        // Whatever is returned after a stop is discarded.
        let rows = if runtime.stopped() { &rows[..1] } else { rows };
        dispatch!(runtime.level, simd => match &self.table.sections[part.section].0 {
            Section::Panel(panel) => panel.tally(simd, part.bytes.clone(), rows, self.derivatives),
            Section::Strip(strip) => strip.tally(wanted, rows, self.derivatives),
        })
    }
}
