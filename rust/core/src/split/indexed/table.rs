//! Codes laid out for tallying any list of rows.
//!
//! Three things make a tally cheap:
//!
//! - A row's codes lie together, so fetching it takes one cache line.
//! - Features with few bins share a byte, as digits of one number. That byte is tallied, and each
//!   feature's histogram is summed out of the result.
//! - A row's count rides above its hessian in one double, so a cell is one 128-bit addition.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use crate::binning::{Codes, Source};
use crate::criterion::{Derivatives, Sums};
use crate::kernel::prefetch;
use crate::runtime::Runtime;

/// The length of a tally of Newton's criterion: rows, hessian, gradient and padding.
const WIDTH: usize = 4;
/// Bytes that are tallied together, and groups of them that are fetched together.
const GROUP: usize = 4;
const LUMP: usize = 4;
/// Rows whose packed sums are exact, and rows fetched at a time.
const BLOCK_ROWS: usize = 1 << 13;
const FETCH_ROWS: usize = 1 << 10;
/// Between this many additions, more rows are asked for.
const PACE_ROWS: usize = 32;
const MAX_BLOCK_TASKS: usize = 16;
const GROUPS_PER_TASK: usize = 16;
/// What a row adds to count itself. Hessians are below two, so a block's add up to half of this.
const ONE_ROW: f64 = (4 * BLOCK_ROWS) as f64;
/// No sum of a block reaches this.
const PACKED_LIMIT: f64 = 2.0 * ONE_ROW * BLOCK_ROWS as f64;

/// A hessian below two, rounded to the places that a packed sum has left for it: about 1e-7.
#[inline(always)]
pub fn round_hessian(hessian: f64) -> f64 {
    let rounded = (hessian + PACKED_LIMIT / 2.0) - PACKED_LIMIT / 2.0;
    let least = PACKED_LIMIT / 2.0 * f64::EPSILON;
    if rounded > least { rounded } else { least }
}

/// A feature's place in a shared byte.
struct Digit {
    feature: usize,
    /// The codes that occur are below this.
    base: usize,
    place: usize,
}

/// A histogram of packed hessians and of gradients.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Packed {
    cells: [[f64; 2]; 256],
    /// Keeps neighbours in different cache sets.
    _line: [f64; 8],
}

const EMPTY: Packed = Packed { cells: [[0.0; 2]; 256], _line: [0.0; 8] };

pub struct IndexedTable {
    columns: Arc<Codes>,
    /// Where each feature's histogram starts among all features', and where the last one ends.
    starts: Vec<usize>,
    bytes: Vec<Vec<Digit>>,
    /// Each row's bytes, a lump at a time.
    rows: Vec<[[u8; GROUP]; LUMP]>,
}

impl IndexedTable {
    /// Whether the search sees every feature as a few whole numbers.
    pub fn suits(source: &Source) -> bool {
        (0..source.features.n_columns() as u32).all(|f| matches!(source.n_codes(f), Some(1..=255)))
    }

    /// Takes the codes of a source that suits.
    pub fn new(columns: Arc<Codes>, runtime: &Runtime) -> Self {
        let (features, n_rows) = (0..columns.n_columns() as u32, columns.n_rows());
        let cells = n_rows * features.len();
        let greatest =
            |feature: u32| columns.column(feature as usize).0.iter().fold(0, |a, &b| a.max(b));
        let mut bases: Vec<_> = runtime
            .map(cells / 8, features.clone(), |f| (usize::from(greatest(f)) + 1, f as usize));
        bases.sort_unstable();
        let (mut bytes, mut place) = (Vec::<Vec<Digit>>::new(), 256);
        for (base, feature) in bases {
            if bytes.is_empty() || place * base > 256 {
                bytes.push(Vec::new());
                place = 1;
            }
            bytes.last_mut().expect("one was pushed").push(Digit { feature, base, place });
            place *= base;
        }

        let lumps = bytes.len().div_ceil(GROUP * LUMP);
        let mut rows = vec![[[0; GROUP]; LUMP]; n_rows * lumps];
        let tasks = (0..).step_by(FETCH_ROWS).zip(rows.chunks_mut(FETCH_ROWS * lumps));
        runtime.map(cells, tasks, |(start, rows)| {
            for (index, digits) in bytes.iter().enumerate() {
                for digit in digits {
                    let codes = &columns.column(digit.feature).0[start..];
                    for (row, code) in rows.chunks_exact_mut(lumps).zip(codes) {
                        row.as_flattened_mut().as_flattened_mut()[index] +=
                            code * digit.place as u8;
                    }
                }
            }
        });
        let lengths = features.map(|feature| (columns.column(feature as usize).1 + 1) * WIDTH);
        let starts = lengths.fold(vec![0], |mut starts, length| {
            starts.push(starts[starts.len() - 1] + length);
            starts
        });
        Self { columns, starts, bytes, rows }
    }

