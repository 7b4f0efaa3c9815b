//! Codes laid out for tallying any list of rows: dense features in panels, and the rest in strips.
//!
//! A *slot* is a feature's place in that layout, and a *part* is a run of slots that one task can see
//! through, from tallying to screening, while its histograms are in cache.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::columns::Column;
use super::dense_bins::{Digit, GROUP, MAX_BYTES, Panel};
use super::sparse_bins::{Strip, Unusual};
use crate::binning::Codes;
use crate::runtime::Runtime;

/// A listed cell costs as much to tally as this many bytes of a panel, and a row of a strip as this many.
const BYTES_PER_LISTED_CELL: usize = 4;
const BYTES_PER_LISTED_ROW: usize = 8;
/// A strip has about this many codes, unless that would make too many strips.
const STRIP_CODES: usize = 1 << 13;
const MAX_STRIPS: usize = 16;

pub struct Slot {
    pub feature: u32,
    /// Set if it is in a strip.
    pub(super) usual: Option<usize>,
}

pub struct Part {
    pub slots: Range<usize>,
    pub(super) section: usize,
    /// Of a panel.
    pub(super) bytes: Range<usize>,
}

pub(super) enum Section {
    Panel(Panel),
    Strip(Strip),
}

pub struct BinnedTable {
    pub(super) columns: Vec<Column>,
    /// Features that can never be split have none.
    pub(super) slots: Vec<Slot>,
    /// The slots in the order of their features.
    pub(super) by_feature: Vec<usize>,
    pub(super) parts: Vec<Part>,
    /// Each with a part that is all of it.
    pub(super) sections: Vec<(Section, Part)>,
    pub(super) n_codes: usize,
    pub(super) cells_per_row: usize,
}

impl BinnedTable {
    /// A feature is left out if it is known to have fewer than `min_rows` rows with an unusual code.
    pub fn new(columns: Vec<Column>, n_rows: usize, min_rows: usize, runtime: &Runtime) -> Self {
        let (bytes, listed) = arrange(&columns, n_rows, runtime);
        let listed: Vec<Unusual> =
            listed.into_iter().filter(|column| column.cells.len() >= min_rows).collect();
        let cells: usize = listed.iter().map(|column| column.cells.len()).sum();
        let (mut slots, mut parts, mut sections) = (Vec::new(), Vec::new(), Vec::new());

        let per_panel = bytes
            .len()
            .div_ceil(bytes.len().div_ceil(MAX_BYTES).max(1))
            .max(1)
            .next_multiple_of(GROUP);
        for own in bytes.chunks(per_panel) {
            let (section, first) = (sections.len(), slots.len());
            // A lone panel is halved, so that two threads can share even a small node.
            let per_part = if own.len() < bytes.len() {
                own.len()
            } else {
                own.len().div_ceil(2).next_multiple_of(GROUP)
            };
            for (start, run) in (0..).step_by(per_part).zip(own.chunks(per_part)) {
                let from = slots.len();
                slots.extend(
                    run.iter().flatten().map(|digit| Slot { feature: digit.feature, usual: None }),
                );
                parts.push(Part {
                    slots: from..slots.len(),
                    section,
                    bytes: start..start + run.len(),
                });
            }
            let panel = Panel::new(
                own.to_vec(),
                n_rows,
                |feature| columns[feature as usize].bytes(),
                runtime,
            );
            sections.push((
                Section::Panel(panel),
                Part { slots: first..slots.len(), section, bytes: 0..own.len() },
            ));
        }

        let size = |column: &Unusual| column.n_codes + 16;
        let total: usize = listed.iter().map(size).sum();
        let limit = total.div_ceil(total.div_ceil(STRIP_CODES).clamp(1, MAX_STRIPS));
        let mut filled = 0;
        let runs = listed.chunk_by(|column, _| {
            filled += size(column);
            filled < limit || std::mem::take(&mut filled) == 0
        });
        let runs: Vec<&[Unusual]> = runs.collect();
        for (run, strip) in
            runs.iter().zip(runtime.map(cells, &runs, |run| Strip::new(run, n_rows)))
        {
            let part = || Part {
                slots: slots.len()..slots.len() + run.len(),
                section: sections.len(),
                bytes: 0..0,
            };
            parts.push(part());
            let whole = part();
            sections.push((Section::Strip(strip), whole));
            slots.extend(
                run.iter()
                    .map(|column| Slot { feature: column.feature, usual: Some(column.usual) }),
            );
        }
        let n_codes = slots.iter().map(|slot| columns[slot.feature as usize].n_codes()).sum();
        let cells_per_row = bytes.len() + BYTES_PER_LISTED_CELL * cells.div_ceil(n_rows.max(1));
        let mut by_feature: Vec<usize> = (0..slots.len()).collect();
        by_feature.sort_unstable_by_key(|&slot| slots[slot].feature);
        Self { columns, slots, by_feature, parts, sections, n_codes, cells_per_row }
    }

