//! Finding the ranks of one column's values.

use crate::binning::{Bins, Source};
use crate::kernel::{Entry, sort_values, with_zeros};
use crate::runtime::Runtime;
use crate::split::exact::column::{features_per_sort, sort_features};

/// The most distinct values that a ranked column can have: what two levels of 64-bit words can index.
pub const MAX_RANKS: usize = 64 * 64;

pub struct ColumnRanks {
    pub feature: u32,
    /// By row. They mean nothing if there are more than [`MAX_RANKS`] values.
    pub ranks: Vec<u16>,
    /// By rank. NaN, if there is any, comes last.
    pub values: Vec<f64>,
}

impl ColumnRanks {
    /// From the `codes` of the rows `ids`. Only the rows in mixed bins are read and sorted.
    fn of_codes(source: &Source, feature: u32, bins: &Bins, codes: &[u8], ids: &[u32]) -> Self {
        let mut is_present = [false; 256];
        for &code in codes {
            is_present[usize::from(code)] = true;
        }
        let missing_code = usize::from(bins.n_bins());
        let mut is_mixed = *bins.mixed();
        is_mixed[missing_code] = false;
        let by_code = is_present.iter().zip(&is_mixed);
        let any_mixed =
            by_code.fold(false, |any, (is_present, is_mixed)| any | (is_present & is_mixed));
        let mixed_rows = if any_mixed { rows_where(codes, &is_mixed) } else { Vec::new() };
        let mixed_ids: Vec<u32> = mixed_rows.iter().map(|&row| ids[row as usize]).collect();
        let mixed_values = source.gather(feature, &mixed_ids);
        let mut sorted = vec![Entry::new(0, 0); mixed_values.len()];
        sort_values(&mixed_values, &mut sorted);

        // Merges the bins that hold one value with the sorted rows of the others.
        let mut values = Vec::with_capacity(missing_code + 1 + sorted.len());
        let mut rank_by_code = [0; 256];
        let mut mixed_ranks = vec![0; sorted.len()];
        let mut sorted = sorted.iter().peekable();
        for code in (0..=missing_code).filter(|&code| is_present[code]) {
            if !is_mixed[code] {
                rank_by_code[code] = values.len() as u16;
                let value = bins.single_value(code as u8).filter(|_| code != missing_code);
                values.push(value.unwrap_or(f64::NAN));
                continue;
            }
            let is_in_bin =
                |entry: &&Entry| usize::from(codes[mixed_rows[entry.row()] as usize]) <= code;
            let mut previous_rank = None;
            while let Some(entry) = sorted.next_if(is_in_bin) {
                if previous_rank.replace(entry.rank()) != Some(entry.rank()) {
                    values.push(mixed_values[entry.row()]);
                }
                mixed_ranks[entry.row()] = (values.len() - 1) as u16;
            }
        }

        let mut ranks: Vec<u16> =
            codes.iter().map(|&code| rank_by_code[usize::from(code)]).collect();
        for (&row, rank) in mixed_rows.iter().zip(mixed_ranks) {
            ranks[row as usize] = rank;
        }
        Self { feature, ranks, values }
    }

    /// From the sorted column of the rows `ids`.
    pub fn of_sorted(source: &Source, feature: u32, sorted: &[Entry], ids: &[u32]) -> Self {
        let mut ranks = vec![0; sorted.len()];
        // By rank, the id of a row that has it.
        let mut values = with_zeros(sorted.len(), |examples: &mut [u32]| {
            let mut rank = 0;
            let mut previous = sorted[0];
            for &entry in sorted {
                rank += usize::from(entry.rank() != previous.rank());
                ranks[entry.row()] = rank as u16;
                examples[rank] = ids[entry.row()];
                previous = entry;
            }
            source.gather(feature, &examples[..=rank])
        });
        if let (Some(last), true) = (values.last_mut(), sorted[sorted.len() - 1].is_missing()) {
            // A negative level code is missing too.
            *last = f64::NAN;
        }
        Self { feature, ranks, values }
    }

    /// Reads and sorts `features` in the rows `ids`.
    pub fn by_sorting(
        source: &Source,
        features: &[u32],
        ids: &[u32],
        runtime: &Runtime,
    ) -> Vec<Self> {
        let mut ranked = Vec::with_capacity(features.len());
        for batch in features.chunks(features_per_sort(ids.len())) {
            with_zeros(batch.len() * ids.len(), |columns| {
                sort_features(source, runtime.level, batch, ids, columns);
                let sorted_columns = batch.iter().zip(columns.chunks_exact(ids.len()));
                ranked.extend(
                    sorted_columns
                        .map(|(&feature, sorted)| Self::of_sorted(source, feature, sorted, ids)),
                );
            });
        }
        ranked
    }

    /// From a feature's bins and codes; `None` if it has none, or so many values that sorting is faster.
    pub fn of_few_values(
        source: &Source,
        feature: u32,
        coded: Option<(&Bins, &[u8])>,
        ids: &[u32],
    ) -> Option<Self> {
        let (bins, codes) = coded.filter(|(bins, _)| bins.has_few_values())?;
        Some(Self::of_codes(source, feature, bins, codes, ids))
    }
}

/// The rows whose codes are wanted.
fn rows_where(codes: &[u8], is_wanted: &[bool; 256]) -> Vec<u32> {
    let mut rows = vec![0; codes.len()];
    let mut n_found = 0;
    for (row, &code) in (0..).zip(codes) {
        rows[n_found] = row;
        n_found += usize::from(is_wanted[usize::from(code)]);
    }
    rows.truncate(n_found);
    rows
}