    /// The most bytes that a row of so many features takes, besides its codes by column.
    pub fn row_bytes(features: usize) -> usize {
        features.next_multiple_of(GROUP * LUMP)
    }

    /// A feature's codes, and its number of bins.
    pub fn column(&self, feature: u32) -> (&[u8], usize) {
        self.columns.column(feature as usize)
    }

    /// Where a feature's histogram is among all features'.
    pub fn span(&self, feature: u32) -> Range<usize> {
        self.starts[feature as usize]..self.starts[feature as usize + 1]
    }

    /// Sums some rows' derivatives, in all and, if wanted, for every feature by code.
    pub fn tally(
        &self,
        rows: &[u32],
        derivatives: &[Derivatives],
        by_code: bool,
        runtime: &Runtime,
    ) -> (Sums, Vec<f64>) {
        let groups = if by_code { self.bytes.len().div_ceil(GROUP) } else { 0 };
        // Few rows are shared out by feature, which leaves no histograms to add up.
        let span = if rows.len() < 2 * BLOCK_ROWS { groups.div_ceil(2) } else { GROUPS_PER_TASK };
        let span = span.clamp(1, GROUPS_PER_TASK).next_multiple_of(LUMP);
        let spans = (0..groups.max(1)).step_by(span).map(|first| first..groups.min(first + span));
        let blocks = (rows.len() / BLOCK_ROWS)
            .clamp(1, MAX_BLOCK_TASKS)
            .next_multiple_of(if rows.len() < 2 * BLOCK_ROWS { 1 } else { 2 });
        let tasks = spans.flat_map(|groups| {
            rows.chunks(rows.len().div_ceil(blocks)).map(move |rows| (groups.clone(), rows))
        });
        let parts = runtime.map(rows.len() * groups * GROUP, tasks, |(groups, rows)| {
            let rows = if runtime.stopped() { &[] } else { rows };
            (
                groups.start,
                dispatch!(runtime.level, _ => self.tally_groups(rows, derivatives, groups.clone())),
            )
        });

        let mut histograms =
            vec![0.0; if by_code { self.starts[self.starts.len() - 1] } else { 0 }];
        let mut sums = Sums::default();
        for (first_group, (part, joint)) in parts {
            sums = if first_group == 0 { sums + part } else { sums };
            for (digits, joint) in self.bytes[first_group * GROUP..].iter().zip(&joint) {
                for digit in digits {
                    let histogram = &mut histograms[self.span(digit.feature as u32)];
                    dispatch!(runtime.level, _ => sum_out(digit, joint, histogram.as_chunks_mut().0));
                }
            }
        }
        (sums, histograms)
    }

