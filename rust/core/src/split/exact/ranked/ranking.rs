//! Finding the ranks of a column's values.

use fearless_simd::dispatch;

use super::table::{Listed, RankTable};
use crate::binning::{Bins, Source};
use crate::kernel::{Entry, sort_values, with_zeros};
use crate::runtime::Runtime;
use crate::split::exact::column::{features_per_sort, is_constant, sort_features};

/// The most distinct values that a ranked column can have: what two levels of 64-bit words can index.
pub const MAX_RANKS: usize = 64 * 64;

impl RankTable {
    /// Adds a feature from the bins and codes of the rows `ids`. Returns false if it has none, or so many values
    /// that sorting is faster.
    pub fn add_coded(
        &mut self,
        source: &Source,
        feature: u32,
        coded: Option<(&Bins, &[u8])>,
        ids: &[u32],
        runtime: &Runtime,
    ) -> bool {
        let Some((bins, codes)) = coded.filter(|(bins, _)| bins.has_few_values()) else {
            return false;
        };
        let listed =
            if source.is_categorical(feature) { Listed::LevelCodes } else { Listed::Numbers };
        let (least, greatest) = dispatch!(runtime.level, _ => {
            codes.iter().fold((u8::MAX, 0), |(least, greatest), &code| (least.min(code), greatest.max(code)))
        });
        let value_of =
            |code: u8| if code == bins.n_bins() { Some(f64::NAN) } else { bins.single_value(code) };
        if (least..=greatest).any(|code| value_of(code).is_none()) {
            self.add_mixed_codes(source, feature, bins, codes, ids);
        } else if least < greatest {
            self.push(feature, listed, |ranks, values| {
                ranks.extend(codes.iter().map(|&code| u16::from(code - least)));
                values.extend((least..=greatest).filter_map(value_of));
            });
        }
        true
    }

    /// Only the rows in mixed bins are read and sorted.
    fn add_mixed_codes(
        &mut self,
        source: &Source,
        feature: u32,
        bins: &Bins,
        codes: &[u8],
        ids: &[u32],
    ) {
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
        if values.len() < 2 {
            return;
        }
        self.push(feature, Listed::Numbers, |ranks, all_values| {
            let first = ranks.len();
            ranks.extend(codes.iter().map(|&code| rank_by_code[usize::from(code)]));
            for (&row, rank) in mixed_rows.iter().zip(mixed_ranks) {
                ranks[first + row as usize] = rank;
            }
            all_values.extend(values);
        });
    }

    /// Adds a feature from the sorted column of the rows `ids`.
    pub fn add_sorted(&mut self, source: &Source, feature: u32, sorted: &[Entry], ids: &[u32]) {
        if is_constant(sorted) {
            return;
        }
        let is_categorical = source.is_categorical(feature);
        let listed = if is_categorical { Listed::LevelCodes } else { Listed::RowIds };
        self.push(feature, listed, |ranks, values| {
            let (first_rank, first_value) = (ranks.len(), values.len());
            ranks.resize(first_rank + sorted.len(), 0);
            values.resize(first_value + sorted.len(), 0.0);
            let (new_ranks, new_values) = (&mut ranks[first_rank..], &mut values[first_value..]);
            let (mut rank, mut previous) = (0, sorted[0]);
            for &entry in sorted {
                rank += usize::from(entry.rank() != previous.rank());
                new_ranks[entry.row()] = rank as u16;
                new_values[rank] =
                    if is_categorical { entry.rank() } else { ids[entry.row()] }.into();
                previous = entry;
            }
            if previous.is_missing() {
                new_values[rank] = f64::NAN;
            }
            values.truncate(first_value + rank + 1);
        });
    }

    /// Reads and sorts `features` in the rows `ids`, and adds them.
    pub fn add_by_sorting(
        &mut self,
        source: &Source,
        features: &[u32],
        ids: &[u32],
        runtime: &Runtime,
    ) {
        for batch in features.chunks(features_per_sort(ids.len())) {
            with_zeros(batch.len() * ids.len(), |columns| {
                sort_features(source, runtime.level, batch, ids, columns);
                for (&feature, sorted) in batch.iter().zip(columns.chunks_exact(ids.len())) {
                    self.add_sorted(source, feature, sorted, ids);
                }
            });
        }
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