    /// For a shard, whose features all have bytes.
    pub fn from_codes(codes: &Arc<Codes>, runtime: &Runtime) -> Self {
        let columns =
            (0..codes.n_columns() as u32).map(|feature| Column::Bytes(codes.clone(), feature));
        Self::new(columns.collect(), codes.n_rows(), 0, runtime)
    }

    /// The most bytes that a row of so many dense features takes, besides its codes by column.
    pub fn bytes_per_row(features: usize) -> usize {
        features.next_power_of_two().min(features.next_multiple_of(MAX_BYTES))
    }
}

/// Shares out the features: as digits of bytes, or as lists of their unusual codes.
fn arrange(
    columns: &[Column],
    n_rows: usize,
    runtime: &Runtime,
) -> (Vec<Vec<Digit>>, Vec<Unusual>) {
    // For each feature: its digit, its commonest code, and what listing it would save, in bits of panels.
    let studied =
        runtime.map(n_rows * columns.len() / 8, (0..).zip(columns), |(feature, column)| {
            let (codes, mut counts) = (column.bytes(), [0; 256]);
            let base =
                usize::from(dispatch!(runtime.level, _ => codes.iter().fold(0, |a, &b| a.max(b))))
                    + 1;
            let sample = codes.iter().step_by(codes.len() / 1024 + 1);
            sample.clone().for_each(|&code| counts[usize::from(code)] += 1);
            let usual = (0..base).max_by_key(|&code| counts[code]).unwrap_or(0);
            let share = 1.0 - f64::from(counts[usual]) / sample.len().max(1) as f64;
            let bits = f64::from(base.next_power_of_two().ilog2());
            let saving = bits - share * (8 * BYTES_PER_LISTED_CELL) as f64;
            (Digit { feature, base, n_codes: column.n_codes() }, usual as u8, saving)
        });
    let has_bytes = |digit: &Digit| matches!(columns[digit.feature as usize], Column::Bytes(..));
    let saving: f64 =
        studied.iter().filter(|own| has_bytes(&own.0)).map(|own| own.2.max(0.0)).sum();
    let lists = saving > (8 * BYTES_PER_LISTED_ROW) as f64;
    let (listed, dense): (Vec<_>, Vec<_>) =
        studied.into_iter().partition(|own| !has_bytes(&own.0) || (lists && own.2 > 0.0));

    let mut digits: Vec<Digit> = dense.into_iter().map(|own| own.0).collect();
    digits.sort_by_key(|digit| digit.base);
    let (mut bytes, mut span) = (Vec::<Vec<Digit>>::new(), 0);
    for digit in digits {
        match bytes.last_mut() {
            Some(byte) if span * digit.base <= 256 => byte.push(digit),
            _ => {
                bytes.push(vec![digit]);
                span = 1;
            }
        }
        span *= digit.base;
    }
    let list = |(digit, usual, _): (Digit, u8, f64)| {
        columns[digit.feature as usize].unusual(digit.feature, usual)
    };
    (bytes, runtime.map(n_rows * listed.len(), listed, list))
}