    /// The rows' sums, and a histogram for each byte of some groups.
    #[inline(always)]
    fn tally_groups(
        &self,
        rows: &[u32],
        derivatives: &[Derivatives],
        groups: Range<usize>,
    ) -> (Sums, Vec<[[f64; WIDTH]; 256]>) {
        let (stride, fetch) = (self.bytes.len().div_ceil(GROUP * LUMP), FETCH_ROWS.min(rows.len()));
        let lumps = groups.start / LUMP..groups.end.div_ceil(LUMP);
        let mut totals = bytemuck::zeroed_vec::<[[f64; WIDTH]; 256]>(groups.len() * GROUP);
        let mut packed = vec![[EMPTY; GROUP]; groups.len()];
        let mut codes = vec![[[0; GROUP]; LUMP]; fetch];
        let mut samples = bytemuck::zeroed_vec::<Derivatives>(fetch);
        let (mut sums, table) = (Sums::default(), self.rows.as_slice());
        let pace = PACE_ROWS.div_ceil(groups.len().max(1));
        for start in (0..rows.len()).step_by(FETCH_ROWS) {
            let (now, later) = rows[start..].split_at(fetch.min(rows.len() - start));
            // A run of consecutive rows, as at the root, needs neither fetching nor asking for.
            let run = &derivatives[now[0] as usize..=now[now.len() - 1] as usize];
            let is_run = run.len() == now.len();
            let samples = if is_run {
                run
            } else {
                fetch_rows(derivatives, 1, now, &mut samples);
                &samples[..now.len()]
            };
            sums = sums + Sums::of(samples);
            // The next rows are on their way from memory while these are added.
            let mut coming = later[..if is_run { 0 } else { fetch.min(later.len()) }].chunks(pace);
            for (lump, packed) in lumps.clone().zip(packed.chunks_mut(LUMP)) {
                fetch_rows(&table[lump..], stride, now, &mut codes);
                for (group, packed) in (0..LUMP).zip(packed) {
                    for (codes, samples) in codes.chunks(PACE_ROWS).zip(samples.chunks(PACE_ROWS)) {
                        for &row in coming.next().unwrap_or_default() {
                            prefetch(&derivatives[row as usize]);
                            prefetch(&table[row as usize * stride + lumps.start]);
                            if stride > 2 {
                                prefetch(&table[row as usize * stride + lumps.end - 1][LUMP - 1]);
                            }
                        }
                        add_rows(packed, codes.iter().map(|lump| &lump[group]), samples);
                    }
                }
            }
            if (start + FETCH_ROWS).is_multiple_of(BLOCK_ROWS) || later.is_empty() {
                for (totals, packed) in totals.iter_mut().zip(packed.as_flattened_mut()) {
                    unpack(packed, totals);
                }
            }
        }
        (sums, totals)
    }
}

/// On its own, so that its few variables stay in registers.
#[inline(never)]
fn fetch_rows<T: Copy>(items: &[T], stride: usize, rows: &[u32], out: &mut [T]) {
    for (out, &row) in out.iter_mut().zip(rows) {
        *out = items[row as usize * stride];
    }
}

#[inline(always)]
fn add_rows<'a>(
    packed: &mut [Packed; GROUP],
    codes: impl Iterator<Item = &'a [u8; GROUP]>,
    samples: &[Derivatives],
) {
    for (codes, sample) in codes.zip(samples) {
        // Adding zero to the gradient makes the pair one vector operation.
        let terms = [sample.hessian + ONE_ROW, sample.gradient + 0.0];
        for (packed, &code) in packed.iter_mut().zip(codes) {
            let cell = &mut packed.cells[usize::from(code)];
            *cell = [cell[0] + terms[0], cell[1] + terms[1]];
        }
    }
}

/// Moves packed sums into tallies.
#[inline(always)]
fn unpack(packed: &mut Packed, totals: &mut [[f64; WIDTH]; 256]) {
    for (total, &[both, gradient]) in totals.iter_mut().zip(&packed.cells) {
        let rows = (both * (1.0 / ONE_ROW)).floor();
        let terms = [rows, both - rows * ONE_ROW, gradient, 0.0];
        *total = std::array::from_fn(|i| total[i] + terms[i]);
    }
    packed.cells = EMPTY.cells;
}

/// Adds a byte's histogram to that of one of its features.
#[inline(always)]
fn sum_out(digit: &Digit, joint: &[[f64; WIDTH]; 256], histogram: &mut [[f64; WIDTH]]) {
    let add = |sum: &[f64; WIDTH], term: &[f64; WIDTH]| std::array::from_fn(|i| sum[i] + term[i]);
    for period in joint.chunks_exact(digit.place * digit.base) {
        if digit.place == 1 {
            histogram.iter_mut().zip(period).for_each(|(sum, term)| *sum = add(sum, term));
            continue;
        }
        for (sum, terms) in histogram.iter_mut().zip(period.chunks_exact(digit.place)) {
            *sum = terms.iter().fold(*sum, |sum, term| add(&sum, term));
        }
    }
}
